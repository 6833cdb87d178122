//! Products of a few rows by a B whose columns are consecutive in memory, as those of `weights.t()` are.
//!
//! Each element of C is a dot product, with the vectors along K. So B is not packed: it is read once, and widened on the way.

#![expect(clippy::needless_range_loop, reason = "the indices name registers")]

use half::{bf16, f16};

use super::tile::{Tile, elements};
use crate::simd::raw::{CACHE_LINE, MAX_LANES, prefetch};
use crate::simd::{Load, Present, Simd, Vector, dispatch, groups};
use crate::tile::ir::Type;

/// The columns of a register tile.
const NR: usize = 4;
/// How far ahead B is prefetched, in bytes over all its streams. It is more than a core reads during the latency of memory.
const LOOKAHEAD: usize = 8192;

/// `c = a * b + addend`.
pub(super) struct Dots {
    /// Of `f32`. It has consecutive rows, as `c` and the addend have.
    pub(super) a: Tile,
    pub(super) b: Tile,
    pub(super) b_type: Type,
    pub(super) c: Tile,
    /// It is `c`, or lies apart from it.
    pub(super) addend: Option<Tile>,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) depth: usize,
}

/// The numbers of a register tile's columns. Some may be past the last of B.
type Columns = [usize; NR];

/// Prefetches the columns of a later register tile.
struct Cursor {
    next: *const u8,
    /// In bytes: between the columns, and from one step to the next.
    spacing: isize,
    advance: usize,
}

impl Cursor {
    #[inline(always)]
    fn step(&mut self) {
        for column in 0..NR as isize {
            prefetch(self.next.wrapping_offset(self.spacing.wrapping_mul(column)));
        }
        self.next = self.next.wrapping_add(self.advance);
    }
}

impl Dots {
    /// Whether B has a type and an order that this routine takes, and is deep enough to pay for summing across the lanes.
    pub(super) fn is_suitable(&self) -> bool {
        const LEAST_DEPTH_PER_ROW: usize = 8;
        matches!(self.b_type, Type::F32 | Type::F16 | Type::Bf16)
            && self.b.strides[0] == self.b_type.bytes() as isize
            && self.depth >= LEAST_DEPTH_PER_ROW * self.rows
    }

    /// # Safety
    ///
    /// The product must be suitable, and its tiles must have all its rows, columns and depth.
    pub(super) unsafe fn multiply(&self, isa: Present) {
        // SAFETY: the caller's promise.
        dispatch!(isa, |simd| unsafe {
            match self.b_type {
                Type::F32 => self.cover::<f32, _>(simd),
                Type::F16 => self.cover::<f16, _>(simd),
                _ => self.cover::<bf16, _>(simd),
            }
        });
    }

    #[inline(never)]
    unsafe fn cover<E: Load<Lane = f32>, S: Simd>(&self, simd: S) {
        simd.enable(
            #[inline(always)]
            // SAFETY: the caller's promise.
            || unsafe { if self.rows == 1 { self.one_row::<E, S>(simd) } else { self.several_rows::<E, S>(simd) } },
        );
    }

    /// The bytes from a column to the first that is at least `lookahead` bytes of B later.
    #[inline(always)]
    fn ahead<E>(&self, lookahead: usize) -> isize {
        self.b.strides[1].wrapping_mul(lookahead.div_ceil(self.depth * size_of::<E>()) as isize)
    }

    /// Reads one column after another. Memory is fastest in its own order, and one row does little else.
    #[inline(always)]
    unsafe fn one_row<E: Load<Lane = f32>, S: Simd>(&self, simd: S) {
        /// Independent accumulators, which hide the latency of a multiply-add.
        const WAYS: usize = 4;
        let (a, depth, ahead) = (self.a.start.cast::<f32>(), self.depth, self.ahead::<E>(LOOKAHEAD));
        for left in (0..self.columns).step_by(NR) {
            let mut accumulators = [simd.splat(0.0_f32); NR];
            // SAFETY: the caller's promise.
            unsafe {
                for column in 0..NR.min(self.columns - left) {
                    let b = self.b.at([0, left + column]).cast::<E>();
                    let mut sums = [simd.splat(0.0_f32); WAYS];
                    let mut step = 0;
                    while step + WAYS * S::LANES <= depth {
                        for line in 0..(WAYS * S::LANES * size_of::<E>()).div_ceil(CACHE_LINE) {
                            prefetch(b.add(step).wrapping_byte_offset(ahead).wrapping_byte_add(line * CACHE_LINE));
                        }
                        for way in 0..WAYS {
                            sums[way] = load(simd, a, step, S::LANES).mul_add(load(simd, b, step, S::LANES), sums[way]);
                            step += S::LANES;
                        }
                    }
                    while step < depth {
                        let count = S::LANES.min(depth - step);
                        sums[0] = load(simd, a, step, count).mul_add(load(simd, b, step, count), sums[0]);
                        step += S::LANES;
                    }
                    accumulators[column] = sums[0] + sums[1] + (sums[2] + sums[3]);
                }
                self.merge(accumulators, 0, [left, left + 1, left + 2, left + 3]);
            }
        }
    }

