//! The choices that make a [`Plan`], in the order that [`Planner::plan`] takes them.
//!
//! The constants here were tuned by timing, as those of [`Budgets`] were.

use layout_kernel::Element as _;
use layout_kernel::cpu::Caches;

use super::budgets::{BlockBudget, Budgets};
use super::cost::Method;
use super::{FormOfA, FormOfB, Output, Plan, equal_part};
use crate::cpu::kernels::{BlockSizes, Kernel};
use crate::cpu::microkernel::prefetch::STEPS_PER_ITERATION;
use crate::cpu::operands::matrix::Strides;
use crate::cpu::operands::number::Number;
use crate::cpu::operands::problem::Problem;
use crate::problem::Sizes;

/// Each micro-panel of B reads a strip of A once. With more micro-panels than this, a column-major A is always packed.
const MOST_PANELS_FOR_UNPACKED_A: usize = 12;
/// With no more micro-panels than this, it pays to make the blocks shallow so that a column-major A need not be packed.
const MOST_PANELS_FOR_SHALLOW_BLOCKS: usize = 8;
/// A row-major A that is read for no more blocks of B than this is never packed.
const MOST_BLOCKS_FOR_UNPACKED_ROWS: usize = 2;
/// The vectors for which [`Budgets::unpacked_strip_of_a`] holds as it is. A step of wider vectors takes longer, which
/// leaves more time to wait for A, so they get a multiple of that budget.
const BASE_VECTOR_BYTES: usize = 32;
/// Packing B pays only if enough strips read the copy, and it takes more strips if their loads are whole cache lines.
/// One strip for this many bytes of a vector leaves B in place for 5 strips with AVX2, and for 10 with AVX-512.
const VECTOR_BYTES_PER_UNPACKED_STRIP: usize = 6;
/// The most strips that read a streamed block of B in place.
const MOST_UNPACKED_STREAMING_STRIPS: usize = 2;

/// A problem, and the facts about it that several choices rest on.
pub(super) struct Planner<'a, T: 'static> {
    problem: &'a Problem<'a, T>,
    kernel: &'a Kernel<T>,
    budgets: Budgets,
    m: usize,
    n: usize,
    /// K, in words.
    steps: usize,
    uses_dots: bool,
    /// Whether A has so few rows that the time goes into reading B from memory. That is fastest along a few of B's rows
    /// at a time, so the blocks are shallow and wide.
    streams: bool,
    /// The stride between the steps of B, if tiles can read B in place.
    b_step_stride: Option<i64>,
    /// The stride between the steps of an A that is not row-major, if leaving that A unpacked may pay.
    a_step_stride: Option<i64>,
    usual_block: BlockBudget,
}

/// The size of a block of B.
#[derive(Clone, Copy)]
struct SizeOfBlock {
    /// KC, in words.
    steps: usize,
    /// NC.
    columns: usize,
}

/// The bytes of a matrix of words.
fn bytes<T>(rows: usize, columns: usize) -> usize {
    rows.saturating_mul(columns).saturating_mul(size_of::<T>())
}

impl<'a, T: Number> Planner<'a, T> {
    pub(super) fn new(problem: &'a Problem<'a, T>, kernel: &'a Kernel<T>, budgets: Budgets, method: Method) -> Self {
        let Problem { a, b, .. } = problem;
        let Sizes { m, n, k, .. } = problem.sizes();
        let steps = kernel.steps(k);
        let uses_dots = method.prefers_dots && !b.is_swizzled();

        let is_b_loadable = kernel.b.in_place.is_some() || b.is_prepacked_bytes();
        let b_step_stride = b.strides_as_panels(kernel.nr).filter(|_| is_b_loadable).map(|strides| strides.row);
        let may_leave_a = kernel.a.elements_are_words && n <= MOST_PANELS_FOR_UNPACKED_A * kernel.nr;
        let a_step_stride = a.strides().map(|strides| strides.column).filter(|&stride| stride != 1 && may_leave_a);

        let waits_for_memory = m < budgets.too_many_rows_to_stream()
            && bytes::<T>(n, steps) > budgets.resident_in_l2()
            && bytes::<T>(1, n.next_multiple_of(kernel.nr)) > budgets.short_row_of_b();
        let is_b_row_major = !uses_dots && b_step_stride.is_some() && b.columns.stride() == Some(1);
        let streams = is_b_row_major && (waits_for_memory || kernel.prefers_streaming(m, steps));
        let usual_block = budgets.block_of_b::<T>(budgets.is_large(bytes::<T>(m, n), m, steps));
        Self { problem, kernel, budgets, m, n, steps, uses_dots, streams, b_step_stride, a_step_stride, usual_block }
    }

