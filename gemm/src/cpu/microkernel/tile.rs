//! The register tile: rows of A times a panel of B, summed in vectors and then merged into C.
//!
//! One body serves every instruction set, element type and edge. Its strides come from layouts, so those that a
//! [`Walk`] makes static cost no instructions.

#![allow(unsafe_code)]

use std::ops::Range;

use layout_kernel::simd::{CACHE_LINE, Instruction, Scalar, Simd, Vector, Vectors, hidden, opaque, prefetch};
use layout_types::atoms::RegisterTile;
use layout_types::prelude::*;
use layout_types::results::{CeilDiv, Size};
use layout_types::typenum::{U0, U1};

use super::load::Load;
use super::prefetch::ROUND;
use super::strip::{SUMS_IN_FLIGHT, Strip};
use super::walk::{Walk, is_static};

pub(crate) const MAX_ROWS: usize = 6;
/// The vectors in a row of one panel.
pub(crate) const MAX_WIDTH: usize = 4;
/// The vectors in a row of a tile that spans several panels.
const MAX_VECTORS: usize = SUMS_IN_FLIGHT;
/// How far ahead 16-bit weights are fetched, in bytes.
const WEIGHTS_AHEAD: usize = 1024;

/// An instruction, and the part of C that it sums in registers.
pub(crate) trait Microkernel: 'static {
    type Sum: Scalar + Default;
    type Instruction: Instruction<Self::Sum>;
    /// MR: up to 6.
    type Rows: Int;
    /// NR: from 2 to 4 whole vectors.
    type Columns: Int;

    const MR: usize = count::<Self::Rows>();
    const NR: usize = count::<Self::Columns>();
}

pub(crate) type SimdOf<K> = <<K as Microkernel>::Instruction as Instruction<<K as Microkernel>::Sum>>::Simd;
type Lanes<K> = <SimdOf<K> as Vectors<<K as Microkernel>::Sum>>::Lanes;
/// One step of the tile. Its layouts say which element of A, B and C each register holds.
pub(crate) type Atom<K> = RegisterTile<<K as Microkernel>::Rows, <K as Microkernel>::Columns, Lanes<K>>;
/// The vectors in a row of the tile.
pub(crate) type Whole<K> = Size<CeilDiv<<K as Microkernel>::Columns, Lanes<K>>>;

pub(crate) const fn count<N: Int>() -> usize {
    N::STATIC.unwrap() as usize
}

/// Whether this tile does most of the work of a product that is as wide as it is, or wider.
pub(crate) const fn is_main<K: Microkernel, B, Height: Int, Width: Int>() -> bool {
    count::<Height>() == K::MR && count::<Width>() > 1 && size_of::<B>() == size_of::<K::Sum>()
}

/// A `for` loop without an iterator. There are thousands of these once the tiles are instantiated, and each iterator
/// would have to be optimised away before its loop is unrolled.
macro_rules! repeat {
    ($index:ident < $count:expr, $body:block) => {{
        let mut $index = 0;
        while $index < $count {
            $body
            $index += 1;
        }
    }};
}

/// Multiplies some rows and columns of a strip. A tile has `Height` rows, and `Width` vectors in each of `Across` panels.
///
/// A ragged last vector is moved left to end with the columns, over the one before it, which gets the same sums. Only
/// a tile of one vector needs masks. Its spare lanes sum NaN, so that they raise no floating-point flag.
///
/// # Safety
///
/// See [`Strip`]. The rows are one or more whole tiles. So are the columns, unless the walk is ragged and `Across` is 1:
/// then the last tile may lack less than a vector.
#[inline(always)]
pub(crate) unsafe fn run<
    K: Microkernel,
    B: Load<SimdOf<K>, K::Sum>,
    Height: Int,
    Width: Int,
    Across: Int,
    W: Walk<K>,
