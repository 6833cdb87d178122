//! Dot products, for a few rows of A and a B whose columns are consecutive. B is read where it lies.

#![allow(unsafe_code)]

use layout_kernel::simd::{CACHE_LINE, MAX_LANES, Scalar, Vectors, hidden, prefetch};
use layout_types::prelude::*;
use layout_types::results::MakeLayout;
use layout_types::typenum::{U1, U2, U3, U4, U8};

use super::load::Load;
use super::strip::Strip;
use super::tile::count;

/// With more rows than this, register tiles are faster however B is packed.
pub(crate) const MAX_ROWS: usize = 20;
/// How far ahead B is fetched, in bytes.
const AHEAD: isize = 512;

/// See [`multiply`].
pub(crate) type Dots<T> = unsafe fn(&Strip<T>, bool);

/// Multiplies a strip in which the steps of A and of B are consecutive. `is_far` says that B is not in L2.
///
/// # Safety
///
/// See [`Strip`].
pub(crate) unsafe fn multiply<S: Vectors<T>, T: Scalar, B: Load<S, T>>(strip: &Strip<T>, is_far: bool) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    let Strip { rows, columns, .. } = *strip;
    // A tile is as tall as there are registers for, and never leaves a single row.
    let tallest = if const { is_roomy::<S, T>() } { 4 } else { 3 };
    let height_at = |top: usize| if rows - top == tallest + 1 { tallest - 1 } else { tallest.min(rows - top) };
    // Four columns are too few streams for the hardware's prefetcher. Several tiles have time to fetch the next four.
    let (passes, step) = (rows.div_ceil(tallest), S::LANES * size_of::<B>());
    let start =
        if passes == 1 { AHEAD } else { (strip.b.layout.at((0, 4)) as isize).wrapping_mul(size_of::<B>() as isize) };
    let pace = step.div_ceil(passes) as isize;
    simd.enable(
        #[inline(always)]
        // SAFETY: the caller's promise, as the tiles share out the strip.
        || unsafe {
            let mut left = 0;
            while left < columns {
                let (mut top, mut early) = (0, is_far.then_some((start, pace)));
                macro_rules! tile {
                    ($Height:ty, $Width:ty) => {{
                        tile::<S, T, B, $Height, $Width>(simd, strip, [top, left], &mut early);
                        [count::<$Height>(), count::<$Width>()]
                    }};
                }
                while top < rows {
                    let [height, width] = match height_at(top) {
                        1 if columns >= 8 => tile!(U1, U8),
                        1 => tile!(U1, U2),
                        2 => tile!(U2, U4),
                        3 => tile!(U3, U4),
                        _ => {
                            if const { is_roomy::<S, T>() } {
                                tile!(U4, U4)
                            } else {
                                unreachable!()
                            }
                        }
                    };
                    top += height;
                    left += if top == rows { width } else { 0 };
                }
            }
        },
    );
}

/// Whether there are 32 registers.
const fn is_roomy<S: Vectors<T>, T: Scalar>() -> bool {
    size_of::<S::Vector>() == CACHE_LINE
}

/// The tile at this corner. Past the strip's edge, its last column is summed again. `early` is how many bytes from the start
/// of its columns it fetches, and how much that grows in each step.
#[inline(always)]
unsafe fn tile<S: Vectors<T>, T: Scalar, B: Load<S, T>, Height: Int, Width: Int>(
    simd: S,
    strip: &Strip<T>,
    [top, left]: [usize; 2],
    early: &mut Option<(isize, isize)>,
) {
    let Strip { a, a_layout, b, c, c_layout, columns, depth, alpha, beta, .. } = *strip;
    let (height, width, zero) = (count::<Height>(), count::<Width>(), simd.splat(T::ZERO));
    let mut lines = Fragment::<_, MakeLayout<Width>>::filled(b.origin.cast::<B>());
    for column in 0..width {
        lines[column] = lines[column].wrapping_offset(b.layout.at((0, (left + column).min(columns - 1))) as isize);
    }
    let mut rows = Fragment::<_, MakeLayout<Height>>::filled(a);
    for row in 0..height {
        rows[row] = hidden(a.wrapping_offset(a_layout.at((top + row, 0)) as isize));
    }
    let mut sums = Fragment::<_, MakeLayout<(Width, Height)>>::filled(zero);
    let mut factors = Fragment::<_, MakeLayout<Height>>::filled(zero);

    macro_rules! step {
        ($at:expr, $load:ident $(, $count:expr)?) => {
            for row in 0..height {
                factors[row] = simd.$load(rows[row].add($at) $(, $count)?);
            }
            for column in 0..width {
                let other = B::$load(simd, lines[column].add($at) $(, $count)?);
                for row in 0..height {
                    sums[(column, row)] = simd.pin(simd.mul_add(factors[row], other, sums[(column, row)]));
                }
            }
        };
    }
    // SAFETY: the tile lies in the strip, whose promises cover each element that is addressed here.
    unsafe {
        let (mut at, whole) = (0, depth - depth % S::LANES);
        if let Some((distance, pace)) = early.as_mut().filter(|_| height > 1) {
            while at < whole {
                step!(at, load);
                (0..width).for_each(|column| prefetch(lines[column].wrapping_byte_offset(*distance)));
                (at, *distance) = (at + S::LANES, distance.wrapping_add(*pace));
            }
        }
        while at < whole {
            step!(at, load);
            at += S::LANES;
        }
        if at < depth {
            step!(at, load_first, depth - at);
        }

        // A square of sums is transposed, so that adding its vectors adds the lanes of each.
        let mut totals = [T::ZERO; 2 * MAX_LANES];
        for first in (0..(height * width).div_ceil(S::LANES)).map(|square| square * S::LANES) {
            // Spare lanes are not zero, because `alpha` may be infinite.
            let mut square = [simd.splat(T::PADDING); MAX_LANES];
            for lane in 0..S::LANES.min(height * width - first) {
                square[lane] = sums[first + lane];
            }
            simd.transpose(&mut square);
            for round in 1..S::LANES.ilog2() + 1 {
                for lane in 0..S::LANES >> round {
                    square[lane] = simd.mul_add(simd.splat(T::ONE), square[lane], square[lane + (S::LANES >> round)]);
                }
            }
            simd.store(totals[first..].as_mut_ptr(), simd.all_lanes(simd.mul(simd.splat(alpha), square[0])));
        }
        for row in 0..height {
            let c = c.offset(c_layout.at((top + row, 0)) as isize).add(left);
            let totals = &totals[sums.layout().at((0, row)) as usize..][..width];
            if beta == T::ZERO && left + width <= columns {
                c.copy_from_nonoverlapping(totals.as_ptr(), width);
                continue;
            }
            for (column, &sum) in totals.iter().enumerate().take(columns - left) {
                // Knowing two elements to be neighbours, the compiler would scale them in a vector padded with zeros.
                let element = hidden(c.add(column)).cast_mut();
                *element = if beta == T::ZERO { sum } else { beta.times_plus::<S>(*element, sum) };
            }
        }
    }
}
