//! A user's own epilogue on the CPU: finding its arguments for some accumulators. The kernel language computes it.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use layout_kernel::Dtype;
use layout_kernel::cpu::{Elementwise, RowForm, Rows};
use layout_kernel::simd::raw::Present;
use layout_types::prelude::*;

use super::accumulators::Accumulators;
use super::blocks::Blocks;
use super::matrix::{Strides, matrix};
use super::operand::Operand;
use super::widen::Widen;
use crate::custom::{MAX_OPERANDS, argument};
use crate::problem::{ErasedMatrix, Operands, Shape};
use crate::{CustomEpilogue, Error, bf16, f16};

/// The most elements of an argument that is written to a buffer.
const BUFFER_LEN: usize = 1024;

const FLOATS: RowForm = RowForm::Consecutive(Dtype::F32);
const FORMS_OF_OPERANDS: [RowForm; 4] =
    [RowForm::Splat, FLOATS, RowForm::Consecutive(Dtype::F16), RowForm::Consecutive(Dtype::Bf16)];

type Buffer<T> = MaybeUninit<[T; BUFFER_LEN]>;

/// The epilogue of one product.
pub(crate) struct Custom<'a> {
    function: &'a CustomEpilogue,
    isa: Present,
    /// For the caller's problem, and for its transpose.
    orientations: [Oriented<'a>; 2],
}

struct Oriented<'a> {
    code: &'a Elementwise,
    operands: Operands<Source>,
    needs_buffers: bool,
}

/// An operand, and how the function reads it.
struct Source {
    operand: Operand,
    form: RowForm,
    /// Otherwise it is copied to a buffer of `f32`.
    is_in_place: bool,
}

impl Source {
    fn new(operand: &Operand, is_transposed: bool) -> Self {
        let mut operand = operand.clone();
        if is_transposed {
            operand.transpose();
        }
        let is_splat = operand.columns.size == 1 || operand.columns.stride() == Some(0);
        let (form, is_in_place) = match operand.strides() {
            strides if is_splat => (RowForm::Splat, strides.is_some() && operand.dtype == Dtype::F32),
            Some(Strides { column: 1, .. }) => (RowForm::Consecutive(operand.dtype), true),
            _ => (FLOATS, false),
        };
        Self { operand, form, is_in_place }
    }

    /// Its elements under the accumulators.
    ///
    /// # Safety
    ///
    /// See [`Custom::apply`]. Unless the operand is read in place, the accumulators fit in the buffer.
    #[inline(always)]
    unsafe fn under(&self, piece: &Accumulators<f32>, buffer: &mut Buffer<f32>) -> Rows {
        let operand = &self.operand;
        if self.is_in_place {
            let pitch = operand.rows.first.stride as isize * operand.element_bytes() as isize;
            return Rows { first: operand.element(piece.corner), pitch };
        }
        // SAFETY: the caller's promise.
        unsafe { self.copy(piece, buffer) }
    }

    #[inline(never)]
    unsafe fn copy(&self, piece: &Accumulators<f32>, buffer: &mut Buffer<f32>) -> Rows {
        let columns = if self.form == RowForm::Splat { 1 } else { piece.columns };
        let layout = matrix(piece.rows, columns, Strides::row_major(columns as i64));
        let copy = Accumulators::<MaybeUninit<f32>> {
            origin: buffer.as_mut_ptr().cast(),
            layout,
            rows: piece.rows,
            columns,
            corner: piece.corner,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match self.operand.dtype {
                Dtype::F16 => copy.merge(&self.operand, |_, element: f16| MaybeUninit::new(element.widen())),
                Dtype::Bf16 => copy.merge(&self.operand, |_, element: bf16| MaybeUninit::new(element.widen())),
                _ => copy.merge(&self.operand, |_, element: f32| MaybeUninit::new(element)),
            }
        }
        rows_of(copy.origin, layout.at((1, 0)))
    }
}

impl<'a> Oriented<'a> {
    fn new(function: &'a CustomEpilogue, operands: &Operands<Operand>, is_transposed: bool) -> Self {
        let operands = operands.each_ref().map(|operand| operand.as_ref().map(|each| Source::new(each, is_transposed)));
        let mut forms = [RowForm::Splat; argument::COUNT];
        forms[0] = FLOATS;
        forms[if is_transposed { argument::ROW } else { argument::COLUMN }] = RowForm::Consecutive(Dtype::I32);
        let mut variant = usize::from(is_transposed);
        for (form, source) in forms[argument::FIRST_OPERAND..].iter_mut().zip(&operands) {
            *form = source.as_ref().map_or(RowForm::Splat, |source| source.form);
            let number = FORMS_OF_OPERANDS.iter().position(|each| each == form).expect("an operand holds floats");
            variant = variant * FORMS_OF_OPERANDS.len() + number;
        }
        Self {
            code: function.on_cpu(variant, |function| Elementwise::new(function, &forms)),
            needs_buffers: function.reads_place() || operands.iter().flatten().any(|source| !source.is_in_place),
            operands,
        }
    }
}

