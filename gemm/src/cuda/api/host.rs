//! Products of host matrices: upload, multiply, download.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream};
use layout_types::prelude::*;

use super::call::nonzero;
use crate::cuda::select::batch::{Batch, as_batch, extents, row_or_batch};
use crate::cuda::select::matrix::{inner_mode, padded};
use crate::cuda::select::problem::{BIAS, NAMES, Problem, RESIDUAL};
use crate::cuda::{DeviceView, DeviceViewMut, Dtype, Element, Gpu, Multiply};
use crate::{Error, Gemm};

/// A host matrix's counterpart on the device, in a layout that kernels can read where it lies.
pub struct Uploaded<T> {
    buffer: CudaSlice<T>,
    layout: Batch,
}

impl<T: Element> Uploaded<T> {
    /// The elements are zeros unless they are `needed`.
    fn new(
        stream: &Arc<CudaStream>,
        view: View<'_, T, impl Layout>,
        given: Batch,
        needed: bool,
    ) -> Result<Self, Error> {
        let (layout, bytes) = padded(extents(given), inner_mode(given), T::DTYPE)?;
        let mut buffer = stream.alloc_zeros((bytes / T::DTYPE.bytes()).max(1) as usize)?;
        if needed {
            let mut staged = room(buffer.len())?;
            copy(view, ViewMut::new(&mut staged, layout)?);
            stream.memcpy_htod(&staged, &mut buffer)?;
        }
        Ok(Self { buffer, layout })
    }

    fn view(&self) -> Result<DeviceView<'_, T>, Error> {
        DeviceView::new(self.buffer.as_view(), self.layout)
    }
}

fn room<T: Element>(len: usize) -> Result<Vec<T>, Error> {
    let mut data = Vec::new();
    data.try_reserve_exact(len)
        .map_err(|_| Error::Unsupported(format!("there is no memory to copy {len} elements")))?;
    data.resize(len, T::default());
    Ok(data)
}

pub trait Upload {
    type Element: Element;

    fn batch(&self, name: &str) -> Result<Option<(Dtype, Batch)>, Error>;
    fn upload(&self, stream: &Arc<CudaStream>) -> Result<Option<Uploaded<Self::Element>>, Error>;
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
pub trait HostAddend: Upload {}

#[diagnostic::do_not_recommend]
impl<T: Upload> HostAddend for T {}

impl Upload for () {
    type Element = f32;

    fn batch(&self, _: &str) -> Result<Option<(Dtype, Batch)>, Error> {
        Ok(None)
    }

    fn upload(&self, _: &Arc<CudaStream>) -> Result<Option<Uploaded<f32>>, Error> {
        Ok(None)
    }
}

impl<T: Element, L: Layout> Upload for View<'_, T, L> {
    type Element = T;

    fn batch(&self, name: &str) -> Result<Option<(Dtype, Batch)>, Error> {
        Ok(Some((T::DTYPE, row_or_batch(name, self.layout())?)))
    }

    fn upload(&self, stream: &Arc<CudaStream>) -> Result<Option<Uploaded<T>>, Error> {
        Uploaded::new(stream, *self, row_or_batch("an addend", self.layout())?, true).map(Some)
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
        let layouts = [as_batch("A", a.layout())?, as_batch("B", b.layout())?, as_batch("C", c.layout())?];
        let (bias, residual) = (gemm.bias.batch(NAMES[BIAS])?, gemm.residual.batch(NAMES[RESIDUAL])?);
        let [reads_operands, reads_c] = nonzero([gemm.alpha, gemm.beta], C::DTYPE)?;
        // Shapes are refused before any memory is spent on them.
        let mut problem = Problem::plain([A::DTYPE, C::DTYPE], layouts);
        (problem.matrices[BIAS], problem.matrices[RESIDUAL]) = (bias, residual);
        Problem { activation: gemm.activation, ..problem }.check()?;

        let stream = &self.context().default_stream();
        let (a, b) = (
            Uploaded::new(stream, a, layouts[0], reads_operands)?,
            Uploaded::new(stream, b, layouts[1], reads_operands)?,
        );
        let mut result = Uploaded::new(stream, c.as_view(), layouts[2], reads_c)?;
        let (bias, residual) = (gemm.bias.upload(stream)?, gemm.residual.upload(stream)?);
        let on_device = Gemm::new()
            .alpha(gemm.alpha)
            .beta(gemm.beta)
            .bias(bias.as_ref().map(Uploaded::view).transpose()?)
            .activation(gemm.activation)
            .residual(residual.as_ref().map(Uploaded::view).transpose()?);
        self.run_on(
            stream,
            &on_device,
            &a.view()?,
            &b.view()?,
            &mut DeviceViewMut::new(result.buffer.as_view_mut(), result.layout)?,
        )?;
        let mut staged = room(result.buffer.len())?;
        stream.memcpy_dtoh(&result.buffer, &mut staged)?;
        stream.synchronize()?;
        copy(View::new(&staged, result.layout)?, c);
        Ok(())
    }
}
