//! From a tile and an atom to the layouts that the hardware needs. Nothing here knows what the kernel computes.
//!
//! | File | Derives |
//! |---|---|
//! | `mma.rs` | An MMA instruction's atom, and its tiling over warps or warpgroups |
//! | `held.rs` | Which thread holds each element of a tile, and in which register |
//! | `shared.rs`, `shared_tile.rs` | Swizzled and padded tiles in shared memory |
//! | `boxes.rs`, `descriptor.rs` | How TMA fills such a tile, and how `wgmma` is told to read it |
//! | `fragments.rs` | How warps move fragments between it and registers |
//! | `accumulators.rs` | Which element of C each accumulator holds |
//! | `nibbles.rs` | The order of 4-bit weights that suits a fragment of A |
//! | `positions.rs`, `dimensions.rs` | Layouts that give a row and a column, and the names M, N, K, A and B |
//! | `banks.rs` | The accesses to shared memory, in the form that bank conflicts are counted in |
//!
//! As in CuTe, A has the modes (M,K), B has (N,K), and the "rows" of either are its first mode. Each layout's comment lists
//! its modes, and after an arrow what its offsets mean.

mod accumulators;
mod banks;
mod boxes;
mod descriptor;
mod dimensions;
mod fragments;
mod held;
mod mma;
mod nibbles;
mod positions;
mod shared;
mod shared_tile;

pub use accumulators::{AccumulatorChunks, Accumulators};
pub use boxes::{BoxStart, Boxes, MAX_BOX_EXTENT, PATTERN_LINES};
pub use descriptor::Descriptors;
pub use dimensions::{MmaInput, Mn, Mnk};
pub(crate) use fragments::by_rows;
pub use fragments::{Crossing, FragmentLoads, FragmentStores, WarpCopy};
pub(crate) use held::Held;
pub use held::gcd;
use layout_types::{CopySide, DynLayout, DynTiledCopy, Value};
pub use mma::{MMA_COLUMNS, Mma, WARP, WARPGROUP, WGMMA_ROWS};
pub use nibbles::{NIBBLE_BITS, NIBBLE_COLUMNS, NibbleOrder, WORD_NIBBLES};
pub use positions::Positions;
pub use shared::{mn_major_words, swizzled_atom, swizzled_stages};
pub use shared_tile::tile_bytes;
pub(crate) use shared_tile::{Lines, SharedTile};

use crate::{Dtype, Error};

/// The size of one top-level mode.
pub fn extent(layout: &DynLayout, mode: usize) -> i64 {
    layout.get(&[mode]).expect("the layout has this mode").size()
}

/// The layout whose top-level modes are these.
pub fn from_modes<const RANK: usize>(modes: [&DynLayout; RANK]) -> Result<DynLayout, Error> {
    Ok(DynLayout::make_layout(modes.into_iter().collect::<Value>())?)
}

/// The top-level modes of a layout that has `RANK` of them.
pub(crate) fn modes<const RANK: usize>(layout: &DynLayout) -> [DynLayout; RANK] {
    assert!(layout.rank() == RANK, "{layout} does not have {RANK} modes");
    std::array::from_fn(|mode| layout.get(&[mode]).expect("the layout has this mode"))
}

fn bits(element: Dtype) -> usize {
    8 * element.bytes() as usize
}

/// A layout, partitioned for the source or the destination of a tiled copy: the modes of CuTe's `tidfrg_S` or `tidfrg_D`.
struct CopyPartition {
    threads: DynLayout,
    /// The elements that a thread moves with one call of the instruction.
    elements: DynLayout,
    /// The calls that cover the copy's tile.
    calls: DynLayout,
    /// The repeats of that tile along the layout's second mode.
    repeats: DynLayout,
}

impl CopyPartition {
    /// `layout` has two modes, and the copy's tile covers the first.
    fn new(copy: &DynTiledCopy, side: CopySide, layout: &DynLayout) -> Result<Self, Error> {
        let [threads, values, _, repeats] = modes(&copy.partition_layout(side, &layout.unswizzled())?);
        let [elements, calls] = modes(&values);
        Ok(Self { threads, elements, calls, repeats })
    }

    /// (thread, element, call), for a copy whose tile is the whole layout.
    fn by_call(&self) -> Result<DynLayout, Error> {
        from_modes([&self.threads, &self.elements, &self.calls])
    }
}
