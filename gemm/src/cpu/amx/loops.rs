//! One job: its blocks of K, its blocks of B, and the strips of each. A and B are those of [`Plan::sides`](super::Plan::sides).

use std::ops::Range;

use layout_kernel::cpu::OutOfMemory;
use layout_kernel::simd::raw::CACHE_LINE;
use layout_kernel::simd::raw::amx::{Configuration, Grid, QUAD_SIDE, SLAB_BYTES, TILE_ROWS, TILE_WORDS, WORD_BYTES};
use layout_types::prelude::*;

use super::Context;
use super::kernel::{Transpose, Word};
use super::outbox::PlainC;
use super::plan::{Side, padded_steps, slab_len};
use super::strip::{Panels, Strip, StripOfA};
use crate::cpu::driver::jobs::{Job, JobSize};
use crate::cpu::driver::route::Sink;
use crate::cpu::driver::scratch::Scratch;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::matrix::{Strides, matrix};
use crate::cpu::operands::operand::Prepacked;
use crate::cpu::operands::panels::panel_layout;
use crate::cpu::pack::offsets::Tables;
use crate::cpu::pack::source::{Block, Source};
use crate::cpu::plan::equal_part;

/// With no more micro-panels, A is not read often enough to pay for a copy of it.
const MOST_PANELS_WITHOUT_COPY: usize = 2;

/// The lengths in words of a thread's buffers, which are large enough for every job of a product.
#[derive(Clone, Copy)]
pub(super) struct BufferLengths {
    packed_b: usize,
    /// A job's block of A, or a strip's copy of one piece.
    packed_a: usize,
    /// A strip's last slab, if K ends within it.
    ragged_slab: usize,
    /// The accumulators of a whole job if K has several blocks, and otherwise those of one strip.
    sums: usize,
    /// One quad, or the transpose of a strip's sums.
    spare: usize,
    largest_job: JobSize,
}

struct Buffers<'a, T> {
    packed_b: &'a mut [T],
    packed_a: &'a mut [T],
    ragged_slab: &'a mut [T],
    sums: &'a mut [T],
    spare: &'a mut [T],
}

/// The words from one row of a buffer to the next. An odd number of cache lines spreads the rows over the cache's sets.
fn pitch_for(words: usize) -> usize {
    (words.div_ceil(TILE_WORDS) | 1) * TILE_WORDS
}

impl BufferLengths {
    pub(super) fn new<T>(Context { problem, plan, .. }: &Context<'_, T>, largest_job: JobSize) -> Self {
        let rows = largest_job.rows.next_multiple_of(QUAD_SIDE);
        let columns = plan.columns.min(largest_job.columns.next_multiple_of(QUAD_SIDE));
        let steps = plan.slabs * TILE_WORDS;
        let blocks_of_sums =
            if plan.has_partial_sums { rows / QUAD_SIDE * largest_job.columns.div_ceil(plan.columns) } else { 1 };
        Self {
            packed_b: if problem.b.prepacked == Some(Prepacked::AmxBytes) { 0 } else { columns * steps },
            packed_a: if plan.packs_a {
                rows * pitch_for(steps)
            } else {
                QUAD_SIDE * plan.slabs_per_piece * TILE_WORDS
            },
            ragged_slab: QUAD_SIDE * TILE_WORDS,
            sums: blocks_of_sums * QUAD_SIDE * pitch_for(columns),
            spare: QUAD_SIDE * if plan.is_exchanged { columns } else { QUAD_SIDE },
            largest_job,
        }
    }

    fn in_order(self) -> [usize; 5] {
        [self.packed_b, self.packed_a, self.ragged_slab, self.sums, self.spare]
    }

    /// After this, the thread's jobs allocate nothing. It also forgets the block of B that an earlier product left.
    pub(super) fn reserve<T: Word>(self, context: &Context<'_, T>, scratch: &mut Scratch) -> Result<(), OutOfMemory> {
        let Context { problem, plan, .. } = context;
        let (a, b) = plan.sides(problem);
        scratch.kept_b = None;
        scratch.tables.width.reserve(a.axes.width, self.largest_job.rows)?;
        scratch.tables.width.reserve(b.axes.width, plan.columns)?;
        scratch.tables.depth.reserve(a.axes.depth, plan.slabs * slab_len::<T>())?;
        scratch.tables.depth.reserve(b.axes.depth, plan.slabs * slab_len::<T>())?;
        scratch.buffers.reserve::<T, 5>(self.in_order())
    }
}

