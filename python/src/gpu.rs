//! The GPUs that calls have used, and running on the caller's stream.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use layout_kernel::Error;
use layout_kernel::cuda::runtime::require_driver;
use layout_kernel::cudarc::driver::{result, sys};
use pyo3::PyResult;

use crate::error::exception;

/// One GPU in its primary context, which is the one that frameworks use. It keeps the kernels that have been compiled.
pub(crate) struct Gpu {
    pub(crate) products: layout_gemm::cuda::Gpu,
    pub(crate) tf32_products: layout_gemm::cuda::Gpu,
    kernels: layout_kernel::Gpu,
}

impl Gpu {
    fn new(ordinal: usize) -> Result<Self, Error> {
        let products = layout_gemm::cuda::Gpu::new(ordinal)?;
        // SAFETY: a call uses all its memory on one stream, and the caller's framework orders the calls.
        unsafe { products.context().disable_event_tracking() };
        let kernels = layout_kernel::Gpu::from_context(products.context().clone())?;
        Ok(Self { tf32_products: products.with_tf32(), products, kernels })
    }

    /// Runs `work` with this GPU's context current. The thread's own context, which is its framework's current device, is
    /// restored afterwards.
    pub(crate) fn with_context<R>(ordinal: usize, work: impl FnOnce(&'static Self) -> PyResult<R>) -> PyResult<R> {
        // They are never dropped, because kernels may still be running when the interpreter ends.
        static GPUS: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());

        require_driver().map_err(exception)?;
        // This fails only before the driver's first use, when the thread has no context.
        let _restore = Restore(result::ctx::get_current().ok().flatten());
        let mut gpus = GPUS.lock().unwrap_or_else(PoisonError::into_inner);
        let gpu = match gpus.get(&ordinal) {
            Some(&gpu) => gpu,
            None => *gpus.entry(ordinal).or_insert(Box::leak(Box::new(Self::new(ordinal).map_err(exception)?))),
        };
        drop(gpus);
        gpu.products.context().bind_to_thread().map_err(exception)?;
        work(gpu)
    }
}

/// Makes a context current again when it is dropped. `None` stands for no context.
struct Restore(Option<sys::CUcontext>);

impl Drop for Restore {
    fn drop(&mut self) {
        if result::ctx::get_current().is_ok_and(|current| current != self.0) {
            // SAFETY: the context was current on this thread, so its owner keeps it alive. A failure is the driver's, and
            // shows in the owner's next call.
            let _ = unsafe { result::ctx::set_current(self.0.unwrap_or(ptr::null_mut())) };
        }
    }
}

/// The stream of a call.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    pub(crate) ordinal: usize,
    /// A `cudaStream_t`. 0 is the legacy default stream.
    pub(crate) handle: usize,
    /// Whether an array comes from a framework whose current stream is unknown. Such an array is ready on the legacy default
    /// stream, and may be read, written or freed on any stream as soon as the call returns.
    pub(crate) must_wait: bool,
}

impl Stream {
    /// Runs `work`, which gets the GPU and a target that puts kernels on this stream.
    ///
    /// # Safety
    ///
    /// The handle must be a live stream of the GPU's primary context.
    pub(crate) unsafe fn run(self, work: impl FnOnce(&Gpu, &layout_kernel::Gpu) -> PyResult<()>) -> PyResult<()> {
        Gpu::with_context(self.ordinal, |gpu| {
            // SAFETY: the caller's promise. The target does not outlive this call.
            let target = unsafe { gpu.kernels.with_raw_stream(ptr::with_exposed_provenance_mut(self.handle)) };
            if !self.must_wait {
                return work(gpu, &target);
            }
            if self.handle != 0 {
                target.stream().join(gpu.kernels.stream()).map_err(exception)?;
            }
            let launched = work(gpu, &target);
            target.stream().synchronize().map_err(exception)?;
            launched
        })
    }
}
