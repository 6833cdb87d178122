//! Small bytes, which need only seven bits: an `i8` from -64 to 64, or a `u8` up to 128.
//!
//! AVX2's `vpmaddubsw` multiplies bytes without widening them first, but it adds each two products in an `i16`, which
//! saturates. It cannot saturate if the bytes of either operand are small. Models that are quantised for AVX2 keep to
//! that, and their products are a third faster for it.

#![allow(unsafe_code)]

use layout_kernel::Dtype;

use crate::cpu::operands::operand::{Operand, Prepacked};
use crate::cpu::operands::problem::Problem;
use crate::problem::Sizes;

/// With fewer rows or columns in C, scanning the bytes takes longer than the faster kernel saves.
const WORTH_SCANNING: usize = 16;
const LEAST_SMALL_I8: i8 = -64;
/// From the least small byte to the greatest.
const SMALL_RANGE: u8 = 128;

pub(crate) fn is_worth_scanning(Sizes { m, n, .. }: Sizes) -> bool {
    m.min(n) >= WORTH_SCANNING
}

/// Whether the problem is known to be exact with the kernel for small bytes.
///
/// # Safety
///
/// See [`Problem`]. A and B are bytes.
pub(crate) unsafe fn cannot_saturate<T>(problem: &Problem<'_, T>) -> bool {
    let Problem { a, b, .. } = problem;
    if let Some(prepacked) = b.prepacked {
        return prepacked == Prepacked::SmallBytes;
    }
    // If A has B's type, packing shifts it by 128, after which it is not small.
    // SAFETY: the caller's promise.
    is_worth_scanning(problem.sizes()) && unsafe { are_all_small(b) || a.dtype != b.dtype && are_all_small(a) }
}

/// Whether all the operand's bytes are small. It stops at the first run that has a large one. An operand that is not
/// consecutive along its rows or its columns is not scanned, and gives false.
///
/// # Safety
///
/// The operand is a view of bytes that is still borrowed.
pub(crate) unsafe fn are_all_small(operand: &Operand) -> bool {
    let Operand { rows, columns, batch, .. } = operand;
    let (inner, outer) = if columns.first.stride == 1 { (columns, rows) } else { (rows, columns) };
    if inner.first.stride != 1 || operand.is_swizzled() {
        return false;
    }
    let least = if operand.dtype == Dtype::I8 { LEAST_SMALL_I8.cast_unsigned() } else { 0 };
    let mut starts =
        (0..batch.size).flat_map(|matrix| (0..outer.size).map(move |index| batch.offset(matrix) + outer.offset(index)));
    starts.all(|start| {
        inner.runs(0..inner.size).all(|run| {
            // SAFETY: the caller's promise, and these elements are consecutive.
            let bytes =
                unsafe { std::slice::from_raw_parts(operand.address::<u8>(start + run.offset), run.indices.len()) };
            bytes.iter().fold(0, |largest, byte| byte.wrapping_sub(least).max(largest)) <= SMALL_RANGE
        })
    })
}
