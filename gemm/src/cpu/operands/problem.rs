//! A product with its types erased.

#![allow(unsafe_code)]

use layout_types::prelude::*;

use super::operand::Operand;
use crate::Activation;
use crate::product::Matrix;

/// Applies the user's closure to consecutive elements of C. It gets the (row, column, batch) of the first, and the
/// mode that they run along.
pub(crate) type MapLine<'a, T> = &'a (dyn Fn(&mut [T], [usize; 3], usize) + Sync);

/// Operands whose shapes make a product, and what to do with it.
///
/// A function that takes a problem needs this promise: its operands were made from views that are still borrowed, C's
/// exclusively, and all their element types are summed in `T`.
pub(crate) struct Problem<'a, T> {
    pub(crate) a: Operand,
    pub(crate) b: Operand,
    pub(crate) c: Operand,
    pub(crate) alpha: T,
    pub(crate) beta: T,
    pub(crate) bias: Option<Operand>,
    pub(crate) activation: Activation,
    pub(crate) residual: Option<Operand>,
    pub(crate) map: Option<MapLine<'a, T>>,
    /// Whether this is the transpose of what the user asked for.
    pub(crate) is_transposed: bool,
}

// SAFETY: the pointers stand for views of plain numbers, and threads write only their own parts of C.
unsafe impl<T: Sync> Sync for Problem<'_, T> {}

impl<T> Problem<'_, T> {
    /// M, N and K.
    pub(crate) fn sizes(&self) -> [usize; 3] {
        [self.c.rows.size, self.c.columns.size, self.a.columns.size]
    }

    pub(crate) fn has_epilogue(&self) -> bool {
        self.bias.is_some() || self.activation != Activation::Identity || self.residual.is_some() || self.map.is_some()
    }

    /// `C' = B' * A'` writes the same elements.
    pub(crate) fn transpose(&mut self) {
        std::mem::swap(&mut self.a, &mut self.b);
        let addends = [&mut self.bias, &mut self.residual].into_iter().flatten();
        [&mut self.a, &mut self.b, &mut self.c].into_iter().chain(addends).for_each(Operand::transpose);
        self.is_transposed = !self.is_transposed;
    }
}

#[inline(always)]
pub(crate) fn matrix([rows, columns]: [usize; 2], [down, across]: [i64; 2]) -> Matrix {
    layout!(({rows}, {columns}):({down}, {across}))
}
