//! The activations, on the CPU.

use core::f64::consts::FRAC_1_SQRT_2;

use layout_kernel::simd::raw::maths::{self, GELU_TANH_CUBIC, GELU_TANH_LINEAR};
use layout_kernel::simd::raw::{Scalar, Simd};

use crate::Activation;

/// A type of accumulator, with its activations.
pub(crate) trait Activate: Scalar {
    /// Applies the activation to each of `values`. An element's result does not depend on its place in the slice.
    fn activate<S: Simd>(simd: S, values: &mut [Self], activation: Activation);
}

impl Activate for f32 {
    #[inline(always)]
    fn activate<S: Simd>(simd: S, values: &mut [Self], activation: Activation) {
        match activation {
            Activation::Identity => {}
            Activation::Relu => maths::relu_in_place(simd.floats(), values),
            Activation::Gelu => maths::gelu_in_place(simd.floats(), values),
            Activation::GeluTanh => maths::gelu_tanh_in_place(simd.floats(), values),
            Activation::Silu => maths::silu_in_place(simd.floats(), values),
        }
    }
}

impl Activate for i32 {
    /// A product of integers refuses every activation but ReLU.
    #[inline(always)]
    fn activate<S: Simd>(_: S, values: &mut [Self], activation: Activation) {
        if activation == Activation::Relu {
            values.iter_mut().for_each(|x| *x = (*x).max(0));
        }
    }
}

impl Activate for f64 {
    #[inline(always)]
    fn activate<S: Simd>(_: S, values: &mut [Self], activation: Activation) {
        activate_f64(values, activation);
    }
}

#[inline(always)]
fn activate_f64(values: &mut [f64], activation: Activation) {
    let values = values.iter_mut();
    match activation {
        Activation::Identity => {}
        Activation::Relu => values.for_each(|x| *x = if *x < 0.0 { 0.0 } else { *x }),
        Activation::Gelu => values.for_each(|x| *x = with_limit(*x, |x| x * (0.5 * libm::erfc(-x * FRAC_1_SQRT_2)))),
        Activation::GeluTanh => values.for_each(|x| {
            *x = with_limit(*x, |x| x / (1.0 + libm::exp(-x * (GELU_TANH_LINEAR + GELU_TANH_CUBIC * x * x))))
        }),
        Activation::Silu => values.for_each(|x| *x = with_limit(*x, |x| x / (1.0 + libm::exp(-x)))),
    }
}

/// `formula(x)`, for a formula that multiplies `x` by a factor that rises from 0 to 1. At negative infinity that
/// product would be NaN, though its limit is 0. So the formula is evaluated at 0 instead, where it also gives 0.
#[inline(always)]
fn with_limit(x: f64, formula: impl Fn(f64) -> f64) -> f64 {
    formula(if x == f64::NEG_INFINITY { 0.0 } else { x })
}

#[cfg(test)]
mod tests {
    use super::*;
    use layout_kernel::simd::raw::Portable;

    const SMOOTH: [Activation; 3] = [Activation::Gelu, Activation::GeluTanh, Activation::Silu];

    fn activated<T: Activate>(activation: Activation, x: T) -> T {
        let mut value = [x];
        T::activate(Portable, &mut value, activation);
        value[0]
    }

    #[test]
    fn activations_follow_their_definitions() {
        for (activation, step) in SMOOTH.into_iter().flat_map(|each| (-20_000..20_000).map(move |step| (each, step))) {
            let x = step as f32 / 999.0;
            let wanted = activation.reference(x.into());
            let error = (f64::from(activated(activation, x)) - wanted).abs();
            assert!(error <= 3e-7 * wanted.abs().max(1.0), "{activation:?}({x}) is off by {error}");
            assert!((activated(activation, f64::from(x)) - wanted).abs() <= 1e-14, "{activation:?}({x})");
        }
    }

    #[test]
    fn activations_keep_their_limits_and_nan() {
        for activation in SMOOTH.into_iter().chain([Activation::Relu]) {
            let inputs = [0.0, -200.0, f32::MIN, f32::NEG_INFINITY, 200.0, f32::MAX, f32::INFINITY];
            assert_eq!(inputs.map(|x| activated(activation, x)), inputs.map(|x| x.max(0.0)), "{activation:?}");
            assert!(activated(activation, f32::NAN).is_nan() && activated(activation, f64::NAN).is_nan());
        }
    }
}
