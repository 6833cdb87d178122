//! Every decision about a kernel that comes before its text.
//!
//! | File | Decides |
//! |---|---|
//! | `facts.rs` | What the program alone shows: uses, and which values can be computed anywhere |
//! | `indices.rs` | The same for indices: their alignment, and which can be computed early |
//! | `dependence.rs` | What each value depends on |
//! | `cluster.rs` | The blocks of a cluster, the loads that they share and the loop that they split |
//! | `threads.rs`, `registers.rs` | The warps, their registers, and the rest of the schedule |
//! | `products.rs` | Each product's instruction and tiling, and how it reads its operands |
//! | `staging.rs` | Which loads go straight to shared memory, in which layout, and by which instruction |
//! | `rings.rs` | Which staged loads run ahead, and in which buffers |
//! | `twins.rs` | Which two products share their instructions |
//! | `scales_ahead.rs` | Which loads of scalars start an iteration early |
//! | `inference.rs` | The thread-value layout of every other tile |
//! | `epilogue.rs`, `stores.rs` | What is computed a chunk at a time on its way to a store, and how the chunks reach memory |
//! | `room.rs` | Where all that lies in shared memory |

mod cluster;
mod dependence;
mod epilogue;
mod facts;
mod indices;
mod inference;
mod products;
mod registers;
mod rings;
mod room;
mod scales_ahead;
mod staging;
mod stores;
mod threads;
mod twins;

use std::collections::{BTreeMap, HashMap};

pub(crate) use self::cluster::{Cluster, SplitLoop};
pub(crate) use self::epilogue::Epilogue;
pub(crate) use self::facts::{Facts, is_product_in, untransposed};
pub(crate) use self::products::{Factor, Instruction, ProductPlan, Reading, Source, TensorCores};
pub(crate) use self::rings::{Group, Pipeline, Stage, Timing};
pub(crate) use self::room::{Budget, Room, StoreRoom, TileRoom};
pub(crate) use self::staging::{Fill, StagedLoad};
pub use self::stores::TOO_NARROW_TO_TRANSPOSE;
pub(crate) use self::stores::{ChunkedStore, Exit, Staging};
pub use self::threads::{BAND_ROWS, wave_goes_by_rows};
pub(crate) use self::threads::{Producer, Threads};
pub(crate) use self::twins::Twins;
use super::Hardware;
use super::specialisation::{Form, Specialisation};
use crate::cuda::lower::{Held, WARPGROUP, gcd};
use crate::tile::ir::{Axis, Indices, Line, Op, Place, Program, Shape, Value};
use crate::{Error, Schedule};

/// The most elements of one tile that a thread may hold. It has 255 registers, so many of these would be spilled.
const MAX_VALUES: i64 = 512;

/// The driver keeps this much shared memory for each block.
pub(super) const RESERVED_BYTES: i64 = 1024;

/// What every step of planning starts from.
pub(crate) struct Context<'a> {
    pub(super) program: &'a Program,
    pub(super) specialisation: &'a Specialisation,
    pub(super) schedule: &'a Schedule,
    pub(super) hardware: Hardware,
    pub(super) facts: Facts,
}

pub(crate) struct Plan<'a> {
    pub(super) context: Context<'a>,
    pub(super) threads: Threads,
    pub(super) cluster: Cluster,
    pub(super) split: Option<SplitLoop>,
    pub(super) products: BTreeMap<Value, ProductPlan>,
    pub(super) staged: BTreeMap<Value, StagedLoad>,
    pub(super) pipeline: Pipeline,
    twins: Option<Twins>,
    /// The loads that start an iteration early, each with the product during which it starts.
    pub(super) scales_ahead: BTreeMap<Value, Value>,
    /// The layout of each tile that has one. Scalars, staged loads and tiles that are computed anywhere have none.
    pub(super) layouts: HashMap<Value, Held>,
    /// By the number of the output.
    pub(super) epilogues: BTreeMap<usize, Epilogue>,
}

/// A refusal of a kernel that this GPU cannot run, at a line of its source.
pub(super) fn unsupported(line: Line, problem: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("{}:{}: {problem}", line.file(), line.line()))
}

