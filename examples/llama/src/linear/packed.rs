//! Linear layers as products of `layout-gemm`.

use anyhow::Result;
use layout_gemm::Gemm;
use layout_gemm::cpu::{Multiply, Packed, Quantisation, Quantised};
use layout_nn::prelude::*;

use super::Linear;
use crate::matrix::Place;
use crate::{Element, Rows, RowsMut};

type Gate<E> = Out<E, 8, 512>;

/// Linear layers for the CPU, with activations of `E`. The weights are packed once, and use the CPU's `bf16` instructions if
/// `E` is `bf16`.
pub struct PackedLinear<E: Float> {
    cpu: layout_gemm::cpu::Cpu,
    quantisation: Option<Quantisation>,
    gate: Kernel<(Gate<E>, In<E>)>,
    /// For each token, both products of SwiGLU.
    gate_and_up: Vec<E>,
}

/// The weights of a [`PackedLinear`].
pub enum PackedWeights {
    /// As the checkpoint has them.
    Bf16(Packed<bf16>),
    /// See [`PackedLinear::quantised`].
    Quantised(Quantised),
}

impl<E: Float> PackedLinear<E> {
    /// See [the crate](crate) for an example.
    pub fn new() -> Result<Self> {
        let cpu = layout_gemm::cpu::Cpu::try_new()?;
        Ok(Self { cpu, quantisation: None, gate: Kernel::new(gate::<E>)?, gate_and_up: Vec::new() })
    }

    /// The same, with weights that are quantised as they are loaded.
    ///
    /// ```
    /// use layout_llama::{PackedLinear, Quantisation};
    ///
    /// let linear = PackedLinear::<f32>::new()?.quantised(Quantisation::Q8_0);
    /// # Ok::<(), anyhow::Error>(())
    /// ```
    #[must_use]
    pub fn quantised(self, quantisation: Quantisation) -> Self {
        Self { quantisation: Some(quantisation), ..self }
    }

    fn run<Y: Element>(
        &self,
        gemm: Gemm,
        y: RowsMut<'_, Cpu, Y>,
        x: Rows<'_, Cpu, E>,
        weights: &PackedWeights,
    ) -> Result<()>
    where
        E: Element + Multiply<bf16, Y> + Multiply<f32, Y>,
    {
        let x = View::with_origin(x.buffer, x.place.origin, x.place.layout())?;
        let y = ViewMut::with_origin(y.buffer, y.place.origin, y.place.layout())?;
        Ok(match weights {
            PackedWeights::Bf16(weights) => self.cpu.run::<E, bf16, Y>(&gemm, x, weights, y),
            PackedWeights::Quantised(weights) => self.cpu.run::<E, f32, Y>(&gemm, x, weights, y),
        }?)
    }
}

fn gate<E: Float>(y: Gate<E>, gate_and_up: In<E>) {
    let [i, j, _] = y.position();
    let [gate, up] = [0, 1].map(|matrix| gate_and_up.tiles::<8, 512>(matrix).load(i, j).cast::<f32>());
    y.store((gate.silu() * up).cast());
}

impl<E> Linear<Cpu> for PackedLinear<E>
where
    E: Float + Element + Multiply<bf16, E> + Multiply<bf16, f32> + Multiply<f32, E> + Multiply<f32, f32>,
{
    type Activation = E;
    type Weights = PackedWeights;

    fn prepare(&self, _: &Cpu, weights: Vec<bf16>, inputs: usize) -> Result<PackedWeights> {
        let outputs = weights.len() / inputs;
        let weights = View::new(&weights, layout!(({inputs}, {outputs}):(1, {inputs})))?;
        Ok(match self.quantisation {
            None => PackedWeights::Bf16(self.cpu.pack(weights)?),
            Some(quantisation) => PackedWeights::Quantised(Quantised::new(weights, quantisation)?),
        })
    }

    fn project(&self, _: &Cpu, y: RowsMut<'_, Cpu, E>, x: Rows<'_, Cpu, E>, weights: &PackedWeights) -> Result<()> {
        self.run(Gemm::new(), y, x, weights)
    }

    fn project_to_f32(
        &self,
        _: &Cpu,
        y: RowsMut<'_, Cpu, f32>,
        x: Rows<'_, Cpu, E>,
        weights: &PackedWeights,
    ) -> Result<()> {
        self.run(Gemm::new(), y, x, weights)
    }

    fn add(&self, _: &Cpu, y: RowsMut<'_, Cpu, f32>, x: Rows<'_, Cpu, E>, weights: &PackedWeights) -> Result<()> {
        self.run(Gemm::new().beta(1), y, x, weights)
    }

    fn swiglu(
        &mut self,
        cpu: &Cpu,
        y: RowsMut<'_, Cpu, E>,
        x: Rows<'_, Cpu, E>,
        weights: &PackedWeights,
    ) -> Result<()> {
        let Place { rows, columns, .. } = y.place;
        let mut buffer = std::mem::take(&mut self.gate_and_up);
        buffer.resize(buffer.len().max(rows * 2 * columns), E::default());
        let place = Place { origin: 0, rows, columns: 2 * columns };
        self.project(cpu, RowsMut { buffer: &mut buffer, place }, x, weights)?;
        self.gate_and_up = buffer;

        let gate_and_up = View::new(&self.gate_and_up, layout!(({rows}, {columns}, 2):({2 * columns}, 1, {columns})))?;
        Ok(self.gate.run(cpu, (y.tiled_output()?, gate_and_up))?)
    }
}
