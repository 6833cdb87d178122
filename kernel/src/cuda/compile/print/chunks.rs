//! A chunk's way from a warp's registers to the output: straight there, or through a buffer in shared memory.

use super::Printer;
use super::global::Location;
use super::shared::split_offset;
use super::tma::Corner;
use crate::cuda::compile::parameters::Map;
use crate::cuda::compile::plan::{ChunkedStore, Epilogue, Exit, Staging, StoreRoom};
use crate::cuda::emit::headers::builtin::sync_warp;
use crate::cuda::emit::headers::functions::{shared_at, store_words, vector_at};
use crate::cuda::emit::headers::hopper::{
    fence_async_proxy, stmatrix, stmatrix_transposed, sync_warpgroup, tma_store_wait,
};
use crate::cuda::emit::headers::tiles::{packed, store_elements};
use crate::cuda::emit::headers::warps::copy_wait;
use crate::cuda::emit::indexing::{offset, split_index, swizzled_offset};
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::{AccumulatorChunks, Crossing, Held, WARP, WarpCopy, extent, gcd};
use crate::tile::ir::Axis;

/// Prints the store of the chunk with this number, from an array of the lane's results.
pub(super) type StoreChunk<'a> = Box<dyn Fn(&mut Writer, &Expr, &Expr) + 'a>;

impl Staging {
    /// The 32-bit words that a lane's results of one parcel fill.
    pub(super) fn words(&self) -> i64 {
        self.stores.calls() * self.words_per_call()
    }

    fn words_per_call(&self) -> i64 {
        self.stores.elements_per_call() * self.buffer.element.bytes() / 4
    }

    fn declare_words(&self, w: &mut Writer) -> Expr {
        let ty = Type::U32.array(self.words());
        // A parcel that lacks some chunks fills their part of the buffer all the same.
        if self.chunks_per_parcel > 1 { w.zeroed("words", &ty) } else { w.uninitialised("words", &ty) }
    }

    /// Rounds a lane's results of a chunk to the output's type, into that chunk's `place` among the words of its parcel.
    fn pack(&self, w: &mut Writer, results: &Expr, words: &Expr, place: &Expr) {
        let element = self.buffer.element.into();
        let count = self.words() / self.chunks_per_parcel;
        w.unrolled("word", count, |w, word| {
            w.run(words.at(place * count + &word).assign(packed(&element, results.clone(), &word)))
        });
    }

    /// Writes each lane's `words` to their places in `buffer`. `lane` counts through all the warps that fill it.
    fn fill(&self, w: &mut Writer, lane: &Expr, buffer: &Expr, words: &Expr) {
        let Self { buffer: tile, stores, .. } = self;
        let (per_call, zero) = (self.words_per_call(), &Expr::from(0));
        let store = |to: Expr, from: Expr| match stores.instruction {
            WarpCopy::Matrices { transposed: false } => stmatrix(buffer + to, from),
            WarpCopy::Matrices { transposed: true } => stmatrix_transposed(buffer + to, from),
            WarpCopy::Vector { .. } => store_words(per_call, buffer + to, from),
        };
        w.unrolled("call", stores.calls(), |w, call| {
            let Some(Crossing { lanes_per_row, call_mask }) = stores.crossing else {
                let to = split_offset(
                    &tile.layout,
                    &stores.offsets,
                    (lane, zero, zero),
                    (zero, zero, &call),
                    (lane, zero, &call),
                );
                return w.run(store(to, words + &call * per_call));
            };
            w.comment("Neighbouring rows write different columns, or they would meet in the same banks.");
            let odd_row = w.constant("odd_row", &Type::U32, lane / lanes_per_row % 2);
            let crossed = w.constant("crossed", &Type::U32, &call ^ (&odd_row * call_mask));
            // `crossed` cannot index registers, since it differs between lanes. So each word is selected from two.
            let select = |word: i64| {
                let of_call = |call: &Expr| words.at(call * per_call + word);
                odd_row.equals(0).select(of_call(&call), of_call(&(&call ^ call_mask)))
            };
            let pair_type = Type::U32.array(per_call);
            let pair = w.constant("pair", &pair_type, Expr::aggregate(&pair_type, (0..per_call).map(select)));
            w.run(store(swizzled_offset(&tile.layout, &stores.offsets, (lane, 0, &crossed)), pair));
        });
    }
}