    pub(super) fn plan(&self) -> Plan {
        let Self { kernel, budgets, m, n, .. } = *self;
        let block = self.block_of_b();
        let a = self.form_of_a(block);
        let b = self.form_of_b(block);
        let output = self.output(block);

        // A block of A that is packed for a single use need not leave L2.
        let is_a_used_once = a != FormOfA::InPlace && n <= block.columns && b != FormOfB::Packed;
        let a_bytes = if is_a_used_once { budgets.resident_in_l2() } else { budgets.resident_in_l3() };
        let mut job_rows = a_bytes / bytes::<T>(1, block.steps);
        let mut job_columns = self.job_columns(a, block);
        // A job's buffer must stay in L3. It is at most as tall as a square that does.
        if output == Output::JobBuffer {
            job_rows = job_rows.min((budgets.resident_in_l3() / size_of::<T>()).isqrt());
            job_columns = job_columns.min(budgets.resident_in_l3() / bytes::<T>(job_rows.clamp(1, m), 1));
        }
        // The dot products take all rows as one strip.
        let strip_rows = if self.uses_dots { m } else { kernel.mr };
        let mc = equal_part(m, job_rows.min(budgets.longest_side()), strip_rows);
        Plan {
            a,
            b,
            output,
            blocks: BlockSizes { mc, nc: block.columns, kc: block.steps * kernel.word_len },
            job_columns,
        }
    }

    fn has_one_strip(&self) -> bool {
        self.m <= self.kernel.mr
    }

    /// Whether the steps of B in place are as close together as those of a packed micro-panel.
    fn is_b_compact(&self) -> bool {
        self.b_step_stride.is_some_and(|stride| stride.unsigned_abs() <= self.kernel.nr as u64)
    }

    /// Whether a strip of a column-major A may be left unpacked, and has at most this footprint for `steps` steps.
    fn is_strip_of_a_within(&self, footprint: usize, steps: usize) -> bool {
        self.a_step_stride.is_some_and(|stride| Caches::footprint::<T>(steps, stride) <= footprint)
    }

    fn block_of_b(&self) -> SizeOfBlock {
        let Self { kernel, budgets, m, n, usual_block, .. } = *self;
        // Equal blocks of at most `limit` steps, each as wide as the usual budget then allows.
        let filling_the_budget = |limit: usize| {
            let steps = equal_part(self.steps, limit, 1);
            (steps, usual_block.bytes / steps)
        };
        let (steps, row_bytes) = if self.uses_dots {
            // B is read once, so it is the rows of A and of C that stay in L2.
            let limit = (budgets.resident_in_l2() / bytes::<T>(m, 1)).min(budgets.longest_side());
            (equal_part(self.steps, limit, kernel.lanes), budgets.resident_in_l2() / m)
        } else if self.streams && self.has_one_strip() {
            // The strip itself takes a few steps at a time.
            (budgets.deepest_steps(), budgets.c_of_streaming_strip() / m)
        } else if self.streams {
            // With KC near M, a block of B is about as large as the part of C that it adds to.
            (m.next_multiple_of(STEPS_PER_ITERATION), budgets.streamed_block_of_b(usual_block) / m)
        } else if self.has_one_strip() && self.is_b_compact() {
            // B is read once and in order, so no part of it has to stay in a cache.
            (budgets.deepest_steps(), usize::MAX)
        } else if n <= MOST_PANELS_FOR_SHALLOW_BLOCKS * kernel.nr
            && self.is_strip_of_a_within(budgets.resident_in_l1(), budgets.shallow_steps())
        {
            // In shallow blocks, a strip of this A stays in L1 without being packed.
            filling_the_budget(budgets.shallow_steps())
        } else {
            // A narrow B can have deeper blocks. They get half of the budget, since their source shares L2 with them.
            let fitting_steps = usual_block.bytes / 2 / bytes::<T>(1, n.next_multiple_of(kernel.nr));
            filling_the_budget(fitting_steps.clamp(usual_block.steps, budgets.deepest_steps().max(usual_block.steps)))
        };
        let most_columns = (row_bytes / size_of::<T>()).min(budgets.longest_side());
        SizeOfBlock { steps: steps.clamp(1, self.steps), columns: equal_part(n, most_columns, kernel.nr) }
    }

