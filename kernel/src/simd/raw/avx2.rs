//! AVX2, with FMA and F16C.
//!
//! The free functions here need a CPU with those. Their `count` is in lanes of 32 bits, from 1 to 8.

#![allow(unsafe_op_in_unsafe_fn)]

use core::arch::x86_64::*;

use half::{bf16, f16};

use super::{Complete, Floats, Instruction, Pairs, ShortQuads, Vectors, Width};
use crate::Isa;

instruction_set!(Avx2, with Avx2, needs "avx2", "fma", "f16c");
instruction_set! {
    /// AVX2 with vectors of 128 bits, for narrow static products.
    Avx2Half, with Avx2, needs "avx2", "fma", "f16c"
}

vectors!(Avx2: [f32; 8] in __m256 {
    splat: _mm256_set1_ps, mul: _mm256_mul_ps, mul_add: _mm256_fmadd_ps,
    load_first: load_first, store_first: store_first, transpose: transpose_32, pin: ymm_reg if "avx",
});
vectors!(Avx2: [f64; 4] in __m256d {
    splat: _mm256_set1_pd, mul: _mm256_mul_pd, mul_add: _mm256_fmadd_pd,
    load_first: load_first, store_first: store_first, transpose: transpose_64, pin: ymm_reg if "avx",
});
vectors!(Avx2: [i32; 8] in __m256i {
    splat: _mm256_set1_epi32, mul: _mm256_mullo_epi32, mul_add: mul_add_i32,
    load_first: load_first, store_first: store_first, transpose: transpose_32, pin: ymm_reg if "avx",
});
vectors!(Avx2Half: [f32; 4] in __m128 { splat: _mm_set1_ps, mul: _mm_mul_ps, mul_add: _mm_fmadd_ps, all_lanes: xmm_reg, });
vectors!(Avx2Half: [f64; 2] in __m128d { splat: _mm_set1_pd, mul: _mm_mul_pd, mul_add: _mm_fmadd_pd, all_lanes: xmm_reg, });
vectors!(Avx2Half: [i32; 4] in __m128i {
    splat: _mm_set1_epi32, mul: _mm_mullo_epi32, mul_add: mul_add_half_i32,
});

impl Width for Avx2 {
    const REGISTERS: usize = 16;
}

impl Width for Avx2Half {
    const REGISTERS: usize = 16;
}

impl Instruction<i32> for Pairs<Avx2> {
    type Simd = Avx2;
    const WORD_LEN: usize = 2;

    /// The word is broadcast as a float. On AMD's CPUs the broadcast of an integer takes an issue slot from the
    /// arithmetic.
    #[inline(always)]
    fn splat(simd: Avx2, word: i32) -> __m256i {
        // SAFETY: `simd` proves that the CPU has the intrinsic.
        unsafe { _mm256_castps_si256(Vectors::<f32>::pin(simd, simd.splat(f32::from_bits(word as u32)))) }
    }

    #[inline(always)]
    fn apply(_: Avx2, a: __m256i, b: __m256i, accumulators: __m256i) -> __m256i {
        // SAFETY: as above.
        unsafe { _mm256_add_epi32(accumulators, _mm256_madd_epi16(a, b)) }
    }
}

/// Products of four unsigned bytes and four signed ones, accumulated in `i32`. Each two products are first added in an
/// `i16`, which saturates, so this is exact only if the bytes of one operand need no more than seven bits.
pub struct SmallQuads<const B_IS_SIGNED: bool>;

impl<const B_IS_SIGNED: bool> Instruction<i32> for SmallQuads<B_IS_SIGNED> {
    type Simd = Avx2;
    const WORD_LEN: usize = 4;

    #[inline(always)]
    fn splat(simd: Avx2, word: i32) -> __m256i {
        Pairs::<Avx2>::splat(simd, word)
    }

    #[inline(always)]
    fn apply(simd: Avx2, a: __m256i, b: __m256i, accumulators: __m256i) -> __m256i {
        let (unsigned, signed) = if B_IS_SIGNED { (a, b) } else { (b, a) };
        // SAFETY: `simd` proves that the CPU has the intrinsics.
        unsafe {
            Pairs::<Avx2>::apply(simd, _mm256_maddubs_epi16(unsigned, signed), _mm256_set1_epi16(1), accumulators)
        }
    }
}

impl Instruction<i32> for ShortQuads<Avx2> {
    type Simd = Avx2;
    const WORD_LEN: usize = 4;

    #[inline(always)]
    fn splat(simd: Avx2, word: i32) -> __m256i {
        Pairs::<Avx2>::splat(simd, word)
    }

