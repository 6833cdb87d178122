//! Covering a strip with register tiles.
//!
//! BLIS computes an edge with its full tile, into a buffer. Here there is a tile for each height and each width in
//! vectors that an edge can leave, so nothing is computed only to be thrown away.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use layout_kernel::simd::raw::{Simd, Vectors};
use layout_types::prelude::*;
use layout_types::typenum::{U1, U2, U3, U4, U5, U6};

use super::load::Load;
use super::pattern::{AccessPattern, AnyStrides, BothPacked, PackingB, Prefetching, RowMajorA, RowMajorAPackedB};
use super::prefetch::Prefetcher;
use super::strip::Strip;
use super::tile::{is_main_tile, multiply_tiles};
use super::{ACCUMULATORS_IN_FLIGHT, FullWidth, MAX_HEIGHT, MAX_WIDTH, Microkernel, SimdOf, is_word};
use crate::cpu::operands::matrix::Strides;
use crate::cpu::operands::panels::{count, index_stride, step_stride};

/// An instance of [`multiply`], or a function with the same needs.
pub(crate) type MultiplyStrip<T> = unsafe fn(&Strip<T>);
/// An instance of [`multiply_and_prefetch`].
pub(crate) type MultiplyAndPrefetch<T> = unsafe fn(&Strip<T>, &mut Prefetcher);
/// An instance of [`multiply_and_pack`].
pub(crate) type MultiplyAndPack<T> = unsafe fn(&Strip<T>, *mut T, &mut Prefetcher);

/// Multiplies a strip with any strides. B's elements have the type `B`.
///
/// # Safety
///
/// See [`Strip`]. Unless `B` is the kernel's word, the columns are whole micro-panels.
pub(crate) unsafe fn multiply<K: Microkernel, B: Load<SimdOf<K>, K::Word>>(strip: &Strip<K::Word>) {
    let Strip { rows, columns, .. } = *strip;
    // For the smallest products, the arithmetic of `cover` would be a large part of the time. So a single micro-panel
    // goes straight to its tiles, if it takes one or two of the same height.
    let height = if rows <= K::MR { rows } else { rows / 2 };
    // SAFETY: the caller's promise. The rows are whole tiles of `height`, and those are no larger than MR x NR.
    unsafe {
        if columns <= K::NR && (rows <= K::MR || rows == 2 * height && height <= K::MR) {
            Tiles::<K, B>::get(height, (columns - 1) / SimdOf::<K>::LANES + 1)(strip, 0..rows, 0..columns)
        } else {
            cover_all::<K, B>(strip)
        }
    }
}

/// The rest of [`multiply`], in a function of its own so that the smallest products do not pay for its registers.
#[inline(never)]
unsafe fn cover_all<K: Microkernel, B: Load<SimdOf<K>, K::Word>>(strip: &Strip<K::Word>) {
    // SAFETY: the caller's promise.
    unsafe { cover::<K, B>(strip, 0..strip.rows, 0..strip.columns) }
}

/// Multiplies a strip whose B is in words, and meanwhile prefetches for later strips. It is fastest on packed operands.
///
/// # Safety
///
/// See [`Strip`].
pub(crate) unsafe fn multiply_and_prefetch<K: Microkernel>(strip: &Strip<K::Word>, prefetcher: &mut Prefetcher) {
    let a_strides = Strides::of(strip.a_layout);
    let is_b_packed = Strides::of(strip.b.layout).row == const { step_stride::<K::Columns>() };
    let packed_a = const { Strides { row: index_stride::<K::Rows>(), column: step_stride::<K::Rows>() } };
    let are_both_packed = is_b_packed && a_strides == packed_a;
    // Only unrolled tiles prefetch, and the compiler spills the accumulators of those unless they can be pinned.
    if const { !SimdOf::<K>::PINS } || prefetcher.is_idle() && !are_both_packed {
        // SAFETY: the caller's promise.
        return unsafe { multiply::<K, K::Word>(strip) };
    }

    // Whole tiles cover these rows and columns, and leave a right edge and a bottom edge.
    let rows = 0..strip.rows - strip.rows % K::MR;
    let columns = 0..strip.columns - strip.columns % K::NR;
    let right = columns.end..strip.columns;
    let bottom = rows.end..strip.rows;
    let mut part = PrefetchingTiles::<K> { strip, prefetcher };
    // SAFETY: the caller's promise. The three parts share out the strip, and each gets tiles of its own size.
    unsafe {
        if !rows.is_empty() && !columns.is_empty() {
            if are_both_packed {
                part.multiply::<K::Rows, FullWidth<K>>(&rows, &columns, BothPacked);
            } else if is_b_packed && a_strides.column == 1 {
                part.multiply::<K::Rows, FullWidth<K>>(&rows, &columns, RowMajorAPackedB);
            } else {
                part.multiply::<K::Rows, FullWidth<K>>(&rows, &columns, AnyStrides);
            }
        }
        // The smallest tiles are over too soon to prefetch much, so they are left to `cover`.
        match right.len().div_ceil(SimdOf::<K>::LANES) {
            width if width == 0 || rows.is_empty() => {}
            1 => cover::<K, K::Word>(strip, rows, right.clone()),
            2 => part.multiply::<K::Rows, U2>(&rows, &right, AnyStrides),
            3 => part.multiply::<K::Rows, U3>(&rows, &right, AnyStrides),
            _ => part.multiply::<K::Rows, U4>(&rows, &right, AnyStrides),
        }
        match bottom.len() {
            0 => {}
            4 if right.is_empty() => part.multiply::<U4, FullWidth<K>>(&bottom, &columns, AnyStrides),
            5 if right.is_empty() => part.multiply::<U5, FullWidth<K>>(&bottom, &columns, AnyStrides),
            _ => cover::<K, K::Word>(strip, bottom, 0..strip.columns),
        }
    }
}

