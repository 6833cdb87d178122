//! One tile of a product, accumulated in registers.

#![allow(
    clippy::needless_range_loop,
    reason = "an iterator would have to be optimised away before its loop is unrolled"
)]

use core::marker::PhantomData;

use layout_types::atoms::RegisterTile;
use layout_types::prelude::*;
use layout_types::results::Get;
use layout_types::typenum::{U0, U32, U512, Unsigned};

use super::checks::static_extents;
use super::lines::{Lines, Piece};
use crate::simd::raw::{Scalar, Vectors};

/// A product that is no deeper than this has no loop over K.
const MAX_UNROLLED: usize = 16;
/// The steps in one iteration of the loop over K.
const STEPS_PER_ITERATION: usize = 4;

/// The most registers that any instruction set has, and so the most rows or vectors of a tile.
pub(super) type MaxRegisters = U32;
/// The atom of the largest tile, whose threads are the lanes. Each tile uses a corner of it, so that the caller's build
/// derives its layouts once for each width of vector.
type Atom<Lanes> = RegisterTile<MaxRegisters, U512, Lanes>;

/// Where a tile of vectors of `T` lies in C. Its extents are constants once the functions that take it are inlined.
///
/// The atom's layouts say which element each register starts with. The other lanes follow along N.
#[derive(Clone, Copy)]
pub(super) struct Tile<T, R> {
    simd: R,
    top: usize,
    left: usize,
    pub(super) rows: usize,
    columns: usize,
    lane: PhantomData<T>,
}

/// A tile's accumulators, by row and by vector of the row. A tile may use only a corner, which the compiler keeps in
/// registers.
pub(super) type Registers<T, R, const ROWS: usize, const VECTORS: usize> = [[<R as Vectors<T>>::Vector; VECTORS]; ROWS];

impl<T: Scalar, R: Vectors<T>> Tile<T, R> {
    /// `left` is a multiple of the lanes, and the tile has a column.
    #[inline(always)]
    pub(super) fn new(simd: R, [top, left]: [usize; 2], [rows, columns]: [usize; 2]) -> Self {
        Self { simd, top, left, rows, columns, lane: PhantomData }
    }

    /// The vectors in a row.
    #[inline(always)]
    pub(super) fn width(self) -> usize {
        self.columns.div_ceil(R::LANES)
    }

    /// How many lanes of each vector are used: all, unless the tile is narrower than one vector.
    #[inline(always)]
    pub(super) fn used_lanes(self) -> usize {
        R::LANES.min(self.columns)
    }

    /// Whether the tile's vectors are consecutive in B or in C.
    #[inline(always)]
    pub(super) fn is_consecutive_in<const MODE: usize>(self, lines: Lines<impl Layout, MODE>) -> bool {
        lines.has_consecutive_vectors(R::LANES, self.columns.is_multiple_of(R::LANES))
    }

    /// The piece of a line that starts at this column of the tile. A ragged last vector is moved left, over the one
    /// before it.
    #[inline(always)]
    fn piece(self, line: usize, column: usize, is_consecutive: bool) -> Piece {
        let count = self.used_lanes();
        Piece { line, start: self.left + column.min(self.columns - count), count, is_consecutive }
    }

    /// The row and the column, within the tile, of an accumulator's first lane.
    #[inline(always)]
    pub(super) fn place(row: usize, vector: usize) -> [usize; 2] {
        let index = Atom::<R::Lanes>::default().c_layout().at((0, (vector, row))) as usize;
        [index % MaxRegisters::USIZE, index / MaxRegisters::USIZE]
    }

    /// The piece of C that an accumulator holds.
    #[inline(always)]
    pub(super) fn piece_of_c(self, row: usize, vector: usize, is_consecutive: bool) -> Piece {
        let [row, column] = Self::place(row, vector);
        self.piece(self.top + row, column, is_consecutive)
    }

    /// Adds the tile's part of `A * Bᵀ` to the accumulators, in the order of K. If they `are_zero`, a short product
    /// overwrites them instead.
    ///
    /// # Safety
    ///
    /// A and B must have one depth, A the tile's rows, and B its columns.
    #[inline(always)]
    pub(super) unsafe fn accumulate<A: Layout, B: Layout, const ROWS: usize, const VECTORS: usize>(
        self,
        accumulators: &mut Registers<T, R, ROWS, VECTORS>,
        a: View<'_, T, A>,
        b: View<'_, T, B>,
        are_zero: bool,
    ) {
        let mut steps = Steps { tile: self, a, b, is_consecutive: self.is_consecutive_in(Lines::<_, 0>(b.layout())) };
        // SAFETY: the caller's promise.
        unsafe {
            // If only the run-time strides can tell, they are tested here and not in each step.
            if const { size_of::<Get<B, U0>>() > 0 } {
                if !steps.is_consecutive {
                    return steps.one_by_one(accumulators, 0);
                }
                steps.is_consecutive = true;
            }
            steps.unrolled(accumulators, are_zero);
        }
    }
}

