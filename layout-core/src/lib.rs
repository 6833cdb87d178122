//! CuTe's layout algebra on values.
//!
//! A layout, written `shape:stride`, maps coordinates to offsets. This crate holds the rules that compose, divide
//! and invert layouts, and the notation for them. Every operation obeys its law or returns an [`Error`].
//!
//! ```
//! use layout_core::DynLayout;
//!
//! let matrix: DynLayout = "(8,24):(1,8)".parse()?;
//! let tiles = matrix.zipped_divide(layout_core::eval("<4,8>")?)?;
//! assert_eq!(tiles.to_string(), "((4,8),(2,3)):((1,8),(4,64))");
//! # Ok::<(), layout_core::Error>(())
//! ```
//!
//! - [`DynLayout`] has the algebra, and [`DynTensor`] adds an origin, tiles and partitions.
//! - [`DynMmaAtom`] and [`DynCopyAtom`] are instructions. [`DynTiledMma`] and [`DynTiledCopy`] repeat them over threads.
//! - [`Value`] holds any of these, or a shape, a coordinate or a tiler. [`eval`] reads one from text, and [`trace`]
//!   keeps each step on the way.
//! - [`access`] counts a GPU's bank conflicts and sectors.
//! - [`hopper`] has TMA's atom, and what TMA and `wgmma` need of shared memory.
//!
//! The `layout-types` crate offers the same operations on types, resolved at compile time.
//!
//! # Features
//!
//! - `alloc` (default): all that needs an allocator. That is the next two, and the run-time half of [`access`].
//! - `dynamic`: the run-time values above, [`eval`] for the plain notation, and full error messages.
//! - `pasted`: [`eval`] and `parse` also read C++ and Python. Adds [`trace`].
//! - `serde`: serialises the run-time values as their notation.

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "dynamic")]
extern crate alloc;

#[macro_use]
mod term;

pub mod access;
#[cfg(feature = "dynamic")]
#[macro_use]
mod dynamic;
mod error;
mod evaluation;
mod flat;
#[cfg(feature = "dynamic")]
pub mod hopper;
mod loops;
#[cfg(feature = "dynamic")]
mod notation;
mod rules;
mod swizzle;

pub use error::{Error, ErrorKind};
pub use flat::Leaf;
#[cfg(feature = "pasted")]
pub use notation::trace;
pub use swizzle::DynSwizzle;
#[cfg(feature = "dynamic")]
pub use {
    dynamic::copy::{CopySide, DynCopyAtom, DynThrCopy, DynTiledCopy},
    dynamic::layout::DynLayout,
    dynamic::mma::{DynMmaAtom, DynThrMma, DynTiledMma, MmaOperand},
    dynamic::tensor::DynTensor,
    dynamic::value::{Value, ValueKind},
    notation::{element_bits, eval},
};

/// The most leaves that an operand or a result may have.
pub const MAX_LEAVES: usize = 64;
/// The deepest that an operand or a result may nest.
pub const MAX_DEPTH: usize = 16;

/// For `layout-macros`, `layout-types` and `layout-gemm`, which pin this crate's version. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::access::static_layout::StaticLayout;
    pub use crate::access::typed::check_static;
    #[cfg(feature = "dynamic")]
    pub use crate::dynamic::datum::{Datum, atom_from_node, layout_from_node, value_from_node};
    #[cfg(feature = "dynamic")]
    pub use crate::dynamic::{
        count,
        views::{cast_layout, flat_layout, leaves_by_mode, run_on_view},
    };
    pub use crate::evaluation::op::Op;
    pub use crate::evaluation::plan::{Node, Plan, execute, refuse_types, write_node};
    pub use crate::evaluation::text::Report;
    pub use crate::flat::Flat;
    pub use crate::loops::{Block, Loop, MAX_LOOPS, Nest, Outline, RunTimeLeaves, Schedule, Starts, for_each_block};
    pub use crate::loops::{
        Direction, Footprint, MAX_RANK, MaskedCopy, Placement, Rectangle, UnevenBlock, bounds_by_axis,
    };
    #[cfg(feature = "dynamic")]
    pub use crate::notation::{
        Expr, Form, Invocation, LocatedError, Token, TokenKind, evaluate, is_atom, is_keyword, parse,
    };
    pub use crate::rules::SOURCES;
    pub use crate::term::context::Borrow;
    pub use crate::term::steps::{MAX_INTEGERS, Registers, Steps};
    pub use crate::term::{ACCESSORS, Kind};
}
