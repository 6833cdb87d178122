//! Converts a product's operands to `f32`, in the order in which the microkernel reads them.
//!
//! A is read in place if it can be, and is otherwise converted to a row-major matrix. B is packed into
//! micro-panels, unless few rows use it. Bytes become floats too: `product.rs` says why that is exact.

use half::{bf16, f16};
use layout_types::prelude::*;

use super::narrow::decode_e4m3;
use super::tile::{Extents, Tile, elements, elements_mut};
use crate::simd::raw::{MAX_LANES, prefetch};
use crate::simd::{Load, Present, Simd, Vector, dispatch};
use crate::tile::ir::Type;

const FLOAT: usize = size_of::<f32>();

/// A row-major matrix of `f32` at `start`.
#[inline(always)]
fn row_major(start: *mut u8, [rows, columns]: Extents) -> Tile {
    let layout = layout!(({rows}, {columns}):({columns}, 1));
    Tile { start, strides: [layout.at((1, 0)), layout.at((0, 1))].map(|stride| stride as isize * FLOAT as isize) }
}

pub(super) fn a_bytes([rows, depth]: Extents) -> usize {
    rows * depth * FLOAT
}

/// For any instruction set. It is a multiple of a cache line.
pub(super) fn b_bytes([depth, columns]: Extents) -> usize {
    depth * columns.next_multiple_of(MAX_LANES) * FLOAT
}

/// A as `f32` with consecutive rows: itself, or a copy in `room`.
///
/// # Safety
///
/// `a` must have elements of `ty` for all of `extents`, and `room` must have [`a_bytes`] apart from it.
pub(super) unsafe fn pack_a(isa: Present, ty: Type, a: Tile, extents: Extents, room: *mut u8) -> Tile {
    if ty == Type::F32 && (a.strides[1] == FLOAT as isize || extents[1] == 1) {
        return a;
    }
    let packed = row_major(room, extents);
    // SAFETY: the caller's promise.
    unsafe { to_floats(isa, ty, packed, a, extents) };
    packed
}

/// A block of B in micro-panels, which follow one another. Each is a row-major matrix of the whole depth, with
/// 1, 2 or 4 vectors in a row. All are as wide as the microkernel allows, but for the last few.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    pub(super) start: *mut u8,
    /// K and N.
    pub(super) extents: Extents,
    pub(super) lanes: usize,
    pub(super) most_vectors: usize,
    /// For a B that is not packed, the bytes from one row to the next. Its micro-panels lie side by side.
    pub(super) pitch: Option<isize>,
}

#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub(super) tile: Tile,
    /// Its first column of B.
    pub(super) left: usize,
    /// How many columns of B it has. Any more lanes are zeros.
    pub(super) columns: usize,
    pub(super) vectors: usize,
}

impl Panels {
    /// The micro-panel that starts at this column, unless that is past the last.
    #[inline(always)]
    pub(super) fn at(self, left: usize) -> Option<Panel> {
        let [depth, all_columns] = self.extents;
        let rest = all_columns.checked_sub(left).filter(|&rest| rest > 0)?;
        let mut vectors = self.most_vectors;
        while (vectors - 1) * self.lanes >= rest {
            vectors /= 2;
        }
        let width = vectors * self.lanes;
        let tile = match self.pitch {
            None => row_major(self.start.wrapping_add(left * depth * FLOAT), [depth, width]),
            Some(pitch) => Tile { start: self.start, strides: [pitch, FLOAT as isize] }.from([0, left]),
        };
        Some(Panel { tile, left, columns: width.min(rest), vectors })
    }

    /// The same micro-panels where they lie in `b`, if its rows are whole vectors of `f32`.
    pub(super) fn in_place(self, ty: Type, b: Tile) -> Option<Self> {
        let has_vectors =
            ty == Type::F32 && b.strides[1] == FLOAT as isize && self.extents[1].is_multiple_of(self.lanes);
        has_vectors.then_some(Self { start: b.start, pitch: Some(b.strides[0]), ..self })
    }

    fn iter(self) -> impl Iterator<Item = Panel> {
        std::iter::successors(self.at(0), move |panel| self.at(panel.left + panel.columns))
    }

    /// # Safety
    ///
    /// `b` must have elements of `ty` for all of the extents, and `start` must have [`b_bytes`] apart from it.
    pub(super) unsafe fn pack(self, isa: Present, ty: Type, b: Tile) {
        /// A row-major B is read in so many streams at a time, each from end to end.
        const ROWS: usize = 16;
        let depth = self.extents[0];
        let rows = if b.strides[1] == ty.bytes() as isize { ROWS } else { depth };
        for top in (0..depth).step_by(rows) {
            let rows = rows.min(depth - top);
            for Panel { tile, left, columns, vectors } in self.iter() {
                let width = vectors * self.lanes;
                // SAFETY: the caller's promise.
                unsafe {
                    if columns < width {
                        elements_mut(tile.at([top, 0]), rows * width).fill(0.0_f32);
                    }
                    to_floats(isa, ty, tile.from([top, 0]), b.from([top, left]), [rows, columns]);
                }
            }
        }
    }
}

