//! The epilogue. It runs on each strip as soon as its accumulators are complete, while they are still in a cache.

#![allow(unsafe_code)]

use layout_kernel::simd::raw::{CACHE_LINE, Scalar, Simd, prefetch};

use crate::Activation;
use crate::cpu::operands::accumulators::{Accumulators, Convert};
use crate::cpu::operands::matrix::Position;
use crate::cpu::operands::problem::{Direction, MapSlice, Problem};

/// Accumulators that are in C go through all stages in groups of whole rows, of about this many elements.
const ELEMENTS_AT_ONCE: usize = 512;

/// An instance of [`finish`].
pub(crate) type Finish<T> = unsafe fn(&Problem<'_, T>, &Accumulators<T>, bool);

/// The stages before the user's closure. They are a loop, so that the code for an addend is inlined only once.
#[derive(Clone, Copy)]
enum Stage {
    AddOldC,
    AddBias,
    Activate,
    AddResidual,
}

/// Applies the epilogue to accumulators that hold all of `alpha * A * B`.
///
/// If they are in C, the tiles have added `beta * C` too. If they `are_buffered`, it is added here, and the results are
/// then stored in C.
///
/// # Safety
///
/// See [`Problem`] and [`Accumulators`]. The CPU must have the instruction set.
pub(crate) unsafe fn finish<S: Simd, T: Convert>(problem: &Problem<'_, T>, all: &Accumulators<T>, are_buffered: bool) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable_with(
        problem,
        all,
        are_buffered,
        #[inline(always)]
        // SAFETY: the caller's promise. The addends have been checked against C's shape.
        move |problem, all, are_buffered| unsafe {
            let epilogue = &problem.epilogue;
            let old_c = Some(&problem.c).filter(|_| are_buffered && epilogue.beta != T::ZERO);
            let group_rows = if are_buffered { all.rows } else { (ELEMENTS_AT_ONCE >> all.columns.ilog2()).max(1) };
            let mut done = 0;
            while done < all.rows {
                let group = all.only_rows(done..all.rows.min(done + group_rows));
                done += group.rows;
                for stage in [Stage::AddOldC, Stage::AddBias, Stage::Activate, Stage::AddResidual] {
                    let (factor, addend) = match stage {
                        Stage::AddOldC => (epilogue.beta, old_c),
                        Stage::AddBias => (T::ONE, epilogue.bias.as_ref()),
                        Stage::Activate => {
                            activate(simd, &group, epilogue.activation, done < all.rows);
                            continue;
                        }
                        Stage::AddResidual => (T::ONE, epilogue.residual.as_ref()),
                    };
                    if let Some(addend) = addend {
                        T::add::<S>(&group, factor, addend);
                    }
                }
                if let Some(map) = problem.extras.map {
                    apply_closure(&group, map, problem.is_transposed);
                }
                if are_buffered {
                    T::store(&group, &problem.c);
                }
            }
        },
    );
}

/// Applies the activation. If another group follows, its rows are prefetched meanwhile, because a wide block of B has
/// pushed them out of L1.
///
/// # Safety
///
/// See [`Accumulators`].
#[inline(always)]
unsafe fn activate<S: Simd, T: Convert>(simd: S, group: &Accumulators<T>, activation: Activation, has_next: bool) {
    if activation == Activation::Identity {
        return;
    }
    for row in 0..group.rows {
        let next = group.row(row + group.rows).cast::<T>();
        let mut column = 0;
        while has_next && column < group.columns {
            prefetch(next.wrapping_add(column));
            column += CACHE_LINE / size_of::<T>();
        }
        // SAFETY: the caller's promise.
        T::activate(simd, unsafe { &mut *group.row(row) }, activation);
    }
}

/// The closure gets positions in the user's C, where a row of a transposed problem is a column.
///
/// # Safety
///
/// See [`Accumulators`].
#[inline(always)]
unsafe fn apply_closure<T>(group: &Accumulators<T>, map: MapSlice<'_, T>, is_transposed: bool) {
    for row in 0..group.rows {
        // SAFETY: the caller's promise.
        let values = unsafe { &mut *group.row(row) };
        let start = group.start_of_row(row);
        if is_transposed {
            map(values, Position { row: start.column, column: start.row, ..start }, Direction::DownColumn);
        } else {
            map(values, start, Direction::AlongRow);
        }
    }
}

/// Adds to each of `values` the element of `addends` at the same index.
///
/// # Safety
///
/// The CPU must have the instruction set.
pub(crate) unsafe fn add_row<S: Simd, T: Scalar>(values: &mut [T], addends: &[T]) {
    // SAFETY: the caller's promise.
    unsafe { S::assumed() }.enable(
        #[inline(always)]
        || values.iter_mut().zip(addends).for_each(|(value, &addend)| *value = value.plus(addend)),
    );
}
