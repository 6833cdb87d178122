//! Deferred stores. The last chunks of a tile wait in spare registers, and are stored during the next tile's main loop.
//! The tensor cores then start on that tile without waiting for the staging buffers to empty.

use layout_kernel::cuda::emit::{Expr, Type, Writer};

use super::staged::StagingBuffers;
use super::{Thread, chunk_words, words_per_chunk};
use crate::cuda::kernel::emit::Definitions;
use crate::cuda::kernel::emit::argument::Tile;

pub(super) struct Deferred {
    /// The chunks in a tile.
    chunks: i64,
    /// How many of the last ones are deferred.
    capacity: i64,
    /// `[chunk, counted back from the tile's last][word]`.
    words: Expr,
    /// How many chunks are still to be stored.
    waiting: Expr,
    /// The tile that they belong to.
    tile: Tile,
    /// A call that stores the first chunk that is waiting.
    store_first: Expr,
}

impl Deferred {
    /// `None` if the kernel defers nothing.
    pub(super) fn declare(
        w: &mut Writer,
        definitions: &Definitions<'_>,
        thread: &Thread<'_>,
        buffers: &StagingBuffers<'_>,
    ) -> Option<Self> {
        let spec = definitions.spec;
        let capacity = Some(spec.staging.as_ref()?.deferred_chunks).filter(|&capacity| capacity > 0)?;
        let chunks = spec.chunks.count();
        w.comment("The last chunks of a tile wait here, and are stored while the next one is multiplied.");
        let deferred = w.zeroed("deferred", &chunk_words(spec).array(capacity));
        let waiting = w.variable("waiting", &Type::U32, 0);
        let tile = Tile::new(w.zeroed("last_tile", &definitions.structs.tile));
        let store_first = w.closure("store_deferred", |w| {
            let words = w.uninitialised("words", &chunk_words(spec));
            w.comment("Registers can only be indexed by constants.");
            w.unrolled("known", capacity, |w, known| {
                w.when(known.equals(0).or((&known + 1).equals(&waiting)), |w| {
                    w.unrolled("word", words_per_chunk(spec), |w, word| {
                        w.run(words.at(&word).assign(deferred.at(&known).at(&word)));
                    });
                });
            });
            let chunk = w.constant("chunk", &Type::U32, Expr::from(chunks) - &waiting);
            let corner = thread.chunk_corner(w, spec, &tile, &chunk);
            buffers.store(w, &words, &tile, &corner);
            w.run(waiting.decrease(1));
        });
        Some(Self { chunks, capacity, words: deferred, waiting, tile, store_first })
    }

    /// If `chunk` of `tile` is one to defer, has `pack` fill its words, and goes on to the next chunk of the loop.
    pub(super) fn keep_if_late(
        &self,
        w: &mut Writer,
        chunk: &Expr,
        tile: &Tile,
        pack: impl FnOnce(&mut Writer, &Expr),
    ) {
        w.when(chunk.at_least(self.chunks - self.capacity), |w| {
            pack(w, &self.words.at(Expr::from(self.chunks - 1) - chunk));
            w.run(self.waiting.increase(1));
            w.run(self.tile.whole.assign(&tile.whole));
            w.continue_loop();
        });
    }

    pub(super) fn store_one(&self, w: &mut Writer, condition: Expr) {
        w.when(self.waiting.differs_from(0).and(condition), |w| w.run(self.store_first.clone()));
    }

    pub(super) fn store_all(&self, w: &mut Writer) {
        w.repeat_while(self.waiting.differs_from(0), &[], |w| w.run(self.store_first.clone()));
    }
}
