//! The five loops around the microkernel. Each cuts one dimension, so that what it reuses stays in a cache.
//!
//! They are BLIS's loops with A and B exchanged, since a vector runs along a row of C:
//!
//! | Loop | Over | Keeps | Where |
//! |---|---|---|---|
//! | 5 | MC rows | | the jobs of `jobs.rs` |
//! | 4 | KC of the depth | a block of A in L3 | [`multiply`] |
//! | 3 | NC columns | a block of B in L2 | [`multiply`] |
//! | 2 | MR rows | a strip of A in L1 | [`multiply_blocks`] |
//! | 1 | NR columns | a tile of C in registers | `microkernel/tile.rs` |

#![allow(unsafe_code)]

use super::Context;
use super::jobs::{BlockProduct, Job, JobSize};
use super::lookahead::Lookahead;
use super::prepare::{BlockOfA, BlockOfB};
use super::route::Sink;
use super::scratch::{BufferLengths, Scratch, Workspace};
use super::triangle::{finish_for, multiply_in_triangle, rows_in_triangle};
use crate::cpu::microkernel::prefetch::Prefetcher;
use crate::cpu::microkernel::strip::Strip;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::matrix::{Strides, matrix};
use crate::cpu::operands::number::Number;
use crate::cpu::plan::{FormOfA, FormOfB, Output};
use crate::factors::Factors;

/// Computes one job.
///
/// # Safety
///
/// See [`Context`]. The job is one of the product's, and no other thread uses its part of C. `lengths` are the
/// product's, and `scratch` has reserved them.
pub(super) unsafe fn multiply<T: Number>(
    context: &Context<'_, T>,
    job: &Job,
    lengths: BufferLengths,
    scratch: &mut Scratch,
    sink: Sink<'_, T>,
) {
    let tile = JobSize { rows: context.kernel.mr, columns: context.kernel.nr };
    let Some(job) = &job.within(context.problem.c.triangle, tile) else { return };
    let workspace = &mut scratch.workspace(lengths);
    let blocks_of_columns = Blocks::new(&job.columns, context.plan.blocks.nc);
    // Loop 4.
    for depth in Blocks::new(&(0..context.problem.sizes().k), context.plan.blocks.kc).iter() {
        // SAFETY: the caller's promise, and the blocks lie in the job.
        unsafe {
            let a = BlockOfA::new(context, job, &depth, workspace);
            // Loop 3.
            for columns in blocks_of_columns.iter() {
                let block = BlockProduct { job, depth: depth.clone(), columns };
                let mut b = BlockOfB::new(context, &block, workspace);
                multiply_blocks(context, &block, &a, &mut b, workspace, sink);
            }
        }
    }
}

