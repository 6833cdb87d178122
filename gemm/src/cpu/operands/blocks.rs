//! Jobs, cache blocks and strips, as a divide of the indices that they cut.
//!
//! It is the indices that are divided, and not the operands' layouts, because a block may cut a nested mode anywhere.

use std::ops::Range;

use layout_types::prelude::*;
use layout_types::results::LogicalDivide;

/// A range of indices, cut into blocks of one size. The last block is clipped to the range.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    first: usize,
    len: usize,
    /// (index in a block, block)
    divided: LogicalDivide<Indices, Indices>,
}

type Indices = Layout!(?:1);

impl Blocks {
    /// `indices` must not be empty.
    #[inline]
    pub(crate) fn new(indices: &Range<usize>, size: usize) -> Self {
        let len = indices.len();
        Self { first: indices.start, len, divided: layout!({len}:1).logical_divide(layout!({size}:1)) }
    }

    #[inline]
    pub(crate) fn count(self) -> usize {
        let [_, blocks] = self.divided.extents();
        blocks
    }

    #[inline]
    pub(crate) fn get(self, block: usize) -> Range<usize> {
        let start = |block: usize| self.first + self.len.min(self.divided.at((0, block)) as usize);
        start(block)..start(block + 1)
    }

    #[inline]
    pub(crate) fn iter(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count()).map(move |block| self.get(block))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_chunks() {
        for (len, size) in (1..20).flat_map(|len| (1..25).map(move |size| (len, size))) {
            let indices = Vec::from_iter(7..7 + len);
            assert!(
                Blocks::new(&(7..7 + len), size).iter().map(Vec::from_iter).eq(indices.chunks(size)),
                "{len} by {size}"
            );
        }
    }
}
