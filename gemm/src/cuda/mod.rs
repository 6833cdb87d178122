//! Products on Hopper GPUs, in bf16 or f16 with f32 sums.
//!
//! A kernel is written as CUDA from a plan of layouts, compiled by NVRTC the first time it is needed, and launched
//! through [`cudarc`]. Sizes are launch arguments, so a new shape does not recompile.
//!
//! [`Gpu::run`] takes views of host memory and [`Gpu::run_on`] device buffers. [`Gpu::prepare`] splits the work, so
//! that a launch neither allocates nor compiles.

mod device_view;
mod element;
mod emit;
mod host;
mod launch;
mod nvrtc;
mod placed;
mod plan;
mod prepare;
mod spec;
mod tensor_map;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

pub use cudarc;
use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, DriverError};
use cudarc::nvrtc::Ptx;
pub use device_view::{DeviceView, DeviceViewMut};
pub use element::{Element, Multiply};
pub use prepare::Prepared;

use crate::{Error, Gemm};
use spec::Variant;

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let explanation = error.error_string().map(|text| text.to_string_lossy().into_owned()).unwrap_or_default();
        Self::Cuda(format!("the CUDA driver reported {:?}: {explanation}", error.0))
    }
}

/// A GPU, with the kernels that have been compiled for it.
///
/// ```no_run
/// use layout_gemm::cuda::Gpu;
/// use layout_gemm::{Gemm, View, ViewMut, bf16, layout};
///
/// let (ones, mut c) = (vec![bf16::ONE; 64 * 64], vec![0.0_f32; 64 * 64]);
/// let a = View::new(&ones, layout!((64, 64):(64, 1)))?;
/// Gpu::new(0)?.run(&Gemm::new(), a, a, ViewMut::new(&mut c, a.layout())?)?;
/// assert_eq!(c[0], 64.0);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Debug)]
pub struct Gpu {
    context: Arc<CudaContext>,
    multiprocessors: usize,
    products: Cache<Variant, prepare::Kernel>,
    elementwise: Cache<element::Dtype, Arc<CudaModule>>,
}

type Cache<K, V> = Mutex<HashMap<K, Arc<V>>>;

/// The cached value for `key`. Other threads wait while it is made, so that each kernel is compiled once.
fn cached<K: Eq + std::hash::Hash, V>(
    cache: &Cache<K, V>,
    key: K,
    make: impl FnOnce() -> Result<V, Error>,
) -> Result<Arc<V>, Error> {
    let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(found) = cache.get(&key) {
        return Ok(found.clone());
    }
    Ok(cache.entry(key).or_insert(Arc::new(make()?)).clone())
}

impl Gpu {
    /// The GPU with this number, counting from 0. See [`Gpu`] for an example.
    ///
    /// Without a driver, NVRTC or a Hopper GPU, the error is [`Error::Unavailable`] and says what to install.
    pub fn new(ordinal: usize) -> Result<Self, Error> {
        #[expect(unsafe_code)]
        // SAFETY: this only loads NVIDIA's library. Any other call would panic if it were missing.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Unavailable(
                "the NVIDIA driver (libcuda) was not found: install it from your distribution or from nvidia.com/drivers".into(),
            ));
        }
        match CudaContext::new(ordinal) {
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE)) => Err(
                Error::Unavailable(format!("there is no GPU {ordinal}: check `nvidia-smi` and CUDA_VISIBLE_DEVICES")),
            ),
            context => Self::from_context(context?),
        }
    }

    /// The GPU of a context that the caller already has. See [`Prepared`] for an example.
    pub fn from_context(context: Arc<CudaContext>) -> Result<Self, Error> {
        let (major, minor) = context.compute_capability()?;
        if (major, minor) != (9, 0) {
            let name = context.name()?;
            return Err(Error::Unavailable(format!(
                "{name} has compute capability {major}.{minor}, but the kernels need 9.0 (Hopper, such as an H100 or H200)"
            )));
        }
        nvrtc::check_installed()?;
        let multiprocessors = context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        Ok(Self { context, multiprocessors, products: Cache::default(), elementwise: Cache::default() })
    }

    /// The context, for making streams and buffers. See [`DeviceView`] for an example.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// Prepares the product, allocates its workspace and launches it on `stream`, without waiting for it to end.
    /// See [`DeviceView`] for an example.
    pub fn run_on<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        stream: &Arc<CudaStream>,
        gemm: &Gemm,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &mut DeviceViewMut<'_, C>,
    ) -> Result<(), Error> {
        self.prepare(gemm, a, b, c)?.launch_with_new_workspace(stream, a, b, c)
    }

    fn load(&self, source: &str) -> Result<Arc<CudaModule>, Error> {
        Ok(self.context.load_module(Ptx::from_binary(nvrtc::compile(source)?.cubin))?)
    }
}
