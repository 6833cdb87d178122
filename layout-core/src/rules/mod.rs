//! The layout algebra. This is its only statement: the functions here run on values as ordinary `const fn`s, and
//! `layout-macros` translates the same text into the types that `layout-types` gives its results.
//!
//! So whatever computes a result keeps to a small subset of Rust:
//!
//! - `let`, with a name or a tuple of names; `if`; `if .. { return ..; }`; `&&`, `||` and `!`; calls; tuples;
//! - the loops `fold!`, `fold_back!`, `map!` and `zip!`;
//! - constants that name `true` or `false`;
//! - the constants, constructors, accessors and methods of [`Term`](crate::term::Term).
//!
//! A statement that ends in `;` is a check. Checks, and whatever only they use, are left out of the types and may
//! use all of Rust. A result's structure may depend on known integers, never on run-time ones.
//!
//! The context comes last in every call, so that calls nest. An operand that was left out is nil.

/// Gives a folder's rules to the others, and keeps their text for the translation.
macro_rules! rule_files {
    ($($name:ident),*) => {
        $(pub(crate) use $name::*;)*

        pub(super) const FILES: &[&str] = &[$(include_str!(concat!(stringify!($name), ".rs"))),*];
    };
}

mod algebra;
mod checks;
mod tensors;

pub(crate) use algebra::*;
pub(crate) use checks::*;
pub(crate) use tensors::*;

/// The source text of the rules, by folder.
pub const SOURCES: [&[&str]; 3] = [algebra::FILES, checks::FILES, tensors::FILES];

use crate::term::context::{Context, ensure, require, truth};
use crate::term::fault;
use crate::term::{KEEP, Kind, NIL, ONE, TWO, Term, ZERO, basis, cons, copies, layout, mode, swizzle};
use crate::term::{copy_atom, mma_atom, tensor, tiled_copy, tiled_mma};
