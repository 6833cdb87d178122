//! The stores that go through TMA. Each warp passes its 16-bit results through small buffers, and waits for none of them.

use std::collections::{BTreeMap, HashMap};

use super::Context;
use super::products::{ProductPlan, TensorCores};
use super::staging::tensor_map;
use crate::Error;
use crate::cuda::compile::parameters::Map;
use crate::cuda::element::per_vector;
use crate::cuda::lower::{AccumulatorChunks, Accumulators, FragmentStores, Held, Lines, Mn, SharedTile, WarpCopy, gcd};
use crate::tile::ir::{Axis, Shape, Store, Value};

/// A warp's accumulators lie in strips of this many rows, of which a lane has two.
const STRIP_ROWS: i64 = 16;
/// The lanes that hold one row of accumulators.
const LANES_PER_ROW: i64 = 4;
/// The elements in the longest line of a swizzle.
const MAX_CHUNK_COLUMNS: i64 = 64;

pub(crate) struct TmaStore {
    pub(crate) chunks: AccumulatorChunks,
    /// One chunk of one warp.
    pub(crate) buffer: SharedTile,
    pub(crate) stores: FragmentStores,
    pub(crate) map: Map,
}

pub(super) fn choose(
    context: &Context<'_>,
    products: &BTreeMap<Value, ProductPlan>,
    layouts: &HashMap<Value, Held>,
) -> Result<BTreeMap<usize, TmaStore>, Error> {
    let mut chosen = BTreeMap::new();
    for store in &context.facts.stores {
        let mut all_cores = products.values().filter_map(|product| product.cores.as_ref());
        if let Some(cores) = all_cores.find(|cores| cores.is_wgmma && layouts.get(&store.value) == Some(&cores.c))
            && let Some(by_tma) = TmaStore::new(context, store, cores)?
        {
            chosen.insert(store.place.parameter, by_tma);
        }
    }
    Ok(chosen)
}

impl TmaStore {
    /// The most buffers of a warp. With two, it fills one while TMA reads the other.
    pub(crate) const BUFFERS: i64 = 2;

    fn new(context: &Context<'_>, store: &Store, cores: &TensorCores) -> Result<Option<Self>, Error> {
        let element = context.program[store.value].ty.dtype();
        // TMA clips a line only to whole vectors. Its writes are not ordered with the threads' own accesses.
        let suits = element.bytes() == 2
            && context.form(&store.place).vector == per_vector(element)
            && !context.facts.is_revisited(store.place.parameter)
            && cores.c.replica().cosize()? == 1;
        let Some(accumulators) = suits.then(|| Accumulators::new(&cores.tiling).ok()).flatten() else {
            return Ok(None);
        };

        let columns = gcd(MAX_CHUNK_COLUMNS, accumulators.per_thread().n * LANES_PER_ROW);
        let shape = Shape { rows: STRIP_ROWS as usize, columns: columns as usize };
        let buffer =
            SharedTile::swizzled(shape, element, Lines { axis: Axis::Columns, bytes: columns * element.bytes() })?;
        if context.width(&store.place, columns) != columns {
            return Ok(None);
        }
        let Some(map) = tensor_map(context, &store.place, &buffer)? else { return Ok(None) };
        let chunks = accumulators.in_chunks(Mn::new(2, columns / LANES_PER_ROW))?;
        let instruction = WarpCopy::Matrices { transposed: false };
        let stores = FragmentStores::new(&buffer.layout, element, instruction, &chunks.in_chunk(STRIP_ROWS)?)?;
        Ok(Some(Self { chunks, buffer, stores, map }))
    }
}
