//! Products of host matrices: upload, multiply, download.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream};
use layout_types::prelude::*;

use super::device_view::{DeviceMatrix, DeviceMemory, UntypedView};
use crate::cuda::select::alignment::{Padded, inner_mode, padded};
use crate::cuda::select::batch::{Batch, as_batch, extents, row_or_batch};
use crate::cuda::select::problem::{Factor, Operand, Problem, epilogue_for};
use crate::cuda::{DeviceView, DeviceViewMut, Dtype, Element, Gpu, Multiply};
use crate::problem::{Erase, Memory};
use crate::{Error, Gemm};

/// The copy of a host matrix on the device, in a layout that kernels can read without repacking it.
struct Uploaded<T> {
    buffer: CudaSlice<T>,
    layout: Batch,
}

impl<T: Element> Uploaded<T> {
    /// `host_layout` is the view's layout as a batch. Unless the product reads the matrix, its copy is left as zeros.
    fn new(
        stream: &Arc<CudaStream>,
        view: View<'_, T, impl Layout>,
        host_layout: Batch,
        is_read: bool,
    ) -> Result<Self, Error> {
        let Padded { layout, bytes } = padded(extents(host_layout), inner_mode(host_layout), T::DTYPE)?;
        let mut buffer = stream.alloc_zeros((bytes / T::DTYPE.bytes()).max(1) as usize)?;
        if is_read {
            let mut staged = host_buffer(buffer.len())?;
            copy(view, ViewMut::new(&mut staged, layout)?);
            stream.memcpy_htod(&staged, &mut buffer)?;
        }
        Ok(Self { buffer, layout })
    }

    fn view(&self) -> Result<DeviceView<'_, T>, Error> {
        DeviceView::new(self.buffer.as_view(), self.layout)
    }

    /// Waits for the stream, and copies the matrix to `view`.
    fn download(&self, stream: &Arc<CudaStream>, view: ViewMut<'_, T, impl Layout>) -> Result<(), Error> {
        let mut staged = host_buffer(self.buffer.len())?;
        stream.memcpy_dtoh(&self.buffer, &mut staged)?;
        stream.synchronize()?;
        copy(View::new(&staged, self.layout)?, view);
        Ok(())
    }
}

/// Zeros in host memory, or an error if there is no room for them.
fn host_buffer<T: Element>(len: usize) -> Result<Vec<T>, Error> {
    let mut data = Vec::new();
    data.try_reserve_exact(len)
        .map_err(|_| Error::Unsupported(format!("there is no memory to copy {len} elements")))?;
    data.resize(len, T::default());
    Ok(data)
}

/// Host memory, as a source of uploads.
pub(crate) struct UploadSource;

impl Memory for UploadSource {
    type Matrix<'a> = HostMatrix<'a>;
}

/// A borrowed [`View`], with its element type and its layout as values.
pub(crate) struct HostMatrix<'a> {
    element: Dtype,
    layout: Batch,
    view: &'a dyn Upload,
}

/// A [`View`] of any element type.
trait Upload {
    fn upload(&self, stream: &Arc<CudaStream>, host_layout: Batch) -> Result<Box<dyn OnDevice>, Error>;
}

impl<T: Element, L: Layout> Upload for View<'_, T, L> {
    fn upload(&self, stream: &Arc<CudaStream>, host_layout: Batch) -> Result<Box<dyn OnDevice>, Error> {
        Ok(Box::new(Uploaded::new(stream, *self, host_layout, true)?))
    }
}

/// An [`Uploaded`] matrix of any element type.
trait OnDevice {
    fn addend(&self) -> Result<UploadedAddend<'_>, Error>;
}

impl<T: Element> OnDevice for Uploaded<T> {
    fn addend(&self) -> Result<UploadedAddend<'_>, Error> {
        Ok(UploadedAddend { element: T::DTYPE, view: self.view()?.untyped })
    }
}

