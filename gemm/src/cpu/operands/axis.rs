//! One mode of an operand, as values.

use std::ops::Range;

use layout_core::__private::Flat;
use layout_types::prelude::*;
use layout_types::{DynSwizzle, Leaf};

/// A shorter run of consecutive elements is not worth a vector.
pub(crate) const SHORTEST_VECTOR_RUN: usize = 8;

/// The rows, the columns or the batch of an operand: one mode of its layout, coalesced.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    /// The number of indices. The leaves of packed weights count padding and words instead.
    pub(crate) size: usize,
    pub(crate) first: Leaf,
    /// All the leaves if there are several, and otherwise empty, so that a flat mode allocates nothing.
    nested: Vec<Leaf>,
}

/// Indices of an axis that lie along its first leaf, so that their offsets are evenly spaced.
pub(crate) struct Run {
    /// Counted from the start of the range that was asked for.
    pub(crate) indices: Range<usize>,
    /// The offset of the first index.
    pub(crate) offset: i64,
}

impl Axis {
    /// `1:0`.
    pub(super) const ONE: Self = Self { size: 1, first: Leaf { extent: 1, stride: 0 }, nested: Vec::new() };

    /// All of a layout as one mode.
    #[inline]
    pub(crate) fn new(layout: impl Layout) -> Self {
        let mut axis = Self::ONE;
        layout.for_each_leaf(|_, leaf| axis.push(leaf));
        axis
    }

    /// Appends a leaf, and coalesces it with the last one if it can. The size saturates.
    #[inline]
    pub(crate) fn push(&mut self, leaf: Leaf) {
        let is_countable = isize::try_from(leaf.extent).is_ok();
        self.size = self.size.saturating_mul(if is_countable { leaf.extent as usize } else { usize::MAX });
        if self.size == 0 {
            return;
        }
        let last = self.nested.last_mut().unwrap_or(&mut self.first);
        match Flat::coalesce_pair(*last, leaf) {
            Some(coalesced) => *last = coalesced,
            None => self.nest(leaf),
        }
    }

    fn nest(&mut self, leaf: Leaf) {
        if self.nested.is_empty() {
            self.nested.push(self.first);
        }
        self.nested.push(leaf);
    }

    /// The leaves after the first.
    #[inline]
    pub(crate) fn outer_leaves(&self) -> &[Leaf] {
        self.nested.get(1..).unwrap_or_default()
    }

    /// The distance between neighbouring indices, unless the mode is nested. A single index counts as consecutive.
    #[inline]
    pub(crate) fn stride(&self) -> Option<i64> {
        self.nested.is_empty().then_some(if self.size == 1 { 1 } else { self.first.stride })
    }

    /// Whether the elements are all consecutive, or come in consecutive runs that are worth a vector.
    #[inline]
    pub(crate) fn has_vector_runs(&self) -> bool {
        self.stride() == Some(1) || (self.first.stride == 1 && self.first.extent >= SHORTEST_VECTOR_RUN as i64)
    }

    #[inline]
    pub(crate) fn offset(&self, index: usize) -> i64 {
        if self.nested.is_empty() { index as i64 * self.first.stride } else { self.nested_offset(index) }
    }

    #[inline(never)]
    fn nested_offset(&self, index: usize) -> i64 {
        let mode = Flat { leaves: &self.nested, swizzle: DynSwizzle::NONE, offset: 0 };
        mode.at(index as i64).expect("the offsets of a view fit in 64 bits")
    }

    /// Cuts `range` wherever the first leaf wraps round.
    ///
    /// From one run to the next it adds the second leaf's stride. It evaluates the layout, which takes divisions, only
    /// where that leaf wraps round too.
    #[inline(always)]
    pub(crate) fn runs(&self, range: Range<usize>) -> impl Iterator<Item = Run> {
        let len = range.len();
        let run_len = self.first.extent as usize;
        let mut done = 0;
        // The offset at which the current pass along the first leaf starts.
        let mut base = 0;
        let mut runs_until_wrap = 0;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if done == len {
                    return None;
                }
                let Some(second) = self.nested.get(1) else {
                    done = len;
                    return Some(Run { indices: 0..len, offset: range.start as i64 * self.first.stride });
                };
                let mut skipped = 0;
                if runs_until_wrap == 0 {
                    let index = range.start + done;
                    skipped = index % run_len;
                    base = self.nested_offset(index - skipped);
                    runs_until_wrap = second.extent - (index / run_len) as i64 % second.extent;
                } else {
                    base += second.stride;
                }
                let indices = done..len.min(done + run_len - skipped);
                done = indices.end;
                runs_until_wrap -= 1;
                Some(Run { indices, offset: base + skipped as i64 * self.first.stride })
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_is_the_coalesced_layout() {
        let leaves = || (1..4).flat_map(|extent| [-2, 0, 1, 2, 6].map(|stride| (extent, stride)));
        for ((a, x), (b, y)) in leaves().flat_map(|first| leaves().map(move |second| (first, second))) {
            for (c, z) in leaves() {
                let layout = layout!(({a}, {b}, {c}):({x}, {y}, {z}));
                let axis = Axis::new(layout);
                let coalesced = layout.to_dyn().coalesce().unwrap();
                assert_eq!([&[axis.first], axis.outer_leaves()].concat(), coalesced.leaves().unwrap(), "{layout}");
                assert!((0..axis.size).map(|index| axis.offset(index)).eq(layout.offsets()), "{layout}");
            }
        }
    }

    #[test]
    fn runs_give_the_offsets_of_the_layout() {
        let layout = layout!((3, 1, 2, (2, 4)):(5, 9, -40, (1, 100)));
        let axis = Axis::new(layout);
        for range in (0..48).flat_map(|start| (start..=48).map(move |end| start..end)) {
            let found =
                axis.runs(range.clone()).flat_map(|run| (0..run.indices.len() as i64).map(move |i| run.offset + 5 * i));
            assert!(found.eq(range.map(|index| layout.at(index))));
        }
    }
}
