//! The shortcut for a small product of flat matrices, for which planning would take as long as the arithmetic.
//!
//! The whole product is one [`Strip`], with no cache blocks and no threads.

#![allow(unsafe_code)]

use layout_kernel::cpu::{Caches, ThreadScratch};
use layout_kernel::simd::raw::CACHE_LINE;
use layout_types::DynSwizzle;
use layout_types::prelude::*;

use super::Cpu;
use super::driver::scratch::Scratch;
use super::entry_points::Solve;
use super::kernels::Kernel;
use super::microkernel::dots;
use super::microkernel::prefetch::Prefetcher;
use super::microkernel::strip::{PanelsOfB, Strip};
use super::operands::matrix::{Strides, transposed};
use super::operands::number::Number;
use super::pack::source::Source;
use super::plan::budgets::Budgets;
use crate::factors::Factors;
use crate::family::Conjugates;
use crate::product::{Matrix, extents};

/// Up to this many multiply-adds, no better method saves the time that it takes to choose it.
const TINY: usize = 8192;
/// Up to this many multiply-adds, A is read in place even if its columns collide in the caches.
const TOO_SMALL_TO_PACK_A: usize = 32 * TINY;
/// With a K of this many vectors, dot products may be faster than packing a column-major B.
const VECTORS_FOR_DOTS: usize = 8;

/// A view with two flat modes, without its borrow.
pub(crate) struct FlatView<T> {
    origin: *const T,
    layout: Matrix,
}

impl<T> FlatView<T> {
    /// `None` unless the layout has two flat modes, no swizzle and no offset.
    #[inline(always)]
    pub(super) fn new<L: Layout>(origin: *const T, layout: L) -> Option<Self> {
        if L::RANK != 2 || layout.depth() != 1 || layout.swizzle_and_offset() != (DynSwizzle::NONE, 0) {
            return None;
        }
        let layout: Matrix = layout.try_cast().ok()?;
        // With 32-bit addresses, a broadcast can have more elements than a `usize` counts. The general path checks for
        // that.
        if usize::BITS < i64::BITS {
            let mut count = 1_i64;
            layout.for_each_leaf(|_, leaf| count = count.saturating_mul(leaf.extent.max(1)));
            isize::try_from(count).ok()?;
        }
        Some(Self { origin, layout })
    }

    #[inline(always)]
    pub(super) fn cast<U>(self) -> FlatView<U> {
        FlatView { origin: self.origin.cast(), layout: self.layout }
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self { layout: transposed(self.layout), ..self }
    }
}

/// `C = alpha * A * B + beta * C`. It returns false, and does nothing, unless the shapes make a small product.
///
/// It is inlined into the caller, where what is known of the layouts settles most of its tests.
///
/// # Safety
///
/// The three must be views of real or complex floats of this type that are still borrowed, C's exclusively.
#[inline(always)]
pub(super) unsafe fn multiply<T: Solve>(
    cpu: &Cpu,
    a: FlatView<T>,
    b: FlatView<T>,
    c: FlatView<T>,
    factors: Factors<T>,
    conjugates: Conjugates,
) -> bool {
    // Vectors run along the rows of C, so a column-major C is computed as its transpose.
    let (a, b, c, conjugates) = match Strides::of(c.layout) {
        Strides { column: 1, .. } => (a, b, c, conjugates),
        Strides { row: 1, .. } => (b.transposed(), a.transposed(), c.transposed(), conjugates.transposed()),
        _ => return false,
    };
    let [m, k] = extents(a.layout);
    let [b_rows, n] = extents(b.layout);
    let budgets = Budgets::from(cpu.caches);
    let most_of_b = budgets.unblocked_b() / size_of::<T>();
    let multiply_adds = m.saturating_mul(n * b_rows);
    let is_product = k == b_rows && extents(c.layout) == [m, n] && multiply_adds > 0 && factors.alpha != T::ZERO;
    if !is_product || n * k > most_of_b || multiply_adds > budgets.multiply_adds_per_thread() / T::WORK_PER_TERM {
        return false;
    }
    let collides = |stride: i64| stride != 1 && Caches::footprint::<T>(k, stride) > budgets.unpacked_strip_of_a();
    if multiply_adds > TOO_SMALL_TO_PACK_A && collides(Strides::of(a.layout).column) {
        return false;
    }

    let b_strides = Strides::of(b.layout);
    let is_b_in_place = b_strides.column == 1 && (b_strides.row.unsigned_abs() as usize).saturating_mul(k) <= most_of_b;
    let strip = Strip {
        a: a.origin,
        a_layout: a.layout,
        b: PanelsOfB { origin: b.origin.cast(), layout: b.layout },
        c: c.origin.cast_mut(),
        c_layout: c.layout,
        rows: m,
        columns: n,
        steps: k,
        factors,
        conjugates,
    };
    // SAFETY: the caller's promise, and the strip is the three views.
    unsafe {
        // No vector is wider than a cache line, so a row of that many bytes fills one.
        if is_b_in_place && (n * size_of::<T>() >= CACHE_LINE || multiply_adds <= TINY) {
            T::multiply_in_place(cpu, &strip);
            return true;
        }
        T::multiply_if_suited(cpu, &strip, is_b_in_place)
    }
}

