//! The consumers' blocks, loops and branches.

use super::Printer;
use super::in_flight::InFlight;
use super::prefetch::Prefetch;
use super::product::await_wgmma;
use super::values::Storage;
use super::variable::Variable;
use crate::cuda::compile::plan::{Plan, Timing, is_product_in};
use crate::cuda::emit::{Counter, Expr, Writer};
use crate::tile::ir::{Arm, Block, Branch, Loop, Statement};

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

impl<'a> Printer<'a> {
    /// Prints each statement between the waits for what it reads and the release of the stages that it is the last to read.
    ///
    /// In the body of a loop whose product is overlapped, `has_earlier_iteration` says whether a stage is still held.
    pub(super) fn block(&self, w: &mut Writer, block: &Block, has_earlier_iteration: Option<&Expr>) {
        let produced = self.groups(block, Timing::Produced);
        let prefetched = self.groups(block, Timing::Prefetched);
        let in_turn = self.groups(block, Timing::InTurn);
        let mut in_flight = InFlight::default();
        for (number, statement) in block.iter().enumerate() {
            let loaded_now: Vec<_> = in_turn.iter().copied().filter(|group| group.first_use == number).collect();
            if !loaded_now.is_empty() {
                self.await_all(w, &mut in_flight);
            }
            self.await_operands(w, &mut in_flight, statement);
            self.start_in_turn(w, &loaded_now);
            // The first loads of a loop start before the wait for those that it reads throughout.
            let prefetch = if let Statement::Loop(looped) = statement { self.begin_prefetch(w, looped) } else { None };
            self.await_in_turn(w, &loaded_now, prefetch.as_ref().map_or(0, Prefetch::commits));
            produced.iter().filter(|group| group.first_use == number).for_each(|group| self.await_group(w, group));
            let filled = produced.iter().chain(&prefetched).filter(|group| group.first_use == number);
            filled.for_each(|group| self.apply_windows(w, group));
            match statement {
                &Statement::Define(value) => {
                    self.define(w, value);
                    if self.stays_in_flight(value) {
                        self.add_in_flight(&mut in_flight, value);
                    }
                }
                Statement::Store(store) => self.store(w, store),
                Statement::Loop(looped) => self.looped(w, looped, prefetch.as_ref()),
                Statement::Branch(branch) => self.branch(w, branch),
            }
            for group in produced.iter().filter(|group| group.last_use == number) {
                let ring = &self.kernel.rings[&group.ring];
                match has_earlier_iteration {
                    Some(has_earlier) => {
                        self.release(w, group, ring.previous_stage(), has_earlier.clone());
                        w.run(ring.advance());
                    }
                    None => self.release_after(w, &mut in_flight, group),
                }
            }
        }
        self.await_all(w, &mut in_flight);
    }

    fn looped(&self, w: &mut Writer, looped: &Loop, prefetch: Option<&Prefetch<'a>>) {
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
        let mut updates = Vec::new();
        for (carried, variable) in looped.carried.iter().zip(state) {
            if self.stored(carried.next).is_some_and(|home| home.variable() == Some(&variable.expr)) {
                continue;
            }
            let next = self.declare(w, "next", carried.current);
            self.set(w, &next, carried.next);
            updates.push((variable, next));
        }
        updates.iter().for_each(|(variable, next)| variable.copy_from(w, next));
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
