//! Cuts a rectangle of an operand into blocks that have two strides each.
//!
//! This is the only code that turns coordinates into addresses. A block goes along the first leaf of the rows and the first
//! of the columns, so its offsets and its guards' coordinates are affine.

use std::ops::Range;

use super::tile::{Extents, Tile};
use crate::call::{Argument, Call, Leaf, MAX_GUARDS, Operand};
use crate::tile::ir::{BATCH, COLUMNS, Parameter, ROWS};

/// An operand with the size of its elements.
#[derive(Clone, Copy)]
pub(super) struct Tensor<'a> {
    pub(super) operand: &'a Operand,
    pub(super) element_bytes: usize,
}

/// An operand that is one block: it has no nested mode, no swizzle and no guard. Most are such, and need no more than this.
#[derive(Clone, Copy)]
pub(super) struct Flat {
    first_matrix: Tile,
    /// In bytes.
    batch_stride: isize,
    extents: [i64; 3],
}

// SAFETY: it is an `Operand` in another form.
unsafe impl Sync for Flat {}

impl Flat {
    /// For each parameter of the call.
    pub(super) fn all(call: &Call<'_>) -> Vec<Option<Self>> {
        let of_parameter = |(parameter, argument): (&Parameter, &Argument)| {
            let Argument::Tensor(operand) = argument else { return None };
            let tensor = Tensor { operand, element_bytes: parameter.ty().bytes() as usize };
            let is_flat = operand.modes.iter().all(|mode| mode.stride().is_some());
            (is_flat && operand.guards.is_empty() && !operand.is_swizzled()).then(|| Self {
                first_matrix: tensor.tile_at(operand.offset),
                batch_stride: tensor.bytes(tensor.first_leaf(BATCH).stride.value),
                extents: operand.extents(),
            })
        };
        call.program().parameters.iter().zip(call.arguments()).map(of_parameter).collect()
    }

    /// Where a rectangle would lie. It need not be inside.
    #[inline]
    pub(super) fn tile(&self, [row, column, matrix]: [i32; 3]) -> Tile {
        let start = self.first_matrix.at([row as usize, column as usize]);
        Tile { start: start.wrapping_offset(self.batch_stride.wrapping_mul(matrix as isize)), ..self.first_matrix }
    }

    #[inline]
    pub(super) fn contains(&self, first: [i32; 3], [rows, columns]: Extents) -> bool {
        let fits =
            |mode: usize, count: usize| first[mode] >= 0 && i64::from(first[mode]) + count as i64 <= self.extents[mode];
        fits(ROWS, rows) && fits(COLUMNS, columns) && fits(BATCH, 1)
    }
}

/// One element.
#[derive(Clone, Copy)]
struct Point {
    /// Before the swizzle.
    offset: i64,
    guards: [i64; MAX_GUARDS],
}

impl Point {
    #[inline]
    fn along(mut self, leaf: &Leaf, steps: i64) -> Self {
        self.offset = self.offset.wrapping_add(leaf.stride.value.wrapping_mul(steps));
        self.guards.iter_mut().zip(leaf.guard_steps).for_each(|(guard, step)| *guard += step * steps);
        self
    }
}

