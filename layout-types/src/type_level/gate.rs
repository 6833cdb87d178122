//! Keeps the rules folded while any leaf of an operand is still generic.
//!
//! The compiler unfolds an associated type as far as it can, and over unknown leaves the rules branch at every step, so
//! that takes exponential time. An operation's result is therefore spelt as
//!
//! ```text
//! <Leaf1::Ready<Leaf2::Ready<.. Open>> as Gate>::Run<Op, A, B, C>
//! ```
//!
//! For a concrete leaf, `Ready<G>` is `G`. So with only such leaves the chain collapses to `Open`, whose `Run` is the
//! rule. One generic leaf leaves the chain stuck, and the compiler stops there at no cost.

use super::operand::Describe;
use crate::type_level::{Operation, Term};

/// `Open`, or a chain of `Ready`s that is stuck on a generic leaf.
pub trait Gate {
    type Run<Op: Operation, A: Describe, B: Describe, C: Describe>: Term;
}

/// The end of every chain, and the only `Gate`.
pub struct Open;

impl Gate for Open {
    type Run<Op: Operation, A: Describe, B: Describe, C: Describe> = Op::Run<A::Term, B::Term, C::Term>;
}

/// The result of an operation, as a term.
pub type Outcome<Op, A, B = (), C = ()> = <B as Describe>::Between<Op, A, C>;

/// `Ready` and `Between` for a `Describe` impl whose parts have the given types. A leaf has none.
macro_rules! gate {
    ($($part:ty),*) => {
        type Ready<G: $crate::type_level::gate::Gate> = gate!(@chain G $(, $part)*);
        type Between<Rule: $crate::type_level::Operation, Before: Describe, After: Describe> =
            <Before::Ready<After::Ready<Self::Ready<$crate::type_level::gate::Open>>> as $crate::type_level::gate::Gate>::Run<Rule, Before, Self, After>;
    };
    (@chain $gate:ty) => { $gate };
    (@chain $gate:ty, $first:ty $(, $rest:ty)*) => { <$first as Describe>::Ready<gate!(@chain $gate $(, $rest)*)> };
}
