//! CUDA source from layouts. Emitting is pure, and needs no GPU.

mod elementwise;
mod epilogue;
mod expr;
mod mainloop;
mod product;
mod writer;

pub(super) use elementwise::{ELEMENTWISE_THREADS, ElementwiseTile, elementwise};
pub(super) use product::product;

/// The types, and one function for each fixed PTX instruction.
pub(super) const PRELUDE: &str = include_str!("prelude.cuh");
