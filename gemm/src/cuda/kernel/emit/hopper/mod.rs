//! The Hopper kernel, which is warp-specialised. One *producer* thread fills a ring of stages in shared memory by TMA
//! (`producer.rs`), and *consumer* warpgroups multiply them with `wgmma` and run the epilogue (`consumer.rs`).
//!
//! This file has the set-up that all threads run, before they branch into those two roles.

mod consumer;
mod producer;
mod split_k;

use layout_kernel::cuda::emit::headers::builtin::{block_index, blocks_in_grid, sync_threads, thread_index};
use layout_kernel::cuda::emit::headers::functions::{Ring, await_earlier_kernels, shared_at, uniform};
use layout_kernel::cuda::emit::headers::hopper::{
    barrier_init, barrier_type, claim_registers, cluster_arrive, cluster_wait, fence_barrier_init, release_registers,
    tensor_map_type, tma_prepare,
};
use layout_kernel::cuda::emit::indexing::offset;
use layout_kernel::cuda::emit::{Counter, Expr, LaunchBounds, Signature, Type, Writer};
use layout_kernel::cuda::lower::{MmaInput, Mnk, WARPGROUP};
use layout_types::DynLayout;

use super::Definitions;
use super::argument::{Argument, Tile};
use super::tiles::{TileSearch, k_tiles};
use crate::cuda::kernel::plan::Design;
use crate::cuda::kernel::spec::{Spec, TmaOperand};

/// The registers that each thread has once the producer's warpgroup has given its spare ones to the consumers.
#[derive(Clone, Copy)]
struct Registers {
    producer: i64,
    consumer: i64,
}

impl Registers {
    /// A multiprocessor has 512 registers for each thread of a warpgroup, which it deals out in eights.
    fn of(design: &Design) -> Option<Self> {
        match design.consumers() {
            // A lone consumer starts with all the registers that a thread can have.
            1 => None,
            2 => Some(Self { producer: 40, consumer: 232 }),
            _ => Some(Self { producer: 32, consumer: 160 }),
        }
    }
}

/// The kernel's parameters.
struct Parameters {
    p: Argument,
    /// The tensor maps of A and B.
    maps: [Expr; 2],
    /// That of C, if TMA stores it.
    map_c: Option<Expr>,
}

/// Pointers to arrays of barriers in shared memory.
struct Barriers {
    /// For each stage. It opens when TMA has written the stage.
    full: Expr,
    /// For each stage. It opens when every warp that reads what this block loads there has read it.
    empty: Expr,
    /// For each side of a ping-pong. It opens when the other side has issued its last `wgmma` for a tile.
    turn: Option<Expr>,
}

/// The variables that the producer and the consumers have in common. Each thread has its own copy.
struct Block<'a> {
    definitions: &'a Definitions<'a>,
    design: &'a Design,
    operands: &'a [TmaOperand; 2],
    parameters: Parameters,
    /// Pointers to the stages of A and of B.
    stages: [Expr; 2],
    barriers: Barriers,
    /// The consumers come first, and the producer last.
    warpgroup: Expr,
    /// A consumer's side of the ping-pong, or 0.
    side: Expr,
    k_tiles: Expr,
    /// The stage that this thread is to fill or read next.
    ring: Ring,
    search: TileSearch,
    tile: Tile,
    tile_index: Expr,
    /// Whether there is a tile with that index.
    has_tile: Expr,
}

pub(super) fn kernel(w: &mut Writer, definitions: &Definitions<'_>, operands: &[TmaOperand; 2]) {
    let design = &definitions.spec.variant.design;
    let mut signature = Signature::new("product", Type::Void);
    let parameters = Parameters {
        p: definitions.structs.problem_parameter(&mut signature),
        maps: ["map_a", "map_b"].map(|name| signature.reference(name, &tensor_map_type())),
        map_c: definitions.spec.boxes_of_c().map(|_| signature.reference("map_c", &tensor_map_type())),
    };
    let bounds = LaunchBounds { threads: design.threads(), resident_blocks: 1, cluster_blocks: design.cluster_size() };
    w.kernel(signature, Some(bounds), |w| {
        let block = Block::set_up(w, definitions, operands, parameters);
        let registers = Registers::of(design);
        w.either(
            block.warpgroup.equals(design.consumers()),
            |w| {
                registers.iter().for_each(|registers| w.run(release_registers(registers.producer)));
                w.when((thread_index() % WARPGROUP).differs_from(0), Writer::return_nothing);
                producer::produce(w, &block);
            },
            |w| {
                registers.iter().for_each(|registers| w.run(claim_registers(registers.consumer)));
                consumer::consume(w, &block);
            },
        );
    });
}

/// The blocks of a cluster that load parts of each other's stages, which are those with the same part of K.
fn blocks_sharing_loads(design: &Design) -> i64 {
    design.cluster.m * design.cluster.n
}

/// The rank of the block at a coordinate in the cluster.
fn rank_in_cluster(design: &Design, Mnk { m, n, k }: Mnk<Expr>) -> Expr {
    offset(&DynLayout::make_layout(<[i64; 3]>::from(design.cluster)).expect("a cluster is a shape"), (m, n, k))
}

