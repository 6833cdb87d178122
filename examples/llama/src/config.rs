//! The shape of a model.

use anyhow::{Result, ensure};

/// The shape of a model whose output layer shares the embeddings' weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Config {
    /// The number of different tokens.
    pub vocabulary: usize,
    /// The length of a token's state.
    pub width: usize,
    /// The width inside a feed-forward block.
    pub expanded: usize,
    /// The number of layers.
    pub layers: usize,
    /// The heads of queries.
    pub heads: usize,
    /// The heads of keys, and those of values.
    pub key_heads: usize,
    /// The most tokens in a sequence.
    pub max_tokens: usize,
    /// The epsilon of RMSNorm.
    pub epsilon: f32,
    /// The base of the rotary embeddings' wavelengths.
    pub rotary_base: f32,
}

impl Config {
    /// The shape of `HuggingFaceTB/SmolLM2-135M-Instruct`.
    pub const SMOLLM2_135M: Self = Self {
        vocabulary: 49_152,
        width: 576,
        expanded: 1536,
        layers: 30,
        heads: 9,
        key_heads: 3,
        max_tokens: 8192,
        epsilon: 1e-5,
        rotary_base: 100_000.0,
    };

    pub(crate) fn head_size(&self) -> usize {
        self.width / self.heads
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { vocabulary, width, expanded, layers, heads, key_heads, max_tokens, epsilon, rotary_base } = *self;
        let sizes = [vocabulary, width, expanded, layers, heads, key_heads, max_tokens];
        ensure!(
            sizes.iter().all(|&size| size > 0 && i32::try_from(size).is_ok()),
            "every size must be from 1 to 2^31 - 1, in {self:?}"
        );
        ensure!(width.is_multiple_of(2 * heads), "a width of {width} does not divide into {heads} heads of even size");
        ensure!(
            heads.is_multiple_of(key_heads),
            "{heads} heads of queries cannot share {key_heads} heads of keys evenly"
        );
        ensure!(epsilon.is_finite() && epsilon >= 0.0, "the epsilon of RMSNorm is {epsilon}, but must be 0 or more");
        ensure!(
            rotary_base.is_finite() && rotary_base >= 1.0,
            "the rotary base is {rotary_base}, but must be 1 or more"
        );
        Ok(())
    }
}
