//! NVIDIA's driver and compiler: finding them, checking them against each other and the GPU, and calling them.
//!
//! A [`Device`] is the way in. It finds a compiler (`compiler.rs`) by the rules of `versions.rs`, and keeps what that compiles
//! on disk (`cache.rs`). `driver.rs` and `nvrtc.rs` declare the functions of the two libraries.
//!
//! Any crate in a program can choose the CUDA version that cudarc is built for. That choice decides which functions and
//! types cudarc has, which symbols they call and which files it looks for, and cudarc panics on a missing symbol. So this
//! crate takes from cudarc only what is the same in all its versions, and declares the rest here.

mod cache;
mod compiler;
mod device;
mod driver;
mod nvrtc;
mod reads;
mod symbols;
mod tensor_map;
mod versions;

pub use device::{Block, Device, LoadedKernel, require_driver};
pub use driver::TensorMap;
pub use nvrtc::Nvrtc;
pub use reads::ReadGuard;
pub(crate) use tensor_map::MAX_BATCH_LEAVES;
pub use tensor_map::MapShape;
pub use versions::Code;
