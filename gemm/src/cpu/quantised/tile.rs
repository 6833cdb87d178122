//! The kernel: some rounded rows of A times one micro-panel of weights. One body serves every instruction set and width.
//!
//! A register tile sums one block in integers, scales the result, and adds it to sums of `f32` that stay in L1. So no register
//! is kept from one block to the next, the rows and the weights are both read in the order of their addresses, and the bits of
//! a sum depend on nothing but its own row and column.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use layout_kernel::simd::raw::{
    CACHE_LINE, Complete, Floats, Instruction, MAX_LANES, Simd, Vector, Vectors, Width, opaque, prefetch,
};
use layout_types::prelude::*;

use super::format::{Block, PANEL_WIDTH, Record, RecordsLayout, WORD_BITS, element_of_a, sums_layout, words_per_block};
use super::storage::Panel;
use crate::f16;

/// The most rows of a register tile.
pub(super) const TILE_ROWS: usize = 4;
/// The most vectors in a row of a register tile.
const TILE_VECTORS: usize = PANEL_WIDTH / MAX_LANES;
/// How far ahead of its loads the kernel prefetches the integers, in bytes.
const PREFETCH_DISTANCE: usize = 8192;
/// The same for the scales, in groups.
const GROUPS_AHEAD: usize = 32;
/// The smallest page of memory, in bytes.
const PAGE: usize = 4096;
/// The pages whose entries in a page table share a cache line.
const PAGES_AT_ONCE: usize = 8;

/// An instruction that takes signed integers of A and unsigned weights.
pub(super) trait Dot: Instruction<i32> {
    /// The instruction set for all but the instruction itself.
    type Base: Complete + Vectors<i32, Vector = Vector<Self, i32>>;

    /// The accumulators at the start of a block whose dot products are to gain `correction`.
    #[inline(always)]
    fn start(_: Self::Base, correction: Vector<Self, i32>) -> Vector<Self, i32> {
        correction
    }

    /// The dot products at its end.
    #[inline(always)]
    fn end(_: Self::Base, accumulators: Vector<Self, i32>, _correction: Vector<Self, i32>) -> Vector<Self, i32> {
        accumulators
    }
}

/// What the kernel multiplies.
///
/// A function that takes it relies on this promise: the panel is of weights that are borrowed, `records` has rows that were
/// rounded for its instruction and are as deep as the panel, and `sums` has a [`sums_layout`] of as many rows.
pub(super) struct Strip {
    pub(super) records: *const i32,
    pub(super) records_layout: RecordsLayout,
    pub(super) panel: Panel,
    pub(super) sums: *mut f32,
}

/// An instance of [`multiply`].
pub(super) type Multiply = unsafe fn(&Strip);

/// Runs `$body` with `$index` from 0 to below `$count`, which is a constant of at most 4. It is unrolled here, so that the
/// registers of a tile do not hang on what the compiler finds worth unrolling.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => {
        unrolled!($index < $count, $body, 0 1 2 3)
    };
    ($index:ident < $count:expr, $body:block, $($value:literal)*) => {{
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body
        })*
    }};
}

/// Adds the strip's product to its sums.
///
/// # Safety
///
/// See [`Strip`]. The CPU must have the instruction, and the weights have blocks of `B`.
pub(super) unsafe fn multiply<D: Dot, B: Block>(strip: &Strip) {
    // SAFETY: the caller's promise.
    let simd = unsafe { D::Simd::assumed() };
    simd.enable(
        #[inline(always)]
        // SAFETY: the caller's promise. Each tile lies within the strip's rows, and each block within its depth.
        move || unsafe {
            let base = D::Base::assumed();
            let Strip { records, records_layout, panel, sums } = *strip;
            let [_, rows, blocks] = records_layout.extents();
            let sums_layout = sums_layout(rows);
            let offsets = Offsets::new::<D, B>();
            let mut scales = Scales([0.0; PANEL_WIDTH]);
            let mut next_group = 0;
            for block in 0..blocks {
                if block == next_group * panel.blocks_per_group {
                    scales.load(base, &panel, next_group);
                    next_group += 1;
                }
                let weights = panel.words.add(panel.words_layout.at((0, block, 0)) as usize);
                prefetch_pages::<B>(weights);
                let mut top = 0;
                while top < rows {
                    let tiles = Tiles::<D, B> {
                        simd,
                        base,
                        offsets: &offsets,
                        records: records.add(records_layout.at((0, top, block)) as usize),
                        weights,
                        scales: &scales,
                        sums: sums.add(sums_layout.at((0, top)) as usize),
                        block: PhantomData,
                    };
                    match rows - top {
                        1 => tiles.multiply::<1>(),
                        2 => tiles.multiply::<2>(),
                        3 => tiles.multiply::<3>(),
                        _ => tiles.multiply::<TILE_ROWS>(),
                    }
                    top += TILE_ROWS;
                }
            }
        },
    );
}

