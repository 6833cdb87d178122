//! Which operand becomes which tiles, and the sizes of blocks and jobs. The constants were tuned by timing.

use layout_kernel::Dtype;
use layout_kernel::cpu::Caches;
use layout_kernel::simd::raw::amx::{QUAD_SIDE, SLAB_BYTES, TILE_ROWS, TILE_WORDS, WORD_BYTES};
use layout_types::prelude::*;

use super::kernel::Word;
use crate::Tiling;
use crate::cpu::driver::jobs::{JobSize, Jobs};
use crate::cpu::operands::operand::{Axes, Operand, Prepacked};
use crate::cpu::operands::panels::panel_layout;
use crate::cpu::operands::problem::{InputTypes, Problem};
use crate::cpu::pack::format::Format;
use crate::cpu::plan::budgets::Budgets;
use crate::cpu::plan::cost::saturating;
use crate::cpu::plan::equal_part;

/// The least columns in a block of B that is as deep as it may be. Each block reads all of A.
const LEAST_COLUMNS: usize = 128;
/// A strip's accumulators are this wide at most, so that they leave room in L2.
const MOST_COLUMNS: usize = 1024;

/// An operand, by the tiles that it is loaded into.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub(super) operand: &'a Operand,
    pub(super) axes: Axes<'a>,
}

impl Side<'_> {
    /// The bytes from one index of the width to the next, if the tiles of A can be loaded from this operand as it is.
    pub(super) fn pitch(self) -> Option<i64> {
        let has_whole_tiles = self.axes.width.size >= QUAD_SIDE && self.depth_bytes() >= SLAB_BYTES;
        let is_loadable = has_whole_tiles && self.axes.depth.stride() == Some(1) && !self.operand.is_swizzled();
        Some(self.axes.width.stride().filter(|_| is_loadable)? * self.operand.element_bytes() as i64)
    }

    fn depth_bytes(self) -> usize {
        self.axes.depth.size.saturating_mul(self.operand.element_bytes())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// Whether the tiles compute `C' = B' * A'`. In all the rest of this module, A and B are then the exchanged operands.
    pub(super) is_exchanged: bool,
    /// Whether each job packs its block of A. If not, the tiles are loaded from A itself.
    pub(super) packs_a: bool,
    /// KC, in slabs.
    pub(super) slabs: usize,
    /// Whether K has more than one block.
    pub(super) has_partial_sums: bool,
    /// The most slabs of A that stay in L1.
    pub(super) slabs_per_piece: usize,
    /// NC, in whole quads.
    pub(super) columns: usize,
    largest_job: JobSize,
}

/// The elements of K in a slab.
pub(super) const fn slab_len<T: Word>() -> usize {
    TILE_WORDS * T::Format::WORD_LEN
}

/// The words of the slabs that hold `depth` elements of K.
pub(super) fn padded_steps<T: Word>(depth: usize) -> usize {
    depth.div_ceil(slab_len::<T>()) * TILE_WORDS
}

/// The greatest KC, in slabs, for a B of `n` columns.
fn most_slabs(budgets: Budgets, n: usize) -> usize {
    budgets.resident_in_l2() / SLAB_BYTES / LEAST_COLUMNS.min(n.next_multiple_of(QUAD_SIDE))
}

/// The greatest NC for a block of B that is so many slabs deep.
fn most_columns(budgets: Budgets, slabs: usize) -> usize {
    (budgets.resident_in_l2() / (slabs * SLAB_BYTES)).min(MOST_COLUMNS)
}

/// The layouts for a large product, whose A and B have elements of this size.
pub(crate) fn describe(dtype: Dtype, caches: Caches) -> Tiling {
    let budgets = Budgets::from(caches);
    let slabs = most_slabs(budgets, LEAST_COLUMNS).max(1);
    let nc = (most_columns(budgets, slabs) / QUAD_SIDE).max(1) * QUAD_SIDE;
    let kc = slabs * SLAB_BYTES / dtype.bytes() as usize;
    Tiling(vec![
        ("register tile (MR,NR)", format!("({QUAD_SIDE},{QUAD_SIDE})")),
        ("  in AMX tiles of", format!("({TILE_ROWS},{TILE_WORDS})")),
        ("cache blocks (NC,KC)", format!("({nc},{kc})")),
        ("packed B (NR,KC,panel)", panel_layout(layout!(32), nc, slabs * TILE_WORDS).to_string()),
    ])
}

