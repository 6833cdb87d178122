//! A strip of a product, and the register tiles that cover it.
//!
//! There is a tile for each height and width that an edge can leave, so no sum is computed only to be thrown away.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use layout_kernel::simd::{Scalar, Simd, Vectors};
use layout_types::prelude::*;
use layout_types::typenum::{U1, U2, U3, U4, U5, U6};

use super::load::Load;
use super::prefetch::Ahead;
use super::tile::{self, MAX_ROWS, MAX_WIDTH, Microkernel, SimdOf, Whole, count, is_main};
use super::walk::{Fetching, Keeping, Lines, PackedLines, PackedPanels, Strided};
use crate::product::{Matrix, strides};

/// With fewer independent sums than this, each multiply-add waits for the one before it.
pub(crate) const SUMS_IN_FLIGHT: usize = 8;

/// B as a tile reads it. The layout, (step of the depth, column), holds for the first column of each panel, and the
/// other NR - 1 follow that one. For dot products it holds for every column.
#[derive(Clone, Copy)]
pub(crate) struct Panels {
    pub(crate) origin: *const u8,
    pub(crate) layout: Matrix,
}

/// Rows of a block of the product: `C = alpha * A * B + beta * C`, where C is not read if `beta` is 0.
///
/// A function that takes a strip needs a CPU with its instruction set, and these promises for the strip's sizes, none
/// of which is 0: A and B can be read through their layouts, and nothing else uses C's rows.
#[derive(Clone, Copy)]
pub(crate) struct Strip<T> {
    pub(crate) a: *const T,
    /// (row, step of the depth).
    pub(crate) a_layout: Matrix,
    pub(crate) b: Panels,
    pub(crate) c: *mut T,
    /// (row, column). The columns are consecutive.
    pub(crate) c_layout: Matrix,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) depth: usize,
    pub(crate) alpha: T,
    pub(crate) beta: T,
}

impl<T: Scalar> Strip<T> {
    /// The part that adds these steps of the depth, for a B of this type.
    #[inline(always)]
    pub(crate) fn steps<B>(mut self, steps: Range<usize>) -> Self {
        self.a = self.a.wrapping_offset(self.a_layout.at((0, steps.start)) as isize);
        self.b.origin = self.b.origin.cast::<B>().wrapping_offset(self.b.layout.at((steps.start, 0)) as isize).cast();
        Self { depth: steps.len(), beta: if steps.start == 0 { self.beta } else { T::ONE }, ..self }
    }

    /// The part from a column that starts a panel.
    #[inline(always)]
    pub(crate) fn columns_from<B>(mut self, column: usize) -> Self {
        self.b.origin = self.b.origin.cast::<B>().wrapping_offset(self.b.layout.at((0, column)) as isize).cast();
        Self { c: self.c.wrapping_add(column), columns: self.columns - column, ..self }
    }
}

/// A function that multiplies a strip. Unless B is of the type that is summed, the strip's columns are whole panels.
pub(crate) type MultiplyStrip<T> = unsafe fn(&Strip<T>, &mut Ahead);

/// See [`multiply_and_keep`].
pub(crate) type KeepStrip<T> = unsafe fn(&Strip<T>, *mut T, &mut Ahead);

/// A function that multiplies a strip and fetches nothing.
pub(crate) type MultiplyCached<T> = unsafe fn(&Strip<T>);

/// Multiplies a strip with any strides.
///
/// # Safety
///
/// See [`Strip`].
pub(crate) unsafe fn multiply_cached<K: Microkernel, B: Load<SimdOf<K>, K::Sum>>(strip: &Strip<K::Sum>) {
    // SAFETY: the caller's promise.
    unsafe { cover::<K, B>(strip, 0..strip.rows, 0..strip.columns) }
}

