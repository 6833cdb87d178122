//! The definition of the model in plain `f64`, one token at a time.

use std::collections::HashMap;

use layout_llama::{Checkpoint, Config, Seeded};
use layout_nn::prelude::bf16;

/// Seeded weights, which stay the same for each name.
pub struct Weights {
    source: Seeded,
    tensors: HashMap<String, Vec<bf16>>,
}

impl Checkpoint for Weights {
    fn read(&mut self, name: &str, shape: &[usize]) -> anyhow::Result<Vec<bf16>> {
        Ok(self.tensors.entry(name.into()).or_insert_with(|| self.source.read(name, shape).unwrap()).clone())
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn add(state: &mut [f64], update: &[f64]) {
    state.iter_mut().zip(update).for_each(|(x, y)| *x += y);
}

fn rotate(heads: &mut [f64], size: usize, position: usize, base: f64) {
    for head in heads.chunks_mut(size) {
        for pair in 0..size / 2 {
            let (sin, cos) = (position as f64 / base.powf(2.0 * pair as f64 / size as f64)).sin_cos();
            let (a, b) = (head[pair], head[pair + size / 2]);
            (head[pair], head[pair + size / 2]) = (a * cos - b * sin, b * cos + a * sin);
        }
    }
}

fn attend(config: Config, queries: &[f64], keys: &[Vec<f64>], values: &[Vec<f64>]) -> Vec<f64> {
    let size = config.width / config.heads;
    let mut attended = Vec::new();
    for (head, query) in queries.chunks(size).enumerate() {
        let first = head / (config.heads / config.key_heads) * size;
        let weights: Vec<_> = keys.iter().map(|key| (dot(query, &key[first..]) / (size as f64).sqrt()).exp()).collect();
        let total: f64 = weights.iter().sum();
        for feature in first..first + size {
            attended
                .push(weights.iter().zip(values).map(|(weight, value)| weight * value[feature]).sum::<f64>() / total);
        }
    }
    attended
}

impl Weights {
    pub fn new() -> Self {
        Self { source: Seeded::new(7), tensors: HashMap::new() }
    }

    /// The logits after each of the tokens. A model must have read the weights.
    pub fn logits(&self, config: Config, tokens: &[u32]) -> Vec<Vec<f64>> {
        let tensor =
            |name: &str| self.tensors[&format!("model.{name}.weight")].iter().map(|x| x.to_f64()).collect::<Vec<_>>();
        let multiply = |weights: &[f64], x: &[f64]| weights.chunks(x.len()).map(|row| dot(row, x)).collect::<Vec<_>>();
        let normalise = |weights: &[f64], x: &[f64]| {
            let root = (dot(x, x) / x.len() as f64 + f64::from(config.epsilon)).sqrt();
            x.iter().zip(weights).map(|(x, weight)| x / root * weight).collect::<Vec<_>>()
        };

        let embeddings = tensor("embed_tokens");
        let mut states: Vec<_> =
            tokens.iter().map(|&token| embeddings[token as usize * config.width..][..config.width].to_vec()).collect();
        for layer in 0..config.layers {
            let part = |name: &str| tensor(&format!("layers.{layer}.{name}"));
            let [q, k, v, o] = ["q", "k", "v", "o"].map(|name| part(&format!("self_attn.{name}_proj")));
            let [gate, up, down] = ["gate", "up", "down"].map(|name| part(&format!("mlp.{name}_proj")));
            let [first_norm, second_norm] = ["input_layernorm", "post_attention_layernorm"].map(part);
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for (position, state) in states.iter_mut().enumerate() {
                let x = normalise(&first_norm, state);
                let [mut query, mut key, value] = [&q, &k, &v].map(|weights| multiply(weights, &x));
                for heads in [&mut query, &mut key] {
                    rotate(heads, config.width / config.heads, position, config.rotary_base.into());
                }
                keys.push(key);
                values.push(value);
                add(state, &multiply(&o, &attend(config, &query, &keys, &values)));

                let x = normalise(&second_norm, state);
                let gated = multiply(&gate, &x).into_iter().zip(multiply(&up, &x));
                let gated: Vec<_> = gated.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
                add(state, &multiply(&down, &gated));
            }
        }
        let norm = tensor("norm");
        states.iter().map(|state| multiply(&embeddings, &normalise(&norm, state))).collect()
    }
}
