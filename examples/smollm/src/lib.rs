//! Reads a model's folder, as Hugging Face stores it.

#![forbid(unsafe_code)]

mod chat;
mod config;
mod weights;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
pub use chat::Chat;
pub use config::Description;
use serde::de::DeserializeOwned;
pub use weights::load;

fn read(folder: &Path, name: &str) -> Result<Vec<u8>> {
    let path = folder.join(name);
    fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
}

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let bytes = read(folder, name)?;
    // Some editors start a file with a byte order mark.
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(text).with_context(|| format!("cannot use {}", folder.join(name).display()))
}
