//! The exact operations that only vectors of `f32` have.

use core::ops::{Div, DivAssign, Neg};

use super::raw::{Complete, Floats};
use super::vector::{mirrored, operator};
use super::{Broadcast, Mask, Simd, Vector};

const SIGN: i32 = i32::MIN;

operator!([] f32: Div::div, DivAssign::div_assign = |raw, a, b| raw.div(a, b));
mirrored!(f32: Div::div);

impl<S: Simd> Neg for Vector<f32, S> {
    type Output = Self;

    #[inline(always)]
    #[track_caller]
    fn neg(self) -> Self {
        Self::from_bits(self.to_bits() ^ SIGN)
    }
}

/// Operations that give just what `f32`'s own do.
///
/// ```
/// # use layout_kernel::simd::{Vector, dispatch};
/// dispatch!(|simd| {
///     let x = simd.splat(-2.5_f32);
///     let results = [x.abs(), x.floor(), x.round_ties_even(), x.recip(), (x * x).sqrt(), (x * x).rsqrt()];
///     assert_eq!(results.map(|each| each.lane(0)), [2.5, -3.0, -2.0, -0.4, 2.5, 0.4]);
///     assert_eq!(x.to_i32().lane(0), -2);
///     assert!(Vector::from_bits(x.to_bits() | 0x7fc0_0000).is_nan().all());
/// });
/// ```
impl<S: Simd> Vector<f32, S> {
    /// The magnitude.
    #[inline(always)]
    #[track_caller]
    pub fn abs(self) -> Self {
        Self::from_bits(self.to_bits() & !SIGN)
    }

    /// The magnitude of `self` with the sign of `sign`.
    #[inline(always)]
    #[track_caller]
    pub fn copysign(self, sign: impl Broadcast<f32, S>) -> Self {
        Self::from_bits(self.abs().to_bits() | (sign.broadcast(self.simd).to_bits() & SIGN))
    }

    /// The square root, correctly rounded.
    #[inline(always)]
    #[track_caller]
    pub fn sqrt(self) -> Self {
        Self::new(self.simd, self.simd.raw().sqrt(self.raw))
    }

    /// `1 / self`, correctly rounded.
    #[inline(always)]
    #[track_caller]
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// `1 / sqrt(self)`, with those two roundings.
    #[inline(always)]
    #[track_caller]
    pub fn rsqrt(self) -> Self {
        self.sqrt().recip()
    }

    /// The greatest integer that is no greater.
    #[inline(always)]
    #[track_caller]
    pub fn floor(self) -> Self {
        Self::new(self.simd, self.simd.raw().floor(self.raw))
    }

    /// The nearest integer, and of two that are as near, the even one.
    #[inline(always)]
    #[track_caller]
    pub fn round_ties_even(self) -> Self {
        Self::new(self.simd, self.simd.raw().round(self.raw))
    }

    /// Where it is NaN.
    #[inline(always)]
    #[track_caller]
    pub fn is_nan(self) -> Mask<S> {
        self.ne(self)
    }

    /// Converts as Rust's `as` does: towards zero, saturating, and with 0 for NaN.
    #[inline(always)]
    #[track_caller]
    pub fn to_i32(self) -> Vector<i32, S> {
        Vector::new(self.simd, self.simd.raw().to_integer(self.raw))
    }

    /// The same bits, as integers.
    #[inline(always)]
    pub fn to_bits(self) -> Vector<i32, S> {
        Vector::new(self.simd, self.simd.proof().bits(self.raw))
    }

    /// The floats that have these bits.
    #[inline(always)]
    pub fn from_bits(bits: Vector<i32, S>) -> Self {
        Self::new(bits.simd, bits.simd.proof().with_bits(bits.raw))
    }
}
