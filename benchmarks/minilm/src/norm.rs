//! Layer normalisation.

use anyhow::Result;
use layout_nn::prelude::*;

use crate::{Checkpoint, WIDTH};

const EPSILON: f32 = 1e-12;

/// Gives each token's state a mean of 0 and a variance of 1, and then scales and shifts its elements.
pub(crate) struct LayerNorm {
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl LayerNorm {
    pub(crate) fn new(file: &Checkpoint<'_>, name: &str) -> Result<Self> {
        let read = |part: &str| file.read(&format!("{name}.{part}"), &[WIDTH]);
        Ok(Self { weight: read("weight")?, bias: read("bias")? })
    }

    pub(crate) fn apply(&self, states: &mut [f32]) -> Result<()> {
        let weight = View::new(&self.weight, layout!(WIDTH:1))?;
        let bias = View::new(&self.bias, layout!(WIDTH:1))?;
        let tokens = states.len() / WIDTH;
        let states = ViewMut::new(states, layout!(({tokens}, WIDTH):(WIDTH, 1)))?;
        Ok(Norm::layer(EPSILON).weight(weight).bias(bias).run_in_place(&Cpu::try_new()?, states)?)
    }
}
