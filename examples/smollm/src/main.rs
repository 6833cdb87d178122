//! Answers a question with SmolLM2, by greedy decoding.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use layout_llama::{Device, Linear, PackedLinear, Quantisation};
use layout_nn::prelude::*;
use layout_smollm::{Chat, Description, load};

/// Answers a question with SmolLM2, by greedy decoding.
#[derive(Parser)]
struct Options {
    /// The folder with config.json, model.safetensors, tokenizer.json and tokenizer_config.json
    folder: PathBuf,
    /// What the user says
    question: String,
    /// Where the model runs
    #[arg(long, default_value = "cpu")]
    device: Processor,
    /// The type of the products' inputs and of the cache. Sums are f32 with either
    #[arg(long, default_value = "f32")]
    activations: Activations,
    /// Quantises the weights of all products, to one of GGUF's types, as they are loaded. Without it they stay bf16
    #[arg(long, ignore_case = true)]
    quantise: Option<GgufType>,
    /// The most tokens in the answer
    #[arg(long, default_value = "256")]
    max_tokens: NonZeroUsize,
    /// Prints the tokens of the prompt and of the answer as JSON, in place of the text
    #[arg(long)]
    tokens: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Processor {
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
enum Activations {
    F32,
    Bf16,
}

#[derive(Clone, Copy, ValueEnum)]
enum GgufType {
    #[value(name = "q8_0")]
    Q8_0,
    #[value(name = "q4_0")]
    Q4_0,
}

fn cpu_linear<E: Float>(options: &Options) -> Result<PackedLinear<E>> {
    let linear = PackedLinear::new()?;
    Ok(match options.quantise {
        None => linear,
        Some(GgufType::Q8_0) => linear.quantised(Quantisation::Q8_0),
        Some(GgufType::Q4_0) => linear.quantised(Quantisation::Q4_0),
    })
}

fn answer<D: Device>(options: &Options, device: D, linear: impl Linear<D>) -> Result<()> {
    let Description { config, end_token } = Description::read(&options.folder)?;
    let chat = Chat::read(&options.folder)?;
    let prompt = chat.prompt(&options.question)?;
    let limit = config.max_tokens;
    ensure!(prompt.len() < limit, "the prompt has {} tokens, but must have fewer than {limit}", prompt.len());
    let max_tokens = options.max_tokens.get().min(limit - prompt.len());
    let mut model = load(&options.folder, device, linear, config, prompt.len() + max_tokens)?;

    let start = Instant::now();
    let mut token = model.predict(&prompt)?;
    let prefill = start.elapsed();
    let mut answer = Vec::new();
    let mut decode = chat.decoder();
    let mut output = io::stdout().lock();
    loop {
        answer.push(token);
        if !options.tokens {
            write!(output, "{}", decode(token)?)?;
            output.flush()?;
        }
        if token == end_token || answer.len() == max_tokens {
            break;
        }
        token = model.predict(&[token])?;
    }
    let decoding = start.elapsed() - prefill;

    if options.tokens {
        write!(output, "{}", serde_json::json!({ "prompt": prompt, "answer": answer }))?;
    }
    writeln!(output)?;
    if token != end_token {
        let cause =
            if max_tokens == options.max_tokens.get() { "--max-tokens" } else { "the model's longest sequence" };
        eprintln!("note: the answer was cut short by {cause}");
    }
    eprintln!("prompt: {} tokens in {prefill:.2?}; answer: {} tokens in {decoding:.2?}", prompt.len(), answer.len());
    Ok(())
}

fn run(options: &Options) -> Result<()> {
    match (options.device, options.activations) {
        (Processor::Cpu, Activations::F32) => answer(options, Cpu::try_new()?, cpu_linear::<f32>(options)?),
        (Processor::Cpu, Activations::Bf16) => answer(options, Cpu::try_new()?, cpu_linear::<bf16>(options)?),
        (Processor::Cuda, _) if options.quantise.is_some() => anyhow::bail!("--quantise needs `--device cpu`"),
        #[cfg(feature = "cuda")]
        (Processor::Cuda, Activations::F32) => answer(options, Gpu::new(0)?, layout_llama::GpuLinear::<f32>::new()?),
        #[cfg(feature = "cuda")]
        (Processor::Cuda, Activations::Bf16) => answer(options, Gpu::new(0)?, layout_llama::GpuLinear::<bf16>::new()?),
        #[cfg(not(feature = "cuda"))]
        (Processor::Cuda, _) => anyhow::bail!("this program was built for the CPU alone; add `--features cuda`"),
    }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
