//! Kernels, tensors and targets without their types, for a library that chooses a kernel for each call.
//!
//! Such a library has one body for every element type, layout and target. Its kernels have only the parameters that a call
//! needs. What types would prove is checked at launch instead, so all of this is safe.

mod kernel;
mod target;
mod tensor;
pub(super) mod views;

pub use kernel::{Argument, Kernel, Parameters};
#[cfg(feature = "cuda")]
pub use target::Emitter;
pub(super) use target::Erase;
pub use target::{AnyTarget, Processor, Scratch};
pub use tensor::{Grouping, Tensor};
