//! Times SmolLM2's prefill and decoding on the CPU against PyTorch and candle, after checking that all compute the same.

mod candle;
mod pytorch;
mod verify;

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use candle::Candle;
use candle_core::DType;
use clap::Parser;
use layout_benchmarks::{Timing, cpu_name, interleave};
use layout_llama::{KernelLinear, Linear, Llama, PackedLinear, Quantisation};
use layout_nn::prelude::*;
use layout_smollm::{Chat, Description, load};
use pytorch::PyTorch;
use verify::{Agreement, Answer, tolerance};

/// Long enough for the last contestant's threads to stop spinning.
const REST: Duration = Duration::from_millis(50);

/// Times SmolLM2 on as many threads as RAYON_NUM_THREADS says.
#[derive(Parser)]
struct Options {
    /// The model's folder
    folder: PathBuf,
    /// A Python with torch and transformers
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// The tokens of the prompt
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u16).range(1..))]
    prompt: u16,
    /// The tokens that are decoded after the prompt
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,
    /// How often each contestant is timed
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Who runs. Each is first compared with the first. There are also ours-q8_0 and ours-q4_0, with quantised
    /// weights, and ours-kernels, whose products are kernels in the language
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "pytorch-f32,pytorch-bf16,compiled-f32,compiled-bf16,candle-f32,candle-f16,ours-f32,ours-bf16"
    )]
    contestants: Vec<String>,
}

/// A model with a cache for one sequence. Each step predicts the likeliest next token.
trait Contestant {
    /// Starts a sequence.
    fn prefill(&mut self, prompt: &[u32]) -> Result<u32>;
    /// Appends the tokens one at a time. All contestants get the same ones, whatever they predict.
    fn decode(&mut self, tokens: &[u32]) -> Result<Vec<u32>>;
    /// Those of the last step.
    fn logits(&mut self) -> Result<Vec<f32>>;
}

impl<L: Linear<Cpu>> Contestant for Llama<Cpu, L> {
    fn prefill(&mut self, prompt: &[u32]) -> Result<u32> {
        self.truncate(0);
        self.predict(prompt)
    }

    fn decode(&mut self, tokens: &[u32]) -> Result<Vec<u32>> {
        tokens.iter().map(|&token| self.predict(&[token])).collect()
    }

    fn logits(&mut self) -> Result<Vec<f32>> {
        Llama::logits(self)
    }
}

fn ours(folder: &Path, linear: impl Linear<Cpu> + 'static, capacity: usize) -> Result<Box<dyn Contestant>> {
    Ok(Box::new(load(folder, Cpu::try_new()?, linear, Description::read(folder)?.config, capacity)?))
}

fn enter(name: &str, Options { folder, python, .. }: &Options, capacity: usize) -> Result<Box<dyn Contestant>> {
    Ok(match name.split_once('-') {
        Some(("ours", "f32")) => ours(folder, PackedLinear::<f32>::new()?, capacity)?,
        Some(("ours", "bf16")) => ours(folder, PackedLinear::<bf16>::new()?, capacity)?,
        Some(("ours", "q8_0")) => ours(folder, PackedLinear::<f32>::new()?.quantised(Quantisation::Q8_0), capacity)?,
        Some(("ours", "q4_0")) => ours(folder, PackedLinear::<f32>::new()?.quantised(Quantisation::Q4_0), capacity)?,
        Some(("ours", "kernels")) => ours(folder, KernelLinear::<f32, 256, 192, 2048>::new()?, capacity)?,
        Some((mode @ ("pytorch" | "compiled"), dtype @ ("f32" | "bf16"))) => {
            Box::new(PyTorch::new(python, folder, mode, dtype, capacity)?)
        }
        Some(("candle", dtype)) => Box::new(Candle::new(folder, dtype.parse::<DType>()?)?),
        _ => bail!("there is no such contestant"),
    })
}

