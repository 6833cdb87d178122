//! The consumers: warpgroups that multiply each stage with `wgmma`, hand it back to the producer, and run the epilogue.

use layout_kernel::cuda::emit::headers::builtin::thread_index;
use layout_kernel::cuda::emit::headers::functions::uniform;
use layout_kernel::cuda::emit::headers::hopper::{
    barrier_arrive, barrier_arrive_in, barrier_wait, descriptor, fence_accumulator, wgmma_commit, wgmma_fence,
    wgmma_wait,
};
use layout_kernel::cuda::emit::indexing::offset;
use layout_kernel::cuda::emit::{Expr, Type, Writer};
use layout_kernel::cuda::lower::{MmaInput, Mnk, WARP, WARPGROUP};

use super::{Block, blocks_sharing_loads, rank_in_cluster, split_k};
use crate::cuda::kernel::emit::epilogue::{Epilogue, Thread};
use crate::cuda::kernel::emit::tiles::block_in_cluster;
use crate::cuda::kernel::spec::Spec;

/// A deferred chunk is stored after one in this many slices of K, which gives the last store time to leave its buffer.
const K_TILES_PER_DEFERRED_STORE: i64 = 2;

struct Consumer<'a> {
    block: &'a Block<'a>,
    spec: &'a Spec,
    thread: Thread<'a>,
    epilogue: Epilogue<'a>,
}

pub(super) fn consume(w: &mut Writer, block: &Block<'_>) {
    let Block { definitions, design, parameters, ring, side, k_tiles, .. } = block;
    let spec = definitions.spec;
    let lane = w.constant("lane", &Type::U32, thread_index() % WARP);
    let warp_in_block = w.index("warp_in_block", uniform(thread_index() / WARP));
    let warp = if design.is_ping_pong() { &warp_in_block % design.mma_warps() } else { warp_in_block.clone() };
    let warp = w.constant("warp", &Type::U32, warp);
    let accumulators = Type::from(design.input.accumulator()).array(design.accumulators_per_thread());
    let thread = Thread {
        p: &parameters.p,
        tile: &block.tile,
        lane,
        warp,
        accumulators: w.zeroed("accumulators", &accumulators),
    };
    let epilogue = Epilogue::begin(w, definitions, thread.clone(), &warp_in_block, parameters.map_c.as_ref());
    let consumer = Consumer { block, spec, thread, epilogue };

    // In a ping-pong, the first side waits for the phase before the first, which counts as ended. Each side skips the
    // stages of the other's tiles.
    let turn = block.barriers.turn.as_ref().map(|turn| {
        let phase = w.variable("turn_phase", &Type::U32, side.equals(0).cast(&Type::U32));
        w.run(ring.skip(side * k_tiles));
        (turn + side, phase)
    });
    block.for_each_tile(w, design.ping_pong_sides, |w| {
        let columns = consumer.epilogue.load_columns(w);
        if let Some((barrier, phase)) = &turn {
            w.run(barrier_wait(barrier, phase));
            w.run(phase.flip_bits(1));
        }
        if spec.variant.promoted {
            consumer.promoted_mainloop(w)
        } else {
            consumer.mainloop(w)
        }
        if design.is_ping_pong() {
            w.run(ring.skip(k_tiles));
        }
        if design.cluster_splits_k() {
            split_k::reduce(w, design, &consumer.thread);
        }
        consumer.epilogue.store_tile(w, columns.as_ref());
    });
    consumer.epilogue.end(w);
}

