//! Puts a program's statements in the order of steps.
//!
//! Each elementwise operation or reduction joins the *open* chain of its shape and demand. A chain is closed, and becomes
//! the next step, when something outside it needs one of its results.

use std::collections::{HashMap, HashSet};

use super::facts::{self, Facts};
use super::{Access, Chain, Demand, Factor, Load, Move, Need, Product, Slot, Slots, Step, demand};
use crate::tile::ir::{
    self, Binary, Branch, Indices, Loop, Op, Place, Program, Shape, Statement, Store, Type, Value, Window, walk,
};

/// The steps, and how many of the first are the prologue. The chains have no code yet.
pub(super) fn steps(program: &Program, slots: &mut Slots) -> (Vec<Step>, usize) {
    let count = program.definitions.len();
    let mut scheduler = Scheduler {
        program,
        slots,
        steps: Vec::new(),
        open: Vec::new(),
        names: (0..count as u32).map(Value).collect(),
        facts: facts::of_values(program),
        in_open_chains: HashSet::new(),
        shelves: HashMap::new(),
        known: HashMap::new(),
    };
    walk(&program.body, &mut |statement| match *statement {
        Statement::Define(result) if scheduler.facts[result.number()].is_uniform => scheduler.define(result),
        _ => {}
    });
    scheduler.close_all();
    let prologue = scheduler.steps.len();
    scheduler.block(&program.body);
    (scheduler.steps, prologue)
}

/// The scalar operations that loads and stores repeat.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Formula {
    Constant(u32, Type),
    Position(usize),
    Multiply(Value, Value),
}

/// What the blocks of B on one shelf have in common. Two of them that lie at the same place are the same.
#[derive(PartialEq, Eq, Hash)]
struct Blocks {
    parameter: usize,
    shape: Shape,
    padding: u32,
    is_transposed: bool,
}

struct Scheduler<'a> {
    program: &'a Program,
    slots: &'a mut Slots,
    steps: Vec<Step>,
    open: Vec<Chain>,
    /// For each value, the one that stands for it: itself, or the operand of an operation that takes no step.
    names: Vec<Value>,
    facts: Vec<Facts>,
    in_open_chains: HashSet<Value>,
    /// The number of the shelf on which each kind of B is kept packed.
    shelves: HashMap<Blocks, usize>,
    /// The scalars in scope that need not be computed again.
    known: HashMap<Formula, Value>,
}

impl Scheduler<'_> {
    fn name(&self, value: Value) -> Value {
        self.names[value.number()]
    }

    fn block(&mut self, body: &[Statement]) {
        let first_step = self.steps.len();
        for statement in body {
            match statement {
                Statement::Define(value) if self.facts[value.number()].is_uniform => {}
                &Statement::Define(value) => self.define(value),
                Statement::Store(store) => self.store(store),
                Statement::Loop(looped) => self.looped(looped),
                Statement::Branch(branch) => self.branch(branch),
            }
        }
        self.close_all();
        for step in &self.steps[first_step..] {
            if let Step::Scalar { result, op } = step
                && let Some(formula) = self.formula(*result, op)
            {
                self.known.remove(&formula);
            }
        }
    }

    fn formula(&self, result: Value, op: &Op) -> Option<Formula> {
        match *op {
            Op::Constant(bits) => Some(Formula::Constant(bits, self.program[result].ty)),
            Op::Position(mode) => Some(Formula::Position(mode)),
            Op::Binary(Binary::Multiply, a, b) => Some(Formula::Multiply(a, b)),
            _ => None,
        }
    }

    fn scalar(&mut self, result: Value, op: Op) {
        let name = self.formula(result, &op).map_or(result, |formula| *self.known.entry(formula).or_insert(result));
        self.names[result.number()] = name;
        if name == result {
            self.push(Step::Scalar { result, op });
        }
    }

    /// Adds a step after the chains that it reads, and returns its number.
    fn push(&mut self, step: Step) -> usize {
        step.reads().into_iter().for_each(|value| self.close_chain_of(value));
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn define(&mut self, result: Value) {
        let ir::Definition { ref op, shape, .. } = self.program[result];
        let facts = self.facts[result.number()];
        // A broadcast may have a smaller value for its name.
        let is_alike = |operand: Value| self.program[self.name(operand)].shape == shape;
        let is_integer = |value: Value| matches!(self.program[value].ty, Type::I32 | Type::Bool);
        let step = match *op {
            _ if facts.is_deferred => return,
            Op::HeldAs(operand, _) => return self.names[result.number()] = self.name(operand),
            Op::Broadcast(operand) if !facts.is_read_whole => return self.names[result.number()] = self.name(operand),
            Op::Broadcast(operand) | Op::Reduce { operand, .. } if is_alike(operand) => {
                return self.names[result.number()] = self.name(operand);
            }
            Op::Reduce { operator, axis, operand } => {
                let mut demand = self.slots[result].demand;
                demand[axis as usize] = Need::All;
                let op = Op::Reduce { operator, axis, operand: self.name(operand) };
                return self.join(self.program[operand].shape, demand, result, op);
            }
            Op::Constant(_) | Op::Argument(_) | Op::Extent { .. } | Op::Position(_) => {
                return self.scalar(result, op.clone());
            }
            Op::Iota(_) => Step::Iota(result),
            Op::Transpose(operand) => Step::Transpose { result, operand: self.name(operand) },
            Op::Load { .. } => Step::Load(Box::new(self.load(result))),
            Op::Product(ref product) => Step::Product(Box::new(self.product(result, product))),
            _ if shape == Shape::SCALAR && is_integer(result) && op.operands().into_iter().all(is_integer) => {
                return self.scalar(result, self.renamed(op));
            }
            _ => return self.join(shape, self.slots[result].demand, result, self.renamed(op)),
        };
        self.push(step);
    }

    fn renamed(&self, elementwise: &Op) -> Op {
        let name = |value| self.name(value);
        match *elementwise {
            Op::Broadcast(operand) | Op::Cast(operand) => Op::Cast(name(operand)),
            Op::Unary(operator, operand) => Op::Unary(operator, name(operand)),
            Op::Binary(operator, a, b) => Op::Binary(operator, name(a), name(b)),
            Op::Compare(comparison, a, b) => Op::Compare(comparison, name(a), name(b)),
            Op::Select { condition, if_true, if_false } => {
                Op::Select { condition: name(condition), if_true: name(if_true), if_false: name(if_false) }
            }
            _ => unreachable!("the operation is elementwise"),
        }
    }
}

