//! The product that a legal call asks for.

use std::ops::{Add, Mul};

use layout_gemm::cpu::{Cpu, Multiply};
use layout_gemm::{Error, Gemm, Matrix, View, ViewMut};

/// An element type of BLAS.
pub(crate) trait Number: Multiply + Into<f64> + PartialEq + Add<Output = Self> + Mul<Output = Self> {
    #[inline(always)]
    fn is_zero(self) -> bool {
        self == Self::default()
    }
}

impl Number for f32 {}
impl Number for f64 {}

/// `C = alpha * A * B + beta * C`.
pub(crate) struct Product<'a, T> {
    pub(crate) alpha: T,
    pub(crate) a: View<'a, T, Matrix>,
    pub(crate) b: View<'a, T, Matrix>,
    pub(crate) beta: T,
    pub(crate) c: ViewMut<'a, T, Matrix>,
}

impl<T: Number> Product<'_, T> {
    #[inline(always)]
    pub(crate) fn run(&mut self, cpu: &Cpu) -> Result<(), Error> {
        cpu.run(&Gemm::new().alpha(self.alpha).beta(self.beta), self.a, self.b, self.c.reborrow())
    }
}
