//! Loops without a producer, whose consumers start each load some iterations ahead.

use std::collections::HashMap;

use super::Printer;
use super::values::Storage;
use crate::cuda::compile::plan::{Group, Stage, Timing};
use crate::cuda::emit::headers::functions::Ring;
use crate::cuda::emit::headers::hopper::barrier_wait;
use crate::cuda::emit::headers::tiles::kept;
use crate::cuda::emit::headers::warps::{copy_commit, copy_wait};
use crate::cuda::emit::{Expr, Type, Writer};
use crate::tile::ir::{BATCH, Loop, Op, Shape, Value};

pub(super) struct Prefetch<'a> {
    pub(super) group: &'a Group,
    stage: &'a Stage,
    /// The stage that the current iteration reads.
    pub(super) ring: Ring,
    /// The iterations by which loads run ahead.
    pub(super) distance: i64,
    found_matrices: HashMap<(usize, Value), Vec<Expr>>,
}

impl Prefetch<'_> {
    /// The sets of `cp.async` copies that start before the loop.
    pub(super) fn commits(&self) -> i64 {
        if self.stage.is_filled_by_threads() { self.distance } else { 0 }
    }
}

/// The iteration whose loads are to start.
pub(super) struct Ahead<'a> {
    pub(super) counter: &'a Expr,
    /// How far it comes after `counter`.
    pub(super) distance: Expr,
    /// Whether `counter` itself is an iteration of the loop.
    pub(super) runs: Expr,
    pub(super) stage: Expr,
}

impl<'a> Printer<'a> {
    /// Starts the loads of a loop's first iterations, if it has any that run ahead.
    pub(super) fn begin_prefetch(&self, w: &mut Writer, looped: &Loop) -> Option<Prefetch<'a>> {
        let group = self.groups(&looped.body, Timing::Prefetched).pop()?;
        let stages = self.kernel.room.rings[group.ring].stages;
        // Barriers keep their phases from one loop to the next, so a ring that has them goes on where it stopped.
        let lasting = self.kernel.rings.get(&group.ring);
        let ring = lasting.cloned().unwrap_or_else(|| Ring::declare(w, "ring", stages));
        let prefetch = Prefetch {
            group,
            stage: self.plan.pipeline.stage_of(group),
            ring,
            distance: stages - 1,
            found_matrices: self.find_matrices(w, group),
        };
        if prefetch.distance > 0 {
            let start = self.scalar(w, looped.start);
            let runs = start.less_than(self.scalar(w, looped.end));
            self.sync(w);
            w.unrolled("distance", prefetch.distance, |w, distance| {
                let stage = lasting.map_or(distance.clone(), |ring| (ring.stage() + &distance) % stages);
                self.prefetch(w, looped, &prefetch, Ahead { counter: &start, distance, runs, stage });
            });
        }
        Some(prefetch)
    }

    /// Finds the matrices that are the same in every iteration. That takes divisions, which the CUDA compiler would leave in
    /// the loop, since they are under a condition there.
    fn find_matrices(&self, w: &mut Writer, group: &Group) -> HashMap<(usize, Value), Vec<Expr>> {
        let keep = |w: &mut Writer, name: &str, index: Expr| match index.as_integer() {
            Some(_) => index,
            None => w.constant(name, &index.ty().clone(), kept(index)),
        };
        let mut found = HashMap::new();
        for &load in &group.loads {
            let Op::Load { place, .. } = &self.program[load].op else { unreachable!("only loads are staged") };
            if self.program[place.batch].shape == Shape::SCALAR
                && self.context.facts.indices.is_invariant(load, place.batch)
                && self.context.form(place).modes[BATCH].iter().any(|leaf| leaf.stride != Some(0))
            {
                let matrix = self.scalar(w, place.batch);
                self.bind(place.batch, Storage::Scalar(keep(w, "matrix", matrix)));
                let coordinate = self.matrix_coordinate(w, place);
                let coordinate = coordinate.into_iter().map(|part| keep(w, "part", part)).collect();
                found.insert((place.parameter, place.batch), coordinate);
            }
        }
        found
    }

    /// Waits for the current iteration's stage, and refills the one before.
    pub(super) fn continue_prefetch(&self, w: &mut Writer, looped: &Loop, prefetch: &Prefetch<'a>, counter: &Expr) {
        let &Prefetch { group, stage, ref ring, distance, .. } = prefetch;
        let refill = |w: &mut Writer| {
            let ahead = Ahead { counter, distance: distance.into(), runs: true.into(), stage: ring.previous_stage() };
            self.prefetch(w, looped, prefetch, ahead);
        };
        // Where threads fill a later stage, one barrier both publishes this stage and frees the one before.
        let refills_first = distance == 0 || !stage.is_filled_by_threads();
        if refills_first {
            self.sync(w);
            refill(w);
        }
        if stage.is_filled_by_threads() {
            w.run(copy_wait((distance - 1).max(0)));
            self.publish(w);
        }
        if !refills_first {
            refill(w);
        }
        if stage.tma_bytes > 0 {
            w.run(barrier_wait(self.kernel.full_barrier(group.ring, &ring.stage()), ring.phase()));
        }
        self.bind_stage(w, group, &ring.stage());
        w.run(ring.advance());
    }

    /// Starts the loads of a later iteration, if the loop gets that far.
    fn prefetch(&self, w: &mut Writer, looped: &Loop, prefetch: &Prefetch<'a>, ahead: Ahead<'_>) {
        self.start_loads(w, looped, prefetch, ahead, &|_, _| true.into());
        if prefetch.stage.is_filled_by_threads() {
            w.run(copy_commit());
        }
    }

    /// A printer for the loads of another iteration. It computes their indices again.
    pub(super) fn ahead(&self, prefetch: &Prefetch<'a>) -> Self {
        let printer = Printer { is_ahead: true, found_matrices: prefetch.found_matrices.clone(), ..self.clone() };
        printer.storage.borrow_mut().retain(|value, _| self.program[*value].shape == Shape::SCALAR);
        printer
    }

    /// [`prefetch`](Self::prefetch) without the commit. `is_chosen` picks copies by the numbers of their load and vector.
    pub(super) fn start_loads(
        &self,
        w: &mut Writer,
        looped: &Loop,
        prefetch: &Prefetch<'a>,
        ahead: Ahead<'_>,
        is_chosen: &dyn Fn(usize, &Expr) -> Expr,
    ) {
        let Ahead { counter, distance, runs, stage } = ahead;
        let iterations_left = self.scalar(w, looped.end).cast(&Type::U32) - counter.cast(&Type::U32);
        let has_iteration = runs.and(iterations_left.cast(&Type::U32).greater_than(&distance));
        w.when(has_iteration, |w| {
            let printer = self.ahead(prefetch);
            let later = w.constant("ahead", &Type::S32, counter.cast(&Type::U32) + distance);
            printer.bind(looped.counter, Storage::Scalar(later));
            let tiles = printer.tiles_of(prefetch.group, &stage);
            if prefetch.stage.tma_bytes > 0 {
                let full = self.kernel.full_barrier(prefetch.group.ring, &stage);
                w.when(self.thread.equals(0), |w| {
                    printer.scoped(|| printer.issue_boxes(w, &tiles, &full));
                });
            }
            for (number, (load, to)) in tiles.iter().enumerate() {
                printer.fill_in_part(w, *load, to, &|vector| is_chosen(number, vector));
            }
        });
    }
}
