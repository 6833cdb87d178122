//! How elements become words. A word is what a kernel's instruction takes in one lane: one float, or two or four
//! narrower elements that follow one another in K.

use std::marker::PhantomData;

use layout_kernel::simd::raw::Scalar;

use crate::bf16;
use crate::cpu::operands::widen::Widen;

/// One kind of word, which is stored as a `T`.
pub(crate) trait Format<T>: 'static {
    type Element: Copy + Default;
    /// The elements in a word.
    const WORD_LEN: usize = 1;
    /// Whether a word's bytes are those of its elements in memory, so that it can be loaded without conversion.
    const IS_VERBATIM: bool = false;
    /// Whether the elements are words as they are.
    const ELEMENTS_ARE_WORDS: bool = Self::IS_VERBATIM && Self::WORD_LEN == 1;

    /// The word of `element(0)` to `element(WORD_LEN - 1)`.
    fn word(element: impl Fn(usize) -> Self::Element) -> T;
}

/// One element, widened to the type of the accumulators.
pub(crate) struct Single<E>(PhantomData<E>);
/// Two elements of 16 bits each. Bytes are widened to `i16`.
pub(crate) struct Pair<E>(PhantomData<E>);
/// Four bytes. `FLIP` inverts the top bit of each, which makes an `i8` the `u8` that is 128 more, and a `u8` the `i8`
/// that is 128 less.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) struct Quad<const FLIP: bool>;

impl<T: Scalar, E: Widen<T>> Format<T> for Single<E> {
    type Element = E;
    const IS_VERBATIM: bool = size_of::<E>() == size_of::<T>();

    #[inline(always)]
    fn word(element: impl Fn(usize) -> E) -> T {
        element(0).widen()
    }
}

impl<E: Widen<i32>> Format<i32> for Pair<E> {
    type Element = E;
    const WORD_LEN: usize = 2;

    #[inline(always)]
    fn word(element: impl Fn(usize) -> E) -> i32 {
        element(0).widen() & 0xffff | element(1).widen() << 16
    }
}

impl Format<f32> for Pair<bf16> {
    type Element = bf16;
    const WORD_LEN: usize = 2;
    const IS_VERBATIM: bool = cfg!(target_endian = "little");

    #[inline(always)]
    fn word(element: impl Fn(usize) -> bf16) -> f32 {
        f32::from_bits(u32::from(element(0).to_bits()) | u32::from(element(1).to_bits()) << 16)
    }
}

impl<const FLIP: bool> Format<i32> for Quad<FLIP> {
    type Element = u8;
    const WORD_LEN: usize = 4;
    const IS_VERBATIM: bool = !FLIP && cfg!(target_endian = "little");

    #[inline(always)]
    fn word(element: impl Fn(usize) -> u8) -> i32 {
        let byte = |place: usize| i32::from(element(place)) << (8 * place);
        (byte(0) | byte(1) | byte(2) | byte(3)) ^ if FLIP { i32::from_ne_bytes([0x80; 4]) } else { 0 }
    }
}
