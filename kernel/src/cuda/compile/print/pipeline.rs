//! Filling the stages of rings, and the consumers' waits for them.

use std::rc::Rc;

use super::global::Location;
use super::values::{Buffer, Reader, Storage};
use super::{Kernel, Printer};
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::{Fill, Group, StagedLoad, TileRoom, Timing};
use crate::cuda::emit::headers::functions::shared_at;
use crate::cuda::emit::headers::hopper::{barrier_arrive, barrier_arrive_in, barrier_wait, fence_async_proxy};
use crate::cuda::emit::headers::warps::{copy_async, copy_commit, copy_wait};
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::Held;
use crate::tile::ir::{Block, Op, Statement, Value};

impl Kernel<'_> {
    pub(super) fn full_barrier(&self, ring: usize, stage: &Expr) -> Expr {
        shared_at(&Type::U64, self.room.rings[ring].barriers) + stage
    }

    pub(super) fn empty_barrier(&self, ring: usize, stage: &Expr) -> Expr {
        self.full_barrier(ring, &self.room.rings[ring].stages.into()) + stage
    }
}

impl<'a> Printer<'a> {
    /// The groups of loads that `block` itself defines, with this timing, in the order of their last loads.
    pub(super) fn groups(&self, block: &Block, timing: Timing) -> Vec<&'a Group> {
        let defined = block
            .iter()
            .filter_map(|statement| if let Statement::Define(value) = statement { Some(value) } else { None });
        let groups = defined.filter_map(|value| self.plan.pipeline.groups.get(value));
        groups.filter(|group| self.plan.pipeline.stage_of(group).timing == timing).collect()
    }

    /// Each load of a group, with its tile in this stage.
    pub(super) fn tiles_of(&self, group: &'a Group, stage: &Expr) -> Vec<(Value, Buffer)> {
        let rooms = &self.kernel.room.rings[group.ring].tiles;
        let buffer = |(&load, &TileRoom { start, pitch }): (&Value, &TileRoom)| {
            let tile = &self.plan.staged[&load].tile;
            let base = shared_at(&c_type(self.program[load].ty), start);
            (load, Buffer { base, offset: stage * (pitch / tile.element.bytes()) })
        };
        group.loads.iter().zip(rooms).map(buffer).collect()
    }

    pub(super) fn note_stage(&self, w: &mut Writer, load: Value) {
        self.at_line(w, self.program[load].line);
        let what = match self.plan.staged[&load].fill {
            Fill::Tma(_) => "the load by TMA",
            Fill::Async { .. } => "the load by cp.async",
            Fill::ThroughRegisters(_) => "the load through registers",
        };
        self.note_shared(w, self.program[load].line, what, &self.plan.staged[&load].tile);
    }

    /// Lets the products that follow read this stage.
    pub(super) fn bind_stage(&self, w: &mut Writer, group: &'a Group, stage: &Expr) {
        for (load, Buffer { base, offset }) in self.tiles_of(group, stage) {
            self.note_stage(w, load);
            // The twins read this tile through the one before it, so variables for it could be unused.
            if self.plan.twins_with(self.kernel.room.stages).is_some_and(|twins| twins.lower_load == load) {
                self.bind(load, Storage::Shared(Buffer { base, offset }));
                continue;
            }
            let base = w.constant(&self.name(load), base.ty(), &base);
            self.bind(load, Storage::Shared(Buffer { base, offset: w.index("stage", offset) }));
        }
    }

    /// Starts the copies, or does the stores, by which threads fill a tile. It does nothing for TMA.
    pub(super) fn fill_by_threads(&self, w: &mut Writer, load: Value, to: &Buffer) {
        self.fill_in_part(w, load, to, &|_| true.into());
    }

    /// The same, with only those of the thread's copies that `is_chosen` picks by their numbers. It picks no stores.
    pub(super) fn fill_in_part(&self, w: &mut Writer, load: Value, to: &Buffer, is_chosen: &dyn Fn(&Expr) -> Expr) {
        let staged = &self.plan.staged[&load];
        match &staged.fill {
            Fill::Tma(_) => {}
            Fill::Async { held, width } => self.start_copies(w, load, to, held, *width, is_chosen),
            Fill::ThroughRegisters(held) => {
                self.at_line(w, self.program[load].line);
                let array = self.load_array(w, load, held);
                let elements: Reader<'_> = Rc::new(|value| array.at(value));
                self.write_shared(w, &to.pointer(), &staged.tile, held, &elements, self.program[load].ty);
            }
        }
    }

    fn start_copies(
        &self,
        w: &mut Writer,
        load: Value,
        to: &Buffer,
        held: &Held,
        width: i64,
        is_chosen: &dyn Fn(&Expr) -> Expr,
    ) {
        let Op::Load { place, .. } = &self.program[load].op else { unreachable!("it is a load") };
        let tile = &self.plan.staged[&load].tile;
        let element_bytes = tile.element.bytes();
        self.at_line(w, self.program[load].line);
        let firsts = held.firsts(width);
        let mut locator = self.locator(w, place, &firsts);
        if self.is_short_of_registers {
            locator = locator.moved(w, [0.into(), 0.into()]);
        }
        if let Some((axis, offsets)) = self.nested_offsets.borrow().get(&load) {
            locator.use_offsets(*axis, offsets.clone());
        }
        w.when(self.is_first_replica(held), |w| {
            w.unrolled("vector", firsts.values(), |w, vector| {
                let Location { is_inside, address, remaining } = locator.at(w, &vector);
                let is_whole = self.context.form(place).vector % width == 0;
                let present = if is_whole { width.into() } else { remaining.cast(&Type::U32).min(width) };
                let to = to.address(self.shared_offset(tile, &firsts, &vector), tile.element);
                let copy = copy_async(width * element_bytes, to, address, is_inside.select(present * element_bytes, 0));
                w.when(is_chosen(&vector), |w| w.run(copy));
            });
        });
    }

    /// After this, every thread and `wgmma` see what all threads have put in shared memory.
    pub(super) fn publish(&self, w: &mut Writer) {
        if self.plan.has_wgmma() {
            w.run(fence_async_proxy());
        }
        self.sync(w);
    }

    /// Starts to fill the one stage of each group.
    pub(super) fn start_in_turn(&self, w: &mut Writer, groups: &[&'a Group]) {
        if groups.is_empty() {
            return;
        }
        w.comment("No thread still reads what the buffers held.");
        self.sync(w);
        for group in groups {
            self.tiles_of(group, &0.into()).into_iter().for_each(|(load, to)| self.fill_by_threads(w, load, &to));
        }
        w.run(copy_commit());
    }

    /// Waits for those stages. `later_commits` sets of copies have started since.
    pub(super) fn await_in_turn(&self, w: &mut Writer, groups: &[&'a Group], later_commits: i64) {
        if groups.is_empty() {
            return;
        }
        w.run(copy_wait(later_commits));
        self.publish(w);
        groups.iter().for_each(|group| self.bind_stage(w, group, &0.into()));
    }

    /// Waits for the producer to fill a group's next stage.
    pub(super) fn await_group(&self, w: &mut Writer, group: &'a Group) {
        let ring = &self.kernel.rings[&group.ring];
        self.bind_stage(w, group, &ring.stage());
        w.run(barrier_wait(self.kernel.full_barrier(group.ring, &ring.stage()), ring.phase()));
        let is_copied_factor = |load: &StagedLoad| matches!(load.fill, Fill::Async { .. }) && !load.is_companion;
        if self.plan.has_wgmma() && group.loads.iter().any(|load| is_copied_factor(&self.plan.staged[load])) {
            w.run(fence_async_proxy());
        }
    }

    /// If `condition` holds, tells the producer that this warp has read a stage. Its lanes must just have met.
    ///
    /// If other blocks fill a part of the stage, one lane tells each block's producer.
    pub(super) fn release(&self, w: &mut Writer, group: &Group, stage: Expr, condition: Expr) {
        let barrier = self.kernel.empty_barrier(group.ring, &stage);
        let cluster = self.plan.cluster;
        if self.plan.pipeline.stage_of(group).is_multicast {
            let arrive = barrier_arrive_in(cluster.first_with_own_part() + self.lane(), barrier);
            w.when(condition.and(self.lane().less_than(cluster.tiles())), |w| w.run(arrive));
        } else {
            w.when(condition.and(self.lane().equals(0)), |w| w.run(barrier_arrive(barrier)));
        }
    }
}