/// Chains.
impl Scheduler<'_> {
    fn chain_of(&self, value: Value) -> Option<usize> {
        self.in_open_chains.get(&value)?;
        self.open.iter().position(|chain| chain.members.iter().rev().any(|&(member, _)| member == value))
    }

    fn close(&mut self, number: usize) {
        let chain = self.open.remove(number);
        for (member, _) in &chain.members {
            self.in_open_chains.remove(member);
        }
        self.steps.push(Step::Chain(Box::new(chain)));
    }

    fn close_chain_of(&mut self, value: Value) {
        self.chain_of(value).into_iter().for_each(|number| self.close(number));
    }

    fn close_all(&mut self) {
        while !self.open.is_empty() {
            self.close(0);
        }
    }

    /// Whether a member of a chain with this shape and demand can take `operand` from that chain's accumulator.
    fn passes_within(&self, operand: Value, shape: Shape, demand: Demand) -> bool {
        let chain = self.chain_of(operand).map(|number| &self.open[number]);
        self.slots[operand].shape == shape && chain.is_some_and(|chain| (chain.shape, chain.demand) == (shape, demand))
    }

    fn join(&mut self, shape: Shape, demand: Demand, result: Value, op: Op) {
        /// This bounds the time that planning a chain takes, and the memory of its temporaries.
        const MAX_MEMBERS: usize = 128;
        for operand in op.operands() {
            if !self.passes_within(operand, shape, demand) {
                self.close_chain_of(operand);
            }
        }
        let found = self.open.iter().position(|chain| (chain.shape, chain.demand) == (shape, demand));
        let number = found.unwrap_or_else(|| {
            self.open.push(Chain::new(shape, demand));
            self.open.len() - 1
        });
        self.open[number].members.push((result, op));
        self.in_open_chains.insert(result);
        if self.open[number].members.len() == MAX_MEMBERS {
            self.close(number);
        }
    }
}

