//! Tensor maps, which describe to TMA a batch of matrices in global memory and the box that one instruction moves.

#![allow(unsafe_code)]

use std::ffi::c_uint;

use super::driver::{Driver, TensorMap};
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
    Bytes32 = 1,
    Bytes64 = 2,
    Bytes128 = 3,
}

/// These are `cuda.h`'s, less the prefix `CU_TENSOR_MAP_`.
const INTERLEAVE_NONE: c_uint = 0;
const L2_PROMOTION_L2_128B: c_uint = 2;
const FLOAT_OOB_FILL_NONE: c_uint = 0;

/// Every map has the modes (element in a line, line, matrix). A line is a row or a column, whichever is consecutive.
const RANK: usize = 3;

/// A tensor map, less its address.
#[derive(Debug)]
pub struct MapShape {
    element: DataType,
    sizes: [u64; RANK],
    /// The bytes between lines and between matrices.
    pitches: [u64; RANK - 1],
    box_extents: [u32; RANK],
    swizzle: SwizzleWidth,
}

impl MapShape {
    /// The map of a batch with the modes (rows, columns, batch). The boxes' inner mode must have a stride of 1, and the
    /// other strides must make multiples of 16 bytes.
    ///
    /// A batch with a stride of 0 is mapped as its one matrix, so a kernel must read it at the batch coordinate 0.
    pub fn new(extents: [i64; 3], strides: [i64; 3], boxes: &Boxes, element: Dtype) -> Self {
        let [rows, columns, batch] = extents;
        let [row_stride, column_stride, batch_stride] = strides;
        let [line_length, lines] = boxes.inner_first([rows, columns]);
        let [_, line_stride] = boxes.inner_first([row_stride, column_stride]);
        let (matrices, matrix_stride) = if batch_stride == 0 { (1, line_stride) } else { (batch, batch_stride) };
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
            sizes: [line_length, lines, matrices].map(|size| size as u64),
            pitches: [line_stride, matrix_stride].map(|stride| (stride * element.bytes()) as u64),
            box_extents: [boxes.line_length as u32, boxes.lines as u32, 1],
            swizzle: match boxes.swizzle_bytes {
                32 => SwizzleWidth::Bytes32,
                64 => SwizzleWidth::Bytes64,
                _ => SwizzleWidth::Bytes128,
            },
        }
    }

    /// Fills in `map`, for the matrices that start at `address`.
    pub(super) fn encode(&self, driver: &Driver, address: u64, map: &mut TensorMap) -> Result<(), Error> {
        let element_strides = [1; RANK];
        // SAFETY: each array has the length that the rank asks for. The driver only records the address.
        let status = unsafe {
            (driver.functions.cuTensorMapEncodeTiled)(
                map,
                self.element as c_uint,
                RANK as u32,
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
