//! Jobs: rectangles of C, each computed by one thread from start to end.
//!
//! Threads share nothing but a counter, and no element's value depends on which rectangle it is in. So the result is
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
pub(super) struct Job {
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
    pub(super) batch: usize,
}

impl Job {
    /// A position in this job's matrix of the batch.
    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> Position {
        Position { row, column, batch: self.batch }
    }
}

/// The part of a job that multiplies one block of A by one block of B.
pub(super) struct BlockProduct<'a> {
    pub(super) job: &'a Job,
    /// Up to KC elements of K.
    pub(super) depth: Range<usize>,
    /// Up to NC of the job's columns.
    pub(super) columns: Range<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct JobSize {
    pub(super) rows: usize,
    pub(super) columns: usize,
}

/// C, cut into jobs.
pub(super) struct Jobs {
    rows: Blocks,
    columns: Blocks,
    batch: usize,
}

impl Jobs {
    pub(super) fn new<T>(context: &Context<'_, T>, threads: usize) -> Self {
        let Context { problem, kernel, plan, .. } = context;
        let Sizes { m, n, batch, .. } = problem.sizes();
        let largest = JobSize { rows: plan.blocks.mc, columns: equal_part(n, plan.job_columns, kernel.nr) };
        let size = if threads == 1 { largest } else { quickest_size(context, largest, threads) };
        Self { rows: Blocks::new(&(0..m), size.rows), columns: Blocks::new(&(0..n), size.columns), batch }
    }

    pub(super) fn len(&self) -> usize {
        self.columns.count() * self.rows.count() * self.batch
    }

    /// The size of the first job, which no other exceeds.
    pub(super) fn largest(&self) -> JobSize {
        JobSize { rows: self.rows.get(0).len(), columns: self.columns.get(0).len() }
    }

    /// Jobs are numbered along N first, then along M, and then through the batch.
    pub(super) fn get(&self, index: usize) -> Job {
        let coordinate = idx2crd(index, (self.columns.count(), self.rows.count(), self.batch));
        let Dyn(across) = coordinate.head();
        let Dyn(down) = coordinate.tail().head();
        let Dyn(batch) = coordinate.tail().tail().head();
        Job { rows: self.rows.get(down as usize), columns: self.columns.get(across as usize), batch: batch as usize }
    }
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
    /// Threads start late or run slowly, so the product waits for the last job. That wait is a job's time over this.
    const WAITS_PER_JOB: usize = 20;
    /// Up to this many more parts than the fewest are tried along M and along N, for each thread.
    const EXTRA_PARTS_PER_THREAD: usize = 4;
    /// N is not cut further once each thread has about this many jobs.
    const ENOUGH_JOBS_PER_THREAD: usize = 8;

    let Context { problem, kernel, plan, .. } = context;
    let Sizes { m, n, batch, .. } = problem.sizes();
    let depth = if plan.b == FormOfB::Streamed { stream::STREAMS } else { plan.blocks.kc };
    let packing_a = if plan.a == FormOfA::InPlace { 0 } else { PACKING_A_IN_COLUMNS };
    let time = |JobSize { rows, columns }| {
        let jobs_per_thread = (m.div_ceil(rows) * n.div_ceil(columns) * batch).div_ceil(threads);
        let row_time = saturating(columns + packing_a) * saturating(depth) + saturating(STARTING_A_ROW);
        let job_time = saturating(rows + READING_B_IN_ROWS) * row_time;
        (saturating(jobs_per_thread) * saturating(WAITS_PER_JOB) + saturating(1)) * job_time
    };
    // The lengths of equal parts of an extent, from the longest down.
    let lengths = |extent: usize, longest: usize, unit: usize| {
        let fewest = extent.div_ceil(longest);
        let most = (fewest + EXTRA_PARTS_PER_THREAD * threads).min(extent.div_ceil(unit)).max(fewest);
        (fewest..=most).map(move |parts| extent.div_ceil(parts).next_multiple_of(unit).min(longest))
    };
    let sizes = lengths(m, largest.rows, kernel.mr).flat_map(|rows| {
        let worth_trying = (ENOUGH_JOBS_PER_THREAD * threads).div_ceil(m.div_ceil(rows));
        lengths(n, largest.columns, kernel.nr).take(worth_trying).map(move |columns| JobSize { rows, columns })
    });
    sizes.min_by_key(|&size| time(size)).expect("one way is not to cut")
}
