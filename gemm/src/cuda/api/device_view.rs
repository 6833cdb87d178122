//! Matrices in device memory.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use std::marker::PhantomData;

use cudarc::driver::{CudaView, CudaViewMut, DeviceSlice};
use layout_kernel::cuda::element::VECTOR_BYTES;
use layout_kernel::cuda::runtime::require_driver;
use layout_types::prelude::*;

use crate::Error;
use crate::cuda::kernel::spec::Nibbles;
use crate::cuda::select::batch::{Batch, ROWS, extents, row_or_batch, transposed};
use crate::cuda::select::nest::Nest;
use crate::cuda::select::problem::Operand;
use crate::cuda::select::role::Role;
use crate::cuda::{Dtype, Element};
use crate::problem::{Erase, Memory, check_ends};

/// A matrix in a device buffer: (rows, columns), or a batch of them, (rows, columns, batch), with any strides. One mode
/// makes a row vector, for a bias or for scales.
///
/// The modes may be nested, with up to 10 leaves in all once each mode is coalesced. A product reads and writes such a matrix
/// where it lies.
///
/// If A, B and C all have static layouts, their kernel has its sizes as constants and no needless masks.
///
/// ```no_run
/// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
/// use layout_gemm::{Gemm, f16, layout};
///
/// let gpu = Gpu::new(0)?;
/// let stream = gpu.context().default_stream();
/// let (ones, mut result) = (stream.clone_htod(&[f16::ONE; 6])?, stream.alloc_zeros::<f32>(4)?);
/// let a = DeviceView::new(ones.as_view(), layout!((2, 3):(3, 1)))?;
/// let b = DeviceView::new(ones.as_view(), layout!((3, 2):(1, 3)))?;
/// let mut c = DeviceViewMut::new(result.as_view_mut(), layout!((2, 2):(2, 1)))?;
/// gpu.run_on(&stream, &Gemm::new(), &a, &b, &mut c)?;
/// assert_eq!(stream.clone_dtoh(&result)?, [3.0; 4]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceView<'a, T> {
    pub(crate) untyped: UntypedView<'a>,
    element: PhantomData<&'a [T]>,
}

/// A [`DeviceView`] without its element type.
#[derive(Debug)]
pub(crate) struct UntypedView<'a> {
    pub(crate) bytes: CudaView<'a, u8>,
    pub(crate) placement: Placement,
    pub(crate) scales: Option<Scales<'a>>,
    pub(crate) group_ends: Option<CudaView<'a, u32>>,
    pub(crate) is_gated: bool,
    /// Set for 4-bit weights. `bytes` are then their words, and the layout gives only their shape.
    pub(crate) weight_scales: Option<WeightScales<'a>>,
}

#[derive(Debug)]
pub(crate) struct WeightScales<'a> {
    pub(crate) bytes: CudaView<'a, u8>,
    pub(crate) nibbles: Nibbles,
}

/// The `f32` scales of A or B.
#[derive(Debug)]
pub(crate) struct Scales<'a> {
    pub(crate) bytes: CudaView<'a, u8>,
    pub(crate) placement: Placement,
}

/// Where a matrix lies in its buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    /// The distance from the start of the buffer to the element (0, 0, 0).
    pub(crate) origin_bytes: u64,
    /// With a nest, its strides are 0 and mean nothing.
    pub(crate) layout: Batch,
    pub(crate) nest: Option<Nest>,
    /// Whether the caller's layout had one mode.
    is_vector: bool,
    /// Whether the caller's layout had no run-time integers.
    pub(crate) is_static: bool,
    /// Whether the buffer holds all of the 16-byte vector in which the matrix ends, with vectors counted from the origin.
    pub(crate) is_padded: bool,
}

/// Elements that take no memory, over which a host view checks a layout for a buffer of this length.
///
/// It refuses a buffer whose size in bytes has wrapped round. cudarc counts them with wrapping arithmetic, and then records
/// the length that was asked for.
pub(super) fn stand_ins<T>(len: usize) -> Result<Vec<()>, Error> {
    match len.checked_mul(size_of::<T>()) {
        Some(_) => Ok(vec![(); len]),
        None => Err(Error::Shape(format!("the buffer claims {len} elements, which is more than memory holds"))),
    }
}

