//! What tells one kernel `finish` from another.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::Mn;

use super::{CLayout, Formula};
use crate::cuda::Dtype;
use crate::problem::Sizes;

/// A block has one thread for each element of this tile, so that a small C still occupies many multiprocessors.
const SMALL_TILE: Mn = Mn::new(4, 32);
/// Here each thread takes several elements. The tile is square, so that it suits a C of either order.
const LARGE_TILE: Mn = Mn::new(32, 32);
const LARGE_TILE_THREADS: i64 = 256;
/// A C of fewer elements than this gains nothing from vectors, since a GPU runs a thread for each element at once.
const LEAST_FOR_VECTORS: i64 = 1 << 16;

/// The kernel that adds the parts of a split K, and runs the epilogue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Finish {
    /// The type of the parts.
    pub(crate) accumulator: Dtype,
    pub(crate) formula: Formula,
    /// Whether it loads the parts in vectors.
    pub(crate) is_in_vectors: bool,
}

impl Finish {
    /// For a product of the type `input`.
    pub(crate) fn new(input: Dtype, formula: Formula, Sizes { m, n, batch, .. }: Sizes<i64>) -> Self {
        let accumulator = input.accumulator();
        let is_large = m.min(n) >= LARGE_TILE.m && (m * n).saturating_mul(batch) >= LEAST_FOR_VECTORS;
        // Each row of the parts must be whole vectors. The compiler cannot tell that a gated product's values start on one.
        let is_in_vectors = is_large && !formula.gated && n % per_vector(accumulator) == 0;
        // Without vectors, one kernel serves every flat C.
        let keeps_layout = is_in_vectors || matches!(formula.c_layout, CLayout::Nested(_));
        let c_layout = if keeps_layout { formula.c_layout } else { CLayout::Strided };
        Self { accumulator, formula: Formula { c_layout, ..formula }, is_in_vectors }
    }

    pub(crate) fn tile(&self) -> Mn {
        if self.is_in_vectors { LARGE_TILE } else { SMALL_TILE }
    }

    pub(crate) fn threads(&self) -> i64 {
        if self.is_in_vectors { LARGE_TILE_THREADS } else { SMALL_TILE.m * SMALL_TILE.n }
    }
}
