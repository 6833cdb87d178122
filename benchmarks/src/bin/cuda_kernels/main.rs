//! The kernels of `kernel/examples/`, written in the kernel language, against a device copy, cuBLASLt and cuDNN.

#![allow(unsafe_code)]

mod case;
#[path = "../../../../kernel/examples/kernels/convolution.rs"]
mod convolution;
mod cudnn;
mod data;
mod entry;
#[path = "../../../../kernel/examples/kernels/gemm.rs"]
mod gemm;
#[path = "../cuda/method.rs"]
mod method;
#[path = "../cuda/peer.rs"]
mod peer;
mod rivals;
#[path = "../../../../kernel/examples/kernels/rms_norm.rs"]
mod rms_norm;
#[path = "../../../../kernel/examples/kernels/softmax.rs"]
mod softmax;
#[path = "../../../../kernel/examples/kernels/transpose.rs"]
mod transpose;
#[expect(dead_code, reason = "the peer takes a `Work`, and the rest is the GEMM benchmark's table")]
#[path = "../cuda/work.rs"]
mod work;

use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, anyhow, bail, ensure};
use case::Case;
use data::Data;
use entry::{Entry, Step};
use layout_benchmarks::interleave;
use layout_kernel::prelude::*;
use method::{GRAPH_SECONDS, QUICK_REST, QUICK_ROUNDS, REST, ROUNDS, Replay};
use rivals::Rivals;

const USAGE: &str = "usage: cuda_kernels [--sweep] [--sm80] [FILTER...]
  --sweep  times several tile sizes and schedules for each case that has a target
  --sm80   keeps to the instructions of sm_80
  FILTER   takes the cases whose labels have all of its words, as in softmax,bf16 or untuned or launch";

/// A case that takes longer than this has hung. It includes loading the peer's library.
const PATIENCE: Duration = Duration::from_secs(30);
/// A sweep drops a kernel that takes this many times as long as its case should, as one that spills registers does.
const HOPELESS: f64 = 5.0;
/// A kernel that faults or hangs spoils its process. A new one goes on, and skips as many cases as this variable says.
const SKIP_VARIABLE: &str = "CUDA_KERNELS_SKIP";

#[derive(Default)]
struct Options {
    is_sweep: bool,
    is_sm80: bool,
    filters: Vec<String>,
}

impl Options {
    fn parse() -> Result<Self> {
        let mut options = Self::default();
        for argument in env::args().skip(1) {
            match argument.as_str() {
                "--sweep" => options.is_sweep = true,
                "--sm80" => options.is_sm80 = true,
                option if option.starts_with('-') => bail!(USAGE),
                _ => options.filters.push(argument),
            }
        }
        Ok(options)
    }

    fn selects(&self, label: &str) -> bool {
        let matches = |filter: &String| filter.split([',', ' ']).all(|word| label.contains(word));
        self.filters.is_empty() || self.filters.iter().any(matches)
    }
}

struct Bench {
    gpu: Gpu,
    data: Data,
    rivals: Rivals,
}

/// An entry, and whether it compiled.
type Compiled = (Entry, OnceLock<Result<()>>);

/// Compiles on all cores.
fn compile_all(gpu: &Gpu, entries: &[&Compiled]) {
    let next = AtomicUsize::new(0);
    let compile_some = || {
        while let Some((entry, outcome)) = entries.get(next.fetch_add(1, Ordering::Relaxed)) {
            let compiled = catch_unwind(AssertUnwindSafe(|| entry.perform(gpu, Step::Compile)));
            outcome.get_or_init(|| compiled.unwrap_or_else(|_| Err(anyhow!("the compiler panicked"))));
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(compile_some);
        }
    });
}

/// Replaces this process with one that skips the first `done` cases.
fn start_afresh(done: usize) -> ! {
    let restart =
        |program| Command::new(program).args(env::args_os().skip(1)).env(SKIP_VARIABLE, done.to_string()).exec();
    panic!("cannot restart: {}", env::current_exe().map_or_else(|error| error, restart))
}