/// Refuses a layout in which a thread would hold too much.
fn check_values(held: &Held, line: Line) -> Result<(), Error> {
    let (shape, values) = (held.shape(), held.values());
    if values <= MAX_VALUES {
        return Ok(());
    }
    Err(unsupported(
        line,
        format_args!(
            "each thread would hold {values} elements of this tile of {shape}, and can hold {MAX_VALUES}\n\
             help: a GPU needs smaller tiles than a CPU, with extents that are multiples of a power of two"
        ),
    ))
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        program: &'a Program,
        specialisation: &'a Specialisation,
        schedule: &'a Schedule,
        hardware: Hardware,
    ) -> Result<Self, Error> {
        let context = Context { program, specialisation, schedule, hardware, facts: Facts::of(program) };
        let consumers = threads::consumers(&context)?;
        let cores = products::choose_cores(&context, consumers)?;
        let tiles = staging::choose_tiles(&context, &cores)?;
        let wants_producer = threads::wants_producer(&context, consumers, &cores);
        let cluster = Cluster::new(&context, wants_producer)?;
        let staged = staging::choose_fills(&context, tiles, consumers, wants_producer, cluster)?;
        let products = products::plan(&context, cores, &staged)?;
        let threads = Threads::new(&context, consumers, cluster, &products, &staged)?;
        let mut pipeline = Pipeline::new(&context, &products, &staged);
        let split = SplitLoop::find(&context, cluster, consumers, &products, &staged)?;
        let layouts = inference::infer(&context, consumers, &products, &staged)?;
        pipeline.keep_multistage_in_place(program, &layouts);
        let epilogues = epilogue::find_all(&context, &products, &layouts);
        let scales_ahead = scales_ahead::find(&context, &products);
        let twins = None;
        let plan = Self {
            context,
            threads,
            cluster,
            split,
            products,
            staged,
            pipeline,
            twins,
            scales_ahead,
            layouts,
            epilogues,
        };
        Ok(Self { twins: Twins::find(&plan), ..plan })
    }

    /// Whether every product is in a loop that only adds up `wgmma`s.
    pub(super) fn only_sums(&self) -> bool {
        self.products.keys().all(|product| self.pipeline.summed.contains_key(product))
    }

    /// Whether a product's instructions may still run when the next iteration starts. Its loop must only add up products,
    /// none of which uses other registers than its addend's.
    pub(super) fn may_overlap(&self, value: Value) -> bool {
        let needs_no_wait = |product: &Value| {
            let addend = self.context.program[*product].op.operands().pop().expect("a summed product has an addend");
            !self.products[product].has_own_registers() && self.layouts.get(&addend) == self.layouts.get(product)
        };
        self.pipeline.summed.get(&value).is_some_and(|all| all.iter().all(needs_no_wait))
    }

    pub(super) fn has_wgmma(&self) -> bool {
        self.products.values().any(ProductPlan::is_wgmma)
    }

    pub(super) fn has_outer_products(&self) -> bool {
        let mut cores = self.products.values().filter_map(|product| product.cores.as_ref());
        cores.any(|cores| cores.instruction == Instruction::OuterProduct)
    }

    /// Whether the warps of a tile cannot wait for each other, because they are one of two teams or some have exited.
    pub(super) fn keeps_warps_apart(&self) -> bool {
        self.threads.teams > 1 || self.split.is_some()
    }

    /// Whether the blocks of a cluster load parts of each other's stages.
    pub(super) fn has_multicast(&self) -> bool {
        self.pipeline.rings.iter().any(|ring| ring.stage.is_multicast)
    }

    /// The registers in which a thread can keep results, to store them while it multiplies the next tile. Without
    /// ping-pong, the tensor cores would otherwise stand still while the warps wait for their buffers to empty.
    pub(super) fn registers_for_deferring(&self, epilogue: &Epilogue) -> i64 {
        /// The deferred store's own indices.
        const KEPT_BACK: i64 = 8;
        let would_wait = self.threads.is_persistent
            && self.threads.teams == 1
            && self.threads.consumers == 2 * WARPGROUP
            && self.context.facts.stores.len() == 1
            && self.context.facts.is_at_top(epilogue.store.value);
        let only_sums = self.only_sums() && self.products.values().all(|plan| !plan.has_own_registers());
        let is_short =
            epilogue.fused_loads(&self.context).next().is_none() && !stores::is_long(&self.context, epilogue);
        if would_wait && only_sums && is_short { (self.threads.spare_registers() - KEPT_BACK).max(0) } else { 0 }
    }

    /// How many chunks ahead of their use an epilogue's loads of whole tiles run. It must have such a load. Each chunk
    /// would otherwise wait for memory in turn.
    pub(super) fn chunks_ahead(&self, epilogue: &Epilogue, store: &ChunkedStore) -> i64 {
        /// The addresses and masks of the loads, and a chunk's results.
        const KEPT_BACK: i64 = 8;
        const REGISTER_BYTES: i64 = 4;
        const REGISTERS_OF_ADDRESS: i64 = 2;
        if !self.has_wgmma() || !self.only_sums() || stores::is_long(&self.context, epilogue) {
            return 0;
        }
        let chunks = &store.chunks;
        let mut spare = self.threads.spare_registers() - KEPT_BACK;
        let mut per_value = 0;
        for definition in epilogue.fused.iter().map(|&value| &self.context.program[value]) {
            let (Op::Load { place, .. }, 2..) = (&definition.op, definition.shape.rows) else { continue };
            per_value += (definition.ty.bytes() / REGISTER_BYTES).max(1);
            if self.context.form(place).has_consecutive_columns() {
                continue;
            }
            // Each column has an offset of its own, which the CUDA compiler keeps for the chunks below.
            if chunks.count() > chunks.across {
                spare -= epilogue.accumulators.per_thread().n;
            }
            // It also keeps the address of each load that a store will use again.
            if place.parameter == epilogue.store.place.parameter && store.staging.is_none() {
                per_value += REGISTERS_OF_ADDRESS;
            }
        }
        (spare / (per_value * chunks.values()) - 1).clamp(0, chunks.count() - 1)
    }

    /// The twins, unless the rings have only one stage, with which each product waits for its own instructions.
    pub(super) fn twins_with(&self, stages: i64) -> Option<&Twins> {
        self.twins.as_ref().filter(|_| stages > 1)
    }

    /// The shared memory that a block can have.
    pub(super) fn shared_limit(&self) -> i64 {
        (self.context.hardware.shared_bytes + RESERVED_BYTES) / self.threads.resident_blocks.unwrap_or(1)
            - RESERVED_BYTES
    }
}

