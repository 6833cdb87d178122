//! The offsets along the width or the depth of a block. Those of a nested mode are listed once for each block, so that
//! packing never divides.

use std::ops::Range;

use layout_kernel::cpu::{OutOfMemory, make_room};

use crate::cpu::operands::axis::{Axis, Run};

#[derive(Clone, Copy)]
struct Entry {
    offset: i64,
    /// How many indices from this one on have consecutive offsets.
    consecutive: usize,
}

/// Memory for the [`Offsets`] of a nested mode.
pub(crate) struct Table {
    entries: Vec<Entry>,
    memory_order: Vec<usize>,
}

impl Table {
    const EMPTY: Self = Self { entries: Vec::new(), memory_order: Vec::new() };

    /// Makes room for the offsets of `len` indices of an axis.
    #[inline]
    pub(crate) fn reserve(&mut self, axis: &Axis, len: usize) -> Result<(), OutOfMemory> {
        if axis.stride().is_some() {
            return Ok(());
        }
        make_room(&mut self.entries, len.min(axis.size))?;
        make_room(&mut self.memory_order, len.min(axis.size))
    }
}

/// Memory for the offsets of one block.
pub(crate) struct Tables {
    pub(crate) width: Table,
    pub(crate) depth: Table,
}

impl Tables {
    pub(crate) const EMPTY: Self = Self { width: Table::EMPTY, depth: Table::EMPTY };
}

/// The offsets of a range of an axis, by the index within that range.
#[derive(Clone, Copy)]
pub(super) struct Offsets<'a> {
    pub(super) len: usize,
    /// The offset of index 0, unless the axis is nested.
    start: i64,
    /// The stride of the first leaf.
    pub(super) stride: i64,
    /// The least magnitude of any leaf's stride.
    pub(super) least_stride: u64,
    /// Empty unless the axis is nested.
    entries: &'a [Entry],
    /// The indices, sorted by their offsets. Empty if the first leaf has the least stride.
    memory_order: &'a [usize],
}

impl<'a> Offsets<'a> {
    /// `len:stride`.
    #[inline]
    pub(super) fn flat(len: usize, stride: i64) -> Self {
        let stride = if len == 1 { 1 } else { stride };
        Self { len, start: 0, stride, least_stride: stride.unsigned_abs(), entries: &[], memory_order: &[] }
    }

    #[inline]
    pub(super) fn new(axis: &Axis, range: Range<usize>, table: &'a mut Table) -> Self {
        match axis.stride() {
            Some(stride) => Self { start: axis.offset(range.start), ..Self::flat(range.len(), stride) },
            None => Self::nested(axis, range, table),
        }
    }

    #[inline(never)]
    fn nested(axis: &Axis, range: Range<usize>, Table { entries, memory_order }: &'a mut Table) -> Self {
        let len = range.len();
        let stride = axis.first.stride;
        let outer_strides = axis.outer_leaves().iter().map(|leaf| leaf.stride.unsigned_abs());
        let least_stride = outer_strides.fold(stride.unsigned_abs(), u64::min);
        entries.clear();
        for Run { indices, offset } in axis.runs(range) {
            entries.extend((0..indices.len()).map(|index| Entry {
                offset: offset + index as i64 * stride,
                consecutive: if stride == 1 { indices.len() - index } else { 1 },
            }));
        }
        memory_order.clear();
        if least_stride < stride.unsigned_abs() {
            memory_order.extend(0..len);
            memory_order.sort_unstable_by_key(|&index| entries[index].offset);
        }
        Self { len, start: 0, stride, least_stride, entries, memory_order }
    }

    #[inline(always)]
    pub(super) fn at(&self, index: usize) -> i64 {
        let flat = self.start.wrapping_add((index as i64).wrapping_mul(self.stride));
        self.entries.get(index).map_or(flat, |entry| entry.offset)
    }

    /// How many indices from `index` on have consecutive offsets.
    #[inline(always)]
    pub(super) fn consecutive_from(&self, index: usize) -> usize {
        let flat = if self.stride == 1 { self.len - index } else { 1 };
        self.entries.get(index).map_or(flat, |entry| entry.consecutive)
    }

    /// The index that comes `nth` when memory is read in order.
    #[inline(always)]
    pub(super) fn nth_in_memory(&self, nth: usize) -> usize {
        self.memory_order.get(nth).copied().unwrap_or(nth)
    }
}
