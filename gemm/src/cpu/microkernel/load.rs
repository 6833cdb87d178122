//! Loading vectors of B, which widens 16-bit floats and bytes on the way.

#![allow(unsafe_code)]

use layout_kernel::simd::raw::{Complete, Floats, MAX_LANES, Scalar, Vectors};

use crate::{bf16, f16};

/// An element of B that can be loaded into vectors of `T` without being packed first.
pub(crate) trait Load<S: Vectors<T>, T: Scalar>: Copy + Default + 'static {
    /// # Safety
    ///
    /// `from` must point to a vector's worth of elements.
    unsafe fn load(simd: S, from: *const Self) -> S::Vector;

    /// The first `count` lanes from memory, and zeros.
    ///
    /// # Safety
    ///
    /// `from` must point to `count` elements, which is from 1 to a vector's worth.
    #[inline(always)]
    unsafe fn load_first(simd: S, from: *const Self, count: usize) -> S::Vector {
        let mut padded = [Self::default(); MAX_LANES];
        // SAFETY: the caller's promise, and no vector is longer than the array.
        unsafe {
            padded.as_mut_ptr().copy_from_nonoverlapping(from, count);
            Self::load(simd, padded.as_ptr())
        }
    }
}

impl<S: Vectors<T>, T: Scalar + Default> Load<S, T> for T {
    #[inline(always)]
    unsafe fn load(simd: S, from: *const T) -> S::Vector {
        // SAFETY: the caller's promise.
        unsafe { simd.load(from) }
    }

    #[inline(always)]
    unsafe fn load_first(simd: S, from: *const T, count: usize) -> S::Vector {
        // SAFETY: the caller's promise.
        unsafe { simd.load_first(from, count) }
    }
}

impl<S: Floats> Load<S, f32> for f16 {
    #[inline(always)]
    unsafe fn load(simd: S, from: *const Self) -> S::Vector {
        // SAFETY: the caller's promise.
        unsafe { simd.load_f16(from) }
    }
}

impl<S: Floats> Load<S, f32> for bf16 {
    #[inline(always)]
    unsafe fn load(simd: S, from: *const Self) -> S::Vector {
        // SAFETY: the caller's promise.
        unsafe { simd.load_bf16(from) }
    }
}

impl<S: Complete> Load<S, i32> for i8 {
    #[inline(always)]
    unsafe fn load(simd: S, from: *const Self) -> <S as Vectors<i32>>::Vector {
        // SAFETY: the caller's promise.
        unsafe { simd.load_i8(from) }
    }
}

impl<S: Complete> Load<S, i32> for u8 {
    #[inline(always)]
    unsafe fn load(simd: S, from: *const Self) -> <S as Vectors<i32>>::Vector {
        // SAFETY: the caller's promise.
        unsafe { simd.load_u8(from) }
    }
}
