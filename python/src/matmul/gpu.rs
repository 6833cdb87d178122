//! A product on a GPU, from types that are values to the typed call.

use std::sync::Arc;

use layout_gemm::cuda::{self, DeviceView, DeviceViewMut, Element, F8E4M3, Gpu};
use layout_gemm::{Error, bf16, f16};
use layout_kernel::cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut};
use layout_types::prelude::*;
use pyo3::PyResult;

use super::product::{Batch, Factor, Matrices, Product};
use crate::array::{Dtype, Workspace};
use crate::error::exception;

/// Puts a product on a stream. See [`Product`] for what makes that safe. The memory must last until the kernels have run.
pub(super) type Multiply = unsafe fn(&Product<'_>, &Gpu, &Arc<CudaStream>, &mut Workspace) -> PyResult<()>;

/// The table in [`kernel`], in words.
pub(super) const TYPES: &str = "`a` and `b` of one type: float64 or float32 into the same, float16 or bfloat16 into the same \
     or float32, and float8_e4m3fn or int8 into any of the last three, or int8 into int32";

/// The function for these types, if there is one. The addends' types must suit the result's.
pub(super) fn kernel(a: Dtype, b: Dtype, out: Dtype, bias: Dtype, residual: Dtype) -> Option<Multiply> {
    let with_addends = match (a, out) {
        _ if a != b => return None,
        (Dtype::F64, Dtype::F64) => return Some(run::<f64, f64, f64, f64>),
        (Dtype::I8, Dtype::I32) => return Some(run::<i8, i32, i32, i32>),
        (Dtype::F32, Dtype::F32) => with_addends::<f32, f32>,
        (Dtype::F16, Dtype::F16) => with_addends::<f16, f16>,
        (Dtype::F16, Dtype::F32) => with_addends::<f16, f32>,
        (Dtype::Bf16, Dtype::Bf16) => with_addends::<bf16, bf16>,
        (Dtype::Bf16, Dtype::F32) => with_addends::<bf16, f32>,
        (Dtype::E4m3, Dtype::F32) => with_addends::<F8E4M3, f32>,
        (Dtype::E4m3, Dtype::F16) => with_addends::<F8E4M3, f16>,
        (Dtype::E4m3, Dtype::Bf16) => with_addends::<F8E4M3, bf16>,
        (Dtype::I8, Dtype::F32) => with_addends::<i8, f32>,
        (Dtype::I8, Dtype::F16) => with_addends::<i8, f16>,
        (Dtype::I8, Dtype::Bf16) => with_addends::<i8, bf16>,
        _ => return None,
    };
    Some(with_addends(bias, residual))
}

fn with_addends<A: cuda::Multiply<A, C>, C: Element>(bias: Dtype, residual: Dtype) -> Multiply {
    match bias {
        Dtype::F16 => with_residual::<A, C, f16>(residual),
        Dtype::Bf16 => with_residual::<A, C, bf16>(residual),
        _ => with_residual::<A, C, f32>(residual),
    }
}

fn with_residual<A: cuda::Multiply<A, C>, C: Element, Bias: Element>(residual: Dtype) -> Multiply {
    match residual {
        Dtype::F16 => run::<A, C, Bias, f16>,
        Dtype::Bf16 => run::<A, C, Bias, bf16>,
        _ => run::<A, C, Bias, f32>,
    }
}

/// A framework's memory as a buffer of cudarc's, which is handed back and not freed.
struct Foreign<T>(Option<CudaSlice<T>>);

impl<T> Foreign<T> {
    /// # Safety
    ///
    /// Whatever kernels reach through the buffer must be elements in the memory of the stream's GPU.
    unsafe fn new(stream: &Arc<CudaStream>, address: usize, len: usize) -> Self {
        // SAFETY: the caller's promise. The context tracks no events, so this makes no call to the driver.
        Self(Some(unsafe { stream.upgrade_device_ptr(address as u64, len) }))
    }

    fn view(&self) -> CudaView<'_, T> {
        self.0.as_ref().expect("only `drop` takes it").as_view()
    }

    fn view_mut(&mut self) -> CudaViewMut<'_, T> {
        self.0.as_mut().expect("only `drop` takes it").as_view_mut()
    }
}

