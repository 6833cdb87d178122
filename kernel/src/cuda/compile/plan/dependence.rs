//! Which values each value depends on, through its operands and through the loops and branches around it.

use crate::tile::ir::{Block, Op, Program, Shape, Statement, Value};

#[derive(Clone, Default)]
struct Sources {
    operands: Vec<Value>,
    /// The values that decide whether, and how often, it is computed.
    control: Vec<Value>,
}

/// The results of branches are not followed. Nothing that runs ahead of the program depends on one.
pub(crate) struct Dependence(Vec<Sources>);

impl Dependence {
    pub(super) fn of(program: &Program) -> Self {
        let mut dependence = Self(vec![Sources::default(); program.definitions.len()]);
        dependence.add_block(program, &program.body, &[]);
        dependence
    }

    fn add_block(&mut self, program: &Program, block: &Block, control: &[Value]) {
        for statement in block {
            let inner_control = match statement {
                Statement::Define(value) => {
                    self.0[value.number()] = Sources { operands: statement.operands(program), control: control.into() };
                    continue;
                }
                Statement::Store(_) => continue,
                Statement::Loop(looped) => {
                    let control = [control, &[looped.start, looped.end]].concat();
                    for each in &looped.carried {
                        self.0[each.current.number()] =
                            Sources { operands: vec![each.initial, each.next], control: control.clone() };
                        self.0[each.result.number()].operands = vec![each.current];
                    }
                    control
                }
                Statement::Branch(branch) => [control, &[branch.condition]].concat(),
            };
            statement.blocks().into_iter().for_each(|inner| self.add_block(program, inner, &inner_control));
        }
    }

    /// The values that decide whether, and how often, `value` is computed.
    pub(super) fn control(&self, value: Value) -> &[Value] {
        &self.0[value.number()].control
    }

    /// For each value of the program, whether it is one of `values` or they depend on it.
    pub(crate) fn needed_by(&self, values: &[Value]) -> Vec<bool> {
        let mut pending = values.to_vec();
        let mut is_needed = vec![false; self.0.len()];
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut is_needed[value.number()], true) {
                let Sources { operands, control } = &self.0[value.number()];
                pending.extend(operands.iter().chain(control));
            }
        }
        is_needed
    }

    /// Whether any of `values` depends on the number of the run's tile along `mode`.
    pub(super) fn follows_position(&self, program: &Program, values: &[Value], mode: usize) -> bool {
        let mut definitions = program.definitions.iter().zip(self.needed_by(values));
        definitions.any(|(definition, is_needed)| is_needed && definition.op == Op::Position(mode))
    }

    /// Whether these are scalars that can be computed before the program's first statement.
    pub(super) fn are_known_at_start(&self, program: &Program, values: &[Value]) -> bool {
        let is_known = |op: &Op| match op {
            Op::Bound => false,
            Op::Load { place, .. } => !program.parameters[place.parameter].is_output(),
            _ => true,
        };
        let mut needed = program.definitions.iter().zip(self.needed_by(values)).filter(|(_, is_needed)| *is_needed);
        needed.all(|(definition, _)| definition.shape == Shape::SCALAR && is_known(&definition.op))
    }
}
