//! NVIDIA's driver and compiler: finding them, checking them against each other and the GPU, and calling them.
//!
//! Any crate in a program can choose the CUDA version that cudarc is built for. That choice decides which functions and
//! types cudarc has, which symbols they call and which files it looks for, and cudarc panics on a missing symbol. So this
//! crate takes from cudarc only what is the same in all its versions, and declares the rest here.

pub mod cache;
mod compiler;
mod driver;
mod nvrtc;
mod symbols;
mod versions;

pub use compiler::Compiler;
pub use driver::{Driver, LaunchAttribute, LaunchConfig, TensorMap};
pub use nvrtc::Nvrtc;
pub use versions::Code;
