//! The arguments that several routines have, in both interfaces. `None` stands for an illegal value.

use std::ffi::{c_char, c_int};

use layout_gemm::{Matrix, layout};

pub(crate) const ROW_MAJOR: c_int = 101;
pub(crate) const COLUMN_MAJOR: c_int = 102;
pub(crate) const NO_TRANSPOSE: c_int = 111;
pub(crate) const TRANSPOSE: c_int = 112;
pub(crate) const CONJUGATE_TRANSPOSE: c_int = 113;
/// OpenBLAS's addition to `cblas.h`. Its Fortran interface has the letter R for it.
pub(crate) const CONJUGATE_NO_TRANSPOSE: c_int = 114;

/// An illegal argument, as its position in the Fortran interface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Illegal(pub(crate) c_int);

#[inline(always)]
pub(crate) fn require(is_legal: bool, argument: Illegal) -> Result<(), Illegal> {
    if is_legal { Ok(()) } else { Err(argument) }
}

/// Fortran's options are letters in either case.
pub(crate) fn capital(letter: c_char) -> u8 {
    letter.to_ne_bytes()[0].to_ascii_uppercase()
}

/// What BLAS writes as `op(A)`.
#[derive(Clone, Copy)]
pub(crate) struct Operation {
    pub(crate) is_transposed: bool,
    pub(crate) is_conjugated: bool,
}

impl Operation {
    pub(crate) fn by_letter(letter: c_char) -> Option<Self> {
        Self::by_code(match capital(letter) {
            b'N' => NO_TRANSPOSE,
            b'T' => TRANSPOSE,
            b'C' => CONJUGATE_TRANSPOSE,
            b'R' => CONJUGATE_NO_TRANSPOSE,
            _ => return None,
        })
    }

    pub(crate) fn by_code(code: c_int) -> Option<Self> {
        (NO_TRANSPOSE..=CONJUGATE_NO_TRANSPOSE).contains(&code).then_some(Self {
            is_transposed: matches!(code, TRANSPOSE | CONJUGATE_TRANSPOSE),
            is_conjugated: matches!(code, CONJUGATE_TRANSPOSE | CONJUGATE_NO_TRANSPOSE),
        })
    }
}

/// The arguments that describe a matrix that is read.
#[derive(Clone, Copy)]
pub(crate) struct Operand<T> {
    pub(crate) operation: Option<Operation>,
    pub(crate) start: *const T,
    pub(crate) leading: c_int,
}

impl<T> Operand<T> {
    /// How `op(A)` lies in memory.
    #[inline(always)]
    pub(crate) fn storage(self, is_row_major: bool) -> Option<Storage> {
        Some(Storage { is_by_rows: self.operation?.is_transposed != is_row_major, leading: self.leading })
    }

    /// The arguments for the same `op(A)`, if the matrix is said to be stored in the other order.
    pub(crate) fn in_other_order(self) -> Self {
        let flip = |operation: Operation| Operation { is_transposed: !operation.is_transposed, ..operation };
        Self { operation: self.operation.map(flip), ..self }
    }

    #[inline(always)]
    pub(crate) fn is_conjugated(&self) -> bool {
        self.operation.is_some_and(|operation| operation.is_conjugated)
    }
}

/// How a matrix lies in memory.
#[derive(Clone, Copy)]
pub(crate) struct Storage {
    pub(crate) is_by_rows: bool,
    pub(crate) leading: c_int,
}

impl Storage {
    /// Whether the stored rows or columns do not overlap.
    #[inline(always)]
    pub(crate) fn holds(self, rows: c_int, columns: c_int) -> bool {
        self.leading >= if self.is_by_rows { columns } else { rows }
    }

    #[inline(always)]
    pub(crate) fn layout(self, rows: c_int, columns: c_int) -> Matrix {
        let (down, across) = if self.is_by_rows { (self.leading, 1) } else { (1, self.leading) };
        layout!(({rows}, {columns}):({down}, {across}))
    }

    /// How the transpose lies in the same memory.
    #[inline(always)]
    pub(crate) fn transposed(self) -> Self {
        Self { is_by_rows: !self.is_by_rows, ..self }
    }
}
