//! Dot products: for a few rows of A and a column-major B, which is read in place.
//!
//! Here a vector runs along K, and not along N as in the microkernel. So each element of C has a whole vector as its
//! accumulator, whose lanes are added at the end.

#![allow(unsafe_code)]

use layout_kernel::simd::raw::{CACHE_LINE, MAX_LANES, Scalar, Vectors, opaque_pointer, prefetch};
use layout_types::prelude::*;
use layout_types::results::MakeLayout;
use layout_types::typenum::{U1, U2, U3, U4, U8};

use super::load::Load;
use super::strip::Strip;
use crate::cpu::operands::panels::count;

/// With more rows than this, the microkernel is faster, however B must be packed.
pub(crate) const MAX_ROWS: usize = 20;
/// How far ahead in its own columns a tile prefetches B, in bytes.
const PREFETCH_DISTANCE: isize = 512;
/// The columns of a tile that has several rows.
type Columns = U4;
/// Those of a tile of one row, which so has enough accumulators to keep the multipliers busy.
type ColumnsOfOneRow = U8;
const PAGE: usize = 4096;
/// The bytes of a column from which a tile of one row takes columns that are far apart. With fewer, storing its totals
/// one by one would cost more than that gains.
const LEAST_BYTES_TO_SPREAD: usize = 4 * CACHE_LINE;

/// An instance of [`multiply`].
pub(crate) type MultiplyDots<T> = unsafe fn(&Strip<T>, bool);

/// What a tile prefetches for each of its columns of B.
#[derive(Clone, Copy)]
struct Prefetch {
    /// The bytes from the start of the column to the next address to prefetch.
    offset: isize,
    /// What `offset` gains for each vector of K.
    stride: isize,
}

/// Where a tile lies within its strip.
#[derive(Clone, Copy)]
struct Place {
    top: usize,
    left: usize,
    /// From one of the tile's columns to the next.
    spacing: usize,
    /// Whether all the tile's columns lie in the strip. If not, the spacing is 1.
    is_whole: bool,
}

/// Multiplies a strip by dot products. B's elements have the type `B`.
///
/// # Safety
///
/// See [`Strip`]. A and B are both consecutive along K, and B's layout holds for every column.
pub(crate) unsafe fn multiply<S: Vectors<T>, T: Scalar, B: Load<S, T>>(strip: &Strip<T>, prefetches_b: bool) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    let Strip { rows, columns, .. } = *strip;
    if rows == 1 {
        // SAFETY: the caller's promise.
        return unsafe { one_row::<S, T, B>(simd, strip, prefetches_b) };
    }
    // A tile is as tall as there are registers for, unless that would leave a single row for the last tile.
    let tallest = if const { has_avx512_registers::<S, T>() } { 4 } else { 3 };
    let height_at = |top: usize| if rows - top == tallest + 1 { tallest - 1 } else { tallest.min(rows - top) };

    // Four columns are too few streams for the hardware's prefetcher. If several tiles read the same four, they have
    // time to prefetch the next four between them.
    let passes = rows.div_ceil(tallest);
    let width = count::<Columns>();
    let next_columns = (strip.b.layout.at((0, width)) as isize).wrapping_mul(size_of::<B>() as isize);
    // The hardware follows only one stream in a page, so it cannot prefetch columns that share pages.
    let has_short_columns = strip.steps * size_of::<B>() < PAGE;
    let first_prefetch = Prefetch {
        offset: if passes == 1 && !has_short_columns { PREFETCH_DISTANCE } else { next_columns },
        stride: (S::LANES * size_of::<B>()).div_ceil(passes) as isize,
    };
    simd.enable(
        #[inline(always)]
        // SAFETY: the caller's promise, as the tiles share out the strip.
        || unsafe {
            let mut left = 0;
            while left < columns {
                let mut prefetch = prefetches_b.then_some(first_prefetch);
                let mut top = 0;
                while top < rows {
                    let place = Place { top, left, spacing: 1, is_whole: false };
                    let height = height_at(top);
                    match height {
                        2 => tile::<S, T, B, U2, Columns>(simd, strip, place, &mut prefetch),
                        3 => tile::<S, T, B, U3, Columns>(simd, strip, place, &mut prefetch),
                        _ => {
                            if const { has_avx512_registers::<S, T>() } {
                                tile::<S, T, B, U4, Columns>(simd, strip, place, &mut prefetch)
                            } else {
                                unreachable!()
                            }
                        }
                    }
                    top += height;
                }
                left += width;
            }
        },
    );
}

