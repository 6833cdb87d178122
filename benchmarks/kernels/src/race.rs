//! Verifies a kernel and its peers, times them in turn, and prints a row.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use layout_benchmarks::{interleave, normal};
use layout_kernel::Cpu;
use nix::time::ClockId;
use rayon::prelude::*;

const ROUNDS: usize = 21;
/// A short call is repeated until a measurement takes about this long.
const MEASUREMENT: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    One,
    All,
}

impl Threads {
    pub fn cpu(self) -> Cpu {
        if self == Self::One { Cpu::new().serial() } else { Cpu::new() }
    }

    /// Calls `work` with the number of each part of `output`, and the part.
    pub fn for_each_part(self, output: &mut [f32], length: usize, work: impl Fn(usize, &mut [f32]) + Sync) {
        match self {
            Self::One => output.chunks_mut(length).enumerate().for_each(|(number, part)| work(number, part)),
            Self::All => output.par_chunks_mut(length).enumerate().for_each(|(number, part)| work(number, part)),
        }
    }

    /// The seconds that `work` takes. One thread is timed by its own clock, which other programs disturb less.
    pub fn time(self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let own_clock = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from);
        let (wall_start, own_start) = (Instant::now(), own_clock()?);
        work()?;
        Ok(if self == Self::One { own_clock()? - own_start } else { wall_start.elapsed() }.as_secs_f64())
    }
}

pub struct Contestant<'a> {
    /// Writes the whole output.
    pub run: &'a dyn Fn(Threads, &mut [f32]) -> Result<()>,
    /// What an element of the output should be, computed plainly.
    pub expected: &'a dyn Fn(usize) -> f64,
}

pub struct Race<'a> {
    pub name: String,
    /// In the table's unit.
    pub work: f64,
    pub elements: usize,
    /// The error that an element may have is this times the sum of its magnitude and `scale`.
    pub tolerance: f64,
    pub scale: f64,
    pub ours: Contestant<'a>,
    /// The fastest counts.
    pub peers: &'a [Contestant<'a>],
}

/// Normally distributed numbers, which repeat since drawing them all would take longer than the race.
pub fn many_normal(count: usize) -> impl Iterator<Item = f32> {
    /// A prime, so that all rows differ.
    const PERIOD: usize = 1_000_003;
    let period: Vec<_> = normal(PERIOD, 1).collect();
    (0..count).map(move |at| period[at % PERIOD])
}

pub fn heading(title: &str, unit: &str) {
    println!("\n| {title} | One thread, {unit} | Peer | Ratio | All threads, {unit} | Peer | Ratio |");
    println!("|---|---|---|---|---|---|---|");
}

impl Race<'_> {
    /// Every element must be written, and a few thousand all over the output must be right.
    fn verify(&self, contestant: &Contestant<'_>, threads: Threads, output: &mut [f32]) -> Result<()> {
        const SAMPLES: usize = 4000;
        /// A large prime, so that the samples fall in all rows and columns.
        const STEP: usize = 15_485_863;
        output.fill(f32::NAN);
        (contestant.run)(threads, output)?;
        ensure!(output.iter().all(|element| element.is_finite()), "{}: an element is not finite", self.name);
        for at in (0..SAMPLES).map(|sample| sample * STEP % self.elements).chain([self.elements - 1]) {
            let (found, expected) = (f64::from(output[at]), (contestant.expected)(at));
            let is_close = (found - expected).abs() <= self.tolerance * (expected.abs() + self.scale);
            ensure!(is_close, "{}: element {at} is {found}, and not {expected}", self.name);
        }
        Ok(())
    }

    pub fn run(&self) -> Result<()> {
        let contestants: Vec<_> = [&self.ours].into_iter().chain(self.peers).collect();
        let mut output = vec![0.0; self.elements];
        let mut row = format!("| {} |", self.name);
        for threads in [Threads::One, Threads::All] {
            contestants.iter().try_for_each(|contestant| self.verify(contestant, threads, &mut output))?;
            let once = threads.time(|| (self.ours.run)(threads, &mut output))?;
            let repeats = (MEASUREMENT.as_secs_f64() / once).ceil() as usize;
            let times = interleave(contestants.len(), ROUNDS, |which| {
                let run = || (0..repeats).try_for_each(|_| (contestants[which].run)(threads, black_box(&mut output)));
                Ok(threads.time(run)? / repeats as f64)
            })?;
            let (ours, peers) = (&times[0], &times[1..]);
            let peer = peers.iter().min_by(|a, b| a.median().total_cmp(&b.median())).expect("there is a peer");
            let [our_rate, peer_rate] = [ours, peer].map(|timing| self.work / timing.median());
            row += &format!(" {our_rate:.2} | {peer_rate:.2} | {:.2} |", ours.speed_over(peer));
        }
        println!("{row}");
        Ok(())
    }
}