    /// All the rows go along a few columns while those are in L1. The columns lie far apart, so that each is a stream that
    /// the CPU's own prefetcher follows.
    #[inline(always)]
    unsafe fn several_rows<E: Load<Lane = f32>, S: Simd>(&self, simd: S) {
        let apart = self.columns.div_ceil(NR);
        let (spacing, ahead) = (self.b.strides[1].wrapping_mul(apart as isize), self.ahead::<E>(LOOKAHEAD / NR));
        let most_rows = if S::REGISTERS >= 32 { 4 } else { 3 };
        // The register tiles of all the rows share the prefetching, so that it goes on while each computes.
        let advance = CACHE_LINE.div_ceil(self.rows.div_ceil(most_rows));
        for first in 0..apart {
            let columns = std::array::from_fn(|column| first + column * apart);
            let cursor = &mut Cursor { next: self.b.at([0, first]).wrapping_offset(ahead), spacing, advance };
            let mut top = 0;
            while top < self.rows {
                // SAFETY: the caller's promise. The tile has no more rows than are left, and never leaves just one.
                top += unsafe {
                    match self.rows - top {
                        4 | 7.. if const { S::REGISTERS >= 32 } => {
                            self.register_tile::<E, S, 4>(simd, top, columns, cursor)
                        }
                        2 | 4 => self.register_tile::<E, S, 2>(simd, top, columns, cursor),
                        _ => self.register_tile::<E, S, 3>(simd, top, columns, cursor),
                    }
                };
            }
        }
    }

    /// Returns `HEIGHT`.
    #[inline(always)]
    unsafe fn register_tile<E: Load<Lane = f32>, S: Simd, const HEIGHT: usize>(
        &self,
        simd: S,
        top: usize,
        columns: Columns,
        cursor: &mut Cursor,
    ) -> usize {
        let a: [*const f32; HEIGHT] = std::array::from_fn(|row| self.a.at([top + row, 0]).cast_const().cast());
        // The last column of B stands in for those that are past it.
        let b: [*const E; NR] =
            std::array::from_fn(|at| self.b.at([0, columns[at].min(self.columns - 1)]).cast_const().cast());
        let (line, depth) = (CACHE_LINE / size_of::<E>(), self.depth);
        let mut accumulators = [[simd.splat(0.0_f32); NR]; HEIGHT];
        let mut step = 0;
        // SAFETY: the caller's promise.
        unsafe {
            while step + line <= depth {
                cursor.step();
                for vector in 0..line / S::LANES {
                    accumulate(simd, &mut accumulators, a, b, step + vector * S::LANES, S::LANES);
                }
                step += line;
            }
            while step < depth {
                accumulate(simd, &mut accumulators, a, b, step, S::LANES.min(depth - step));
                step += S::LANES;
            }
            for row in 0..HEIGHT {
                self.merge(accumulators[row], top + row, columns);
            }
        }
        HEIGHT
    }

    /// Writes the sum of each accumulator to its column of C, with the addend.
    #[inline(always)]
    unsafe fn merge<S: Simd>(&self, accumulators: [Vector<f32, S>; NR], row: usize, columns: Columns) {
        let mut sums = [0.0; MAX_LANES];
        groups::sums_of_four(accumulators).store(&mut sums);
        let (c, addend) =
            (self.c.at([row, 0]).cast::<f32>(), self.addend.map(|addend| addend.at([row, 0]).cast::<f32>()));
        for at in 0..NR {
            let column = columns[at];
            if column < self.columns {
                // SAFETY: the caller's promise.
                unsafe { c.add(column).write(sums[at] + addend.map_or(0.0, |addend| addend.add(column).read())) }
            }
        }
    }
}

/// `count` elements from the one at `first`, which are at most a vector.
#[inline(always)]
unsafe fn load<E: Load<Lane = f32>, S: Simd>(simd: S, start: *const E, first: usize, count: usize) -> Vector<f32, S> {
    // SAFETY: the caller's promise.
    simd.load_partial(unsafe { elements::<E>(start.add(first).cast(), count) })
}

/// Adds the products of `count` steps from `first`, which are at most a vector.
#[inline(always)]
unsafe fn accumulate<E: Load<Lane = f32>, S: Simd, const HEIGHT: usize>(
    simd: S,
    accumulators: &mut [[Vector<f32, S>; NR]; HEIGHT],
    a: [*const f32; HEIGHT],
    b: [*const E; NR],
    first: usize,
    count: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut a_vectors = [simd.splat(0.0); HEIGHT];
        for row in 0..HEIGHT {
            a_vectors[row] = load(simd, a[row], first, count);
        }
        for column in 0..NR {
            let b = load(simd, b[column], first, count);
            for row in 0..HEIGHT {
                accumulators[row][column] = groups::pinned(a_vectors[row].mul_add(b, accumulators[row][column]));
            }
        }
    }
}
