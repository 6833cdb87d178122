//! Linear layers without bias, whose weights stay in `bf16` as the checkpoint has them, unless they are quantised.

mod kernel;
mod packed;

use anyhow::Result;
pub use kernel::KernelLinear;
use layout_nn::prelude::*;
pub use packed::{PackedLinear, PackedWeights};

use crate::{Device, Element, Rows, RowsMut};

/// A way to compute linear layers on the device `D`. Sums are in `f32`.
pub trait Linear<D: Device> {
    /// The type of the layers' inputs, and of the cached keys and values: `f32` or `bf16`.
    type Activation: Float + Element;
    /// A matrix `W`, ready for the other methods.
    type Weights;

    /// Takes a row-major matrix with a row of `inputs` elements for each output.
    fn prepare(&self, device: &D, weights: Vec<bf16>, inputs: usize) -> Result<Self::Weights>;

    /// `y = x * W^T`.
    fn project(
        &self,
        device: &D,
        y: RowsMut<'_, D, Self::Activation>,
        x: Rows<'_, D, Self::Activation>,
        weights: &Self::Weights,
    ) -> Result<()>;

    /// `y = x * W^T`, not rounded to the type of activations.
    fn project_to_f32(
        &self,
        device: &D,
        y: RowsMut<'_, D, f32>,
        x: Rows<'_, D, Self::Activation>,
        weights: &Self::Weights,
    ) -> Result<()>;

    /// `y += x * W^T`: a residual connection.
    fn add(
        &self,
        device: &D,
        y: RowsMut<'_, D, f32>,
        x: Rows<'_, D, Self::Activation>,
        weights: &Self::Weights,
    ) -> Result<()>;

    /// `y = silu(x * G^T) * (x * U^T)`, where `W` is `G` above `U`.
    fn swiglu(
        &mut self,
        device: &D,
        y: RowsMut<'_, D, Self::Activation>,
        x: Rows<'_, D, Self::Activation>,
        weights: &Self::Weights,
    ) -> Result<()>;
}
