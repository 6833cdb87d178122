//! Products whose shapes are types: no packing, no allocation, and loops that the compiler unrolls.

use layout_kernel::simd::raw::{self, Epilogue, Vectors};
use layout_kernel::simd::{Lane, Present};
use layout_types::prelude::*;

use crate::activate::Activate;
use crate::build_checks::{check_product, extents, is_static_matrix};
use crate::factors::Factors;
use crate::{Activation, Gemm};

/// An element type of [`Gemm::run_static`]: `f32` or `f64`. This trait is sealed.
///
/// ```
/// use layout_gemm::{Float, Gemm, View, ViewMut, layout};
///
/// fn square<T: Float>(matrix: [T; 4]) -> [T; 4] {
///     let (a, mut c) = (View::new(&matrix, layout!((2, 2):(2, 1))).unwrap(), matrix);
///     Gemm::new().run_static(a, a, ViewMut::new(&mut c, a.layout()).unwrap());
///     c
/// }
/// assert_eq!(square([1.0_f32, 2.0, 3.0, 4.0]), [7.0, 10.0, 15.0, 22.0]);
/// ```
#[diagnostic::on_unimplemented(message = "a static product cannot multiply `{Self}`", note = "use `f32` or `f64`")]
#[expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]
pub trait Float: Copy + Sealed {}

pub(crate) trait Sealed: Activate + Lane {}

impl Float for f32 {}
impl Sealed for f32 {}
impl Float for f64 {}
impl Sealed for f64 {}

type Multiply<T, A, B, C> = fn(&Gemm, View<'_, T, A>, View<'_, T, B>, ViewMut<'_, T, C>);

impl Gemm {
    /// Computes a product whose shapes are static, on the calling thread. A small one compiles to straight-line code.
    ///
    /// It never allocates, and works without `std`. Strides may be run-time integers. Shapes that do not make a
    /// product fail the build. With `std`, it panics if the variable `LAYOUT_ISA` is wrong. It also panics, with C
    /// untouched, if the description has a [`triangle`](Self::triangle) or a factor with an imaginary part.
    ///
    /// ```
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let (a, b, mut c) = ([1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], [1.0, 0.0, 1.0], [0.0; 2]);
    /// let (a, b) = (View::new(&a, layout!((2, 3):(3, 1)))?, View::new(&b, layout!((3, 1):(1, 1)))?);
    /// Gemm::new().run_static(a, b, ViewMut::new(&mut c, layout!((2, 1):(1, 1)))?);
    /// assert_eq!(c, [4.0, 10.0]);
    /// # Ok::<(), layout_gemm::layout_types::Error>(())
    /// ```
    ///
    /// ```compile_fail,E0080
    /// # use layout_gemm::{Gemm, View, ViewMut, layout};
    /// let (a, mut c) = (View::new(&[0.0_f32; 6], layout!((2, 3):(3, 1))).unwrap(), [0.0; 6]);
    /// Gemm::new().run_static(a, a, ViewMut::new(&mut c, a.layout()).unwrap());
    /// ```
    #[inline(always)]
    pub fn run_static<T: Float, A: Layout, B: Layout, C: Layout>(
        &self,
        a: View<'_, T, A>,
        b: View<'_, T, B>,
        c: ViewMut<'_, T, C>,
    ) {
        check_at_build!(check_product::<A, B, C>());
        assert!(self.family.triangle.is_none(), "a static product computes all of C: use `run` for a triangle");
        assert!(self.family.has_real_factors(), "a static product is of real numbers, but alpha or beta is complex");
        // Even behind an `if const`, the kernel of a refused product would be instantiated and add errors of its own.
        let multiply: Multiply<T, A, B, C> = const {
            if is_static_matrix::<A>() && is_static_matrix::<B>() && is_static_matrix::<C>() {
                Self::multiply_static
            } else {
                |_, _, _, _| {}
            }
        };
        multiply(self, a, b, c);
    }

    /// The shapes must have been checked.
    #[inline(always)]
    fn multiply_static<T: Float, A: Layout, B: Layout, C: Layout>(
        &self,
        a: View<'_, T, A>,
        b: View<'_, T, B>,
        c: ViewMut<'_, T, C>,
    ) {
        let [_, k] = const { extents::<A>() };
        let factors = Factors::rounded(self.alpha, self.beta);
        let b = b.transposed();
        // The plain product gets code of its own, with nothing to test or to scale.
        if factors == Factors::PLAIN && self.activation == Activation::Identity {
            raw::multiply(Present::chosen(), a, b, c, Plain);
        } else {
            // With no terms, an infinite `alpha` must not turn the zeros into NaN.
            let factors = if k == 0 { Factors { alpha: T::ONE, ..factors } } else { factors };
            raw::multiply(Present::chosen(), a, b, c, Scaled { factors, activation: self.activation });
        }
    }
}

/// `C = A * B`.
#[derive(Clone, Copy)]
struct Plain;

impl<T: Activate> Epilogue<T> for Plain {
    #[inline(always)]
    fn update<R: Vectors<T>>(self, _: R, accumulator: R::Vector, _: impl FnOnce() -> R::Vector) -> R::Vector {
        accumulator
    }
}

/// `C = activation(alpha * A * B + beta * C)`.
#[derive(Clone, Copy)]
struct Scaled<T> {
    factors: Factors<T>,
    activation: Activation,
}

impl<T: Activate> Epilogue<T> for Scaled<T> {
    #[inline(always)]
    fn needs_product(self) -> bool {
        self.factors.alpha != T::ZERO
    }

    #[inline(always)]
    fn update<R: Vectors<T>>(self, simd: R, accumulator: R::Vector, load_c: impl FnOnce() -> R::Vector) -> R::Vector {
        self.factors.update(simd, accumulator, load_c)
    }

    #[inline(always)]
    fn finish(self, simd: impl raw::Simd, mut c: ViewMut<'_, T, impl Layout>) {
        if self.activation != Activation::Identity {
            for element in c.iter_mut() {
                T::activate(simd, core::slice::from_mut(element), self.activation);
            }
        }
    }
}
