//! Expands the table of operations on tensors.

/// An operation's example: a chain of calls on one matrix, and the elements that it gives.
macro_rules! example {
    ($calls:literal == $elements:tt) => {
        concat!(
            "```\n# use layout_types::prelude::*;\n# use layout_types::typenum::*;\n",
            "let data: Vec<i32> = (0..24).collect();\n",
            "let matrix = View::new(&data, layout!((4, 6):(6, 1)))?;\n",
            "assert!(matrix.",
            $calls,
            ".iter().eq(&",
            stringify!($elements),
            "));\n",
            "# Ok::<(), layout_types::Error>(())\n```"
        )
    };
}

/// Declares `Tensor` from its hand-written members and two tables: of the operations that change only the layout,
/// and of those that also move the origin. A row gives a method, its `try_` form and an alias in `results`, and if
/// its form is `function`, a function in `free`. In a row, `X` is the tensor's type.
macro_rules! tensor_trait {
    (
        $(#[$trait_doc:meta])*
        pub trait Tensor { $($members:tt)* }
        reshaping {$(
            $(#[doc = $doc:literal])*
            fn $name:ident, $try_name:ident <$($G:ident: $Bound:ident),*> ($($argument:ident: $Argument:ty),*)
                -> $Result:ident = $rule:ident($B:ty: $b:expr, $C:ty: $c:expr);
            $calls:literal == $elements:tt;
        )*}
        parts {$(
            $(#[doc = $part_doc:literal])*
            fn $part:ident, $try_part:ident <$($H:ident: $PartBound:ident),*> ($($given:ident: $Given:ty),*)
                -> $PartResult:ident = $Scope:ident::$Op:ident, ($D:ty: $d:expr, $E:ty: $e:expr), $form:ident;
            $part_calls:literal == $part_elements:tt;
        )*}
    ) => {
        /// The type of each result of a [`Tensor`](crate::Tensor) `X`: a tensor of the same kind.
        pub mod results {
            use super::*;

            $(
                #[doc = concat!("The result of [`Tensor::", stringify!($name), "`].")]
                pub type $Result<X, $($G),*> = Reshaped<X, op::$rule, $B, $C>;
            )*
            $(
                #[doc = concat!("The result of [`Tensor::", stringify!($part), "`].")]
                pub type $PartResult<X, $($H),*> = Part<X, tensor_trait!(@op X, $Scope::$Op), $D, $E>;
            )*
        }

        pub(crate) mod free {
            use super::*;

            $(tensor_trait! { @$form
                #[doc = concat!("[`Tensor::", stringify!($part), "`] as a function; see there for an example.")]
                #[layout_macros::declared_at($part)]
                #[inline(always)]
                #[track_caller]
                pub fn $part<X: Tensor, $($H: $PartBound),*>(tensor: X, $($given: $Given),*) -> results::$PartResult<X, $($H),*> {
                    check_at_build!(Parting::<X, tensor_trait!(@op X, $Scope::$Op), $D, $E>::PLAN.accept());
                    // SAFETY: the rule proves the bounds, and the tensor is consumed.
                    unsafe { part::<X, tensor_trait!(@op X, $Scope::$Op), $D, $E>(&tensor, $d, $e) }
                }
            })*
        }

        $(#[$trait_doc])*
        pub trait Tensor: Sealed + Sized {
            $($members)*

            $(
                $(#[doc = $doc])*
                ///
                #[doc = example!($calls == $elements)]
                #[layout_macros::declared_at($name)]
                #[inline(always)]
                #[track_caller]
                fn $name<$($G: $Bound),*>(self, $($argument: $Argument),*) -> results::$Result<Self, $($G),*> {
                    check_at_build!(Reshaping::<Self, op::$rule, $B, $C>::PLAN.accept());
                    let layout = Reshaping::<Self, op::$rule, $B, $C>::run(self.layout(), $b, $c);
                    // SAFETY: the rule proves the bounds, and the tensor is consumed.
                    unsafe { self.with(layout, self.own_origin()) }
                }

                #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), returning a refusal as an error.")]
                #[layout_macros::declared_at($try_name)]
                #[inline(always)]
                fn $try_name<$($G: $Bound),*>(self, $($argument: $Argument),*) -> Result<results::$Result<Self, $($G),*>, Error> {
                    let layout = Reshaping::<Self, op::$rule, $B, $C>::try_run(self.layout(), $b, $c)?;
                    // SAFETY: as above.
                    Ok(unsafe { self.with(layout, self.own_origin()) })
                }
            )*

            $(
                $(#[doc = $part_doc])*
                ///
                #[doc = example!($part_calls == $part_elements)]
                #[layout_macros::declared_at($part)]
                #[inline(always)]
                #[track_caller]
                fn $part<$($H: $PartBound),*>(self, $($given: $Given),*) -> results::$PartResult<Self, $($H),*> {
                    check_at_build!(Parting::<Self, tensor_trait!(@op Self, $Scope::$Op), $D, $E>::PLAN.accept());
                    // SAFETY: the rule proves the bounds, and the tensor is consumed.
                    unsafe { part::<Self, tensor_trait!(@op Self, $Scope::$Op), $D, $E>(&self, $d, $e) }
                }

                #[doc = concat!("[`", stringify!($part), "`](Self::", stringify!($part), "), returning a refusal as an error.")]
                #[layout_macros::declared_at($try_part)]
                #[inline(always)]
                fn $try_part<$($H: $PartBound),*>(self, $($given: $Given),*) -> Result<results::$PartResult<Self, $($H),*>, Error> {
                    // SAFETY: as above.
                    unsafe { try_part::<Self, tensor_trait!(@op Self, $Scope::$Op), $D, $E>(&self, $d, $e) }
                }
            )*
        }
    };
    (@op $X:ty, op::$rule:ident) => { op::$rule };
    (@op $X:ty, X::$Op:ident) => { <$X as Tensor>::$Op };
    (@function $function:item) => { $function };
    (@method $function:item) => {};
}
