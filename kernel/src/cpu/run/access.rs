//! Loads and stores: which elements of a place are inside its operand, and whether they need a copy.

use std::ops::Range;

use super::blocks::{Flat, Tensor};
use super::copy::copy;
use super::frame::{Frame, extents_of};
use super::tile::{Extents, Tile};
use crate::cpu::plan::{Access, Forecast, Load, element_bytes, word};
use crate::tile::ir::{Axis, BATCH, COLUMNS, Indices, Place, ROWS, Value};

/// Where a rectangle starts in an operand, and which of its rows and columns are within the extents and the windows.
#[derive(Clone, PartialEq)]
pub(super) struct Corner {
    first: [i32; 3],
    pub(super) inside: [Range<usize>; 2],
}

impl Corner {
    /// The coordinate of the first element that is inside, and the extents of those that are.
    #[inline]
    fn inner(&self) -> Option<([i64; 3], Extents)> {
        let [rows, columns] = &self.inside;
        let [row, column, matrix] = self.first.map(i64::from);
        let first = [row + rows.start as i64, column + columns.start as i64, matrix];
        (!rows.is_empty() && !columns.is_empty()).then_some((first, [rows.len(), columns.len()]))
    }

    fn top_left(&self) -> Extents {
        [self.inside[0].start, self.inside[1].start]
    }
}

