//! NVIDIA's GPUs as a target of kernels.
//!
//! A launch puts its arguments on the device (`resident.rs`), finds or compiles the code for them (`code.rs`), and starts it.

#![allow(unsafe_code)]

mod code;
mod emit;
mod memory;
mod resident;
mod staging;
mod tensor;
mod tune;
#[cfg(test)]
mod with_gpu;

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

pub(super) use code::Variants;
use cudarc::driver::sys::CUdevice_attribute;
use cudarc::driver::{CudaContext, CudaStream};
pub(super) use emit::emit;
pub use emit::{Emitted, LayoutNote};
pub(crate) use memory::DeviceMemory;
pub use tensor::{DeviceTensor, DeviceTensorMut};

use self::code::Loader;
use self::resident::{Outputs, Resident, planned_call};
use super::arguments::{Arguments, Bound};
use super::kernel::{Kernel, Run, Target, UntypedKernel};
use crate::cuda::compile::Hardware;
use crate::cuda::runtime::Device;
use crate::{Arch, Error};

/// Compute capabilities, times ten. Ada is the last GPU without Hopper's instructions.
const ADA: u32 = 89;
const HOPPER: u32 = 90;

/// Runs kernels on one stream of an NVIDIA GPU, from `sm_80` on. Clones share their compiled code, and threads can share it.
///
/// A kernel is compiled at its first launch with each kind of layout, or found in the cache on disk. With
/// [`DeviceTensor`]s, a launch neither allocates on the device nor waits, so a CUDA graph can capture it. Host views are
/// uploaded, and the launch waits to download those that are outputs.
///
/// ```no_run
/// use layout_kernel::prelude::*;
///
/// fn double(y: Out<f32, 1, 1024>, x: In<f32>) {
///     y.store(x.tile_under(y) * 2.0);
/// }
///
/// let (x, mut y) = (View::new(&[1.0, 2.0, 3.0], layout!(3:1))?, [0.0; 3]);
/// Kernel::new(double)?.run(&Gpu::new(0)?, (ViewMut::new(&mut y, x.layout())?, x))?;
/// assert_eq!(y, [2.0, 4.0, 6.0]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone)]
pub struct Gpu {
    loader: Arc<Loader>,
    pub(super) hardware: Hardware,
    stream: Arc<CudaStream>,
}

impl Gpu {
    /// The default stream of the GPU with this number, counting from 0. See [`Gpu`] for an example.
    ///
    /// If the driver, NVRTC and the GPU will not work together, the error is [`Error::Unavailable`] and says what to install.
    pub fn new(ordinal: usize) -> Result<Self, Error> {
        Self::of(Device::new(ordinal)?)
    }

    /// The default stream of a context that the caller already has, checked as in [`new`](Self::new).
    ///
    /// ```no_run
    /// use layout_kernel::Gpu;
    /// use layout_kernel::cudarc::driver::CudaContext;
    ///
    /// let gpu = Gpu::from_context(CudaContext::new(0)?)?;
    /// let side = gpu.with_stream(gpu.context().new_stream()?)?;
    /// side.stream().synchronize()?;
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    pub fn from_context(context: Arc<CudaContext>) -> Result<Self, Error> {
        Self::of(Device::from_context(context)?)
    }

    fn of(device: Device) -> Result<Self, Error> {
        let capability = device.capability();
        let shared_limit = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        let hardware = Hardware {
            arch: if capability == HOPPER { Arch::Sm90a } else { Arch::Sm80 },
            capability,
            shared_bytes: device.context().attribute(shared_limit)?.into(),
        };
        let stream = device.context().default_stream();
        Ok(Self { loader: Arc::new(Loader::new(device)), hardware, stream })
    }

