//! The algebra on types.
//!
//! The rules are written once, as `const fn`s in `layout-core`, and `type_level_rules!` translates them. This
//! module supplies what they are built from, under the same names, which is why some types here are in lower case:
//!
//! | In a rule | As a type | Defined in |
//! |---|---|---|
//! | a `Term` value | a type with the trait `Term`: `Known`, `Symbol` or `Cell` | `term.rs` |
//! | `true`, `false`, `(a, b)` | typenum's `B1` and `B0`, `Fields<A, B>` | `term.rs` |
//! | `cons(a, b, cx)`, `ZERO` | `cons<A, B>`, `ZERO` | below |
//! | `a.mul(b, cx)`, `a.is_nil()` | `methods::mul<A, B>`, `methods::is_nil<A>` | `methods.rs`, on top of `nat.rs` |
//! | `a.modes(cx)`, `a.tail(cx)` and the other accessors | `methods::first<A>`, `methods::second<A>` | `methods.rs` |
//! | `if c { x } else { y }` | `C::Pick<X, Y>::Out`, where each branch is a `Thunk` | `term.rs` |
//! | `fold!(cx, list, start, \|s, item\| ..)` | `List::Fold<Body, Start>`, with a `LoopBody` | `term.rs` |
//! | a rule | an alias of the same name, and `op::name` if it is an operation | generated |
//!
//! For example, `layout!(4:2).coalesce()` gets its type in three steps:
//!
//! 1. `Describe::Term` turns the operand's type, `Mode<U4, U2>`, into the term `layout<mode<Known<B0, U4>, ..>, NIL>`.
//! 2. `Outcome<op::coalesce, L>` runs the rule on that term, once the module `gate` lets it.
//! 3. `Export::AsLayout` turns the resulting term back into a public type.
//!
//! Everything is a generic associated type that exists for every argument. So nothing here can fail, and generic
//! code needs no where-clauses. Nonsense in gives nonsense out, and the rules on values then refuse the operation.
//!
//! That has one consequence for reading the code. Rust can only branch on a type by picking its impl, so a function
//! of two arguments is an associated type of the one that it branches on, and each impl holds one arm of the `match`.

#![allow(non_camel_case_types, missing_docs, clippy::upper_case_acronyms, clippy::type_complexity)]

#[macro_use]
pub(crate) mod build_checks;
#[macro_use]
pub(crate) mod gate;
#[macro_use]
pub(crate) mod operand;

pub(crate) mod call;
mod export;
mod methods;
mod nat;
pub(crate) mod storage;
mod term;

use layout_core::__private::{Borrow, Op};
use typenum::{B0, B1, U0, U1, U2};

pub use export::Export;
pub use nat::{Digit, Nat};
pub use term::{Cell, Done, Fields, Known, LoopBody, Symbol, Term, Thunk, tag};

/// An operation of the algebra.
pub trait Operation: 'static {
    /// The same rule on values.
    const OP: Op;
    /// Whether its first operand is the layout of a view.
    const BORROW: Borrow = Borrow::None;
    /// The result. Operands that the operation lacks are nil.
    type Run<A: Term, B: Term, C: Term>: Term;
}

/// An operation that `layout!` can ask for. It is safe on any operands, so other crates may call it.
pub trait InNotation: Operation {}

macro_rules! on_views {
    ($($(#[$doc:meta])* $name:ident = $borrow:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<Rule>(Rule);

        impl<Rule: Operation> Operation for $name<Rule> {
            const OP: Op = Rule::OP;
            const BORROW: Borrow = Borrow::$borrow;
            type Run<A: Term, B: Term, C: Term> = Rule::Run<A, B, C>;
        }
    )*};
}

on_views! {
    /// An operation on a `View`, which must stay within it.
    Reading = Read;
    /// An operation on a `ViewMut`, which must also repeat no element.
    Writing = Write;
}

pub type NIL = Symbol<tag::Nil>;
pub type RUN_TIME = Symbol<tag::RunTime>;
type KEEP = Symbol<tag::Keep>;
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
pub type tensor<Origin, Layout> = Cell<tag::Tensor, Origin, Layout>;
pub type mma_atom<Parts, Nothing> = Cell<tag::MmaAtom, Parts, Nothing>;
pub type tiled_mma<Parts, Nothing> = Cell<tag::TiledMma, Parts, Nothing>;
pub type copy_atom<Parts, Nothing> = Cell<tag::CopyAtom, Parts, Nothing>;
pub type tiled_copy<Parts, Nothing> = Cell<tag::TiledCopy, Parts, Nothing>;
pub type copies<Count, Item> = <Count as Term>::Combine<methods::Copies<Item>, ZERO>;

layout_macros::type_level_rules!();
