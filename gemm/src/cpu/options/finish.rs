//! The sink: from the accumulators of `A * B`, through the scales, the gate and the usual epilogue, to C.

use std::ops::Range;

use layout_kernel::cpu::Buffers;
use layout_kernel::simd::raw::Present;
use layout_types::prelude::*;

use super::ErasedOptions;
use super::vectors::{Scaling, multiply};
use super::workload::Planned;
use crate::Activation;
use crate::cpu::Cpu;
use crate::cpu::driver::jobs::Job;
use crate::cpu::driver::scratch::Scratch;
use crate::cpu::entry_points::EntryPoints;
use crate::cpu::kernels::epilogue::Finish;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::matrix::{Position, Strides, matrix};
use crate::cpu::operands::problem::{Extras, InputTypes, Problem};
use crate::problem::Epilogue;

/// The epilogue of a product or of its transpose, in the type `T`.
///
/// Its unsafe methods rely on the promises of [`solve`](super::solve), and on checked shapes.
pub(super) struct Finisher<'a, T> {
    isa: Present,
    finish: Finish<T>,
    scaling: Scaling<T>,
    /// Only in a gated product.
    halves: Option<Halves<'a, T>>,
    /// It has what is left of the epilogue, and stores the results in C.
    last: Problem<'a, T>,
}

/// The stages that the two halves of B go through before they are multiplied.
struct Halves<'a, T> {
    /// The bias and the activation.
    gates: Problem<'a, T>,
    /// The bias.
    values: Problem<'a, T>,
}

impl<'a, T: EntryPoints> Finisher<'a, T> {
    pub(super) fn new(
        cpu: &Cpu,
        problem: &Problem<'a, T>,
        options: &ErasedOptions<'_>,
        has_terms: bool,
        is_transposed: bool,
    ) -> Self {
        let mut last = problem.clone();
        if is_transposed {
            last.transpose();
        }
        let scaling = match has_terms {
            true => Scaling::new(problem.epilogue.alpha, options, is_transposed),
            // Added to a negative zero, `beta * C` keeps its sign even where it is zero itself.
            false => Scaling::by(if problem.epilogue.beta == T::ZERO { T::ZERO } else { T::from_f64(-0.0) }),
        };
        let halves = options.is_gated.then(|| {
            let bias = last.epilogue.bias.take();
            let activation = std::mem::replace(&mut last.epilogue.activation, Activation::Identity);
            let half = |activation| Problem {
                epilogue: Epilogue { alpha: T::ONE, beta: T::ZERO, bias: bias.clone(), activation, residual: None },
                extras: Extras::NONE,
                ..last.clone()
            };
            Halves { gates: half(activation), values: half(Activation::Identity) }
        });
        Self { isa: cpu.isa, finish: T::kernel(cpu, InputTypes::both(T::DTYPE), true).finish, scaling, halves, last }
    }

    /// Takes one job from A and B to C. `gates` is the thread's buffer of that name.
    ///
    /// # Safety
    ///
    /// See [`Finisher`]. The plan has this orientation, the job is one of its own, and no other thread has the job. The
    /// memory is reserved.
    pub(super) unsafe fn compute<Sum: EntryPoints>(
        &self,
        planned: &Planned<'_, Sum>,
        job: &Job,
        gates: &mut Buffers,
        scratch: &mut Scratch,
    ) {
        // Multiplies a job, and hands on the scaled accumulators of these columns.
        let mut multiply_and = |job: &Job, columns: &Range<usize>, then: &dyn Fn(&Accumulators<T>)| {
            let sink = |sums: &Accumulators<Sum>| {
                if let Some(sums) = within_columns(sums, columns) {
                    // SAFETY: the caller's promise, and the accumulators are the sink's to change.
                    then(&unsafe { self.scaling.apply(self.isa, &sums) });
                }
            };
            // SAFETY: the caller's promise.
            unsafe { planned.route.multiply(&planned.problem, job, planned.largest_job, scratch, Some(&sink)) }
        };
        // SAFETY: the caller's promise, and the kernel is the CPU's. The accumulators stand for a part of the job.
        let store = |results: &Accumulators<T>| unsafe { (self.finish)(&self.last, results, true) };
        let Some(halves) = &self.halves else { return multiply_and(job, &job.columns, &store) };

        let gates = Gates::new(gates, job, self.last.c.rows.size);
        multiply_and(job, &job.columns, &|sums| {
            // SAFETY: as above, and the buffer has room for the job.
            unsafe {
                (self.finish)(&halves.gates, sums, false);
                let kept = gates.at(sums);
                (0..sums.rows).for_each(|row| (*kept.row(row)).copy_from_slice(&*sums.row(row)));
            }
        });

        let Position { row: down, column: across, .. } = self.offset_of_values();
        let shifted = |range: &Range<usize>, by: usize| range.start + by..range.end + by;
        let columns = shifted(&job.columns, across);
        let values =
            planned.aligned(Job { rows: shifted(&job.rows, down), columns: columns.clone(), batch: job.batch });
        multiply_and(&values, &columns, &|sums| {
            let Position { row, column, batch } = sums.corner;
            let results =
                Accumulators { corner: Position { row: row - down, column: column - across, batch }, ..*sums };
            // SAFETY: as above. The bias has all of B's columns, and the buffer has the job's gates.
            unsafe {
                if halves.values.has_epilogue() {
                    (self.finish)(&halves.values, sums, false);
                }
                multiply(self.isa, &results, &gates.at(&results));
            }
            store(&results);
        });
    }

    /// From a gate to its value.
    fn offset_of_values(&self) -> Position {
        let Problem { c, is_transposed, .. } = &self.last;
        match is_transposed {
            true => Position { row: c.rows.size, ..Position::default() },
            false => Position { column: c.columns.size, ..Position::default() },
        }
    }
}

/// Those of the accumulators that lie in these columns of the product, if any do.
fn within_columns<T>(all: &Accumulators<T>, columns: &Range<usize>) -> Option<Accumulators<T>> {
    let left = all.corner.column;
    let kept = columns.start.max(left)..columns.end.min(left + all.columns);
    (!kept.is_empty()).then(|| Accumulators {
        origin: all.origin.wrapping_offset(all.layout.at((0, kept.start - left)) as isize),
        columns: kept.len(),
        corner: Position { column: kept.start, ..all.corner },
        ..*all
    })
}

/// The activated gates of one job.
struct Gates<T> {
    all: Accumulators<T>,
    /// The rows of one matrix of C, for a job that [folds the batch](crate::cpu::driver::route::Cut::folds_batch).
    m: usize,
}

impl<T: EntryPoints> Gates<T> {
    /// It does not hold the buffer's borrow.
    fn new(buffer: &mut Buffers, job: &Job, m: usize) -> Self {
        let (rows, columns) = (job.rows.len(), job.columns.len());
        let layout = matrix(rows, columns, Strides::row_major(columns as i64));
        let [buffer] = buffer.split::<T, 1>([layout.size()]);
        let corner = job.at(job.rows.start, job.columns.start);
        Self { all: Accumulators { origin: buffer.as_mut_ptr(), layout, rows, columns, corner }, m }
    }

    /// The gates of the same elements of C as `part`, which lies in the job.
    fn at(&self, part: &Accumulators<T>) -> Accumulators<T> {
        let Self { all, m } = self;
        let row = (part.corner.batch - all.corner.batch) * m + part.corner.row - all.corner.row;
        let offset = all.layout.at((row, part.corner.column - all.corner.column));
        Accumulators { origin: all.origin.wrapping_offset(offset as isize), layout: all.layout, ..*part }
    }
}
