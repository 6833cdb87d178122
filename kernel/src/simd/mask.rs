//! The results of comparisons.

use core::fmt;
use core::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Not};

use super::raw::Complete;
use super::token::RawMask;
use super::{Broadcast, Lane32, Simd, Vector};

/// A truth value for each lane of a vector of `f32` or `i32`. It has the operators `& | ^ !`.
///
/// ```
/// use layout_kernel::simd::dispatch;
///
/// dispatch!(|simd| {
///     let middle = simd.iota().ge(1) & !simd.iota().gt(2);
///     assert_eq!((middle.to_bits(), middle.any(), middle.all()), (0b110, true, false));
///     assert_eq!(middle.select(simd.splat(1.5_f32), 0.0).reduce_sum(), 3.0);
/// });
/// ```
#[derive(Clone, Copy)]
pub struct Mask<S: Simd> {
    raw: RawMask<S>,
    simd: S,
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, raw: RawMask<S>) -> Self {
        Self { raw, simd }
    }

    /// `chosen` in the lanes that are true, and `other` in the rest.
    #[inline(always)]
    #[track_caller]
    pub fn select<T: Lane32>(self, chosen: impl Broadcast<T, S>, other: impl Broadcast<T, S>) -> Vector<T, S> {
        let raw = self.simd.raw();
        let chosen = T::as_floats::<S>(raw, chosen.broadcast(self.simd).raw);
        let other = T::as_floats::<S>(raw, other.broadcast(self.simd).raw);
        Vector::new(self.simd, T::from_floats::<S>(raw, raw.select(self.raw, chosen, other)))
    }

    /// One bit for each lane, with lane 0 as the lowest.
    #[inline(always)]
    #[track_caller]
    pub fn to_bits(self) -> u32 {
        self.simd.raw().mask_bits(self.raw)
    }

    /// Whether some lane is true.
    #[inline(always)]
    #[track_caller]
    pub fn any(self) -> bool {
        self.to_bits() != 0
    }

    /// Whether every lane is true.
    #[inline(always)]
    #[track_caller]
    pub fn all(self) -> bool {
        self.to_bits() == (1 << S::LANES) - 1
    }
}

impl<S: Simd> fmt::Debug for Mask<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.simd.proof().mask_bits(self.raw);
        f.debug_list().entries((0..S::LANES).map(|lane| bits >> lane & 1 == 1)).finish()
    }
}

impl<S: Simd> Not for Mask<S> {
    type Output = Self;

    #[inline(always)]
    #[track_caller]
    fn not(self) -> Self {
        Self::new(self.simd, self.simd.raw().mask_not(self.raw))
    }
}

macro_rules! logic {
    ($($Trait:ident::$method:ident, $Assign:ident::$assign:ident = $operation:ident;)*) => {$(
        impl<S: Simd> $Trait for Mask<S> {
            type Output = Self;

            #[inline(always)]
            #[track_caller]
            fn $method(self, other: Self) -> Self {
                Self::new(self.simd, self.simd.raw().$operation(self.raw, other.raw))
            }
        }

        impl<S: Simd> $Assign for Mask<S> {
            #[inline(always)]
            #[track_caller]
            fn $assign(&mut self, other: Self) {
                *self = self.$method(other);
            }
        }
    )*};
}

logic! {
    BitAnd::bitand, BitAndAssign::bitand_assign = mask_and;
    BitOr::bitor, BitOrAssign::bitor_assign = mask_or;
    BitXor::bitxor, BitXorAssign::bitxor_assign = mask_xor;
}
