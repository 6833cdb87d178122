//! The kernel language: tiles, and what a kernel can do with them.
//!
//! A kernel is a plain Rust function of [`In`]s, [`Out`]s and [`Scalar`]s, which computes one tile of its outputs.
//! [`Kernel::new`](crate::Kernel::new) calls it once, to record what it does. That record runs on the CPU's vectors and
//! threads, and is compiled for a GPU. The [prelude](crate::prelude) has all that a kernel needs.

// The handles record (`trace.rs`) a program (`ir.rs`), which is verified (`verify.rs`) before a back end sees it.
mod agreement;
mod array;
mod control;
#[cfg(feature = "cuda")]
pub(crate) mod dynamic;
mod element;
mod elementwise;
mod function;
mod input;
pub(crate) mod ir;
mod output;
mod overrides;
mod place;
mod product;
mod prune;
#[cfg(feature = "cuda")]
mod replay;
pub(crate) mod scalar_function;
pub mod shape;
mod trace;
mod untyped;
mod verify;

pub use array::{Array, Col, Index, IntoArray, IntoIndex, Mat, Row, Scalar};
pub use control::{Range, State, range, require};
pub use element::{Bits, Factor, Float, Item, Literal, Number, Stored};
pub use function::{Function, Parameter};
pub(crate) use function::{declare, trace, trace_declaring};
pub use input::{In, Tiles};
pub use output::{Out, OutRows};
#[doc(hidden)]
pub use scalar_function::ScalarFunction;
pub use shape::Shape;
#[cfg(feature = "cuda")]
pub(crate) use verify::MAX_TILE_SIZE;
pub(crate) use verify::Verified;
