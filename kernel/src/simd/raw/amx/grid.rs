//! Tiles in memory. Their layouts count bytes, because the rows of a matrix of `bf16` or of bytes need not be whole words.

use layout_types::prelude::*;

use crate::simd::raw::{MAX_LANES, Vectors};

pub const TILE_ROWS: usize = 16;
/// The words in a row of a tile.
pub const TILE_WORDS: usize = 16;
pub const WORD_BYTES: usize = 4;
/// The bytes in a row of a tile, which are one slab of a row of A or of a column of B.
pub const SLAB_BYTES: usize = TILE_WORDS * WORD_BYTES;

/// The memory of one tile register. Its address need not be valid.
#[derive(Clone, Copy)]
pub struct Tile {
    pub(super) origin: *mut u8,
    /// (row, byte)
    layout: Layout!((16, 64):(?, 1)),
}

impl Tile {
    /// The bytes from one row to the next, as the instructions take them.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn pitch(self) -> isize {
        self.layout.at((1, 0)) as isize
    }

    #[inline(always)]
    pub fn row(self, row: usize) -> *mut u8 {
        self.origin.wrapping_offset(self.layout.at((row, 0)) as isize)
    }

    /// Writes the transpose of this tile's words to `to`, which is this tile or lies apart from it.
    ///
    /// # Safety
    ///
    /// This tile is readable, and `to` is writable.
    #[inline(always)]
    pub unsafe fn transpose_to<S: Vectors<i32>>(self, simd: S, to: Self) {
        const { assert!(TILE_WORDS.is_multiple_of(S::LANES)) };
        let squares = TILE_WORDS / S::LANES;
        let row_of_square = |tile: Self, down: usize, across: usize, row: usize| {
            tile.row(down * S::LANES + row).cast::<i32>().wrapping_add(across * S::LANES)
        };
        let transposed = |down: usize, across: usize| {
            let mut square = [simd.splat(0); MAX_LANES];
            for (row, vector) in square[..S::LANES].iter_mut().enumerate() {
                // SAFETY: the caller's promise, and the square lies in the tile.
                *vector = unsafe { simd.load(row_of_square(self, down, across, row)) };
            }
            simd.transpose(&mut square);
            square
        };
        let store = |square: [S::Vector; MAX_LANES], down: usize, across: usize| {
            for (row, &vector) in square[..S::LANES].iter().enumerate() {
                // SAFETY: likewise.
                unsafe { simd.store(row_of_square(to, down, across, row), vector) };
            }
        };
        for down in 0..squares {
            store(transposed(down, down), down, down);
            for across in 0..down {
                // Both squares are read before either is written.
                let (below, above) = (transposed(down, across), transposed(across, down));
                store(below, across, down);
                store(above, down, across);
            }
        }
    }
}

/// ((row, byte), (down, across))
type GridLayout = Layout!(((16, 64), (?, ?)):((?, 1), (?, ?)));

/// A matrix of words, divided into tiles. Its address need not be valid.
#[derive(Clone, Copy)]
pub struct Grid {
    origin: *mut u8,
    layout: GridLayout,
}

impl Grid {
    /// The tiles that cover a matrix of `rows` x `words`, whose rows are `pitch` bytes apart. Neither extent is 0.
    #[inline(always)]
    pub fn of_rows<T>(origin: *const T, rows: usize, words: usize, pitch: i64) -> Self {
        let matrix = layout!(({rows}, {words * WORD_BYTES}):({pitch}, 1));
        Self { origin: origin.cast_mut().cast(), layout: matrix.zipped_divide(layout!(<16, 64>)).cast() }
    }

    /// The same cover with compact tiles, which follow one another across and then down.
    #[inline(always)]
    pub fn of_compact_tiles<T>(origin: *const T, rows: usize, words: usize) -> Self {
        let tiles = make_layout((SLAB_BYTES, TILE_ROWS, words.div_ceil(TILE_WORDS), rows.div_ceil(TILE_ROWS)));
        let [_, _, across, down] = tiles.extents();
        let pitch = tiles.at((0, 1, 0, 0));
        let (across_stride, down_stride) = (tiles.at((0, 0, 1, 0)), tiles.at((0, 0, 0, 1)));
        let layout = layout!(((16, 64), ({down}, {across})):(({pitch}, 1), ({down_stride}, {across_stride})));
        Self { origin: origin.cast_mut().cast(), layout }
    }

    #[inline(always)]
    pub fn tile(self, down: usize, across: usize) -> Tile {
        let pitch = self.layout.at(((1, 0), 0));
        Tile { origin: self.origin_of(down, across), layout: layout!((16, 64):({pitch}, 1)) }
    }

    /// The tiles from this one on.
    #[inline(always)]
    pub fn starting_at(self, down: usize, across: usize) -> Self {
        self.moved_to(self.origin_of(down, across))
    }

    /// The same layout at another address.
    #[inline(always)]
    pub fn moved_to<T>(self, origin: *const T) -> Self {
        Self { origin: origin.cast_mut().cast(), ..self }
    }

    /// The start of a row of the matrix.
    #[inline(always)]
    pub fn row(self, row: usize) -> *mut u8 {
        self.tile(row / TILE_ROWS, 0).row(row % TILE_ROWS)
    }

    #[inline(always)]
    fn origin_of(self, down: usize, across: usize) -> *mut u8 {
        self.origin.wrapping_offset(self.layout.at((0, (down, across))) as isize)
    }
}
