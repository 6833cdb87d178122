//! Words: what a kernel's instruction takes in each lane, and how elements are made into them.

use std::marker::PhantomData;

use layout_kernel::simd::Scalar;

use crate::bf16;
use crate::cpu::operands::widen::{PlainElement, Widen};

/// How elements that follow one another in K become a word of type `T`.
pub(crate) trait Format<T>: 'static {
    type Element: PlainElement;
    /// The elements in a word.
    const GROUP: usize = 1;
    /// Whether a word has the bytes of its elements.
    const VERBATIM: bool = false;

    fn word(element: impl Fn(usize) -> Self::Element) -> T;
}

/// One element, converted.
pub(crate) struct Single<E>(PhantomData<E>);
/// Two elements of 16 bits each.
pub(crate) struct Pair<E>(PhantomData<E>);
/// Four bytes. Flipping the top bit of each adds 128 to an `i8`, and takes 128 from a `u8`.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) struct Quad<const FLIP: bool>;

impl<T: Scalar, E: Widen<T>> Format<T> for Single<E> {
    type Element = E;
    const VERBATIM: bool = size_of::<E>() == size_of::<T>();

    #[inline(always)]
    fn word(element: impl Fn(usize) -> E) -> T {
        element(0).widen()
    }
}

impl<E: Widen<i32>> Format<i32> for Pair<E> {
    type Element = E;
    const GROUP: usize = 2;

    #[inline(always)]
    fn word(element: impl Fn(usize) -> E) -> i32 {
        element(0).widen() & 0xffff | element(1).widen() << 16
    }
}

impl Format<f32> for Pair<bf16> {
    type Element = bf16;
    const GROUP: usize = 2;
    const VERBATIM: bool = cfg!(target_endian = "little");

    #[inline(always)]
    fn word(element: impl Fn(usize) -> bf16) -> f32 {
        f32::from_bits(u32::from(element(0).to_bits()) | u32::from(element(1).to_bits()) << 16)
    }
}

impl<const FLIP: bool> Format<i32> for Quad<FLIP> {
    type Element = u8;
    const GROUP: usize = 4;
    const VERBATIM: bool = !FLIP && cfg!(target_endian = "little");

    #[inline(always)]
    fn word(element: impl Fn(usize) -> u8) -> i32 {
        let byte = |place: usize| i32::from(element(place)) << (8 * place);
        (byte(0) | byte(1) | byte(2) | byte(3)) ^ if FLIP { i32::from_ne_bytes([0x80; 4]) } else { 0 }
    }
}
