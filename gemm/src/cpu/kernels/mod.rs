//! A kernel: a microkernel with its packing and its epilogue, as a table of functions. It is BLIS's context.

#![allow(unsafe_code)]

pub(super) mod choice;
pub(super) mod epilogue;

use layout_kernel::simd::raw::{Instruction, Vectors};
use layout_types::prelude::*;
use layout_types::typenum::U1;

use super::microkernel::cover::{self, MultiplyAndPack, MultiplyAndPrefetch, MultiplyStrip};
use super::microkernel::dots::{self, MultiplyDots};
use super::microkernel::load::Load;
use super::microkernel::{Atom, Microkernel, SimdOf, stream};
use super::operands::matrix::Position;
use super::operands::number::Number;
use super::operands::operand::Operand;
use super::operands::panels::{count, panel_layout};
use super::operands::problem::InputTypes;
use super::operands::widen::Widen;
use super::pack::format::{Format, Single};
use super::pack::{PackPadded, pack_padded};
use crate::Tiling;
use choice::Accumulator;
use epilogue::Finish;

/// The functions for one instruction set and one pair of element types, with accumulators of `T`. They may only be
/// called on a CPU that has the instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<T: 'static> {
    pub(super) mr: usize,
    pub(super) nr: usize,
    pub(super) lanes: usize,
    /// The elements of K in a word: a power of two.
    pub(super) word_len: usize,
    /// For a B that is in words.
    pub(super) multiply: MultiplyAndPrefetch<T>,
    pub(super) a: ReadA<T>,
    pub(super) b: ReadB<T>,
    /// Adds the second slice to the first.
    pub(super) add_row: unsafe fn(&mut [T], &[T]),
    pub(super) finish: Finish<T>,
    /// A faster `finish` for [some triangles](epilogue::store_triangle). Complex words have none.
    pub(super) store_triangle: Option<Finish<T>>,
    /// Gives a faster kernel, which is exact only on [small bytes](super::plan::small_bytes).
    pub(super) for_small_bytes: Option<fn(InputTypes) -> Self>,
    /// Gives a kernel that reads bytes in place, for a product with few rows or columns.
    pub(super) for_few_rows: Option<fn(InputTypes) -> Self>,
    pub(super) describe: fn(BlockSizes) -> Tiling,
}

/// The sizes of the cache blocks, in elements: a block of A is MC x KC, and a block of B is KC x NC.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockSizes {
    pub(super) mc: usize,
    pub(super) nc: usize,
    pub(super) kc: usize,
}

/// What depends on the element type of A.
#[derive(Clone, Copy)]
pub(super) struct ReadA<T> {
    /// Whether the elements are words as they are, so that tiles can read A in place.
    pub(super) elements_are_words: bool,
    pub(super) pack_rows: PackPadded<T>,
    pub(super) pack_panels: PackPadded<T>,
    /// The word that packing makes of zeros, if that is not 0. Packing then shifts every element of A by the same
    /// amount, and the driver corrects each column of the result for that.
    pub(super) zero_point: Option<T>,
}

/// What depends on the element type of B.
#[derive(Clone, Copy)]
pub(super) struct ReadB<T> {
    /// Whether the elements are words as they are.
    pub(super) elements_are_words: bool,
    pub(super) pack: PackPadded<T>,
    /// `None` if a word has several elements, which only packing brings together.
    pub(super) in_place: Option<InPlaceReaders<T>>,
}

/// The functions that read B in place, and widen it on the way if it has 16-bit floats or bytes. Complex words
/// have only two of them.
#[derive(Clone, Copy)]
pub(super) struct InPlaceReaders<T> {
    pub(super) multiply: MultiplyStrip<T>,
    pub(super) multiply_and_pack: Option<MultiplyAndPack<T>>,
    pub(super) stream: MultiplyStrip<T>,
    pub(super) dots: Option<MultiplyDots<T>>,
}

impl<T: Accumulator> ReadA<T> {
    #[inline(always)]
    pub(super) fn new<K: Microkernel<Word = T>, F: Format<T>>() -> Self {
        const { assert!(F::WORD_LEN == K::Instruction::WORD_LEN) };
        Self {
            elements_are_words: F::ELEMENTS_ARE_WORDS,
            pack_rows: pack_padded::<SimdOf<K>, T, F, U1>,
            pack_panels: pack_padded::<SimdOf<K>, T, F, K::Rows>,
            zero_point: Some(F::word(|_| Default::default())).filter(|&word| word != T::ZERO),
        }
    }
}

