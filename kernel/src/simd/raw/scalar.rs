//! The types of the CPU's accumulators, and the widening of 16-bit floats.

use half::{bf16, f16};

use super::Simd;

/// `f32`, `f64` or `i32`. Integers wrap round.
pub trait Scalar: Copy + PartialEq + Send + Sync + 'static {
    const ZERO: Self;
    const ONE: Self;
    const IS_INTEGER: bool = false;
    /// For the unused lanes of a vector. Arithmetic on a quiet NaN raises no flag, where zero times infinity would.
    const PADDING: Self;

    fn from_f64(value: f64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;

    /// `self * factor + addend`, rounded as the vectors of `S` round it.
    #[inline(always)]
    fn times_plus<S: Simd>(self, factor: Self, addend: Self) -> Self {
        self.times(factor).plus(addend)
    }
}

macro_rules! float {
    ($type:ty, $fused:path) => {
        const ZERO: Self = 0.0;
        const ONE: Self = 1.0;
        const PADDING: Self = Self::NAN;

        #[inline(always)]
        fn from_f64(value: f64) -> Self {
            value as Self
        }

        #[inline(always)]
        fn plus(self, other: Self) -> Self {
            self + other
        }

        #[inline(always)]
        fn minus(self, other: Self) -> Self {
            self - other
        }

        #[inline(always)]
        fn times(self, other: Self) -> Self {
            self * other
        }

        #[inline(always)]
        fn times_plus<S: Simd>(self, factor: Self, addend: Self) -> Self {
            #[cfg(feature = "std")]
            let fused = <$type>::mul_add;
            #[cfg(not(feature = "std"))]
            let fused = $fused;
            if S::FUSED { fused(self, factor, addend) } else { self * factor + addend }
        }
    };
}

impl Scalar for f32 {
    float!(f32, libm::fmaf);
}

impl Scalar for f64 {
    float!(f64, libm::fma);
}

impl Scalar for i32 {
    const ZERO: Self = 0;
    const ONE: Self = 1;
    const IS_INTEGER: bool = true;
    const PADDING: Self = 0;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
}

/// Exact, and without the branches that keep `half`'s conversion from being vectorised.
#[inline(always)]
pub fn widen_f16(value: f16) -> f32 {
    /// The difference between the two types' exponent biases, in the exponent of an `f32`.
    const REBIAS: u32 = (127 - 15) << 23;
    const INFINITY: u32 = 0x7c00;
    const LEAST_NORMAL: u32 = 0x400;
    let sign = u32::from(value.to_bits() & 0x8000) << 16;
    let magnitude = u32::from(value.to_bits() & 0x7fff);
    // Twice the difference takes the exponent of infinity and NaN from 31 to 255.
    let normal = (magnitude << 13) + if magnitude >= INFINITY { 2 * REBIAS } else { REBIAS };
    let subnormal = magnitude as i32 as f32 / (1 << 24) as f32;
    f32::from_bits(sign | if magnitude < LEAST_NORMAL { subnormal.to_bits() } else { normal })
}

#[inline(always)]
pub fn widen_bf16(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_widens_exactly() {
        let same = |x: f32, y: f32| x.to_bits() == y.to_bits() || (x.is_nan() && y.is_nan());
        assert!((0..=u16::MAX).map(f16::from_bits).all(|x| same(widen_f16(x), x.to_f32())));
        assert!((0..=u16::MAX).map(bf16::from_bits).all(|x| same(widen_bf16(x), x.to_f32())));
    }
}
