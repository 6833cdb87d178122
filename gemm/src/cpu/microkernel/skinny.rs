//! Products of so few rows of A that reading B is all of the work. They read it once, along a few of its rows at a time.

#![allow(unsafe_code)]

use layout_kernel::simd::{Scalar, Vectors, hidden};
use layout_types::prelude::*;

use super::load::Load;
use super::strip::{Strip, multiply_cached};
use super::tile::{Microkernel, SimdOf};
use crate::cpu::operands::blocks::Blocks;

/// The lines of B that are read side by side. Hardware prefetches more of them less well, and fewer cost passes over C.
pub(crate) const STREAMS: usize = 8;

/// Multiplies a strip of up to MR rows by a flat B, [`STREAMS`] of its rows at a time.
///
/// # Safety
///
/// See [`Strip`].
pub(crate) unsafe fn stream<K: Microkernel, B: Load<SimdOf<K>, K::Sum>>(strip: &Strip<K::Sum>) {
    let (mut part, whole) = (*strip, strip.columns - strip.columns % K::NR);
    // SAFETY: the caller's promise, as the parts share out the strip.
    unsafe {
        if strip.rows > 1 || whole == 0 {
            return Blocks::new(&(0..strip.depth), STREAMS)
                .iter()
                .for_each(|steps| multiply_cached::<K, B>(&strip.steps::<B>(steps)));
        }
        let done = strip.depth - strip.depth % STREAMS;
        part.columns = whole;
        one_row::<SimdOf<K>, K::Sum, B>(&part.steps::<B>(0..done));
        if done < strip.depth {
            multiply_cached::<K, B>(&part.steps::<B>(done..strip.depth));
        }
        if whole < strip.columns {
            stream::<K, B>(&strip.columns_from::<B>(whole));
        }
    }
}

/// One row of whole vectors, and a multiple of [`STREAMS`] steps. It rounds as a tile does, but keeps A in registers.
#[inline(always)]
unsafe fn one_row<S: Vectors<T>, T: Scalar, B: Load<S, T>>(strip: &Strip<T>) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable(
        #[inline(always)]
        // SAFETY: the caller's promise covers each element that is addressed here.
        || unsafe {
            for first in (0..strip.depth / STREAMS).map(|group| group * STREAMS) {
                let Strip { a, a_layout, b, c, columns, alpha, beta, .. } = strip.steps::<B>(first..first + STREAMS);
                let (mut factors, mut lines) = ([simd.splat(T::ZERO); STREAMS], [b.origin.cast::<B>(); STREAMS]);
                for step in 0..STREAMS {
                    factors[step] = simd.splat(*a.offset(a_layout.at((0, step)) as isize));
                    lines[step] = hidden(lines[step].wrapping_offset(b.layout.at((step, 0)) as isize));
                }
                for column in (0..columns / S::LANES).map(|vector| vector * S::LANES) {
                    let mut sum = simd.splat(T::ZERO);
                    for step in 0..STREAMS {
                        sum = simd.mul_add(factors[step], B::load(simd, lines[step].add(column)), sum);
                    }
                    sum = if alpha == T::ONE { sum } else { simd.mul(simd.splat(alpha), sum) };
                    sum = if beta == T::ZERO {
                        sum
                    } else {
                        simd.mul_add(simd.splat(beta), simd.load(c.add(column)), sum)
                    };
                    simd.store(c.add(column), sum);
                }
            }
        },
    );
}