/// [`multiply`] for one row, which is a matrix times a vector.
///
/// The columns are divided into as many bands as a tile has columns, and each tile takes one from each band. A compact B
/// is then read as a few long streams, which the hardware prefetches well.
#[inline(always)]
unsafe fn one_row<S: Vectors<T>, T: Scalar, B: Load<S, T>>(simd: S, strip: &Strip<T>, prefetches_b: bool) {
    simd.enable(
        #[inline(always)]
        || {
            // A copy, which no store to C can change.
            let strip = &{ *strip };
            let width = count::<ColumnsOfOneRow>();
            let tiles = strip.columns / width;
            let column_bytes = strip.steps * size_of::<B>();
            let is_spread = column_bytes >= LEAST_BYTES_TO_SPREAD;
            // (column of a tile, tile)
            let (spacing, advance) = if is_spread { (tiles, 1) } else { (1, width) };
            let columns = layout!(({width}, {tiles}):({spacing}, {advance}));

            let next_tile = (strip.b.layout.at((0, advance)) as isize).wrapping_mul(size_of::<B>() as isize);
            let has_long_streams = column_bytes >= PAGE || is_spread && next_tile == column_bytes as isize;
            let prefetch = Prefetch { offset: next_tile, stride: (S::LANES * size_of::<B>()) as isize };
            let prefetch = (prefetches_b && !has_long_streams).then_some(prefetch);
            // SAFETY: the caller's promise, as the tiles share out the strip.
            unsafe {
                for number in 0..tiles {
                    let place = Place { top: 0, left: columns.at((0, number)) as usize, spacing, is_whole: true };
                    tile::<S, T, B, U1, ColumnsOfOneRow>(simd, strip, place, &mut { prefetch });
                }
                let mut left = columns.size();
                while left < strip.columns {
                    let place = Place { top: 0, left, spacing: 1, is_whole: false };
                    tile::<S, T, B, U1, Columns>(simd, strip, place, &mut None);
                    left += count::<Columns>();
                }
            }
        },
    );
}

/// Whether the vectors are those of AVX-512, which has 32 registers.
const fn has_avx512_registers<S: Vectors<T>, T: Scalar>() -> bool {
    size_of::<S::Vector>() == CACHE_LINE
}

/// One value for each row or for each column of a tile.
type Each<T, Count> = Fragment<T, MakeLayout<Count>>;
/// (column, row).
type Accumulators<Vector, Height, Width> = Fragment<Vector, MakeLayout<(Width, Height)>>;

/// Computes `Height` by `Width` dot products. Past the strip's right edge, the last column is
/// computed again and not stored.
///
/// # Safety
///
/// See [`multiply`]. The tile's rows and its first column lie in the strip.
#[inline(always)]
unsafe fn tile<S: Vectors<T>, T: Scalar, B: Load<S, T>, Height: Int, Width: Int>(
    simd: S,
    strip: &Strip<T>,
    place: Place,
    next_prefetch: &mut Option<Prefetch>,
) {
    let strip = *strip;
    let Strip { a, a_layout, b, columns, steps, .. } = strip;
    let width = count::<Width>();
    let mut b_columns = Each::<_, Width>::filled(b.origin.cast::<B>());
    for column in 0..width {
        let index = place.left + column * place.spacing;
        let offset = b.layout.at((0, if place.is_whole { index } else { index.min(columns - 1) }));
        b_columns[column] = b_columns[column].wrapping_offset(offset as isize);
    }
    let mut a_rows = Each::<_, Height>::filled(a);
    for row in 0..count::<Height>() {
        a_rows[row] = opaque_pointer(a.wrapping_offset(a_layout.at((place.top + row, 0)) as isize));
    }

    let mut accumulators = Accumulators::<_, Height, Width>::filled(simd.splat(T::ZERO));
    let whole_vectors = steps - steps % S::LANES;
    let mut step = 0;
    // SAFETY: the caller's promise, and no load passes `steps`.
    unsafe {
        if let Some(next) = next_prefetch {
            while step < whole_vectors {
                accumulate::<S, T, B, Height, Width>(simd, &mut accumulators, &a_rows, &b_columns, step, None);
                (0..width).for_each(|column| prefetch(b_columns[column].wrapping_byte_offset(next.offset)));
                next.offset = next.offset.wrapping_add(next.stride);
                step += S::LANES;
            }
        }
        while step < whole_vectors {
            accumulate::<S, T, B, Height, Width>(simd, &mut accumulators, &a_rows, &b_columns, step, None);
            step += S::LANES;
        }
        if step < steps {
            accumulate::<S, T, B, Height, Width>(
                simd,
                &mut accumulators,
                &a_rows,
                &b_columns,
                step,
                Some(steps - step),
            );
        }
        update_c::<S, T, Height, Width>(simd, &strip, place, &accumulators);
    }
}

