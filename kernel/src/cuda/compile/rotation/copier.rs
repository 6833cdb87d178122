//! Copying a program, with new numbers for its values.

use std::collections::{BTreeMap, HashMap};

use super::Rotation;
use super::loops::Pending;
use crate::cuda::compile::plan::Facts;
use crate::tile::Verified;
use crate::tile::ir::{
    Arm, Block, Branch, Carried, Definition, Indices, Line, Loop, Op, Place, Product, Program, Shape, Statement, Store,
    Type, Value, Window,
};

/// The same program, with these loops rotated.
pub(crate) fn rotated(program: &Program, facts: &Facts, rotations: &BTreeMap<Value, Rotation>) -> Verified {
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
    let copy = Program {
        name,
        parameters,
        definitions: copier.definitions,
        body,
        requirements: Vec::new(),
        group_ends: program.group_ends,
    };
    Verified::new(copy).expect("rotation keeps a program well formed")
}

/// Copies a program, statement by statement.
pub(super) struct Copier<'a> {
    pub(super) source: &'a Program,
    pub(super) facts: &'a Facts,
    pub(super) rotations: &'a BTreeMap<Value, Rotation>,
    definitions: Vec<Definition>,
    /// The latest copy of each of the source's values.
    pub(super) copies: HashMap<Value, Value>,
    /// The results of loops whose last product is left to the next loop.
    pub(super) handed_on: HashMap<Value, Pending>,
}

impl<'a> Copier<'a> {
    pub(super) fn copy_of(&self, value: Value) -> Value {
        self.copies[&value]
    }

    fn add(&mut self, definition: Definition) -> Value {
        self.definitions.push(definition);
        Value(self.definitions.len() as u32 - 1)
    }

    /// Defines a value that is like the source's `model`, but for its operation.
    pub(super) fn define(&mut self, block: &mut Block, model: Value, op: Op) -> Value {
        let value = self.add(Definition { op, ..self.source[model].clone() });
        block.push(Statement::Define(value));
        value
    }

    pub(super) fn define_scalar(&mut self, block: &mut Block, ty: Type, op: Op, line: Line) -> Value {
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
    pub(super) fn substitute(&mut self, pairs: impl IntoIterator<Item = (Value, Value)>) {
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

    pub(super) fn statement(&mut self, block: &mut Block, statement: &'a Statement, later: &'a [Statement]) {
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
    pub(super) fn looped(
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

/// The same place, with each of its operands replaced, in the order of [`Place::operands`].
pub(super) fn with_indices(place: &Place, replace: &mut dyn FnMut(Value) -> Value) -> Place {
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
        Op::Product(Product { a, b, scale, addend, .. }) => [a, b].into_iter().chain(scale).chain(addend).collect(),
        Op::Dequantise { words, scales } => vec![words, scales],
        Op::Load { place, .. } => {
            *place = with_indices(place, &mut |index| replace(index));
            Vec::new()
        }
    };
    operands.into_iter().for_each(|operand| *operand = replace(*operand));
    op
}
