//! Deferred stores. The last parcels of a tile wait in spare registers, and are stored during the next tile's main loop.
//! The tensor cores then start on that tile without waiting for the warps' buffers to empty.

use super::Printer;
use super::tma::Corner;
use crate::cuda::emit::{Expr, Type, Writer};

/// A deferred parcel is stored after one in this many iterations, which gives the last store time to leave its buffer.
const ITERATIONS_PER_STORE: i64 = 2;

#[derive(Clone)]
pub(super) struct Deferred {
    /// The parcels in a tile.
    parcels: i64,
    /// How many of the last ones are deferred.
    capacity: i64,
    words_per_parcel: i64,
    /// `[parcel, counted back from the tile's last][word]`.
    words: Expr,
    /// How many parcels are still to be stored.
    waiting: Expr,
    /// Where their tile starts.
    corner: Corner,
    /// A call that stores the first parcel that is waiting.
    store_first: Expr,
}

impl Printer<'_> {
    /// `None` if the kernel defers nothing. This printer need have no tile.
    pub(super) fn declare_deferred(&self, w: &mut Writer) -> Option<Deferred> {
        let (output, epilogue) = self.plan.epilogues.first_key_value()?;
        let chunked = &self.kernel.room.stores[output];
        let (map, staging) = (chunked.map()?, chunked.staging.as_ref()?);
        let words_per_parcel = staging.words();
        let parcels = staging.parcels();
        // The first parcels have free buffers, so only the others could have to wait.
        let could_wait = parcels - self.kernel.room.store_buffers?.count;
        let capacity = could_wait.min(self.plan.registers_for_deferring(epilogue) / words_per_parcel);
        if capacity <= 0 {
            return None;
        }

        w.comment("The last parcels of a tile wait here, and are stored while the next one is multiplied.");
        let parcel_type = Type::U32.array(words_per_parcel);
        let kept = w.zeroed("deferred", &parcel_type.array(capacity));
        let waiting = w.variable("waiting", &Type::U32, 0);
        let corner = self.declare_corner(w, &epilogue.store.place);
        let store_first = w.closure("store_deferred", |w| {
            let words = w.uninitialised("words", &parcel_type);
            w.comment("Registers can only be indexed by constants.");
            w.unrolled("known", capacity, |w, known| {
                w.when(known.equals(0).or((&known + 1).equals(&waiting)), |w| {
                    w.unrolled("word", words_per_parcel, |w, word| {
                        w.run(words.at(&word).assign(kept.at(&known).at(&word)))
                    });
                });
            });
            let parcel = w.constant("parcel", &Type::U32, Expr::from(parcels) - &waiting);
            self.send_by_tma(w, (chunked, map), &corner, &parcel, &words);
            w.run(waiting.decrease(1));
        });
        Some(Deferred { parcels, capacity, words_per_parcel, words: kept, waiting, corner, store_first })
    }
}

impl Deferred {
    /// If `parcel` of the tile at `corner` is one to defer, keeps its words and goes on to the next chunk of the loop.
    pub(super) fn keep_if_late(&self, w: &mut Writer, parcel: &Expr, corner: &Corner, words: &Expr) {
        w.when(parcel.at_least(self.parcels - self.capacity), |w| {
            let kept = self.words.at(Expr::from(self.parcels - 1) - parcel);
            w.unrolled("word", self.words_per_parcel, |w, word| w.run(kept.at(&word).assign(words.at(&word))));
            w.run(self.waiting.increase(1));
            self.corner.assign(w, corner);
            w.continue_loop();
        });
    }

    /// Ends an iteration of the main loop.
    pub(super) fn store_one(&self, w: &mut Writer, counter: &Expr) {
        let is_due = (counter.cast(&Type::U32) % ITERATIONS_PER_STORE).differs_from(0);
        w.when(self.waiting.differs_from(0).and(is_due), |w| w.run(self.store_first.clone()));
    }

    pub(super) fn store_all(&self, w: &mut Writer) {
        w.repeat_while(self.waiting.differs_from(0), &[], |w| w.run(self.store_first.clone()));
    }
}
