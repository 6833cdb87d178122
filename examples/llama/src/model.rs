//! The model: its layers, and the way of some tokens through them.

use std::ops::Range;

use anyhow::{Result, ensure};
use layout_nn::WORKSPACE_LEN;
use layout_nn::prelude::*;

use crate::kernels::{Kernels, rotary_tables};
use crate::{Checkpoint, Config, Device, Linear, Matrix};

/// The most tokens that pass through the layers together. It bounds the memory of a long prompt.
const CHUNK: usize = 1024;

/// A model on the device `D`, with the keys and values of one sequence. See [the crate](crate) for an example.
pub struct Llama<D: Device, L: Linear<D>> {
    embeddings: Matrix<D, bf16>,
    layers: Vec<Layer<D, L>>,
    output_norm: Matrix<D, bf16>,
    output: L::Weights,
    pass: Pass<D, L>,
    logits: Matrix<D, f32>,
    prediction: Matrix<D, i32>,
}

struct Layer<D: Device, L: Linear<D>> {
    attention_norm: Matrix<D, bf16>,
    /// Queries, keys and values, as one product.
    project: L::Weights,
    merge: L::Weights,
    feed_forward_norm: Matrix<D, bf16>,
    gate_and_up: L::Weights,
    down: L::Weights,
    /// (head, position, feature), with the heads of the keys and then those of the values.
    cache: D::Buffer<L::Activation>,
}

/// What all layers share while a chunk of tokens passes through them. Its matrices of activations have a row for each token.
struct Pass<D: Device, L: Linear<D>> {
    device: D,
    linear: L,
    kernels: Kernels<L::Activation>,
    config: Config,
    /// The positions that each layer's cache has room for.
    capacity: usize,
    /// The positions before the chunk.
    cached: usize,
    cos: Matrix<D, f32>,
    sin: Matrix<D, f32>,
    /// The residual stream, which is never rounded to 16 bits.
    states: Matrix<D, f32>,
    normalised: Matrix<D, L::Activation>,
    projected: Matrix<D, L::Activation>,
    attended: Matrix<D, L::Activation>,
    expanded: Matrix<D, L::Activation>,
    workspace: Matrix<D, f32>,
}

impl<D: Device, L: Linear<D>> Llama<D, L> {
    /// Loads a model, with room for a sequence of `capacity` tokens.
    pub fn new(device: D, linear: L, config: Config, capacity: usize, checkpoint: &mut dyn Checkpoint) -> Result<Self> {
        config.check()?;
        let Config { vocabulary, width, max_tokens, .. } = config;
        ensure!((1..=max_tokens).contains(&capacity), "the model takes from 1 to {max_tokens} tokens, not {capacity}");
        let embeddings = checkpoint.read("model.embed_tokens.weight", &[vocabulary, width])?;
        let layers =
            (0..config.layers).map(|number| Layer::new(&device, &linear, config, capacity, checkpoint, number));
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            output_norm: Matrix::upload(&device, checkpoint.read("model.norm.weight", &[width])?, width)?,
            output: linear.prepare(&device, embeddings.clone(), width)?,
            embeddings: Matrix::upload(&device, embeddings, width)?,
            logits: Matrix::zeros(&device, 1, vocabulary)?,
            prediction: Matrix::zeros(&device, 1, 1)?,
            pass: Pass::new(device, linear, config, capacity)?,
        })
    }

    /// Appends `tokens` to the sequence, and gives the likeliest token to follow them.
    ///
    /// **Refused**, with the sequence as it was, for no tokens, too many, or one outside the vocabulary.
    pub fn predict(&mut self, tokens: &[u32]) -> Result<u32> {
        let Pass { config: Config { vocabulary, .. }, capacity, cached, .. } = self.pass;
        ensure!(!tokens.is_empty(), "there are no tokens to continue");
        ensure!(
            tokens.len() <= capacity - cached,
            "{cached} + {} tokens do not fit in {capacity} positions",
            tokens.len()
        );
        for &token in tokens {
            ensure!((token as usize) < vocabulary, "token {token} is past the vocabulary of {vocabulary}");
        }

        let mut last = 0..0;
        for chunk in tokens.chunks(CHUNK) {
            let all = 0..chunk.len();
            last = chunk.len() - 1..chunk.len();
            self.pass.embed(chunk, &self.embeddings)?;
            let mut layers = self.layers.iter_mut().peekable();
            while let Some(layer) = layers.next() {
                self.pass.project_and_cache(layer, &all)?;
                // Of the last layer's output, only the last token's is ever read.
                let rows = if layers.peek().is_some() { &all } else { &last };
                self.pass.attend(layer, rows)?;
                self.pass.feed_forward(layer, rows)?;
            }
            self.pass.cached += chunk.len();
        }

        self.pass.normalise(&self.output_norm, &last)?;
        let Pass { device, linear, kernels, normalised, .. } = &self.pass;
        linear.project_to_f32(device, self.logits.all_mut(), normalised.rows(&last), &self.output)?;
        kernels.argmax.run(device, (self.prediction.all_mut().tiled_output()?, self.logits.all().input()?))?;
        Ok(device.download(&self.prediction.buffer)?[0].cast_unsigned())
    }

    /// The scores of all tokens in the last prediction.
    pub fn logits(&self) -> Result<Vec<f32>> {
        self.pass.device.download(&self.logits.buffer)
    }

    /// The number of tokens in the sequence.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.pass.cached
    }

    /// Forgets all but the first `len` tokens of the sequence.
    pub fn truncate(&mut self, len: usize) {
        self.pass.cached = self.pass.cached.min(len);
    }

    /// The device that the model is on.
    pub fn device(&self) -> &D {
        &self.pass.device
    }
}

