//! `syrk`: one triangle of a matrix times its own transpose.

use std::ffi::{c_char, c_int};

use layout_gemm::{Triangle, View, ViewMut};

use crate::arguments::{Illegal, Operand, Operation, ROW_MAJOR, Storage, capital, require};
use crate::call::Call;
use crate::product::{Number, Product, Variant};
use crate::xerbla::Routine;

const UPPER: c_int = 121;
const LOWER: c_int = 122;

const UPLO: Illegal = Illegal(1);
const TRANS: Illegal = Illegal(2);
const N: Illegal = Illegal(3);
const K: Illegal = Illegal(4);
const LDA: Illegal = Illegal(7);
const LDC: Illegal = Illegal(10);

fn triangle_by_letter(letter: c_char) -> Option<Triangle> {
    match capital(letter) {
        b'U' => Some(Triangle::Upper),
        b'L' => Some(Triangle::Lower),
        _ => None,
    }
}

fn triangle_by_code(code: c_int) -> Option<Triangle> {
    match code {
        UPPER => Some(Triangle::Upper),
        LOWER => Some(Triangle::Lower),
        _ => None,
    }
}

/// `op(A)` is N x K.
#[derive(Clone, Copy)]
struct Arguments<T> {
    is_row_major: bool,
    triangle: Option<Triangle>,
    n: c_int,
    k: c_int,
    alpha: *const T,
    a: Operand<T>,
    beta: *const T,
    c: *mut T,
    ldc: c_int,
}

/// How `op(A)` and C of a legal call lie in memory.
struct Storages {
    a: Storage,
    c: Storage,
}

impl<T: Number> Call for Arguments<T> {
    type Number = T;
    type Checked = Storages;

    #[inline(always)]
    fn check(&self) -> Result<Storages, Illegal> {
        require(self.triangle.is_some(), UPLO)?;
        let a = self.a.storage(self.is_row_major).ok_or(TRANS)?;
        let c = Storage { is_by_rows: self.is_row_major, leading: self.ldc };
        require(self.n >= 0, N)?;
        require(self.k >= 0, K)?;
        require(a.holds(self.n.max(1), self.k.max(1)), LDA)?;
        require(self.ldc >= self.n.max(1), LDC)?;
        Ok(Storages { a, c })
    }

    fn column_major(self) -> Self {
        let other = |triangle| if triangle == Triangle::Lower { Triangle::Upper } else { Triangle::Lower };
        match self.is_row_major {
            true => {
                Self { is_row_major: false, triangle: self.triangle.map(other), a: self.a.in_other_order(), ..self }
            }
            false => self,
        }
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.n == 0
    }

    #[inline(always)]
    unsafe fn product(&self, Storages { a, c }: Storages) -> Product<'_, T> {
        let Self { n, triangle, .. } = *self;
        // SAFETY: the caller's promise. The factors may be elements of C, so they are copied first. C's leading
        // dimension has been checked, so none of its offsets repeats. Its other triangle, in which A may lie, is never
        // touched.
        unsafe {
            let (alpha, beta) = (*self.alpha, *self.beta);
            // A matrix that is not read need not exist.
            let k = if alpha.is_zero() { 0 } else { self.k };
            Product {
                alpha,
                a: View::from_raw_parts(self.a.start, a.layout(n, k)),
                b: View::from_raw_parts(self.a.start, a.transposed().layout(k, n)),
                beta,
                c: ViewMut::from_raw_parts(self.c, c.layout(n, n)),
                variant: Variant { triangle, ..Variant::default() },
            }
        }
    }
}

macro_rules! entry_points {
    ($($type:ty: $fortran:ident as $fortran_name:literal, $c:ident as $c_name:literal;)*) => {$(
        /// One triangle of `C = alpha * op(A) * op(A)' + beta * C` for column-major matrices, with Fortran's calling
        /// convention.
        ///
        /// # Safety
        ///
        /// Each matrix that is used lies at its pointer, and the triangle of C shares no element with A.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $fortran(
            uplo: &c_char, trans: &c_char, n: &c_int, k: &c_int, alpha: *const $type, a: *const $type, lda: &c_int,
            beta: *const $type, c: *mut $type, ldc: &c_int,
        ) {
            // Here OpenBLAS does not take its letter R.
            let operation = Operation::by_letter(*trans).filter(|_| capital(*trans) != b'R');
            let a = Operand { operation, start: a, leading: *lda };
            let triangle = triangle_by_letter(*uplo);
            let call = Arguments { is_row_major: false, triangle, n: *n, k: *k, alpha, a, beta, c, ldc: *ldc };
            // SAFETY: the caller's promise.
            unsafe { call.serve_fortran($fortran_name) }
        }

        /// One triangle of `C = alpha * op(A) * op(A)' + beta * C`, as in `cblas.h`.
        ///
        /// # Safety
        ///
        /// Each matrix that is used lies at its pointer, and the triangle of C shares no element with A.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $c(
            order: c_int, uplo: c_int, trans: c_int, n: c_int, k: c_int, alpha: $type, a: *const $type, lda: c_int,
            beta: $type, c: *mut $type, ldc: c_int,
        ) {
            let a = Operand { operation: Operation::by_code(trans), start: a, leading: lda };
            let is_row_major = order == ROW_MAJOR;
            let triangle = triangle_by_code(uplo);
            let call = Arguments { is_row_major, triangle, n, k, alpha: &alpha, a, beta: &beta, c, ldc };
            // SAFETY: the caller's promise.
            unsafe { call.serve_c(&Routine { fortran_name: $fortran_name, c_name: $c_name }, order) }
        }
    )*};
}

entry_points! {
    f32: ssyrk_ as c"SSYRK ", cblas_ssyrk as c"cblas_ssyrk";
    f64: dsyrk_ as c"DSYRK ", cblas_dsyrk as c"cblas_dsyrk";
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::{COLUMN_MAJOR, NO_TRANSPOSE};

    /// LAPACK's rectangular full packed format keeps other data there.
    #[test]
    fn a_may_lie_in_the_other_triangle() {
        // The upper triangle is elements 0, 3 and 4, and A is elements 1 and 2.
        let mut all = [10.0, 2.0, 3.0, 20.0, 30.0];
        let start = all.as_mut_ptr();
        // SAFETY: both matrices lie in the array.
        unsafe { cblas_dsyrk(COLUMN_MAJOR, UPPER, NO_TRANSPOSE, 2, 1, 1.0, start.add(1), 3, 1.0, start, 3) };
        assert_eq!(all, [14.0, 2.0, 3.0, 26.0, 39.0]);
    }
}
