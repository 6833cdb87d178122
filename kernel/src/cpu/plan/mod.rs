//! Turns a program into the steps that a CPU takes for each tile. A plan serves any operands and any instruction set.
//!
//! | Pass | File | Decides |
//! |---|---|---|
//! | 1 | `demand.rs` | Which values need be computed only as far as the outputs' edges |
//! | 2 | `facts.rs`, `schedule.rs` | The order of the steps, and which elementwise operations share a chain |
//! | 3 | `compile.rs`, `pipeline.rs` | Each chain's instructions, and whether it needs an interpreter |
//! | 4 | `lifetimes.rs`, `homes.rs` | Where in scratch memory each value lies, and which are updated in place |
//! | 5 | `forecasts.rs` | Which chains prefetch each load and store |

mod activations;
mod chain;
mod compile;
mod demand;
mod elementwise;
mod facts;
mod forecasts;
mod homes;
mod layer;
mod lifetimes;
mod pipeline;
mod schedule;
mod step;

use std::ops::{Index, IndexMut};

pub(super) use activations::Curve;
pub(super) use chain::{Chain, Code, Function, Instruction, MAX_CHUNK, Prefetch, Reduction, Source};
pub(super) use demand::{Demand, Need};
pub use elementwise::{Elementwise, RowForm};
pub(super) use elementwise::{Interpreted, Way};
pub(super) use layer::{Addend, Layer, Middle};
pub(super) use pipeline::{Form, Pipeline};
pub(super) use step::{Access, Factor, Forecast, Load, Move, Product, Step};

use crate::tile::Verified;
use crate::tile::ir::{Shape, Type, Value};

/// What the CPU does for each tile of a kernel.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(super) slots: Slots,
    /// The first `prologue` steps are the same for every tile, so each thread takes them once.
    pub(super) steps: Vec<Step>,
    pub(super) prologue: usize,
    /// The bytes of all the values' homes.
    pub(super) bytes: usize,
}

/// The program's values, and after them those that the plan adds.
#[derive(Debug)]
pub(super) struct Slots(Vec<Slot>);

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) ty: Type,
    pub(super) shape: Shape,
    pub(super) demand: Demand,
    /// Whether vectors are loaded from it, so that its rows must be consecutive in memory. For a single column, the
    /// column must be.
    pub(super) needs_unit_stride: bool,
    /// Where in scratch memory it lies, in bytes, unless it is read where it lies in an operand or in another value.
    pub(super) home: usize,
    /// In its home, the bytes from one row to the next and from one column to the next. A stride is 0 if its extent is 1.
    pub(super) strides: [usize; 2],
}

impl Plan {
    pub(crate) fn new(program: &Verified) -> Self {
        let demands = demand::of_values(program);
        let definitions = program.definitions.iter().zip(demands);
        let mut slots = Slots(definitions.map(|(each, demand)| Slot::new(each.ty, each.shape, demand)).collect());
        let (mut steps, prologue) = schedule::steps(program, &mut slots);
        compile::chains(&mut steps, &mut slots);
        let lifetimes = lifetimes::Lifetimes::new(&steps, prologue, &slots);
        lifetimes.allow_reads_in_place(program, &mut steps);
        let bytes = homes::assign(&mut steps, &mut slots, &lifetimes);
        forecasts::assign(&mut steps, &mut slots);
        Self { slots, steps, prologue, bytes }
    }

    pub(super) fn products(&self) -> impl Iterator<Item = &Product> {
        self.steps.iter().filter_map(|step| if let Step::Product(product) = step { Some(&**product) } else { None })
    }
}

/// The bytes of an element in a tile. A `Bool` is an `i32` that is 0 or 1.
pub(super) const fn element_bytes(ty: Type) -> usize {
    if matches!(ty, Type::Bool) { size_of::<i32>() } else { ty.bytes() as usize }
}

/// The word whose first bytes in memory are the element with these bits.
pub(super) fn word(bits: u32, ty: Type) -> u32 {
    if cfg!(target_endian = "big") { bits << (8 * (size_of::<u32>() - element_bytes(ty))) } else { bits }
}

impl Slot {
    /// For a tile that is never read or written.
    const HOMELESS: Self = Self {
        ty: Type::U8,
        shape: Shape::SCALAR,
        demand: [Need::All; 2],
        needs_unit_stride: false,
        home: 0,
        strides: [0; 2],
    };

    fn new(ty: Type, shape: Shape, demand: Demand) -> Self {
        use crate::simd::raw::CACHE_LINE;
        let element = element_bytes(ty);
        let row = shape.columns * element;
        let pitch = if row > CACHE_LINE { row.next_multiple_of(CACHE_LINE) } else { row };
        let strides = [if shape.rows > 1 { pitch } else { 0 }, if shape.columns > 1 { element } else { 0 }];
        Self { ty, shape, demand, needs_unit_stride: false, home: 0, strides }
    }

    /// The size of its home.
    fn bytes(&self) -> usize {
        (self.shape.rows * self.strides[0]).max(self.shape.columns * element_bytes(self.ty))
    }
}

impl Slots {
    fn add(&mut self, slot: Slot) -> Value {
        self.0.push(slot);
        Value(self.0.len() as u32 - 1)
    }

    pub(super) fn all(&self) -> &[Slot] {
        &self.0
    }
}

impl Index<Value> for Slots {
    type Output = Slot;

    #[inline]
    fn index(&self, value: Value) -> &Slot {
        &self.0[value.number()]
    }
}

impl IndexMut<Value> for Slots {
    fn index_mut(&mut self, value: Value) -> &mut Slot {
        &mut self.0[value.number()]
    }
}
