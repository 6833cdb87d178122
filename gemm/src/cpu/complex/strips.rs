//! Complex strips, multiplied by the real microkernel. In BLIS's words this is a virtual microkernel.
//!
//! Each row of A is taken as two real rows, its real parts and its imaginary parts, and B as a real matrix that is twice as
//! wide. Those are the same memory under other layouts. Their real product has `P = re(A) * B` and `Q = im(A) * B`, and
//! `A * B` is `P + iQ`. So no operand is expanded, and the tiles do the four real multiply-adds of a complex one.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use layout_kernel::cpu::CacheLine;
use layout_kernel::simd::raw::{CACHE_LINE, Scalar, Vectors, prefetch};
use layout_types::prelude::*;

use super::vectors::Interleaved;
use super::word::{ComplexWord, Real};
use crate::cpu::microkernel::prefetch::Prefetcher;
use crate::cpu::microkernel::strip::{PanelsOfB, Strip};
use crate::cpu::microkernel::{MAX_HEIGHT, Microkernel, SimdOf, cover};
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::matrix::{Strides, matrix};
use crate::factors::Factors;
use crate::family::Conjugates;

/// The bytes of a row of P or of Q. It is whole micro-panels for every instruction set, and at least two, which a low tile
/// spans.
const ROW_BYTES: usize = 512;

/// The rows of B that are streamed side by side. It is twice as many as for real numbers, since each pass over C also
/// combines P and Q.
const STREAMS: usize = 16;

/// P and Q for one patch of C.
type Buffer = [[[CacheLine; ROW_BYTES / CACHE_LINE]; 2]; MAX_HEIGHT];

/// The buffer as (real column, P or Q, row).
#[inline(always)]
fn buffer_layout<T>() -> impl Layout {
    make_layout((ROW_BYTES / size_of::<T>(), 2, MAX_HEIGHT))
}

/// Cuts a strip into as many columns at a time as the buffer has room for.
#[inline(always)]
fn patches<T: Scalar>(strip: Strip<T>) -> impl Iterator<Item = Strip<T>> {
    let width = ROW_BYTES / size_of::<T>();
    (0..strip.columns).step_by(width).map(
        #[inline(always)]
        move |left| Strip { columns: width.min(strip.columns - left), ..strip.columns_from::<T>(left) },
    )
}

/// Multiplies a strip with any strides, and meanwhile prefetches for later strips.
///
/// # Safety
///
/// See [`Strip`].
pub(super) unsafe fn multiply_and_prefetch<K: Microkernel<Word: Real>>(
    strip: &Strip<ComplexWord<K::Word>>,
    prefetcher: &mut Prefetcher,
) {
    const { assert!(ROW_BYTES.is_multiple_of(K::NR * size_of::<K::Word>()), "a patch is whole micro-panels") };
    let mut buffer = MaybeUninit::<Buffer>::uninit();
    let sums = buffer.as_mut_ptr().cast::<K::Word>();
    for top in (0..strip.rows).step_by(K::MR) {
        for patch in patches(strip.only_rows(top..strip.rows.min(top + K::MR))) {
            if prefetcher.prefetches_c {
                prefetch_c(&patch);
            }
            // SAFETY: the caller's promise. The patches share out the strip, and the buffer has room for one.
            unsafe {
                multiply_parts::<K>(&patch, sums, prefetcher);
                update_c::<SimdOf<K>, K::Word>(&patch, sums);
            }
        }
    }
}

/// [`multiply_and_prefetch`], with nothing to prefetch.
///
/// # Safety
///
/// See [`Strip`].
pub(super) unsafe fn multiply<K: Microkernel<Word: Real>>(strip: &Strip<ComplexWord<K::Word>>) {
    // SAFETY: the caller's promise.
    unsafe { multiply_and_prefetch::<K>(strip, &mut { Prefetcher::IDLE }) }
}

