//! Calling a routine of a library through the C interface.

use std::ffi::{CStr, c_char, c_int};

use anyhow::{Context, Result};
use libloading::Library;

use crate::number::Number;
use crate::work::{Operation, Routine, Work};

const ROW_MAJOR: c_int = 101;

#[rustfmt::skip]
type ComplexGemm<T> = unsafe extern "C" fn(c_int, c_int, c_int, c_int, c_int, c_int, &T, *const T, c_int, *const T, c_int, &T, *mut T, c_int);
type Syrk<T> = unsafe extern "C" fn(c_int, c_int, c_int, c_int, c_int, T, *const T, c_int, T, *mut T, c_int);
type Gemv<T> = unsafe extern "C" fn(c_int, c_int, c_int, c_int, T, *const T, c_int, *const T, c_int, T, *mut T, c_int);

/// Computes a work from A and B into C, which must have its sizes.
pub type Call<T> = Box<dyn Fn(&[T], &[T], &mut [T])>;

/// A library that is never unloaded.
pub struct Blas<'a> {
    pub name: &'static str,
    pub library: &'a Library,
    /// What the names of its functions start with.
    pub prefix: &'static str,
}

impl Blas<'_> {
    /// `F` must be the function's type.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        let name = format!("{}{name}", self.prefix);
        // SAFETY: the caller's promise.
        Ok(*unsafe { self.library.get::<F>(&name) }.with_context(|| format!("{} has no {name}", self.name))?)
    }

    pub fn openblas_version(&self) -> Result<String> {
        // SAFETY: this is the function's C signature, and it returns a C string.
        unsafe {
            let config = self.function::<unsafe extern "C" fn() -> *const c_char>("openblas_get_config")?;
            Ok(CStr::from_ptr(config()).to_string_lossy().into_owned())
        }
    }

    /// `T` is the element type of the work's routine.
    pub fn call<T: Number>(&self, work: Work) -> Result<Call<T>> {
        let name = format!("cblas_{}", work.routine);
        let [m, n, k] = [work.m, work.n, work.k].map(|extent| extent as c_int);
        let [on_a, on_b] = [work.on_a, work.on_b].map(|operation| operation as c_int);
        let (a_rows, lda) = if work.on_a == Operation::N { (m, k) } else { (k, m) };
        let ldb = if work.on_b == Operation::N { n } else { k };
        let [one, zero] = [[1.0, 0.0], [0.0; 2]].map(T::from_parts);
        // SAFETY: these are the functions' C signatures, and a `Call` gets matrices of the work's sizes.
        unsafe {
            Ok(match work.routine {
                Routine::Cgemm | Routine::Zgemm => {
                    let gemm = self.function::<ComplexGemm<T>>(&name)?;
                    Box::new(move |a, b, c| {
                        let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
                        gemm(ROW_MAJOR, on_a, on_b, m, n, k, &one, a, lda, b, ldb, &zero, c, n)
                    })
                }
                Routine::Ssyrk | Routine::Dsyrk => {
                    let syrk = self.function::<Syrk<T>>(&name)?;
                    let triangle = work.triangle.context("syrk needs a triangle")? as c_int;
                    Box::new(move |a, _, c| {
                        syrk(ROW_MAJOR, triangle, on_a, n, k, one, a.as_ptr(), lda, zero, c.as_mut_ptr(), n)
                    })
                }
                Routine::Sgemv | Routine::Dgemv => {
                    let gemv = self.function::<Gemv<T>>(&name)?;
                    Box::new(move |a, x, y| {
                        gemv(ROW_MAJOR, on_a, a_rows, lda, one, a.as_ptr(), lda, x.as_ptr(), 1, zero, y.as_mut_ptr(), 1)
                    })
                }
            })
        }
    }
}