/// Computes one job.
///
/// # Safety
///
/// See [`Context`]. The job is one of the product's, and no other thread uses its part of C. `lengths` are the product's,
/// and `scratch` has reserved them.
pub(super) unsafe fn multiply<T: Word>(
    context: &Context<'_, T>,
    job: &Job,
    lengths: BufferLengths,
    scratch: &mut Scratch,
    sink: Sink<'_, T>,
) {
    let Context { problem, kernel, plan } = context;
    let (a, b) = plan.sides(problem);
    let [packed_b, packed_a, ragged_slab, sums, spare] = scratch.buffers.split(lengths.in_order());
    let mut worker = Worker {
        context,
        job,
        sink,
        a,
        b,
        buffers: Buffers { packed_b, packed_a, ragged_slab, sums, spare },
        tables: &mut scratch.tables,
        kept_b: &mut scratch.kept_b,
        sums_pitch: pitch_for(plan.columns.min(job.columns.len())),
        // SAFETY: the caller's promise.
        configuration: unsafe { (kernel.configure)() },
    };
    let strips = Blocks::new(&job.rows, QUAD_SIDE);
    for depth in Blocks::new(&(0..a.axes.depth.size), plan.slabs * slab_len::<T>()).iter() {
        // SAFETY: the caller's promise, and the blocks and the strips lie in the job.
        unsafe {
            let packed_a = plan.packs_a.then(|| worker.pack_a(&depth));
            for (number, columns) in Blocks::new(&job.columns, plan.columns).iter().enumerate() {
                let block =
                    BlockProduct { b: worker.block_of_b(&depth, &columns), packed_a, depth: depth.clone(), columns };
                for (strip, rows) in strips.iter().enumerate() {
                    let place_of_sums = if plan.has_partial_sums { number * strips.count() + strip } else { 0 };
                    worker.multiply_strip(&block, rows, place_of_sums);
                }
            }
        }
    }
}

/// One block of A times one block of B.
struct BlockProduct {
    depth: Range<usize>,
    columns: Range<usize>,
    packed_a: Option<Grid>,
    b: Panels,
}

/// A thread at a job. Its unsafe methods rely on the promises of [`multiply`], and on their ranges lying in the job.
struct Worker<'a, T: 'static> {
    context: &'a Context<'a, T>,
    job: &'a Job,
    sink: Sink<'a, T>,
    a: Side<'a>,
    b: Side<'a>,
    buffers: Buffers<'a, T>,
    tables: &'a mut Tables,
    /// The block that `buffers.packed_b` holds, perhaps from an earlier job of this product.
    kept_b: &'a mut Option<Block>,
    /// In words.
    sums_pitch: usize,
    configuration: Configuration,
}

/// A row-major matrix in `buffer`, whose rows are `pitch` words apart.
fn grid_of_rows<T>(buffer: &mut [T], rows: usize, words: usize, pitch: usize) -> Grid {
    assert!(rows.next_multiple_of(TILE_ROWS) * pitch <= buffer.len(), "the buffer holds the largest block");
    Grid::of_rows(buffer.as_mut_ptr(), rows, words, (pitch * WORD_BYTES) as i64)
}