/// The arguments that all the prefetching tiles of a strip share.
struct PrefetchingTiles<'a, K: Microkernel> {
    strip: &'a Strip<K::Word>,
    prefetcher: &'a mut Prefetcher,
}

impl<K: Microkernel> PrefetchingTiles<'_, K> {
    /// [`multiply_tiles`], with its needs. A tile that is larger than MR x NR is never asked for, and is not compiled.
    #[inline(always)]
    unsafe fn multiply<Height: Int, Width: Int>(
        &mut self,
        rows: &Range<usize>,
        columns: &Range<usize>,
        pattern: impl AccessPattern<K>,
    ) {
        if const { count::<Height>() <= K::MR && count::<Width>() <= count::<FullWidth<K>>() } {
            let pattern = Prefetching { pattern, prefetcher: self.prefetcher };
            // SAFETY: the caller's promise.
            unsafe {
                multiply_tiles::<K, K::Word, Height, Width, U1, _>(self.strip, rows.clone(), columns.clone(), pattern)
            }
        }
    }
}

/// Multiplies MR rows by whole micro-panels of a B that is in place, and packs those into `packed` on the way. That is
/// nearly free: the loads are needed anyway, and the stores hide behind the arithmetic.
///
/// # Safety
///
/// See [`Strip`]. It has MR rows and whole micro-panels, and `packed` has room for those.
pub(crate) unsafe fn multiply_and_pack<K: Microkernel, B: Load<SimdOf<K>, K::Word>>(
    strip: &Strip<K::Word>,
    packed: *mut K::Word,
    prefetcher: &mut Prefetcher,
) {
    // The packed format is compact, so one pointer runs through all steps of all micro-panels.
    let pattern = Prefetching { pattern: PackingB { next_step: packed }, prefetcher };
    // SAFETY: the caller's promise.
    unsafe { multiply_tiles::<K, B, K::Rows, FullWidth<K>, U1, _>(strip, 0..K::MR, 0..strip.columns, pattern) }
}

/// Covers some rows and columns of a strip with tiles for any strides: first those of MR rows, then one or two bands of
/// lower ones.
///
/// # Safety
///
/// See [`multiply`]. Neither range is empty, and the columns start on a micro-panel.
#[inline(always)]
unsafe fn cover<K: Microkernel, B: Load<SimdOf<K>, K::Word>>(
    strip: &Strip<K::Word>,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let column_count = columns.end - columns.start;
    let full_width = count::<FullWidth<K>>();
    let last_width = (column_count - 1) % K::NR / SimdOf::<K>::LANES + 1;
    // A last micro-panel with fewer vectors than the others needs a tile of its own.
    let edge = if last_width == full_width { columns.end } else { columns.end - column_count % K::NR };

    let mut height = K::MR;
    let mut band = rows.start..rows.start + rows_in_tall_tiles::<K>(rows.end - rows.start, column_count);
    loop {
        // SAFETY: the caller's promise. The bands share out the rows, and each is whole tiles of `height`, at most MR.
        unsafe {
            if !band.is_empty() && columns.start < edge {
                Tiles::<K, B>::get(height, full_width)(strip, band.clone(), columns.start..edge);
            }
            if !band.is_empty() && edge < columns.end {
                Tiles::<K, B>::get(height, last_width)(strip, band.clone(), edge..columns.end);
            }
        }
        let rows_left = rows.end - band.end;
        if rows_left == 0 {
            return;
        }
        height = if rows_left > K::MR { rows_left.div_ceil(2) } else { rows_left };
        band = band.end..if rows_left == 2 * height { rows.end } else { band.end + height };
    }
}

/// How many of `rows` go to tiles of MR rows. If the remainder would have too few accumulators to keep the multipliers
/// busy, MR more rows are left over, and [`cover`] gives those to two tiles of about equal height.
#[inline(always)]
fn rows_in_tall_tiles<K: Microkernel>(rows: usize, columns: usize) -> usize {
    let remainder = rows % K::MR;
    let vectors = columns.div_ceil(SimdOf::<K>::LANES).min(count::<FullWidth<K>>() * panels_per_tile::<K>(remainder));
    let is_too_few = remainder > 0 && remainder + 1 < K::MR && remainder * vectors < ACCUMULATORS_IN_FLIGHT;
    if is_too_few && rows > K::MR { rows - remainder - K::MR } else { rows - remainder }
}

