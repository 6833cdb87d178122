//! The native module of the Python package `cute_layouts`. `docs/python.md` is its manual.
//!
//! `array/` borrows the caller's arrays through DLPack, and `gpu.rs` their CUDA stream. `matmul/` and `attention/` each
//! check a call's types and shapes, cut it into calls of `layout-gemm` or `layout-nn`, and run those without the GIL.
//! `layouts/` gives the package's layout API the rules of `layout-core`, and the `layout` command.

mod array;
mod attention;
mod error;
mod gpu;
mod layouts;
mod matmul;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::array::{Buffer, Outline, know_numpy};
    #[pymodule_export]
    use crate::attention::attention;
    #[pymodule_export]
    use crate::layouts::{
        Value, apply, check_parts, command, copy_atom, mma_atom, multicast_mask, parse, shared_atom, tma_atom,
    };
    #[pymodule_export]
    use crate::matmul::{Packed, Quantised, matmul};

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
