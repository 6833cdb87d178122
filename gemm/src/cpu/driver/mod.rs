//! Running a product: it is planned, cut into jobs, and shared between threads.

#![allow(unsafe_code)]

pub(super) mod jobs;
mod lookahead;
mod loops;
mod no_terms;
mod prepare;
mod queues;
pub(super) mod route;
pub(super) mod scratch;
pub(super) mod triangle;

use layout_kernel::cpu::{Caches, OutOfMemory, Pool, ThreadScratch, share};

use super::kernels::Kernel;
use super::operands::number::Number;
use super::operands::problem::{InputTypes, Problem};
use super::plan::budgets::Budgets;
use super::plan::cost::Method;
use super::plan::{Plan, small_bytes};
use crate::problem::Sizes;
use jobs::Jobs;
use queues::Queues;
use scratch::{BufferLengths, Scratch};

/// With no more rows or columns than this, a product is skinny: memory limits its speed, and not arithmetic.
const SKINNY: usize = 16;
/// A product with fewer rows or columns takes as long to read its large operand as if it had this many.
pub(super) const LEAST_EFFECTIVE_EXTENT: usize = 8;

/// What all the jobs of a product share.
///
/// A function that takes it relies on the promise of [`Problem`], and on two more: the CPU has the kernel's instruction
/// set, and the plan was made for this problem and this kernel.
struct Context<'a, T: 'static> {
    problem: &'a Problem<'a, T>,
    kernel: &'a Kernel<T>,
    plan: Plan,
    budgets: Budgets,
}

/// Computes the product. `choose` gives the kernel for two element types and for whether the product is skinny.
///
/// # Safety
///
/// See [`Problem`]. The CPU must have the instruction set of those kernels.
pub(super) unsafe fn solve<T: Number>(
    caches: &Caches,
    pool: &Pool,
    problem: &mut Problem<'_, T>,
    choose: &dyn Fn(InputTypes, bool) -> Kernel<T>,
) -> Result<(), OutOfMemory> {
    let Sizes { m, n, k, batch } = problem.sizes();
    if m == 0 || n == 0 || batch == 0 {
        return Ok(());
    }
    let choose = kernel_for(problem, choose);
    let mut kernel = choose(problem.input_types());
    if k == 0 || problem.epilogue.alpha == T::ZERO {
        // SAFETY: the caller's promise.
        return unsafe { no_terms::apply_epilogue(problem, &kernel) };
    }
    let method = Method::fastest(problem, &kernel, true);
    if method.transposes {
        problem.transpose();
        kernel = choose(problem.input_types());
    }
    // SAFETY: the caller's promise, and only a kernel of bytes has another for small bytes.
    if let Some(faster) = kernel.for_small_bytes.filter(|_| unsafe { small_bytes::cannot_saturate(problem) }) {
        kernel = faster(problem.input_types());
    }
    let budgets = Budgets::from(*caches);
    let context = Context { problem, kernel: &kernel, plan: Plan::new(problem, &kernel, budgets, method), budgets };

    let threads = thread_count(Sizes { m, n, k: k.saturating_mul(T::WORK_PER_TERM), batch }, 1, *caches, pool);
    let jobs = Jobs::new(&context, threads);
    let lengths = BufferLengths::new(&context, jobs.largest());
    let reserve = |scratch: &mut Scratch| scratch.reserve(&context, lengths);
    let is_paired = problem.c.triangle.is_some();
    let run = |first: usize, scratch: &mut Scratch| {
        let second = Some(jobs.opposite(first)).filter(|&second| is_paired && second != first);
        for job in std::iter::once(first).chain(second) {
            // SAFETY: the caller's promise, and the thread has reserved its memory. Each job is handed out once, and no
            // two share an element of C.
            unsafe { loops::multiply(&context, &jobs.get(job), lengths, scratch, None) }
        }
    };
    run_jobs(pool, threads, if is_paired { jobs.len().div_ceil(2) } else { jobs.len() }, &reserve, &run)
}

/// The function that gives the kernel for the element types of the problem, or for those of its transpose.
#[inline(always)]
pub(super) fn kernel_for<'a, T: Number>(
    problem: &Problem<'_, T>,
    choose: &'a dyn Fn(InputTypes, bool) -> Kernel<T>,
) -> impl Fn(InputTypes) -> Kernel<T> + use<'a, T> {
    let Sizes { m, n, .. } = problem.sizes();
    let is_skinny = m.min(n) <= SKINNY;
    let has_few_rows = problem.has_few_rows_of_bytes();
    move |inputs| {
        let kernel = choose(inputs, is_skinny);
        kernel.for_few_rows.filter(|_| has_few_rows).map_or(kernel, |for_few_rows| for_few_rows(inputs))
    }
}

/// Runs `count` jobs on up to `threads` threads, each of which first has its scratch memory reserved.
#[inline]
pub(super) fn run_jobs(
    pool: &Pool,
    threads: usize,
    count: usize,
    reserve: &(impl Fn(&mut Scratch) -> Result<(), OutOfMemory> + Sync),
    run: &(impl Fn(usize, &mut Scratch) + Sync),
) -> Result<(), OutOfMemory> {
    match threads.min(count) {
        1 => Scratch::with(|scratch| reserve(scratch).map(|()| (0..count).for_each(|job| run(job, scratch)))),
        threads => {
            let queues = Queues::new(count, threads)?;
            share(pool, threads, threads, reserve, &|_, scratch: &mut Scratch| {
                scratch.queue = queues.claim(scratch.queue);
                queues.jobs_for(scratch.queue).for_each(|job| run(job, scratch));
            })
        }
    }
}

/// How many threads should share the product. Each gets at least `speed` times the work that is worth a thread on vectors.
///
/// The pool is started only if there is work for two.
#[inline]
pub(super) fn thread_count(Sizes { m, n, k, batch }: Sizes, speed: usize, caches: Caches, pool: &Pool) -> usize {
    let extents = [m.max(LEAST_EFFECTIVE_EXTENT), n.max(LEAST_EFFECTIVE_EXTENT), k, batch];
    let useful =
        extents.into_iter().fold(1, usize::saturating_mul) / (speed * Budgets::from(caches).multiply_adds_per_thread());
    if useful < 2 { 1 } else { useful.min(pool.start()) }
}
