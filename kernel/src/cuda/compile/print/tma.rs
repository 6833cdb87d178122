//! Loads and stores by TMA.

use super::Printer;
use super::global::as_index;
use crate::cuda::compile::parameters::{Map, Parameter};
use crate::cuda::emit::headers::functions::plus;
use crate::cuda::emit::headers::hopper::{
    tma_load, tma_load_nested, tma_multicast, tma_multicast_nested, tma_store, tma_store_nested, tma_store_nothing,
};
use crate::cuda::emit::headers::tiles::minus;
use crate::cuda::emit::indexing::ceil_div;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::SharedTile;
use crate::cuda::runtime::MAX_BATCH_LEAVES;
use crate::tile::MAX_TILE_SIZE;
use crate::tile::ir::{Axis, BATCH, Indices, ModeOf, Place, ROWS};

/// A tile that starts here lies wholly outside every operand. It is a multiple of any alignment.
const BEFORE_START: i64 = -(MAX_TILE_SIZE as i64);

/// The coordinates of a place's first element in a tensor map.
#[derive(Clone)]
pub(super) struct Corner {
    /// The row and the column.
    in_matrix: [Expr; 2],
    /// One for each mode of the map's batch.
    batch: Vec<Expr>,
}

impl Corner {
    /// For one that `declare_corner` gave.
    pub(super) fn assign(&self, w: &mut Writer, other: &Self) {
        let coordinates = |corner: &Self| [&corner.in_matrix[..], &corner.batch].concat();
        coordinates(self)
            .into_iter()
            .zip(coordinates(other))
            .for_each(|(variable, value)| w.run(variable.assign(value)));
    }

    /// The coordinates, in the map's order, of the element so many rows and columns on.
    fn moved(&self, map: &Map, by: [Expr; 2]) -> [Expr; 2] {
        let moved = |axis: Axis| match &by[axis as usize] {
            step if step.as_integer() == Some(0) => self.in_matrix[axis as usize].clone(),
            step => plus(&self.in_matrix[axis as usize], step.cast(&Type::S32)),
        };
        map.boxes.inner_first(Axis::BOTH.map(moved))
    }
}

