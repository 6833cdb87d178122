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
//! The `layout-types` crate offers the same operations on types, resolved at compile time.
//!
//! # Features
//!
//! - `alloc` (default): [`DynLayout`], [`Value`], [`eval`] and full error messages.
//! - `serde`: serialises layouts and values as their notation.

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "alloc")]
extern crate alloc;

#[macro_use]
mod term;

pub mod access;
#[cfg(feature = "alloc")]
mod dynamic;
mod error;
mod evaluation;
mod flat;
mod loops;
#[cfg(feature = "alloc")]
mod notation;
mod rules;
mod swizzle;

pub use error::{Error, ErrorKind};
pub use flat::Leaf;
pub use swizzle::DynSwizzle;
#[cfg(feature = "alloc")]
pub use {
    dynamic::copy::{CopySide, DynCopyAtom, DynThrCopy, DynTiledCopy},
    dynamic::layout::DynLayout,
    dynamic::mma::{DynMmaAtom, DynThrMma, DynTiledMma, MmaOperand},
    dynamic::tensor::DynTensor,
    dynamic::value::{Value, ValueKind},
    notation::eval,
};

/// The most leaves that an operand or a result may have.
pub const MAX_LEAVES: usize = 64;
/// The deepest that an operand or a result may nest.
pub const MAX_DEPTH: usize = 16;

/// For `layout-macros`, `layout-types` and `layout-command`, which pin this crate's version. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::access::typed::check_static;
    #[cfg(feature = "alloc")]
    pub use crate::dynamic::datum::{Datum, Witness, layout_from_node};
    pub use crate::evaluation::op::Op;
    pub use crate::evaluation::plan::{Node, Plan, execute, refuse_types, write_node};
    pub use crate::evaluation::text::Report;
    pub use crate::flat::Flat;
    pub use crate::loops::{Block, Loop, MAX_LOOPS, Nest, Outline, RunTimeLeaves, Schedule, Starts, for_each_block};
    pub use crate::loops::{
        Direction, Footprint, MAX_RANK, MaskedCopy, Placement, Rectangle, UnevenBlock, bounds_by_axis,
    };
    #[cfg(feature = "alloc")]
    pub use crate::notation::{Call, Expr, Form, Problem, Token, TokenKind, evaluate, parse};
    #[cfg(feature = "alloc")]
    pub use crate::notation::{Memory, Refused, Step, Storage, kind_of, run, trace, width, witness};
    pub use crate::rules::SOURCES;
    pub use crate::term::context::Borrow;
    pub use crate::term::steps::{MAX_INTEGERS, Registers, Steps};
    pub use crate::term::{ACCESSORS, Kind};
}