impl<D: Device, L: Linear<D>> Layer<D, L> {
    fn new(
        device: &D,
        linear: &L,
        config: Config,
        capacity: usize,
        checkpoint: &mut dyn Checkpoint,
        number: usize,
    ) -> Result<Self> {
        let Config { width, expanded, key_heads, .. } = config;
        let key_width = key_heads * config.head_size();
        let mut read =
            |name: &str, shape: &[usize]| checkpoint.read(&format!("model.layers.{number}.{name}.weight"), shape);
        let attention_norm = Matrix::upload(device, read("input_layernorm", &[width])?, width)?;
        let feed_forward_norm = Matrix::upload(device, read("post_attention_layernorm", &[width])?, width)?;
        let mut stack = |parts: &[(&str, usize)], inputs: usize| {
            let parts = parts.iter().map(|&(name, outputs)| read(name, &[outputs, inputs]));
            linear.prepare(device, parts.collect::<Result<Vec<_>>>()?.concat(), inputs)
        };
        let projections =
            [("self_attn.q_proj", width), ("self_attn.k_proj", key_width), ("self_attn.v_proj", key_width)];
        Ok(Self {
            attention_norm,
            project: stack(&projections, width)?,
            merge: stack(&[("self_attn.o_proj", width)], width)?,
            feed_forward_norm,
            gate_and_up: stack(&[("mlp.gate_proj", expanded), ("mlp.up_proj", expanded)], width)?,
            down: stack(&[("mlp.down_proj", width)], expanded)?,
            cache: device.zeros(2 * key_width * capacity)?,
        })
    }
}

impl<D: Device, L: Linear<D>> Pass<D, L> {
    fn new(device: D, linear: L, config: Config, capacity: usize) -> Result<Self> {
        let Config { width, expanded, key_heads, rotary_base, .. } = config;
        let pairs = config.head_size() / 2;
        let mut cos = Matrix::zeros(&device, capacity, pairs)?;
        let mut sin = Matrix::zeros(&device, capacity, pairs)?;
        let arguments = (cos.all_mut().tiled_output()?, sin.all_mut().tiled_output()?, rotary_base, pairs as i32);
        Kernel::new(rotary_tables)?.run(&device, arguments)?;

        let tokens = capacity.min(CHUNK);
        Ok(Self {
            kernels: Kernels::new()?,
            states: Matrix::zeros(&device, tokens, width)?,
            normalised: Matrix::zeros(&device, tokens, width)?,
            projected: Matrix::zeros(&device, tokens, width + 2 * key_heads * config.head_size())?,
            attended: Matrix::zeros(&device, tokens, width)?,
            expanded: Matrix::zeros(&device, tokens, expanded)?,
            workspace: Matrix::zeros(&device, 1, WORKSPACE_LEN)?,
            device,
            linear,
            config,
            capacity,
            cached: 0,
            cos,
            sin,
        })
    }

