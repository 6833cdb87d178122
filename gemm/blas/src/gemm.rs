//! `gemm`: the product of two matrices.

use std::ffi::{c_char, c_int};

use layout_gemm::{Complex, View, ViewMut};

use crate::arguments::{Illegal, Operand, Operation, ROW_MAJOR, Storage, require};
use crate::call::Call;
use crate::product::{Number, Product, Variant};
use crate::xerbla::Routine;

const TRANSA: Illegal = Illegal(1);
const TRANSB: Illegal = Illegal(2);
const M: Illegal = Illegal(3);
const N: Illegal = Illegal(4);
const K: Illegal = Illegal(5);
const LDA: Illegal = Illegal(8);
const LDB: Illegal = Illegal(10);
const LDC: Illegal = Illegal(13);

#[derive(Clone, Copy)]
struct Arguments<T> {
    is_row_major: bool,
    m: c_int,
    n: c_int,
    k: c_int,
    alpha: *const T,
    a: Operand<T>,
    b: Operand<T>,
    beta: *const T,
    c: *mut T,
    ldc: c_int,
}

/// How the three matrices of a legal call lie in memory.
struct Storages {
    a: Storage,
    b: Storage,
    c: Storage,
}

impl<T: Number> Call for Arguments<T> {
    type Number = T;
    type Checked = Storages;

    /// The reference BLAS also refuses a leading dimension of 0 for empty lines, but OpenBLAS's `gemm` takes that.
    #[inline(always)]
    fn check(&self) -> Result<Storages, Illegal> {
        let a = self.a.storage(self.is_row_major).ok_or(TRANSA)?;
        let b = self.b.storage(self.is_row_major).ok_or(TRANSB)?;
        let c = Storage { is_by_rows: self.is_row_major, leading: self.ldc };
        require(self.m >= 0, M)?;
        require(self.n >= 0, N)?;
        require(self.k >= 0, K)?;
        require(a.holds(self.m, self.k), LDA)?;
        require(b.holds(self.k, self.n), LDB)?;
        require(c.holds(self.m, self.n), LDC)?;
        Ok(Storages { a, b, c })
    }

    /// A row-major product is the column-major one of B by A.
    fn column_major(self) -> Self {
        match self.is_row_major {
            true => Self { is_row_major: false, m: self.n, n: self.m, a: self.b, b: self.a, ..self },
            false => self,
        }
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.m == 0 || self.n == 0
    }

    #[inline(always)]
    unsafe fn product(&self, Storages { a, b, c }: Storages) -> Product<'_, T> {
        let Self { m, n, .. } = *self;
        // SAFETY: the caller's promise. The factors may be elements of C, so they are copied first. C's leading
        // dimension has been checked, so none of its offsets repeats.
        unsafe {
            let (alpha, beta) = (*self.alpha, *self.beta);
            // Matrices that are not read need not exist.
            let k = if alpha.is_zero() { 0 } else { self.k };
            Product {
                alpha,
                a: View::from_raw_parts(self.a.start, a.layout(m, k)),
                b: View::from_raw_parts(self.b.start, b.layout(k, n)),
                beta,
                c: ViewMut::from_raw_parts(self.c, c.layout(m, n)),
                variant: Variant {
                    conjugates_a: self.a.is_conjugated(),
                    conjugates_b: self.b.is_conjugated(),
                    triangle: None,
                },
            }
        }
    }
}

/// The C interface takes alpha and beta as `$factor`: a complex one by pointer, and a real one by value, which is borrowed.
macro_rules! entry_points {
    ($(
        $type:ty, $factor:ty $(, by $borrow:tt)?:
        $fortran:ident as $fortran_name:literal, $c:ident as $c_name:literal;
    )*) => {$(
        /// `C = alpha * op(A) * op(B) + beta * C` for column-major matrices, with Fortran's calling convention.
        ///
        /// # Safety
        ///
        /// Each matrix that is used lies at its pointer, and C shares no element with A or B.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $fortran(
            transa: &c_char, transb: &c_char, m: &c_int, n: &c_int, k: &c_int,
            alpha: *const $type, a: *const $type, lda: &c_int, b: *const $type, ldb: &c_int,
            beta: *const $type, c: *mut $type, ldc: &c_int,
        ) {
            let a = Operand { operation: Operation::by_letter(*transa), start: a, leading: *lda };
            let b = Operand { operation: Operation::by_letter(*transb), start: b, leading: *ldb };
            let call = Arguments { is_row_major: false, m: *m, n: *n, k: *k, alpha, a, b, beta, c, ldc: *ldc };
            // SAFETY: the caller's promise.
            unsafe { call.serve_fortran($fortran_name) }
        }

        /// `C = alpha * op(A) * op(B) + beta * C`, as in `cblas.h`.
        ///
        /// # Safety
        ///
        /// Each matrix that is used lies at its pointer, and C shares no element with A or B.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $c(
            order: c_int, transa: c_int, transb: c_int, m: c_int, n: c_int, k: c_int,
            alpha: $factor, a: *const $type, lda: c_int, b: *const $type, ldb: c_int,
            beta: $factor, c: *mut $type, ldc: c_int,
        ) {
            let a = Operand { operation: Operation::by_code(transa), start: a, leading: lda };
            let b = Operand { operation: Operation::by_code(transb), start: b, leading: ldb };
            let (alpha, beta): (*const $type, *const $type) = ($($borrow)? alpha, $($borrow)? beta);
            let call = Arguments { is_row_major: order == ROW_MAJOR, m, n, k, alpha, a, b, beta, c, ldc };
            // SAFETY: the caller's promise.
            unsafe { call.serve_c(&Routine { fortran_name: $fortran_name, c_name: $c_name }, order) }
        }
    )*};
}

