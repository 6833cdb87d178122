//! Products of matrices in device memory: prepared once and launched often, or run in one call.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::{Arc, PoisonError};

use cudarc::driver::{CudaStream, CudaViewMut, DevicePtrMut, DeviceSlice};
use layout_kernel::cuda::runtime::ReadGuard;

use super::call::{Call, Output, check_buffer};
use super::options::GateIf;
use crate::cuda::run::kernels::Kernels;
use crate::cuda::run::schedule::Schedule;
use crate::cuda::select::problem::Problem;
use crate::cuda::select::{special, tuned};
use crate::cuda::{DeviceAddend, DeviceMap, DeviceOptions, DeviceView, DeviceViewMut, Element, Gpu, Multiply};
use crate::{Error, Gemm, Tiling, With};

/// When a `Gpu` has this many schedules, it forgets those that were not tuned. Their kernels stay compiled.
const MAX_SCHEDULES: usize = 4096;

/// A compiled product for matrices with given layouts.
///
/// ```no_run
/// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu, cudarc::driver::CudaContext};
/// use layout_gemm::{Gemm, bf16, layout};
///
/// let context = CudaContext::new(0)?;
/// let (stream, gpu, square) = (context.new_stream()?, Gpu::from_context(context)?, layout!((999, 999):(999, 1)));
/// let (input, mut output) = (stream.alloc_zeros::<bf16>(999 * 999)?, stream.alloc_zeros::<bf16>(999 * 999)?);
/// let (a, mut c) = (DeviceView::new(input.as_view(), square)?, DeviceViewMut::new(output.as_view_mut(), square)?);
///
/// let product = gpu.prepare(&Gemm::new(), &a, &a, &c)?;
/// println!("{}", product.tiling());
/// let mut workspace = stream.alloc_zeros(product.workspace_bytes())?;
/// for step in 0..100 {
///     product.launch(&stream, &a, &a, &mut c, &mut workspace.as_view_mut())?;
///     product.launch_with(&stream, &Gemm::new().alpha(step + 1), &a, &a, &mut c, &mut workspace.as_view_mut())?;
/// }
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Debug)]
pub struct Prepared<A, B, C> {
    kernels: Arc<Kernels>,
    problem: Problem,
    /// The description without its buffers: the bias, the residual, the scales and the ends of the groups.
    plain: Gemm<(), (), (), With<(), (), GateIf>>,
    schedule: Arc<Schedule>,
    elements: PhantomData<fn(A, B, C)>,
}

impl Gpu {
    /// Chooses and compiles the kernels for a product of these matrices. See [`Prepared`] for an example.
    ///
    /// A launch may take other matrices with the same layouts, if they are aligned as well as these are. If A, B, C or a
    /// matrix of block scales here starts at a multiple of 16 bytes, so must its replacement. If the buffer of A or B here
    /// has room for the matrix rounded up to a multiple of 16 bytes, so must the buffer of its replacement.
    ///
    /// An operand that the kernel cannot read where it lies is first copied into the workspace.
    pub fn prepare<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        gemm: &Gemm<impl DeviceAddend, impl DeviceAddend, impl DeviceMap<C>, impl DeviceOptions<C>>,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &DeviceViewMut<'_, C>,
    ) -> Result<Prepared<A, B, C>, Error> {
        check_buffer(self.context(), c.buffer.stream(), &c.buffer)?;
        let (buffer_address, _guard) = ReadGuard::begin(&c.buffer, c.buffer.stream());
        let output = Output { element: C::DTYPE, placement: c.placement, buffer_address };
        let call = Call::new(self.context(), None, gemm, a, b, output)?;
        let gate = GateIf(gemm.options.erase().is_gated);
        let plain = Gemm::new().alpha(gemm.alpha).beta(gemm.beta).activation(gemm.activation);
        let plain = plain.map_options(|_| With { a_scales: (), b_scales: (), gate, groups: () });
        Ok(Prepared {
            kernels: self.kernels.clone(),
            problem: call.problem,
            plain,
            schedule: self.schedule(&call)?,
            elements: PhantomData,
        })
    }

    /// Puts the product on `stream`, without waiting for it to end. See [`DeviceView`] for an example.
    ///
    /// The first call with new layouts prepares the product. A workspace, if it needs one, is allocated on the stream.
    pub fn run_on<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        stream: &Arc<CudaStream>,
        gemm: &Gemm<impl DeviceAddend, impl DeviceAddend, impl DeviceMap<C>, impl DeviceOptions<C>>,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &mut DeviceViewMut<'_, C>,
    ) -> Result<(), Error> {
        check_buffer(self.context(), stream, &c.buffer)?;
        let (buffer_address, _c_guard) = c.buffer.device_ptr_mut(stream);
        let output = Output { element: C::DTYPE, placement: c.placement, buffer_address };
        let call = Call::new(self.context(), Some(stream), gemm, a, b, output)?;
        let schedule = self.schedule(&call)?;
        let bytes = schedule.workspace_bytes();
        // SAFETY: the kernels read only those bytes of the workspace that they have written.
        let mut workspace = (bytes > 0).then(|| unsafe { stream.alloc::<u8>(bytes) }).transpose()?;
        let (workspace_address, _workspace_guard) =
            workspace.as_mut().map(|workspace| workspace.device_ptr_mut(stream)).unzip();
        // SAFETY: the views proved their bounds, the schedule is for their problem, and the call holds their buffers. The
        // workspace is freed on the stream.
        unsafe { schedule.launch(&self.kernels, stream, &call.bindings, workspace_address.unwrap_or(0)) }
    }

    /// The schedule that is kept for this problem, which is made on first use.
    fn schedule(&self, call: &Call<'_>) -> Result<Arc<Schedule>, Error> {
        let problem = &call.problem;
        if let Some(known) = self.schedules.read().unwrap_or_else(PoisonError::into_inner).get(problem) {
            return Ok(known.clone());
        }
        let checked = problem.check()?;
        call.custom.into_iter().for_each(|function| self.kernels.add_epilogue(function));
        let schedule = if checked.reads_inputs() {
            let choices = special::choices(&checked, &self.settings)?;
            let tuned = tuned::find(&self.kernels.device, problem, &self.settings, &choices);
            Schedule::new(tuned.unwrap_or(&choices[0]), &self.kernels)?
        } else {
            Schedule::without_product(&checked, &self.kernels)?
        };
        let mut schedules = self.schedules.write().unwrap_or_else(PoisonError::into_inner);
        if schedules.len() >= MAX_SCHEDULES {
            schedules.retain(|_, schedule| schedule.is_tuned);
        }
        Ok(schedules.entry(*problem).or_insert(Arc::new(schedule)).clone())
    }
}

