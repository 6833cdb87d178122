//! A GPU, and the choices that a caller can make for its products.

use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute;
use layout_kernel::cuda::runtime::Device;

use crate::Error;
use crate::cuda::run::kernels::Kernels;
use crate::cuda::run::schedule::Schedule;
use crate::cuda::select::problem::Problem;
use crate::cuda::select::settings::{ADA, HOPPER, Settings};
use crate::cuda::{Arch, Plan};

/// A GPU, with the kernels that have been compiled for it. Threads can share it.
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
    pub(crate) kernels: Arc<Kernels>,
    pub(crate) settings: Settings,
    /// The launches of each problem that has been run, prepared or tuned with these settings.
    pub(crate) schedules: RwLock<HashMap<Problem, Arc<Schedule>>>,
}

impl Gpu {
    /// The GPU with this number, counting from 0, in a `CudaContext` of its own. See [`Gpu`] for an example.
    ///
    /// It checks the driver, NVRTC and the GPU against each other, and compiles and loads an empty kernel. If they will not
    /// work together, the error is [`Error::Unavailable`] and says what to install.
    pub fn new(ordinal: usize) -> Result<Self, Error> {
        Self::on(Device::new(ordinal)?)
    }

    /// The GPU of a context that the caller already has, checked as in [`new`](Self::new). See
    /// [`Prepared`](crate::cuda::Prepared) for an example.
    pub fn from_context(context: Arc<CudaContext>) -> Result<Self, Error> {
        Self::on(Device::from_context(context)?)
    }

    fn on(device: Device) -> Result<Self, Error> {
        let capability = device.capability();
        let attribute = |name| device.context().attribute(name).map(i64::from);
        let settings = Settings {
            capability,
            multiprocessors: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            ..Settings::typical(if capability == HOPPER { Arch::Sm90a } else { Arch::Sm80 })
        };
        let kernels = Arc::new(Kernels::new(device));
        Ok(Self { kernels, settings, schedules: RwLock::default() })
    }

    /// The context, for making streams and buffers. See [`DeviceView`](crate::cuda::DeviceView) for an example.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.kernels.device.context()
    }

    /// The instructions that products use. See [`with_arch`](Self::with_arch) for an example.
    pub fn arch(&self) -> Arch {
        self.settings.arch
    }

    /// The same GPU, keeping to these instructions. Like the other `with_` methods, it shares the compiled kernels.
    ///
    /// ```no_run
    /// use layout_gemm::cuda::{Arch, Gpu};
    ///
    /// assert_eq!(Gpu::new(0)?.with_arch(Arch::Sm80)?.arch(), Arch::Sm80);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    pub fn with_arch(&self, arch: Arch) -> Result<Self, Error> {
        let capability = match (arch, self.kernels.device.capability()) {
            (Arch::Sm90a, HOPPER) => HOPPER,
            (Arch::Sm90a, own) => {
                return Err(Error::Unavailable(format!("sm_90a needs a Hopper GPU, and this one is sm_{own}")));
            }
            // Ada is the last GPU without Hopper's instructions.
            (Arch::Sm80, own) => own.min(ADA),
            _ => return Err(Error::Unsupported(format!("there are no products for {arch:?}"))),
        };
        Ok(self.with(Settings { arch, capability, ..self.settings }))
    }

    /// The same GPU, rounding f32 operands to tf32 for the tensor cores. That keeps 10 bits of their mantissas.
    ///
    /// They are rounded to nearest, except that Hopper rounds an operand with nested modes towards zero.
    ///
    /// ```no_run
    /// let quick = layout_gemm::cuda::Gpu::new(0)?.with_tf32().with_fast_fp8_sums();
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn with_tf32(&self) -> Self {
        self.with(Settings { tf32: true, ..self.settings })
    }

    /// The same GPU, accumulating FP8 products over all of K in the tensor cores, which keep only 13 or 14 bits of a sum on
    /// Ada and Hopper. Without this, the tensor cores sum one stage (`wgmma`) or one instruction (`mma.sync`) at a time, and
    /// those sums are added in f32.
    ///
    /// See [`with_tf32`](Self::with_tf32) for an example.
    #[must_use]
    pub fn with_fast_fp8_sums(&self) -> Self {
        self.with(Settings { fast_fp8_sums: true, ..self.settings })
    }

    /// The same GPU, using this plan for every product whose A has type `T`. It replaces any plan that was set before.
    /// A product with 4-bit weights ignores it.
    ///
    /// ```no_run
    /// use layout_gemm::cuda::{Gpu, Plan};
    /// use layout_gemm::layout;
    ///
    /// let gpu = Gpu::new(0)?.with_plan(Plan::simt(layout!((64, 128, 16, 3)), layout!((2, 2))));
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn with_plan<T>(&self, plan: Plan<T>) -> Self {
        self.with(Settings { plan: Some(plan.design), ..self.settings })
    }

    pub(crate) fn with(&self, settings: Settings) -> Self {
        Self { kernels: self.kernels.clone(), settings, schedules: RwLock::default() }
    }
}
