//! A product of `bf16` or of bytes on AMX. Both factors are copied into whole tiles, which are filled up with zeros.

use layout_types::prelude::*;

use super::copy::copy;
use super::tile::{Extents, Tile, elements_mut};
use crate::cpu::Plan;
use crate::cpu::plan::Product;
use crate::simd::Present;
use crate::simd::raw::Vectors;
use crate::simd::raw::amx::{
    Amx, Configuration, ForUnit, Grid, Inputs, QUAD_SIDE, SLAB_BYTES, TILE_ROWS, TILE_WORDS, TileQuad, WORD_BYTES,
};
use crate::tile::ir::Type;

/// The routines of the hardware or of its model.
#[derive(Debug)]
pub(crate) struct Routines {
    configure: unsafe fn() -> Configuration,
    pack_b: unsafe fn(Grid, Tile, Extents, Inputs),
    multiply: unsafe fn(Present, &Block),
}

/// `c = a * b + addend`.
pub(super) struct Block {
    pub(super) inputs: Inputs,
    /// From [`pack_a`] and [`Routines::pack_b`].
    pub(super) a: Grid,
    pub(super) b: Grid,
    /// This and the addend have consecutive rows.
    pub(super) c: Tile,
    /// It is `c`, or lies apart from it.
    pub(super) addend: Option<Tile>,
    pub(super) extents: Extents,
    pub(super) depth: usize,
}

/// The factors' types, if AMX has them and the product's shape fills its tiles.
pub(super) fn inputs_of(plan: &Plan, product: &Product) -> Option<Inputs> {
    let result = &plan.slots[product.result];
    let [a, b] = [&product.a, &product.b].map(|factor| plan.slots[factor.value()].ty);
    let inputs = match (a, b, result.ty) {
        (Type::Bf16, Type::Bf16, Type::F32) => Inputs::Bf16,
        (Type::I8 | Type::U8, Type::I8 | Type::U8, Type::I32) => {
            Inputs::Bytes { a_is_signed: a == Type::I8, b_is_signed: b == Type::I8 }
        }
        _ => return None,
    };
    (result.shape.rows >= TILE_ROWS && result.shape.columns >= TILE_WORDS && product.depth >= TILE_WORDS)
        .then_some(inputs)
}

fn element_bytes(inputs: Inputs) -> usize {
    if inputs == Inputs::Bf16 { 2 } else { 1 }
}

fn slabs(inputs: Inputs, depth: usize) -> usize {
    (depth * element_bytes(inputs)).div_ceil(SLAB_BYTES)
}

/// (row, byte) of a packed A. An odd number of cache lines in a row spreads the rows over the cache's sets.
fn layout_of_a(inputs: Inputs, [rows, depth]: Extents) -> Layout!((?, ?):(?, 1)) {
    let pitch = (slabs(inputs, depth) | 1) * SLAB_BYTES;
    layout!(({rows.next_multiple_of(TILE_ROWS)}, {pitch}):({pitch}, 1))
}

pub(super) fn a_bytes(inputs: Inputs, extents: Extents) -> usize {
    layout_of_a(inputs, extents).size()
}

/// The tiles of a packed B at `start`. For a product that [has inputs](inputs_of), they take no more memory than
/// [its floats](super::pack::b_bytes) would.
pub(super) fn tiles_of_b(inputs: Inputs, start: *mut u8, [depth, columns]: Extents) -> Grid {
    Grid::of_compact_tiles(start, slabs(inputs, depth) * TILE_ROWS, columns)
}

/// # Safety
///
/// `a` must have its elements for all of `extents`, and `room` must have [`a_bytes`] apart from it.
pub(super) unsafe fn pack_a(
    isa: Present,
    inputs: Inputs,
    a: Tile,
    extents @ [rows, depth]: Extents,
    room: *mut u8,
) -> Grid {
    let pitch = layout_of_a(inputs, extents).at((1, 0));
    let packed = Tile { start: room, strides: [pitch as isize, element_bytes(inputs) as isize] };
    let words = slabs(inputs, depth) * TILE_WORDS;
    let zeros = words * WORD_BYTES - depth * element_bytes(inputs);
    // SAFETY: the caller's promise.
    unsafe {
        copy(isa, packed, a, extents, element_bytes(inputs));
        (0..rows).filter(|_| zeros > 0).for_each(|row| elements_mut(packed.at([row, depth]), zeros).fill(0_u8));
    }
    Grid::of_rows(room, rows, words, pitch)
}

impl ForUnit for Routines {
    fn of<Unit: Amx>(_proof: Unit) -> &'static Self {
        &const {
            Self {
                // SAFETY: the type's promise.
                configure: || Configuration::new(unsafe { Unit::assumed() }),
                pack_b: pack_b::<Unit::Simd>,
                multiply: multiply::<Unit>,
            }
        }
    }
}

impl Routines {
    pub(super) fn configure(&self) -> Configuration {
        // SAFETY: the type's promise.
        unsafe { (self.configure)() }
    }

