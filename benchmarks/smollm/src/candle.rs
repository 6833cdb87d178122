//! candle's Llama.

use std::fs;
use std::path::Path;

use anyhow::Result;
use candle_core::{D, DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};

use crate::Contestant;

pub struct Candle {
    model: Llama,
    empty_cache: Cache,
    cache: Cache,
    len: usize,
    logits: Tensor,
}

impl Candle {
    pub fn new(folder: &Path, dtype: DType) -> Result<Self> {
        let config = serde_json::from_slice::<LlamaConfig>(&fs::read(folder.join("config.json"))?)?.into_config(false);
        let weights =
            VarBuilder::from_buffered_safetensors(fs::read(folder.join("model.safetensors"))?, dtype, &Device::Cpu)?;
        let cache = Cache::new(true, dtype, &config, &Device::Cpu)?;
        let logits = Tensor::zeros(0, DType::F32, &Device::Cpu)?;
        Ok(Self { model: Llama::load(weights, &config)?, empty_cache: cache.clone(), cache, len: 0, logits })
    }

    fn predict(&mut self, tokens: &[u32]) -> Result<u32> {
        let input = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
        self.logits = self.model.forward(&input, self.len, &mut self.cache)?.squeeze(0)?;
        self.len += tokens.len();
        Ok(self.logits.argmax(D::Minus1)?.to_scalar()?)
    }
}

impl Contestant for Candle {
    fn prefill(&mut self, prompt: &[u32]) -> Result<u32> {
        self.cache = self.empty_cache.clone();
        self.len = 0;
        self.predict(prompt)
    }

    fn decode(&mut self, tokens: &[u32]) -> Result<Vec<u32>> {
        tokens.iter().map(|&token| self.predict(&[token])).collect()
    }

    fn logits(&mut self) -> Result<Vec<f32>> {
        Ok(self.logits.to_vec1()?)
    }
}
