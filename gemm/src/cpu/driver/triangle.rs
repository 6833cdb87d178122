//! Skipping what lies outside a triangular C: whole tiles of a job, whole strips of a block, and whole vectors of a strip.
//!
//! What is left of the other side is computed, in a buffer. The epilogue does not store it.

#![allow(unsafe_code)]

use std::ops::Range;

use super::jobs::{Job, JobSize};
use crate::Triangle;
use crate::cpu::element::dtype_of;
use crate::cpu::kernels::Kernel;
use crate::cpu::kernels::epilogue::Finish;
use crate::cpu::microkernel::prefetch::Prefetcher;
use crate::cpu::microkernel::strip::Strip;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::number::Number;
use crate::cpu::operands::problem::Problem;

/// Moves the start of a part of `all` back to that of its tile. It is `None` if the part is empty.
#[inline]
fn from_whole_tile(all: &Range<usize>, part: Range<usize>, tile: usize) -> Option<Range<usize>> {
    (!part.is_empty()).then(|| part.start - (part.start - all.start) % tile..part.end)
}

impl Job {
    /// The job without the whole tiles that lie outside any triangle. It is `None` if they all do.
    #[inline]
    pub(super) fn within(&self, triangle: Option<Triangle>, tile: JobSize) -> Option<Self> {
        let Some(triangle) = triangle else { return Some(self.clone()) };
        let rows = from_whole_tile(&self.rows, triangle.rows_of(&self.rows, &self.columns), tile.rows)?;
        let columns = from_whole_tile(&self.columns, triangle.columns_of(&self.rows, &self.columns), tile.columns)?;
        Some(Self { rows, columns, batch: self.batch })
    }
}

/// The strips that have elements of the triangle, as rows of a block of a job that is [within](Job::within) it.
#[inline]
pub(super) fn rows_in_triangle<T>(triangle: Triangle, block: &Accumulators<T>, strip_rows: usize) -> Range<usize> {
    let all = block.rows_of_c();
    let rows = from_whole_tile(&all, triangle.rows_of(&all, &block.columns_of_c()), strip_rows);
    let Range { start, end } = rows.expect("each block of such a job has elements of the triangle");
    // A first strip that packs B must have MR rows, so the end is that of a whole strip. If the job's short last strip
    // is the first, the block has fewer columns than that has rows. It is then a ragged edge, which no tile packs.
    start - all.start..(end - all.start).next_multiple_of(strip_rows).min(all.len())
}

/// Multiplies the columns of a strip that have elements of the triangle, and returns their accumulators.
///
/// # Safety
///
/// See [`Strip`]. Its B is in words, it has an element of the triangle, and `accumulators` are its C.
#[inline]
pub(super) unsafe fn multiply_in_triangle<T: Number>(
    kernel: &Kernel<T>,
    triangle: Triangle,
    strip: &Strip<T>,
    accumulators: &Accumulators<T>,
    prefetcher: &mut Prefetcher,
) -> Accumulators<T> {
    let all = accumulators.columns_of_c();
    let needed = from_whole_tile(&all, triangle.columns_of(&accumulators.rows_of_c(), &all), kernel.lanes);
    let needed = needed.expect("the strip has an element of the triangle");
    let mut start = needed.start - all.start;
    // A tile is fastest on whole vectors.
    let end = (needed.end - all.start).next_multiple_of(kernel.lanes).min(all.len());
    // SAFETY: the caller's promise, and the two parts lie in the strip.
    unsafe {
        let skipped = start % kernel.nr;
        if skipped > 0 {
            let panel = start - skipped;
            start = end.min(panel + kernel.nr);
            (kernel.multiply)(&strip.columns_from::<T>(panel).within_first_panel(skipped..start - panel), prefetcher);
        }
        if start < end {
            (kernel.multiply)(&Strip { columns: end - start, ..strip.columns_from::<T>(start) }, prefetcher);
        }
    }
    accumulators.only_columns_of_c(needed)
}

/// The kernel's fastest epilogue for the problem.
#[inline]
pub(crate) fn finish_for<T: Number>(problem: &Problem<'_, T>, kernel: &Kernel<T>) -> Finish<T> {
    let c = &problem.c;
    let is_usual_triangle = c.triangle.is_some()
        && c.dtype == dtype_of::<T>()
        && c.strides_of_rectangle().is_some_and(|strides| strides.column == 1)
        && !problem.has_epilogue();
    kernel.store_triangle.filter(|_| is_usual_triangle).unwrap_or(kernel.finish)
}
