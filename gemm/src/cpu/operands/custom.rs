//! A user's own epilogue on the CPU: finding its arguments for some accumulators. The kernel language computes it.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use layout_kernel::Dtype;
use layout_kernel::cpu::{Elementwise, RowForm, Rows};
use layout_kernel::simd::raw::Present;
use layout_types::prelude::*;

use super::accumulators::Accumulators;
use super::blocks::Blocks;
use super::matrix::{Position, Strides, matrix, transposed};
use super::operand::Operand;
use super::widen::Widen;
use crate::custom::{CPU_FORMS, MAX_OPERANDS, argument};
use crate::problem::{ErasedMatrix, Operands, Shape};
use crate::{CustomEpilogue, Error, bf16, f16};

/// The most elements of an argument that is written to a buffer.
const BUFFER_LEN: usize = 1024;

const FLOATS: RowForm = RowForm::Consecutive(Dtype::F32);
const FORMS_OF_OPERANDS: [RowForm; CPU_FORMS] =
    [RowForm::Splat, FLOATS, RowForm::Consecutive(Dtype::F16), RowForm::Consecutive(Dtype::Bf16)];

type Buffer<T> = MaybeUninit<[T; BUFFER_LEN]>;

/// The epilogue of one product.
pub(crate) struct Custom<'a> {
    function: &'a CustomEpilogue,
    /// As the caller gave them, even if the problem is transposed.
    operands: &'a Operands<Operand>,
    isa: Present,
    /// For the caller's problem, and for its transpose.
    orientations: [Oriented<'a>; 2],
}

/// The function's code for one orientation of the problem, whose rows it goes along.
struct Oriented<'a> {
    code: &'a Elementwise,
    readings: [Reading; MAX_OPERANDS],
    /// Whether the place or an operand must be written to a buffer first.
    needs_buffers: bool,
}

/// How the function reads an operand.
#[derive(Clone, Copy)]
struct Reading {
    form: RowForm,
    /// The bytes from one of the problem's rows to the next, if it is read in place. Otherwise it is copied to a buffer of
    /// `f32`.
    pitch: Option<isize>,
}

impl Reading {
    const OF_NOTHING: Self = Self { form: RowForm::Splat, pitch: Some(0) };

    #[inline(always)]
    fn new(operand: &Operand, is_transposed: bool) -> Self {
        let Operand { rows, columns, dtype, .. } = operand;
        let (down, across) = if is_transposed { (columns, rows) } else { (rows, columns) };
        let is_flat = operand.strides().is_some();
        let (form, is_in_place) = match across.stride() {
            stride if across.size == 1 || stride == Some(0) => (RowForm::Splat, is_flat && *dtype == Dtype::F32),
            Some(1) if is_flat => (RowForm::Consecutive(*dtype), true),
            _ => (FLOATS, false),
        };
        Self { form, pitch: is_in_place.then(|| (down.first.stride as isize).wrapping_mul(dtype.bytes() as isize)) }
    }

    /// Whether rows of this length follow one another, as if they were one row.
    #[inline(always)]
    fn is_seamless(self, columns: usize) -> bool {
        let element_bytes = if let RowForm::Consecutive(dtype) = self.form { dtype.bytes() as isize } else { 0 };
        self.pitch == Some(columns as isize * element_bytes)
    }
}

impl<'a> Oriented<'a> {
    #[inline(always)]
    fn new(function: &'a CustomEpilogue, operands: &Operands<Operand>, is_transposed: bool) -> Self {
        let mut readings = [Reading::OF_NOTHING; MAX_OPERANDS];
        let mut variant = usize::from(is_transposed);
        for (reading, operand) in readings.iter_mut().zip(operands) {
            if let Some(operand) = operand {
                *reading = Reading::new(operand, is_transposed);
            }
            let form = FORMS_OF_OPERANDS.iter().position(|&form| form == reading.form);
            variant = variant * CPU_FORMS + form.expect("an operand holds floats");
        }
        let code = function.on_cpu(variant, |function| {
            let mut forms = [RowForm::Splat; argument::COUNT];
            forms[argument::ELEMENT] = FLOATS;
            forms[if is_transposed { argument::ROW } else { argument::COLUMN }] = RowForm::Consecutive(Dtype::I32);
            forms[argument::FIRST_OPERAND..].copy_from_slice(&readings.map(|reading| reading.form));
            Elementwise::new(function, &forms)
        });
        let needs_buffers = function.reads_place() || readings.iter().any(|reading| reading.pitch.is_none());
        Self { code, readings, needs_buffers }
    }
}

