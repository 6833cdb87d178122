//! C on its way through shared memory, where a warp turns its scattered sums into whole rows.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::{Boxes, MatrixCopy, extent, modes, swizzled_atom};
use layout_types::DynLayout;

use super::instructions::simt_epilogue;
use super::{Sums, Target, Variant};
use crate::Error;
use crate::cuda::kernel::plan::{BackEnd, SIMT_LANES, SIMT_VECTOR, WARP};

/// The rows of a tensor-core instruction that one warp holds.
const WARP_ROWS: i64 = 16;
const MAX_BUFFERS: i64 = 4;

/// The size of a warp's staging buffers.
#[derive(Clone, Copy)]
pub(super) struct Chunks {
    pub(super) shape: [i64; 2],
    /// The elements from one row to the next.
    pitch: i64,
    buffers: i64,
}

/// How lanes write their values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Writes {
    /// `stmatrix.x4`.
    Matrices {
        transposed: bool,
    },
    Vectors,
    /// Pairs of 32-bit values. Two neighbouring rows would meet in the same banks, so the `lanes` lanes of each odd row
    /// make call `c ^ calls` when the others make call `c`.
    Crossed {
        lanes: i64,
        calls: i64,
    },
}

/// How a chunk goes on to C.
#[derive(Debug)]
pub(crate) enum Exit {
    Tma(Boxes),
    /// From (lane, element, access) to the offset in a buffer, before the swizzle, and to the row and the column of C
    /// counted from the chunk's first.
    Lanes {
        reads: DynLayout,
        places: [DynLayout; 2],
    },
}

#[derive(Debug)]
pub(crate) struct Staging {
    /// (rows, columns, buffer, warp).
    pub(crate) layout: DynLayout,
    pub(crate) bytes: i64,
    pub(crate) method: Writes,
    /// From (lane, element, call) to the offset in a buffer, before the swizzle, that a lane gives to a store.
    pub(crate) writes: DynLayout,
    pub(crate) exit: Exit,
    /// The last chunks of a tile that wait in registers, to be stored while the next tile is multiplied.
    pub(crate) deferred: i64,
}

fn warps(variant: &Variant) -> i64 {
    variant.design.team_threads() / WARP * variant.design.teams
}

impl Chunks {
    /// The widest chunks that fit in `room` bytes, or none if C is better stored straight from the registers.
    pub(super) fn choose(variant: &Variant, room: i64) -> Option<Self> {
        let (design, formula) = (&variant.design, &variant.formula);
        let ([_, columns], bytes) = (design.part(), formula.output.bytes());
        let columns = columns / formula.halves();
        let widths: &[i64] = match (design.back_end, bytes) {
            (BackEnd::Simt, _) => &[columns],
            _ if formula.target == Target::Strided => &[],
            // Narrower chunks have fewer terms in registers at once.
            (_, 2) if formula.reads_terms() => {
                &[64, 32, 16][usize::from(formula.gated) + usize::from(!formula.is_short())..]
            }
            (_, 2) => &[64, 32, 16],
            (_, 4) => &[32],
            _ => &[],
        };
        let (rows, padding) = if design.back_end == BackEnd::Simt {
            (SIMT_LANES[0], simt_epilogue(columns).1 - columns)
        } else {
            (WARP_ROWS, 0)
        };
        let fitting = widths.iter().filter(|&width| columns % width == 0).map(|&width| {
            let wanted = if variant.stores_by_tma() {
                MAX_BUFFERS.min(design.sums_per_thread() * WARP / (rows * width))
            } else {
                1
            };
            let buffers = wanted.min(room / (warps(variant) * rows * (width + padding) * bytes));
            Self { shape: [rows, width], pitch: width + padding, buffers }
        });
        fitting.into_iter().find(|chunks| chunks.buffers > 0)
    }
}

impl Staging {
    pub(super) fn new(variant: &Variant, chunks: Chunks, sums: &Sums) -> Result<Self, Error> {
        let (Chunks { shape: [rows, columns], pitch, buffers }, output) = (chunks, variant.formula.output);
        let (back_end, vector) = (variant.design.back_end, per_vector(output));
        let (shape, transposed) = ((rows, columns, buffers, warps(variant)), variant.formula.target == Target::Columns);
        let layout = match back_end {
            BackEnd::Simt => DynLayout::with_stride(shape, (pitch, 1, rows * pitch, rows * pitch * buffers))?,
            _ if transposed => {
                swizzled_atom((rows / vector).ilog2().into(), output)?.select(&[1, 0])?.tile_to_shape(shape)?
            }
            _ => swizzled_atom((columns / vector).ilog2().into(), output)?.tile_to_shape(shape)?,
        };
        let buffer = layout.unswizzled().take(0..2)?;

        let held = match back_end {
            BackEnd::Simt => buffer.composition(simt_epilogue(columns).0)?,
            _ => sums.in_buffer(if transposed { [1, rows] } else { [pitch, 1] })?,
        };
        let (method, per_call) = match (back_end, output.bytes()) {
            (BackEnd::Simt, _) => (Writes::Vectors, SIMT_VECTOR),
            (_, 4) => (Writes::Crossed { lanes: 4, calls: extent(&held, 1) / 4 }, 2),
            (BackEnd::Wgmma, _) => (Writes::Matrices { transposed }, vector),
            (BackEnd::Mma, _) => (Writes::Vectors, 2),
        };
        let one_call = match method {
            Writes::Matrices { transposed } => MatrixCopy::Store { transposed }.rows(output)?,
            _ => DynLayout::make_layout((WARP, per_call))?,
        };
        let calls = DynLayout::with_stride(extent(&held, 1) / per_call, WARP * per_call)?;
        let writes = held.composition(modes([&one_call.get(&[0])?, &one_call.get(&[1])?, &calls])?)?;

        let exit = if variant.stores_by_tma() {
            Exit::Tma(Boxes::of(&layout.take(0..2)?, output, if transposed { columns } else { rows }, 1)?)
        } else {
            let width = if variant.formula.target == Target::Vectors { vector } else { 1 };
            let turns = DynLayout::with_stride((WARP, width, rows * columns / WARP / width), (width, 1, WARP * width))?;
            let along_rows = |strides: [i64; 2]| DynLayout::with_stride((columns, rows), strides)?.composition(&turns);
            let reads = buffer.select(&[1, 0])?.composition(&turns)?;
            Exit::Lanes { reads, places: [along_rows([0, sums.spread()?])?, along_rows([1, 0])?] }
        };
        let chunk_registers = rows * columns * output.bytes() / 4 / WARP;
        let deferred =
            (variant.registers_for_deferring() / chunk_registers).min(extent(&sums.registers, 1) - buffers).max(0);
        Ok(Self {
            deferred,
            bytes: buffers * warps(variant) * rows * pitch * output.bytes(),
            layout,
            method,
            writes,
            exit,
        })
    }
}
