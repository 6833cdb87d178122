//! A register tile that a kernel holds between its products and its own epilogue.

#![allow(
    clippy::needless_range_loop,
    reason = "an iterator would have to be optimised away before its loop is unrolled"
)]

use core::fmt;

use layout_types::prelude::*;
use layout_types::typenum::Unsigned;

use super::checks::check_extents;
use super::lines::{Lines, Piece};
use super::tile::{MaxRegisters, Registers, Tile};
use crate::simd::lane::RawFor;
use crate::simd::{Lane, Simd, Vector};

macro_rules! for_each_accumulator {
    ($row:ident, $vector:ident, $body:block) => {
        for $row in 0..ROWS {
            for $vector in 0..VECTORS $body
        }
    };
}

/// A tile of C in registers: `ROWS` rows of `VECTORS` vectors, laid out as the atom `RegisterTile` says. This is a GEMM's
/// microkernel, for a kernel that has its own loops or its own epilogue. [`Simd::mma`] chooses such tiles by itself.
///
/// A tile must leave registers for one step of B and one element of A, or it loses half its speed. So 6 by 2 suits every
/// instruction set, and 6 by 4 is best where [`Simd::REGISTERS`] is 32.
///
/// ```
/// use layout_kernel::simd::{Accumulators, Simd, dispatch};
/// use layout_types::prelude::*;
///
/// /// `C = relu(A * Bᵀ)`, for a C of 6 rows and any multiple of 32 columns.
/// #[inline(always)]
/// fn linear<S: Simd>(simd: S, a: View<f32, impl Layout>, b: View<f32, impl Layout>, c: ViewMut<f32, impl Layout>) {
///     let [_, depth] = a.layout().extents();
///     let columns = 2 * S::LANES;
///     for (b, c) in b.blocks((columns, depth)).zip(c.blocks((6, columns))) {
///         let mut sums = Accumulators::<f32, S, 6, 2>::zeros(simd);
///         sums.mma(a, b);
///         sums.map(|sum| sum.max(0.0)).store(c);
///     }
/// }
///
/// let a = View::new(&[2.0; 6 * 5], layout!((6, 5):(5, 1)))?;
/// let b = View::new(&[3.0; 64 * 5], layout!((64, 5):(1, 64)))?;
/// let mut c = Fragment::new(layout!((6, 64):(64, 1)), 0.0);
/// dispatch!(|simd| linear(simd, a, b, c.view_mut()));
/// assert_eq!(c.as_slice(), [30.0; 6 * 64]);
/// # Ok::<(), layout_types::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Accumulators<T: Lane, S: Simd, const ROWS: usize, const VECTORS: usize> {
    registers: Registers<T, RawFor<T, S>, ROWS, VECTORS>,
    simd: S,
}

impl<T: Lane, S: Simd, const ROWS: usize, const VECTORS: usize> Accumulators<T, S, ROWS, VECTORS> {
    /// The columns of the tile.
    pub const COLUMNS: usize = VECTORS * Vector::<T, S>::LANES;

    /// A tile of zeros. It fails the build unless the tile has from 1 to 32 vectors.
    #[inline(always)]
    #[track_caller]
    pub fn zeros(simd: S) -> Self {
        const { assert!(matches!(ROWS * VECTORS, 1..=MaxRegisters::USIZE), "a register tile has from 1 to 32 vectors") };
        Self { registers: [[simd.splat(T::ZERO).raw; VECTORS]; ROWS], simd }
    }

