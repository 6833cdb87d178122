//! RMSNorm: each row over its root mean square, times a weight for each column.

use layout_kernel::prelude::*;

/// It is added to the mean square.
pub const EPSILON: f32 = 1e-6;

/// For rows of at most `N` elements, which are read once.
pub fn rms_norm<E: Float, const M: usize, const N: usize>(y: Out<E, M, N>, x: In<E>, weight: In<E>) {
    let [i, j, batch] = y.position();
    let length = x.columns().cast::<f32>();
    let x = x.whole_rows::<M, N>(batch).load(i, 0).cast::<f32>();
    let scale = ((x * x).row_sum() / length + EPSILON).rsqrt();
    y.store((x * scale * weight.row::<N>(j).cast::<f32>()).cast());
}

/// For rows of any length, in two passes.
pub fn long_rms_norm<E: Float, const M: usize, const N: usize>(y: OutRows<E, M>, x: In<E>, weight: In<E>) {
    let [i, _, batch] = y.position();
    let length = x.columns().cast::<f32>();
    let steps = range(0, x.columns().div_ceil(N));
    let load = |j| x.tiles::<M, N>(batch).load(i, j).cast::<f32>();
    let squares = steps.fold(Mat::<f32, M, N>::zeros(), |squares, j| {
        let x = load(j);
        squares + x * x
    });
    let scale = (squares.row_sum() / length + EPSILON).rsqrt();
    steps.for_each(|j| y.store(j, (load(j) * scale * weight.row::<N>(j).cast::<f32>()).cast()));
}
