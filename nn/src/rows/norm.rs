//! The options of RMSNorm and LayerNorm.

use std::fmt;
use std::marker::PhantomData;

use layout_kernel::erased::{AnyTarget, Tensor};
use layout_kernel::tile::Float;
use layout_kernel::{Error, Readable, Target, Writable};

use super::{Function, Options};

/// One call of `y = normalise(x + residual) * weight + bias` along the last mode, on the target `T`.
///
/// Each tensor may have its own type of float, and the arithmetic is in `f32`.
///
/// ```
/// use layout_nn::prelude::*;
///
/// let (cpu, row) = (Cpu::new(), layout!(2:1));
/// let (x, weight, mut y) = (View::new(&[1.0_f32, 3.0], row)?, View::new(&[10.0_f32, 20.0], row)?, [0.0_f32; 2]);
///
/// // Before a block: the stream of residuals takes the last block's result, and is normalised for the next.
/// let mut stream = [3.0_f32, -7.0];
/// let norm = Norm::rms(1e-6).weight(weight).update_residual(ViewMut::new(&mut stream, row)?);
/// norm.run(&cpu, ViewMut::new(&mut y, row)?, x)?;
/// assert_eq!((stream, y.map(f32::round)), ([4.0, -4.0], [10.0, -20.0]));
///
/// // After a block: its result and its input are added and normalised.
/// Norm::layer(1e-12).weight(weight).bias(x).residual(x).run_in_place(&cpu, ViewMut::new(&mut y, row)?)?;
/// assert_eq!(y.map(f32::round), [11.0, -17.0]);
/// # Ok::<(), layout_nn::Error>(())
/// ```
#[must_use = "nothing is computed until `run`"]
pub struct Norm<'a, T> {
    options: Options<'a>,
    target: PhantomData<fn(&T)>,
}

impl<T> fmt::Debug for Norm<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Norm").field(&self.options).finish()
    }
}

impl<'a, T: Target> Norm<'a, T> {
    /// RMSNorm, which gives `x / sqrt(mean(x^2) + epsilon)`. See [`Norm`] for an example.
    pub fn rms(epsilon: f32) -> Self {
        Self { options: Options::new(Function::RmsNorm, epsilon), target: PhantomData }
    }

    /// LayerNorm, which is RMSNorm of `x - mean(x)`. See [`Norm`] for an example.
    pub fn layer(epsilon: f32) -> Self {
        Self { options: Options::new(Function::LayerNorm, epsilon), target: PhantomData }
    }

    /// A vector of factors, one for each element of a row. See [`Norm`] for an example.
    pub fn weight<E: Float>(mut self, weight: impl Readable<E, T> + 'a) -> Self {
        self.options.weight = Some(Tensor::reading(weight));
        self
    }

    /// A vector that is added to each row of the result. See [`Norm`] for an example.
    pub fn bias<E: Float>(mut self, bias: impl Readable<E, T> + 'a) -> Self {
        self.options.bias = Some(Tensor::reading(bias));
        self
    }

    /// What is added to `x` first. It broadcasts to the shape of `x`, and replaces any earlier residual. See [`Norm`] for
    /// an example.
    pub fn residual<E: Float>(mut self, residual: impl Readable<E, T> + 'a) -> Self {
        self.options.residual = Some(Tensor::reading(residual));
        self.options.updates_residual = false;
        self
    }

    /// A [`residual`](Self::residual) with the shape of `x`, which is replaced by the sum. The sum is normalised as it was
    /// stored. See [`Norm`] for an example.
    pub fn update_residual<E: Float>(mut self, residual: impl Writable<E, T> + 'a) -> Self {
        self.options.residual = Some(Tensor::writing(residual));
        self.options.updates_residual = true;
        self
    }

    /// Computes `y`. See [`Norm`] for an example.
    ///
    /// **Refused**, with the outputs untouched, if the shapes disagree or epsilon is negative or not finite.
    pub fn run<Y: Float, X: Float>(
        self,
        target: &T,
        y: impl Writable<Y, T>,
        x: impl Readable<X, T>,
    ) -> Result<(), Error> {
        self.options.run(AnyTarget::new(target), Tensor::writing(y), Some(Tensor::reading(x)))
    }

    /// [`run`](Self::run), with the result in place of `x`. See [`Norm`] for an example.
    pub fn run_in_place<E: Float>(self, target: &T, x: impl Writable<E, T>) -> Result<(), Error> {
        self.options.run(AnyTarget::new(target), Tensor::writing(x), None)
    }
}
