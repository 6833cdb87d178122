//! Products on NVIDIA GPUs, from `sm_80` on.
//!
//! A kernel is written as CUDA from a [`Plan`], compiled by NVRTC the first time it is needed, cached in memory and on
//! disk, and launched through [`cudarc`]. Sizes that are known only at run time are launch arguments.
//!
//! [`Gpu::run`] takes views of host memory and [`Gpu::run_on`] device buffers. [`Gpu::prepare`] splits the work, so
//! that a launch neither allocates nor compiles. [`Source`] gives a kernel's text, and needs no GPU.

mod api;
mod element;
mod kernel;
mod run;
mod select;
#[cfg(test)]
mod tests;

pub use api::contract::{DeviceContractionAddend, DynDeviceView, DynDeviceViewMut};
pub use api::custom::{DeviceMap, HostMap};
pub use api::device_view::{DeviceAddend, DeviceView, DeviceViewMut};
pub use api::gpu::Gpu;
pub use api::host::HostAddend;
pub use api::options::{DeviceOptions, HostOptions};
pub use api::prepare::Prepared;
pub use api::quantised::{DeviceQuantised, HalfFloat};
pub use api::source::Source;
pub use cudarc;
pub use element::{Element, Multiply};
pub use float8::F8E4M3;
pub use kernel::plan::{Extents, Plan};
pub use layout_kernel::{Arch, Dtype, Major};
