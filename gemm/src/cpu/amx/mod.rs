//! Products of `bf16` and of bytes on Intel's AMX.
//!
//! Tiles multiply so fast that loading them is the limit, so these loops are not those of `driver/`. Blocks are deep, A is
//! seldom packed, and accumulators seldom leave their registers. Packing, jobs and the epilogue are shared.
//!
//! A *slab* is the 64 bytes of K that one instruction takes. A *quad* is the register tile: 2 x 2 tiles, so MR and NR are 32.
//!
//! | Loop over | Keeps | Where |
//! |---|---|---|
//! | jobs | | `plan.rs` |
//! | KC of the depth | a packed A and the partial sums in L3 | `loops.rs` |
//! | NC columns | a block of B in L2 | `loops.rs` |
//! | strips of MR rows | | `loops.rs` |
//! | pieces of KC | a piece of the strip of A in L1 | `strip.rs` |
//! | micro-panels of NR columns | a quad of accumulators in the tiles | `strip.rs` |
//! | slabs | | `strip.rs` |
//!
//! K is cut only between slabs, and partial sums are loaded back into the tiles. So the bits depend neither on the blocks nor
//! on which operand becomes the tiles of A.

#![allow(unsafe_code)]

mod ahead;
mod kernel;
mod loops;
mod outbox;
mod plan;
mod route;
mod strip;

use layout_kernel::Dtype;
use layout_kernel::cpu::{Caches, OutOfMemory, Pool};

pub(super) use kernel::{ChooseKernel, Kernels};
use kernel::{Kernel, Word};
pub(super) use plan::describe;
pub(super) use route::AmxRoute;

use super::driver::{run_jobs, thread_count};
use super::operands::operand::Prepacked;
use super::operands::problem::{InputTypes, Problem};
use crate::problem::Sizes;
use plan::Plan;

/// With no more rows or columns, a product of `bf16` waits for memory, which the vector kernels read in a better order.
const FEW_ROWS_OF_FLOATS: usize = 4;
/// With no more rows or columns, the vector kernels read bytes in place.
const FEW_ROWS_OF_BYTES: usize = 2;
/// A smaller product takes the vector kernels less time than it takes to configure the tiles and to pad their operands.
const LEAST_MULTIPLY_ADDS: usize = 1 << 15;
/// A shallower product would fill little of a slab.
const LEAST_DEPTH: usize = 8;
/// The tiles are faster than vectors, so a thread needs this many times as much work to be worth using.
const MORE_WORK_PER_THREAD: usize = 2;

/// What all the jobs of a product share.
///
/// A function that takes it relies on the promise of [`Problem`], and on two more: the process may use the kernel, and the
/// plan and the kernel were made for this problem.
struct Context<'a, T: 'static> {
    problem: &'a Problem<'a, T>,
    kernel: Kernel<T>,
    plan: Plan,
}

/// Whether the tiles multiply these element types.
pub(super) fn has_types(inputs: InputTypes) -> bool {
    inputs.a.bytes() == 1 || inputs == InputTypes::both(Dtype::Bf16)
}

/// Whether the tiles can compute the product, and are the fastest way to. A model of them takes small products too.
pub(super) fn suits<T: Word>(problem: &Problem<'_, T>, is_model: bool) -> bool {
    let Sizes { m, n, k, batch } = problem.sizes();
    if !has_types(problem.input_types()) || [m, n, k, batch].contains(&0) || problem.epilogue.alpha == T::ZERO {
        return false;
    }
    let is_large = k >= LEAST_DEPTH && m.saturating_mul(n).saturating_mul(k) >= LEAST_MULTIPLY_ADDS;
    let few_rows = if T::IS_INTEGER { FEW_ROWS_OF_BYTES } else { FEW_ROWS_OF_FLOATS };
    match problem.b.prepacked {
        Some(Prepacked::AmxBytes) => true,
        Some(Prepacked::Bytes | Prepacked::SmallBytes | Prepacked::Quantised) => false,
        Some(Prepacked::Elements) | None => is_model || is_large && m.min(n) > few_rows,
    }
}

/// Whether C is column-major, and B may become A. The epilogue runs along rows.
fn should_transpose<T>(Problem { b, c, .. }: &Problem<'_, T>) -> bool {
    b.prepacked.is_none() && c.rows.size > 1 && c.rows.has_vector_runs() && !c.columns.has_vector_runs()
}

/// Computes the product. `choose` gives the kernel for two element types.
///
/// # Safety
///
/// See [`Problem`]. No size is 0, A and B are both `bf16` or both bytes, and B is not packed in the words of another kernel.
/// The process may use the kernels.
pub(super) unsafe fn solve<T: Word>(
    caches: &Caches,
    pool: &Pool,
    problem: &mut Problem<'_, T>,
    choose: ChooseKernel<T>,
) -> Result<(), OutOfMemory> {
    if should_transpose(problem) {
        problem.transpose();
    }
    let plan = Plan::new(problem, *caches);
    let context = Context { problem, kernel: choose(plan.input_types(problem)), plan };

    let threads = thread_count(problem.sizes(), MORE_WORK_PER_THREAD, *caches, pool);
    let jobs = plan.jobs(problem, threads);
    let lengths = loops::BufferLengths::new(&context, jobs.largest());
    run_jobs(pool, threads, jobs.len(), &|scratch| lengths.reserve(&context, scratch), &|job, scratch| {
        // SAFETY: the caller's promise, and the thread has reserved its memory. Each job is handed out once, and no two share
        // an element of C.
        unsafe { loops::multiply(&context, &jobs.get(job), lengths, scratch, None) }
    })
}