    /// The context, for making streams. See [`from_context`](Self::from_context) for an example.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.loader.device.context()
    }

    /// The stream that kernels are put on, which also makes buffers. See [`DeviceTensor`] for an example.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// The instructions that kernels use. See [`with_arch`](Self::with_arch) for an example.
    pub fn arch(&self) -> Arch {
        self.hardware.arch
    }

    /// The same GPU, putting kernels on `stream`. See [`from_context`](Self::from_context) for an example.
    ///
    /// **Refused** for a stream of another device or context.
    pub fn with_stream(&self, stream: Arc<CudaStream>) -> Result<Self, Error> {
        if stream.context().cu_ctx() != self.context().cu_ctx() {
            return Err(memory::foreign_context("the stream", stream.context(), self.context()));
        }
        Ok(Self { stream, ..self.clone() })
    }

    /// The same GPU, putting kernels on another framework's `cudaStream_t`. See [`DeviceTensor::from_raw_parts`] for an
    /// example.
    ///
    /// # Safety
    ///
    /// The stream must belong to this GPU's context. For [`new`](Self::new) that is the primary one, which the CUDA
    /// runtime uses. It must outlive the result, its clones, and every buffer that is allocated on its
    /// [`stream`](Self::stream).
    #[must_use]
    pub unsafe fn with_raw_stream(&self, stream: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        Self { stream: unsafe { self.context().wrap_borrowed_stream(stream.cast()) }, ..self.clone() }
    }

    /// The same GPU, keeping to these instructions.
    ///
    /// ```no_run
    /// use layout_kernel::{Arch, Gpu};
    ///
    /// assert_eq!(Gpu::new(0)?.with_arch(Arch::Sm80)?.arch(), Arch::Sm80);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    pub fn with_arch(&self, arch: Arch) -> Result<Self, Error> {
        let capability = match (arch, self.loader.device.capability()) {
            (Arch::Sm90a, HOPPER) => HOPPER,
            (Arch::Sm90a, own) => {
                return Err(Error::Unavailable(format!("sm_90a needs a Hopper GPU, and this one is sm_{own}")));
            }
            (Arch::Sm80, own) => own.min(ADA),
        };
        Ok(Self { hardware: Hardware { arch, capability, ..self.hardware }, ..self.clone() })
    }

    /// Refuses `what` if the stream is being captured, since it would wait or allocate there.
    fn refuse_in_capture(&self, what: &str, help: &str) -> Result<(), Error> {
        if self.loader.device.is_capturing(&self.stream)? {
            return Err(Error::Unsupported(format!("a CUDA graph cannot capture {what}\nhelp: {help}")));
        }
        Ok(())
    }
}

impl Target for Gpu {}

impl Run for Gpu {
    unsafe fn run(&self, kernel: &UntypedKernel, arguments: Vec<Bound<'_>>) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        let resident = unsafe { Resident::new(self, &kernel.program, arguments, Outputs::Own) }?;
        if resident.call.tiles() == 0 {
            return Ok(());
        }
        let code = self.code(kernel, &resident.call, kernel.schedule)?;
        // SAFETY: the code is for this call, whose memory `resident` holds for this stream.
        unsafe { self.launch(&code, &resident.call) }?;
        // SAFETY: the caller's promise.
        unsafe { resident.download_outputs() }
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Gpu");
        fields.field("ordinal", &self.context().ordinal()).field("arch", &self.arch());
        fields.field("stream", &self.stream.cu_stream()).finish_non_exhaustive()
    }
}

impl<P> Kernel<P> {
    /// Checks the arguments and compiles the kernel for them, as its first [`run`](Self::run) would, but launches nothing.
    /// Threads can compile at the same time.
    ///
    /// ```no_run
    /// use layout_kernel::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
    /// use layout_kernel::prelude::*;
    ///
    /// fn count(y: Out<i32, 1, 256>) {
    ///     y.store(y.load() + 1);
    /// }
    ///
    /// let gpu = Gpu::new(0)?;
    /// // SAFETY: one stream uses every buffer. A capture through cudarc needs this.
    /// unsafe { gpu.context().disable_event_tracking() };
    /// let gpu = gpu.with_stream(gpu.context().new_stream()?)?;
    /// let mut buffer = gpu.stream().alloc_zeros::<i32>(1000)?;
    /// let (kernel, mut y) = (Kernel::new(count)?, DeviceTensorMut::new(buffer.as_view_mut(), layout!(1000:1))?);
    ///
    /// kernel.prepare(&gpu, (&mut y,))?;
    /// gpu.stream().begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    /// kernel.run(&gpu, (&mut y,))?;
    /// let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    /// gpu.stream().end_capture(flags)?.expect("a launch was captured").launch()?;
    /// assert_eq!(gpu.stream().clone_dtoh(&buffer)?, [1; 1000]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    pub fn prepare(&self, gpu: &Gpu, mut arguments: impl Arguments<P, Gpu>) -> Result<(), Error> {
        gpu.prepare(&self.untyped, arguments.bind()?)
    }
}

impl Gpu {
    fn prepare(&self, kernel: &UntypedKernel, arguments: Vec<Bound<'_>>) -> Result<(), Error> {
        resident::check_contexts(&arguments, &self.stream)?;
        let call = planned_call(&kernel.program, arguments)?;
        if call.tiles() > 0 {
            self.code(kernel, &call, kernel.schedule)?;
        }
        Ok(())
    }
}