impl Placement {
    fn new<T, L: Layout>(len: usize, origin: usize, layout: L) -> Result<Self, Error> {
        const NAME: &str = "the device view";
        let parts =
            row_or_batch(NAME, layout).map(|flat| (flat, None)).or_else(|_| Nest::of_layout(NAME, &layout.to_dyn()))?;
        Ok(Self { is_vector: L::RANK == 1, is_static: size_of::<L>() == 0, ..Self::of_parts::<T>(len, origin, parts) })
    }

    /// For a buffer of `len` elements of `T`.
    pub(super) fn of_parts<T>(len: usize, origin: usize, (layout, nest): (Batch, Option<Nest>)) -> Self {
        let bytes = |elements: usize| elements.saturating_mul(size_of::<T>());
        let vectors_touched = bytes(layout.span().end as usize).div_ceil(VECTOR_BYTES as usize);
        let vectors_in_buffer = bytes(len.saturating_sub(origin)) / VECTOR_BYTES as usize;
        Self {
            origin_bytes: origin.wrapping_mul(size_of::<T>()) as u64,
            layout,
            nest,
            is_vector: false,
            is_static: false,
            is_padded: nest.is_none() && vectors_touched <= vectors_in_buffer,
        }
    }

    /// The matrix, of whose alignment nothing is known.
    pub(super) fn operand(&self, role: Role, element: Dtype) -> Operand {
        Operand { nest: self.nest, ..Operand::new(role, element, self.layout) }
    }

    /// The layout, in which a view with one mode is a column and not a row.
    pub(crate) fn with_vector_as_column(self) -> Batch {
        if self.is_vector { transposed(self.layout) } else { self.layout }
    }
}

pub(super) fn bytes_of<'a, T>(buffer: &CudaView<'a, T>) -> CudaView<'a, u8> {
    #[expect(unsafe_code)]
    // SAFETY: the bytes are only ever given to kernels, which read them as `T`.
    unsafe { buffer.transmute(buffer.len() * size_of::<T>()) }.expect("the size is the same")
}

impl<'a, T> DeviceView<'a, T> {
    /// The matrix that starts at the buffer's first element. It is refused where [`View::new`] would be.
    pub fn new(buffer: CudaView<'a, T>, layout: impl Layout) -> Result<Self, Error> {
        Self::with_origin(buffer, 0, layout)
    }

    /// The matrix that starts at element `origin`, as negative strides need.
    pub fn with_origin(buffer: CudaView<'a, T>, origin: usize, layout: impl Layout) -> Result<Self, Error> {
        let placement = Placement::new::<T, _>(buffer.len(), origin, layout)?;
        // `View` checks the bounds.
        View::with_origin(&stand_ins::<T>(buffer.len())?, origin, layout)?;
        Ok(Self::placed(&buffer, placement))
    }

    /// The placement must lie within the buffer.
    pub(super) fn placed(buffer: &CudaView<'a, T>, placement: Placement) -> Self {
        let bytes = bytes_of(buffer);
        let untyped =
            UntypedView { bytes, placement, scales: None, group_ends: None, is_gated: false, weight_scales: None };
        Self { untyped, element: PhantomData }
    }