/// All coordinates and rectangles that these methods take must lie within the operand's extents.
impl Tensor<'_> {
    #[inline]
    fn first_leaf(&self, mode: usize) -> &Leaf {
        &self.operand.modes[mode].leaves()[0]
    }

    /// The element at a coordinate, and how many rows and columns its block has from there on.
    #[inline]
    fn locate(&self, coordinate: [i64; 3]) -> (Point, Extents) {
        let mut point = Point { offset: self.operand.offset, guards: [0; MAX_GUARDS] };
        point.guards.iter_mut().zip(&self.operand.guards).for_each(|(start, guard)| *start = guard.start);
        let mut room = [0; 3];
        for ((mode, index), room) in self.operand.modes.iter().zip(coordinate).zip(&mut room) {
            if let [leaf] = mode.leaves() {
                *room = leaf.extent.value - index;
                point = point.along(leaf, index);
            } else {
                *room = mode.leaves()[0].extent.value - index % mode.leaves()[0].extent.value;
                point = mode.coordinate(index).fold(point, |point, (leaf, part)| point.along(leaf, part));
            }
        }
        (point, [room[ROWS] as usize, room[COLUMNS] as usize])
    }

    #[inline]
    fn bytes(&self, elements: i64) -> isize {
        (elements as isize).wrapping_mul(self.element_bytes as isize)
    }

    #[inline]
    fn tile_at(&self, offset: i64) -> Tile {
        let strides = [ROWS, COLUMNS].map(|mode| self.bytes(self.first_leaf(mode).stride.value));
        Tile { start: self.operand.origin.wrapping_offset(self.bytes(offset)), strides }
    }

    /// Whether a block has no swizzle, and no element that a guard excludes.
    #[inline]
    fn is_plain(&self, first: Point, extents: Extents) -> bool {
        let holds = self.operand.guards.iter().enumerate().all(|(number, guard)| {
            let reaches =
                [ROWS, COLUMNS].map(|mode| self.first_leaf(mode).guard_steps[number] * (extents[mode] as i64 - 1));
            let least = first.guards[number] + reaches[0].min(0) + reaches[1].min(0);
            let greatest = first.guards[number] + reaches[0].max(0) + reaches[1].max(0);
            least >= 0 && greatest < guard.extent
        });
        holds && !self.operand.is_swizzled()
    }

    /// The rectangle, if it is one block and all inside.
    #[inline]
    pub(super) fn as_tile(&self, first: [i64; 3], extents: Extents) -> Option<Tile> {
        let (point, room) = self.locate(first);
        let is_one_block = extents[0] <= room[0] && extents[1] <= room[1];
        (is_one_block && self.is_plain(point, extents)).then(|| self.tile_at(point.offset))
    }

    /// Visits blocks that cover the rectangle, each with its position there and its extents. One that a guard excludes has no
    /// tile.
    pub(super) fn for_each_block(
        &self,
        first: [i64; 3],
        extents: Extents,
        visit: &mut dyn FnMut(Extents, Extents, Option<Tile>),
    ) {
        let mut top = 0;
        while top < extents[0] {
            let mut left = 0;
            let mut height = 1;
            while left < extents[1] {
                let (point, room) = self.locate([first[0] + top as i64, first[1] + left as i64, first[2]]);
                height = room[0].min(extents[0] - top);
                let width = room[1].min(extents[1] - left);
                self.visit_block(point, [top, left], [height, width], visit);
                left += width;
            }
            top += height;
        }
    }

    fn visit_block(
        &self,
        first: Point,
        [top, left]: Extents,
        [height, width]: Extents,
        visit: &mut dyn FnMut(Extents, Extents, Option<Tile>),
    ) {
        if self.is_plain(first, [height, width]) {
            return visit([top, left], [height, width], Some(self.tile_at(first.offset)));
        }
        // If each guard moves along only one of the two modes, as an image's do, what they let in is a rectangle.
        let moves = |mode: usize, guard: usize| self.first_leaf(mode).guard_steps[guard] != 0;
        if !self.operand.is_swizzled() && !(0..MAX_GUARDS).any(|guard| moves(ROWS, guard) && moves(COLUMNS, guard)) {
            let rows = self.guarded(first, ROWS, height, |guard| moves(ROWS, guard));
            let columns = self.guarded(first, COLUMNS, width, |guard| !moves(ROWS, guard));
            let mut visit_part = |rows: Range<usize>, columns: Range<usize>, tile: Option<Tile>| {
                if !rows.is_empty() && !columns.is_empty() {
                    let tile = tile.map(|tile| tile.from([rows.start, columns.start]));
                    visit([top + rows.start, left + columns.start], [rows.len(), columns.len()], tile);
                }
            };
            visit_part(0..rows.start, 0..width, None);
            visit_part(rows.clone(), 0..columns.start, None);
            visit_part(rows.clone(), columns.clone(), Some(self.tile_at(first.offset)));
            visit_part(rows.clone(), columns.end..width, None);
            return visit_part(rows.end..height, 0..width, None);
        }
        let guarded_columns = |start: Point| self.guarded(start, COLUMNS, width, |_| true);
        let row_start = |row: usize| first.along(self.first_leaf(ROWS), row as i64);
        let mut row = 0;
        while row < height {
            let inside = guarded_columns(row_start(row));
            let is_alike = |other: &usize| guarded_columns(row_start(*other)) == inside;
            let rows = if self.operand.is_swizzled() { 1 } else { 1 + (row + 1..height).take_while(is_alike).count() };
            for outside in [0..inside.start, inside.end..width].into_iter().filter(|outside| !outside.is_empty()) {
                visit([top + row, left + outside.start], [rows, outside.len()], None);
            }
            let mut column = inside.start;
            while column < inside.end {
                let offset = row_start(row).along(self.first_leaf(COLUMNS), column as i64).offset;
                let columns = self.unswizzled_columns(offset).min(inside.end - column);
                visit(
                    [top + row, left + column],
                    [rows, columns],
                    Some(self.tile_at(self.operand.swizzle.apply(offset))),
                );
                column += columns;
            }
            row += rows;
        }
    }

    /// Those of `count` indices along a mode from `first` that the guards which are `asked` all let in.
    #[inline]
    fn guarded(&self, first: Point, mode: usize, count: usize, asked: impl Fn(usize) -> bool) -> Range<usize> {
        let (mut start, mut end) = (0, count as i64);
        for (number, guard) in self.operand.guards.iter().enumerate().filter(|&(number, _)| asked(number)) {
            let step = self.first_leaf(mode).guard_steps[number];
            // Counted from the other edge, a coordinate that falls is one that rises.
            let coordinate = if step < 0 { guard.extent - 1 - first.guards[number] } else { first.guards[number] };
            let first_to_reach = |bound: i64| match step.abs() {
                0 if coordinate >= bound => 0,
                0 => i64::MAX,
                step => -(coordinate - bound).div_euclid(step),
            };
            start = start.max(first_to_reach(0));
            end = end.min(first_to_reach(guard.extent));
        }
        if start < end { start as usize..end as usize } else { 0..0 }
    }

    /// How many columns from the one at `offset` the swizzle moves together.
    #[inline]
    fn unswizzled_columns(&self, offset: i64) -> usize {
        let unit = 1_i64 << self.operand.swizzle.base().min(30);
        match self.first_leaf(COLUMNS).stride.value {
            _ if !self.operand.is_swizzled() => usize::MAX,
            1 => (unit - (offset & (unit - 1))) as usize,
            _ => 1,
        }
    }
}