/// Loads, stores and products.
impl Scheduler<'_> {
    fn access(&self, value: Value, place: &Place) -> Access {
        let rename = |indices: Indices| match indices {
            Indices::Range { first, window } => Indices::Range {
                first: self.name(first),
                window: window.map(|window| Window { start: self.name(window.start), end: self.name(window.end) }),
            },
            Indices::Each(each) => Indices::Each(self.name(each)),
        };
        let [rows, columns] = [place.rows, place.columns].map(rename);
        let batch = self.name(place.batch);
        let corner = match (rows, columns) {
            (Indices::Range { first: row, window: None }, Indices::Range { first: column, window: None }) => {
                (self.slots[batch].shape == Shape::SCALAR).then_some([row, column, batch])
            }
            _ => None,
        };
        Access { value, place: Place { rows, columns, batch, ..*place }, corner, forecast: None }
    }

    fn load(&self, value: Value) -> Load {
        let Op::Load { ref place, padding } = self.program[value].op else { unreachable!("the value is a load") };
        let is_stable = !self.program.parameters[place.parameter].is_output();
        Load { access: self.access(value, place), padding, is_stable }
    }

    /// A value that an open chain computes is written to the output by that chain.
    fn store(&mut self, store: &Store) {
        let mut value = self.name(store.value);
        let Slot { ty, shape, .. } = self.slots[value];
        let demand = demand::of_store(self.program, &store.place, shape);
        store.place.operands().into_iter().for_each(|index| self.close_chain_of(self.name(index)));
        let chain = self.chain_of(value).filter(|_| self.passes_within(value, shape, demand));
        if let Some(number) = chain {
            // Saving rounds, so a conversion to a narrow type need not.
            let members = &mut self.open[number].members;
            let source = match members.iter().find(|&&(member, _)| member == value) {
                Some(&(_, Op::Cast(wide))) if ty != ty.wide() => wide,
                _ => value,
            };
            value = self.slots.add(Slot { needs_unit_stride: true, ..Slot::new(ty, shape, demand) });
            members.push((value, Op::Cast(source)));
            self.steps.push(Step::Aim(Box::new(self.access(value, &store.place))));
            self.close(number);
        }
        self.push(Step::Store { access: Box::new(self.access(value, &store.place)), is_aimed: chain.is_some() });
    }

    fn factor(&self, value: Value) -> Factor {
        if !self.facts[value.number()].is_deferred {
            return Factor::Held(self.name(value));
        }
        let parts = || facts::parts(self.program, value);
        let transpositions = parts().filter(|&part| matches!(self.program[part].op, Op::Transpose(_))).count();
        Factor::Loaded { load: self.load(parts().last().unwrap_or(value)), is_transposed: transpositions % 2 == 1 }
    }

    /// The shelf for a B, if the tiles in one column of the grid are likely to load the same blocks.
    fn shelf(&mut self, b: &Factor) -> Option<usize> {
        let &Factor::Loaded { ref load, is_transposed } = b else { return None };
        let Access { value, ref place, .. } = load.access;
        let blocks =
            Blocks { parameter: place.parameter, shape: self.slots[value].shape, padding: load.padding, is_transposed };
        let next = self.shelves.len();
        (!self.facts[value.number()].follows_rows).then(|| *self.shelves.entry(blocks).or_insert(next))
    }

    fn product(&mut self, result: Value, product: &ir::Product) -> Product {
        let [a, b] = [product.a, product.b].map(|factor| self.factor(factor));
        let addend = product.addend.map(|addend| self.name(addend));
        addend.into_iter().for_each(|addend| self.slots[addend].needs_unit_stride = true);
        Product { result, shelf: self.shelf(&b), a, b, addend, depth: self.program[product.a].shape.columns }
    }
}

/// Loops and branches.
impl Scheduler<'_> {
    fn moves(&self, pairs: impl Iterator<Item = (Value, Value)>) -> Vec<Move> {
        pairs.map(|(from, to)| Move { from: self.name(from), to, via: None }).collect()
    }

    /// Makes the step with this number jump to the next one that is added.
    fn land(&mut self, jump: usize) {
        let next = self.steps.len();
        match &mut self.steps[jump] {
            Step::Enter { exit: target, .. } | Step::JumpUnless { target, .. } | Step::Leave { target, .. } => {
                *target = next
            }
            _ => unreachable!("the step jumps forward"),
        }
    }

    fn looped(&mut self, looped: &Loop) {
        self.close_all();
        let Loop { counter, ref carried, .. } = *looped;
        let [start, end] = [looped.start, looped.end].map(|bound| self.name(bound));
        let moves = self.moves(carried.iter().map(|each| (each.initial, each.current)));
        let results = carried.iter().map(|each| each.result).collect();
        let enter = self.push(Step::Enter { moves, results, counter, start, end, exit: 0 });
        self.block(&looped.body);
        let moves = self.moves(carried.iter().map(|each| (each.next, each.result)));
        self.push(Step::Repeat { moves, counter, end, body: enter + 1 });
        self.land(enter);
    }

    fn branch(&mut self, branch: &Branch) {
        self.close_all();
        let test = self.push(Step::JumpUnless { condition: self.name(branch.condition), target: 0 });
        let first_end = self.arm(&branch.if_true, &branch.results);
        self.land(test);
        let second_end = self.arm(&branch.if_false, &branch.results);
        self.land(first_end);
        self.land(second_end);
    }

    /// Returns the number of its last step.
    fn arm(&mut self, arm: &ir::Arm, results: &[Value]) -> usize {
        self.block(&arm.body);
        let moves = self.moves(arm.yields.iter().copied().zip(results.iter().copied()));
        self.push(Step::Leave { moves, target: 0 })
    }
}