    /// For A or B: what [`Gemm::a_scales`](crate::Gemm::a_scales) or [`b_scales`](crate::Gemm::b_scales) does, set on the
    /// view. A product that has it in both places is refused.
    ///
    /// ```no_run
    /// use layout_gemm::cuda::{DeviceView, DeviceViewMut, F8E4M3, Gpu};
    /// use layout_gemm::{Gemm, layout};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let stream = gpu.context().default_stream();
    /// let (ones, scales) = (stream.clone_htod(&[F8E4M3::ONE; 32])?, stream.clone_htod(&[0.5_f32, 2.0])?);
    /// let (per_row, per_tensor) = (DeviceView::new(scales.as_view(), layout!(2:1))?, DeviceView::new(scales.as_view(), layout!(1:0))?);
    /// let a = DeviceView::new(ones.as_view(), layout!((2, 16):(16, 1)))?.scaled(per_row);
    /// let b = DeviceView::new(ones.as_view(), layout!((16, 1):(1, 16)))?.scaled(per_tensor);
    /// let mut result = stream.alloc_zeros::<f32>(2)?;
    /// gpu.run_on(&stream, &Gemm::new(), &a, &b, &mut DeviceViewMut::new(result.as_view_mut(), layout!((2, 1):(1, 1)))?)?;
    /// assert_eq!(stream.clone_dtoh(&result)?, [4.0, 16.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn scaled(mut self, scales: DeviceView<'a, f32>) -> Self {
        self.untyped.scales = Some(Scales { bytes: scales.untyped.bytes, placement: scales.untyped.placement });
        self
    }

    /// For A: what [`Gemm::grouped`](crate::Gemm::grouped) does, set on the view. A product that has it in both places is
    /// refused.
    ///
    /// The ends are read only when the kernel runs, so a launch cannot refuse bad ones without waiting for the GPU. The
    /// kernel clamps each end between the previous end and M. [`check_groups`](Self::check_groups) does wait, and refuses
    /// bad ends.
    ///
    /// ```no_run
    /// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
    /// use layout_gemm::{Gemm, layout};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let stream = gpu.context().default_stream();
    /// let (numbers, ends) = (stream.clone_htod(&[1.0_f32, 2.0, 3.0])?, stream.clone_htod(&[1_u32, 3])?);
    /// let tokens = DeviceView::new(numbers.as_view(), layout!((3, 1):(1, 1)))?.grouped(ends.as_view());
    /// tokens.check_groups()?;
    /// let experts = DeviceView::new(numbers.as_view(), layout!((1, 1, 2):(1, 1, 1)))?;
    /// let mut result = stream.alloc_zeros::<f32>(3)?;
    /// let mut c = DeviceViewMut::new(result.as_view_mut(), layout!((3, 1):(1, 1)))?;
    /// gpu.run_on(&stream, &Gemm::new(), &tokens, &experts, &mut c)?;
    /// assert_eq!(stream.clone_dtoh(&result)?, [1.0, 4.0, 6.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn grouped(mut self, ends: CudaView<'a, u32>) -> Self {
        self.untyped.group_ends = Some(ends);
        self
    }

    /// Downloads the ends of the groups, if there are any, and refuses an end that is less than the previous one or
    /// greater than M. See [`grouped`](Self::grouped) for an example.
    pub fn check_groups(&self) -> Result<(), Error> {
        let Some(on_device) = &self.untyped.group_ends else { return Ok(()) };
        // There may be no `Gpu` yet to have checked the driver.
        require_driver()?;
        let ends = on_device.stream().clone_dtoh(on_device)?;
        on_device.stream().synchronize()?;
        check_ends(&ends, extents(self.untyped.placement.layout)[ROWS] as usize)
    }

    /// For B: what [`Gemm::gated`](crate::Gemm::gated) does, set on the view. A product that has it in both places is
    /// refused.
    ///
    /// ```no_run
    /// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
    /// use layout_gemm::{Activation, Gemm, bf16, layout};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let stream = gpu.context().default_stream();
    /// let (zeros, mut result) = (stream.alloc_zeros::<bf16>(512 * 128)?, stream.alloc_zeros::<bf16>(8 * 256)?);
    /// let tokens = DeviceView::new(zeros.as_view(), layout!((8, 128):(128, 1)))?;
    /// let weights = DeviceView::new(zeros.as_view(), layout!((128, 512):(1, 128)))?.gated();
    /// let mut c = DeviceViewMut::new(result.as_view_mut(), layout!((8, 256):(256, 1)))?;
    /// gpu.run_on(&stream, &Gemm::new().activation(Activation::Silu), &tokens, &weights, &mut c)?;
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn gated(mut self) -> Self {
        self.untyped.is_gated = true;
        self
    }
}

/// A matrix or a batch in a device buffer that a product writes. No two elements overlap. See [`DeviceView`] for an example.
#[derive(Debug)]
pub struct DeviceViewMut<'a, T> {
    pub(crate) buffer: CudaViewMut<'a, T>,
    pub(crate) placement: Placement,
}

