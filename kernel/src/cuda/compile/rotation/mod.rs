//! Rotating loops, so that tensor cores work while the threads do the arithmetic between two products.
//!
//! ```text
//! for j {                           for j {
//!     s = q * k(j)                      s = q * k(j)
//!     p = f(s)               =>         sums = p * v(j - 1) + addend   // runs on while `f` is computed
//!     addend = g(sums)                  p = f(s)
//!     sums = p * v(j) + addend          addend = g(sums)
//! }                                 }
//!                                   sums = p * v(last) + addend
//! ```
//!
//! The loop carries the operands of its last product in place of the result: A, the addend, and the indices of B. This file
//! finds such loops. `copier.rs` copies the program, and `loops.rs` rotates them on the way.

mod copier;
mod loops;

use std::collections::{BTreeMap, HashSet};

pub(super) use self::copier::rotated;
use super::plan::{Facts, is_product_in, untransposed};
use crate::tile::ir::{Carried, Indices, Loop, Op, Place, Product, Program, Shape, Statement, Value, Window, walk};

/// How one loop is rotated.
pub(crate) struct Rotation {
    /// The carried value to which the delayed product adds.
    sums: Carried,
    /// The number of the statement with the loop's first product. The delayed product goes after it.
    first_product: usize,
    /// The load that is B, or whose transpose is.
    load: Value,
    /// Whether the loop carries a window on the rows of B. It does if any loop has one on that operand, so that the loops can
    /// hand their products on.
    has_window: bool,
}

impl Rotation {
    /// The delayed product.
    pub(super) fn product(&self) -> Value {
        self.sums.next
    }

    fn place<'a>(&self, program: &'a Program) -> &'a Place {
        let Op::Load { place, .. } = &program[self.load].op else { unreachable!("it is a load") };
        place
    }

    /// The place of B, with `window` if it needs one and has none.
    fn carried_place(&self, place: Place, window: impl FnOnce() -> Window) -> Place {
        match place.rows {
            Indices::Range { first, window: None } if self.has_window => {
                Place { rows: Indices::Range { first, window: Some(window()) }, ..place }
            }
            _ => place,
        }
    }

    /// The loops that can be rotated, by their counters.
    pub(super) fn find_all(program: &Program, facts: &Facts) -> BTreeMap<Value, Self> {
        let mut found = BTreeMap::new();
        walk(&program.body, &mut |statement| {
            if let Statement::Loop(looped) = statement {
                let rotation = looped.carried.iter().rev().find_map(|&sums| Self::new(program, facts, looped, sums));
                found.extend(rotation.map(|rotation| (looped.counter, rotation)));
            }
        });
        let windowed = found.values().filter(|rotation| rotation.has_window);
        let windowed: HashSet<usize> = windowed.map(|rotation| rotation.place(program).parameter).collect();
        for rotation in found.values_mut() {
            rotation.has_window = windowed.contains(&rotation.place(program).parameter);
        }
        found
    }

    /// The rotation that delays the product which gives the next `sums`, if that product can wait.
    fn new(program: &Program, facts: &Facts, looped: &Loop, sums: Carried) -> Option<Self> {
        let Op::Product(Product { a, b, addend: Some(_), scale: None, .. }) = program[sums.next].op else {
            return None;
        };
        let (load, _) = untransposed(program, b);
        let Op::Load { place, padding: 0 } = &program[load].op else { return None };
        let is_product = |statement: &Statement| statement.blocks().is_empty() && is_product_in(program, statement);
        let first_product = looped.body.iter().position(is_product)?;
        let mut is_read_too_soon = false;
        walk(&looped.body[..=first_product], &mut |statement| {
            is_read_too_soon |= statement.operands(program).contains(&sums.current);
        });
        // The sums are not ready until the delayed product has run, so nothing before it may read them, and only the next
        // iteration may read the new ones.
        let can_wait = !is_read_too_soon
            && looped.body[first_product + 1..].contains(&Statement::Define(sums.next))
            && facts.is_consumed(sums.next);
        // The loop carries A in registers, which would take a load away from its ring.
        let can_carry_a = !matches!(program[untransposed(program, a).0].op, Op::Load { .. });
        // The producer loads B an iteration later, from carried scalars.
        let indices = place.operands();
        let can_delay_b = facts.is_consumed(b)
            && facts.is_consumed(load)
            && (b == load || program[b].op == Op::Transpose(load))
            && indices.iter().all(|&index| program[index].shape == Shape::SCALAR)
            && !program.parameters[place.parameter].is_output()
            && facts.indices.can_be_produced(load, &indices);
        let has_window = matches!(place.rows, Indices::Range { window: Some(_), .. });
        (can_wait && can_carry_a && can_delay_b).then_some(Self { sums, first_product, load, has_window })
    }
}
