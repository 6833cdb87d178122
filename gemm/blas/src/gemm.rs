//! One call of either interface: its checks, which are OpenBLAS's, and its product.

use std::ffi::c_int;
use std::ops::{Add, Mul};

use layout_gemm::cpu::Multiply;
use layout_gemm::{Error, Gemm, Matrix, View, ViewMut, layout};

use crate::environment::CPU;
use crate::low_memory;

/// `f32` or `f64`.
pub(crate) trait Real: Multiply + Into<f64> + Add<Output = Self> + Mul<Output = Self> {}

impl Real for f32 {}
impl Real for f64 {}

/// An illegal argument, as its position in the Fortran interface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Illegal {
    TransA = 1,
    TransB = 2,
    M = 3,
    N = 4,
    K = 5,
    Lda = 8,
    Ldb = 10,
    Ldc = 13,
}

/// The arguments that describe A or B.
#[derive(Clone, Copy)]
pub(crate) struct Operand<T> {
    /// `None` is an illegal value.
    pub(crate) is_transposed: Option<bool>,
    pub(crate) start: *const T,
    pub(crate) leading: c_int,
}

#[derive(Clone, Copy)]
pub(crate) struct Call<T> {
    pub(crate) is_row_major: bool,
    pub(crate) m: c_int,
    pub(crate) n: c_int,
    pub(crate) k: c_int,
    pub(crate) alpha: *const T,
    pub(crate) a: Operand<T>,
    pub(crate) b: Operand<T>,
    pub(crate) beta: *const T,
    pub(crate) c: *mut T,
    pub(crate) ldc: c_int,
}

/// How a matrix lies in memory.
#[derive(Clone, Copy)]
struct Storage {
    is_by_rows: bool,
    leading: c_int,
}

/// How the three matrices of a legal call lie in memory.
#[derive(Clone, Copy)]
pub(crate) struct Storages {
    a: Storage,
    b: Storage,
    c: Storage,
}

impl Storage {
    /// The reference BLAS also refuses a leading dimension of 0 for empty lines, but OpenBLAS takes that.
    fn holds(self, rows: c_int, columns: c_int) -> bool {
        self.leading >= if self.is_by_rows { columns } else { rows }
    }

    fn layout(self, rows: c_int, columns: c_int) -> Matrix {
        let (down, across) = if self.is_by_rows { (self.leading, 1) } else { (1, self.leading) };
        layout!(({rows}, {columns}):({down}, {across}))
    }
}

impl<T: Real> Call<T> {
    /// The same call for column-major matrices. A row-major product is the column-major one of B by A.
    pub(crate) fn column_major(self) -> Self {
        match self.is_row_major {
            true => Self { is_row_major: false, m: self.n, n: self.m, a: self.b, b: self.a, ..self },
            false => self,
        }
    }

    /// How A, B and C are stored, or the first illegal argument.
    #[inline(always)]
    pub(crate) fn check(&self) -> Result<Storages, Illegal> {
        let storage =
            |is_transposed: bool, leading| Storage { is_by_rows: is_transposed != self.is_row_major, leading };
        let a = storage(self.a.is_transposed.ok_or(Illegal::TransA)?, self.a.leading);
        let b = storage(self.b.is_transposed.ok_or(Illegal::TransB)?, self.b.leading);
        let c = storage(false, self.ldc);
        let require = |is_legal: bool, argument: Illegal| if is_legal { Ok(()) } else { Err(argument) };
        require(self.m >= 0, Illegal::M)?;
        require(self.n >= 0, Illegal::N)?;
        require(self.k >= 0, Illegal::K)?;
        require(a.holds(self.m, self.k), Illegal::Lda)?;
        require(b.holds(self.k, self.n), Illegal::Ldb)?;
        require(c.holds(self.m, self.n), Illegal::Ldc)?;
        Ok(Storages { a, b, c })
    }

    /// Computes the product, or returns the first illegal argument.
    ///
    /// # Safety
    ///
    /// As BLAS requires: each matrix that is used lies at its pointer, and C shares no element with A or B. Unless C is
    /// empty, `alpha` and `beta` can be read.
    // Inlined into each entry point, it takes more instructions.
    #[inline(never)]
    pub(crate) unsafe fn run(&self) -> Result<(), Illegal> {
        let storages = self.check()?;
        if self.m == 0 || self.n == 0 {
            return Ok(());
        }
        let cpu = &*CPU;
        // SAFETY: the caller's promise. The factors may be elements of C, so they are copied.
        let (alpha, beta) = unsafe { (*self.alpha, *self.beta) };
        // SAFETY: the caller's promise, and the arguments have been checked.
        let (a, b, c) = unsafe { self.views(storages, alpha) };
        if let Err(error) = cpu.run(&Gemm::new().alpha(alpha).beta(beta), a, b, c) {
            // SAFETY: the caller's promise, and C is not empty.
            unsafe { self.run_with_low_memory(error) };
        }
        Ok(())
    }

    /// [`run`](Self::run), after a refusal that left C untouched. The shapes agree, so only memory can have been
    /// lacking. It makes the views again, since keeping them would slow every small product. It takes the error, so
    /// that `run` has no code to drop one.
    ///
    /// # Safety
    ///
    /// See [`run`](Self::run). C is not empty.
    #[cold]
    #[inline(never)]
    unsafe fn run_with_low_memory(&self, _: Error) {
        let storages = self.check().expect("the arguments have been checked");
        // SAFETY: the caller's promise.
        unsafe {
            let (alpha, beta) = (*self.alpha, *self.beta);
            let (a, b, c) = self.views(storages, alpha);
            low_memory::multiply(alpha, a, b, beta, c);
        }
    }

    /// A, B and C.
    ///
    /// # Safety
    ///
    /// See [`run`](Self::run). `storages` is what [`check`](Self::check) gave, and no other view of C is in use.
    #[inline(always)]
    unsafe fn views(
        &self,
        Storages { a, b, c }: Storages,
        alpha: T,
    ) -> (View<'_, T, Matrix>, View<'_, T, Matrix>, ViewMut<'_, T, Matrix>) {
        let Self { m, n, .. } = *self;
        // Matrices that are not read need not exist.
        let k = if alpha.into() == 0.0 { 0 } else { self.k };
        // SAFETY: the caller's promise. C's leading dimension has been checked, so none of its offsets repeats.
        unsafe {
            (
                View::from_raw_parts(self.a.start, a.layout(m, k)),
                View::from_raw_parts(self.b.start, b.layout(k, n)),
                ViewMut::from_raw_parts(self.c, c.layout(m, n)),
            )
        }
    }
}