impl<T: Word> Worker<'_, T> {
    /// Packs the job's rows of A, for one block of K.
    unsafe fn pack_a(&mut self, depth: &Range<usize>) -> Grid {
        let Self { context: Context { kernel, .. }, job, a, .. } = *self;
        let block = Block { width: job.rows.clone(), depth: depth.clone(), batch: job.batch };
        let source = Source::new(a.operand, a.axes, block, self.tables);
        let buffer = &mut *self.buffers.packed_a;
        let (rows, words) = (job.rows.len(), padded_steps::<T>(depth.len()));
        // SAFETY: the caller's promise. Packing has shown that the buffer has the tiles.
        unsafe {
            if a.axes.depth.has_vector_runs() {
                (kernel.pack_rows)(&source, buffer, pitch_for(words));
                return grid_of_rows(buffer, rows, words, pitch_for(words));
            }
            (kernel.pack_transposed_tiles)(&source, buffer, words);
            let tiles = Grid::of_compact_tiles(buffer.as_mut_ptr(), rows, words);
            (kernel.transpose_tiles)(Transpose { from: tiles, rows, words, to: None });
            tiles
        }
    }

    /// The block in micro-panels. It is packed now, unless it is prepacked or the thread has kept it.
    unsafe fn block_of_b(&mut self, depth: &Range<usize>, columns: &Range<usize>) -> Panels {
        let Self { context: Context { kernel, .. }, job, b, .. } = *self;
        let steps = padded_steps::<T>(depth.len());
        let panels = |origin: *const T, step_stride: i64, panel_stride: i64| Panels {
            first: Grid::of_rows(origin, steps, QUAD_SIDE, step_stride * WORD_BYTES as i64),
            stride: panel_stride as isize * WORD_BYTES as isize,
        };
        if b.operand.prepacked == Some(Prepacked::AmxBytes) {
            let offset = b.axes.depth.offset(padded_steps::<T>(depth.start)) + b.axes.width.offset(columns.start);
            let panel_stride = b.axes.width.outer_leaves().first().map_or(0, |panels| panels.stride);
            return panels(b.operand.address(offset), b.axes.depth.offset(1), panel_stride);
        }
        // One matrix of B may serve the whole batch.
        let batch = if b.operand.batch.offset(job.batch) == 0 { 0 } else { job.batch };
        let block = Block { width: columns.clone(), depth: depth.clone(), batch };
        if self.kept_b.as_ref() != Some(&block) {
            let source = Source::new(b.operand, b.axes, block.clone(), self.tables);
            // SAFETY: the caller's promise.
            unsafe { (kernel.pack_panels)(&source, self.buffers.packed_b, steps) };
            *self.kept_b = Some(block);
        }
        let layout = panel_layout(layout!(32), columns.len(), steps);
        panels(self.buffers.packed_b.as_ptr(), layout.at((0, 1, 0)), layout.at((0, 0, 1)))
    }

    /// Multiplies up to a quad's rows of A by the block of B, and after the last block of K stores them in C.
    ///
    /// The buffer of sums is a sequence of strips, and this strip has the one with the number `place_of_sums`.
    unsafe fn multiply_strip(&mut self, block: &BlockProduct, rows: Range<usize>, place_of_sums: usize) {
        let Context { kernel, plan, .. } = self.context;
        let slabs = block.depth.len().div_ceil(slab_len::<T>());
        let is_complete = block.depth.end == self.a.axes.depth.size;
        // Read in place, a short last strip starts early enough to have whole tiles. Its first rows are then computed in vain.
        let top = if plan.packs_a { rows.start } else { rows.end - rows.len().next_multiple_of(TILE_ROWS) };
        let sums = &mut self.buffers.sums[place_of_sums * QUAD_SIDE * self.sums_pitch..];
        let strip = Strip {
            inputs: kernel.inputs,
            rows: rows.start - top..rows.end - top,
            columns: block.columns.len(),
            slabs,
            slabs_per_piece: if block.columns.len() > QUAD_SIDE {
                equal_part(slabs, plan.slabs_per_piece, 1)
            } else {
                slabs
            },
            sums: grid_of_rows(sums, QUAD_SIDE, block.columns.len(), self.sums_pitch),
            // SAFETY: the caller's promise. An A that is read in place has at least as many rows as a quad.
            a: unsafe { self.strip_of_a(block, top..rows.end) },
            b: block.b,
            resumes: block.depth.start > 0,
            c: self.plain_c(top, block.columns.start).filter(|_| is_complete),
            spare_quad: grid_of_rows(self.buffers.spare, QUAD_SIDE, QUAD_SIDE, QUAD_SIDE),
        };
        // SAFETY: the caller's promise. Each grid is one of the thread's buffers, or a part of A or B that has whole tiles.
        unsafe {
            (kernel.multiply)(&strip);
            if is_complete && strip.c.is_none() {
                self.finish(&strip, rows, block.columns.clone());
            }
        }
    }

    /// Where the tiles of these rows are loaded from. There are 16 or 32 rows, unless A is packed.
    unsafe fn strip_of_a(&mut self, block: &BlockProduct, rows: Range<usize>) -> StripOfA {
        let Self { context: Context { kernel, plan, .. }, job, a, .. } = *self;
        let with_next = |tiles: Grid| {
            let next = tiles.starting_at(QUAD_SIDE / TILE_ROWS, 0);
            StripOfA { tiles, ragged_slab: None, copy: None, next: (rows.end < job.rows.end).then_some(next) }
        };
        if let Some(packed) = block.packed_a {
            return with_next(packed.starting_at((rows.start - job.rows.start) / TILE_ROWS, 0));
        }
        let corner = if plan.is_exchanged {
            job.at(block.depth.start, rows.start)
        } else {
            job.at(rows.start, block.depth.start)
        };
        let origin = a.operand.element(corner);
        let pitch = a.pitch().expect("the plan reads A in place");
        let mut strip = with_next(Grid::of_rows(origin, QUAD_SIDE, padded_steps::<T>(block.depth.len()), pitch));

        let ragged_len = block.depth.len() % slab_len::<T>();
        if ragged_len > 0 {
            let ragged = Block { width: rows, depth: block.depth.end - ragged_len..block.depth.end, batch: job.batch };
            let source = Source::new(a.operand, a.axes, ragged, self.tables);
            // SAFETY: the caller's promise.
            unsafe { (kernel.pack_rows)(&source, self.buffers.ragged_slab, TILE_WORDS) };
            strip.ragged_slab = Some(Grid::of_compact_tiles(self.buffers.ragged_slab.as_ptr(), QUAD_SIDE, TILE_WORDS));
        }
        if block.columns.len() > MOST_PANELS_WITHOUT_COPY * QUAD_SIDE
            && !is_quick_to_reload(origin, pitch, plan.slabs_per_piece)
        {
            let words = plan.slabs_per_piece * TILE_WORDS;
            strip.copy = Some(Grid::of_compact_tiles(self.buffers.packed_a.as_mut_ptr(), QUAD_SIDE, words));
        }
        strip
    }

    /// C from this element on, if the accumulators can go there as they are.
    fn plain_c(&self, row: usize, column: usize) -> Option<PlainC> {
        let Context { problem, plan, .. } = self.context;
        let is_plain = !problem.has_epilogue() && problem.epilogue.alpha == T::ONE && problem.epilogue.beta == T::ZERO;
        (is_plain && !plan.is_exchanged).then(|| PlainC::new(&problem.c, self.job.at(row, column)))?
    }

    /// Applies the epilogue to the sums of a strip, which are those of `rows` and `columns`.
    unsafe fn finish(&mut self, strip: &Strip, rows: Range<usize>, columns: Range<usize>) {
        let Context { problem, kernel, plan } = self.context;
        let accumulators = |origin: *mut u8, pitch: usize, rows: Range<usize>, columns: Range<usize>| Accumulators::<T> {
            origin: origin.cast(),
            layout: matrix(rows.len(), columns.len(), Strides::row_major(pitch as i64)),
            rows: rows.len(),
            columns: columns.len(),
            corner: self.job.at(rows.start, columns.start),
        };
        // SAFETY: the caller's promise. The accumulators are in the thread's buffers, and stand for the job's part of C.
        unsafe {
            let all = if plan.is_exchanged {
                let to = grid_of_rows(self.buffers.spare, columns.len(), QUAD_SIDE, QUAD_SIDE);
                (kernel.transpose_tiles)(Transpose {
                    from: strip.sums,
                    rows: strip.rows.end,
                    words: columns.len(),
                    to: Some(to),
                });
                accumulators(to.row(0).add(strip.rows.start * WORD_BYTES), QUAD_SIDE, columns, rows)
            } else {
                accumulators(strip.sums.row(strip.rows.start), self.sums_pitch, rows, columns)
            };
            if problem.epilogue.alpha != T::ONE {
                (0..all.rows).for_each(|row| (kernel.scale)(&mut *all.row(row), problem.epilogue.alpha));
            }
            match self.sink {
                Some(sink) => sink(&all),
                None => (kernel.finish)(problem, &all, true),
            }
        }
        // The user's closure may have used the tiles.
        if problem.extras.map.is_some() || self.sink.is_some() {
            self.configuration.renew();
        }
    }
}

/// Whether a piece of A is loaded from L1 as fast as a copy of it would be. Each row of a tile must be one cache line, and the
/// rows must not crowd into a few of the cache's sets.
fn is_quick_to_reload(origin: *const u8, pitch: i64, slabs_per_piece: usize) -> bool {
    const CROWDING_PITCH: u64 = 512;
    let pitch = pitch.unsigned_abs();
    let is_aligned = origin.addr().is_multiple_of(CACHE_LINE) && pitch.is_multiple_of(CACHE_LINE as u64);
    is_aligned && (pitch <= (slabs_per_piece * SLAB_BYTES) as u64 || !pitch.is_multiple_of(CROWDING_PITCH))
}