impl Consumer<'_> {
    /// One stage's instructions are always in flight while the next stage's are issued.
    fn mainloop(&self, w: &mut Writer) {
        let ring = &self.block.ring;
        let accumulators = &self.thread.accumulators;
        self.block.for_each_k_tile(w, |w, k_tile| {
            self.await_stage(w);
            w.run(wgmma_fence());
            w.unrolled("step", self.steps(), |w, step| {
                w.unrolled("repeat", self.spec.repeats().m, |w, repeat| {
                    let of_repeat = accumulators + self.first_register(&repeat);
                    self.issue_wgmma(w, &repeat, &step, of_repeat, (&k_tile + &step).greater_than(0));
                });
            });
            w.run(wgmma_commit());
            w.comment("With only this stage's instructions left in flight, the stage before it has been read.");
            w.run(wgmma_wait(1));
            self.release_stage(w, ring.previous_stage(), k_tile.greater_than(0));
            self.epilogue.store_a_deferred_chunk(w, (k_tile % K_TILES_PER_DEFERRED_STORE).differs_from(0));
        });
        self.pass_turn(w);
        w.run(wgmma_wait(0));
        self.release_stage(w, ring.previous_stage(), true.into());
        w.unrolled("value", self.block.design.accumulators_per_thread(), |w, value| {
            w.run(fence_accumulator(accumulators.at(value)));
        });
    }

    /// The tensor cores add up one stage in `partial`, and ordinary additions accumulate the stages.
    fn promoted_mainloop(&self, w: &mut Writer) {
        let design = self.block.design;
        let accumulators = &self.thread.accumulators;
        let per_instruction = self.spec.mma.accumulators();
        let repeats = self.spec.repeats().m;
        w.unrolled("value", design.accumulators_per_thread(), |w, value| w.run(accumulators.at(value).assign(0)));
        let partial = w.zeroed("partial", &Type::from(design.input.accumulator()).array(per_instruction));
        self.block.for_each_k_tile(w, |w, _| {
            self.await_stage(w);
            w.unrolled("repeat", repeats, |w, repeat| {
                w.run(wgmma_fence());
                w.unrolled("step", self.steps(), |w, step| {
                    self.issue_wgmma(w, &repeat, &step, partial.clone(), step.greater_than(0));
                });
                w.run(wgmma_commit());
                w.run(wgmma_wait(0));
                self.release_stage(w, self.block.ring.stage(), repeat.equals(repeats - 1));
                w.unrolled("value", per_instruction, |w, value| {
                    w.run(fence_accumulator(partial.at(&value)));
                    w.run(accumulators.at(self.first_register(&repeat) + &value).increase(partial.at(&value)));
                });
            });
        });
        self.pass_turn(w);
    }

    /// Where the accumulators of one instruction start in the thread's array.
    fn first_register(&self, repeat: &Expr) -> Expr {
        offset(&self.spec.accumulator_registers(), (0, repeat, 0))
    }

    /// The instructions along K in one stage.
    fn steps(&self) -> i64 {
        self.block.design.tile.k / self.spec.mma.shape().k
    }

    fn await_stage(&self, w: &mut Writer) {
        let Block { barriers, ring, .. } = self.block;
        w.run(barrier_wait(&barriers.full + ring.stage(), ring.phase()));
    }

    /// One instruction on the current stage. Unless `accumulate` holds, it overwrites its accumulators.
    fn issue_wgmma(&self, w: &mut Writer, repeat: &Expr, step: &Expr, accumulators: Expr, accumulate: Expr) {
        let Block { design, warpgroup, ring, .. } = self.block;
        let in_tile =
            if design.is_ping_pong() { warpgroup % (design.mma_threads() / WARPGROUP) } else { warpgroup.clone() };
        let [a, b] = MmaInput::BOTH.map(|input| {
            let descriptors = &self.block.operands[input].descriptors;
            // One instruction is as wide as the warpgroup's part of the tile, so only A has repeats.
            let repeat = if input == MmaInput::A { repeat.clone() } else { 0.into() };
            let start = offset(&descriptors.starts, (&in_tile, repeat, step, ring.stage()));
            let value = descriptor(Expr::bits(descriptors.fields), &self.block.stages[input], start);
            w.constant(["a", "b"][input], &Type::U64, value)
        });
        w.run(self.block.definitions.multiply.call([accumulators, a, b, accumulate]));
    }

    /// If `condition` holds, tells each block that loaded part of `stage` that this warp has read it. One lane tells each.
    fn release_stage(&self, w: &mut Writer, stage: Expr, condition: Expr) {
        let design = self.block.design;
        let lane = &self.thread.lane;
        let barrier = &self.block.barriers.empty + stage;
        let blocks = blocks_sharing_loads(design);
        let first_block = rank_in_cluster(design, Mnk { m: 0.into(), n: 0.into(), ..block_in_cluster(design) });
        let arrive = if blocks == 1 { barrier_arrive(barrier) } else { barrier_arrive_in(first_block + lane, barrier) };
        w.when(condition.and(lane.less_than(blocks)), |w| w.run(arrive));
    }

    /// In a ping-pong, lets the other side start its main loop.
    fn pass_turn(&self, w: &mut Writer) {
        if let Some(turn) = &self.block.barriers.turn {
            let other_side = self.block.side.equals(0).cast(&Type::U32);
            w.when(self.thread.lane.equals(0), |w| w.run(barrier_arrive(turn + other_side)));
        }
    }
}
