//! Real and complex `gemm`, and real `syrk` and `gemv`, with the Fortran and the C interface of BLAS, for 32-bit integers.
//!
//! ```sh
//! LD_PRELOAD=liblayout_blas.so ./program
//! ```
//!
//! Every call that passes OpenBLAS's checks is computed. An illegal argument goes to the handler that the program's own
//! BLAS would call, or without one to standard error. The result is then left as it was.

#![allow(unsafe_code)]

mod arguments;
mod call;
mod environment;
mod gemm;
mod gemv;
mod low_memory;
mod product;
mod syrk;
mod xerbla;

pub use gemm::*;
pub use gemv::*;
pub use syrk::*;
