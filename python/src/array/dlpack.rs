//! DLPack's structures, and reading a capsule.
//!
//! A capsule is borrowed and never renamed, so its own destructor releases the tensor when the call drops it.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::slice;

use layout_types::Leaf;
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::strided::{Modes, row_major};
use super::{Device, Dtype, Strided};

pub(super) const LEGACY_NAME: &CStr = c"dltensor";
pub(super) const VERSIONED_NAME: &CStr = c"dltensor_versioned";

/// Another major version has another `Versioned`. A minor version only adds codes.
pub(super) const VERSION: Version = Version { major: 1, minor: 1 };

const READ_ONLY: u64 = 1 << 0;
const IS_COPIED: u64 = 1 << 1;

/// The values of `DLDeviceType`.
const CPU: i32 = 1;
const CUDA: i32 = 2;
const PINNED_HOST: i32 = 3;

/// `DLPackVersion`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Version {
    pub(super) major: u32,
    pub(super) minor: u32,
}

/// `DLDevice`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DeviceCode {
    pub(super) kind: i32,
    pub(super) number: i32,
}

/// `DLDataType`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) struct DataType {
    pub(super) code: u8,
    pub(super) bits: u8,
    pub(super) lanes: u16,
}

/// `DLTensor`.
#[repr(C)]
pub(super) struct Tensor {
    pub(super) data: *mut c_void,
    pub(super) device: DeviceCode,
    pub(super) rank: i32,
    pub(super) data_type: DataType,
    pub(super) shape: *const i64,
    /// In elements. Null stands for row-major.
    pub(super) strides: *const i64,
    pub(super) byte_offset: u64,
}

/// `DLManagedTensor`, which has no flags.
#[repr(C)]
pub(super) struct Legacy {
    pub(super) tensor: Tensor,
    pub(super) owner: *const c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub(super) struct Versioned {
    pub(super) version: Version,
    pub(super) owner: *const c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub(super) flags: u64,
    pub(super) tensor: Tensor,
}

/// What a capsule says about writing to its tensor.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Writable,
    ReadOnly,
    /// The tensor is a copy, so a write would not reach the array.
    Copied,
    Unstated,
}

impl DeviceCode {
    pub(super) fn of(device: Device) -> Self {
        match device {
            Device::Cpu => Self { kind: CPU, number: 0 },
            Device::Cuda(ordinal) => Self { kind: CUDA, number: ordinal as i32 },
        }
    }

    /// The device of the array `name`.
    pub(super) fn device(self, name: &str) -> PyResult<Device> {
        match (self.kind, usize::try_from(self.number)) {
            (CPU | PINNED_HOST, _) => Ok(Device::Cpu),
            (CUDA, Ok(ordinal)) => Ok(Device::Cuda(ordinal)),
            _ => Err(PyBufferError::new_err(format!(
                "`{name}` is on DLPack's device ({}, {}), but kernels run only on the CPU and on CUDA",
                self.kind, self.number
            ))),
        }
    }
}

/// The tensor in the capsule of the array `name`. Its memory lasts as long as the capsule.
pub(super) fn read(name: &'static str, capsule: &Bound<'_, PyAny>) -> PyResult<(Strided, Access)> {
    let (tensor, modes, access) = open(name, capsule)?;
    let device = tensor.device.device(name)?;
    let dtype = Dtype::of_data_type(name, tensor.data_type)?;
    Ok((Strided::new(name, device, dtype, tensor.address(), modes)?, access))
}

impl Tensor {
    /// That of its first element, or 0 if it has no memory.
    fn address(&self) -> usize {
        match self.data.expose_provenance() {
            0 => 0,
            data => data.wrapping_add(self.byte_offset as usize),
        }
    }
}

/// What a DLPack capsule says of its tensor's layout and type. It may be of a type that no kernel takes.
#[pyclass(frozen, get_all, module = "cute_layouts._native")]
pub(crate) struct Outline {
    address: usize,
    shape: Vec<i64>,
    strides: Vec<i64>,
    /// A `DLDataTypeCode`.
    type_code: u8,
    element_bits: u32,
    is_on_gpu: bool,
}

#[pymethods]
impl Outline {
    #[new]
    fn new(capsule: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (tensor, modes, _) = open("tensor", capsule)?;
        Ok(Self {
            address: tensor.address(),
            shape: modes.iter().map(|mode| mode.extent).collect(),
            strides: modes.iter().map(|mode| mode.stride).collect(),
            type_code: tensor.data_type.code,
            element_bits: u32::from(tensor.data_type.bits) * u32::from(tensor.data_type.lanes),
            is_on_gpu: tensor.device.device("tensor")? != Device::Cpu,
        })
    }
}

fn open<'a>(name: &str, capsule: &'a Bound<'_, PyAny>) -> PyResult<(&'a Tensor, Modes, Access)> {
    let not_a_capsule = || PyBufferError::new_err(format!("`{name}.__dlpack__` did not return a DLPack capsule"));
    let capsule = capsule.cast::<PyCapsule>().map_err(|_| not_a_capsule())?;
    if !capsule.is_valid_checked(Some(VERSIONED_NAME)) {
        let legacy = capsule.pointer_checked(Some(LEGACY_NAME)).map_err(|_| not_a_capsule())?;
        // SAFETY: DLPack gives this name only to a capsule of this structure.
        let Legacy { tensor, .. } = unsafe { legacy.cast().as_ref() };
        // SAFETY: the tensor comes from a capsule.
        return Ok((tensor, unsafe { modes(name, tensor) }?, Access::Unstated));
    }
    let versioned = capsule.pointer_checked(Some(VERSIONED_NAME))?;
    // SAFETY: every version of the structure starts with its version.
    let Version { major, minor } = unsafe { versioned.cast().read() };
    if major != VERSION.major {
        return Err(PyBufferError::new_err(format!(
            "`{name}` has DLPack {major}.{minor}, but only major version {} can be read",
            VERSION.major
        )));
    }
    // SAFETY: the name and the version are those of this structure.
    let Versioned { flags, tensor, .. } = unsafe { versioned.cast().as_ref() };
    let access = match flags {
        _ if flags & READ_ONLY != 0 => Access::ReadOnly,
        _ if flags & IS_COPIED != 0 => Access::Copied,
        _ => Access::Writable,
    };
    // SAFETY: the tensor comes from a capsule.
    Ok((tensor, unsafe { modes(name, tensor) }?, access))
}

/// # Safety
///
/// The tensor's shape and strides must each be null, or have as many integers as its rank says.
unsafe fn modes(name: &str, tensor: &Tensor) -> PyResult<Modes> {
    let rank = usize::try_from(tensor.rank).ok().filter(|&rank| rank == 0 || !tensor.shape.is_null());
    let rank = rank.ok_or_else(|| PyValueError::new_err(format!("the DLPack tensor of `{name}` has no shape")))?;
    // SAFETY: the caller's promise.
    let integers = |start: *const i64| (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, rank) });
    let extents = integers(tensor.shape).unwrap_or_default();
    Ok(match integers(tensor.strides) {
        Some(strides) => extents.iter().zip(strides).map(|(&extent, &stride)| Leaf { extent, stride }).collect(),
        None => row_major(extents),
    })
}
