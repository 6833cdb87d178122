//! One access: its instruction, its width and each thread's offsets, with whatever the user left open filled in.

use anyhow::{Context, Result, bail, ensure};
use layout_core::DynLayout;
use layout_core::access::{Access, Pattern};
use layout_core::trace::Memory;

use super::instruction::{Instruction, atom_of};
use crate::partition::Partition;

/// The most elements of one access that are counted, which is the library's limit.
const MAX_ELEMENTS: usize = 1 << 20;
const DEFAULT_BITS: u32 = 32;

/// What the options say of one access.
pub(super) struct Wishes {
    /// In bits.
    pub(super) element: Option<u32>,
    pub(super) bytes: Option<u32>,
    pub(super) instruction: Option<Instruction>,
    pub(super) memory: Option<Memory>,
}

/// One access, and what had to be assumed to count it.
pub(super) struct Counted {
    pub(super) instruction: Instruction,
    pub(super) access: Access,
    pub(super) pattern: Pattern,
    pub(super) threads: usize,
    pub(super) values: usize,
    pub(super) memory: Option<Memory>,
    pub(super) assumptions: Vec<String>,
}

impl Counted {
    pub(super) fn new(partition: &Partition, wishes: &Wishes) -> Result<Self> {
        let (atom, tensor, mut assumptions) = (atom_of(partition)?, &partition.tensor, Vec::new());
        let instruction =
            wishes.instruction.or(atom.as_ref().map(|atom| atom.instruction)).unwrap_or(Instruction::Load);
        let is_matrix = instruction.matrices().is_some();
        ensure!(
            !is_matrix || wishes.bytes.is_none_or(|bytes| bytes == 16),
            "a row of {} has 16 bytes\nhelp: leave out --bytes",
            instruction.name()
        );
        let bits = wishes.element.or(partition.storage.bits).unwrap_or_else(|| {
            let bits = if is_matrix { 16 } else { DEFAULT_BITS };
            assumptions.push(format!("The elements are taken to have {bits} bits; --element gives another type."));
            bits
        });
        let start = tensor.start.with_context(|| format!("{} holds coordinates, not offsets", tensor.value))?;
        let start =
            start.saturating_add((partition.storage.address % 128 * 8).checked_div(bits.into()).unwrap_or(0) as i64);

        let threads = usize::try_from(partition.threads[partition.threads.len() - 1])? + 1;
        let mut values = usize::try_from(partition.values())?;
        if threads.saturating_mul(values) > MAX_ELEMENTS && threads <= MAX_ELEMENTS / 128 {
            values = MAX_ELEMENTS / threads / 128 * 128;
            assumptions
                .push(format!("Only the first {values} of each thread's {} values are counted.", partition.values()));
        }
        let index = |thread: usize, value: usize| {
            partition.cover.index(partition.threads.binary_search(&(thread as i64)).ok()?, value as i64)
        };
        let attempt = |bytes| {
            let access = instruction.access(bits, bytes);
            Pattern::from_fn(access, &tensor.layout, start, [threads, values], index).map(|pattern| (access, pattern))
        };
        let narrowest = bits.div_ceil(8);
        // An atom of one element leaves it to the copy to vectorise.
        let of_atom = atom
            .filter(|atom| atom.values > 1)
            .map(|atom| atom.values.saturating_mul(bits) / 8)
            .filter(|bytes| *bytes <= 16);
        let (access, pattern) = match wishes.bytes.or(of_atom).or(is_matrix.then_some(16)) {
            Some(bytes) => attempt(bytes)?,
            None => {
                match [16, 8, 4, 2].into_iter().filter(|bytes| *bytes > narrowest).find_map(|bytes| attempt(bytes).ok())
                {
                    Some(widest) => {
                        assumptions.push(
                            "The vectors are the widest that the layout allows; --bytes gives another width.".into(),
                        );
                        widest
                    }
                    None => attempt(narrowest)?,
                }
            }
        };
        let memory = match wishes.memory {
            Some(Memory::Global) if is_matrix => {
                bail!("{} reaches only shared memory\nhelp: leave out --memory", instruction.name())
            }
            Some(Memory::Global) => Some(Memory::Global),
            None if !is_matrix => partition.storage.memory,
            _ => Some(Memory::Shared),
        };
        if memory != Some(Memory::Global) {
            assumptions.extend(note_on_bytes(&tensor.layout, bits));
        }
        Ok(Self { instruction, access, pattern, threads, values, memory, assumptions })
    }

    pub(super) fn is_in(&self, memory: Memory) -> bool {
        self.memory.is_none_or(|own| own == memory)
    }
}

/// Python prints the tiles for TMA and `wgmma` with their swizzle of bytes before a layout of elements. If `tile` has such a
/// swizzle, the note that says how it was counted, and how to count what a kernel does with it.
fn note_on_bytes(tile: &DynLayout, element_bits: u32) -> Option<String> {
    let (swizzle, _) = tile.swizzle()?;
    let bits = swizzle.bits();
    let is_hardwares = (1..=3).contains(&bits) && (swizzle.base(), swizzle.shift()) == (4, 3);
    let base = (4 + u8::BITS.ilog2()).checked_sub(element_bits.checked_ilog2()?)?;
    (is_hardwares && element_bits != u8::BITS).then(|| {
        format!(
            "Sw<{bits},4,3> is taken to act on elements, but kernels put this swizzle on the pointer, where it acts on bytes.\n\
             To count that, write Sw<{bits},{base},3> in its place."
        )
    })
}
