//! What the strips of one [`BlockProduct`] prefetch for the strips and the blocks after them, which may be those of
//! the next matrix in a batch.

use super::Context;
use super::jobs::{BlockProduct, Job};
use super::prepare::BlockOfA;
use crate::cpu::microkernel::prefetch::{Cursor, Prefetcher, Region};
use crate::cpu::operands::matrix::{Position, Strides};
use crate::cpu::operands::operand::Operand;
use crate::cpu::plan::FormOfA;
use crate::problem::Sizes;

/// The hardware prefetches runs of more bytes than this by itself.
const PAGE: usize = 4096;
/// A tile with no more steps than this stores too soon for prefetching C to help.
const SHALLOW_TILE: usize = 16;

/// The prefetches of a block product. Tiles prefetch for A first, and those that are left prefetch the next block of B.
pub(super) struct Lookahead {
    pub(super) prefetcher: Prefetcher,
    /// The cursor over one strip of A, if the block of A is so tall that each strip prefetches the next.
    strip_of_a: Option<Cursor>,
    /// The next block of B, in that case.
    delayed_b: Option<Delayed>,
}

/// Prefetches that wait for the last strips, so that what they bring is still in L2 when it is needed.
#[derive(Clone, Copy)]
struct Delayed {
    first_strip: usize,
    cursor: Cursor,
}

impl Lookahead {
    #[inline]
    pub(super) fn new<T>(context: &Context<'_, T>, block: &BlockProduct<'_>, a: &BlockOfA<T>) -> Self {
        let Context { problem, kernel, budgets, .. } = context;
        let Sizes { m, n, k, .. } = problem.sizes();
        let rows = block.job.rows.len();
        let steps = kernel.steps(block.depth.len());
        let prefetches_c = steps > SHALLOW_TILE && !budgets.fits_l1(m * n * size_of::<T>());
        let mut this =
            Self { prefetcher: Prefetcher { prefetches_c, ..Prefetcher::IDLE }, strip_of_a: None, delayed_b: None };
        let larger_input = over_batch(m.saturating_mul(k), &problem.a).max(over_batch(n.saturating_mul(k), &problem.b));
        let larger_input = larger_input.saturating_mul(size_of::<T>());
        if rows <= kernel.mr || larger_input <= budgets.beside_block_of_b() {
            return this;
        }

        let strips = rows.div_ceil(kernel.mr);
        let mut free_tiles_per_strip = block.columns.len().div_ceil(kernel.nr);
        if let Some(region) = strip_of_a(context, block, a) {
            let (cursor, tiles) = Cursor::spread(region, free_tiles_per_strip, steps);
            this.strip_of_a = Some(cursor);
            free_tiles_per_strip = free_tiles_per_strip.saturating_sub(tiles);
        }
        let mut free_tiles = (strips - 1) * free_tiles_per_strip;
        if let Some(region) = next_block_of_a(context, block).filter(|_| this.strip_of_a.is_none() && free_tiles > 1) {
            let (cursor, tiles) = Cursor::spread(region, free_tiles / 2, steps);
            this.prefetcher.a = cursor;
            free_tiles -= tiles.min(free_tiles / 2);
        }
        if let Some(region) = next_block_of_b(context, block).filter(|_| free_tiles > 0) {
            let (cursor, tiles) = Cursor::spread(region, free_tiles, steps);
            if this.strip_of_a.is_some() {
                let first_strip = strips.saturating_sub(tiles.div_ceil(free_tiles_per_strip));
                this.delayed_b = Some(Delayed { first_strip, cursor });
            } else {
                this.prefetcher.b = cursor;
            }
        }
        this
    }

    /// Whether [`start_strip`](Self::start_strip) must be called for every strip.
    #[inline]
    pub(super) fn is_by_strip(&self) -> bool {
        self.strip_of_a.is_some()
    }

    /// Prepares for the strip with this number. The strip of A after it starts at `next_a`.
    #[inline]
    pub(super) fn start_strip(&mut self, number: usize, next_a: *const u8) {
        if let Some(cursor) = self.strip_of_a {
            self.prefetcher.a = cursor.moved_to(next_a);
        }
        if let Some(delayed) = self.delayed_b.filter(|delayed| delayed.first_strip == number) {
            self.prefetcher.b = delayed.cursor;
        }
    }
}

/// The size of one of the operand's matrices, times their number. The parts of a split K are a batch too.
#[inline]
fn over_batch(size: usize, operand: &Operand) -> usize {
    if operand.batch.stride() == Some(0) { size } else { size.saturating_mul(operand.batch.size) }
}

