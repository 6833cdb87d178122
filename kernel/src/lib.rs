//! Write a kernel once, in safe Rust, and run it on the CPU's vectors and threads or on an NVIDIA GPU.
//!
//! A kernel is a plain function that computes one tile of its outputs. Its operands are views with any layout. It names no
//! threads, barriers or shared memory, and it can neither race nor leave its operands.
//!
//! ```
//! use layout_kernel::prelude::*;
//!
//! fn softmax(y: Out<f32, 4, 1024>, x: In<f32>) {
//!     let [i, _, batch] = y.position();
//!     let x = x.whole_rows::<4, 1024>(batch).padded(f32::NEG_INFINITY).load(i, 0);
//!     let weights = (x - x.row_max()).exp();
//!     y.store(weights / weights.row_sum());
//! }
//!
//! let (x, mut y, rows) = ([3.0; 8], [0.0; 8], layout!((2, 4):(4, 1)));
//! Kernel::new(softmax)?.run(&Cpu::new(), (ViewMut::new(&mut y, rows)?, View::new(&x, rows)?))?;
//! assert_eq!(y, [0.25; 8]);
//! # Ok::<(), layout_kernel::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write a kernel | The module [`tile`]. The [`prelude`] has all that a kernel needs |
//! | Run it | [`Kernel`], on a [`Cpu`] or a `Gpu` |
//! | Steer a GPU, and read what it runs | [`Schedule`], `Kernel::tune` and `Kernel::emit` |
//! | Write vector code for the CPU alone, with nothing recorded | The module [`simd`] |
//! | Use a layout in CUDA that you write by hand | `index_function` |
//!
//! # Features
//!
//! - `std` (default): everything but elements and [`simd`], which need neither it nor an allocator.
//! - `cuda`: NVIDIA GPUs, CUDA source, and the element `F8E4M3`. The driver and NVRTC are loaded at run time.
//! - `cuda-any-toolkit`: `cuda`, with a build that never asks nvcc for its version. It is for programs, and not for libraries.

#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The hidden modules serve `layout-gemm` and `layout-nn`, which pin this crate's version. They are not part of the API.
#[cfg(feature = "std")]
mod call;
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod cpu;
#[cfg(feature = "cuda")]
#[doc(hidden)]
pub mod cuda;
mod element;
#[cfg(feature = "std")]
mod error;
#[cfg(feature = "std")]
mod launch;
#[cfg(feature = "std")]
pub mod prelude;
#[cfg(feature = "std")]
mod schedule;
pub mod simd;
#[cfg(all(test, feature = "std"))]
mod tests;
#[cfg(feature = "std")]
pub mod tile;

#[cfg(feature = "cuda")]
pub use cuda::arch::Arch;
#[cfg(feature = "cuda")]
pub use cuda::emit::index_function::{dyn_index_function, index_function};
#[cfg(feature = "cuda")]
pub use cuda::major::Major;
#[cfg(feature = "cuda")]
pub use cudarc;
pub use element::{Dtype, Element};
#[cfg(feature = "std")]
pub use error::Error;
#[cfg(feature = "std")]
#[doc(hidden)]
pub use launch::erased;
#[cfg(feature = "std")]
pub use launch::{Argument, Arguments, Cpu, Kernel, Masked, Readable, Target, Writable};
#[cfg(feature = "cuda")]
pub use launch::{DeviceTensor, DeviceTensorMut, Emitted, Gpu, LayoutNote};
#[cfg(feature = "std")]
pub use schedule::{Schedule, TileOrder};
pub use simd::isa::Isa;

/// What a check at build calls in its dead branch.
#[inline(never)]
const fn never_called() {}
