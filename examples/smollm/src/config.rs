//! `config.json`.

use std::path::Path;

use anyhow::{Result, ensure};
use layout_llama::Config;
use serde::Deserialize;
use serde_json::Value;

use crate::read_json;

/// What `config.json` says of a model.
pub struct Description {
    /// The model's shape.
    pub config: Config,
    /// The token that ends an answer.
    pub end_token: u32,
}

#[derive(Deserialize)]
struct Kind {
    model_type: String,
}

#[derive(Deserialize)]
struct Fields {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: f32,
    rope_scaling: Option<Value>,
    hidden_act: String,
    tie_word_embeddings: bool,
    eos_token_id: u32,
}

impl Description {
    /// **Refused** for any model that `layout-llama` would compute wrongly.
    pub fn read(folder: &Path) -> Result<Self> {
        let Kind { model_type } = read_json(folder, "config.json")?;
        ensure!(
            model_type == "llama",
            "config.json has the model_type {model_type:?}, but only \"llama\" is supported"
        );
        let fields: Fields = read_json(folder, "config.json")?;
        let activation = fields.hidden_act;
        ensure!(activation == "silu", "config.json has the hidden_act {activation:?}, but only \"silu\" is supported");
        ensure!(fields.rope_scaling.is_none(), "config.json has a rope_scaling, which is not supported");
        ensure!(fields.tie_word_embeddings, "config.json turns tie_word_embeddings off, which is not supported");
        let config = Config {
            vocabulary: fields.vocab_size,
            width: fields.hidden_size,
            expanded: fields.intermediate_size,
            layers: fields.num_hidden_layers,
            heads: fields.num_attention_heads,
            key_heads: fields.num_key_value_heads,
            max_tokens: fields.max_position_embeddings,
            epsilon: fields.rms_norm_eps,
            rotary_base: fields.rope_theta,
        };
        Ok(Self { config, end_token: fields.eos_token_id })
    }
}
