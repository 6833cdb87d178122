//! The loops around the register tiles. Each cuts one dimension so that what it reuses stays in a cache.
//!
//! Loop 5, over MC rows, is the jobs of `jobs.rs`. Loop 1, over NR columns, is in `microkernel/tile.rs`.

#![allow(unsafe_code)]

use std::ops::Range;

use layout_kernel::cpu::{Caches, OutOfMemory};
use layout_types::prelude::*;

use super::jobs::Job;
use super::lookahead::{Lookahead, Place};
use super::scratch::Scratch;
use crate::cpu::kernels::Kernel;
use crate::cpu::kernels::choice::Accumulator;
use crate::cpu::microkernel::dots;
use crate::cpu::microkernel::prefetch::Ahead;
use crate::cpu::microkernel::strip::{KeepStrip, MultiplyCached, Panels, Strip};
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::problem::{Problem, matrix};
use crate::cpu::operands::rows::Sums;
use crate::cpu::pack::offsets::Table;
use crate::cpu::pack::pack_block;
use crate::cpu::plan::{FormOfA, FormOfB, Plan, panel_strides};
use crate::product::Matrix;

/// The layouts that tiles read and write through. They are those of the largest blocks, and serve all of them.
struct Layouts {
    /// (row, step) within a strip.
    a: Matrix,
    /// B where it lies, if tiles read it there.
    b: Option<Matrix>,
    /// B in its buffer.
    packed_b: Matrix,
    /// C, or the staged sums.
    c: Matrix,
}

impl Layouts {
    /// For blocks that are so many words deep, in a job of so many rows and columns.
    fn new<T>(
        problem: &Problem<'_, T>,
        kernel: &Kernel<T>,
        plan: &Plan,
        words: usize,
        [rows, columns]: [usize; 2],
    ) -> Self {
        let (Problem { a, b, c, .. }, [mr, nr]) = (problem, kernel.tile);
        let width = plan.blocks[1].min(columns);
        let a_strides = match plan.a {
            FormOfA::InPlace => a.strides().expect("the plan found A flat"),
            FormOfA::Lines => [words as i64, 1],
            FormOfA::Panels => [1, mr as i64],
        };
        let b_strides = match plan.b {
            FormOfB::Packed => None,
            FormOfB::Dots => b.strides(),
            _ => panel_strides(b, nr),
        };
        let c_pitch = match plan.is_staged {
            false => c.rows.first.stride,
            true if plan.blocks[2] < a.columns.size => columns as i64,
            true => width as i64,
        };
        Self {
            a: matrix([rows, words], a_strides),
            b: b_strides.map(|strides| matrix([words, width], strides)),
            packed_b: matrix([words, width], [nr as i64, words as i64]),
            c: matrix([rows, width], [c_pitch, 1]),
        }
    }
}

/// A block of B as tiles read it.
struct BlockOfB<T> {
    /// How the first strip reads it where it lies, and how many of its columns.
    first: Option<(Reader<T>, Panels, usize)>,
    /// The columns that `first` leaves, in words.
    edge: Panels,
    /// All of it in words, for the other strips.
    words: Panels,
}

#[derive(Clone, Copy)]
enum Reader<T> {
    Once(MultiplyCached<T>),
    /// And whether B is too large for L2.
    Dots(dots::Dots<T>, bool),
    /// It packs what it reads.
    Keeping(KeepStrip<T>),
}

/// One job, and its scratch memory. Each method needs the promises that [`multiply`] does.
struct Loops<'a, T: 'static> {
    problem: &'a Problem<'a, T>,
    kernel: &'a Kernel<T>,
    plan: &'a Plan,
    caches: &'a Caches,
    job: Job,
    a_buffer: &'a mut [T],
    b_buffer: &'a mut [T],
    /// The staged sums: the whole job's if K has several blocks, and otherwise one strip's.
    sums: &'a mut [T],
    /// What the words that A's zeros are packed into add to each column.
    excess: &'a mut [T],
    tables: &'a mut [Table; 2],
}

