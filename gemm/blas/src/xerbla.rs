//! Reporting an illegal argument to the handler that the program, or its own BLAS, defines.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::mem::transmute;

use crate::arguments::Illegal;

/// The address of a symbol that the process exports.
fn symbol(name: &CStr) -> Option<*mut c_void> {
    #[cfg(unix)]
    // SAFETY: the name is a C string.
    return Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|address| !address.is_null());
    #[cfg(not(unix))]
    return Some(name).and(None);
}

/// Whether a function belongs to a library that is, or is built on, OpenBLAS.
#[cfg(unix)]
fn is_from_openblas(function: *mut c_void) -> bool {
    // SAFETY: `dladdr` fills in the structure, whose name is a C string. The library is loaded already.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(function, &mut info) == 0 {
            return false;
        }
        let library = libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            return false;
        }
        let is_openblas = !libc::dlsym(library, c"openblas_get_config".as_ptr()).is_null();
        libc::dlclose(library);
        is_openblas
    }
}

#[cfg(not(unix))]
fn is_from_openblas(_: *mut c_void) -> bool {
    false
}

pub(crate) fn warn(message: std::fmt::Arguments<'_>) {
    // There is nowhere left to report a failure.
    let _ = writeln!(std::io::stderr(), "liblayout_blas: {message}");
}

fn without_handler(routine: &CStr, place: c_int) {
    warn(format_args!("argument {place} of {} is illegal", routine.to_string_lossy().trim_end()));
}

#[cold]
pub(crate) fn fortran(routine: &CStr, place: c_int) {
    type Handler = unsafe extern "C" fn(*const c_char, &c_int, usize);
    match symbol(c"xerbla_") {
        // SAFETY: this is its signature in BLAS, with the string's length last.
        Some(handler) => unsafe {
            transmute::<*mut c_void, Handler>(handler)(routine.as_ptr(), &place, routine.count_bytes())
        },
        None => without_handler(routine, place),
    }
}

/// A routine of the C interface.
pub(crate) struct Routine {
    pub(crate) fortran_name: &'static CStr,
    pub(crate) c_name: &'static CStr,
}

impl Routine {
    pub(crate) fn report_order(&self) {
        self.report_places(1, 0);
    }

    /// `fortran_place` is the first illegal argument once the call is rewritten for column-major matrices.
    pub(crate) fn report(&self, Illegal(place): Illegal, Illegal(fortran_place): Illegal) {
        // The order comes before the arguments that Fortran has.
        self.report_places(place + 1, fortran_place);
    }

    #[cold]
    fn report_places(&self, c_place: c_int, fortran_place: c_int) {
        type Handler = unsafe extern "C" fn(c_int, *const c_char, *const c_char, ...);
        match symbol(c"cblas_xerbla") {
            None => without_handler(self.c_name, c_place),
            // OpenBLAS's `cblas_xerbla` ends the program, but OpenBLAS itself only ever calls `xerbla_`, which returns.
            Some(handler) if is_from_openblas(handler) => fortran(self.fortran_name, fortran_place),
            // SAFETY: these are their types in the reference CBLAS.
            Some(handler) => unsafe {
                // While this flag is set, that library's handler takes the place to be one in the transposed product.
                symbol(c"RowMajorStrg").into_iter().for_each(|flag| *flag.cast::<c_int>() = 0);
                transmute::<*mut c_void, Handler>(handler)(c_place, self.c_name.as_ptr(), c"".as_ptr());
            },
        }
    }
}