/// Compares each contestant's answer with the first.
fn verify(names: &[String], answers: &[Answer]) -> Result<Vec<Agreement>> {
    let compare = |(name, answer): (&String, &Answer)| {
        let agreement = answer.compare(&answers[0], tolerance(name).max(tolerance(&names[0])));
        agreement.with_context(|| format!("{name} disagrees with {}", names[0]))
    };
    names.iter().zip(answers).map(compare).collect()
}

/// For each of our contestants, its speed over that of the fastest peer.
fn ratio(names: &[String], timings: &[Timing], contestant: usize) -> String {
    let is_ours = |contestant: usize| names[contestant].starts_with("ours");
    let peers = (0..names.len()).filter(|&peer| is_ours(contestant) && !is_ours(peer));
    let fastest = peers.min_by(|&a, &b| timings[a].median().total_cmp(&timings[b].median()));
    fastest.map_or(String::new(), |peer| {
        format!("{:.2} x {}", timings[contestant].speed_over(&timings[peer]), names[peer])
    })
}

fn main() -> Result<()> {
    let options = Options::parse();
    let names = &options.contestants;
    let length = usize::from(options.prompt) + usize::from(options.steps);
    // Any long text would do.
    let text = Chat::read(&options.folder)?.prompt(include_str!("../../../LICENSE-APACHE"))?;
    let tokens: Vec<_> = text.into_iter().cycle().take(length).collect();
    let (prompt, rest) = tokens.split_at(options.prompt.into());

    let contestants =
        names.iter().map(|name| enter(name, &options, length).with_context(|| format!("cannot start {name}")));
    let mut contestants = contestants.collect::<Result<Vec<_>>>()?;
    let answers = names.iter().zip(&mut contestants).map(|(name, contestant)| {
        Answer::of(contestant.as_mut(), prompt, rest).with_context(|| format!("{name} has failed"))
    });
    let answers = answers.collect::<Result<Vec<_>>>()?;
    let agreements = verify(names, &answers)?;
    eprintln!("All contestants agree with {}. The race starts.", names[0]);

    // Decoding must follow its own prefill, so one run times both.
    let mut decoding_seconds = vec![Vec::new(); names.len()];
    let prefill = interleave(names.len(), options.rounds.into(), |contestant| {
        thread::sleep(REST);
        let start = Instant::now();
        let mut predictions = vec![contestants[contestant].prefill(prompt)?];
        let prefill = start.elapsed();
        predictions.extend(contestants[contestant].decode(rest)?);
        decoding_seconds[contestant].push((start.elapsed() - prefill).as_secs_f64());
        ensure!(predictions == answers[contestant].predictions, "{} has changed its answer", names[contestant]);
        Ok(prefill.as_secs_f64())
    })?;
    // The first round only warms up.
    let decoding: Vec<Timing> = decoding_seconds.iter().map(|seconds| seconds[1..].iter().copied().collect()).collect();

    let products = if candle_core::utils::has_mkl() { "MKL" } else { "its own products" };
    println!("{}, threads: {}, candle with {products}\n", cpu_name()?, rayon::current_num_threads());
    println!(
        "| Contestant | Prefill of {}, tokens/s (spread) | Ratio | Decoding of {} | Ratio | Equal tokens | Error |",
        prompt.len(),
        rest.len()
    );
    println!("|---|---|---|---|---|---|---|");
    for (contestant, name) in names.iter().enumerate() {
        let [prefill, decoding] = [(&prefill, prompt), (&decoding, rest)].map(|(timings, tokens)| {
            format!("{} | {}", timings[contestant].rate(tokens.len() as f64), ratio(names, timings, contestant))
        });
        let Agreement { equal_tokens, error } = agreements[contestant];
        println!("| {name} | {prefill} | {decoding} | {equal_tokens} of {} | {error:.0e} |", rest.len() + 1);
    }
    println!();
    Ok(())
}
