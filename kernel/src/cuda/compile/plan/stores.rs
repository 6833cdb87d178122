//! How the chunks of an epilogue reach memory. A warp's accumulators are scattered over its lanes, so it writes each chunk
//! to a small buffer, from which whole rows or columns go on.
//!
//! What fills a buffer is a *parcel*. As a rule that is one chunk of one warp. But a warp's 16 rows would make short lines of a
//! column-major output, so there a warpgroup fills a buffer together, and narrow chunks go side by side.

use layout_types::DynLayout;

use super::epilogue::Epilogue;
use super::products::{Instruction, TensorCores};
use super::staging::tensor_map;
use super::{Context, Plan};
use crate::Error;
use crate::cuda::compile::parameters::Map;
use crate::cuda::element::per_vector;
use crate::cuda::lower::{
    AccumulatorChunks, FragmentStores, Held, Lines, Mn, SharedTile, WARP, WARPGROUP, WarpCopy, by_rows, from_modes,
    gcd, modes,
};
use crate::tile::ir::{Axis, Op, Shape, Unary};

/// A warp's accumulators lie in strips of this many rows, which is its share of a parcel's height.
const STRIP_ROWS: i64 = 16;
/// The neighbouring columns that a lane holds of a tensor-core instruction.
const PAIR: i64 = 2;
/// The shortest and the longest line of a swizzle.
const MIN_LINE_BYTES: i64 = 32;
pub(super) const MAX_LINE_BYTES: i64 = 128;
/// A warp that has no more columns than this gains nothing by transposing its results.
pub const TOO_NARROW_TO_TRANSPOSE: i64 = 16;
/// The fewest columns of a warpgroup's parcel. Each warp then has TMA store a whole pattern of the swizzle.
const MIN_SHARED_COLUMNS: i64 = 32;
/// Without a buffer, a thread's chunk has up to this many rows, and this many vectors in each. A small chunk keeps few
/// addresses in registers.
const UNSTAGED_CHUNK_SIDE: i64 = 2;

pub(crate) struct ChunkedStore {
    pub(crate) chunks: AccumulatorChunks,
    /// `None` if the lanes store straight from their registers.
    pub(crate) staging: Option<Staging>,
}

pub(crate) struct Staging {
    /// One parcel.
    pub(crate) buffer: SharedTile,
    /// The warps that fill it: one, or a warpgroup's. Each of them has TMA store an equal share of its columns.
    pub(crate) warps: i64,
    /// The chunks of each warp in it. The last parcel across a tile may have fewer.
    pub(crate) chunks_per_parcel: i64,
    /// Parcel -> its first chunk.
    pub(crate) first_chunks: DynLayout,
    /// How a parcel goes from the registers to the buffer.
    pub(crate) stores: FragmentStores,
    pub(crate) exit: Exit,
}

/// How a parcel goes from its buffer to the output.
pub(crate) enum Exit {
    Tma(Map),
    /// The lanes read the buffer row after row, so that their stores coalesce.
    Lanes {
        /// (lane, element, call) -> offset in the buffer, before its swizzle.
        reads: DynLayout,
        /// The tile as they then have it. A thread's values have the shape (element, call, chunk).
        held: Box<Held>,
    },
}

impl ChunkedStore {
    /// With a buffer whose rows have up to `row_bytes`, if there is room for one and it helps.
    pub(super) fn new(plan: &Plan<'_>, epilogue: &Epilogue, row_bytes: Option<i64>) -> Result<Self, Error> {
        let cores =
            plan.products[&epilogue.product].cores.as_ref().expect("an epilogue follows an instruction's layout");
        if let Some(row_bytes) = row_bytes
            && let Some(staged) = Self::staged(plan, epilogue, cores, row_bytes)?
        {
            return Ok(staged);
        }
        let accumulators = &epilogue.accumulators;
        let (all, vector) = (accumulators.per_thread(), accumulators.vector_length()?);
        let chunk = Mn::new(gcd(all.m, UNSTAGED_CHUNK_SIDE), gcd(all.n / vector, UNSTAGED_CHUNK_SIDE) * vector);
        Ok(Self { chunks: accumulators.in_chunks(chunk)?, staging: None })
    }