/// Prefetches what the kernel would have, had it just taken the micro-panel before this one.
pub(super) fn prefetch_start(panel: &Panel) {
    let scales_bytes = GROUPS_AHEAD * PANEL_WIDTH * size_of::<f16>();
    (0..2 * PAGES_AT_ONCE).for_each(|page| prefetch(panel.words.wrapping_byte_add(page * PAGE)));
    (0..scales_bytes).step_by(CACHE_LINE).for_each(|byte| prefetch(panel.scales.wrapping_add(byte)));
    (0..PREFETCH_DISTANCE).step_by(CACHE_LINE).for_each(|byte| prefetch(panel.words.wrapping_byte_add(byte)));
}

/// Now and then, prefetches a line of each of the next pages. Translating their addresses together, and not each when the
/// other prefetches reach it, makes one row 15% faster in a virtual machine.
#[inline(always)]
fn prefetch_pages<B: Block>(block: *const i32) {
    if block.addr() % (PAGES_AT_ONCE * PAGE) < words_per_block(B::BITS) * size_of::<i32>() {
        (PAGES_AT_ONCE..2 * PAGES_AT_ONCE).for_each(|page| prefetch(block.wrapping_byte_add(page * PAGE)));
    }
}

/// The scales of one group of a micro-panel.
#[repr(align(64))]
struct Scales([f32; PANEL_WIDTH]);

impl Scales {
    /// # Safety
    ///
    /// The panel's weights are borrowed, and have this group.
    #[inline(always)]
    unsafe fn load<S: Floats>(&mut self, simd: S, panel: &Panel, group: usize) {
        let mut column = 0;
        while column < PANEL_WIDTH {
            let offset = panel.scales_layout.at((column, group, 0)) as usize;
            let ahead = offset + panel.scales_layout.at((0, 1, 0)) as usize * GROUPS_AHEAD;
            // SAFETY: the caller's promise, and a micro-panel is a whole number of vectors wide.
            unsafe {
                let vector = if panel.has_f16_scales {
                    prefetch(panel.scales.cast::<f16>().wrapping_add(ahead));
                    simd.load_f16(panel.scales.cast::<f16>().add(offset))
                } else {
                    prefetch(panel.scales.cast::<f32>().wrapping_add(ahead));
                    simd.load(panel.scales.cast::<f32>().add(offset))
                };
                simd.store(self.0.as_mut_ptr().add(column), vector);
            }
            column += S::LANES;
        }
    }
}

/// What the tiles need of the layouts. The compiler folds it to constants, which takes it far longer if each unrolled step
/// evaluates the layouts for itself.
struct Offsets {
    /// From a row's record to the next row's, in words.
    row_of_a: usize,
    row_of_sums: usize,
    /// From a word of the weights to that of the next column.
    column: usize,
    /// From a word of the weights to the next one along K.
    word: usize,
    /// For each step of a word, the shift that lines its weights up with A.
    shifts: [i32; 4],
}

impl Offsets {
    #[inline(always)]
    fn new<D: Dot, B: Block>() -> Self {
        let mut shifts = [0; 4];
        for (step, shift) in shifts.iter_mut().enumerate() {
            *shift = B::place(element_of_a(D::WORD_LEN, 0, step), 0).shift as i32;
        }
        Self {
            row_of_a: Record::of(D::WORD_LEN).layout(TILE_ROWS, 1).at((0, 1, 0)) as usize,
            row_of_sums: sums_layout(TILE_ROWS).at((0, 1)) as usize,
            column: B::place(0, 1).word,
            word: B::place(B::WEIGHTS_PER_WORD, 0).word,
            shifts,
        }
    }
}

/// The register tiles that lie side by side across one block of a micro-panel. Its unsafe methods rely on the promise of
/// [`Strip`], and on the strip having `ROWS` rows from these on.
struct Tiles<'a, D: Dot, B> {
    simd: D::Simd,
    base: D::Base,
    offsets: &'a Offsets,
    /// The first row's record for this block.
    records: *const i32,
    weights: *const i32,
    scales: &'a Scales,
    /// The first row's sums.
    sums: *mut f32,
    block: PhantomData<B>,
}

/// By row, and by vector of the row. A tile uses a corner of the array, which the compiler keeps in registers.
type Accumulators<D> = [[Vector<D, i32>; TILE_VECTORS]; TILE_ROWS];

