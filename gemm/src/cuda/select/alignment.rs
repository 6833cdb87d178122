//! The strides that TMA and `cp.async` need of a matrix in device memory, and layouts that have them.

use layout_kernel::cuda::element::{VECTOR_BYTES, per_vector};

use super::batch::{BATCH, Batch, COLUMNS, ROWS, batch_of, extents, other_mode, strides};
use crate::Error;
use crate::cuda::Dtype;

/// The bytes of a line of the GPU's caches.
pub(crate) const CACHE_LINE: i64 = 128;
/// A line of this many elements fills a cache line whatever its type, so padding it to cache lines wastes less than half.
const LONG_LINE: i64 = CACHE_LINE;
/// TMA takes only strides of fewer bytes than this.
const MAX_PITCH: i64 = 1 << 40;

/// The mode, [`ROWS`] or [`COLUMNS`], with the smaller stride. A mode of extent 1 is chosen last.
pub(crate) fn inner_mode(batch: Batch) -> usize {
    let [rows, columns, _] = extents(batch);
    let [row_stride, column_stride, _] = strides(batch).map(i64::unsigned_abs);
    if rows <= 1 || columns > 1 && row_stride >= column_stride { COLUMNS } else { ROWS }
}

/// An equal layout that can be copied in vectors of 16 bytes along the mode `inner`, if there is one.
///
/// The inner stride must be 1, the others must be multiples of a vector, and the lines along `inner` must not overlap.
pub(crate) fn in_vectors(batch: Batch, inner: usize, element: Dtype) -> Option<Batch> {
    let outer = other_mode(inner);
    let vector = per_vector(element);
    let extents = extents(batch);
    let mut strides = strides(batch);
    // The stride of a mode of extent 1 means nothing, so it is replaced with one that suits.
    for (mode, suitable) in [(inner, 1), (outer, round_up(extents[inner], vector)), (BATCH, 0)] {
        if extents[mode] == 1 {
            strides[mode] = suitable;
        }
    }
    let suits =
        |stride: i64, least: i64| stride % vector == 0 && (least..MAX_PITCH / element.bytes()).contains(&stride);
    let suited = strides[inner] == 1
        // Kernels keep this stride in 32 bits.
        && u32::try_from(strides[outer]).is_ok()
        && suits(strides[outer], extents[inner])
        && suits(strides[BATCH], 0);
    batch_of(extents, strides).ok().filter(|_| suited)
}

/// A layout that [`in_vectors`] accepts, and the size of its buffer.
pub(crate) struct Padded {
    pub(crate) layout: Batch,
    pub(crate) bytes: i64,
}

/// A compact layout with these extents that [`in_vectors`] accepts along the mode `inner`.
///
/// Each line is padded to whole vectors, or to whole cache lines if it has [`LONG_LINE`] elements or more.
pub(crate) fn padded(extents: [i64; 3], inner: usize, element: Dtype) -> Result<Padded, Error> {
    let outer = other_mode(inner);
    let unit_bytes = if extents[inner] >= LONG_LINE { CACHE_LINE } else { VECTOR_BYTES };
    let mut strides = [1; 3];
    strides[outer] = round_up(extents[inner], unit_bytes / element.bytes());
    strides[BATCH] = strides[outer].saturating_mul(extents[outer]);
    let bytes = strides[BATCH].saturating_mul(extents[BATCH]).saturating_mul(element.bytes());
    if bytes >= MAX_PITCH {
        let [rows, columns, count] = extents;
        return Err(Error::Unsupported(format!(
            "a copy of {count} matrices of {rows}x{columns} would not fit in memory"
        )));
    }
    Ok(Padded { layout: batch_of(extents, strides)?, bytes })
}

pub(crate) fn ceil_div(dividend: i64, divisor: i64) -> i64 {
    (dividend + divisor - 1) / divisor
}

pub(crate) fn round_up(number: i64, multiple: i64) -> i64 {
    ceil_div(number, multiple) * multiple
}