entry_points! {
    f32, f32, by &: sgemm_ as c"SGEMM ", cblas_sgemm as c"cblas_sgemm";
    f64, f64, by &: dgemm_ as c"DGEMM ", cblas_dgemm as c"cblas_dgemm";
    Complex<f32>, *const Complex<f32>: cgemm_ as c"CGEMM ", cblas_cgemm as c"cblas_cgemm";
    Complex<f64>, *const Complex<f64>: zgemm_ as c"ZGEMM ", cblas_zgemm as c"cblas_zgemm";
}

#[cfg(test)]
mod tests {
    use std::ptr::{null, null_mut};

    use super::*;
    use crate::arguments::{COLUMN_MAJOR, CONJUGATE_NO_TRANSPOSE, NO_TRANSPOSE, TRANSPOSE};

    /// `c` after a row-major product of 2x2 matrices with A transposed.
    fn after(alpha: f32, a: *const f32, lda: c_int, beta: f32, mut c: [f32; 4]) -> [f32; 4] {
        // SAFETY: each caller passes a 2x2 matrix, or arguments with which it is not read.
        unsafe {
            cblas_sgemm(ROW_MAJOR, TRANSPOSE, NO_TRANSPOSE, 2, 2, 2, alpha, a, lda, a, 2, beta, c.as_mut_ptr(), 2)
        };
        c
    }

    #[test]
    fn a_zero_factor_leaves_its_matrices_unread() {
        assert_eq!(after(1.0, [1.0, 2.0, 3.0, 4.0].as_ptr(), 2, 0.0, [f32::NAN; 4]), [10.0, 14.0, 14.0, 20.0]);
        assert_eq!(after(0.0, null(), 2, 2.0, [1.0, 2.0, 3.0, 4.0]), [2.0, 4.0, 6.0, 8.0]);
        assert_eq!(after(0.0, null(), 2, 0.0, [f32::NAN; 4]), [0.0; 4]);
    }

    #[test]
    fn an_illegal_argument_leaves_c_alone() {
        assert_eq!(after(1.0, null(), 1, 0.0, [7.0; 4]), [7.0; 4]);
    }

    #[test]
    fn what_only_openblas_accepts_is_computed() {
        let (mut c, a) = ([1.0, 2.0], [3.0, 4.0]);
        let (c_start, a) = (c.as_mut_ptr(), a.as_ptr());
        // SAFETY: A and C are 2x1, or 1x2 by rows, and what is null belongs to an empty matrix.
        unsafe {
            cblas_dgemm(ROW_MAJOR, NO_TRANSPOSE, TRANSPOSE, 1, 2, 0, 1.0, null(), 0, null(), 0, 2.0, c_start, 2);
            cblas_dgemm(COLUMN_MAJOR, CONJUGATE_NO_TRANSPOSE, NO_TRANSPOSE, 2, 1, 1, 1.0, a, 2, a, 1, 1.0, c_start, 2);
            let letter = b'r' as c_char;
            dgemm_(&letter, &letter, &2, &1, &1, &1.0, a, &2, a, &1, &1.0, c_start, &2);
            dgemm_(&letter, &letter, &0, &0, &0, null(), null(), &0, null(), &0, null(), null_mut(), &0);
        }
        assert_eq!(c, [2.0 + 9.0 + 9.0, 4.0 + 12.0 + 12.0]);
    }

    /// LAPACK's factorisations do this.
    #[test]
    fn the_matrices_may_be_blocks_of_one() {
        let mut all = [1.0, 2.0, 3.0, 4.0];
        let (start, letter) = (all.as_mut_ptr(), b'n' as c_char);
        // SAFETY: the three 1x1 blocks are different elements.
        unsafe {
            dgemm_(&letter, &letter, &1, &1, &1, &-1.0, start.add(1), &2, start.add(2), &2, start, start.add(3), &2)
        };
        assert_eq!(all, [1.0, 2.0, 3.0, -2.0]);
    }
}
