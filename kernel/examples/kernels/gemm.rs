//! A linear layer, whose activation is any function of a tile.

use layout_kernel::prelude::*;

/// The kernel of `y = activation(x * weights^T + bias)`. The activation is recorded with the rest, so its call costs nothing.
pub fn linear<E: Float, const M: usize, const N: usize, const K: usize>(
    activation: impl Fn(Mat<f32, M, N>) -> Mat<f32, M, N>,
) -> impl Fn(Out<E, M, N>, In<E>, In<E>, In<f32>) {
    move |y, x, weights, bias| {
        let [i, j, batch] = y.position();
        let steps = range(0, x.columns().div_ceil(K));
        let (x, weights) = (x.tiles::<M, K>(batch), weights.tiles::<N, K>(0));
        let sums = steps.fold(Mat::zeros(), |sums, k| x.load(i, k).mma(weights.load(j, k).t(), sums));
        y.store(activation(sums + bias.row::<N>(j)).cast());
    }
}

/// The slope of the leaky ReLU below zero.
pub const LEAK: f32 = 0.01;

pub fn leaky_relu<S: Shape>(x: Array<f32, S>) -> Array<f32, S> {
    x.max(LEAK * x)
}
