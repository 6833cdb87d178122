//! The rotated copy of a loop.
//!
//! Its first iteration has no earlier product to run. So the loop takes over the last product of the loop before it, or its
//! first iteration is peeled, or else it starts with a product of zeros.

use super::Rotation;
use super::copier::{Copier, with_indices};
use crate::tile::ir::{
    Binary, Block, Carried, Definition, Loop, Op, Place, Product, Program, Statement, Type, Value, Window, walk,
};

/// The operands of a product that is yet to run, as values of the copy.
pub(super) struct Pending {
    a: Value,
    addend: Value,
    /// In the order of [`Place::operands`].
    indices: Vec<Value>,
}

impl Pending {
    fn values(&self) -> Vec<Value> {
        [&[self.a, self.addend][..], &self.indices].concat()
    }

    fn from_values(values: &[Value]) -> Self {
        Self { a: values[0], addend: values[1], indices: values[2..].to_vec() }
    }
}

impl<'a> Copier<'a> {
    fn product(&self, rotation: &Rotation) -> &'a Product {
        let Op::Product(product) = &self.source[rotation.product()].op else { unreachable!("it is a product") };
        product
    }

    /// The place of a pending product's B, with one stand-in for all its indices.
    fn blank_place(&self, rotation: &Rotation) -> Place {
        let blank = Value(0);
        let place = with_indices(rotation.place(self.source), &mut |_| blank);
        rotation.carried_place(place, || Window { start: blank, end: blank })
    }

    /// `later` are the statements after the loop, one of which may take over its last product.
    pub(super) fn rotated_loop(
        &mut self,
        block: &mut Block,
        looped: &'a Loop,
        rotation: &Rotation,
        later: &[Statement],
    ) {
        let others: Vec<Carried> = looped.carried.iter().copied().filter(|each| *each != rotation.sums).collect();
        // The rotated loop carries the others, and then the pending product.
        let iteration = |copier: &mut Self, body: &mut Block, state: &[Value], earlier: Option<Pending>| {
            copier.substitute(others.iter().map(|each| each.current).zip(state.iter().copied()));
            let pending = copier.iteration(body, looped, rotation, earlier);
            others.iter().map(|each| copier.copy_of(each.next)).chain(pending.values()).collect::<Vec<_>>()
        };

        let mut start = self.copy_of(looped.start);
        let mut initials: Vec<_> = others.iter().map(|each| self.copy_of(each.initial)).collect();
        if let Some(pending) = self.handed_on.remove(&rotation.sums.initial) {
            initials.extend(pending.values());
        } else if always_runs(self.source, looped) && is_innermost(looped) {
            // The first iteration has no earlier product to run, so it goes before the loop. That copies the body, which in
            // a nest of loops would double the program at each level.
            self.copies.insert(looped.counter, start);
            self.substitute([(rotation.sums.current, self.copy_of(rotation.sums.initial))]);
            initials = iteration(self, block, &initials, None);
            let one = self.define_scalar(block, Type::I32, Op::Constant(1), looped.line);
            start = self.define_scalar(block, Type::I32, Op::Binary(Binary::Add, start, one), looped.line);
        } else {
            initials.extend(self.product_of_zeros(block, rotation).values());
        }

        let results = self.looped(block, looped, start, &initials, |copier, body, currents| {
            let (state, earlier) = currents.split_at(others.len());
            iteration(copier, body, state, Some(Pending::from_values(earlier)))
        });
        self.substitute(others.iter().map(|each| each.result).zip(results.iter().copied()));
        let last = Pending::from_values(&results[others.len()..]);
        if later.iter().any(|statement| self.takes_over(statement, rotation)) {
            self.handed_on.insert(rotation.sums.result, last);
        } else {
            let sums = self.finish(block, rotation, &last);
            self.substitute([(rotation.sums.result, sums)]);
        }
    }

    /// Copies a loop's body with the `earlier` product in place of its own, which it gives.
    fn iteration(
        &mut self,
        block: &mut Block,
        looped: &'a Loop,
        rotation: &Rotation,
        mut earlier: Option<Pending>,
    ) -> Pending {
        for (number, statement) in looped.body.iter().enumerate() {
            if *statement != Statement::Define(rotation.product()) {
                self.statement(block, statement, &looped.body[number + 1..]);
            }
            if let Some(earlier) = earlier.take_if(|_| number == rotation.first_product) {
                let sums = self.finish(block, rotation, &earlier);
                self.substitute([(rotation.sums.current, sums)]);
            }
        }
        let product = self.product(rotation);
        let place = with_indices(rotation.place(self.source), &mut |index| self.copy_of(index));
        let place = rotation.carried_place(place, || {
            let mut bound =
                |bound: i32| self.define_scalar(block, Type::I32, Op::Constant(bound.cast_unsigned()), looped.line);
            Window { start: bound(i32::MIN), end: bound(i32::MAX) }
        });
        Pending {
            a: self.copy_of(product.a),
            addend: self.copy_of(product.addend.expect("a delayed product has an addend")),
            indices: place.operands(),
        }
    }

    /// Loads B, and runs the product.
    fn finish(&mut self, block: &mut Block, rotation: &Rotation, pending: &Pending) -> Value {
        let product = self.product(rotation);
        let mut indices = pending.indices.iter();
        let place = with_indices(&self.blank_place(rotation), &mut |_| *indices.next().expect("there is one for each"));
        let mut b = self.define(block, rotation.load, Op::Load { place, padding: 0 });
        if product.b != rotation.load {
            b = self.define(block, product.b, Op::Transpose(b));
        }
        let product = Product { a: pending.a, b, addend: Some(pending.addend), ..product.clone() };
        self.define(block, rotation.product(), Op::Product(product))
    }

    /// A product that adds nothing to the initial sums: its A is zeros, and its B lies outside the operand.
    fn product_of_zeros(&mut self, block: &mut Block, rotation: &Rotation) -> Pending {
        let model = self.product(rotation).a;
        let Definition { ty, line, .. } = self.source[model];
        let zero = self.define_scalar(block, ty, Op::Constant(0), line);
        let a = self.define(block, model, Op::Broadcast(zero));
        // No other index is a multiple of so much, so this one spoils no alignment.
        let outside = self.define_scalar(block, Type::I32, Op::Constant(i32::MIN.cast_unsigned()), line);
        let indices = vec![outside; self.blank_place(rotation).operands().len()];
        Pending { a, addend: self.copy_of(rotation.sums.initial), indices }
    }

    /// Whether `statement` is a rotated loop that alone reads the sums of `earlier`, and whose product is of the same kind.
    fn takes_over(&self, statement: &Statement, earlier: &Rotation) -> bool {
        let Statement::Loop(looped) = statement else { return false };
        let kind = |rotation: &Rotation| {
            let (product, load) = (self.product(rotation), &self.source[rotation.load]);
            (self.blank_place(rotation), load.shape, &load.shared_as, product.b == rotation.load, &product.warps)
        };
        self.rotations.get(&looped.counter).is_some_and(|later| {
            later.sums.initial == earlier.sums.result
                && self.facts.is_consumed(earlier.sums.result)
                && kind(later) == kind(earlier)
        })
    }
}

/// Whether the bounds show that a loop has an iteration, as `range(0, steps.max(1))` does.
fn always_runs(program: &Program, looped: &Loop) -> bool {
    let constant = |value: Value| match program[value].op {
        Op::Constant(bits) => Some(bits.cast_signed()),
        _ => None,
    };
    let least_end = match program[looped.end].op {
        Op::Binary(Binary::Max, first, second) => constant(first).max(constant(second)),
        _ => constant(looped.end),
    };
    constant(looped.start).zip(least_end).is_some_and(|(start, end)| start < end)
}

fn is_innermost(looped: &Loop) -> bool {
    let mut has_loop = false;
    walk(&looped.body, &mut |statement| has_loop |= matches!(statement, Statement::Loop(_)));
    !has_loop
}