    #[inline(always)]
    fn apply(_: Avx2, a: __m256i, b: __m256i, accumulators: __m256i) -> __m256i {
        // SAFETY: the first argument proves that the CPU has the intrinsics.
        unsafe { _mm256_add_epi16(accumulators, _mm256_maddubs_epi16(b, a)) }
    }
}

impl Floats for Avx2 {
    arithmetic! {
        add(a, b) = _mm256_add_ps(a, b);
        sub(a, b) = _mm256_sub_ps(a, b);
        div(a, b) = _mm256_div_ps(a, b);
        max(a, b) = _mm256_max_ps(a, b);
        negative_abs(a) = _mm256_castsi256_ps(_mm256_or_si256(_mm256_castps_si256(a), _mm256_set1_epi32(i32::MIN)));
        shift_to_exponent(a) = _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(a)));
    }

    #[inline(always)]
    unsafe fn load_f16(self, from: *const f16) -> __m256 {
        _mm256_cvtph_ps(_mm_loadu_si128(from.cast()))
    }

    #[inline(always)]
    unsafe fn load_bf16(self, from: *const bf16) -> __m256 {
        _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))))
    }
}

sums! { Avx2:
    f32 = _mm256_add_ps, _mm256_sub_ps;
    f64 = _mm256_add_pd, _mm256_sub_pd;
    i32 = _mm256_add_epi32, _mm256_sub_epi32;
}

impl Complete for Avx2 {
    const ISA: Isa = Isa::Avx2;
    type Mask = __m256;

    operations! {
        min(a: __m256, b: __m256) -> __m256 = _mm256_min_ps(a, b);
        minimum(a: __m256, b: __m256) -> __m256 = _mm256_or_ps(_mm256_min_ps(b, a), _mm256_cmp_ps::<_CMP_UNORD_Q>(b, b));
        maximum(a: __m256, b: __m256) -> __m256 = _mm256_or_ps(_mm256_max_ps(b, a), _mm256_cmp_ps::<_CMP_UNORD_Q>(b, b));
        sqrt(a: __m256) -> __m256 = _mm256_sqrt_ps(a);
        floor(a: __m256) -> __m256 = _mm256_floor_ps(a);
        round(a: __m256) -> __m256 = _mm256_round_ps::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(a);
        less(a: __m256, b: __m256) -> __m256 = _mm256_cmp_ps::<_CMP_LT_OQ>(a, b);
        less_or_equal(a: __m256, b: __m256) -> __m256 = _mm256_cmp_ps::<_CMP_LE_OQ>(a, b);
        equal(a: __m256, b: __m256) -> __m256 = _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b);
        exchange(a: __m256, distance: i32) -> __m256 = {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            _mm256_permutevar8x32_ps(a, _mm256_xor_si256(lanes, _mm256_set1_epi32(distance)))
        };

        bits(a: __m256) -> __m256i = _mm256_castps_si256(a);
        with_bits(a: __m256i) -> __m256 = _mm256_castsi256_ps(a);
        to_float(a: __m256i) -> __m256 = _mm256_cvtepi32_ps(a);
        // The instruction gives `i32::MIN` for NaN and for all that is out of range.
        to_integer(a: __m256) -> __m256i = {
            let too_large = _mm256_cmp_ps::<_CMP_GE_OQ>(a, _mm256_set1_ps(-(i32::MIN as f32)));
            let number = _mm256_and_ps(a, _mm256_cmp_ps::<_CMP_ORD_Q>(a, a));
            _mm256_xor_si256(_mm256_cvttps_epi32(number), _mm256_castps_si256(too_large))
        };

        min_i32(a: __m256i, b: __m256i) -> __m256i = _mm256_min_epi32(a, b);
        max_i32(a: __m256i, b: __m256i) -> __m256i = _mm256_max_epi32(a, b);
        and(a: __m256i, b: __m256i) -> __m256i = _mm256_and_si256(a, b);
        or(a: __m256i, b: __m256i) -> __m256i = _mm256_or_si256(a, b);
        xor(a: __m256i, b: __m256i) -> __m256i = _mm256_xor_si256(a, b);
        shift_left(a: __m256i, counts: __m256i) -> __m256i = _mm256_sllv_epi32(a, counts);
        shift_right(a: __m256i, counts: __m256i) -> __m256i = _mm256_srav_epi32(a, counts);
        shift_right_logical(a: __m256i, counts: __m256i) -> __m256i = _mm256_srlv_epi32(a, counts);
        less_i32(a: __m256i, b: __m256i) -> __m256 = _mm256_castsi256_ps(_mm256_cmpgt_epi32(b, a));
        equal_i32(a: __m256i, b: __m256i) -> __m256 = _mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b));

        mask_and(a: __m256, b: __m256) -> __m256 = _mm256_and_ps(a, b);
        mask_or(a: __m256, b: __m256) -> __m256 = _mm256_or_ps(a, b);
        mask_xor(a: __m256, b: __m256) -> __m256 = _mm256_xor_ps(a, b);
        mask_not(a: __m256) -> __m256 = _mm256_xor_ps(a, _mm256_castsi256_ps(_mm256_set1_epi32(-1)));
        mask_bits(a: __m256) -> u32 = _mm256_movemask_ps(a) as u32;
        select(mask: __m256, chosen: __m256, other: __m256) -> __m256 = _mm256_blendv_ps(other, chosen, mask);

        #[unsafe] load_i8(from: *const i8) -> __m256i = _mm256_cvtepi8_epi32(_mm_loadu_si64(from.cast()));
        #[unsafe] load_u8(from: *const u8) -> __m256i = _mm256_cvtepu8_epi32(_mm_loadu_si64(from));
        #[unsafe] store_f16(to: *mut f16, a: __m256) =
            _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a));
        #[unsafe] store_u16(to: *mut u16, a: __m256i) =
            _mm_storeu_si128(to.cast(), _mm_packus_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a)));
    }
}

