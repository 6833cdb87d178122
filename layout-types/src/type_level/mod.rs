//! The algebra on types.
//!
//! The rules are written once, as `const fn`s in `layout-core`, and `type_level_rules!` translates them. This
//! module supplies what they are built from: terms, and the methods and constructors of terms, under the same names.
//!
//! Everything is a generic associated type that exists for every argument. So nothing here can fail, and generic
//! code needs no where-clauses. Nonsense in gives nonsense out, and the rules on values then refuse the operation.

#![allow(non_camel_case_types, missing_docs, clippy::upper_case_acronyms, clippy::type_complexity)]

mod export;
mod methods;
mod nat;
mod term;

use layout_core::__private::Op;
use typenum::{B0, B1, U0, U1, U2};

pub use export::Export;
pub use nat::{Digit, Nat};
pub use term::{Atom, Cell, Fields, Known, Ready, Step, Term, Thunk, tag};

/// An operation of the algebra.
pub trait Operation: 'static {
    const OP: Op;
    /// The result. Operands that the operation lacks are nil.
    type Run<A: Term, B: Term, C: Term>: Term;
}

pub type NIL = Atom<tag::Nil>;
pub type RUN_TIME = Atom<tag::RunTime>;
type ZERO = Known<B0, U0>;
type ONE = Known<B0, U1>;
type TWO = Known<B0, U2>;
type TRUE = B1;
type FALSE = B0;

pub type cons<Item, Rest> = Cell<tag::List, Item, Rest>;
pub type mode<Extent, Stride> = Cell<tag::Mode, Extent, Stride>;
pub type basis<Stride, Coordinate> = Cell<tag::Basis, Stride, Coordinate>;
pub type layout<Modes, Swizzling> = Cell<tag::Layout, Modes, Swizzling>;
pub type swizzle<Bits, Position> = Cell<tag::Swizzle, Bits, Position>;
type copies<Count, Item> = <Count as Term>::Combine<methods::Copies<Item>, ZERO>;

layout_macros::type_level_rules!();
