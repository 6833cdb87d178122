//! The approximated functions, against `f64`.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use layout_kernel::simd::{Simd, Vector};

use crate::samples::{apply, floats, same, spread};

const ERROR: f64 = 3e-7;

/// Floats of every size, a dense range, and the neighbours of the places where a formula changes or overflows.
fn inputs() -> Vec<f32> {
    let count = std::env::var("SIMD_TEST_POINTS").map_or(3000, |text| text.parse().unwrap());
    let dense =
        spread(count).flat_map(|bits| [2.0, 12.0, 130.0].map(|limit| bits as i32 as f32 / i32::MAX as f32 * limit));
    let places = [0.625, std::f32::consts::SQRT_2, 1.0, 128.0, -126.0, f32::MAX.ln(), f32::MIN_POSITIVE.ln()];
    let near = places.into_iter().flat_map(|x: f32| (-8..8).map(move |step| x.to_bits().wrapping_add_signed(step)));
    spread(count).chain(near).map(f32::from_bits).chain(dense).chain(floats()).collect()
}

/// The error is relative to the greater of the result and `floor`.
fn check<S: Simd>(simd: S, function: fn(Vector<f32, S>) -> Vector<f32, S>, reference: fn(f64) -> f64, floor: f64) {
    let inputs = inputs();
    for (x, result) in inputs.iter().zip(apply(simd, &inputs, &inputs, &|x, _| function(x))) {
        let wanted = reference(f64::from(*x));
        let is_right = if (wanted as f32).is_finite() {
            (f64::from(result) - wanted).abs() <= ERROR * wanted.abs().max(floor)
        } else {
            same(result, wanted as f32)
        };
        let is_flushed = result == 0.0 && wanted.abs() < f32::MIN_POSITIVE.into();
        assert!(is_right || is_flushed, "at {x:e}: {result:e} instead of {wanted:e}");
    }
}

fn times(x: f64, factor: f64) -> f64 {
    if factor == 0.0 { 0.0 } else { x * factor }
}

on_each! {
    fn exponentials<S>(simd) {
        check(simd, Vector::exp2, f64::exp2, 0.0);
        check(simd, Vector::exp, f64::exp, 0.0);
    }

    fn logarithms<S>(simd) {
        check(simd, Vector::log2, f64::log2, 0.0);
        check(simd, Vector::ln, f64::ln, 0.0);
    }

    fn tanh<S>(simd) {
        check(simd, Vector::tanh, f64::tanh, 0.0);
        assert!(same(simd.splat(-0.0_f32).tanh().lane(0), -0.0));
        assert_eq!(simd.splat(f32::NEG_INFINITY).tanh().lane(0), -1.0);
    }

    fn activations<S>(simd) {
        check(simd, Vector::gelu, |x| times(x, 0.5 * libm::erfc(-x * FRAC_1_SQRT_2)), 1.0);
        let gelu_tanh = |x: f64| times(x, 0.5 + 0.5 * ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh());
        check(simd, Vector::gelu_tanh, gelu_tanh, 1.0);
        check(simd, Vector::silu, |x| times(x, 1.0 / (1.0 + (-x).exp())), 1.0);
    }

    fn powers_of_two_are_exact<S>(simd) {
        for exponent in -149..128 {
            let power = 2_f64.powi(exponent) as f32;
            assert_eq!(simd.splat(power).log2().lane(0), exponent as f32);
            assert_eq!(simd.splat(exponent as f32).exp2().lane(0), if exponent < -126 { 0.0 } else { power });
        }
        assert_eq!(simd.splat(0.0_f32).exp().lane(0), 1.0);
    }
}
