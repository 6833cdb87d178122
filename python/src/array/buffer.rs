//! Memory of our own for a result, which any framework can adopt through DLPack.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use layout_kernel::cudarc::driver::result;
use pyo3::exceptions::{PyBufferError, PyMemoryError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::dlpack::{self, DeviceCode, Legacy, Tensor, Versioned};
use super::strided::row_major;
use super::{Device, Dtype};
use crate::error::exception;
use crate::gpu::Gpu;

/// What DLPack asks of a tensor's address.
const ALIGNMENT: usize = 256;

struct Storage {
    device: Device,
    dtype: Dtype,
    address: usize,
    allocation: Layout,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl Storage {
    fn new(shape: Vec<i64>, dtype: Dtype, device: Device) -> PyResult<Self> {
        let too_large = || PyMemoryError::new_err(format!("there is no memory for {dtype} of the shape {shape:?}"));
        let bytes = shape.iter().try_fold(dtype.bytes(), |bytes, &extent| bytes.checked_mul(extent.try_into().ok()?));
        let allocation = bytes.and_then(|bytes| Layout::from_size_align(bytes.max(1), ALIGNMENT).ok());
        let allocation = allocation.ok_or_else(too_large)?;
        let address = match device {
            // SAFETY: the size is not 0.
            Device::Cpu => unsafe { alloc::alloc_zeroed(allocation) }.expose_provenance(),
            Device::Cuda(ordinal) => Gpu::with_context(ordinal, |_| {
                // SAFETY: a context is current, and any bits are an element.
                Ok(unsafe { result::malloc_sync(allocation.size()) }.map_err(exception)? as usize)
            })?,
        };
        if address == 0 {
            return Err(too_large());
        }
        let strides = row_major(&shape).iter().map(|mode| mode.stride).collect();
        Ok(Self { device, dtype, address, allocation, shape, strides })
    }

    fn tensor(&self) -> Tensor {
        Tensor {
            data: ptr::with_exposed_provenance_mut(self.address),
            device: DeviceCode::of(self.device),
            rank: self.shape.len() as i32,
            data_type: self.dtype.data_type(),
            shape: self.shape.as_ptr(),
            strides: self.strides.as_ptr(),
            byte_offset: 0,
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match self.device {
            // SAFETY: `new` made this allocation.
            Device::Cpu => unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(self.address), self.allocation) },
            // After a failure the context is unusable, and its next user hears of that.
            Device::Cuda(ordinal) => drop(Gpu::with_context(ordinal, |gpu| {
                // The framework that adopted the memory may still have kernels on it.
                gpu.products.context().synchronize().map_err(exception)?;
                // SAFETY: `new` made this allocation, and no kernel is running.
                unsafe { result::free_sync(self.address as u64) }.map_err(exception)
            })),
        }
    }
}

/// The two structures that a capsule can hold. Ours are boxed, and their owner is a count of an `Arc<Storage>`.
trait Managed: Sized {
    const NAME: &CStr;

    fn new(tensor: Tensor, owner: *const c_void) -> Self;
    fn owner(&self) -> *const c_void;
}

impl Managed for Legacy {
    const NAME: &CStr = dlpack::LEGACY_NAME;

    fn new(tensor: Tensor, owner: *const c_void) -> Self {
        Self { tensor, owner, deleter: Some(delete::<Self>) }
    }

    fn owner(&self) -> *const c_void {
        self.owner
    }
}

impl Managed for Versioned {
    const NAME: &CStr = dlpack::VERSIONED_NAME;

    fn new(tensor: Tensor, owner: *const c_void) -> Self {
        Self { version: dlpack::VERSION, owner, deleter: Some(delete::<Self>), flags: 0, tensor }
    }

    fn owner(&self) -> *const c_void {
        self.owner
    }
}

/// # Safety
///
/// `managed` must come from [`export`], and not be used again.
unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: the caller's promise.
    drop(unsafe { Arc::from_raw(Box::from_raw(managed).owner().cast::<Storage>()) });
}

/// # Safety
///
/// `capsule` must come from [`export`], and be about to be freed.
unsafe extern "C" fn delete_unless_adopted<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: the caller's promise. A framework renames the capsule when it takes over the tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) != 0 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}

fn export<'py, M: Managed>(py: Python<'py>, storage: &Arc<Storage>) -> PyResult<Bound<'py, PyCapsule>> {
    let managed = NonNull::from(Box::leak(Box::new(M::new(storage.tensor(), Arc::into_raw(storage.clone()).cast()))));
    // SAFETY: the structure is that of the name, and lives until its deleter runs.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, managed.cast(), M::NAME, Some(delete_unless_adopted::<M>)) }
}

/// A row-major array that can only be exported. It holds the result for a framework whose own arrays may be immutable.
#[pyclass(frozen, module = "cute_layouts._native")]
pub(crate) struct Buffer(Arc<Storage>);

#[pymethods]
impl Buffer {
    #[new]
    fn new(shape: Vec<i64>, dtype: &Bound<'_, PyAny>, device: (i32, i32)) -> PyResult<Self> {
        let (kind, number) = device;
        let device = DeviceCode { kind, number }.device("out")?;
        let (py, dtype) = (dtype.py(), Dtype::of_object(dtype)?);
        Ok(Self(Arc::new(py.detach(|| Storage::new(shape, dtype, device))?)))
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        let DeviceCode { kind, number } = DeviceCode::of(self.0.device);
        (kind, number)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // A call that writes a buffer waits for its kernels, so the buffer is ready on every stream.
        let _ = stream;
        if copy == Some(true) || dl_device.is_some_and(|device| device != self.__dlpack_device__()) {
            return Err(PyBufferError::new_err("a result can be shared, but not copied or moved"));
        }
        match max_version {
            Some((major, _)) if major >= dlpack::VERSION.major => export::<Versioned>(py, &self.0),
            _ => export::<Legacy>(py, &self.0),
        }
    }
}