impl Plan {
    pub(super) fn new<T: Word>(problem: &Problem<'_, T>, caches: Caches) -> Self {
        /// A product with no more strips reads B only once or twice, so it waits for B's memory.
        const FEW_STRIPS: usize = 2;
        /// Such a product takes blocks of a row-major B that are this shallow, so that it reads long runs.
        const STREAMING_SLABS: usize = 8;

        let is_exchanged = should_exchange(problem);
        let (a, b) = sides(problem, is_exchanged);
        let budgets = Budgets::from(caches);
        let all_slabs = a.axes.depth.size.div_ceil(slab_len::<T>());
        let is_b_ready = b.operand.prepacked == Some(Prepacked::AmxBytes);
        let has_long_rows = b.axes.width.stride() == Some(1) && b.axes.width.size > LEAST_COLUMNS;
        let streams = a.axes.width.size <= FEW_STRIPS * QUAD_SIDE && has_long_rows && !is_b_ready;
        let deepest = most_slabs(budgets, b.axes.width.size);
        let slabs = equal_part(all_slabs, if streams { STREAMING_SLABS.min(deepest) } else { deepest }, 1);
        let columns = equal_part(b.axes.width.size, most_columns(budgets, slabs), QUAD_SIDE);

        // A packed block of A and the partial sums are each reused from L3. Only a packed A gains from a wider job.
        let packs_a = a.pitch().is_none();
        let has_partial_sums = slabs < all_slabs;
        let mut largest_job = JobSize { rows: budgets.longest_side(), columns };
        if packs_a {
            largest_job.rows = largest_job.rows.min(budgets.resident_in_l3() / (slabs * SLAB_BYTES));
        }
        if has_partial_sums {
            largest_job.rows = largest_job.rows.min(budgets.resident_in_l3() / (columns * WORD_BYTES));
        }
        largest_job.rows = equal_part(a.axes.width.size, largest_job.rows, QUAD_SIDE);
        if packs_a && a.axes.width.size > FEW_STRIPS * QUAD_SIDE {
            let fitting = budgets.resident_in_l3() / (largest_job.rows * WORD_BYTES);
            largest_job.columns =
                equal_part(b.axes.width.size, if has_partial_sums { fitting } else { usize::MAX }, columns);
        }
        let slabs_per_piece = (budgets.piece_of_a_for_amx() / (QUAD_SIDE * SLAB_BYTES)).max(1);
        Self { is_exchanged, packs_a, slabs, has_partial_sums, slabs_per_piece, columns, largest_job }
    }

