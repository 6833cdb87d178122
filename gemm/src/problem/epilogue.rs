//! What becomes of the accumulators of `A * B` before they are stored in C.

use layout_kernel::Dtype;

use super::{Erase, ErasedMatrix, Memory, Shape};
use crate::factors::Factors;
use crate::{Activation, Complex, Error, Gemm};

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
    /// The epilogue of a real product into all of C, if its arithmetic is defined in the type `accumulator`. Shapes are not
    /// checked yet.
    ///
    /// `convert` turns alpha and beta into the form in which the target keeps them.
    #[cfg(feature = "cuda")]
    #[inline(always)]
    pub(crate) fn erased_epilogue<M: Memory, Factor>(
        &self,
        accumulator: Dtype,
        convert: impl Fn(f64) -> Factor,
    ) -> Result<Epilogue<M::Matrix<'_>, Factor>, Error>
    where
        Bias: Erase<M>,
        Residual: Erase<M>,
    {
        self.refuse_triangle("a product on the GPU")?;
        self.check_real(accumulator)?;
        self.erase_epilogue::<M, Factor>(|factor| convert(factor.re))
    }

    /// `product` names what cannot compute only a triangle of C.
    pub(crate) fn refuse_triangle(&self, product: &str) -> Result<(), Error> {
        let Some(triangle) = self.family.triangle else { return Ok(()) };
        Err(Error::Unsupported(format!(
            "{product} computes all of C, but this description has `Triangle::{triangle:?}`: use `run` on the CPU"
        )))
    }

    /// Checks that the epilogue's arithmetic is defined in the real type `accumulator`.
    #[inline(always)]
    pub(crate) fn check_real(&self, accumulator: Dtype) -> Result<(), Error> {
        if !self.family.has_real_factors() {
            return Err(not_real(self.factors()));
        }
        if accumulator == Dtype::I32 {
            check_integer_factor("alpha", self.alpha)?;
            check_integer_factor("beta", self.beta)?;
        }
        check_activation(self.activation, accumulator)
    }

    /// Checks that the epilogue's arithmetic is defined on complex numbers.
    #[inline(always)]
    pub(crate) fn check_complex(&self) -> Result<(), Error> {
        match self.activation {
            Activation::Identity => Ok(()),
            other => Err(Error::Unsupported(format!("{other:?} is not defined on complex numbers: use `map`"))),
        }
    }

    #[inline(always)]
    pub(crate) fn factors(&self) -> Factors<Complex<f64>> {
        Factors {
            alpha: Complex::new(self.alpha, self.family.imaginary_alpha),
            beta: Complex::new(self.beta, self.family.imaginary_beta),
        }
    }

    /// The epilogue, with no check of its arithmetic or of its shapes.
    #[inline(always)]
    pub(crate) fn erase_epilogue<M: Memory, Factor>(
        &self,
        convert: impl Fn(Complex<f64>) -> Factor,
    ) -> Result<Epilogue<M::Matrix<'_>, Factor>, Error>
    where
        Bias: Erase<M>,
        Residual: Erase<M>,
    {
        let Factors { alpha, beta } = self.factors();
        Ok(Epilogue {
            alpha: convert(alpha),
            beta: convert(beta),
            bias: self.bias.erase(BIAS)?,
            activation: self.activation,
            residual: self.residual.erase(RESIDUAL)?,
        })
    }
}

#[cold]
fn not_real(Factors { alpha, beta }: Factors<Complex<f64>>) -> Error {
    let (name, factor) = if alpha.im == 0.0 { ("beta", beta) } else { ("alpha", alpha) };
    Error::Unsupported(format!("{name} is {factor}, but a product of real numbers needs one that is real"))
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

#[cfg(all(test, feature = "cuda"))]
mod tests {
    use super::*;
    use crate::Triangle;

    struct NoMemory;

    impl Memory for NoMemory {
        type Matrix<'a> = ();
    }

    #[test]
    fn the_gpu_refuses_a_triangle_and_a_complex_factor() {
        let refusal =
            |gemm: Gemm| gemm.erased_epilogue::<NoMemory, f64>(Dtype::F32, f64::from).unwrap_err().to_string();
        assert!(refusal(Gemm::new().triangle(Triangle::Upper)).contains("the GPU computes all of C"));
        assert!(refusal(Gemm::new().complex_alpha(Complex::new(1, -2))).contains("alpha is 1-2i"));
    }
}
