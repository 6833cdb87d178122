//! One column of weights as plain integers and scales, and its conversions from and to floats.

use layout_kernel::cpu::{OutOfMemory, make_room};

use super::round::nearest_integer;
use super::scheme::Quantisation;
use crate::{Error, f16};

pub(super) struct Column {
    /// One for each element of K.
    pub(super) integers: Vec<i32>,
    /// One for each group.
    pub(super) scales: Vec<f32>,
}

/// Gives a buffer this length. What it then holds is not specified.
pub(super) fn resize<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> Result<(), OutOfMemory> {
    make_room(buffer, len)?;
    buffer.resize(len, T::default());
    Ok(())
}

impl Column {
    pub(super) fn new(k: usize, quantisation: Quantisation) -> Result<Self, OutOfMemory> {
        let mut column = Self { integers: Vec::new(), scales: Vec::new() };
        resize(&mut column.integers, k)?;
        resize(&mut column.scales, quantisation.groups(k))?;
        Ok(column)
    }

    /// Becomes the nearest to `floats`, which are the column `index` of B.
    pub(super) fn quantise(&mut self, index: usize, floats: &[f32], quantisation: Quantisation) -> Result<(), Error> {
        if let Some(row) = floats.iter().position(|weight| !weight.is_finite()) {
            let weight = floats[row];
            return Err(refusal(format!(
                "B has {weight} at ({row},{index}), but only finite weights can be quantised"
            )));
        }
        let offset = quantisation.bits.offset();
        let len = quantisation.group_len(floats.len());
        let groups = floats.chunks(len).zip(self.integers.chunks_mut(len));
        for ((floats, integers), scale) in groups.zip(&mut self.scales) {
            let least_scale = scale_for(floats, offset as f32);
            *scale = if quantisation.has_f16_scales { away_from_zero(least_scale).to_f32() } else { least_scale };
            if scale.is_infinite() {
                return Err(refusal(format!(
                    "column {index} of B needs a scale of {}, but `f16` ends at 65504: use `f32` scales",
                    least_scale.abs()
                )));
            }
            if (*scale * offset as f32).is_infinite() {
                return Err(refusal(format!(
                    "column {index} of B has weights so near the largest `f32` that rounding would make them infinite"
                )));
            }
            let divisor = if *scale == 0.0 { 1.0 } else { *scale };
            for (integer, weight) in integers.iter_mut().zip(floats) {
                *integer = nearest_integer(weight / divisor).max(-offset).min(offset - 1);
            }
        }
        Ok(())
    }

    pub(super) fn dequantise(&self, floats: &mut [f32], quantisation: Quantisation) {
        let len = quantisation.group_len(floats.len());
        for ((floats, integers), scale) in floats.chunks_mut(len).zip(self.integers.chunks(len)).zip(&self.scales) {
            floats.iter_mut().zip(integers).for_each(|(weight, &integer)| *weight = integer as f32 * scale);
        }
    }

    /// Checks that the quantisation holds this column, whose index is `index`, exactly.
    pub(super) fn check(&self, index: usize, quantisation: Quantisation) -> Result<(), Error> {
        let (bits, offset) = (quantisation.bits as u32, quantisation.bits.offset());
        if let Some(row) = self.integers.iter().position(|integer| !(-offset..offset).contains(integer)) {
            return Err(refusal(format!(
                "B has {} at ({row},{index}), but integers of {bits} bits are from -{offset} to {}",
                self.integers[row],
                offset - 1
            )));
        }
        for (group, &scale) in self.scales.iter().enumerate() {
            let fault = if !scale.is_finite() {
                "but a scale must be finite"
            } else if quantisation.has_f16_scales && f16::from_f32(scale).to_f32() != scale {
                "which is not an `f16`: round it, or use `f32` scales"
            } else {
                continue;
            };
            return Err(refusal(format!("group {group} of column {index} has the scale {scale}, {fault}")));
        }
        Ok(())
    }
}

fn refusal(message: String) -> Error {
    Error::Unsupported(message)
}

/// The scale with which every weight is within half a step of an integer in `-offset..offset`.
///
/// Those integers reach further below zero than above, so the scale's sign sends the largest magnitude to `-offset`.
fn scale_for(weights: &[f32], offset: f32) -> f32 {
    let above = weights.iter().fold(0.0, |most: f32, &weight| most.max(weight));
    let below = weights.iter().fold(0.0, |most: f32, &weight| most.max(-weight));
    let magnitude = (above.max(below) / offset).max(above.min(below) / (offset - 0.5));
    // A subnormal quotient may have lost most of its digits.
    let magnitude = if magnitude < f32::MIN_POSITIVE && above + below > 0.0 { magnitude.next_up() } else { magnitude };
    if above > below { -magnitude } else { magnitude }
}

/// The nearest `f16` whose magnitude is not less.
fn away_from_zero(value: f32) -> f16 {
    let nearest = f16::from_f32(value);
    f16::from_bits(nearest.to_bits() + u16::from(nearest.to_f32().abs() < value.abs()))
}
