//! Where a kernel's buffers lie in shared memory, for one number of stages.

use std::collections::BTreeMap;

use super::rings::{Ring, Timing};
use super::stores::{ChunkedStore, Exit, MAX_LINE_BYTES, Staging};
use super::{Plan, is_product_in};
use crate::Error;
use crate::cuda::lower::{SharedTile, WARP};
use crate::tile::ir::Statement;

/// The stages to try first. A producer's block has its multiprocessor to itself, but other blocks should leave room for more.
const PRODUCED_STAGES: i64 = 6;
const PREFETCHED_STAGES: i64 = 3;
/// With fewer stages than this, buffers for stores are not worth their room.
const STAGES_BEFORE_STORES: i64 = 2;
/// The most buffers for stores that a warp has. With several, it fills one while TMA reads the others.
const MAX_STORE_BUFFERS: i64 = 4;
const BARRIER_BYTES: i64 = 8;
const WORD_BYTES: i64 = 4;

/// One way to use shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    stages: i64,
    stages_outside_loops: i64,
    store_buffers: Option<StoreBuffers>,
}

/// The most buffers for stores that each warp may have, and the most bytes in a row of one.
#[derive(Clone, Copy)]
struct StoreBuffers {
    count: i64,
    row_bytes: i64,
}

/// Offsets in bytes. The scratch memory of exchanges and reductions comes after all these.
pub(crate) struct Room {
    /// Those of the rings in loops.
    pub(crate) stages: i64,
    pub(crate) rings: Vec<RingRoom>,
    /// For each epilogue, by the number of its output.
    pub(crate) stores: BTreeMap<usize, ChunkedStore>,
    /// The buffers that those stores share, if any has one.
    pub(crate) store_buffers: Option<StoreRoom>,
    /// In a ping-pong: a barrier for each team, and then for each team a word for each ring.
    pub(crate) turns: i64,
    pub(crate) bytes: i64,
}

pub(crate) struct RingRoom {
    pub(crate) stages: i64,
    pub(crate) tiles: Vec<TileRoom>,
    /// If the ring has barriers: a `full` one for each stage, and then an `empty` one for each.
    pub(crate) barriers: i64,
}

/// Where the stages of one tile lie.
#[derive(Clone, Copy)]
pub(crate) struct TileRoom {
    pub(crate) start: i64,
    /// From one stage to the next.
    pub(crate) pitch: i64,
}

#[derive(Clone, Copy)]
pub(crate) struct StoreRoom {
    pub(crate) start: i64,
    /// Each warp's share of one buffer.
    pub(crate) buffer_bytes: i64,
    /// The buffers of each warp.
    pub(crate) count: i64,
    /// Whether they lie where the stages were.
    pub(crate) is_over_stages: bool,
}

impl Budget {
    /// All that the schedule allows, the best first.
    pub(crate) fn candidates(plan: &Plan<'_>) -> Vec<Self> {
        let has_stages = plan.pipeline.rings.iter().any(|ring| ring.stage.timing != Timing::InTurn);
        let (least, most) = match plan.context.schedule.stages {
            Some(stages) => (stages as i64, stages as i64),
            None if !has_stages => (1, 1),
            None if plan.threads.producer.is_some() => (1, PRODUCED_STAGES),
            None => (1, PREFETCHED_STAGES),
        };
        let buffers = |row_bytes: i64, counts: std::ops::RangeInclusive<i64>| {
            counts
                .rev()
                .map(move |count| Some(StoreBuffers { count, row_bytes }))
                .filter(|_| !plan.epilogues.is_empty())
        };
        // Two wide buffers are worth a stage. Fewer or narrower ones only take the room that is left.
        let wide: Vec<_> = buffers(MAX_LINE_BYTES, 2..=MAX_STORE_BUFFERS).collect();
        let narrow = [2, 4].into_iter().flat_map(|part| buffers(MAX_LINE_BYTES / part, 1..=1));
        let small: Vec<_> = buffers(MAX_LINE_BYTES, 1..=1).chain(narrow).chain([None]).collect();

        // A second stage for a load outside the loops lets the producer start on the next tile.
        let most_outside = if plan.threads.is_persistent { 2 } else { 1 };
        let mut budgets = Vec::new();
        for (least, choices) in [(least.max(STAGES_BEFORE_STORES.min(most)), wide), (least, small)] {
            for stages in (least..=most).rev() {
                for stages_outside_loops in (1..=stages.min(most_outside)).rev() {
                    budgets.extend(choices.iter().map(|&store_buffers| Self {
                        stages,
                        stages_outside_loops,
                        store_buffers,
                    }));
                }
            }
        }
        budgets
    }

    fn stages_of(self, ring: &Ring) -> i64 {
        match ring.stage.timing {
            Timing::InTurn => 1,
            _ if ring.is_in_loop => self.stages,
            _ => self.stages_outside_loops,
        }
    }

