//! The softmax of each row.

use layout_kernel::prelude::*;

/// For rows of at most `N` elements, which are read once.
pub fn softmax<E: Float, const M: usize, const N: usize>(y: Out<E, M, N>, x: In<E>) {
    let [i, _, batch] = y.position();
    let x = x.whole_rows::<M, N>(batch).padded(f32::NEG_INFINITY).load(i, 0).cast::<f32>();
    let weights = (x - x.row_max()).exp();
    y.store((weights * weights.row_sum().recip()).cast());
}

/// For rows of any length. The first pass keeps each row's greatest element so far, and the total of the weights below it.
pub fn long_softmax<E: Float, const M: usize, const N: usize>(y: OutRows<E, M>, x: In<E>) {
    let [i, _, batch] = y.position();
    let steps = range(0, x.columns().div_ceil(N));
    let x = x.tiles::<M, N>(batch).padded(f32::NEG_INFINITY);
    let start = (Col::<f32, M>::splat(f32::MIN), Col::<f32, M>::zeros());
    let (greatest, total) = steps.fold(start, |(before, total), j| {
        let x = x.load(i, j).cast::<f32>();
        let greatest = before.max(x.row_max());
        (greatest, total * (before - greatest).exp() + (x - greatest).exp().row_sum())
    });
    let scale = total.recip();
    steps.for_each(|j| y.store(j, ((x.load(i, j).cast::<f32>() - greatest).exp() * scale).cast()));
}
