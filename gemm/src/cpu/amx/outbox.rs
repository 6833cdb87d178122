//! A finished quad on its way to C. A few of its rows leave with each slab of the next quad, while the vector units are idle.

use std::ops::Range;

use layout_kernel::simd::raw::amx::{Amx, Grid, QUAD_SIDE, WORD_BYTES};
use layout_kernel::simd::raw::{Simd, Vectors};

use crate::bf16;

/// A part of a C that has consecutive rows, and that takes the accumulators with no epilogue.
#[derive(Clone, Copy)]
pub(super) struct PlainC {
    /// The element for the first row and column of accumulators.
    pub(super) origin: *mut u8,
    /// In bytes.
    pub(super) pitch: isize,
    /// If not, it has the accumulators' own type.
    pub(super) is_bf16: bool,
}

impl PlainC {
    #[inline(always)]
    pub(super) fn element_bytes(self) -> usize {
        if self.is_bf16 { size_of::<bf16>() } else { WORD_BYTES }
    }

    #[inline(always)]
    pub(super) fn starting_at(self, row: usize, column: usize) -> Self {
        let offset = row as isize * self.pitch + (column * self.element_bytes()) as isize;
        Self { origin: self.origin.wrapping_offset(offset), ..self }
    }
}

pub(super) struct Outbox {
    /// The quad.
    from: Grid,
    to: PlainC,
    /// Those that are still to leave.
    rows: Range<usize>,
    columns: usize,
}

impl Outbox {
    #[inline(always)]
    pub(super) fn new(from: Grid, to: PlainC, rows: Range<usize>, columns: usize) -> Self {
        Self { from, to, rows, columns }
    }

    /// Stores up to `count` more rows in C.
    ///
    /// # Safety
    ///
    /// The quad is readable. Those rows and columns of C are writable, and lie apart from it.
    #[inline(always)]
    pub(super) unsafe fn send<Unit: Amx>(&mut self, unit: Unit, count: usize) {
        for row in self.rows.by_ref().take(count) {
            let (from, to) = (self.from.row(row), self.to.starting_at(row, 0).origin);
            // SAFETY: the caller's promise, and `unit` proves that the CPU has its vectors.
            unsafe {
                if self.to.is_bf16 {
                    unit.round_row(from.cast(), to.cast(), self.columns);
                } else {
                    copy_row(Unit::Simd::assumed(), from.cast(), to.cast(), self.columns);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn copy_row<S: Vectors<i32>>(simd: S, from: *const i32, to: *mut i32, columns: usize) {
    for first in (0..QUAD_SIDE).step_by(S::LANES).filter(|&first| first < columns) {
        // SAFETY: the caller's promise, and the quad has whole vectors.
        unsafe { simd.store_first(to.add(first), S::LANES.min(columns - first), simd.load(from.add(first))) };
    }
}
