//! The rest of GEMM's family, as parts of a description: complex factors, conjugation, and a triangular C.

use crate::options::TakesBeta;
use crate::{Complex, Gemm, Triangle};

/// What a description has beyond a real product into all of C.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Family {
    pub(crate) imaginary_alpha: f64,
    pub(crate) imaginary_beta: f64,
    pub(crate) conjugates: Conjugates,
    pub(crate) triangle: Option<Triangle>,
}

impl Family {
    pub(crate) const PLAIN: Self =
        Self { imaginary_alpha: 0.0, imaginary_beta: 0.0, conjugates: Conjugates::NEITHER, triangle: None };

    #[inline(always)]
    pub(crate) fn has_real_factors(&self) -> bool {
        self.imaginary_alpha == 0.0 && self.imaginary_beta == 0.0
    }
}

/// Whether each operand stands for its complex conjugate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conjugates {
    pub(crate) a: bool,
    pub(crate) b: bool,
}

impl Conjugates {
    pub(crate) const NEITHER: Self = Self { a: false, b: false };

    /// Those of the transposed product, in which A and B have changed places.
    #[cfg(feature = "std")]
    #[inline(always)]
    pub(crate) fn transposed(self) -> Self {
        Self { a: self.b, b: self.a }
    }
}

impl<Bias, Residual, Map, Options> Gemm<Bias, Residual, Map, Options> {
    /// Sets [`alpha`](Self::alpha) to a complex number. A product of real numbers refuses an imaginary part other than 0.
    ///
    /// ```
    /// use layout_gemm::{Complex, Gemm, View, ViewMut, layout};
    ///
    /// let (a, mut c, one) = ([Complex::new(1.0_f32, 2.0)], [Complex::new(1.0, 0.0)], layout!((1, 1):(1, 1)));
    /// let gemm = Gemm::new().complex_alpha(Complex::new(0.0, 1.0)).complex_beta(Complex::new(10.0, 20.0));
    /// gemm.run(View::new(&a, one)?, View::new(&a, one)?, ViewMut::new(&mut c, one)?)?;
    /// assert_eq!(c, [Complex::new(6.0, 17.0)]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    ///
    /// Scales, a gate or groups in a complex product fail the build, though a gate and groups not in `cargo check`:
    ///
    /// ```compile_fail,E0080
    /// # use layout_gemm::{Complex, Gemm, View, ViewMut, layout};
    /// let (a, mut c, one) = ([Complex::new(1.0_f32, 2.0)], [Complex::new(1.0, 0.0)], layout!((1, 1):(1, 1)));
    /// Gemm::new().grouped([1]).run(View::new(&a, one)?, View::new(&a, one)?, ViewMut::new(&mut c, one)?)?;
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn complex_alpha(self, alpha: Complex<impl Into<f64>>) -> Self {
        let mut gemm = self.alpha(alpha.re);
        gemm.family.imaginary_alpha = alpha.im.into();
        gemm
    }

    /// Sets [`beta`](Self::beta) to a complex number. See [`complex_alpha`](Self::complex_alpha) for an example.
    #[must_use]
    #[expect(private_bounds, reason = "the trait is there for its message")]
    pub fn complex_beta(self, beta: Complex<impl Into<f64>>) -> Self
    where
        Options: TakesBeta,
    {
        let mut gemm = self.beta(beta.re);
        gemm.family.imaginary_beta = beta.im.into();
        gemm
    }

    /// Takes the complex conjugate of each element of A, at no cost. A real number is its own conjugate.
    ///
    /// With a [`transposed`](crate::View::transposed) view that makes the conjugate transpose:
    ///
    /// ```
    /// use layout_gemm::{Complex, Gemm, View, ViewMut, layout};
    ///
    /// let (data, mut norm) = ([Complex::new(1.0, 2.0), Complex::new(0.0, -2.0)], [Complex::<f64>::default()]);
    /// let column = View::new(&data, layout!((2, 1):(1, 1)))?;
    /// Gemm::new().conjugate_a().run(column.transposed(), column, ViewMut::new(&mut norm, layout!((1, 1):(1, 1)))?)?;
    /// assert_eq!(norm, [Complex::new(9.0, 0.0)]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    #[doc(alias = "adjoint", alias = "hermitian")]
    pub fn conjugate_a(mut self) -> Self {
        self.family.conjugates.a = true;
        self
    }

    /// Takes the complex conjugate of each element of B. See [`conjugate_a`](Self::conjugate_a) for an example.
    #[must_use]
    pub fn conjugate_b(mut self) -> Self {
        self.family.conjugates.b = true;
        self
    }

    /// Computes only one triangle of C, which takes about half the time. The other elements of C are neither read nor
    /// written, and no closure gets them. C need not be square.
    ///
    /// Only [`run`](Self::run) on the CPU takes a triangle. The GPU and [`contract`](Self::contract) return an error, and
    /// [`run_static`](Gemm::run_static) panics.
    ///
    /// ```
    /// use layout_gemm::{Gemm, Triangle, View, ViewMut, layout};
    ///
    /// let (a, mut c) = (View::new(&[1.0_f32, 2.0, 3.0, 4.0], layout!((2, 2):(2, 1)))?, [-1.0_f32; 4]);
    /// Gemm::new().triangle(Triangle::Lower).run(a, a.transposed(), ViewMut::new(&mut c, a.layout())?)?;
    /// assert_eq!(c, [5.0, -1.0, 11.0, 25.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    #[doc(alias = "syrk", alias = "herk", alias = "gemmt")]
    pub fn triangle(mut self, triangle: Triangle) -> Self {
        self.family.triangle = Some(triangle);
        self
    }
}
