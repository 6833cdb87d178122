//! The instruction that makes an access, as the user names it or as a copy's atom implies it.

use anyhow::Result;
use layout_core::CopySide;
use layout_core::access::Access;

use crate::partition::Partition;
use crate::tiling::TiledOperand;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Instruction {
    Load,
    Store,
    #[value(name = "ldmatrix.x1")]
    Ldmatrix1,
    #[value(name = "ldmatrix.x2")]
    Ldmatrix2,
    #[value(name = "ldmatrix", alias = "ldmatrix.x4")]
    Ldmatrix4,
    #[value(name = "stmatrix.x1")]
    Stmatrix1,
    #[value(name = "stmatrix.x2")]
    Stmatrix2,
    #[value(name = "stmatrix", alias = "stmatrix.x4")]
    Stmatrix4,
}

/// `ldmatrix` and `stmatrix`, by their number of matrices.
const MATRIX_COPIES: [(u32, Instruction, Instruction); 3] = [
    (1, Instruction::Ldmatrix1, Instruction::Stmatrix1),
    (2, Instruction::Ldmatrix2, Instruction::Stmatrix2),
    (4, Instruction::Ldmatrix4, Instruction::Stmatrix4),
];

impl Instruction {
    pub(super) fn matrices(self) -> Option<u32> {
        MATRIX_COPIES.iter().find(|(_, load, store)| [*load, *store].contains(&self)).map(|(count, ..)| *count)
    }

    fn stores(self) -> bool {
        matches!(self, Self::Store | Self::Stmatrix1 | Self::Stmatrix2 | Self::Stmatrix4)
    }

    pub(super) fn access(self, bits: u32, bytes: u32) -> Access {
        match (self.matrices(), self.stores()) {
            (Some(count), false) => Access::ldmatrix(bits, count),
            (Some(count), true) => Access::stmatrix(bits, count),
            (None, false) => Access::load(bits, bytes),
            (None, true) => Access::store(bits, bytes),
        }
    }

    pub(super) fn name(self) -> String {
        match (self.matrices(), self.stores()) {
            (Some(count), stores) => format!("{}matrix.x{count}", if stores { "st" } else { "ld" }),
            (None, stores) => if stores { "store" } else { "load" }.into(),
        }
    }
}

/// What a copy's atom says of the access to one of its sides.
pub(super) struct Atom {
    pub(super) instruction: Instruction,
    /// The values that each thread moves at once.
    pub(super) values: u32,
    /// Whether this side is in registers, and the other in shared memory.
    pub(super) in_registers: bool,
}

pub(super) fn atom_of(partition: &Partition) -> Result<Option<Atom>> {
    let Some(TiledOperand::Copy(copy, side)) = &partition.tiling else { return Ok(None) };
    let atom = copy.atom();
    let stores = *side == CopySide::Destination;
    let own = atom.layout_tv(*side);
    let other = if stores { atom.src_layout() } else { atom.dst_layout() };
    let reference = atom.ref_layout();
    let (lanes, values) = (own.get(&[0])?.size(), own.get(&[1])?.size());
    // Only `ldmatrix` and `stmatrix` deal a warp's rows out again, to the registers that the tiling refers to.
    let rows = (own != reference && lanes == 32).then(|| own.cosize().map(|size| size / values)).transpose()?;
    let instruction = match MATRIX_COPIES.iter().find(|(count, ..)| Some(8 * i64::from(*count)) == rows) {
        Some((_, load, store)) => *if stores { store } else { load },
        None if stores => Instruction::Store,
        None => Instruction::Load,
    };
    Ok(Some(Atom { instruction, values: values.try_into()?, in_registers: own == reference && own != other }))
}