/// An element of a factor.
trait Factor: Load {
    fn to_float<S: Simd>(loaded: Vector<Self::Lane, S>) -> Vector<f32, S>;
}

macro_rules! factors {
    ($($type:ty: |$loaded:ident| $float:expr;)*) => {$(
        impl Factor for $type {
            #[inline(always)]
            fn to_float<S: Simd>($loaded: Vector<Self::Lane, S>) -> Vector<f32, S> {
                $float
            }
        }
    )*};
}

/// Converts a block of any type of factor to a tile of `f32` with consecutive rows.
///
/// # Safety
///
/// Both tiles must have their elements for all of `extents`, and lie apart.
pub(super) unsafe fn to_floats(isa: Present, ty: Type, to: Tile, from: Tile, extents: Extents) {
    // SAFETY: the caller's promise.
    unsafe {
        match ty {
            Type::F32 => convert::<f32>(isa, to, from, extents),
            Type::F16 => convert::<f16>(isa, to, from, extents),
            Type::Bf16 => convert::<bf16>(isa, to, from, extents),
            Type::I8 => convert::<i8>(isa, to, from, extents),
            Type::U8 => convert::<u8>(isa, to, from, extents),
            Type::E4m3 => {
                convert::<u8>(isa, to, from, extents);
                decode_in_place(isa, to, extents);
            }
            Type::I32 | Type::Bool => unreachable!("the verifier allows no such factor"),
            Type::Tf32 | Type::F64 => unreachable!("only programs for a GPU have these types"),
        }
    }
}

factors! {
    f32: |loaded| loaded;
    f16: |loaded| loaded;
    bf16: |loaded| loaded;
    i8: |loaded| loaded.to_f32();
    u8: |loaded| loaded.to_f32();
}

/// Replaces the codes of `E4m3`, as floats, by their values.
unsafe fn decode_in_place(isa: Present, tile: Tile, [rows, columns]: Extents) {
    dispatch!(isa, |simd| {
        for row in 0..rows {
            // SAFETY: the caller's promise.
            let codes = unsafe { elements_mut::<f32>(tile.at([row, 0]), columns) };
            simd.map_in_place(
                codes,
                #[inline(always)]
                |codes| decode_e4m3(codes.to_i32()),
            );
        }
    });
}

unsafe fn convert<E: Factor>(isa: Present, to: Tile, from: Tile, extents: Extents) {
    // SAFETY: the caller's promise.
    dispatch!(isa, |simd| unsafe { convert_with::<E, _>(simd, to, from, extents) });
}

#[inline(always)]
unsafe fn convert_with<E: Factor, S: Simd>(simd: S, to: Tile, from: Tile, [rows, columns]: Extents) {
    let unit = size_of::<E>() as isize;
    let whole_columns = columns - columns % S::LANES;
    // The corner that whole vectors cover.
    let mut done = [0, 0];
    // SAFETY: the caller's promise. Each slice goes along a unit stride, within the extents.
    unsafe {
        if from.strides[1] == unit {
            done = [rows, whole_columns];
            for row in 0..rows {
                let source = elements::<E>(from.at([row, 0]), whole_columns).chunks_exact(S::LANES);
                let target = elements_mut::<f32>(to.at([row, 0]), whole_columns).chunks_exact_mut(S::LANES);
                for (source, target) in source.zip(target) {
                    E::to_float(simd.load(source)).store(target);
                }
            }
        } else if from.strides[0] == unit {
            done = [rows - rows % S::LANES, whole_columns];
            let mut square = [simd.splat(0.0); MAX_LANES];
            let square = &mut square[..S::LANES];
            for left in (0..done[1]).step_by(S::LANES) {
                for top in (0..done[0]).step_by(S::LANES) {
                    for (column, vector) in square.iter_mut().enumerate() {
                        prefetch(from.at([top, left + column + S::LANES]));
                        *vector = E::to_float(simd.load(elements::<E>(from.at([top, left + column]), S::LANES)));
                    }
                    simd.transpose(square);
                    for (row, vector) in square.iter().enumerate() {
                        vector.store(elements_mut::<f32>(to.at([top + row, left]), S::LANES));
                    }
                }
            }
        }
        let first_row = if done[1] == columns { done[0] } else { 0 };
        for row in first_row..rows {
            for left in (if row < done[0] { done[1] } else { 0 }..columns).step_by(S::LANES) {
                let count = S::LANES.min(columns - left);
                let mut gathered = [E::default(); MAX_LANES];
                for (column, element) in gathered[..count].iter_mut().enumerate() {
                    *element = from.at([row, left + column]).cast::<E>().read();
                }
                E::to_float(simd.load(&gathered)).store_partial(elements_mut::<f32>(to.at([row, left]), count));
            }
        }
    }
}
