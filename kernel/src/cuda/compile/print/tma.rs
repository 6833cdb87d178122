//! Loads and stores by TMA.

use std::rc::Rc;

use super::Printer;
use super::global::as_index;
use super::shared::split_offset;
use super::values::Reader;
use crate::cuda::compile::parameters::{Map, Parameter, c_type};
use crate::cuda::compile::plan::{StoreRoom, TmaStore};
use crate::cuda::emit::headers::builtin::sync_warp;
use crate::cuda::emit::headers::functions::{plus, shared_at, uniform};
use crate::cuda::emit::headers::hopper::{
    fence_async_proxy, stmatrix, tma_load, tma_load_nested, tma_store, tma_store_nested, tma_store_nothing,
    tma_store_wait,
};
use crate::cuda::emit::headers::tiles::packed;
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::runtime::MAX_BATCH_LEAVES;
use crate::tile::MAX_TILE_SIZE;
use crate::tile::ir::{Axis, BATCH, Indices, ModeOf, Place, Store};

/// A tile that starts here lies wholly outside every operand. It is a multiple of any alignment.
const BEFORE_START: i64 = -(MAX_TILE_SIZE as i64);
/// The words that one `stmatrix` stores.
const MATRIX_WORDS: i64 = 4;

/// The coordinates of a place's first element in a tensor map.
struct Corner {
    /// The row and the column.
    in_matrix: [Expr; 2],
    /// One for each mode of the map's batch.
    batch: Vec<Expr>,
}

impl Corner {
    /// The coordinates, in the map's order, of the element so many rows and columns on.
    fn moved(&self, map: &Map, by: [Expr; 2]) -> [Expr; 2] {
        let moved = |axis: Axis| match &by[axis as usize] {
            step if step.as_integer() == Some(0) => self.in_matrix[axis as usize].clone(),
            step => plus(&self.in_matrix[axis as usize], step.cast(&Type::S32)),
        };
        map.boxes.inner_first(Axis::BOTH.map(moved))
    }
}

impl Printer<'_> {
    fn corner(&self, w: &mut Writer, place: &Place) -> Corner {
        let [row, column] = Axis::BOTH.map(|axis| {
            let Indices::Range { first, .. } = place.along(axis) else { unreachable!("TMA cannot gather") };
            self.scalar(w, first)
        });
        let of = ModeOf { parameter: place.parameter, mode: BATCH };
        let leaves = &self.context.form(place).modes[BATCH];
        // The map lacks the leaves that repeat a matrix, so it cannot always tell that a matrix is outside.
        let row = as_index(self.scalar(w, place.batch)).less_than(self.extent(of)).select(row, BEFORE_START);
        let parts = leaves.iter().zip(self.matrix_coordinate(w, place));
        let mut batch: Vec<_> =
            parts.filter(|(leaf, _)| leaf.stride != Some(0)).map(|(_, part)| part.cast(&Type::S32)).collect();
        batch.resize(if batch.len() > 1 { MAX_BATCH_LEAVES } else { 1 }, 0.into());
        Corner { in_matrix: [row, column], batch }
    }

    /// Issues the boxes of a tile. TMA fills what lies outside the operand with zeros, and counts those bytes too.
    pub(super) fn load_by_tma(&self, w: &mut Writer, to: &Expr, barrier: &Expr, place: &Place, map: &Map) {
        let corner = self.corner(w, place);
        let tensor_map = self.kernel.parameter(&Parameter::Map(map.clone()));
        for start in &map.boxes.starts {
            let [inner, outer] = corner.moved(map, start.coordinate.map(Expr::from));
            let to = to + start.offset;
            w.run(match &corner.batch[..] {
                [first, second, third] => tma_load_nested(to, barrier, &tensor_map, inner, outer, first, second, third),
                batch => tma_load(to, barrier, &tensor_map, inner, outer, &batch[0]),
            });
        }
    }

    /// Each warp takes its accumulators a chunk at a time: into a buffer by `stmatrix`, and from there by TMA.
    pub(super) fn store_by_tma(&self, w: &mut Writer, store: &Store, plan: &TmaStore, room: StoreRoom) {
        let TmaStore { chunks, buffer: tile, stores, map } = plan;
        let element = c_type(self.program[store.value].ty);
        let (elements, ty) = self.packable_reader(w, store.value, &self.layout_of(store.value));
        self.note_shared(w, store.line, "each warp's part of the store", tile);
        let ring = self.kernel.store_ring.as_ref().expect("there are buffers");
        let tensor_map = self.kernel.parameter(&Parameter::Map(map.clone()));
        let corner = self.corner(w, &store.place);
        let (lane, zero) = (&self.lane(), &Expr::from(0));
        let warp = w.index("warp", uniform(self.warp()));
        let buffer_length = room.buffer_bytes / tile.element.bytes();

        w.unrolled("chunk", chunks.count(), |w, chunk| {
            let of_chunk: Reader<'_> = Rc::new(|value| elements(&offset(&chunks.registers, (value, &chunk))));
            let values = self.array(w, "elements", ty, chunks.values(), &of_chunk);
            let words = w.uninitialised("words", &Type::U32.array(stores.calls() * MATRIX_WORDS));
            w.unrolled("word", stores.calls() * MATRIX_WORDS, |w, word| {
                w.run(words.at(&word).assign(packed(&element, values, &word)))
            });

            let buffer = shared_at(&element, room.start) + (&warp * TmaStore::BUFFERS + ring.stage()) * buffer_length;
            let buffer = w.constant("buffer", &element.pointer(), buffer);
            w.when(lane.equals(0), |w| w.run(tma_store_wait(TmaStore::BUFFERS - 1)));
            w.run(sync_warp());
            w.unrolled("call", stores.calls(), |w, call| {
                let row = split_offset(
                    &tile.layout,
                    &stores.offsets,
                    (lane, zero, zero),
                    (zero, zero, &call),
                    (lane, zero, &call),
                );
                w.run(stmatrix(&buffer + row, &words + &call * MATRIX_WORDS));
            });
            w.run(fence_async_proxy());
            w.run(sync_warp());
            w.when(lane.equals(0), |w| {
                let in_tile = [&chunks.positions.row, &chunks.positions.column]
                    .map(|position| offset(position, (0, 0, &chunk, &warp)));
                let [inner, outer] = corner.moved(map, in_tile);
                // A store cannot start below 0. Places are multiples of the tile, so such a chunk is wholly outside.
                let can_start = inner.at_least(0).and(outer.at_least(0));
                let store = match &corner.batch[..] {
                    [first, second, third] => {
                        tma_store_nested(&buffer, &tensor_map, inner, outer, first, second, third)
                    }
                    batch => tma_store(&buffer, &tensor_map, inner, outer, &batch[0]),
                };
                w.either(can_start, |w| w.run(store), |w| w.run(tma_store_nothing()));
            });
            w.run(ring.advance());
        });
    }
}
