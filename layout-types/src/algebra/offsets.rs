//! The iterator over a layout's offsets.

use core::iter::FusedIterator;

use crate::Layout;
use crate::values::walk::Walk;

/// A layout's offsets in the order of its indices, found by counting instead of dividing.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert!(layout!((2, 3):(3, 1)).offsets().eq([0, 3, 1, 4, 2, 5]));
/// ```
#[derive(Clone)]
pub struct Offsets<L: Layout>(Walk<L::Inner, i64>);

impl<L: Layout> Offsets<L> {
    #[inline]
    pub(crate) fn new(layout: L) -> Self {
        Self(Walk::new(layout.inner_modes(), layout.swizzle_offset()))
    }
}

impl<L: Layout> Iterator for Offsets<L> {
    type Item = i64;

    #[inline]
    fn next(&mut self) -> Option<i64> {
        self.0.next().map(|(_, offset)| L::swizzle_numbers().apply(offset))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }

    #[inline(always)]
    fn fold<B, F: FnMut(B, i64) -> B>(self, state: B, mut step: F) -> B {
        self.0.fold(state, |state, (_, offset)| step(state, L::swizzle_numbers().apply(offset)))
    }
}

impl<L: Layout> ExactSizeIterator for Offsets<L> {}
impl<L: Layout> FusedIterator for Offsets<L> {}
