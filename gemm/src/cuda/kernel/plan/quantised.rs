//! The designs for operands with block scales, and for 4-bit weights.

use layout_kernel::cuda::lower::{Mn, Mnk, WARP, WARPGROUP, WGMMA_ROWS};

use super::design::SCALES_BYTES;
use super::{BackEnd, Design, MAX_SHARED_BYTES, PlanSwizzle};
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{SCALE_BLOCK, STEP_DEPTH};

/// The shared memory that is left beside the stages, for barriers and for buffers of C.
const BESIDE_STAGES: i64 = 16 << 10;
/// The same for a block of 4-bit weights, which has no such buffers. It covers what the driver keeps.
const BESIDE_NIBBLES: i64 = 2 << 10;
const PREFETCHED_STAGES: i64 = 4;

impl Design {
    /// The nearest design whose stages lie within one block of K, and have room for that block's scales of A and B.
    pub(crate) fn for_block_scales(self) -> Self {
        let tile = Mnk { k: self.tile.k.min(SCALE_BLOCK), ..self.tile };
        let shallow = Self { tile, ..self };
        let most = (MAX_SHARED_BYTES - BESIDE_STAGES) / (shallow.stage_bytes() + 2 * SCALES_BYTES);
        Self { stages: (self.stages * self.tile.k / tile.k).min(most), ..shallow }
    }

    /// For `rows` of A at a time. Each of `warpgroups` takes 64 columns of the weights, from each of B's `halves`.
    pub(crate) fn for_nibbles(back_end: BackEnd, input: Dtype, rows: i64, warpgroups: i64, halves: i64) -> Self {
        let warps = if back_end == BackEnd::Wgmma { warpgroups } else { warpgroups * WARPGROUP / WARP };
        Self {
            back_end,
            input,
            tile: Mnk::new(rows, WGMMA_ROWS * warpgroups * halves, STEP_DEPTH),
            stages: 2,
            atom_grid: Mn::new(1, warps),
            ping_pong_sides: 1,
            cluster: Mnk::new(1, 1, 1),
            swizzle: PlanSwizzle { bits: 3, base: 3, shift: 3 },
            reads_in_place: false,
            dequantises: true,
        }
    }

    /// A design for 4-bit weights, with its stages on a GPU whose blocks can have `shared_bytes`.
    ///
    /// With a producer, they fill so much that a multiprocessor holds exactly two warpgroups of consumers. If it had room for a
    /// third, the next kernel's blocks would start early wherever that room was, and share out the work unevenly.
    pub(crate) fn with_stages_in(self, shared_bytes: i64) -> Self {
        let share = shared_bytes * self.mma_threads() / (2 * WARPGROUP) - BESIDE_NIBBLES;
        let most = if self.back_end == BackEnd::Wgmma { i64::MAX } else { PREFETCHED_STAGES };
        Self { stages: (share / self.stage_bytes()).clamp(2, most), ..self }
    }
}
