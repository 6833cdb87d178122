//! A strip: the arguments of every function that multiplies.

use std::ops::Range;

use layout_kernel::simd::raw::Scalar;
use layout_types::prelude::*;

use crate::cpu::operands::matrix::transposed;
use crate::cpu::operands::panels::PackedBlock;
use crate::factors::Factors;
use crate::family::Conjugates;
use crate::product::Matrix;

/// A block of B, packed or in place, as micro-panels of NR consecutive columns.
#[derive(Clone, Copy)]
pub(crate) struct PanelsOfB {
    pub(crate) origin: *const u8,
    /// (step, column), in elements. It holds only for the first column of each micro-panel: the other NR - 1 columns
    /// follow that one in memory. The dot products have no micro-panels, and for them it holds for every column.
    pub(crate) layout: Matrix,
}

impl PanelsOfB {
    /// The block that has been packed at `origin`.
    #[inline(always)]
    pub(crate) fn packed<T>(origin: *const T, block: PackedBlock) -> Self {
        Self { origin: origin.cast(), layout: transposed(block.panel_starts) }
    }
}

/// Some rows of a block of A, usually MR, times a block of B: `C = alpha * A * B + beta * C`. It is the work of BLIS's
/// first loop around the microkernel.
///
/// A function that takes a strip relies on these promises:
///
/// - The CPU has the function's instruction set.
/// - `rows`, `columns` and `steps` are not 0. They bound the strip, and the extents of its layouts are not used.
/// - Within those bounds, A and B can be read through their layouts, and nothing else uses C.
#[derive(Clone, Copy)]
pub(crate) struct Strip<T> {
    pub(crate) a: *const T,
    /// (row, step).
    pub(crate) a_layout: Matrix,
    pub(crate) b: PanelsOfB,
    pub(crate) c: *mut T,
    /// (row, column). The columns are consecutive.
    pub(crate) c_layout: Matrix,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// K, in words.
    pub(crate) steps: usize,
    pub(crate) factors: Factors<T>,
    /// Only complex words have other conjugates than themselves.
    pub(crate) conjugates: Conjugates,
}

impl<T: Scalar> Strip<T> {
    /// The part of the strip that computes these steps, where B's elements have the type `B`. Only the part that starts
    /// at step 0 applies `beta`, and the others add to its result.
    #[inline(always)]
    pub(crate) fn only_steps<B>(mut self, steps: Range<usize>) -> Self {
        self.a = self.a.wrapping_offset(self.a_layout.at((0, steps.start)) as isize);
        self.b.origin = self.b.origin.cast::<B>().wrapping_offset(self.b.layout.at((steps.start, 0)) as isize).cast();
        self.factors.beta = if steps.start == 0 { self.factors.beta } else { T::ONE };
        Self { steps: steps.len(), ..self }
    }

    /// The part of the strip that computes these rows.
    #[inline(always)]
    pub(crate) fn only_rows(self, rows: Range<usize>) -> Self {
        let a = self.a.wrapping_offset(self.a_layout.at((rows.start, 0)) as isize);
        let c = self.c.wrapping_offset(self.c_layout.at((rows.start, 0)) as isize);
        Self { a, c, rows: rows.len(), ..self }
    }

    /// The part of the strip that computes these columns of its first micro-panel, whose elements are words.
    #[inline(always)]
    pub(crate) fn within_first_panel(mut self, columns: Range<usize>) -> Self {
        self.b.origin = self.b.origin.cast::<T>().wrapping_add(columns.start).cast();
        Self { c: self.c.wrapping_add(columns.start), columns: columns.len(), ..self }
    }

    /// The part of the strip from `column` on, which must be the first column of a micro-panel.
    #[inline(always)]
    pub(crate) fn columns_from<B>(mut self, column: usize) -> Self {
        self.b.origin = self.b.origin.cast::<B>().wrapping_offset(self.b.layout.at((0, column)) as isize).cast();
        Self { c: self.c.wrapping_add(column), columns: self.columns - column, ..self }
    }
}
