//! A static product and safe vectors in a library without `std` or an allocator.
//!
//! `cargo build --package layout-gemm --no-default-features --example no_std`

#![no_std]

use layout_gemm::layout_types::Fragment;
use layout_gemm::{Gemm, layout_types};
use layout_kernel::simd::dispatch;

/// A transform of homogeneous coordinates, row-major.
pub type Transform = Fragment<f32, layout_types::Layout!((4, 4):(4, 1))>;

/// `first`, and then `second`.
pub fn compose(first: &Transform, second: &Transform) -> Transform {
    let mut both = Transform::filled(0.0);
    Gemm::new().run_static(second.view(), first.view(), both.view_mut());
    both
}

/// `outputs = tanh(outputs + weights * inputs)`: a layer of a small network.
pub fn layer(weights: &Transform, inputs: &Transform, outputs: &mut Transform) {
    dispatch!(|simd| {
        simd.mma(weights.view(), inputs.view().transposed(), outputs.view_mut());
        simd.map_in_place(outputs.as_mut_slice(), |x| x.tanh());
    });
}
