//! 4-bit weights in device memory.

#![expect(private_bounds, reason = "a private supertrait seals the trait")]

use cudarc::driver::CudaSlice;

use super::device_view::{WeightScales, bytes_of};
use super::packed_weights::{PackedWeights, Rounded};
use crate::cpu::Quantised;
use crate::cuda::kernel::spec::Nibbles;
use crate::cuda::select::batch::batch_of;
use crate::cuda::{DeviceView, Element, Gpu};
use crate::{Error, bf16, f16};

/// The type of the A that 4-bit weights multiply: `bf16` or `f16`. This trait is sealed. See [`DeviceQuantised`] for an example.
#[diagnostic::on_unimplemented(
    message = "the GPU cannot multiply 4-bit weights by `{Self}`",
    note = "give A the type `bf16` or `f16`"
)]
pub trait HalfFloat: Element + Rounded {}

macro_rules! half_floats {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl HalfFloat for $type {}

        impl Rounded for $type {
            fn rounded(value: f32) -> Self {
                Self::from_f32(value)
            }
        }
    )*};
}

half_floats!(bf16, f16);

/// A K x N matrix B of 4-bit weights in device memory, or a batch of them. Its [`view`](Self::view) counts as a B of `T`.
///
/// A weight is its integer times its scale. The scale is rounded to `T`, and so is that product. A is not rounded.
///
/// ```no_run
/// use layout_gemm::cpu::{Quantisation, Quantised};
/// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
/// use layout_gemm::{Gemm, View, bf16, layout};
///
/// let floats = View::new(&[0.5_f32], layout!((256, 64):(0, 0)))?;
/// let on_host = Quantised::new(floats, Quantisation::INT4.groups_of(128))?;
/// let gpu = Gpu::new(0)?;
/// let weights = gpu.upload_quantised::<bf16>([&on_host])?;
/// assert_eq!((weights.shape(), weights.size_in_bytes()), ([256, 64, 1], 64 * (128 + 4)));
///
/// let stream = gpu.context().default_stream();
/// let (x, mut y) = (stream.clone_htod(&[bf16::ONE; 256])?, stream.alloc_zeros::<f32>(64)?);
/// let token = DeviceView::new(x.as_view(), layout!((1, 256):(256, 1)))?;
/// let mut result = DeviceViewMut::new(y.as_view_mut(), layout!((1, 64):(64, 1)))?;
/// gpu.run_on(&stream, &Gemm::new(), &token, &weights.view(), &mut result)?;
/// assert!((stream.clone_dtoh(&y)?[0] - 128.0).abs() < 9.0);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DeviceQuantised<T: HalfFloat> {
    words: CudaSlice<i32>,
    scales: CudaSlice<T>,
    nibbles: Nibbles,
    /// K, N and the matrices.
    extents: [i64; 3],
}

impl<T: HalfFloat> DeviceQuantised<T> {
    /// The weights as a product's B. It may be [gated](DeviceView::gated) and [scaled](DeviceView::scaled). See
    /// [`DeviceQuantised`] for an example.
    pub fn view(&self) -> DeviceView<'_, T> {
        // With strides of 0, the layout reaches only the first element, whichever buffer it is given.
        let shape = batch_of(self.extents, [0; 3]).expect("the extents were checked");
        let mut view = DeviceView::new(self.scales.as_view(), shape).expect("the buffer is not empty");
        let scales = std::mem::replace(&mut view.untyped.bytes, bytes_of(&self.words.as_view()));
        view.untyped.weight_scales = Some(WeightScales { bytes: scales, nibbles: self.nibbles });
        view
    }

    /// K, N and the number of matrices. See [`DeviceQuantised`] for an example.
    pub fn shape(&self) -> [usize; 3] {
        self.extents.map(|extent| extent as usize)
    }

    /// The memory that the integers and the scales take. K is padded to a multiple of 128, and each 128 weights of a column
    /// have at least one scale. See [`DeviceQuantised`] for an example.
    pub fn size_in_bytes(&self) -> usize {
        self.words.num_bytes() + self.scales.num_bytes()
    }
}

impl Gpu {
    /// Copies 4-bit weights to the GPU, for products with an A of `T`, and waits. Several make a batch, as
    /// [groups](crate::Gemm::grouped) need. See [`DeviceQuantised`] for an example.
    ///
    /// **Refused** for weights of 8 bits, for matrices that differ in shape or in quantisation, and for a scale whose
    /// magnitude is 256 or more once it is rounded to `T`.
    pub fn upload_quantised<'a, T: HalfFloat>(
        &self,
        matrices: impl IntoIterator<Item = &'a Quantised>,
    ) -> Result<DeviceQuantised<T>, Error> {
        let PackedWeights { words, scales, nibbles, extents } = PackedWeights::<T>::new(&Vec::from_iter(matrices))?;
        let stream = self.context().default_stream();
        let uploaded = DeviceQuantised {
            words: stream.clone_htod(&words)?,
            scales: stream.clone_htod(&scales)?,
            nibbles,
            extents,
        };
        stream.synchronize()?;
        Ok(uploaded)
    }
}
