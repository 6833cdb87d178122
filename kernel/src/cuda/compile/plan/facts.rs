//! What the program alone shows about each value.

use std::collections::HashMap;

use layout_types::DynLayout;

use super::dependence::Dependence;
use super::indices::IndexFacts;
use crate::tile::ir::{Block, Op, Program, Shape, Statement, Store, Value};

/// The most operations in an expression that is printed in place of a variable.
const MAX_INLINE_COST: usize = 16;

/// One place that reads a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Use {
    /// The value that is computed from it. `None` for a store, a loop or a branch.
    pub(crate) user: Option<Value>,
    /// The number of the block.
    block: usize,
}

#[derive(Clone, Debug, Default)]
struct Fact {
    uses: Vec<Use>,
    /// The number of the block that defines it.
    block: usize,
    /// The operations in its expression, if it is a tile that depends only on scalars and on its own coordinates.
    free_cost: Option<usize>,
    is_inline: bool,
    is_renewed: bool,
}

/// How the program reaches one output.
#[derive(Clone, Copy, Debug, Default)]
struct Accesses {
    count: usize,
    is_in_loop: bool,
}

/// Where a statement is.
#[derive(Clone, Copy)]
struct Surroundings {
    block: usize,
    is_in_loop: bool,
}

pub(crate) struct Facts {
    of_value: Vec<Fact>,
    of_output: Vec<Accesses>,
    pub(crate) indices: IndexFacts,
    pub(crate) dependence: Dependence,
    /// The layouts that the user chose for shared memory, by the value from which the tile was transposed.
    shared_as: HashMap<Value, DynLayout>,
    /// The values that statements define, in their order.
    pub(crate) defined: Vec<Value>,
    pub(crate) stores: Vec<Store>,
    blocks: usize,
}

/// The value that `value` is made from by transposes alone, and whether their number is odd.
pub(crate) fn untransposed(program: &Program, mut value: Value) -> (Value, bool) {
    let mut is_transposed = false;
    while let Op::Transpose(operand) = program[value].op {
        (value, is_transposed) = (operand, !is_transposed);
    }
    (value, is_transposed)
}

/// Whether a statement is a product, or has one inside.
pub(crate) fn is_product_in(program: &Program, statement: &Statement) -> bool {
    match statement {
        Statement::Define(value) => matches!(program[*value].op, Op::Product(_)),
        _ => statement.blocks().into_iter().flatten().any(|inner| is_product_in(program, inner)),
    }
}

impl Facts {
    pub(crate) fn of(program: &Program) -> Self {
        let mut facts = Self {
            of_value: vec![Fact::default(); program.definitions.len()],
            of_output: vec![Accesses::default(); program.parameters.len()],
            indices: IndexFacts::of(program),
            dependence: Dependence::of(program),
            shared_as: HashMap::new(),
            defined: Vec::new(),
            stores: Vec::new(),
            blocks: 1,
        };
        facts.add_block(program, &program.body, Surroundings { block: 0, is_in_loop: false });
        facts.choose_inline(program);
        facts
    }

    fn fact(&self, value: Value) -> &Fact {
        &self.of_value[value.number()]
    }

    pub(crate) fn uses(&self, value: Value) -> &[Use] {
        &self.fact(value).uses
    }

    /// Whether one statement reads it, once, and that statement runs as often as the value is computed.
    pub(crate) fn is_consumed(&self, value: Value) -> bool {
        matches!(self.uses(value), [only] if only.block == self.fact(value).block)
    }

    /// Whether each element of this tile comes from a load or a product that runs as often as the tile is computed. No
    /// compiler can then move that work out of a loop.
    pub(crate) fn is_renewed(&self, value: Value) -> bool {
        self.fact(value).is_renewed
    }

    /// Whether any thread can compute any element of this tile, so that it needs no layout.
    pub(crate) fn is_free(&self, value: Value) -> bool {
        self.fact(value).free_cost.is_some()
    }

    /// Whether its expression is printed where it is read, so that it has no variable.
    pub(crate) fn is_inline(&self, value: Value) -> bool {
        self.fact(value).is_inline
    }

    /// Whether threads might reach the same element of this output at different points of the program.
    pub(crate) fn is_revisited(&self, output: usize) -> bool {
        self.of_output[output].count > 1 || self.of_output[output].is_in_loop
    }

    /// The loads and stores of this output, unless one is in a loop.
    pub(super) fn accesses_outside_loops(&self, output: usize) -> Option<usize> {
        let Accesses { count, is_in_loop } = self.of_output[output];
        (!is_in_loop).then_some(count)
    }

    /// Whether it is defined outside all loops and branches.
    pub(super) fn is_at_top(&self, value: Value) -> bool {
        self.fact(value).block == 0
    }

    pub(super) fn are_in_one_block(&self, first: Value, second: Value) -> bool {
        self.fact(first).block == self.fact(second).block
    }

    /// The user's layout in shared memory for a tile that is not a transpose.
    pub(crate) fn shared_as(&self, value: Value) -> Option<&DynLayout> {
        self.shared_as.get(&value)
    }

    fn add_uses(&mut self, values: impl IntoIterator<Item = Value>, user: Option<Value>, block: usize) {
        values.into_iter().for_each(|value| self.of_value[value.number()].uses.push(Use { user, block }));
    }

    fn add_access(&mut self, program: &Program, parameter: usize, at: Surroundings) {
        if program.parameters[parameter].is_output() {
            self.of_output[parameter].count += 1;
            self.of_output[parameter].is_in_loop |= at.is_in_loop;
        }
    }

