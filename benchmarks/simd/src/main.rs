//! Safe vectors on one thread: the tutorial's GEMM against the library, and what a forgotten `#[inline]` costs.

#![forbid(unsafe_code)]

mod inlining;
mod tutorial;

use anyhow::Result;
use layout_kernel::simd::Present;

fn main() -> Result<()> {
    println!("{}, {}\n", layout_benchmarks::cpu_name()?, Present::try_chosen()?.isa());
    tutorial::measure()?;
    println!();
    inlining::measure()
}
