//! The staging of C in shared memory. A warp's accumulators are scattered over its lanes, so it writes each chunk of
//! results to a buffer of its own, from which whole rows go on to global memory.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::{
    AccumulatorChunks, Boxes, FragmentStores, Mn, RowReads, WARP, WarpCopy, extent, swizzled_atom,
};
use layout_types::DynLayout;
use layout_types::atoms::SimtEpilogue;
use layout_types::prelude::*;

use super::{CLayout, Variant};
use crate::Error;
use crate::cuda::kernel::plan::{BackEnd, SIMT_LANES, SIMT_VECTOR};
use crate::cuda::{Dtype, Major};

/// The rows of a tensor-core instruction that one warp holds.
const WARP_ROWS: i64 = 16;
/// The neighbouring columns that a lane holds of a tensor-core instruction.
const PAIR: i64 = 2;
/// The most buffers that a warp has. With several, it fills one while TMA stores the others.
const MAX_BUFFERS: i64 = 4;
/// The widths of a buffer whose rows are lines of a swizzle, of 128, 64 or 32 bytes.
const WIDTHS_OF_16_BITS: [i64; 3] = [64, 32, 16];
const WIDTH_OF_32_BITS: i64 = 32;

/// The sizes of a warp's staging buffers.
#[derive(Clone, Copy)]
pub(super) struct Buffers {
    /// The rows and columns of one, which holds a chunk.
    pub(super) shape: Mn,
    /// The elements from one row to the next.
    pitch: i64,
    count: i64,
}

/// How a chunk goes from its buffer to C.
#[derive(Debug)]
pub(crate) enum GlobalStore {
    Tma(Boxes),
    /// The warp's lanes read it back, and store it themselves.
    Lanes(RowReads),
}

#[derive(Debug)]
pub(crate) struct Staging {
    /// (row, column, buffer, warp) -> offset in shared memory.
    pub(crate) layout: DynLayout,
    pub(crate) bytes: i64,
    /// How a chunk goes from the registers to its buffer.
    pub(crate) stores: FragmentStores,
    pub(crate) global_store: GlobalStore,
    /// How many of a tile's last chunks wait in registers, to be stored while the next tile is multiplied.
    pub(crate) deferred_chunks: i64,
}

/// The warps of a block that have accumulators.
fn warps(variant: &Variant) -> i64 {
    variant.design.mma_warps() * variant.design.ping_pong_sides
}

/// The widths to try for a tensor-core kernel's buffers, the best first. With none, C is not staged.
fn tensor_core_widths(variant: &Variant) -> &'static [i64] {
    let formula = &variant.formula;
    match formula.output.bytes() {
        _ if formula.c_layout == CLayout::Strided => &[],
        // What the epilogue loads for a chunk stays in registers until it is used. So the widest chunk is halved for a
        // gated product, which loads twice as much, and halved again for a long formula.
        2 if formula.has_loads() => &WIDTHS_OF_16_BITS[usize::from(formula.gated) + usize::from(!formula.is_short())..],
        2 => &WIDTHS_OF_16_BITS,
        4 => &[WIDTH_OF_32_BITS],
        // A lane's pair of f64 is a whole vector already.
        _ => &[],
    }
}

impl Buffers {
    /// The widest buffers that fit in `room` bytes, or none if C is better stored straight from the registers.
    pub(super) fn choose(variant: &Variant, room: i64) -> Option<Self> {
        let Variant { design, formula, .. } = variant;
        let columns = design.warp_tile().n / formula.halves();
        let fitting = |shape: Mn, pitch: i64| {
            let chunks = design.accumulators_per_thread() * WARP / (shape.m * shape.n);
            let wanted = if variant.stores_by_tma() { MAX_BUFFERS.min(chunks) } else { 1 };
            let count = wanted.min(room / (warps(variant) * shape.m * pitch * formula.output.bytes()));
            (count > 0).then_some(Self { shape, pitch, count })
        };
        if design.back_end == BackEnd::Simt {
            return fitting(Mn::new(SIMT_LANES.m, columns), SimtChunk::new(columns).pitch);
        }
        let mut widths = tensor_core_widths(variant).iter().filter(|&width| columns % width == 0);
        widths.find_map(|&width| fitting(Mn::new(WARP_ROWS, width), width))
    }

