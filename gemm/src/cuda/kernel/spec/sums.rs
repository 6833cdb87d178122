//! Which element of C each of a thread's sums becomes.

use layout_kernel::cuda::lower::{extent, modes};
use layout_types::{DynLayout, Value};

use super::{Instruction, Variant, source_rows};
use crate::Error;
use crate::cuda::kernel::plan::WARP;

/// A place in a tile is one index in a square this large, which holds any tile.
const SIDE: i64 = 4096;

/// The epilogue takes a thread's sums a chunk at a time. A warp's chunk is a block of C.
#[derive(Debug)]
pub(crate) struct Sums {
    /// From (lane, value, chunk, warp) to the place in the tile of C.
    index: DynLayout,
    /// From the same to the row, and to the column.
    pub(crate) places: [DynLayout; 2],
    /// From (value, chunk) to the register.
    pub(crate) registers: DynLayout,
    /// From a value to the number of its column among a lane's in the chunk, and back to the first value there.
    pub(crate) column_of_value: DynLayout,
    pub(crate) first_of_column: DynLayout,
    /// In a gated product, the registers from a gate to the value that it multiplies.
    pub(crate) partner: i64,
}

/// `places` as offsets under these strides of the row and the column.
fn project(places: &DynLayout, strides: [i64; 2]) -> Result<DynLayout, Error> {
    Ok(DynLayout::with_stride([SIDE; 2], strides)?.composition(places)?)
}

/// The leaves of `layout` as two modes: those at which `places`, of the same shape, steps down, and those across.
fn down_and_across(layout: &DynLayout, places: &DynLayout) -> Result<DynLayout, Error> {
    let pick = |down: bool| {
        let leaves = layout.leaves()?.iter().zip(places.leaves()?).filter(|(_, place)| (place.stride < SIDE) == down);
        let (extents, strides): (Vec<_>, Vec<_>) =
            leaves.map(|(leaf, _)| (leaf.extent, leaf.stride)).chain([(1, 0)]).unzip();
        DynLayout::with_stride(Value::from_iter(extents), Value::from_iter(strides))?.coalesce()
    };
    modes([&pick(true)?, &pick(false)?])
}

impl Sums {
    /// `chunk` is the rows and columns of a warp's chunk, if C is staged.
    pub(super) fn new(variant: &Variant, instruction: &Instruction, chunk: Option<[i64; 2]>) -> Result<Self, Error> {
        let (design, [height, width, _]) = (&variant.design, instruction.shape);
        let parts =
            DynLayout::with_stride((design.tile[0], design.tile[1]), (1, SIDE))?.zipped_divide(design.part())?;
        let repeats = parts.get(&[0])?.zipped_divide((height, width))?;
        let one = repeats.get(&[0])?.composition(&instruction.sums)?;
        let values = modes([&one.get(&[1])?, &repeats.get(&[1])?])?;
        let threads = modes([&one.get(&[0])?, &parts.get(&[1])?])?.with_shape((WARP, design.team_threads() / WARP))?;
        // So far columns are those of the tile of B, of which a gated product has two for each of C.
        let [column, _] = source_rows(variant, 1)?;
        let column = DynLayout::with_stride(SIDE, SIDE)?.composition(column)?;
        let threads = modes([&DynLayout::make_layout(SIDE)?, &column])?.composition(threads)?;

        // A thread's sums are a grid: some rows times some columns.
        let (grid, lanes) = (down_and_across(&values, &values)?, threads.get(&[0])?);
        let registers = down_and_across(&DynLayout::make_layout(values.shape())?, &values)?;
        let (down, across) = (extent(&grid, 0), extent(&grid, 1) / variant.formula.halves());
        let (vector, lane_grid) = (grid.get(&[1])?.leaves()?[0].extent, down_and_across(&lanes, &lanes)?);
        let [high, wide] = match chunk {
            Some([rows, columns]) => [rows / extent(&lane_grid, 0), columns / extent(&lane_grid, 1)],
            None => [down.min(2), (1..=2).rfind(|count| across / vector % count == 0).unwrap_or(1) * vector],
        };
        // Values go along a vector, down, and across, which is the order that `stmatrix` takes. Chunks go across first.
        let order = DynLayout::with_stride(
            ((vector, high, wide / vector), (across / wide, down / high)),
            ((down, 1, down * vector), (down * wide, high)),
        )?;
        let values = grid.composition(&order)?;
        let index = modes([&lanes, &values.get(&[0])?, &values.get(&[1])?, &threads.get(&[1])?])?;
        let column_of_value = DynLayout::with_stride((vector, high, wide / vector), (1, 0, vector))?;
        Ok(Self {
            first_of_column: column_of_value.right_inverse()?,
            column_of_value,
            places: [project(&index, [1, 0])?, project(&index, [0, 1])?],
            partner: if variant.formula.gated { registers.at((0, across))? } else { 0 },
            registers: registers.composition(&order)?,
            index,
        })
    }

    /// The rows of C from one row of a chunk to the next. A SIMT lane owns several rows, and a chunk has one of each lane.
    pub(super) fn spread(&self) -> Result<i64, Error> {
        Ok(self.places[0].get(&[0])?.filter()?.leaves()?[0].stride)
    }

    /// From (lane, value) to the offset in a buffer with these strides, for one chunk whose rows are consecutive.
    pub(super) fn in_buffer(&self, strides: [i64; 2]) -> Result<DynLayout, Error> {
        project(&self.index.take(0..2)?, strides)
    }
}
