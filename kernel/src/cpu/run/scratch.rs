//! A thread's memory for a call: the values' homes, and what products pack.

use std::cell::RefCell;
use std::thread::LocalKey;

use super::Launch;
use super::kept::{Kept, Shelf};
use super::tile::Tile;
use super::{amx, pack};
use crate::call::Call;
use crate::cpu::plan::Slot;
use crate::cpu::{Buffers, OutOfMemory, Plan, ThreadScratch, make_room};
use crate::simd::raw::CACHE_LINE;

/// Where each part of the memory starts, in bytes. The values' homes come first.
pub(super) struct Regions {
    /// For an A that is not read in place.
    pub(super) a: usize,
    /// For a B that is not kept.
    pub(super) b: usize,
    /// For the blocks of B that are kept, by their [shelf's number](crate::cpu::plan::Product::shelf).
    pub(super) shelves: Vec<Shelf>,
    bytes: usize,
}

impl Regions {
    pub(super) fn new(plan: &Plan, call: &Call<'_>) -> Self {
        let (mut a_bytes, mut b_bytes) = (0, 0);
        for product in plan.products() {
            let shape = plan.slots[product.result].shape;
            a_bytes = a_bytes.max(pack::a_bytes([shape.rows, product.depth]));
            if let Some(inputs) = amx::inputs_of(plan, product) {
                a_bytes = a_bytes.max(amx::a_bytes(inputs, [shape.rows, product.depth]));
            }
            b_bytes = b_bytes.max(pack::b_bytes([product.depth, shape.columns]));
        }
        let a = plan.bytes;
        let b = a.saturating_add(a_bytes.next_multiple_of(CACHE_LINE));
        let (shelves, bytes) = Shelf::all(plan, call, b.saturating_add(b_bytes));
        Self { a, b, shelves, bytes }
    }
}

pub(super) struct Scratch {
    buffers: Buffers,
    /// The start of `buffers`. Every pointer into them is derived from this one.
    pub(super) memory: *mut u8,
    /// Where each value lies now.
    pub(super) tiles: Vec<Tile>,
    pub(super) kept: Kept,
}

impl Default for Scratch {
    fn default() -> Self {
        Self { buffers: Buffers::EMPTY, memory: std::ptr::null_mut(), tiles: Vec::new(), kept: Kept::default() }
    }
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl ThreadScratch for Scratch {
    const OF_THIS_THREAD: &'static LocalKey<RefCell<Self>> = &SCRATCH;
}

impl Scratch {
    /// Makes room for a call, and forgets the one before.
    pub(super) fn reserve(&mut self, launch: &Launch<'_>) -> Result<(), OutOfMemory> {
        let slots = launch.plan.slots.all();
        make_room(&mut self.tiles, slots.len())?;
        self.kept.reserve(&launch.regions.shelves)?;
        self.buffers.reserve::<u8, 1>([launch.regions.bytes])?;
        let [memory] = self.buffers.split::<u8, 1>([launch.regions.bytes]);
        self.memory = memory.as_mut_ptr();
        self.tiles.clear();
        self.tiles.extend(slots.iter().map(|slot| home(self.memory, slot)));
        Ok(())
    }
}

#[inline]
pub(super) fn home(memory: *mut u8, slot: &Slot) -> Tile {
    Tile { start: memory.wrapping_add(slot.home), strides: slot.strides.map(|stride| stride as isize) }
}