    fn inner(&mut self, outer: Surroundings) -> Surroundings {
        self.blocks += 1;
        Surroundings { block: self.blocks - 1, ..outer }
    }

    fn add_bound(&mut self, program: &Program, value: Value, block: usize) {
        self.of_value[value.number()].block = block;
        self.add_shared_as(program, value);
    }

    fn add_shared_as(&mut self, program: &Program, value: Value) {
        if let Some(layout) = &program[value].shared_as {
            let (root, is_transposed) = untransposed(program, value);
            let layout = if is_transposed { layout.select(&[1, 0]).expect("it has two modes") } else { layout.clone() };
            self.shared_as.entry(root).or_insert(layout);
        }
    }

    fn add_block(&mut self, program: &Program, block: &Block, at: Surroundings) {
        for statement in block {
            match statement {
                &Statement::Define(value) => self.add_definition(program, value, at),
                Statement::Store(store) => {
                    self.add_uses(statement.operands(program), None, at.block);
                    self.add_access(program, store.place.parameter, at);
                    self.stores.push(store.clone());
                }
                Statement::Loop(looped) => {
                    let inner = Surroundings { is_in_loop: true, ..self.inner(at) };
                    self.add_uses([looped.start, looped.end], None, at.block);
                    for carried in &looped.carried {
                        self.add_uses([carried.initial], None, at.block);
                        self.add_uses([carried.next], None, inner.block);
                        self.add_bound(program, carried.current, inner.block);
                        self.add_bound(program, carried.result, at.block);
                    }
                    self.add_block(program, &looped.body, inner);
                    for carried in &looped.carried {
                        let is_renewed = self.is_renewed(carried.next) && self.fact(carried.next).block == inner.block;
                        for value in [carried.current, carried.result] {
                            self.of_value[value.number()].is_renewed = is_renewed;
                        }
                    }
                }
                Statement::Branch(branch) => {
                    self.add_uses([branch.condition], None, at.block);
                    for arm in [&branch.if_true, &branch.if_false] {
                        let inner = self.inner(at);
                        self.add_block(program, &arm.body, inner);
                        self.add_uses(arm.yields.iter().copied(), None, inner.block);
                    }
                    branch.results.iter().for_each(|&result| self.add_bound(program, result, at.block));
                }
            }
        }
    }

    fn add_definition(&mut self, program: &Program, value: Value, at: Surroundings) {
        let op = &program[value].op;
        self.defined.push(value);
        self.add_uses(op.operands(), Some(value), at.block);
        self.add_shared_as(program, value);
        if let Op::Load { place, .. } = op {
            self.add_access(program, place.parameter, at);
        }
        let renews = |&operand: &Value| {
            self.is_renewed(operand)
                && self.fact(operand).block == at.block
                && (program[operand].shape.size() == program[value].shape.size()
                    || matches!(*op, Op::Dequantise { words, .. } if words == operand))
        };
        let is_renewed = matches!(op, Op::Load { .. } | Op::Product(_)) || op.operands().iter().any(renews);
        self.of_value[value.number()].is_renewed = is_renewed;
        self.of_value[value.number()].block = at.block;
        self.of_value[value.number()].free_cost = self.free_cost(program, value);
    }

    fn free_cost(&self, program: &Program, value: Value) -> Option<usize> {
        let op = &program[value].op;
        if program[value].shape == Shape::SCALAR
            || !(op.is_elementwise() || matches!(op, Op::Iota(_) | Op::Transpose(_)))
        {
            return None;
        }
        let tiles = op.operands().into_iter().filter(|&operand| program[operand].shape != Shape::SCALAR);
        let operands: usize = tiles.map(|operand| self.fact(operand).free_cost).sum::<Option<_>>()?;
        Some(operands + 1).filter(|&cost| cost <= MAX_INLINE_COST)
    }

    /// A tile needs no variable if it is free or a transpose, or if the one statement that reads it takes each element once.
    fn choose_inline(&mut self, program: &Program) {
        let mut costs = vec![0; self.of_value.len()];
        for value in self.defined.clone() {
            let definition = &program[value];
            let cost = 1 + definition.op.operands().iter().map(|operand| costs[operand.number()]).sum::<usize>();
            let takes_each_once = |user: Value| match &program[user].op {
                Op::Reduce { .. } | Op::HeldAs(..) => true,
                Op::Product(product) => product.scale != Some(value) || program[user].shape == definition.shape,
                op => op.is_elementwise() && program[user].shape == definition.shape,
            };
            let is_passed_on = definition.op.is_elementwise()
                && self.is_consumed(value)
                && self.uses(value)[0].user.is_none_or(takes_each_once);
            let is_transpose = matches!(definition.op, Op::Transpose(_));
            let is_inline = if definition.shape == Shape::SCALAR {
                let is_part_of_scalar = |user: Value| {
                    program[user].op.is_elementwise() && program[user].line.line() == definition.line.line()
                };
                cost <= MAX_INLINE_COST && is_passed_on && self.uses(value)[0].user.is_some_and(is_part_of_scalar)
            } else {
                self.is_free(value) || (cost <= MAX_INLINE_COST && (is_transpose || is_passed_on))
            };
            self.of_value[value.number()].is_inline = is_inline;
            costs[value.number()] = if is_inline { cost } else { 0 };
        }
    }
}
