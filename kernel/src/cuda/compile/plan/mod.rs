//! Every decision about a kernel that comes before its text.
//!
//! | File | Decides |
//! |---|---|
//! | `facts.rs` | What the program alone shows: uses, and which values can be computed anywhere |
//! | `indices.rs` | The same for indices: their alignment, and which can be computed early |
//! | `threads.rs`, `registers.rs` | The warps, their registers, and the rest of the schedule |
//! | `products.rs` | Each product's instruction and tiling, and how it reads its operands |
//! | `staging.rs` | Which loads go straight to shared memory, in which layout, and by which instruction |
//! | `rings.rs` | Which staged loads run ahead, and in which buffers |
//! | `inference.rs` | The thread-value layout of every other tile |
//! | `stores.rs` | Which stores go through TMA |
//! | `room.rs` | Where all that lies in shared memory |

mod facts;
mod indices;
mod inference;
mod products;
mod registers;
mod rings;
mod room;
mod staging;
mod stores;
mod threads;

use std::collections::{BTreeMap, HashMap};

pub(crate) use self::facts::{Facts, is_product_in, untransposed};
pub(crate) use self::products::{Factor, ProductPlan, Reading, Source, TensorCores};
pub(crate) use self::rings::{Group, Pipeline, Stage, Timing};
pub(crate) use self::room::{Room, StoreRoom};
pub(crate) use self::staging::{Fill, StagedLoad};
pub(crate) use self::stores::TmaStore;
pub(crate) use self::threads::{Producer, Threads};
use super::Hardware;
use super::specialisation::{Form, Specialisation};
use crate::cuda::lower::{Held, gcd};
use crate::tile::ir::{Indices, Line, Place, Program, Shape, Value};
use crate::{Error, Schedule};

/// The most elements of one tile that a thread may hold. It has 255 registers, so many of these would be spilled.
const MAX_VALUES: i64 = 512;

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
    pub(super) products: BTreeMap<Value, ProductPlan>,
    pub(super) staged: BTreeMap<Value, StagedLoad>,
    pub(super) pipeline: Pipeline,
    /// The layout of each tile that has one. Scalars, staged loads and tiles that are computed anywhere have none.
    pub(super) layouts: HashMap<Value, Held>,
    /// By the number of the output.
    pub(super) tma_stores: BTreeMap<usize, TmaStore>,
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
        let staged = staging::choose_fills(&context, tiles, consumers, wants_producer)?;
        let products = products::plan(&context, cores, &staged)?;
        let threads = Threads::new(&context, consumers, &products, &staged)?;
        let pipeline = Pipeline::new(&context, &products, &staged);
        let layouts = inference::infer(&context, consumers, &products, &staged)?;
        let tma_stores = stores::choose(&context, &products, &layouts)?;
        Ok(Self { context, threads, products, staged, pipeline, layouts, tma_stores })
    }

    pub(super) fn has_wgmma(&self) -> bool {
        self.products.values().any(|product| product.cores.as_ref().is_some_and(|cores| cores.is_wgmma))
    }

    /// The shared memory that a block can have.
    pub(super) fn shared_limit(&self) -> i64 {
        /// The driver keeps this much for each block.
        const RESERVED_BYTES: i64 = 1024;
        (self.context.hardware.shared_bytes + RESERVED_BYTES) / self.threads.resident_blocks.unwrap_or(1)
            - RESERVED_BYTES
    }
}

impl Context<'_> {
    pub(super) fn form(&self, place: &Place) -> &Form {
        self.specialisation.form(place.parameter)
    }

    /// The most elements that are consecutive and aligned at this place, of an operand whose own vectors have `vector`.
    pub(super) fn width(&self, place: &Place, vector: i64) -> i64 {
        let axis = self.form(place).fastest;
        let Indices::Range { first, window: None } = place.along(axis) else { return 1 };
        let gathers_along_axis = place.operands().iter().any(|&index| self.program[index].shape.along(axis) > 1);
        if gathers_along_axis { 1 } else { gcd(vector, self.facts.indices.multiple(first)) }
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
