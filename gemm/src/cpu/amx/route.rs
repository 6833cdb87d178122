//! The tiles as a [`Route`].

use layout_kernel::cpu::{Caches, OutOfMemory};
use layout_kernel::simd::raw::amx::QUAD_SIDE;

use super::kernel::{ChooseKernel, Kernel, Word};
use super::loops::{self, BufferLengths};
use super::plan::Plan;
use super::{Context, should_transpose};
use crate::cpu::driver::jobs::{Job, JobSize};
use crate::cpu::driver::route::{Cut, Request, Route, Sink};
use crate::cpu::driver::scratch::Scratch;
use crate::cpu::operands::problem::Problem;

pub(crate) struct AmxRoute<T: 'static> {
    kernel: Kernel<T>,
    plan: Plan,
    size: JobSize,
}

impl<T: Word> AmxRoute<T> {
    /// # Safety
    ///
    /// As for [`solve`](super::solve).
    pub(crate) unsafe fn new(caches: Caches, mut request: Request<'_, '_, T>, choose: ChooseKernel<T>) -> Self {
        if request.may_transpose && should_transpose(&request.sample) {
            request.transpose();
        }
        let Request { sample, threads, is_gated, .. } = request;
        let plan = Plan::new(&sample, caches);
        let size = plan.job_size(&sample, threads, !is_gated);
        Self { kernel: choose(plan.input_types(&sample)), plan, size }
    }

    /// Turns the sizes of the problem into those of the plan's sides, and back.
    fn exchanged(&self, JobSize { rows, columns }: JobSize) -> JobSize {
        if self.plan.is_exchanged { JobSize { rows: columns, columns: rows } } else { JobSize { rows, columns } }
    }

    fn context<'a>(&self, problem: &'a Problem<'a, T>, largest: JobSize) -> (Context<'a, T>, BufferLengths) {
        let context = Context { problem, kernel: self.kernel, plan: self.plan };
        let lengths = BufferLengths::new(&context, self.exchanged(largest));
        (context, lengths)
    }
}

impl<T: Word> Route<T> for AmxRoute<T> {
    fn cut(&self) -> Cut {
        Cut {
            size: self.exchanged(self.size),
            unit: JobSize { rows: QUAD_SIDE, columns: QUAD_SIDE },
            goes_across_first: self.plan.is_exchanged,
            folds_batch: false,
        }
    }

    fn reserve(&self, problem: &Problem<'_, T>, largest: JobSize, scratch: &mut Scratch) -> Result<(), OutOfMemory> {
        let (context, lengths) = self.context(problem, largest);
        lengths.reserve(&context, scratch)
    }

    unsafe fn multiply(
        &self,
        problem: &Problem<'_, T>,
        job: &Job,
        largest: JobSize,
        scratch: &mut Scratch,
        sink: Sink<'_, T>,
    ) {
        let (context, lengths) = self.context(problem, largest);
        let exchanged = job.transposed();
        let job = if self.plan.is_exchanged { &exchanged } else { job };
        // SAFETY: the caller's promise. The plan reads an operand in place only if the sample has a quad's rows of it.
        unsafe { loops::multiply(&context, job, lengths, scratch, sink) }
    }
}
