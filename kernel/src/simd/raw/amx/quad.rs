//! The register tile of AMX: 2 x 2 tiles of C, with two tiles of A and two of B.
//!
//! That uses all eight registers. Each loaded tile serves two instructions, which is enough to reach the peak.

use super::{Amx, Grid, Inputs, TILE_ROWS};

/// The rows of a quad, and its columns.
pub const QUAD_SIDE: usize = 2 * TILE_ROWS;

const TOP_LEFT: u8 = 0;
const TOP_RIGHT: u8 = 1;
const BOTTOM_LEFT: u8 = 2;
const BOTTOM_RIGHT: u8 = 3;
const A_TOP: u8 = 4;
const A_BOTTOM: u8 = 5;
const B_LEFT: u8 = 6;
const B_RIGHT: u8 = 7;

/// The accumulators in the tile registers. At an edge of C, the bottom or the right tiles are left out.
///
/// Each method needs what [`Amx`] needs, and the tiles of its grids that this quad does not leave out.
#[derive(Clone, Copy)]
pub struct TileQuad<Unit> {
    unit: Unit,
    has_bottom: bool,
    has_right: bool,
}

impl<Unit: Amx> TileQuad<Unit> {
    /// The quad for the top left corner of `rows` x `columns` accumulators.
    #[inline(always)]
    pub fn new(unit: Unit, rows: usize, columns: usize) -> Self {
        Self { unit, has_bottom: rows > TILE_ROWS, has_right: columns > TILE_ROWS }
    }

    #[inline(always)]
    pub unsafe fn clear(self) {
        // SAFETY: the caller's promise.
        unsafe {
            self.unit.clear::<TOP_LEFT>();
            self.unit.clear::<TOP_RIGHT>();
            self.unit.clear::<BOTTOM_LEFT>();
            self.unit.clear::<BOTTOM_RIGHT>();
        }
    }

    #[inline(always)]
    pub unsafe fn load(self, c: Grid) {
        let Self { unit, has_bottom, has_right } = self;
        // SAFETY: the caller's promise.
        unsafe {
            unit.load_once::<TOP_LEFT>(c.tile(0, 0));
            if has_right {
                unit.load_once::<TOP_RIGHT>(c.tile(0, 1));
            }
            if has_bottom {
                unit.load_once::<BOTTOM_LEFT>(c.tile(1, 0));
            }
            if has_bottom && has_right {
                unit.load_once::<BOTTOM_RIGHT>(c.tile(1, 1));
            }
        }
    }

    #[inline(always)]
    pub unsafe fn store(self, c: Grid) {
        let Self { unit, has_bottom, has_right } = self;
        // SAFETY: the caller's promise.
        unsafe {
            unit.store::<TOP_LEFT>(c.tile(0, 0));
            if has_right {
                unit.store::<TOP_RIGHT>(c.tile(0, 1));
            }
            if has_bottom {
                unit.store::<BOTTOM_LEFT>(c.tile(1, 0));
            }
            if has_bottom && has_right {
                unit.store::<BOTTOM_RIGHT>(c.tile(1, 1));
            }
        }
    }

    /// Adds the product of one slab: the first column of tiles of `a`, by the first row of tiles of `b`.
    ///
    /// A stays in L1, and B passes it by. Each load comes as late as it can, since its register is busy until then.
    #[inline(always)]
    pub unsafe fn multiply(self, inputs: Inputs, a: Grid, b: Grid) {
        let Self { unit, has_bottom, has_right } = self;
        // SAFETY: the caller's promise.
        unsafe {
            unit.load_once::<B_LEFT>(b.tile(0, 0));
            unit.load::<A_TOP>(a.tile(0, 0));
            unit.multiply::<TOP_LEFT, A_TOP, B_LEFT>(inputs);
            if has_right {
                unit.load_once::<B_RIGHT>(b.tile(0, 1));
                unit.multiply::<TOP_RIGHT, A_TOP, B_RIGHT>(inputs);
            }
            if has_bottom {
                unit.load::<A_BOTTOM>(a.tile(1, 0));
                unit.multiply::<BOTTOM_LEFT, A_BOTTOM, B_LEFT>(inputs);
            }
            if has_bottom && has_right {
                unit.multiply::<BOTTOM_RIGHT, A_BOTTOM, B_RIGHT>(inputs);
            }
        }
    }

    /// Stores the slab of A that was last [multiplied](Self::multiply), as the first column of tiles of `a`.
    #[inline(always)]
    pub unsafe fn store_a(self, a: Grid) {
        // SAFETY: the caller's promise.
        unsafe {
            self.unit.store::<A_TOP>(a.tile(0, 0));
            if self.has_bottom {
                self.unit.store::<A_BOTTOM>(a.tile(1, 0));
            }
        }
    }
}