impl<'a> Custom<'a> {
    /// `operands` are those that the function reads, and hold `f32`, `f16` or `bf16`.
    pub(crate) fn new(function: &'a CustomEpilogue, operands: &Operands<Operand>, isa: Present) -> Self {
        let orientations = [false, true].map(|is_transposed| Oriented::new(function, operands, is_transposed));
        Self { function, isa, orientations }
    }

    /// `c` is the shape of the caller's C, with any groups as its batch.
    pub(crate) fn check_shapes(&self, c: Shape) -> Result<(), Error> {
        let shape = |source: &Option<Source>| source.as_ref().map(|source| source.operand.shape());
        self.function.check_shapes(self.orientations[0].operands.each_ref().map(shape), c)
    }

    /// Replaces each accumulator by the function's result.
    ///
    /// # Safety
    ///
    /// See [`Accumulators`]. The operands' views are still borrowed, and their shapes are checked.
    #[inline(never)]
    pub(crate) unsafe fn apply(&self, all: &Accumulators<f32>, is_transposed: bool) {
        if !self.orientations[usize::from(is_transposed)].needs_buffers {
            // SAFETY: the caller's promise.
            return unsafe { self.apply_to_piece(all, is_transposed) };
        }
        for columns in Blocks::new(&all.columns_of_c(), BUFFER_LEN).iter() {
            for rows in Blocks::new(&(0..all.rows), BUFFER_LEN / columns.len()).iter() {
                // SAFETY: the caller's promise, and the piece fits in a buffer.
                unsafe { self.apply_to_piece(&all.only_rows(rows).only_columns_of_c(columns.clone()), is_transposed) };
            }
        }
    }

    /// # Safety
    ///
    /// See [`apply`](Self::apply). If any argument needs a buffer, the accumulators fit in one.
    #[inline(always)]
    unsafe fn apply_to_piece(&self, piece: &Accumulators<f32>, is_transposed: bool) {
        let Oriented { code, operands, .. } = &self.orientations[usize::from(is_transposed)];
        let mut arguments = [rows_of(piece.origin, piece.layout.at((1, 0))); argument::COUNT];
        let [down, across] = &mut [const { Buffer::<i32>::uninit() }; 2];
        let mut matrix = piece.corner.batch as i32;
        if self.function.reads_place() {
            let down = rows_of(count_into(down, piece.rows_of_c()), 1);
            let across = rows_of(count_into(across, piece.columns_of_c()), 0);
            // A row of a transposed problem is a column of the user's C.
            [arguments[argument::ROW], arguments[argument::COLUMN]] =
                if is_transposed { [across, down] } else { [down, across] };
            arguments[argument::MATRIX] = rows_of(&raw mut matrix, 0);
        }
        let mut buffers = [const { Buffer::<f32>::uninit() }; MAX_OPERANDS];
        // SAFETY: the caller's promise. Each argument that the function reads has the form that its code was compiled for.
        unsafe {
            for (number, (source, buffer)) in operands.iter().zip(&mut buffers).enumerate() {
                if let Some(source) = source {
                    arguments[argument::FIRST_OPERAND + number] = source.under(piece, buffer);
                }
            }
            code.apply(self.isa, [piece.rows, piece.columns], &arguments);
        }
    }
}

/// `pitch` is in elements.
#[inline(always)]
fn rows_of<T>(first: *mut T, pitch: i64) -> Rows {
    Rows { first: first.cast(), pitch: pitch as isize * size_of::<T>() as isize }
}

/// Writes the indices to the start of the buffer, and returns that.
#[inline(always)]
fn count_into(buffer: &mut Buffer<i32>, indices: std::ops::Range<usize>) -> *mut i32 {
    let start = buffer.as_mut_ptr().cast::<i32>();
    for offset in 0..indices.len().min(BUFFER_LEN) {
        // SAFETY: it lies in the buffer.
        unsafe { start.add(offset).write(indices.start as i32 + offset as i32) };
    }
    start
}