/// How many micro-panels a tile of this height spans, to have enough accumulators to keep the multipliers busy.
const fn panels_per_tile<K: Microkernel>(height: usize) -> usize {
    match height * count::<FullWidth<K>>() {
        accumulators if 4 * accumulators <= ACCUMULATORS_IN_FLIGHT => 4,
        accumulators if 2 * accumulators <= ACCUMULATORS_IN_FLIGHT => 2,
        _ => 1,
    }
}

/// Multiplies some rows and columns of a strip with tiles of one size. It has the needs of [`multiply_tiles`].
type MultiplyTiles<T> = unsafe fn(&Strip<T>, Range<usize>, Range<usize>);

/// The tiles of every size for a microkernel and a type of B's elements.
struct Tiles<K, B>(PhantomData<(K, B)>);

impl<K: Microkernel, B: Load<SimdOf<K>, K::Word>> Tiles<K, B> {
    /// By height, and by width in vectors. Only the entries that are `Some` are compiled.
    const TABLE: &[[Option<MultiplyTiles<K::Word>>; MAX_WIDTH]; MAX_HEIGHT] = {
        let width = count::<FullWidth<K>>();
        assert!(K::MR <= MAX_HEIGHT && 2 <= width && width <= MAX_WIDTH, "a tile has up to 6 rows of 2 to 4 vectors");
        &[
            Self::row::<U1>(),
            Self::row::<U2>(),
            Self::row::<U3>(),
            Self::row::<U4>(),
            Self::row::<U5>(),
            Self::row::<U6>(),
        ]
    };

    /// # Safety
    ///
    /// `height` is from 1 to MR, and `width` from 1 to NR in vectors. Unless `B` is the kernel's word, `width` is NR.
    #[inline(always)]
    unsafe fn get(height: usize, width: usize) -> MultiplyTiles<K::Word> {
        // SAFETY: `entry` gives a function for each of those sizes.
        unsafe { Self::TABLE.get_unchecked(height - 1).get_unchecked(width - 1).unwrap_unchecked() }
    }

    const fn row<Height: Int>() -> [Option<MultiplyTiles<K::Word>>; MAX_WIDTH] {
        [
            Self::entry::<Height, U1>(),
            Self::entry::<Height, U2>(),
            Self::entry::<Height, U3>(),
            Self::entry::<Height, U4>(),
        ]
    }

    const fn entry<Height: Int, Width: Int>() -> Option<MultiplyTiles<K::Word>> {
        let height = count::<Height>();
        let width = count::<Width>();
        let full_width = count::<FullWidth<K>>();
        if height > K::MR || width > full_width || (width < full_width && !is_word::<K, B>()) {
            return None;
        }
        Some(match panels_per_tile::<K>(height) {
            4 if width == full_width => across_panels::<K, B, Height, U4>,
            2 if width == full_width => across_panels::<K, B, Height, U2>,
            _ => within_panels::<K, B, Height, Width>,
        })
    }
}

/// A [`MultiplyTiles`] whose tiles each lie in one micro-panel.
#[inline(always)]
unsafe fn within_panels<K: Microkernel, B: Load<SimdOf<K>, K::Word>, Height: Int, Width: Int>(
    strip: &Strip<K::Word>,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        // Joined to the run-time test, the constant test would not keep the tile from being compiled.
        #[allow(clippy::collapsible_if)]
        if const { SimdOf::<K>::PINS && is_main_tile::<K, B, Height, Width>() } {
            if Strides::of(strip.a_layout).column == 1 {
                return multiply_tiles::<K, B, Height, Width, U1, _>(strip, rows, columns, RowMajorA);
            }
        }
        multiply_tiles::<K, B, Height, Width, U1, _>(strip, rows, columns, AnyStrides)
    }
}

/// A [`MultiplyTiles`] for low tiles, which span `Panels` micro-panels while there are so many.
unsafe fn across_panels<K: Microkernel, B: Load<SimdOf<K>, K::Word>, Height: Int, Panels: Int>(
    strip: &Strip<K::Word>,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let edge = columns.end - (columns.end - columns.start) % (count::<Panels>() * K::NR);
    // SAFETY: the caller's promise, as the two kinds of tile share out the columns.
    unsafe {
        if columns.start < edge {
            multiply_tiles::<K, B, Height, FullWidth<K>, Panels, _>(
                strip,
                rows.clone(),
                columns.start..edge,
                AnyStrides,
            );
        }
        if edge < columns.end {
            within_panels::<K, B, Height, FullWidth<K>>(strip, rows, edge..columns.end);
        }
    }
}
