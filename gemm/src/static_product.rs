//! Products whose shapes are types: no packing, no allocation, and loops that the compiler unrolls.

#![allow(unsafe_code)]

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use layout_kernel::Isa;
use layout_kernel::simd::{self, Present, Simd, Vectors};
use layout_types::prelude::*;

use crate::activate::Activate;
use crate::build_checks::{check_product, extents, is_static_matrix};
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
    /// Calls `product` with the widest vectors that a row of `columns` elements fills more than half of.
    fn with_vectors(columns: usize, product: impl Product<Self>);
}

pub(crate) trait Product<T: Activate> {
    /// `registers` is how many vectors of sums there is room for.
    fn run<S: Vectors<T>, const REGISTERS: usize>(self, simd: S);
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Float for $type {}

        impl Sealed for $type {
            #[inline(always)]
            fn with_vectors(columns: usize, product: impl Product<Self>) {
                #[allow(unused_variables)]
                let bytes = columns * size_of::<Self>();
                // SAFETY: the CPU has the chosen instruction set, and AVX-512 includes AVX2.
                unsafe {
                    match Present::chosen().isa() {
                        #[cfg(target_arch = "x86_64")]
                        Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 if bytes > 32 => {
                            product.run::<_, 24>(simd::Avx512::assumed())
                        }
                        #[cfg(target_arch = "x86_64")]
                        Isa::Avx512Bf16 | Isa::Avx512Vnni | Isa::Avx512 | Isa::Avx2 => match bytes {
                            0..=16 => product.run::<_, 12>(simd::Avx2Half::assumed()),
                            _ => product.run::<_, 12>(simd::Avx2::assumed()),
                        },
                        #[cfg(target_arch = "aarch64")]
                        Isa::Neon => product.run::<_, 24>(simd::Neon::assumed()),
                        _ => product.run::<_, 12>(simd::Portable::assumed()),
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
        let ([m, n], layout) = (const { extents::<C>() }, c.layout());
        let update =
            Update { alpha: T::from_f64(self.alpha), beta: T::from_f64(self.beta), activation: self.activation };
        // Vectors run along the rows of C, so a column-major C is computed as its transpose.
        if m > 1 && (n <= 1 || layout.at((1, 0)).unsigned_abs() < layout.at((0, 1)).unsigned_abs()) {
            T::with_vectors(m, Operands { a: b.transposed(), b: a.transposed(), c: c.transposed(), update });
        } else {
            T::with_vectors(n, Operands { a, b, c, update });
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Update<T> {
    alpha: T,
    beta: T,
    activation: Activation,
}

struct Operands<'a, T, A, B, C> {
    a: View<'a, T, A>,
    b: View<'a, T, B>,
    c: ViewMut<'a, T, C>,
    update: Update<T>,
}

impl<T: Activate, A: Layout, B: Layout, C: Layout> Product<T> for Operands<'_, T, A, B, C> {
    #[inline(always)]
    fn run<S: Vectors<T>, const REGISTERS: usize>(self, simd: S) {
        let Self { a, b, c, update } = self;
        let plain = || Update { alpha: T::ONE, beta: T::ZERO, activation: Activation::Identity };
        // The plain product gets code of its own, with nothing to test or to scale.
        if update == plain() {
            simd.enable_with(
                a,
                b,
                c,
                #[inline(always)]
                move |a, b, c| Operands { a, b, c, update: plain() }.multiply::<S, REGISTERS>(simd),
            );
        } else {
            simd.enable(
                #[inline(always)]
                move || Operands { a, b, c, update }.multiply::<S, REGISTERS>(simd),
            );
        }
    }
}

/// The largest tile, in rows and in vectors.
const MAX_TILE: [usize; 2] = [16, 4];
/// A product that is no deeper than this has no loop over K.
const MAX_UNROLLED: usize = 16;

/// How a static C is cut into register tiles.
#[derive(Clone, Copy)]
struct Tiles {
    /// The height and the number of the taller tiles in a column, and of those that are one row lower.
    rows: [[usize; 2]; 2],
    /// The width of each column of tiles but the last, which takes what is left.
    columns: usize,
}

impl Tiles {
    /// The fewest tiles whose sums fit `registers`, as equal as can be.
    const fn new([m, n]: [usize; 2], lanes: usize, registers: usize) -> Self {
        let (all, usual) = (n.div_ceil(lanes), registers / 6);
        let vectors = if all <= 3 { all } else { all.div_ceil(all.div_ceil(usual)) };
        if m == 0 || vectors == 0 {
            return Self { rows: [[0; 2]; 2], columns: 1 };
        }
        let count = m.div_ceil(if registers / vectors < MAX_TILE[0] { registers / vectors } else { MAX_TILE[0] });
        Self { rows: [[m / count + 1, m % count], [m / count, count - m % count]], columns: vectors * lanes }
    }
}

impl<T: Activate, A: Layout, B: Layout, C: Layout> Operands<'_, T, A, B, C> {
    #[inline(always)]
    fn multiply<S: Vectors<T>, const REGISTERS: usize>(mut self, simd: S) {
        // Edges that do not exist are not even instantiated, which saves the caller's build time.
        macro_rules! tiles {
            () => {
                Tiles::new(extents::<C>(), S::LANES, REGISTERS)
            };
        }
        let (Tiles { rows: [[tall, tall_count], [low, low_count]], columns }, n) =
            const { (tiles!(), extents::<C>()[1]) };
        macro_rules! column_of_tiles {
            ($left:expr, $columns:expr) => {
                if const { tiles!().rows[0][1] > 0 } {
                    for tile in 0..tall_count {
                        self.multiply_tile(simd, [tile * tall, $left], [tall, $columns]);
                    }
                }
                for tile in 0..low_count {
                    self.multiply_tile(simd, [tall_count * tall + tile * low, $left], [low, $columns]);
                }
            };
        }
        if const { extents::<C>()[1] >= tiles!().columns } {
            for column in 0..n / columns {
                column_of_tiles!(column * columns, columns);
            }
        }
        if const { !extents::<C>()[1].is_multiple_of(tiles!().columns) } {
            column_of_tiles!(n - n % columns, n % columns);
        }

        if self.update.activation != Activation::Identity {
            for element in self.c.iter_mut() {
                T::activate(simd, core::slice::from_mut(element), self.update.activation);
            }
        }
    }

    /// The tile must lie in C. Its extents are constants once this is inlined.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn multiply_tile<S: Vectors<T>>(&mut self, simd: S, [top, left]: [usize; 2], [rows, columns]: [usize; 2]) {
        let (Update { alpha, beta, .. }, vectors, depth) =
            (self.update, columns.div_ceil(S::LANES), const { extents::<A>()[1] });
        // A ragged last vector is moved left, over the one before it.
        let count = S::LANES.min(columns);
        let column_of = |vector: usize| left + (vector * S::LANES).min(columns - count);
        let mut sums = [[simd.splat(T::ZERO); MAX_TILE[1]]; MAX_TILE[0]];
        macro_rules! step {
            ($step:expr, $is_first:expr) => {{
                let mut right = [simd.splat(T::ZERO); MAX_TILE[1]];
                for vector in 0..vectors {
                    // SAFETY: the tile lies in C, which has as many columns as B.
                    right[vector] = unsafe { load(simd, self.b, $step, column_of(vector), count) };
                }
                for row in 0..rows {
                    let factor = simd.splat(self.a[(top + row, $step)]);
                    for vector in 0..vectors {
                        let (right, sum) = (right[vector], &mut sums[row][vector]);
                        *sum = simd.pin(if $is_first {
                            simd.mul(factor, right)
                        } else {
                            simd.mul_add(factor, right, *sum)
                        });
                    }
                }
            }};
        }
        // The compiler unrolls only the smallest products by itself.
        macro_rules! straight_steps {
            ($($step:literal)*) => {$(
                if const { $step < straight_depth(extents::<A>()[1]) } {
                    step!($step, $step == 0);
                }
            )*};
        }
        if alpha != T::ZERO {
            straight_steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            if const { extents::<A>()[1] > MAX_UNROLLED } {
                let done = straight_depth(depth);
                for first in (0..(depth - done) / 4).map(|group| done + 4 * group) {
                    step!(first, false);
                    step!(first + 1, false);
                    step!(first + 2, false);
                    step!(first + 3, false);
                }
            }
        }
        for row in 0..rows {
            for vector in 0..vectors {
                let sum = &mut sums[row][vector];
                if alpha != T::ONE && depth > 0 {
                    *sum = simd.mul(simd.splat(alpha), *sum);
                }
                if beta != T::ZERO {
                    // SAFETY: the tile lies in C.
                    let old = unsafe { load(simd, self.c.as_view(), top + row, column_of(vector), count) };
                    *sum = simd.mul_add(simd.splat(beta), old, *sum);
                }
                if count < S::LANES {
                    *sum = simd.all_lanes(*sum);
                }
            }
            for vector in 0..vectors {
                let (place @ (row, column), sum) = ((top + row, column_of(vector)), sums[row][vector]);
                if count == S::LANES && has_consecutive_rows(self.c.layout()) {
                    // SAFETY: these are `count` consecutive elements of C.
                    unsafe { simd.store(self.c.as_mut_ptr().wrapping_offset(self.c.layout().at(place) as isize), sum) };
                } else {
                    let lanes = simd.lanes(sum);
                    for lane in 0..count {
                        self.c[(row, column + lane)] = lanes[lane];
                    }
                }
            }
        }
    }
}

/// How many of the steps come before the loop, which takes four at a time.
const fn straight_depth(depth: usize) -> usize {
    if depth <= MAX_UNROLLED { depth } else { depth % 4 }
}

#[inline(always)]
fn has_consecutive_rows(layout: impl Layout) -> bool {
    let (mut next, mut is_consecutive) = (1, layout.swizzle_and_offset().0.bits() == 0);
    layout.for_each_leaf(
        #[inline(always)]
        |mode, leaf| {
            if mode == 1 && leaf.extent > 1 {
                (is_consecutive, next) = (is_consecutive && leaf.stride == next, next * leaf.extent);
            }
        },
    );
    is_consecutive
}

/// `count` elements of a row, which is up to a vector, and then padding that raises no floating-point flag.
///
/// # Safety
///
/// The row must have so many from `column` on.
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
        |lane| if lane < count { matrix[(row, column + lane)] } else { T::PADDING },
    );
    if count < S::LANES { simd.all_lanes(vector) } else { vector }
}
