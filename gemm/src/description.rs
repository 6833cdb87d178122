//! The description of a product, which both targets share.

use crate::family::Family;
use crate::options::TakesBeta;
use crate::{Activation, With};

/// The product `C = alpha * A * B + beta * C`, where A is M x K, B is K x N and C is M x N, and what is done to each
/// element before it is stored.
///
/// In full, `C = map(activation(alpha * A * B + beta * C + bias) + residual)`. All of that is computed in the type
/// that the product is summed in, and rounded once to C's element type. (A product of bytes into a C of
/// floating-point numbers is summed in `i32`, and the rest is computed in `f32`.) A product may also have
/// [scales](Self::a_scales), [a gate](Self::gated) and [groups](Self::grouped). On the CPU it may be of
/// [complex numbers](Self::complex_alpha), or compute only [a triangle](Self::triangle) of C.
///
/// The type parameters are those of the bias, the residual and the closure, where `()` stands for none, and a [`With`]
/// for the scales, the gate and the groups.
///
/// As in BLAS, C is not read if `beta` is 0, and A and B are not read if `alpha` is 0. To transpose an operand, give
/// its [`transposed`](crate::View::transposed) view.
///
/// A third mode makes an operand a batch, (rows, columns, batch). An operand other than C that has no such mode, or
/// one of size 1, is used for every product of the batch.
///
/// ```
/// use layout_gemm::{Gemm, View, ViewMut, layout};
///
/// let (data, mut c) = ([1.0, 2.0, 3.0, 4.0], [1.0_f64; 4]);
/// let a = View::new(&data, layout!((2, 2):(2, 1)))?;
/// Gemm::new().alpha(2.0).beta(-1.0).run(a, a.transposed(), ViewMut::new(&mut c, a.layout())?)?;
/// assert_eq!(c, [9.0, 21.0, 21.0, 49.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gemm<Bias = (), Residual = (), Map = (), Options = With> {
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
    pub(crate) bias: Bias,
    pub(crate) activation: Activation,
    pub(crate) residual: Residual,
    pub(crate) map: Map,
    pub(crate) options: Options,
    pub(crate) family: Family,
}

impl Default for Gemm {
    fn default() -> Self {
        Self::new()
    }
}

impl Gemm {
    /// `C = A * B`. See [`Gemm`] for an example.
    #[inline]
    pub const fn new() -> Self {
        Self {
            alpha: 1.0,
            beta: 0.0,
            bias: (),
            activation: Activation::Identity,
            residual: (),
            map: (),
            options: With::NOTHING,
            family: Family::PLAIN,
        }
    }
}

impl<Bias, Residual, Map, Options> Gemm<Bias, Residual, Map, Options> {
    /// Sets the factor of `A * B`. It is rounded to `f32` if C holds `f32`, `f16` or `bf16`. If C holds `i32`, a product
    /// refuses a factor that is not an `i32`.
    #[must_use]
    pub fn alpha(self, alpha: impl Into<f64>) -> Self {
        Self { alpha: alpha.into(), family: Family { imaginary_alpha: 0.0, ..self.family }, ..self }
    }

    /// Sets the factor of the old C. It is rounded or refused as [`alpha`](Self::alpha) is. A [gated](Self::gated) product
    /// has none.
    #[must_use]
    #[expect(private_bounds, reason = "the trait is there for its message")]
    pub fn beta(self, beta: impl Into<f64>) -> Self
    where
        Options: TakesBeta,
    {
        Self { beta: beta.into(), family: Family { imaginary_beta: 0.0, ..self.family }, ..self }
    }

    /// Sets the function that is applied after the bias. See [`Activation`] for an example.
    #[must_use]
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Sets a view that is added before the activation. See [`Activation`] for an example.
    ///
    /// With one mode it has an element for each column of C. With two or three it has C's shape, except that a mode of
    /// size 1 is repeated: M x 1 gives each row its own bias.
    #[must_use]
    pub fn bias<V>(self, bias: V) -> Gemm<V, Residual, Map, Options> {
        let Self { alpha, beta, activation, residual, map, options, family, .. } = self;
        Gemm { alpha, beta, bias, activation, residual, map, options, family }
    }

    /// Sets a view that is added after the activation. It is shaped as a [`bias`](Self::bias) may be.
    #[must_use]
    pub fn residual<V>(self, residual: V) -> Gemm<Bias, V, Map, Options> {
        let Self { alpha, beta, bias, activation, map, options, family, .. } = self;
        Gemm { alpha, beta, bias, activation, residual, map, options, family }
    }

    /// Sets a closure that is applied last, on the CPU only. It gets each element, in the type of the epilogue, and its
    /// row, column and place in the batch. It is called once for each element, from any thread and in any order.
    ///
    /// It replaces any [`epilogue`](Self::epilogue), which is the form of such a function that also runs on a GPU.
    ///
    /// ```
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let (a, mut c) = (View::new(&[1.0_f32, 2.0, 3.0, 4.0], layout!((2, 2):(2, 1)))?, [0.0_f32; 4]);
    /// let causal = Gemm::new().map(|x: f32, [row, column, _]| if column <= row { x } else { 0.0 });
    /// causal.run(a, a, ViewMut::new(&mut c, a.layout())?)?;
    /// assert_eq!(c, [7.0, 0.0, 15.0, 22.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn map<T, F: Fn(T, [usize; 3]) -> T + Sync>(self, map: F) -> Gemm<Bias, Residual, F, Options> {
        self.change_map(|_| map)
    }

    #[inline]
    pub(crate) fn change_map<New>(self, change: impl FnOnce(Map) -> New) -> Gemm<Bias, Residual, New, Options> {
        let Self { alpha, beta, bias, activation, residual, map, options, family } = self;
        Gemm { alpha, beta, bias, activation, residual, map: change(map), options, family }
    }
}
