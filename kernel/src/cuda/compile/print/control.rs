//! The consumers' blocks, loops and branches.

use std::rc::Rc;

use super::Printer;
use super::product::await_wgmma;
use super::values::{Reader, Storage};
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::{Plan, Timing, is_product_in};
use crate::cuda::emit::{Counter, Expr, Writer};
use crate::cuda::lower::Held;
use crate::tile::ir::{Arm, Block, Branch, Loop, Shape, Statement, Value};

/// Which values the consumers need. The indices of a load that runs ahead are computed where it starts.
pub(super) fn values_read(plan: &Plan<'_>) -> Vec<bool> {
    fn mark(plan: &Plan<'_>, block: &Block, is_read: &mut [bool]) {
        for statement in block.iter().rev() {
            let is_printed = match statement {
                Statement::Define(value) => {
                    is_read[value.number()] && plan.staged.get(value).is_none_or(|load| load.timing == Timing::InTurn)
                }
                _ => true,
            };
            if is_printed {
                statement
                    .operands(plan.context.program)
                    .into_iter()
                    .for_each(|operand| is_read[operand.number()] = true);
            }
            statement.blocks().into_iter().for_each(|inner| mark(plan, inner, is_read));
        }
    }
    let program = plan.context.program;
    let mut is_read = vec![false; program.definitions.len()];
    mark(plan, &program.body, &mut is_read);
    is_read
}

/// The variable of a value that a loop or a branch defines. That of a scalar is not an array.
struct Variable {
    value: Value,
    expr: Expr,
    held: Held,
}

impl Variable {
    fn is_scalar(&self) -> bool {
        self.held.shape() == Shape::SCALAR
    }

    fn element(&self, number: &Expr) -> Expr {
        if self.is_scalar() { self.expr.clone() } else { self.expr.at(number) }
    }

    fn assign(&self, w: &mut Writer, elements: &Reader<'_>) {
        w.unrolled("value", self.held.values(), |w, value| w.run(self.element(&value).assign(elements(&value))));
    }

    fn storage(&self) -> Storage {
        let expr = self.expr.clone();
        if self.is_scalar() {
            Storage::Scalar(expr)
        } else {
            Storage::Registers { array: expr, held: self.held.clone() }
        }
    }
}

impl Printer<'_> {
    /// In the body of a loop whose product is overlapped, `has_earlier_iteration` says whether a stage is still held.
    pub(super) fn block(&self, w: &mut Writer, block: &Block, has_earlier_iteration: Option<&Expr>) {
        let produced = self.groups(block, Timing::Produced);
        let in_turn = self.groups(block, Timing::InTurn);
        for (number, statement) in block.iter().enumerate() {
            in_turn.iter().filter(|group| group.first_use == number).for_each(|group| self.load_in_turn(w, group));
            produced.iter().filter(|group| group.first_use == number).for_each(|group| self.await_group(w, group));
            match statement {
                &Statement::Define(value) => self.define(w, value),
                Statement::Store(store) => self.store(w, store),
                Statement::Loop(looped) => self.looped(w, looped),
                Statement::Branch(branch) => self.branch(w, branch),
            }
            for group in produced.iter().filter(|group| group.last_use == number) {
                let ring = &self.kernel.rings[&group.ring];
                match has_earlier_iteration {
                    Some(has_earlier) => self.release(w, group, ring.previous_stage(), has_earlier.clone()),
                    None => self.release(w, group, ring.stage(), true.into()),
                }
                w.run(ring.advance());
            }
        }
    }

    fn declare(&self, w: &mut Writer, name: &str, value: Value) -> Variable {
        let (held, element) = (self.layout_of(value), c_type(self.program[value].ty));
        let ty = if held.shape() == Shape::SCALAR { element } else { element.array(held.values()) };
        Variable { value, expr: w.uninitialised(&format!("{name}_{}", value.0), &ty), held }
    }

    fn set(&self, w: &mut Writer, variable: &Variable, to: Value) {
        let elements = self.reader(w, to, &variable.held);
        variable.assign(w, &elements);
    }

    fn looped(&self, w: &mut Writer, looped: &Loop) {
        self.at_line(w, looped.line);
        let (start, end) = (self.scalar(w, looped.start), self.scalar(w, looped.end));
        let mut state = Vec::new();
        for carried in &looped.carried {
            let variable = self.declare(w, "state", carried.current);
            self.set(w, &variable, carried.initial);
            state.push(variable);
        }
        let overlapped = looped.carried.iter().zip(&state).find(|(carried, _)| {
            self.is_overlapped(carried.next) && looped.body.contains(&Statement::Define(carried.next))
        });
        let prefetch = self.begin_prefetch(w, looped);

        // Unrolling a loop of products takes registers, and gains nothing.
        let has_products = looped.body.iter().any(|statement| is_product_in(self.program, statement));
        let counter = Counter::below("k", &end).stepping(start.clone(), 1.into());
        self.loop_depth.update(|depth| depth + 1);
        w.for_each(if has_products { counter.unroll(1) } else { counter }, |w, counter| {
            self.scoped(|| {
                prefetch.iter().for_each(|prefetch| self.continue_prefetch(w, looped, prefetch, &counter));
                state.iter().for_each(|variable| self.bind(variable.value, variable.storage()));
                self.bind(looped.counter, Storage::Scalar(counter.clone()));
                self.block(w, &looped.body, overlapped.map(|_| counter.greater_than(&start)).as_ref());
                self.carry(w, looped, &state);
            });
        });
        self.loop_depth.update(|depth| depth - 1);

        if let Some((_, accumulators)) = overlapped {
            await_wgmma(w, &accumulators.expr, accumulators.held.values());
            for group in self.groups(&looped.body, Timing::Produced) {
                self.release(w, group, self.kernel.rings[&group.ring].previous_stage(), start.less_than(&end));
            }
        }
        looped.carried.iter().zip(&state).for_each(|(carried, variable)| self.bind(carried.result, variable.storage()));
    }

    /// Replaces the state. One part's next value may be read from another part, so all are computed before any is assigned.
    fn carry(&self, w: &mut Writer, looped: &Loop, state: &[Variable]) {
        let mut updates: Vec<(&Variable, Reader<'_>)> = Vec::new();
        for (carried, variable) in looped.carried.iter().zip(state) {
            let home = match self.stored(carried.next) {
                Some(Storage::Scalar(expr) | Storage::Registers { array: expr, .. }) => Some(expr),
                _ => None,
            };
            match home {
                Some(home) if home == variable.expr => {}
                Some(home) if state.iter().all(|other| other.expr != home) => {
                    updates.push((variable, self.reader(w, carried.next, &variable.held)));
                }
                _ => {
                    let next = self.declare(w, "next", carried.current);
                    self.set(w, &next, carried.next);
                    updates.push((variable, Rc::new(move |number| next.element(number))));
                }
            }
        }
        updates.iter().for_each(|(variable, elements)| variable.assign(w, elements));
    }

    fn branch(&self, w: &mut Writer, branch: &Branch) {
        self.at_line(w, branch.line);
        let condition = self.scalar(w, branch.condition);
        let results: Vec<_> = branch.results.iter().map(|&result| self.declare(w, "chosen", result)).collect();
        let arm = |w: &mut Writer, arm: &Arm| {
            self.scoped(|| {
                self.block(w, &arm.body, None);
                results.iter().zip(&arm.yields).for_each(|(result, &value)| self.set(w, result, value));
            });
        };
        w.either(condition, |w| arm(w, &branch.if_true), |w| arm(w, &branch.if_false));
        results.iter().for_each(|result| self.bind(result.value, result.storage()));
    }
}
