//! The descriptors that tell `wgmma` how an operand lies in shared memory.

use layout_types::{DynLayout, DynTiledMma};

use super::{Boxes, MmaInput, WARPGROUP, from_modes, modes};
use crate::cuda::element::{VECTOR_BYTES, per_vector};
use crate::cuda::major::consecutive_mode;
use crate::{Dtype, Error, Major};

/// The lines of a core matrix, which is the unit that `wgmma` reads.
const CORE_LINES: i64 = 8;
/// Where the descriptor's fields start. PTX calls the first two the leading and the stride dimension's byte offset.
const LEADING_DISTANCE_BIT: u32 = 16;
const STRIDE_DISTANCE_BIT: u32 = 32;
const SWIZZLE_MODE_BIT: u32 = 62;

/// The descriptors of one operand. They count addresses and distances in vectors of 16 bytes.
#[derive(Debug)]
pub struct Descriptors {
    /// All of a descriptor but its address, which is the same for every instruction.
    pub fields: u64,
    /// (warpgroup, repeat, step of K, stage) -> where one instruction's part of the operand starts.
    pub starts: DynLayout,
}

impl Descriptors {
    /// For `stages`, (rows, K, stage), which TMA has filled in these `boxes`.
    pub fn new(
        stages: &DynLayout,
        boxes: &Boxes,
        element: Dtype,
        mma: &DynTiledMma,
        input: MmaInput,
    ) -> Result<Self, Error> {
        let stages = stages.unswizzled();
        let [threads, _, repeats, steps, stage] = modes(&mma.partition_layout(input.into(), &stages)?);
        // All threads of a warpgroup give the same descriptor.
        let warpgroups = threads.composition(DynLayout::with_stride(threads.size() / WARPGROUP, WARPGROUP)?)?;
        let starts = from_modes([&warpgroups, &repeats, &steps, &stage])?.upcast(per_vector(element) as usize)?;
        Ok(Self { fields: fields(&stages, boxes, element)?, starts })
    }
}

fn fields(stages: &DynLayout, boxes: &Boxes, element: Dtype) -> Result<u64, Error> {
    let vectors = |elements: i64| (elements / per_vector(element)) as u64;
    let vectors_to = |row: i64, k: i64| stages.at((row, k, 0)).map(vectors);
    let is_k_major = boxes.inner_mode == consecutive_mode(Major::K);
    // The distance to the next box along the rows. The hardware ignores it in a K-major tile.
    let leading = if is_k_major { 1 } else { vectors_to(boxes.line_length, 0)? };
    // The distance to the next core matrix.
    let stride = if is_k_major { vectors(CORE_LINES * boxes.line_length) } else { vectors_to(0, CORE_LINES)? };
    // 1, 2 and 3 stand for swizzles of 128, 64 and 32 bytes.
    let swizzle_mode = 4 - u64::from((boxes.swizzle_bytes / VECTOR_BYTES).ilog2());
    Ok(leading << LEADING_DISTANCE_BIT | stride << STRIDE_DISTANCE_BIT | swizzle_mode << SWIZZLE_MODE_BIT)
}
