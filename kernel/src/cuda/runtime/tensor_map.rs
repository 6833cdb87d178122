//! Tensor maps, which describe to TMA a batch of matrices in global memory and the box that one instruction moves.

#![allow(unsafe_code)]

use std::ffi::c_uint;

use layout_types::Leaf;

use super::driver::{Driver, TensorMap};
use crate::cuda::element::per_vector;
use crate::cuda::lower::Boxes;
use crate::{Dtype, Error};

/// The values of `CUtensorMapDataType` that are used.
#[derive(Clone, Copy, Debug)]
enum DataType {
    Uint8 = 0,
    Uint16 = 1,
    Uint32 = 2,
    Uint64 = 4,
    Tfloat32 = 11,
}

/// The values of `CUtensorMapSwizzle` that are used.
#[derive(Clone, Copy, Debug)]
enum SwizzleWidth {
    None = 0,
    Bytes32 = 1,
    Bytes64 = 2,
    Bytes128 = 3,
}

/// These are `cuda.h`'s, less the prefix `CU_TENSOR_MAP_`.
const INTERLEAVE_NONE: c_uint = 0;
const L2_PROMOTION_L2_128B: c_uint = 2;
const FLOAT_OOB_FILL_NONE: c_uint = 0;

/// A map has the modes (element in a line, line, matrix), or three modes for the matrices of a nested batch. A line is a
/// row or a column, whichever is consecutive.
const MAX_RANK: usize = 2 + MAX_BATCH_LEAVES;
pub(crate) const MAX_BATCH_LEAVES: usize = 3;

/// A tensor map, less its address. Only the first `rank` modes count.
#[derive(Debug)]
pub struct MapShape {
    element: DataType,
    pub(crate) rank: usize,
    pub(crate) sizes: [u64; MAX_RANK],
    /// The bytes between neighbours, in each mode but the first.
    pub(crate) pitches: [u64; MAX_RANK - 1],
    pub(crate) box_extents: [u32; MAX_RANK],
    swizzle: SwizzleWidth,
}

impl MapShape {
    /// The map of a batch with the modes (rows, columns, batch). The boxes' inner mode must have a stride of 1, and the
    /// other strides must make multiples of 16 bytes.
    ///
    /// A batch with a stride of 0 is mapped as its one matrix, so a kernel must read it at the batch coordinate 0.
    pub fn new(extents: [i64; 3], strides: [i64; 3], boxes: &Boxes, element: Dtype) -> Self {
        let [rows, columns, batch] = std::array::from_fn(|mode| Leaf { extent: extents[mode], stride: strides[mode] });
        Self::nested(
            [rows, columns],
            if batch.stride == 0 { &[] } else { std::slice::from_ref(&batch) },
            boxes,
            element,
        )
    }

    /// [`new`](Self::new) for a batch with up to three leaves, none of which has a stride of 0. With more than one, the
    /// map has five modes.
    pub(crate) fn nested(matrix: [Leaf; 2], batch: &[Leaf], boxes: &Boxes, element: Dtype) -> Self {
        let [line, lines] = boxes.inner_first(matrix);
        // A lone line may have any stride, but a map's pitches must be aligned even then.
        let lines = if lines.extent == 1 { Leaf { stride: per_vector(element), ..lines } } else { lines };
        let mut leaves = [Leaf { extent: 1, ..lines }; MAX_RANK];
        leaves[..2].copy_from_slice(&[line, lines]);
        leaves[2..2 + batch.len()].copy_from_slice(batch);
        Self {
            element: match (element, element.bytes()) {
                // This one rounds as it loads, where the tensor cores would truncate.
                (Dtype::Tf32, _) => DataType::Tfloat32,
                // The other types are copied bit for bit, so only their size matters.
                (_, 1) => DataType::Uint8,
                (_, 2) => DataType::Uint16,
                (_, 4) => DataType::Uint32,
                _ => DataType::Uint64,
            },
            rank: if batch.len() > 1 { MAX_RANK } else { 3 },
            sizes: leaves.map(|leaf| leaf.extent as u64),
            pitches: std::array::from_fn(|mode| (leaves[mode + 1].stride * element.bytes()) as u64),
            box_extents: [boxes.line_length as u32, boxes.lines as u32, 1, 1, 1],
            swizzle: match boxes.swizzle_bytes {
                16 => SwizzleWidth::None,
                32 => SwizzleWidth::Bytes32,
                64 => SwizzleWidth::Bytes64,
                _ => SwizzleWidth::Bytes128,
            },
        }
    }

    /// The same, with boxes of only the lines that are left after the last whole box, if any are.
    #[must_use]
    pub fn for_last_box(mut self) -> Self {
        let lines = &mut self.box_extents[1];
        *lines = ((self.sizes[1] - 1) % u64::from(*lines) + 1) as u32;
        self
    }

    /// The bytes of an element, and those of a line of the swizzle.
    #[cfg(test)]
    pub(crate) fn element_and_line_bytes(&self) -> [u32; 2] {
        let element_bytes = match self.element {
            DataType::Uint8 => 1,
            DataType::Uint16 => 2,
            DataType::Uint32 | DataType::Tfloat32 => 4,
            DataType::Uint64 => 8,
        };
        [element_bytes, 16 << self.swizzle as u32]
    }

    /// Fills in `map`, for the matrices that start at `address`.
    pub(super) fn encode(&self, driver: &Driver, address: u64, map: &mut TensorMap) -> Result<(), Error> {
        let element_strides = [1; MAX_RANK];
        // SAFETY: each array has at least the length that the rank asks for. The driver only records the address.
        let status = unsafe {
            (driver.functions.cuTensorMapEncodeTiled)(
                map,
                self.element as c_uint,
                self.rank as u32,
                std::ptr::without_provenance_mut(address as usize),
                self.sizes.as_ptr(),
                self.pitches.as_ptr(),
                self.box_extents.as_ptr(),
                element_strides.as_ptr(),
                INTERLEAVE_NONE,
                self.swizzle as c_uint,
                L2_PROMOTION_L2_128B,
                FLOAT_OOB_FILL_NONE,
            )
        };
        driver.check(status)
    }
}

/// cudarc generates its types from `cuda.h`. It has these only from CUDA 12.0 on, which the feature ensures.
#[cfg(all(test, feature = "cuda-any-toolkit"))]
mod tests {
    use cudarc::driver::sys::{
        CUtensorMapDataType, CUtensorMapFloatOOBfill, CUtensorMapInterleave, CUtensorMapL2promotion, CUtensorMapSwizzle,
    };

    use super::*;

    #[test]
    fn the_constants_are_those_of_the_header() {
        for (own, header) in [
            (DataType::Uint8, CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8),
            (DataType::Uint16, CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT16),
            (DataType::Uint32, CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT32),
            (DataType::Uint64, CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT64),
            (DataType::Tfloat32, CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32),
        ] {
            assert_eq!(own as c_uint, header as c_uint, "{own:?}");
        }
        for (own, header) in [
            (SwizzleWidth::None, CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE),
            (SwizzleWidth::Bytes32, CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_32B),
            (SwizzleWidth::Bytes64, CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_64B),
            (SwizzleWidth::Bytes128, CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B),
        ] {
            assert_eq!(own as c_uint, header as c_uint, "{own:?}");
        }
        assert_eq!(INTERLEAVE_NONE, CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE as c_uint);
        assert_eq!(L2_PROMOTION_L2_128B, CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B as c_uint);
        assert_eq!(FLOAT_OOB_FILL_NONE, CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE as c_uint);
    }
}
