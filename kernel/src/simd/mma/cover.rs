//! Covers a static C with register tiles.

#![allow(
    clippy::needless_range_loop,
    reason = "an iterator would have to be optimised away before its loop is unrolled"
)]

use layout_types::prelude::*;

use super::checks::{check_extents, static_extents};
use super::lines::Lines;
use super::tile::{Registers, Tile};
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::Isa;
use crate::simd::raw::{self, Scalar, Simd, Vectors, Width};
use crate::simd::{Lane, Present};

/// The most rows of a tile.
const MAX_HEIGHT: usize = 16;
/// The most vectors in a row of a tile.
const MAX_WIDTH: usize = 4;
/// A wide C gets tiles with room for this many rows, as in the microkernel of `layout-gemm`.
const USUAL_HEIGHT: usize = 6;
/// A C with no more vectors in a row than this is not cut along N.
const MAX_UNCUT_WIDTH: usize = 3;

/// How a product's accumulators become C. Its methods are inlined where the instruction set is enabled.
pub trait Epilogue<T: Scalar>: Copy {
    /// If not, A and B are not read, and the accumulators are zero.
    #[inline(always)]
    fn needs_product(self) -> bool {
        true
    }

    /// The new value of a vector of C. `load_c` gives the old one.
    fn update<R: Vectors<T>>(self, simd: R, accumulator: R::Vector, load_c: impl FnOnce() -> R::Vector) -> R::Vector;

    /// Runs once, after all of C has been updated.
    #[inline(always)]
    fn finish(self, _simd: impl Simd, _c: ViewMut<'_, T, impl Layout>) {}
}

/// `C += A * Bᵀ`.
#[derive(Clone, Copy)]
pub(in crate::simd) struct Add;

impl<T: Scalar> Epilogue<T> for Add {
    #[inline(always)]
    fn update<R: Vectors<T>>(self, simd: R, accumulator: R::Vector, load_c: impl FnOnce() -> R::Vector) -> R::Vector {
        simd.mul_add(simd.splat(T::ONE), load_c(), accumulator)
    }
}

/// Multiplies A by Bᵀ, and merges that into C by the epilogue. C must be static. It panics unless the extents agree.
#[inline(always)]
#[track_caller]
pub fn multiply<T: Lane>(
    present: Present,
    a: View<'_, T, impl Layout>,
    b: View<'_, T, impl Layout>,
    c: ViewMut<'_, T, impl Layout>,
    epilogue: impl Epilogue<T>,
) {
    let layout = c.layout();
    let [m, n] = layout.extents();
    check_extents(a.layout(), b.layout(), [m, n]);
    // Vectors run along the rows of C, so a column-major C is computed as its transpose.
    if m > 1 && (n <= 1 || layout.at((1, 0)).unsigned_abs() < layout.at((0, 1)).unsigned_abs()) {
        Product { a: b, b: a, c: c.transposed(), epilogue }.choose_width(present);
    } else {
        Product { a, b, c, epilogue }.choose_width(present);
    }
}

/// How a static C is cut into register tiles.
#[derive(Clone, Copy)]
struct Tiles {
    /// The rows of most tiles.
    height: usize,
    /// How many tiles at the top of C have one more row than that.
    tall_count: usize,
    /// How many tiles there are from top to bottom.
    count: usize,
    /// The columns of each tile. The last tiles along N take what is left.
    columns: usize,
}

impl Tiles {
    /// The fewest tiles, as equal as can be. Their accumulators may take three quarters of the registers, and A and B the
    /// rest.
    const fn new([m, n]: [usize; 2], lanes: usize, registers: usize) -> Self {
        let accumulators = registers / 4 * 3;
        let vectors = n.div_ceil(lanes);
        if m == 0 || vectors == 0 {
            return Self { height: 0, tall_count: 0, count: 0, columns: 1 };
        }
        let parts = if vectors <= MAX_UNCUT_WIDTH { 1 } else { vectors.div_ceil(accumulators / USUAL_HEIGHT) };
        let width = vectors.div_ceil(parts);
        let tallest = if accumulators / width < MAX_HEIGHT { accumulators / width } else { MAX_HEIGHT };
        let count = m.div_ceil(tallest);
        Self { height: m / count, tall_count: m % count, count, columns: width * lanes }
    }
}

/// A product whose extents have been checked.
struct Product<'a, T, A, B, C, E> {
    a: View<'a, T, A>,
    b: View<'a, T, B>,
    c: ViewMut<'a, T, C>,
    epilogue: E,
}

