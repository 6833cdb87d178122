//! The layout algebra, written once. The functions here, the *rules*, run on values as ordinary `const fn`s.
//! `layout-macros` also translates their source text into the result types of `layout-types`.
//!
//! # The subset of Rust
//!
//! Code that computes a result may use only:
//!
//! - `let`, with a name or a tuple of names; `if`; `if .. { return ..; }`; `&&`, `||` and `!`; calls; tuples;
//! - the loops `fold!`, `fold_back!`, `map!` and `zip!`;
//! - constants that name `true` or `false`;
//! - the constants, constructors, accessors and methods of [`Term`].
//!
//! Any other statement that ends in `;` is a check. Checks, and the values that only checks use, are left out of the
//! types and may use all of Rust. A result's structure may depend on static integers, but never on run-time ones.
//!
//! The subset has no structs, so a rule returns several values as a tuple. Each `let` whose value is used twice deepens
//! the compiler's recursion by a level, so translated rules often bind several values in one `let`.
//!
//! # Conventions
//!
//! | In a rule | Means |
//! |---|---|
//! | `modes` | A layout's tree of `extent:stride` leaves, without its swizzle. Most helpers take this, not a layout |
//! | `tree` | A shape, or a tree of modes |
//! | known | Static. `a.is(b)` and `a.is_below(b)` give a `bool`, which is false if either integer is a run-time one |
//! | condition | A term that is 0 or 1, such as `a.equals(b, cx)`. Its value may be known only at run time |
//! | nil | The empty list, and an optional operand that was left out |
//! | `cx` | The [`Context`]. It comes last in every call, so that calls can nest |
//!
//! A rule that is listed in `evaluation/op.rs` is an operation. Most have CuTe's name and meaning.

/// Re-exports the rules in a folder's files, and lists the files' source text for the translation to types.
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
