//! A GPU with a compiler that suits it: loading kernels from source, and launching them.

#![allow(unsafe_code)]

use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUdevice_attribute, CUfunction_attribute};
use cudarc::driver::{CudaContext, CudaEvent, CudaFunction, CudaStream};
use cudarc::nvrtc::Ptx;

use super::compiler::Compiler;
use super::driver::{Driver, LaunchAttribute, LaunchConfig};
use super::{Code, MapShape, TensorMap, cache};
use crate::Error;

/// The first compute capability, times ten, on which a kernel can start before the one before it in the stream has ended.
const DEPENDENT_LAUNCH_CAPABILITY: u32 = 90;

/// `CU_STREAM_CAPTURE_STATUS_NONE`.
const CAPTURE_STATUS_NONE: c_uint = 0;

/// Checks that there is a driver with every function that this crate calls through cudarc.
///
/// cudarc panics if there is none, so code that has no [`Device`] must call this before it calls cudarc.
pub fn require_driver() -> Result<(), Error> {
    Driver::get().map(drop)
}

/// A GPU, a driver and an NVRTC that have been seen to work together.
#[derive(Debug)]
pub struct Device {
    driver: &'static Driver,
    context: Arc<CudaContext>,
    capability: u32,
    compiler: Compiler,
}

/// What each block of a kernel needs.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub threads: u32,
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// The blocks in a cluster, as the kernel's source declares them.
    pub cluster_size: u32,
}

/// A kernel that is ready to launch.
#[derive(Debug)]
pub struct LoadedKernel {
    function: CudaFunction,
    block: Block,
    resident_blocks: u32,
    may_start_early: bool,
}

impl LoadedKernel {
    /// The same kernel, which starts only once the one before it in the stream has ended.
    #[must_use]
    pub fn starting_late(self) -> Self {
        Self { may_start_early: false, ..self }
    }

    /// The number of this kernel's blocks that the whole GPU holds at once.
    pub fn resident_blocks(&self) -> i64 {
        self.resident_blocks.into()
    }
}

impl Device {
    /// The GPU with this number, in its primary context.
    pub fn new(ordinal: usize) -> Result<Self, Error> {
        Self::from_context(Driver::get()?.context(ordinal)?)
    }

    /// The GPU of a context, if it is Ampere or later and an NVRTC is found that works with it and the driver.
    pub fn from_context(context: Arc<CudaContext>) -> Result<Self, Error> {
        let driver = Driver::get()?;
        let (major, minor) = context.compute_capability()?;
        if major < 8 {
            let name = context.name()?;
            return Err(Error::Unavailable(format!(
                "{name} has compute capability {major}.{minor}, but the kernels need 8.0 (Ampere) or later"
            )));
        }
        let capability = (10 * major + minor) as u32;
        let compiler = Compiler::find(driver, &context, capability)?;
        Ok(Self { driver, context, capability, compiler })
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// The compute capability, times ten.
    pub fn capability(&self) -> u32 {
        self.capability
    }

    /// For tests: from now on, compiles to PTX for this capability, as happens on a GPU that is newer than NVRTC.
    pub fn compile_to_ptx(&mut self, capability: u32) {
        self.compiler.code = Code::Ptx(capability);
    }

    /// Refuses an NVRTC whose `mma.sync` takes no FP8.
    pub fn check_fp8_mma(&self) -> Result<(), Error> {
        self.compiler.check_fp8_mma()
    }

    /// Compiles `source`, or finds its code in the cache on disk, and loads its kernel `name`.
    pub fn load(&self, name: &str, source: &str, block: Block) -> Result<LoadedKernel, Error> {
        let Block { threads, shared_bytes, cluster_size } = block;
        let image = cache::compiled(source, &self.compiler)?;
        let function = self.context.load_module(Ptx::from_binary(image))?.load_function(name)?;
        let shared_limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        function.set_attribute(shared_limit, shared_bytes as i32)?;
        let resident_blocks = if cluster_size == 1 {
            let per_multiprocessor =
                function.occupancy_max_active_blocks_per_multiprocessor(threads, shared_bytes as usize, None)?;
            per_multiprocessor
                * self.context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32
        } else {
            cluster_size * self.driver.resident_clusters(&function, cluster_size, threads, shared_bytes)?
        };
        if resident_blocks == 0 {
            return Err(Error::Unsupported(format!(
                "this GPU has no room for a block or cluster of the kernel `{name}`"
            )));
        }
        let may_start_early = self.compiler.code.capability() >= DEPENDENT_LAUNCH_CAPABILITY;
        Ok(LoadedKernel { function, block, resident_blocks, may_start_early })
    }

    /// Fills in the tensor map of the matrices that start at `address`.
    pub fn encode_tensor_map(&self, shape: &MapShape, address: u64, map: &mut TensorMap) -> Result<(), Error> {
        shape.encode(self.driver, address, map)
    }

    /// Puts `blocks` blocks of `kernel` on `stream`.
    ///
    /// # Safety
    ///
    /// This device's context must be bound to the thread, and be that of the kernel and the stream. `arguments` must point
    /// to the kernel's parameters, and all that the kernel reaches through them must last until it has run. From `sm_90`
    /// on, the kernel may start while the one before it in the stream still runs, so it must wait for that one
    /// (`griddepcontrol.wait`) before it touches global memory.
    pub unsafe fn launch(
        &self,
        kernel: &LoadedKernel,
        blocks: u32,
        stream: &CudaStream,
        arguments: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let config = LaunchConfig {
            grid: [blocks, 1, 1],
            block: [kernel.block.threads, 1, 1],
            shared_bytes: kernel.block.shared_bytes,
            stream: stream.cu_stream(),
            attributes: &LaunchAttribute::DEPENDENT_LAUNCH,
            attribute_count: kernel.may_start_early.into(),
        };
        let function = kernel.function.cu_function();
        // SAFETY: the caller's promise.
        let status = unsafe {
            (self.driver.functions.cuLaunchKernelEx)(&config, function, arguments.as_mut_ptr(), ptr::null_mut())
        };
        self.driver.check(status)
    }

    /// Whether work that is put on `stream` goes into a graph. It binds the context to the thread.
    pub(crate) fn is_capturing(&self, stream: &CudaStream) -> Result<bool, Error> {
        self.context.bind_to_thread()?;
        let mut status = CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive, and the driver only writes the status.
        self.driver.check(unsafe { (self.driver.functions.cuStreamIsCapturing)(stream.cu_stream(), &mut status) })?;
        Ok(status != CAPTURE_STATUS_NONE)
    }

    /// Waits for `end`, and gives the time since `start`, which is an earlier event of the same stream.
    pub fn milliseconds_between(&self, start: &CudaEvent, end: &CudaEvent) -> Result<f32, Error> {
        self.driver.milliseconds_between(start, end)
    }
}
