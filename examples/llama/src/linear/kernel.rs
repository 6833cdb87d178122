//! Linear layers as kernels in the language.

use anyhow::Result;
use layout_nn::prelude::*;

use super::Linear;
use crate::matrix::Place;
use crate::{Device, Element, Matrix, Rows, RowsMut};

type Layer<Y, E, const M: usize, const N: usize> = Kernel<(Out<Y, M, N>, In<E>, In<bf16>)>;

/// Linear layers for any device, with activations of `E`. Each is one kernel, with tiles of M x N x K.
pub struct KernelLinear<E: Float, const M: usize, const N: usize, const K: usize> {
    project: Layer<E, E, M, N>,
    project_to_f32: Layer<f32, E, M, N>,
    add: Layer<f32, E, M, N>,
    swiglu: Layer<E, E, M, N>,
}

impl<E: Float, const M: usize, const N: usize, const K: usize> KernelLinear<E, M, N, K> {
    /// Records the kernels.
    pub fn new() -> Result<Self> {
        Ok(Self {
            project: Kernel::new(Self::project_tile::<E>)?,
            project_to_f32: Kernel::new(Self::project_tile::<f32>)?,
            add: Kernel::new(Self::add_tile)?,
            swiglu: Kernel::new(Self::swiglu_tile)?,
        })
    }

    /// Tile `(i, j)` of `x * W^T`, for each of the first matrices `W` in `weights`.
    fn products<const COUNT: usize>([i, j, _]: [Index; 3], x: In<E>, weights: In<bf16>) -> [Mat<f32, M, N>; COUNT] {
        range(0, x.columns().div_ceil(K)).fold([Mat::zeros(); COUNT], |sums, k| {
            let x = x.tiles::<M, K>(0).load(i, k);
            std::array::from_fn(|matrix| x.mma(weights.tiles::<N, K>(matrix).load(j, k).cast().t(), sums[matrix]))
        })
    }

    fn project_tile<Y: Float>(y: Out<Y, M, N>, x: In<E>, weights: In<bf16>) {
        let [product] = Self::products(y.position(), x, weights);
        y.store(product.cast());
    }

    fn add_tile(y: Out<f32, M, N>, x: In<E>, weights: In<bf16>) {
        let [product] = Self::products(y.position(), x, weights);
        y.store(y.load() + product);
    }

    fn swiglu_tile(y: Out<E, M, N>, x: In<E>, weights: In<bf16>) {
        let [gate, up] = Self::products(y.position(), x, weights);
        y.store((gate.silu() * up).cast());
    }
}

impl<D: Device, E: Float + Element, const M: usize, const N: usize, const K: usize> Linear<D>
    for KernelLinear<E, M, N, K>
{
    type Activation = E;
    type Weights = Matrix<D, bf16>;

    fn prepare(&self, device: &D, weights: Vec<bf16>, inputs: usize) -> Result<Self::Weights> {
        Matrix::upload(device, weights, inputs)
    }

    fn project(&self, device: &D, y: RowsMut<'_, D, E>, x: Rows<'_, D, E>, weights: &Self::Weights) -> Result<()> {
        Ok(self.project.run(device, (y.tiled_output::<M, N>()?, x.input()?, weights.all().input()?))?)
    }

    fn project_to_f32(
        &self,
        device: &D,
        y: RowsMut<'_, D, f32>,
        x: Rows<'_, D, E>,
        weights: &Self::Weights,
    ) -> Result<()> {
        Ok(self.project_to_f32.run(device, (y.tiled_output::<M, N>()?, x.input()?, weights.all().input()?))?)
    }

    fn add(&self, device: &D, y: RowsMut<'_, D, f32>, x: Rows<'_, D, E>, weights: &Self::Weights) -> Result<()> {
        Ok(self.add.run(device, (y.tiled_output::<M, N>()?, x.input()?, weights.all().input()?))?)
    }

    fn swiglu(&mut self, device: &D, y: RowsMut<'_, D, E>, x: Rows<'_, D, E>, weights: &Self::Weights) -> Result<()> {
        let Place { rows, columns: inputs, .. } = weights.all().place;
        let outputs = rows / 2;
        let gate_and_up =
            D::input(&weights.buffer, 0, layout!(({outputs}, {inputs}, 2):({inputs}, 1, {outputs * inputs})))?;
        Ok(self.swiglu.run(device, (y.tiled_output::<M, N>()?, x.input()?, gate_and_up))?)
    }
}
