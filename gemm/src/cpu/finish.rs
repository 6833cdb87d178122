//! The epilogue. It runs on each strip as soon as its sums are complete, while they are still in a cache.

#![allow(unsafe_code)]

use layout_kernel::cpu::{OutOfMemory, ThreadScratch};
use layout_kernel::simd::{CACHE_LINE, Scalar, Simd, prefetch};

use super::blocks::Blocks;
use super::element::Element;
use super::kernels::{Kernel, Sum};
use super::problem::{Problem, matrix};
use super::rows::{Convert, Sums};
use super::scratch::Scratch;
use crate::Activation;

/// Rows are taken through each stage together, up to about so many elements.
const AT_ONCE: usize = 512;

pub(super) type Finish<T> = unsafe fn(&Problem<'_, T>, &Sums<T>, bool);

/// Applies the epilogue to complete sums. Staged ones lack `beta * C`, and are then stored in C.
///
/// # Safety
///
/// See [`Problem`] and [`Sums`]. The CPU must have the instruction set.
pub(super) unsafe fn finish<S: Simd, T: Convert>(problem: &Problem<'_, T>, sums: &Sums<T>, is_staged: bool) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable_with(
        problem,
        sums,
        is_staged,
        #[inline(always)]
        // SAFETY: the caller's promise; the addends have been checked against C's shape.
        move |problem, all, is_staged| unsafe {
            let old = Some(&problem.c).filter(|_| is_staged && problem.beta != T::ZERO);
            let height = if is_staged { all.rows } else { (AT_ONCE >> all.columns.ilog2()).max(1) };
            let mut done = 0;
            while done < all.rows {
                let sums = all.part(done..all.rows.min(done + height));
                done += sums.rows;
                for (stage, addend) in [old, problem.bias.as_ref(), problem.residual.as_ref()].into_iter().enumerate() {
                    for row in (0..sums.rows).filter(|_| stage == 2 && problem.activation != Activation::Identity) {
                        // A wide block of B has pushed the rows that come next out of L1.
                        let (next, mut column) = (sums.row(row + height).cast::<T>(), 0);
                        while done < all.rows && column < sums.columns {
                            prefetch(next.wrapping_add(column));
                            column += CACHE_LINE / size_of::<T>();
                        }
                        T::activate(simd, &mut *sums.row(row), problem.activation);
                    }
                    if let Some(addend) = addend {
                        T::add::<S>(&sums, if stage == 0 { problem.beta } else { T::ONE }, addend);
                    }
                }
                if let Some(map) = problem.map {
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
pub(super) unsafe fn add<S: Simd, T: Scalar>(values: &mut [T], addends: &[T]) {
    // SAFETY: the caller's promise.
    unsafe { S::assumed() }.enable(
        #[inline(always)]
        || values.iter_mut().zip(addends).for_each(|(value, &addend)| *value = value.plus(addend)),
    );
}

/// `C = epilogue(beta * C)`, for a product with no terms. A and B are not read.
///
/// # Safety
///
/// See [`Problem`]. The CPU must have the kernel's instruction set.
pub(super) unsafe fn without_product<T: Sum + Element>(
    problem: &mut Problem<'_, T>,
    kernel: &Kernel<T>,
) -> Result<(), OutOfMemory> {
    const PIECE: usize = 1024;
    if problem.beta == T::ONE && !problem.has_epilogue() {
        return Ok(());
    }
    if problem.c.rows.first.stride == 1 {
        problem.transpose();
    }
    // Adding to a negative zero keeps the sign of any other zero.
    let (zero, [m, n, count]) = (if problem.beta == T::ZERO { T::ZERO } else { T::from_f64(-0.0) }, problem.c.sizes());
    Scratch::with(|scratch| {
        scratch.buffers.reserve::<T, 1>([PIECE])?;
        let [buffer] = scratch.buffers.split::<T, 1>([PIECE]);
        let layout = matrix([1, PIECE], [0, 1]);
        for (batch, row) in (0..count).flat_map(|batch| (0..m).map(move |row| (batch, row))) {
            for columns in Blocks::new(&(0..n), PIECE).iter() {
                let values = &mut buffer[..columns.len()];
                values.fill(zero);
                let (origin, start) = (values.as_mut_ptr(), [row, columns.start, batch]);
                let sums = Sums { origin, layout, rows: 1, columns: columns.len(), start };
                // SAFETY: the caller's promise, and the elements lie in C.
                unsafe { (kernel.finish)(problem, &sums, true) };
            }
        }
        Ok(())
    })
}