    /// The bytes that the stages alone take.
    pub(crate) fn bytes_of_stages(self, plan: &Plan<'_>) -> i64 {
        let of_ring = |ring: &Ring| self.stages_of(ring) * ring.stage.tiles.iter().map(SharedTile::bytes).sum::<i64>();
        plan.pipeline.rings.iter().map(of_ring).sum()
    }
}

/// Whether a block has no more use for its stages once it starts to store.
fn is_done_with_stages(plan: &Plan<'_>) -> bool {
    let program = plan.context.program;
    let last_product = program.body.iter().rposition(|statement| is_product_in(program, statement));
    let stores_after =
        program.body[last_product.unwrap_or(0)..].iter().filter(|each| matches!(each, Statement::Store(_)));
    !plan.threads.is_persistent
        && !plan.has_wgmma()
        && stores_after.count() == plan.context.facts.stores.len()
        && plan.threads.producer.is_none()
}

impl Room {
    pub(crate) fn new(plan: &Plan<'_>, budget: Budget) -> Result<Self, Error> {
        let mut bytes = 0;
        let mut rings = Vec::new();
        for (number, ring) in plan.pipeline.rings.iter().enumerate() {
            let stages = budget.stages_of(ring);
            let stacked = plan.twins_with(budget.stages).and_then(|twins| twins.tiles_in(&plan.pipeline, number));
            let tiles = place_tiles(&mut bytes, &ring.stage.tiles, stages, stacked);
            rings.push(RingRoom { stages, tiles, barriers: 0 });
        }
        // The blocks that split K send their accumulators to where the stages were.
        if let Some(split) = &plan.split {
            bytes = bytes.max(split.accumulators * WORD_BYTES * WARP * split.owned_warps * plan.cluster.0.k);
            bytes = aligned(bytes);
        }

        let row_bytes = budget.store_buffers.map(|buffers| buffers.row_bytes);
        let chunked = |(&output, epilogue)| Ok((output, ChunkedStore::new(plan, epilogue, row_bytes)?));
        let stores: BTreeMap<_, _> = plan.epilogues.iter().map(chunked).collect::<Result<_, Error>>()?;
        let stagings = || stores.values().filter_map(|store| store.staging.as_ref());
        let widest = stagings().map(Staging::bytes_per_warp).max();
        let store_buffers = widest.zip(budget.store_buffers).map(|(buffer_bytes, most)| {
            let by_tma = stagings().filter(|staging| matches!(staging.exit, Exit::Tma(_)));
            let count = by_tma.map(Staging::parcels).sum::<i64>().clamp(1, most.count);
            let size = plan.threads.all_consumers() / WARP * count * buffer_bytes;
            let is_over_stages = is_done_with_stages(plan);
            let start = if is_over_stages { 0 } else { bytes };
            bytes = bytes.max(start + size);
            StoreRoom { start, buffer_bytes, count, is_over_stages }
        });

        for (room, ring) in rings.iter_mut().zip(&plan.pipeline.rings) {
            if ring.stage.has_barrier() {
                room.barriers = take(&mut bytes, 2 * room.stages * BARRIER_BYTES);
            }
        }
        let teams = plan.threads.teams;
        let turns =
            take(&mut bytes, if teams > 1 { teams * (BARRIER_BYTES + rings.len() as i64 * WORD_BYTES) } else { 0 });
        Ok(Self { stages: budget.stages, rings, stores, store_buffers, turns, bytes })
    }

    /// Where the scratch memory starts.
    pub(crate) fn scratch(&self) -> i64 {
        aligned(self.bytes)
    }

    /// Where the words of a ping-pong start.
    pub(crate) fn handed_over(&self, teams: i64) -> i64 {
        self.turns + teams * BARRIER_BYTES
    }
}

/// Each tile's stages follow one another. The two `stacked` tiles count as one of twice the size, in the upper one's place.
fn place_tiles(bytes: &mut i64, tiles: &[SharedTile], stages: i64, stacked: Option<[usize; 2]>) -> Vec<TileRoom> {
    let mut rooms = Vec::new();
    for (number, tile) in tiles.iter().enumerate() {
        let pitch = match stacked {
            Some([upper, _]) if number == upper => 2 * tile.bytes(),
            Some([_, lower]) if number == lower => 0,
            _ => tile.bytes(),
        };
        rooms.push(TileRoom { start: take(bytes, stages * pitch), pitch });
    }
    if let Some([upper, lower]) = stacked {
        rooms[lower] = TileRoom { start: rooms[upper].start + tiles[upper].bytes(), ..rooms[upper] };
    }
    rooms
}

/// Adds `size` to the bytes in use, and gives where that part starts.
fn take(bytes: &mut i64, size: i64) -> i64 {
    *bytes += size;
    *bytes - size
}

fn aligned(bytes: i64) -> i64 {
    (bytes as u64).next_multiple_of(SharedTile::ALIGNMENT as u64) as i64
}
