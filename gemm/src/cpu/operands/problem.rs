//! The shared [`Problem`](crate::problem::Problem), with the operands of the CPU.

#![allow(unsafe_code)]

use layout_types::prelude::*;

use super::operand::Operand;
use crate::product::Matrix;

/// Applies the user's closure to consecutive elements of C. It gets the (row, column, batch) of the first, and the
/// mode that they run along.
pub(crate) type MapLine<'a, T> = &'a (dyn Fn(&mut [T], [usize; 3], usize) + Sync);

/// Operands whose shapes make a product, and what to do with it.
///
/// A function that takes a problem needs this promise: its operands were made from views that are still borrowed, C's
/// exclusively, and all their element types are summed in `T`.
pub(crate) type Problem<'a, T> = crate::problem::Problem<Operand, T, Extras<'a, T>>;

/// What only a product on the CPU has.
pub(crate) struct Extras<'a, T> {
    pub(crate) map: Option<MapLine<'a, T>>,
}

// SAFETY: the pointers stand for views of plain numbers, and threads write only their own parts of C.
unsafe impl<T: Sync> Sync for Problem<'_, T> {}

impl<T> Problem<'_, T> {
    /// Whether more than alpha and beta is applied to the accumulators.
    pub(crate) fn has_epilogue(&self) -> bool {
        !self.epilogue.is_linear() || self.extras.map.is_some()
    }
}

#[inline(always)]
pub(crate) fn matrix([rows, columns]: [usize; 2], [down, across]: [i64; 2]) -> Matrix {
    layout!(({rows}, {columns}):({down}, {across}))
}
