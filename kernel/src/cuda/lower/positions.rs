//! Layouts that give a row and a column in place of an offset.

use layout_types::DynLayout;

use crate::Error;

/// Two layouts of one shape, which give the row and the column of the element at each coordinate.
#[derive(Debug)]
pub struct Positions {
    pub row: DynLayout,
    pub column: DynLayout,
}

impl Positions {
    /// For a layout whose offsets are column-major indices of a tile with the given rows and columns.
    pub fn in_tile(tile: [i64; 2], indices: &DynLayout) -> Result<Self, Error> {
        Self::scaled(tile, [1, 1], indices)
    }

    /// The same, where one row of the tile is `row_step` rows of the matrix, and one column `column_step` columns.
    pub fn scaled(tile: [i64; 2], [row_step, column_step]: [i64; 2], indices: &DynLayout) -> Result<Self, Error> {
        Ok(Self {
            row: DynLayout::with_stride(tile, [row_step, 0])?.composition(indices)?,
            column: DynLayout::with_stride(tile, [0, column_step])?.composition(indices)?,
        })
    }
}
