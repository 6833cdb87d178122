//! Our CPU products against every peer. `benchmarks/run cpu` installs those and starts this.

mod case;
mod crates;
mod features;
mod libraries;
mod peak;
mod shapes;
mod statics;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Parser, ValueEnum};
use layout_cpu_benchmark::report::Report;
use layout_gemm::cpu::Cpu;

use libraries::Libraries;
use shapes::{SHAPES, Selection};

#[derive(Parser)]
#[command(name = "benchmarks/run cpu", bin_name = "benchmarks/run cpu")]
struct Arguments {
    /// The parts to run; all of them by default.
    parts: Vec<Part>,
    /// Shapes to measure instead of the built-in ones, such as 100x200x300.
    #[arg(long, value_name = "MxNxK", value_delimiter = ',', value_parser = shape)]
    shapes: Vec<[usize; 3]>,
    /// Whether A and B are transposed.
    #[arg(long, value_delimiter = ',', default_value = "NN,NT,TN,TT", value_parser = ["NN", "NT", "TN", "TT"])]
    transposes: Vec<String>,
    /// The element types.
    #[arg(long, value_delimiter = ',', default_value = "f32,f64", value_parser = ["f32", "f64"])]
    types: Vec<String>,
    /// Where to draw the plot.
    #[arg(long, default_value = "target/cpu.svg")]
    plot: PathBuf,
    /// The folder with the peers' libraries.
    #[arg(long)]
    peers: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    OneThread,
    Peak,
    TwoThreads,
    Static,
    Features,
}

fn shape(text: &str) -> Result<[usize; 3]> {
    let sizes = text.split('x').map(|size| Ok(size.trim().parse::<std::num::NonZero<u16>>()?.get().into()));
    sizes.collect::<Result<Vec<_>>>()?.try_into().map_err(|_| anyhow!("a shape is MxNxK"))
}

fn run(arguments: &Arguments) -> Result<()> {
    // The peers leave threads and pointers to their own memory behind, so they are never unloaded.
    let libraries = std::mem::ManuallyDrop::new(Libraries::load(&arguments.peers)?);
    let mut report = Report::default();
    let title = format!("{}, {}", layout_benchmarks::cpu_name()?, Cpu::try_new()?.isa());
    println!("{title}\n{}", libraries.versions()?);
    let selection = |is_included: fn(&[usize; 3]) -> bool| Selection {
        shapes: if arguments.shapes.is_empty() {
            SHAPES.into_iter().filter(is_included).collect()
        } else {
            arguments.shapes.clone()
        },
        transposes: arguments
            .transposes
            .iter()
            .map(|letters| [letters.starts_with('T'), letters.ends_with('T')])
            .collect(),
        types: ["f32", "f64"].map(|name| arguments.types.iter().any(|chosen| chosen == name)),
    };
    for part in if arguments.parts.is_empty() { Part::value_variants() } else { &arguments.parts } {
        Report::heading(part.to_possible_value().expect("no part is hidden").get_name());
        match part {
            Part::OneThread => {
                let ratios = shapes::measure(&libraries, &selection(|_| true), 1, &mut report)?;
                report.mean_target("f32 and f64, one thread, over the best peer", &ratios, 0.9);
            }
            Part::TwoThreads => {
                let large = selection(|sizes| sizes.iter().product::<usize>() >= 256_usize.pow(3));
                let ratios = shapes::measure(&libraries, &large, 2, &mut report)?;
                report.mean_target("From the work of 256 cubed, two threads, over the best peer", &ratios, 0.85);
            }
            Part::Peak => peak::measure(&mut report)?,
            Part::Static => statics::measure(&libraries, &mut report)?,
            Part::Features => features::measure(&libraries, &mut report)?,
        }
    }
    report.finish(&title, &arguments.plot)
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    // We and the crates share this pool. Within it, the calling thread is one of the two.
    rayon::ThreadPoolBuilder::new().num_threads(2).build()?.install(|| run(&arguments))
}