impl<'a> Custom<'a> {
    /// `operands` are those that the function reads, and hold `f32`, `f16` or `bf16`.
    #[inline]
    pub(crate) fn new(function: &'a CustomEpilogue, operands: &'a Operands<Operand>, isa: Present) -> Self {
        let orientations = [Oriented::new(function, operands, false), Oriented::new(function, operands, true)];
        Self { function, operands, isa, orientations }
    }

    /// `c` is the shape of the caller's C, with any groups as its batch.
    pub(crate) fn check_shapes(&self, c: Shape) -> Result<(), Error> {
        let [first, second] = self.operands;
        self.function.check_shapes([first.as_ref().map(Operand::shape), second.as_ref().map(Operand::shape)], c)
    }

    /// Replaces each accumulator by the function's result.
    ///
    /// # Safety
    ///
    /// See [`Accumulators`]. The operands' views are still borrowed, and their shapes are checked.
    #[inline]
    pub(crate) unsafe fn apply(&self, all: &Accumulators<f32>, is_transposed: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.orientations[usize::from(is_transposed)].needs_buffers {
                self.apply_with_buffers(all, is_transposed);
            } else {
                self.apply_in_place(all, is_transposed);
            }
        }
    }

    /// # Safety
    ///
    /// See [`apply`](Self::apply). The function does not read its place, and reads each operand in place.
    #[inline(never)]
    unsafe fn apply_in_place(&self, all: &Accumulators<f32>, is_transposed: bool) {
        let Oriented { code, readings, .. } = &self.orientations[usize::from(is_transposed)];
        let is_one_row = all.layout.at((1, 0)) == all.columns as i64
            && readings.iter().all(|reading| reading.is_seamless(all.columns));
        let extents = if is_one_row { [1, all.rows * all.columns] } else { [all.rows, all.columns] };
        // SAFETY: the caller's promise. Each argument that the function reads has the form that its code was compiled for.
        unsafe { code.apply(self.isa, extents, &self.arguments_in_place(all, is_transposed)) }
    }

    /// The accumulators, and the operands that are read in place. The other entries are not to be read.
    #[inline(always)]
    fn arguments_in_place(&self, piece: &Accumulators<f32>, is_transposed: bool) -> [Rows; argument::COUNT] {
        let mut arguments = [rows_of(piece.origin, piece.layout.at((1, 0))); argument::COUNT];
        let corner = if is_transposed { piece.corner.transposed() } else { piece.corner };
        let readings = &self.orientations[usize::from(is_transposed)].readings;
        for (number, (operand, reading)) in self.operands.iter().zip(readings).enumerate() {
            if let (Some(operand), Some(pitch)) = (operand, reading.pitch) {
                arguments[argument::FIRST_OPERAND + number] = Rows { first: operand.element(corner), pitch };
            }
        }
        arguments
    }

    /// # Safety
    ///
    /// See [`apply`](Self::apply).
    #[inline(never)]
    unsafe fn apply_with_buffers(&self, all: &Accumulators<f32>, is_transposed: bool) {
        let Oriented { code, readings, .. } = &self.orientations[usize::from(is_transposed)];
        let has_copies = readings.iter().any(|reading| reading.pitch.is_none());
        let [down, across] = &mut [const { Buffer::<i32>::uninit() }; 2];
        let mut copies = [const { Buffer::<f32>::uninit() }; MAX_OPERANDS];
        let mut matrix = all.corner.batch as i32;
        for columns in Blocks::new(&all.columns_of_c(), BUFFER_LEN).iter() {
            let most_rows = if has_copies { BUFFER_LEN / columns.len() } else { BUFFER_LEN };
            for rows in Blocks::new(&(0..all.rows), most_rows).iter() {
                let piece = &all.only_rows(rows).only_columns_of_c(columns.clone());
                let mut arguments = self.arguments_in_place(piece, is_transposed);
                if self.function.reads_place() {
                    let down = rows_of(count_into(down, piece.rows_of_c()), 1);
                    let across = rows_of(count_into(across, piece.columns_of_c()), 0);
                    // A row of a transposed problem is a column of the user's C.
                    [arguments[argument::ROW], arguments[argument::COLUMN]] =
                        if is_transposed { [across, down] } else { [down, across] };
                    arguments[argument::MATRIX] = rows_of(&raw mut matrix, 0);
                }
                // SAFETY: the caller's promise, and a piece with copies fits in a buffer. Each argument that the function
                // reads has the form that its code was compiled for.
                unsafe {
                    for (number, buffer) in copies.iter_mut().enumerate() {
                        if let (Some(operand), Reading { form, pitch: None }) =
                            (&self.operands[number], readings[number])
                        {
                            let extents = [piece.rows, if form == RowForm::Splat { 1 } else { piece.columns }];
                            let copy = if is_transposed { copy_transposed } else { copy };
                            arguments[argument::FIRST_OPERAND + number] = copy(operand, piece.corner, extents, buffer);
                        }
                    }
                    code.apply(self.isa, [piece.rows, piece.columns], &arguments);
                }
            }
        }
    }
}

