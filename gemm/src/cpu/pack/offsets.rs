//! The offsets of one side of a block. Those of a nested mode are listed once, so that packing never divides.

use std::ops::Range;

use layout_kernel::cpu::{OutOfMemory, make_room};

use crate::cpu::operands::operand::{Axis, Run};

#[derive(Clone, Copy)]
struct Place {
    offset: i64,
    /// How many indices from this one on have consecutive offsets.
    run: usize,
}

/// Memory for the [`Offsets`] of a nested mode.
pub(crate) struct Table {
    places: Vec<Place>,
    order: Vec<usize>,
}

impl Table {
    pub(crate) const EMPTY: Self = Self { places: Vec::new(), order: Vec::new() };

    /// Makes room for the offsets of so many indices of an axis.
    #[inline]
    pub(crate) fn reserve(&mut self, axis: &Axis, len: usize) -> Result<(), OutOfMemory> {
        if axis.stride().is_some() {
            return Ok(());
        }
        make_room(&mut self.places, len.min(axis.size))?;
        make_room(&mut self.order, len.min(axis.size))
    }
}

/// The offsets of some indices of an axis.
#[derive(Clone, Copy)]
pub(crate) struct Offsets<'a> {
    pub(crate) len: usize,
    start: i64,
    /// That of the first leaf.
    pub(crate) stride: i64,
    /// The least distance between neighbours in memory.
    pub(crate) gap: u64,
    /// Empty unless the axis is nested.
    places: &'a [Place],
    /// The indices by their offsets. Empty if the first leaf has the least stride.
    order: &'a [usize],
}

impl<'a> Offsets<'a> {
    #[inline]
    pub(crate) fn even(len: usize, stride: i64) -> Self {
        let stride = if len == 1 { 1 } else { stride };
        Self { len, start: 0, stride, gap: stride.unsigned_abs(), places: &[], order: &[] }
    }

    #[inline]
    pub(crate) fn new(axis: &Axis, range: Range<usize>, table: &'a mut Table) -> Self {
        match axis.stride() {
            Some(stride) => Self { start: axis.offset(range.start), ..Self::even(range.len(), stride) },
            None => Self::listed(axis, range, table),
        }
    }

    #[inline(never)]
    fn listed(axis: &Axis, range: Range<usize>, Table { places, order }: &'a mut Table) -> Self {
        let (len, stride) = (range.len(), axis.first.stride);
        let gap = axis.rest.iter().map(|leaf| leaf.stride.unsigned_abs()).fold(stride.unsigned_abs(), u64::min);
        places.clear();
        for Run { indices, offset } in axis.runs(range) {
            places.extend((0..indices.len()).map(|index| Place {
                offset: offset + index as i64 * stride,
                run: if stride == 1 { indices.len() - index } else { 1 },
            }));
        }
        order.clear();
        if gap < stride.unsigned_abs() {
            order.extend(0..len);
            order.sort_unstable_by_key(|&index| places[index].offset);
        }
        Self { len, start: 0, stride, gap, places, order }
    }

    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> i64 {
        let even = self.start.wrapping_add((index as i64).wrapping_mul(self.stride));
        self.places.get(index).map_or(even, |place| place.offset)
    }

    /// How many indices from `index` on have consecutive offsets.
    #[inline(always)]
    pub(crate) fn run_from(&self, index: usize) -> usize {
        let even = if self.stride == 1 { self.len - index } else { 1 };
        self.places.get(index).map_or(even, |place| place.run)
    }

    /// The index that comes at `rank` when memory is read in order.
    #[inline(always)]
    pub(crate) fn ranked(&self, rank: usize) -> usize {
        self.order.get(rank).copied().unwrap_or(rank)
    }
}
