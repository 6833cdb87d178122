//! The microkernel: a tile of C is accumulated in registers, one rank-1 update for each step, and then merged into C.
//!
//! One body serves every instruction set, element type and edge. [`Tile::multiply`] has its phases.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use layout_kernel::simd::raw::{CACHE_LINE, Instruction, Scalar, Simd, Vectors, opaque, opaque_pointer, prefetch};
use layout_types::prelude::*;
use layout_types::typenum::{U0, U1};

use super::load::Load;
use super::pattern::{AccessPattern, has_static_stride};
use super::prefetch::{Burst, STEPS_PER_ITERATION};
use super::strip::Strip;
use super::{ACCUMULATORS_IN_FLIGHT, Atom, FullWidth, MAX_HEIGHT, Microkernel, SimdOf, is_word};
use crate::cpu::operands::panels::{count, step_stride};
use crate::factors::Factors;

/// The most vectors in a row of a tile. A tile spans several micro-panels only until it has this many accumulators.
const MAX_VECTORS: usize = ACCUMULATORS_IN_FLIGHT;
/// How far ahead of its loads a tile prefetches narrow weights, in bytes.
const WEIGHTS_PREFETCH_DISTANCE: usize = 1024;

type Vector<K> = <SimdOf<K> as Vectors<<K as Microkernel>::Word>>::Vector;
/// By row, and by vector of the row. A tile uses a corner of the array, which the compiler keeps in registers.
type Accumulators<K> = [[Vector<K>; MAX_VECTORS]; MAX_HEIGHT];

/// `for $index in 0..$count`, without an iterator. There are thousands of these loops once the tiles are instantiated,
/// and each iterator would have to be optimised away before its loop is unrolled.
macro_rules! repeat {
    ($index:ident < $count:expr, $body:block) => {{
        let mut $index = 0;
        while $index < $count {
            $body
            $index += 1;
        }
    }};
}

/// Whether a tile of this size does most of the work of a large product that is at least as wide as the tile. Only
/// those tiles are unrolled and get static strides, because each copy of a step takes long to compile.
pub(super) const fn is_main_tile<K: Microkernel, B, Height: Int, Width: Int>() -> bool {
    count::<Height>() == K::MR && count::<Width>() > 1 && is_word::<K, B>()
}

/// Multiplies these rows and columns of a strip, tile by tile. A tile has `Height` rows, and `Width` vectors in each of
/// `Panels` micro-panels. B's elements have the type `B`.
///
/// # Safety
///
/// See [`Strip`]. The rows are one or more whole tiles. The columns start on a micro-panel and are whole tiles too, or
/// one tile if `Width` is less than NR. The last tile may lack less than a vector, but only if the pattern is ragged,
/// `Panels` is 1 and `B` is the kernel's word. If the pattern packs B, `Panels` is 1, the rows are one tile, and the
/// pattern's pointer has room for the columns' micro-panels.
#[inline(always)]
pub(super) unsafe fn multiply_tiles<K, B, Height: Int, Width: Int, Panels: Int, P>(
    strip: &Strip<K::Word>,
    rows: Range<usize>,
    columns: Range<usize>,
    pattern: P,
) where
    K: Microkernel,
    B: Load<SimdOf<K>, K::Word>,
    P: AccessPattern<K>,
{
    // SAFETY: the caller's promise.
    let simd = unsafe { SimdOf::<K>::assumed() };
    simd.enable_with(
        (strip, pattern),
        rows,
        columns,
        #[inline(always)]
        move |(strip, mut pattern), rows, columns| {
            let a_layout = strip.a_layout.cast::<P::A>();
            let b_layout = strip.b.layout.cast::<P::B>();
            let tile_columns = count::<Panels>() * K::NR;
            let mut top = rows.start;
            loop {
                let a = strip.a.wrapping_offset(a_layout.at((top, 0)) as isize);
                let mut b = strip.b.origin.cast::<B>().wrapping_offset(b_layout.at((0, columns.start)) as isize);
                let mut c = strip.c.wrapping_offset(strip.c_layout.at((top, 0)) as isize).wrapping_add(columns.start);
                let mut columns_left = columns.end - columns.start;
                // Loop 1: NR columns.
                loop {
                    let size = PhantomData::<(Height, Width, Panels)>;
                    let mut tile = Tile::<K, B, _, P> { simd, a, a_layout, b, b_layout, c, columns_left, size };
                    // SAFETY: the caller's promise, and the tile lies within `rows` and `columns`.
                    unsafe { tile.multiply(strip, &mut pattern) };
                    if const { count::<Width>() < count::<FullWidth<K>>() } || columns_left <= tile_columns {
                        break;
                    }
                    b = b.wrapping_offset(b_layout.at((0, tile_columns)) as isize);
                    c = c.wrapping_add(tile_columns);
                    columns_left = opaque((columns_left - tile_columns) as isize) as usize;
                }
                top += count::<Height>();
                if top >= rows.end {
                    break;
                }
            }
        },
    );
}

