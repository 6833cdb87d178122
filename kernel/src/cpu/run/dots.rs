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
/// How far ahead B is prefetched, in bytes. It is about what a core can stream during the latency of memory.
const LOOKAHEAD: usize = 8192;

/// `c = a * b + addend`.
pub(super) struct Dots {
    /// Of `f32`, with consecutive rows.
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

/// Prefetches some later columns of B, with `NR` addresses in each step of a register tile.
struct Cursor {
    next: *const u8,
    /// In bytes: between the addresses of one step, and from one step to the next.
    spacing: isize,
    advance: isize,
}

impl Cursor {
    #[inline(always)]
    fn step(&mut self) {
        for address in 0..NR as isize {
            prefetch(self.next.wrapping_offset(self.spacing.wrapping_mul(address)));
        }
        self.next = self.next.wrapping_offset(self.advance);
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

    /// All the rows go along a few columns of B while those are in L1.
    #[inline(never)]
    unsafe fn cover<E: Load<Lane = f32>, S: Simd>(&self, simd: S) {
        let column_bytes = self.depth * size_of::<E>();
        let columns_ahead = LOOKAHEAD.div_ceil(column_bytes).max(NR);
        let most_rows = if S::REGISTERS >= 32 { 4 } else { 3 };
        // The register tiles of all the rows share the prefetching, so that it goes on while each computes.
        let share = CACHE_LINE.div_ceil(self.rows.div_ceil(most_rows)) as isize;
        // Memory is fastest in its own order.
        let is_one_run = self.b.strides[1] == column_bytes as isize;
        let (spacing, advance) = if is_one_run { (share, share * NR as isize) } else { (self.b.strides[1], share) };
        simd.enable(
            #[inline(always)]
            || {
                for left in (0..self.columns).step_by(NR) {
                    let ahead = &mut Cursor { next: self.b.at([0, left + columns_ahead]), spacing, advance };
                    let mut top = 0;
                    while top < self.rows {
                        // SAFETY: the caller's promise, and the tile has no more rows than are left.
                        top += unsafe {
                            match self.rows - top {
                                1 => self.register_tile::<E, S, 1>(simd, top, left, ahead),
                                4 | 7.. if const { S::REGISTERS >= 32 } => {
                                    self.register_tile::<E, S, 4>(simd, top, left, ahead)
                                }
                                2 | 4 => self.register_tile::<E, S, 2>(simd, top, left, ahead),
                                _ => self.register_tile::<E, S, 3>(simd, top, left, ahead),
                            }
                        };
                    }
                }
            },
        );
    }

    /// Returns `HEIGHT`.
    #[inline(always)]
    unsafe fn register_tile<E: Load<Lane = f32>, S: Simd, const HEIGHT: usize>(
        &self,
        simd: S,
        top: usize,
        left: usize,
        ahead: &mut Cursor,
    ) -> usize {
        let width = NR.min(self.columns - left);
        let a: [*const f32; HEIGHT] = std::array::from_fn(|row| self.a.at([top + row, 0]).cast_const().cast());
        // At the edge, the last column stands in for those that are missing.
        let b: [*const E; NR] =
            std::array::from_fn(|column| self.b.at([0, left + column.min(width - 1)]).cast_const().cast());
        let line = CACHE_LINE / size_of::<E>();
        let mut accumulators = [[simd.splat(0.0_f32); NR]; HEIGHT];
        let mut step = 0;
        // SAFETY: the caller's promise.
        unsafe {
            while step + line <= self.depth {
                ahead.step();
                for vector in 0..line / S::LANES {
                    accumulate(simd, &mut accumulators, a, b, step + vector * S::LANES, S::LANES);
                }
                step += line;
            }
            while step < self.depth {
                accumulate(simd, &mut accumulators, a, b, step, S::LANES.min(self.depth - step));
                step += S::LANES;
            }

            for row in 0..HEIGHT {
                let mut sums = [0.0; MAX_LANES];
                groups::sums_of_four(accumulators[row]).store(&mut sums);
                let position = [top + row, left];
                let addend = self.addend.map(|addend| addend.at(position).cast::<f32>());
                let c = self.c.at(position).cast::<f32>();
                for column in 0..NR {
                    if column < width {
                        c.add(column).write(sums[column] + addend.map_or(0.0, |addend| addend.add(column).read()));
                    }
                }
            }
        }
        HEIGHT
    }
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
            a_vectors[row] = simd.load_partial(elements::<f32>(a[row].add(first).cast(), count));
        }
        for column in 0..NR {
            let b = simd.load_partial(elements::<E>(b[column].add(first).cast(), count));
            for row in 0..HEIGHT {
                accumulators[row][column] = groups::pinned(a_vectors[row].mul_add(b, accumulators[row][column]));
            }
        }
    }
}
