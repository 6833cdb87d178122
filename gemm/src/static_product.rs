//! Products whose shapes are types: no packing, no allocation, and loops that the compiler unrolls.

#![allow(unsafe_code)]

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use layout_kernel::Isa;
use layout_kernel::simd::raw::{self, Present, Simd, Vectors};
use layout_types::prelude::*;

use crate::activate::Activate;
use crate::build_checks::{check_product, extents, is_static_matrix};
use crate::factors::Factors;
use crate::{Activation, Gemm};

/// An element type of [`Gemm::run_static`]: `f32` or `f64`. This trait is sealed.
///
/// ```
/// use layout_gemm::{Float, Gemm, View, ViewMut, layout};
///
/// fn square<T: Float>(matrix: [T; 4]) -> [T; 4] {
///     let (a, mut c) = (View::new(&matrix, layout!((2, 2):(2, 1))).unwrap(), matrix);
///     Gemm::new().run_static(a, a, ViewMut::new(&mut c, a.layout()).unwrap());
///     c
/// }
/// assert_eq!(square([1.0_f32, 2.0, 3.0, 4.0]), [7.0, 10.0, 15.0, 22.0]);
/// ```
#[diagnostic::on_unimplemented(message = "a static product cannot multiply `{Self}`", note = "use `f32` or `f64`")]
#[expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]
pub trait Float: Copy + Sealed {}

pub(crate) trait Sealed: Activate {
    /// Calls `product` with the widest vectors that a row of C fills more than half of.
    fn with_vectors<P: Product<Self>>(product: P);
}

/// A product that can run on any instruction set. It stands in for a generic closure.
pub(crate) trait Product<T: Activate> {
    /// The size of a row of C.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    const ROW_BYTES: usize;

    /// `REGISTERS` is how many accumulators there is room for.
    fn run<S: Vectors<T>, const REGISTERS: usize>(self, simd: S);
}

// The accumulators may take three quarters of the vector registers, and A and B the rest.
const OF_16_REGISTERS: usize = 12;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
const OF_32_REGISTERS: usize = 24;

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Float for $type {}

        impl Sealed for $type {
            #[inline(always)]
            fn with_vectors<P: Product<Self>>(product: P) {
                // The tests are constants, so that the caller's build makes no code for the other widths.
                // SAFETY: the CPU has the chosen instruction set, and AVX-512 includes AVX2.
                unsafe {
                    match Present::chosen().isa() {
                        #[cfg(target_arch = "x86_64")]
                        Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 if const { P::ROW_BYTES > 32 } => {
                            product.run::<_, OF_32_REGISTERS>(raw::Avx512::assumed())
                        }
                        #[cfg(target_arch = "x86_64")]
                        Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 | Isa::Avx2 => {
                            if const { P::ROW_BYTES > 16 } {
                                product.run::<_, OF_16_REGISTERS>(raw::Avx2::assumed())
                            } else {
                                product.run::<_, OF_16_REGISTERS>(raw::Avx2Half::assumed())
                            }
                        }
                        #[cfg(target_arch = "aarch64")]
                        Isa::Neon => product.run::<_, OF_32_REGISTERS>(raw::Neon::assumed()),
                        _ => product.run::<_, OF_16_REGISTERS>(raw::Portable::assumed()),
                    }
                }
            }
        }
    )*};
}

floats!(f32, f64);

