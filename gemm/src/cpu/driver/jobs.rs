//! Jobs: rectangles of C, each computed by one thread from start to end.
//!
//! Threads share nothing but the queues, and no element's value depends on which rectangle it is in. So the result is
//! the same for any number of threads, and a job never waits, which keeps nested pools from hanging.

use std::ops::Range;

use layout_types::Dyn;
use layout_types::prelude::*;

use super::Context;
use crate::cpu::microkernel::stream;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::matrix::Position;
use crate::cpu::plan::cost::saturating;
use crate::cpu::plan::{FormOfA, FormOfB, equal_part};
use crate::problem::Sizes;

/// A rectangle of one matrix of C. It has at most MC rows, and starts on a micro-panel of B.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
    pub(crate) batch: usize,
}

impl Job {
    /// A position in this job's matrix of the batch.
    #[inline(always)]
    pub(crate) fn at(&self, row: usize, column: usize) -> Position {
        Position { row, column, batch: self.batch }
    }

    pub(crate) fn transposed(&self) -> Self {
        Self { rows: self.columns.clone(), columns: self.rows.clone(), batch: self.batch }
    }
}

/// The part of a job that multiplies one block of A by one block of B.
pub(super) struct BlockProduct<'a> {
    pub(crate) job: &'a Job,
    /// Up to KC elements of K.
    pub(crate) depth: Range<usize>,
    /// Up to NC of the job's columns.
    pub(crate) columns: Range<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct JobSize {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

/// C, cut into jobs.
pub(crate) struct Jobs {
    rows: Blocks,
    columns: Blocks,
    batch: usize,
}

impl Jobs {
    pub(super) fn new<T>(context: &Context<'_, T>, threads: usize) -> Self {
        let Sizes { m, n, batch, .. } = context.problem.sizes();
        Self::of_size(m, n, batch, job_size(context, threads))
    }

    pub(crate) fn of_size(m: usize, n: usize, batch: usize, size: JobSize) -> Self {
        Self { rows: Blocks::new(&(0..m), size.rows), columns: Blocks::new(&(0..n), size.columns), batch }
    }

    pub(crate) fn len(&self) -> usize {
        self.columns.count() * self.rows.count() * self.batch
    }

    /// The size of the first job, which no other exceeds.
    pub(crate) fn largest(&self) -> JobSize {
        JobSize { rows: self.rows.get(0).len(), columns: self.columns.get(0).len() }
    }

    /// The jobs of a triangle are handed out in pairs, of this one and the one opposite it through the centre of C. What
    /// the diagonal cuts from one it leaves of the other, so in a square C all pairs have the same work.
    pub(super) fn opposite(&self, index: usize) -> usize {
        self.len() - 1 - index
    }

    /// Jobs are numbered along M first, then along N, and then through the batch.
    pub(crate) fn get(&self, index: usize) -> Job {
        let coordinate = idx2crd(index, (self.rows.count(), self.columns.count(), self.batch));
        let Dyn(down) = coordinate.head();
        let Dyn(across) = coordinate.tail().head();
        let Dyn(batch) = coordinate.tail().tail().head();
        Job { rows: self.rows.get(down as usize), columns: self.columns.get(across as usize), batch: batch as usize }
    }
}

/// The size of job that suits so many threads.
#[inline]
pub(super) fn job_size<T>(context: &Context<'_, T>, threads: usize) -> JobSize {
    let Context { problem, kernel, plan, .. } = context;
    let largest = JobSize { rows: plan.blocks.mc, columns: equal_part(problem.sizes().n, plan.job_columns, kernel.nr) };
    if threads == 1 { largest } else { quickest_size(context, largest, threads) }
}

/// The size of job, up to `largest`, with which `threads` threads finish soonest. Small jobs share the work evenly, but
/// each job reads its own rows of A and columns of B. The constants of this model were tuned by timing.
fn quickest_size<T>(context: &Context<'_, T>, largest: JobSize, threads: usize) -> JobSize {
    /// Reading its columns of B costs a job as much as this many more rows.
    const READING_B_IN_ROWS: usize = 12;
    /// Packing its rows of A costs a job as much as this many more columns.
    const PACKING_A_IN_COLUMNS: usize = 8;
    /// Starting a row of a block costs this many multiply-adds, which matters if the block is shallow.
    const STARTING_A_ROW: usize = 2048;
    /// Threads start late or run slowly, so the product waits for the last job. For each thread, that wait is a job's time
    /// over this, up to a whole job's.
    const WAITS_PER_JOB: usize = 30;
    /// Up to this many more jobs than the fewest are tried for each thread.
    const EXTRA_JOBS_PER_THREAD: usize = 8;

    let Context { problem, kernel, plan, .. } = context;
    let Sizes { m, n, batch, .. } = problem.sizes();
    let depth = if plan.b == FormOfB::Streamed { stream::STREAMS } else { plan.blocks.kc };
    let packing_a = if plan.a == FormOfA::InPlace { 0 } else { PACKING_A_IN_COLUMNS };
    let waits_per_job = (WAITS_PER_JOB / threads).max(1);
    // A pair of a triangle's jobs counts as one.
    let together = if problem.c.triangle.is_some() { 2 } else { 1 };
    let time = |JobSize { rows, columns }| {
        let jobs_per_thread = (m.div_ceil(rows) * n.div_ceil(columns) * batch).div_ceil(together * threads);
        let row_time = saturating(columns + packing_a) * saturating(depth) + saturating(STARTING_A_ROW);
        let job_time = saturating(rows + READING_B_IN_ROWS) * row_time;
        (saturating(jobs_per_thread) * saturating(waits_per_job) + saturating(1)) * job_time
    };
    let (fewest_down, fewest_across) = (m.div_ceil(largest.rows), n.div_ceil(largest.columns));
    let fewest_per_thread = (fewest_down * fewest_across * batch).div_ceil(together * threads);
    let length = |extent: usize, parts: usize, unit: usize| extent.div_ceil(parts).next_multiple_of(unit);
    // Each way to cut one matrix into nearly so many jobs.
    let cuts = |jobs: usize| {
        (fewest_across..=(jobs / fewest_down).min(n.div_ceil(kernel.nr))).map(move |across| JobSize {
            rows: length(m, jobs / across, kernel.mr).min(largest.rows),
            columns: length(n, across, kernel.nr).min(largest.columns),
        })
    };
    let totals =
        (0..=EXTRA_JOBS_PER_THREAD).map(|extra| (fewest_per_thread + extra).saturating_mul(together * threads));
    totals.flat_map(|total| cuts(total / batch)).min_by_key(|&size| time(size)).unwrap_or(largest)
}
