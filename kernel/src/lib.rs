//! What any fast kernel needs, on the CPU and on NVIDIA's GPUs. The products of `layout-gemm` are built on it.
//!
//! ```
//! use layout_kernel::Isa;
//!
//! assert_eq!(Isa::available().last(), Some(Isa::Portable));
//! ```
//!
//! # Features
//!
//! - `std` (default): everything but elements and vectors, which need neither it nor an allocator.
//! - `cuda`: NVIDIA GPUs. The driver and NVRTC are loaded at run time.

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
