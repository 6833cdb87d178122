//! Moving rows between sums and an operand with any layout and element type.

#![allow(unsafe_code)]

use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use layout_kernel::Dtype;
use layout_kernel::simd::{Scalar, Simd};
use layout_types::prelude::*;

use super::operand::Operand;
use super::widen::Widen;
use crate::activate::Activate;
use crate::product::Matrix;
use crate::{bf16, f16};

/// Sums of some rows and columns of C.
///
/// A function that takes them needs this promise: nothing else uses them, and they lie in C.
#[derive(Clone, Copy)]
pub(crate) struct Sums<T> {
    pub(crate) origin: *mut T,
    /// (row, column). The columns are consecutive.
    pub(crate) layout: Matrix,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// The (row, column, batch) of the first in C.
    pub(crate) start: [usize; 3],
}

impl<T> Sums<T> {
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.origin.wrapping_offset(self.layout.at((row, 0)) as isize), self.columns)
    }

    #[inline(always)]
    pub(crate) fn part(&self, rows: Range<usize>) -> Self {
        let [top, left, batch] = self.start;
        Self { origin: self.row(rows.start).cast(), rows: rows.len(), start: [top + rows.start, left, batch], ..*self }
    }

    /// Calls `run` with each piece of a row whose elements of `operand` are consecutive and worth a vector, and `one` with
    /// every other sum. Both also get the address of the first such element.
    #[inline(always)]
    unsafe fn visit<E>(
        &self,
        operand: &Operand,
        mut run: impl FnMut(&mut [T], *mut E),
        mut one: impl FnMut(&mut T, *mut E),
    ) {
        let ([top, left, batch], stride) = (self.start, operand.columns.first.stride);
        // SAFETY: the caller's promise.
        let values = |row: usize| unsafe { &mut *self.row(row) };
        if stride == 1 && operand.strides().is_some() {
            let (first, pitch) = (operand.element(self.start).cast::<E>(), operand.rows.first.stride as isize);
            for row in 0..self.rows {
                run(values(row), first.wrapping_offset(row as isize * pitch));
            }
            return;
        }
        for row in 0..self.rows {
            let base = operand.rows.offset(top + row) + operand.batch.offset(batch);
            for piece in operand.columns.runs(left..left + self.columns) {
                let (values, offset) = (&mut values(row)[piece.indices], base + piece.offset);
                if operand.is_swizzled() {
                    (0..).zip(values).for_each(
                        #[inline(always)]
                        |(index, value)| one(value, operand.address(offset + index * stride)),
                    );
                } else if stride == 1 && values.len() >= 8 {
                    run(values, operand.address(offset));
                } else {
                    let first = operand.address::<E>(offset);
                    for (index, value) in values.iter_mut().enumerate() {
                        one(value, first.wrapping_offset(index as isize * stride as isize));
                    }
                }
            }
        }
    }
}

/// A type of sums, and the element types that are summed in it. An operand has C's shape, or repeats a mode of size 1.
pub(crate) trait Convert: Activate {
    /// # Safety
    ///
    /// See [`Sums`]. The operand must be readable.
    unsafe fn add<S: Simd>(sums: &Sums<Self>, factor: Self, operand: &Operand);

    /// # Safety
    ///
    /// See [`Sums`]. That part of the operand must be writable.
    unsafe fn store(sums: &Sums<Self>, operand: &Operand);
}

macro_rules! conversions {
    ($($sum:ty: reads $($read:ident $source:ty),*; writes $($write:ident $target:ty = $one:expr, $many:expr),*;)*) => {$(
        impl Convert for $sum {
            #[inline(always)]
            unsafe fn add<S: Simd>(sums: &Sums<Self>, factor: Self, operand: &Operand) {
                // SAFETY: the caller's promise.
                unsafe {
                    match operand.dtype {
                        $(Dtype::$read => add::<S, Self, $source>(sums, factor, operand),)*
                        _ => add::<S, Self, Self>(sums, factor, operand),
                    }
                }
            }

            #[inline(always)]
            unsafe fn store(sums: &Sums<Self>, operand: &Operand) {
                // SAFETY: the caller's promise.
                unsafe {
                    match operand.dtype {
                        $(Dtype::$write => store::<Self, $target>(sums, operand, $one, $many),)*
                        _ => store(sums, operand, |sum| sum, <[Self]>::copy_from_slice),
                    }
                }
            }
        }
    )*};
}

conversions! {
    f64: reads; writes;
    f32: reads F16 f16, Bf16 bf16;
        writes F16 f16 = f16::from_f32, <[f16]>::convert_from_f32_slice,
            Bf16 bf16 = bf16::from_f32, <[bf16]>::convert_from_f32_slice;
    i32: reads I8 i8, U8 u8; writes;
}

#[inline(always)]
unsafe fn add<S: Simd, T: Scalar, E: Widen<T>>(sums: &Sums<T>, factor: T, operand: &Operand) {
    // SAFETY: the caller's promise.
    unsafe {
        if operand.columns.size == 1 {
            for row in 0..sums.rows {
                let addend = (*operand.element(sums.part(row..row + 1).start).cast::<E>()).widen();
                for value in &mut *sums.row(row) {
                    *value = factor.times_plus::<S>(addend, *value);
                }
            }
            return;
        }
        sums.visit::<E>(
            operand,
            #[inline(always)]
            |values, from| {
                let addends = std::slice::from_raw_parts(from, values.len());
                for (value, addend) in values.iter_mut().zip(addends) {
                    *value = factor.times_plus::<S>(addend.widen(), *value);
                }
            },
            #[inline(always)]
            |value, from| *value = factor.times_plus::<S>((*from).widen(), *value),
        )
    }
}

#[inline(always)]
unsafe fn store<T: Copy, E>(sums: &Sums<T>, operand: &Operand, one: impl Fn(T) -> E, many: impl Fn(&mut [E], &[T])) {
    // SAFETY: the caller's promise.
    unsafe {
        sums.visit::<E>(
            operand,
            #[inline(always)]
            |values, to| many(std::slice::from_raw_parts_mut(to, values.len()), values),
            #[inline(always)]
            |value, to| *to = one(*value),
        )
    }
}
