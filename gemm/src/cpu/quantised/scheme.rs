//! How weights are quantised, and how A is rounded to meet them.

use super::format::BLOCK_DEPTH;
use crate::Error;

/// How [`Quantised`](super::Quantised) weights are stored. Each weight is a signed integer times a scale, which it shares
/// with a group of its neighbours along K.
///
/// ```
/// use layout_gemm::cpu::Quantisation;
///
/// assert_eq!(Quantisation::INT4.groups_of(32).f16_scales(), Quantisation::Q4_0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantisation {
    pub(super) bits: Bits,
    /// `None` for all of K.
    group_len: Option<usize>,
    pub(super) has_f16_scales: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bits {
    Four = 4,
    Eight = 8,
}

impl Bits {
    /// The integers are `-offset..offset`, and each is stored with the offset added, which makes it unsigned.
    pub(super) const fn offset(self) -> i32 {
        1 << (self as u32 - 1)
    }
}

impl Quantisation {
    /// Integers from -128 to 127, with an `f32` scale for each column.
    pub const INT8: Self = Self { bits: Bits::Eight, group_len: None, has_f16_scales: false };
    /// Integers from -8 to 7, with an `f32` scale for each column.
    pub const INT4: Self = Self { bits: Bits::Four, ..Self::INT8 };
    /// GGUF's type of this name: 8 bits, with an `f16` scale for each 32 weights.
    pub const Q8_0: Self = Self::INT8.groups_of(32).f16_scales();
    /// GGUF's type of this name: 4 bits, with an `f16` scale for each 32 weights.
    pub const Q4_0: Self = Self::INT4.groups_of(32).f16_scales();

    /// The same, with a scale for each `len` weights of a column. A column's last group may be shorter. Weights are refused
    /// unless `len` is a positive multiple of 32. See [`Quantisation`] for an example.
    #[must_use]
    pub const fn groups_of(self, len: usize) -> Self {
        Self { group_len: Some(len), ..self }
    }

    /// The same, with scales of `f16`. They take half the memory, but end at 65504 and lose digits below 6e-5. See
    /// [`Quantisation`] for an example.
    #[must_use]
    pub const fn f16_scales(self) -> Self {
        Self { has_f16_scales: true, ..self }
    }

    pub(super) fn check(self) -> Result<(), Error> {
        match self.group_len {
            Some(len) if len == 0 || len % BLOCK_DEPTH != 0 => Err(Error::Unsupported(format!(
                "a scale cannot serve groups of {len} weights: use a positive multiple of {BLOCK_DEPTH}"
            ))),
            _ => Ok(()),
        }
    }

    /// The weights that share a scale, in a column of `k`. It is a whole number of blocks, and may exceed `k`.
    pub(super) fn group_len(self, k: usize) -> usize {
        self.group_len.unwrap_or(k.div_ceil(BLOCK_DEPTH).max(1).saturating_mul(BLOCK_DEPTH))
    }

    /// The scales of a column of `k` weights.
    pub(super) fn groups(self, k: usize) -> usize {
        self.group_len.map_or(1, |len| k.div_ceil(len))
    }

    pub(super) fn scale_bytes(self) -> usize {
        if self.has_f16_scales { 2 } else { 4 }
    }
}

/// What the CPU rounds A to before it multiplies it by [`Quantised`](super::Quantised) weights.
///
/// Each 32 elements of a row get a scale of their own, which makes the largest of them the largest integer. A largest
/// magnitude below 4e-34 counts as 4e-34. See [`Quantised::with_rounding_of_a`](super::Quantised::with_rounding_of_a)
/// for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RoundingOfA {
    /// An element moves by at most 1/254 of the largest magnitude among its 32. This is the fastest.
    #[default]
    Int8,
    /// An element moves by at most 1/65000 of the largest magnitude among its 32.
    Int16,
}

impl RoundingOfA {
    pub(super) fn largest_integer(self) -> i32 {
        match self {
            Self::Int8 => i8::MAX.into(),
            Self::Int16 => i16::MAX.into(),
        }
    }
}
