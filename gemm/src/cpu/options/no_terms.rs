//! The route of a product with no terms: K or alpha is 0.

use layout_kernel::cpu::OutOfMemory;
use layout_kernel::simd::raw::Scalar;

use crate::cpu::driver::jobs::{Job, JobSize};
use crate::cpu::driver::route::{Cut, Route, Sink};
use crate::cpu::driver::scratch::Scratch;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::problem::Problem;

/// The elements of a row that go to the sink together.
const ROW_LEN: usize = 256;
const JOB_ROWS: usize = 16;

/// It gives zeros to the sink, and reads neither A nor B.
pub(super) struct Zeros;

impl<T: Scalar> Route<T> for Zeros {
    fn cut(&self) -> Cut {
        let size = JobSize { rows: JOB_ROWS, columns: ROW_LEN };
        Cut { size, unit: JobSize { rows: 1, columns: 1 }, goes_across_first: true, folds_batch: false }
    }

    fn reserve(&self, _: &Problem<'_, T>, _: JobSize, _: &mut Scratch) -> Result<(), OutOfMemory> {
        Ok(())
    }

    unsafe fn multiply(&self, _: &Problem<'_, T>, job: &Job, _: JobSize, _: &mut Scratch, sink: Sink<'_, T>) {
        let sink = sink.expect("a product with no terms has a sink");
        for columns in Blocks::new(&job.columns, ROW_LEN).iter() {
            for row in job.rows.clone() {
                let mut zeros = [T::ZERO; ROW_LEN];
                sink(&Accumulators::of_row(&mut zeros[..columns.len()], job.at(row, columns.start)));
            }
        }
    }
}
