//! The shortcut for a product whose B stays close to L1. Planning would take as long as its arithmetic.

#![allow(unsafe_code)]

use layout_kernel::cpu::{Caches, ThreadScratch};
use layout_kernel::simd::CACHE_LINE;
use layout_types::DynSwizzle;
use layout_types::prelude::*;

use super::Cpu;
use super::driver::scratch::Scratch;
use super::microkernel::dots;
use super::microkernel::prefetch::Ahead;
use super::microkernel::strip::{Panels, Strip};
use super::operands::problem::matrix;
use super::pack::Source;
use super::pack::offsets::Offsets;
use super::plan::budgets::Budgets;
use super::sum::Sum;
use crate::product::{Matrix, extents, strides};

/// Below this many multiply-adds, nothing is worth choosing.
const TINY: usize = 8192;

/// The address and the layout of a view with two flat modes.
pub(crate) type Flat<T> = (*const T, Matrix);

#[inline(always)]
pub(super) fn as_flat<T, L: Layout>(view: View<'_, T, L>) -> Option<Flat<T>> {
    let layout = view.layout();
    if L::RANK != 2 || layout.depth() != 1 || layout.swizzle_and_offset() != (DynSwizzle::NONE, 0) {
        return None;
    }
    let matrix: Matrix = layout.try_cast().ok()?;
    // With 32-bit addresses, a broadcast can have more elements than a `usize` counts. The general path checks for that.
    let shape = matrix.shape();
    let count = shape.head().0.max(1).saturating_mul(shape.tail().head().0.max(1));
    isize::try_from(count).is_ok().then_some((view.as_ptr(), matrix))
}

/// `C = alpha * A * B + beta * C`. It returns false, and does nothing, unless the shapes make a small product.
///
/// It is inlined into the caller, where what is known of the layouts settles most of its tests.
///
/// # Safety
///
/// The three must be views that are still borrowed, C's exclusively.
#[inline(always)]
pub(super) unsafe fn multiply<T: Sum>(cpu: &Cpu, [a, b, c]: [Flat<T>; 3], [alpha, beta]: [T; 2]) -> bool {
    let flipped = |(origin, layout): Flat<T>| (origin, layout.select::<Layout!((1, 0))>().cast());
    let [(a, a_layout), (b, b_layout), (c, c_layout)] = match strides(c.1) {
        [_, 1] => [a, b, c],
        [1, _] => [flipped(b), flipped(a), flipped(c)],
        _ => return false,
    };
    let ([m, k], [b_rows, n], [b_down, b_across]) = (extents(a_layout), extents(b_layout), strides(b_layout));
    let (limit, work) = (cpu.caches.in_place() / size_of::<T>(), m.saturating_mul(n * b_rows));
    let is_product = k == b_rows && extents(c_layout) == [m, n] && work > 0 && alpha != T::ZERO;
    if !is_product || n * k > limit || work > cpu.caches.thread_work() {
        return false;
    }
    // An A whose columns collide in the caches is better packed.
    let collides = |step: i64| step != 1 && Caches::footprint::<T>(k, step) > cpu.caches.l2 / 8;
    if collides(strides(a_layout)[1]) && work > 32 * TINY {
        return false;
    }
    let b = Panels { origin: b.cast(), layout: b_layout };
    let strip = Strip { a, a_layout, b, c: c.cast_mut(), c_layout, rows: m, columns: n, depth: k, alpha, beta };
    let is_in_place = b_across == 1 && (b_down.unsigned_abs() as usize).saturating_mul(k) <= limit;
    // SAFETY: the caller's promise, and the strip is the three views.
    unsafe {
        if is_in_place && (n * size_of::<T>() >= CACHE_LINE || work <= TINY) {
            T::multiply_in_place(cpu, &strip);
            return true;
        }
        T::multiply_if_suited(cpu, &strip, is_in_place)
    }
}

/// The rest of [`multiply`]: a B that is narrow, or that must be packed.
///
/// # Safety
///
/// See [`Strip`]. B is flat.
#[inline(always)]
pub(super) unsafe fn multiply_if_suited<T: Sum>(cpu: &Cpu, strip: &Strip<T>, is_in_place: bool) -> bool {
    let (kernel, Strip { rows: m, columns: n, depth: k, .. }) = (T::kernel(cpu, [T::DTYPE; 2], true), *strip);
    // Dot products, or the transpose, suit these better.
    let is_skinny = n < kernel.lanes || !is_in_place && m <= dots::MAX_ROWS && k >= 8 * kernel.lanes;
    if is_skinny && m * n * k > TINY {
        return false;
    }
    if is_in_place {
        // SAFETY: the caller's promise.
        unsafe { T::multiply_in_place(cpu, strip) };
        return true;
    }
    let (multiply, pack, nr, [down, across]) =
        (kernel.multiply, kernel.b.pack, kernel.tile[1], strides(strip.b.layout));
    Scratch::with(|scratch| {
        let lengths = [(n + nr) * k];
        // The general path reports a lack of memory.
        if scratch.buffers.reserve::<T, 1>(lengths).is_err() {
            return false;
        }
        let [buffer] = scratch.buffers.split(lengths);
        let (width, depth) = (Offsets::even(n, across), Offsets::even(k, down));
        // SAFETY: the caller's promise, with B in the panels that it is packed into.
        unsafe {
            pack(&Source { origin: strip.b.origin, swizzle: DynSwizzle::NONE, offset: 0, width, depth }, buffer);
            let b = Panels { origin: buffer.as_ptr().cast(), layout: matrix([k, n], [nr as i64, k as i64]) };
            multiply(&Strip { b, ..*strip }, &mut { Ahead::NONE });
        }
        true
    })
}