/// [Streams](crate::cpu::microkernel::stream) a row-major B.
///
/// # Safety
///
/// See [`Strip`].
pub(super) unsafe fn stream<K: Microkernel<Word: Real>>(strip: &Strip<ComplexWord<K::Word>>) {
    for steps in Blocks::new(&(0..strip.steps), STREAMS).iter() {
        for patch in patches(strip.only_steps::<ComplexWord<K::Word>>(steps)) {
            prefetch_next_patch_of_b(&patch);
            // SAFETY: the caller's promise, as the patches share out the strip.
            unsafe { multiply::<K>(&patch) }
        }
    }
}

/// No loads of B are in flight while a patch updates C, so the hardware would fall behind.
#[inline(always)]
fn prefetch_next_patch_of_b<T>(Strip { b, steps, .. }: &Strip<T>) {
    for step in 0..*steps {
        let row = b.origin.cast::<T>().wrapping_offset(b.layout.at((step, 0)) as isize);
        for line in 0..ROW_BYTES / CACHE_LINE {
            prefetch(row.wrapping_byte_add(ROW_BYTES + line * CACHE_LINE));
        }
    }
}

#[inline(always)]
fn prefetch_c<T>(patch: &Strip<T>) {
    for row in 0..patch.rows {
        let start = patch.c.wrapping_offset(patch.c_layout.at((row, 0)) as isize);
        // If the row starts within a cache line, the patch to the left has already brought that line.
        for line in 0..(patch.columns * size_of::<T>()).div_ceil(CACHE_LINE) {
            prefetch(start.wrapping_byte_add((line + 1) * CACHE_LINE - 1));
        }
    }
}

/// Computes P and Q.
///
/// # Safety
///
/// See [`Strip`]. `sums` is a [`Buffer`] that has room for the patch.
#[inline(always)]
unsafe fn multiply_parts<K: Microkernel<Word: Real>>(
    patch: &Strip<ComplexWord<K::Word>>,
    sums: *mut K::Word,
    prefetcher: &mut Prefetcher,
) {
    let Strip { rows, steps, .. } = *patch;
    let columns = 2 * patch.columns;
    let buffer = buffer_layout::<K::Word>();
    let a = Strides::of(patch.a_layout);
    let b = Strides::of(patch.b.layout);
    // A stride that is never stepped along may have any value, and twice that may not fit a layout.
    let in_parts = |extent: usize, stride: i64| if extent == 1 { 0 } else { 2 * stride };
    let a_step = in_parts(steps, a.column);
    let mut real = Strip {
        a: patch.a.cast::<K::Word>(),
        a_layout: matrix(rows, steps, Strides { row: in_parts(rows, a.row), column: a_step }),
        b: PanelsOfB { layout: matrix(steps, columns, Strides { row: in_parts(steps, b.row), ..b }), ..patch.b },
        c: sums,
        c_layout: matrix(rows, columns, Strides::row_major(buffer.at((0, 0, 1)))),
        rows,
        columns,
        steps,
        factors: Factors::PLAIN,
        conjugates: Conjugates::NEITHER,
    };
    // SAFETY: the caller's promise. The real strips read the parts of the patch's elements.
    unsafe {
        // The mode (part, row) of A coalesces if its rows are consecutive, as that of the buffer does. One strip then
        // has P and Q. Otherwise the first has P, and the second Q.
        if a.row == 1 || rows == 1 {
            real.rows = 2 * rows;
            real.a_layout = matrix(real.rows, steps, Strides { row: 1, column: a_step });
            real.c_layout = matrix(real.rows, columns, Strides::row_major(buffer.at((0, 1, 0))));
        } else {
            cover::multiply_and_prefetch::<K>(&real, prefetcher);
            real.a = real.a.add(1);
            real.c = real.c.offset(buffer.at((0, 1, 0)) as isize);
        }
        cover::multiply_and_prefetch::<K>(&real, prefetcher);
    }
}

