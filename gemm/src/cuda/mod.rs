//! Products on NVIDIA GPUs, from `sm_80` on.
//!
//! A kernel is written as CUDA from a [`Plan`], compiled by NVRTC the first time it is needed, cached in memory and on
//! disk, and launched through [`cudarc`]. Sizes that are known only at run time are launch arguments.
//!
//! [`Gpu::run`] takes views of host memory and [`Gpu::run_on`] device buffers. [`Gpu::prepare`] splits the work, so
//! that a launch neither allocates nor compiles. [`Source`] gives a kernel's text, and needs no GPU.

mod batch;
mod call;
mod choice;
mod cost;
mod device_view;
mod element;
mod emit;
mod gpu;
mod host;
mod kernels;
mod launch;
mod matrix;
mod plan;
mod prepare;
mod problem;
mod schedule;
mod source;
mod spec;
#[cfg(test)]
mod tests;
mod tune;

pub use cudarc;
pub use device_view::{DeviceAddend, DeviceView, DeviceViewMut};
pub use element::{Element, Multiply};
pub use float8::F8E4M3;
pub use gpu::Gpu;
pub use host::HostAddend;
pub use layout_kernel::{Arch, Dtype};
pub use plan::{Extents, Plan};
pub use prepare::Prepared;
pub use source::Source;
pub use spec::Major;
