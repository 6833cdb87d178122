//! Streaming: for so few rows of A that reading a row-major B is all of the work.
//!
//! A tile would go down a micro-panel, through all of K. Streaming goes along a few rows of B from end to end, which
//! the hardware can prefetch, and adds their product to C.

#![allow(unsafe_code)]

use layout_kernel::simd::raw::{Scalar, Vectors, opaque_pointer};
use layout_types::prelude::*;

use super::load::Load;
use super::strip::Strip;
use super::{Microkernel, SimdOf, cover};
use crate::cpu::operands::blocks::Blocks;

/// The rows of B that are read side by side. The hardware prefetches more of them less well, and fewer take more passes
/// over C.
pub(crate) const STREAMS: usize = 8;

/// Multiplies a strip of up to MR rows by a row-major B, [`STREAMS`] steps at a time.
///
/// # Safety
///
/// See [`cover::multiply`]. B's layout holds for every column, and its columns are consecutive.
pub(crate) unsafe fn multiply<K: Microkernel, B: Load<SimdOf<K>, K::Word>>(strip: &Strip<K::Word>) {
    let grouped_steps = strip.steps - strip.steps % STREAMS;
    // SAFETY: the caller's promise, as the parts share out the strip.
    unsafe {
        if strip.rows > 1 || grouped_steps == 0 {
            let groups = Blocks::new(&(0..strip.steps), STREAMS);
            return groups.iter().for_each(|steps| cover::multiply::<K, B>(&strip.only_steps::<B>(steps)));
        }
        one_row::<SimdOf<K>, K::Word, B>(&strip.only_steps::<B>(0..grouped_steps));
        if grouped_steps < strip.steps {
            cover::multiply::<K, B>(&strip.only_steps::<B>(grouped_steps..strip.steps));
        }
    }
}

/// Multiplies one row of A, whose elements stay in registers. It rounds as a tile does.
///
/// # Safety
///
/// See [`multiply`]. The steps are a multiple of [`STREAMS`], and the columns are whole vectors unless `B` is `T`.
#[inline(always)]
unsafe fn one_row<S: Vectors<T>, T: Scalar, B: Load<S, T>>(strip: &Strip<T>) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable(
        #[inline(always)]
        // SAFETY: the caller's promise covers each element that is addressed here.
        || unsafe {
            let ragged = if size_of::<B>() == size_of::<T>() { strip.columns % S::LANES } else { 0 };
            let whole = strip.columns - ragged;
            // The ragged end of C stays in a register, because a load cannot take it from a masked store.
            let mut end_of_c = simd.splat(T::ZERO);
            if ragged > 0 && strip.factors.reads_c() {
                end_of_c = simd.load_padded(strip.c.add(whole), ragged);
            }
            for first in (0..strip.steps / STREAMS).map(|group| group * STREAMS) {
                let Strip { a, a_layout, b, c, factors, .. } = strip.only_steps::<B>(first..first + STREAMS);
                let mut a_row = [simd.splat(T::ZERO); STREAMS];
                let mut b_rows = [b.origin.cast::<B>(); STREAMS];
                for step in 0..STREAMS {
                    a_row[step] = simd.splat(*a.offset(a_layout.at((0, step)) as isize));
                    b_rows[step] = opaque_pointer(b_rows[step].wrapping_offset(b.layout.at((step, 0)) as isize));
                }
                for column in (0..whole / S::LANES).map(|vector| vector * S::LANES) {
                    let mut accumulator = simd.splat(T::ZERO);
                    for step in 0..STREAMS {
                        accumulator = simd.mul_add(a_row[step], B::load(simd, b_rows[step].add(column)), accumulator);
                    }
                    let result = factors.update(
                        simd,
                        accumulator,
                        #[inline(always)]
                        || simd.load(c.add(column)),
                    );
                    simd.store(c.add(column), result);
                }
                if ragged > 0 {
                    let mut accumulator = simd.padded_zeros(ragged);
                    for step in 0..STREAMS {
                        let b = simd.load_padded(b_rows[step].add(whole).cast(), ragged);
                        accumulator = simd.mul_add(a_row[step], b, accumulator);
                    }
                    end_of_c = factors.update(simd, accumulator, || end_of_c);
                }
            }
            if ragged > 0 {
                simd.store_first(strip.c.add(whole), ragged, end_of_c);
            }
        },
    );
}
