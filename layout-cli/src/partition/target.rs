//! From an expression and the options beside it to its partitions.

use anyhow::{Result, bail, ensure};
use layout_core::ValueKind;
use layout_core::trace::Function::*;
use layout_core::trace::{Storage, Trace};

use super::Partition;
use crate::input;
use crate::tiling::{Operand, TiledOperand, instruction_bits};
use crate::words::joined;

const WARP_THREADS: i64 = 32;

/// The options that say what a tiling or a thread-value layout is applied to.
#[derive(clap::Args)]
pub(crate) struct Target {
    /// The tensor, layout or shape that the threads share.
    ///
    /// With it, a layout is read as one from (thread, value) to the tensor's indices, as CuTe's TV layouts are.
    #[arg(long, value_name = "EXPR")]
    tensor: Option<String>,
    /// The operand of an MMA, or the side (source or destination) of a copy.
    #[arg(long, value_name = "WHICH", ignore_case = true)]
    operand: Option<Operand>,
}

impl Target {
    /// The partitions that `step` describes: one for each operand of a tiling, and none if it is not about threads.
    pub(crate) fn partitions(&self, step: &Trace) -> Result<Vec<Partition>> {
        let given = self.tensor.as_deref().map(|text| input::expression(Some(text))).transpose()?;
        if is_partition(step) {
            ensure!(
                given.is_none() && self.operand.is_none(),
                "`{}` has its tensor and operand already\nhelp: leave out --tensor and --operand",
                step.name
            );
            return Ok(vec![Partition::of_call(step)?]);
        }
        let mut tilings = tiled_operands(step)?;
        if tilings.is_empty() {
            ensure!(self.operand.is_none(), "only an MMA or a copy has operands\nhelp: leave out --operand");
            return given.iter().map(|tensor| Partition::of_thread_values(&step.value, tensor)).collect();
        }

        let choices = joined(tilings.iter().map(|tiling| tiling.operand().letter()), ", ");
        match (self.operand, &tilings[..]) {
            (Some(wanted), _) => {
                tilings.retain(|tiling| tiling.operand() == wanted);
                ensure!(!tilings.is_empty(), "this has no operand {}\nhelp: it has {choices}", wanted.letter());
            }
            (None, [TiledOperand::Mma(..), _, _]) if given.is_some() => {
                bail!("the tensor could be any operand of the MMA\nhelp: choose one of {choices} with --operand")
            }
            (None, [source, destination]) if source.thread_values()? == destination.thread_values()? => {
                tilings.truncate(1)
            }
            (None, _) => {}
        }
        let partition = |tiling: TiledOperand| {
            let tensor = given.as_ref().map_or_else(|| tiling.tile_shape(), |given| given.value.clone());
            let mut storage = given.as_ref().map_or(Storage::default(), |given| given.storage);
            storage.bits = storage.bits.or(step.storage.bits).or(instruction_bits(step, tiling.operand()));
            Partition::of_tiling(tiling, &tensor, storage)
        };
        tilings.into_iter().map(partition).collect()
    }
}

fn is_partition(step: &Trace) -> bool {
    matches!(
        step.function,
        Some(LocalPartition | LocalPartitionBy | MmaPartition(_) | MmaFragment(_) | CopyPartition(_))
    )
}

/// Whether `step` is no whole partition, but is made from one thread's part of a tensor, as a slice of that is.
pub(crate) fn is_made_from_one_thread(step: &Trace) -> bool {
    !is_partition(step) && is_of_one_thread(step)
}

fn is_of_one_thread(step: &Trace) -> bool {
    let has_offsets =
        matches!(step.value.kind(), ValueKind::Layout | ValueKind::Tensor) || step.function == Some(Stride);
    let is_part = is_partition(step) || step.function == Some(OuterPartition) || step.storage.is_from_partition;
    has_offsets && !is_part_of_many_threads(step) && (is_part || step.operands.iter().any(is_of_one_thread))
}

/// Whether `step` composes a warp's or a block's part of a tensor with a layout from (thread, value) of whole warps.
fn is_part_of_many_threads(step: &Trace) -> bool {
    let (Some(Composition), [part, thread_values]) = (step.function, &step.operands[..]) else { return false };
    let threads = thread_values.value.as_layout().and_then(|layout| layout.get(&[0]).ok());
    matches!(part.function, Some(LocalPartition | LocalPartitionBy | OuterPartition))
        && !part.operands.iter().any(|operand| operand.any_thread)
        && threads.is_some_and(|threads| threads.size() % WARP_THREADS == 0)
}

/// The operands that `step` is about: all those of an atom or a tiling, or the one whose layout it reads.
fn tiled_operands(step: &Trace) -> Result<Vec<TiledOperand>> {
    // An atom's layout that is read from a tiling covers only part of that tiling, and is treated as any other layout.
    let is_atom = |source: &Trace| matches!(source.value.kind(), ValueKind::MmaAtom | ValueKind::CopyAtom);
    let (source, operand): (_, Operand) = match (step.function, &step.operands[..]) {
        (Some(MmaLayoutTv(operand)), [mma]) => (mma, operand.into()),
        (Some(CopyLayoutTv(side)), [copy]) => (copy, side.into()),
        (Some(MmaAtomLayout(operand)), [atom]) if is_atom(atom) => (atom, operand.into()),
        (Some(CopyAtomLayout(side)), [atom]) if is_atom(atom) => (atom, side.into()),
        _ => return TiledOperand::all_of(&step.value),
    };
    let mut tilings = TiledOperand::all_of(&source.value)?;
    tilings.retain(|tiling| tiling.operand() == operand);
    Ok(tilings)
}
