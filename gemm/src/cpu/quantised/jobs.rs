//! Cutting a product into jobs, and taking one of them from A to C.

#![allow(unsafe_code)]

use std::ops::Range;

use layout_kernel::cpu::{Caches, OutOfMemory};
use layout_types::prelude::*;

use super::Quantised;
use super::format::{BLOCK_DEPTH, PANEL_WIDTH, Record, sums_layout};
use super::kernel::Kernel;
use super::round::{Destination, Integers};
use super::rows::{Floats, are_in_place};
use super::tile::{Strip, TILE_ROWS, prefetch_start};
use crate::cpu::driver::route::Sink;
use crate::cpu::driver::scratch::Scratch;
use crate::cpu::kernels::epilogue::Finish;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::matrix::{Position, transposed};
use crate::cpu::operands::operand::Operand;
use crate::cpu::operands::problem::Problem;
use crate::problem::Sizes;

/// The rounded rows of a job take no more bytes than this, unless those of one register tile do.
const MOST_BYTES_OF_A: usize = 4 << 20;
/// Each thread rounds its rows for itself, which takes a few percent of the time to multiply them by this many micro-panels.
const PANELS_PER_THREAD: usize = 16;
/// Threads share a product by rows only down to this many each, because each of them then reads all the weights.
const LEAST_ROWS_PER_THREAD: usize = 32;

/// Consecutive jobs have the same rows, and micro-panels that follow one another in memory.
#[derive(Clone, Copy)]
pub(super) struct Jobs {
    /// The rows of all matrices of the batch.
    rows: Blocks,
    columns: Blocks,
    /// The blocks of K.
    blocks: usize,
}

impl Jobs {
    /// No size is 0.
    pub(super) fn new(Sizes { m, n, k, batch }: Sizes, record: Record, caches: Caches, threads: usize) -> Self {
        let rows = m * batch;
        let columns = Blocks::new(&(0..n), PANEL_WIDTH);
        let blocks = k.div_ceil(BLOCK_DEPTH);
        // A third of L1 is left for the weights and the records that pass through it.
        let rows_in_l1 = caches.l1 / 3 * 2 / size_of::<[f32; PANEL_WIDTH]>();
        let rows_in_scratch = MOST_BYTES_OF_A / (record.words() * size_of::<i32>()) / blocks;
        let most_rows = (rows_in_l1.min(rows_in_scratch) / TILE_ROWS).max(1) * TILE_ROWS;
        let threads_across = (columns.count() / PANELS_PER_THREAD).clamp(1, threads);
        let threads_down = threads.div_ceil(threads_across).min(rows / LEAST_ROWS_PER_THREAD);
        let height = rows.div_ceil(rows.div_ceil(most_rows).max(threads_down)).next_multiple_of(TILE_ROWS);
        Self { rows: Blocks::new(&(0..rows), height), columns, blocks }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.count() * self.columns.count()
    }

    /// The rows of the first job, which no other exceeds.
    pub(super) fn height(&self) -> usize {
        self.rows.get(0).len()
    }

    /// The words of a thread's buffers: for the records, for the sums, and for one row of A if that must be copied.
    fn buffer_lengths(&self, record: Record, a: &Operand) -> [usize; 3] {
        let copied = if are_in_place(a) { 0 } else { a.columns.size };
        [record.layout(self.height(), self.blocks).size(), sums_layout(self.height()).size(), copied]
    }

    /// After this, the thread's jobs allocate nothing.
    pub(super) fn reserve(&self, record: Record, a: &Operand, scratch: &mut Scratch) -> Result<(), OutOfMemory> {
        scratch.forget_operands();
        scratch.buffers.reserve::<f32, 3>(self.buffer_lengths(record, a))
    }
}

/// What all the jobs of a product share.
///
/// Its unsafe methods rely on the promise of [`Problem`], and on two more: the CPU has the instruction set of the functions,
/// and all the fields were made for this problem.
pub(super) struct Context<'a> {
    problem: &'a Problem<'a, f32>,
    a: Floats<'a>,
    weights: &'a Quantised,
    kernel: Kernel,
    finish: Finish<f32>,
    jobs: Jobs,
    /// See [`Jobs::buffer_lengths`].
    buffer_lengths: [usize; 3],
}

