//! A linear layer, `activation(x * weights^T + bias)`, whose activation is any function of a tile.

use layout_kernel::prelude::*;

/// The slope of the leaky ReLU below zero.
pub const LEAK: f32 = 0.01;

/// The activation is GELU or a leaky ReLU. Rust's own `if` runs while the kernel is recorded, and costs nothing.
pub fn linear<E: Float, const M: usize, const N: usize, const K: usize, const GELU: bool>(
    y: Out<E, M, N>,
    x: In<E>,
    weights: In<E>,
    bias: In<f32>,
) {
    let [i, j, batch] = y.position();
    let steps = range(0, x.columns().div_ceil(K));
    let (x, weights) = (x.tiles::<M, K>(batch), weights.tiles::<N, K>(0));
    let sums = steps.fold(Mat::zeros(), |sums, k| x.load(i, k).mma(weights.load(j, k).t(), sums));
    let sums = sums + bias.row::<N>(j);
    y.store(if GELU { sums.gelu_tanh() } else { sums.max(LEAK * sums) }.cast());
}
