//! Threads and the elements that they hold, whichever way an expression says it.

mod target;

use anyhow::{Context, Result, bail, ensure};
use layout_core::trace::{Function, Storage, Trace};
use layout_core::{DynLayout, DynTensor, Value};
pub(crate) use target::{Target, is_made_from_one_thread};

use crate::cover::Cover;
use crate::tensor::{Tensor, modes};
use crate::tiling::{Operand, TiledOperand, instruction_bits};
use crate::words::{self, tuple};

const MAX_THREADS: i64 = 4096;

/// A tensor, dealt out to threads.
pub(crate) struct Partition {
    /// The tiling that deals it out, and which of its operands this is.
    pub(crate) tiling: Option<TiledOperand>,
    pub(crate) tensor: Tensor,
    /// Whether the tensor has offsets of its own, and is not just a tile's shape.
    pub(crate) in_memory: bool,
    pub(crate) storage: Storage,
    /// The threads' numbers, in order. Each has the part of `cover` at its place here.
    pub(crate) threads: Vec<i64>,
    pub(crate) cover: Cover,
    /// The thread that the expression names.
    pub(crate) chosen: Option<i64>,
}

/// The numbers that a layout of threads gives, in order.
fn thread_numbers(threads: &DynLayout) -> Result<Vec<i64>> {
    ensure!(
        threads.size() <= MAX_THREADS,
        "{threads} has more than {MAX_THREADS} threads\nhelp: give one block's threads"
    );
    let mut numbers = (0..threads.size()).map(|index| threads.at(index)).collect::<Result<Vec<_>, _>>()?;
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

impl Partition {
    fn new(
        tensor: &Value,
        storage: Storage,
        threads: Vec<i64>,
        cover: impl FnOnce(&Tensor, &[i64]) -> Result<Cover>,
    ) -> Result<Self> {
        let (is_shape, tensor) = (tensor.items().is_some() || tensor.as_integer().is_some(), Tensor::of(tensor)?);
        ensure!(!threads.is_empty(), "there are no threads");
        let cover = cover(&tensor, &threads)?;
        Ok(Self { tiling: None, tensor, in_memory: !is_shape, storage, threads, cover, chosen: None })
    }

    /// The partition that a call such as `local_partition` or `partition_A` takes one thread's part of.
    pub(crate) fn of_call(step: &Trace) -> Result<Self> {
        let [tensor, dealer, thread, projection @ ..] = &step.operands[..] else {
            bail!("{} is not a partition", step.text)
        };
        let partition = if matches!(step.function, Some(Function::LocalPartition | Function::LocalPartitionBy)) {
            let layout = DynLayout::try_from(dealer.value.clone())?;
            Self::new(&tensor.value, step.storage, thread_numbers(&layout)?, |tensor, threads| {
                Cover::new(tensor, threads.len(), |stand_in, part| {
                    let thread = threads[part].try_into()?;
                    let part = match projection {
                        [projection] => stand_in.local_partition_by(&layout, thread, &projection.value)?,
                        _ => stand_in.local_partition(&layout, thread)?,
                    };
                    Ok(part.into())
                })
            })?
        } else {
            let tiling = TiledOperand::partitioned_by(step)?;
            let mut storage = step.storage;
            storage.bits = storage.bits.or(instruction_bits(dealer, tiling.operand()));
            Self::of_tiling(tiling, &tensor.value, storage)?
        };
        Ok(Self { chosen: thread.value.as_integer().filter(|_| !thread.any_thread), ..partition })
    }

    fn of_tiling(tiling: TiledOperand, tensor: &Value, storage: Storage) -> Result<Self> {
        let partition = Self::new(tensor, storage, thread_numbers(&tiling.threads()?)?, |tensor, threads| {
            // A refusal should speak of the user's tensor, not of the stand-in.
            tiling.partition(&tensor.value, threads[0])?;
            Cover::new(tensor, threads.len(), |stand_in, part| Ok(tiling.partition(stand_in, threads[part])?.into()))
        })?;
        Ok(Self { tiling: Some(tiling), ..partition })
    }

    /// `thread_values` gives indices of `tensor`.
    fn of_thread_values(thread_values: &Value, tensor: &Trace) -> Result<Self> {
        let layout = DynLayout::try_from(thread_values.clone())?;
        let (span, whole) = (layout.span()?, Tensor::of(&tensor.value)?);
        ensure!(
            span.start >= 0 && span.end <= whole.size(),
            "{layout} gives the indices {} to {}, but {} has {} elements\n\
             help: with --tensor, a layout goes from (thread, value) to an index of the tensor",
            span.start,
            span.end - 1,
            tuple(&whole.extents),
            whole.size()
        );
        Self::of_rows(&layout, &tensor.value, tensor.storage)
    }

    /// A tensor whose first mode counts threads and whose others count their values.
    pub(crate) fn of_offsets(step: &Trace) -> Result<Self> {
        let indices = DynLayout::make_layout(Tensor::of(&step.value)?.extents.into_iter().collect::<Value>())?;
        Self::of_rows(&indices, &step.value, step.storage)
    }

    fn of_rows(indices: &DynLayout, tensor: &Value, storage: Storage) -> Result<Self> {
        let extents: Vec<_> = modes(indices)?.iter().map(DynLayout::size).collect();
        let threads = thread_numbers(&DynLayout::make_layout(extents.first().copied().unwrap_or(1))?)?;
        // With a last mode of one value, a layout of threads alone has something to keep.
        let rows = DynTensor::make_tensor(&indices.append(&DynLayout::make_layout(1)?)?)?;
        Self::new(tensor, storage, threads, |tensor, threads| {
            let row = |thread: &i64| {
                let coordinate: Value =
                    [Value::from(*thread)].into_iter().chain(vec![Value::KEEP; extents.len()]).collect();
                Tensor::of(&rows.apply(coordinate)?)
            };
            Ok(Cover::of_indices(tensor, threads.iter().map(row).collect::<Result<_>>()?))
        })
    }

    pub(crate) fn operand(&self) -> Option<Operand> {
        self.tiling.as_ref().map(TiledOperand::operand)
    }

    /// The number of values that each thread holds.
    pub(crate) fn values(&self) -> i64 {
        self.cover.parts[0].size()
    }

    /// The place of a thread in `threads`.
    pub(crate) fn part_of(&self, thread: i64) -> Result<usize> {
        let all = words::threads(&self.threads);
        self.threads.binary_search(&thread).ok().with_context(|| format!("there is no thread {thread}, only {all}"))
    }

    /// Each thread that holds the element at `index`, with the value that it is.
    pub(crate) fn holders(&self, index: i64) -> Result<Vec<(i64, i64)>> {
        Ok(self.cover.places(index)?.into_iter().map(|(part, value)| (self.threads[part], value)).collect())
    }

    /// The threads that hold the same elements as the one at `part`, itself included.
    pub(crate) fn sharers(&self, part: usize) -> Vec<i64> {
        let same = |other: &&Tensor| other.value == self.cover.parts[part].value;
        self.threads.iter().zip(&self.cover.parts).filter(|(_, other)| same(other)).map(|(thread, _)| *thread).collect()
    }
}