    /// A and B.
    pub(super) fn sides<'a, T>(&self, problem: &'a Problem<'_, T>) -> (Side<'a>, Side<'a>) {
        sides(problem, self.is_exchanged)
    }

    /// Those of the sides.
    pub(super) fn input_types<T>(&self, problem: &Problem<'_, T>) -> InputTypes {
        let (a, b) = self.sides(problem);
        InputTypes { a: a.operand.dtype, b: b.operand.dtype }
    }

    pub(super) fn jobs<T>(&self, problem: &Problem<'_, T>, threads: usize) -> Jobs {
        let (a, b) = self.sides(problem);
        Jobs::of_size(
            a.axes.width.size,
            b.axes.width.size,
            problem.sizes().batch,
            self.job_size(problem, threads, true),
        )
    }

    /// A thread takes jobs that follow one another down a column of C, and keeps B packed between them if K is one block.
    /// So jobs can be short, and it is the number of columns of jobs that decides how much is read. Jobs that
    /// alternate between two parts of the problem's B do not `repeat_b`.
    pub(super) fn job_size<T>(&self, problem: &Problem<'_, T>, threads: usize, repeat_b: bool) -> JobSize {
        /// Packing a column of B takes as long as multiplying it by this many rows.
        const PACKING_B_IN_ROWS: usize = 96;
        /// A job that packs B for itself has this many rows, if there are enough for all threads.
        const LEAST_ROWS_PER_PACKING: usize = 4 * PACKING_B_IN_ROWS;
        /// Reading a row of A takes as long as multiplying it by this many columns.
        const READING_A_IN_COLUMNS: usize = 64;
        /// With so many jobs, a fast thread can relieve a slow one.
        const JOBS_PER_THREAD: usize = 6;
        /// Up to this many more columns of jobs than the fewest are tried, for each thread.
        const EXTRA_PARTS_PER_THREAD: usize = 4;

        let (a, b) = self.sides(problem);
        let (m, n, batch) = (a.axes.width.size, b.axes.width.size, problem.sizes().batch);
        if threads == 1 {
            return self.largest_job;
        }
        let may_keep_b = repeat_b || self.is_exchanged;
        let keeps_b = |columns: usize| may_keep_b && !self.has_partial_sums && columns <= self.columns;
        let rows_per_thread = |columns: usize| m.saturating_mul(n.div_ceil(columns) * batch).div_ceil(threads);
        let size_with = |columns: usize| {
            let short = rows_per_thread(columns) / JOBS_PER_THREAD;
            let rows =
                if keeps_b(columns) { short } else { short.max(rows_per_thread(columns).min(LEAST_ROWS_PER_PACKING)) };
            JobSize { rows: equal_part(m, rows.min(self.largest_job.rows), QUAD_SIDE), columns }
        };
        let time = |JobSize { rows, columns }| {
            let parts = n.div_ceil(columns) * batch;
            let jobs = (m.div_ceil(rows) * parts).div_ceil(threads);
            let straddles = !threads.is_multiple_of(parts) && !parts.is_multiple_of(threads);
            let packings =
                if keeps_b(columns) { jobs.min(parts.div_ceil(threads) + usize::from(straddles)) } else { jobs };
            let job = saturating(rows) * saturating(columns + READING_A_IN_COLUMNS);
            let packing = saturating(PACKING_B_IN_ROWS * columns);
            // A slow thread ends about half a job late.
            saturating(jobs) * job + saturating(packings) * packing + (job + packing) / saturating(2)
        };
        let fewest = n.div_ceil(self.largest_job.columns);
        let most = (fewest + EXTRA_PARTS_PER_THREAD * threads).min(n.div_ceil(QUAD_SIDE));
        let sizes = (fewest..=most).map(|parts| size_with(n.div_ceil(parts).next_multiple_of(QUAD_SIDE)));
        sizes.min_by_key(|&size| time(size)).expect("one way is not to cut")
    }
}

fn sides<'a, T>(problem: &'a Problem<'_, T>, is_exchanged: bool) -> (Side<'a>, Side<'a>) {
    let a = Side { operand: &problem.a, axes: problem.a.axes_as_a() };
    let b = Side { operand: &problem.b, axes: problem.b.axes_as_b() };
    if is_exchanged { (b, a) } else { (a, b) }
}

/// The tiles of B are always packed, and those of A need not be. So if B is large and lies along K, as the weights of a layer
/// do, it is best loaded as A. Each tile of C must then be transposed.
fn should_exchange<T: Word>(problem: &Problem<'_, T>) -> bool {
    /// Transposing a word of C takes as long as packing this many of A or B.
    const TRANSPOSING_C: usize = 2;
    let (a, b) = sides(problem, false);
    let steps = saturating(padded_steps::<T>(a.axes.depth.size));
    let words = |side: Side<'_>| saturating(side.axes.width.size) * steps;
    let as_a = |side: Side<'_>| if side.pitch().is_some() { saturating(0) } else { words(side) };
    let transposing = saturating(TRANSPOSING_C) * saturating(a.axes.width.size) * saturating(b.axes.width.size);
    problem.b.prepacked.is_none() && as_a(b) + words(a) + transposing < as_a(a) + words(b)
}