impl<'a, T> DeviceViewMut<'a, T> {
    /// The matrix that starts at the buffer's first element. It is refused where [`ViewMut::new`] would be.
    pub fn new(buffer: CudaViewMut<'a, T>, layout: impl Layout) -> Result<Self, Error> {
        Self::with_origin(buffer, 0, layout)
    }

    /// The matrix that starts at element `origin`, as negative strides need.
    pub fn with_origin(buffer: CudaViewMut<'a, T>, origin: usize, layout: impl Layout) -> Result<Self, Error> {
        let placement = Placement::new::<T, _>(buffer.len(), origin, layout)?;
        // As for a `DeviceView`. `ViewMut` also checks that no two elements overlap.
        ViewMut::with_origin(&mut stand_ins::<T>(buffer.len())?, origin, layout)?;
        Ok(Self { buffer, placement })
    }
}

/// The memory of the GPU.
pub(crate) struct DeviceMemory;

impl Memory for DeviceMemory {
    type Matrix<'a> = DeviceMatrix<'a>;
}

/// A borrowed [`DeviceView`], with its element type as a value.
#[derive(Clone, Copy)]
pub(crate) struct DeviceMatrix<'a> {
    pub(crate) element: Dtype,
    pub(crate) view: &'a UntypedView<'a>,
}

impl<T: Element> DeviceView<'_, T> {
    pub(crate) fn erased(&self) -> DeviceMatrix<'_> {
        DeviceMatrix { element: T::DTYPE, view: &self.untyped }
    }
}

/// A [`DeviceView`] of any element type.
pub(super) struct UntypedMatrices<'a> {
    pub(super) element: Dtype,
    pub(super) view: UntypedView<'a>,
}

impl UntypedMatrices<'_> {
    pub(super) fn matrix(&self) -> DeviceMatrix<'_> {
        DeviceMatrix { element: self.element, view: &self.view }
    }
}

impl Erase<DeviceMemory> for Option<UntypedMatrices<'_>> {
    fn erase(&self, _: &str) -> Result<Option<DeviceMatrix<'_>>, Error> {
        Ok(self.as_ref().map(UntypedMatrices::matrix))
    }
}

/// A bias or a residual for matrices in device memory: a [`DeviceView`], an `Option` of one, a reference to either, or
/// `()` for none. It holds `i32` if C does, and otherwise any of `bf16`, `f16`, `f32` and `f64`. This trait is sealed.
///
/// ```no_run
/// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
/// use layout_gemm::{Activation, Gemm, f16, layout};
///
/// let gpu = Gpu::new(0)?;
/// let stream = gpu.context().default_stream();
/// let (ones, mut result) = (stream.clone_htod(&[f16::ONE; 64])?, stream.alloc_zeros::<f16>(64)?);
/// let (a, bias) = (DeviceView::new(ones.as_view(), layout!((8, 8):(8, 1)))?, DeviceView::new(ones.as_view(), layout!(8:1))?);
/// let layer = Gemm::new().bias(bias).activation(Activation::Gelu).residual(&a);
/// gpu.run_on(&stream, &layer, &a, &a, &mut DeviceViewMut::new(result.as_view_mut(), layout!((8, 8):(8, 1)))?)?;
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a bias or a residual of matrices in device memory",
    note = "give a `DeviceView`, or a reference to one"
)]
pub trait DeviceAddend: Erase<DeviceMemory> {}

#[diagnostic::do_not_recommend]
impl<T: Erase<DeviceMemory>> DeviceAddend for T {}

impl<T: Element> Erase<DeviceMemory> for DeviceView<'_, T> {
    fn erase(&self, _: &str) -> Result<Option<DeviceMatrix<'_>>, Error> {
        Ok(Some(self.erased()))
    }
}

impl<T: Element> Erase<DeviceMemory> for Option<DeviceView<'_, T>> {
    fn erase(&self, _: &str) -> Result<Option<DeviceMatrix<'_>>, Error> {
        Ok(self.as_ref().map(DeviceView::erased))
    }
}

impl<T: Erase<DeviceMemory>> Erase<DeviceMemory> for &T {
    fn erase(&self, name: &str) -> Result<Option<DeviceMatrix<'_>>, Error> {
        T::erase(self, name)
    }
}
