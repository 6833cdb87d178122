//! Products of floats and quantised weights.
//!
//! A is rounded to integers too, in blocks of 32 along K, so that the products are those of integers. A job is some rows of A
//! times one micro-panel of the weights, through all of K. The rows of a batch count as those of one tall matrix, so a
//! job may span several matrices. The threads and the epilogue are those of other products.

#![allow(unsafe_code)]

mod column;
mod format;
mod gguf;
mod jobs;
mod kernel;
mod round;
mod route;
mod rows;
mod scheme;
mod storage;
mod tile;
mod weights;

use layout_kernel::Dtype;
use layout_kernel::cpu::OutOfMemory;

pub(super) use route::QuantisedRoute;
pub use scheme::{Quantisation, RoundingOfA};
pub use weights::Quantised;

use super::Cpu;
use super::driver::{run_jobs, thread_count};
use super::entry_points::{EntryPoints, Solve};
use super::kernels::epilogue::Finish;
use super::operands::problem::{InputTypes, Problem};
use crate::problem::Sizes;
use jobs::{Context, Jobs};
use kernel::Kernel;

/// Computes the product.
///
/// # Safety
///
/// See [`Problem`]. B is the [operand](Quantised::operand) of weights that are still borrowed.
pub(super) unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, f32>) -> Result<(), OutOfMemory> {
    let sizes @ Sizes { m, n, k, batch } = problem.sizes();
    if [m, n, k, batch].contains(&0) || problem.epilogue.alpha == 0.0 {
        // SAFETY: the caller's promise, and such a product does not read B.
        return unsafe { f32::solve_whole(cpu, problem) };
    }
    // SAFETY: the caller's promise.
    let weights = unsafe { Quantised::of_operand(&problem.b) };
    let kernel = Kernel::choose(cpu.isa, weights.quantisation().bits, weights.rounding_of_a);
    let threads = thread_count(Sizes { m: m * batch, batch: 1, ..sizes }, 1, cpu.caches, &cpu.pool);
    let jobs = Jobs::new(sizes, kernel.record, cpu.caches, threads);
    // SAFETY: the caller's promise.
    let context = unsafe { Context::new(problem, kernel, finish_of(cpu), jobs) };
    // SAFETY: the caller's promise, and the kernels are the CPU's. The thread has reserved its memory. Each job is handed out
    // once, and no two share an element of C.
    let run = |job: usize, scratch: &mut _| unsafe { context.run(job, scratch) };
    run_jobs(&cpu.pool, threads, jobs.len(), &|scratch| jobs.reserve(kernel.record, &problem.a, scratch), &run)
}

fn finish_of(cpu: &Cpu) -> Finish<f32> {
    f32::kernel(cpu, InputTypes::both(Dtype::F32), true).finish
}
