//! Compares a GPU with the CPU on seeded weights of SmolLM2's shape, and prints the GPU's speeds. It needs no files.

#![forbid(unsafe_code)]

use std::time::Instant;

use anyhow::{Result, ensure};
use layout_llama::{Config, Device, Element, GpuLinear, Linear, Llama, PackedLinear, Seeded};
use layout_nn::prelude::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

const PROMPT: usize = 1024;
/// The lengths of the prompts that are compared. The first two end inside a tile.
const COMPARED: [usize; 3] = [5, 77, PROMPT];
const STEPS: usize = 16;
const TIMED_STEPS: usize = 128;
const ROUNDS: usize = 7;

/// One step of greedy decoding on the CPU.
struct Step {
    /// The length of the sequence before the step.
    start: usize,
    tokens: Vec<u32>,
    prediction: u32,
    logits: Vec<f32>,
}

fn load<D: Device, L: Linear<D>>(device: D, linear: L) -> Result<Llama<D, L>> {
    Llama::new(device, linear, Config::SMOLLM2_135M, PROMPT + TIMED_STEPS, &mut Seeded::new(0))
}

fn decode_on_cpu(prompt: &[u32]) -> Result<Vec<Step>> {
    let mut model = load(Cpu::try_new()?, PackedLinear::<f32>::new()?)?;
    let mut steps = Vec::new();
    for length in COMPARED {
        model.truncate(0);
        let mut tokens = prompt[..length].to_vec();
        for _ in 0..STEPS {
            let start = model.len();
            let prediction = model.predict(&tokens)?;
            steps.push(Step { start, tokens, prediction, logits: model.logits()? });
            tokens = vec![prediction];
        }
    }
    Ok(steps)
}

/// Gives the GPU the CPU's tokens. Its prediction may differ only where the CPU's logits for the two are within rounding.
fn compare(model: &mut Llama<Gpu, impl Linear<Gpu>>, steps: &[Step], tolerance: f32) -> Result<()> {
    let mut worst = 0.0_f32;
    let mut equal = 0;
    for Step { start, tokens, prediction, logits } in steps {
        let place = format!("after {start} + {} tokens", tokens.len());
        model.truncate(*start);
        let found = model.predict(tokens)?;
        for (token, (gpu, cpu)) in model.logits()?.iter().zip(logits).enumerate() {
            ensure!((gpu - cpu).abs() <= tolerance, "{place}, logit {token} is {gpu} on the GPU and {cpu} on the CPU");
            worst = worst.max((gpu - cpu).abs());
        }
        let is_tied =
            logits.get(found as usize).is_some_and(|logit| logits[*prediction as usize] - logit <= 2.0 * worst);
        ensure!(is_tied, "{place}, the GPU predicts {found} and the CPU {prediction}");
        equal += usize::from(found == *prediction);
    }
    println!("  {equal} of {} tokens are the CPU's, and logits differ by up to {worst:.1e}", steps.len());
    Ok(())
}

fn median_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut seconds = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        work()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[ROUNDS / 2])
}

fn time(model: &mut Llama<Gpu, impl Linear<Gpu>>, prompt: &[u32]) -> Result<()> {
    let prefill = median_seconds(|| {
        model.truncate(0);
        model.predict(prompt).map(drop)
    })?;
    let decoding = median_seconds(|| {
        model.truncate(PROMPT);
        (0..TIMED_STEPS).try_fold(0, |token, _| model.predict(&[token])).map(drop)
    })?;
    println!("  prefill of {PROMPT} tokens: {:.0} tokens/s", PROMPT as f64 / prefill);
    println!("  decoding of {TIMED_STEPS} more: {:.0} tokens/s", TIMED_STEPS as f64 / decoding);
    Ok(())
}

fn report<E: Float + Element>(gpu: &Gpu, prompt: &[u32], steps: &[Step], tolerance: f32) -> Result<()> {
    println!("{}, {:?}, activations of {}", gpu.context().name()?, gpu.arch(), E::DTYPE);
    let mut model = load(gpu.clone(), GpuLinear::<E>::new()?)?;
    compare(&mut model, steps, tolerance)?;
    time(&mut model, prompt)
}

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    let mut random = SmallRng::seed_from_u64(1);
    let prompt: Vec<_> = (0..PROMPT).map(|_| random.random_range(0..Config::SMOLLM2_135M.vocabulary as u32)).collect();
    let steps = decode_on_cpu(&prompt)?;
    // The logits have a standard deviation of about 1.2.
    report::<f32>(&gpu, &prompt, &steps, 1e-3)?;
    report::<bf16>(&gpu, &prompt, &steps, 0.25)?;
    if gpu.arch() != Arch::Sm80 {
        report::<bf16>(&gpu.with_arch(Arch::Sm80)?, &prompt, &steps, 0.25)?;
    }
    Ok(())
}
