//! Prefetching into L2, a few cache lines with each slab.

use layout_kernel::simd::raw::{CACHE_LINE, prefetch_to_l2};

/// The cache lines of some rows that are still to be prefetched. Their addresses need not be valid.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    row: *const u8,
    /// In bytes.
    pitch: isize,
    rows_left: usize,
    lines_per_row: usize,
    /// Of the current row.
    lines_done: usize,
    lines_per_slab: usize,
}

impl Ahead {
    pub(super) const NOTHING: Self =
        Self { row: std::ptr::null(), pitch: 0, rows_left: 0, lines_per_row: 0, lines_done: 0, lines_per_slab: 0 };

    /// Spreads `rows` rows of `bytes` bytes over `slabs` calls of [`advance`](Self::advance).
    #[inline(always)]
    pub(super) fn new(first: *const u8, pitch: isize, rows: usize, bytes: usize, slabs: usize) -> Self {
        /// More at once would hold up the tiles' own loads.
        const MOST_LINES_PER_SLAB: usize = 16;
        let is_aligned = (first.addr() | pitch.cast_unsigned()).is_multiple_of(CACHE_LINE);
        let lines_per_row = bytes.div_ceil(CACHE_LINE) + usize::from(!is_aligned);
        let lines_per_slab = (rows * lines_per_row).div_ceil(slabs).min(MOST_LINES_PER_SLAB);
        Self { row: first, pitch, rows_left: rows, lines_per_row, lines_done: 0, lines_per_slab }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self) {
        for _ in 0..self.lines_per_slab {
            if self.rows_left == 0 {
                return;
            }
            prefetch_to_l2(self.row.wrapping_add(self.lines_done * CACHE_LINE));
            self.lines_done += 1;
            if self.lines_done == self.lines_per_row {
                self.lines_done = 0;
                self.rows_left -= 1;
                self.row = self.row.wrapping_offset(self.pitch);
            }
        }
    }
}
