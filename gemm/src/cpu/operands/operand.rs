//! A view with its element type and its layout as values, so that one copy of the loops serves every caller.

use std::ops::Range;

use layout_kernel::Dtype;
use layout_types::prelude::*;
use layout_types::{DynSwizzle, Leaf};

use crate::Error;
use crate::problem::{ErasedMatrix, Shape, wrong_rank};

const UNIT: Leaf = Leaf { extent: 1, stride: 0 };

/// One mode of an operand, coalesced.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    /// The number of indices. Packed weights have fewer than their leaves count.
    pub(crate) size: usize,
    pub(crate) first: Leaf,
    /// Empty unless the mode is nested.
    pub(crate) rest: Vec<Leaf>,
}

/// Indices of an axis whose offsets are evenly spaced.
pub(crate) struct Run {
    /// Counted from the start of the range that was asked for.
    pub(crate) indices: Range<usize>,
    pub(crate) offset: i64,
}

impl Axis {
    const ONE: Self = Self { size: 1, first: UNIT, rest: Vec::new() };

    #[inline]
    fn push(&mut self, leaf: Leaf) {
        let is_countable = isize::try_from(leaf.extent).is_ok();
        self.size = self.size.saturating_mul(if is_countable { leaf.extent as usize } else { usize::MAX });
        let last = self.rest.last_mut().unwrap_or(&mut self.first);
        if leaf.extent == 1 || self.size == 0 {
        } else if last.extent == 1 {
            *last = leaf;
        } else if last.extent.checked_mul(last.stride) == Some(leaf.stride) {
            last.extent = last.extent.saturating_mul(leaf.extent);
        } else {
            self.rest.push(leaf);
        }
    }

    /// The distance between all neighbours, unless the mode is nested.
    #[inline]
    pub(crate) fn stride(&self) -> Option<i64> {
        self.rest.is_empty().then_some(if self.size == 1 { 1 } else { self.first.stride })
    }

    /// Whether it has runs of consecutive elements that are worth a vector.
    #[inline]
    pub(crate) fn has_runs(&self) -> bool {
        self.stride() == Some(1) || (self.first.stride == 1 && self.first.extent >= 8)
    }

    #[inline]
    pub(crate) fn offset(&self, index: usize) -> i64 {
        if self.rest.is_empty() { index as i64 * self.first.stride } else { self.nested_offset(index) }
    }

    #[inline(never)]
    fn nested_offset(&self, index: usize) -> i64 {
        let (mut index, mut leaf, mut offset) = (index as i64, self.first, 0);
        for &next in &self.rest {
            (offset, index, leaf) = (offset + index % leaf.extent * leaf.stride, index / leaf.extent, next);
        }
        offset + index * leaf.stride
    }

    /// Cuts `range` where the first leaf wraps round. It divides only where the second one does.
    #[inline(always)]
    pub(crate) fn runs(&self, range: Range<usize>) -> impl Iterator<Item = Run> {
        let (start, len, length) = (range.start, range.len(), self.first.extent as usize);
        let second = self.rest.first().copied().unwrap_or(UNIT);
        let (mut done, mut corner, mut left) = (0, 0, 0);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if done == len {
                    return None;
                }
                if self.rest.is_empty() {
                    done = len;
                    return Some(Run { indices: 0..len, offset: start as i64 * self.first.stride });
                }
                let mut skipped = 0;
                if left == 0 {
                    let index = start + done;
                    skipped = index % length;
                    (corner, left) =
                        (self.offset(index - skipped), second.extent - (index / length) as i64 % second.extent);
                } else {
                    corner += second.stride;
                }
                let indices = done..len.min(done + length - skipped);
                (done, left) = (indices.end, left - 1);
                Some(Run { indices, offset: corner + skipped as i64 * self.first.stride })
            },
        )
    }
}

