//! A product's step: finds its operands, leaves out their padding, and chooses the routine that multiplies them.

use super::amx;
use super::copy::copy;
use super::dots::Dots;
use super::frame::Frame;
use super::kept::{Key, Place};
use super::microkernel::{self, Block};
use super::pack::{self, Panels};
use super::tile::{Extents, Tile, elements, transposed};
use crate::cpu::plan::{Factor, Product};
use crate::simd::raw::amx::Inputs;
use crate::simd::{Present, dispatch};
use crate::tile::ir::Type;

/// The most of K that the microkernel sums in registers. A strip of A then stays in L1.
///
/// So many products of bytes also sum to less than 2^24, so floats hold their sums exactly. Multiplying floats is faster
/// than multiplying `i32`s.
const MAX_DEPTH: usize = 256;
/// With no more rows than this, packing B would take about as long as multiplying it.
const FEW_ROWS: usize = 8;

fn oriented(extents: Extents, is_transposed: bool) -> Extents {
    if is_transposed { transposed(extents) } else { extents }
}

impl Frame<'_> {
    pub(super) unsafe fn multiply(&mut self, product: &Product) {
        let isa = self.launch.isa;
        let [rows, columns] = self.extents(product.result);
        // SAFETY: the demands of A, B and the addend cover these extents. `Regions` has room for the packed operands, and
        // the result's home is the addend's or lies apart from all operands.
        unsafe {
            if let Some(routines) = self.launch.amx.filter(|_| rows > FEW_ROWS)
                && let Some(inputs) = amx::inputs_of(self.launch.plan, product)
            {
                return self.multiply_on_amx(routines, inputs, product, [rows, columns]);
            }
            let [_, a_depth] = self.before_zeros(&product.a, [rows, product.depth]);
            let [b_depth, b_columns] = self.before_zeros(&product.b, [product.depth, columns]);
            let a_extents = [rows, a_depth.max(b_depth)];
            let room = self.scratch.memory.add(self.launch.regions.a);
            let a =
                pack::pack_a(isa, self.slot(product.a.value()).ty, self.factor(&product.a, a_extents), a_extents, room);

            // B's zeros add nothing, unless they meet an infinity or a NaN.
            let first_to_meet = if b_columns < columns { 0 } else { b_depth };
            let met = [rows, a_extents[1] - first_to_meet];
            if met[1] > 0 && !is_finite(isa, a.from([0, first_to_meet]), met) {
                return self.multiply_by_b(product, a, rows, [a_extents[1], columns]);
            }
            self.multiply_by_b(product, a, rows, [b_depth, b_columns]);
            let addend = product.addend.map_or(Tile::repeating(&0_u32), |addend| self.tile(addend));
            let rest = [0, b_columns];
            copy(
                isa,
                self.tile(product.result).from(rest),
                addend.from(rest),
                [rows, columns - b_columns],
                size_of::<u32>(),
            );
        }
    }

    /// The tiles are so fast that padding is multiplied too.
    unsafe fn multiply_on_amx(
        &mut self,
        routines: &amx::Routines,
        inputs: Inputs,
        product: &Product,
        extents: Extents,
    ) {
        let isa = self.launch.isa;
        let [rows, columns] = extents;
        let depth = product.depth;
        // SAFETY: the caller's promise, and the job has configured the tiles.
        unsafe {
            let room = self.scratch.memory.add(self.launch.regions.a);
            let a = amx::pack_a(isa, inputs, self.factor(&product.a, [rows, depth]), [rows, depth], room);
            let place = self.place_of_b(product, [depth, columns], true);
            let b = amx::tiles_of_b(inputs, self.scratch.memory.add(place.offset), [depth, columns]);
            if !place.is_packed {
                routines.pack_b(b, self.factor(&product.b, [depth, columns]), [depth, columns], inputs);
            }
            let addend = product.addend.map(|addend| self.tile(addend));
            routines.multiply(isa, &amx::Block { inputs, a, b, c: self.tile(product.result), addend, extents, depth });
        }
    }

    /// Computes as many columns of the result as `b_extents` has. `a` is of `f32`, with consecutive rows.
    unsafe fn multiply_by_b(&mut self, product: &Product, a: Tile, rows: usize, b_extents: Extents) {
        let isa = self.launch.isa;
        let [depth, columns] = b_extents;
        let b_type = self.slot(product.b.value()).ty;
        let c = self.tile(product.result);
        let mut addend = product.addend.map(|addend| self.tile(addend));
        // SAFETY: the caller's promise.
        unsafe {
            let b = if rows > FEW_ROWS {
                self.packed_b(product, b_extents)
            } else {
                let b = self.factor(&product.b, b_extents);
                let dots = Dots { a, b, b_type, c, addend, rows, columns, depth };
                if dots.is_suitable() {
                    return dots.multiply(isa);
                }
                let panels = microkernel::panels(isa, self.scratch.memory.add(self.launch.regions.b), b_extents);
                panels.in_place(b_type, b).unwrap_or_else(|| {
                    panels.pack(isa, b_type, b);
                    panels
                })
            };
            let is_integer = self.slot(product.result).ty == Type::I32;
            let block_depth = depth.div_ceil(depth.div_ceil(MAX_DEPTH));
            for first_step in (0..depth).step_by(block_depth) {
                let steps = block_depth.min(depth - first_step);
                microkernel::multiply(isa, &Block { a, b, c, addend, rows, first_step, steps, is_integer });
                addend = Some(c);
            }
        }
    }

    /// The extents of a factor, without the last rows and columns if they are padding of zeros. Each is at least 1.
    unsafe fn before_zeros(&self, factor: &Factor, extents: Extents) -> Extents {
        match *factor {
            Factor::Loaded { ref load, is_transposed } if load.padding == 0 => {
                // SAFETY: a loaded factor is no gather.
                let corner = unsafe { self.corner(&load.access.place, [0, 0], oriented(extents, is_transposed)) };
                oriented(corner.inside.map(|inside| inside.end.max(1)), is_transposed)
            }
            _ => extents,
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
        let isa = self.launch.isa;
        // SAFETY: the caller's promise, and any place has room for the product's largest B.
        unsafe {
            let place = self.place_of_b(product, extents, false);
            let panels = microkernel::panels(isa, self.scratch.memory.wrapping_add(place.offset), extents);
            if !place.is_packed {
                panels.pack(isa, self.slot(product.b.value()).ty, self.factor(&product.b, extents));
            }
            panels
        }
    }

    /// Where the packed B belongs: on its shelf if there is room, and otherwise in the region that all products share.
    unsafe fn place_of_b(&mut self, product: &Product, extents: Extents, is_for_amx: bool) -> Place {
        let regions = &self.launch.regions;
        let kept = match (&product.b, product.shelf) {
            (&Factor::Loaded { ref load, is_transposed }, Some(shelf)) => {
                // SAFETY: a loaded factor is no gather.
                let corner = unsafe { self.corner(&load.access.place, [0, 0], oriented(extents, is_transposed)) };
                self.scratch.kept.next_place(&regions.shelves, shelf, Key { corner, extents, is_for_amx })
            }
            _ => None,
        };
        kept.unwrap_or(Place { offset: regions.b, is_packed: false })
    }
}

/// # Safety
///
/// The tile must have consecutive rows of `f32`, for all of the extents.
unsafe fn is_finite(isa: Present, tile: Tile, [rows, columns]: Extents) -> bool {
    dispatch!(isa, |simd| {
        let mut all = simd.first_lanes(simd.lanes());
        for row in 0..rows {
            // SAFETY: the caller's promise.
            for piece in unsafe { elements::<f32>(tile.at([row, 0]), columns) }.chunks(simd.lanes()) {
                all &= simd.load_partial(piece).abs().lt(f32::INFINITY);
            }
        }
        all.all()
    })
}
