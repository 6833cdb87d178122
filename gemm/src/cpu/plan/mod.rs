//! How a product is cut into cache blocks, and which operands are packed.
//!
//! BLIS has fixed block sizes and always packs. Here both follow from the shape, the strides and the caches. A plan
//! never depends on addresses or on threads, because it fixes the order in which each element of C is summed.

pub(super) mod budgets;
pub(super) mod cost;
mod planner;
pub(super) mod small_bytes;

use super::kernels::{BlockSizes, Kernel};
use super::operands::number::Number;
use super::operands::problem::Problem;
use budgets::{BlockBudget, Budgets};
use cost::Method;
use planner::Planner;

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) a: FormOfA,
    pub(super) b: FormOfB,
    pub(super) output: Output,
    pub(super) blocks: BlockSizes,
    /// The most columns of a job, which takes them through all of K before the next job starts.
    pub(super) job_columns: usize,
}

/// How the tiles read a block of A.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FormOfA {
    InPlace,
    /// Packed as a compact row-major matrix.
    PackedRows,
    /// Packed in micro-panels of MR rows.
    PackedPanels,
}

/// How a block of B is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FormOfB {
    InPlace,
    /// Packed before the first strip.
    Packed,
    /// Read in place by the first strip, which meanwhile packs it for the others.
    PackedByFirstStrip,
    /// Read in place by a single strip, [a few rows at a time](super::microkernel::stream).
    Streamed,
    /// Read in place along K, by [dot products](super::microkernel::dots).
    Dots,
}

/// Where the tiles store their accumulators. They need a buffer if C has another type than the accumulators, or rows
/// that are not consecutive. The epilogue then moves the results to C.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Output {
    /// In C itself.
    Direct,
    /// In a buffer that each strip uses in turn. K is one block, so a strip is complete at once.
    StripBuffer,
    /// In a buffer for the whole job, to which each block of K adds.
    JobBuffer,
}

impl Plan {
    /// `method` is the one that was found for this problem, and its transpose has been applied.
    pub(super) fn new<T: Number>(
        problem: &Problem<'_, T>,
        kernel: &Kernel<T>,
        budgets: Budgets,
        method: Method,
    ) -> Self {
        Planner::new(problem, kernel, budgets, method).plan()
    }
}

/// The block sizes of a large product.
pub(super) fn large_blocks<T: Number>(kernel: &Kernel<T>, budgets: Budgets) -> BlockSizes {
    let BlockBudget { steps, bytes } = budgets.block_of_b::<T>(true);
    let fitting = |bytes: usize, unit: usize| (bytes / (steps * size_of::<T>()) / unit).max(1) * unit;
    BlockSizes {
        mc: fitting(budgets.resident_in_l3(), kernel.mr),
        nc: fitting(bytes, kernel.nr),
        kc: steps * kernel.word_len,
    }
}

/// Cuts `total` into the fewest equal parts of at most `limit`, and returns their size, rounded up to a multiple of
/// `unit`. Equal parts avoid a last block that is too small to be efficient.
pub(super) fn equal_part(total: usize, limit: usize, unit: usize) -> usize {
    let part = if total <= limit { total } else { total.div_ceil(total.div_ceil((limit - limit % unit).max(unit))) };
    part.max(1).next_multiple_of(unit)
}
