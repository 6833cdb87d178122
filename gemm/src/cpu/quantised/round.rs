//! Rounding rows of A to integers, with a scale for each block.

#![allow(unsafe_code)]

use layout_kernel::simd::raw::Simd;
use layout_types::prelude::*;

use super::format::{BLOCK_DEPTH, Record, RecordsLayout, element_of_a};

/// A block whose elements are all smaller is rounded as if this were its largest, so that its scale is a normal number
/// and has a finite reciprocal. It is about 4e-34.
const LEAST_MAGNITUDE: f32 = f32::MIN_POSITIVE * (1 << 15) as f32;

/// The integers that A is rounded to.
#[derive(Clone, Copy)]
pub(super) struct Integers {
    pub(super) largest: i32,
    /// What has been added to each of the weights that they will meet.
    pub(super) weights_offset: i32,
}

/// Where a row's records go.
pub(super) struct Destination<'a> {
    pub(super) records: &'a mut [i32],
    pub(super) layout: RecordsLayout,
    pub(super) row: usize,
}

/// An instance of [`round_row`].
pub(super) type RoundRow = unsafe fn(&[f32], Integers, Destination<'_>);

/// Rounds a value whose magnitude is below 2^22, in a way that compiles to vectors on every target.
#[inline(always)]
pub(super) fn nearest_integer(value: f32) -> i32 {
    /// Near this number, neighbouring floats are 1 apart.
    const WHOLE: f32 = (3 << 22) as f32;
    ((value + WHOLE).to_bits() as i32).wrapping_sub(WHOLE.to_bits() as i32)
}

/// Rounds a row of A for an instruction whose words have `WORD_LEN` slots. Its last block is filled up with zeros.
///
/// # Safety
///
/// The CPU must have the instruction set.
pub(super) unsafe fn round_row<S: Simd, const WORD_LEN: usize>(row: &[f32], integers: Integers, to: Destination<'_>) {
    // SAFETY: the caller's promise.
    unsafe { S::assumed() }.enable_with(
        row,
        integers,
        to,
        #[inline(always)]
        |row, integers, to| {
            let (whole, rest) = row.as_chunks::<BLOCK_DEPTH>();
            let mut last = [0.0; BLOCK_DEPTH];
            last[..rest.len()].copy_from_slice(rest);
            let elements = |block: usize| whole.get(block).unwrap_or(&last);
            // Each step of a block waits for the one before, so the next block's first steps are taken meanwhile.
            let mut next = Scale::of(elements(0), integers);
            for block in 0..row.len().div_ceil(BLOCK_DEPTH) {
                let scale = std::mem::replace(&mut next, Scale::of(elements(block + 1), integers));
                let words = &mut to.records[to.layout.at((0, to.row, block)) as usize..];
                round_block::<WORD_LEN>(elements(block), scale, integers, words);
            }
        },
    );
}

/// What an integer of a block stands for.
struct Scale {
    value: f32,
    reciprocal: f32,
}

impl Scale {
    /// A block with a NaN or an infinity gets a scale of NaN, which reaches every sum of its row.
    #[inline(always)]
    fn of(block: &[f32; BLOCK_DEPTH], Integers { largest, .. }: Integers) -> Self {
        // Magnitudes are ordered as their bits are, and NaN comes last.
        let mut most = LEAST_MAGNITUDE.to_bits();
        for element in block {
            most = most.max(element.abs().to_bits());
        }
        let magnitude = if most < f32::INFINITY.to_bits() { f32::from_bits(most) } else { f32::NAN };
        Self { value: magnitude / largest as f32, reciprocal: largest as f32 / magnitude }
    }
}

#[inline(always)]
fn round_block<const WORD_LEN: usize>(block: &[f32; BLOCK_DEPTH], scale: Scale, to: Integers, words: &mut [i32]) {
    let record = Record::of(WORD_LEN);
    let words = &mut words[..record.words()];
    let mut integers = [0; BLOCK_DEPTH];
    let mut sum = 0;
    for (integer, element) in integers.iter_mut().zip(block) {
        // The limits matter for NaN, and if the caller has changed the direction of rounding.
        *integer = nearest_integer(element * scale.reciprocal).max(-to.largest).min(to.largest);
        sum += *integer;
    }
    let slot_bytes = size_of::<i32>() / WORD_LEN;
    let mut bytes = [0; 2 * BLOCK_DEPTH];
    for index in 0..BLOCK_DEPTH {
        let integer = integers[element_of_a(WORD_LEN, index % WORD_LEN, index / WORD_LEN)];
        bytes[index * slot_bytes..][..slot_bytes].copy_from_slice(&integer.to_le_bytes()[..slot_bytes]);
    }
    for (word, bytes) in words[..record.steps].iter_mut().zip(bytes.as_chunks().0) {
        *word = i32::from_le_bytes(*bytes);
    }
    words[record.correction()] = -to.weights_offset * sum;
    words[record.scale()] = scale.value.to_bits() as i32;
}
