//! Copies the bits of a block from one tile to another.

use super::pack;
use super::tile::{Extents, Tile, elements_mut, transposed};
use crate::simd::Present;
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
            [4, _] if unit == 4 && to.strides[1] == unit && rows > 1 => {
                pack::to_floats(isa, Type::F32, to, from, extents)
            }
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
