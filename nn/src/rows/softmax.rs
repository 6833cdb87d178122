//! The options of softmax.

use std::fmt;
use std::marker::PhantomData;

use layout_kernel::erased::{AnyTarget, Tensor};
use layout_kernel::tile::Float;
use layout_kernel::{Error, Readable, Target, Writable};

use super::{Function, Options};

/// One call of `y = softmax(scale * x + residual)` along the last mode, on the target `T`.
///
/// Each tensor may have its own type of float, and the arithmetic is in `f32`. A row of minus infinity gives zeros.
///
/// ```
/// use layout_nn::prelude::*;
///
/// let (cpu, rows) = (Cpu::new(), layout!((2, 2):(2, 1)));
/// let (x, mut y) = (View::new(&[1.0_f32, 1.0, 5.0, 7.0], rows)?, [0.0_f32; 4]);
/// let mask = View::new(&[0.0, f32::NEG_INFINITY], layout!(2:1))?;
/// Softmax::new().scale(0.5).residual(mask).run(&cpu, ViewMut::new(&mut y, rows)?, x)?;
/// assert_eq!(y, [1.0, 0.0, 1.0, 0.0]);
///
/// let mut x = [3.0_f32; 4];
/// Softmax::new().run_in_place(&cpu, ViewMut::new(&mut x, rows)?)?;
/// assert_eq!(x, [0.5; 4]);
/// # Ok::<(), layout_nn::Error>(())
/// ```
#[must_use = "nothing is computed until `run`"]
pub struct Softmax<'a, T> {
    options: Options<'a>,
    target: PhantomData<fn(&T)>,
}

impl<T: Target> Default for Softmax<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Softmax<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Softmax").field(&self.options).finish()
    }
}

impl<'a, T: Target> Softmax<'a, T> {
    /// With a scale of 1 and no residual. See [`Softmax`] for an example.
    pub fn new() -> Self {
        Self { options: Options::new(Function::Softmax, 1.0), target: PhantomData }
    }

    /// The factor of `x`, such as the inverse of a temperature. It must be positive. See [`Softmax`] for an example.
    pub fn scale(mut self, scale: f32) -> Self {
        self.options.constant = scale;
        self
    }

    /// What is added to the scaled input, such as a mask. It broadcasts to the shape of `x`. See [`Softmax`] for an example.
    pub fn residual<E: Float>(mut self, residual: impl Readable<E, T> + 'a) -> Self {
        self.options.residual = Some(Tensor::reading(residual));
        self
    }

    /// Computes `y`. See [`Softmax`] for an example.
    ///
    /// **Refused**, with `y` untouched, if the shapes disagree or the scale is not positive and finite.
    pub fn run<Y: Float, X: Float>(
        self,
        target: &T,
        y: impl Writable<Y, T>,
        x: impl Readable<X, T>,
    ) -> Result<(), Error> {
        self.options.run(AnyTarget::new(target), Tensor::writing(y), Some(Tensor::reading(x)))
    }

    /// [`run`](Self::run), with the result in place of `x`. See [`Softmax`] for an example.
    pub fn run_in_place<E: Float>(self, target: &T, x: impl Writable<E, T>) -> Result<(), Error> {
        self.options.run(AnyTarget::new(target), Tensor::writing(x), None)
    }
}