impl<'a> Context<'a> {
    /// # Safety
    ///
    /// As for [`solve`](super::solve).
    pub(super) unsafe fn new(problem: &'a Problem<'a, f32>, kernel: Kernel, finish: Finish<f32>, jobs: Jobs) -> Self {
        // SAFETY: the caller's promise.
        let (weights, a) = unsafe { (Quantised::of_operand(&problem.b), Floats::new(&problem.a)) };
        let buffer_lengths = jobs.buffer_lengths(kernel.record, &problem.a);
        Self { problem, a, weights, kernel, finish, jobs, buffer_lengths }
    }

    /// # Safety
    ///
    /// See [`Context`]. The scratch memory is [reserved](Jobs::reserve), and no other thread has this job.
    pub(super) unsafe fn run(&self, job: usize, scratch: &mut Scratch) {
        let Jobs { rows, columns, .. } = self.jobs;
        // SAFETY: the caller's promise.
        unsafe { self.multiply(rows.get(job / columns.count()), columns.get(job % columns.count()), scratch, None) }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run). The rows are no more than a job's, and the columns are the first of one micro-panel.
    pub(super) unsafe fn multiply(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        scratch: &mut Scratch,
        sink: Sink<'_, f32>,
    ) {
        let [records, sums, row_of_a] = scratch.buffers.split::<f32, 3>(self.buffer_lengths);
        // SAFETY: both types are any 32 bits.
        let records = unsafe { std::slice::from_raw_parts_mut(records.as_mut_ptr().cast::<i32>(), records.len()) };
        let records_layout = self.kernel.record.layout(rows.len(), self.jobs.blocks);
        let weights = self.weights.storage.panel(columns.start / PANEL_WIDTH);
        if scratch.rounded_rows != rows {
            prefetch_start(&weights);
            let m = self.problem.sizes().m;
            let integers = Integers {
                largest: self.weights.rounding_of_a.largest_integer(),
                weights_offset: self.weights.quantisation().bits.offset(),
            };
            for (index, row) in rows.clone().enumerate() {
                let to = Destination { records, layout: records_layout, row: index };
                // SAFETY: the caller's promise.
                unsafe { (self.kernel.round_row)(self.a.get(row % m, row / m, row_of_a), integers, to) };
            }
            scratch.rounded_rows = rows.clone();
        }

        let sums = &mut sums[..sums_layout(rows.len()).size()];
        sums.fill(0.0);
        let strip = Strip { records: records.as_ptr(), records_layout, panel: weights, sums: sums.as_mut_ptr() };
        // SAFETY: the caller's promise. The buffers have room for the first job's rows, and no job has more.
        unsafe { (self.kernel.multiply)(&strip) };
        let alpha = self.problem.epilogue.alpha;
        if alpha != 1.0 {
            sums.iter_mut().for_each(|sum| *sum *= alpha);
        }
        // SAFETY: the caller's promise.
        unsafe { self.finish(sums, rows, columns, sink) };
    }

    /// Runs the epilogue on the rows of each matrix of the batch in turn, and stores them in C.
    ///
    /// # Safety
    ///
    /// See [`Context`]. The rows and columns are those of this thread's job, and `sums` has their [`sums_layout`].
    unsafe fn finish(&self, sums: &mut [f32], rows: Range<usize>, columns: Range<usize>, sink: Sink<'_, f32>) {
        let m = self.problem.sizes().m;
        let layout = transposed(sums_layout(rows.len()).cast());
        let mut done = 0;
        while done < rows.len() {
            let row = rows.start + done;
            let corner = Position { row: row % m, column: columns.start, batch: row / m };
            let accumulators = Accumulators {
                origin: sums[layout.at((done, 0)) as usize..].as_mut_ptr(),
                layout,
                rows: (m - corner.row).min(rows.len() - done),
                columns: columns.len(),
                corner,
            };
            match sink {
                Some(sink) => sink(&accumulators),
                // SAFETY: the caller's promise, and these rows lie in one matrix of C.
                None => unsafe { (self.finish)(self.problem, &accumulators, true) },
            }
            done += accumulators.rows;
        }
    }
}
