//! The epilogue. It runs on each strip as soon as its sums are complete, while they are still in a cache.

#![allow(unsafe_code)]

use layout_kernel::simd::{CACHE_LINE, Scalar, Simd, prefetch};

use crate::Activation;
use crate::cpu::operands::problem::Problem;
use crate::cpu::operands::rows::{Convert, Sums};

/// Rows are taken through each stage together, up to about so many elements.
const AT_ONCE: usize = 512;

pub(crate) type Finish<T> = unsafe fn(&Problem<'_, T>, &Sums<T>, bool);

/// Applies the epilogue to complete sums. Staged ones lack `beta * C`, and are then stored in C.
///
/// # Safety
///
/// See [`Problem`] and [`Sums`]. The CPU must have the instruction set.
pub(crate) unsafe fn finish<S: Simd, T: Convert>(problem: &Problem<'_, T>, sums: &Sums<T>, is_staged: bool) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable_with(
        problem,
        sums,
        is_staged,
        #[inline(always)]
        // SAFETY: the caller's promise; the addends have been checked against C's shape.
        move |problem, all, is_staged| unsafe {
            let old = Some(&problem.c).filter(|_| is_staged && problem.epilogue.beta != T::ZERO);
            let height = if is_staged { all.rows } else { (AT_ONCE >> all.columns.ilog2()).max(1) };
            let mut done = 0;
            while done < all.rows {
                let sums = all.part(done..all.rows.min(done + height));
                done += sums.rows;
                for (stage, addend) in
                    [old, problem.epilogue.bias.as_ref(), problem.epilogue.residual.as_ref()].into_iter().enumerate()
                {
                    for row in
                        (0..sums.rows).filter(|_| stage == 2 && problem.epilogue.activation != Activation::Identity)
                    {
                        // A wide block of B has pushed the rows that come next out of L1.
                        let (next, mut column) = (sums.row(row + height).cast::<T>(), 0);
                        while done < all.rows && column < sums.columns {
                            prefetch(next.wrapping_add(column));
                            column += CACHE_LINE / size_of::<T>();
                        }
                        T::activate(simd, &mut *sums.row(row), problem.epilogue.activation);
                    }
                    if let Some(addend) = addend {
                        T::add::<S>(&sums, if stage == 0 { problem.epilogue.beta } else { T::ONE }, addend);
                    }
                }
                if let Some(map) = problem.extras.map {
                    let [top, left, batch] = sums.start;
                    for row in 0..sums.rows {
                        let (place, mode) = if problem.is_transposed {
                            ([left, top + row, batch], 0)
                        } else {
                            ([top + row, left, batch], 1)
                        };
                        map(&mut *sums.row(row), place, mode);
                    }
                }
                if is_staged {
                    T::store(&sums, &problem.c);
                }
            }
        },
    );
}

/// Adds the first of `addends` to `values`.
///
/// # Safety
///
/// The CPU must have the instruction set.
pub(crate) unsafe fn add<S: Simd, T: Scalar>(values: &mut [T], addends: &[T]) {
    // SAFETY: the caller's promise.
    unsafe { S::assumed() }.enable(
        #[inline(always)]
        || values.iter_mut().zip(addends).for_each(|(value, &addend)| *value = value.plus(addend)),
    );
}