/// Widens a rectangle of the operand into the buffer, row after row.
///
/// # Safety
///
/// The operand is readable and holds floats. The rectangle lies within C's shape, and fits in the buffer.
unsafe fn copy(operand: &Operand, corner: Position, [rows, columns]: [usize; 2], buffer: &mut Buffer<f32>) -> Rows {
    let layout = matrix(rows, columns, Strides::row_major(columns as i64));
    let copy = Accumulators::<MaybeUninit<f32>> { origin: buffer.as_mut_ptr().cast(), layout, rows, columns, corner };
    // SAFETY: the caller's promise.
    unsafe {
        match operand.dtype {
            Dtype::F16 => copy.merge(operand, |_, element: f16| MaybeUninit::new(element.widen())),
            Dtype::Bf16 => copy.merge(operand, |_, element: bf16| MaybeUninit::new(element.widen())),
            _ => copy.merge(operand, |_, element: f32| MaybeUninit::new(element)),
        }
    }
    rows_of(copy.origin, layout.at((1, 0)))
}

/// [`copy`] of the operand's transpose, in which `corner` and the extents are counted.
///
/// # Safety
///
/// As for [`copy`].
unsafe fn copy_transposed(
    operand: &Operand,
    corner: Position,
    [rows, columns]: [usize; 2],
    buffer: &mut Buffer<f32>,
) -> Rows {
    let mut upright = Buffer::<f32>::uninit();
    let from = transposed(matrix(columns, rows, Strides::row_major(rows as i64)));
    let to = matrix(rows, columns, Strides::row_major(columns as i64));
    let origin = buffer.as_mut_ptr().cast::<f32>();
    // SAFETY: the caller's promise. Both layouts lie within the elements that `copy` writes.
    unsafe {
        let source = copy(operand, corner.transposed(), [columns, rows], &mut upright).first.cast::<f32>();
        for row in 0..rows {
            for column in 0..columns {
                *origin.offset(to.at((row, column)) as isize) = *source.offset(from.at((row, column)) as isize);
            }
        }
    }
    rows_of(origin, to.at((1, 0)))
}

/// `pitch` is in elements.
#[inline(always)]
fn rows_of<T>(first: *mut T, pitch: i64) -> Rows {
    Rows { first: first.cast(), pitch: pitch as isize * size_of::<T>() as isize }
}

/// Writes the indices to the start of the buffer, and returns its address.
#[inline(always)]
fn count_into(buffer: &mut Buffer<i32>, indices: std::ops::Range<usize>) -> *mut i32 {
    let start = buffer.as_mut_ptr().cast::<i32>();
    for offset in 0..indices.len().min(BUFFER_LEN) {
        // SAFETY: it lies in the buffer.
        unsafe { start.add(offset).write(indices.start as i32 + offset as i32) };
    }
    start
}