/// Multiplies a strip of words, and meanwhile fetches what the next ones need. It is fastest on packed operands.
///
/// # Safety
///
/// See [`Strip`].
pub(crate) unsafe fn multiply<K: Microkernel>(strip: &Strip<K::Sum>, ahead: &mut Ahead) {
    let (rows, columns) = (strip.rows - strip.rows % K::MR, strip.columns - strip.columns % K::NR);
    let is_packed = strides(strip.b.layout)[0] == K::NR as i64;
    let is_in_panels = is_packed && strides(strip.a_layout) == [1, K::MR as i64];
    macro_rules! tiles {
        ($Height:ty, $Width:ty, $rows:expr, $columns:expr, $walk:expr) => {
            if const { count::<$Height>() <= K::MR && count::<$Width>() <= count::<Whole<K>>() } {
                tile::run::<K, K::Sum, $Height, $Width, U1, _>(strip, $rows, $columns, Fetching($walk, ahead))
            }
        };
    }
    // SAFETY: the caller's promise, as the parts share out the strip.
    unsafe {
        // Without pinned registers, the compiler makes a mess of unrolled tiles.
        if const { !SimdOf::<K>::PINS } || ahead.is_idle() && !is_in_panels {
            return multiply_cached::<K, K::Sum>(strip);
        }
        match strides(strip.a_layout) {
            _ if rows == 0 || columns == 0 => {}
            _ if is_in_panels => tiles!(K::Rows, Whole<K>, 0..rows, 0..columns, PackedPanels),
            [_, 1] if is_packed => tiles!(K::Rows, Whole<K>, 0..rows, 0..columns, PackedLines),
            _ => tiles!(K::Rows, Whole<K>, 0..rows, 0..columns, Strided),
        }
        // The smallest tiles are over too soon to fetch much.
        let (edge, low) = (columns..strip.columns, rows..strip.rows);
        match edge.len().div_ceil(SimdOf::<K>::LANES) {
            width if width == 0 || rows == 0 => {}
            1 => cover::<K, K::Sum>(strip, 0..rows, edge),
            2 => tiles!(K::Rows, U2, 0..rows, edge, Strided),
            3 => tiles!(K::Rows, U3, 0..rows, edge, Strided),
            _ => tiles!(K::Rows, U4, 0..rows, edge, Strided),
        }
        match low.len() {
            0 => {}
            4 if columns == strip.columns => tiles!(U4, Whole<K>, low, 0..columns, Strided),
            5 if columns == strip.columns => tiles!(U5, Whole<K>, low, 0..columns, Strided),
            _ => cover::<K, K::Sum>(strip, low, 0..strip.columns),
        }
    }
}

/// Multiplies MR rows by whole panels of B, and packs those on the way: the loads are there already, and the stores
/// hide behind the arithmetic. `kept` gets them as (NR, depth, panel), compact.
///
/// # Safety
///
/// See [`Strip`]. `kept` must have room for the panels.
pub(crate) unsafe fn multiply_and_keep<K: Microkernel, B: Load<SimdOf<K>, K::Sum>>(
    strip: &Strip<K::Sum>,
    kept: *mut K::Sum,
    ahead: &mut Ahead,
) {
    // SAFETY: the caller's promise.
    unsafe {
        tile::run::<K, B, K::Rows, Whole<K>, U1, _>(strip, 0..K::MR, 0..strip.columns, Fetching(Keeping(kept), ahead))
    }
}

/// How many of `rows` go to tiles of MR rows. Rather than leave too few to keep the multipliers busy, it leaves MR more.
#[inline(always)]
fn full_rows<K: Microkernel>(rows: usize, columns: usize) -> usize {
    let left = rows % K::MR;
    let vectors = columns.div_ceil(SimdOf::<K>::LANES).min(count::<Whole<K>>() * widening::<K>(left));
    let is_too_few = left > 0 && left + 1 < K::MR && left * vectors < SUMS_IN_FLIGHT;
    if is_too_few && rows > K::MR { rows - left - K::MR } else { rows - left }
}

/// How many panels a tile of this height takes to keep the multipliers busy.
const fn widening<K: Microkernel>(height: usize) -> usize {
    match height * count::<Whole<K>>() {
        sums if 4 * sums <= SUMS_IN_FLIGHT => 4,
        sums if 2 * sums <= SUMS_IN_FLIGHT => 2,
        _ => 1,
    }
}

