//! BLIS's two innermost loops and its microkernel, with A and B exchanged: a strip of A stays in L1, and goes along all the
//! micro-panels of B.

#![expect(clippy::needless_range_loop, reason = "the indices name registers")]

use super::pack::{Panel, Panels};
use super::tile::{Extents, Tile, elements, elements_mut};
use crate::simd::raw::{CACHE_LINE, prefetch};
use crate::simd::{Present, Simd, Vector, dispatch, groups};

/// The most rows of a register tile.
const MR: usize = 6;
const FLOAT: usize = size_of::<f32>();

/// `c = a * b + addend`, for some steps of K.
pub(super) struct Block {
    /// Of `f32`. This and the tiles below have consecutive rows.
    pub(super) a: Tile,
    pub(super) b: Panels,
    pub(super) c: Tile,
    /// It is `c`, or lies apart from it.
    pub(super) addend: Option<Tile>,
    pub(super) rows: usize,
    pub(super) first_step: usize,
    pub(super) steps: usize,
    /// Whether `c` and the addend are of `i32`, and not of `f32`.
    pub(super) is_integer: bool,
}

/// The most vectors in a row of a register tile. They leave registers for a step of B and an element of A.
const fn most_vectors<S: Simd>() -> usize {
    if S::REGISTERS >= 32 { 4 } else { 2 }
}

/// The micro-panels in which this instruction set reads a B with these extents.
pub(super) fn panels(isa: Present, start: *mut u8, extents: Extents) -> Panels {
    fn of<S: Simd>(_: S, start: *mut u8, extents: Extents) -> Panels {
        Panels { start, extents, lanes: S::LANES, most_vectors: most_vectors::<S>(), pitch: None }
    }
    dispatch!(isa, |simd| of(simd, start, extents))
}

/// # Safety
///
/// The block's tiles must have all its rows, steps and columns, and B must be in [`panels`] for `isa`.
pub(super) unsafe fn multiply(isa: Present, block: &Block) {
    let mut top = 0;
    while top < block.rows {
        // SAFETY: the caller's promise, and the strip has no more rows than are left.
        top += dispatch!(isa, |simd| unsafe {
            match block.rows - top {
                1 => strip::<_, 1>(simd, block, top),
                2 | 3 => strip::<_, 2>(simd, block, top),
                // Two rows have too few accumulators to hide the latency of a multiply-add.
                4 | 5 | 8 => strip::<_, 4>(simd, block, top),
                _ => strip::<_, MR>(simd, block, top),
            }
        });
    }
}

/// Multiplies `HEIGHT` rows, and returns that number.
#[inline(never)]
unsafe fn strip<S: Simd, const HEIGHT: usize>(simd: S, block: &Block, top: usize) -> usize {
    simd.enable(
        #[inline(always)]
        || {
            let panels = Panels { lanes: S::LANES, most_vectors: most_vectors::<S>(), ..block.b };
            let next_strip = block.a.from([top + HEIGHT, block.first_step]);
            let strip_bytes = block.steps * FLOAT;
            let mut prefetched = 0;
            let mut left = 0;
            while let Some(panel) = panels.at(left) {
                left += panel.columns;
                // The next strip of A arrives a part at a time, as this one goes along B.
                while prefetched * panels.extents[1] < strip_bytes * left {
                    (0..MR).for_each(|row| prefetch(next_strip.at([row, 0]).wrapping_add(prefetched)));
                    prefetched += CACHE_LINE;
                }
                // SAFETY: the caller's promise.
                unsafe {
                    match panel.vectors {
                        1 => register_tile::<S, HEIGHT, 1>(simd, block, top, panel),
                        4 if const { most_vectors::<S>() == 4 } => {
                            register_tile::<S, HEIGHT, 4>(simd, block, top, panel)
                        }
                        _ => register_tile::<S, HEIGHT, 2>(simd, block, top, panel),
                    }
                }
            }
        },
    );
    HEIGHT
}

