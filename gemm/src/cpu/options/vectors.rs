//! The sink's passes over accumulators, compiled for each instruction set.

use std::mem::MaybeUninit;

use layout_kernel::simd::dispatch;
use layout_kernel::simd::raw::{Present, Scalar};
use layout_types::prelude::*;

use super::ErasedOptions;
use crate::cpu::operands::accumulators::Accumulators;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::matrix::Position;
use crate::cpu::operands::operand::Operand;
use crate::problem::ErasedMatrix;

/// The columns whose factors are worked out together, for all rows of a strip.
const COLUMNS_AT_ONCE: usize = 512;

/// One of the two factors of each accumulator: a constant, times any scale.
struct Factor<T> {
    constant: T,
    /// Of `f32`.
    scale: Option<Operand>,
}

/// Multiplies each accumulator by `(alpha * a_scale) * b_scale`, which is the order in which the GPU rounds.
pub(super) struct Scaling<T> {
    /// Its scale has one column.
    of_row: Factor<T>,
    /// Its scale has one row.
    of_column: Factor<T>,
}

impl<T: Scalar> Factor<T> {
    const ONE: Self = Self { constant: T::ONE, scale: None };

    #[inline(always)]
    fn times(&self, scale: f32) -> T {
        self.constant.times(T::from_f64(scale.into()))
    }

    /// # Safety
    ///
    /// The scale is readable, and repeating it gives it this position.
    #[inline(always)]
    unsafe fn at(&self, position: Position) -> T {
        match &self.scale {
            // SAFETY: the caller's promise.
            Some(scale) => self.times(unsafe { *scale.element(position).cast() }),
            None => self.constant,
        }
    }

    /// Fills `factors` with those along a row, from `first` on.
    ///
    /// # Safety
    ///
    /// As for [`at`](Self::at), for each of them.
    #[inline(always)]
    unsafe fn along_row<'a>(&self, first: Position, factors: &'a mut [MaybeUninit<T>]) -> &'a [T] {
        // SAFETY: the caller's promise, and each arm writes all the factors.
        unsafe {
            match self.scale.as_ref().filter(|scale| scale.columns.size > 1) {
                None => factors.fill(MaybeUninit::new(self.at(first))),
                Some(scale) if scale.columns.stride() == Some(1) && !scale.is_swizzled() => {
                    let scales = std::slice::from_raw_parts(scale.element(first).cast::<f32>(), factors.len());
                    for (factor, &scale) in factors.iter_mut().zip(scales) {
                        factor.write(self.times(scale));
                    }
                }
                Some(_) => {
                    for (column, factor) in (first.column..).zip(factors.iter_mut()) {
                        factor.write(self.at(Position { column, ..first }));
                    }
                }
            }
            std::slice::from_raw_parts(factors.as_ptr().cast(), factors.len())
        }
    }
}

impl<T: Scalar> Scaling<T> {
    pub(super) fn new(alpha: T, options: &ErasedOptions<'_>, is_transposed: bool) -> Self {
        let mut of_a = Factor { constant: alpha, scale: options.a_scale.clone() };
        let mut of_b = Factor { scale: options.b_scale.clone(), ..Factor::ONE };
        if !is_transposed {
            return Self { of_row: of_a, of_column: of_b };
        }
        of_a.scale.iter_mut().chain(&mut of_b.scale).for_each(Operand::transpose);
        Self { of_row: of_b, of_column: of_a }
    }

    /// With no scales.
    pub(super) fn by(constant: T) -> Self {
        Self { of_row: Factor { constant, scale: None }, of_column: Factor::ONE }
    }

    /// Converts the accumulators to `T` where they lie, and scales them.
    ///
    /// # Safety
    ///
    /// See [`Accumulators`], whose rectangle lies in `A * B`. The scales are readable, and are checked against that shape.
    /// `Sum` is `T`, or else it is `i32` and `T` is `f32`.
    pub(super) unsafe fn apply<Sum: Scalar>(&self, isa: Present, sums: &Accumulators<Sum>) -> Accumulators<T> {
        let Accumulators { origin, layout, rows, columns, corner } = *sums;
        let all = Accumulators { origin: origin.cast::<T>(), layout, rows, columns, corner };
        let converts = Sum::IS_INTEGER && !T::IS_INTEGER;
        let is_one = |factor: &Factor<T>| factor.constant == T::ONE && factor.scale.is_none();
        if !converts && is_one(&self.of_row) && is_one(&self.of_column) {
            return all;
        }
        dispatch!(isa, |_| {
            let mut buffer = [MaybeUninit::uninit(); COLUMNS_AT_ONCE];
            for some in Blocks::new(&(0..columns), COLUMNS_AT_ONCE).iter() {
                let first = Position { column: corner.column + some.start, ..corner };
                // SAFETY: the caller's promise. `i32` and `f32` have the same size and alignment.
                unsafe {
                    let of_columns = self.of_column.along_row(first, &mut buffer[..some.len()]);
                    for row in 0..rows {
                        let of_row = self.of_row.at(all.start_of_row(row));
                        let values = all.origin.offset(layout.at((row, some.start)) as isize);
                        for (value, of_column) in
                            std::slice::from_raw_parts_mut(values, some.len()).iter_mut().zip(of_columns)
                        {
                            let sum = match converts {
                                true => T::from_f64((*std::ptr::from_ref(value).cast::<i32>() as f32).into()),
                                false => *value,
                            };
                            *value = of_row.times(*of_column).times(sum);
                        }
                    }
                }
            }
        });
        all
    }
}

/// Multiplies each of `values` by the one of `factors` in its place.
///
/// # Safety
///
/// See [`Accumulators`]. The two have the same shape, and lie apart.
pub(super) unsafe fn multiply<T: Scalar>(isa: Present, values: &Accumulators<T>, factors: &Accumulators<T>) {
    dispatch!(isa, |_| {
        for row in 0..values.rows {
            // SAFETY: the caller's promise.
            let (values, factors) = unsafe { (&mut *values.row(row), &*factors.row(row)) };
            for (value, factor) in values.iter_mut().zip(factors) {
                *value = factor.times(*value);
            }
        }
    });
}
