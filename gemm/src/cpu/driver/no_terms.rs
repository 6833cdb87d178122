//! A product with no terms: K or alpha is 0.

#![allow(unsafe_code)]

use layout_kernel::cpu::{OutOfMemory, ThreadScratch};

use super::scratch::Scratch;
use crate::cpu::kernels::Kernel;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::matrix::Position;
use crate::cpu::operands::number::Number;
use crate::cpu::operands::problem::Problem;
use crate::problem::Sizes;

/// The elements of a row of C that go through the epilogue together.
const BUFFER_LEN: usize = 1024;

/// `C = epilogue(beta * C)`, by running the epilogue on buffered accumulators that are zero. A and B are not read.
///
/// # Safety
///
/// See [`Problem`]. The CPU must have the kernel's instruction set.
pub(super) unsafe fn apply_epilogue<T: Number>(
    problem: &mut Problem<'_, T>,
    kernel: &Kernel<T>,
) -> Result<(), OutOfMemory> {
    if problem.epilogue.beta == T::ONE && !problem.has_epilogue() {
        return Ok(());
    }
    // The epilogue runs along rows.
    if problem.c.rows.first.stride == 1 {
        problem.transpose();
    }
    // Added to a negative zero, `beta * C` keeps its sign even where it is zero itself.
    let zero = if problem.epilogue.beta == T::ZERO { T::ZERO } else { T::from_f64(-0.0) };
    let Sizes { m, n, batch, .. } = problem.sizes();
    Scratch::with(|scratch| {
        scratch.buffers.reserve::<T, 1>([BUFFER_LEN])?;
        let [buffer] = T::buffers_in(&mut scratch.buffers, [BUFFER_LEN]);
        for (batch, row) in (0..batch).flat_map(|batch| (0..m).map(move |row| (batch, row))) {
            for columns in Blocks::new(&(0..n), BUFFER_LEN).iter() {
                let values = &mut buffer[..columns.len()];
                values.fill(zero);
                let accumulators = Accumulators::of_row(values, Position { row, column: columns.start, batch });
                // SAFETY: the caller's promise, and the accumulators stand for elements of C.
                unsafe { (kernel.finish)(problem, &accumulators, true) };
            }
        }
        Ok(())
    })
}
