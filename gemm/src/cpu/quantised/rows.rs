//! Whole rows of an operand of any layout and element type, as slices.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use layout_kernel::Dtype;
use layout_kernel::simd::raw::Portable;

use crate::cpu::operands::accumulators::{Accumulators, Convert};
use crate::cpu::operands::matrix::Position;
use crate::cpu::operands::operand::Operand;

/// A readable operand whose elements widen to `T`.
pub(super) struct Rows<'a, T> {
    operand: &'a Operand,
    widened: PhantomData<T>,
}

pub(super) type Floats<'a> = Rows<'a, f32>;

impl<'a, T: Convert> Rows<'a, T> {
    /// # Safety
    ///
    /// The operand was made from a view that stays borrowed, and its elements are accumulated in `T`.
    pub(super) unsafe fn new(operand: &'a Operand) -> Self {
        Self { operand, widened: PhantomData }
    }

    /// Widens a row into `to`, which has its length. A batch of 1 is repeated.
    #[inline(never)]
    pub(super) fn copy(&self, row: usize, batch: usize, to: &mut [T]) {
        let start = self.start(row, batch, to.len());
        // Added to a negative zero, every float stays as it is.
        to.fill(T::from_f64(-0.0));
        // SAFETY: the promise of `new`, and `start` has checked that the row lies in the operand.
        unsafe { T::add::<Portable>(&Accumulators::of_row(to, start), T::ONE, self.operand) };
    }

    fn start(&self, row: usize, batch: usize, len: usize) -> Position {
        let Operand { rows, columns, batch: matrices, .. } = self.operand;
        let batch = if matrices.size == 1 { 0 } else { batch };
        assert!(row < rows.size && batch < matrices.size && len == columns.size && len > 0);
        Position { row, column: 0, batch }
    }
}

/// Whether the operand's rows are slices of `f32` as they lie.
pub(super) fn are_in_place(operand: &Operand) -> bool {
    operand.dtype == Dtype::F32 && operand.columns.stride() == Some(1) && !operand.is_swizzled()
}

impl Floats<'_> {
    /// A row, which is copied into `buffer` unless it is in place.
    pub(super) fn get<'b>(&'b self, row: usize, batch: usize, buffer: &'b mut [f32]) -> &'b [f32] {
        let len = self.operand.columns.size;
        if !are_in_place(self.operand) {
            self.copy(row, batch, &mut buffer[..len]);
            return &buffer[..len];
        }
        // SAFETY: the promise of `new`. The row lies in the operand, and its elements are consecutive `f32`.
        unsafe { std::slice::from_raw_parts(self.operand.element(self.start(row, batch, len)).cast(), len) }
    }
}

/// Rounds `values` to the operand's type, and stores them as one of its rows.
///
/// # Safety
///
/// The operand has floats, is writable, and has such a row.
pub(super) unsafe fn write_row(to: &Operand, row: usize, values: &mut [f32]) {
    // SAFETY: the caller's promise.
    unsafe { f32::store(&Accumulators::of_row(values, Position { row, column: 0, batch: 0 }), to) };
}
