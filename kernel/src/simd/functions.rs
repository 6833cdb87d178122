//! The approximated functions of vectors of `f32`.

use core::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::raw::maths;
use super::{Simd, Vector, groups, inlining};

const MANTISSA_BITS: i32 = 23;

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
            let [power] = groups::exp2([self]);
            power
        })
    }

    /// `e^self`, with a relative error below 3e-7. A result that would be subnormal may be 0.
    #[inline(always)]
    #[track_caller]
    pub fn exp(self) -> Self {
        one_operation!(self, {
            let [power] = groups::exp([self]);
            power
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
