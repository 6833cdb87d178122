//! What every routine does with a call: it is checked as OpenBLAS checks it, and then computed as one product.

use std::ffi::{CStr, c_int};

use layout_gemm::Error;

use crate::arguments::{COLUMN_MAJOR, Illegal, ROW_MAJOR};
use crate::environment::CPU;
use crate::low_memory;
use crate::product::{Number, Product};
use crate::xerbla::{self, Routine};

/// The arguments of one routine.
///
/// Its unsafe methods need what BLAS requires: each matrix or vector that is used lies at its pointer, and the result
/// shares no element with the others. Unless the call [is empty](Self::is_empty), `alpha` and `beta` can be read.
pub(crate) trait Call: Copy {
    type Number: Number;
    /// What the checks find out.
    type Checked;

    /// Finds the first illegal argument.
    fn check(&self) -> Result<Self::Checked, Illegal>;

    /// The same call for column-major matrices.
    fn column_major(self) -> Self;

    /// Whether a legal call returns at once.
    fn is_empty(&self) -> bool;

    /// # Safety
    ///
    /// See [`Call`]. The call is not empty, `checked` is its own, and no other view of the result is in use.
    unsafe fn product(&self, checked: Self::Checked) -> Product<'_, Self::Number>;

    /// Serves a call of the Fortran interface.
    #[inline(always)]
    unsafe fn serve_fortran(&self, name: &CStr) {
        // SAFETY: the caller's promise.
        if let Err(Illegal(place)) = unsafe { run(self) } {
            xerbla::fortran(name, place);
        }
    }

    /// Serves a call of the C interface, whose first argument is `order`.
    #[inline(always)]
    unsafe fn serve_c(&self, routine: &Routine, order: c_int) {
        if order != ROW_MAJOR && order != COLUMN_MAJOR {
            return routine.report_order();
        }
        // SAFETY: the caller's promise.
        if let Err(argument) = unsafe { run(self) } {
            routine.report(argument, self.column_major().check().err().unwrap_or(argument));
        }
    }
}

/// Computes the product, or returns the first illegal argument.
///
/// # Safety
///
/// See [`Call`].
// Inlined into each entry point, it takes more instructions.
#[inline(never)]
unsafe fn run(call: &impl Call) -> Result<(), Illegal> {
    let checked = call.check()?;
    if call.is_empty() {
        return Ok(());
    }
    let cpu = &*CPU;
    // SAFETY: the caller's promise.
    unsafe {
        if let Err(error) = call.product(checked).run(cpu) {
            run_with_low_memory(call, error);
        }
    }
    Ok(())
}

/// [`run`], after a refusal that left the result untouched. The shapes agree, so only memory can have been lacking. It
/// makes the views again, since keeping them would slow every small product. It takes the error, so that `run` has no
/// code to drop one.
///
/// # Safety
///
/// See [`Call`]. The call is legal and not empty.
#[cold]
#[inline(never)]
unsafe fn run_with_low_memory(call: &impl Call, _: Error) {
    let checked = call.check().expect("the arguments have been checked");
    // SAFETY: the caller's promise.
    low_memory::multiply(unsafe { call.product(checked) });
}
