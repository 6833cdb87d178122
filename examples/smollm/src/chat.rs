//! The tokenizer and the chat template.

use std::path::Path;

use anyhow::{Context, Error, Result};
use minijinja::{Environment, context};
use serde::Deserialize;
use tokenizers::Tokenizer;

use crate::read_json;

#[derive(Deserialize)]
struct Fields {
    chat_template: String,
    bos_token: Option<String>,
    eos_token: Option<String>,
}

/// Turns questions into tokens, and tokens into text.
pub struct Chat {
    tokenizer: Tokenizer,
    fields: Fields,
}

impl Chat {
    /// Reads `tokenizer.json` and `tokenizer_config.json`.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut tokenizer: Tokenizer = read_json(folder, "tokenizer.json")?;
        // Training can leave these settings in the file, and they would change the prompt.
        tokenizer.with_padding(None).with_truncation(None).map_err(Error::from_boxed)?;
        Ok(Self { tokenizer, fields: read_json(folder, "tokenizer_config.json")? })
    }

    /// The tokens of a conversation that has one question, up to where the answer starts.
    pub fn prompt(&self, question: &str) -> Result<Vec<u32>> {
        let Fields { chat_template, bos_token, eos_token } = &self.fields;
        // Templates are written for these settings of transformers.
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        let messages = [context! { role => "user", content => question }];
        let text = environment
            .render_str(chat_template, context! { messages, bos_token, eos_token, add_generation_prompt => true })
            .context("cannot use the chat_template of tokenizer_config.json")?;
        Ok(self.tokenizer.encode(text, false).map_err(Error::from_boxed)?.get_ids().to_vec())
    }

    /// A function that takes each token of an answer in turn, and gives the text that the token completes.
    pub fn decoder(&self) -> impl FnMut(u32) -> Result<String> {
        let mut stream = self.tokenizer.decode_stream(true);
        move |token| Ok(stream.step(token).map_err(Error::from_boxed)?.unwrap_or_default())
    }
}
