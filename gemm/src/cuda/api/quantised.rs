//! 4-bit weights in device memory.

#![expect(private_bounds, reason = "a private supertrait seals the trait")]

use cudarc::driver::CudaSlice;
use layout_kernel::cuda::lower::NibbleOrder;
use layout_types::prelude::*;

use super::device_view::{WeightScales, bytes_of};
use super::host::host_buffer;
use crate::cpu::Quantised;
use crate::cuda::kernel::spec::{Nibbles, STEP_DEPTH};
use crate::cuda::select::batch::{Batch, batch_of, extents, strides};
use crate::cuda::select::checked::MAX_EXTENT;
use crate::cuda::{DeviceView, Element, Gpu};
use crate::{Error, bf16, f16};

const NIBBLE_BITS: i64 = 4;
/// A weight's integer is stored with this added, which makes it unsigned.
const NIBBLE_OFFSET: i32 = 8;
/// The kernels multiply a scale of bf16 by 2^120, which must leave it finite. The limit is the same for f16.
const SCALE_LIMIT: f32 = 256.0;

/// The type of the A that 4-bit weights multiply: `bf16` or `f16`. This trait is sealed. See [`DeviceQuantised`] for an example.
#[diagnostic::on_unimplemented(
    message = "the GPU cannot multiply 4-bit weights by `{Self}`",
    note = "give A the type `bf16` or `f16`"
)]
pub trait HalfFloat: Element + Rounded {}

trait Rounded: Sized + Into<f32> {
    fn rounded(value: f32) -> Self;
}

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
        let OnHost { words, scales, nibbles, extents } = OnHost::<T>::new(&Vec::from_iter(matrices))?;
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

/// The contents of a [`DeviceQuantised`].
struct OnHost<T> {
    words: Vec<i32>,
    scales: Vec<T>,
    nibbles: Nibbles,
    extents: [i64; 3],
}

/// The extents (K, N, matrices) of weights that the GPU can take.
fn check(matrices: &[&Quantised]) -> Result<[i64; 3], Error> {
    let [first, others @ ..] = matrices else {
        return Err(Error::Shape("there are no weights to upload".into()));
    };
    if !first.has_nibbles() {
        return Err(Error::Unsupported("the GPU multiplies weights of 4 bits, and these have 8".into()));
    }
    let kind = |weights: &Quantised| (weights.shape(), weights.quantisation());
    if let Some(place) = others.iter().position(|other| kind(other) != kind(first)) {
        let (place, other) = (place + 1, others[place]);
        return Err(Error::Shape(format!("matrix {place} of the weights is {other:?}, but the first is {first:?}")));
    }
    let [k, n] = first.shape();
    let steps = k.div_ceil(STEP_DEPTH as usize).saturating_mul(matrices.len());
    match [k, n, steps, matrices.len()].into_iter().find(|&size| size as u64 > MAX_EXTENT as u64) {
        Some(size) => {
            Err(Error::Unsupported(format!("a dimension of {size} is past the GPU kernels' limit of {MAX_EXTENT}")))
        }
        None => Ok([k, n, matrices.len()].map(|extent| extent as i64)),
    }
}

/// Zeros for every step of the layout. There is at least one, since a buffer cannot be empty.
fn buffer_for<T: Element>(layout: Batch) -> Result<Vec<T>, Error> {
    let ([_, _, steps], [_, _, step_len]) = (extents(layout), strides(layout));
    host_buffer(usize::try_from(steps * step_len).unwrap_or(usize::MAX).max(1))
}

