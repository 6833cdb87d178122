//! The epilogue: from the accumulators in registers to C. Both main loops end in it.
//!
//! A warp takes its accumulators one *chunk* at a time. It computes their results with the function of `formula.rs`, and
//! either stages them in shared memory (`staged.rs`) or stores them straight to C. `columns.rs` loads per-column inputs,
//! such as a bias, ahead of time, and `deferred.rs` holds the last chunks back until the next tile is under way.

mod columns;
mod deferred;
mod staged;

pub(super) use columns::HeldColumns;
use deferred::Deferred;
use layout_kernel::cuda::emit::headers::functions::{narrow, word_of};
use layout_kernel::cuda::emit::indexing::offset;
use layout_kernel::cuda::emit::{Counter, Expr, Type, Writer};
use staged::StagingBuffers;

use super::Definitions;
use super::argument::{Argument, Position, Tile};
use super::formula::{Half, address_in_c, compute_type};
use crate::cuda::kernel::spec::{Spec, words};

/// The variables of a thread that multiplies.
#[derive(Clone)]
pub(super) struct Thread<'a> {
    pub(super) p: &'a Argument,
    /// The tile that it is working on.
    pub(super) tile: &'a Tile,
    pub(super) lane: Expr,
    /// The number of its warp among those that share the tile.
    pub(super) warp: Expr,
    pub(super) accumulators: Expr,
}

impl Thread<'_> {
    /// Declares where a chunk of this thread's warp starts in C.
    fn chunk_corner(&self, w: &mut Writer, spec: &Spec, tile: &Tile, chunk: &Expr) -> Position {
        tile.corner.moved(&spec.chunks.positions, (0, 0, chunk, &self.warp)).declare(w, "chunk_")
    }
}

/// The epilogue's variables that last from tile to tile.
pub(super) struct Epilogue<'a> {
    definitions: &'a Definitions<'a>,
    thread: Thread<'a>,
    buffers: Option<StagingBuffers<'a>>,
    deferred: Option<Deferred>,
}

/// The inputs of one chunk's results, copied to arrays that the code for any chunk can index.
struct ChunkInputs {
    /// `[half][value]`.
    accumulators: Expr,
    /// `[half][column of this lane]`, if the formula has the struct `Column`.
    columns: Option<Expr>,
}

impl<'a> Epilogue<'a> {
    /// `warp_in_block` numbers all the warps that have accumulators. `map_c` is there if TMA stores C.
    pub(super) fn begin(
        w: &mut Writer,
        definitions: &'a Definitions<'a>,
        thread: Thread<'a>,
        warp_in_block: &Expr,
        map_c: Option<&Expr>,
    ) -> Self {
        let buffers = StagingBuffers::declare(w, definitions.spec, &thread, warp_in_block, map_c);
        let deferred = buffers.as_ref().and_then(|buffers| Deferred::declare(w, definitions, &thread, buffers));
        Self { definitions, thread, buffers, deferred }
    }

