//! AVX-512, and its VNNI and BF16 extensions.
//!
//! The free functions here need a CPU with AVX-512. Their `count` is in lanes of 32 bits, from 1 to 16.

#![allow(unsafe_op_in_unsafe_fn)]

use core::arch::x86_64::*;
use core::mem::transmute;

use half::{bf16, f16};

use super::{Complete, Floats, Pairs, ShortQuads, Width};
use crate::Isa;

instruction_set!(Avx512, with Avx512, needs "avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512vl");
instruction_set!(Avx512Vnni, with Avx512, needs "avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512vl", "avx512vnni");
instruction_set!(Avx512Bf16, with Avx512, needs "avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512vl", "avx512vnni", "avx512bf16");

macro_rules! vectors_of_32_bits {
    ($($name:ty),* => f32) => {$(vectors!($name: [f32; 16] in __m512 {
        splat: _mm512_set1_ps, mul: _mm512_mul_ps, mul_add: _mm512_fmadd_ps,
        load_first: load_first, store_first: store_first, transpose: transpose_32, pin: zmm_reg if "avx512f",
    });)*};
    ($($name:ty),* => i32) => {$(vectors!($name: [i32; 16] in __m512i {
        splat: _mm512_set1_epi32, mul: _mm512_mullo_epi32, mul_add: mul_add_i32,
        load_first: load_first, store_first: store_first, transpose: transpose_32, pin: zmm_reg if "avx512f",
    });)*};
}

vectors_of_32_bits!(Avx512, Avx512Bf16 => f32);
vectors_of_32_bits!(Avx512, Avx512Vnni => i32);
vectors!(Avx512: [f64; 8] in __m512d {
    splat: _mm512_set1_pd, mul: _mm512_mul_pd, mul_add: _mm512_fmadd_pd,
    load_first: load_first, store_first: store_first, transpose: transpose_64, pin: zmm_reg if "avx512f",
});

/// Products of four unsigned bytes and four signed ones, accumulated in `i32`.
pub struct Quads<const B_IS_SIGNED: bool>;

/// Products of pairs of `bf16`, accumulated in `f32`.
pub struct Bf16Pairs;

instruction!(Pairs<Avx512>: 2 into i32, on Avx512 = |a, b, accumulators| {
    _mm512_add_epi32(accumulators, _mm512_madd_epi16(a, b))
});
instruction!(ShortQuads<Avx512>: 4 into i32, on Avx512 = |a, b, accumulators| {
    _mm512_add_epi16(accumulators, _mm512_maddubs_epi16(b, a))
});
instruction!(Quads<true>: 4 into i32, on Avx512Vnni = |a, b, accumulators| {
    _mm512_dpbusd_epi32(accumulators, a, b)
});
instruction!(Quads<false>: 4 into i32, on Avx512Vnni = |a, b, accumulators| {
    _mm512_dpbusd_epi32(accumulators, b, a)
});
instruction!(Bf16Pairs: 2 into f32, on Avx512Bf16 = |a, b, accumulators| {
    _mm512_dpbf16_ps(accumulators, transmute(a), transmute(b))
});

impl Floats for Avx512 {
    arithmetic! {
        add(a, b) = _mm512_add_ps(a, b);
        sub(a, b) = _mm512_sub_ps(a, b);
        div(a, b) = _mm512_div_ps(a, b);
        max(a, b) = _mm512_max_ps(a, b);
        negative_abs(a) = _mm512_castsi512_ps(_mm512_or_si512(_mm512_castps_si512(a), _mm512_set1_epi32(i32::MIN)));
        shift_to_exponent(a) = _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(a)));
    }

    #[inline(always)]
    unsafe fn load_f16(self, from: *const f16) -> __m512 {
        _mm512_cvtph_ps(_mm256_loadu_si256(from.cast()))
    }

    #[inline(always)]
    unsafe fn load_bf16(self, from: *const bf16) -> __m512 {
        _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))))
    }
}

impl Width for Avx512 {
    const REGISTERS: usize = 32;
}

sums! { Avx512:
    f32 = _mm512_add_ps, _mm512_sub_ps;
    f64 = _mm512_add_pd, _mm512_sub_pd;
    i32 = _mm512_add_epi32, _mm512_sub_epi32;
}

const TO_NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;

impl Complete for Avx512 {
    const ISA: Isa = Isa::Avx512;
    type Mask = __mmask16;

