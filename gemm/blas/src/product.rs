//! The product that a legal call asks for.

use std::ops::{Add, Mul};

use layout_gemm::cpu::{Cpu, Multiply};
use layout_gemm::{Complex, Error, Gemm, Matrix, Triangle, View, ViewMut};

/// An element type of BLAS.
pub(crate) trait Number: Multiply + PartialEq + Add<Output = Self> + Mul<Output = Self> {
    fn widened(self) -> Complex<f64>;
    fn conjugate(self) -> Self;

    #[inline(always)]
    fn is_zero(self) -> bool {
        self == Self::default()
    }
}

macro_rules! numbers {
    ($($real:ty),*) => {$(
        impl Number for $real {
            #[inline(always)]
            fn widened(self) -> Complex<f64> {
                Complex::new(self.into(), 0.0)
            }

            fn conjugate(self) -> Self {
                self
            }
        }

        impl Number for Complex<$real> {
            #[inline(always)]
            fn widened(self) -> Complex<f64> {
                Complex::new(self.re.into(), self.im.into())
            }

            fn conjugate(self) -> Self {
                self.conj()
            }
        }
    )*};
}

numbers!(f32, f64);

/// `C = alpha * A * B + beta * C`.
pub(crate) struct Product<'a, T> {
    pub(crate) alpha: T,
    pub(crate) a: View<'a, T, Matrix>,
    pub(crate) b: View<'a, T, Matrix>,
    pub(crate) beta: T,
    pub(crate) c: ViewMut<'a, T, Matrix>,
    pub(crate) variant: Variant,
}

/// How a product differs from the plain one, which is the default.
#[derive(Clone, Copy, Default)]
pub(crate) struct Variant {
    pub(crate) conjugates_a: bool,
    pub(crate) conjugates_b: bool,
    pub(crate) triangle: Option<Triangle>,
}

impl<T: Number> Product<'_, T> {
    #[inline(always)]
    pub(crate) fn run(&mut self, cpu: &Cpu) -> Result<(), Error> {
        let mut gemm = Gemm::new().complex_alpha(self.alpha.widened()).complex_beta(self.beta.widened());
        if self.variant.conjugates_a {
            gemm = gemm.conjugate_a();
        }
        if self.variant.conjugates_b {
            gemm = gemm.conjugate_b();
        }
        if let Some(triangle) = self.variant.triangle {
            gemm = gemm.triangle(triangle);
        }
        cpu.run(&gemm, self.a, self.b, self.c.reborrow())
    }
}
