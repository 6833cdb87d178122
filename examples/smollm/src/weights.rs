//! `model.safetensors`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use layout_llama::{Checkpoint, Config, Device, Linear, Llama};
use layout_nn::prelude::bf16;
use safetensors::{Dtype, SafeTensors};

use crate::read;

struct File<'a> {
    tensors: SafeTensors<'a>,
    unread: BTreeSet<String>,
}

impl Checkpoint for File<'_> {
    fn read(&mut self, name: &str, shape: &[usize]) -> Result<Vec<bf16>> {
        ensure!(self.unread.remove(name), "model.safetensors lacks {name}, which config.json calls for");
        let tensor = self.tensors.tensor(name)?;
        let (dtype, found) = (tensor.dtype(), tensor.shape());
        ensure!(dtype == Dtype::BF16, "model.safetensors has {name} in {dtype}, but only BF16 is supported");
        ensure!(found == shape, "model.safetensors has {name} as {found:?}, but config.json calls for {shape:?}");
        let elements: Vec<_> = tensor.data().as_chunks().0.iter().copied().map(bf16::from_le_bytes).collect();
        ensure!(elements.iter().all(|x| x.is_finite()), "model.safetensors has an infinity or a NaN in {name}");
        Ok(elements)
    }
}

/// Loads the folder's weights, with room for `capacity` tokens. **Refused** unless they are just those of `config`.
pub fn load<D: Device, L: Linear<D>>(
    folder: &Path,
    device: D,
    linear: L,
    config: Config,
    capacity: usize,
) -> Result<Llama<D, L>> {
    let bytes = read(folder, "model.safetensors")?;
    let tensors = SafeTensors::deserialize(&bytes).with_context(|| {
        format!("model.safetensors, of {} bytes, is not a whole safetensors file; download it again", bytes.len())
    })?;
    let mut file = File { unread: tensors.names().into_iter().map(String::from).collect(), tensors };
    let model = Llama::new(device, linear, config, capacity, &mut file)?;
    if let Some(name) = file.unread.first() {
        bail!("model.safetensors has {name}, for which the model of config.json has no place");
    }
    Ok(model)
}
