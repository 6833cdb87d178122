//! A chunk's way through a warp's staging buffer in shared memory, and on to C.

use layout_kernel::cuda::emit::headers::builtin::sync_warp;
use layout_kernel::cuda::emit::headers::functions::{Ring, shared_at, store_words, vector_at};
use layout_kernel::cuda::emit::headers::hopper::{
    fence_async_proxy, stmatrix, stmatrix_transposed, tma_store, tma_store_wait,
};
use layout_kernel::cuda::emit::indexing::{offset, swizzled_offset};
use layout_kernel::cuda::emit::{Expr, Type, Writer};
use layout_kernel::cuda::lower::{Boxes, Crossing, RowReads, WarpCopy};

use super::Thread;
use crate::cuda::kernel::emit::argument::{Argument, Position, Tile};
use crate::cuda::kernel::emit::formula::address_in_c;
use crate::cuda::kernel::spec::{Formula, GlobalStore, Spec, Staging, words};

/// One warp's staging buffers.
pub(super) struct StagingBuffers<'a> {
    staging: &'a Staging,
    formula: &'a Formula,
    p: &'a Argument,
    lane: Expr,
    /// A pointer to the first buffer.
    start: Expr,
    emptied_by: EmptiedBy<'a>,
}

enum EmptiedBy<'a> {
    /// The warp goes round a ring of buffers, and its first lane asks TMA to store each.
    Tma {
        boxes: &'a Boxes,
        map: Expr,
        ring: Ring,
    },
    Lanes(&'a RowReads),
}

impl<'a> StagingBuffers<'a> {
    /// `None` if C is not staged.
    pub(super) fn declare(
        w: &mut Writer,
        spec: &'a Spec,
        thread: &Thread<'a>,
        warp_in_block: &Expr,
        map_c: Option<&Expr>,
    ) -> Option<Self> {
        let staging = spec.staging.as_ref()?;
        let formula = &spec.variant.formula;
        let start =
            shared_at(&formula.output.into(), spec.shared.staging) + offset(&staging.layout, (0, 0, 0, warp_in_block));
        let start = w.constant("shared_c", start.ty(), &start);
        let emptied_by = match &staging.global_store {
            GlobalStore::Tma(boxes) => {
                let map = map_c.expect("a kernel that stores by TMA takes a map of C").clone();
                EmptiedBy::Tma { boxes, map, ring: Ring::declare(w, "buffers", staging.buffers()) }
            }
            GlobalStore::Lanes(reads) => EmptiedBy::Lanes(reads),
        };
        Some(Self { staging, formula, p: thread.p, lane: thread.lane.clone(), start, emptied_by })
    }

    /// Sends each lane's `words` to the chunk of `tile` that starts at `corner`.
    pub(super) fn store(&self, w: &mut Writer, words: &Expr, tile: &Tile, corner: &Position) {
        match &self.emptied_by {
            EmptiedBy::Tma { boxes, map, ring } => {
                let buffer = &self.start + offset(&self.staging.layout, (0, 0, ring.stage(), 0));
                let buffer = w.constant("buffer", self.start.ty(), buffer);
                // Once only the other buffers' stores are pending, this one is free.
                self.in_first_lane(w, tma_store_wait(self.staging.buffers() - 1));
                w.run(sync_warp());
                self.fill(w, &buffer, words);
                w.run(fence_async_proxy());
                w.run(sync_warp());
                let [inner, outer] = boxes.inner_first([&corner.row, &corner.column]);
                self.in_first_lane(w, tma_store(buffer, map, inner, outer, &tile.c_batch));
                w.run(ring.advance());
            }
            EmptiedBy::Lanes(reads) => {
                self.fill(w, &self.start, words);
                w.run(sync_warp());
                self.copy_rows_to_c(w, reads, tile, corner);
                w.run(sync_warp());
            }
        }
    }

    /// Waits until no store is still reading the buffers.
    pub(super) fn await_stores(&self, w: &mut Writer) {
        if let EmptiedBy::Tma { .. } = self.emptied_by {
            w.comment("Shared memory must outlive the stores that read it.");
            self.in_first_lane(w, tma_store_wait(0));
        }
    }

    fn in_first_lane(&self, w: &mut Writer, effect: Expr) {
        w.when(self.lane.equals(0), |w| w.run(effect));
    }

    /// Writes each lane's `source` words to their places in `buffer`.
    fn fill(&self, w: &mut Writer, buffer: &Expr, source: &Expr) {
        let stores = &self.staging.stores;
        let words_per_call = words(self.formula.output, stores.elements_per_call());
        let store = |call: &Expr, from: Expr| {
            let to = buffer + swizzled_offset(&self.staging.layout, &stores.offsets, (&self.lane, 0, call));
            match stores.instruction {
                WarpCopy::Matrices { transposed: false } => stmatrix(to, from),
                WarpCopy::Matrices { transposed: true } => stmatrix_transposed(to, from),
                WarpCopy::Vector { .. } => store_words(words_per_call, to, from),
            }
        };
        w.unrolled("call", stores.calls(), |w, call| {
            let Some(Crossing { lanes_per_row, call_mask }) = stores.crossing else {
                return w.run(store(&call, source + &call * words_per_call));
            };
            w.comment("Neighbouring rows write different columns, or they would meet in the same banks.");
            let odd_row = w.constant("odd_row", &Type::U32, &self.lane / lanes_per_row % 2);
            let crossed = w.constant("crossed", &Type::U32, &call ^ (&odd_row * call_mask));
            // `crossed` cannot index registers, since it differs between lanes. So each word is selected from two.
            let select = |word: i64| {
                let of_call = |call: &Expr| source.at(call * words_per_call + word);
                odd_row.equals(0).select(of_call(&call), of_call(&(&call ^ call_mask)))
            };
            let pair_type = Type::U32.array(words_per_call);
            let pair = w.constant("pair", &pair_type, Expr::aggregate(&pair_type, (0..words_per_call).map(select)));
            w.run(store(&crossed, pair));
        });
    }

    fn copy_rows_to_c(&self, w: &mut Writer, reads: &RowReads, tile: &Tile, corner: &Position) {
        let width = reads.elements_per_call();
        let first = corner.moved(&reads.positions, (&self.lane, 0, 0)).declare(w, "lane_");
        w.unrolled("call", reads.calls(), |w, call| {
            let from = vector_at(
                width,
                &self.start + swizzled_offset(&self.staging.layout, &reads.offsets, (&self.lane, 0, &call)),
            );
            let vector = w.constant("vector", from.ty(), &from);
            let position = first.moved(&reads.positions, (0, 0, &call)).declare(w, "");
            let to = vector_at(width, address_in_c(self.formula, self.p, tile, &position));
            w.when(self.p.contains(tile, &position), |w| w.run(to.assign(vector)));
        });
    }
}