fn clusters_in_grid(design: &Design) -> Expr {
    blocks_in_grid() / design.cluster_size()
}

impl Barriers {
    fn declare(w: &mut Writer, spec: &Spec) -> Self {
        let design = &spec.variant.design;
        w.comment("A stage's `full` barrier waits for its bytes, and its `empty` barrier for each warp that reads what it loads.");
        let full = w.constant("full", &barrier_type(), shared_at(&Type::U64, spec.shared.barriers));
        let empty = w.constant("empty", &barrier_type(), &full + design.stages);
        let turn = design.is_ping_pong().then(|| {
            w.comment(
                "Ping-pong: each side's `turn` barrier waits for the other side to issue its last `wgmma` for a tile.",
            );
            w.constant("turn", &barrier_type(), &empty + design.stages)
        });
        Self { full, empty, turn }
    }

    /// One thread runs this. Each barrier is told how many arrivals open it.
    fn initialise(&self, w: &mut Writer, design: &Design) {
        w.unrolled("stage", design.stages, |w, stage| {
            w.run(barrier_init(&self.full + &stage, 1));
            w.run(barrier_init(&self.empty + stage, design.mma_warps() * blocks_sharing_loads(design)));
        });
        if let Some(turn) = &self.turn {
            w.unrolled("side", design.ping_pong_sides, |w, side| w.run(barrier_init(turn + side, design.mma_warps())));
        }
        w.run(fence_barrier_init());
    }
}

impl<'a> Block<'a> {
    fn set_up(
        w: &mut Writer,
        definitions: &'a Definitions<'a>,
        operands: &'a [TmaOperand; 2],
        parameters: Parameters,
    ) -> Self {
        let spec = definitions.spec;
        let design = &spec.variant.design;
        let element = Type::from(design.input);
        let stages = MmaInput::BOTH.map(|input| {
            w.constant(
                ["shared_a", "shared_b"][input],
                &element.pointer(),
                shared_at(&element, spec.shared.stages[input]),
            )
        });
        let barriers = Barriers::declare(w, spec);
        w.when(thread_index().equals(design.consumers() * WARPGROUP), |w| {
            parameters.maps.iter().chain(&parameters.map_c).for_each(|map| w.run(tma_prepare(map)));
        });
        w.when(thread_index().equals(0), |w| barriers.initialise(w, design));
        w.run(sync_threads());
        // No block may signal another's barriers before they are initialised. The wait for that comes as late as it can.
        let shares_loads = blocks_sharing_loads(design) > 1;
        w.when(shares_loads, |w| w.run(cluster_arrive()));

        w.blank_line();
        let warpgroup = w.index("warpgroup", uniform(thread_index() / WARPGROUP));
        let side = w.index("side", &warpgroup / (design.mma_threads() / WARPGROUP) % design.ping_pong_sides);
        let k_tiles = w.constant("k_tiles", &Type::U32, k_tiles(&spec.variant, &parameters.p));
        let ring = Ring::declare(w, "ring", design.stages);
        let search = definitions.tile_finder.start(w);
        let tile = Tile::new(w.uninitialised("tile", &definitions.structs.tile));
        let first_index = block_index() / design.cluster_size() + &side * clusters_in_grid(design);
        let tile_index = w.variable("tile_index", &Type::U32, first_index);

        // The first tile is found while earlier kernels end, unless that means reading the ends of groups from memory.
        let find = |w: &mut Writer| w.variable("has_tile", &Type::Bool, search.find(&parameters.p, &tile_index, &tile));
        let found_early = (!spec.variant.formula.grouped).then(|| find(w));
        w.when(shares_loads, |w| w.run(cluster_wait()));
        w.run(await_earlier_kernels());
        let has_tile = found_early.unwrap_or_else(|| find(w));
        Self {
            definitions,
            design,
            operands,
            parameters,
            stages,
            barriers,
            warpgroup,
            side,
            k_tiles,
            ring,
            search,
            tile,
            tile_index,
            has_tile,
        }
    }

    /// Runs `body` for one in every `stride` of this cluster's tiles.
    fn for_each_tile(&self, w: &mut Writer, stride: i64, body: impl FnOnce(&mut Writer)) {
        if !self.design.is_persistent() {
            return w.when(&self.has_tile, body);
        }
        let next_index = self.tile_index.increase(clusters_in_grid(self.design) * stride);
        let find_next = self.has_tile.assign(self.search.find(&self.parameters.p, &self.tile_index, &self.tile));
        w.repeat_while(&self.has_tile, &[next_index, find_next], body);
    }

    /// Runs `body` for each slice of K, and moves on round the ring after each.
    fn for_each_k_tile(&self, w: &mut Writer, body: impl FnOnce(&mut Writer, Expr)) {
        w.for_each(Counter::below("k_tile", &self.k_tiles).unroll(1).after_each(self.ring.advance()), body);
    }
}
