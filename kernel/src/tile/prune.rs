//! Dropping the statements and carried values on which no store depends.

use super::ir::{Block, Program, Statement, Value};

/// The program must be well formed.
pub(super) fn drop_dead_code(program: &mut Program) {
    let mut graph = Dependencies { of_value: vec![Vec::new(); program.definitions.len()], of_stores: Vec::new() };
    graph.add_block(program, &program.body, &[]);

    let mut is_live = vec![false; program.definitions.len()];
    let mut pending = graph.of_stores;
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_live[value.number()], true) {
            pending.extend(&graph.of_value[value.number()]);
        }
    }
    keep_live(&mut program.body, &|value| is_live[value.number()]);
}

struct Dependencies {
    of_value: Vec<Vec<Value>>,
    of_stores: Vec<Value>,
}

impl Dependencies {
    /// `control` are the values that decide whether, and how often, the block runs.
    fn add_block(&mut self, program: &Program, block: &Block, control: &[Value]) {
        for statement in block {
            match statement {
                Statement::Define(value) => self.of_value[value.number()] = statement.operands(program),
                Statement::Store(_) => self.of_stores.extend(statement.operands(program).iter().chain(control)),
                Statement::Loop(looped) => {
                    let bounds = [looped.start, looped.end];
                    for carried in &looped.carried {
                        self.of_value[carried.result.number()] = [&bounds[..], &[carried.current]].concat();
                        // A carried value is kept or dropped whole.
                        self.of_value[carried.current.number()] = vec![carried.initial, carried.next, carried.result];
                    }
                    self.add_block(program, &looped.body, &[control, &bounds].concat());
                }
                Statement::Branch(branch) => {
                    for (number, result) in branch.results.iter().enumerate() {
                        self.of_value[result.number()] =
                            vec![branch.condition, branch.if_true.yields[number], branch.if_false.yields[number]];
                    }
                    let control = [control, &[branch.condition]].concat();
                    statement.blocks().into_iter().for_each(|arm| self.add_block(program, arm, &control));
                }
            }
        }
    }
}

fn keep_live(block: &mut Block, is_live: &impl Fn(Value) -> bool) {
    block.retain_mut(|statement| match statement {
        Statement::Define(value) => is_live(*value),
        Statement::Store(_) => true,
        Statement::Loop(looped) => {
            looped.carried.retain(|carried| is_live(carried.result));
            keep_live(&mut looped.body, is_live);
            !(looped.carried.is_empty() && looped.body.is_empty())
        }
        Statement::Branch(branch) => {
            for arm in [&mut branch.if_true, &mut branch.if_false] {
                let mut results = branch.results.iter();
                arm.yields.retain(|_| results.next().is_some_and(|&result| is_live(result)));
                keep_live(&mut arm.body, is_live);
            }
            branch.results.retain(|&result| is_live(result));
            !(branch.results.is_empty() && branch.if_true.body.is_empty() && branch.if_false.body.is_empty())
        }
    });
}
