//! `alpha` and `beta`, and how the CPU's kernels apply them.
//!
//! Every kernel rounds in the same way: first `alpha * accumulator`, and then one multiply-add of `beta * C`.

use layout_kernel::simd::raw::{Scalar, Vectors};

/// The factors of `C = alpha * A * B + beta * C`, in the type of the accumulators.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Factors<T> {
    pub(crate) alpha: T,
    pub(crate) beta: T,
}

impl<T: Scalar> Factors<T> {
    /// `C = A * B`.
    pub(crate) const PLAIN: Self = Self { alpha: T::ONE, beta: T::ZERO };

    #[inline(always)]
    pub(crate) fn rounded(alpha: f64, beta: f64) -> Self {
        Self { alpha: T::from_f64(alpha), beta: T::from_f64(beta) }
    }

    #[inline(always)]
    pub(crate) fn scales_product(self) -> bool {
        self.alpha != T::ONE
    }

    /// As in BLAS, C is not read if `beta` is 0, so it may hold NaN.
    #[inline(always)]
    pub(crate) fn reads_c(self) -> bool {
        self.beta != T::ZERO
    }

    #[inline(always)]
    pub(crate) fn times_alpha<S: Vectors<T>>(self, simd: S, accumulator: S::Vector) -> S::Vector {
        simd.mul(simd.splat(self.alpha), accumulator)
    }

    #[inline(always)]
    pub(crate) fn plus_beta_times<S: Vectors<T>>(self, simd: S, product: S::Vector, old_c: S::Vector) -> S::Vector {
        simd.mul_add(simd.splat(self.beta), old_c, product)
    }

    /// The new value of a vector of C. It calls `load_c` only if `beta` is not 0.
    #[inline(always)]
    pub(crate) fn update<S: Vectors<T>>(
        self,
        simd: S,
        accumulator: S::Vector,
        load_c: impl FnOnce() -> S::Vector,
    ) -> S::Vector {
        let product = if self.scales_product() { self.times_alpha(simd, accumulator) } else { accumulator };
        if self.reads_c() { self.plus_beta_times(simd, product, load_c()) } else { product }
    }
}
