//! `layout gemm`.

mod demo;
mod formats;
mod input;
mod npy;
mod output;
mod signals;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use bytemuck::Pod;
use formats::Format;
use input::Input;
use layout_gemm::cuda::{self, Gpu};
use layout_gemm::{Gemm, Matrix, bf16, cpu, f16};
use layout_types::prelude::*;
use npy::Float;
use output::Output;

/// Multiply two matrices that NumPy saved, or with no files a built-in pair.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  layout gemm\n  layout gemm A.npy B.npy -o C.npy --device cuda")]
pub(crate) struct Arguments {
    /// The left matrix, M x K: float16, bfloat16, float32 or float64, in C or Fortran order. `-` is standard input.
    #[arg(value_name = "A.npy", requires_all = ["b", "output"])]
    a: Option<PathBuf>,
    /// The right matrix, K x N, of the same type.
    #[arg(value_name = "B.npy")]
    b: Option<PathBuf>,
    /// Where to save the product, which has that type too. `-` is standard output. 16-bit types are summed in float32.
    #[arg(short, long, value_name = "C.npy", requires = "a")]
    output: Option<PathBuf>,
    /// Where to multiply.
    #[arg(long, value_enum, default_value_t)]
    device: Device,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Device {
    /// All cores.
    #[default]
    Cpu,
    /// The first NVIDIA GPU.
    #[value(alias = "gpu")]
    Cuda,
}

pub(crate) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    match (&arguments.a, &arguments.b, &arguments.output, arguments.device) {
        (Some(a), Some(b), Some(c), device) => multiply_files(a, b, c, device, out),
        (.., Device::Cpu) => demo::on_cpu(out),
        (.., Device::Cuda) => demo::on_gpu(out),
    }
}

fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn multiply_files(a: &Path, b: &Path, c: &Path, device: Device, out: &mut impl Write) -> Result<()> {
    ensure!(!is_standard_stream(a) || !is_standard_stream(b), "only one of the matrices can come from standard input");
    let (a, b) = (Input::open(a)?, Input::open(b)?);
    check_product(&a, &b)?;
    let float = a.header.float;
    let summary = format!("{}x{} {float}", a.header.rows, b.header.columns);
    let output = match float {
        Float::F16 => multiply::<f16>(a, b, c, device),
        Float::Bf16 => multiply::<bf16>(a, b, c, device),
        Float::F32 => multiply::<f32>(a, b, c, device),
        Float::F64 => multiply::<f64>(a, b, c, device),
    }?;
    if let Some(Format { name, .. }) = Format::of_name(c) {
        // The product is saved, so a warning that cannot be written is no failure.
        let _ = writeln!(io::stderr(), "warning: {} is a .npy file, and not {name}", output.name);
    }
    // A stream may be standard output, which must hold nothing but the matrix.
    if !output.is_stream() {
        writeln!(out, "{}: {summary}", output.name)?;
    }
    Ok(())
}

fn check_product(a: &Input, b: &Input) -> Result<()> {
    let (left, right) = (&a.header, &b.header);
    let contrast = |of_a: String, of_b: String| format!("{} is {of_a} and {} is {of_b}", a.name, b.name);
    let loading_help = match left.float == Float::Bf16 || right.float == Float::Bf16 {
        true => "\nhelp: NumPy loads bfloat16 as raw bytes, so use `numpy.load(file).view(ml_dtypes.bfloat16)` first",
        false => "",
    };
    ensure!(
        left.float == right.float,
        "{}: convert one with `astype`{loading_help}",
        contrast(left.float.to_string(), right.float.to_string())
    );
    ensure!(
        left.columns == right.rows,
        "{}: the first needs as many columns as the second has rows",
        contrast(format!("{}x{}", left.rows, left.columns), format!("{}x{}", right.rows, right.columns))
    );
    Ok(())
}

/// Computes the product and saves it.
fn multiply<T>(a: Input, b: Input, path: &Path, device: Device) -> Result<Output>
where
    T: cpu::Multiply + cuda::Multiply + Pod,
{
    let float = a.header.float;
    let (m, n) = (a.header.rows, b.header.columns);
    let (a_layout, b_layout) = (a.header.layout, b.header.layout);
    let c_layout: Matrix = try_make_ordered_layout((m, n), LayoutRight)?.cast();
    // The matrices come before any thread, whose heap would take some of a limited address space.
    let mut memory = allocate::<T>([a_layout, b_layout, c_layout])?;
    signals::watch()?;
    let mut output = Output::open(path)?;
    let gpu = match device {
        Device::Cpu => None,
        Device::Cuda => Some(Gpu::new(0)?),
    };

    let (a_elements, rest) = memory.split_at_mut(a_layout.size());
    let (b_elements, c_elements) = rest.split_at_mut(b_layout.size());
    a.read(a_elements)?;
    b.read(b_elements)?;
    let (a, b) = (View::new(a_elements, a_layout)?, View::new(b_elements, b_layout)?);
    let c = ViewMut::new(c_elements, c_layout)?;
    match gpu {
        Some(gpu) => gpu.run(&Gemm::new(), a, b, c),
        None => Gemm::new().run(a, b, c),
    }?;
    output.save(|out| npy::write(out, float, [m, n], bytemuck::cast_slice(c_elements)))?;
    Ok(output)
}

/// The elements of all three matrices. A system that overcommits can refuse their total only if it is one request.
fn allocate<T: Pod>(layouts: [Matrix; 3]) -> Result<Vec<T>> {
    let count: u128 = layouts.iter().map(|layout| layout.size() as u128).sum();
    let memory = usize::try_from(count).ok().and_then(|count| bytemuck::try_zeroed_vec(count).ok());
    memory.ok_or_else(|| {
        let [m, n] = layouts[2].extents();
        let megabytes = (count * size_of::<T>() as u128).div_ceil(1_000_000);
        anyhow!("there is not enough memory for a {m}x{n} result and its two inputs, which take {megabytes} MB")
    })
}