impl Printer<'_> {
    /// Declares variables that can keep a corner of this place's operand.
    pub(super) fn declare_corner(&self, w: &mut Writer, place: &Place) -> Corner {
        let mut declare = |name: &str| w.variable(name, &Type::S32, 0);
        Corner {
            in_matrix: ["kept_row", "kept_column"].map(&mut declare),
            batch: (0..self.batch_modes(place)).map(|_| declare("kept_matrix")).collect(),
        }
    }

    /// The modes that an operand's tensor map has for its batch.
    fn batch_modes(&self, place: &Place) -> usize {
        let moving = self.context.form(place).modes[BATCH].iter().filter(|leaf| leaf.stride != Some(0));
        if moving.count() > 1 { MAX_BATCH_LEAVES } else { 1 }
    }

    pub(super) fn corner(&self, w: &mut Writer, place: &Place) -> Corner {
        let [row, column] = Axis::BOTH.map(|axis| {
            let Indices::Range { first, .. } = place.along(axis) else { unreachable!("TMA cannot gather") };
            self.scalar(w, first)
        });
        let of = ModeOf { parameter: place.parameter, mode: BATCH };
        let leaves = &self.context.form(place).modes[BATCH];
        // The map lacks the leaves that repeat a matrix, so it cannot always tell that a matrix is outside.
        let row = as_index(self.scalar(w, place.batch)).less_than(self.kernel.extent(of)).select(row, BEFORE_START);
        let parts = leaves.iter().zip(self.matrix_coordinate(w, place));
        let mut batch: Vec<_> =
            parts.filter(|(leaf, _)| leaf.stride != Some(0)).map(|(_, part)| part.cast(&Type::S32)).collect();
        batch.resize(self.batch_modes(place), 0.into());
        Corner { in_matrix: [row, column], batch }
    }

    /// Issues the boxes of a tile. TMA fills what lies outside the operand with zeros, and counts those bytes too.
    ///
    /// With `sharers`, the blocks along that axis of the cluster each send their own lines of every box to all of them.
    pub(super) fn load_by_tma(
        &self,
        w: &mut Writer,
        to: &Expr,
        barrier: &Expr,
        place: &Place,
        map: &Map,
        sharers: Option<Axis>,
    ) {
        let corner = self.corner(w, place);
        let tensor_map = self.kernel.parameter(&Parameter::Map(map.clone()));
        let cluster = self.plan.cluster;
        let first_line =
            sharers.map_or(0.into(), |axis| w.index("first_line", cluster.own_place(axis) * map.boxes.lines));
        let mask = sharers.map(|axis| w.constant("sharers", &Type::U16, cluster.mask_along(axis)));
        let rows_left = self.rows_left(w, place);
        for start in &map.boxes.starts {
            let mut in_tile = start.coordinate.map(Expr::from);
            let across_lines = &mut in_tile[1 - map.boxes.inner_mode];
            *across_lines = &*across_lines + &first_line;
            let first_row = in_tile[ROWS].cast(&Type::S32);
            let [inner, outer] = corner.moved(map, in_tile);
            let to = to + (&first_line * map.boxes.line_length + start.offset);
            let load = |w: &mut Writer, tensor_map: &Expr| {
                let (to, inner, outer) = (&to, &inner, &outer);
                w.run(match (&corner.batch[..], &mask) {
                    ([first, second, third], Some(mask)) => {
                        tma_multicast_nested(to, barrier, tensor_map, inner, outer, first, second, third, mask)
                    }
                    ([first, second, third], None) => {
                        tma_load_nested(to, barrier, tensor_map, inner, outer, first, second, third)
                    }
                    (batch, Some(mask)) => tma_multicast(to, barrier, tensor_map, inner, outer, &batch[0], mask),
                    (batch, None) => tma_load(to, barrier, tensor_map, inner, outer, &batch[0]),
                });
            };
            let Some(rows_left) = &rows_left else {
                load(w, &tensor_map);
                continue;
            };
            w.when(rows_left.greater_than(&first_row), |w| match map.boxes.inner_mode {
                ROWS => load(w, &tensor_map),
                _ => {
                    let edge_map = self.kernel.parameter(&Parameter::EdgeMap(map.clone()));
                    let is_whole = rows_left.at_least(&first_row + map.boxes.lines);
                    if self.plan.threads.producer.is_some_and(|producer| producer.is_quick) {
                        load(w, &is_whole.select(&tensor_map, edge_map));
                    } else {
                        w.either(is_whole, |w| load(w, &tensor_map), |w| load(w, &edge_map));
                    }
                }
            });
        }
    }

    /// The operand's rows from the first of a place on, if those past its end are not loaded. It may be negative.
    fn rows_left(&self, w: &mut Writer, place: &Place) -> Option<Expr> {
        let Indices::Range { first, .. } = place.rows else { unreachable!("TMA cannot gather") };
        let rows = self.kernel.extent(ModeOf { parameter: place.parameter, mode: ROWS });
        self.context.form(place).needs_no_padding_rows.then(|| minus(rows.cast(&Type::S32), self.scalar(w, first)))
    }

    /// The bytes that TMA brings for a staged load, from all the blocks that share it.
    pub(super) fn bytes_by_tma(&self, w: &mut Writer, place: &Place, tile: &SharedTile, map: &Map) -> Expr {
        let (rows, row_bytes) = (tile.shape.rows as i64, tile.shape.columns as i64 * tile.element.bytes());
        let Some(rows_left) = self.rows_left(w, place) else { return (rows * row_bytes).into() };
        let present = Expr::from(0).max(rows_left.min(rows)).cast(&Type::U32);
        // Lines that run along the rows are loaded whole.
        let unit = if map.boxes.inner_mode == ROWS { map.boxes.line_length } else { 1 };
        ceil_div(present, unit) * (unit * row_bytes)
    }

    /// Stores the box in `buffer` so many rows and columns from `corner`, if it `is_wanted`. One thread runs this.
    pub(super) fn store_by_tma(
        &self,
        w: &mut Writer,
        buffer: &Expr,
        map: &Map,
        corner: &Corner,
        in_tile: [Expr; 2],
        is_wanted: Expr,
    ) {
        let tensor_map = self.kernel.parameter(&Parameter::Map(map.clone()));
        let [inner, outer] = corner.moved(map, in_tile);
        // A store cannot start below 0. Places are multiples of the tile, so such a box is wholly outside.
        let can_start = inner.at_least(0).and(outer.at_least(0));
        let store = match &corner.batch[..] {
            [first, second, third] => tma_store_nested(buffer, &tensor_map, inner, outer, first, second, third),
            batch => tma_store(buffer, &tensor_map, inner, outer, &batch[0]),
        };
        w.either(can_start.and(is_wanted), |w| w.run(store), |w| w.run(tma_store_nothing()));
    }
}