impl<'a> Frame<'a> {
    #[inline]
    fn tensor(&self, access: &Access) -> Tensor<'a> {
        let operand = self.launch.call.operand(access.place.parameter);
        Tensor { operand, element_bytes: element_bytes(self.slot(access.value).ty) }
    }

    /// The rectangle with these extents at `position` in a place. No index of a gather may vary within it.
    #[inline]
    pub(super) unsafe fn corner(&self, place: &Place, position: Extents, extents: Extents) -> Corner {
        let modes = &self.launch.call.operand(place.parameter).modes;
        // SAFETY: an index broadcasts to the place, and its demand covers the load's.
        let index = |value: Value| unsafe { self.tile(value).at(position).cast::<i32>().read() };
        let mut corner = Corner { first: [0, 0, index(place.batch)], inside: [0..0, 0..0] };
        if !(0..modes[BATCH].extent()).contains(&corner.first[BATCH].into()) {
            return corner;
        }
        for (mode, indices) in [place.rows, place.columns].into_iter().enumerate() {
            let mut bounds = 0..modes[mode].extent();
            let first = match indices {
                Indices::Each(each) => i64::from(index(each)),
                Indices::Range { first, window } => {
                    if let Some(window) = window {
                        bounds = bounds.start.max(index(window.start).into())..bounds.end.min(index(window.end).into());
                    }
                    i64::from(index(first)) + position[mode] as i64
                }
            };
            let [start, end] = [bounds.start, bounds.end].map(|bound| (bound - first).clamp(0, extents[mode] as i64));
            if start < end {
                // An index is inside, so `first` has not passed `i32::MAX`.
                corner.first[mode] = first as i32;
                corner.inside[mode] = start as usize..end as usize;
            }
        }
        corner
    }

    /// The extents of the largest rectangles within which no index of a gather varies.
    #[inline]
    fn piece(&self, place: &Place, extents: Extents) -> Extents {
        let each = |indices: Indices| if let Indices::Each(each) = indices { Some(each) } else { None };
        let gathers = [each(place.rows), each(place.columns), Some(place.batch)];
        Axis::BOTH.map(|axis| {
            let varies = gathers.into_iter().flatten().any(|index| self.slot(index).shape.along(axis) > 1);
            if varies || gathers[axis as usize].is_some() { 1 } else { extents[axis as usize] }
        })
    }

    /// The operand and the coordinate at which the place starts, if neither needs more than two strides.
    #[inline(always)]
    unsafe fn flat(&self, access: &Access) -> Option<(&'a Flat, [i32; 3])> {
        let (flat, [row, column, matrix]) = self.launch.flat[access.place.parameter].as_ref().zip(access.corner)?;
        // SAFETY: they are scalar integers.
        Some((flat, unsafe { [self.integer(row), self.integer(column), self.integer(matrix)] }))
    }

    /// The first rows and columns of a place where they lie, if they are all inside and the value's users can read them there.
    #[inline(always)]
    unsafe fn in_place(&self, access: &Access, extents: Extents) -> Option<Tile> {
        // SAFETY: the caller's promise.
        let tile = match unsafe { self.flat(access) } {
            Some((flat, first)) => flat.contains(first, extents).then(|| flat.tile(first))?,
            // SAFETY: the caller's promise.
            None => unsafe { self.as_one_block(access, extents) }?,
        };
        let tile = tile.broadcasting(extents_of(self.slot(access.value).shape));
        self.suits(access.value, tile).then_some(tile)
    }

    unsafe fn as_one_block(&self, access: &Access, extents: Extents) -> Option<Tile> {
        if self.piece(&access.place, extents) != extents {
            return None;
        }
        // SAFETY: that was the check.
        let (first, inside) = unsafe { self.corner(&access.place, [0, 0], extents) }.inner()?;
        (inside == extents).then(|| self.tensor(access).as_tile(first, extents))?
    }

    /// Expects the access to move on as far as it has just moved.
    #[inline(always)]
    unsafe fn forecast(&mut self, access: &Access) {
        let Some(Forecast { last, next }) = access.forecast.filter(|_| self.launch.prefetches) else { return };
        // SAFETY: the caller's promise.
        let Some(now) = (unsafe { self.flat(access) }).map(|(flat, first)| flat.tile(first)) else { return };
        if self.suits(access.value, now) {
            let moved = now.start.addr().wrapping_sub(self.tile(last).start.addr());
            // A tile that stays where it is needs no prefetching, and one that repeats an element gets none.
            let strides = if moved == 0 { [0; 2] } else { now.strides };
            self.set_tile(next, Tile { start: now.start.wrapping_add(moved), strides });
            self.set_tile(last, now);
        }
    }

    #[inline]
    pub(super) unsafe fn load(&mut self, load: &Load) {
        let value = load.access.value;
        // SAFETY: the caller's promise.
        unsafe {
            self.set_tile(value, self.fetch(load, self.extents(value)));
            self.forecast(&load.access);
        }
    }

    /// The first rows and columns of a load: where they lie, or else copied to the value's home.
    #[inline(always)]
    pub(super) unsafe fn fetch(&self, load: &Load, extents: Extents) -> Tile {
        // SAFETY: the caller's promise.
        unsafe {
            match if load.is_stable { self.in_place(&load.access, extents) } else { None } {
                Some(tile) => tile,
                None => {
                    self.copy_home(load, extents);
                    self.home(load.access.value)
                }
            }
        }
    }

    /// It returns no tile, since that would take the tiles which are read in place through the stack too. Reading one back
    /// from there waits for all earlier stores, and so for the last tile's output to reach the cache.
    unsafe fn copy_home(&self, load: &Load, extents: Extents) {
        let access = &load.access;
        // SAFETY: the home has room for the value's shape, and so for each piece.
        unsafe {
            let home = self.home(access.value);
            let piece = self.piece(&access.place, extents);
            if piece == [1, extents[1]] && self.gather_rows(load, extents).is_some() {
                return;
            }
            for row in (0..extents[0]).step_by(piece[0]) {
                for column in (0..extents[1]).step_by(piece[1]) {
                    let corner = self.corner(&access.place, [row, column], piece);
                    self.copy_in(load, &corner, home.from([row, column]), piece);
                }
            }
        }
    }

    /// Copies a gather of rows to its home, if the rows are consecutive elements and start inside. Otherwise it may copy some.
    unsafe fn gather_rows(&self, load: &Load, [rows, columns]: Extents) -> Option<()> {
        let Access { value, ref place, .. } = load.access;
        let (Indices::Each(indices), Indices::Range { first, window: None }) = (place.rows, place.columns) else {
            return None;
        };
        let (tensor, flat) = (self.tensor(&load.access), &self.launch.flat[place.parameter]);
        let extents = tensor.operand.extents();
        let is_inside = |mode: usize, index: i32| (0..extents[mode]).contains(&index.into());
        let padding = word(load.padding, self.slot(value).ty);
        // SAFETY: the indices broadcast to the place, and the home has room for it. What is copied is inside the operand.
        unsafe {
            let [column, matrix] = [self.integer(first), self.integer(place.batch)];
            if self.slot(place.batch).shape.size() > 1 || !is_inside(COLUMNS, column) || !is_inside(BATCH, matrix) {
                return None;
            }
            let (home, indices, bytes) = (self.home(value), self.tile(indices), tensor.element_bytes);
            let width = columns.min((extents[COLUMNS] - i64::from(column)) as usize);
            for row in 0..rows {
                let first = [indices.at([row, 0]).cast::<i32>().read(), column, matrix];
                let from = match flat {
                    _ if !is_inside(ROWS, first[ROWS]) => {
                        copy(self.launch.isa, home.from([row, 0]), Tile::repeating(&padding), [1, width], bytes);
                        continue;
                    }
                    Some(flat) => flat.tile(first),
                    None => tensor.as_tile(first.map(i64::from), [1, width])?,
                };
                (from.strides[1] == bytes as isize).then_some(())?;
                home.at([row, 0]).copy_from_nonoverlapping(from.start, width * bytes);
            }
            copy(self.launch.isa, home.from([0, width]), Tile::repeating(&padding), [rows, columns - width], bytes);
        }
        Some(())
    }

    unsafe fn copy_in(&self, load: &Load, corner: &Corner, to: Tile, [height, width]: Extents) {
        let tensor = self.tensor(&load.access);
        let padding = word(load.padding, self.slot(load.access.value).ty);
        let fill = |to: Tile, extents: Extents, from: Option<Tile>| {
            // SAFETY: each block lies in the rectangle, and one that has a tile is inside the operand.
            unsafe {
                copy(self.launch.isa, to, from.unwrap_or(Tile::repeating(&padding)), extents, tensor.element_bytes)
            }
        };
        let Some((first, inside)) = corner.inner() else { return fill(to, [height, width], None) };
        let inner = to.from(corner.top_left());
        tensor.for_each_block(first, inside, &mut |position, extents, from| fill(inner.from(position), extents, from));
        if inside != [height, width] {
            let [rows, columns] = &corner.inside;
            fill(to, [rows.start, width], None);
            fill(to.from([rows.start, 0]), [rows.len(), columns.start], None);
            fill(to.from([rows.start, columns.end]), [rows.len(), width - columns.end], None);
            fill(to.from([rows.end, 0]), [height - rows.end, width], None);
        }
    }

    #[inline]
    pub(super) unsafe fn aim(&mut self, access: &Access) {
        // SAFETY: the caller's promise.
        let place = unsafe { self.in_place(access, self.extents(access.value)) };
        self.set_tile(access.value, place.unwrap_or_else(|| self.home(access.value)));
        // SAFETY: the caller's promise.
        unsafe { self.forecast(access) }
    }

    pub(super) unsafe fn store(&mut self, access: &Access) {
        let (tensor, tile) = (self.tensor(access), self.tile(access.value));
        // SAFETY: a place in an output is no gather. The value's demand covers all that is inside.
        let corner = unsafe { self.corner(&access.place, [0, 0], self.extents(access.value)) };
        let Some((first, inside)) = corner.inner() else { return };
        let inner = tile.from(corner.top_left());
        tensor.for_each_block(first, inside, &mut |position, extents, to| {
            let to = to.expect("an output has no guards");
            // SAFETY: the block is inside this run's tile of the output. The value lies just there, or apart from it.
            unsafe { copy(self.launch.isa, to, inner.from(position), extents, tensor.element_bytes) }
        });
    }
}
