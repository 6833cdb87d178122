//! What the loops need of a type of accumulators, whether it is real or complex.

#![allow(unsafe_code)]

use layout_kernel::cpu::Buffers;

use super::accumulators::Convert;
use crate::{Complex, bf16, f16};

/// A real number, or a complex one.
///
/// # Safety
///
/// The type is laid out as an array of one or two `RealPart`, and any such array is a value of it.
pub(crate) unsafe trait Parts: Copy + Default + Send + Sync + 'static {
    type RealPart: layout_kernel::Element;
    const PART_COUNT: usize = size_of::<Self>() / size_of::<Self::RealPart>();
    const IS_COMPLEX: bool = Self::PART_COUNT == 2;
}

macro_rules! reals {
    ($($type:ty),*) => {$(
        // SAFETY: it is its own only part.
        unsafe impl Parts for $type {
            type RealPart = Self;
        }
    )*};
}

reals!(f64, f32, f16, bf16, i32, i8, u8);

// SAFETY: `Complex<T>` is documented to be laid out as `[T; 2]`.
unsafe impl<T: layout_kernel::Element> Parts for Complex<T> {
    type RealPart = T;
}

/// The same memory as numbers of another type that has the same parts.
#[inline(always)]
pub(crate) fn regroup<From: Parts, To: Parts<RealPart = From::RealPart>>(numbers: &mut [From]) -> &mut [To] {
    let len = numbers.len() * From::PART_COUNT / To::PART_COUNT;
    // SAFETY: the promise of `Parts`, and the new slice is no longer than the old one.
    unsafe { std::slice::from_raw_parts_mut(numbers.as_mut_ptr().cast(), len) }
}

/// A type that the loops accumulate in: `f32`, `f64`, `i32`, or a complex word.
pub(crate) trait Number: Convert + Parts {
    /// How many multiply-adds a term counts as, when a product is shared between threads.
    const WORK_PER_TERM: usize = 1;

    /// A real type takes only the real part.
    #[inline(always)]
    fn from_complex(value: Complex<f64>) -> Self {
        Self::from_f64(value.re)
    }

    /// [`Buffers::split`], which itself takes only real types.
    fn buffers_in<const N: usize>(buffers: &mut Buffers, lengths: [usize; N]) -> [&mut [Self]; N];
}

macro_rules! real_numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn buffers_in<const N: usize>(buffers: &mut Buffers, lengths: [usize; N]) -> [&mut [Self]; N] {
                buffers.split(lengths)
            }
        }
    )*};
}

real_numbers!(f64, f32, i32);