impl Bench {
    /// Prints a row for each entry, and says whether all that compiled were right and were compared with the peer.
    fn measure(&self, case: &Case, entries: &[Compiled], is_sweep: bool) -> Result<bool> {
        let (label, stream) = (case.label(), self.gpu.stream());
        let launches = (GRAPH_SECONDS / case.rough_seconds()).ceil() as usize;
        let samples = self.data.samples(case, true);
        let verified = |entry: &Entry| -> Result<Option<Replay<'_>>> {
            if is_sweep {
                let mut once: [Replay<'_>; 1] = [Box::new(|| entry.perform(&self.gpu, Step::Launch))];
                let seconds = method::time(stream, 1, &mut once, 1, Duration::ZERO)?[0].median();
                if seconds > HOPELESS * case.rough_seconds() {
                    println!("| {label} | {} | {:.0} | too slow to check and compare |", entry.label(), 1e6 * seconds);
                    return Ok(None);
                }
            }
            let mut replay = method::graph(stream, launches, |_| entry.perform(&self.gpu, Step::Launch))?;
            self.data.verify(case, &mut replay, &samples, case.tolerance())?;
            if !is_sweep {
                self.data.check_whole(case)?;
            }
            Ok(Some(replay))
        };
        let report = |subject: &str, error: &anyhow::Error| {
            println!("| {label} | {subject} | {} |", error.to_string().lines().take(3).collect::<Vec<_>>().join("; "));
        };

        let mut is_sound = true;
        let (mut names, mut contestants) = (Vec::new(), Vec::new());
        for (entry, outcome) in entries {
            if let Some(Err(refusal)) = outcome.get() {
                report(&entry.label(), refusal);
                // A sweep tries schedules that cannot fit.
                is_sound &= is_sweep;
                continue;
            }
            match verified(entry) {
                Ok(None) => {}
                Ok(Some(replay)) => {
                    names.push(entry.label());
                    contestants.push(replay);
                }
                Err(error) => {
                    report(&entry.label(), &error);
                    is_sound = false;
                    stream.synchronize()?;
                }
            }
        }
        if contestants.is_empty() {
            return Ok(false);
        }
        let peer = self.rivals.best(case, &self.data, launches).inspect_err(|error| report("the peer", error));
        let (peer_name, peer) = peer.ok().unzip();
        contestants.extend(peer);

        let (rounds, rest) = if is_sweep { (QUICK_ROUNDS, QUICK_REST) } else { (ROUNDS, REST) };
        let mut timings = method::time(stream, launches, &mut contestants, rounds, rest)?;
        let peer = peer_name.map(|name| (name, timings.pop().expect("the peer was timed")));
        let mut rows: Vec<_> = names.into_iter().zip(timings).collect();
        rows.sort_by(|(_, x), (_, y)| x.median().total_cmp(&y.median()));
        let (work, unit) = case.work();
        for (name, timing) in rows {
            let comparison = peer.as_ref().map_or_else(String::new, |(peer_name, peer)| {
                let ratio = timing.speed_over(peer);
                let verdict = |target| format!("{target}{}", if ratio < target { " (short)" } else { "" });
                let target = case.target.map_or_else(String::new, verdict);
                format!(" {ratio:.3} | {target} | {}, {peer_name} |", peer.rate(work))
            });
            println!("| {label} | {name} | {:.1} | {} {unit} |{comparison}", 1e6 * timing.median(), timing.rate(work));
        }
        Ok(is_sound && peer.is_some())
    }

