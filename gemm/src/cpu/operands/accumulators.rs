//! Accumulators in memory: adding an operand of any layout and element type to them, and storing them in one.

#![allow(unsafe_code)]

use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use layout_kernel::Dtype;
use layout_kernel::simd::raw::{Scalar, Simd};
use layout_types::prelude::*;

use super::axis::SHORTEST_VECTOR_RUN;
use super::matrix::{Position, Strides, matrix};
use super::operand::Operand;
use super::widen::Widen;
use crate::activate::Activate;
use crate::product::Matrix;
use crate::{bf16, f16};

/// The accumulators of a rectangle of C, which are in C itself or in a buffer.
///
/// A function that takes them relies on this promise: nothing else uses them, and the rectangle lies within C's shape.
#[derive(Clone, Copy)]
pub(crate) struct Accumulators<T> {
    pub(crate) origin: *mut T,
    /// (row, column). The columns are consecutive.
    pub(crate) layout: Matrix,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// Where the rectangle starts in C.
    pub(crate) corner: Position,
}

impl<T> Accumulators<T> {
    /// A buffer for a part of one row of C. The accumulators do not hold its borrow.
    pub(crate) fn of_row(values: &mut [T], corner: Position) -> Self {
        let columns = values.len();
        Self {
            origin: values.as_mut_ptr(),
            layout: matrix(1, columns, Strides::row_major(0)),
            rows: 1,
            columns,
            corner,
        }
    }

    /// The same memory, as elements of another type. It may be followed only if that type has the same size.
    #[inline(always)]
    pub(crate) fn cast<U>(&self) -> Accumulators<U> {
        let Self { origin, layout, rows, columns, corner } = *self;
        Accumulators { origin: origin.cast(), layout, rows, columns, corner }
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.origin.wrapping_offset(self.layout.at((row, 0)) as isize), self.columns)
    }

    /// Where a row starts in C.
    #[inline(always)]
    pub(crate) fn start_of_row(&self, row: usize) -> Position {
        Position { row: self.corner.row + row, ..self.corner }
    }

    #[inline(always)]
    pub(crate) fn only_rows(&self, rows: Range<usize>) -> Self {
        Self { origin: self.row(rows.start).cast(), rows: rows.len(), corner: self.start_of_row(rows.start), ..*self }
    }

    /// Those of these columns of C, which must be some of the accumulators' own.
    #[inline(always)]
    pub(crate) fn only_columns_of_c(&self, columns: Range<usize>) -> Self {
        let origin = self.origin.wrapping_add(columns.start - self.corner.column);
        Self { origin, columns: columns.len(), corner: Position { column: columns.start, ..self.corner }, ..*self }
    }

    /// The rows of C that the accumulators stand for.
    #[inline(always)]
    pub(crate) fn rows_of_c(&self) -> Range<usize> {
        self.corner.row..self.corner.row + self.rows
    }

    /// The columns of C that the accumulators stand for.
    #[inline(always)]
    pub(crate) fn columns_of_c(&self) -> Range<usize> {
        self.corner.column..self.corner.column + self.columns
    }

    /// Replaces each accumulator by `merge(accumulator, its element of the operand)`.
    ///
    /// # Safety
    ///
    /// See [`Accumulators`]. The operand is readable, and its elements have the type `E`.
    #[inline(always)]
    pub(crate) unsafe fn merge<E: Copy>(&self, operand: &Operand, merge: impl Fn(T, E) -> T)
    where
        T: Copy,
    {
        // SAFETY: the caller's promise.
        unsafe {
            self.zip::<E>(
                operand,
                #[inline(always)]
                |values, from| {
                    let elements = std::slice::from_raw_parts(from, values.len());
                    for (value, &element) in values.iter_mut().zip(elements) {
                        *value = merge(*value, element);
                    }
                },
                #[inline(always)]
                |value, from| *value = merge(*value, *from),
            )
        }
    }

    /// Pairs each accumulator with the address of its element in `operand`. Where those elements are consecutive and
    /// worth a vector, `on_run` gets a slice and the first address. `on_element` gets each of the others.
    ///
    /// # Safety
    ///
    /// See [`Accumulators`]. The operand's elements have the type `E`.
    #[inline(always)]
    unsafe fn zip<E>(
        &self,
        operand: &Operand,
        mut on_run: impl FnMut(&mut [T], *mut E),
        mut on_element: impl FnMut(&mut T, *mut E),
    ) {
        let Position { row: top, column: left, batch } = self.corner;
        let stride = operand.columns.first.stride;
        // SAFETY: the caller's promise.
        let values = |row: usize| unsafe { &mut *self.row(row) };
        if stride == 1 && operand.strides_of_rectangle().is_some() {
            let first = operand.element(self.corner).cast::<E>();
            let pitch = operand.rows.first.stride as isize;
            for row in 0..self.rows {
                on_run(values(row), first.wrapping_offset(row as isize * pitch));
            }
            return;
        }
        for row in 0..self.rows {
            let row_offset = operand.rows.offset(top + row) + operand.batch.offset(batch);
            for run in operand.columns.runs(left..left + self.columns) {
                let values = &mut values(row)[run.indices];
                let offset = row_offset + run.offset;
                if operand.is_swizzled() {
                    (0..).zip(values).for_each(
                        #[inline(always)]
                        |(index, value)| on_element(value, operand.address(offset + index * stride)),
                    );
                } else if stride == 1 && values.len() >= SHORTEST_VECTOR_RUN {
                    on_run(values, operand.address(offset));
                } else {
                    let first = operand.address::<E>(offset);
                    for (index, value) in values.iter_mut().enumerate() {
                        on_element(value, first.wrapping_offset(index as isize * stride as isize));
                    }
                }
            }
        }
    }
}

