//! The memory that a thread packs into. It grows to the block sizes at most, and is kept for the next product.

use std::cell::RefCell;
use std::ops::Range;
use std::thread::LocalKey;

use layout_kernel::cpu::{Buffers, OutOfMemory, ThreadScratch};

use super::Context;
use super::jobs::JobSize;
use crate::cpu::kernels::BlockSizes;
use crate::cpu::microkernel::dots;
use crate::cpu::operands::number::Number;
use crate::cpu::pack::offsets::Tables;
use crate::cpu::pack::source::Block;
use crate::cpu::plan::{FormOfA, FormOfB, Output};

pub(crate) struct Scratch {
    pub(crate) buffers: Buffers,
    pub(crate) tables: Tables,
    /// The block of B that a product on AMX has packed in `buffers`. Each such product starts by forgetting it.
    pub(crate) kept_b: Option<Block>,
    /// The rows of A that a product with quantised weights has rounded. Each such product starts by forgetting them.
    pub(crate) rounded_rows: Range<usize>,
    /// The gates of a job, which wait for their values.
    pub(crate) gates: Buffers,
    /// In a product with several plans, the one that the thread's last job had.
    pub(crate) plan: usize,
    /// The [queue](super::queues) that the thread had last.
    pub(super) queue: usize,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::EMPTY
    }
}

thread_local!(static OF_THIS_THREAD: RefCell<Scratch> = const { RefCell::new(Scratch::EMPTY) });

impl ThreadScratch for Scratch {
    const OF_THIS_THREAD: &'static LocalKey<RefCell<Self>> = &OF_THIS_THREAD;
}

/// A thread's scratch memory, as one job uses it.
pub(super) struct Workspace<'a, T> {
    pub(super) packed_a: &'a mut [T],
    pub(super) packed_b: &'a mut [T],
    /// The buffer of the plan's [`Output`].
    pub(super) accumulators: &'a mut [T],
    /// For each column of a block, the correction for A's zero point.
    pub(super) correction: &'a mut [T],
    pub(super) tables: &'a mut Tables,
}

/// The lengths of the buffers of a [`Workspace`] that is large enough for every job of a product.
#[derive(Clone, Copy)]
pub(super) struct BufferLengths {
    packed_a: usize,
    packed_b: usize,
    accumulators: usize,
    correction: usize,
}

impl BufferLengths {
    pub(super) fn new<T>(Context { kernel, plan, .. }: &Context<'_, T>, largest_job: JobSize) -> Self {
        let BlockSizes { mc, nc, kc } = plan.blocks;
        // MC and NC are whole micro-panels, so a packed block needs no more than its own words.
        let steps = kernel.steps(kc);
        Self {
            packed_a: if plan.a == FormOfA::InPlace { 0 } else { mc * steps },
            packed_b: match plan.b {
                FormOfB::Packed | FormOfB::PackedByFirstStrip => nc * steps,
                // A ragged last micro-panel is packed.
                FormOfB::InPlace | FormOfB::Streamed if !kernel.b.elements_are_words => kernel.nr * steps,
                _ => 0,
            },
            accumulators: match plan.output {
                Output::Direct => 0,
                Output::StripBuffer => kernel.mr.max(dots::MAX_ROWS) * nc,
                Output::JobBuffer => largest_job.rows * largest_job.columns,
            },
            correction: if kernel.a.zero_point.is_some() { nc } else { 0 },
        }
    }

    #[inline]
    fn in_order(self) -> [usize; 4] {
        [self.packed_a, self.packed_b, self.accumulators, self.correction]
    }
}

impl Scratch {
    const EMPTY: Self = Self {
        buffers: Buffers::EMPTY,
        tables: Tables::EMPTY,
        kept_b: None,
        rounded_rows: 0..0,
        gates: Buffers::EMPTY,
        plan: 0,
        queue: 0,
    };

    /// Forgets the packed block of B and the rounded rows of A that earlier jobs left.
    pub(crate) fn forget_operands(&mut self) {
        self.kept_b = None;
        self.rounded_rows = 0..0;
    }

    /// After this, the thread's jobs allocate nothing.
    #[inline]
    pub(super) fn reserve<T>(&mut self, context: &Context<'_, T>, lengths: BufferLengths) -> Result<(), OutOfMemory> {
        let Context { problem, kernel, plan, .. } = context;
        let BlockSizes { mc, nc, kc } = plan.blocks;
        // Of a B that is read in place, only a ragged last micro-panel goes through the tables.
        let packed_columns = if plan.b == FormOfB::Packed { nc } else { kernel.nr };
        self.tables.width.reserve(&problem.a.rows, mc)?;
        self.tables.width.reserve(&problem.b.columns, packed_columns)?;
        self.tables.depth.reserve(&problem.a.columns, kc)?;
        self.tables.depth.reserve(&problem.b.rows, kc)?;
        self.buffers.reserve::<T, 4>(lengths.in_order())
    }

    /// The memory that was [reserved](Self::reserve).
    #[inline]
    pub(super) fn workspace<T: Number>(&mut self, lengths: BufferLengths) -> Workspace<'_, T> {
        let [packed_a, packed_b, accumulators, correction] = T::buffers_in(&mut self.buffers, lengths.in_order());
        Workspace { packed_a, packed_b, accumulators, correction, tables: &mut self.tables }
    }
}
