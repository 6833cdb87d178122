//! The CPU's 4-bit weights, rearranged into the words and the scales that the GPU's kernels read.

use layout_kernel::cuda::lower::{NIBBLE_BITS, NibbleOrder};
use layout_types::prelude::*;

use super::host::host_buffer;
use crate::Error;
use crate::cpu::Quantised;
use crate::cuda::Element;
use crate::cuda::kernel::spec::{Nibbles, STEP_DEPTH};
use crate::cuda::select::batch::{Batch, extents, strides};
use crate::cuda::select::checked::check_extents;

/// A weight's integer is stored with this added, which makes it unsigned.
const NIBBLE_OFFSET: i32 = 8;
/// The kernels multiply a scale of bf16 by 2^120, which must leave it finite. The limit is the same for f16.
const SCALE_LIMIT: f32 = 256.0;

/// A type of scales on the GPU.
pub(super) trait Rounded: Copy + Into<f32> {
    fn rounded(value: f32) -> Self;
}

/// The contents of a [`DeviceQuantised`](crate::cuda::DeviceQuantised), in host memory.
pub(super) struct PackedWeights<T> {
    pub(super) words: Vec<i32>,
    pub(super) scales: Vec<T>,
    pub(super) nibbles: Nibbles,
    /// K, N and the matrices.
    pub(super) extents: [i64; 3],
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
    check_extents([k, n, steps, matrices.len()].map(|size| size as u64))?;
    Ok([k, n, matrices.len()].map(|extent| extent as i64))
}

/// Zeros for every step of the layout. There is at least one, since a buffer cannot be empty.
fn buffer_for<T: Element>(layout: Batch) -> Result<Vec<T>, Error> {
    let ([_, _, steps], [_, _, step_len]) = (extents(layout), strides(layout));
    host_buffer(usize::try_from(steps * step_len).unwrap_or(usize::MAX).max(1))
}

impl<T: Element + Rounded> PackedWeights<T> {
    pub(super) fn new(matrices: &[&Quantised]) -> Result<Self, Error> {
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
fn narrowed<T: Rounded>(scale: f32, column: usize) -> Result<T, Error> {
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
    use crate::{bf16, f16};

    fn weights(value: f32, [k, n]: [usize; 2], quantisation: Quantisation) -> Quantised {
        Quantised::new(View::new(&[value], layout!(({k}, {n}):(0, 0))).unwrap(), quantisation).unwrap()
    }

    #[test]
    fn weights_that_the_gpu_cannot_take_are_refused() {
        let refusal = |matrices: &[&Quantised]| PackedWeights::<bf16>::new(matrices).err().unwrap().to_string();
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
            PackedWeights::<f16>::new(&[&weights(1.0, [k, 2], quantisation)]).unwrap().nibbles.step_scales
        };
        let in_groups = |len| step_scales(1000, Quantisation::INT4.groups_of(len));
        assert_eq!([32, 64, 96, 128, 192, 256].map(in_groups), [4, 2, 4, 1, 2, 1]);
        assert_eq!([0, 33, 1000].map(|k| step_scales(k, Quantisation::INT4)), [1; 3]);
    }
}