impl<'a> Printer<'a> {
    /// Prints what comes before a tile's first chunk. `held` is the tile's layout.
    pub(super) fn begin_chunks<'s>(&'s self, w: &mut Writer, epilogue: &'a Epilogue, held: &Held) -> StoreChunk<'s> {
        let store = &epilogue.store;
        let chunked = self.store_of(epilogue);
        let Some(staging) = &chunked.staging else { return self.begin_direct_stores(w, epilogue, chunked, held) };
        let subject =
            if staging.warps > 1 { "each warpgroup's part of the store" } else { "each warp's part of the store" };
        self.note_shared(w, store.line, subject, &staging.buffer);
        if self.store_room().is_over_stages {
            w.comment("The warps' buffers lie where the stages were.");
            w.run(copy_wait(0));
            self.sync(w);
        }
        match &staging.exit {
            Exit::Tma(map) => {
                let corner = self.corner(w, &store.place);
                self.deferred.iter().for_each(|deferred| deferred.store_all(w));
                let words = staging.declare_words(w);
                let (across, per_parcel) = (chunked.chunks.across, staging.chunks_per_parcel);
                let parcels_across = staging.parcels() * across / chunked.chunks.count();
                Box::new(move |w, chunk, results| {
                    let (place, parcel, is_full) = match per_parcel {
                        1 => (0.into(), chunk.clone(), true.into()),
                        _ => {
                            let (column, row) = split_index(chunk, across);
                            let (place, parcel) = split_index(&column, per_parcel);
                            let is_full = place.equals(per_parcel - 1).or(column.equals(across - 1));
                            let parcel = parcel + row * parcels_across;
                            (place, if staging.parcels() > 1 { w.index("parcel", parcel) } else { 0.into() }, is_full)
                        }
                    };
                    staging.pack(w, results, &words, &place);
                    w.when(is_full, |w| {
                        self.deferred.iter().for_each(|deferred| deferred.keep_if_late(w, &parcel, &corner, &words));
                        self.send_by_tma(w, (chunked, map), &corner, &parcel, &words);
                    });
                })
            }
            Exit::Lanes { reads, held } => {
                let subject = format!("the store of {}, (thread, value) -> column-major index", held.shape());
                self.note(w, store.line, subject, held.layout());
                if self.kernel.store_ring.is_some() {
                    w.when(self.lane().equals(0), |w| w.run(tma_store_wait(0)));
                    w.run(sync_warp());
                }
                let (width, calls) = (extent(reads, 1), extent(reads, 2));
                let locator = self.locator(w, &store.place, &held.firsts(width));
                let buffer = self.store_buffer(w, staging, &0.into());
                Box::new(move |w, chunk, results| {
                    let words = staging.declare_words(w);
                    staging.pack(w, results, &words, &0.into());
                    staging.fill(w, &self.lane(), &buffer, &words);
                    w.run(sync_warp());
                    let locator = locator.moved(w, chunked.chunks.corner(chunk));
                    w.unrolled("call", calls, |w, call| {
                        let from = vector_at(
                            width,
                            &buffer + swizzled_offset(&staging.buffer.layout, reads, (self.lane(), 0, &call)),
                        );
                        let vector = w.constant("vector", from.ty(), &from);
                        let Location { is_inside, address, .. } = locator.at(w, &call);
                        w.when(is_inside, |w| w.run(vector_at(width, address).assign(vector)));
                    });
                    w.run(sync_warp());
                })
            }
        }
    }

