//! What a kernel needs of NVIDIA's GPUs. [`lower`] derives layouts, [`emit`] prints them as CUDA, and [`runtime`] runs that.
//! `compile` uses the first two to turn a program of the kernel language into CUDA.

pub(crate) mod arch;
pub(crate) mod compile;
#[doc(hidden)]
pub use compile::library;
pub mod element;
pub mod emit;
pub mod lower;
pub mod major;
pub mod runtime;
