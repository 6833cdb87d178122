//! Tensor maps: matrices in global memory and a box of them, as TMA needs them described.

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

/// A tensor map, less its address.
#[derive(Debug)]
pub struct MapShape {
    element: DataType,
    /// The consecutive mode comes first.
    sizes: [u64; 3],
    pitches: [u64; 2],
    box_extents: [u32; 3],
    swizzle: SwizzleWidth,
}

impl MapShape {
    /// For a batch of matrices, (rows, columns, batch), that are in vectors of 16 bytes along the boxes' inner mode.
    pub fn new(mut sizes: [i64; 3], mut strides: [i64; 3], boxes: &Boxes, element: Dtype) -> Self {
        sizes.swap(0, boxes.inner_mode);
        strides.swap(0, boxes.inner_mode);
        // The kernel takes a repeated matrix from place 0.
        if strides[2] == 0 {
            (sizes[2], strides[2]) = (1, strides[1]);
        }
        Self {
            element: match (element, element.bytes()) {
                // This one rounds as it loads, where the tensor cores would truncate.
                (Dtype::Tf32, _) => DataType::Tfloat32,
                (_, 1) => DataType::Uint8,
                (_, 2) => DataType::Uint16,
                _ => DataType::Uint32,
            },
            sizes: sizes.map(|size| size as u64),
            pitches: [strides[1], strides[2]].map(|stride| (stride * element.bytes()) as u64),
            box_extents: [boxes.line_length as u32, boxes.lines as u32, 1],
            swizzle: match boxes.swizzle_bytes {
                32 => SwizzleWidth::Bytes32,
                64 => SwizzleWidth::Bytes64,
                _ => SwizzleWidth::Bytes128,
            },
        }
    }

    pub(super) fn encode(&self, driver: &Driver, address: u64, map: &mut TensorMap) -> Result<(), Error> {
        // SAFETY: each array has the length that rank 3 asks for. The driver only records the address.
        let status = unsafe {
            (driver.functions.cuTensorMapEncodeTiled)(
                map,
                self.element as c_uint,
                3,
                std::ptr::without_provenance_mut(address as usize),
                self.sizes.as_ptr(),
                self.pitches.as_ptr(),
                self.box_extents.as_ptr(),
                [1; 3].as_ptr(),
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