/// One tile of a strip, whose `Size` is (`Height`, `Width`, `Panels`). Its unsafe methods rely on the promises of
/// [`Strip`], and on the tile lying within the strip.
struct Tile<K: Microkernel, B, Size, P: AccessPattern<K>> {
    simd: SimdOf<K>,
    /// The tile's first row of A, at the next step.
    a: *const K::Word,
    a_layout: P::A,
    /// The tile's first column of B, at the next step.
    b: *const B,
    b_layout: P::B,
    /// The tile's first element of C.
    c: *mut K::Word,
    /// The columns from the tile's first to the end of the strip.
    columns_left: usize,
    size: PhantomData<Size>,
}

/// Where a tile's registers are loaded from and stored to, relative to the pointers of [`Tile`].
struct Offsets {
    /// Each row of A, in bytes.
    a_rows: [isize; MAX_HEIGHT],
    /// Each vector of a step of B, in elements.
    b_vectors: [isize; MAX_VECTORS],
    /// Each vector of a row of C, in elements.
    c_vectors: [usize; MAX_VECTORS],
}

impl<K, B, Height: Int, Width: Int, Panels: Int, P> Tile<K, B, (Height, Width, Panels), P>
where
    K: Microkernel,
    B: Load<SimdOf<K>, K::Word>,
    P: AccessPattern<K>,
{
    const HEIGHT: usize = count::<Height>();
    const WIDTH: usize = count::<Width>();
    /// The vectors in a row of the tile, over all its micro-panels.
    const VECTORS: usize = Self::WIDTH * count::<Panels>();
    const VECTORS_PER_CACHE_LINE: usize = CACHE_LINE / size_of::<Vector<K>>();

    /// Whether a last vector that would pass the end of the strip is moved left, to end there. It then overlaps the
    /// vector before it, and both compute the same values for the columns that they share.
    const OVERLAPS: bool = P::IS_RAGGED && Self::WIDTH > 1 && count::<Panels>() == 1 && is_word::<K, B>();
    /// A tile of one vector has nothing to overlap, so it masks its loads and stores. Its spare lanes accumulate NaN,
    /// which raises no floating-point flag.
    const IS_MASKED: bool = {
        let is_masked = P::IS_RAGGED && Self::WIDTH == 1;
        assert!(!is_masked || is_word::<K, B>(), "only words are read up to a ragged edge");
        is_masked
    };
    const IS_UNROLLED: bool = SimdOf::<K>::PINS && (P::PREFETCHES || is_main_tile::<K, B, Height, Width>());
    /// Whether a step loads all its vectors of B first. A single row that spans several micro-panels uses each vector
    /// once, and with AVX2 has no registers to hold them all.
    const HOLDS_B: bool = Self::HEIGHT > 1 || count::<Panels>() == 1;
    /// Packed weights of 8 or 16 bits come from memory in too few streams for the hardware's prefetcher.
    const PREFETCHES_WEIGHTS: bool = size_of::<B>() <= 2 && count::<Panels>() > 1;

    #[inline(always)]
    unsafe fn multiply(&mut self, strip: &Strip<K::Word>, pattern: &mut P) {
        let mut offsets = Offsets { a_rows: [0; MAX_HEIGHT], b_vectors: [0; MAX_VECTORS], c_vectors: [0; MAX_VECTORS] };
        self.find_offsets(&mut offsets);
        // The atom's values of C are (vector, row), and it gives column-major indices, so this index is the second row.
        let c_pitch = strip.c_layout.at((Atom::<K>::default().c_layout().at((0, (0, 1))), 0)) as isize;
        if const { P::PREFETCHES } && pattern.prefetches_c() {
            self.prefetch_c(&offsets, c_pitch);
        }
        let mut accumulators = [[self.simd.splat(K::Word::ZERO); MAX_VECTORS]; MAX_HEIGHT];
        // SAFETY: the caller's promise, which gives the strip a step. A masked tile has 1 to `LANES` columns.
        unsafe {
            if const { Self::IS_MASKED } {
                repeat!(row < Self::HEIGHT, { accumulators[row][0] = self.simd.padded_zeros(self.columns_left) });
            }
            let mut steps_left = strip.steps;
            std::hint::assert_unchecked(steps_left > 0);
            if const { Self::IS_UNROLLED } {
                steps_left = self.unrolled_steps(&mut accumulators, &offsets, pattern, steps_left);
            }
            while steps_left > 0 {
                self.step(&mut accumulators, &offsets, pattern);
                self.a = opaque_pointer(self.a);
                steps_left -= 1;
            }
            self.apply_factors(&mut accumulators, &offsets, c_pitch, strip.factors);
            self.store(&accumulators, &offsets, c_pitch);
        }
    }

    /// Lane 0 of the atom gives the row of A and the column of B that each register starts with.
    #[inline(always)]
    fn find_offsets(&self, offsets: &mut Offsets) {
        let atom = Atom::<K>::default();
        repeat!(row < Self::HEIGHT, {
            let bytes = self.a_layout.at((atom.a_layout().at((0, row)), 0)) as isize * size_of::<K::Word>() as isize;
            let is_constant = row == 0 || const { has_static_stride::<P::A, U0>() };
            offsets.a_rows[row] = if is_constant { bytes } else { opaque(bytes) };
        });
        repeat!(vector < Self::VECTORS, {
            let panel_start = vector / Self::WIDTH * K::NR;
            let mut column = atom.b_layout().at((0, vector % Self::WIDTH)) as usize;
            if const { Self::OVERLAPS } && vector == Self::WIDTH - 1 {
                column = opaque(column.min(self.columns_left - SimdOf::<K>::LANES) as isize) as usize;
            }
            offsets.b_vectors[vector] = self.b_layout.at((0, panel_start)) as isize + column as isize;
            offsets.c_vectors[vector] = panel_start + column;
        });
    }

    /// Prefetches the last byte of each cache line's worth of a row. If the row starts within a cache line, a tile to
    /// the left has already brought that line.
    #[inline(always)]
    fn prefetch_c(&self, offsets: &Offsets, c_pitch: isize) {
        let mut c_row = self.c;
        repeat!(row < Self::HEIGHT, {
            repeat!(line < Self::VECTORS.div_ceil(Self::VECTORS_PER_CACHE_LINE), {
                let first = c_row.wrapping_add(offsets.c_vectors[line * Self::VECTORS_PER_CACHE_LINE]);
                prefetch(first.wrapping_byte_add(CACHE_LINE - 1));
            });
            c_row = next_row(c_row, c_pitch);
        });
    }

    /// Takes [`STEPS_PER_ITERATION`] steps at a time while there are so many, and returns how many are left.
    #[inline(always)]
    unsafe fn unrolled_steps(
        &mut self,
        accumulators: &mut Accumulators<K>,
        offsets: &Offsets,
        pattern: &mut P,
        mut steps_left: usize,
    ) -> usize {
        while steps_left >= STEPS_PER_ITERATION {
            let mut burst = pattern.next_burst(steps_left / STEPS_PER_ITERATION);
            // Without prefetches there is one burst. The remainder shows the compiler that the outer loop ends.
            steps_left = if const { P::PREFETCHES } {
                steps_left - burst.iterations * STEPS_PER_ITERATION
            } else {
                steps_left % STEPS_PER_ITERATION
            };
            loop {
                // SAFETY: the caller's promise, and the strip has the steps of the burst.
                unsafe {
                    self.two_steps(accumulators, offsets, pattern, &mut burst);
                    self.two_steps(accumulators, offsets, pattern, &mut burst);
                }
                self.a = opaque_pointer(self.a);
                burst.iterations -= 1;
                if burst.iterations == 0 {
                    break;
                }
            }
        }
        steps_left
    }

    /// Two steps, with one prefetch between them.
    #[inline(always)]
    unsafe fn two_steps(
        &mut self,
        accumulators: &mut Accumulators<K>,
        offsets: &Offsets,
        pattern: &mut P,
        burst: &mut Burst,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.step(accumulators, offsets, pattern);
            if const { P::PREFETCHES } {
                prefetch(burst.address);
                burst.address = burst.address.wrapping_add(burst.stride);
            }
            self.step(accumulators, offsets, pattern);
        }
    }

    /// One rank-1 update: a column of words of A times a row of words of B. The strip must have a step left.
    #[inline(always)]
    unsafe fn step(&mut self, accumulators: &mut Accumulators<K>, offsets: &Offsets, pattern: &mut P) {
        let simd = self.simd;
        let mut b_row = [simd.splat(K::Word::ZERO); MAX_VECTORS];
        // SAFETY: the caller's promise. A tile that packs B spans one micro-panel, and has room for every step.
        unsafe {
            if const { Self::HOLDS_B } {
                repeat!(vector < Self::VECTORS, { b_row[vector] = self.load_b(offsets, vector) });
            }
            if let Some(packed) = pattern.packed_b() {
                repeat!(vector < Self::VECTORS, { simd.store(packed.add(offsets.c_vectors[vector]), b_row[vector]) });
                *packed = packed.add(const { step_stride::<K::Columns>() as usize });
            }
            repeat!(row < Self::HEIGHT, {
                let a = K::Instruction::splat(simd, *self.a.byte_offset(offsets.a_rows[row]));
                repeat!(vector < Self::VECTORS, {
                    let b = if const { Self::HOLDS_B } { b_row[vector] } else { self.load_b(offsets, vector) };
                    accumulators[row][vector] = simd.pin(K::Instruction::apply(simd, a, b, accumulators[row][vector]));
                });
            });
        }
        self.a = self.a.wrapping_offset(self.a_layout.at((0, 1)) as isize);
        self.b = self.b.wrapping_offset(self.b_layout.at((1, 0)) as isize);
        if const { !has_static_stride::<P::A, U1>() } {
            self.a = opaque_pointer(self.a);
        }
        if const { !has_static_stride::<P::B, U0>() } {
            self.b = opaque_pointer(self.b);
        }
    }

    /// One vector of the next step of B.
    #[inline(always)]
    unsafe fn load_b(&self, offsets: &Offsets, vector: usize) -> Vector<K> {
        // SAFETY: the caller's promise.
        unsafe {
            let from = self.b.offset(offsets.b_vectors[vector]);
            // A cache line holds more vectors of such weights than of words.
            if const { Self::PREFETCHES_WEIGHTS }
                && (vector % Self::WIDTH)
                    .is_multiple_of(size_of::<K::Word>() / size_of::<B>() * Self::VECTORS_PER_CACHE_LINE)
            {
                prefetch(from.wrapping_byte_add(WEIGHTS_PREFETCH_DISTANCE));
            }
            if const { Self::IS_MASKED } {
                self.simd.load_padded(from.cast(), self.columns_left)
            } else {
                B::load(self.simd, from)
            }
        }
    }

    /// [`Factors::update`] for the whole tile, with each of its tests made once. All of the tile's C is loaded before
    /// any is stored, since two vectors may overlap.
    #[inline(always)]
    unsafe fn apply_factors(
        &self,
        accumulators: &mut Accumulators<K>,
        offsets: &Offsets,
        c_pitch: isize,
        factors: Factors<K::Word>,
    ) {
        let simd = self.simd;
        if factors.scales_product() {
            repeat!(row < Self::HEIGHT, {
                repeat!(vector < Self::VECTORS, {
                    accumulators[row][vector] = factors.times_alpha(simd, accumulators[row][vector]);
                });
            });
        }
        if factors.reads_c() {
            let mut c_row = self.c;
            repeat!(row < Self::HEIGHT, {
                repeat!(vector < Self::VECTORS, {
                    // SAFETY: the caller's promise.
                    let old = unsafe {
                        let from = c_row.add(offsets.c_vectors[vector]);
                        if const { Self::IS_MASKED } {
                            simd.load_padded(from, self.columns_left)
                        } else {
                            simd.load(from)
                        }
                    };
                    accumulators[row][vector] = factors.plus_beta_times(simd, accumulators[row][vector], old);
                });
                c_row = next_row(c_row, c_pitch);
            });
        }
    }

    #[inline(always)]
    unsafe fn store(&self, accumulators: &Accumulators<K>, offsets: &Offsets, c_pitch: isize) {
        let mut c_row = self.c;
        // SAFETY: the caller's promise.
        unsafe {
            if const { Self::IS_MASKED } && self.columns_left < SimdOf::<K>::LANES {
                repeat!(row < Self::HEIGHT, {
                    self.simd.store_first(c_row, self.columns_left, accumulators[row][0]);
                    c_row = next_row(c_row, c_pitch);
                });
            } else {
                repeat!(row < Self::HEIGHT, {
                    repeat!(vector < Self::VECTORS, {
                        self.simd.store(c_row.add(offsets.c_vectors[vector]), accumulators[row][vector]);
                    });
                    c_row = next_row(c_row, c_pitch);
                });
            }
        }
    }
}

/// Registers are scarce, so the rows of C are visited through one pointer, which the compiler cannot split into
/// several.
#[inline(always)]
fn next_row<T>(row: *mut T, pitch: isize) -> *mut T {
    opaque_pointer(row.wrapping_offset(pitch)).cast_mut()
}