impl<T: Accumulator> ReadB<T> {
    #[inline(always)]
    pub(super) fn only_packed<K: Microkernel<Word = T>, F: Format<T>>() -> Self {
        const { assert!(F::WORD_LEN == K::Instruction::WORD_LEN) };
        Self {
            elements_are_words: F::ELEMENTS_ARE_WORDS,
            pack: pack_padded::<SimdOf<K>, T, F, K::Columns>,
            in_place: None,
        }
    }

    #[inline(always)]
    pub(super) fn packed_or_in_place<K: Microkernel<Word = T>, E: Widen<T> + Load<SimdOf<K>, T>>() -> Self {
        let in_place = InPlaceReaders {
            multiply: cover::multiply::<K, E>,
            multiply_and_pack: Some(cover::multiply_and_pack::<K, E>),
            stream: stream::multiply::<K, E>,
            dots: Some(dots::multiply::<SimdOf<K>, T, E>),
        };
        Self { in_place: Some(in_place), ..Self::only_packed::<K, Single<E>>() }
    }
}

impl<T> Kernel<T> {
    /// The steps for `depth` elements of K, which is the number of words that hold them.
    #[inline(always)]
    pub(super) fn steps(&self, depth: usize) -> usize {
        (depth + self.word_len - 1) >> self.word_len.trailing_zeros()
    }

    #[inline(always)]
    pub(super) fn vector_bytes(&self) -> usize {
        self.lanes * size_of::<T>()
    }

    /// The address of an element of B. For prepacked bytes it must be the first element of a word.
    #[inline]
    pub(super) fn address_in_b(&self, b: &Operand, position: Position) -> *const u8 {
        if b.is_prepacked_bytes() {
            return b.address::<T>(b.rows.offset(self.steps(position.row)) + b.columns.offset(position.column)).cast();
        }
        b.element(position)
    }
}

impl<T: Number> Kernel<T> {
    /// Whether to stream a row-major B even from a cache. That pays for one deep row if a micro-panel is two vectors, as
    /// with AVX2, because a tile of so few accumulators waits for each multiply-add.
    #[inline(always)]
    pub(super) fn prefers_streaming(&self, rows: usize, steps: usize) -> bool {
        const LEAST_STEPS: usize = 8 * stream::STREAMS;
        rows == 1 && steps >= LEAST_STEPS && self.nr == 2 * self.lanes && self.b.elements_are_words && !T::IS_COMPLEX
    }
}

impl<T: Accumulator> Kernel<T> {
    #[inline(always)]
    pub(super) fn new<K: Microkernel<Word = T>>(a: ReadA<T>, b: ReadB<T>) -> Self {
        Self {
            mr: K::MR,
            nr: K::NR,
            lanes: SimdOf::<K>::LANES,
            word_len: K::Instruction::WORD_LEN,
            multiply: cover::multiply_and_prefetch::<K>,
            a,
            b,
            add_row: epilogue::add_row::<SimdOf<K>, T>,
            finish: epilogue::finish::<SimdOf<K>, T>,
            store_triangle: Some(epilogue::store_triangle::<SimdOf<K>, T>),
            for_small_bytes: None,
            for_few_rows: None,
            describe: describe::<K, K::Columns>,
        }
    }

    /// The kernel for an A and a B of the accumulators' own type.
    #[inline(always)]
    pub(super) fn of_words<K: Microkernel<Word = T>>() -> Self
    where
        T: Widen<T>,
    {
        Self::new::<K>(ReadA::new::<K, Single<T>>(), ReadB::packed_or_in_place::<K, T>())
    }
}

/// `Columns` is NR, in the kernel's words.
pub(super) fn describe<K: Microkernel, Columns: Int>(BlockSizes { mc, nc, kc }: BlockSizes) -> Tiling {
    let steps = kc.div_ceil(K::Instruction::WORD_LEN);
    Tiling(vec![
        ("register tile (MR,NR)", format!("({},{})", K::MR, count::<Columns>())),
        ("  (lane,(vector,row))", Atom::<K>::default().c_layout().to_string()),
        ("cache blocks (MC,NC,KC)", format!("({mc},{nc},{kc})")),
        ("packed A (MR,KC,panel)", panel_layout(layout!(type K::Rows), mc, steps).to_string()),
        ("packed B (NR,KC,panel)", panel_layout(layout!(type Columns), nc, steps).to_string()),
    ])
}
