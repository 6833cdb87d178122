//! What tells one compiled kernel from another.

use layout_kernel::cuda::lower::Mnk;

use super::Formula;
use crate::cuda::Major;
use crate::cuda::kernel::plan::{BackEnd, Design};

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

/// What a kernel's source knows of the sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KnownSizes {
    Any,
    /// They are multiples of the tile's.
    WholeTiles,
    Constant(LaunchSizes),
}

/// A design, with everything else that changes the source of its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) design: Design,
    /// The compute capability that the source needs, times ten.
    pub(crate) capability: u32,
    /// Of A and of B.
    pub(crate) majors: [Major; 2],
    pub(crate) formula: Formula,
    /// Whether accumulation is promoted: the tensor cores add up only one stage (`wgmma`) or one instruction (`mma.sync`)
    /// at a time, and ordinary f32 additions accumulate those. Tensor cores keep too few bits of a long sum of FP8 products.
    pub(crate) promoted: bool,
    pub(crate) sizes: KnownSizes,
}

impl Variant {
    /// The rows and columns of C that a cluster computes, and the depth that it takes at a time. It is the design's
    /// `cluster_tile`, but half as wide in a gated product.
    pub(crate) fn output_tile(&self) -> Mnk {
        let tile = self.design.cluster_tile();
        Mnk { n: tile.n / self.formula.halves(), ..tile }
    }

    /// TMA clips a store at the matrix's edge, to 16 bytes, but knows nothing of where a group ends.
    pub(crate) fn stores_by_tma(&self) -> bool {
        self.design.back_end == BackEnd::Wgmma && self.formula.c_layout.is_in_vectors() && !self.formula.grouped
    }

    /// The registers in which a thread can keep results, to store them while it multiplies the next tile. Without
    /// ping-pong, the tensor cores would otherwise stand still while the warps wait for their staging buffers to empty.
    pub(crate) fn registers_for_deferring(&self) -> i64 {
        let Self { design, formula, .. } = self;
        let would_wait =
            self.stores_by_tma() && design.is_persistent() && !design.is_ping_pong() && design.consumers() == 2;
        let has_room = formula.is_short() && !formula.has_loads() && !self.promoted;
        if would_wait && has_room { design.max_accumulators() - design.accumulators_per_thread() } else { 0 }
    }

    /// For each dimension, whether a tile may hang over its end, so that accesses need a mask.
    pub(crate) fn masks(&self) -> Mnk<bool> {
        let tile = self.output_tile();
        let masks = match self.sizes {
            KnownSizes::Any => Mnk::new(true, true, true),
            KnownSizes::WholeTiles => Mnk::new(false, false, false),
            KnownSizes::Constant(sizes) => {
                Mnk::new(sizes.m % tile.m != 0, sizes.n % tile.n != 0, sizes.k % (tile.k * sizes.splits) != 0)
            }
        };
        // A group may end on any row.
        Mnk { m: masks.m || self.formula.grouped, ..masks }
    }
}
