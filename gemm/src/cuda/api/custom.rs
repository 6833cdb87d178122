//! What a product on the GPU takes in the place of a closure: a custom epilogue, or nothing.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use super::device_view::DeviceMemory;
use super::host::UploadSource;
use crate::problem::{EraseOperands, Memory, Operands};
use crate::{Applied, CustomEpilogue, Error, bf16, f16};

/// A custom epilogue with its operands. Those that it does not read are `None`, and come last.
pub(crate) struct ErasedCustom<'a, Matrix> {
    pub(crate) function: &'a CustomEpilogue,
    pub(crate) operands: Operands<Matrix>,
}

/// The last step of a product into a C of this type, whose operands lie in the memory `M`.
pub(crate) trait EraseMap<M: Memory, C> {
    fn erase(&self) -> Result<Option<ErasedCustom<'_, M::Matrix<'_>>>, Error>;
}

impl<M: Memory, C> EraseMap<M, C> for () {
    fn erase(&self) -> Result<Option<ErasedCustom<'_, M::Matrix<'_>>>, Error> {
        Ok(None)
    }
}

/// A type of C whose epilogue is computed in `f32`.
trait HasFloatEpilogue {}

impl HasFloatEpilogue for f32 {}
impl HasFloatEpilogue for f16 {}
impl HasFloatEpilogue for bf16 {}

impl<M: Memory, C: HasFloatEpilogue, Tuple: EraseOperands<M>> EraseMap<M, C> for Applied<Tuple> {
    fn erase(&self) -> Result<Option<ErasedCustom<'_, M::Matrix<'_>>>, Error> {
        Ok(Some(ErasedCustom { function: &self.function, operands: Applied::erase::<M>(self)? }))
    }
}

/// What a product in device memory does last, into a C of this type: a [`CustomEpilogue`] whose operands are
/// [`DeviceAddend`](crate::cuda::DeviceAddend)s, or `()` for nothing. This trait is sealed.
///
/// ```no_run
/// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
/// use layout_gemm::{CustomEpilogue, Gemm, layout};
///
/// let gpu = Gpu::new(0)?;
/// let (stream, square) = (gpu.context().default_stream(), layout!((2, 2):(2, 1)));
/// let (numbers, mut result) = (stream.clone_htod(&[1.0_f32, 2.0, 3.0, 4.0])?, stream.alloc_zeros::<f32>(4)?);
/// let a = DeviceView::new(numbers.as_view(), square)?;
/// let masked = CustomEpilogue::new(|x, at| (x * at.operand(0)).keep(at.column().le(at.row()), 0.0))?;
/// let gemm = Gemm::new().epilogue(&masked).operand(&a);
/// gpu.run_on(&stream, &gemm, &a, &a, &mut DeviceViewMut::new(result.as_view_mut(), square)?)?;
/// assert_eq!(stream.clone_dtoh(&result)?, [7.0, 0.0, 45.0, 88.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot end a product in device memory into a C of `{C}`",
    note = "a closure runs only on the CPU; a `CustomEpilogue` needs a C of f32, f16 or bf16, and `DeviceView`s as its operands"
)]
pub trait DeviceMap<C>: EraseMap<DeviceMemory, C> {}

#[diagnostic::do_not_recommend]
impl<C, T: EraseMap<DeviceMemory, C>> DeviceMap<C> for T {}

/// What a product of host matrices does last on the GPU, into a C of this type: a [`CustomEpilogue`] whose operands are
/// [`HostAddend`](crate::cuda::HostAddend)s, or `()` for nothing. This trait is sealed.
///
/// ```no_run
/// use layout_gemm::cuda::Gpu;
/// use layout_gemm::{CustomEpilogue, Gemm, View, ViewMut, layout};
///
/// let (a, mut c) = (View::new(&[1.0_f32, 2.0, -3.0, 4.0], layout!((2, 2):(2, 1)))?, [0.0_f32; 4]);
/// let leaky = CustomEpilogue::new(|x, _| x.max(x * 0.5))?;
/// Gpu::new(0)?.run(&Gemm::new().epilogue(&leaky), a, a, ViewMut::new(&mut c, a.layout())?)?;
/// assert_eq!(c, [-2.5, 10.0, -7.5, 10.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot end a product on the GPU into a C of `{C}`",
    note = "a closure runs only on the CPU; a `CustomEpilogue` needs a C of f32, f16 or bf16, and `View`s as its operands"
)]
pub trait HostMap<C>: EraseMap<UploadSource, C> {}

#[diagnostic::do_not_recommend]
impl<C, T: EraseMap<UploadSource, C>> HostMap<C> for T {}