/// A [`DeviceView`] of any element type.
struct UploadedAddend<'a> {
    element: Dtype,
    view: UntypedView<'a>,
}

impl Erase<DeviceMemory> for Option<UploadedAddend<'_>> {
    fn erase(&self, _: &str) -> Result<Option<DeviceMatrix<'_>>, Error> {
        Ok(self.as_ref().map(|addend| DeviceMatrix { element: addend.element, view: &addend.view }))
    }
}

/// A bias or a residual for matrices in host memory: a [`View`], or `()` for none. It holds `i32` if C does, and otherwise
/// any of `bf16`, `f16`, `f32` and `f64`. This trait is sealed.
///
/// ```no_run
/// use layout_gemm::cuda::Gpu;
/// use layout_gemm::{Activation, Gemm, View, ViewMut, layout};
///
/// let (a, bias, mut c) = (View::new(&[1.0_f32; 4], layout!((2, 2):(2, 1)))?, View::new(&[-5.0_f32, 1.0], layout!(2:1))?, [0.0; 4]);
/// Gpu::new(0)?.run(&Gemm::new().bias(bias).activation(Activation::Relu), a, a, ViewMut::new(&mut c, a.layout())?)?;
/// assert_eq!(c, [0.0, 3.0, 0.0, 3.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a bias or a residual of matrices in host memory",
    note = "give a `View`, or use `run_on` for device buffers"
)]
pub trait HostAddend: Erase<UploadSource> {}

#[diagnostic::do_not_recommend]
impl<T: Erase<UploadSource>> HostAddend for T {}

impl<T: Element, L: Layout> Erase<UploadSource> for View<'_, T, L> {
    fn erase(&self, name: &str) -> Result<Option<HostMatrix<'_>>, Error> {
        Ok(Some(HostMatrix { element: T::DTYPE, layout: row_or_batch(name, self.layout())?, view: self }))
    }
}

impl Gpu {
    /// Copies the matrices to the GPU, multiplies them and waits for C. See [`Gpu`] for an example.
    pub fn run<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        gemm: &Gemm<impl HostAddend, impl HostAddend>,
        a: View<'_, A, impl Layout>,
        b: View<'_, B, impl Layout>,
        c: ViewMut<'_, C, impl Layout>,
    ) -> Result<(), Error> {
        let a_layout = as_batch("A", a.layout())?;
        let b_layout = as_batch("B", b.layout())?;
        let c_layout = as_batch("C", c.layout())?;
        let epilogue = epilogue_for::<UploadSource, _>(gemm, C::DTYPE)?;
        // Shapes are refused before any memory is spent on them.
        let mut problem = Problem::plain(A::DTYPE, C::DTYPE, [a_layout, b_layout, c_layout]);
        problem.epilogue =
            epilogue.with_operands(|role, addend| Ok(Operand::new(role, addend.element, addend.layout)))?;
        problem.check()?;

        let stream = &self.context().default_stream();
        let a = Uploaded::new(stream, a, a_layout, epilogue.alpha != Factor::Zero)?;
        let b = Uploaded::new(stream, b, b_layout, epilogue.alpha != Factor::Zero)?;
        let mut result = Uploaded::new(stream, c.as_view(), c_layout, epilogue.beta != Factor::Zero)?;
        let upload = |addend: HostMatrix<'_>| addend.view.upload(stream, addend.layout);
        let bias = epilogue.bias.map(upload).transpose()?;
        let residual = epilogue.residual.map(upload).transpose()?;
        let on_device = Gemm::new()
            .alpha(gemm.alpha)
            .beta(gemm.beta)
            .bias(bias.as_deref().map(OnDevice::addend).transpose()?)
            .activation(gemm.activation)
            .residual(residual.as_deref().map(OnDevice::addend).transpose()?);
        let mut result_view = DeviceViewMut::new(result.buffer.as_view_mut(), result.layout)?;
        self.run_on(stream, &on_device, &a.view()?, &b.view()?, &mut result_view)?;
        result.download(stream, c)
    }
}