/// Covers a part of a strip, which starts on a whole panel, with tiles for any strides.
#[inline(always)]
unsafe fn cover<K: Microkernel, B: Load<SimdOf<K>, K::Sum>>(
    strip: &Strip<K::Sum>,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let (len, whole) = (columns.end - columns.start, count::<Whole<K>>());
    let last_width = (len - 1) % K::NR / SimdOf::<K>::LANES + 1;
    let edge = if last_width == whole { columns.end } else { columns.end - len % K::NR };
    let (mut top, mut height) = (rows.start, K::MR);
    let mut bottom = top + full_rows::<K>(rows.end - top, len);
    loop {
        // SAFETY: the caller's promise, as the tiles share out the part. The table has one of every size up to MR x NR.
        unsafe {
            let tiles = Table::<K, B>::TILES.get_unchecked(height - 1);
            if top < bottom && columns.start < edge {
                tiles[whole - 1].unwrap_unchecked()(strip, top..bottom, columns.start..edge);
            }
            if top < bottom && edge < columns.end {
                tiles[last_width - 1].unwrap_unchecked()(strip, top..bottom, edge..columns.end);
            }
        }
        let left = rows.end - bottom;
        if left == 0 {
            return;
        }
        height = if left > K::MR { left.div_ceil(2) } else { left };
        (top, bottom) = (bottom, if left == 2 * height { rows.end } else { bottom + height });
    }
}

/// Multiplies some rows and columns of a strip with tiles of one size.
type Tiles<T> = unsafe fn(&Strip<T>, Range<usize>, Range<usize>);

struct Table<K, B>(PhantomData<(K, B)>);

impl<K: Microkernel, B: Load<SimdOf<K>, K::Sum>> Table<K, B> {
    /// By height, and by width in vectors. Only those that are `Some` are compiled.
    const TILES: &[[Option<Tiles<K::Sum>>; MAX_WIDTH]; MAX_ROWS] = {
        let width = count::<Whole<K>>();
        assert!(K::MR <= MAX_ROWS && 2 <= width && width <= MAX_WIDTH, "a tile has up to 6 rows of 2 to 4 vectors");
        &[
            Self::row::<U1>(),
            Self::row::<U2>(),
            Self::row::<U3>(),
            Self::row::<U4>(),
            Self::row::<U5>(),
            Self::row::<U6>(),
        ]
    };

    const fn row<Height: Int>() -> [Option<Tiles<K::Sum>>; MAX_WIDTH] {
        [
            Self::entry::<Height, U1>(),
            Self::entry::<Height, U2>(),
            Self::entry::<Height, U3>(),
            Self::entry::<Height, U4>(),
        ]
    }

    const fn entry<Height: Int, Width: Int>() -> Option<Tiles<K::Sum>> {
        let (height, width, whole) = (count::<Height>(), count::<Width>(), count::<Whole<K>>());
        if height > K::MR || width > whole || (width < whole && size_of::<B>() != size_of::<K::Sum>()) {
            return None;
        }
        Some(match widening::<K>(height) {
            4 if width == whole => widened::<K, B, Height, U4>,
            2 if width == whole => widened::<K, B, Height, U2>,
            _ => plain::<K, B, Height, Width>,
        })
    }
}

#[inline(always)]
unsafe fn plain<K: Microkernel, B: Load<SimdOf<K>, K::Sum>, Height: Int, Width: Int>(
    strip: &Strip<K::Sum>,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        // Only a constant test by itself keeps this tile from being compiled.
        #[allow(clippy::collapsible_if)]
        if const { SimdOf::<K>::PINS && is_main::<K, B, Height, Width>() } {
            if strides(strip.a_layout)[1] == 1 {
                return tile::run::<K, B, Height, Width, U1, _>(strip, rows, columns, Lines);
            }
        }
        tile::run::<K, B, Height, Width, U1, _>(strip, rows, columns, Strided)
    }
}

/// A low tile spans `Across` panels while there are so many.
unsafe fn widened<K: Microkernel, B: Load<SimdOf<K>, K::Sum>, Height: Int, Across: Int>(
    strip: &Strip<K::Sum>,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let middle = columns.end - (columns.end - columns.start) % (count::<Across>() * K::NR);
    // SAFETY: the caller's promise, as the two kinds of tile share out the columns.
    unsafe {
        if columns.start < middle {
            tile::run::<K, B, Height, Whole<K>, Across, _>(strip, rows.clone(), columns.start..middle, Strided);
        }
        if middle < columns.end {
            plain::<K, B, Height, Whole<K>>(strip, rows, middle..columns.end);
        }
    }
}