    fn embed(&mut self, tokens: &[u32], embeddings: &Matrix<D, bf16>) -> Result<()> {
        let states = self.states.rows_mut(&(0..tokens.len())).tiled_output()?;
        let tokens =
            Matrix::upload(&self.device, tokens.iter().map(|token| token.cast_signed()).collect(), tokens.len())?;
        Ok(self.kernels.embed.run(&self.device, (states, embeddings.all().input()?, tokens.all().input()?))?)
    }

    fn normalise(&mut self, weight: &Matrix<D, bf16>, rows: &Range<usize>) -> Result<()> {
        let norm = Norm::rms(self.config.epsilon).weight(D::input(&weight.buffer, 0, layout!({self.config.width}:1))?);
        Ok(norm.run(&self.device, self.normalised.rows_mut(rows).output()?, self.states.rows(rows).input()?)?)
    }

    /// Computes the queries of all tokens, and appends their keys and values to the layer's cache.
    fn project_and_cache(&mut self, layer: &mut Layer<D, L>, all: &Range<usize>) -> Result<()> {
        self.normalise(&layer.attention_norm, all)?;
        self.linear.project(&self.device, self.projected.rows_mut(all), self.normalised.rows(all), &layer.project)?;

        let Config { width, heads, key_heads, .. } = self.config;
        let size = self.config.head_size();
        let tokens = all.len();
        let row = self.projected.rows(all).place.columns;
        let queries_and_keys = layout!(({heads + key_heads}, {tokens}, {size}):({size}, {row}, 1));
        Rotary::new(Pairing::Halves, self.cos.all().input()?, self.sin.all().input()?)
            .start(self.cached)
            .run_in_place(&self.device, D::output(&mut self.projected.buffer, 0, queries_and_keys)?)?;

        // (position, feature, head)
        let in_rows = layout!(({tokens}, {size}, {2 * key_heads}):({row}, 1, {size}));
        let in_cache = layout!(({tokens}, {size}, {2 * key_heads}):({size}, 1, {self.capacity * size}));
        let keys_and_values = D::input(&self.projected.buffer, width, in_rows)?;
        let end_of_cache = D::tiled_output(&mut layer.cache, self.cached * size, in_cache)?;
        Ok(self.kernels.copy.run(&self.device, (end_of_cache, keys_and_values))?)
    }

    /// Adds attention's output to the states of `rows`, which end the chunk.
    fn attend(&mut self, layer: &Layer<D, L>, rows: &Range<usize>) -> Result<()> {
        let Config { heads, key_heads, .. } = self.config;
        let size = self.config.head_size();
        // (head, position, feature)
        let in_rows = |row: usize| layout!(({heads}, {rows.len()}, {size}):({size}, {row}, 1));
        let in_cache = layout!(({key_heads}, {self.cached + rows.end}, {size}):({self.capacity * size}, {size}, 1));

        let queries = self.projected.rows(rows);
        let queries = D::input(queries.buffer, queries.place.origin, in_rows(queries.place.columns))?;
        let keys = D::input(&layer.cache, 0, in_cache)?;
        let values = D::input(&layer.cache, key_heads * self.capacity * size, in_cache)?;
        let attended = self.attended.rows_mut(rows);
        let attended = D::output(attended.buffer, attended.place.origin, in_rows(attended.place.columns))?;
        let workspace = D::output(&mut self.workspace.buffer, 0, layout!({WORKSPACE_LEN}:1))?;
        Attention::new().causal().workspace(workspace).run(&self.device, attended, queries, keys, values)?;
        self.linear.add(&self.device, self.states.rows_mut(rows), self.attended.rows(rows), &layer.merge)
    }

    /// Adds the feed-forward block's output to the states of `rows`.
    fn feed_forward(&mut self, layer: &Layer<D, L>, rows: &Range<usize>) -> Result<()> {
        self.normalise(&layer.feed_forward_norm, rows)?;
        self.linear.swiglu(
            &self.device,
            self.expanded.rows_mut(rows),
            self.normalised.rows(rows),
            &layer.gate_and_up,
        )?;
        self.linear.add(&self.device, self.states.rows_mut(rows), self.expanded.rows(rows), &layer.down)
    }
}
