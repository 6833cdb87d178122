//! Our GPU products against cuBLASLt: its first choice of kernel, and the best of its first eight.
//!
//! `cuda PLOT.svg` prints the table and draws it. `cuda rows PRODUCT...` prints some rows, and `cuda plans PRODUCT...` times
//! every built-in plan, which is what the cost model is fitted to. A product is like `bf16,16,4096,4096,NT`, or part of a label.

#![allow(unsafe_code)]

mod contest;
mod method;
mod peer;
mod work;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use contest::{Contest, Number};
use cudarc::driver::CudaStream;
use layout_benchmarks::{Timing, geometric_mean, interleave, plot_ratios};
use layout_gemm::cuda::{Arch, Dtype, F8E4M3, Gpu, Multiply, Plan};
use layout_gemm::{bf16, f16};
use method::{QUICK_REST, QUICK_ROUNDS, REST, ROUNDS, Replay, fastest};
use peer::Peer;
use work::{Kind, LEAST, MEAN, Work};

struct Bench {
    gpu: Gpu,
    stream: Arc<CudaStream>,
    peer: Peer,
}

/// Calls a generic method with the types of a work's inputs and output.
macro_rules! typed {
    ($bench:ident.$method:ident($work:ident)) => {
        match $work.input {
            Dtype::Bf16 => $bench.$method::<bf16, bf16>($work),
            Dtype::F16 => $bench.$method::<f16, f16>($work),
            Dtype::Tf32 | Dtype::F32 => $bench.$method::<f32, f32>($work),
            Dtype::F64 => $bench.$method::<f64, f64>($work),
            Dtype::E4m3 => $bench.$method::<F8E4M3, bf16>($work),
            _ => $bench.$method::<i8, i32>($work),
        }
    };
}

impl Bench {
    fn gpu_for(&self, work: Work) -> Result<Gpu> {
        let gpu = self.gpu.with_arch(if work.kind == Kind::Sm80 { Arch::Sm80 } else { self.gpu.arch() })?;
        let gpu = if work.input == Dtype::Tf32 { gpu.with_tf32() } else { gpu };
        Ok(if work.kind == Kind::FastSums { gpu.with_fast_fp8_sums() } else { gpu })
    }

