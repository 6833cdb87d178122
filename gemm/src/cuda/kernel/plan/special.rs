//! The designs for tiny matrices and for single rows. Such products take less time than a copy of their operands would, so
//! these designs read A and B where they lie, with any strides and alignment.

use layout_kernel::cuda::element::{VECTOR_BYTES, per_vector};
use layout_kernel::cuda::lower::{Mn, Mnk};

use super::{BackEnd, Design, LEAST_MMA_WARP_TILE, PlanSwizzle, SIMT_LANES, SIMT_VECTOR};
use crate::cuda::Dtype;

/// The most rows and columns of a tiny matrix of C.
pub(crate) const TINY_SIDE: i64 = 32;
/// The loads of B that a thread has in flight for a single row.
pub(crate) const ROW_LOADS: i64 = 4;

impl Design {
    const fn in_place(
        back_end: BackEnd,
        input: Dtype,
        tile: Mnk,
        stages: i64,
        warps: Mn,
        swizzle: PlanSwizzle,
    ) -> Self {
        let cluster = Mnk::new(1, 1, 1);
        Self {
            back_end,
            input,
            tile,
            stages,
            atom_grid: warps,
            ping_pong_sides: 1,
            cluster,
            swizzle,
            reads_in_place: true,
            dequantises: false,
        }
    }

    /// One warp takes a whole matrix of `m` x `n`, each up to [`TINY_SIDE`].
    pub(crate) fn tiny(input: Dtype, m: i64, n: i64) -> Self {
        let (back_end, least, swizzle) = match input {
            Dtype::F32 => {
                (BackEnd::Simt, Mn::new(SIMT_LANES.m * SIMT_VECTOR, SIMT_LANES.n * SIMT_VECTOR), PlanSwizzle::NONE)
            }
            Dtype::F64 => (BackEnd::Mma, LEAST_MMA_WARP_TILE, PlanSwizzle { bits: 2, base: 2, shift: 2 }),
            _ => (
                BackEnd::Mma,
                LEAST_MMA_WARP_TILE,
                PlanSwizzle { bits: 2, base: per_vector(input).ilog2().into(), shift: 3 },
            ),
        };
        // The least depth of each instruction's pipeline.
        let depth = match input {
            Dtype::F32 => 2 * VECTOR_BYTES / input.bytes(),
            _ => 1 << (swizzle.bits + swizzle.base),
        };
        let side = |extent: i64, least: i64| if extent <= least { least } else { TINY_SIDE };
        Self::in_place(back_end, input, Mnk::new(side(m, least.m), side(n, least.n), depth), 2, Mn::new(1, 1), swizzle)
    }

    /// Eight warps multiply one row by some columns of B, with no tensor cores. If B `has_long_columns`, which are
    /// consecutive, each warp reads its own. Otherwise the warps share the columns. Unless B `is_in_vectors`, each
    /// element takes a load and a register of its own, so a step has half as many. Unaligned rows also share their first and
    /// last sectors with other blocks, which matters less in a wider tile.
    pub(crate) fn single_row(input: Dtype, has_long_columns: bool, is_in_vectors: bool) -> Self {
        let (columns, depth) = match (has_long_columns, is_in_vectors) {
            (true, true) => (8, 256),
            (true, false) => (8, 128),
            (false, true) => (64, 32),
            (false, false) => (128, 8),
        };
        Self::in_place(
            BackEnd::Row,
            input,
            Mnk::new(1, columns, ROW_LOADS * depth),
            1,
            Mn::new(1, 8),
            PlanSwizzle::NONE,
        )
    }
}
