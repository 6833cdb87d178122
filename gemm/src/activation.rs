//! The functions that a product can apply to each element of C.

/// A function that is applied to each element of C, after the bias and before the residual.
///
/// ```
/// use layout_gemm::{Activation, Gemm, View, ViewMut, layout};
///
/// let (x, mut y) = (View::new(&[1.0_f32, 2.0, 3.0, 4.0], layout!((2, 2):(2, 1)))?, [0.0_f32; 4]);
/// let bias = View::new(&[-10.0_f32, 1.0], layout!(2:1))?;
/// let layer = Gemm::new().bias(bias).activation(Activation::Relu).residual(x);
/// layer.run(x, x, ViewMut::new(&mut y, x.layout())?)?;
/// assert_eq!(y, [1.0, 13.0, 8.0, 27.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// `x`.
    #[default]
    Identity,
    /// `max(x, 0)`. NaN stays NaN.
    Relu,
    /// `x / 2 * (1 + erf(x / sqrt(2)))`, as in BERT and PyTorch's default.
    Gelu,
    /// `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`, as in GPT-2 and cuBLASLt.
    GeluTanh,
    /// `x / (1 + exp(-x))`.
    Silu,
}

#[cfg(test)]
impl Activation {
    /// The definition, which both targets are tested against.
    pub(crate) fn reference(self, x: f64) -> f64 {
        use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
        match self {
            Self::Identity => x,
            Self::Relu if x < 0.0 => 0.0,
            Self::Relu => x,
            Self::Gelu => x / 2.0 * libm::erfc(-x * FRAC_1_SQRT_2),
            Self::GeluTanh => x / (1.0 + (-2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).exp()),
            Self::Silu => x / (1.0 + (-x).exp()),
        }
    }
}
