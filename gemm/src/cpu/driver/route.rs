//! A planned way to multiply, whose jobs are chosen and shared out by the caller. Scales, gates and groups are built on it.

use std::cell::OnceCell;

use layout_kernel::cpu::{Caches, OutOfMemory};

use super::jobs::{Job, JobSize, job_size};
use super::scratch::{BufferLengths, Scratch};
use super::{Context, kernel_for, loops};
use crate::cpu::kernels::Kernel;
use crate::cpu::kernels::choice::Accumulator;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::problem::{InputTypes, Problem};
use crate::cpu::plan::budgets::Budgets;
use crate::cpu::plan::cost::Method;
use crate::cpu::plan::{Plan, small_bytes};

/// Takes the epilogue's place: it gets each strip's complete accumulators, in a buffer that it may change. A job has one
/// exactly if its problem [has a sink](crate::cpu::operands::problem::Extras::has_sink).
pub(crate) type Sink<'a, T> = Option<&'a dyn Fn(&Accumulators<T>)>;

/// What a route is planned for.
pub(crate) struct Request<'a, 'p, T> {
    /// No size is 0, and neither is alpha. Planning may transpose it.
    pub(crate) problem: &'a mut Problem<'p, T>,
    /// The problem with the sizes of the part that the jobs cover, such as a group's rows. Its elements are never read.
    ///
    /// An axis of size 1 counts as consecutive, so the sample has one only where the problem does.
    pub(crate) sample: Problem<'p, T>,
    /// The threads that should find work in that part.
    pub(crate) threads: usize,
    pub(crate) may_transpose: bool,
    /// Whether a thread's jobs alternate between the two halves of B.
    pub(crate) is_gated: bool,
    /// What [`small_bytes::cannot_saturate`] says of the problem and of its transpose. Routes share one scan of the bytes.
    pub(crate) has_small_bytes: &'a [OnceCell<bool>; 2],
}

impl<T> Request<'_, '_, T> {
    pub(crate) fn transpose(&mut self) {
        self.problem.transpose();
        self.sample.transpose();
    }
}

/// How a route wants C to be cut into jobs. Rows and columns are those of the problem as planning left it.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    pub(crate) size: JobSize,
    /// A smaller job is a multiple of this. Where B is nested or prepacked, a job starts at a multiple of these columns.
    pub(crate) unit: JobSize,
    /// Whether consecutive jobs should have the same rows. If not, they should have the same columns.
    pub(crate) goes_across_first: bool,
    /// Whether a job's rows may go on past those of its matrix, into the next matrices of the batch.
    pub(crate) folds_batch: bool,
}

/// Its methods take the problem of its [`Request`]. `largest` is at most the size of its [`Cut`], plus one unit of columns.
pub(crate) trait Route<T>: Sync {
    fn cut(&self) -> Cut;

    /// After this, the thread's jobs allocate nothing.
    fn reserve(&self, problem: &Problem<'_, T>, largest: JobSize, scratch: &mut Scratch) -> Result<(), OutOfMemory>;

    /// Computes one job.
    ///
    /// # Safety
    ///
    /// See [`Problem`]. The job lies in a part that has the sample's sizes, is cut as [`Cut`] says, and is no larger than
    /// `largest`, for which `scratch` is reserved. Without a sink, no other thread uses its part of C.
    unsafe fn multiply(
        &self,
        problem: &Problem<'_, T>,
        job: &Job,
        largest: JobSize,
        scratch: &mut Scratch,
        sink: Sink<'_, T>,
    );
}

/// The route of the vector kernels.
pub(crate) struct VectorRoute<T: 'static> {
    kernel: Kernel<T>,
    plan: Plan,
    budgets: Budgets,
    size: JobSize,
}

impl<T: Accumulator> VectorRoute<T> {
    /// # Safety
    ///
    /// As for [`solve`](super::solve).
    pub(crate) unsafe fn new(
        caches: Caches,
        mut request: Request<'_, '_, T>,
        choose: &dyn Fn(InputTypes, bool) -> Kernel<T>,
    ) -> Self {
        let choose = kernel_for(&request.sample, choose);
        let mut kernel = choose(request.sample.input_types());
        let method = Method::fastest(&request.sample, &kernel, request.may_transpose);
        if method.transposes {
            request.transpose();
            kernel = choose(request.sample.input_types());
        }
        let Request { problem, sample, threads, has_small_bytes, .. } = request;
        // SAFETY: the caller's promise, and only a kernel of bytes has another for small bytes.
        let cannot_saturate = || unsafe { small_bytes::cannot_saturate(problem) };
        let suits_small_bytes = || match problem.b.prepacked {
            Some(_) => cannot_saturate(),
            None => {
                small_bytes::is_worth_scanning(sample.sizes())
                    && *has_small_bytes[usize::from(problem.is_transposed)].get_or_init(cannot_saturate)
            }
        };
        if let Some(faster) = kernel.for_small_bytes.filter(|_| suits_small_bytes()) {
            kernel = faster(problem.input_types());
        }
        let budgets = Budgets::from(caches);
        let plan = Plan::new(&sample, &kernel, budgets, method);
        let size = job_size(&Context { problem: &sample, kernel: &kernel, plan, budgets }, threads);
        Self { kernel, plan, budgets, size }
    }

    fn context<'a>(&'a self, problem: &'a Problem<'a, T>) -> Context<'a, T> {
        Context { problem, kernel: &self.kernel, plan: self.plan, budgets: self.budgets }
    }
}

impl<T: Accumulator> Route<T> for VectorRoute<T> {
    fn cut(&self) -> Cut {
        let unit = JobSize { rows: self.kernel.mr, columns: self.kernel.nr };
        Cut { size: self.size, unit, goes_across_first: false, folds_batch: false }
    }

    fn reserve(&self, problem: &Problem<'_, T>, largest: JobSize, scratch: &mut Scratch) -> Result<(), OutOfMemory> {
        let context = self.context(problem);
        scratch.reserve(&context, BufferLengths::new(&context, largest))
    }

    unsafe fn multiply(
        &self,
        problem: &Problem<'_, T>,
        job: &Job,
        largest: JobSize,
        scratch: &mut Scratch,
        sink: Sink<'_, T>,
    ) {
        let context = self.context(problem);
        // SAFETY: the caller's promise. The plan depends on the strides, which the sample shares, and on sizes that the job
        // does not exceed.
        unsafe { loops::multiply(&context, job, BufferLengths::new(&context, largest), scratch, sink) }
    }
}
