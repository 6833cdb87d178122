//! Flat matrices, and places in a batch of matrices.

use layout_types::prelude::*;

use crate::product::{Matrix, strides};

/// The strides of a flat matrix, in elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Strides {
    /// From one row to the next.
    pub(crate) row: i64,
    /// From one column to the next.
    pub(crate) column: i64,
}

impl Strides {
    #[inline(always)]
    pub(crate) fn of(matrix: Matrix) -> Self {
        let [row, column] = strides(matrix);
        Self { row, column }
    }

    #[inline(always)]
    pub(crate) fn row_major(pitch: i64) -> Self {
        Self { row: pitch, column: 1 }
    }
}

#[inline(always)]
pub(crate) fn matrix(rows: usize, columns: usize, Strides { row, column }: Strides) -> Matrix {
    layout!(({rows}, {columns}):({row}, {column}))
}

#[inline(always)]
pub(crate) fn transposed(matrix: Matrix) -> Matrix {
    matrix.select::<Layout!((1, 0))>().cast()
}

/// The coordinate of an element in a batch of matrices.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    pub(crate) row: usize,
    pub(crate) column: usize,
    /// Which matrix of the batch.
    pub(crate) batch: usize,
}

impl Position {
    #[inline(always)]
    pub(crate) fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }
}