/// A type of accumulators, with its conversions from and to the element types that are accumulated in it.
pub(crate) trait Convert: Activate {
    /// Adds `factor` times the operand, which has C's shape except that a mode of size 1 is repeated.
    ///
    /// # Safety
    ///
    /// See [`Accumulators`]. The operand is readable, and its elements are accumulated in `Self`.
    unsafe fn add<S: Simd>(accumulators: &Accumulators<Self>, factor: Self, operand: &Operand);

    /// Rounds the accumulators to the element type of `c`, and stores them there. Integers keep their low bits.
    ///
    /// # Safety
    ///
    /// See [`Accumulators`]. Their rectangle of `c` is writable, and its elements are accumulated in `Self`.
    #[inline(always)]
    unsafe fn store(accumulators: &Accumulators<Self>, c: &Operand) {
        // SAFETY: the caller's promise.
        unsafe { copy(accumulators, c) }
    }
}

impl Convert for f64 {
    #[inline(always)]
    unsafe fn add<S: Simd>(accumulators: &Accumulators<Self>, factor: Self, operand: &Operand) {
        // SAFETY: the caller's promise.
        unsafe { add::<S, Self, Self>(accumulators, factor, operand) }
    }
}

impl Convert for f32 {
    #[inline(always)]
    unsafe fn add<S: Simd>(accumulators: &Accumulators<Self>, factor: Self, operand: &Operand) {
        // SAFETY: the caller's promise.
        unsafe {
            match operand.dtype {
                Dtype::F16 => add::<S, Self, f16>(accumulators, factor, operand),
                Dtype::Bf16 => add::<S, Self, bf16>(accumulators, factor, operand),
                _ => add::<S, Self, Self>(accumulators, factor, operand),
            }
        }
    }

    #[inline(always)]
    unsafe fn store(accumulators: &Accumulators<Self>, c: &Operand) {
        // SAFETY: the caller's promise.
        unsafe {
            match c.dtype {
                Dtype::F16 => store(accumulators, c, f16::from_f32, <[f16]>::convert_from_f32_slice),
                Dtype::Bf16 => store(accumulators, c, bf16::from_f32, <[bf16]>::convert_from_f32_slice),
                _ => copy(accumulators, c),
            }
        }
    }
}

impl Convert for i32 {
    #[inline(always)]
    unsafe fn add<S: Simd>(accumulators: &Accumulators<Self>, factor: Self, operand: &Operand) {
        // SAFETY: the caller's promise.
        unsafe {
            match operand.dtype {
                Dtype::I8 => add::<S, Self, i8>(accumulators, factor, operand),
                Dtype::U8 => add::<S, Self, u8>(accumulators, factor, operand),
                _ => add::<S, Self, Self>(accumulators, factor, operand),
            }
        }
    }

    #[inline(always)]
    unsafe fn store(accumulators: &Accumulators<Self>, c: &Operand) {
        let low_byte = |value: Self| value as u8;
        let low_bytes =
            |to: &mut [u8], from: &[Self]| to.iter_mut().zip(from).for_each(|(to, &from)| *to = low_byte(from));
        // SAFETY: the caller's promise.
        unsafe {
            if c.element_bytes() == 1 { store(accumulators, c, low_byte, low_bytes) } else { copy(accumulators, c) }
        }
    }
}

/// [`Convert::add`], for an operand of `E`.
#[inline(always)]
unsafe fn add<S: Simd, T: Scalar, E: Widen<T>>(accumulators: &Accumulators<T>, factor: T, operand: &Operand) {
    // SAFETY: the caller's promise.
    unsafe {
        if operand.columns.size == 1 {
            for row in 0..accumulators.rows {
                let addend = (*operand.element(accumulators.start_of_row(row)).cast::<E>()).widen();
                for value in &mut *accumulators.row(row) {
                    *value = factor.times_plus::<S>(addend, *value);
                }
            }
            return;
        }
        accumulators.merge(
            operand,
            #[inline(always)]
            |value, addend: E| factor.times_plus::<S>(addend.widen(), value),
        )
    }
}

/// [`Convert::store`], for a C of `E`.
#[inline(always)]
unsafe fn store<T: Copy, E>(
    accumulators: &Accumulators<T>,
    c: &Operand,
    round: impl Fn(T) -> E,
    round_slice: impl Fn(&mut [E], &[T]),
) {
    // SAFETY: the caller's promise.
    unsafe {
        accumulators.zip::<E>(
            c,
            #[inline(always)]
            |values, to| round_slice(std::slice::from_raw_parts_mut(to, values.len()), values),
            #[inline(always)]
            |value, to| *to = round(*value),
        )
    }
}

/// [`Convert::store`], for a C of the accumulators' own type.
#[inline(always)]
unsafe fn copy<T: Copy>(accumulators: &Accumulators<T>, c: &Operand) {
    // SAFETY: the caller's promise.
    unsafe { store(accumulators, c, |value| value, <[T]>::copy_from_slice) }
}
