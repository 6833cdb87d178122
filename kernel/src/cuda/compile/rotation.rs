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
//! The loop carries the operands of its last product in place of the result: A, the addend, and the indices of B.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::plan::{Facts, untransposed};
use crate::tile::Verified;
use crate::tile::ir::{
    Arm, Binary, Block, Branch, Carried, Definition, Indices, Line, Loop, Op, Place, Product, Program, Shape,
    Statement, Store, Type, Value, Window, walk,
};

/// How one loop is rotated.
pub(super) struct Rotation {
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
        let Op::Product(Product { a, b, addend: Some(_), .. }) = program[sums.next].op else { return None };
        let (load, _) = untransposed(program, b);
        let Op::Load { place, padding: 0 } = &program[load].op else { return None };
        let is_product = |statement: &Statement| matches!(statement, Statement::Define(value) if matches!(program[*value].op, Op::Product(_)));
        let first_product = looped.body.iter().position(is_product)?;
        let mut is_read_too_soon = false;
        walk(&looped.body[..=first_product], &mut |statement| {
            is_read_too_soon |= statement.operands(program).contains(&sums.current);
        });
        let indices = place.operands();
        let suits = !is_read_too_soon
            && looped.body[first_product + 1..].contains(&Statement::Define(sums.next))
            && [sums.next, b, load].into_iter().all(|value| facts.is_consumed(value))
            && (b == load || program[b].op == Op::Transpose(load))
            && !matches!(program[untransposed(program, a).0].op, Op::Load { .. })
            && indices.iter().all(|&index| program[index].shape == Shape::SCALAR)
            && !program.parameters[place.parameter].is_output()
            && facts.indices.can_be_produced(load, &indices);
        let has_window = matches!(place.rows, Indices::Range { window: Some(_), .. });
        suits.then_some(Self { sums, first_product, load, has_window })
    }
}

/// The same program, with these loops rotated.
pub(super) fn rotated(program: &Program, facts: &Facts, rotations: &BTreeMap<Value, Rotation>) -> Verified {
    let mut copier = Copier {
        source: program,
        facts,
        rotations,
        definitions: Vec::new(),
        copies: HashMap::new(),
        handed_on: HashMap::new(),
    };
    let body = copier.block(&program.body);
    let (name, parameters) = (program.name.clone(), program.parameters.clone());
    let copy = Program { name, parameters, definitions: copier.definitions, body, requirements: Vec::new() };
    Verified::new(copy).expect("rotation keeps a program well formed")
}

/// The operands of a product that is yet to run, as values of the copy.
struct Pending {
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

/// Copies a program, statement by statement.
struct Copier<'a> {
    source: &'a Program,
    facts: &'a Facts,
    rotations: &'a BTreeMap<Value, Rotation>,
    definitions: Vec<Definition>,
    /// The latest copy of each of the source's values.
    copies: HashMap<Value, Value>,
    /// The results of loops whose last product is left to the next loop.
    handed_on: HashMap<Value, Pending>,
}

/// Plain copies.
impl<'a> Copier<'a> {
    fn copy_of(&self, value: Value) -> Value {
        self.copies[&value]
    }

    fn add(&mut self, definition: Definition) -> Value {
        self.definitions.push(definition);
        Value(self.definitions.len() as u32 - 1)
    }

    /// Defines a value that is like the source's `model`, but for its operation.
    fn define(&mut self, block: &mut Block, model: Value, op: Op) -> Value {
        let value = self.add(Definition { op, ..self.source[model].clone() });
        block.push(Statement::Define(value));
        value
    }

    fn define_scalar(&mut self, block: &mut Block, ty: Type, op: Op, line: Line) -> Value {
        let value = self.add(Definition { op, ty, shape: Shape::SCALAR, line, shared_as: None });
        block.push(Statement::Define(value));
        value
    }

    /// Copies a value that a loop or a branch defines.
    fn bind(&mut self, value: Value) -> Value {
        let copy = self.add(self.source[value].clone());
        self.copies.insert(value, copy);
        copy
    }

    /// Lets each value of the copy stand for one that a loop of the source carries. It takes over the user's layout.
    fn substitute(&mut self, pairs: impl IntoIterator<Item = (Value, Value)>) {
        for (original, copy) in pairs {
            self.copies.insert(original, copy);
            if let Some(layout) = &self.source[original].shared_as {
                self.definitions[copy.number()].shared_as.get_or_insert_with(|| layout.clone());
            }
        }
    }

    fn block(&mut self, source: &'a Block) -> Block {
        let mut block = Block::new();
        (0..source.len()).for_each(|number| self.statement(&mut block, &source[number], &source[number + 1..]));
        block
    }

