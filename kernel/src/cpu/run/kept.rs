//! The packed blocks of B that a thread keeps from one tile to the next.
//!
//! The tiles in one column of a product's grid go through the same blocks of B in the same order. So the block that a
//! tile reaches nth is kept in the nth place of a shelf, with a key that says what it is.

use super::access::Corner;
use super::pack;
use super::tile::Extents;
use crate::call::Call;
use crate::cpu::plan::Factor;
use crate::cpu::{OutOfMemory, Plan, make_room};
use crate::tile::ir::{Axis, BATCH, ROWS};

/// What all the shelves of a thread may take. Blocks that do not fit are packed each time.
const BUDGET: usize = 8 << 20;

/// The places for the blocks of one operand. Products share it if their blocks have one shape, as those of attention's
/// masked and unmasked loops do.
pub(super) struct Shelf {
    /// In bytes of scratch memory.
    start: usize,
    block_bytes: usize,
    /// The number of its first key.
    first_key: usize,
    places: usize,
}

/// All that a packed block depends on, within one call.
#[derive(Clone, PartialEq)]
pub(super) struct Key {
    pub(super) corner: Corner,
    pub(super) extents: Extents,
    pub(super) is_for_amx: bool,
}

#[derive(Default)]
pub(super) struct Kept {
    keys: Vec<Option<Key>>,
    /// For each shelf, how many blocks the present tile has reached.
    reached: Vec<usize>,
}

impl Shelf {
    /// The shelves, which start at `start`, and where they end.
    pub(super) fn all(plan: &Plan, call: &Call<'_>, mut start: usize) -> (Vec<Self>, usize) {
        let mut first_users = Vec::new();
        for product in plan.products() {
            if product.shelf == Some(first_users.len()) {
                first_users.push(product);
            }
        }
        let share = BUDGET.checked_div(first_users.len()).filter(|_| call.grid()[ROWS] > 1).unwrap_or(0);
        let mut first_key = 0;
        let shelves = first_users.into_iter().map(|product| {
            let Factor::Loaded { load, .. } = &product.b else { unreachable!("only a load is kept") };
            let extents = call.operand(load.access.place.parameter).extents();
            let shape = plan.slots[load.access.value].shape;
            let [down, across] = Axis::BOTH.map(|axis| (extents[axis as usize] as usize).div_ceil(shape.along(axis)));
            let block_bytes = pack::b_bytes([product.depth, plan.slots[product.result].shape.columns]);
            // A tile goes along one mode of B.
            let blocks = down.max(across).max(extents[BATCH] as usize);
            let shelf = Self { start, block_bytes, first_key, places: blocks.min(share / block_bytes) };
            start = start.saturating_add(shelf.places * block_bytes);
            first_key += shelf.places;
            shelf
        });
        (shelves.collect(), start)
    }
}

/// Where a block belongs, in bytes of scratch memory.
pub(super) struct Place {
    pub(super) offset: usize,
    pub(super) is_packed: bool,
}

impl Kept {
    pub(super) fn reserve(&mut self, shelves: &[Shelf]) -> Result<(), OutOfMemory> {
        let keys = shelves.iter().map(|shelf| shelf.places).sum();
        make_room(&mut self.keys, keys)?;
        make_room(&mut self.reached, shelves.len())?;
        self.keys.clear();
        self.keys.resize(keys, None);
        self.reached.resize(shelves.len(), 0);
        Ok(())
    }

    pub(super) fn start_tile(&mut self) {
        self.reached.iter_mut().for_each(|reached| *reached = 0);
    }

    /// The next place on a shelf, if there is one. Unless the block is packed there, the caller must pack it.
    pub(super) fn next_place(&mut self, shelves: &[Shelf], number: usize, key: Key) -> Option<Place> {
        let (shelf, place) = (&shelves[number], self.reached[number]);
        (place < shelf.places).then(|| {
            self.reached[number] += 1;
            let known = &mut self.keys[shelf.first_key + place];
            let is_packed = known.as_ref() == Some(&key);
            *known = Some(key);
            Place { offset: shelf.start + place * shelf.block_bytes, is_packed }
        })
    }
}
