//! What all typed values share: a term, a gate, and a list of run-time integers.

use core::fmt;

use layout_core::__private::{MAX_INTEGERS, write_node};

use super::gate::Gate;
use crate::type_level::{Operation, Term};

/// A typed value of the notation: an integer, a tuple, a tiler, a swizzle or a layout. This trait is sealed.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert_eq!(format!("{:#}", size(layout!((4, 6):(6, 1))).notation()), "_24");
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not a value of the layout notation",
    note = "make one with `layout!`"
)]
pub trait Operand: Describe {
    /// This value in the notation, for printing. Layouts and tuples also print as they are.
    fn notation(self) -> Notation<Self> {
        Notation(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Describe> Operand for T {}

/// Prints a value: `{}` gives `(4,6):(1,4)`, and `{:#}` marks static integers as CuTe does. See [`Operand`].
#[derive(Clone, Copy)]
pub struct Notation<T>(T);

impl<T: Operand> fmt::Display for Notation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_node(T::Term::NODE, integers_of(self.0, &mut [0; MAX_INTEGERS]).unwrap_or_default(), f)
    }
}

/// A value's run-time integers, or `None` if there are too many or one is not an `i64`.
#[inline(always)]
pub(crate) fn integers_of<T: Describe>(value: T, buffer: &mut [i64]) -> Option<&[i64]> {
    let integers = buffer.get_mut(..T::INTEGERS)?;
    value.store_integers(integers).then_some(integers)
}

/// A value that may be invalid, such as a layout with a negative extent. Only this crate can take it out.
///
/// Views rest on every layout being valid. Other crates can reach all members of a sealed trait through a bound, and
/// all that the macros expand to, so whatever makes a value without a check gives it in this wrapper.
#[derive(Clone, Copy)]
pub struct Unchecked<T> {
    pub(crate) value: T,
}

/// A typed value in the two halves that the rules take: what its type says, and the integers that it leaves to run time.
pub trait Describe: Copy + Send + Sync + 'static {
    /// What the type says. `Export` is the way back.
    type Term: Term;
    /// `G`, once every leaf's type is concrete. See the module `gate`.
    type Ready<G: Gate>: Gate;
    /// The result of `Op` on `A`, this and `C`.
    ///
    /// It hangs on the second operand, so that an opaque tiler occurs only once in the result.
    type Between<Op: Operation, A: Describe, C: Describe>: Term;
    /// The value whose run-time integers are 0.
    const ZEROED: Unchecked<Self>;
    /// The refusal of the first operation that a `Derived` part names, if one is refused.
    const UNLAWFUL: Option<&'static str> = None;
    /// The number of run-time integers.
    const INTEGERS: usize = 0;

    /// Writes the run-time integers to the start of the slice. Returns whether each is an `i64`.
    #[inline(always)]
    fn store_integers(self, _: &mut [i64]) -> bool {
        true
    }

    /// The value whose run-time integers are at the start of the slice.
    #[inline(always)]
    fn load_integers(_: &[i64]) -> Unchecked<Self> {
        Self::ZEROED
    }
}

/// The rest of a `Describe` impl for a value whose fields are operands, in the order of its term. `$build` makes the
/// value from the named fields, and takes it apart.
macro_rules! fields {
    ([$($build:tt)*] $($field:ident: $type:ty),*) => {
        gate!($($type),*);
        const ZEROED: $crate::type_level::operand::Unchecked<Self> = {
            $(let $field = <$type>::ZEROED.value;)*
            $crate::type_level::operand::Unchecked { value: $($build)* }
        };
        const INTEGERS: usize = 0 $(+ <$type>::INTEGERS)*;

        #[inline(always)]
        #[allow(unused_assignments)]
        fn store_integers(self, integers: &mut [i64]) -> bool {
            let ($($build)*, mut start, mut fit) = (self, 0, true);
            $(
                fit &= $field.store_integers(&mut integers[start..]);
                start += <$type>::INTEGERS;
            )*
            fit
        }

        #[inline(always)]
        #[allow(unused_assignments)]
        fn load_integers(integers: &[i64]) -> $crate::type_level::operand::Unchecked<Self> {
            let mut start = 0;
            $(
                let $field = <$type>::load_integers(&integers[start..]).value;
                start += <$type>::INTEGERS;
            )*
            $crate::type_level::operand::Unchecked { value: $($build)* }
        }
    };
}

/// `UNLAWFUL` for a value whose parts, of the given types, can be `Derived`.
macro_rules! derivations {
    ($($part:ty),*) => {
        const UNLAWFUL: Option<&'static str> = $(if <$part>::UNLAWFUL.is_some() { <$part>::UNLAWFUL } else)* { None };
    };
}

/// `ZEROED` for a leaf.
macro_rules! zeroed {
    ($value:expr) => {
        const ZEROED: $crate::type_level::operand::Unchecked<Self> =
            $crate::type_level::operand::Unchecked { value: $value };
    };
}

/// `Display` and `Debug` in the notation, and `Default` for static types.
macro_rules! notated {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> core::fmt::Display for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                $crate::Operand::notation(*self).fmt(f)
            }
        }

        impl<$($generics)*> core::fmt::Debug for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(f, "{self}")
            }
        }

        /// The one value of a static type. With a run-time integer in the type, this fails the build.
        #[layout_macros::with_hygiene_of($type)]
        impl<$($generics)*> Default for $type {
            #[inline(always)]
            fn default() -> Self {
                check_at_build!(crate::type_level::build_checks::check_only_value::<Self>());
                <Self as Describe>::ZEROED.value
            }
        }
    )*};
}
