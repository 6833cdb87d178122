//! The approximated functions of vectors of `f32`.

use core::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::raw::{Complete, Floats, maths};
use super::{Simd, Vector, inlining};

const MANTISSA_BITS: i32 = 23;
/// The first nine bits of `ln 2`, whose product with any exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (core::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

/// The polynomial with these coefficients, lowest first, by Horner's rule.
macro_rules! polynomial {
    ($x:ident; $highest:expr) => { $highest };
    ($x:ident; $lowest:expr, $($rest:expr),+) => { $x.mul_add(polynomial!($x; $($rest),+), $lowest) };
}

/// See [`inlining::as_one_operation`].
macro_rules! one_operation {
    ($vector:ident, $steps:block) => {
        inlining::as_one_operation(
            $vector.simd,
            #[inline(always)]
            move || $steps,
        )
    };
}

macro_rules! activations {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub fn $name(self) -> Self {
            one_operation!(self, {
                let [result] = maths::$name(self.simd.proof(), [self.raw]);
                Self::new(self.simd, result)
            })
        }
    )*};
}

/// Approximations. Each gives NaN for NaN, and its limit at each infinity.
///
/// ```
/// # use layout_kernel::simd::dispatch;
/// dispatch!(|simd| {
///     let x = simd.splat(3.0_f32);
///     assert_eq!([x.exp2().lane(0), x.exp2().log2().lane(0)], [8.0, 3.0]);
///     assert!((x.exp().ln() - x).abs().lt(1e-6).all());
///     assert!([x.tanh(), x.gelu(), x.gelu_tanh(), x.silu()].iter().all(|y| y.lane(0) < 3.0));
/// });
/// ```
impl<S: Simd> Vector<f32, S> {
    /// `2^self`, with a relative error below 3e-7, and exact for an integer. A result that would be subnormal may be 0.
    #[inline(always)]
    #[track_caller]
    pub fn exp2(self) -> Self {
        one_operation!(self, {
            let x = self.clamped(-127.0, 128.0);
            let whole = x.floor();
            let rest = x - whole;
            // A minimax fit of `2^x` on [0, 1].
            let power = polynomial!(rest; 1.0, 0.693_151_3, 0.240_164_44, 0.055_799_93, 0.009_017_006, 0.001_867_141_9);
            power * whole.power_of_two()
        })
    }

    /// `e^self`, with a relative error below 3e-7. A result that would be subnormal may be 0.
    #[inline(always)]
    #[track_caller]
    pub fn exp(self) -> Self {
        one_operation!(self, {
            // At these bounds `whole` is -127 and 128, which give 0 and infinity.
            let x = self.clamped(-88.0, 89.0);
            let whole = (x * LOG2_E).floor();
            let rest = whole.mul_add(-LN_2_LOW, whole.mul_add(-LN_2_HIGH, x));
            // A minimax fit of `e^x` on [0, ln 2].
            let power = polynomial!(rest; 1.0, 1.000_006, 0.499_870_8, 0.167_555, 0.039_062_46, 0.011_669_496);
            power * whole.power_of_two()
        })
    }

    /// The logarithm to base 2, with a relative error below 3e-7, and exact for a power of two. It is negative infinity
    /// at zero, and NaN below.
    #[inline(always)]
    #[track_caller]
    pub fn log2(self) -> Self {
        one_operation!(self, {
            let (exponent, ln_mantissa) = self.split_logarithm();
            self.with_special_logarithms(ln_mantissa.mul_add(LOG2_E, exponent))
        })
    }

    /// The natural logarithm, with a relative error below 3e-7. It is negative infinity at zero, and NaN below.
    #[inline(always)]
    #[track_caller]
    pub fn ln(self) -> Self {
        one_operation!(self, {
            let (exponent, ln_mantissa) = self.split_logarithm();
            self.with_special_logarithms(exponent.mul_add(LN_2, ln_mantissa))
        })
    }

    /// The hyperbolic tangent, with a relative error below 3e-7.
    #[inline(always)]
    #[track_caller]
    pub fn tanh(self) -> Self {
        one_operation!(self, {
            /// Below this, the formula with `exp` loses bits to cancellation.
            const SMALL: f32 = 0.625;
            let x = self.abs();
            let square = x * x;
            // A minimax fit of `(tanh x - x) / x^3` up to `SMALL`.
            let series =
                polynomial!(square; -0.333_332_8, 0.133_314_42, -0.053_739_704, 0.020_639_053, -0.005_704_946_4);
            let large = 1.0 - 2.0 / ((x * (2.0 * LOG2_E)).exp2() + 1.0);
            x.lt(SMALL).select((x * square).mul_add(series, x), large).copysign(self)
        })
    }

    activations! {
        /// `x * P(x)`, where P is the cumulative normal distribution: GELU in its form with `erf`. The error is below
        /// 3e-7 times the greater of 1 and the result.
        gelu;
        /// GELU in its form with `tanh`, with the error of [`gelu`](Self::gelu).
        gelu_tanh;
        /// `x / (1 + e^-x)`, with the error of [`gelu`](Self::gelu).
        silu;
    }

    /// NaN stays NaN.
    #[inline(always)]
    fn clamped(self, least: f32, greatest: f32) -> Self {
        let raw = self.simd.proof();
        Self::new(self.simd, raw.min(self.simd.splat(greatest).raw, raw.max(self.simd.splat(least).raw, self.raw)))
    }

    /// `2^self`, for an integer from -127, which gives 0, to 128, which gives infinity.
    #[inline(always)]
    fn power_of_two(self) -> Self {
        /// Near 1.5 * 2^23 the lowest bit of a float is worth 1, so the lowest bits of the sum are the biased exponent.
        const TO_EXPONENT: f32 = 12_582_912.0 + 127.0;
        Self::new(self.simd, self.simd.proof().shift_to_exponent((self + TO_EXPONENT).raw))
    }

    /// `e` and `ln m`, where a positive and finite `self` is `2^e * m`, and `m` is from `sqrt(1/2)` to `sqrt(2)`.
    #[inline(always)]
    fn split_logarithm(self) -> (Self, Self) {
        let is_subnormal = self.lt(f32::MIN_POSITIVE);
        let bits = is_subnormal.select(self * (1 << MANTISSA_BITS) as f32, self).to_bits();
        let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
        let mantissa = Self::from_bits(bits - (exponent << MANTISSA_BITS));
        // With `f = m - 1` and `s = f / (m + 1)`, `ln m` is `2 atanh s`, which is `f - s * (f - 2 s^2 / 3 - ..)`. So the
        // largest term is exact.
        let fraction = mantissa - 1.0;
        let ratio = fraction / (mantissa + 1.0);
        let square = ratio * ratio;
        let series = polynomial!(square; 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0);
        let ln_mantissa = ratio.mul_add(square * series - fraction, fraction);
        (is_subnormal.select(exponent - MANTISSA_BITS, exponent).to_f32(), ln_mantissa)
    }

    /// `logarithm` where `self` is positive and finite, and elsewhere what any logarithm of `self` is.
    #[inline(always)]
    fn with_special_logarithms(self, logarithm: Self) -> Self {
        let of_positive = self.lt(f32::INFINITY).select(logarithm, self);
        self.gt(0.0).select(of_positive, self.eq(0.0).select(f32::NEG_INFINITY, f32::NAN))
    }
}
