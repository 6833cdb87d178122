//! AVX2 and AVX-512.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{Simd, lanes};

macro_rules! instruction_sets {
    ($($name:ident needs $($feature:tt),* {
        $($scalar:ty, $lanes:literal: $vector:ty = $splat:ident, $load:ident, $store:ident, $mul:ident, $mul_add:ident;)*
    })*) => {$(
        #[derive(Clone, Copy, Debug)]
        pub(in crate::cpu) struct $name(());

        impl $name {
            /// The only constructor.
            pub(in crate::cpu) fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }

            $(#[target_feature(enable = $feature)])*
            fn enabled(work: impl FnOnce()) {
                work();
            }
        }

        $(impl Simd<$scalar> for $name {
            lanes!($scalar, $lanes);
            type Vector = $vector;

            #[inline(always)]
            fn enable(self, work: impl FnOnce()) {
                // SAFETY: `self` proves that the CPU has the features.
                unsafe { Self::enabled(work) }
            }

            #[inline(always)]
            fn splat(self, value: $scalar) -> $vector {
                // SAFETY: as in `enable`.
                unsafe { $splat(value) }
            }

            #[inline(always)]
            fn load(self, from: &Self::Array) -> $vector {
                // SAFETY: as in `enable`; the array is one vector long, and the load needs no alignment.
                unsafe { $load(from.as_ptr()) }
            }

            #[inline(always)]
            fn store(self, to: &mut Self::Array, vector: $vector) {
                // SAFETY: as in `load`.
                unsafe { $store(to.as_mut_ptr(), vector) }
            }

            #[inline(always)]
            fn mul(self, a: $vector, b: $vector) -> $vector {
                // SAFETY: as in `enable`.
                unsafe { $mul(a, b) }
            }

            #[inline(always)]
            fn mul_add(self, a: $vector, b: $vector, c: $vector) -> $vector {
                // SAFETY: as in `enable`.
                unsafe { $mul_add(a, b, c) }
            }

            #[inline(always)]
            fn prefetch(self, element: *const $scalar) {
                // SAFETY: every x86-64 CPU has the instruction, and it reads nothing.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(element.cast()) }
            }
        })*
    )*};
}

instruction_sets! {
    Avx2 needs "avx2", "fma" {
        f32, 8: __m256 = _mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_mul_ps, _mm256_fmadd_ps;
        f64, 4: __m256d = _mm256_set1_pd, _mm256_loadu_pd, _mm256_storeu_pd, _mm256_mul_pd, _mm256_fmadd_pd;
    }
    Avx512 needs "avx512f" {
        f32, 16: __m512 = _mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_mul_ps, _mm512_fmadd_ps;
        f64, 8: __m512d = _mm512_set1_pd, _mm512_loadu_pd, _mm512_storeu_pd, _mm512_mul_pd, _mm512_fmadd_pd;
    }
}