/// The scratch memory that any job of a product needs.
pub(crate) struct Needs {
    /// The lengths of the buffers of [`Loops`], in their order there.
    buffers: [usize; 4],
}

impl Needs {
    /// For jobs of up to so many rows and columns.
    pub(crate) fn new<T>(
        problem: &Problem<'_, T>,
        kernel: &Kernel<T>,
        plan: &Plan,
        [rows, columns]: [usize; 2],
    ) -> Self {
        let [mr, nr] = kernel.tile;
        let [mc, nc, kc] = plan.blocks;
        let words = kernel.words(kc);
        let a = if plan.a == FormOfA::InPlace { 0 } else { mc * words };
        let b = match plan.b {
            FormOfB::Kept | FormOfB::Packed => nc * words,
            FormOfB::InPlace | FormOfB::Streamed if !kernel.b.is_words => nr * words,
            _ => 0,
        };
        let sums = match plan.is_staged {
            true if kc < problem.a.columns.size => rows * columns,
            true => mr.max(dots::MAX_ROWS) * nc,
            false => 0,
        };
        let excess = if kernel.a.zero.is_some() { nc } else { 0 };
        Self { buffers: [a, b, sums, excess] }
    }

    /// After this, the thread's jobs allocate nothing.
    #[inline]
    pub(crate) fn reserve<T>(
        &self,
        problem: &Problem<'_, T>,
        kernel: &Kernel<T>,
        plan: &Plan,
        scratch: &mut Scratch,
    ) -> Result<(), OutOfMemory> {
        let [mc, nc, kc] = plan.blocks;
        // Of a B that is read where it lies, only a ragged last panel is packed.
        let packed_columns = if plan.b == FormOfB::Packed { nc } else { kernel.tile[1] };
        let [widths, depths] = &mut scratch.tables;
        widths.reserve(&problem.a.rows, mc)?;
        widths.reserve(&problem.b.columns, packed_columns)?;
        depths.reserve(&problem.a.columns, kc)?;
        depths.reserve(&problem.b.rows, kc)?;
        scratch.buffers.reserve::<T, 4>(self.buffers)
    }
}

/// Computes one job.
///
/// # Safety
///
/// See [`Problem`]. The CPU must have the kernel's instruction set, the plan and the needs must be those of this problem
/// and kernel, and no other thread may use the job's part of C.
pub(crate) unsafe fn multiply<T: Accumulator>(
    problem: &Problem<'_, T>,
    kernel: &Kernel<T>,
    plan: &Plan,
    caches: &Caches,
    job: Job,
    needs: &Needs,
    scratch: &mut Scratch,
) {
    let [_, nc, kc] = plan.blocks;
    let k = problem.a.columns.size;
    let (words, extents) = (kernel.words(kc), [job.rows.len(), job.columns.len()]);
    let [a_buffer, b_buffer, sums, excess] = scratch.buffers.split(needs.buffers);
    let tables = &mut scratch.tables;
    let (columns, mut layouts) = (Blocks::new(&job.columns, nc), Layouts::new(problem, kernel, plan, words, extents));
    let mut loops = Loops { problem, kernel, plan, caches, job, a_buffer, b_buffer, sums, excess, tables };

    // Loop 4: KC of the depth. The block of A stays in L3.
    for depth in Blocks::new(&(0..k), kc).iter() {
        if kernel.words(depth.len()) < words {
            layouts = Layouts::new(problem, kernel, plan, kernel.words(depth.len()), extents);
        }
        // SAFETY: the caller's promise, and the blocks lie in the job.
        unsafe {
            let a = loops.block_of_a(&depth);
            // Loop 3: NC columns. The block of B stays in L2.
            for columns in columns.iter() {
                let b = loops.block_of_b(&layouts, &depth, &columns);
                loops.multiply_blocks(&layouts, a, &b, &depth, &columns);
            }
        }
    }
}