#[inline(always)]
unsafe fn mul_add_i32(a: __m256i, b: __m256i, c: __m256i) -> __m256i {
    _mm256_add_epi32(_mm256_mullo_epi32(a, b), c)
}

#[inline(always)]
unsafe fn mul_add_half_i32(a: __m128i, b: __m128i, c: __m128i) -> __m128i {
    _mm_add_epi32(_mm_mullo_epi32(a, b), c)
}

/// The mask is loaded each time. The largest tile has no register to keep it in, and would spill accumulators instead.
#[inline(always)]
unsafe fn load_first(from: *const f32, count: usize) -> __m256 {
    static MASKS: [__m256i; 9] = {
        let mut masks = [[0_i32; 8]; 9];
        let mut index = 0;
        while index < 9 * 8 {
            masks[index / 8][index % 8] = -((index % 8 < index / 8) as i32);
            index += 1;
        }
        // SAFETY: a vector is any eight integers.
        unsafe { core::mem::transmute::<[[i32; 8]; 9], [__m256i; 9]>(masks) }
    };
    _mm256_maskload_ps(from, MASKS.as_ptr().add(count).read_volatile())
}

/// It stores 4, 2 and 1 lanes as needed, because a masked store takes dozens of operations on AMD's CPUs.
#[inline(always)]
unsafe fn store_first(mut to: *mut f32, count: usize, vector: __m256) {
    if count == 8 {
        return _mm256_storeu_ps(to, vector);
    }
    let mut rest = _mm256_castps256_ps128(vector);
    if count & 4 != 0 {
        _mm_storeu_ps(to, rest);
        to = to.add(4);
        rest = _mm256_extractf128_ps::<1>(vector);
    }
    if count & 2 != 0 {
        _mm_storeu_si64(to.cast(), _mm_castps_si128(rest));
        to = to.add(2);
        rest = _mm_movehl_ps(rest, rest);
    }
    if count & 1 != 0 {
        _mm_store_ss(to, rest);
    }
}

/// Exchanges the off-diagonal quarters, and then transposes each quarter within its 128 bits.
#[inline(always)]
unsafe fn transpose_32(rows: [__m256; 8]) -> [__m256; 8] {
    let mut halves = [[rows[0]; 4]; 2];
    for row in 0..4 {
        halves[0][row] = _mm256_permute2f128_ps::<0x20>(rows[row], rows[row + 4]);
        halves[1][row] = _mm256_permute2f128_ps::<0x31>(rows[row], rows[row + 4]);
    }
    for half in &mut halves {
        let square = *half;
        *half = transpose_by_zips!(square, 4, |x, y| [_mm256_unpacklo_ps(x, y), _mm256_unpackhi_ps(x, y)]);
    }
    core::mem::transmute::<[[__m256; 4]; 2], [__m256; 8]>(halves)
}

#[inline(always)]
unsafe fn transpose_64([a, b, c, d]: [__m256d; 4]) -> [__m256d; 4] {
    let (low_ac, high_ac) = (_mm256_permute2f128_pd::<0x20>(a, c), _mm256_permute2f128_pd::<0x31>(a, c));
    let (low_bd, high_bd) = (_mm256_permute2f128_pd::<0x20>(b, d), _mm256_permute2f128_pd::<0x31>(b, d));
    [
        _mm256_unpacklo_pd(low_ac, low_bd),
        _mm256_unpackhi_pd(low_ac, low_bd),
        _mm256_unpacklo_pd(high_ac, high_bd),
        _mm256_unpackhi_pd(high_ac, high_bd),
    ]
}
