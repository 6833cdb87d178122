//! Scales, a gate and groups, as parts of a description.

use crate::Gemm;

/// The scales, the gate and the groups of a [`Gemm`], which are its last type parameter. `()` stands for none.
///
/// Only a program that names the type of such a description needs this one.
///
/// ```
/// use layout_gemm::{Gated, Gemm, With};
///
/// let experts: Gemm<(), (), (), With<(), (), Gated, Vec<u32>>> = Gemm::new().gated().grouped(vec![3, 8]);
/// ```
#[derive(Clone, Debug)]
pub struct With<AScales = (), BScales = (), Gate = (), Groups = ()> {
    pub(crate) a_scales: AScales,
    pub(crate) b_scales: BScales,
    pub(crate) gate: Gate,
    pub(crate) groups: Groups,
}

impl With {
    pub(crate) const NOTHING: Self = Self { a_scales: (), b_scales: (), gate: (), groups: () };
}

/// The gate of a description that is [`gated`](Gemm::gated). See [`With`] for an example.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Gated;

/// The options of a product that may read the old C.
#[diagnostic::on_unimplemented(
    message = "a gated product has no `beta`",
    label = "this description is gated",
    note = "to add the old C, give a copy of it as the `residual`"
)]
pub(crate) trait TakesBeta {}

#[diagnostic::do_not_recommend]
impl<AScales, BScales, Groups> TakesBeta for With<AScales, BScales, (), Groups> {}

impl<Bias, Residual, Map, AScales, BScales, Gate, Groups>
    Gemm<Bias, Residual, Map, With<AScales, BScales, Gate, Groups>>
{
    /// Sets a view of `f32` that multiplies A, as a quantised A needs. C must hold floating-point numbers.
    ///
    /// With one mode it has a scale for each row of A, or one in all. With three it is (M, 1, batch), so that each
    /// product of a batch, or each group, has its own. A mode of size 1 is repeated. On a GPU, FP8 may also have a scale
    /// for each block of 128 along K.
    ///
    /// ```
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let (bytes, mut c) = (View::new(&[1_i8, 2, 3, 4], layout!((2, 2):(2, 1)))?, [0.0_f32; 4]);
    /// let per_row = View::new(&[0.5_f32, 2.0], layout!(2:1))?;
    /// let per_tensor = View::new(&[10.0_f32], layout!(1:0))?;
    /// Gemm::new().a_scales(per_row).b_scales(per_tensor).run(bytes, bytes, ViewMut::new(&mut c, bytes.layout())?)?;
    /// assert_eq!(c, [35.0, 50.0, 300.0, 440.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn a_scales<V>(self, a_scales: V) -> Gemm<Bias, Residual, Map, With<V, BScales, Gate, Groups>> {
        self.map_options(|With { b_scales, gate, groups, .. }| With { a_scales, b_scales, gate, groups })
    }

    /// Sets a view of `f32` that multiplies B. It is as [`a_scales`](Self::a_scales), with a scale for each column of B:
    /// three modes are (1, N, batch).
    #[must_use]
    pub fn b_scales<V>(self, b_scales: V) -> Gemm<Bias, Residual, Map, With<AScales, V, Gate, Groups>> {
        self.map_options(|With { a_scales, gate, groups, .. }| With { a_scales, b_scales, gate, groups })
    }

    /// Takes B as N columns of gates and then N of values. C has N columns, of `activation(gate) * value`. With
    /// [`Activation::Silu`](crate::Activation::Silu) that is SwiGLU.
    ///
    /// The bias and B's scales have 2N columns, and the residual N. A gated product has no `beta`: setting it afterwards
    /// fails the build, and one that was set before is refused when the product is run.
    ///
    /// ```
    /// use layout_gemm::{Activation, Gemm, View, ViewMut, layout};
    ///
    /// let (x, mut y) = (View::new(&[2.0_f32], layout!((1, 1):(1, 1)))?, [0.0_f32; 2]);
    /// let gates_and_values = View::new(&[1.0_f32, -1.0, 10.0, 20.0], layout!((1, 4):(4, 1)))?;
    /// let layer = Gemm::new().gated().activation(Activation::Relu);
    /// layer.run(x, gates_and_values, ViewMut::new(&mut y, layout!((1, 2):(2, 1)))?)?;
    /// assert_eq!(y, [40.0, 0.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    #[doc(alias = "swiglu", alias = "glu")]
    pub fn gated(self) -> Gemm<Bias, Residual, Map, With<AScales, BScales, Gated, Groups>> {
        self.map_options(|With { a_scales, b_scales, groups, .. }| With { a_scales, b_scales, gate: Gated, groups })
    }

    /// Divides the rows of A and C into groups, each of which is multiplied by its own matrix of the batch B.
    ///
    /// `ends` holds the row after each group's last, as `u32`. For matrices in host memory it is a slice, an array or a
    /// `Vec`. For those in device memory it is a `CudaView` or a `CudaSlice`. A group may be empty, and the rows of C past
    /// the last end are left as they are.
    ///
    /// The group is the place in the batch for the scales, the bias, the residual and the closure too.
    ///
    /// ```
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let (tokens, mut c) = (View::new(&[1.0_f32, 2.0, 3.0], layout!((3, 1):(1, 1)))?, [0.0_f32; 3]);
    /// let experts = View::new(&[10.0_f32, 100.0], layout!((1, 1, 2):(1, 1, 1)))?;
    /// Gemm::new().grouped([1, 3]).run(tokens, experts, ViewMut::new(&mut c, tokens.layout())?)?;
    /// assert_eq!(c, [10.0, 200.0, 300.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    #[doc(alias = "moe", alias = "experts")]
    pub fn grouped<E>(self, ends: E) -> Gemm<Bias, Residual, Map, With<AScales, BScales, Gate, E>> {
        self.map_options(|With { a_scales, b_scales, gate, .. }| With { a_scales, b_scales, gate, groups: ends })
    }
}

impl<Bias, Residual, Map, Options> Gemm<Bias, Residual, Map, Options> {
    pub(crate) fn map_options<New>(self, change: impl FnOnce(Options) -> New) -> Gemm<Bias, Residual, Map, New> {
        let Self { alpha, beta, bias, activation, residual, map, options, family } = self;
        Gemm { alpha, beta, bias, activation, residual, map, options: change(options), family }
    }
}