    fn begin_direct_stores(
        &self,
        w: &mut Writer,
        epilogue: &Epilogue,
        chunked: &'a ChunkedStore,
        held: &Held,
    ) -> StoreChunk<'a> {
        let store = &epilogue.store;
        let subject = format!("the store of {}, (thread, value) -> column-major index", held.shape());
        self.note(w, store.line, subject, held.layout());
        // A chunk's values go along its rows first.
        let is_along_rows = self.context.form(&store.place).fastest == Axis::Columns;
        let neighbours = epilogue.accumulators.vector_length().expect("the chunks were cut by it");
        let width = if is_along_rows { gcd(self.context.vector(&store.place), neighbours) } else { 1 };
        let locator = self.locator(w, &store.place, held);
        Box::new(move |w, chunk, results| {
            let locator = locator.moved(w, chunked.chunks.corner(chunk));
            w.unrolled("vector", chunked.chunks.values() / width, |w, vector| {
                let first = &vector * width;
                let Location { is_inside, address, .. } =
                    locator.at(w, &offset(&chunked.chunks.registers, (&first, 0)));
                w.when(is_inside, |w| w.run(store_elements(width, address, results + first)));
            });
        })
    }

    fn store_room(&self) -> StoreRoom {
        self.kernel.room.store_buffers.expect("a staged store has buffers")
    }

    /// Declares a pointer to one of the buffers that the warp fills, alone or with its warpgroup.
    fn store_buffer(&self, w: &mut Writer, staging: &Staging, number: &Expr) -> Expr {
        let room = self.store_room();
        let element = Type::from(staging.buffer.element);
        let length = staging.warps * room.buffer_bytes / staging.buffer.element.bytes();
        let first = &self.warp_in_block / staging.warps * room.count;
        w.constant("buffer", &element.pointer(), shared_at(&element, room.start) + (first + number) * length)
    }

    /// Sends each lane's `words` to a parcel of the tile that starts at `corner`. The warps go round their ring of buffers,
    /// and the first lane of each asks TMA to store its share.
    pub(super) fn send_by_tma(
        &self,
        w: &mut Writer,
        (chunked, map): (&ChunkedStore, &Map),
        corner: &Corner,
        parcel: &Expr,
        words: &Expr,
    ) {
        let staging = chunked.staging.as_ref().expect("TMA reads a buffer");
        let ring = self.kernel.store_ring.as_ref().expect("TMA's buffers have a ring");
        let buffer = self.store_buffer(w, staging, &ring.stage());
        let (share, group) = split_index(&self.warp_in_block, staging.warps);
        let meet = || if staging.warps > 1 { sync_warpgroup(&group) } else { sync_warp() };
        // Once only the other buffers' stores are pending, the warp's share of this one is free.
        w.when(self.lane().equals(0), |w| w.run(tma_store_wait(self.store_room().count - 1)));
        w.run(meet());
        staging.fill(w, &(&self.thread % (staging.warps * WARP)), &buffer, words);
        w.run(fence_async_proxy());
        w.run(meet());
        w.when(self.lane().equals(0), |w| {
            let AccumulatorChunks { positions, across, .. } = &chunked.chunks;
            let chunk = offset(&staging.first_chunks, parcel);
            let first_warp = &group * staging.warps % extent(&positions.row, 3);
            let [row, column] = [&positions.row, &positions.column].map(|of| offset(of, (0, 0, &chunk, &first_warp)));
            let first_line = share * map.boxes.lines;
            let chunk_columns = staging.buffer.shape.columns as i64 / staging.chunks_per_parcel;
            // The last parcel across may reach past the warpgroup's columns. A neighbour stores the columns there.
            let is_own = match across % staging.chunks_per_parcel {
                0 => true.into(),
                _ => (chunk % *across + &first_line / chunk_columns).less_than(*across),
            };
            let from = buffer + &first_line * map.boxes.line_length;
            self.store_by_tma(w, &from, map, corner, [row, column + first_line], is_own);
        });
        w.run(ring.advance());
    }
}
