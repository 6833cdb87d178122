//! A product's step: finds its operands, packs them, and hands blocks of K to the microkernel.

use super::frame::Frame;
use super::kept::Key;
use super::microkernel::{self, Block};
use super::pack::{self, Panels};
use super::tile::{Extents, Tile, transposed};
use crate::cpu::plan::{Factor, Product};
use crate::tile::ir::Type;

/// The most of K that is summed in registers. A strip of A then stays in L1.
///
/// So many products of bytes also sum to less than 2^24, so floats hold their sums exactly. Multiplying floats is faster
/// than multiplying `i32`s.
const MAX_DEPTH: usize = 256;

fn oriented(extents: Extents, is_transposed: bool) -> Extents {
    if is_transposed { transposed(extents) } else { extents }
}

impl Frame<'_> {
    pub(super) unsafe fn multiply(&mut self, product: &Product) {
        let isa = self.launch.isa;
        let ty = self.slot(product.a.value()).ty;
        let [rows, columns] = self.extents(product.result);
        // SAFETY: the demands of A, B and the addend cover these extents. `Regions` has room for the packed operands, and
        // the result's home is the addend's or lies apart from all operands.
        unsafe {
            let depth = self.depth(product, [rows, columns]);
            let a = self.factor(&product.a, [rows, depth]);
            let a = pack::pack_a(isa, ty, a, [rows, depth], self.scratch.memory.add(self.launch.regions.a));
            let b = self.packed_b(product, [depth, columns]);
            let c = self.tile(product.result);
            let mut addend = product.addend.map(|addend| self.tile(addend));
            let block_depth = depth.div_ceil(depth.div_ceil(MAX_DEPTH));
            for first_step in (0..depth).step_by(block_depth) {
                let steps = block_depth.min(depth - first_step);
                let is_integer = ty.wide() == Type::I32;
                microkernel::multiply(isa, &Block { a, b, c, addend, rows, first_step, steps, is_integer });
                addend = Some(c);
            }
        }
    }

    /// K, without its end if both operands are padded with zeros there. It is at least 1.
    unsafe fn depth(&self, product: &Product, [rows, columns]: Extents) -> usize {
        let up_to_padding = |factor: &Factor, extents: Extents, axis: usize| match *factor {
            Factor::Loaded { ref load, is_transposed } if load.padding == 0 => {
                // SAFETY: a loaded factor is no gather.
                let corner = unsafe { self.corner(&load.access.place, [0, 0], oriented(extents, is_transposed)) };
                corner.inside[axis ^ usize::from(is_transposed)].end
            }
            _ => product.depth,
        };
        let of_a = up_to_padding(&product.a, [rows, product.depth], 1);
        if of_a == product.depth {
            of_a
        } else {
            of_a.max(up_to_padding(&product.b, [product.depth, columns], 0)).max(1)
        }
    }

    unsafe fn factor(&self, factor: &Factor, extents: Extents) -> Tile {
        match *factor {
            Factor::Held(value) => self.tile(value),
            Factor::Loaded { ref load, is_transposed } => {
                // SAFETY: the extents lie within the load's shape.
                let tile = unsafe { self.fetch(load, oriented(extents, is_transposed)) };
                if is_transposed { tile.transposed() } else { tile }
            }
        }
    }

    unsafe fn packed_b(&mut self, product: &Product, extents: Extents) -> Panels {
        let (isa, regions) = (self.launch.isa, &self.launch.regions);
        let place = match (&product.b, product.keeps) {
            (&Factor::Loaded { ref load, is_transposed }, Some(shelf)) => {
                // SAFETY: a loaded factor is no gather.
                let corner = unsafe { self.corner(&load.access.place, [0, 0], oriented(extents, is_transposed)) };
                self.scratch.kept.next_place(&regions.shelves, shelf, Key { corner, extents })
            }
            _ => None,
        };
        let offset = place.as_ref().map_or(regions.b, |place| place.offset);
        let panels = microkernel::panels(isa, self.scratch.memory.wrapping_add(offset), extents);
        if !place.is_some_and(|place| place.is_packed) {
            // SAFETY: the caller's promise, and either place has room for the product's largest B.
            unsafe { panels.pack(isa, self.slot(product.b.value()).ty, self.factor(&product.b, extents)) };
        }
        panels
    }
}