impl<T> Drop for Foreign<T> {
    fn drop(&mut self) {
        self.0.take().map(CudaSlice::leak);
    }
}

/// Matrices in a buffer that runs from their lowest element to their highest.
struct Resident<T> {
    buffer: Foreign<T>,
    origin: usize,
    layout: Batch,
}

impl<T> Resident<T> {
    /// # Safety
    ///
    /// The matrices must hold `T`s in the memory of the stream's GPU.
    unsafe fn new(stream: &Arc<CudaStream>, Matrices { address, layout, .. }: Matrices) -> Self {
        let span = layout.span();
        let origin = span.start.unsigned_abs() as usize;
        // SAFETY: the caller's promise. An array lies in one allocation, so the gaps between its elements can be read too.
        let buffer =
            unsafe { Foreign::new(stream, address - origin * size_of::<T>(), (span.end - span.start) as usize) };
        Self { buffer, origin, layout }
    }

    #[inline(never)]
    fn view(&self) -> Result<DeviceView<'_, T>, Error> {
        DeviceView::with_origin(self.buffer.view(), self.origin, self.layout)
    }

    #[inline(never)]
    fn view_mut(&mut self) -> Result<DeviceViewMut<'_, T>, Error> {
        DeviceViewMut::with_origin(self.buffer.view_mut(), self.origin, self.layout)
    }
}

#[inline(never)]
fn optional_view<T>(resident: &Option<Resident<T>>) -> PyResult<Option<DeviceView<'_, T>>> {
    resident.as_ref().map(Resident::view).transpose().map_err(exception)
}

#[inline(never)]
fn scaled_view<'a, T>(factor: &'a Resident<T>, scale: &'a Option<Resident<f32>>) -> PyResult<DeviceView<'a, T>> {
    let view = factor.view().map_err(exception)?;
    Ok(match optional_view(scale)? {
        Some(scale) => view.scaled(scale),
        None => view,
    })
}

unsafe fn run<A: cuda::Multiply<A, C>, C: Element, Bias: Element, Residual: Element>(
    Product { inputs, out, settings }: &Product<'_>,
    gpu: &Gpu,
    stream: &Arc<CudaStream>,
    workspace: &mut Workspace,
) -> PyResult<()> {
    let Factor::Array(b) = inputs.b else { unreachable!("`types::kernel` refuses prepared weights") };
    // SAFETY: the promise of a `Product`.
    let (a, b, mut out, bias, residual, [a_scale, b_scale]) = unsafe {
        (
            Resident::<A>::new(stream, inputs.a),
            Resident::<A>::new(stream, b),
            Resident::<C>::new(stream, *out),
            inputs.bias.map(|bias| Resident::<Bias>::new(stream, bias)),
            inputs.residual.map(|residual| Resident::<Residual>::new(stream, residual)),
            [inputs.a_scale, inputs.b_scale].map(|scale| scale.map(|scale| Resident::<f32>::new(stream, scale))),
        )
    };
    let a = scaled_view(&a, &a_scale)?;
    let b = scaled_view(&b, &b_scale)?;
    let b = if settings.is_gated { b.gated() } else { b };
    let mut out = out.view_mut().map_err(exception)?;
    let gemm = settings.gemm.clone().bias(optional_view(&bias)?).residual(optional_view(&residual)?);

    let prepared = gpu.prepare(&gemm, &a, &b, &out).map_err(exception)?;
    let bytes = prepared.workspace_bytes();
    let address = if bytes == 0 { 0 } else { workspace.reserve(bytes)? };
    // SAFETY: the workspace has so many bytes.
    let mut workspace = unsafe { Foreign::new(stream, address, bytes) };
    prepared.launch_with(stream, &gemm, &a, &b, &mut out, &mut workspace.view_mut()).map_err(exception)
}