/// The loop over K of one tile. Its methods rely on the promises of [`Tile::accumulate`].
#[derive(Clone, Copy)]
struct Steps<'a, T, R, A: Layout, B: Layout> {
    tile: Tile<T, R>,
    a: View<'a, T, A>,
    b: View<'a, T, B>,
    /// Whether the elements of each vector of B follow one another in memory.
    is_consecutive: bool,
}

impl<T: Scalar, R: Vectors<T>, A: Layout, B: Layout> Steps<'_, T, R, A, B> {
    const STATIC_DEPTH: Option<usize> = {
        let [_, depth] = static_extents::<A>();
        depth
    };
    /// The steps that come before the loop, or instead of it.
    const LEADING: usize = match Self::STATIC_DEPTH {
        Some(depth @ ..=MAX_UNROLLED) => depth,
        Some(depth) => depth % STEPS_PER_ITERATION,
        None => 0,
    };

    #[inline(always)]
    fn depth(self) -> usize {
        let [_, depth] = self.a.layout().extents();
        depth
    }

    #[inline(always)]
    unsafe fn unrolled<const ROWS: usize, const VECTORS: usize>(
        self,
        accumulators: &mut Registers<T, R, ROWS, VECTORS>,
        are_zero: bool,
    ) {
        // The compiler unrolls only the smallest products by itself.
        macro_rules! leading_steps {
            ($($step:literal)*) => {$(
                if const { $step < Self::LEADING } {
                    self.step(accumulators, $step, $step == 0 && are_zero);
                }
            )*};
        }
        // SAFETY: each step is below the depth.
        unsafe {
            leading_steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            if const { !matches!(Self::STATIC_DEPTH, Some(..=MAX_UNROLLED)) } {
                for iteration in 0..self.depth() / STEPS_PER_ITERATION {
                    let first = Self::LEADING + iteration * STEPS_PER_ITERATION;
                    self.step(accumulators, first, false);
                    self.step(accumulators, first + 1, false);
                    self.step(accumulators, first + 2, false);
                    self.step(accumulators, first + 3, false);
                }
            }
            if const { Self::STATIC_DEPTH.is_none() } {
                self.one_by_one(accumulators, self.depth() - self.depth() % STEPS_PER_ITERATION);
            }
        }
    }

    /// Takes the steps from `first` on.
    #[inline(always)]
    unsafe fn one_by_one<const ROWS: usize, const VECTORS: usize>(
        self,
        accumulators: &mut Registers<T, R, ROWS, VECTORS>,
        first: usize,
    ) {
        for step in first..self.depth() {
            // SAFETY: the step is below the depth.
            unsafe { self.step(accumulators, step, false) };
        }
    }

    /// One use of the atom: the rank-1 update by column `step` of A and of B, which must be below the depth.
    #[inline(always)]
    unsafe fn step<const ROWS: usize, const VECTORS: usize>(
        self,
        accumulators: &mut Registers<T, R, ROWS, VECTORS>,
        step: usize,
        overwrites: bool,
    ) {
        let Self { tile, a, b, is_consecutive } = self;
        let simd = tile.simd;
        let atom = Atom::<R::Lanes>::default();
        let mut from_b = [simd.splat(T::ZERO); VECTORS];
        for vector in 0..tile.width() {
            let piece = tile.piece(step, atom.b_layout().at((0, vector)) as usize, is_consecutive);
            // SAFETY: B has this step and the tile's columns.
            from_b[vector] = unsafe { Lines::<_, 0>(b.layout()).load(simd, b.as_ptr(), piece) };
        }
        for row in 0..tile.rows {
            let offset = a.layout().at((tile.top + atom.a_layout().at((0, row)) as usize, step));
            // SAFETY: A has this step and the tile's rows.
            let from_a = simd.splat(unsafe { *a.as_ptr().wrapping_offset(offset as isize) });
            for vector in 0..tile.width() {
                let accumulator = &mut accumulators[row][vector];
                let from_b = from_b[vector];
                *accumulator = simd.pin(if overwrites {
                    simd.mul(from_a, from_b)
                } else {
                    simd.mul_add(from_a, from_b, *accumulator)
                });
            }
        }
    }
}
