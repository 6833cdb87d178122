//! Running a kernel: its typed arguments, and the targets that take them.

mod arguments;
mod cpu;
mod kernel;
mod masked;

pub use arguments::{Argument, Arguments};
pub use cpu::Cpu;
pub use kernel::{Kernel, Target};
#[cfg(test)]
pub(crate) use {arguments::Bound, kernel::Run, kernel::UntypedKernel};
pub use masked::Masked;