    /// # Safety
    ///
    /// `b` must have its elements for all of `extents`. `to` are their [tiles](tiles_of_b), which lie apart from it.
    pub(super) unsafe fn pack_b(&self, to: Grid, b: Tile, extents: Extents, inputs: Inputs) {
        // SAFETY: the caller's promise, and the type's.
        unsafe { (self.pack_b)(to, b, extents, inputs) }
    }

    /// # Safety
    ///
    /// This thread's tiles must be [configured](Self::configure), and the block's matrices must have all of its extents.
    pub(super) unsafe fn multiply(&self, isa: Present, block: &Block) {
        // SAFETY: the caller's promise, and the type's.
        unsafe { (self.multiply)(isa, block) }
    }
}

/// [`Routines::pack_b`], with the vectors `S`.
unsafe fn pack_b<S: Vectors<i32>>(to: Grid, b: Tile, extents: Extents, inputs: Inputs) {
    // SAFETY: the caller's promise.
    unsafe {
        let simd = S::assumed();
        simd.enable(
            #[inline(always)]
            || match inputs {
                Inputs::Bf16 => pack_elements::<S, u16>(simd, to, b, extents),
                Inputs::Bytes { .. } => pack_elements::<S, u8>(simd, to, b, extents),
            },
        );
    }
}

/// A whole tile of a B that lies along K is a transpose of words. Any other tile's words are joined from their elements.
#[inline(always)]
unsafe fn pack_elements<S: Vectors<i32>, E: Copy + Into<u32>>(simd: S, to: Grid, b: Tile, [depth, columns]: Extents) {
    let unit = size_of::<E>() as isize;
    let word_len = WORD_BYTES / size_of::<E>();
    let slab_len = TILE_ROWS * word_len;
    let shift = |part: usize| part * 8 * size_of::<E>();
    for slab in 0..depth.div_ceil(slab_len) {
        for across in 0..columns.div_ceil(TILE_WORDS) {
            let tile = to.tile(slab, across);
            let corner = [slab * slab_len, across * TILE_WORDS];
            let from = b.from(corner);
            let inside = [depth - corner[0], columns - corner[1]];
            let is_whole = inside[0] >= slab_len && inside[1] >= TILE_WORDS;
            // SAFETY: the caller's promise. Only a whole tile is read without asking what is inside.
            unsafe {
                if is_whole && from.strides[0] == unit {
                    let transposed = Grid::of_rows(from.start, TILE_ROWS, TILE_WORDS, from.strides[1] as i64);
                    transposed.tile(0, 0).transpose_to(simd, tile);
                    continue;
                }
                for step in 0..TILE_ROWS {
                    let words = elements_mut::<u32>(tile.row(step), TILE_WORDS);
                    let mut row = [0; TILE_WORDS];
                    for (part, k) in (step * word_len..).take(word_len).enumerate() {
                        if is_whole && from.strides[1] == unit {
                            let line = from.at([k, 0]).cast::<[E; TILE_WORDS]>().read();
                            row.iter_mut().zip(line).for_each(|(word, element)| *word |= element.into() << shift(part));
                        } else if k < inside[0] {
                            for (column, word) in row.iter_mut().enumerate().take(inside[1]) {
                                *word |= from.at([k, column]).cast::<E>().read().into() << shift(part);
                            }
                        }
                    }
                    words.copy_from_slice(&row);
                }
            }
        }
    }
}

/// [`Routines::multiply`]. Each quad of C goes through all of K.
unsafe fn multiply<Unit: Amx>(isa: Present, block: &Block) {
    let Block { inputs, a, b, c, addend, extents: [rows, columns], depth } = *block;
    let mut spare = [[0_u32; QUAD_SIDE]; QUAD_SIDE];
    let spare =
        Tile { start: spare.as_mut_ptr().cast(), strides: [size_of_val(&spare[0]) as isize, WORD_BYTES as isize] };
    let tiles = |sums: Tile| Grid::of_rows(sums.start, QUAD_SIDE, QUAD_SIDE, sums.strides[0] as i64);
    for top in (0..rows).step_by(QUAD_SIDE) {
        for left in (0..columns).step_by(QUAD_SIDE) {
            let extents = [rows - top, columns - left].map(|rest| rest.min(QUAD_SIDE));
            let is_ragged = extents.iter().any(|extent| !extent.is_multiple_of(TILE_ROWS));
            let (a, b) = (a.starting_at(top / TILE_ROWS, 0), b.starting_at(0, left / TILE_WORDS));
            let c = c.from([top, left]);
            // SAFETY: the caller's promise. The factors have whole tiles, and ragged sums pass through the spare quad.
            unsafe {
                let quad = TileQuad::new(Unit::assumed(), extents[0], extents[1]);
                match addend.map(|addend| addend.from([top, left])) {
                    None => quad.clear(),
                    Some(addend) if is_ragged => {
                        copy(isa, spare, addend, extents, WORD_BYTES);
                        quad.load(tiles(spare));
                    }
                    Some(addend) => quad.load(tiles(addend)),
                }
                for slab in 0..slabs(inputs, depth) {
                    quad.multiply(inputs, a.starting_at(0, slab), b.starting_at(slab, 0));
                }
                quad.store(tiles(if is_ragged { spare } else { c }));
                if is_ragged {
                    copy(isa, c, spare, extents, WORD_BYTES);
                }
            }
        }
    }
}
