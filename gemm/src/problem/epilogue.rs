//! What becomes of the accumulators of `A * B` before they are stored in C.

use layout_kernel::Dtype;

use super::{Erase, ErasedMatrix, Memory, Shape};
use crate::{Activation, Error, Gemm};

/// The names of the addends in messages.
pub(crate) const BIAS: &str = "the bias";
pub(crate) const RESIDUAL: &str = "the residual";

/// `C = activation(alpha * A * B + beta * C + bias) + residual`: a [`Gemm`] with its types erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Epilogue<Matrix, Factor> {
    pub(crate) alpha: Factor,
    pub(crate) beta: Factor,
    pub(crate) bias: Option<Matrix>,
    pub(crate) activation: Activation,
    pub(crate) residual: Option<Matrix>,
}

impl<Bias, Residual, Map, Options> Gemm<Bias, Residual, Map, Options> {
    /// The epilogue, if its arithmetic is defined in the type `accumulator`. Shapes are not checked yet.
    ///
    /// `convert` turns alpha and beta into the form in which the target keeps them.
    #[inline(always)]
    pub(crate) fn epilogue<M: Memory, Factor>(
        &self,
        accumulator: Dtype,
        convert: impl Fn(f64) -> Factor,
    ) -> Result<Epilogue<M::Matrix<'_>, Factor>, Error>
    where
        Bias: Erase<M>,
        Residual: Erase<M>,
    {
        if accumulator == Dtype::I32 {
            check_integer_factor("alpha", self.alpha)?;
            check_integer_factor("beta", self.beta)?;
        }
        check_activation(self.activation, accumulator)?;
        Ok(Epilogue {
            alpha: convert(self.alpha),
            beta: convert(self.beta),
            bias: self.bias.erase(BIAS)?,
            activation: self.activation,
            residual: self.residual.erase(RESIDUAL)?,
        })
    }
}

fn check_integer_factor(name: &str, factor: f64) -> Result<(), Error> {
    if f64::from(factor as i32) == factor {
        return Ok(());
    }
    Err(Error::Unsupported(format!("{name} is {factor}, but a product of integers needs one that is an i32")))
}

/// Checks that the activation is defined in the type `accumulator`.
#[inline]
pub(crate) fn check_activation(activation: Activation, accumulator: Dtype) -> Result<(), Error> {
    if accumulator != Dtype::I32 || matches!(activation, Activation::Identity | Activation::Relu) {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "{activation:?} is not defined on integers: it needs a C of floating-point numbers"
    )))
}

impl<Matrix: ErasedMatrix, Factor> Epilogue<Matrix, Factor> {
    /// Whether there is nothing but alpha and beta.
    #[inline]
    pub(crate) fn is_linear(&self) -> bool {
        self.bias.is_none() && self.activation == Activation::Identity && self.residual.is_none()
    }

    /// Checks that the bias can be added to `A * B`, and the residual to C. `A * B` has C's shape unless B is gated.
    #[inline]
    pub(crate) fn check_shapes(&self, product: Shape, c: Shape) -> Result<(), Error> {
        if let Some(bias) = &self.bias {
            bias.shape().check_addend(BIAS, if product == c { "C" } else { "A * B" }, product)?;
        }
        if let Some(residual) = &self.residual {
            residual.shape().check_addend(RESIDUAL, "C", c)?;
        }
        Ok(())
    }
}
