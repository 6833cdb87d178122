//! Kernels as users write them.

use std::f32::consts::LOG2_E;

use crate::prelude::*;

pub fn softmax<E: Float, const M: usize, const N: usize>(y: Out<E, M, N>, x: In<E>) {
    let [i, _, batch] = y.position();
    let x = x.whole_rows::<M, N>(batch).padded(f32::NEG_INFINITY).load(i, 0).cast::<f32>();
    let weights = (x - x.row_max()).exp();
    y.store((weights * weights.row_sum().recip()).cast());
}

pub fn long_softmax<E: Float, const M: usize, const N: usize>(y: OutRows<E, M>, x: In<E>) {
    let [i, _, batch] = y.position();
    let steps = range(0, x.columns().div_ceil(N));
    let x = x.tiles::<M, N>(batch).padded(f32::NEG_INFINITY);
    let (high, total) = steps.fold((Col::<f32, M>::splat(f32::MIN), Col::<f32, M>::zeros()), |(high, total), j| {
        let x = x.load(i, j).cast::<f32>();
        let new = high.max(x.row_max());
        (new, total * (high - new).exp() + (x - new).exp().row_sum())
    });
    steps.for_each(|j| y.store(j, ((x.load(i, j).cast::<f32>() - high).exp() / total).cast()));
}

pub fn rms_norm<E: Float, const M: usize, const N: usize>(y: Out<E, M, N>, x: In<E>, weight: In<E>) {
    let [i, _, batch] = y.position();
    let length = x.columns().cast::<f32>();
    let x = x.whole_rows::<M, N>(batch).load(i, 0).cast::<f32>();
    let scale = ((x * x).row_sum() / length + 1e-6).rsqrt();
    y.store((x * scale * weight.row::<N>(0).cast::<f32>()).cast());
}

pub fn transpose<E: Stored, const M: usize, const N: usize>(y: Out<E, M, N>, x: In<E>) {
    let [i, j, batch] = y.position();
    y.store(x.tiles::<N, M>(batch).load(j, i).t());
}

/// A product with a bias and a leaky ReLU. It is a convolution if `a` is an image seen through im2col.
pub fn linear<E: Factor, C: Stored, const M: usize, const N: usize, const K: usize>(
    c: Out<C, M, N>,
    a: In<E>,
    weights: In<E>,
    bias: In<f32>,
) {
    let [i, j, batch] = c.position();
    let steps = range(0, a.columns().div_ceil(K));
    let (a, weights) = (a.tiles::<M, K>(batch), weights.tiles::<N, K>(0));
    let sums = steps.fold(Mat::zeros(), |sums, k| a.load(i, k).mma(weights.load(j, k).t(), sums));
    let x = sums.cast::<f32>() + bias.row::<N>(j);
    c.store(x.max(0.25 * x).cast());
}

/// For each query, its highest score so far, the sum of its weights, and its weighted sum of values.
type Attended<const M: usize, const D: usize> = (Col<f32, M>, Col<f32, M>, Mat<f32, M, D>);

fn nothing_attended<const M: usize, const D: usize>() -> Attended<M, D> {
    (Col::splat(f32::MIN), Col::zeros(), Mat::zeros())
}

fn attend<E: Float, const M: usize, const N: usize, const D: usize>(
    (high, total, sums): Attended<M, D>,
    scores: Mat<f32, M, N>,
    values: Mat<E, N, D>,
    scale: Scalar<f32>,
) -> Attended<M, D> {
    let new = high.max(scores.row_max() * scale);
    let weights = (scores * scale - new).exp2();
    let shrink = (high - new).exp2();
    (new, total * shrink + weights.row_sum(), weights.cast().mma(values, sums * shrink))
}

pub fn causal_attention<E: Float, const M: usize, const N: usize, const D: usize>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    scale: Scalar<f32>,
) {
    let [i, _, head] = out.position();
    let (keys, scale) = (k.rows(), scale * LOG2_E);
    let q = q.whole_rows::<M, D>(head).load(i, 0);
    let (k, v) = (k.whole_rows::<N, D>(head), v.whole_rows::<N, D>(head));
    let last = Col::<_, M>::iota(i * M).min(keys - 1);
    let unmasked = keys.min(i * M) / N;
    let scores = |j: Index| q.dot(k.load(j, 0).t());
    let state = range(0, unmasked).fold(nothing_attended(), |state, j| attend(state, scores(j), v.load(j, 0), scale));
    let (_, total, sums) = range(unmasked, keys.min(i * M + M).div_ceil(N)).fold(state, |state, j| {
        attend(state, scores(j).keep(Row::<_, N>::iota(j * N).le(last), f32::NEG_INFINITY), v.load(j, 0), scale)
    });
    out.store((sums * total.recip()).cast());
}

/// Each matrix of `k` and `v` is a page of `N` keys, and each row of `pages` lists those of one sequence.
pub fn paged_attention<E: Float, const M: usize, const N: usize, const D: usize>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    pages: In<i32>,
    lengths: In<i32>,
    scale: Scalar<f32>,
) {
    let [i, _, sequence] = out.position();
    let q = q.whole_rows::<M, D>(sequence).load(i, 0);
    let length = lengths.get(0, sequence, 0);
    let (_, total, sums) = range(0, length.div_ceil(N)).fold(nothing_attended(), |state, j| {
        let page = pages.get(sequence, j, 0);
        let scores = q.dot(k.whole_rows::<N, D>(page).load(0, 0).t());
        let scores = scores.keep(Row::<_, N>::iota(j * N).lt(length), f32::NEG_INFINITY);
        attend(state, scores, v.whole_rows::<N, D>(page).load(0, 0), scale * LOG2_E)
    });
    out.store((sums * total.recip()).cast());
}
