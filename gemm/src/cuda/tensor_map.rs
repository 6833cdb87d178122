//! Tensor maps: a matrix in global memory and a box of it, as TMA needs them described.

#![allow(unsafe_code)]

use cudarc::driver::DeviceRepr;
use cudarc::driver::sys::{self, CUtensorMap};

use super::element::Dtype;
use super::spec::Boxes;
use crate::Error;
use crate::product::{Matrix, extents, strides};

/// TMA needs addresses and the distance between lines to be multiples of this many bytes.
pub(super) const ALIGNMENT: u64 = 16;
const MAX_PITCH: u64 = 1 << 40;

/// The bytes from one line of a matrix to the next, if TMA can reach it with `inner_mode` consecutive.
pub(super) fn pitch(matrix: Matrix, inner_mode: usize, element: Dtype) -> Option<u64> {
    let (extents, strides, outer_mode) = (extents(matrix), strides(matrix), 1 - inner_mode);
    let line = extents[inner_mode] as u64 * element.bytes() as u64;
    // The stride of a mode of extent 1 means nothing.
    let pitch = match extents[outer_mode] {
        1 => line.next_multiple_of(ALIGNMENT),
        _ => u64::try_from(strides[outer_mode]).ok()?.checked_mul(element.bytes() as u64)?,
    };
    let consecutive = strides[inner_mode] == 1 || extents[inner_mode] == 1;
    (consecutive && pitch % ALIGNMENT == 0 && (line..MAX_PITCH).contains(&pitch)).then_some(pitch)
}

#[repr(transparent)]
pub(super) struct TensorMap(CUtensorMap);

// SAFETY: it is plain data, which kernels take by value.
unsafe impl DeviceRepr for TensorMap {}

impl TensorMap {
    /// `matrix` must have a `pitch` for the boxes' inner mode, and elements of 16 bits.
    pub(super) fn new(address: u64, matrix: Matrix, boxes: &Boxes, element: Dtype) -> Result<Self, Error> {
        if !address.is_multiple_of(ALIGNMENT) {
            return Err(Error::Shape(
                "the product was prepared for matrices that start at a multiple of 16 bytes".into(),
            ));
        }
        let pitch = pitch(matrix, boxes.inner_mode, element).expect("`prepare` chose a mode that has a pitch");
        let sizes = [boxes.inner_mode, 1 - boxes.inner_mode].map(|mode| extents(matrix)[mode] as u64);
        let swizzle = match boxes.swizzle_bytes {
            32 => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_32B,
            64 => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_64B,
            _ => sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
        };
        let mut map = CUtensorMap { opaque: [0; 16] };
        // SAFETY: each array has the length that rank 2 asks for. The driver only records the address.
        let status = unsafe {
            sys::cuTensorMapEncodeTiled(
                &mut map,
                sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
                2,
                std::ptr::without_provenance_mut(address as usize),
                sizes.as_ptr(),
                &pitch,
                boxes.extents.map(|extent| extent as u32).as_ptr(),
                [1, 1].as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        };
        status.result()?;
        Ok(Self(map))
    }
}