    /// (row, column, buffer, warp) -> offset in shared memory. SIMT buffers are padded, and the others swizzled.
    fn layout(self, variant: &Variant) -> Result<DynLayout, Error> {
        let Self { shape: Mn { m: rows, n: columns }, pitch, count } = self;
        let shape = (rows, columns, count, warps(variant));
        let output = variant.formula.output;
        // A line of the swizzle is a whole row of the buffer, or a whole column.
        let swizzled = |major: Major, line: i64| {
            Ok(swizzled_atom(output, major, (line / per_vector(output)).ilog2().into())?.tile_to_shape(shape)?)
        };
        match (variant.design.back_end, variant.formula.c_layout) {
            (BackEnd::Simt, _) => Ok(DynLayout::with_stride(shape, (pitch, 1, rows * pitch, rows * pitch * count))?),
            (_, CLayout::ColumnVectors) => swizzled(Major::Mn, rows),
            _ => swizzled(Major::K, columns),
        }
    }
}

impl Staging {
    pub(super) fn new(variant: &Variant, buffers: Buffers, chunks: &AccumulatorChunks) -> Result<Self, Error> {
        let Variant { design, formula, .. } = variant;
        let Mn { m: rows, n: columns } = buffers.shape;
        let output = formula.output;
        let transposed = formula.c_layout == CLayout::ColumnVectors;
        let layout = buffers.layout(variant)?;
        let buffer = layout.take(0..2)?;

        // (lane, value) -> column-major index of the buffer.
        let held = match design.back_end {
            BackEnd::Simt => SimtChunk::new(columns).held,
            BackEnd::Wgmma | BackEnd::Mma => chunks.in_chunk(rows)?,
        };
        let stores_by = |instruction: WarpCopy| FragmentStores::new(&buffer, output, instruction, &held);
        let stores = match (design.back_end, output.bytes()) {
            (BackEnd::Simt, _) => stores_by(WarpCopy::Vector { elements: SIMT_VECTOR })?,
            (_, 4) => stores_by(WarpCopy::Vector { elements: PAIR })?.crossed(),
            (BackEnd::Wgmma, _) => stores_by(WarpCopy::Matrices { transposed })?,
            // `stmatrix` needs sm_90.
            (BackEnd::Mma, _) => stores_by(WarpCopy::Vector { elements: PAIR })?,
        };

        let global_store = if variant.stores_by_tma() {
            let lines = if transposed { columns } else { rows };
            GlobalStore::Tma(Boxes::new(&buffer, output, lines, 1)?)
        } else {
            let width = if formula.c_layout == CLayout::RowVectors { per_vector(output) } else { 1 };
            GlobalStore::Lanes(RowReads::new(&buffer, output, width, chunks.lane_row_step()?)?)
        };

        // The first chunks have free buffers, so only the others could have to wait.
        let registers_per_chunk = words(output, chunks.values());
        let could_wait = (chunks.count() - buffers.count).max(0);
        let deferred_chunks = could_wait.min(variant.registers_for_deferring() / registers_per_chunk);
        let bytes = layout.cosize()? * output.bytes();
        Ok(Self { layout, bytes, stores, global_store, deferred_chunks })
    }

    /// The buffers that each warp has.
    pub(crate) fn buffers(&self) -> i64 {
        extent(&self.layout, 2)
    }
}

/// The 32-bit words, or registers, that this many elements fill.
pub(crate) fn words(element: Dtype, count: i64) -> i64 {
    count * element.bytes() / 4
}

/// The buffer of a SIMT warp, which has one row from each row of lanes.
struct SimtChunk {
    /// (lane, value) -> column-major index of the buffer.
    held: DynLayout,
    /// The length of a row with its padding.
    pitch: i64,
}

impl SimtChunk {
    /// `SimtEpilogue` takes its columns as a type, so there is a case for each width that a warp can have.
    fn new(columns: i64) -> Self {
        const DOWN: usize = SIMT_LANES.m as usize;
        const ACROSS: usize = SIMT_LANES.n as usize;
        const VECTOR: usize = SIMT_VECTOR as usize;
        macro_rules! one_of {
            ($($columns:tt)*) => {
                match columns {
                    $($columns => {
                        let lanes = layout!((DOWN, ACROSS):(ACROSS, 1));
                        let epilogue = SimtEpilogue::new(lanes, layout!($columns), layout!(VECTOR));
                        Self { held: epilogue.thread_values().to_dyn(), pitch: epilogue.leading_dimension() as i64 }
                    })*
                    _ => unreachable!("a plan's limits leave no other width"),
                }
            };
        }
        one_of!(32 64 128 256)
    }
}
