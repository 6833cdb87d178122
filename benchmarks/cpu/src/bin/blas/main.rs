//! The routines of `liblayout_blas.so` against OpenBLAS's, through the C interface. `benchmarks/run blas` starts this.

mod call;
mod number;
mod work;

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use layout_benchmarks::geometric_mean;
use layout_cpu_benchmark::aligned::Aligned;
use layout_cpu_benchmark::race::{race, seconds};
use layout_cpu_benchmark::report::Report;
use libloading::Library;

use call::Blas;
use number::Number;
use work::{Routine, Work};

#[derive(Parser)]
#[command(name = "benchmarks/run blas", bin_name = "benchmarks/run blas")]
struct Arguments {
    /// The routines to measure; all of them by default.
    routines: Vec<Routine>,
    /// The seed from which the shapes and the options are drawn.
    #[arg(long, default_value_t = 2028)]
    seed: u64,
    /// How many calls to draw for each routine.
    #[arg(long, default_value_t = 24)]
    count: usize,
    /// The path of liblayout_blas.so.
    #[arg(long)]
    ours: PathBuf,
    /// The path of SciPy's build of OpenBLAS.
    #[arg(long)]
    openblas: PathBuf,
}

/// Verifies both libraries, and returns our speed over OpenBLAS's.
fn compare<T: Number>(libraries: &[Blas<'_>; 2], work: Work, threads: usize) -> Result<f64> {
    let [a, b] = work.inputs::<T>();
    let mut c = Aligned::filled(work.m * work.n, T::NAN);
    let calls = [libraries[0].call::<T>(work)?, libraries[1].call::<T>(work)?];
    let mut first = Vec::new();
    for (call, library) in calls.iter().zip(libraries) {
        c.fill(T::NAN);
        first.push(seconds(|| call(&a, &b, &mut c)));
        work.verify(library.name, [&a, &b, &c])?;
    }
    let outcome = race(&first, threads, |library, count| (0..count).for_each(|_| calls[library](&a, &b, &mut c)))?;
    Ok(Report::row(&work.to_string(), work.flops(), libraries[1].name, &outcome))
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let threads =
        std::env::var("OPENBLAS_NUM_THREADS").context("set OPENBLAS_NUM_THREADS, which both libraries read")?;
    let threads: usize = threads.parse()?;
    // SAFETY: their initialisers have no conditions. They leave threads behind, so they are never unloaded.
    let loaded = ManuallyDrop::new(unsafe { [Library::new(&arguments.ours)?, Library::new(&arguments.openblas)?] });
    let libraries = [
        Blas { name: "layout-blas", library: &loaded[0], prefix: "" },
        Blas { name: "OpenBLAS", library: &loaded[1], prefix: "scipy_" },
    ];
    println!("{}\n{}", layout_benchmarks::cpu_name()?, libraries[1].openblas_version()?);

    Report::heading(&format!("Threads: {threads}, seed: {}", arguments.seed));
    let mut summary = String::from("\n| Routine | Mean | Least | Under 1.0 |\n|---|---|---|---|\n");
    for &routine in if arguments.routines.is_empty() { Routine::value_variants() } else { &arguments.routines } {
        let compare = match routine {
            Routine::Cgemm => compare::<[f32; 2]>,
            Routine::Zgemm => compare::<[f64; 2]>,
            Routine::Ssyrk | Routine::Sgemv => compare::<f32>,
            Routine::Dsyrk | Routine::Dgemv => compare::<f64>,
        };
        let drawn = Work::draw(routine, arguments.seed).take(arguments.count);
        let ratios = drawn.map(|work| compare(&libraries, work, threads)).collect::<Result<Vec<_>>>()?;
        let least = ratios.iter().copied().fold(f64::MAX, f64::min);
        let under = ratios.iter().filter(|&&ratio| ratio < 1.0).count();
        summary +=
            &format!("| {routine} | {:.2} | {least:.2} | {under} of {} |\n", geometric_mean(&ratios), ratios.len());
    }
    print!("{summary}");
    Ok(())
}
