//! Products of host matrices: upload, multiply, download.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream};
use layout_core::__private::leaves_by_mode;
use layout_types::Leaf;
use layout_types::prelude::*;

use super::custom::{EraseMap, ErasedCustom};
use super::device_view::{DeviceMatrix, DeviceMemory, UntypedMatrices};
use super::options::{EndsOnDevice, ErasedOptions};
use crate::cuda::select::alignment::{Padded, inner_mode, padded};
use crate::cuda::select::batch::{Batch, as_batch, batch_of, extents};
use crate::cuda::select::problem::{Extras, Factor, Operand, Problem, epilogue_for};
use crate::cuda::select::role::Role;
use crate::cuda::{DeviceView, DeviceViewMut, Dtype, Element, Gpu, HostMap, HostOptions, Multiply};
use crate::problem::{Erase, ErasedMatrix, Memory, Operands, check_ends};
use crate::{CustomEpilogue, Error, Gemm};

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

/// The layout of a host matrix as a batch. A matrix that is nested or swizzled becomes flat as it is uploaded, so it gets
/// any layout with its extents and its inner mode.
fn on_host(name: &str, layout: impl Layout) -> Result<Batch, Error> {
    as_batch(name, layout).or_else(|refusal| {
        let layout = layout.to_dyn().unswizzled();
        let size = |leaves: &[Leaf]| leaves.iter().map(|leaf| leaf.extent).product();
        let distance =
            |leaves: &[Leaf]| leaves.iter().find(|leaf| leaf.extent > 1).map(|leaf| leaf.stride.unsigned_abs());
        let (rows, columns, batch) = match Vec::from_iter(leaves_by_mode(&layout)?)[..] {
            [rows, columns] => (rows, columns, &[][..]),
            [rows, columns, batch] => (rows, columns, batch),
            _ => return Err(refusal),
        };
        let strides = if distance(rows) < distance(columns) { [0, 1, 0] } else { [1, 0, 0] };
        batch_of([rows, columns, batch].map(size), strides)
    })
}

/// Zeros in host memory, or an error if there is no room for them.
pub(super) fn host_buffer<T: Element>(len: usize) -> Result<Vec<T>, Error> {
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
    pub(super) layout: Batch,
    view: &'a dyn Upload,
}

impl<'a> HostMatrix<'a> {
    /// A layout with one mode makes a row. `name` is for the message of a refusal.
    pub(super) fn new<T: Element, L: Layout>(name: &str, view: &'a View<'_, T, L>) -> Result<Self, Error> {
        let layout = match L::RANK {
            1 => batch_of([1, view.layout().to_dyn().size(), 1], [0, 1, 0])?,
            _ => on_host(name, view.layout())?,
        };
        Ok(Self { element: T::DTYPE, layout, view })
    }

    fn operand(&self, role: Role) -> Operand {
        Operand::new(role, self.element, self.layout)
    }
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
    fn erased(&self) -> Result<UntypedMatrices<'_>, Error>;
}

impl<T: Element> OnDevice for Uploaded<T> {
    fn erased(&self) -> Result<UntypedMatrices<'_>, Error> {
        Ok(UntypedMatrices { element: T::DTYPE, view: self.view()?.untyped })
    }
}

/// A custom epilogue, if there is one, with its operands on the device.
struct UploadedCustom<'a> {
    function: Option<&'a CustomEpilogue>,
    operands: Operands<UntypedMatrices<'a>>,
}

impl<C> EraseMap<DeviceMemory, C> for UploadedCustom<'_> {
    fn erase(&self) -> Result<Option<ErasedCustom<'_, DeviceMatrix<'_>>>, Error> {
        let operands = self.operands.each_ref().map(|operand| operand.as_ref().map(UntypedMatrices::matrix));
        Ok(self.function.map(|function| ErasedCustom { function, operands }))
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
        HostMatrix::new(name, self).map(Some)
    }
}

