//! The innermost loops: up to 32 rows of A, times a block of B. They go over pieces, micro-panels and slabs.

use std::ops::Range;

use layout_kernel::simd::raw::amx::{Amx, Grid, Inputs, QUAD_SIDE, SLAB_BYTES, TILE_ROWS, TILE_WORDS, TileQuad};

use super::ahead::Ahead;
use super::outbox::{Outbox, PlainC};
use crate::cpu::operands::blocks::Blocks;

/// The tiles along each side of a quad.
pub(super) const QUAD_TILES: usize = QUAD_SIDE / TILE_ROWS;
/// With fewer micro-panels, A is read as fast as memory gives it, and prefetching it only gets in the way.
const LEAST_PANELS_TO_PREFETCH: usize = 3;

/// A function that takes a strip relies on this promise: the process may use the unit, its tiles are configured, and each grid
/// has the tiles that its field describes. Those that are written lie apart from all others.
pub(super) struct Strip {
    pub(super) inputs: Inputs,
    /// The rows of accumulators that are wanted. The tiles compute 16 or 32, from 0 on.
    pub(super) rows: Range<usize>,
    pub(super) columns: usize,
    pub(super) slabs: usize,
    /// The slabs that are multiplied by every micro-panel before the next ones are.
    pub(super) slabs_per_piece: usize,
    pub(super) a: StripOfA,
    pub(super) b: Panels,
    /// Partial sums, for all the columns.
    pub(super) sums: Grid,
    /// Whether `sums` has those of an earlier block.
    pub(super) resumes: bool,
    /// Where the results go. Without it, they are left in `sums`.
    pub(super) c: Option<PlainC>,
    /// Room for one quad.
    pub(super) spare_quad: Grid,
}

pub(super) struct StripOfA {
    /// One column of tiles for each slab, but for a ragged last one.
    pub(super) tiles: Grid,
    /// That slab, filled up with zeros.
    pub(super) ragged_slab: Option<Grid>,
    /// Room for one piece. The first micro-panel then copies each piece there, for the others to read.
    pub(super) copy: Option<Grid>,
    /// The tiles of the next strip, which are prefetched. They need not be valid.
    pub(super) next: Option<Grid>,
}

/// A block of B in micro-panels, each as wide as a quad.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    /// One row of tiles for each slab.
    pub(super) first: Grid,
    /// The bytes from one micro-panel to the next.
    pub(super) stride: isize,
}

impl Panels {
    #[inline(always)]
    fn get(self, panel: usize) -> Grid {
        self.first.moved_to(self.first.row(0).wrapping_offset(panel as isize * self.stride))
    }
}

/// # Safety
///
/// See [`Strip`].
pub(super) unsafe fn multiply<Unit: Amx>(strip: &Strip) {
    // SAFETY: the caller's promise.
    let unit = unsafe { Unit::assumed() };
    unit.enable(
        #[inline(always)]
        || {
            let mut background =
                Background { a: Ahead::NOTHING, output: Ahead::NOTHING, outbox: None, rows_per_slab: 0 };
            let panels = Blocks::new(&(0..strip.columns), QUAD_SIDE);
            let pieces = Blocks::new(&(0..strip.slabs), strip.slabs_per_piece);
            for piece in pieces.iter() {
                background.rows_per_slab = QUAD_SIDE.div_ceil(piece.len());
                background.a = strip.a_after(&piece, panels.count());
                for (panel, columns) in panels.iter().enumerate() {
                    background.output = strip.output_after(&piece, &columns);
                    // SAFETY: the caller's promise.
                    unsafe { multiply_quad(unit, strip, &piece, panel, columns, &mut background) };
                }
            }
            // SAFETY: the caller's promise.
            unsafe { background.send(unit, QUAD_SIDE) };
        },
    );
}

/// The work that is spread between the slabs.
struct Background {
    /// See [`Strip::a_after`].
    a: Ahead,
    /// See [`Strip::output_after`].
    output: Ahead,
    /// The last quad that was finished.
    outbox: Option<Outbox>,
    /// The rows that leave the outbox with each slab.
    rows_per_slab: usize,
}

impl Background {
    #[inline(always)]
    unsafe fn send(&mut self, unit: impl Amx, rows: usize) {
        if let Some(outbox) = &mut self.outbox {
            // SAFETY: the outbox has the spare quad, and a part of the strip's C.
            unsafe { outbox.send(unit, rows) };
        }
    }
}

