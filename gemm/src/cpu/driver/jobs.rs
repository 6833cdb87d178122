//! Jobs: rectangles of C, each computed by one thread from start to end.
//!
//! Threads share nothing but a counter, and no element's sum depends on which rectangle it is in. So the result is
//! the same for any number of threads, and a job never waits, which keeps nested pools from hanging.

use std::ops::Range;

use layout_types::prelude::*;

use crate::cpu::microkernel::skinny;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::plan::cost::wide;
use crate::cpu::plan::{FormOfA, FormOfB, Plan, even_part};

/// A rectangle of one matrix of C. It starts on a whole panel of columns.
pub(crate) struct Job {
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
    pub(crate) batch: usize,
}

/// C cut into jobs.
pub(crate) struct Jobs {
    rows: Blocks,
    columns: Blocks,
    /// How many there are along N, along M and along the batch, in the order that they are taken.
    grid: (usize, usize, usize),
}

impl Jobs {
    pub(crate) fn new(plan: &Plan, tile: [usize; 2], sizes @ [m, n, batch]: [usize; 3], threads: usize) -> Self {
        let largest = [plan.blocks[0], even_part(n, plan.job_columns, tile[1])];
        let [height, width] = if threads == 1 { largest } else { quickest_cut(plan, tile, sizes, largest, threads) };
        let (rows, columns) = (Blocks::new(&(0..m), height), Blocks::new(&(0..n), width));
        Self { rows, columns, grid: (columns.count(), rows.count(), batch) }
    }

    pub(crate) fn len(&self) -> usize {
        self.grid.0 * self.grid.1 * self.grid.2
    }

    /// The rows and the columns of the first job, which no other exceeds.
    pub(crate) fn largest(&self) -> [usize; 2] {
        [self.rows.get(0).len(), self.columns.get(0).len()]
    }

    pub(crate) fn get(&self, index: usize) -> Job {
        let place = idx2crd(index, self.grid);
        let [across, down, batch] =
            [place.head().0, place.tail().head().0, place.tail().tail().head().0].map(|part| part as usize);
        Job { rows: self.rows.get(down), columns: self.columns.get(across), batch }
    }
}

/// The rows and the columns of a job, up to `largest`, with which so many threads finish soonest.
fn quickest_cut(
    plan: &Plan,
    [mr, nr]: [usize; 2],
    [m, n, batch]: [usize; 3],
    largest: [usize; 2],
    threads: usize,
) -> [usize; 2] {
    // Each job reads its own rows of A and columns of B, which costs as much as so many more columns or rows. A row of a
    // shallow block is over so soon that starting it costs more still.
    const READING_B_IN_ROWS: usize = 12;
    const PACKING_A_IN_COLUMNS: usize = 8;
    const STARTING_A_ROW_IN_STEPS: usize = 2048;
    /// Threads start late or run slowly, and then the last job is waited for. That takes one such part of a round.
    const PARTS_OF_A_ROUND: usize = 20;
    let depth = if plan.b == FormOfB::Streamed { skinny::STREAMS } else { plan.blocks[2] };
    let a_cost = if plan.a == FormOfA::InPlace { 0 } else { PACKING_A_IN_COLUMNS };
    let time = |[rows, columns]: [usize; 2]| {
        let rounds = (m.div_ceil(rows) * n.div_ceil(columns) * batch).div_ceil(threads);
        let row = wide(columns + a_cost) * wide(depth) + wide(STARTING_A_ROW_IN_STEPS);
        (wide(rounds) * wide(PARTS_OF_A_ROUND) + wide(1)) * wide(rows + READING_B_IN_ROWS) * row
    };
    let parts = |size: usize, largest: usize, unit: usize| {
        let fewest = size.div_ceil(largest);
        let most = (fewest + 4 * threads).min(size.div_ceil(unit)).max(fewest);
        (fewest..=most).map(move |count| size.div_ceil(count).next_multiple_of(unit).min(largest))
    };
    let cuts = parts(m, largest[0], mr).flat_map(|rows| {
        let worthwhile = (8 * threads).div_ceil(m.div_ceil(rows));
        parts(n, largest[1], nr).take(worthwhile).map(move |columns| [rows, columns])
    });
    cuts.min_by_key(|&cut| time(cut)).expect("one way is not to cut")
}
