//! `gemv`: a matrix times a vector. It is the product of the row `x` by the transpose of `op(A)`, into the row `y`.

use std::ffi::{c_char, c_int};

use layout_gemm::layout_types::Layout;
use layout_gemm::{Matrix, View, ViewMut, layout};

use crate::arguments::{Illegal, Operand, Operation, ROW_MAJOR, Storage, require};
use crate::call::Call;
use crate::product::{Number, Product, Variant};
use crate::xerbla::Routine;

const TRANS: Illegal = Illegal(1);
const M: Illegal = Illegal(2);
const N: Illegal = Illegal(3);
const LDA: Illegal = Illegal(6);
const INCX: Illegal = Illegal(8);
const INCY: Illegal = Illegal(11);

/// A is M x N before it is transposed.
#[derive(Clone, Copy)]
struct Arguments<T> {
    is_row_major: bool,
    m: c_int,
    n: c_int,
    alpha: *const T,
    a: Operand<T>,
    x: *const T,
    incx: c_int,
    beta: *const T,
    y: *mut T,
    incy: c_int,
}

/// `op(A)` of a legal call.
struct Operated {
    storage: Storage,
    rows: c_int,
    columns: c_int,
}

/// A vector as a row, and the offset of its first element. With a negative increment that one is the last in memory.
#[inline(always)]
fn row(len: c_int, increment: c_int) -> (Matrix, isize) {
    let first = if increment < 0 { (1 - len as isize) * increment as isize } else { 0 };
    (layout!((1, {len}):(1, {increment})).cast(), first)
}

impl<T: Number> Call for Arguments<T> {
    type Number = T;
    type Checked = Operated;

    #[inline(always)]
    fn check(&self) -> Result<Operated, Illegal> {
        let storage = self.a.storage(self.is_row_major).ok_or(TRANS)?;
        let is_transposed = storage.is_by_rows != self.is_row_major;
        let (rows, columns) = if is_transposed { (self.n, self.m) } else { (self.m, self.n) };
        require(self.m >= 0, M)?;
        require(self.n >= 0, N)?;
        require(storage.holds(rows.max(1), columns.max(1)), LDA)?;
        require(self.incx != 0, INCX)?;
        require(self.incy != 0, INCY)?;
        Ok(Operated { storage, rows, columns })
    }

    fn column_major(self) -> Self {
        match self.is_row_major {
            true => Self { is_row_major: false, m: self.n, n: self.m, a: self.a.in_other_order(), ..self },
            false => self,
        }
    }

    /// If `x` is empty, BLAS does not even scale `y`.
    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.m == 0 || self.n == 0
    }

    #[inline(always)]
    unsafe fn product(&self, Operated { storage, rows, columns }: Operated) -> Product<'_, T> {
        // SAFETY: the caller's promise. The factors may be elements of `y`, so they are copied first. The increment of
        // `y` is not 0, so none of its offsets repeats.
        unsafe {
            let (alpha, beta) = (*self.alpha, *self.beta);
            // What is not read need not exist.
            let depth = if alpha.is_zero() { 0 } else { columns };
            let (x, first_of_x) = row(depth, self.incx);
            let (y, first_of_y) = row(rows, self.incy);
            Product {
                alpha,
                a: View::from_raw_parts(self.x.wrapping_offset(first_of_x), x),
                b: View::from_raw_parts(self.a.start, storage.transposed().layout(depth, rows)),
                beta,
                c: ViewMut::from_raw_parts(self.y.offset(first_of_y), y),
                variant: Variant::default(),
            }
        }
    }
}

macro_rules! entry_points {
    ($($type:ty: $fortran:ident as $fortran_name:literal, $c:ident as $c_name:literal;)*) => {$(
        /// `y = alpha * op(A) * x + beta * y` for a column-major matrix, with Fortran's calling convention.
        ///
        /// # Safety
        ///
        /// The matrix and each vector that is used lie at their pointers, and `y` shares no element with A or `x`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $fortran(
            trans: &c_char, m: &c_int, n: &c_int, alpha: *const $type, a: *const $type, lda: &c_int,
            x: *const $type, incx: &c_int, beta: *const $type, y: *mut $type, incy: &c_int,
        ) {
            let a = Operand { operation: Operation::by_letter(*trans), start: a, leading: *lda };
            let call = Arguments { is_row_major: false, m: *m, n: *n, alpha, a, x, incx: *incx, beta, y, incy: *incy };
            // SAFETY: the caller's promise.
            unsafe { call.serve_fortran($fortran_name) }
        }

        /// `y = alpha * op(A) * x + beta * y`, as in `cblas.h`.
        ///
        /// # Safety
        ///
        /// The matrix and each vector that is used lie at their pointers, and `y` shares no element with A or `x`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $c(
            order: c_int, trans: c_int, m: c_int, n: c_int, alpha: $type, a: *const $type, lda: c_int,
            x: *const $type, incx: c_int, beta: $type, y: *mut $type, incy: c_int,
        ) {
            let a = Operand { operation: Operation::by_code(trans), start: a, leading: lda };
            let is_row_major = order == ROW_MAJOR;
            let call = Arguments { is_row_major, m, n, alpha: &alpha, a, x, incx, beta: &beta, y, incy };
            // SAFETY: the caller's promise.
            unsafe { call.serve_c(&Routine { fortran_name: $fortran_name, c_name: $c_name }, order) }
        }
    )*};
}

entry_points! {
    f32: sgemv_ as c"SGEMV ", cblas_sgemv as c"cblas_sgemv";
    f64: dgemv_ as c"DGEMV ", cblas_dgemv as c"cblas_dgemv";
}

#[cfg(test)]
mod tests {
    use std::ptr::null;

    use super::*;
    use crate::arguments::{NO_TRANSPOSE, TRANSPOSE};

    const A: [f64; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

    #[test]
    fn a_negative_increment_starts_at_the_end() {
        let (x, mut y) = ([100.0, f64::NAN, 10.0, f64::NAN, 1.0], [f64::NAN, 7.0, 7.0, f64::NAN]);
        // SAFETY: A is 2x3, and the vectors span 5 and 4 elements.
        unsafe {
            cblas_dgemv(ROW_MAJOR, NO_TRANSPOSE, 2, 3, 1.0, A.as_ptr(), 3, x.as_ptr(), -2, 0.0, y.as_mut_ptr(), -3)
        };
        assert_eq!(y, [654.0, 7.0, 7.0, 321.0]);
    }

    #[test]
    fn a_zero_alpha_scales_y_but_an_empty_x_does_not() {
        let mut y = [1.0, 2.0, 3.0];
        // SAFETY: `y` has three elements, and nothing else is read.
        unsafe {
            cblas_dgemv(ROW_MAJOR, TRANSPOSE, 2, 3, 0.0, null(), 3, null(), -1, 2.0, y.as_mut_ptr(), 1);
            cblas_dgemv(ROW_MAJOR, TRANSPOSE, 0, 3, 1.0, null(), 3, null(), 1, 5.0, y.as_mut_ptr(), 1);
        }
        assert_eq!(y, [2.0, 4.0, 6.0]);
    }
}