type Multiply<T, A, B, C> = fn(&Gemm, View<'_, T, A>, View<'_, T, B>, ViewMut<'_, T, C>);

impl Gemm {
    /// Computes a product whose shapes are static, on the calling thread. A small one compiles to straight-line code.
    ///
    /// It never allocates, and works without `std`. Strides may be run-time integers. Shapes that do not make a
    /// product fail the build. With `std`, it panics if the variable `LAYOUT_ISA` is wrong.
    ///
    /// ```
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let (a, b, mut c) = ([1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], [1.0, 0.0, 1.0], [0.0; 2]);
    /// let (a, b) = (View::new(&a, layout!((2, 3):(3, 1)))?, View::new(&b, layout!((3, 1):(1, 1)))?);
    /// Gemm::new().run_static(a, b, ViewMut::new(&mut c, layout!((2, 1):(1, 1)))?);
    /// assert_eq!(c, [4.0, 10.0]);
    /// # Ok::<(), layout_gemm::layout_types::Error>(())
    /// ```
    ///
    /// ```compile_fail,E0080
    /// # use layout_gemm::{Gemm, View, ViewMut, layout};
    /// let (a, mut c) = (View::new(&[0.0_f32; 6], layout!((2, 3):(3, 1))).unwrap(), [0.0; 6]);
    /// Gemm::new().run_static(a, a, ViewMut::new(&mut c, a.layout()).unwrap());
    /// ```
    #[inline(always)]
    pub fn run_static<T: Float, A: Layout, B: Layout, C: Layout>(
        &self,
        a: View<'_, T, A>,
        b: View<'_, T, B>,
        c: ViewMut<'_, T, C>,
    ) {
        check_at_build!(check_product::<A, B, C>());
        // Even behind an `if const`, the kernel of a refused product would be instantiated and add errors of its own.
        let multiply: Multiply<T, A, B, C> = const {
            if is_static_matrix::<A>() && is_static_matrix::<B>() && is_static_matrix::<C>() {
                Self::multiply_static
            } else {
                |_, _, _, _| {}
            }
        };
        multiply(self, a, b, c);
    }

    /// The shapes must have been checked.
    #[inline(always)]
    fn multiply_static<T: Float, A: Layout, B: Layout, C: Layout>(
        &self,
        a: View<'_, T, A>,
        b: View<'_, T, B>,
        c: ViewMut<'_, T, C>,
    ) {
        let [m, n] = const { extents::<C>() };
        let layout = c.layout();
        let factors = Factors::rounded(self.alpha, self.beta);
        let activation = self.activation;
        // Vectors run along the rows of C, so a column-major C is computed as its transpose.
        if m > 1 && (n <= 1 || layout.at((1, 0)).unsigned_abs() < layout.at((0, 1)).unsigned_abs()) {
            T::with_vectors(Operands { a: b.transposed(), b: a.transposed(), c: c.transposed(), factors, activation });
        } else {
            T::with_vectors(Operands { a, b, c, factors, activation });
        }
    }
}

/// A product whose shapes have been checked.
struct Operands<'a, T, A, B, C> {
    a: View<'a, T, A>,
    b: View<'a, T, B>,
    c: ViewMut<'a, T, C>,
    factors: Factors<T>,
    activation: Activation,
}

impl<T: Activate, A: Layout, B: Layout, C: Layout> Product<T> for Operands<'_, T, A, B, C> {
    const ROW_BYTES: usize = Self::N.saturating_mul(size_of::<T>());

    #[inline(always)]
    fn run<S: Vectors<T>, const REGISTERS: usize>(self, simd: S) {
        let Self { a, b, c, factors, activation } = self;
        // The plain product gets code of its own, with nothing to test or to scale.
        if factors == Factors::PLAIN && activation == Activation::Identity {
            simd.enable_with(
                a,
                b,
                c,
                #[inline(always)]
                move |a, b, c| {
                    let plain = Operands { a, b, c, factors: Factors::PLAIN, activation: Activation::Identity };
                    plain.multiply::<S, REGISTERS>(simd)
                },
            );
        } else {
            simd.enable(
                #[inline(always)]
                move || Operands { a, b, c, factors, activation }.multiply::<S, REGISTERS>(simd),
            );
        }
    }
}

/// The most rows of a tile.
const MAX_HEIGHT: usize = 16;
/// The most vectors in a row of a tile.
const MAX_WIDTH: usize = 4;
/// A wide C gets tiles with room for this many rows, as in the microkernel of the other products.
const USUAL_HEIGHT: usize = 6;
/// A C with no more vectors in a row than this is not cut along N.
const MAX_UNCUT_WIDTH: usize = 3;
/// A product that is no deeper than this has no loop over K.
const MAX_UNROLLED: usize = 16;
/// The steps in one iteration of the loop over K.
const STEPS_PER_ITERATION: usize = 4;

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
    /// The fewest tiles whose accumulators fit `registers`, as equal as can be.
    const fn new([m, n]: [usize; 2], lanes: usize, registers: usize) -> Self {
        let vectors = n.div_ceil(lanes);
        if m == 0 || vectors == 0 {
            return Self { height: 0, tall_count: 0, count: 0, columns: 1 };
        }
        let parts = if vectors <= MAX_UNCUT_WIDTH { 1 } else { vectors.div_ceil(registers / USUAL_HEIGHT) };
        let width = vectors.div_ceil(parts);
        let count = m.div_ceil(if registers / width < MAX_HEIGHT { registers / width } else { MAX_HEIGHT });
        Self { height: m / count, tall_count: m % count, count, columns: width * lanes }
    }
}

