//! Matrix multiplication, `C = alpha * A * B + beta * C`, with kernels built from layouts.
//!
//! Three row-major slices take one line:
//!
//! ```
//! let (a, b, mut c) = ([1.0, 2.0, 3.0, 4.0], [1.0, 2.0, 3.0, 4.0], [0.0_f32; 4]);
//! layout_gemm::matmul(2, 2, 2, &a, &b, &mut c)?;
//! assert_eq!(c, [7.0, 10.0, 15.0, 22.0]);
//! # Ok::<(), layout_gemm::Error>(())
//! ```
//!
//! A [`Gemm`] describes a product over [`View`]s with any strides. [`cpu::Cpu`] runs it in f32 or f64, and
//! `cuda::Gpu`, with the feature `cuda`, in bf16 or f16 on Hopper.

pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod error;
mod product;
#[cfg(test)]
mod suite;

pub use error::Error;
pub use half::{bf16, f16};
pub use layout_types;
#[doc(no_inline)]
pub use layout_types::{View, ViewMut, layout};
pub use product::{Gemm, Tiling, matmul};