impl<T: Accumulator> Loops<'_, T> {
    /// Where the block starts, packed if the plan says so.
    #[inline]
    unsafe fn block_of_a(&mut self, depth: &Range<usize>) -> *const T {
        let (a, Job { rows, batch, .. }) = (&self.problem.a, &self.job);
        let pack = match self.plan.a {
            FormOfA::InPlace => return a.element([rows.start, depth.start, *batch]).cast(),
            FormOfA::Lines => self.kernel.a.pack_lines,
            FormOfA::Panels => self.kernel.a.pack_panels,
        };
        // SAFETY: the block lies in A.
        unsafe { pack_block(pack, (a, *batch), [(&a.rows, rows), (&a.columns, depth)], self.tables, self.a_buffer) };
        self.a_buffer.as_ptr()
    }

    #[inline]
    unsafe fn block_of_b(&mut self, layouts: &Layouts, depth: &Range<usize>, columns: &Range<usize>) -> BlockOfB<T> {
        let (b, kernel, [mr, nr], all) = (&self.problem.b, self.kernel, self.kernel.tile, columns.len());
        let origin = self.problem.start_of_b(kernel, [depth.start, columns.start, self.job.batch]);
        let first = match (layouts.b.map(|layout| Panels { origin, layout }), kernel.b.in_place) {
            (None, _) => None,
            (Some(lying), Some(readers)) if self.plan.b != FormOfB::InPlace || !kernel.b.is_words => {
                // Only words are read up to a ragged edge. Of other types, that last panel is packed.
                let whole = all - all % nr;
                let readable = if kernel.b.is_words { all } else { whole };
                Some(match self.plan.b {
                    FormOfB::Dots => (Reader::Dots(readers.dots, b.bytes() > self.caches.l2), lying, all),
                    FormOfB::Streamed => (Reader::Once(readers.stream), lying, readable),
                    FormOfB::Kept if self.job.rows.len() > mr => {
                        (Reader::Keeping(readers.multiply_and_keep), lying, whole)
                    }
                    _ => (Reader::Once(readers.multiply), lying, readable),
                })
            }
            (Some(lying), _) => return BlockOfB { first: None, edge: lying, words: lying },
        };
        let (taken, kept) = match first {
            None => (0, 0),
            Some((Reader::Keeping(_), _, taken)) => (taken, taken),
            Some((_, _, taken)) => (taken, 0),
        };
        let edge = layouts.packed_b.at((0, kept)) as usize;
        if taken < all {
            let axes = [(&b.columns, &(columns.start + taken..columns.end)), (&b.rows, depth)];
            // SAFETY: the block lies in B.
            unsafe { pack_block(kernel.b.pack, (b, self.job.batch), axes, self.tables, &mut self.b_buffer[edge..]) };
        }
        let buffer = self.b_buffer.as_mut_ptr();
        let [edge, words] =
            [edge, 0].map(|start| Panels { origin: buffer.wrapping_add(start).cast(), layout: layouts.packed_b });
        BlockOfB { first, edge, words }
    }

    /// Loop 2: MR rows. Their strip of A stays in L1.
    #[inline]
    unsafe fn multiply_blocks(
        &mut self,
        layouts: &Layouts,
        a: *const T,
        b: &BlockOfB<T>,
        depth: &Range<usize>,
        columns: &Range<usize>,
    ) {
        let (problem, kernel, plan, job) = (self.problem, self.kernel, self.plan, &self.job);
        let (words, k, height) = (kernel.words(depth.len()), problem.a.columns.size, job.rows.len());
        let mr = if plan.b == FormOfB::Dots { height } else { kernel.tile[0] };
        // Staged sums that are complete after one block are finished at once, so every strip reuses the same rows.
        let (c, reuses_c) = match plan.is_staged {
            false => (problem.c.element([job.rows.start, columns.start, job.batch]).cast::<T>(), false),
            true if depth.len() < k => (self.sums.as_mut_ptr().wrapping_add(columns.start - job.columns.start), false),
            true => (self.sums.as_mut_ptr(), true),
        };
        let beta = match depth.start {
            0 if plan.is_staged => T::ZERO,
            0 => problem.epilogue.beta,
            _ => T::ONE,
        };
        let (a_layout, c_layout, alpha) = (layouts.a, layouts.c, problem.epilogue.alpha);
        let mut strip =
            Strip { a, a_layout, b: b.words, c, c_layout, rows: 0, columns: columns.len(), depth: words, alpha, beta };
        if let Some(zero) = &kernel.a.zero {
            let (a_layout, c) = (matrix([1, words], [0, 0]), self.excess.as_mut_ptr());
            let row =
                Strip { a: zero, a_layout, c, rows: 1, alpha: alpha.times(T::from_f64(-1.0)), beta: T::ZERO, ..strip };
            // SAFETY: A is one word, repeated. A kernel of bytes has all of B in words, and `excess` has NC elements.
            unsafe { (kernel.multiply)(&row, &mut { Ahead::NONE }) };
        }

        let mut look = Lookahead::new(&Place { problem, kernel, plan, caches: self.caches, job, depth, columns });
        let finishes = depth.end == k && (plan.is_staged || problem.has_epilogue());
        let a_pitch = if plan.a == FormOfA::Panels { words as isize } else { a_layout.at((1, 0)) as isize };
        let a_from = |row: usize| a.wrapping_offset(a_pitch.wrapping_mul(row as isize));
        // Strips are taken together, unless each has its own panel or its own fetching, or its sums would leave L1.
        let together = if look.is_by_strip() || plan.a == FormOfA::Panels || reuses_c {
            mr
        } else if finishes || kernel.a.zero.is_some() {
            (self.caches.l1 / 4 / (mr * columns.len() * size_of::<T>())).max(1) * mr
        } else {
            height
        };
        let lead = height.min(if b.first.is_some() { mr } else { together });
        let others = (lead < height).then(|| Blocks::new(&(lead..height), together).iter());

        for (number, rows) in std::iter::once(0..lead).chain(others.into_iter().flatten()).enumerate() {
            look.start_strip(number, a_from(if rows.end < height { rows.end } else { 0 }).cast());
            let c = if reuses_c { c } else { c.wrapping_offset(c_layout.at((rows.start, 0)) as isize) };
            (strip.a, strip.c, strip.rows) = (a_from(rows.start), c, rows.len());
            // SAFETY: the strip lies in the blocks, and in the job's part of C or in its staged sums.
            unsafe {
                match b.first {
                    Some(first) if number == 0 => b.multiply_first(kernel, first, &strip, &mut look.ahead),
                    _ => (kernel.multiply)(&strip, &mut look.ahead),
                }
                let start = [job.rows.start + rows.start, columns.start, job.batch];
                let sums = Sums { origin: c, layout: c_layout, rows: rows.len(), columns: columns.len(), start };
                if kernel.a.zero.is_some() {
                    (0..sums.rows).for_each(|row| (kernel.add)(&mut *sums.row(row), self.excess));
                }
                if finishes {
                    (kernel.finish)(problem, &sums, plan.is_staged);
                }
            }
        }
    }
}

impl<T: Accumulator> BlockOfB<T> {
    /// See [`Strip`].
    unsafe fn multiply_first(
        &self,
        kernel: &Kernel<T>,
        (reader, b, columns): (Reader<T>, Panels, usize),
        strip: &Strip<T>,
        ahead: &mut Ahead,
    ) {
        // SAFETY: the caller's promise, as the two parts share out the strip. The buffer has room for what is kept.
        unsafe {
            match (reader, &Strip { b, columns, ..*strip }) {
                _ if columns == 0 => {}
                (Reader::Once(multiply), part) => multiply(part),
                (Reader::Dots(multiply, is_far), part) => multiply(part, is_far),
                (Reader::Keeping(multiply), part) => multiply(part, self.words.origin.cast_mut().cast(), ahead),
            }
            if columns < strip.columns {
                let edge = Strip { b: self.edge, c: strip.c.add(columns), columns: strip.columns - columns, ..*strip };
                (kernel.multiply)(&edge, ahead);
            }
        }
    }
}
