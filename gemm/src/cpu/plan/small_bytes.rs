//! Bytes of seven bits. AVX2 multiplies four of them at a time, in an instruction that could saturate on larger ones.
//!
//! It adds two products of an unsigned and a signed byte in `i16`. Those fit if the signed ones are within 64 of zero,
//! or the unsigned ones at most 128. Models that are quantised for AVX2 keep to that, and are a third faster for it.

#![allow(unsafe_code)]

use layout_kernel::Dtype;

use crate::cpu::operands::operand::Operand;
use crate::cpu::operands::problem::Problem;
use crate::problem::Sizes;

/// With fewer rows or columns, looking at the bytes takes longer than it saves.
const WORTH_LOOKING: usize = 16;

/// Whether no sum of two of the problem's products can saturate.
///
/// # Safety
///
/// See [`Problem`]. A and B are bytes.
pub(crate) unsafe fn suit<T>(problem: &Problem<'_, T>) -> bool {
    let (Problem { a, b, .. }, Sizes { m, n, .. }) = (problem, problem.sizes());
    if let Some(packing) = b.packing {
        return packing.has_small_bytes;
    }
    // An A of B's kind is moved by 128, after which it is not small.
    // SAFETY: the caller's promise.
    m.min(n) >= WORTH_LOOKING && unsafe { are_in(b) || a.dtype != b.dtype && are_in(a) }
}

/// Whether all the operand's bytes are small. It stops at the first run with a large one, and is false without runs.
///
/// # Safety
///
/// The operand is a view of bytes that is still borrowed.
pub(crate) unsafe fn are_in(operand: &Operand) -> bool {
    let Operand { rows, columns, batch, .. } = operand;
    let (inner, outer) = if columns.first.stride == 1 { (columns, rows) } else { (rows, columns) };
    if inner.first.stride != 1 || operand.is_swizzled() {
        return false;
    }
    let lowest = if operand.dtype == Dtype::I8 { (-64_i8).cast_unsigned() } else { 0 };
    let mut lines =
        (0..batch.size).flat_map(|matrix| (0..outer.size).map(move |line| batch.offset(matrix) + outer.offset(line)));
    lines.all(|line| {
        inner.runs(0..inner.size).all(|run| {
            // SAFETY: the caller's promise, and these elements are consecutive.
            let bytes =
                unsafe { std::slice::from_raw_parts(operand.address::<u8>(line + run.offset), run.indices.len()) };
            bytes.iter().fold(0, |largest, byte| byte.wrapping_sub(lowest).max(largest)) <= 128
        })
    })
}
