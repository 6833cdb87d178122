//! Which element of a tile of C each accumulator holds.
//!
//! A thread's accumulators are a grid: every one of some rows of the tile, crossed with every one of some columns. Neither
//! the rows nor the columns need be neighbours. [`Accumulators`] finds that grid, and [`AccumulatorChunks`] cuts it into
//! the pieces that an epilogue takes one at a time.

use layout_types::{DynLayout, DynTiledMma, Leaf, MmaOperand, Value};

use super::{Mn, Positions, WARP, extent, from_modes, modes};
use crate::Error;

/// In this file a *place* is `row + SIDE * column`: an offset in a column-major square that is larger than any tile. So
/// coalescing never merges a step down with a step across, and a stride shows which of the two it is.
const SIDE: i64 = 4096;

/// The accumulators of a tiled MMA.
pub struct Accumulators {
    /// Lane -> place, counted from its warp's first.
    lanes: DynLayout,
    /// Warp -> the place of its first accumulator.
    warps: DynLayout,
    /// (row, column) of a thread's grid -> place, counted from the thread's first.
    places: DynLayout,
    /// (row, column) of a thread's grid -> register.
    registers: DynLayout,
}

/// Sorts the leaves of `layout` into two modes: those at which `places` steps down, and those at which it steps across.
/// The two layouts have one shape.
fn down_and_across(layout: &DynLayout, places: &DynLayout) -> Result<DynLayout, Error> {
    let leaves = layout.leaves()?.iter().zip(places.leaves()?);
    let (down, across): (Vec<_>, Vec<_>) = leaves.partition(|(_, place)| place.stride < SIDE);
    let mode = |leaves: Vec<(&Leaf, &Leaf)>| {
        // The leaf 1:0 keeps the mode from being empty.
        let extents = leaves.iter().map(|(leaf, _)| leaf.extent).chain([1]);
        let strides = leaves.iter().map(|(leaf, _)| leaf.stride).chain([0]);
        DynLayout::with_stride(Value::from_iter(extents), Value::from_iter(strides))?.coalesce()
    };
    from_modes([&mode(down)?, &mode(across)?])
}

impl Accumulators {
    pub fn new(mma: &DynTiledMma) -> Result<Self, Error> {
        let [rows, columns, _] = mma.tile_shape();
        if rows.max(columns) >= SIDE {
            return Err(Error::Unsupported(format!("a tile of {rows} x {columns} must be under {SIDE} each way")));
        }
        let tile = DynLayout::with_stride((rows, columns), (1, SIDE))?;
        let [threads, values, repeats_down, repeats_across] = modes(&mma.partition_layout(MmaOperand::C, &tile)?);
        let [lanes, warps] = modes(&threads.with_shape((WARP, threads.size() / WARP))?);

        // Register -> place. The registers of one instruction are consecutive, and its repeats go down first.
        let held = from_modes([&values, &repeats_down, &repeats_across])?;
        let places = down_and_across(&held, &held)?;
        let registers = down_and_across(&DynLayout::make_layout(held.shape())?, &held)?;
        Ok(Self { lanes, warps, places, registers })
    }

    /// The rows and columns of a thread's grid.
    pub fn per_thread(&self) -> Mn {
        Mn::new(extent(&self.places, 0), extent(&self.places, 1))
    }

    /// The lanes of a warp, down and across.
    pub fn lane_grid(&self) -> Result<Mn, Error> {
        let grid = down_and_across(&self.lanes, &self.lanes)?;
        Ok(Mn::new(extent(&grid, 0), extent(&grid, 1)))
    }

    /// How many of a thread's columns are neighbours in the tile. They make a *vector*.
    pub fn vector_length(&self) -> Result<i64, Error> {
        Ok(self.places.get(&[1])?.leaves()?[0].extent)
    }

    /// Cuts each thread's grid into chunks with these rows and columns. The columns must be whole vectors.
    pub fn in_chunks(&self, chunk: Mn) -> Result<AccumulatorChunks, Error> {
        let grid = self.per_thread();
        let vector = self.vector_length()?;
        // A chunk's values go along a vector, down the rows, and on to the next vector: the order that `stmatrix` takes.
        let value_shape = (vector, chunk.m, chunk.n / vector);
        // (value, chunk) -> column-major index of a thread's grid. The chunks go across first.
        let order = DynLayout::with_stride(
            (value_shape, (grid.n / chunk.n, grid.m / chunk.m)),
            ((grid.m, 1, grid.m * vector), (grid.m * chunk.n, chunk.m)),
        )?;
        let [values, chunks] = modes(&self.places.composition(&order)?);
        let places = from_modes([&self.lanes, &values, &chunks, &self.warps])?;
        let column_of_value = DynLayout::with_stride(value_shape, (1, 0, vector))?;
        Ok(AccumulatorChunks {
            positions: Positions::in_tile([SIDE; 2], &places)?,
            registers: self.registers.composition(&order)?,
            value_of_column: column_of_value.right_inverse()?,
            across: grid.n / chunk.n,
            places,
        })
    }
}

/// Accumulators in the order that an epilogue takes them: a chunk at a time, in which each lane has some *values*.
#[derive(Debug)]
pub struct AccumulatorChunks {
    /// (lane, value, chunk, warp) -> place.
    places: DynLayout,
    /// (lane, value, chunk, warp) -> row and column in the tile.
    pub positions: Positions,
    /// (value, chunk) -> register.
    pub registers: DynLayout,
    /// The number of a column, among those that a lane has in a chunk -> the first value in that column.
    pub value_of_column: DynLayout,
    /// The chunks that lie side by side. They are numbered across first.
    pub across: i64,
}

impl AccumulatorChunks {
    /// The values that a lane has in a chunk.
    pub fn values(&self) -> i64 {
        extent(&self.registers, 0)
    }

    pub fn count(&self) -> i64 {
        extent(&self.registers, 1)
    }

    /// (lane, value, chunk, warp) -> column-major index of a tile with so many rows.
    pub(crate) fn indices(&self, rows: i64) -> Result<DynLayout, Error> {
        Ok(DynLayout::with_stride([SIDE; 2], [1, rows])?.composition(&self.places)?)
    }

    /// (thread, value) -> column-major index of a buffer that so many `warps` fill, each with so many `chunks` side by
    /// side. Those warps must hold `rows` neighbouring rows of the tile.
    pub(crate) fn in_buffer(&self, rows: i64, warps: i64, chunks: i64) -> Result<DynLayout, Error> {
        let [lanes, values, all_chunks, all_warps] = modes(&self.places);
        let threads = from_modes([&lanes, &all_warps.composition(DynLayout::make_layout(warps)?)?])?.coalesce()?;
        let step = if self.across > 1 { all_chunks.at(1)? } else { 0 };
        let values = from_modes([&values, &DynLayout::with_stride(chunks, step)?])?.coalesce()?;
        Ok(DynLayout::with_stride([SIDE; 2], [1, rows])?.composition(from_modes([&threads, &values])?)?)
    }
}
