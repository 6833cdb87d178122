//! What the scheduler needs to know of each value's uses, before it reaches them.

use std::collections::HashSet;

use crate::tile::ir::{Block, Definition, Indices, Op, Place, Program, ROWS, Shape, Statement, Type, Value, walk};

#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    uses: usize,
    /// Whether something reads it that does not broadcast its operands.
    pub(super) is_read_whole: bool,
    /// Whether it is computed from the number of the run's rows. For a load, whether the place where it starts is.
    pub(super) follows_rows: bool,
    /// Whether it is a scalar that is computed from constants, arguments and extents alone.
    pub(super) is_uniform: bool,
    /// Whether it is one of the [`parts`] of a factor that its product loads, so that it takes no step.
    pub(super) is_deferred: bool,
}

/// The facts of each value.
pub(super) fn of_values(program: &Program) -> Vec<Facts> {
    let mut facts = vec![Facts::default(); program.definitions.len()];
    let mut blocks = vec![&program.body];
    walk(&program.body, &mut |statement| {
        blocks.extend(statement.blocks());
        let op = defined_by(statement).map(|value| &program[value].op);
        for operand in statement.operands(program) {
            facts[operand.number()].uses += 1;
            facts[operand.number()].is_read_whole |= !op.is_some_and(Op::is_elementwise);
        }
        if let Some(value) = defined_by(statement) {
            facts[value.number()].follows_rows = follows_rows(&program[value].op, &facts);
            facts[value.number()].is_uniform = is_uniform(&program[value], &facts);
        }
    });
    blocks.into_iter().for_each(|block| defer_factors(program, block, &mut facts));
    facts
}

fn defined_by(statement: &Statement) -> Option<Value> {
    if let Statement::Define(value) = *statement { Some(value) } else { None }
}

fn is_uniform(Definition { op, shape, .. }: &Definition, facts: &[Facts]) -> bool {
    let is_derived = || op.is_elementwise() && op.operands().iter().all(|operand| facts[operand.number()].is_uniform);
    *shape == Shape::SCALAR && (matches!(op, Op::Constant(_) | Op::Argument(_) | Op::Extent { .. }) || is_derived())
}

fn follows_rows(op: &Op, facts: &[Facts]) -> bool {
    let first = |(Indices::Range { first, .. } | Indices::Each(first))| first;
    let sources = match *op {
        Op::Position(mode) => return mode == ROWS,
        Op::Load { ref place, .. } => vec![first(place.rows), first(place.columns), place.batch],
        _ => op.operands(),
    };
    sources.into_iter().any(|source| facts[source.number()].follows_rows)
}

/// A factor, and what it is made from by the operations that a product does for nothing: transposing and widening.
pub(super) fn parts(program: &Program, factor: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(Some(factor), |&part| match program[part].op {
        Op::Transpose(operand) | Op::HeldAs(operand, _) => Some(operand),
        Op::Cast(operand) if program[part].ty == Type::F32 && program[operand].ty.wide() == Type::F32 => Some(operand),
        _ => None,
    })
}

/// Finds the factors that are blocks of inputs, and that only one product in their own block uses.
fn defer_factors(program: &Program, block: &Block, facts: &mut [Facts]) {
    let defined: HashSet<_> = block.iter().filter_map(defined_by).collect();
    let is_block_of_input = |place: &Place| {
        [place.rows, place.columns].iter().all(|indices| matches!(indices, Indices::Range { .. }))
            && program[place.batch].shape == Shape::SCALAR
            && !program.parameters[place.parameter].is_output()
    };
    for &value in &defined {
        let Op::Product(product) = &program[value].op else { continue };
        for factor in [product.a, product.b] {
            let is_private = |part: &Value| defined.contains(part) && facts[part.number()].uses == 1;
            let private: Vec<_> = parts(program, factor).take_while(is_private).collect();
            let source = private.last().map(|&source| &program[source].op);
            if matches!(source, Some(Op::Load { place, .. }) if is_block_of_input(place)) {
                private.into_iter().for_each(|part| facts[part.number()].is_deferred = true);
            }
        }
    }
}
