//! Products with `Q8_0` and `Q4_0` weights, against a loop that only reads them, llama.cpp's ggml and candle.
//!
//! Every contestant gets the same bytes and the same floats, and rounds A within the time. `RAYON_NUM_THREADS` sets the threads.

mod case;
mod peer;
mod reading;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Parser;
use layout_benchmarks::{Timing, cpu_name, geometric_mean, interleave};
use layout_gemm::cpu::{Cpu, RoundingOfA};
use layout_gemm::{Gemm, View, ViewMut, layout};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use case::Case;
use peer::Peer;

/// N and K of layers of SmolLM2-135M, Llama 3.2 1B and Llama 3.1 8B.
const LAYERS: [[usize; 2]; 4] = [[1536, 576], [576, 1536], [2048, 8192], [4096, 4096]];
/// Before each turn with several threads, those of the last contestant get this long to stop spinning.
const REST: Duration = Duration::from_millis(10);

#[derive(Parser)]
struct Options {
    /// The library that is built from `ggml/`.
    #[arg(long)]
    ggml: PathBuf,
    /// The library that is built from `candle/`.
    #[arg(long)]
    candle: PathBuf,
    /// The rows of A.
    #[arg(long, value_delimiter = ',', default_value = "1,128,512")]
    rows: Vec<usize>,
    /// Draws N and K from this seed, in place of those of the models.
    #[arg(long)]
    seed: Option<u64>,
    /// Rounds our A to 16 bits.
    #[arg(long)]
    int16: bool,
    /// The turns of each contestant.
    #[arg(long, default_value_t = 7)]
    rounds: usize,
}

/// The peers have their fastest kernels if N is a multiple of 16, and K of 256.
fn drawn_layers(seed: u64) -> [[usize; 2]; 4] {
    let mut rng = SmallRng::seed_from_u64(seed);
    [(); 4].map(|()| [16 * rng.random_range(20..300), 256 * rng.random_range(2..20)])
}

/// Our times, and those of each rival's fastest variant.
struct Outcome {
    ours: Timing,
    ggml: Timing,
    candle: Timing,
    reading: Option<Timing>,
}

fn race(case: &Case, [ggml, candle]: &[Peer; 2], options: &Options) -> Result<Outcome> {
    let Case { m, n, k, copies, .. } = *case;
    let threads = rayon::current_num_threads();
    let rounding = if options.int16 { RoundingOfA::Int16 } else { RoundingOfA::Int8 };
    let weights = vec![case.weights.clone().with_rounding_of_a(rounding); copies];
    let a = View::new(&case.a, layout!(({m}, {k}):({k}, 1)))?;
    let ours = |c: &mut [f32]| -> Result<()> {
        let mut c = ViewMut::new(c, layout!(({m}, {n}):({n}, 1)))?;
        Ok(weights.iter().try_for_each(|weights| Gemm::new().run(a, weights, c.reborrow()))?)
    };
    let mut c = vec![0.0; m * n];
    ours(&mut c)?;
    case.verify("our product", &c)?;
    let [ggml, candle] = [ggml, candle].map(|peer| peer.products(case, threads));
    ggml.iter().try_for_each(|product| case.verify("ggml", &product.run_and_read()))?;
    candle.iter().try_for_each(|product| case.verify("candle", &product.run_and_read()))?;

    let peers = Vec::from_iter(ggml.iter().chain(&candle));
    let (loops, bytes) = if m == 1 { (&reading::LOOPS[..], case.gguf.repeat(copies)) } else { (&[][..], Vec::new()) };
    let timings = interleave(1 + peers.len() + loops.len(), options.rounds, |contestant| {
        if threads > 1 {
            std::thread::sleep(REST);
        }
        let start = Instant::now();
        match contestant.checked_sub(1) {
            None => ours(&mut c)?,
            Some(rival) if rival < peers.len() => peers[rival].run(),
            Some(rival) => loops[rival - peers.len()](&bytes, threads),
        }
        Ok(start.elapsed().as_secs_f64() / copies as f64)
    })?;
    let mut timings = timings.into_iter();
    let [ours, ggml, candle, reading] = [1, ggml.len(), candle.len(), loops.len()]
        .map(|variants| timings.by_ref().take(variants).min_by(|x, y| x.median().total_cmp(&y.median())));
    let took_part = |timing: Option<Timing>| timing.expect("the first variant takes every case");
    Ok(Outcome { ours: took_part(ours), ggml: took_part(ggml), candle: took_part(candle), reading })
}

fn summary(ratios: &[f64]) -> String {
    format!("mean {:.2}, least {:.2}", geometric_mean(ratios), ratios.iter().copied().fold(f64::MAX, f64::min))
}

fn main() -> Result<()> {
    let options = Options::parse();
    let peers = [Peer::load(&options.ggml)?, Peer::load(&options.candle)?];
    println!("{}, {}, threads: {}", cpu_name()?, Cpu::try_new()?.isa(), rayon::current_num_threads());
    for &m in &options.rows {
        let unit = if m == 1 { "GB/s of weights" } else { "GOP/s" };
        println!("\nM = {m}, in {unit}, with the spread between the quartiles\n");
        println!("| Weights | N x K | Ours | ggml | candle | Over the faster | Of the reading loop |");
        println!("|---|---|---|---|---|---|---|");
        let (mut over_peers, mut over_reading) = (Vec::new(), Vec::new());
        for bits in [8, 4] {
            for [n, k] in options.seed.map_or(LAYERS, drawn_layers) {
                let case = Case::new(bits, [m, n, k])?;
                let Outcome { ours, ggml, candle, reading } = race(&case, &peers, &options)?;
                let work = 1e-9 * if m == 1 { case.gguf.len() } else { 2 * m * n * k } as f64;
                let rates = [&ours, &ggml, &candle].map(|timing| timing.rate(work)).join(" | ");
                let ratio = ours.speed_over(&ggml).min(ours.speed_over(&candle));
                let share = reading.map(|reading| ours.speed_over(&reading));
                let share_text = share.map_or(String::new(), |share| format!("{share:.2}"));
                println!("| Q{bits}_0 | {n} x {k} | {rates} | {ratio:.2} | {share_text} |");
                over_peers.push(ratio);
                over_reading.extend(share);
            }
        }
        println!("\nOver the faster peer: {}", summary(&over_peers));
        if !over_reading.is_empty() {
            println!("Of the reading loop: {}", summary(&over_reading));
        }
    }
    Ok(())
}
