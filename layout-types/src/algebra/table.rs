//! Expands the table of operations into everything that each row stands for.

/// Declares `Layout` from its hand-written members and a table. A row is
///
/// ```text
/// fn name, try_name <type parameters> (arguments) -> Result: Bound as Conversion
///     = rule(three operands, each as `Type: value`), form;
/// ```
///
/// `Bound` is the trait that generic code knows the result to have, and `Conversion` the member of `Export` for it.
/// In the operands, `L` and the `subject` name stand for the layout. A row gives the trait an associated type, a
/// method and its `try_` form; `results` an alias; and, if its form is `function`, `free` a function.
macro_rules! layout_trait {
    (
        $(#[$trait_doc:meta])*
        pub trait Layout { $($members:tt)* }
        subject $layout:ident;
        $(
            $(#[doc = $doc:literal])*
            fn $name:ident, $try_name:ident <$($G:ident: $Bound:ident),*> ($($argument:ident: $Argument:ty),*)
                -> $Result:ident: $ResultBound:ident as $Conversion:ident
                = $rule:ident($A:ty: $a:expr, $B:ty: $b:expr, $C:ty: $c:expr), $form:ident;
        )*
    ) => {
        /// Each operation's `Call`.
        #[allow(non_camel_case_types)]
        mod calls {
            use super::*;

            $(pub type $name<L, $($G),*> = Call<op::$rule, $A, $B, $C, results::$Result<L, $($G),*>>;)*
        }

        /// Each operation's result, before the trait makes it opaque to generic code.
        mod computed {
            use super::*;

            $(pub type $Result<L, $($G),*> = <Outcome<op::$rule, $A, $B, $C> as Export>::$Conversion;)*
        }

        pub(crate) mod results {
            $(
                #[doc = concat!("The result of [`Layout::", stringify!($name), "`](crate::Layout::", stringify!($name), ").")]
                pub type $Result<L, $($G),*> = <L as crate::Layout>::$Result<$($G),*>;
            )*
        }

        pub(crate) mod free {
            use super::*;

            $(layout_trait! { @$form
                #[doc = concat!("[`Layout::", stringify!($name), "`] as a function; see there for the law and an example.")]
                #[layout_macros::declared_at($name)]
                #[inline(always)]
                #[track_caller]
                pub fn $name<L: Layout, $($G: $Bound),*>($layout: L, $($argument: $Argument),*) -> L::$Result<$($G),*> {
                    check_at_build!(calls::$name::<L, $($G),*>::PLAN.accept());
                    calls::$name::<L, $($G),*>::run($a, $b, $c)
                }
            })*
        }

        $(#[$trait_doc])*
        pub trait Layout: Structure {
            $(
                #[doc = concat!("The result of [`", stringify!($name), "`](Self::", stringify!($name), ").")]
                #[layout_macros::declared_at($name)]
                type $Result<$($G: $Bound),*>: $ResultBound;
            )*

            $($members)*

            $(
                $(#[doc = $doc])*
                #[layout_macros::declared_at($name)]
                #[inline(always)]
                #[track_caller]
                #[must_use]
                fn $name<$($G: $Bound),*>(self, $($argument: $Argument),*) -> Self::$Result<$($G),*> {
                    check_at_build!(calls::$name::<Self, $($G),*>::PLAN.accept());
                    let $layout = self;
                    calls::$name::<Self, $($G),*>::run($a, $b, $c)
                }

                #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), returning a refusal as an error.")]
                #[layout_macros::declared_at($try_name)]
                #[inline(always)]
                fn $try_name<$($G: $Bound),*>(self, $($argument: $Argument),*) -> Result<Self::$Result<$($G),*>, Error> {
                    let $layout = self;
                    calls::$name::<Self, $($G),*>::try_run($a, $b, $c)
                }
            )*
        }

        #[diagnostic::do_not_recommend]
        impl<L: Structure> Layout for L {
            $(type $Result<$($G: $Bound),*> = computed::$Result<L, $($G),*>;)*
        }
    };
    (@function $function:item) => { $function };
    (@method $function:item) => {};
}