/// The elements at `origin + swizzle(offset + rows(i) + columns(j) + batch(l))`. It does not hold their borrow, so
/// it never outlives the call that made it.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub(crate) origin: *mut u8,
    pub(crate) dtype: Dtype,
    pub(crate) rows: Axis,
    pub(crate) columns: Axis,
    pub(crate) batch: Axis,
    pub(crate) swizzle: DynSwizzle,
    pub(crate) offset: i64,
    /// For [`Packed`](crate::cpu::Packed) weights.
    pub(crate) packing: Option<Packing>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Packing {
    /// Whether they are in the words of the kernel for [small bytes](crate::cpu::plan::small_bytes).
    pub(crate) has_small_bytes: bool,
}

impl Operand {
    /// A layout with one mode is taken as a row, if `least_rank` allows it.
    #[inline(always)]
    pub(crate) fn new<T, L: Layout>(
        name: &str,
        (origin, dtype): (*const T, Dtype),
        layout: L,
        least_rank: usize,
    ) -> Result<Self, Error> {
        if !(least_rank..=3).contains(&L::RANK) {
            return Err(wrong_rank(name, &layout));
        }
        let mut axes = [Axis::ONE; 3];
        layout.for_each_leaf(|mode, leaf| axes[if L::RANK == 1 { 1 } else { mode }].push(leaf));
        // With 32-bit addresses, a broadcast mode can have more indices than a `usize` counts.
        if usize::BITS < i64::BITS && axes.iter().any(|axis| isize::try_from(axis.size).is_err()) {
            return Err(too_long(name, &layout));
        }
        let ([rows, columns, batch], (swizzle, offset)) = (axes, layout.swizzle_and_offset());
        Ok(Self { origin: origin.cast_mut().cast(), dtype, rows, columns, batch, swizzle, offset, packing: None })
    }

    /// Those of the elements of one matrix.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.rows.size.saturating_mul(self.columns.size).saturating_mul(self.dtype.bytes() as usize)
    }

    /// Packed bytes are held in the words of their kernel, and their offsets count those.
    #[inline]
    pub(crate) fn is_in_words(&self) -> bool {
        self.packing.is_some() && self.dtype.bytes() == 1
    }

    #[inline]
    pub(crate) fn is_swizzled(&self) -> bool {
        self.swizzle.bits() != 0
    }

    /// The distances between rows and between columns, if each is the same throughout.
    #[inline]
    pub(crate) fn strides(&self) -> Option<[i64; 2]> {
        Some([self.rows.stride()?, self.columns.stride()?]).filter(|_| !self.is_swizzled())
    }

    /// The address of an offset, before the swizzle.
    #[inline(always)]
    pub(crate) fn address<T>(&self, offset: i64) -> *mut T {
        self.origin.cast::<T>().wrapping_offset(self.swizzle.apply(self.offset + offset) as isize)
    }

    /// The address of the element at (row, column, batch).
    #[inline]
    pub(crate) fn element(&self, [row, column, batch]: [usize; 3]) -> *mut u8 {
        let offset = self.offset + self.rows.offset(row) + self.columns.offset(column) + self.batch.offset(batch);
        self.origin.wrapping_offset(self.swizzle.apply(offset) as isize * self.dtype.bytes() as isize)
    }
}

impl ErasedMatrix for Operand {
    #[inline]
    fn shape(&self) -> Shape {
        Shape { rows: self.rows.size, columns: self.columns.size, batch: self.batch.size }
    }

    #[inline]
    fn transpose(&mut self) {
        std::mem::swap(&mut self.rows, &mut self.columns);
    }
}

#[cold]
fn too_long(name: &str, layout: &dyn std::fmt::Display) -> Error {
    Error::Unsupported(format!(
        "{name} has the layout {layout}, but on this target a mode has at most {} indices",
        isize::MAX
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_give_the_offsets_of_the_layout() {
        let layout = layout!((3, 1, 2, (2, 4)):(5, 9, -40, (1, 100)));
        let mut axis = Axis::ONE;
        layout.for_each_leaf(|_, leaf| axis.push(leaf));
        for range in (0..48).flat_map(|start| (start..=48).map(move |end| start..end)) {
            let found =
                axis.runs(range.clone()).flat_map(|run| (0..run.indices.len() as i64).map(move |i| run.offset + 5 * i));
            assert!(found.eq(range.map(|index| layout.at(index))));
        }
    }
}
