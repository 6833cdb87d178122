//! A product with its types erased.

#![allow(unsafe_code)]

use layout_types::prelude::*;

use super::kernels::Kernel;
use super::operand::Operand;
use crate::Activation;
use crate::product::Matrix;

/// Applies the user's closure to consecutive elements of C. It gets the (row, column, batch) of the first, and the
/// mode that they run along.
pub(super) type MapLine<'a, T> = &'a (dyn Fn(&mut [T], [usize; 3], usize) + Sync);

/// Operands whose shapes make a product, and what to do with it.
///
/// A function that takes a problem needs this promise: its operands were made from views that are still borrowed, C's
/// exclusively, and all their element types are summed in `T`.
pub(crate) struct Problem<'a, T> {
    pub(super) a: Operand,
    pub(super) b: Operand,
    pub(super) c: Operand,
    pub(super) alpha: T,
    pub(super) beta: T,
    pub(super) bias: Option<Operand>,
    pub(super) activation: Activation,
    pub(super) residual: Option<Operand>,
    pub(super) map: Option<MapLine<'a, T>>,
    /// Whether this is the transpose of what the user asked for.
    pub(super) is_transposed: bool,
}

// SAFETY: the pointers stand for views of plain numbers, and threads write only their own parts of C.
unsafe impl<T: Sync> Sync for Problem<'_, T> {}

impl<T> Problem<'_, T> {
    /// M, N and K.
    pub(super) fn sizes(&self) -> [usize; 3] {
        [self.c.rows.size, self.c.columns.size, self.a.columns.size]
    }

    pub(super) fn has_epilogue(&self) -> bool {
        self.bias.is_some() || self.activation != Activation::Identity || self.residual.is_some() || self.map.is_some()
    }

    /// The address of an element of B, which for packed bytes starts a word.
    #[inline]
    pub(super) fn start_of_b(&self, kernel: &Kernel<T>, [step, column, batch]: [usize; 3]) -> *const u8 {
        if self.b.is_in_words() {
            return self.b.address::<T>(self.b.rows.offset(kernel.words(step)) + self.b.columns.offset(column)).cast();
        }
        self.b.element([step, column, batch])
    }

    /// `C' = B' * A'` writes the same elements.
    pub(super) fn transpose(&mut self) {
        std::mem::swap(&mut self.a, &mut self.b);
        let addends = [&mut self.bias, &mut self.residual].into_iter().flatten();
        [&mut self.a, &mut self.b, &mut self.c].into_iter().chain(addends).for_each(Operand::transpose);
        self.is_transposed = !self.is_transposed;
    }
}

#[inline(always)]
pub(super) fn matrix([rows, columns]: [usize; 2], [down, across]: [i64; 2]) -> Matrix {
    layout!(({rows}, {columns}):({down}, {across}))
}