>(
    strip: &Strip<K::Sum>,
    rows: Range<usize>,
    columns: Range<usize>,
    walk: W,
) {
    // SAFETY: the caller's promise.
    let simd = unsafe { SimdOf::<K>::assumed() };
    simd.enable_with(
        (strip, walk),
        rows,
        columns,
        #[inline(always)]
        move |(strip, mut walk), rows, columns| {
            let (a_layout, b_layout) = (strip.a_layout.cast::<W::A>(), strip.b.layout.cast::<W::B>());
            let mut top = rows.start;
            loop {
                let a = strip.a.wrapping_offset(a_layout.at((top, 0)) as isize);
                let mut b = strip.b.origin.cast::<B>().wrapping_offset(b_layout.at((0, columns.start)) as isize);
                let mut c = strip.c.wrapping_offset(strip.c_layout.at((top, 0)) as isize).wrapping_add(columns.start);
                let (mut left, span) = (columns.end - columns.start, count::<Across>() * K::NR);
                loop {
                    // SAFETY: the caller's promise.
                    unsafe {
                        tile::<K, B, Height, Width, Across, W>(
                            simd,
                            strip,
                            (a, a_layout),
                            (b, b_layout),
                            c,
                            left,
                            &mut walk,
                        )
                    };
                    if const { count::<Width>() < count::<Whole<K>>() } || left <= span {
                        break;
                    }
                    (b, c, left) = (
                        b.wrapping_offset(b_layout.at((0, span)) as isize),
                        c.wrapping_add(span),
                        opaque((left - span) as isize) as usize,
                    );
                }
                top += count::<Height>();
                if top >= rows.end {
                    break;
                }
            }
        },
    );
}

