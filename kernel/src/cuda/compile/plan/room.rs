//! Where a kernel's buffers lie in shared memory, for one number of stages.

use super::rings::{Ring, Timing};
use super::{Plan, TmaStore};
use crate::cuda::lower::{SharedTile, WARP};

/// The stages to try first. A producer's block has its multiprocessor to itself, but other blocks should leave room for more.
const PRODUCED_STAGES: i64 = 6;
const PREFETCHED_STAGES: i64 = 3;
/// With fewer stages than this, buffers for TMA stores are not worth their room.
const STAGES_BEFORE_STORES: i64 = 2;
const BARRIER_BYTES: i64 = 8;

/// Offsets in bytes. The scratch memory of exchanges and reductions comes after all these.
pub(crate) struct Room {
    /// Those of the rings in loops.
    pub(crate) stages: i64,
    pub(crate) rings: Vec<RingRoom>,
    /// The buffers of TMA stores, which all outputs share. Without them, threads store from their registers.
    pub(crate) store_buffers: Option<StoreRoom>,
    pub(crate) bytes: i64,
}

pub(crate) struct RingRoom {
    pub(crate) stages: i64,
    /// Where the first stage of each tile is. The others follow it.
    pub(crate) tiles: Vec<i64>,
    /// If the ring has barriers: a `full` one for each stage, and then an `empty` one for each.
    pub(crate) barriers: i64,
}

#[derive(Clone, Copy)]
pub(crate) struct StoreRoom {
    pub(crate) start: i64,
    pub(crate) buffer_bytes: i64,
}

impl Room {
    /// The ways to use shared memory that the schedule allows, the best first.
    pub(crate) fn candidates(plan: &Plan<'_>) -> Vec<Self> {
        let has_stages = plan.pipeline.rings.iter().any(|ring| ring.stage.timing != Timing::InTurn);
        let (least, most) = match plan.context.schedule.stages {
            Some(stages) => (stages as i64, stages as i64),
            None if !has_stages => (1, 1),
            None if plan.threads.producer.is_some() => (1, PRODUCED_STAGES),
            None => (1, PREFETCHED_STAGES),
        };
        let with_stores =
            (least.max(STAGES_BEFORE_STORES.min(most))..=most).rev().filter(|_| !plan.tma_stores.is_empty());
        let choices =
            with_stores.map(|stages| (stages, true)).chain((least..=most).rev().map(|stages| (stages, false)));
        // A second stage for a load outside the loops lets the producer start on the next tile.
        let most_outside = if plan.threads.is_persistent { 2 } else { 1 };
        let rooms = choices.flat_map(|(stages, has_store_buffers)| {
            (1..=stages.min(most_outside)).rev().map(move |outside| Self::new(plan, stages, outside, has_store_buffers))
        });
        rooms.collect()
    }

    fn new(plan: &Plan<'_>, stages: i64, stages_outside_loops: i64, has_store_buffers: bool) -> Self {
        let mut bytes = 0;
        let mut take = |size: i64| {
            bytes += size;
            bytes - size
        };
        let rings = &plan.pipeline.rings;
        let stages_of = |ring: &Ring| match ring.stage.timing {
            Timing::InTurn => 1,
            _ if ring.is_in_loop => stages,
            _ => stages_outside_loops,
        };
        let mut rooms = Vec::new();
        for ring in rings {
            let stages = stages_of(ring);
            rooms.push(RingRoom {
                stages,
                tiles: ring.stage.tiles.iter().map(|tile| take(stages * tile.bytes())).collect(),
                barriers: 0,
            });
        }
        let largest_buffer =
            plan.tma_stores.values().map(|store| store.buffer.bytes()).max().filter(|_| has_store_buffers);
        let store_buffers = largest_buffer.map(|buffer_bytes| StoreRoom {
            start: take(plan.threads.consumers / WARP * TmaStore::BUFFERS * buffer_bytes),
            buffer_bytes,
        });
        for (room, ring) in rooms.iter_mut().zip(rings) {
            if ring.stage.has_barrier() {
                room.barriers = take(2 * room.stages * BARRIER_BYTES);
            }
        }
        Self { stages, rings: rooms, store_buffers, bytes }
    }

    /// Where the scratch memory starts.
    pub(crate) fn scratch(&self) -> i64 {
        (self.bytes as u64).next_multiple_of(SharedTile::ALIGNMENT as u64) as i64
    }
}
