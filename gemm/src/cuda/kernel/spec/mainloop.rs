//! How A and B get from global memory, through the stages in shared memory, to the MMA instructions.

use layout_kernel::cuda::lower::{
    AsyncCopies, Boxes, Descriptors, FragmentLoads, MmaInput, WarpCopy, from_modes, swizzled_stages,
};
use layout_types::{DynLayout, DynTiledMma};

use super::Variant;
use crate::Error;
use crate::cuda::kernel::plan::{BackEnd, SIMT_VECTOR};
use crate::cuda::{Dtype, Major};

/// The layouts of A and of B, for one of the two kinds of main loop.
#[derive(Debug)]
pub(crate) enum Mainloop {
    Tma(Box<[TmaOperand; 2]>),
    CpAsync(Box<[CpAsyncOperand; 2]>),
}

/// An operand that TMA loads and `wgmma` reads.
#[derive(Debug)]
pub(crate) struct TmaOperand {
    /// (rows, BK, stage) -> offset in shared memory.
    pub(crate) stages: DynLayout,
    pub(crate) boxes: Boxes,
    pub(crate) source: SourceRows,
    pub(crate) descriptors: Descriptors,
}

/// An operand that all threads copy with `cp.async`, and that each warp then loads into registers.
#[derive(Debug)]
pub(crate) struct CpAsyncOperand {
    /// (rows, BK, stage) -> offset in shared memory.
    pub(crate) stages: DynLayout,
    pub(crate) copies: AsyncCopies,
    /// With the modes of the copies: (thread, element, call).
    pub(crate) source: SourceRows,
    /// (thread, element, call) -> depth in the stage.
    pub(crate) source_k: DynLayout,
    pub(crate) loads: FragmentLoads,
}

/// Where the rows of an operand's tile come from. They are simply the matrix's rows, except in a gated B. There each warp
/// or warpgroup gets some gates and then their values, so that a thread holds both accumulators of a result.
#[derive(Debug)]
pub(crate) struct SourceRows {
    /// -> row within a half of the matrix, counted from the tile's first.
    pub(crate) row: DynLayout,
    /// -> 1 for the half that has the values of a gated B, and otherwise 0.
    pub(crate) half: DynLayout,
}

impl SourceRows {
    /// With one mode: the row of the tile.
    pub(super) fn new(variant: &Variant, input: MmaInput) -> Result<Self, Error> {
        let halves = if input == MmaInput::B { variant.formula.halves() } else { 1 };
        let run = variant.design.consecutive_rows(input, variant.formula.gated);
        // (row in a run, half, run).
        let shape = [run, halves, variant.design.tile.rows_of(input) / run / halves];
        Ok(Self {
            row: DynLayout::with_stride(shape, [1, 0, run])?.coalesce()?,
            half: DynLayout::with_stride(shape, [0, 1, 0])?.coalesce()?,
        })
    }
}

impl Mainloop {
    pub(super) fn new(variant: &Variant, mma: &DynTiledMma) -> Result<Self, Error> {
        use MmaInput::{A, B};
        Ok(match variant.design.back_end {
            BackEnd::Wgmma => Self::Tma([TmaOperand::new(variant, A, mma)?, TmaOperand::new(variant, B, mma)?].into()),
            BackEnd::Mma | BackEnd::Simt => {
                Self::CpAsync([CpAsyncOperand::new(variant, A, mma)?, CpAsyncOperand::new(variant, B, mma)?].into())
            }
        })
    }

    /// (rows, BK, stage) -> offset in shared memory.
    pub(crate) fn stages(&self, input: MmaInput) -> &DynLayout {
        match self {
            Self::Tma(operands) => &operands[input].stages,
            Self::CpAsync(operands) => &operands[input].stages,
        }
    }
}

/// (rows, BK, stage) -> offset in shared memory.
fn stages_of(variant: &Variant, input: MmaInput) -> Result<DynLayout, Error> {
    let design = &variant.design;
    let major = variant.majors[input];
    let rows = design.tile.rows_of(input);
    let shape = [rows, design.tile.k, design.stages];
    // The lines of an MN-major tile run along its rows, so their length must divide some number of rows.
    let bits_dividing = |rows: i64| i64::from(rows.trailing_zeros()) - design.swizzle.base;
    let swizzle_bits = match (design.back_end, major) {
        // A SIMT lane loads several rows at once, so its stages are always MN-major, and copies from a K-major matrix
        // transpose. The padding then spreads the elements of one sector over the banks.
        (BackEnd::Simt, _) => {
            let pitch = if major == Major::K { rows + SIMT_VECTOR } else { rows };
            return Ok(DynLayout::with_stride(shape, (1, pitch, pitch * design.tile.k))?);
        }
        (_, Major::K) => design.swizzle.bits,
        (BackEnd::Wgmma, Major::Mn) => {
            design.swizzle.bits.min(bits_dividing(design.consecutive_rows(input, variant.formula.gated)))
        }
        // To be free of conflicts, `cp.async` needs lines as long as the banks are wide, whatever BK allows. A swizzle
        // with such lines has as many bits as its shift.
        (BackEnd::Mma, Major::Mn) => design.swizzle.shift.min(bits_dividing(rows)),
    };
    swizzled_stages(design.input, major, swizzle_bits, shape)
}

impl TmaOperand {
    fn new(variant: &Variant, input: MmaInput, mma: &DynTiledMma) -> Result<Self, Error> {
        let design = &variant.design;
        let stages = stages_of(variant, input)?;
        let consecutive_lines = match variant.majors[input] {
            Major::K => design.consecutive_rows(input, variant.formula.gated),
            Major::Mn => design.tile.k,
        };
        let boxes = Boxes::new(&stages.take(0..2)?, design.input, consecutive_lines, design.sharers(input))?;
        let descriptors = Descriptors::new(&stages, &boxes, design.input, mma, input)?;
        Ok(Self { stages, boxes, source: SourceRows::new(variant, input)?, descriptors })
    }
}

impl CpAsyncOperand {
    fn new(variant: &Variant, input: MmaInput, mma: &DynTiledMma) -> Result<Self, Error> {
        let design = &variant.design;
        let major = variant.majors[input];
        let stages = stages_of(variant, input)?;
        let stage = stages.take(0..2)?;

        let copies = AsyncCopies::new(&stage, design.input, major, design.threads())?;
        let at_any_depth = DynLayout::with_stride(design.tile.k, 0)?;
        let of_copies = |of_rows: &DynLayout| copies.sources(&from_modes([of_rows, &at_any_depth])?);
        let rows = SourceRows::new(variant, input)?;
        let source = SourceRows { row: of_copies(&rows.row)?, half: of_copies(&rows.half)? };
        let source_k = copies.sources(&DynLayout::with_stride((design.tile.rows_of(input), design.tile.k), (0, 1))?)?;

        let instruction = match (design.back_end, design.input) {
            (BackEnd::Simt, _) => WarpCopy::Vector { elements: SIMT_VECTOR },
            (_, Dtype::F64) => WarpCopy::Vector { elements: 1 },
            _ => WarpCopy::Matrices { transposed: major == Major::Mn },
        };
        let loads = FragmentLoads::new(&stage, design.input, instruction, mma, input)?;
        Ok(Self { stages, copies, source, source_k, loads })
    }
}
