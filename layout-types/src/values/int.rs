//! The leaves: static integers, run-time integers, and strides that step along a coordinate.

use core::fmt;
use core::hash::Hash;

use layout_core::{Error, ErrorKind};
use typenum::{B0, B1, NInt, NonZero, UInt, UTerm};

use super::tree::integer_leaf;
use crate::Tree;
use crate::type_level::operand::{Describe, Unchecked};
use crate::type_level::{Known, Nat, RUN_TIME, basis};

/// What a mode can step by: an [`Int`] or a [`Basis`]. This trait is sealed.
///
/// ```
/// use layout_types::{Basis, Stride, typenum::{U0, U1}};
///
/// fn is_stride<D: Stride>() {}
/// is_stride::<Basis<U1, U0>>();
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not a stride",
    note = "a stride is a typenum integer, `Dyn`, or a `Basis`"
)]
pub trait Stride: Tree + Eq + Hash {
    /// The coordinate that a basis steps along.
    #[doc(hidden)]
    const AXIS: usize = 0;

    /// The integer. A basis gives the length of its step.
    fn value(self) -> i64;
}

/// An integer leaf: typenum's `U4` or `N4`, or a [`Dyn`]. This trait is sealed.
///
/// ```
/// use layout_types::prelude::*;
/// use layout_types::typenum::U8;
///
/// fn square<N: Int>() -> impl Layout {
///     layout!((type N, type N):(type N, 1))
/// }
/// assert_eq!(square::<U8>().to_string(), "(8,8):(8,1)");
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not an integer of a layout",
    note = "use a typenum integer such as `U4` or `N4`, or `Dyn` for one that is known at run time"
)]
pub trait Int: Stride {
    /// The value, if the integer is static. One past 64 bits has none, and every operation refuses it.
    const STATIC: Option<i64>;
    /// The magnitude of a static integer. `Dyn` has 0 here, so whatever reads this must first refuse `Dyn`.
    #[doc(hidden)]
    type Magnitude: Nat;
}

/// Each row is one form of typenum's integers: its sign bit, its magnitude and its value.
macro_rules! static_integers {
    ($([$($generics:tt)*] $type:ty = $minus:ident $magnitude:ty, $value:expr;)*) => {$(
        impl<$($generics)*> Describe for $type {
            type Term = Known<$minus, $magnitude>;
            gate!();
            zeroed!($value);
        }

        impl<$($generics)*> Stride for $type {
            #[inline(always)]
            fn value(self) -> i64 {
                Self::STATIC.expect("a static integer does not fit in 64 bits")
            }
        }

        impl<$($generics)*> Int for $type {
            const STATIC: Option<i64> = {
                let wide = if <$minus as typenum::Bit>::BOOL { -<$magnitude>::WIDE } else { <$magnitude>::WIDE };
                if wide as i64 as i128 == wide { Some(wide as i64) } else { None }
            };
            type Magnitude = $magnitude;
        }

        integer_leaf!([$($generics)*] $type);
    )*};
}

static_integers! {
    [] UTerm = B0 UTerm, UTerm;
    [U: Nat] UInt<U, B0> = B0 Self, Self::VALUE;
    [U: Nat] UInt<U, B1> = B0 Self, Self::VALUE;
    [U: Nat + NonZero] NInt<U> = B1 U, Self::VALUE;
}

/// Typenum's integers have no constant constructor.
trait Fieldless: Sized {
    #[expect(unsafe_code)]
    const VALUE: Self = {
        assert!(size_of::<Self>() == 0);
        // SAFETY: the implementors are typenum's integers, which are inhabited, and the assertion shows they hold no data.
        unsafe { core::mem::zeroed() }
    };
}

impl<U: Nat, B: typenum::Bit> Fieldless for UInt<U, B> {}
impl<U: Nat + NonZero> Fieldless for NInt<U> {}

/// An integer that is known at run time: what `{expr}` makes in [`layout!`](crate::layout!), and `?` names in a type.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert_eq!(size(layout!(({4}, 6):(6, 1))), Dyn(24));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dyn(pub i64);

impl Describe for Dyn {
    type Term = RUN_TIME;
    gate!();
    zeroed!(Self(0));
    const INTEGERS: usize = 1;

    #[inline(always)]
    fn store_integers(self, integers: &mut [i64]) -> bool {
        self.0.store_integers(integers)
    }

    #[inline(always)]
    fn load_integers(integers: &[i64]) -> Unchecked<Self> {
        Unchecked { value: Self(integers[0]) }
    }
}

impl Stride for Dyn {
    #[inline(always)]
    fn value(self) -> i64 {
        self.0
    }
}

impl Int for Dyn {
    const STATIC: Option<i64> = None;
    type Magnitude = UTerm;
}

integer_leaf!([] Dyn);

impl fmt::Display for Dyn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Dyn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// What `{expr}` accepts in [`layout!`](crate::layout!): a primitive integer or a [`Dyn`]. This trait is sealed.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert_eq!(layout!({4_usize}:{-1_isize}).to_string(), "4:-1");
/// assert!(try_layout!({u64::MAX}:1).is_err());
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer",
    note = "in a shape or a stride, braces hold one run-time integer; pass layouts to a function, as in `make_layout((a, b))`"
)]
pub trait Integer: Describe {
    #[doc(hidden)]
    fn to_dyn(self) -> Result<Dyn, Error>;
}

impl Integer for Dyn {
    #[inline(always)]
    fn to_dyn(self) -> Result<Dyn, Error> {
        Ok(self)
    }
}

macro_rules! primitives {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $type {
            #[inline(always)]
            fn to_dyn(self) -> Result<Dyn, Error> {
                i64::try_from(self).map(Dyn).map_err(|_| too_large(self as u64))
            }
        }

        impl Describe for $type {
            type Term = RUN_TIME;
            gate!();
            zeroed!(0);
            const INTEGERS: usize = 1;

            #[inline(always)]
            fn store_integers(self, integers: &mut [i64]) -> bool {
                integers[0] = self as i64;
                i64::try_from(self).is_ok()
            }

            #[inline(always)]
            fn load_integers(integers: &[i64]) -> Unchecked<Self> {
                Unchecked { value: integers[0] as Self }
            }
        }

        crate::values::coord::index!([] $type, |index| index as i64, <$type>::MIN != 0);
    )*};
}

primitives!(usize, isize, u8, i8, u16, i16, u32, i32, u64, i64);

#[cold]
fn too_large(value: u64) -> Error {
    Error::new(ErrorKind::Overflow, format_args!("{value} does not fit in a signed 64-bit integer"))
}

/// The stride `Step@K`: a step along coordinate `K`. A layout of these gives coordinates instead of offsets.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert_eq!(layout!((4, 6):(1@0, 1@1)).apply(7).to_string(), "(3,1)");
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Basis<Step, K>(pub(crate) Step, pub(crate) K);

impl<Step: Stride, K: Int> Describe for Basis<Step, K> {
    type Term = basis<Step::Term, K::Term>;
    fields!([Self(step, coordinate)] step: Step, coordinate: K);
}

impl<Step: Stride, K: Int> Stride for Basis<Step, K> {
    const AXIS: usize = K::STATIC.expect("a basis names a static coordinate") as usize;

    #[inline(always)]
    fn value(self) -> i64 {
        self.0.value()
    }
}

integer_leaf!([Step: Stride, K: Int] Basis<Step, K>);

notated!([Step: Stride, K: Int] Basis<Step, K>;);
