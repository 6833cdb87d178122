//! The transpose of each matrix.

use layout_kernel::prelude::*;

/// `y = x^T`.
pub fn transpose<E: Stored, const M: usize, const N: usize>(y: Out<E, M, N>, x: In<E>) {
    let [i, j, batch] = y.position();
    y.store(x.tiles::<N, M>(batch).load(j, i).t());
}
