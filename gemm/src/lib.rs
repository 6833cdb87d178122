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
//! A [`Gemm`] describes a product over [`View`]s with any layouts, with batches, scales, gates, groups and a fused
//! epilogue. [`cpu::Cpu`] runs it on the CPU, and `cuda::Gpu` on NVIDIA's GPUs. [`Gemm::run_static`] is for shapes that
//! are known at compile time, and [`Gemm::contract`] for a contraction of two tensors that is given as text, such as
//! `"aebf,dfce->abcd"`. The CPU also multiplies [`Complex`] numbers, and can compute only a [`Triangle`] of C.
//!
//! # Features
//!
//! - `std` (default): everything but static products, which need neither it nor an allocator.
//! - `cuda`: the module of that name.
//! - `cuda-any-toolkit`: `cuda` for a program with no other user of cudarc. It builds beside any CUDA toolkit.

#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod activate;
mod activation;
#[macro_use]
mod build_checks;
#[cfg(feature = "std")]
mod contraction;
#[cfg(feature = "std")]
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "std")]
mod custom;
mod description;
mod factors;
mod family;
mod options;
#[cfg(feature = "std")]
mod problem;
#[cfg(feature = "std")]
mod product;
mod static_product;
mod triangle;

pub use activation::Activation;
#[cfg(feature = "std")]
pub use contraction::contracted_extents;
#[cfg(feature = "std")]
pub use custom::{Applied, CustomEpilogue, Place};
pub use description::Gemm;
pub use half::{bf16, f16};
#[cfg(feature = "std")]
pub use layout_kernel::Error;
#[cfg(feature = "std")]
pub use layout_kernel::tile::{Index, Scalar};
pub use layout_types;
#[cfg(feature = "std")]
#[doc(no_inline)]
pub use layout_types::{DynView, DynViewMut};
#[doc(no_inline)]
pub use layout_types::{View, ViewMut, layout};
#[doc(no_inline)]
pub use num_complex::Complex;
pub use options::{Gated, With};
#[cfg(feature = "std")]
pub use product::{Matrix, Tiling, matmul};
pub use static_product::Float;
pub use triangle::Triangle;

use build_checks::never_called;