    fn statement(&mut self, block: &mut Block, statement: &'a Statement, later: &'a [Statement]) {
        match statement {
            &Statement::Define(value) => {
                let op = with_operands(&self.source[value].op, &|operand| self.copy_of(operand));
                let copy = self.define(block, value, op);
                self.copies.insert(value, copy);
            }
            Statement::Store(store) => {
                let place = with_indices(&store.place, &mut |index| self.copy_of(index));
                block.push(Statement::Store(Store { place, value: self.copy_of(store.value), line: store.line }));
            }
            Statement::Loop(looped) => match self.rotations.get(&looped.counter) {
                Some(rotation) => self.rotated_loop(block, looped, rotation, later),
                None => {
                    let initials: Vec<_> = looped.carried.iter().map(|each| self.copy_of(each.initial)).collect();
                    let start = self.copy_of(looped.start);
                    let results = self.looped(block, looped, start, &initials, |copier, body, currents| {
                        copier.substitute(looped.carried.iter().map(|each| each.current).zip(currents));
                        *body = copier.block(&looped.body);
                        looped.carried.iter().map(|each| copier.copy_of(each.next)).collect()
                    });
                    self.substitute(looped.carried.iter().map(|each| each.result).zip(results));
                }
            },
            Statement::Branch(branch) => {
                let [if_true, if_false] = [&branch.if_true, &branch.if_false].map(|arm| Arm {
                    body: self.block(&arm.body),
                    yields: arm.yields.iter().map(|&value| self.copy_of(value)).collect(),
                });
                let results = branch.results.iter().map(|&result| self.bind(result)).collect();
                let condition = self.copy_of(branch.condition);
                block.push(Statement::Branch(Branch { condition, if_true, if_false, results, line: branch.line }));
            }
        }
    }

    /// Adds a loop from `start` to the end of `model`, and gives its results. `iteration` fills its body, and takes the
    /// carried values to their next ones.
    fn looped(
        &mut self,
        block: &mut Block,
        model: &Loop,
        start: Value,
        initials: &[Value],
        iteration: impl FnOnce(&mut Self, &mut Block, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let bind_all = |copier: &mut Self| -> Vec<Value> {
            let bind = |initial: &Value| {
                let Definition { ty, shape, .. } = copier.definitions[initial.number()];
                copier.add(Definition { op: Op::Bound, ty, shape, line: model.line, shared_as: None })
            };
            initials.iter().map(bind).collect()
        };
        let end = self.copy_of(model.end);
        let counter = self.bind(model.counter);
        let currents = bind_all(self);
        let mut body = Block::new();
        let nexts = iteration(self, &mut body, currents.clone());
        let results = bind_all(self);
        let carried = (0..initials.len()).map(|number| Carried {
            initial: initials[number],
            current: currents[number],
            next: nexts[number],
            result: results[number],
        });
        block.push(Statement::Loop(Loop { start, end, counter, carried: carried.collect(), body, line: model.line }));
        results
    }
}

/// Rotated copies.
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
    fn rotated_loop(&mut self, block: &mut Block, looped: &'a Loop, rotation: &Rotation, later: &[Statement]) {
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
        let product = Product { a: pending.a, b, addend: Some(pending.addend), warps: product.warps.clone() };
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

/// The same place, with each of its operands replaced, in the order of [`Place::operands`].
fn with_indices(place: &Place, replace: &mut dyn FnMut(Value) -> Value) -> Place {
    let batch = replace(place.batch);
    let [rows, columns] = [place.rows, place.columns].map(|indices| match indices {
        Indices::Each(each) => Indices::Each(replace(each)),
        Indices::Range { first, window } => Indices::Range {
            first: replace(first),
            window: window.map(|window| Window { start: replace(window.start), end: replace(window.end) }),
        },
    });
    // The launch checks the requirements of the source, so the copy needs none.
    Place { parameter: place.parameter, rows, columns, batch, traversals: [None; 3] }
}

fn with_operands(op: &Op, replace: &dyn Fn(Value) -> Value) -> Op {
    let mut op = op.clone();
    let operands: Vec<&mut Value> = match &mut op {
        Op::Constant(_) | Op::Argument(_) | Op::Position(_) | Op::Extent { .. } | Op::Iota(_) | Op::Bound => Vec::new(),
        Op::Broadcast(operand) | Op::Unary(_, operand) | Op::Cast(operand) => vec![operand],
        Op::Transpose(operand) | Op::Reduce { operand, .. } | Op::HeldAs(operand, _) => vec![operand],
        Op::Binary(_, a, b) | Op::Compare(_, a, b) => vec![a, b],
        Op::Select { condition, if_true, if_false } => vec![condition, if_true, if_false],
        Op::Product(Product { a, b, addend, .. }) => [a, b].into_iter().chain(addend).collect(),
        Op::Load { place, .. } => {
            *place = with_indices(place, &mut |index| replace(index));
            Vec::new()
        }
    };
    operands.into_iter().for_each(|operand| *operand = replace(*operand));
    op
}
