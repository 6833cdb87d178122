//! Runs kernels without a GPU.

#[cfg(all(feature = "cuda", target_os = "linux"))]
pub(crate) mod emulator;