    /// Prints a row of the table, and returns its ratios to the peer's first choice and to its best.
    fn compare<T: Number + Multiply<T, C>, C: Number>(&self, work: Work) -> Result<[f64; 2]> {
        let contest = Contest::<T, C>::new(&self.stream, work)?;
        let mut c = contest.new_output()?;
        let product = contest.prepare(&self.gpu_for(work)?, &contest.result(&mut c)?)?;
        let mut ours = contest.ours(product, &mut contest.result(&mut c)?)?;
        let mut theirs = contest.theirs(&self.peer, &c)?;
        contest
            .check(&contest.outcome(&mut ours, &c, usize::MAX)?, &contest.outcome(&mut theirs[0], &c, usize::MAX)?)?;

        let best = fastest(&contest.time(&mut theirs, QUICK_ROUNDS, QUICK_REST)?);
        let finalists =
            theirs.into_iter().enumerate().filter(|(index, _)| [0, best].contains(index)).map(|(_, replay)| replay);
        let timings =
            contest.time(&mut [ours as Replay<'_>].into_iter().chain(finalists).collect::<Vec<_>>(), ROUNDS, REST)?;
        let ratios @ [first, best] = [1, 1 + fastest(&timings[1..])].map(|peer| timings[0].speed_over(&timings[peer]));
        let [speed, peer_speed] = [0, 1].map(|contestant| timings[contestant].rate(1e-12 * work.operations()));
        let (label, time, short) =
            (work.label(), 1e6 * timings[0].median(), if first < work.target { " (short)" } else { "" });
        println!("| {label} | {time:.1} | {speed} | {peer_speed} | {first:.3} | {best:.3} | {}{short} |", work.target);
        Ok(ratios)
    }

    /// Prints the microseconds that the peer and each plan take.
    fn plans<T: Number + Multiply<T, C>, C: Number>(&self, work: Work) -> Result<()> {
        const CHECKED: usize = 1 << 16;
        let (contest, gpu) = (Contest::<T, C>::new(&self.stream, work)?, self.gpu_for(work)?);
        let mut plans = Plan::<T>::built_in(gpu.arch());
        plans.retain(|plan| plan.to_string().starts_with("simt") == (work.input == Dtype::F32));
        let mut c = contest.new_output()?;
        let mut result = contest.result(&mut c)?;
        let products: Vec<_> = std::thread::scope(|scope| {
            let compile = |plan: &Plan<T>| {
                contest.prepare(&gpu.with_plan(*plan), &result).inspect_err(|error| eprintln!("{error}")).ok()
            };
            let threads: Vec<_> = plans.iter().map(|plan| scope.spawn(move || compile(plan))).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
        });
        let (mut labels, mut contestants) = (Vec::new(), Vec::new());
        for product in products {
            let tiling = product.tiling().to_string();
            let lines = tiling.lines().filter(|line| !line.starts_with("shared") && !line.starts_with("instruction"));
            labels.push(lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "));
            contestants.push(contest.ours(product, &mut result)?);
        }
        let mut peer = contest.theirs(&self.peer, &c)?.swap_remove(0);
        let wanted = contest.outcome(&mut peer, &c, CHECKED)?;
        for (label, contestant) in labels.iter_mut().zip(&mut contestants) {
            if contest.check(&contest.outcome(contestant, &c, CHECKED)?, &wanted).is_err() {
                label.push_str(" WRONG");
            }
        }
        let mut contestants: Vec<_> = contestants.into_iter().map(|ours| ours as Replay<'_>).chain([peer]).collect();
        let mut times: Vec<_> = contest.time(&mut contestants, 1, Duration::ZERO)?.iter().map(Timing::median).collect();
        // Only those that come near the best, and the peer, are timed with care.
        let near = 1.35 * times.iter().copied().fold(f64::MAX, f64::min);
        let (places, mut finalists): (Vec<_>, Vec<_>) = contestants
            .into_iter()
            .enumerate()
            .filter(|&(place, _)| times[place] < near || place == labels.len())
            .unzip();
        for (place, timing) in places.into_iter().zip(contest.time(&mut finalists, QUICK_ROUNDS, 2 * QUICK_REST)?) {
            times[place] = timing.median();
        }
        for (label, time) in labels.iter().map(String::as_str).chain(["peer"]).zip(times) {
            println!("{}\t{:.2}\t{label}", work.label(), 1e6 * time);
        }
        Ok(())
    }

    /// The host's time for one more call of a small product, while the GPU keeps up.
    fn host_time(&self) -> Result<f64> {
        const CALLS: usize = 200;
        let work = Work { input: Dtype::Bf16, shape: [512; 3], weights: true, kind: Kind::Plain, target: 1.0 };
        let contest = Contest::<bf16, bf16>::new(&self.stream, work)?;
        let (mut c, mut workspace) = (contest.new_output()?, self.stream.alloc_zeros(1 << 24)?);
        let (addresses, (gemm, [a, b])) = (contest.addresses(0, &c), contest.operands(0)?);
        let (mut c, mut peer) = (contest.result(&mut c)?, self.peer.launchers(work, 0)?.swap_remove(0));
        let product = contest.prepare(&self.gpu, &c)?;
        let timings = interleave(3, 4 * ROUNDS, |contestant| {
            self.stream.synchronize()?;
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| match contestant {
                0 => Ok(self.gpu.run_on(&self.stream, &gemm, &a, &b, &mut c)?),
                1 => Ok(product.launch(&self.stream, &a, &b, &mut c, &mut workspace.as_view_mut())?),
                _ => peer(addresses),
            })?;
            Ok(start.elapsed().as_secs_f64() / CALLS as f64)
        })?;
        let [run_on, launch, peer] = [0, 1, 2].map(|contestant| 1e6 * timings[contestant].median());
        println!(
            "Host time of a repeated call: run_on {run_on:.2} us, launch {launch:.2} us, cublasLtMatmul {peer:.2} us"
        );
        Ok(timings[0].speed_over(&timings[2]))
    }

    fn table(&self, plot: &Path) -> Result<()> {
        let title = format!("{}, against cuBLASLt {}", self.gpu.context().name()?, Peer::version());
        println!("{title}\n");
        println!(
            "| Product | us | TFLOP/s (spread) | cuBLASLt | Ratio | To its best of 8 | Target |\n|---|---|---|---|---|---|---|"
        );
        let (mut rows, mut halves) = (Vec::new(), [Vec::new(), Vec::new()]);
        for work in work::all() {
            let ratios = typed!(self.compare(work))?;
            rows.push((work.label(), ratios[0]));
            halves.iter_mut().zip(ratios).filter(|_| work.target == LEAST).for_each(|(all, ratio)| all.push(ratio));
        }
        let ([mean, mean_to_best], least) =
            (halves.each_ref().map(|all| geometric_mean(all)), halves[0].iter().copied().fold(f64::MAX, f64::min));
        println!(
            "\n{} shapes of bf16 and f16: geometric mean {mean:.3} (target {MEAN}; {mean_to_best:.3} to the best of 8), least {least:.3}",
            halves[0].len()
        );
        rows.push(("host time of a call".into(), self.host_time()?));
        plot_ratios(plot, &title, &rows)
    }
}

/// `TYPE,M,N,K,ORDER`, or the table's products whose labels have this text in them. The order is `NN` or `NT`, and then
/// perhaps `80`, `+gelu` or `+swiglu`.
fn parse(text: &str) -> Result<Vec<Work>> {
    let [input, m, n, k, order] = text.split(',').collect::<Vec<_>>()[..] else {
        return Ok(work::all().into_iter().filter(|work| work.label().contains(text)).collect());
    };
    let like = work::all().into_iter().find(|work| work.label().starts_with(input)).context("the type is unknown")?;
    let kinds = [("80", Kind::Sm80), ("+gelu", Kind::BiasGelu), ("+swiglu", Kind::SwiGlu)];
    let kind = kinds.into_iter().find(|(suffix, _)| order.ends_with(suffix)).map_or(Kind::Plain, |(_, kind)| kind);
    ensure!(kind != Kind::SwiGlu || like.input == Dtype::Bf16, "the peer's SwiGLU takes only bf16");
    Ok(vec![Work { shape: [m.parse()?, n.parse()?, k.parse()?], weights: order.starts_with("NT"), kind, ..like }])
}

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    // SAFETY: every buffer is used on one stream only.
    unsafe { gpu.context().disable_event_tracking() };
    let stream = gpu.context().new_stream()?;
    let bench = Bench { peer: Peer::new(&stream)?, gpu, stream };
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let works = |texts: &[&str]| anyhow::Ok(texts.iter().map(|text| parse(text)).collect::<Result<Vec<_>>>()?.concat());
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["plans", ref texts @ ..] => works(texts)?.into_iter().try_for_each(|work| typed!(bench.plans(work))),
        ["rows", ref texts @ ..] => {
            works(texts)?.into_iter().try_for_each(|work| typed!(bench.compare(work)).map(drop))
        }
        [plot] => bench.table(Path::new(plot)),
        _ => bail!("usage: cuda PLOT.svg | cuda rows PRODUCT... | cuda plans PRODUCT..."),
    }
}
