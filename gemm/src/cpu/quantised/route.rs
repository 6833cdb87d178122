//! Quantised weights as a [`Route`].

use layout_kernel::cpu::OutOfMemory;

use super::format::PANEL_WIDTH;
use super::jobs::{Context, Jobs};
use super::kernel::Kernel;
use super::tile::TILE_ROWS;
use super::{Quantised, finish_of};
use crate::cpu::Cpu;
use crate::cpu::driver::jobs::{Job, JobSize};
use crate::cpu::driver::route::{Cut, Request, Route, Sink};
use crate::cpu::driver::scratch::Scratch;
use crate::cpu::kernels::epilogue::Finish;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::problem::Problem;

/// A job of a gated product has up to this many micro-panels of gates. Its values may straddle one more.
const MOST_GATED_PANELS: usize = 16;
/// It has fewer, if that leaves each thread this many jobs.
const JOBS_PER_THREAD: usize = 4;

pub(crate) struct QuantisedRoute {
    kernel: Kernel,
    finish: Finish<f32>,
    /// Those of the sample.
    jobs: Jobs,
    size: JobSize,
}

impl QuantisedRoute {
    /// # Safety
    ///
    /// As for [`solve`](super::solve).
    pub(crate) unsafe fn new(
        cpu: &Cpu,
        Request { problem, sample, threads, is_gated, .. }: Request<'_, '_, f32>,
    ) -> Self {
        // SAFETY: the caller's promise.
        let weights = unsafe { Quantised::of_operand(&problem.b) };
        let kernel = Kernel::choose(cpu.isa, weights.quantisation().bits, weights.rounding_of_a);
        let jobs = Jobs::new(sample.sizes(), kernel.record, cpu.caches, threads);
        let panels = if is_gated { (jobs.len() / (JOBS_PER_THREAD * threads)).clamp(1, MOST_GATED_PANELS) } else { 1 };
        Self {
            kernel,
            finish: finish_of(cpu),
            jobs,
            size: JobSize { rows: jobs.height(), columns: panels * PANEL_WIDTH },
        }
    }
}

impl Route<f32> for QuantisedRoute {
    fn cut(&self) -> Cut {
        let unit = JobSize { rows: TILE_ROWS, columns: PANEL_WIDTH };
        Cut { size: self.size, unit, goes_across_first: true, folds_batch: true }
    }

    fn reserve(&self, problem: &Problem<'_, f32>, _: JobSize, scratch: &mut Scratch) -> Result<(), OutOfMemory> {
        self.jobs.reserve(self.kernel.record, &problem.a, scratch)
    }

    unsafe fn multiply(
        &self,
        problem: &Problem<'_, f32>,
        job: &Job,
        _: JobSize,
        scratch: &mut Scratch,
        sink: Sink<'_, f32>,
    ) {
        // SAFETY: the caller's promise, and that of `new`.
        let context = unsafe { Context::new(problem, self.kernel, self.finish, self.jobs) };
        let top = job.batch * problem.sizes().m;
        for columns in Blocks::new(&job.columns, PANEL_WIDTH).iter() {
            // SAFETY: the caller's promise, by which the job starts on a micro-panel.
            unsafe { context.multiply(top + job.rows.start..top + job.rows.end, columns, scratch, sink) };
        }
    }
}
