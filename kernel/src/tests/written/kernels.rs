//! Kernels as users write them.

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

pub fn plain_product<E: Float, const M: usize, const N: usize, const K: usize>(c: Out<E, M, N>, a: In<E>, b: In<E>) {
    let [i, j, batch] = c.position();
    let steps = range(0, a.columns().div_ceil(K));
    let (a, b) = (a.tiles::<M, K>(batch), b.tiles::<N, K>(0));
    c.store(steps.fold(Mat::zeros(), |sums, k| a.load(i, k).mma(b.load(j, k).t(), sums)).cast());
}

/// [`plain_product`] by `WARPS` warps that lie one below another.
#[cfg(feature = "cuda")]
pub fn narrow_product<const M: usize, const N: usize, const K: usize, const WARPS: i64>(
    c: Out<bf16, M, N>,
    a: In<bf16>,
    b: In<bf16>,
) {
    let [i, j, _] = c.position();
    let steps = range(0, a.columns().div_ceil(K));
    let (a, b) = (a.tiles::<M, K>(0), b.tiles::<N, K>(0));
    let warps = make_layout(layout!(({ WARPS }, 1)));
    c.store(steps.fold(Mat::zeros(), |sums, k| a.load(i, k).mma_by(warps, b.load(j, k).t(), sums)).cast());
}

/// Adds a product to its output. The warps form a grid of `DOWN` x `ACROSS`.
pub fn product_by_warps<const M: usize, const N: usize, const DOWN: i64, const ACROSS: i64>(
    c: Out<bf16, M, N>,
    a: In<bf16>,
    b: In<bf16>,
) {
    let [i, j, _] = c.position();
    let steps = range(0, a.columns().div_ceil(32));
    let (a, b) = (a.tiles::<M, 32>(0), b.tiles::<N, 32>(0));
    let warps = make_layout(layout!(({ DOWN }, { ACROSS })));
    let sums = steps.fold(Mat::zeros(), |sums, k| a.load(i, k).mma_by(warps, b.load(j, k).t(), sums));
    c.store((sums + c.load().cast::<f32>()).cast());
}

/// The product of the first 64 columns of A and B, for the tile of an output at this position.
fn shallow_product<E: Float>(a: In<E>, b: In<E>, [i, j, _]: [Index; 3]) -> Mat<f32, 64, 64> {
    let (a, b) = (a.tiles::<64, 16>(0), b.tiles::<64, 16>(0));
    range(0, 4).fold(Mat::zeros(), |sums, k| a.load(i, k).mma(b.load(j, k).t(), sums))
}

pub fn accumulating_product<E: Float>(y: Out<f32, 64, 64>, a: In<E>, b: In<E>) {
    y.store(shallow_product(a, b, y.position()) + y.load());
}

/// `z` is read before it is overwritten, and that value is used afterwards.
pub fn product_with_history(y: Out<f32, 64, 64>, a: In<bf16>, b: In<bf16>, z: Out<f32, 64, 64>) {
    let (sums, old) = (shallow_product(a, b, y.position()), z.load());
    z.store(sums * 2.0);
    y.store(sums + old);
}

/// The epilogue reads a column that the kernel has just stored.
pub fn product_with_stored_scales(y: Out<f32, 64, 64>, a: In<bf16>, b: In<bf16>, scales: Out<f32, 64, 1>) {
    scales.store(scales.load() + 3.0);
    y.store(shallow_product(a, b, y.position()) * scales.load().into_col());
}

/// The epilogue reads a tile that the kernel then overwrites.
pub fn product_that_overwrites(y: Out<f32, 64, 64>, a: In<bf16>, b: In<bf16>, z: Out<f32, 64, 64>) {
    y.store(shallow_product(a, b, y.position()) + z.load());
    z.store(a.tiles::<64, 64>(0).load(0, 0).cast::<f32>());
}

/// Two products of one A, whose epilogue reads a column, a row and the output.
pub fn gated_layer<E: Float, const M: usize, const N: usize, const K: usize>(
    c: Out<E, M, N>,
    a: In<E>,
    weights: In<E>,
    scales: In<f32>,
    bias: In<E>,
) {
    let [i, j, batch] = c.position();
    let steps = range(0, a.columns().div_ceil(K));
    let (a, weights) = (a.tiles::<M, K>(batch), weights.tiles::<N, K>(0));
    let [gates, values] = steps.fold([Mat::zeros(); 2], |[gates, values], k| {
        let a = a.load(i, k);
        let add = |sums, first: Index| a.mma(weights.load_at(first + j * N, k * K).t(), sums);
        [add(gates, Index::splat(0)), add(values, c.columns())]
    });
    let gates = gates * scales.tiles::<M, 1>(0).load(i, 0).into_col() + bias.row::<N>(j).cast::<f32>();
    c.store((gates.max(0.125 * gates) - values + c.load().cast::<f32>()).cast());
}

/// Stores one product at the tile of columns that `table` names for its rows, which may be outside.
pub fn scattered_product<E: Float, const M: usize, const N: usize, const K: usize>(
    y: OutRows<E, M>,
    a: In<E>,
    b: In<E>,
    table: In<i32>,
) {
    let [i, _, _] = y.position();
    let product = a.tiles::<M, K>(0).load(i, 0).dot(b.tiles::<N, K>(0).load(0, 0).t());
    y.store(table.get(0, i, 0), product.cast());
}

/// The alternating sum of the products of a tile of `a` with as many tiles of `b` as `counts` says, which may be none.
pub fn counted_products<E: Float, const M: usize, const N: usize, const K: usize>(
    y: Out<f32, M, N>,
    a: In<E>,
    b: In<E>,
    counts: In<i32>,
) {
    let [i, _, _] = y.position();
    let (a, b) = (a.tiles::<M, K>(0).load(i, 0), b.tiles::<N, K>(0));
    y.store(range(0, counts.get(0, i, 0)).fold(Mat::zeros(), |sums, j| a.mma(b.load_at(j * N, 0).t(), -sums)));
}

/// Two products of the same operands. The second has its A loaded before the first has any, and its B after the first has run.
pub fn interleaved_products<E: Float, const M: usize, const N: usize, const K: usize>(
    y: Out<f32, M, N>,
    a: In<E>,
    b: In<E>,
    firsts: In<i32>,
) {
    let [i, _, _] = y.position();
    let (a, b) = (a.tiles::<M, K>(0), b.tiles::<N, K>(0));
    let early_a = a.load(i, 0);
    let first = a.load_at(firsts.get(0, i, 0), 0).dot(b.load_at(0, 0).t());
    let second = early_a.dot(b.load_at(N, 0).t());
    y.store(first - second);
}

/// The mask passes through shared memory, from threads that hold rows to threads that hold columns.
pub fn moved_mask(y: Out<f32, 32, 32>, x: In<f32>) {
    let mask = x.tile_under(y).held_as(layout!((32, 32):(1, 32))).gt(0.0);
    y.store(mask.held_as(layout!((32, 32):(32, 1))).select(1.0, -1.0));
}