    /// Prints the host's time for one more launch of a small kernel, while the GPU keeps up.
    fn host_time(&self) -> Result<()> {
        const CALLS: usize = 200;
        const SIZE: usize = 256;
        let (gpu, stream, square) = (&self.gpu, self.gpu.stream(), layout!(({SIZE}, {SIZE}):({SIZE}, 1)));
        let (zeros, bias) = (stream.alloc_zeros::<bf16>(SIZE * SIZE)?, stream.alloc_zeros::<f32>(SIZE)?);
        let mut result = stream.alloc_zeros::<bf16>(SIZE * SIZE)?;
        let (x, bias) =
            (DeviceTensor::new(zeros.as_view(), square)?, DeviceTensor::new(bias.as_view(), layout!({SIZE}:1))?);
        let mut y = DeviceTensorMut::new(result.as_view_mut(), square)?;
        let softmax = Kernel::new(softmax::softmax::<bf16, 4, 1024>)?;
        let linear = Kernel::new(gemm::linear::<bf16, 128, 256, 64>(gemm::leaky_relu))?;
        let timings = interleave(2, 4 * ROUNDS, |contestant| {
            stream.synchronize()?;
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| match contestant {
                0 => softmax.run(gpu, (&mut y, &x)),
                _ => linear.run(gpu, (&mut y, &x, &x, &bias)),
            })?;
            Ok(start.elapsed().as_secs_f64() / CALLS as f64)
        })?;
        let [softmax, linear] = [0, 1].map(|contestant| 1e6 * timings[contestant].median());
        println!("\nHost time of a warm launch: softmax {softmax:.2} us, GEMM {linear:.2} us");
        Ok(())
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse()?;
    let is_wanted = |case: &Case| options.selects(&case.label()) && (case.target.is_some() || !options.is_sweep);
    let cases: Vec<_> = case::all().into_iter().filter(is_wanted).collect();
    let times_host = !options.is_sweep && options.selects("launch");
    ensure!(!cases.is_empty() || times_host, "no case has such a label\n{USAGE}");
    let skipped: usize = env::var(SKIP_VARIABLE).map_or(Ok(0), |count| count.parse())?;

    let gpu = Gpu::new(0)?;
    // SAFETY: every buffer is used on one stream only.
    unsafe { gpu.context().disable_event_tracking() };
    let gpu = gpu.with_stream(gpu.context().new_stream()?)?;
    let gpu = if options.is_sm80 { gpu.with_arch(Arch::Sm80)? } else { gpu };
    let bench = Bench { data: Data::new(gpu.stream())?, rivals: Rivals::new(gpu.stream()), gpu };

    let mut table: Vec<(Case, Vec<Compiled>)> = Vec::new();
    for &case in cases.iter().skip(skipped) {
        let entries = entry::entries(case, bench.data.addresses(case.element), options.is_sweep)?;
        table.push((case, entries.into_iter().map(|entry| (entry, OnceLock::new())).collect()));
    }
    let start = Instant::now();
    // The products come last, and take longest.
    let entries: Vec<_> = table.iter().rev().flat_map(|(_, entries)| entries).collect();
    compile_all(&bench.gpu, &entries);
    if skipped == 0 {
        let (name, arch) = (bench.gpu.context().name()?, bench.gpu.arch());
        println!("{name} as {arch:?}; {} kernels compiled in {:.1} s\n", entries.len(), start.elapsed().as_secs_f64());
        println!("| Case | Kernel | us | Speed (spread) | Ratio | Target | Peer |\n|---|---|---|---|---|---|---|");
    }

    let mut is_sound = skipped == 0;
    for (done, (case, entries)) in (skipped + 1..).zip(&table) {
        let (_in_progress, watch) = mpsc::channel::<()>();
        let label = case.label();
        thread::spawn(move || {
            if watch.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                println!("| {label} | HUNG |");
                start_afresh(done);
            }
        });
        let measured = catch_unwind(AssertUnwindSafe(|| bench.measure(case, entries, options.is_sweep)));
        match measured.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(is_right) => is_sound &= is_right,
            Err(error) => {
                println!("| {} | FAILED | {error} |", case.label());
                start_afresh(done);
            }
        }
    }
    if times_host {
        bench.host_time()?;
    }
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
