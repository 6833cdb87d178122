//! Running a product: it is planned, cut into jobs, and shared between threads.

#![allow(unsafe_code)]

mod jobs;
mod lookahead;
mod loops;
mod no_terms;
pub(super) mod scratch;

use layout_kernel::Dtype;
use layout_kernel::cpu::{Caches, OutOfMemory, Pool, ThreadScratch, share};

use super::kernels::Kernel;
use super::kernels::choice::Accumulator;
use super::operands::problem::Problem;
use super::plan::budgets::Budgets;
use super::plan::{Plan, cost, small_bytes};
use crate::problem::Sizes;
use jobs::Jobs;
use loops::Needs;
use scratch::Scratch;

/// Up to this many rows or columns, memory limits a product.
const SKINNY: usize = 16;

/// Computes the product, with the kernel that `choose` gives for two element types and whether the shape is skinny.
///
/// # Safety
///
/// See [`Problem`]. The CPU must have the kernels' instruction set.
pub(super) unsafe fn solve<T: Accumulator>(
    caches: &Caches,
    pool: &Pool,
    problem: &mut Problem<'_, T>,
    choose: &dyn Fn([Dtype; 2], bool) -> Kernel<T>,
) -> Result<(), OutOfMemory> {
    let Sizes { m, n, k, batch } = problem.sizes();
    if m == 0 || n == 0 || batch == 0 {
        return Ok(());
    }
    let kernel_for = |problem: &Problem<'_, T>| choose([problem.a.dtype, problem.b.dtype], m.min(n) <= SKINNY);
    let mut kernel = kernel_for(problem);
    if k == 0 || problem.epilogue.alpha == T::ZERO {
        // SAFETY: the caller's promise.
        return unsafe { no_terms::without_product(problem, &kernel) };
    }
    if cost::prefers_transpose(problem, &kernel) {
        problem.transpose();
        kernel = kernel_for(problem);
    }
    // SAFETY: the caller's promise, and only a kernel of bytes has another for small ones.
    if let Some(faster) = kernel.for_small_bytes.filter(|_| unsafe { small_bytes::suit(problem) }) {
        kernel = faster([problem.a.dtype, problem.b.dtype]);
    }
    let (problem, Sizes { m, n, .. }) = (&*problem, problem.sizes());
    let plan = Plan::new(problem, &kernel, caches);

    // A skinny product takes as long to read its large operand as if it had 8 rows or columns.
    let work = [m.max(8), n.max(8), k, batch].into_iter().fold(1, usize::saturating_mul);
    let useful = work / caches.thread_work();
    let threads = if useful < 2 { 1 } else { useful.min(pool.start()) };
    let jobs = Jobs::new(&plan, kernel.tile, [m, n, batch], threads);
    let needs = Needs::new(problem, &kernel, &plan, jobs.largest());
    let reserve = |scratch: &mut Scratch| needs.reserve(problem, &kernel, &plan, scratch);
    // SAFETY: the caller's promise. Each job is handed out once, and no two share an element of C.
    let run = |job: usize, scratch: &mut Scratch| unsafe {
        loops::multiply(problem, &kernel, &plan, caches, jobs.get(job), &needs, scratch)
    };
    match threads.min(jobs.len()) {
        1 => Scratch::with(|scratch| reserve(scratch).map(|()| (0..jobs.len()).for_each(|job| run(job, scratch)))),
        threads => share(pool, threads, jobs.len(), &reserve, &run),
    }
}
