//! The producer's program: the loops and branches around the loads that run ahead, and those loads.

use std::cmp::Reverse;

use super::Printer;
use super::global::as_index;
use super::values::{Buffer, Storage};
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::{Fill, Group, Plan, StagedLoad, Timing};
use crate::cuda::emit::headers::hopper::{
    barrier_arrive, barrier_arrive_after_copies, barrier_expect, barrier_wait, fence_async_proxy,
};
use crate::cuda::emit::headers::tiles::kept;
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Counter, Expr, Type, Writer};
use crate::tile::ir::{Axis, Block, Definition, Indices, Loop, Op, Statement, Value, walk};

/// The most offsets of one load for which a thread of the producer has registers.
const MAX_KEPT_OFFSETS: i64 = 16;

/// Which values the producer needs: the places of its loads, and all that those and the control around them depend on.
pub(super) fn values_needed(plan: &Plan<'_>) -> Vec<bool> {
    let produced = plan.staged.iter().filter(|(_, load)| load.timing == Timing::Produced);
    plan.context.facts.dependence.needed_by(&produced.map(|(&value, _)| value).collect::<Vec<_>>())
}

impl<'a> Printer<'a> {
    fn produced_group(&self, last_load: Value) -> Option<&'a Group> {
        let pipeline = &self.plan.pipeline;
        pipeline.groups.get(&last_load).filter(|group| pipeline.stage_of(group).timing == Timing::Produced)
    }

    /// Whether a statement has a load of the producer's in it, or a loop that carries an index of one.
    fn concerns_producer(&self, statement: &Statement) -> bool {
        let mut found = false;
        walk(std::slice::from_ref(statement), &mut |inner| {
            found |= match inner {
                Statement::Define(value) => self.produced_group(*value).is_some(),
                Statement::Loop(looped) => {
                    looped.carried.iter().any(|each| self.kernel.is_produced[each.current.number()])
                }
                Statement::Store(_) | Statement::Branch(_) => false,
            };
        });
        found
    }

    pub(super) fn produce_block(&self, w: &mut Writer, block: &Block) {
        let mut statements: Vec<_> = block.iter().filter(|statement| self.concerns_producer(statement)).collect();
        let group_of = |statement: &Statement| match statement {
            Statement::Define(load) => self.produced_group(*load),
            _ => None,
        };
        // Of loads that are first needed together, those with more stages go first, since their stage is free sooner.
        let are_needed_together = |first: &&Statement, second: &&Statement| {
            group_of(first).zip(group_of(second)).is_some_and(|(first, second)| first.first_use == second.first_use)
        };
        let stages = |statement: &Statement| group_of(statement).map(|group| self.kernel.room.rings[group.ring].stages);
        statements.chunk_by_mut(are_needed_together).for_each(|run| run.sort_by_key(|each| Reverse(stages(each))));
        for statement in statements {
            match statement {
                Statement::Define(load) => self.produce(w, self.produced_group(*load).expect("it has produced loads")),
                Statement::Loop(looped) => self.produce_loop(w, looped),
                Statement::Branch(branch) => {
                    let condition = self.scalar(w, branch.condition);
                    self.at_line(w, branch.line);
                    let arm = |w: &mut Writer, body: &Block| self.scoped(|| self.produce_block(w, body));
                    w.either(condition, |w| arm(w, &branch.if_true.body), |w| arm(w, &branch.if_false.body));
                }
                Statement::Store(_) => unreachable!("a store has no loads"),
            }
        }
    }

    fn produce_loop(&self, w: &mut Writer, looped: &Loop) {
        let (start, end) = self.bounds(w, looped);
        let mut state = Vec::new();
        for carried in looped.carried.iter().filter(|each| self.kernel.is_produced[each.current.number()]) {
            let initial = self.scalar(w, carried.initial);
            let variable = w.variable(&self.name(carried.current), &c_type(self.program[carried.current].ty), initial);
            self.bind(carried.current, Storage::Scalar(variable.clone()));
            self.bind(carried.result, Storage::Scalar(variable.clone()));
            state.push((carried.next, variable));
        }
        looped.defined().for_each(|load| self.find_nested_offsets(w, load));
        self.at_line(w, looped.line);
        w.for_each(Counter::below("k", end).stepping(start, 1.into()).unroll(1), |w, counter| {
            self.scoped(|| {
                self.bind(looped.counter, Storage::Scalar(counter));
                self.produce_block(w, &looped.body);
                // One next value may be read from another's variable, so all are computed before any is assigned.
                let mut updates = Vec::new();
                for (next, variable) in &state {
                    let next = self.scalar(w, *next);
                    updates.push(variable.assign(w.constant("next", variable.ty(), next)));
                }
                updates.into_iter().for_each(|update| w.run(update));
            });
        });
    }

    /// If a load's copies have the same place along a nested mode in every iteration of its loop, finds their offsets there.
    /// That takes divisions, which the CUDA compiler would leave in the loop unless the mode's extents are constants.
    fn find_nested_offsets(&self, w: &mut Writer, load: Value) {
        let Some(StagedLoad { timing: Timing::Produced, fill: Fill::Async { held, width }, .. }) =
            self.plan.staged.get(&load)
        else {
            return;
        };
        let Op::Load { place, .. } = &self.program[load].op else { unreachable!("only loads are staged") };
        let (form, firsts) = (self.context.form(place), held.firsts(*width));
        let stays = |&axis: &Axis| {
            let has_divisions = form.modes[axis as usize].iter().rev().skip(1).any(|leaf| leaf.extent.is_none());
            let Indices::Range { first, .. } = place.along(axis) else { return false };
            has_divisions && self.context.facts.indices.is_invariant(load, first)
        };
        let suits = form.guards.is_empty() && form.has_small_offsets && firsts.values() <= MAX_KEPT_OFFSETS;
        let Some(axis) = Axis::BOTH.into_iter().find(stays).filter(|_| suits) else { return };
        let Indices::Range { first, .. } = place.along(axis) else { unreachable!("it is a range") };
        let first = as_index(self.scalar(w, first));
        let offsets = w.uninitialised("offsets", &Type::U32.array(firsts.values()));
        w.unrolled("vector", firsts.values(), |w, vector| {
            let index = w.index("index", first + offset(firsts.position(axis), (&self.thread, &vector)));
            w.run(offsets.at(&vector).assign(kept(self.small_offset(place, axis, index))));
        });
        self.nested_offsets.borrow_mut().insert(load, (axis, offsets));
    }

    /// Fills the next stage of a group's ring, once the consumers have handed it back.
    fn produce(&self, w: &mut Writer, group: &'a Group) {
        let plan = self.plan.pipeline.stage_of(group);
        let ring = &self.kernel.rings[&group.ring];
        let full = self.kernel.full_barrier(group.ring, &ring.stage());
        let tiles = self.tiles_of(group, &ring.stage());
        let is_one_thread = self.plan.threads.producer.is_some_and(|producer| producer.is_one_thread);
        let is_first_thread = Expr::from(is_one_thread).or(self.thread.equals(0));
        // A thread that the stage does not wait for could fall two phases behind, so it must not wait either.
        let takes_part = Expr::from(plan.is_filled_by_threads()).or(&is_first_thread);

        let fill = |w: &mut Writer| {
            w.run(barrier_wait(self.kernel.empty_barrier(group.ring, &ring.stage()), ring.previous_phase()));
            if plan.tma_bytes > 0 {
                w.when(is_first_thread, |w| self.scoped(|| self.issue_boxes(w, &tiles, &full)));
            }
            tiles.iter().for_each(|(load, to)| self.fill_by_threads(w, *load, to));
            if plan.has_async_copies {
                w.run(barrier_arrive_after_copies(&full));
            }
            if plan.has_plain_stores {
                w.run(fence_async_proxy());
                w.run(barrier_arrive(&full));
            }
        };
        w.when(takes_part, |w| self.scoped(|| fill(w)));
        w.run(ring.advance());
    }

    pub(super) fn issue_boxes(&self, w: &mut Writer, tiles: &[(Value, Buffer)], full: &Expr) {
        let by_tma = tiles.iter().filter_map(|(load, to)| match (&self.plan.staged[load], &self.program[*load]) {
            (staged @ StagedLoad { fill: Fill::Tma(map), .. }, Definition { op: Op::Load { place, .. }, line, .. }) => {
                Some((staged, map, place, *line, to))
            }
            _ => None,
        });
        let bytes = by_tma
            .clone()
            .fold(Expr::from(0), |sum, (staged, map, place, ..)| sum + self.bytes_by_tma(w, place, &staged.tile, map));
        w.run(barrier_expect(full, bytes));
        for (staged, map, place, line, to) in by_tma {
            self.at_line(w, line);
            self.load_by_tma(w, &to.pointer(), full, place, map, staged.sharers);
        }
    }
}