/// Multiplies a block of A by a block of B. After the last block of K, it applies the epilogue to each strip.
///
/// # Safety
///
/// See [`multiply`]. `a` and `b` were made for `block`.
#[inline]
unsafe fn multiply_blocks<T: Number>(
    context: &Context<'_, T>,
    block: &BlockProduct<'_>,
    a: &BlockOfA<T>,
    b: &mut BlockOfB<T>,
    workspace: &mut Workspace<'_, T>,
    sink: Sink<'_, T>,
) {
    let Context { problem, kernel, plan, .. } = context;
    let is_buffered = plan.output != Output::Direct;
    let finishes = block.depth.end == problem.sizes().k && (is_buffered || problem.has_epilogue());
    let all = accumulators_of(context, block, workspace);
    let beta = match block.depth.start {
        // The epilogue adds the old C to a buffer.
        0 if is_buffered => T::ZERO,
        0 => problem.epilogue.beta,
        _ => T::ONE,
    };
    let mut strip = Strip {
        a: a.strip_at(0),
        a_layout: a.layout,
        b: b.panels,
        c: all.origin,
        c_layout: all.layout,
        rows: all.rows,
        columns: all.columns,
        steps: kernel.steps(block.depth.len()),
        factors: Factors { alpha: problem.epilogue.alpha, beta },
        conjugates: problem.conjugates(),
    };
    // SAFETY: the caller's promise. Only a kernel of bytes has a zero point, and it has all of B in words.
    let correction = unsafe { zero_point_correction(context, &strip, workspace.correction) };
    let mut lookahead = Lookahead::new(context, block, a);
    let one_strip = if plan.b == FormOfB::Dots { all.rows } else { kernel.mr };

    // One call takes several strips, unless each has its own micro-panel, buffer, prefetches or columns.
    let triangle = problem.c.triangle;
    let rows_per_call = if plan.a == FormOfA::PackedPanels
        || plan.output == Output::StripBuffer
        || lookahead.is_by_strip()
        || triangle.is_some()
    {
        one_strip
    } else if finishes || correction.is_some() {
        (context.budgets.awaiting_epilogue() / (one_strip * all.columns * size_of::<T>())).max(1) * one_strip
    } else {
        all.rows
    };
    let finish = finish_for(problem, kernel);
    let needed = match triangle {
        Some(triangle) => rows_in_triangle(triangle, &all, one_strip),
        None => 0..all.rows,
    };
    let first_end = needed.end.min(needed.start + if b.needs_single_strip() { one_strip } else { rows_per_call });
    let later_rows = (first_end < needed.end).then(|| Blocks::new(&(first_end..needed.end), rows_per_call).iter());
    let calls = std::iter::once(needed.start..first_end).chain(later_rows.into_iter().flatten());

    // Loop 2.
    for (number, rows) in (needed.start / one_strip..).zip(calls) {
        lookahead.start_strip(number, a.strip_at(if rows.end < needed.end { rows.end } else { 0 }).cast());
        let mut accumulators = all.only_rows(rows.clone());
        if plan.output == Output::StripBuffer {
            accumulators.origin = all.origin;
        }
        strip.a = a.strip_at(rows.start);
        strip.b = b.panels;
        strip.c = accumulators.origin;
        strip.rows = rows.len();
        // SAFETY: the strip lies in the blocks, and its accumulators in the job's part of C or in the job's buffer.
        unsafe {
            match triangle {
                // A B that is not yet words is read, and perhaps packed, for all its columns.
                Some(triangle) if !b.needs_single_strip() => {
                    accumulators =
                        multiply_in_triangle(kernel, triangle, &strip, &accumulators, &mut lookahead.prefetcher);
                }
                _ => b.multiply(kernel, &strip, &mut lookahead.prefetcher),
            }
            if let Some(correction) = correction {
                let correction = &correction[accumulators.corner.column - all.corner.column..];
                (0..accumulators.rows).for_each(|row| (kernel.add_row)(&mut *accumulators.row(row), correction));
            }
            match sink {
                _ if !finishes => {}
                Some(sink) => sink(&accumulators),
                None => finish(problem, &accumulators, is_buffered),
            }
        }
    }
}

/// Where the tiles accumulate the job's rows for the columns of a block. A [`Output::StripBuffer`] has only the rows of
/// one strip, so every strip must start at its origin.
#[inline]
fn accumulators_of<T>(
    Context { problem, plan, .. }: &Context<'_, T>,
    BlockProduct { job, columns, .. }: &BlockProduct<'_>,
    workspace: &mut Workspace<'_, T>,
) -> Accumulators<T> {
    let corner = job.at(job.rows.start, columns.start);
    let buffer = workspace.accumulators.as_mut_ptr();
    let (origin, pitch) = match plan.output {
        Output::Direct => (problem.c.element(corner).cast(), problem.c.rows.first.stride),
        Output::StripBuffer => (buffer, columns.len() as i64),
        Output::JobBuffer => (buffer.wrapping_add(columns.start - job.columns.start), job.columns.len() as i64),
    };
    let layout = matrix(job.rows.len(), columns.len(), Strides::row_major(pitch));
    Accumulators { origin, layout, rows: job.rows.len(), columns: columns.len(), corner }
}

/// What must be added to each row of the block's result, if packing shifts A by a zero point `z`.
///
/// The tiles then compute `alpha * (A + z) * B`. The correction, `-alpha * z * B`, is a product with one row.
///
/// # Safety
///
/// See [`Context`]. If the kernel has a zero point, the strip's B is readable words, and `buffer` has room for its
/// columns.
#[inline]
unsafe fn zero_point_correction<'a, T: Number>(
    Context { kernel, .. }: &Context<'_, T>,
    strip: &Strip<T>,
    buffer: &'a mut [T],
) -> Option<&'a [T]> {
    let row = Strip {
        a: kernel.a.zero_point.as_ref()?,
        a_layout: matrix(1, strip.steps, Strides { row: 0, column: 0 }),
        c: buffer.as_mut_ptr(),
        rows: 1,
        factors: Factors { alpha: strip.factors.alpha.times(T::from_f64(-1.0)), beta: T::ZERO },
        ..*strip
    };
    // SAFETY: the caller's promise. This A is one word, repeated.
    unsafe { (kernel.multiply)(&row, &mut { Prefetcher::IDLE }) };
    Some(buffer)
}
