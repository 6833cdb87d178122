//! Our GPU products against cuBLASLt: its first choice of kernel, and the best of its first eight.
//!
//! `cuda --help` lists the commands.

#![allow(unsafe_code)]

/// Calls a generic method with the types of a work's inputs and output.
macro_rules! typed {
    ($bench:ident.$method:ident($work:ident $(, $argument:expr)*)) => {{
        use layout_gemm::cuda::{Dtype, F8E4M3};
        use layout_gemm::{bf16, f16};
        match $work.input {
            Dtype::Bf16 => $bench.$method::<bf16, bf16>($work $(, $argument)*),
            Dtype::F16 => $bench.$method::<f16, f16>($work $(, $argument)*),
            Dtype::Tf32 | Dtype::F32 => $bench.$method::<f32, f32>($work $(, $argument)*),
            Dtype::F64 => $bench.$method::<f64, f64>($work $(, $argument)*),
            Dtype::E4m3 => $bench.$method::<F8E4M3, bf16>($work $(, $argument)*),
            _ => $bench.$method::<i8, i32>($work $(, $argument)*),
        }
    }};
}

mod arguments;
mod compile;
mod contest;
mod inputs;
mod method;
mod nibbles;
mod own;
mod peer;
mod plans;
mod race;
mod realistic;
mod work;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use arguments::{Arguments, Command, USAGE};
use contest::{Contest, Number};
use cudarc::driver::CudaStream;
use inputs::Inputs;
use layout_benchmarks::{geometric_mean, interleave, plot_ratios};
use layout_gemm::bf16;
use layout_gemm::cuda::{Arch, Dtype, Gpu, Multiply};
use method::{QUICK_REST, QUICK_ROUNDS, REST, ROUNDS, Replay, fastest};
use peer::Peer;
use work::{Kind, LEAST, MEAN, Work};

struct Bench {
    gpu: Gpu,
    stream: Arc<CudaStream>,
    peer: Peer,
    inputs: Inputs,
}

impl Bench {
    fn new() -> Result<Self> {
        // An earlier run's tuning must not help the untuned products.
        let gpu = Gpu::new(0)?.with_private_tuning();
        // SAFETY: every buffer is used on one stream only.
        unsafe { gpu.context().disable_event_tracking() };
        let stream = gpu.context().new_stream()?;
        Ok(Self { peer: Peer::new(&stream)?, gpu, stream, inputs: Inputs::default() })
    }

    fn title(&self) -> Result<String> {
        Ok(format!("{}, against cuBLASLt {}", self.gpu.context().name()?, Peer::version()))
    }

    fn gpu_for(&self, work: Work) -> Result<Gpu> {
        let gpu = self.gpu.with_arch(if work.kind == Kind::Sm80 { Arch::Sm80 } else { self.gpu.arch() })?;
        let gpu = if work.input == Dtype::Tf32 { gpu.with_tf32() } else { gpu };
        Ok(if work.kind == Kind::FastSums { gpu.with_fast_fp8_sums() } else { gpu })
    }

    /// Prints a row of the table, and returns its ratios to the peer's first choice and to its best.
    fn compare<T: Number + Multiply<T, C>, C: Number>(&self, work: Work) -> Result<[f64; 2]> {
        let contest = Contest::<T, C>::new(self, work)?;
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

    /// The host's time for one more call of a small product, while the GPU keeps up.
    fn host_time(&self) -> Result<f64> {
        const CALLS: usize = 200;
        let work = Work { input: Dtype::Bf16, shape: [512; 3], weights: true, kind: Kind::Plain, target: 1.0 };
        let contest = Contest::<bf16, bf16>::new(self, work)?;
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
        let title = self.title()?;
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

fn main() -> Result<()> {
    let Arguments { command, works, budget, rules, choices, output } = Arguments::parse(std::env::args().skip(1))?;
    match command {
        Command::Help => println!("{USAGE}"),
        Command::Table(plot) => Bench::new()?.table(&plot)?,
        Command::Own => Bench::new()?.own()?,
        Command::List => works.iter().for_each(|work| println!("{}", work.label())),
        Command::Rows => {
            let bench = Bench::new()?;
            works.into_iter().try_for_each(|work| typed!(bench.compare(work)).map(drop))?;
        }
        Command::Race => Bench::new()?.race(&works, rules, budget)?,
        Command::Plans => {
            let bench = Bench::new()?;
            match output {
                Some(path) => bench.plans(&works, choices, budget, &mut File::create(path)?)?,
                None => bench.plans(&works, choices, budget, &mut io::stdout())?,
            }
        }
    }
    Ok(())
}