/// Adds one piece of A times one micro-panel of B to their quad of accumulators.
///
/// # Safety
///
/// See [`Strip`]. The piece is one of the strip's, and `columns` are those of its micro-panel number `panel`.
#[inline(always)]
unsafe fn multiply_quad<Unit: Amx>(
    unit: Unit,
    strip: &Strip,
    piece: &Range<usize>,
    panel: usize,
    columns: Range<usize>,
    background: &mut Background,
) {
    let quad = TileQuad::new(unit, strip.rows.end, columns.len());
    let sums = strip.sums.starting_at(0, panel * QUAD_TILES);
    let b = strip.b.get(panel).starting_at(piece.start, 0);
    let is_last = piece.end == strip.slabs;
    let ragged_slab = strip.a.ragged_slab.filter(|_| is_last);
    let whole_slabs = piece.len() - usize::from(ragged_slab.is_some());
    let (a, copy) = match strip.a.copy {
        Some(copy) if panel > 0 => (copy, None),
        copy => (strip.a.tiles.starting_at(0, piece.start), copy),
    };
    // SAFETY: the caller's promise. The slabs and the columns are the strip's.
    unsafe {
        if piece.start > 0 || strip.resumes {
            quad.load(sums)
        } else {
            quad.clear()
        }
        for slab in 0..whole_slabs {
            quad.multiply(strip.inputs, a.starting_at(0, slab), b.starting_at(slab, 0));
            if let Some(copy) = copy {
                quad.store_a(copy.starting_at(0, slab));
            }
            background.a.advance();
            background.output.advance();
            background.send(unit, background.rows_per_slab);
        }
        if let Some(a) = ragged_slab {
            quad.multiply(strip.inputs, a, b.starting_at(whole_slabs, 0));
        }
        let Some(c) = strip.c.filter(|_| is_last) else { return quad.store(sums) };
        background.send(unit, QUAD_SIDE);
        quad.store(strip.spare_quad);
        let to = c.starting_at(columns.start);
        background.outbox = Some(Outbox::new(strip.spare_quad, to, strip.rows.clone(), columns.len()));
    }
}

impl Strip {
    /// The piece of A that is read after this one.
    #[inline(always)]
    fn a_after(&self, piece: &Range<usize>, panels: usize) -> Ahead {
        let next = if piece.end < self.slabs { Some(self.a.tiles.starting_at(0, piece.end)) } else { self.a.next };
        let Some(next) = next.filter(|_| panels >= LEAST_PANELS_TO_PREFETCH) else {
            return Ahead::NOTHING;
        };
        let slabs = if piece.end < self.slabs { self.slabs - piece.end } else { self.slabs }.min(self.slabs_per_piece);
        Ahead::of_tiles(next, slabs, panels * piece.len())
    }

    /// The memory outside L2 that these columns, or the next ones, need after this piece: C, or the sums of an earlier block.
    #[inline(always)]
    fn output_after(&self, piece: &Range<usize>, columns: &Range<usize>) -> Ahead {
        match self.c {
            _ if self.resumes && piece.start == 0 => {
                Ahead::of_tiles(self.sums.starting_at(0, columns.end / TILE_WORDS), QUAD_TILES, piece.len())
            }
            Some(c) if piece.end == self.slabs => c.ahead(&self.rows, columns, piece.len()),
            _ => Ahead::NOTHING,
        }
    }
}

impl Ahead {
    /// The first two rows of tiles, `across` tiles wide.
    #[inline(always)]
    fn of_tiles(tiles: Grid, across: usize, slabs: usize) -> Self {
        let distance = |to: *mut u8| to.addr().wrapping_sub(tiles.row(0).addr()).cast_signed();
        if distance(tiles.tile(0, 1).row(0)) == SLAB_BYTES as isize {
            Self::new(tiles.row(0), distance(tiles.row(1)), QUAD_SIDE, across * SLAB_BYTES, slabs)
        } else {
            // The tiles are compact, so each row of them is one run.
            Self::new(tiles.row(0), distance(tiles.row(TILE_ROWS)), QUAD_TILES, across * TILE_ROWS * SLAB_BYTES, slabs)
        }
    }
}
