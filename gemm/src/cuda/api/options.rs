//! What a product on the GPU takes as scales, as a gate and as groups: in device memory, or in host memory to be uploaded.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use cudarc::driver::{CudaSlice, CudaView};
use layout_types::prelude::*;

use super::device_view::DeviceMatrix;
use super::host::HostMatrix;
use crate::cuda::DeviceView;
use crate::cuda::select::batch::transposed;
use crate::problem::{A_SCALE, B_SCALE, Gate, HostEnds, Scaled, Suits, Unscaled};
use crate::{Error, With};

/// The options of a description, with their types erased.
pub(crate) struct ErasedOptions<Matrix, Ends> {
    pub(crate) a_scale: Option<Matrix>,
    pub(crate) b_scale: Option<Matrix>,
    pub(crate) is_gated: bool,
    pub(crate) group_ends: Option<Ends>,
}

pub(crate) type OptionsOnDevice<'a> = ErasedOptions<DeviceMatrix<'a>, EndsOnDevice<'a>>;
pub(crate) type OptionsOnHost<'a> = ErasedOptions<HostMatrix<'a>, &'a [u32]>;

/// A buffer of the ends of groups.
#[derive(Clone, Copy)]
pub(crate) enum EndsOnDevice<'a> {
    View(&'a CudaView<'a, u32>),
    Slice(&'a CudaSlice<u32>),
}

/// A gate that is known only at run time.
#[derive(Debug)]
pub(crate) struct GateIf(pub(crate) bool);

impl Gate for GateIf {
    fn is_gated(&self) -> bool {
        self.0
    }
}

/// The scales, the gate and the groups of a product in device memory, into a C of this type. This trait is sealed.
///
/// Scales are a [`DeviceView`] of `f32` or a reference to one, and need a C of floating-point numbers. The ends of groups
/// are a `CudaView` or a `CudaSlice` of `u32`, or a reference to one.
///
/// The ends are read only when the kernel runs, so a launch cannot refuse bad ones without waiting for the GPU. The kernel
/// clamps each end between the previous end and M.
///
/// ```no_run
/// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
/// use layout_gemm::{Gemm, layout};
///
/// let gpu = Gpu::new(0)?;
/// let stream = gpu.context().default_stream();
/// let (numbers, ends) = (stream.clone_htod(&[1.0_f32, 2.0, 3.0])?, stream.clone_htod(&[1_u32, 3])?);
/// let tokens = DeviceView::new(numbers.as_view(), layout!((3, 1):(1, 1)))?;
/// let experts = DeviceView::new(numbers.as_view(), layout!((1, 1, 2):(1, 1, 1)))?;
/// let layer = Gemm::new().grouped(&ends).a_scales(DeviceView::new(numbers.as_view(), layout!(3:1))?);
/// let mut result = stream.alloc_zeros::<f32>(3)?;
/// gpu.run_on(&stream, &layer, &tokens, &experts, &mut DeviceViewMut::new(result.as_view_mut(), layout!((3, 1):(1, 1)))?)?;
/// assert_eq!(stream.clone_dtoh(&result)?, [1.0, 8.0, 18.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
pub trait DeviceOptions<C>: SealedDeviceOptions<C> {}

impl<C, T: SealedDeviceOptions<C>> DeviceOptions<C> for T {}

pub(crate) trait SealedDeviceOptions<C> {
    /// A scale whose layout has one mode is still a row.
    fn erase(&self) -> OptionsOnDevice<'_>;
}

impl<C, AScales, BScales, G: Gate, Groups: DeviceEnds> SealedDeviceOptions<C> for With<AScales, BScales, G, Groups>
where
    AScales: DeviceScales<Presence: Suits<C>>,
    BScales: DeviceScales<Presence: Suits<C>>,
{
    fn erase(&self) -> OptionsOnDevice<'_> {
        ErasedOptions {
            a_scale: self.a_scales.erase(),
            b_scale: self.b_scales.erase(),
            is_gated: self.gate.is_gated(),
            group_ends: self.groups.ends(),
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be scales of matrices in device memory",
    note = "give a `DeviceView` of `f32`, or a reference to one"
)]
pub(crate) trait DeviceScales {
    /// [`Scaled`] or [`Unscaled`].
    type Presence;

    fn erase(&self) -> Option<DeviceMatrix<'_>>;
}

#[diagnostic::do_not_recommend]
impl DeviceScales for () {
    type Presence = Unscaled;

