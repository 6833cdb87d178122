//! Copies the bits of a block from one tile to another.

use super::pack;
use super::tile::{Extents, Tile, elements, elements_mut, transposed};
use crate::simd::raw::{MAX_LANES, opaque, prefetch};
use crate::simd::{Present, Simd, dispatch};
use crate::tile::ir::Type;

/// # Safety
///
/// Both tiles must have elements of `element_bytes` for all of `extents`. `to` must repeat none. It must lie apart from
/// `from`, or be the same elements in the same order, and then nothing is done.
#[inline]
pub(super) unsafe fn copy(isa: Present, to: Tile, from: Tile, extents: Extents, element_bytes: usize) {
    if to.start == from.start || extents.contains(&0) {
        return;
    }
    // SAFETY: the caller's promise.
    unsafe {
        match element_bytes {
            1 => copy_elements::<u8>(isa, to, from, extents),
            2 => copy_elements::<u16>(isa, to, from, extents),
            _ => copy_elements::<u32>(isa, to, from, extents),
        }
    }
}

unsafe fn copy_elements<T: Copy>(isa: Present, mut to: Tile, mut from: Tile, mut extents: Extents) {
    /// A copy across the source's rows takes so many columns at a time, whose cache lines then stay in L1.
    const STRIP: usize = 8;
    let unit = size_of::<T>() as isize;
    if extents[1] == 1 || (extents[0] > 1 && to.strides[0].unsigned_abs() < to.strides[1].unsigned_abs()) {
        (to, from, extents) = (to.transposed(), from.transposed(), transposed(extents));
    }
    let [rows, columns] = extents;
    // SAFETY: the caller's promise. A row with a unit stride is consecutive elements.
    unsafe {
        match from.strides {
            _ if extents == [1, 1] => to.start.cast::<T>().write(from.start.cast::<T>().read()),
            [_, across] if across == unit && to.strides[1] == unit => {
                (0..rows).for_each(|row| {
                    to.at([row, 0]).cast::<T>().copy_from_nonoverlapping(from.at([row, 0]).cast(), columns)
                });
            }
            [_, 0] if to.strides[1] == unit => {
                (0..rows)
                    .for_each(|row| elements_mut(to.at([row, 0]), columns).fill(from.at([row, 0]).cast::<T>().read()));
            }
            // Vectors move the bits of an `f32` unchanged.
            [4, _] if unit == 4 && to.strides[1] == unit && rows > 1 => transpose(isa, to, from, extents),
            _ => {
                let strip =
                    if from.strides[0].unsigned_abs() < from.strides[1].unsigned_abs() { STRIP } else { columns };
                for left in (0..columns).step_by(strip) {
                    for row in 0..rows {
                        for column in left..columns.min(left + strip) {
                            to.at([row, column]).cast::<T>().write(from.at([row, column]).cast::<T>().read());
                        }
                    }
                }
            }
        }
    }
}

/// Copies elements of four bytes from consecutive columns to consecutive rows.
unsafe fn transpose(isa: Present, to: Tile, from: Tile, [rows, columns]: Extents) {
    // SAFETY: the caller's promise. The three parts cover the extents.
    unsafe {
        let [height, width] = dispatch!(isa, |simd| transpose_squares(simd, to, from, [rows, columns]));
        for (corner, extents) in [([0, width], [height, columns - width]), ([height, 0], [rows - height, columns])] {
            pack::to_floats(isa, Type::F32, to.from(corner), from.from(corner), extents);
        }
    }
}

/// Copies the corner that whole squares of vectors cover, and returns its extents.
///
/// It finishes a few rows of `to` before it starts the next. Rows that lie a power of two apart compete for the same places
/// in a cache, so a line that is left half written is soon evicted. Packing, whose target is compact, goes the other way.
#[inline(always)]
unsafe fn transpose_squares<S: Simd>(simd: S, to: Tile, from: Tile, extents: Extents) -> Extents {
    let [height, width] = extents.map(|extent| extent - extent % S::LANES);
    let mut square = [simd.splat(0.0_f32); MAX_LANES];
    let square = &mut square[..S::LANES];
    // The block to the right is prefetched, since the tiles of a transpose follow one another along the output's rows.
    let [source_ahead, target_ahead] = [from, to].map(|tile| tile.strides[1].wrapping_mul(extents[1] as isize));
    for top in (0..height).step_by(S::LANES) {
        for left in (0..width).step_by(S::LANES) {
            // With opaque strides the compiler steps from line to line. It would otherwise keep each line's address on the stack.
            let (mut source, mut target) = (from.at([top, left]), to.at([top, left]));
            for vector in square.iter_mut() {
                prefetch(source.wrapping_offset(source_ahead));
                // SAFETY: the caller's promise, and the square lies within the extents.
                *vector = simd.load(unsafe { elements::<f32>(source, S::LANES) });
                source = source.wrapping_offset(opaque(from.strides[1]));
            }
            simd.transpose(square);
            for vector in square.iter() {
                prefetch(target.wrapping_offset(target_ahead));
                // SAFETY: as above.
                vector.store(unsafe { elements_mut::<f32>(target, S::LANES) });
                target = target.wrapping_offset(opaque(to.strides[0]));
            }
        }
    }
    [height, width]
}
