//! A product with no terms: K or alpha is 0.

#![allow(unsafe_code)]

use layout_kernel::cpu::{OutOfMemory, ThreadScratch};

use super::scratch::Scratch;
use crate::cpu::kernels::Kernel;
use crate::cpu::kernels::choice::Accumulator;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::problem::{Problem, matrix};
use crate::cpu::operands::rows::Sums;
use crate::problem::{ErasedMatrix, Shape};

/// `C = epilogue(beta * C)`, for a product with no terms. A and B are not read.
///
/// # Safety
///
/// See [`Problem`]. The CPU must have the kernel's instruction set.
pub(crate) unsafe fn without_product<T: Accumulator>(
    problem: &mut Problem<'_, T>,
    kernel: &Kernel<T>,
) -> Result<(), OutOfMemory> {
    const PIECE: usize = 1024;
    if problem.epilogue.beta == T::ONE && !problem.has_epilogue() {
        return Ok(());
    }
    if problem.c.rows.first.stride == 1 {
        problem.transpose();
    }
    // Adding to a negative zero keeps the sign of any other zero.
    let (zero, Shape { rows: m, columns: n, batch: count }) =
        (if problem.epilogue.beta == T::ZERO { T::ZERO } else { T::from_f64(-0.0) }, problem.c.shape());
    Scratch::with(|scratch| {
        scratch.buffers.reserve::<T, 1>([PIECE])?;
        let [buffer] = scratch.buffers.split::<T, 1>([PIECE]);
        let layout = matrix([1, PIECE], [0, 1]);
        for (batch, row) in (0..count).flat_map(|batch| (0..m).map(move |row| (batch, row))) {
            for columns in Blocks::new(&(0..n), PIECE).iter() {
                let values = &mut buffer[..columns.len()];
                values.fill(zero);
                let (origin, start) = (values.as_mut_ptr(), [row, columns.start, batch]);
                let sums = Sums { origin, layout, rows: 1, columns: columns.len(), start };
                // SAFETY: the caller's promise, and the elements lie in C.
                unsafe { (kernel.finish)(problem, &sums, true) };
            }
        }
        Ok(())
    })
}
