//! From a plan to every layout that one kernel needs.

mod banks;
mod hopper;
mod instructions;
mod staging;
mod sums;
mod variant;
mod warps;

pub(crate) use hopper::TmaOperand;
use instructions::Instruction;
use layout_kernel::cuda::lower::swizzled_atom;
use layout_types::DynLayout;
pub(crate) use staging::{Exit, Staging, Writes};
pub(crate) use sums::Sums;
pub use variant::Major;
pub(crate) use variant::{Formula, Sizes, Step, Target, Term, Variant};
pub(crate) use warps::{Load, WarpOperand};

use super::plan::{BackEnd, MAX_SHARED_BYTES};
use crate::{Error, Tiling};

/// Swizzled tiles start at a multiple of the longest swizzle pattern.
pub(crate) const SHARED_ALIGNMENT: i64 = 1024;

/// A and B on their way to the instructions.
#[derive(Debug)]
pub(crate) enum Operands {
    Tma([TmaOperand; 2]),
    Warps([WarpOperand; 2]),
}

/// Where each part of shared memory starts, in bytes.
#[derive(Debug)]
pub(crate) struct SharedMemory {
    pub(crate) operands: [i64; 2],
    pub(crate) staging: i64,
    pub(crate) barriers: i64,
    pub(crate) bytes: i64,
}

#[derive(Debug)]
pub(crate) struct Spec {
    pub(crate) variant: Variant,
    pub(crate) instruction: Instruction,
    /// Instructions down and across a warp's or a warpgroup's part of the tile.
    pub(crate) repeats: [i64; 2],
    pub(crate) operands: Operands,
    pub(crate) sums: Sums,
    pub(crate) staging: Option<Staging>,
    pub(crate) shared: SharedMemory,
}

/// From a row of an operand's tile to the row of the matrix, counted from the tile's first, and to the half of a gated B
/// that it is in. Each warp or warpgroup gets some gates and then their values, so a thread holds both sums of a result.
fn source_rows(variant: &Variant, operand: usize) -> Result<[DynLayout; 2], Error> {
    let (rows, halves) = (variant.design.tile[operand], [1, variant.formula.halves()][operand]);
    let run = variant.design.run(operand, variant.formula.gated);
    let shape = [run, halves, rows / run / halves];
    Ok([DynLayout::with_stride(shape, [1, 0, run])?.coalesce()?, DynLayout::with_stride(shape, [0, 1, 0])?.coalesce()?])
}

/// (rows, BK, stage) in shared memory. Copies of the atom follow one another across its lines, so that a TMA box is dense.
fn swizzled_stages(variant: &Variant, operand: usize) -> Result<DynLayout, Error> {
    let (design, [bits, base, shift]) = (&variant.design, variant.design.swizzle);
    let shape = (design.tile[operand], design.tile[2], design.tile[3]);
    Ok(match variant.majors[operand] {
        Major::K => swizzled_atom(bits, design.input)?.tile_to_shape(shape)?,
        Major::Mn => {
            // Lines must divide the rows that one box covers. Threads that copy need lines as long as the banks are wide.
            let (rows, widest) = match design.back_end {
                BackEnd::Wgmma => (design.run(operand, variant.formula.gated), bits),
                _ => (shape.0, shift),
            };
            let bits = widest.min(i64::from(rows.trailing_zeros()) - base);
            swizzled_atom(bits, design.input)?.select(&[1, 0])?.tile_to_shape_by(shape, (1, 0, 2))?
        }
    })
}

impl Spec {
    pub(crate) fn new(variant: Variant) -> Result<Self, Error> {
        let design = &variant.design;
        let instruction = Instruction::of(design, variant.capability)?;
        let repeats = [0, 1].map(|mode| design.part()[mode] / instruction.shape[mode]);
        let operands = match design.back_end {
            BackEnd::Wgmma => Operands::Tma(both(|operand| TmaOperand::new(&variant, operand, &instruction))?),
            _ => Operands::Warps(both(|operand| WarpOperand::new(&variant, operand, &instruction))?),
        };
        let aligned = |bytes: i64| (bytes as u64).next_multiple_of(SHARED_ALIGNMENT as u64) as i64;
        let [a, b] = operands.layouts().map(|layout| Ok::<_, Error>(aligned(layout.cosize()? * design.input.bytes())));
        let (second, stages_end) = (a?, b?);
        let stages_end = second + stages_end;

        // A persistent kernel loads the next tile while it stores this one. The others reuse the stages.
        let (start, room) = match design.back_end {
            BackEnd::Wgmma => (stages_end, MAX_SHARED_BYTES - stages_end - design.barrier_bytes()),
            _ => (0, stages_end),
        };
        let chunks = staging::Chunks::choose(&variant, room);
        let sums = Sums::new(&variant, &instruction, chunks.map(|chunks| chunks.shape))?;
        let staging = chunks.map(|chunks| Staging::new(&variant, chunks, &sums)).transpose()?;
        let barriers = stages_end.max(start + staging.as_ref().map_or(0, |staging| staging.bytes));
        let bytes = barriers + design.barrier_bytes();
        let shared = SharedMemory { operands: [0, second], staging: start, barriers, bytes };
        let spec = Self { variant, instruction, repeats, operands, sums, staging, shared };
        spec.check_banks().map(|()| spec)
    }

    pub(crate) fn tiling(&self) -> Tiling {
        let [a, b] = self.operands.layouts();
        let mut lines = vec![
            ("plan", self.variant.design.to_string()),
            ("shared A (BM,BK,stage)", a.to_string()),
            ("shared B (BN,BK,stage)", b.to_string()),
            ("instruction (thread,value)", self.instruction.sums.to_string()),
        ];
        lines.extend(self.staging.as_ref().map(|staging| ("shared C (M,N,buffer,warp)", staging.layout.to_string())));
        Tiling(lines)
    }
}

impl Operands {
    /// (rows, BK, stage) of A and of B.
    pub(crate) fn layouts(&self) -> [&DynLayout; 2] {
        match self {
            Self::Tma(operands) => operands.each_ref().map(|operand| &operand.layout),
            Self::Warps(operands) => operands.each_ref().map(|operand| &operand.layout),
        }
    }
}

fn both<T>(make: impl Fn(usize) -> Result<T, Error>) -> Result<[T; 2], Error> {
    Ok([make(0)?, make(1)?])
}