impl Context<'_> {
    /// Whether the program has 4-bit weights.
    pub(crate) fn dequantises(&self) -> bool {
        self.facts.defined.iter().any(|&value| matches!(self.program[value].op, Op::Dequantise { .. }))
    }

    /// Whether all of a value's bits are 0.
    pub(super) fn is_zero(&self, value: Value) -> bool {
        match self.program[value].op {
            Op::Broadcast(operand) => self.is_zero(operand),
            ref op => *op == Op::Constant(0),
        }
    }

    pub(super) fn form(&self, place: &Place) -> &Form {
        self.specialisation.form(place.parameter)
    }

    /// The most elements that are consecutive and aligned at this place, of an operand whose own vectors have `vector`.
    pub(super) fn width(&self, place: &Place, vector: i64) -> i64 {
        let axis = self.form(place).fastest;
        let Indices::Range { first, window: None } = place.along(axis) else { return 1 };
        let gathers_along_axis = place.operands().iter().any(|&index| self.program[index].shape.along(axis) > 1);
        // The rows of an output count from the start of their group, and a group may start and end on any row.
        let is_in_group = self.program.group_ends.is_some() && self.program.parameters[place.parameter].is_output();
        let has_no_vectors = gathers_along_axis || is_in_group && axis == Axis::Rows;
        if has_no_vectors { 1 } else { gcd(vector, self.facts.indices.multiple(first)) }
    }

    /// The most elements along the operand's fastest axis that one load or store at this place can move.
    pub(super) fn vector(&self, place: &Place) -> i64 {
        self.width(place, self.form(place).vector)
    }

    /// The layout in which `threads` threads best load or store a tile at this place.
    pub(super) fn coalesced(&self, place: &Place, shape: Shape, threads: i64) -> Held {
        Held::coalesced(shape, self.form(place).fastest, self.vector(place), threads)
    }
}
