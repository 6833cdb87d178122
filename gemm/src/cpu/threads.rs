//! Jobs: rectangles of C, each computed by one thread from start to end.
//!
//! Threads share nothing but a counter, and no element's sum depends on which rectangle it is in. So the result is
//! the same for any number of threads, and a job never waits, which keeps nested pools from hanging.

#![allow(unsafe_code)]

use std::ops::Range;

use layout_kernel::cpu::{OutOfMemory, ThreadScratch, share};
use layout_types::prelude::*;

use super::blocking::Needs;
use super::blocks::Blocks;
use super::budgets::Budgets;
use super::cost::wide;
use super::element::{Dtype, Element};
use super::kernels::{Kernel, Sum};
use super::plan::{FormOfA, FormOfB, Plan, even_part};
use super::problem::Problem;
use super::scratch::Scratch;
use super::{Cpu, blocking, cost, finish, skinny, small_bytes};

/// Up to this many rows or columns, memory limits a product.
const SKINNY: usize = 16;

/// A rectangle of one matrix of C. It starts on a whole panel of columns.
pub(super) struct Job {
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
    pub(super) batch: usize,
}

/// C cut into jobs.
struct Jobs {
    rows: Blocks,
    columns: Blocks,
    /// How many there are along N, along M and along the batch, in the order that they are taken.
    grid: (usize, usize, usize),
}

impl Jobs {
    fn new(plan: &Plan, tile: [usize; 2], sizes @ [m, n, batch]: [usize; 3], threads: usize) -> Self {
        let largest = [plan.blocks[0], even_part(n, plan.job_columns, tile[1])];
        let [height, width] = if threads == 1 { largest } else { quickest_cut(plan, tile, sizes, largest, threads) };
        let (rows, columns) = (Blocks::new(&(0..m), height), Blocks::new(&(0..n), width));
        Self { rows, columns, grid: (columns.count(), rows.count(), batch) }
    }

    fn len(&self) -> usize {
        self.grid.0 * self.grid.1 * self.grid.2
    }

    /// The rows and the columns of the first job, which no other exceeds.
    fn largest(&self) -> [usize; 2] {
        [self.rows.get(0).len(), self.columns.get(0).len()]
    }

    fn get(&self, index: usize) -> Job {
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

/// Computes the product, with the kernel that `choose` gives for two element types and whether the shape is skinny.
///
/// # Safety
///
/// See [`Problem`]. The CPU must have the kernels' instruction set.
pub(super) unsafe fn solve<T: Sum + Element>(
    cpu: &Cpu,
    problem: &mut Problem<'_, T>,
    choose: &dyn Fn([Dtype; 2], bool) -> Kernel<T>,
) -> Result<(), OutOfMemory> {
    let ([m, n, k], batch) = (problem.sizes(), problem.c.batch.size);
    if m == 0 || n == 0 || batch == 0 {
        return Ok(());
    }
    let kernel_for = |problem: &Problem<'_, T>| choose([problem.a.dtype, problem.b.dtype], m.min(n) <= SKINNY);
    let mut kernel = kernel_for(problem);
    if k == 0 || problem.alpha == T::ZERO {
        // SAFETY: the caller's promise.
        return unsafe { finish::without_product(problem, &kernel) };
    }
    if cost::prefers_transpose(problem, &kernel) {
        problem.transpose();
        kernel = kernel_for(problem);
    }
    // SAFETY: the caller's promise, and only a kernel of bytes has another for small ones.
    if let Some(faster) = kernel.for_small_bytes.filter(|_| unsafe { small_bytes::suit(problem) }) {
        kernel = faster([problem.a.dtype, problem.b.dtype]);
    }
    let (problem, [m, n, _]) = (&*problem, problem.sizes());
    let plan = Plan::new(problem, &kernel, &cpu.caches);

    // A skinny product takes as long to read its large operand as if it had 8 rows or columns.
    let work = [m.max(8), n.max(8), k, batch].into_iter().fold(1, usize::saturating_mul);
    let useful = work / cpu.caches.thread_work();
    let threads = if useful < 2 { 1 } else { useful.min(cpu.pool.start()) };
    let jobs = Jobs::new(&plan, kernel.tile, [m, n, batch], threads);
    let needs = Needs::new(problem, &kernel, &plan, jobs.largest());
    let reserve = |scratch: &mut Scratch| needs.reserve(problem, &kernel, &plan, scratch);
    // SAFETY: the caller's promise. Each job is handed out once, and no two share an element of C.
    let run = |job: usize, scratch: &mut Scratch| unsafe {
        blocking::multiply(problem, &kernel, &plan, &cpu.caches, jobs.get(job), &needs, scratch)
    };
    match threads.min(jobs.len()) {
        1 => Scratch::with(|scratch| reserve(scratch).map(|()| (0..jobs.len()).for_each(|job| run(job, scratch)))),
        threads => share(&cpu.pool, threads, jobs.len(), &reserve, &run),
    }
}