    fn form_of_a(&self, block: SizeOfBlock) -> FormOfA {
        let Self { problem: Problem { a, .. }, kernel, budgets, m, n, .. } = *self;
        // In place, the rows of A can collide in the caches. Packing them pays if they are read for several blocks of
        // B.
        let is_read_often = n > MOST_BLOCKS_FOR_UNPACKED_ROWS * block.columns
            && (bytes::<T>(m, block.steps) > budgets.beside_block_of_b() || self.streams && !self.has_one_strip());
        let is_row_major = matches!(a.strides(), Some(Strides { column: 1, .. }));
        let footprint = budgets.unpacked_strip_of_a() * kernel.vector_bytes().div_ceil(BASE_VECTOR_BYTES);
        if is_row_major && kernel.a.elements_are_words && !is_read_often {
            FormOfA::InPlace
        } else if self.uses_dots || a.columns.has_vector_runs() {
            FormOfA::PackedRows
        } else if self.is_strip_of_a_within(footprint, block.steps) {
            FormOfA::InPlace
        } else {
            FormOfA::PackedPanels
        }
    }

    fn form_of_b(&self, block: SizeOfBlock) -> FormOfB {
        let Self { problem, kernel, budgets, m, .. } = *self;
        if self.uses_dots {
            return FormOfB::Dots;
        }
        let Some(step_stride) = self.b_step_stride else { return FormOfB::Packed };
        if self.has_one_strip() {
            return if self.streams { FormOfB::Streamed } else { FormOfB::InPlace };
        }
        let few_strips = match self.streams {
            true => MOST_UNPACKED_STREAMING_STRIPS,
            false => kernel.vector_bytes() / VECTOR_BYTES_PER_UNPACKED_STRIP,
        };
        let stays_near_l1 = Caches::footprint::<T>(block.steps, step_stride) <= budgets.resident_in_l1()
            && bytes::<T>(block.steps, block.columns) <= budgets.unpacked_block_of_b();
        let is_fast_in_place = self.is_b_compact() || m <= few_strips * kernel.mr || stays_near_l1;
        // 16-bit floats are packed even then, so that they are widened only once.
        if problem.b.is_prepacked_bytes() || kernel.b.elements_are_words && is_fast_in_place {
            FormOfB::InPlace
        } else if kernel.b.in_place.is_some_and(|readers| readers.multiply_and_pack.is_some()) {
            FormOfB::PackedByFirstStrip
        } else {
            FormOfB::Packed
        }
    }

    fn output(&self, block: SizeOfBlock) -> Output {
        let c = &self.problem.c;
        let is_row_major = matches!(c.strides(), Some(Strides { column: 1, .. }));
        if c.dtype == T::RealPart::DTYPE && is_row_major && !self.problem.extras.has_sink {
            Output::Direct
        } else if block.steps < self.steps {
            Output::JobBuffer
        } else {
            Output::StripBuffer
        }
    }

    /// A few rows of C stay in a cache if some of their columns are taken through all of K before the others. But each
    /// such job reads all of A, so A must need no packing, and unless B is streamed it must fit L2.
    fn job_columns(&self, a: FormOfA, block: SizeOfBlock) -> usize {
        let a_bytes = bytes::<T>(self.m, self.problem.a.columns.size);
        if self.streams && !self.has_one_strip() {
            block.columns.max(self.budgets.c_of_streaming_job() / bytes::<T>(self.m, 1))
        } else if a == FormOfA::InPlace && (self.streams || self.budgets.fits_l2(a_bytes)) {
            block.columns
        } else {
            usize::MAX
        }
    }
}