    fn erase(&self) -> Option<DeviceMatrix<'_>> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl DeviceScales for DeviceView<'_, f32> {
    type Presence = Scaled;

    fn erase(&self) -> Option<DeviceMatrix<'_>> {
        Some(self.erased())
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceScales> DeviceScales for &T {
    type Presence = T::Presence;

    fn erase(&self) -> Option<DeviceMatrix<'_>> {
        T::erase(self)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the ends of groups for matrices in device memory",
    note = "give a `CudaView` or a `CudaSlice` of `u32`, or a reference to one"
)]
pub(crate) trait DeviceEnds {
    fn ends(&self) -> Option<EndsOnDevice<'_>>;
}

#[diagnostic::do_not_recommend]
impl DeviceEnds for () {
    fn ends(&self) -> Option<EndsOnDevice<'_>> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl DeviceEnds for CudaView<'_, u32> {
    fn ends(&self) -> Option<EndsOnDevice<'_>> {
        Some(EndsOnDevice::View(self))
    }
}

#[diagnostic::do_not_recommend]
impl DeviceEnds for CudaSlice<u32> {
    fn ends(&self) -> Option<EndsOnDevice<'_>> {
        Some(EndsOnDevice::Slice(self))
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceEnds> DeviceEnds for &T {
    fn ends(&self) -> Option<EndsOnDevice<'_>> {
        T::ends(self)
    }
}

/// What [`Gpu::run`](crate::cuda::Gpu::run) has uploaded.
#[diagnostic::do_not_recommend]
impl<C> SealedDeviceOptions<C> for OptionsOnDevice<'_> {
    fn erase(&self) -> OptionsOnDevice<'_> {
        ErasedOptions { ..*self }
    }
}

/// The scales, the gate and the groups of a product in host memory, into a C of this type. This trait is sealed.
///
/// Scales are a [`View`] of `f32`, and need a C of floating-point numbers. The ends of groups are a slice, an array or a
/// `Vec` of `u32`.
///
/// ```no_run
/// use layout_gemm::cuda::Gpu;
/// use layout_gemm::{Gemm, View, ViewMut, layout};
///
/// let (bytes, mut c) = (View::new(&[1_i8, 2, 3, 4], layout!((2, 2):(2, 1)))?, [0.0_f32; 4]);
/// let scaled = Gemm::new().a_scales(View::new(&[0.5_f32, 2.0], layout!(2:1))?);
/// Gpu::new(0)?.run(&scaled, bytes, bytes, ViewMut::new(&mut c, bytes.layout())?)?;
/// assert_eq!(c, [3.5, 5.0, 30.0, 44.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
pub trait HostOptions<C>: SealedHostOptions<C> {}

impl<C, T: SealedHostOptions<C>> HostOptions<C> for T {}

pub(crate) trait SealedHostOptions<C> {
    fn erase(&self) -> Result<OptionsOnHost<'_>, Error>;
}

impl<C, AScales, BScales, G: Gate, Groups: HostEnds> SealedHostOptions<C> for With<AScales, BScales, G, Groups>
where
    AScales: HostScales<Presence: Suits<C>>,
    BScales: HostScales<Presence: Suits<C>>,
{
    fn erase(&self) -> Result<OptionsOnHost<'_>, Error> {
        let mut a_scale = self.a_scales.erase(A_SCALE)?;
        if AScales::IS_VECTOR {
            a_scale.iter_mut().for_each(|scale| scale.layout = transposed(scale.layout));
        }
        Ok(ErasedOptions {
            a_scale,
            b_scale: self.b_scales.erase(B_SCALE)?,
            is_gated: self.gate.is_gated(),
            group_ends: self.groups.ends(),
        })
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be scales of matrices in host memory",
    note = "give a `View` of `f32`, or use `run_on` for device buffers"
)]
pub(crate) trait HostScales {
    /// [`Scaled`] or [`Unscaled`].
    type Presence;
    /// Whether the layout has one mode.
    const IS_VECTOR: bool;

    /// A layout with one mode makes a row. `name` is for the message of a refusal.
    fn erase(&self, name: &str) -> Result<Option<HostMatrix<'_>>, Error>;
}

#[diagnostic::do_not_recommend]
impl HostScales for () {
    type Presence = Unscaled;
    const IS_VECTOR: bool = false;

    fn erase(&self, _: &str) -> Result<Option<HostMatrix<'_>>, Error> {
        Ok(None)
    }
}

#[diagnostic::do_not_recommend]
impl<L: Layout> HostScales for View<'_, f32, L> {
    type Presence = Scaled;
    const IS_VECTOR: bool = L::RANK == 1;

    fn erase(&self, name: &str) -> Result<Option<HostMatrix<'_>>, Error> {
        HostMatrix::new(name, self).map(Some)
    }
}
