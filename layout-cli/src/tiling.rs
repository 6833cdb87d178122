//! MMAs and copies, as atoms or tiled, and their operands.

use anyhow::{Result, bail};
use layout_core::trace::{Function, Trace};
use layout_core::{CopySide, DynCopyAtom, DynLayout, DynTensor, DynTiledCopy, DynTiledMma, MmaOperand};
use layout_core::{Value, ValueKind};

/// An operand of an MMA, or a side of a copy, as the user names it.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub(crate) enum Operand {
    A,
    B,
    C,
    #[value(alias = "src", alias = "source")]
    S,
    #[value(alias = "dst", alias = "destination")]
    D,
}

impl From<MmaOperand> for Operand {
    fn from(operand: MmaOperand) -> Self {
        match operand {
            MmaOperand::A => Self::A,
            MmaOperand::B => Self::B,
            MmaOperand::C => Self::C,
        }
    }
}

impl From<CopySide> for Operand {
    fn from(side: CopySide) -> Self {
        match side {
            CopySide::Source => Self::S,
            CopySide::Destination => Self::D,
        }
    }
}

impl Operand {
    pub(crate) fn is_mma(self) -> bool {
        matches!(self, Self::A | Self::B | Self::C)
    }

    pub(crate) fn letter(self) -> &'static str {
        ["A", "B", "C", "S", "D"][self as usize]
    }

    pub(crate) fn name(self) -> &'static str {
        ["A", "B", "C", "source", "destination"][self as usize]
    }

    /// What its two modes are called.
    pub(crate) fn axes(self) -> [&'static str; 2] {
        [["M", "K"], ["N", "K"], ["M", "N"], ["M", "N"], ["M", "N"]][self as usize]
    }
}

/// A tiling and one of its operands.
#[derive(Clone)]
pub(crate) enum TiledOperand {
    Mma(DynTiledMma, MmaOperand),
    Copy(DynTiledCopy, CopySide),
}

impl TiledOperand {
    /// Every operand of a tiling, or of an atom as the tiling of one atom. Any other value has none.
    pub(crate) fn all_of(value: &Value) -> Result<Vec<Self>> {
        let of_mma = |mma: DynTiledMma| MmaOperand::ALL.map(|operand| Self::Mma(mma.clone(), operand)).into();
        let of_copy = |copy: DynTiledCopy| CopySide::ALL.map(|side| Self::Copy(copy.clone(), side)).into();
        Ok(match value.kind() {
            ValueKind::TiledMma => of_mma(value.clone().try_into()?),
            ValueKind::TiledCopy => of_copy(value.clone().try_into()?),
            ValueKind::MmaAtom => of_mma(DynTiledMma::make_tiled_mma(&value.clone().try_into()?, (1, 1, 1))?),
            ValueKind::CopyAtom => of_copy(tiling_of_one(&value.clone().try_into()?)?),
            _ => Vec::new(),
        })
    }

    /// The operand that a step such as `partition_A` or `partition_S` takes a part of.
    pub(crate) fn partitioned_by(step: &Trace) -> Result<Self> {
        Ok(match (step.function, &step.operands[..]) {
            (Some(Function::MmaPartition(operand) | Function::MmaFragment(operand)), [_, mma, _]) => {
                Self::Mma(mma.value.clone().try_into()?, operand)
            }
            (Some(Function::CopyPartition(side)), [_, copy, _]) => Self::Copy(copy.value.clone().try_into()?, side),
            _ => bail!("{} is not a partition", step.text),
        })
    }

    pub(crate) fn operand(&self) -> Operand {
        match self {
            Self::Mma(_, operand) => (*operand).into(),
            Self::Copy(_, side) => (*side).into(),
        }
    }

    /// The layout from (thread, value) to a column-major index of the tile.
    pub(crate) fn thread_values(&self) -> Result<DynLayout> {
        Ok(match self {
            Self::Mma(mma, operand) => mma.layout_tv(*operand)?,
            Self::Copy(copy, side) => copy.layout_tv(*side)?,
        })
    }

    /// The shape of the tile that the threads cover together.
    pub(crate) fn tile_shape(&self) -> Value {
        match self {
            Self::Mma(mma, operand) => operand.modes_of(mma.tile_shape()).into(),
            Self::Copy(copy, _) => copy.tile_shape().into(),
        }
    }

    /// A layout that gives the number of every thread.
    pub(crate) fn threads(&self) -> Result<DynLayout> {
        Ok(match self {
            Self::Mma(mma, _) => mma.get_thr_layout_vmnk()?,
            Self::Copy(copy, _) => DynLayout::make_layout(i64::try_from(copy.thread_count()?)?)?,
        })
    }

    /// One thread's part of a tensor or a layout.
    pub(crate) fn partition(&self, tensor: impl Into<Value>, thread: i64) -> Result<DynTensor> {
        Ok(match self {
            Self::Mma(mma, operand) => mma.get_slice(thread.try_into()?).partition(*operand, tensor)?,
            Self::Copy(copy, side) => copy.get_slice(thread.try_into()?).partition(*side, tensor)?,
        })
    }
}

/// The tiling of one copy atom. An atom's elements have no shape, so each row of the tile is the longest run of them
/// that one thread moves.
fn tiling_of_one(atom: &DynCopyAtom) -> Result<DynTiledCopy> {
    let run = |side| atom.layout_tv(side).get(&[1])?.right_inverse().map(|inverse| inverse.size());
    let columns = run(CopySide::Source)?.max(run(CopySide::Destination)?);
    let reference = atom.ref_layout();
    let rows = reference.cosize()? / columns;
    let row_major = DynLayout::with_stride((columns, rows), (rows, 1))?;
    Ok(DynTiledCopy::make_tiled_copy_impl(atom, &row_major.composition(&reference)?, (rows, columns))?)
}

/// Whether `value` is an atom or a tiling, of either kind.
pub(crate) fn is_atom_or_tiling(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::MmaAtom | ValueKind::TiledMma | ValueKind::CopyAtom | ValueKind::TiledCopy)
}

/// The width of an operand's elements, if the name of an MMA instruction in `step` gives it.
pub(crate) fn instruction_bits(step: &Trace, operand: Operand) -> Option<u32> {
    let is_named_atom = step.function == Some(Function::Identity) && step.value.kind() == ValueKind::MmaAtom;
    // As in `SM80_16x8x16_F32F16F16F32_TN`: the accumulator's type, and then A's.
    // The names of tcgen05 and of SM120 have their types in angle brackets instead.
    let Some(types) = step.name.split('_').nth(2).filter(|_| is_named_atom && !step.name.contains("_MMA_")) else {
        return step.operands.iter().find_map(|part| instruction_bits(part, operand));
    };
    let types = if operand == Operand::C { types } else { types.trim_start_matches('G').get("F32".len()..)? };
    let widths = [("F64", 64), ("F32", 32), ("S32", 32), ("TF32", 32), ("F16", 16), ("BF16", 16), ("C64", 128)];
    let narrow = [("S8", 8), ("U8", 8), ("E4M3", 8), ("E5M2", 8), ("S4", 4), ("U4", 4), ("U1", 1)];
    widths.iter().chain(&narrow).find(|(name, _)| types.starts_with(name)).map(|(_, bits)| *bits)
}
