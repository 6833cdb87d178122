//! Products with scales, a gate or groups, of bytes into floats, or with a slice of weights.
//!
//! They multiply by the same [`Route`](super::driver::route::Route)s as other products, in one set of jobs:
//!
//! - Each group is planned for its own rows. A job never spans two, and has its group as its place in the batch.
//! - Accumulators that need more than the usual epilogue go to a sink, which is `finish.rs`.
//! - A gated job multiplies twice. It keeps its activated gates in a buffer, and then takes the same columns of values.
//!
//! No element depends on the job that it is in, so the bits do not depend on the threads. K is never split.

#![allow(unsafe_code)]

mod finish;
mod no_terms;
pub(super) mod types;
mod vectors;
mod workload;

use layout_kernel::cpu::Buffers;

use super::Cpu;
use super::driver::jobs::Job;
use super::driver::run_jobs;
use super::driver::scratch::Scratch;
use super::entry_points::EntryPoints;
use super::operands::operand::Operand;
use super::operands::problem::{Extras, Problem};
use crate::problem::{Epilogue, ErasedMatrix, Shape, Sizes, check_ends, check_gate, check_groups, check_scales};
use crate::{Activation, Error};
use finish::Finisher;
use workload::{Planned, Workload};

/// The options of a description, with their types erased.
///
/// A function that takes them relies on this promise: the scales were made from views of `f32` that are still borrowed,
/// and the weights from weights that are.
pub(crate) struct ErasedOptions<'a> {
    pub(crate) a_scale: Option<Operand>,
    pub(crate) b_scale: Option<Operand>,
    pub(crate) is_gated: bool,
    pub(crate) group_ends: Option<&'a [u32]>,
    /// If B is a slice of several weights, this gives each one. The problem's B then has only the shape of the batch.
    pub(crate) weights: Option<&'a dyn Fn(usize) -> Result<Operand, Error>>,
}

impl ErasedOptions<'_> {
    /// The shape of `A * B`, if the shapes make a product. It has all of B's columns, and a matrix for each group.
    fn check<T: EntryPoints>(&self, problem: &Problem<'_, T>) -> Result<Shape, Error> {
        let [a, b, c] = [&problem.a, &problem.b, &problem.c].map(Operand::shape);
        let mut one_b = if self.is_gated { check_gate(b, c, problem.epilogue.beta != T::ZERO)? } else { b };
        if let Some(ends) = self.group_ends {
            one_b = check_groups(ends.len(), a, one_b, c)?;
        }
        Sizes::of_product(a, one_b, c)?;
        check_ends(self.group_ends.unwrap_or_default(), a.rows)?;
        let batch = self.group_ends.map_or(c.batch, <[u32]>::len);
        let product = Shape { columns: b.columns, batch, ..c };
        check_scales(self.a_scale.as_ref().map(Operand::shape), self.b_scale.as_ref().map(Operand::shape), product)?;
        problem.epilogue.check_shapes(product, Shape { batch, ..c })?;
        problem.check_custom(Shape { batch, ..c })?;
        Ok(product)
    }
}

/// Checks the shapes and computes the product. It is summed in `Sum`, and its epilogue is computed in `T`.
///
/// # Safety
///
/// See [`Problem`] and [`ErasedOptions`], except that the shapes are not checked yet, and that A and B are summed in
/// `Sum`. That is `T`, or else it is `i32` and `T` is `f32`.
pub(super) unsafe fn solve<Sum: EntryPoints, T: EntryPoints>(
    cpu: &Cpu,
    problem: &Problem<'_, T>,
    options: &ErasedOptions<'_>,
) -> Result<(), Error> {
    let product = options.check(problem)?;
    if [product.rows, product.columns, product.batch].contains(&0) {
        return Ok(());
    }
    let has_terms = problem.sizes().k > 0 && problem.epilogue.alpha != T::ZERO;
    let is_scaled = options.a_scale.is_some() || options.b_scale.is_some();
    if has_terms && !is_scaled && !options.is_gated && Sum::DTYPE == T::DTYPE {
        // SAFETY: the caller's promise, and the shapes are checked. Each job is handed out once.
        return unsafe {
            run(cpu, &Workload::new(cpu, problem, options, true)?, &|planned, job, scratch| {
                planned.route.multiply(&planned.problem, job, planned.largest_job, scratch, None)
            })
        };
    }
    // SAFETY: the caller's promise, and the shapes are checked.
    let workload = unsafe { Workload::<Sum>::new(cpu, &sums_of(problem), options, has_terms) }?;
    let finishers = [false, true].map(|is_transposed| {
        workload.has_orientation(is_transposed).then(|| Finisher::new(cpu, problem, options, has_terms, is_transposed))
    });
    // SAFETY: the caller's promise. The finisher is that of the plan's orientation, and each job is handed out once.
    unsafe {
        run(cpu, &workload, &|planned, job, scratch| {
            let finisher = finishers[usize::from(planned.problem.is_transposed)].as_ref();
            // The route borrows the rest of the scratch memory.
            let mut gates = std::mem::replace(&mut scratch.gates, Buffers::EMPTY);
            finisher.expect("each orientation has one").compute(planned, job, &mut gates, scratch);
            scratch.gates = gates;
        })
    }
}

/// `A * B`, with all of B's columns, for a sink. Its C is never read or written, and only guides the plan.
fn sums_of<'a, Sum: EntryPoints, T>(Problem { a, b, c, .. }: &Problem<'_, T>) -> Problem<'a, Sum> {
    let mut c = c.clone();
    // A gate's value lies in another column than its result, so it may be outside the triangle.
    c.triangle = c.triangle.filter(|_| c.columns.size == b.columns.size);
    c.columns.size = b.columns.size;
    Problem {
        a: a.clone(),
        b: b.clone(),
        c,
        epilogue: Epilogue {
            alpha: Sum::ONE,
            beta: Sum::ZERO,
            bias: None,
            activation: Activation::Identity,
            residual: None,
        },
        extras: Extras { has_sink: true, ..Extras::NONE },
        is_transposed: false,
    }
}

/// Shares the jobs between the threads.
fn run<Sum: EntryPoints>(
    cpu: &Cpu,
    workload: &Workload<'_, Sum>,
    compute: &(dyn Fn(&Planned<'_, Sum>, &Job, &mut Scratch) + Sync),
) -> Result<(), Error> {
    if workload.job_count() == 0 {
        return Ok(());
    }
    Ok(run_jobs(
        &cpu.pool,
        workload.threads,
        workload.job_count(),
        &|scratch| workload.reserve(scratch),
        &|index, scratch| {
            let (planned, job) = workload.start_job(index, scratch);
            compute(planned, &job, scratch);
        },
    )?)
}