#[inline(always)]
unsafe fn register_tile<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    block: &Block,
    top: usize,
    panel: Panel,
) {
    let c = block.c.from([top, panel.left]);
    let addend = block.addend.map(|addend| addend.from([top, panel.left]));
    let mut accumulators = [[simd.splat(0.0_f32); WIDTH]; HEIGHT];
    // SAFETY: the caller's promise. A micro-panel has whole vectors, and so have C and the addend where they are read as such.
    unsafe {
        let a: [*const f32; HEIGHT] =
            std::array::from_fn(|row| block.a.at([top + row, block.first_step]).cast_const().cast());
        let (mut b, pitch) = (panel.tile.at([block.first_step, 0]), panel.tile.strides[0]);
        let mut step = 0;
        // Nearly all the work is in the largest tile. Unrolling it leaves more of each cycle's instructions to multiply-adds.
        if const { HEIGHT == MR && WIDTH == most_vectors::<S>() } {
            const UNROLLED: usize = 4;
            while step + UNROLLED <= block.steps {
                for _ in 0..UNROLLED {
                    accumulate(simd, &mut accumulators, a, step, b);
                    b = b.wrapping_offset(pitch);
                    step += 1;
                }
            }
        }
        while step < block.steps {
            accumulate(simd, &mut accumulators, a, step, b);
            b = b.wrapping_offset(pitch);
            step += 1;
        }

        if block.is_integer || panel.columns < WIDTH * S::LANES {
            let spilled = accumulators;
            return merge_slowly(simd, spilled.as_flattened(), [HEIGHT, panel.columns], c, addend, block.is_integer);
        }
        for row in 0..HEIGHT {
            for vector in 0..WIDTH {
                let offset = vector * S::LANES * FLOAT;
                let mut sum = accumulators[row][vector];
                if let Some(addend) = addend {
                    sum += simd.load(elements::<f32>(addend.at([row, 0]).add(offset), S::LANES));
                }
                sum.store(elements_mut::<f32>(c.at([row, 0]).add(offset), S::LANES));
            }
        }
    }
}

/// Adds the outer product of one step: that column of the rows `a`, by the row of a micro-panel at `b`.
#[inline(always)]
unsafe fn accumulate<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    accumulators: &mut [[Vector<f32, S>; WIDTH]; HEIGHT],
    a: [*const f32; HEIGHT],
    step: usize,
    b: *const u8,
) {
    let mut b_vectors = [simd.splat(0.0); WIDTH];
    // SAFETY: the caller's promise.
    unsafe {
        for vector in 0..WIDTH {
            b_vectors[vector] = simd.load(elements::<f32>(b.add(vector * S::LANES * FLOAT), S::LANES));
        }
        for row in 0..HEIGHT {
            let a = simd.splat(a[row].add(step).read());
            for vector in 0..WIDTH {
                accumulators[row][vector] = groups::pinned(a.mul_add(b_vectors[vector], accumulators[row][vector]));
            }
        }
    }
}

/// Merges a register tile into C, where C is ragged or of integers.
#[inline(never)]
unsafe fn merge_slowly<S: Simd>(
    simd: S,
    accumulators: &[Vector<f32, S>],
    [rows, columns]: Extents,
    c: Tile,
    addend: Option<Tile>,
    is_integer: bool,
) {
    simd.enable(
        #[inline(always)]
        || {
            let mut accumulators = accumulators.iter();
            for row in 0..rows {
                for (left, &sum) in (0..columns).step_by(S::LANES).zip(&mut accumulators) {
                    let count = S::LANES.min(columns - left);
                    // SAFETY: the caller's promise.
                    unsafe {
                        let before = match addend {
                            Some(addend) => simd.load_partial(elements::<f32>(addend.at([row, left]), count)),
                            None => simd.splat(0.0),
                        };
                        let after =
                            if is_integer { Vector::from_bits(sum.to_i32() + before.to_bits()) } else { sum + before };
                        after.store_partial(elements_mut::<f32>(c.at([row, left]), count));
                    }
                }
            }
        },
    );
}
