//! CUDA source from layouts. Emitting is pure, and needs no GPU.

pub mod expr;
mod writer;

pub use writer::Writer;

/// The element types. Every kernel starts with this.
pub const TYPES: &str = include_str!("types.cuh");
/// Conversions, arithmetic and shared memory, for any GPU.
pub const FUNCTIONS: &str = include_str!("functions.cuh");
/// One function for each fixed PTX instruction of TMA, barriers and `wgmma`.
pub const HOPPER: &str = include_str!("hopper.cuh");
/// The same for `cp.async` and `ldmatrix`.
pub const WARPS: &str = include_str!("warps.cuh");