/// `C = alpha * (P + iQ) + beta * C`, with the signs that conjugation gives.
///
/// # Safety
///
/// See [`Strip`]. `sums` is a [`Buffer`] that holds the patch's P and Q.
#[inline(always)]
unsafe fn update_c<S: Vectors<T>, T: Real>(patch: &Strip<ComplexWord<T>>, sums: *const T) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable_with(
        patch,
        sums,
        (),
        #[inline(always)]
        move |patch, sums, ()| {
            let Strip { c, c_layout, rows, columns, factors, conjugates, .. } = *patch;
            let update = Update::new(simd, factors, conjugates);
            let buffer = buffer_layout::<T>();
            let parts = 2 * columns;
            let whole_vectors = parts - parts % S::LANES;
            for row in 0..rows {
                let [p, q] = [0, 1].map(|part| sums.wrapping_offset(buffer.at((0, part, row)) as isize));
                // SAFETY: the caller's promise, and no access passes the patch's columns.
                unsafe {
                    let c = c.offset(c_layout.at((row, 0)) as isize).cast::<T>();
                    let mut done = 0;
                    while done < whole_vectors {
                        update.apply(p.add(done), q.add(done), c.add(done), None);
                        done += S::LANES;
                    }
                    if done < parts {
                        update.apply(p.add(done), q.add(done), c.add(done), Some(parts - done));
                    }
                }
            }
        },
    );
}

/// What [`update_c`] does to each vector.
struct Update<S: Vectors<T>, T: Real> {
    simd: S,
    factors: Factors<ComplexWord<T>>,
    /// The sign of each lane of P.
    signs_of_p: S::Vector,
    /// The sign of each lane of Q, once its parts are swapped.
    signs_of_q: S::Vector,
}

impl<S: Vectors<T>, T: Real> Update<S, T> {
    #[inline(always)]
    fn new(simd: S, factors: Factors<ComplexWord<T>>, Conjugates { a, b }: Conjugates) -> Self {
        let sign = |is_negative: bool| if is_negative { -T::ONE } else { T::ONE };
        // Conjugating A negates Q, and conjugating B negates the imaginary parts of P and of Q.
        let signs_of_p = Interleaved(simd).splat(ComplexWord { re: T::ONE, im: sign(b) });
        let signs_of_q = Interleaved(simd).splat(ComplexWord { re: sign(a == b), im: sign(a) });
        Self { simd, factors, signs_of_p, signs_of_q }
    }

    /// Updates one vector of C, or only `partial` real lanes. The spare lanes are then NaN, which raises no flag.
    ///
    /// # Safety
    ///
    /// Each pointer has those lanes.
    #[inline(always)]
    unsafe fn apply(&self, p: *const T, q: *const T, c: *mut T, partial: Option<usize>) {
        let Self { simd, factors, signs_of_p, signs_of_q } = *self;
        let Factors { alpha, beta } = factors;
        let complex = Interleaved(simd);
        // SAFETY: the caller's promise.
        unsafe {
            let zeros = if let Some(lanes) = partial { simd.padded_zeros(lanes) } else { simd.splat(T::ZERO) };
            let mut value = simd.mul_add(signs_of_p, load(simd, p, partial), zeros);
            value = simd.mul_add(signs_of_q, complex.swap_parts(load(simd, q, partial)), value);
            value = if alpha.is_real() {
                simd.mul(simd.splat(alpha.re), value)
            } else {
                factors.times_alpha(complex, value)
            };
            if factors.reads_c() {
                value = complex.scale_and_add(beta, load(simd, c, partial), value);
            }
            if let Some(lanes) = partial { simd.store_first(c, lanes, value) } else { simd.store(c, value) }
        }
    }
}

/// A vector, or only `partial` lanes with padding.
///
/// # Safety
///
/// `from` has those lanes.
#[inline(always)]
unsafe fn load<S: Vectors<T>, T: Scalar>(simd: S, from: *const T, partial: Option<usize>) -> S::Vector {
    // SAFETY: the caller's promise.
    unsafe { if let Some(lanes) = partial { simd.load_padded(from, lanes) } else { simd.load(from) } }
}
