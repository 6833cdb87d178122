//! Running a kernel: its typed arguments, and the targets that take them.

mod arguments;
mod cpu;
mod kernel;
mod masked;

pub use arguments::{Argument, Arguments};
pub use cpu::Cpu;
pub use kernel::{Kernel, Target};
pub use masked::Masked;
