//! An operand that all threads copy with `cp.async`, and that each warp then loads into registers.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::{MatrixCopy, extent, idle, modes};
use layout_types::DynLayout;

use super::{Instruction, Major, Variant, source_rows, swizzled_stages};
use crate::Error;
use crate::cuda::Dtype;
use crate::cuda::kernel::plan::{BackEnd, SIMT_VECTOR, WARP};

/// The elements of f32 in a sector of global memory.
const SECTOR: i64 = 8;

/// The instruction that fills a fragment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Load {
    /// `ldmatrix.x4`.
    Matrices { transposed: bool },
    /// A plain load of consecutive elements.
    Vector,
}

#[derive(Debug)]
pub(crate) struct WarpOperand {
    /// (rows, BK, stage).
    pub(crate) layout: DynLayout,
    /// From (thread, copy, element) to the offset in a stage, before the swizzle.
    pub(crate) copies: DynLayout,
    /// From the same to the row in the matrix, the half of a gated B, and the depth.
    pub(crate) source: [DynLayout; 3],
    pub(crate) load: Load,
    /// From (lane, element, call, warp, step) to the offset in a stage, before the swizzle, that a lane gives to a load.
    pub(crate) loads: DynLayout,
}

impl WarpOperand {
    pub(super) fn new(variant: &Variant, operand: usize, instruction: &Instruction) -> Result<Self, Error> {
        let (design, major) = (&variant.design, variant.majors[operand]);
        let ([_, _, depth, stages], rows, threads) = (design.tile, design.tile[operand], design.threads());
        let vector = per_vector(design.input);

        // `order` numbers the tile's elements as they lie in global memory, and threads take `width` of them in turn.
        let (layout, order, width) = match (design.back_end, major) {
            // A SIMT lane loads several rows at once, so its copies transpose. The padding spreads a sector over the banks.
            (BackEnd::Simt, Major::K) => (
                DynLayout::with_stride((rows, depth, stages), (1, rows + SIMT_VECTOR, (rows + SIMT_VECTOR) * depth))?,
                DynLayout::with_stride((SECTOR, rows, depth / SECTOR), (rows, 1, rows * SECTOR))?,
                1,
            ),
            (BackEnd::Simt, Major::Mn) => {
                (DynLayout::make_layout((rows, depth, stages))?, DynLayout::make_layout(rows * depth)?, vector)
            }
            (_, Major::K) => {
                (swizzled_stages(variant, operand)?, DynLayout::with_stride((depth, rows), (rows, 1))?, vector)
            }
            (_, Major::Mn) => (swizzled_stages(variant, operand)?, DynLayout::make_layout(rows * depth)?, vector),
        };
        let stage = layout.unswizzled().take(0..2)?;
        let turns =
            DynLayout::with_stride((threads, rows * depth / width / threads, width), (width, width * threads, 1))?;
        let copied = order.composition(turns)?;
        let [row, half] = source_rows(variant, operand)?;
        let source = [
            modes([&row, &idle(depth)?])?.composition(&copied)?,
            modes([&half, &idle(depth)?])?.composition(&copied)?,
            DynLayout::with_stride((rows, depth), (0, 1))?.composition(&copied)?,
        ];

        // ((instruction's rows, its depth), ((repeat, warp), step)).
        let divided = stage.zipped_divide((instruction.shape[operand], instruction.shape[2]))?;
        let held = divided.get(&[0])?.composition(&instruction.operands[operand])?;
        let dealt = divided
            .get(&[1, 0])?
            .with_shape((design.part()[operand] / instruction.shape[operand], design.units[operand]))?;
        let fragment = modes([&held.get(&[0])?, &modes([&held.get(&[1])?, &dealt.get(&[0])?])?])?;
        let (load, per_call) = match (design.back_end, design.input) {
            (BackEnd::Simt, _) => (Load::Vector, SIMT_VECTOR),
            (_, Dtype::F64) => (Load::Vector, 1),
            _ => (Load::Matrices { transposed: major == Major::Mn }, vector),
        };
        let one_call = match load {
            Load::Matrices { transposed } => MatrixCopy::Load { transposed }.rows(design.input)?,
            Load::Vector => DynLayout::make_layout((WARP, per_call))?,
        };
        let calls = DynLayout::with_stride(extent(&fragment, 1) / per_call, WARP * per_call)?;
        let given = fragment.composition(modes([&one_call.get(&[0])?, &one_call.get(&[1])?, &calls])?)?;
        let mut warps = [idle(design.units[0])?, idle(design.units[1])?];
        warps[operand] = dealt.get(&[1])?;
        let (warps, steps) = (modes(warps.each_ref())?, divided.get(&[1, 1])?);
        let loads = modes([&given.get(&[0])?, &given.get(&[1])?, &given.get(&[2])?, &warps, &steps])?;
        Ok(Self { copies: stage.composition(&copied)?, layout, source, load, loads })
    }
}