/// A rectangle of C. Its extents are constants once the functions that take it are inlined.
#[derive(Clone, Copy)]
struct Tile {
    top: usize,
    left: usize,
    rows: usize,
    columns: usize,
}

impl Tile {
    /// The vectors in a row.
    #[inline(always)]
    fn width(self, lanes: usize) -> usize {
        self.columns.div_ceil(lanes)
    }

    /// How many lanes of each vector are used: all, unless the tile is narrower than one vector.
    #[inline(always)]
    fn used_lanes(self, lanes: usize) -> usize {
        lanes.min(self.columns)
    }

    /// The column of C at which a vector starts. A ragged last vector is moved left, over the one before it.
    #[inline(always)]
    fn column_of(self, vector: usize, lanes: usize) -> usize {
        self.left + (vector * lanes).min(self.columns - self.used_lanes(lanes))
    }
}

/// By row, and by vector of the row. A tile uses a corner of the array, which the compiler keeps in registers.
type Accumulators<Vector> = [[Vector; MAX_WIDTH]; MAX_HEIGHT];

#[allow(clippy::needless_range_loop)]
impl<T: Activate, A: Layout, B: Layout, C: Layout> Operands<'_, T, A, B, C> {
    const N: usize = {
        let [_, n] = extents::<C>();
        n
    };
    const K: usize = {
        let [_, k] = extents::<A>();
        k
    };
    /// The steps that come before the loop over K, or instead of it.
    const UNROLLED: usize = if Self::K <= MAX_UNROLLED { Self::K } else { Self::K % STEPS_PER_ITERATION };

    const fn tiles<S: Vectors<T>, const REGISTERS: usize>() -> Tiles {
        Tiles::new(extents::<C>(), S::LANES, REGISTERS)
    }

    #[inline(always)]
    fn multiply<S: Vectors<T>, const REGISTERS: usize>(mut self, simd: S) {
        let columns = const { Self::tiles::<S, REGISTERS>().columns };
        // The constant tests leave out edges that do not exist, which saves the caller's build time.
        if const { Self::N >= Self::tiles::<S, REGISTERS>().columns } {
            for index in 0..Self::N / columns {
                self.multiply_columns::<S, REGISTERS>(simd, index * columns, columns);
            }
        }
        if const { !Self::N.is_multiple_of(Self::tiles::<S, REGISTERS>().columns) } {
            self.multiply_columns::<S, REGISTERS>(simd, Self::N - Self::N % columns, Self::N % columns);
        }

        if self.activation != Activation::Identity {
            for element in self.c.iter_mut() {
                T::activate(simd, core::slice::from_mut(element), self.activation);
            }
        }
    }

    /// Computes one column of tiles, which must lie in C.
    #[inline(always)]
    fn multiply_columns<S: Vectors<T>, const REGISTERS: usize>(&mut self, simd: S, left: usize, columns: usize) {
        let Tiles { height, tall_count, count, .. } = const { Self::tiles::<S, REGISTERS>() };
        if const { Self::tiles::<S, REGISTERS>().tall_count > 0 } {
            for index in 0..tall_count {
                self.multiply_tile(simd, Tile { top: index * (height + 1), left, rows: height + 1, columns });
            }
        }
        for index in tall_count..count {
            self.multiply_tile(simd, Tile { top: tall_count + index * height, left, rows: height, columns });
        }
    }

    /// The tile must lie in C.
    #[inline(always)]
    fn multiply_tile<S: Vectors<T>>(&mut self, simd: S, tile: Tile) {
        let mut accumulators = [[simd.splat(T::ZERO); MAX_WIDTH]; MAX_HEIGHT];
        // The compiler unrolls only the smallest products by itself.
        macro_rules! unrolled_steps {
            ($($step:literal)*) => {$(
                if const { $step < Self::UNROLLED } {
                    self.step(simd, tile, &mut accumulators, $step, $step == 0);
                }
            )*};
        }
        if self.factors.alpha != T::ZERO {
            unrolled_steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            if const { Self::K > MAX_UNROLLED } {
                for iteration in 0..Self::K / STEPS_PER_ITERATION {
                    let first = Self::UNROLLED + iteration * STEPS_PER_ITERATION;
                    self.step(simd, tile, &mut accumulators, first, false);
                    self.step(simd, tile, &mut accumulators, first + 1, false);
                    self.step(simd, tile, &mut accumulators, first + 2, false);
                    self.step(simd, tile, &mut accumulators, first + 3, false);
                }
            }
        }
        self.update_c(simd, tile, &mut accumulators);
    }

    /// One rank-1 update, by column `step` of A and row `step` of B. The first `overwrites` the accumulators.
    #[inline(always)]
    fn step<S: Vectors<T>>(
        &self,
        simd: S,
        tile: Tile,
        accumulators: &mut Accumulators<S::Vector>,
        step: usize,
        overwrites: bool,
    ) {
        let mut b_row = [simd.splat(T::ZERO); MAX_WIDTH];
        for vector in 0..tile.width(S::LANES) {
            // SAFETY: `step` is a row of B, and the tile lies in C, which has as many columns as B.
            b_row[vector] =
                unsafe { load(simd, self.b, step, tile.column_of(vector, S::LANES), tile.used_lanes(S::LANES)) };
        }
        for row in 0..tile.rows {
            let a = simd.splat(self.a[(tile.top + row, step)]);
            for vector in 0..tile.width(S::LANES) {
                let accumulator = &mut accumulators[row][vector];
                let b = b_row[vector];
                *accumulator = simd.pin(if overwrites { simd.mul(a, b) } else { simd.mul_add(a, b, *accumulator) });
            }
        }
    }

    /// Merges the accumulators into C. All of a row is loaded before any of it is stored, since two vectors may
    /// overlap.
    #[inline(always)]
    fn update_c<S: Vectors<T>>(&mut self, simd: S, tile: Tile, accumulators: &mut Accumulators<S::Vector>) {
        let used_lanes = tile.used_lanes(S::LANES);
        // With no terms, an infinite `alpha` must not turn the zeros into NaN.
        let factors = if const { Self::K == 0 } { Factors { alpha: T::ONE, ..self.factors } } else { self.factors };
        for index in 0..tile.rows {
            let row = tile.top + index;
            let results = &mut accumulators[index];
            for vector in 0..tile.width(S::LANES) {
                let result = factors.update(
                    simd,
                    results[vector],
                    #[inline(always)]
                    // SAFETY: the tile lies in C.
                    || unsafe { load(simd, self.c.as_view(), row, tile.column_of(vector, S::LANES), used_lanes) },
                );
                results[vector] = if used_lanes < S::LANES { simd.all_lanes(result) } else { result };
            }
            for vector in 0..tile.width(S::LANES) {
                let column = tile.column_of(vector, S::LANES);
                if used_lanes == S::LANES && has_consecutive_rows(self.c.layout()) {
                    let offset = self.c.layout().at((row, column)) as isize;
                    // SAFETY: the tile lies in C, and these are `LANES` consecutive elements of it.
                    unsafe { simd.store(self.c.as_mut_ptr().wrapping_offset(offset), results[vector]) };
                } else {
                    let lanes = simd.lanes(results[vector]);
                    for lane in 0..used_lanes {
                        self.c[(row, column + lane)] = lanes[lane];
                    }
                }
            }
        }
    }
}

