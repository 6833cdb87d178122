//! A finished quad on its way to C. A few of its rows leave with each slab of the next quad, while the vector units are idle.

use std::ops::Range;

use layout_kernel::simd::raw::amx::{Amx, Grid, QUAD_SIDE};
use layout_kernel::simd::raw::{Simd, Vectors};
use layout_types::prelude::*;

use super::ahead::Ahead;
use crate::cpu::operands::matrix::{Position, Strides, matrix};
use crate::cpu::operands::operand::Operand;
use crate::{Matrix, bf16};

/// A part of a C that has consecutive rows, and that takes the accumulators with no epilogue.
#[derive(Clone, Copy)]
pub(super) struct PlainC {
    /// The element for the first row and column of accumulators.
    origin: *mut u8,
    /// (row, column), in bytes. An element is a `bf16`, or a word of the accumulators' own type.
    layout: Matrix,
}

impl PlainC {
    /// The part of `c` from `corner` on, if `c` is flat and has consecutive rows.
    pub(super) fn new(c: &Operand, corner: Position) -> Option<Self> {
        let strides = c.strides().filter(|strides| strides.column == 1)?;
        let bytes = c.dtype.bytes();
        let strides = Strides { row: strides.row * bytes, column: bytes };
        Some(Self {
            origin: c.element(corner),
            layout: matrix(c.rows.size - corner.row, c.columns.size - corner.column, strides),
        })
    }

    #[inline(always)]
    fn is_bf16(self) -> bool {
        self.layout.at((0, 1)) == size_of::<bf16>() as i64
    }

    #[inline(always)]
    fn element(self, row: usize, column: usize) -> *mut u8 {
        self.origin.wrapping_offset(self.layout.at((row, column)) as isize)
    }

    /// The same strides, from this column on.
    #[inline(always)]
    pub(super) fn starting_at(self, column: usize) -> Self {
        Self { origin: self.element(0, column), ..self }
    }

    /// The prefetches of a rectangle, spread over `slabs` slabs.
    #[inline(always)]
    pub(super) fn ahead(self, rows: &Range<usize>, columns: &Range<usize>, slabs: usize) -> Ahead {
        let pitch = self.layout.at((1, 0)) as isize;
        let bytes = self.layout.at((0, columns.len())) as usize;
        Ahead::new(self.element(rows.start, columns.start), pitch, rows.len(), bytes, slabs)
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
            let (from, to) = (self.from.row(row), self.to.element(row, 0));
            // SAFETY: the caller's promise, and `unit` proves that the CPU has its vectors.
            unsafe {
                if self.to.is_bf16() {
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
