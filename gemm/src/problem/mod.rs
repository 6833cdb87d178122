//! A product with its types erased, and its checks. Both targets use these, each with its own kind of matrix.

mod addend;
mod custom;
mod epilogue;
mod options;
mod shape;

pub(crate) use addend::{Erase, Memory};
#[cfg(feature = "cuda")]
pub(crate) use custom::OPERANDS;
pub(crate) use custom::{EraseOperands, Operands};
#[cfg(feature = "cuda")]
pub(crate) use epilogue::check_activation;
pub(crate) use epilogue::{BIAS, Epilogue, RESIDUAL};
pub(crate) use options::{
    A_SCALE, B_SCALE, Gate, HostEnds, Scaled, Suits, Unscaled, check_ends, check_gate, check_groups, check_scales,
};
pub(crate) use shape::{Shape, Sizes, wrong_rank};

use crate::Error;

/// A batch of matrices with its element type and its layout as values.
pub(crate) trait ErasedMatrix {
    fn shape(&self) -> Shape;

    /// Swaps the rows with the columns.
    fn transpose(&mut self);
}

/// `C = epilogue(A * B)`, where A is M x K and B is K x N.
///
/// `Factor` is the form in which the target keeps alpha and beta, and `Extras` is what only that target has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem<Matrix, Factor, Extras> {
    pub(crate) a: Matrix,
    pub(crate) b: Matrix,
    pub(crate) c: Matrix,
    pub(crate) epilogue: Epilogue<Matrix, Factor>,
    pub(crate) extras: Extras,
    /// Whether this is the transpose of what the caller asked for.
    pub(crate) is_transposed: bool,
}

impl<Matrix: ErasedMatrix, Factor, Extras> Problem<Matrix, Factor, Extras> {
    /// Checks that the shapes make a product, and that the bias and the residual can be added to C.
    #[inline]
    pub(crate) fn check_shapes(&self) -> Result<(), Error> {
        let c = self.c.shape();
        Sizes::of_product(self.a.shape(), self.b.shape(), c)?;
        self.epilogue.check_shapes(c, c)
    }

    /// The sizes of a problem whose shapes are checked.
    #[inline]
    pub(crate) fn sizes(&self) -> Sizes {
        let c = self.c.shape();
        Sizes { m: c.rows, n: c.columns, k: self.a.shape().columns, batch: c.batch }
    }

    /// Makes this the product of the transposes, `C' = B' * A'`, which writes the same elements. `extras` is left as it is.
    pub(crate) fn transpose(&mut self) {
        std::mem::swap(&mut self.a, &mut self.b);
        self.operands_mut().for_each(Matrix::transpose);
        self.is_transposed = !self.is_transposed;
    }

    /// A, B, C and the addends.
    #[inline]
    pub(crate) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        let addends = [&mut self.epilogue.bias, &mut self.epilogue.residual].into_iter().flatten();
        [&mut self.a, &mut self.b, &mut self.c].into_iter().chain(addends)
    }
}
