//! The Llama of transformers, in a process that runs `pytorch.py`. A request and its reply are each a line of JSON.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Contestant;

pub struct PyTorch {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl PyTorch {
    pub fn new(python: &Path, folder: &Path, mode: &str, dtype: &str, capacity: usize) -> Result<Self> {
        let mut process = Command::new(python)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/pytorch.py"))
            .arg(folder)
            .args([mode, dtype, &capacity.to_string(), &rayon::current_num_threads().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let replies = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        Ok(Self { process, replies })
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Value) -> Result<T> {
        self.process.stdin.as_ref().expect("it is piped").write_all(format!("{request}\n").as_bytes())?;
        Ok(serde_json::from_str(&self.replies.next().context("PyTorch has ended")??)?)
    }
}

impl Contestant for PyTorch {
    fn prefill(&mut self, prompt: &[u32]) -> Result<u32> {
        self.ask(json!({ "prefill": prompt }))
    }

    fn decode(&mut self, tokens: &[u32]) -> Result<Vec<u32>> {
        self.ask(json!({ "decode": tokens }))
    }

    fn logits(&mut self) -> Result<Vec<f32>> {
        self.ask(json!({ "logits": null }))
    }
}

impl Drop for PyTorch {
    /// Waiting closes the process's input, which ends it.
    fn drop(&mut self) {
        _ = self.process.wait();
    }
}
