//! A tile that all threads of a block copy to shared memory with `cp.async`.

use layout_types::access::{Access, Pattern};
use layout_types::{CopySide, DynCopyAtom, DynLayout, DynTiledCopy};

use super::{CopyPartition, banks, bits, extent};
use crate::cuda::element::per_vector;
use crate::{Dtype, Error, Major};

/// Global memory is read in sectors of this many bytes, however few of them are wanted.
const SECTOR_BYTES: i64 = 32;

/// The `cp.async` instructions with which a block fills one tile.
#[derive(Debug)]
pub struct AsyncCopies {
    element: Dtype,
    tiling: DynTiledCopy,
    /// (thread, element, call) -> offset in the tile, before its swizzle.
    pub offsets: DynLayout,
}

impl AsyncCopies {
    /// The copies into `tile`, (rows, K), from a matrix with the given major.
    ///
    /// Neighbouring threads take neighbouring parts of global memory, 16 bytes each. But if the matrix is K-major and the
    /// tile is not, the copy transposes: each thread takes one element, and a warp reads one sector of each row in turn.
    pub fn new(tile: &DynLayout, element: Dtype, major: Major, threads: i64) -> Result<Self, Error> {
        let rows = extent(tile, 0);
        let depth = extent(tile, 1);
        let tile_is_k_major = tile.unswizzled().at((0, 1))? == 1;
        // `order` is position in the order of copying -> column-major index of the tile.
        let (order, width) = match major {
            Major::Mn => (DynLayout::make_layout(rows * depth)?, per_vector(element)),
            Major::K if tile_is_k_major => (DynLayout::with_stride((depth, rows), (rows, 1))?, per_vector(element)),
            Major::K => {
                let sector = SECTOR_BYTES / element.bytes();
                (DynLayout::with_stride((sector, rows, depth / sector), (rows, 1, rows * sector))?, 1)
            }
        };
        // (thread, (element, call)) -> position in the order of copying.
        let calls = rows * depth / width / threads;
        let in_turn = DynLayout::with_stride((threads, (width, calls)), (width, (1, width * threads)))?;

        let atom = DynCopyAtom::universal_copy(width as usize * bits(element))?.recast(bits(element))?;
        let tiling = DynTiledCopy::make_tiled_copy_impl(&atom, &order.composition(in_turn)?, [rows, depth])?;
        let offsets = CopyPartition::new(&tiling, CopySide::Destination, tile)?.by_call()?;
        Ok(Self { element, tiling, offsets })
    }

    /// (thread, element, call) -> what `source`, (rows, K), gives for the element that is copied.
    pub fn sources(&self, source: &DynLayout) -> Result<DynLayout, Error> {
        CopyPartition::new(&self.tiling, CopySide::Source, source)?.by_call()
    }

    pub fn elements_per_call(&self) -> i64 {
        extent(&self.offsets, 1)
    }

    pub fn calls(&self) -> i64 {
        extent(&self.offsets, 2)
    }

    /// The accesses to `tile`, for counting bank conflicts.
    pub fn pattern(&self, tile: &DynLayout) -> Result<Pattern, Error> {
        banks::pattern(banks::vector_access(Access::store, self.element, &self.offsets), tile, &self.offsets)
    }
}