impl<T: Lane, A: Layout, B: Layout, C: Layout, E: Epilogue<T>> Product<'_, T, A, B, C, E> {
    const EXTENTS: [usize; 2] = match static_extents::<C>() {
        [Some(m), Some(n)] => [m, n],
        _ => panic!("C is not a static matrix"),
    };
    const N: usize = {
        let [_, n] = Self::EXTENTS;
        n
    };

    /// Takes the widest vectors that a row of C fills more than half of. The tests are constants, so that the caller's
    /// build makes no code for the other widths.
    #[inline(always)]
    fn choose_width(self, present: Present) {
        // SAFETY: the CPU has that instruction set, and AVX-512 includes AVX2.
        unsafe {
            match present.isa() {
                #[cfg(target_arch = "x86_64")]
                Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512
                    if const { Self::N > T::On::<raw::Avx2>::LANES } =>
                {
                    self.enable(raw::Avx512::assumed())
                }
                #[cfg(target_arch = "x86_64")]
                Isa::Amx | Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 | Isa::Avx2 => {
                    if const { Self::N > T::On::<raw::Avx2Half>::LANES } {
                        self.enable(raw::Avx2::assumed())
                    } else {
                        self.enable(raw::Avx2Half::assumed())
                    }
                }
                #[cfg(target_arch = "aarch64")]
                Isa::Neon => self.enable(raw::Neon::assumed()),
                _ => self.enable(raw::Portable::assumed()),
            }
        }
    }

    #[inline(always)]
    fn enable<R: Width>(self, simd: R) {
        let Self { a, b, c, epilogue } = self;
        simd.enable_with(
            a,
            b,
            c,
            #[inline(always)]
            move |a, b, c| Product { a, b, c, epilogue }.multiply(simd),
        );
    }

    const fn tiles<R: Width>() -> Tiles {
        Tiles::new(Self::EXTENTS, T::On::<R>::LANES, R::REGISTERS)
    }

    #[inline(always)]
    fn multiply<R: Width>(mut self, simd: R) {
        let columns = const { Self::tiles::<R>().columns };
        // The constant tests leave out edges that do not exist, which saves the caller's build time.
        if const { Self::N >= Self::tiles::<R>().columns } {
            for index in 0..Self::N / columns {
                self.multiply_columns(simd, index * columns, columns);
            }
        }
        if const { !Self::N.is_multiple_of(Self::tiles::<R>().columns) } {
            self.multiply_columns(simd, Self::N - Self::N % columns, Self::N % columns);
        }
        self.epilogue.finish(simd, self.c);
    }

    /// Computes one column of tiles, which must lie in C.
    #[inline(always)]
    fn multiply_columns<R: Width>(&mut self, simd: R, left: usize, columns: usize) {
        let Tiles { height, tall_count, count, .. } = const { Self::tiles::<R>() };
        let simd = T::on(simd);
        if const { Self::tiles::<R>().tall_count > 0 } {
            for index in 0..tall_count {
                self.multiply_tile(simd, Tile::new(simd, [index * (height + 1), left], [height + 1, columns]));
            }
        }
        for index in tall_count..count {
            self.multiply_tile(simd, Tile::new(simd, [tall_count + index * height, left], [height, columns]));
        }
    }

    /// The tile must lie in C.
    #[inline(always)]
    fn multiply_tile<R: Vectors<T>>(&mut self, simd: R, tile: Tile<T, R>) {
        let mut accumulators: Registers<T, R, MAX_HEIGHT, MAX_WIDTH> = [[simd.splat(T::ZERO); MAX_WIDTH]; MAX_HEIGHT];
        if self.epilogue.needs_product() {
            // SAFETY: the tile lies in C, and the extents of A and B agree with C's.
            unsafe { tile.accumulate(&mut accumulators, self.a, self.b, true) };
        }

        // All of a row is loaded before any of it is stored, since two vectors may overlap.
        let lines = Lines::<_, 1>(self.c.layout());
        let origin = self.c.as_mut_ptr();
        let is_consecutive = tile.is_consecutive_in(lines);
        for row in 0..tile.rows {
            let results = &mut accumulators[row];
            for vector in 0..tile.width() {
                let result = self.epilogue.update(
                    simd,
                    results[vector],
                    #[inline(always)]
                    // SAFETY: the tile lies in C.
                    || unsafe { lines.load(simd, origin, tile.piece_of_c(row, vector, is_consecutive)) },
                );
                results[vector] = if tile.used_lanes() < R::LANES { simd.all_lanes(result) } else { result };
            }
            for vector in 0..tile.width() {
                // SAFETY: the tile lies in C.
                unsafe { lines.store(simd, origin, tile.piece_of_c(row, vector, is_consecutive), results[vector]) };
            }
        }
    }
}
