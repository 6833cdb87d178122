//! AVX-512, and its VNNI and BF16 extensions.
//!
//! The free functions here need a CPU with AVX-512. Their `count` is in lanes of 32 bits, from 1 to 16.

#![allow(unsafe_op_in_unsafe_fn)]

use core::arch::x86_64::*;
use core::mem::transmute;

use half::{bf16, f16};

use super::{Floats, Pairs};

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
