//! Going through a layout's indices in order, by counting instead of dividing.

use super::structure::{Strided, to_usize};
use crate::Stride;
use crate::type_level::operand::Describe;

/// What strides add up to: an offset, a coordinate, or `()` if only the counters matter.
pub trait Position: Copy {
    /// Moves by `distance`, along the coordinate that a stride of the type `Step` names.
    fn step<Step: Stride>(&mut self, distance: i64);
}

impl Position for () {
    #[inline(always)]
    fn step<Step: Stride>(&mut self, _: i64) {}
}

impl Position for i64 {
    #[inline(always)]
    fn step<Step: Stride>(&mut self, distance: i64) {
        *self += distance;
    }
}

impl<const N: usize> Position for [i64; N] {
    #[inline(always)]
    fn step<Step: Stride>(&mut self, distance: i64) {
        self[Step::AXIS] = self[Step::AXIS].wrapping_add(distance);
    }
}

/// For each index, its coordinate with one integer for each leaf, and its position.
#[derive(Clone)]
pub(crate) struct Walk<L: Strided, P> {
    modes: L,
    counter: L::Counter,
    position: P,
    left: usize,
}

impl<L: Strided, P: Position> Walk<L, P> {
    /// `start` is the position of index 0.
    #[inline(always)]
    pub(crate) fn new(modes: L, start: P) -> Self {
        Self { modes, counter: L::Counter::ZEROED.value, position: start, left: to_usize(modes.count()) }
    }
}

impl<L: Strided, P: Position> Iterator for Walk<L, P> {
    type Item = (L::Counter, P);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let item = (self.counter, self.position);
        self.modes.advance(&mut self.counter, &mut self.position);
        Some(item)
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    /// From the first index, this is one plain loop for each leaf, which the compiler can unroll and vectorise.
    #[inline(always)]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut state: B, mut step: F) -> B {
        if self.left > 0 && self.left == to_usize(self.modes.count()) {
            return self.modes.fold_walk(self.position, state, &mut |state, at, position| step(state, (at, position)));
        }
        for item in &mut self {
            state = step(state, item);
        }
        state
    }
}

impl<L: Strided, P: Position> ExactSizeIterator for Walk<L, P> {}
