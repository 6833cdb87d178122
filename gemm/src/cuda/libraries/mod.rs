//! NVIDIA's driver and compiler: finding them, checking them against each other and the GPU, and calling them.
//!
//! Any crate in a program can choose the CUDA version that cudarc is built for. That choice decides which functions and
//! types cudarc has, which symbols they call and which files it looks for, and cudarc panics on a missing symbol. So this
//! crate takes from cudarc only what is the same in all its versions, and declares the rest here.

mod compiler;
mod driver;
mod nvrtc;
mod symbols;
mod versions;

pub(super) use compiler::Compiler;
pub(super) use driver::{Driver, LaunchAttribute, LaunchConfig, TensorMap};
#[cfg(test)]
pub(super) use nvrtc::Nvrtc;
pub(super) use versions::Code;