/// The tile at these corners of A, B and C. The strip has `columns` from there on.
#[inline(always)]
unsafe fn tile<K: Microkernel, B: Load<SimdOf<K>, K::Sum>, Height: Int, Width: Int, Across: Int, W: Walk<K>>(
    simd: SimdOf<K>,
    strip: &Strip<K::Sum>,
    (mut a, a_layout): (*const K::Sum, W::A),
    (mut b, b_layout): (*const B, W::B),
    c: *mut K::Sum,
    columns: usize,
    walk: &mut W,
) {
    let (height, width, lanes) = (count::<Height>(), count::<Width>(), SimdOf::<K>::LANES);
    let (vectors, vectors_in_line) =
        const { (count::<Width>() * count::<Across>(), CACHE_LINE / size_of::<Vector<K::Instruction, K::Sum>>()) };
    macro_rules! is_masked {
        () => {
            const { W::IS_RAGGED && count::<Width>() == 1 }
        };
    }

    // The atom gives the places within a panel: those of lane 0, as column-major indices.
    let (atom, mut a_rows, mut b_vectors, mut c_vectors) =
        (Atom::<K>::default(), [0; MAX_ROWS], [0; MAX_VECTORS], [0; MAX_VECTORS]);
    repeat!(row < height, {
        let bytes = a_layout.at((atom.a_layout().at((0, row)), 0)) as isize * size_of::<K::Sum>() as isize;
        a_rows[row] = if row == 0 || const { is_static::<W::A, U0>() } { bytes } else { opaque(bytes) };
    });
    repeat!(vector < vectors, {
        let (panel, mut column) = (vector / width * K::NR, atom.b_layout().at((0, vector % width)) as usize);
        if const { W::IS_RAGGED && count::<Width>() > 1 && count::<Across>() == 1 && size_of::<B>() == size_of::<K::Sum>() }
            && vector == width - 1
        {
            column = opaque(column.min(columns - lanes) as isize) as usize;
        }
        (b_vectors[vector], c_vectors[vector]) = (b_layout.at((0, panel)) as isize + column as isize, panel + column);
    });
    let c_pitch = strip.c_layout.at((atom.c_layout().at((0, (0, 1))), 0)) as isize;
    // Visits the rows of C through one pointer, since registers are scarce.
    macro_rules! for_each_row {
        (|$row:ident, $line:ident| $body:expr) => {
            let mut $line = c;
            repeat!($row < height, {
                $body;
                $line = hidden($line.wrapping_offset(c_pitch)).cast_mut();
            });
        };
    }

    if walk.ahead().is_some_and(|ahead| ahead.fetches_c) {
        for_each_row!(|row, line| repeat!(piece < vectors.div_ceil(vectors_in_line), {
            prefetch(line.wrapping_add(c_vectors[piece * vectors_in_line]).wrapping_byte_add(CACHE_LINE - 1));
        }));
    }

    let zero = simd.splat(K::Sum::ZERO);
    let (mut sums, mut right) = ([[zero; MAX_VECTORS]; MAX_ROWS], [zero; MAX_VECTORS]);
    if is_masked!() {
        const { assert!(!is_masked!() || size_of::<B>() == size_of::<K::Sum>(), "only words are read to a ragged edge") };
        // SAFETY: a masked tile has from one column to a vector's worth.
        repeat!(row < height, { sums[row][0] = unsafe { simd.padded_zeros(columns) } });
    }
    macro_rules! step {
        () => {
            repeat!(vector < vectors, {
                let from = b.offset(b_vectors[vector]);
                right[vector] = if is_masked!() { simd.load_padded(from.cast(), columns) } else { B::load(simd, from) };
                // Packed 16-bit weights come from memory in too few streams for the hardware's prefetcher.
                if const { size_of::<B>() == 2 && count::<Across>() > 1 } && vector % width % (2 * vectors_in_line) == 0
                {
                    prefetch(from.wrapping_byte_add(WEIGHTS_AHEAD));
                }
            });
            if let Some(kept) = walk.kept() {
                repeat!(vector < vectors, { simd.store(kept.add(c_vectors[vector]), right[vector]) });
                *kept = kept.add(K::NR);
            }
            repeat!(row < height, {
                let factor = K::Instruction::splat(simd, *a.byte_offset(a_rows[row]));
                repeat!(vector < vectors, {
                    sums[row][vector] = simd.pin(K::Instruction::apply(simd, factor, right[vector], sums[row][vector]));
                });
            });
            (a, b) = (a.wrapping_offset(a_layout.at((0, 1)) as isize), b.wrapping_offset(b_layout.at((1, 0)) as isize));
            if const { !is_static::<W::A, U1>() } {
                a = hidden(a);
            }
            if const { !is_static::<W::B, U0>() } {
                b = hidden(b);
            }
        };
    }
    // SAFETY: the tile lies in the strip, whose promises cover each element that is addressed here, and give it a depth.
    unsafe {
        let mut steps_left = strip.depth;
        std::hint::assert_unchecked(steps_left > 0);
        // Only tiles that do most of the work are unrolled, because each copy of a step takes long to compile.
        if const { SimdOf::<K>::PINS && (W::FETCHES || is_main::<K, B, Height, Width>()) } {
            while steps_left >= ROUND {
                let (mut early, pace, mut rounds) = match walk.ahead() {
                    Some(ahead) => ahead.next(steps_left / ROUND),
                    None => (std::ptr::null(), 0, steps_left / ROUND),
                };
                steps_left = if const { W::FETCHES } { steps_left - rounds * ROUND } else { steps_left % ROUND };
                macro_rules! two_steps {
                    () => {
                        step!();
                        if const { W::FETCHES } {
                            prefetch(early);
                            early = early.wrapping_add(pace);
                        }
                        step!();
                    };
                }
                loop {
                    two_steps!();
                    two_steps!();
                    (a, rounds) = (hidden(a), rounds - 1);
                    if rounds == 0 {
                        break;
                    }
                }
            }
        }
        while steps_left > 0 {
            step!();
            (a, steps_left) = (hidden(a), steps_left - 1);
        }

        let (alpha, beta) = (strip.alpha, strip.beta);
        if alpha != K::Sum::ONE {
            repeat!(row < height, {
                repeat!(vector < vectors, { sums[row][vector] = simd.mul(simd.splat(alpha), sums[row][vector]) });
            });
        }
        if beta != K::Sum::ZERO {
            for_each_row!(|row, line| repeat!(vector < vectors, {
                let from = line.add(c_vectors[vector]);
                let old = if is_masked!() { simd.load_padded(from, columns) } else { simd.load(from) };
                sums[row][vector] = simd.mul_add(simd.splat(beta), old, sums[row][vector]);
            }));
        }
        if is_masked!() && columns < lanes {
            for_each_row!(|row, line| simd.store_first(line, columns, sums[row][0]));
        } else {
            for_each_row!(|row, line| repeat!(vector < vectors, {
                simd.store(line.add(c_vectors[vector]), sums[row][vector])
            }));
        }
    }
}
