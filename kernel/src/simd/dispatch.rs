//! From an instruction set that is known at run time to code that is compiled for it.

#![allow(unsafe_code)]

use super::Present;
use super::raw::{self, Simd as _};
use super::token::Token;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::Isa;

/// Runs a closure on the best instruction set that the CPU has, and returns its result. The closure's argument is a
/// [`Simd`](crate::simd::Simd), and its body is compiled once for each instruction set.
///
/// The variable `LAYOUT_ISA` overrides the choice, and this panics if it is wrong. Without `std`, the choice is the best
/// that the target is compiled for. A [`Present`](crate::simd::Present) before the closure makes the choice instead.
///
/// ```
/// use layout_kernel::simd::{Present, dispatch};
///
/// assert_eq!(dispatch!(|simd| simd.load_partial(&[1, 2, 3]).reduce_sum()), 6);
/// for present in Present::all() {
///     assert_eq!(dispatch!(present, |simd| simd.splat(4.0_f32).sqrt().lane(0)), 2.0);
/// }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    (|$simd:pat_param| $body:expr $(,)?) => {
        $crate::simd::dispatch!($crate::simd::Present::chosen(), |$simd| $body)
    };
    ($present:expr, |$simd:pat_param| $body:expr $(,)?) => {
        match $crate::simd::Choice::new($present) {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Choice::Avx512(token) => $crate::simd::dispatch!(@enable token, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Choice::Avx2(token) => $crate::simd::dispatch!(@enable token, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Choice::Neon(token) => $crate::simd::dispatch!(@enable token, $simd, $body),
            $crate::simd::Choice::Portable(token) => $crate::simd::dispatch!(@enable token, $simd, $body),
        }
    };
    (@enable $token:ident, $simd:pat_param, $body:expr) => {
        $crate::simd::Simd::enable(
            $token,
            #[inline(always)]
            || {
                #[allow(unused_imports)]
                use $crate::simd::Simd as _;
                let $simd = $token;
                $body
            },
        )
    };
}

/// What [`dispatch!`](super::dispatch) matches on.
#[doc(hidden)]
pub enum Choice {
    #[cfg(target_arch = "x86_64")]
    Avx512(Token<raw::Avx512>),
    #[cfg(target_arch = "x86_64")]
    Avx2(Token<raw::Avx2>),
    #[cfg(target_arch = "aarch64")]
    Neon(Token<raw::Neon>),
    Portable(Token<raw::Portable>),
}

impl Choice {
    #[inline(always)]
    pub fn new(present: Present) -> Self {
        // SAFETY: the CPU has that instruction set, and each extension of AVX-512 includes AVX-512.
        unsafe {
            match present.isa() {
                #[cfg(target_arch = "x86_64")]
                Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 => {
                    Self::Avx512(Token(raw::Avx512::assumed()))
                }
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 => Self::Avx2(Token(raw::Avx2::assumed())),
                #[cfg(target_arch = "aarch64")]
                Isa::Neon => Self::Neon(Token(raw::Neon::assumed())),
                _ => Self::Portable(Token(raw::Portable::assumed())),
            }
        }
    }
}