impl Gpu {
    /// Copies the matrices to the GPU, multiplies them and waits for C. See [`Gpu`] for an example.
    pub fn run<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        gemm: &Gemm<impl HostAddend, impl HostAddend, impl HostMap<C>, impl HostOptions<C>>,
        a: View<'_, A, impl Layout>,
        b: View<'_, B, impl Layout>,
        c: ViewMut<'_, C, impl Layout>,
    ) -> Result<(), Error> {
        let a_layout = on_host("A", a.layout())?;
        let b_layout = on_host("B", b.layout())?;
        let c_layout = on_host("C", c.layout())?;
        let epilogue = epilogue_for::<UploadSource, _, _>(gemm, C::DTYPE)?;
        let options = gemm.options.erase()?;
        let custom = gemm.map.erase()?;
        let (function, operands) =
            custom.map_or((None, [None, None]), |custom| (Some(custom.function), custom.operands));
        // Shapes are refused before any memory is spent on them.
        let mut problem = Problem::plain(A::DTYPE, C::DTYPE, [a_layout, b_layout, c_layout]);
        problem.epilogue = epilogue.with_operands(|role, addend| Ok(addend.operand(role)))?;
        problem.extras = Extras {
            a_scale: options.a_scale.as_ref().map(|scale| scale.operand(Role::AScale)),
            b_scale: options.b_scale.as_ref().map(|scale| scale.operand(Role::BScale)),
            is_gated: options.is_gated,
            groups: options.group_ends.map(<[u32]>::len),
            operands: std::array::from_fn(|number| Some(operands[number].as_ref()?.operand(Role::OPERANDS[number]))),
            ..Extras::default()
        };
        problem.check()?;
        let rows = problem.c.shape().rows;
        check_ends(options.group_ends.unwrap_or_default(), rows)?;
        let written_rows = options.group_ends.map_or(rows, |ends| ends.last().map_or(0, |&end| end as usize));
        if written_rows == 0 {
            return Ok(());
        }

        let stream = &self.context().default_stream();
        let a = Uploaded::new(stream, a, a_layout, epilogue.alpha != Factor::Zero)?;
        let b = Uploaded::new(stream, b, b_layout, epilogue.alpha != Factor::Zero)?;
        let needs_old_c = epilogue.beta != Factor::Zero || written_rows < rows;
        let mut result = Uploaded::new(stream, c.as_view(), c_layout, needs_old_c)?;
        let upload = |matrix: HostMatrix<'_>| matrix.view.upload(stream, matrix.layout);
        let bias = epilogue.bias.map(upload).transpose()?;
        let residual = epilogue.residual.map(upload).transpose()?;
        let a_scale = options.a_scale.map(upload).transpose()?;
        let b_scale = options.b_scale.map(upload).transpose()?;
        let a_scale = a_scale.as_deref().map(OnDevice::erased).transpose()?;
        let b_scale = b_scale.as_deref().map(OnDevice::erased).transpose()?;
        let group_ends = options.group_ends.map(|ends| stream.clone_htod(ends)).transpose()?;
        let on_device = Gemm::new()
            .alpha(gemm.alpha)
            .beta(gemm.beta)
            .bias(bias.as_deref().map(OnDevice::erased).transpose()?)
            .activation(gemm.activation)
            .residual(residual.as_deref().map(OnDevice::erased).transpose()?)
            .map_options(|_| ErasedOptions {
                a_scale: a_scale.as_ref().map(UntypedMatrices::matrix),
                b_scale: b_scale.as_ref().map(UntypedMatrices::matrix),
                is_gated: options.is_gated,
                group_ends: group_ends.as_ref().map(EndsOnDevice::Slice),
            });
        let mut result_view = DeviceViewMut::new(result.buffer.as_view_mut(), result.layout)?;
        let [first, second] = operands.map(|operand| operand.map(upload).transpose());
        let operands = [first?, second?];
        let [first, second] = operands.each_ref().map(|operand| operand.as_deref().map(OnDevice::erased).transpose());
        let custom = UploadedCustom { function, operands: [first?, second?] };
        let on_device = on_device.change_map(|()| custom);
        self.run_on(stream, &on_device, &a.view()?, &b.view()?, &mut result_view)?;
        result.download(stream, c)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_nested_mode_makes_a_row_as_it_does_on_the_device() -> Result<(), Error> {
        let bias = View::new(&[0.0_f32; 40], layout!(((5, 8)):((8, 1))))?;
        assert_eq!(extents(HostMatrix::new("the bias", &bias)?.layout), [1, 40, 1]);
        Ok(())
    }
}
