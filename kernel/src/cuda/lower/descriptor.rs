//! The word that tells `wgmma` how a tile lies in shared memory.

use layout_types::DynLayout;

use super::Boxes;
use crate::cuda::element::per_vector;
use crate::{Dtype, Error};

/// The lines of a core matrix, which is what a descriptor steps between.
const CORE_LINES: i64 = 8;
/// Where the descriptor's fields start. Both distances count 16 bytes.
const LEADING_DISTANCE_BIT: u32 = 16;
const STRIDE_DISTANCE_BIT: u32 = 32;
const SWIZZLE_MODE_BIT: u32 = 62;

/// The descriptor, less its address, of a tile (rows, K) that TMA has filled in these boxes.
pub fn wgmma_descriptor(tile: &DynLayout, boxes: &Boxes, element: Dtype) -> Result<u64, Error> {
    let [line_length, _] = boxes.extents;
    let units = |elements: i64| (elements / per_vector(element)) as u64;
    let units_to = |row: i64, k: i64| tile.unswizzled().at((row, k)).map(units);
    let is_k_major = boxes.inner_mode == 1;
    // The distance to the next box of rows. The hardware ignores it in a K-major tile.
    let leading = if is_k_major { 1 } else { units_to(line_length, 0)? };
    // The distance to the next core matrix.
    let stride = if is_k_major { units(CORE_LINES * line_length) } else { units_to(0, CORE_LINES)? };
    // 1, 2 and 3 stand for swizzles of 128, 64 and 32 bytes.
    let swizzle_mode = 4 - u64::from((boxes.swizzle_bytes / 16).ilog2());
    Ok(leading << LEADING_DISTANCE_BIT | stride << STRIDE_DISTANCE_BIT | swizzle_mode << SWIZZLE_MODE_BIT)
}
