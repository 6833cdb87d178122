//! A warp's copies between shared memory and its registers.

use layout_types::access::{Access, Pattern};
use layout_types::{CopySide, DynCopyAtom, DynLayout, DynTiledCopy, DynTiledMma};

use super::{CopyPartition, MmaInput, WARP, banks, bits, extent, from_modes, modes};
use crate::{Dtype, Error};

/// The 8x8 matrices that one `ldmatrix` or `stmatrix` moves.
const MATRICES: u32 = 4;
/// The lanes that hold one row of a tensor core's accumulators.
const LANES_PER_ROW: i64 = 4;

/// The instruction of a copy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WarpCopy {
    /// `ldmatrix.x4` or `stmatrix.x4`. Each lane names one row of 16 bytes, whose elements four lanes hold.
    Matrices { transposed: bool },
    /// A plain load or store of this many consecutive elements.
    Vector { elements: i64 },
}

#[derive(Clone, Copy)]
enum Direction {
    Load,
    Store,
}

impl WarpCopy {
    fn atom(self, direction: Direction, element: Dtype) -> Result<DynCopyAtom, Error> {
        let in_bits = match (self, direction) {
            (Self::Matrices { transposed: false }, Direction::Load) => DynCopyAtom::named("SM75_U32x4_LDSM_N"),
            (Self::Matrices { transposed: true }, Direction::Load) => DynCopyAtom::named("SM75_U16x8_LDSM_T"),
            (Self::Matrices { transposed: false }, Direction::Store) => DynCopyAtom::named("SM90_U32x4_STSM_N"),
            (Self::Matrices { transposed: true }, Direction::Store) => DynCopyAtom::named("SM90_U16x8_STSM_T"),
            (Self::Vector { elements }, _) => DynCopyAtom::universal_copy(elements as usize * bits(element)),
        };
        Ok(in_bits?.recast(bits(element))?)
    }

    fn access(self, direction: Direction, element: Dtype, offsets: &DynLayout) -> Access {
        match (self, direction) {
            (Self::Matrices { .. }, Direction::Load) => Access::ldmatrix(bits(element) as u32, MATRICES),
            (Self::Matrices { .. }, Direction::Store) => Access::stmatrix(bits(element) as u32, MATRICES),
            (Self::Vector { .. }, Direction::Load) => banks::vector_access(Access::load, element, offsets),
            (Self::Vector { .. }, Direction::Store) => banks::vector_access(Access::store, element, offsets),
        }
    }
}

/// The loads that give each warp of a tiled MMA its fragments of A or B. They fill a thread's registers in order.
#[derive(Debug)]
pub struct FragmentLoads {
    element: Dtype,
    pub instruction: WarpCopy,
    /// (lane, element, call, warp, step of K) -> the offset that the lane names in the tile, before its swizzle.
    pub offsets: DynLayout,
}

impl FragmentLoads {
    /// `tile` is (rows, K), and has as many rows as the tile of `mma`.
    pub fn new(
        tile: &DynLayout,
        element: Dtype,
        instruction: WarpCopy,
        mma: &DynTiledMma,
        input: MmaInput,
    ) -> Result<Self, Error> {
        let copy = DynTiledCopy::make_tiled_copy_for(input.into(), &instruction.atom(Direction::Load, element)?, mma)?;
        let CopyPartition { threads, elements, calls, repeats: steps } =
            CopyPartition::new(&copy, CopySide::Source, tile)?;
        let [lanes, warps] = modes(&threads.with_shape((WARP, threads.size() / WARP))?);
        Ok(Self { element, instruction, offsets: from_modes([&lanes, &elements, &calls, &warps, &steps])? })
    }

    pub fn elements_per_call(&self) -> i64 {
        extent(&self.offsets, 1)
    }

    /// The calls in one step of K.
    pub fn calls(&self) -> i64 {
        extent(&self.offsets, 2)
    }

    pub fn steps(&self) -> i64 {
        extent(&self.offsets, 4)
    }

    /// The accesses to `tile`, for counting bank conflicts.
    pub fn pattern(&self, tile: &DynLayout) -> Result<Pattern, Error> {
        banks::pattern(self.instruction.access(Direction::Load, self.element, &self.offsets), tile, &self.offsets)
    }
}

/// The stores with which a warp writes values from its registers, in order, to a buffer.
#[derive(Debug)]
pub struct FragmentStores {
    element: Dtype,
    pub instruction: WarpCopy,
    /// (lane, element, call) -> the offset that the lane names in the buffer, before its swizzle.
    pub offsets: DynLayout,
    pub crossing: Option<Crossing>,
}

/// A change in the order of stores that avoids bank conflicts. When lanes store pairs of 32-bit accumulators, two
/// neighbouring rows meet in the same banks. So the lanes of odd rows make call `c ^ call_mask` when the others make `c`.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub lanes_per_row: i64,
    pub call_mask: i64,
}

impl FragmentStores {
    /// `buffer` is (rows, columns), and `held` is (lane, value) -> column-major index of the buffer.
    pub fn new(buffer: &DynLayout, element: Dtype, instruction: WarpCopy, held: &DynLayout) -> Result<Self, Error> {
        let atom = instruction.atom(Direction::Store, element)?;
        let copy = DynTiledCopy::make_tiled_copy_impl(&atom, held, [extent(buffer, 0), extent(buffer, 1)])?;
        let offsets = CopyPartition::new(&copy, CopySide::Destination, buffer)?.by_call()?;
        Ok(Self { element, instruction, offsets, crossing: None })
    }

    /// Adds the [`Crossing`] in which the odd rows start in the other half of the buffer's columns.
    pub fn crossed(self) -> Self {
        Self { crossing: Some(Crossing { lanes_per_row: LANES_PER_ROW, call_mask: self.calls() / 2 }), ..self }
    }

    pub fn elements_per_call(&self) -> i64 {
        extent(&self.offsets, 1)
    }

    pub fn calls(&self) -> i64 {
        extent(&self.offsets, 2)
    }

    /// The accesses to `buffer`, for counting bank conflicts.
    pub fn pattern(&self, buffer: &DynLayout) -> Result<Pattern, Error> {
        let access = self.instruction.access(Direction::Store, self.element, &self.offsets);
        let elements = self.elements_per_call();
        banks::reordered_pattern(access, buffer, &self.offsets, |lane, value| match self.crossing {
            Some(crossing) if lane / crossing.lanes_per_row % 2 == 1 => value ^ (crossing.call_mask * elements),
            _ => value,
        })
    }
}

/// (lane, element, call) -> column-major index of a buffer, which a warp takes row after row, `width` elements to a lane.
pub(crate) fn by_rows(rows: i64, columns: i64, width: i64) -> Result<DynLayout, Error> {
    let calls = rows * columns / WARP / width;
    let row_major = DynLayout::with_stride((WARP, width, calls), (width, 1, WARP * width))?;
    Ok(DynLayout::with_stride((columns, rows), (rows, 1))?.composition(row_major)?)
}