impl<A: Element, B: Element, C: Element> Prepared<A, B, C> {
    /// The size of the workspace that a launch needs, for copies of operands and the parts of a split K. It is often 0.
    pub fn workspace_bytes(&self) -> usize {
        self.schedule.workspace_bytes()
    }

    /// The plan and the layouts of the kernel. There are none if nothing is multiplied.
    pub fn tiling(&self) -> Tiling {
        self.schedule.tiling()
    }

    /// Puts the product on `stream`. It neither allocates on the device, compiles nor waits. The workspace may hold anything.
    ///
    /// A description with a bias, a residual, scales, groups or a custom epilogue needs
    /// [`launch_with`](Self::launch_with).
    pub fn launch(
        &self,
        stream: &CudaStream,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &mut DeviceViewMut<'_, C>,
        workspace: &mut CudaViewMut<'_, u8>,
    ) -> Result<(), Error> {
        self.launch_with(stream, &self.plain, a, b, c, workspace)
    }

    /// [`launch`](Self::launch), taking alpha, beta and the description's buffers from `gemm`. Alpha and beta may change
    /// from what the product was prepared with, but not to 0 or from 0. The activation, the custom epilogue, the gate and the
    /// number of groups must stay the same.
    pub fn launch_with(
        &self,
        stream: &CudaStream,
        gemm: &Gemm<impl DeviceAddend, impl DeviceAddend, impl DeviceMap<C>, impl DeviceOptions<C>>,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &mut DeviceViewMut<'_, C>,
        workspace: &mut CudaViewMut<'_, u8>,
    ) -> Result<(), Error> {
        let context = self.kernels.device.context();
        let bytes = workspace.len();
        let needed = self.workspace_bytes();
        check_buffer(context, stream, &c.buffer)?;
        check_buffer(context, stream, workspace)?;
        if bytes < needed {
            return Err(Error::Shape(format!("the workspace has {bytes} bytes, but the product needs {needed}")));
        }
        let (buffer_address, _c_guard) = c.buffer.device_ptr_mut(stream);
        let (workspace_address, _workspace_guard) = (needed > 0).then(|| workspace.device_ptr_mut(stream)).unzip();
        let output = Output { element: C::DTYPE, placement: c.placement, buffer_address };
        let call = Call::new(context, Some(stream), gemm, a, b, output)?;
        self.problem.check_covers(&call.problem)?;
        // SAFETY: the views proved their bounds, `check_covers` that the schedule suits them, and the guards hold the
        // buffers. The workspace is large enough.
        unsafe { self.schedule.launch(&self.kernels, stream, &call.bindings, workspace_address.unwrap_or(0)) }
    }
}
