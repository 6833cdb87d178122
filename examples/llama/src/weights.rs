//! Where a model's weights come from.

use anyhow::Result;
use layout_nn::prelude::bf16;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// Tensors by the names that Hugging Face's Llama gives them.
pub trait Checkpoint {
    /// The elements of a row-major tensor. **Refused** unless it has this shape.
    fn read(&mut self, name: &str, shape: &[usize]) -> Result<Vec<bf16>>;
}

/// Random weights of any shape, for tests. The same seed and the same reads give the same weights.
pub struct Seeded(SmallRng);

impl Seeded {
    /// See [the crate](crate) for an example.
    pub fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }
}

impl Checkpoint for Seeded {
    fn read(&mut self, _name: &str, shape: &[usize]) -> Result<Vec<bf16>> {
        let values = match *shape {
            // Such a matrix roughly keeps the variance of its input.
            [_, inputs] => {
                let bound = 2.0 / (inputs as f32).sqrt();
                -bound..bound
            }
            _ => 0.5..1.5,
        };
        Ok((0..shape.iter().product()).map(|_| bf16::from_f32(self.0.random_range(values.clone()))).collect())
    }
}