    fn staged(
        plan: &Plan<'_>,
        epilogue: &Epilogue,
        cores: &TensorCores,
        row_bytes: i64,
    ) -> Result<Option<Self>, Error> {
        let context = &plan.context;
        let Epilogue { store, accumulators, .. } = epilogue;
        let (form, element) = (context.form(&store.place), context.program[store.value].ty.dtype());
        let lanes = accumulators.lane_grid()?;
        let warp_columns = accumulators.per_thread().n * lanes.n;
        let is_transposed = form.fastest == Axis::Rows;
        let columns = gcd(warp_columns, (row_bytes / element.bytes()).min(most_columns(context, epilogue)));
        let instruction = match (cores.instruction, element.bytes()) {
            // A lane's neighbouring accumulators make a whole vector already.
            _ if accumulators.vector_length()? >= per_vector(element) => return Ok(None),
            (Instruction::OuterProduct, _) => return Ok(None),
            (Instruction::Wgmma, 2) if is_transposed && warp_columns > TOO_NARROW_TO_TRANSPOSE => {
                WarpCopy::Matrices { transposed: true }
            }
            _ if !form.has_consecutive_columns() || is_transposed => return Ok(None),
            (Instruction::Wgmma, 2) => WarpCopy::Matrices { transposed: false },
            // `stmatrix` needs sm_90, and moves only 16-bit elements.
            _ => WarpCopy::Vector { elements: PAIR },
        };
        // With a split K, only some warps of a warpgroup store. Several outputs take turns with the warps' own buffers.
        let is_shared = is_transposed && plan.split.is_none() && plan.epilogues.len() == 1;
        let (warps, parcel_columns) =
            if is_shared { (WARPGROUP / WARP, columns.max(MIN_SHARED_COLUMNS)) } else { (1, columns) };
        // Pairs of 32 bits are free of bank conflicts only in the longest lines.
        let least_bytes = if element.bytes() == 2 { MIN_LINE_BYTES } else { MAX_LINE_BYTES };
        if !(least_bytes..=row_bytes).contains(&(parcel_columns * element.bytes())) {
            return Ok(None);
        }

        let shape = Shape { rows: (warps * STRIP_ROWS) as usize, columns: parcel_columns as usize };
        let lines = Lines { axis: form.fastest, bytes: shape.along(form.fastest) as i64 * element.bytes() };
        let buffer = SharedTile::swizzled(shape, element, lines)?;
        let chunks = accumulators.in_chunks(Mn::new(STRIP_ROWS / lanes.m, columns / lanes.n))?;
        let chunks_per_parcel = parcel_columns / columns;
        let parcels = ((chunks.across + chunks_per_parcel - 1) / chunks_per_parcel, chunks.count() / chunks.across);
        let first_chunks = DynLayout::with_stride(parcels, (chunks_per_parcel, chunks.across))?.coalesce()?;
        let held = chunks.in_buffer(shape.rows as i64, warps, chunks_per_parcel)?;
        let stores = FragmentStores::new(&buffer.layout, element, instruction, &held)?;
        let stores = if element.bytes() == 4 { stores.crossed() } else { stores };

        // TMA clips a line only to whole vectors, and knows nothing of where a group ends.
        let line = shape.along(form.fastest) as i64;
        let suits_tma = cores.is_wgmma()
            && form.vector == per_vector(element)
            && context.width(&store.place, line) == line
            && context.program.group_ends.is_none();
        let exit = match tensor_map(context, &store.place, &buffer, warps)?.filter(|_| suits_tma) {
            Some(map) => Exit::Tma(map),
            None if is_transposed => return Ok(None),
            None => Exit::by_lanes(&buffer, &chunks, cores.c.shape(), context.vector(&store.place))?,
        };
        Ok(Some(Self {
            chunks,
            staging: Some(Staging { buffer, warps, chunks_per_parcel, first_chunks, stores, exit }),
        }))
    }

    /// The tensor map, if TMA stores the parcels.
    pub(crate) fn map(&self) -> Option<&Map> {
        match &self.staging.as_ref()?.exit {
            Exit::Tma(map) => Some(map),
            Exit::Lanes { .. } => None,
        }
    }
}

impl Staging {
    /// The parcels that a warp fills for one tile.
    pub(crate) fn parcels(&self) -> i64 {
        self.first_chunks.size()
    }

    /// Each warp's share of the buffer.
    pub(super) fn bytes_per_warp(&self) -> i64 {
        self.buffer.shape.size() as i64 * self.buffer.element.bytes() / self.warps
    }
}

/// The most columns of a chunk. What is loaded for a chunk stays in registers until it is used, so more loads get
/// narrower chunks.
fn most_columns(context: &Context<'_>, epilogue: &Epilogue) -> i64 {
    const WITHOUT_LOADS: i64 = 64;
    let (rows, tiles): (Vec<Shape>, Vec<Shape>) = epilogue.fused_loads(context).partition(|shape| shape.rows == 1);
    if rows.len() > 1 || !tiles.is_empty() || is_long(context, epilogue) { WITHOUT_LOADS / 2 } else { WITHOUT_LOADS }
}

/// Whether each element takes dozens of instructions, and several registers.
pub(super) fn is_long(context: &Context<'_>, epilogue: &Epilogue) -> bool {
    let is_slow = |op: &Op| matches!(op, Op::Unary(Unary::Gelu | Unary::Tanh, _));
    let definitions =
        context.program.definitions.iter().zip(context.facts.dependence.needed_by(&[epilogue.store.value]));
    definitions.into_iter().any(|(definition, is_needed)| is_needed && is_slow(&definition.op))
}

impl Exit {
    /// Each lane moves `width` elements at a time, of a tile with this shape.
    fn by_lanes(buffer: &SharedTile, chunks: &AccumulatorChunks, tile: Shape, width: i64) -> Result<Self, Error> {
        let Shape { rows, columns } = buffer.shape;
        let in_buffer = by_rows(rows as i64, columns as i64, width)?;
        let in_tile =
            DynLayout::with_stride([rows as i64, columns as i64], [1, tile.rows as i64])?.composition(&in_buffer)?;
        let [lanes, elements, calls] = modes(&in_tile);
        let [_, _, of_chunks, of_warps] = modes(&chunks.indices(tile.rows as i64)?);
        let layout = from_modes([&from_modes([&lanes, &of_warps])?, &from_modes([&elements, &calls, &of_chunks])?])?;
        Ok(Self::Lanes {
            reads: buffer.layout.unswizzled().composition(&in_buffer)?,
            held: Box::new(Held::new(tile, &layout)?),
        })
    }
}