/// The place in the batch after the job's, if the operand has another matrix there.
#[inline]
fn next_matrix(job: &Job, operand: &Operand) -> Option<usize> {
    let batch = &operand.batch;
    Some(job.batch + 1).filter(|&next| next < batch.size && batch.offset(next) != batch.offset(job.batch))
}

/// The shape of a strip of A, if the block does not stay in L2. The strip must be consecutive, or have consecutive rows
/// that are too short for the hardware to prefetch.
fn strip_of_a<T>(context: &Context<'_, T>, block: &BlockProduct<'_>, a: &BlockOfA<T>) -> Option<Region> {
    let Context { kernel, plan, budgets, .. } = context;
    let steps = kernel.steps(block.depth.len());
    let row_bytes = steps * size_of::<T>();
    let leaves_l2 = block.job.rows.len() * row_bytes > budgets.beside_block_of_b();
    let has_runs = plan.a != FormOfA::InPlace || Strides::of(a.layout).column == 1;
    let region = Region {
        start: std::ptr::null(),
        runs: kernel.mr,
        run_len: steps,
        pitch: a.pitch(),
        element_bytes: size_of::<T>(),
    };
    (leaves_l2 && has_runs && (row_bytes <= PAGE || a.pitch() == steps as i64)).then_some(region)
}

/// The next block of a large column-major A, once this block is being used for the last time. The hardware prefetches a
/// row-major A by itself.
fn next_block_of_a<T>(context: &Context<'_, T>, block: &BlockProduct<'_>) -> Option<Region> {
    let Context { problem, budgets, .. } = context;
    let BlockProduct { job, depth, columns } = block;
    let a = &problem.a;
    let corner = if depth.end < a.columns.size {
        job.at(job.rows.start, depth.end)
    } else {
        let is_whole_matrix = job.rows.len() == a.rows.size && job.columns.len() == problem.c.columns.size;
        Position { batch: next_matrix(job, a).filter(|_| is_whole_matrix)?, ..Position::default() }
    };
    let next_depth = depth.len().min(a.columns.size - corner.column);
    let is_last_use = columns.end == job.columns.end;
    let is_large = over_batch(a.matrix_bytes(), a) > budgets.resident_in_l2();
    let fits_l2 = job.rows.len() * next_depth * a.element_bytes() <= budgets.beside_block_of_b();
    let Strides { row: 1, column: pitch } = a.strides().filter(|_| is_last_use && is_large && fits_l2)? else {
        return None;
    };
    let start = a.element(corner);
    Some(Region { start, runs: next_depth, run_len: job.rows.len(), pitch, element_bytes: a.element_bytes() })
}

/// The next block of a large B that is row-major, column-major or prepacked.
fn next_block_of_b<T>(context: &Context<'_, T>, block: &BlockProduct<'_>) -> Option<Region> {
    let Context { problem, kernel, plan, budgets } = context;
    let BlockProduct { job, depth, columns } = block;
    let Sizes { n, k, .. } = problem.sizes();
    let b = &problem.b;
    if over_batch(b.matrix_bytes(), b) <= budgets.resident_in_l2() {
        return None;
    }
    let corner = if columns.end < job.columns.end {
        job.at(depth.start, columns.end)
    } else if depth.end < k {
        job.at(depth.end, job.columns.start)
    } else if columns.end < n {
        // The first block of the next job.
        job.at(0, columns.end)
    } else if let Some(batch) = next_matrix(job, b) {
        Position { batch, ..Position::default() }
    } else {
        return None;
    };
    let width = plan.blocks.nc.min(n - corner.column);
    let depth = plan.blocks.kc.min(k - corner.row);
    let rows = if b.is_prepacked_bytes() { kernel.steps(depth) } else { depth };
    let element_bytes = if b.is_prepacked_bytes() { size_of::<T>() } else { b.element_bytes() };
    let region = |runs: usize, run_len: usize, pitch: i64| {
        Some(Region { start: kernel.address_in_b(b, corner), runs, run_len, pitch, element_bytes })
    };
    let nr = kernel.nr;
    match (b.strides_as_panels(nr), b.strides()) {
        // Each micro-panel is one run.
        (Some(Strides { row, column }), _) if row == nr as i64 => {
            region(width.div_ceil(nr), rows * nr, column.wrapping_mul(nr as i64))
        }
        (_, Some(Strides { row, column: 1 })) => region(rows, width, row),
        (_, Some(Strides { row: 1, column })) => region(width, rows, column),
        _ => None,
    }
}