impl<D: Dot, B: Block> Tiles<'_, D, B> {
    const LANES: usize = <D::Simd as Vectors<i32>>::LANES;
    const RECORD: Record = Record::of(D::WORD_LEN);
    /// The steps that one word of weights serves.
    const STEPS_PER_WORD: usize = B::WEIGHTS_PER_WORD / D::WORD_LEN;
    /// The bits of a weight, at the bottom of each slot of a word.
    const MASK: i32 = (u32::MAX / ((1 << (WORD_BITS / D::WORD_LEN)) - 1) * ((1 << B::BITS as u32) - 1)) as i32;

    /// The vectors in a row of a tile. Half of the registers are accumulators.
    const fn vectors(rows: usize) -> usize {
        if rows * TILE_VECTORS <= D::Base::REGISTERS / 2 { TILE_VECTORS } else { TILE_VECTORS / 2 }
    }

    #[inline(always)]
    unsafe fn multiply<const ROWS: usize>(&self) {
        let mut left = 0;
        while left < PANEL_WIDTH {
            let mut accumulators = [[self.simd.splat(0); TILE_VECTORS]; TILE_ROWS];
            // SAFETY: the caller's promise, and a micro-panel is a whole number of tiles wide.
            unsafe {
                unrolled!(row < ROWS, {
                    accumulators[row] = [D::start(self.base, self.correction(row)); TILE_VECTORS]
                });
                let mut word = 0;
                while word < B::WORDS {
                    self.add_word::<ROWS>(&mut accumulators, word, left);
                    // One row stays a loop. Unrolled, it reads bytes from memory 13% slower.
                    word = if ROWS == 1 { opaque(word as isize + 1) as usize } else { word + 1 };
                }
                self.add_to_sums::<ROWS>(&accumulators, left);
            }
            left += const { Self::vectors(ROWS) } * Self::LANES;
        }
    }

    #[inline(always)]
    unsafe fn word_of_a(&self, row: usize, word: usize) -> i32 {
        // SAFETY: the caller's promise.
        unsafe { *self.records.add(row * self.offsets.row_of_a + word) }
    }

    #[inline(always)]
    unsafe fn correction(&self, row: usize) -> Vector<D, i32> {
        // SAFETY: the caller's promise.
        D::splat(self.simd, unsafe { self.word_of_a(row, Self::RECORD.correction()) })
    }

    /// Takes the steps of one word of each column, in the tile whose first column is `left`.
    #[inline(always)]
    unsafe fn add_word<const ROWS: usize>(&self, accumulators: &mut Accumulators<D>, word: usize, left: usize) {
        let Self { simd, base, offsets, .. } = *self;
        // SAFETY: the caller's promise.
        unsafe {
            let first = self.weights.add(word * offsets.word + left * offsets.column);
            let mut words = [simd.splat(0); TILE_VECTORS];
            unrolled!(vector < Self::vectors(ROWS), {
                let address = first.add(vector * Self::LANES * offsets.column);
                words[vector] = simd.load(address);
                if (vector * size_of::<Vector<D, i32>>()).is_multiple_of(CACHE_LINE) {
                    prefetch(address.wrapping_byte_add(PREFETCH_DISTANCE));
                }
            });
            let mut weights = words;
            unrolled!(step < Self::STEPS_PER_WORD, {
                let shift = simd.splat(offsets.shifts[step]);
                unrolled!(vector < Self::vectors(ROWS), {
                    weights[vector] = base.and(base.shift_right_logical(words[vector], shift), simd.splat(Self::MASK));
                });
                let mut row = 0;
                while row < ROWS {
                    let a = D::splat(simd, self.word_of_a(row, word * Self::STEPS_PER_WORD + step));
                    unrolled!(vector < Self::vectors(ROWS), {
                        let accumulator = &mut accumulators[row][vector];
                        *accumulator = simd.pin(D::apply(simd, a, weights[vector], *accumulator));
                    });
                    row += 1;
                }
            });
        }
    }

    #[inline(always)]
    unsafe fn add_to_sums<const ROWS: usize>(&self, accumulators: &Accumulators<D>, left: usize) {
        let base = self.base;
        // SAFETY: the caller's promise.
        unsafe {
            let mut scales = [Vectors::<f32>::splat(base, 0.0); TILE_VECTORS];
            unrolled!(vector < Self::vectors(ROWS), {
                scales[vector] = Vectors::<f32>::load(base, self.scales.0.as_ptr().add(left + vector * Self::LANES));
            });
            unrolled!(row < ROWS, {
                let scale_of_a = f32::from_bits(self.word_of_a(row, Self::RECORD.scale()) as u32);
                let scale_of_a = Vectors::<f32>::splat(base, scale_of_a);
                let mut vector = 0;
                while vector < const { Self::vectors(ROWS) } {
                    let dots = base.to_float(D::end(base, accumulators[row][vector], self.correction(row)));
                    let scaled = Vectors::<f32>::mul(base, dots, scales[vector]);
                    let sums = self.sums.add(row * self.offsets.row_of_sums + left + vector * Self::LANES);
                    let old = Vectors::<f32>::load(base, sums);
                    Vectors::<f32>::store(base, sums, Vectors::<f32>::mul_add(base, scaled, scale_of_a, old));
                    vector += 1;
                }
            });
        }
    }
}