    operations! {
        min(a: __m512, b: __m512) -> __m512 = _mm512_min_ps(a, b);
        minimum(a: __m512, b: __m512) -> __m512 = _mm512_mask_min_ps(b, _mm512_cmp_ps_mask::<_CMP_ORD_Q>(b, b), b, a);
        maximum(a: __m512, b: __m512) -> __m512 = _mm512_mask_max_ps(b, _mm512_cmp_ps_mask::<_CMP_ORD_Q>(b, b), b, a);
        sqrt(a: __m512) -> __m512 = _mm512_sqrt_ps(a);
        floor(a: __m512) -> __m512 = _mm512_roundscale_ps::<DOWN>(a);
        round(a: __m512) -> __m512 = _mm512_roundscale_ps::<TO_NEAREST>(a);
        less(a: __m512, b: __m512) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b);
        less_or_equal(a: __m512, b: __m512) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b);
        equal(a: __m512, b: __m512) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b);
        exchange(a: __m512, distance: i32) -> __m512 = {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            _mm512_permutexvar_ps(_mm512_xor_si512(lanes, _mm512_set1_epi32(distance)), a)
        };

        bits(a: __m512) -> __m512i = _mm512_castps_si512(a);
        with_bits(a: __m512i) -> __m512 = _mm512_castsi512_ps(a);
        to_float(a: __m512i) -> __m512 = _mm512_cvtepi32_ps(a);
        // The instruction gives `i32::MIN` for NaN and for all that is out of range.
        to_integer(a: __m512) -> __m512i = {
            let too_large = _mm512_cmp_ps_mask::<_CMP_GE_OQ>(a, _mm512_set1_ps(-(i32::MIN as f32)));
            let truncated = _mm512_maskz_cvttps_epi32(_mm512_cmp_ps_mask::<_CMP_ORD_Q>(a, a), a);
            _mm512_mask_blend_epi32(too_large, truncated, _mm512_set1_epi32(i32::MAX))
        };

        min_i32(a: __m512i, b: __m512i) -> __m512i = _mm512_min_epi32(a, b);
        max_i32(a: __m512i, b: __m512i) -> __m512i = _mm512_max_epi32(a, b);
        and(a: __m512i, b: __m512i) -> __m512i = _mm512_and_si512(a, b);
        or(a: __m512i, b: __m512i) -> __m512i = _mm512_or_si512(a, b);
        xor(a: __m512i, b: __m512i) -> __m512i = _mm512_xor_si512(a, b);
        shift_left(a: __m512i, counts: __m512i) -> __m512i = _mm512_sllv_epi32(a, counts);
        shift_right(a: __m512i, counts: __m512i) -> __m512i = _mm512_srav_epi32(a, counts);
        shift_right_logical(a: __m512i, counts: __m512i) -> __m512i = _mm512_srlv_epi32(a, counts);
        less_i32(a: __m512i, b: __m512i) -> __mmask16 = _mm512_cmplt_epi32_mask(a, b);
        equal_i32(a: __m512i, b: __m512i) -> __mmask16 = _mm512_cmpeq_epi32_mask(a, b);

        mask_and(a: __mmask16, b: __mmask16) -> __mmask16 = a & b;
        mask_or(a: __mmask16, b: __mmask16) -> __mmask16 = a | b;
        mask_xor(a: __mmask16, b: __mmask16) -> __mmask16 = a ^ b;
        mask_not(a: __mmask16) -> __mmask16 = !a;
        mask_bits(a: __mmask16) -> u32 = a.into();
        select(mask: __mmask16, chosen: __m512, other: __m512) -> __m512 = _mm512_mask_blend_ps(mask, other, chosen);

        #[unsafe] load_i8(from: *const i8) -> __m512i = _mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast()));
        #[unsafe] load_u8(from: *const u8) -> __m512i = _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast()));
        #[unsafe] store_f16(to: *mut f16, a: __m512) = _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<TO_NEAREST>(a));
        #[unsafe] store_u16(to: *mut u16, a: __m512i) = _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(a));
    }
}

#[inline(always)]
unsafe fn mul_add_i32(a: __m512i, b: __m512i, c: __m512i) -> __m512i {
    _mm512_add_epi32(_mm512_mullo_epi32(a, b), c)
}

#[inline(always)]
fn mask(count: usize) -> __mmask16 {
    ((1_u32 << count) - 1) as __mmask16
}

#[inline(always)]
unsafe fn load_first(from: *const f32, count: usize) -> __m512 {
    _mm512_maskz_loadu_ps(mask(count), from)
}

#[inline(always)]
unsafe fn store_first(to: *mut f32, count: usize, vector: __m512) {
    _mm512_mask_storeu_ps(to, mask(count), vector);
}

#[inline(always)]
unsafe fn transpose_32(square: [__m512; 16]) -> [__m512; 16] {
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    transpose_by_zips!(square, 16, |x, y| [_mm512_permutex2var_ps(x, low, y), _mm512_permutex2var_ps(x, high, y)])
}

#[inline(always)]
unsafe fn transpose_64(square: [__m512d; 8]) -> [__m512d; 8] {
    let low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    let high = _mm512_add_epi64(low, _mm512_set1_epi64(4));
    transpose_by_zips!(square, 8, |x, y| [_mm512_permutex2var_pd(x, low, y), _mm512_permutex2var_pd(x, high, y)])
}
