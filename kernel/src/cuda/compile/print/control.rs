//! The consumers' blocks, loops and branches.

use std::ops::RangeInclusive;
use std::ptr;

use super::Printer;
use super::in_flight::InFlight;
use super::prefetch::Prefetch;
use super::product::fence_accumulators;
use super::values::Storage;
use super::variable::Variable;
use crate::cuda::compile::plan::{Plan, Timing, is_product_in};
use crate::cuda::emit::headers::hopper::wgmma_wait;
use crate::cuda::emit::{Counter, Expr, Writer};
use crate::tile::ir::{Arm, Block, Branch, Carried, Loop, Statement};

/// Which values the consumers need. The indices of a load that runs ahead are computed where it starts.
pub(super) fn values_read(plan: &Plan<'_>) -> Vec<bool> {
    fn mark(plan: &Plan<'_>, block: &Block, is_read: &mut [bool]) {
        for statement in block.iter().rev() {
            let is_printed = match statement {
                Statement::Define(value) => {
                    is_read[value.number()]
                        && plan.staged.get(value).is_none_or(|load| load.timing == Timing::InTurn)
                        && !plan.scales_ahead.contains_key(value)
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
        let turn = self.turn_in(block);
        for (number, statement) in block.iter().enumerate() {
            if turn.as_ref().is_some_and(|turn| *turn.start() == number) {
                self.take_turn(w);
            }
            let ends_turn = turn.as_ref().is_some_and(|turn| *turn.end() == number);
            // A loop can pass the turn on before its last instructions end, unless it holds stages from outside.
            let loop_ends_turn = ends_turn && matches!(statement, Statement::Loop(_)) && produced.is_empty();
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
                Statement::Loop(looped) => self.looped(w, looped, prefetch.as_ref(), loop_ends_turn),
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
            if ends_turn && !loop_ends_turn {
                self.await_all(w, &mut in_flight);
                self.pass_turn(w);
            }
        }
        self.await_all(w, &mut in_flight);
    }

    /// In a ping-pong, the statements of the program's own block that a team runs while it has the turn.
    fn turn_in(&self, block: &Block) -> Option<RangeInclusive<usize>> {
        let has_product = |statement: &Statement| is_product_in(self.program, statement);
        self.team.as_ref().filter(|_| ptr::eq(block, &self.program.body))?;
        Some(block.iter().position(has_product)?..=block.iter().rposition(has_product)?)
    }

    fn looped(&self, w: &mut Writer, looped: &Loop, prefetch: Option<&Prefetch<'a>>, ends_turn: bool) {
        self.at_line(w, looped.line);
        let (start, end) = self.bounds(w, looped);
        let is_overlapped = |carried: &Carried| {
            self.is_overlapped(carried.next) && looped.body.contains(&Statement::Define(carried.next))
        };
        // The first `wgmma` can overwrite its accumulators, so that no thread need clear them.
        let starts_unset = |carried: &Carried| is_overlapped(carried) && self.context.is_zero(carried.initial);
        let mut state = Vec::new();
        for carried in &looped.carried {
            let variable = self.declare(w, "state", carried.current);
            if !starts_unset(carried) {
                self.set(w, &variable, carried.initial);
            }
            state.push(variable);
        }
        let bind_results = || {
            looped
                .carried
                .iter()
                .zip(&state)
                .for_each(|(carried, variable)| self.bind(carried.result, variable.storage()))
        };
        let overlapped: Vec<_> =
            looped.carried.iter().zip(&state).filter(|(carried, _)| is_overlapped(carried)).collect();

        if let Some(prefetch) = prefetch.filter(|_| self.is_multistage(looped)) {
            self.multistage_loop(w, looped, prefetch, &state);
            return bind_results();
        }

        let scales = self.begin_scales(w, looped, &start);
        // Unrolling a loop of products takes registers, and gains nothing.
        let has_products = looped.body.iter().any(|statement| is_product_in(self.program, statement));
        let counter = Counter::below("k", &end).stepping(start.clone(), 1.into());
        self.loop_depth.update(|depth| depth + 1);
        w.for_each(if has_products { counter.unroll(1) } else { counter }, |w, counter| {
            self.scoped(|| {
                // These two print loads of later iterations, so no value of this iteration may be bound before them.
                prefetch.iter().for_each(|prefetch| self.continue_prefetch(w, looped, prefetch, &counter));
                self.continue_scales(w, looped, &scales, &counter);
                state.iter().for_each(|variable| self.bind(variable.value, variable.storage()));
                self.bind(looped.counter, Storage::Scalar(counter.clone()));
                let has_earlier = counter.greater_than(&start);
                let unset = looped.carried.iter().filter(|carried| starts_unset(carried));
                self.has_sum.borrow_mut().extend(unset.map(|carried| (carried.next, has_earlier.clone())));
                self.block(w, &looped.body, Some(&has_earlier).filter(|_| !overlapped.is_empty()));
                if let Some(deferred) = self.deferred.as_ref().filter(|_| !overlapped.is_empty()) {
                    deferred.store_one(w, &counter);
                }
                self.carry(w, looped, &state);
            });
        });
        self.loop_depth.update(|depth| depth - 1);

        if ends_turn {
            self.pass_turn(w);
        }
        if !overlapped.is_empty() {
            w.run(wgmma_wait(0));
            for group in self.groups(&looped.body, Timing::Produced) {
                self.release(w, group, self.kernel.rings[&group.ring].previous_stage(), start.less_than(&end));
            }
        }
        for (carried, accumulators) in overlapped {
            fence_accumulators(w, &accumulators.expr, accumulators.held.values());
            if starts_unset(carried) {
                w.when(start.at_least(&end), |w| self.set(w, accumulators, carried.initial));
            }
        }
        if let Some(split) = self.split_of(looped) {
            self.add_parts(w, split, &state);
        }
        bind_results();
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