    /// Loads what the current tile's results need for each column, if they need anything.
    pub(super) fn load_columns(&self, w: &mut Writer) -> Option<HeldColumns<'a>> {
        HeldColumns::load(w, self.definitions, &self.thread)
    }

    /// Stores one deferred chunk, if there is one and `condition` holds.
    pub(super) fn store_a_deferred_chunk(&self, w: &mut Writer, condition: Expr) {
        if let Some(deferred) = &self.deferred {
            deferred.store_one(w, condition);
        }
    }

    /// Ends the last tile's stores, before the thread exits.
    pub(super) fn end(&self, w: &mut Writer) {
        self.deferred.iter().for_each(|deferred| deferred.store_all(w));
        self.buffers.iter().for_each(|buffers| buffers.await_stores(w));
    }

    /// Makes the current tile of C from the accumulators. `columns` is what `load_columns` gave for it.
    pub(super) fn store_tile(&self, w: &mut Writer, columns: Option<&HeldColumns<'_>>) {
        let spec = self.definitions.spec;
        let Thread { p, tile, lane, .. } = &self.thread;
        let formula = &spec.variant.formula;
        self.deferred.iter().for_each(|deferred| deferred.store_all(w));
        self.for_each_chunk(w, columns, |w, chunk, inputs| {
            let corner = self.thread.chunk_corner(w, spec, tile, &chunk);
            let first = corner.moved(&spec.chunks.positions, (lane, 0, 0, 0)).declare(w, "first_");
            let results = w.uninitialised("results", &compute_type(formula).array(spec.chunks.values()));
            let for_each_value = |w: &mut Writer, body: &dyn Fn(&mut Writer, &Expr, &Position)| {
                w.unrolled("value", spec.chunks.values(), |w, value| {
                    let position = first.moved(&spec.chunks.positions, (0, &value, 0, 0)).declare(w, "");
                    body(w, &value, &position);
                });
            };
            for_each_value(w, &|w, value, position| {
                w.run(results.at(value).assign(self.result(inputs, value, position)))
            });

            let Some(buffers) = &self.buffers else {
                return for_each_value(w, &|w, value, position| {
                    let element = address_in_c(formula, p, tile, position).dereference();
                    let store = element.assign(narrow(&formula.output.into(), results.at(value)));
                    w.when(p.contains(tile, position), |w| w.run(store));
                });
            };
            if let Some(deferred) = &self.deferred {
                deferred.keep_if_late(w, &chunk, tile, |w, words| pack(w, spec, &results, words));
            }
            let words = w.uninitialised("words", &chunk_words(spec));
            pack(w, spec, &results, &words);
            buffers.store(w, &words, tile, &corner);
        });
    }

    fn result(&self, inputs: &ChunkInputs, value: &Expr, position: &Position) -> Expr {
        let spec = self.definitions.spec;
        let column = offset(&spec.chunks.column_of_value, value);
        let half = |half: i64| Half {
            accumulator: inputs.accumulators.at(half).at(value),
            column: inputs.columns.as_ref().map(|columns| columns.at(half).at(&column)),
        };
        let halves: Vec<_> = (0..spec.variant.formula.halves()).map(half).collect();
        self.definitions.formula.result(self.thread.p, self.thread.tile, position, &halves)
    }

    /// Runs `body` for each chunk, in a loop that is unrolled only if the formula is short or registers are scarce.
    ///
    /// Unrolled, a long formula compiles slowly, and the compiler spills the addresses that it keeps for later chunks. But a
    /// loop that stays rolled keeps all accumulators alive, so it needs spare registers.
    fn for_each_chunk(
        &self,
        w: &mut Writer,
        columns: Option<&HeldColumns<'_>>,
        body: impl FnOnce(&mut Writer, Expr, &ChunkInputs),
    ) {
        let spec = self.definitions.spec;
        let count = spec.chunks.count();
        if spec.variant.formula.is_short() || !spec.variant.design.has_spare_registers() {
            return w.unrolled("chunk", count, |w, chunk| {
                let inputs = self.declare_inputs(w, columns);
                self.fill_inputs(w, &inputs, columns, &chunk);
                body(w, chunk, &inputs);
            });
        }
        w.for_each(Counter::below("chunk", count).unroll(1), |w, chunk| {
            let inputs = self.declare_inputs(w, columns);
            w.comment("Registers can only be indexed by constants.");
            w.unrolled("known", count, |w, known| {
                // The first is always taken, so that the compiler sees that the inputs are initialised.
                w.when(known.equals(0).or(known.equals(&chunk)), |w| self.fill_inputs(w, &inputs, columns, &known));
            });
            body(w, chunk, &inputs);
        });
    }

    fn declare_inputs(&self, w: &mut Writer, columns: Option<&HeldColumns<'_>>) -> ChunkInputs {
        let spec = self.definitions.spec;
        let accumulator = Type::from(spec.variant.design.input.accumulator());
        ChunkInputs {
            accumulators: w.uninitialised(
                "current",
                &accumulator.array(spec.chunks.values()).array(spec.variant.formula.halves()),
            ),
            columns: columns.map(|columns| w.uninitialised("columns", &columns.type_for_a_chunk())),
        }
    }

    /// `chunk` must be a constant to the compiler.
    fn fill_inputs(&self, w: &mut Writer, inputs: &ChunkInputs, columns: Option<&HeldColumns<'_>>, chunk: &Expr) {
        let spec = self.definitions.spec;
        w.unrolled("value", spec.chunks.values(), |w, value| {
            let register = offset(&spec.chunks.registers, (&value, chunk));
            for half in 0..spec.variant.formula.halves() {
                let accumulator = self.thread.accumulators.at(&register + half * spec.gate_to_value);
                w.run(inputs.accumulators.at(half).at(&value).assign(accumulator));
            }
        });
        if let Some((held, for_chunk)) = columns.zip(inputs.columns.as_ref()) {
            held.fetch(w, chunk, for_chunk);
        }
    }
}

/// The 32-bit words that a thread's results of one chunk fill, once they have C's type.
fn words_per_chunk(spec: &Spec) -> i64 {
    words(spec.variant.formula.output, spec.chunks.values())
}

/// An array of those words.
fn chunk_words(spec: &Spec) -> Type {
    Type::U32.array(words_per_chunk(spec))
}

/// Narrows a chunk's `results` to C's type, into `words`.
fn pack(w: &mut Writer, spec: &Spec, results: &Expr, words: &Expr) {
    w.unrolled("word", words_per_chunk(spec), |w, word| {
        w.run(words.at(&word).assign(word_of(&spec.variant.formula.output.into(), results, &word)));
    });
}
