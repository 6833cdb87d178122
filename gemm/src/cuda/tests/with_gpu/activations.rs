//! The activations over the whole range of numbers, to the accuracy that the manual states.

use half::{bf16, f16};
use layout_types::prelude::*;

use super::GPU;
use crate::cuda::{Arch, Dtype, Element, Multiply};
use crate::{Activation, Gemm};

const ACTIVATIONS: [Activation; 5] =
    [Activation::Identity, Activation::Relu, Activation::Gelu, Activation::GeluTanh, Activation::Silu];

/// The activation of each input, from every kernel that has an epilogue. The inputs are the bias of a product of zeros.
fn activated<T: Multiply + Element + Into<f64>>(activation: Activation, inputs: &[T]) -> Vec<Vec<f64>> {
    let (columns, depth) = (inputs.len(), 16);
    let zeros = vec![T::default(); depth * columns];
    let a = View::new(&zeros, layout!((1, {depth}):({depth}, 1))).unwrap();
    let b = View::new(&zeros, layout!(({depth}, {columns}):(1, {depth}))).unwrap();
    let bias = View::new(inputs, layout!({columns}:1)).unwrap();
    // With an alpha of 0, the kernel `finish` makes C.
    let kernels = [(GPU.arch(), 1), (Arch::Sm80, 1), (Arch::Sm80, 0)];
    let run = |(arch, alpha)| {
        let mut c = vec![T::default(); columns];
        let gemm = Gemm::new().alpha(alpha).bias(bias).activation(activation);
        let row = ViewMut::new(&mut c, layout!((1, {columns}):({columns}, 1))).unwrap();
        GPU.with_arch(arch).unwrap().run(&gemm, a, b, row).unwrap();
        c.into_iter().map(T::into).collect()
    };
    kernels.map(run).into()
}

/// `allowed` gives the error that a true result of this size may have, apart from [`tanh_error`]. Infinities must give the
/// limits.
fn check<T: Multiply + Element + Into<f64>>(inputs: &[T], allowed: impl Fn(f64) -> f64) {
    for activation in ACTIVATIONS {
        for results in activated(activation, inputs) {
            for (&input, found) in inputs.iter().zip(results) {
                let x: f64 = input.into();
                let is_right = match x {
                    _ if x.is_nan() => found.is_nan(),
                    f64::NEG_INFINITY if activation != Activation::Identity => found == 0.0,
                    f64::NEG_INFINITY | f64::INFINITY => found == x,
                    _ => {
                        let wanted = activation.reference(x);
                        (found - wanted).abs() <= allowed(wanted.abs()) + tanh_error(T::DTYPE, activation, x)
                    }
                };
                assert!(is_right, "{activation:?} of {x:e} in {} is {found:e}", T::DTYPE);
            }
        }
    }
}

/// What the manual allows an activation in f32, before it is rounded to C's type.
fn error_in_f32(result: f64) -> f64 {
    result / 32_768.0 + 1e-35
}

/// What the manual allows besides, where the approximate `tanh` is used.
fn tanh_error(output: Dtype, activation: Activation, x: f64) -> f64 {
    match (output, activation) {
        (Dtype::Bf16, Activation::GeluTanh | Activation::Silu) => x.abs() / 4096.0,
        _ => 0.0,
    }
}

fn every_bf16() -> impl Iterator<Item = bf16> {
    (0..=u16::MAX).map(bf16::from_bits)
}

#[test]
#[ignore = "needs a GPU"]
fn every_16_bit_input_is_as_accurate_as_the_manual_says() {
    let bf16_rounding = f64::from(bf16::EPSILON) / 2.0;
    let inputs: Vec<_> = every_bf16().collect();
    check(&inputs, |result| bf16_rounding * result + error_in_f32(result));

    let f16_rounding = |result: f64| result.max(f16::MIN_POSITIVE.into()) * f64::from(f16::EPSILON) / 2.0;
    let inputs: Vec<_> = (0..=u16::MAX).map(f16::from_bits).collect();
    check(&inputs, |result| f16_rounding(result) + error_in_f32(result));
}

#[test]
#[ignore = "needs a GPU"]
fn wider_inputs_are_right_from_the_least_to_the_greatest() {
    let fine_steps = (-12_000..12_000).map(|step| step as f32 / 117.0);
    let singles: Vec<_> = every_bf16().map(f32::from).chain(fine_steps).chain([f32::MIN, f32::MAX]).collect();
    check(&singles, error_in_f32);
    let doubles: Vec<_> = singles.into_iter().map(f64::from).chain([f64::MIN, f64::MAX]).collect();
    check(&doubles, |result| 1e-12 * result + 1e-300);
}
