//! A triangle so small that planning would take longer than computing all of C. The [`shortcut`] does that into
//! a buffer, of which the epilogue stores the triangle.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::Cpu;
use super::driver::triangle::finish_for;
use super::entry_points::EntryPoints;
use super::operands::accumulators::Accumulators;
use super::operands::matrix::{Position, Strides, matrix};
use super::operands::operand::Operand;
use super::operands::problem::{InputTypes, Problem};
use super::shortcut::{self, FlatView};
use crate::factors::Factors;
use crate::problem::Sizes;

/// The most elements of C.
const BUFFER_LEN: usize = 2048;
/// With more multiply-adds, skipping the other triangle saves more time than planning takes.
const MOST_MULTIPLY_ADDS: usize = 1 << 15;

/// Computes the product if it is one such triangle of floats, and returns whether it did. Either way it may have been
/// transposed.
///
/// # Safety
///
/// See [`Problem`].
#[inline(never)]
pub(super) unsafe fn solve<T: EntryPoints>(cpu: &Cpu, problem: &mut Problem<'_, T>) -> bool {
    let Sizes { m, n, k, batch } = problem.sizes();
    let len = m.saturating_mul(n);
    let is_small = batch == 1 && len <= BUFFER_LEN && len.saturating_mul(k) <= MOST_MULTIPLY_ADDS;
    let has_floats = !T::IS_INTEGER && problem.input_types() == InputTypes::both(T::DTYPE);
    if !is_small || len == 0 || !has_floats || problem.b.prepacked.is_some() {
        return false;
    }
    // The epilogue runs along rows.
    if problem.c.columns.stride() != Some(1) {
        problem.transpose();
    }
    let flat = |operand: &Operand| {
        let layout = matrix(operand.rows.size, operand.columns.size, operand.strides()?);
        FlatView::new(operand.element(Position::default()).cast::<T>(), layout)
    };
    let Sizes { m: rows, n: columns, .. } = problem.sizes();
    let mut buffer = MaybeUninit::<[T; BUFFER_LEN]>::uninit();
    let origin = buffer.as_mut_ptr().cast::<T>();
    let layout = matrix(rows, columns, Strides::row_major(columns as i64));
    let (Some(a), Some(b), Some(sums)) = (flat(&problem.a), flat(&problem.b), FlatView::new(origin, layout)) else {
        return false;
    };
    let factors = Factors { alpha: problem.epilogue.alpha, beta: T::ZERO };
    // SAFETY: the caller's promise, and the kernel is the CPU's. The buffer has room for C, and the shortcut fills that.
    unsafe {
        let is_done = shortcut::multiply(cpu, a, b, sums, factors, problem.conjugates());
        if is_done {
            let finish = finish_for(problem, &T::kernel(cpu, problem.input_types(), true));
            finish(problem, &Accumulators { origin, layout, rows, columns, corner: Position::default() }, true);
        }
        is_done
    }
}
