//! What tells one compiled kernel from another.

use layout_kernel::cuda::lower::{Mn, Mnk, WARP, WARPGROUP};

use super::{Formula, NestForm, Nibbles};
use crate::cuda::kernel::plan::{BackEnd, Design, LEAST_MMA_WARP_TILE};
use crate::cuda::{Dtype, Major};

/// The sizes in a kernel's argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LaunchSizes<T = i64> {
    pub(crate) m: T,
    /// The columns of C. A gated B has twice as many.
    pub(crate) n: T,
    pub(crate) k: T,
    /// The products in a batch, or the groups.
    pub(crate) batches: T,
    /// The parts that K is split into, each of which goes to a matrix of its own.
    pub(crate) splits: T,
}

/// How a kernel reads A or B from global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    /// Its major is consecutive, in lines that start at multiples of 16 bytes and under 2^32 elements apart. A line may end
    /// inside a vector.
    Lines,
    /// It is consecutive along this mode, in whole, aligned vectors of so many elements.
    Vectors {
        mode: usize,
        elements: i64,
    },
    /// It has any strides, of which that of this mode is the smaller.
    Elements {
        mode: usize,
    },
    Nested(NestForm),
}

/// The depth of K that a block's scale serves, and also B's columns if it serves more than one.
pub(crate) const SCALE_BLOCK: i64 = 128;

/// The scales of A or B that the main loop applies, with the modes (row, block of K).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BlockScale {
    /// One serves a block of rows, in which each tile lies.
    OfTile,
    /// Each row has its own.
    OfRows(Access),
}

/// A design, with everything else that changes the source of its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) design: Design,
    /// The compute capability that the source needs, times ten.
    pub(crate) capability: u32,
    /// The most shared memory that a block can have on the GPU.
    pub(crate) shared_bytes: i64,
    /// Of A and of B, as the instructions take them.
    pub(crate) majors: [Major; 2],
    pub(crate) accesses: [Access; 2],
    pub(crate) formula: Formula,
    /// Whether accumulation is promoted: the tensor cores add up at most one stage at a time, and ordinary f32 additions
    /// accumulate those. Tensor cores keep too few bits of a long sum of FP8 products.
    pub(crate) promoted: bool,
    /// Of A and of B.
    pub(crate) block_scales: [Option<BlockScale>; 2],
    /// Set if B is 4-bit weights. The access to B is then that to their scales.
    pub(crate) nibbles: Option<Nibbles>,
    /// Whether it takes a second tensor map for the last rows of A and of B, so that TMA writes no rows of zeros, which is
    /// slow.
    pub(crate) has_edge_maps: bool,
    /// Whether the problem's `splits` may be other than 1.
    pub(crate) may_split: bool,
    /// The sizes, if the source has them as constants.
    pub(crate) sizes: Option<LaunchSizes>,
}

impl Variant {
    /// The rows and columns of C that a block computes. A gated product has two tiles of accumulators, each half as wide as
    /// the design's, unless that is less than a warp can take.
    pub(crate) fn block_tile(&self) -> Mn {
        let Design { tile, back_end, .. } = self.design;
        let least = if back_end == BackEnd::Mma { LEAST_MMA_WARP_TILE.n } else { 1 };
        Mn::new(tile.m, (tile.n / self.formula.halves()).max(least))
    }

    /// The warps down and across that tile. Where half of a warp's columns are too few for it, half the warps take them.
    pub(crate) fn warps(&self) -> Mn {
        let grid = self.design.atom_grid;
        match self.design.back_end {
            // The weights are the instructions' A, and each warp has 16 of their columns.
            _ if self.design.dequantises => Mn::new(self.design.mma_warps(), 1),
            BackEnd::Wgmma => Mn::new(grid.m * WARPGROUP / WARP, grid.n),
            BackEnd::Mma => Mn::new(grid.m, grid.n.min(self.block_tile().n / LEAST_MMA_WARP_TILE.n)),
            BackEnd::Simt | BackEnd::Row => grid,
        }
    }

    /// The rows and columns of C that a cluster computes, and the depth that it takes at a time.
    pub(crate) fn output_tile(&self) -> Mnk {
        Mnk { n: self.block_tile().n * self.design.cluster.n, ..self.design.cluster_tile() }
    }

    pub(crate) fn has_block_scales(&self) -> bool {
        self.block_scales != [None; 2]
    }

    /// Whether threads load A from shared memory for `wgmma`, which cannot read tf32 along M.
    pub(crate) fn loads_a_for_wgmma(&self) -> bool {
        let Self { design, majors: [of_a, _], .. } = self;
        design.back_end == BackEnd::Wgmma && design.input == Dtype::Tf32 && *of_a == Major::Mn
    }

    /// TMA clips a store at the matrix's edge, to 16 bytes, but knows nothing of where a group ends.
    fn stores_by_tma(&self) -> bool {
        self.design.back_end == BackEnd::Wgmma && self.formula.c_layout.is_in_vectors() && !self.formula.grouped
    }

    /// Whether a thread probably keeps some results, to store them while it multiplies the next tile. Without
    /// ping-pong, the tensor cores would otherwise stand still while the warps wait for their staging buffers to empty.
    pub(crate) fn is_likely_to_defer(&self) -> bool {
        let Self { design, formula, .. } = self;
        let would_wait =
            self.stores_by_tma() && design.is_persistent() && !design.is_ping_pong() && design.consumers() == 2;
        let has_room = formula.is_short() && !formula.has_loads() && !self.promoted && !self.loads_a_for_wgmma();
        would_wait && has_room && design.accumulators_per_thread() < design.max_accumulators()
    }
}
