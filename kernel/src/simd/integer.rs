//! The operations that only vectors of `i32` have.

use core::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign};
use core::ops::{Neg, Not, Shl, ShlAssign, Shr, ShrAssign};

use super::raw::{Complete, Vectors};
use super::vector::{mirrored, operator};
use super::{Broadcast, Simd, Vector};

/// A count is taken modulo 32, as in `i32::wrapping_shl`.
const COUNT_BITS: i32 = 31;

operator!([] i32: BitAnd::bitand, BitAndAssign::bitand_assign = |raw, a, b| raw.and(a, b));
operator!([] i32: BitOr::bitor, BitOrAssign::bitor_assign = |raw, a, b| raw.or(a, b));
operator!([] i32: BitXor::bitxor, BitXorAssign::bitxor_assign = |raw, a, b| raw.xor(a, b));
operator!([] i32: Shl::shl, ShlAssign::shl_assign = |raw, a, b| raw.shift_left(a, raw.and(b, raw.splat(COUNT_BITS))));
operator!([] i32: Shr::shr, ShrAssign::shr_assign = |raw, a, b| raw.shift_right(a, raw.and(b, raw.splat(COUNT_BITS))));
mirrored!(i32: BitAnd::bitand, BitOr::bitor, BitXor::bitxor, Shl::shl, Shr::shr);

impl<S: Simd> Neg for Vector<i32, S> {
    type Output = Self;

    #[inline(always)]
    #[track_caller]
    fn neg(self) -> Self {
        0 - self
    }
}

impl<S: Simd> Not for Vector<i32, S> {
    type Output = Self;

    #[inline(always)]
    #[track_caller]
    fn not(self) -> Self {
        self ^ -1
    }
}

/// Operations on integers.
///
/// ```
/// # use layout_kernel::simd::dispatch;
/// dispatch!(|simd| {
///     let x = simd.splat(-8);
///     assert_eq!([x.abs(), x >> 1, x.shr_logical(28)].map(|each| each.lane(0)), [8, -4, 15]);
///     assert_eq!(x.to_f32().lane(0), -8.0);
/// });
/// ```
impl<S: Simd> Vector<i32, S> {
    /// The magnitude. `i32::MIN` stays as it is.
    #[inline(always)]
    #[track_caller]
    pub fn abs(self) -> Self {
        self.max(-self)
    }

    /// Shifts right and brings in zeros, where `>>` brings in the sign. The count is taken modulo 32.
    #[inline(always)]
    #[track_caller]
    pub fn shr_logical(self, count: impl Broadcast<i32, S>) -> Self {
        let counts = count.broadcast(self.simd) & COUNT_BITS;
        Self::new(self.simd, self.simd.proof().shift_right_logical(self.raw, counts.raw))
    }

    /// The nearest `f32`, as Rust's `as` gives it.
    #[inline(always)]
    #[track_caller]
    pub fn to_f32(self) -> Vector<f32, S> {
        Vector::new(self.simd, self.simd.raw().to_float(self.raw))
    }
}