/// Multiplies a strip without packing anything.
///
/// # Safety
///
/// See [`Strip`]. The kernel is the CPU's, for an A and a B of this type, and all the columns of B are consecutive.
#[inline(always)]
pub(super) unsafe fn multiply_in_place<T: Number>(kernel: &Kernel<T>, strip: &Strip<T>) {
    let readers = kernel.b.in_place.expect("floats are read in place");
    let streams = kernel.prefers_streaming(strip.rows, strip.steps);
    // SAFETY: the caller's promise.
    unsafe { if streams { (readers.stream)(strip) } else { (readers.multiply)(strip) } }
}

/// The part of [`multiply`] that needs the kernel's sizes: for a B that is narrow, or whose columns are not consecutive.
///
/// # Safety
///
/// See [`Strip`]. The kernel is the CPU's, for an A and a B of this type. B's layout holds for every column, and if
/// `is_b_in_place` the columns are consecutive.
#[inline(always)]
pub(super) unsafe fn multiply_if_suited<T: Number>(kernel: &Kernel<T>, strip: &Strip<T>, is_b_in_place: bool) -> bool {
    let Strip { rows: m, columns: n, steps: k, .. } = *strip;
    let dots = kernel.b.in_place.and_then(|readers| readers.dots);
    let lies_along_k = Strides::of(strip.a_layout).column == 1 && Strides::of(strip.b.layout).row == 1;
    if let Some(dots) = dots.filter(|_| m == 1 && lies_along_k) {
        // SAFETY: the caller's promise, and A and B are consecutive along K.
        unsafe { dots(strip, false) };
        return true;
    }
    // The general path can transpose the product, or take dot products.
    let may_suit_transpose = n < kernel.lanes;
    let may_suit_dots = dots.is_some() && !is_b_in_place && m <= dots::MAX_ROWS && k >= VECTORS_FOR_DOTS * kernel.lanes;
    if (may_suit_transpose || may_suit_dots) && m * n * k > TINY {
        return false;
    }
    if is_b_in_place {
        // SAFETY: the caller's promise.
        unsafe { multiply_in_place(kernel, strip) };
        return true;
    }
    let multiply = kernel.multiply;
    let pack = kernel.b.pack;
    // The last micro-panel adds fewer than NR columns.
    let lengths = [(n + kernel.nr) * k];
    Scratch::with(|scratch| {
        // The general path reports a lack of memory.
        if scratch.buffers.reserve::<T, 1>(lengths).is_err() {
            return false;
        }
        let [buffer] = T::buffers_in(&mut scratch.buffers, lengths);
        // SAFETY: the caller's promise, with B in the micro-panels that it is packed into.
        unsafe {
            let packed = pack(&Source::flat_b(strip.b.origin, k, n, Strides::of(strip.b.layout)), buffer, k);
            multiply(&Strip { b: PanelsOfB::packed(buffer.as_ptr(), packed), ..*strip }, &mut { Prefetcher::IDLE });
        }
        true
    })
}
