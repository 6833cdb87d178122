//! What a kernel needs of NVIDIA's GPUs.

pub mod runtime;