/// Accumulates a vector's worth of steps from `step` on, or only `partial` steps, which is fewer.
///
/// # Safety
///
/// Each row and each column has those steps.
#[inline(always)]
unsafe fn accumulate<S: Vectors<T>, T: Scalar, B: Load<S, T>, Height: Int, Width: Int>(
    simd: S,
    accumulators: &mut Accumulators<S::Vector, Height, Width>,
    a_rows: &Each<*const T, Height>,
    b_columns: &Each<*const B, Width>,
    step: usize,
    partial: Option<usize>,
) {
    let mut a = Each::<_, Height>::filled(simd.splat(T::ZERO));
    // SAFETY: the caller's promise.
    unsafe {
        for row in 0..count::<Height>() {
            let from = a_rows[row].add(step);
            a[row] = if let Some(steps) = partial { simd.load_first(from, steps) } else { simd.load(from) };
        }
        for column in 0..count::<Width>() {
            let from = b_columns[column].add(step);
            let b = if let Some(steps) = partial { B::load_first(simd, from, steps) } else { B::load(simd, from) };
            for row in 0..count::<Height>() {
                accumulators[(column, row)] = simd.pin(simd.mul_add(a[row], b, accumulators[(column, row)]));
            }
        }
    }
}

/// Adds the lanes of each accumulator, and merges the totals into C.
///
/// # Safety
///
/// See [`tile`].
#[inline(always)]
unsafe fn update_c<S: Vectors<T>, T: Scalar, Height: Int, Width: Int>(
    simd: S,
    strip: &Strip<T>,
    Place { top, left, spacing, is_whole }: Place,
    accumulators: &Accumulators<S::Vector, Height, Width>,
) {
    let Strip { c, c_layout, columns, factors, .. } = *strip;
    let height = count::<Height>();
    let width = count::<Width>();
    let mut totals = [T::ZERO; 2 * MAX_LANES];
    for first in (0..(height * width).div_ceil(S::LANES)).map(|square| square * S::LANES) {
        // Spare lanes are not zero, because `alpha` may be infinite.
        let mut square = [simd.splat(T::PADDING); MAX_LANES];
        for lane in 0..S::LANES.min(height * width - first) {
            square[lane] = accumulators[first + lane];
        }
        let sums = simd.sum_each(square);
        // SAFETY: a tile has at most `MAX_LANES` accumulators, so the array has room for a vector from `first` on.
        unsafe { simd.store(totals[first..].as_mut_ptr(), simd.all_lanes(factors.times_alpha(simd, sums))) };
    }
    for row in 0..height {
        let totals = &totals[accumulators.layout().at((0, row)) as usize..][..width];
        // SAFETY: the caller's promise, and only the columns of the strip are touched.
        unsafe {
            let c_row = c.offset(c_layout.at((top + row, 0)) as isize).add(left);
            let stored = if is_whole { width } else { width.min(columns - left) };
            if !factors.reads_c() && stored == width && spacing == 1 {
                c_row.copy_from_nonoverlapping(totals.as_ptr(), width);
                continue;
            }
            for (column, &total) in totals.iter().enumerate().take(stored) {
                // If the compiler knew two elements to be neighbours, it would scale them in a vector that is padded
                // with zeros, and an infinite `beta` would raise a flag.
                let element = opaque_pointer(c_row.add(column * spacing)).cast_mut();
                *element = if factors.reads_c() { factors.beta.times_plus::<S>(*element, total) } else { total };
            }
        }
    }
}
