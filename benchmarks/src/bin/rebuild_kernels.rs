//! The time to edit and rebuild a program with three kernels: the softmax, the GEMM and the convolution of the examples.
//!
//! The program is a new crate with Cargo's default profiles. It can run each kernel on the CPU and on a GPU.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use layout_benchmarks::{cpu_name, cpu_seconds, interleave};

const ROUNDS: usize = 5;
const TARGET_SECONDS: f64 = 2.0;

const GEMM: &str = include_str!("../../../kernel/examples/kernels/gemm.rs");
const SOFTMAX: &str = include_str!("../../../kernel/examples/kernels/softmax.rs");
const CONVOLUTION: &str = include_str!("../../../kernel/examples/kernels/convolution.rs");
/// The part of the GEMM's activation that is edited.
const EDITED: &str = "LEAK * x";

/// It prints the first result of each kernel.
const MAIN: &str = r#"
#![allow(dead_code)]
mod convolution;
mod gemm;
mod softmax;

use layout_kernel::prelude::*;
use layout_kernel::{Error, Target};

fn run(target: &impl Target, n: usize) -> Result<(), Error> {
    let (ones, bias, mut y) = (vec![1.0_f32; 9 * n * n], vec![-2.0 * n as f32; n], vec![0.0_f32; n * n]);
    let square = layout!(({n}, {n}):({n}, 1));
    let (x, bias) = (View::new(&ones, square)?, View::new(&bias, layout!({n}:1))?);

    Kernel::new(softmax::softmax::<f32, 4, 1024>)?.run(target, (ViewMut::new(&mut y, square)?, x))?;
    print!("{} ", y[0]);
    Kernel::new(gemm::linear::<f32, 128, 128, 32>(gemm::leaky_relu))?.run(target, (ViewMut::new(&mut y, square)?, x, x, bias))?;
    print!("{} ", y[0]);
    let images = convolution::Images { count: 1, height: 1, width: n, channels: n };
    let patches = Masked::new(View::new(&ones, images.layout())?, images.im2col())?;
    let filters = View::new(&ones, layout!(({n}, {9 * n}):({9 * n}, 1)))?;
    Kernel::new(convolution::convolution::<f32, 128, 128, 32>)?.run(target, (ViewMut::new(&mut y, square)?, patches, filters))?;
    print!("{}", y[0]);
    Ok(())
}

fn main() -> Result<(), Error> {
    if std::env::args().len() > 1 { run(&Gpu::new(0)?, 8) } else { run(&Cpu::new(), 8) }
}
"#;

fn write_crate(folder: &Path) -> Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let manifest = format!(
        "[package]\nname = \"three_kernels\"\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n\
         layout-kernel = {{ path = {:?}, features = [\"cuda-any-toolkit\"] }}\n",
        workspace.join("kernel")
    );
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(workspace.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    for (name, source) in [("main", MAIN), ("softmax", SOFTMAX), ("gemm", GEMM), ("convolution", CONVOLUTION)] {
        fs::write(folder.join(format!("src/{name}.rs")), source)?;
    }
    Ok(())
}

fn cargo(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(folder).env("CARGO_TARGET_DIR", "target").env_remove("CARGO_INCREMENTAL");
    command.args(["--quiet", "--offline"]).args(arguments);
    command
}

fn main() -> Result<()> {
    ensure!(GEMM.contains(EDITED), "the GEMM no longer has `{EDITED}`");
    // The folder stays, so that a second run need not build the dependencies.
    let folder = &Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/three_kernels");
    write_crate(folder)?;

    let commands: [&[&str]; 3] = [&["check"], &["build"], &["build", "--release"]];
    let mut slope = 1;
    let mut processor_times = vec![Vec::new(); commands.len()];
    let timings = interleave(commands.len(), ROUNDS, |contestant| {
        slope += 1;
        fs::write(folder.join("src/gemm.rs"), GEMM.replace(EDITED, &format!("-{slope}.0 * x")))?;
        let start = Instant::now();
        processor_times[contestant].push(cpu_seconds(&mut cargo(folder, commands[contestant]))?);
        let seconds = start.elapsed().as_secs_f64();
        if let ["build", profile @ ..] = commands[contestant] {
            let printed = cargo(folder, &["run"]).args(profile).output()?.stdout;
            ensure!(printed == format!("0.125 {} 16", 8 * slope).as_bytes(), "the edited program's results are wrong");
        }
        Ok(seconds)
    })?;

    println!("{}\n", cpu_name()?);
    println!("| Edit and rebuild a crate with three kernels | Seconds | CPU seconds | Target |\n|---|---|---|---|");
    for ((command, timing), mut processor_times) in commands.into_iter().zip(timings).zip(processor_times) {
        // The first round built the dependencies.
        processor_times.remove(0);
        processor_times.sort_by(f64::total_cmp);
        let (seconds, processor_seconds) = (timing.median(), processor_times[ROUNDS / 2]);
        let verdict = if seconds < TARGET_SECONDS { "" } else { " (short)" };
        println!(
            "| `cargo {}` | {seconds:.2} | {processor_seconds:.2} | {TARGET_SECONDS}{verdict} |",
            command.join(" ")
        );
    }
    Ok(())
}
