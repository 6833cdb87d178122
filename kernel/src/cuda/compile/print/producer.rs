//! The producer's program: the loops and branches around the loads that run ahead, and those loads.

use super::Printer;
use super::values::{Buffer, Storage};
use crate::cuda::compile::plan::{Fill, Group, Timing};
use crate::cuda::emit::headers::hopper::{
    barrier_arrive, barrier_arrive_after_copies, barrier_expect, barrier_wait, fence_async_proxy,
};
use crate::cuda::emit::{Counter, Expr, Writer};
use crate::tile::ir::{Block, Op, Statement, Value, walk};

impl<'a> Printer<'a> {
    fn produced_group(&self, last_load: Value) -> Option<&'a Group> {
        let pipeline = &self.plan.pipeline;
        pipeline.groups.get(&last_load).filter(|group| pipeline.rings[group.ring].timing == Timing::Produced)
    }

    fn has_produced_loads(&self, statement: &Statement) -> bool {
        let mut found = false;
        walk(std::slice::from_ref(statement), &mut |inner| {
            found |= matches!(inner, Statement::Define(value) if self.produced_group(*value).is_some());
        });
        found
    }

    pub(super) fn produce_block(&self, w: &mut Writer, block: &Block) {
        for statement in block.iter().filter(|statement| self.has_produced_loads(statement)) {
            match statement {
                Statement::Define(load) => self.produce(w, self.produced_group(*load).expect("it has produced loads")),
                Statement::Loop(looped) => {
                    let (start, end) = (self.scalar(w, looped.start), self.scalar(w, looped.end));
                    self.at_line(w, looped.line);
                    w.for_each(Counter::below("k", end).stepping(start, 1.into()).unroll(1), |w, counter| {
                        self.scoped(|| {
                            self.bind(looped.counter, Storage::Scalar(counter));
                            self.produce_block(w, &looped.body);
                        });
                    });
                }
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

    /// Fills the next stage of a group's ring, once the consumers have handed it back.
    fn produce(&self, w: &mut Writer, group: &'a Group) {
        let plan = &self.plan.pipeline.rings[group.ring];
        let ring = &self.kernel.rings[&group.ring];
        let full = self.kernel.full_barrier(group.ring, &ring.stage());
        let tiles = self.tiles_of(group, &ring.stage());
        let is_one_thread = self.plan.threads.producer.is_some_and(|producer| producer.is_one_thread);
        let is_first_thread = Expr::from(is_one_thread).or(self.thread.equals(0));
        // A thread that the stage does not wait for could fall two phases behind, so it must not wait either.
        let takes_part = Expr::from(plan.has_async_copies || plan.has_plain_stores).or(&is_first_thread);

        let fill = |w: &mut Writer| {
            w.run(barrier_wait(self.kernel.empty_barrier(group.ring, &ring.stage()), ring.previous_phase()));
            if plan.tma_bytes > 0 {
                w.when(is_first_thread, |w| self.scoped(|| self.issue_boxes(w, &tiles, &full, plan.tma_bytes)));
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

    fn issue_boxes(&self, w: &mut Writer, tiles: &[(Value, Buffer)], full: &Expr, bytes: i64) {
        w.run(barrier_expect(full, bytes));
        for (load, to) in tiles {
            if let (Fill::Tma(map), Op::Load { place, .. }) = (&self.plan.staged[load].fill, &self.program[*load].op) {
                self.at_line(w, self.program[*load].line);
                self.load_by_tma(w, &to.pointer(), full, place, map);
            }
        }
    }
}
