//! Running a kernel: its typed arguments, and the targets that take them.

mod arguments;
mod cpu;
#[doc(hidden)]
pub mod erased;
#[cfg(feature = "cuda")]
mod gpu;
mod kernel;
mod masked;

pub use arguments::{Argument, Arguments};
pub use cpu::Cpu;
pub use erased::views::{Readable, Writable};
#[cfg(feature = "cuda")]
pub use gpu::{DeviceTensor, DeviceTensorMut, Emitted, Gpu, LayoutNote};
pub use kernel::{Kernel, Target};
pub use masked::Masked;
#[cfg(test)]
pub(crate) use {arguments::Bound, kernel::Run, kernel::UntypedKernel};
#[cfg(all(test, feature = "cuda"))]
pub(crate) use {arguments::Memory, gpu::DeviceMemory};