    /// A tile that starts with the elements of C, which may be smaller, as at an edge. It panics if C is larger.
    ///
    /// ```
    /// # use layout_kernel::simd::{Accumulators, dispatch};
    /// # use layout_types::prelude::*;
    /// let c = View::new(&[1, 2, 3, 4], layout!((2, 2):(2, 1)))?;
    /// assert_eq!(dispatch!(|simd| Accumulators::<_, _, 6, 2>::load(simd, c).vector(1, 0).reduce_sum()), 7);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn load(simd: S, c: View<'_, T, impl Layout>) -> Self {
        let mut tile = Self::zeros(simd);
        let raw = T::within(simd.raw());
        let lines = Lines::<_, 1>(c.layout());
        let is_whole = Self::is_whole(lines);
        // SAFETY: each piece lies in C.
        unsafe {
            if is_whole {
                for_each_accumulator!(row, vector, {
                    tile.registers[row][vector] = lines.load(raw, c.as_ptr(), Self::whole_piece(row, vector));
                });
            } else {
                for_each_accumulator!(row, vector, {
                    if let Some(piece) = lines.clip(Self::whole_piece(row, vector)) {
                        tile.registers[row][vector] = lines.load_clipped(raw, c.as_ptr(), piece);
                    }
                });
            }
        }
        tile
    }

    /// Adds `A * Bᵀ`, where A is (`ROWS`,K) and B is ([`COLUMNS`](Self::COLUMNS),K). It panics for other extents.
    ///
    /// K and the strides may be run-time integers. B is read by whole vectors if its elements follow one another along N,
    /// at least within each vector, and otherwise one element at a time.
    #[inline(always)]
    #[track_caller]
    pub fn mma(&mut self, a: View<'_, T, impl Layout>, b: View<'_, T, impl Layout>) {
        check_extents(a.layout(), b.layout(), [ROWS, Self::COLUMNS]);
        let tile = Tile::new(T::within(self.simd.raw()), [0, 0], [ROWS, Self::COLUMNS]);
        // A loop elsewhere that is not unrolled keeps `self` in memory. This copy stays in registers all the same.
        let mut registers = self.registers;
        // SAFETY: the extents were checked.
        unsafe { tile.accumulate(&mut registers, a, b, false) };
        self.registers = registers;
    }

    /// One vector of one row. It panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn vector(&self, row: usize, vector: usize) -> Vector<T, S> {
        Vector::new(self.simd, self.registers[row][vector])
    }

    /// The tile with `function` applied to each vector.
    #[inline(always)]
    pub fn map(self, mut function: impl FnMut(Vector<T, S>) -> Vector<T, S>) -> Self {
        self.map_at(
            #[inline(always)]
            |_, sum| function(sum),
        )
    }

    /// [`map`](Self::map), with the row and the column of each vector's first lane.
    ///
    /// ```
    /// # use layout_kernel::simd::{Accumulators, dispatch};
    /// let bias = [0.5_f32; 32];
    /// dispatch!(|simd| {
    ///     let sums = Accumulators::<f32, _, 6, 2>::zeros(simd).map_at(|[_, column], sum| sum + simd.load(&bias[column..]));
    ///     assert_eq!(sums.vector(5, 1).lane(0), 0.5);
    /// });
    /// ```
    #[inline(always)]
    pub fn map_at(mut self, mut function: impl FnMut([usize; 2], Vector<T, S>) -> Vector<T, S>) -> Self {
        for_each_accumulator!(row, vector, {
            let place = Tile::<T, RawFor<T, S>>::place(row, vector);
            self.registers[row][vector] = function(place, self.vector(row, vector)).raw;
        });
        self
    }

    /// Writes the tile to C, which may be smaller, as at an edge. It panics if C is larger.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, mut c: ViewMut<'_, T, impl Layout>) {
        let raw = T::within(self.simd.raw());
        let lines = Lines::<_, 1>(c.layout());
        let origin = c.as_mut_ptr();
        let is_whole = Self::is_whole(lines);
        // SAFETY: each piece lies in C.
        unsafe {
            if is_whole {
                for_each_accumulator!(row, vector, {
                    lines.store(raw, origin, Self::whole_piece(row, vector), self.registers[row][vector]);
                });
            } else {
                for_each_accumulator!(row, vector, {
                    if let Some(piece) = lines.clip(Self::whole_piece(row, vector)) {
                        lines.store_clipped(raw, origin, piece, self.registers[row][vector]);
                    }
                });
            }
        }
    }

    /// Whether C has the tile's extents, and consecutive vectors. It panics if C is larger.
    #[inline(always)]
    #[track_caller]
    fn is_whole(c: Lines<impl Layout, 1>) -> bool {
        let [rows, columns] = c.0.extents();
        if rows > ROWS || columns > Self::COLUMNS {
            too_large([rows, columns], [ROWS, Self::COLUMNS]);
        }
        rows == ROWS && columns == Self::COLUMNS && c.has_consecutive_vectors(Vector::<T, S>::LANES, true)
    }

    /// What an accumulator holds of a C that [`is_whole`](Self::is_whole).
    #[inline(always)]
    fn whole_piece(row: usize, vector: usize) -> Piece {
        let [line, start] = Tile::<T, RawFor<T, S>>::place(row, vector);
        Piece { line, start, count: Vector::<T, S>::LANES, is_consecutive: true }
    }
}

#[cold]
#[track_caller]
fn too_large([rows, columns]: [usize; 2], [tile_rows, tile_columns]: [usize; 2]) -> ! {
    panic!("C is {rows}x{columns}, which is larger than the register tile of {tile_rows}x{tile_columns}")
}

impl<T: Lane + fmt::Debug, S: Simd, const ROWS: usize, const VECTORS: usize> fmt::Debug
    for Accumulators<T, S, ROWS, VECTORS>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.registers.map(|row| row.map(|sum| Vector::<T, S>::new(self.simd, sum))).fmt(f)
    }
}
