//! `sgemm` and `dgemm` with the Fortran and the C interface of BLAS, for 32-bit integers.
//!
//! ```sh
//! LD_PRELOAD=liblayout_blas.so ./program
//! ```
//!
//! Every call that passes OpenBLAS's checks is computed. An illegal argument goes to the handler that the program's own
//! BLAS would call, or without one to standard error. C is then left as it was.

#![allow(unsafe_code)]

mod call;
mod environment;
mod low_memory;
mod xerbla;

use std::ffi::{c_char, c_int};

use call::{Call, Operand};
use xerbla::Routine;

const ROW_MAJOR: c_int = 101;
const COLUMN_MAJOR: c_int = 102;
const NO_TRANSPOSE: c_int = 111;
const TRANSPOSE: c_int = 112;
const CONJUGATE_TRANSPOSE: c_int = 113;
/// OpenBLAS's addition to `cblas.h`. Its Fortran interface has the letter R for it.
const CONJUGATE_NO_TRANSPOSE: c_int = 114;

fn is_transposed_by_letter(letter: c_char) -> Option<bool> {
    match letter.to_ne_bytes()[0].to_ascii_uppercase() {
        b'N' | b'R' => Some(false),
        b'T' | b'C' => Some(true),
        _ => None,
    }
}

fn is_transposed_by_code(code: c_int) -> Option<bool> {
    match code {
        NO_TRANSPOSE | CONJUGATE_NO_TRANSPOSE => Some(false),
        TRANSPOSE | CONJUGATE_TRANSPOSE => Some(true),
        _ => None,
    }
}

macro_rules! entry_points {
    ($($type:ty: $fortran:ident as $fortran_name:literal, $c:ident as $c_name:literal;)*) => {$(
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
            let a = Operand { is_transposed: is_transposed_by_letter(*transa), start: a, leading: *lda };
            let b = Operand { is_transposed: is_transposed_by_letter(*transb), start: b, leading: *ldb };
            let call = Call { is_row_major: false, m: *m, n: *n, k: *k, alpha, a, b, beta, c, ldc: *ldc };
            // SAFETY: the caller's promise.
            if let Err(argument) = unsafe { call.run() } {
                xerbla::fortran($fortran_name, argument as c_int);
            }
        }

        /// `C = alpha * op(A) * op(B) + beta * C`, as in `cblas.h`.
        ///
        /// # Safety
        ///
        /// Each matrix that is used lies at its pointer, and C shares no element with A or B.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $c(
            order: c_int, transa: c_int, transb: c_int, m: c_int, n: c_int, k: c_int,
            alpha: $type, a: *const $type, lda: c_int, b: *const $type, ldb: c_int,
            beta: $type, c: *mut $type, ldc: c_int,
        ) {
            const ROUTINE: Routine = Routine { fortran_name: $fortran_name, c_name: $c_name };
            if order != ROW_MAJOR && order != COLUMN_MAJOR {
                return ROUTINE.report_order();
            }
            let a = Operand { is_transposed: is_transposed_by_code(transa), start: a, leading: lda };
            let b = Operand { is_transposed: is_transposed_by_code(transb), start: b, leading: ldb };
            let call = Call { is_row_major: order == ROW_MAJOR, m, n, k, alpha: &alpha, a, b, beta: &beta, c, ldc };
            // SAFETY: the caller's promise.
            if let Err(argument) = unsafe { call.run() } {
                ROUTINE.report(argument, call.column_major().check().err().unwrap_or(argument));
            }
        }
    )*};
}

entry_points! {
    f32: sgemm_ as c"SGEMM ", cblas_sgemm as c"cblas_sgemm";
    f64: dgemm_ as c"DGEMM ", cblas_dgemm as c"cblas_dgemm";
}

#[cfg(test)]
mod tests {
    use std::ptr::{null, null_mut};

    use super::*;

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
