//! An operand that TMA loads and `wgmma` reads.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::{Boxes, idle, modes, wgmma_descriptor};
use layout_types::DynLayout;

use super::{Instruction, Major, Variant, source_rows, swizzled_stages};
use crate::Error;

#[derive(Debug)]
pub(crate) struct TmaOperand {
    /// (rows, BK, stage).
    pub(crate) layout: DynLayout,
    pub(crate) boxes: Boxes,
    /// From a row of the tile to its row in the matrix, and to its half of a gated B.
    pub(crate) source: [DynLayout; 2],
    /// A `wgmma` descriptor, less its address.
    pub(crate) descriptor: u64,
    /// From (warpgroup, repeat, step, stage) to the offset of one instruction's part, in the descriptor's 16-byte units.
    pub(crate) parts: DynLayout,
}

impl TmaOperand {
    pub(super) fn new(variant: &Variant, operand: usize, instruction: &Instruction) -> Result<Self, Error> {
        let (design, major) = (&variant.design, variant.majors[operand]);
        let layout = swizzled_stages(variant, operand)?;
        let lines = if major == Major::K { design.run(operand, variant.formula.gated) } else { design.tile[2] };
        let boxes = Boxes::of(&layout.take(0..2)?, design.input, lines, design.cluster[1 - operand])?;
        let descriptor = wgmma_descriptor(&layout.take(0..2)?, &boxes, design.input)?;

        let (plain, per_unit) = (layout.unswizzled(), per_vector(design.input));
        let (rows, depth) = (instruction.shape[operand], instruction.shape[2]);
        let starts = plain.zipped_divide((rows, depth))?.get(&[1])?.upcast(per_unit as usize)?;
        // (repeat, warpgroup) along this operand's rows.
        let dealt = starts.get(&[0])?.with_shape((design.part()[operand] / rows, design.units[operand]))?;
        let mut warpgroups = [idle(design.units[0])?, idle(design.units[1])?];
        warpgroups[operand] = dealt.get(&[1])?;
        let repeats = if operand == 0 { dealt.get(&[0])? } else { idle(design.part()[0] / instruction.shape[0])? };
        let parts = modes([&modes(warpgroups.each_ref())?, &repeats, &starts.get(&[1])?, &starts.get(&[2])?])?;
        Ok(Self { layout, boxes, source: source_rows(variant, operand)?, descriptor, parts })
    }
}
