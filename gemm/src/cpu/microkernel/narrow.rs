//! Batches of matrices with a few columns, where a call of a tile would take longer than its arithmetic.
//!
//! There is one function for each number of columns, so a row of C is a few short vectors with no masks. It rounds as a tile does.

#![allow(unsafe_code)]

use layout_kernel::simd::raw::{Scalar, Vectors};
use layout_types::prelude::*;

use super::strip::Strip;
use crate::cpu::operands::matrix::Strides;

pub(crate) const MAX_COLUMNS: usize = 8;

/// Products of one shape, whose matrices are evenly spaced.
///
/// A function that takes a batch relies on the promises of [`Strip`] for each product. B's layout holds for every column.
pub(crate) struct Batch<T> {
    pub(crate) first: Strip<T>,
    pub(crate) len: usize,
    /// The elements from one matrix to the next.
    pub(crate) a_stride: i64,
    pub(crate) b_stride: i64,
    pub(crate) c_stride: i64,
}

impl<T: Copy> Batch<T> {
    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Strip<T> {
        let offset = |stride: i64| index as isize * stride as isize;
        let mut strip = self.first;
        strip.a = strip.a.wrapping_offset(offset(self.a_stride));
        strip.b.origin = strip.b.origin.cast::<T>().wrapping_offset(offset(self.b_stride)).cast();
        strip.c = strip.c.wrapping_offset(offset(self.c_stride));
        strip
    }
}

/// An instance of [`multiply`].
pub(crate) type MultiplyBatch<T> = unsafe fn(&Batch<T>);

/// `S` has short vectors, of at least two lanes.
///
/// # Safety
///
/// See [`Batch`]. It has up to [`MAX_COLUMNS`] columns, and A and B are floats of this type.
pub(crate) unsafe fn multiply<S: Vectors<T>, T: Scalar>(batch: &Batch<T>) {
    macro_rules! by_columns {
        ($($columns:literal)*) => {
            match (batch.first.columns, Strides::of(batch.first.b.layout).column) {
                $(($columns, 1) => multiply_columns::<S, T, $columns, true>(batch),
                ($columns, _) => multiply_columns::<S, T, $columns, false>(batch),)*
                _ => unreachable!("the batch is narrow"),
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe { by_columns!(1 2 3 4 5 6 7 8) }
}

unsafe fn multiply_columns<S: Vectors<T>, T: Scalar, const COLUMNS: usize, const B_IS_ROW_MAJOR: bool>(
    batch: &Batch<T>,
) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable(
        #[inline(always)]
        || {
            // A copy, which no store to C can change.
            let batch = Batch { ..*batch };
            for index in 0..batch.len {
                let strip = batch.get(index);
                for row in 0..strip.rows {
                    // SAFETY: the caller's promise.
                    unsafe { multiply_row::<S, T, COLUMNS, B_IS_ROW_MAJOR>(simd, &strip, row) };
                }
            }
        },
    );
}

#[inline(always)]
unsafe fn multiply_row<S: Vectors<T>, T: Scalar, const COLUMNS: usize, const B_IS_ROW_MAJOR: bool>(
    simd: S,
    strip: &Strip<T>,
    row: usize,
) {
    let Strip { a, a_layout, b, c, c_layout, steps, factors, .. } = *strip;
    let vectors = COLUMNS.div_ceil(S::LANES);
    let lanes_of = |vector: usize| S::LANES.min(COLUMNS - vector * S::LANES);
    let b_stride = if B_IS_ROW_MAJOR { 1 } else { b.layout.at((0, 1)) as isize };
    let mut accumulators = [simd.splat(T::ZERO); MAX_COLUMNS / 2];
    // SAFETY: the caller's promise, and only the lanes of the strip's columns are read or written.
    unsafe {
        std::hint::assert_unchecked(steps > 0);
        for step in 0..steps {
            let a = simd.splat(*a.offset(a_layout.at((row, step)) as isize));
            let b_row = b.origin.cast::<T>().offset(b.layout.at((step, 0)) as isize);
            for (vector, accumulator) in accumulators[..vectors].iter_mut().enumerate() {
                let b = load_padded(
                    simd,
                    b_row.offset((vector * S::LANES) as isize * b_stride),
                    b_stride,
                    lanes_of(vector),
                );
                *accumulator = simd.mul_add(a, b, *accumulator);
            }
        }
        for (vector, &accumulator) in accumulators[..vectors].iter().enumerate() {
            let to = c.offset(c_layout.at((row, 0)) as isize).add(vector * S::LANES);
            let result = factors.update(
                simd,
                accumulator,
                #[inline(always)]
                || load_padded(simd, to, 1, lanes_of(vector)),
            );
            simd.store_first(to, lanes_of(vector), simd.all_lanes(result));
        }
    }
}

/// `count` elements that are `stride` apart. The other lanes raise no floating-point flag.
#[inline(always)]
unsafe fn load_padded<S: Vectors<T>, T: Scalar>(simd: S, from: *const T, stride: isize, count: usize) -> S::Vector {
    let vector = simd.gather(
        #[inline(always)]
        // SAFETY: the caller's promise.
        |lane| if lane < count { unsafe { *from.offset(lane as isize * stride) } } else { T::PADDING },
    );
    if count < S::LANES { simd.all_lanes(vector) } else { vector }
}