impl<T: HalfFloat> OnHost<T> {
    fn new(matrices: &[&Quantised]) -> Result<Self, Error> {
        let extents @ [k, _, count] = check(matrices)?;
        let group_len = matrices[0].group_len() as i64;
        // A longer group's scale is repeated, so that no run of weights with one scale passes the end of a step.
        let run = if group_len >= k { STEP_DEPTH } else { 1 << (group_len | STEP_DEPTH).trailing_zeros() };
        let nibbles = Nibbles { step_scales: STEP_DEPTH / run, is_batch: count > 1 };
        let (words_layout, scales_layout) = (nibbles.words_layout(extents), nibbles.scales_layout(extents));
        let (mut words, mut scales) = (buffer_for::<i32>(words_layout)?, buffer_for::<T>(scales_layout)?);

        let order = NibbleOrder::new(STEP_DEPTH);
        let place = |depth: i64| Ok((order.words.at(depth)?, order.nibbles.at(depth)? * NIBBLE_BITS));
        let places: Vec<(i64, i64)> = (0..STEP_DEPTH).map(place).collect::<Result<_, Error>>()?;
        let steps = (k as u64).div_ceil(STEP_DEPTH as u64) as i64;
        for (matrix, weights) in (0..).zip(matrices) {
            weights.for_each_column(&mut |column, integers, own_scales| {
                for (step, integers) in (0..).zip(integers.chunks(STEP_DEPTH as usize)) {
                    let words = &mut words[words_layout.at((column, 0, matrix * steps + step)) as usize..];
                    // The weights past K meet only zeros of A.
                    for (integer, &(word, shift)) in integers.iter().zip(&places) {
                        words[word as usize] |= (integer + NIBBLE_OFFSET) << shift;
                    }
                    for number in 0..(integers.len() as u64).div_ceil(run as u64) as i64 {
                        let scale = own_scales[((step * STEP_DEPTH + number * run) / group_len) as usize];
                        scales[scales_layout.at((column, number, matrix * steps + step)) as usize] =
                            narrowed(scale, column)?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(Self { words, scales, nibbles, extents })
    }
}

/// A scale of this column as a `T`, if it is within the limit.
fn narrowed<T: HalfFloat>(scale: f32, column: usize) -> Result<T, Error> {
    let narrow = T::rounded(scale);
    if narrow.into().abs() < SCALE_LIMIT {
        return Ok(narrow);
    }
    Err(Error::Unsupported(format!(
        "column {column} of the weights has the scale {scale}, but the GPU takes only those under {SCALE_LIMIT}"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Quantisation;

    fn weights(value: f32, [k, n]: [usize; 2], quantisation: Quantisation) -> Quantised {
        Quantised::new(View::new(&[value], layout!(({k}, {n}):(0, 0))).unwrap(), quantisation).unwrap()
    }

    #[test]
    fn weights_that_the_gpu_cannot_take_are_refused() {
        let refusal = |matrices: &[&Quantised]| OnHost::<bf16>::new(matrices).err().unwrap().to_string();
        let plain = weights(1.0, [64, 3], Quantisation::Q4_0);
        assert_eq!(refusal(&[]), "there are no weights to upload");
        assert!(refusal(&[&weights(1.0, [64, 3], Quantisation::Q8_0)]).ends_with("and these have 8"));
        assert!(refusal(&[&plain, &weights(1.0, [64, 4], Quantisation::Q4_0)]).starts_with("matrix 1 of the weights"));
        assert!(refusal(&[&plain, &weights(1.0, [64, 3], Quantisation::INT4)]).starts_with("matrix 1 of the weights"));
        assert!(refusal(&[&weights(3e3, [64, 3], Quantisation::INT4)]).ends_with("takes only those under 256"));
        assert!(refusal(&[&weights(1.0, [0, 1 << 31], Quantisation::INT4)]).contains("past the GPU kernels' limit"));
    }

    #[test]
    fn a_scale_is_repeated_until_its_run_divides_a_step() {
        let step_scales = |k: usize, quantisation| {
            OnHost::<f16>::new(&[&weights(1.0, [k, 2], quantisation)]).unwrap().nibbles.step_scales
        };
        let in_groups = |len| step_scales(1000, Quantisation::INT4.groups_of(len));
        assert_eq!([32, 64, 96, 128, 192, 256].map(in_groups), [4, 2, 4, 1, 2, 1]);
        assert_eq!([0, 33, 1000].map(|k| step_scales(k, Quantisation::INT4)), [1; 3]);
    }
}