/// Whether the elements of each row follow one another in memory.
#[inline(always)]
fn has_consecutive_rows(layout: impl Layout) -> bool {
    let (swizzle, _) = layout.swizzle_and_offset();
    let mut is_consecutive = swizzle.bits() == 0;
    let mut columns_so_far = 1;
    layout.for_each_leaf(
        #[inline(always)]
        |mode, leaf| {
            if mode == 1 && leaf.extent > 1 {
                is_consecutive &= leaf.stride == columns_so_far;
                columns_so_far *= leaf.extent;
            }
        },
    );
    is_consecutive
}

/// Loads `count` elements of a row, at most a vector. Any other lanes repeat the last element, so that they
/// raise no floating-point flag that its own lane does not.
///
/// # Safety
///
/// The row must lie in the matrix, and have `count` elements from `column` on, at least one.
#[inline(always)]
unsafe fn load<T: Activate, S: Vectors<T>>(
    simd: S,
    matrix: View<'_, T, impl Layout>,
    row: usize,
    column: usize,
    count: usize,
) -> S::Vector {
    if count == S::LANES && has_consecutive_rows(matrix.layout()) {
        // SAFETY: the caller's promise.
        return unsafe { simd.load(matrix.as_ptr().wrapping_offset(matrix.layout().at((row, column)) as isize)) };
    }
    let vector = simd.gather(
        #[inline(always)]
        |lane| matrix[(row, column + lane.min(count - 1))],
    );
    if count < S::LANES { simd.all_lanes(vector) } else { vector }
}
