//! The choice of an instruction for an instruction set, a width of weights and a rounding of A.

use layout_kernel::simd::raw::{Complete, Instruction, Pairs, Portable, Present};
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use layout_kernel::{Isa, simd::raw};

use super::format::{Block, Bytes, Nibbles, Record};
use super::round::{RoundRow, round_row};
use super::scheme::{Bits, RoundingOfA};
use super::tile::{self, Dot, Multiply};

/// Its functions may only be called on a CPU that has the instruction set that it was chosen for.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub(super) record: Record,
    pub(super) round_row: RoundRow,
    pub(super) multiply: Multiply,
}

/// The sum of a block fits `i32` even with 16 bits of A: it is at most 32 * 32767 * 255, and the correction half as much.
impl<S: Complete> Dot for Pairs<S>
where
    Self: Instruction<i32, Simd = S>,
{
    type Base = S;
}

#[cfg(target_arch = "x86_64")]
impl Dot for raw::Quads<false> {
    type Base = raw::Avx512;
}

#[cfg(target_arch = "x86_64")]
impl<S: Complete> Dot for raw::ShortQuads<S>
where
    Self: Instruction<i32, Simd = S>,
    Pairs<S>: Instruction<i32, Simd = S>,
{
    type Base = S;

    #[inline(always)]
    fn start(simd: S, _: raw::Vector<Self, i32>) -> raw::Vector<Self, i32> {
        raw::Vectors::<i32>::splat(simd, 0)
    }

    #[inline(always)]
    fn end(simd: S, halves: raw::Vector<Self, i32>, correction: raw::Vector<Self, i32>) -> raw::Vector<Self, i32> {
        const TWO_ONES: i32 = 0x0001_0001;
        Pairs::<S>::apply(simd, halves, raw::Vectors::<i32>::splat(simd, TWO_ONES), correction)
    }
}

impl Kernel {
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub(super) fn choose(isa: Present, bits: Bits, rounding: RoundingOfA) -> Self {
        let a_has_bytes = rounding == RoundingOfA::Int8;
        match isa.isa() {
            #[cfg(target_arch = "x86_64")]
            Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni if a_has_bytes => Self::of::<raw::Quads<false>>(bits),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 if a_has_bytes && bits == Bits::Four => Self::new::<raw::ShortQuads<raw::Avx512>, Nibbles>(),
            #[cfg(target_arch = "x86_64")]
            Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 => Self::of::<Pairs<raw::Avx512>>(bits),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 if a_has_bytes && bits == Bits::Four => Self::new::<raw::ShortQuads<raw::Avx2>, Nibbles>(),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Self::of::<Pairs<raw::Avx2>>(bits),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => Self::of::<Pairs<raw::Neon>>(bits),
            _ => Self::of::<Pairs<Portable>>(bits),
        }
    }

    fn of<D: Dot>(bits: Bits) -> Self {
        match bits {
            Bits::Four => Self::new::<D, Nibbles>(),
            Bits::Eight => Self::new::<D, Bytes>(),
        }
    }

    fn new<D: Dot, B: Block>() -> Self {
        Self {
            record: Record::of(D::WORD_LEN),
            round_row: if const { D::WORD_LEN == 4 } { round_row::<D::Base, 4> } else { round_row::<D::Base, 2> },
            multiply: tile::multiply::<D, B>,
        }
    }
}
