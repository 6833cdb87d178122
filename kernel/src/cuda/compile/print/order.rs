//! Which tiles a block takes.

use super::Kernel;
use super::arithmetic::split;
use crate::TileOrder;
use crate::cuda::compile::parameters::Parameter;
use crate::cuda::emit::headers::builtin::{block_index, blocks_in_grid};
use crate::cuda::emit::indexing::{ceil_div, split_index};
use crate::cuda::emit::{Counter, Expr, Type, Writer};
use crate::tile::ir::{BATCH, COLUMNS, ROWS};

/// Prints `body` for the block's tile, or a loop over its tiles. `body` gets the tile's number along each mode.
pub(super) fn for_each_tile(w: &mut Writer, kernel: &Kernel<'_>, body: impl FnOnce(&mut Writer, [Expr; 3])) {
    let specialisation = kernel.plan.context.specialisation;
    let tiles = |mode: usize, is_one: bool| if is_one { 1.into() } else { kernel.parameter(&Parameter::Tiles(mode)) };
    let grid = Grid {
        down: tiles(ROWS, false),
        across: tiles(COLUMNS, specialisation.is_one_tile_wide),
        matrices: tiles(BATCH, specialisation.is_one_matrix),
    };
    let one_tile = |w: &mut Writer, index: Expr| {
        let position = grid.position(w, index, kernel.plan.threads.order);
        body(w, position);
    };
    let all = &grid.down * &grid.across * &grid.matrices;
    let in_turn = |name, count| Counter::below(name, count).stepping(block_index(), blocks_in_grid()).unroll(1);
    match kernel.plan.threads.order {
        _ if !kernel.plan.threads.is_persistent => one_tile(w, block_index()),
        TileOrder::Folded => w.for_each(in_turn("pair", ceil_div(&all, 2)), |w, pair| {
            let first = w.index("first", pair * 2);
            let both = Counter::below("tile", all.min(&first + 2)).stepping(first, 1.into());
            w.for_each(both.unroll(1), one_tile);
        }),
        _ => w.for_each(in_turn("tile", all), one_tile),
    }
}

/// The number of tiles along each mode.
struct Grid {
    down: Expr,
    across: Expr,
    matrices: Expr,
}

impl Grid {
    fn position(&self, w: &mut Writer, index: Expr, order: TileOrder) -> [Expr; 3] {
        let (in_matrix, matrix) = match order {
            _ if self.matrices.as_integer().is_some() => (index, 0.into()),
            TileOrder::Upwards(together) => self.in_groups(w, &index, together as i64),
            _ => split(&index, &(&self.down * &self.across)),
        };
        let in_matrix = w.index("in_matrix", in_matrix);
        let (down, across) = match order {
            TileOrder::Upwards(_) => {
                let (across, from_last) = split(&in_matrix, &self.across);
                (&self.down - 1 - from_last, across)
            }
            TileOrder::Folded => {
                let (turn, across) = match self.across.as_integer() {
                    Some(_) => (in_matrix, 0.into()),
                    None => split(&in_matrix, &self.down),
                };
                let (end, from_end) = split_index(&turn, 2);
                (end.equals(0).select(&self.down - 1 - &from_end, &from_end), across)
            }
            _ if self.across.as_integer().is_some() => (in_matrix, 0.into()),
            TileOrder::Rows => {
                let (across, down) = split(&in_matrix, &self.across);
                (down, across)
            }
            TileOrder::Columns => split(&in_matrix, &self.down),
            TileOrder::Bands(rows) => self.in_bands(w, &in_matrix, rows as i64),
        };
        [("i", down), ("j", across), ("matrix", matrix)].map(|(name, number)| match number.as_integer() {
            Some(_) => number,
            None => w.constant(name, &Type::S32, number),
        })
    }

    /// The number of a tile in its matrix, and that of the matrix.
    fn in_groups(&self, w: &mut Writer, index: &Expr, together: i64) -> (Expr, Expr) {
        w.comment(
            "The tiles have the shape (width, tiles of a matrix, group). The last group may have fewer matrices.",
        );
        let full_width = w.index("full_width", self.matrices.min(together));
        let (in_group, group) = split_index(index, &full_width * &self.down * &self.across);
        let first = w.index("first_matrix", group * full_width);
        let width = w.index("width", (&self.matrices - &first).min(together));
        let (matrix, in_matrix) = split_index(&w.index("in_group", in_group), width);
        (in_matrix, first + matrix)
    }

    fn in_bands(&self, w: &mut Writer, index: &Expr, rows: i64) -> (Expr, Expr) {
        w.comment(
            "The tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.",
        );
        let full_height = w.index("full_height", self.down.min(rows));
        let (in_band, band) = split_index(index, &full_height * &self.across);
        let band = w.index("band", band);
        let top = w.index("top", &band * full_height);
        let height = w.index("height", (&self.down - &top).min(rows));
        let (row, column) = split_index(&w.index("in_band", in_band), height);
        w.comment("Every other band goes backwards, and so starts on operands that are in the cache.");
        (top + row, (band % 2).equals(0).select(&column, &self.across - 1 - &column))
    }
}
