//! The operands of a product, on their way to where its instructions read them.

use super::Printer;
use super::values::{Buffer, Storage};
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::{Factor, ProductPlan, Reading, Source, TensorCores};
use crate::cuda::emit::headers::functions::shared_at;
use crate::cuda::emit::headers::hopper::{fence_async_proxy, fence_fragment};
use crate::cuda::emit::headers::tiles::unforeseen_zero;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::{Lines, MmaInput, SharedTile};
use crate::tile::ir::{Product, Value};

/// An operand that is ready for a product.
pub(super) enum Ready<'a> {
    /// The thread's words of A.
    Words(Expr),
    Shared {
        start: Buffer,
        factor: &'a Factor,
    },
}

impl<'a> Printer<'a> {
    pub(super) fn ready_operands(
        &self,
        w: &mut Writer,
        value: Value,
        product: &Product,
        plan: &'a ProductPlan,
    ) -> [Ready<'a>; 2] {
        let operands = [product.a, product.b];
        let factors = [plan.a.as_ref(), Some(&plan.b)];
        let element = c_type(self.program[product.a].ty);
        // Reading an operand may take an exchange, so that must come before the scratch memory is claimed.
        let words = plan.cores.as_ref().filter(|_| plan.a.is_none()).map(|cores| self.words_of_a(w, product.a, cores));
        let written = MmaInput::BOTH.map(|input| {
            let factor = factors[input].filter(|factor| factor.source == Source::FromRegisters)?;
            let held = self.layout_of(operands[input]);
            Some((factor, self.packable_reader(w, operands[input], &held), held))
        });
        let written_bytes: i64 = written.iter().flatten().map(|(factor, ..)| factor.tile.bytes()).sum();
        let mut free_scratch = if written_bytes > 0 { self.claim_scratch(w, written_bytes) } else { 0 };

        let ready = MmaInput::BOTH.map(|input| {
            let Some(factor) = factors[input] else { return Ready::Words(words.clone().expect("A is in registers")) };
            self.check_fragment_banks(operands[input], factor);
            let start = match (factor.source, &written[input]) {
                (Source::Staged(load), _) => match self.stored(load) {
                    Some(Storage::Shared(stage)) => stage,
                    _ => unreachable!("a staged load's group is awaited before its first use"),
                },
                (Source::FromRegisters, written) => {
                    let (_, (elements, ty), held) = written.as_ref().expect("it was read above");
                    // B is K x N, and its tile has K last.
                    let tile = if input == MmaInput::B { factor.tile.transposed() } else { factor.tile.clone() };
                    self.note_shared(w, self.program[value].line, ["the product's A", "the product's B"][input], &tile);
                    let start = w.constant("buffer", &element.pointer(), shared_at(&element, free_scratch));
                    free_scratch += tile.bytes();
                    self.write_shared(w, &start, &tile, held, elements, *ty);
                    Buffer { base: start, offset: 0.into() }
                }
            };
            Ready::Shared { start, factor }
        });
        if written_bytes > 0 {
            self.kernel.findings.borrow_mut().exchanges += written.iter().flatten().count();
            if plan.is_wgmma() {
                w.run(fence_async_proxy());
            }
            self.sync(w);
        }
        match (ready, &plan.cores) {
            ([Ready::Shared { start, factor }, b], Some(cores)) if plan.loads_fragments_for_wgmma() => {
                [Ready::Words(self.load_words_of_a(w, &start, factor, cores)), b]
            }
            (ready, _) => ready,
        }
    }

    /// Loads the thread's words of an A that `wgmma` cannot read from shared memory. They are not rounded here: TMA has
    /// rounded them, and those that threads copied are truncated, as they are along K.
    fn load_words_of_a(&self, w: &mut Writer, start: &Buffer, factor: &Factor, cores: &TensorCores) -> Expr {
        let count = cores.registers_of_a();
        let words = w.uninitialised("fragments", &Type::U32.array(count));
        w.unrolled("step", cores.steps(), |w, step| {
            self.load_fragments(w, &(&words + &step * (count / cores.steps())), start, factor, cores.threads, &step);
        });
        w.unrolled("word", count, |w, word| w.run(fence_fragment(words.at(&word))));
        words
    }

    /// Reports the bank conflicts of loading fragments from a layout that the user chose.
    pub(super) fn check_fragment_banks(&self, operand: Value, factor: &Factor) {
        let (Reading::Fragments(loads), Some(chosen)) = (&factor.reading, self.chosen_tile(operand)) else { return };
        let is_consecutive = |lines: &Lines| chosen.vector(lines.axis) > 1;
        let lines = Lines::of(chosen.shape, chosen.element).find(is_consecutive);
        if let Some(Ok(better)) = lines.map(|lines| SharedTile::swizzled(chosen.shape, chosen.element, lines)) {
            self.check_banks(self.program[operand].line, &chosen, loads.pattern(&factor.tile.layout), &better);
        }
    }

    /// The thread's words of an A in registers.
    fn words_of_a(&self, w: &mut Writer, a: Value, cores: &TensorCores) -> Expr {
        let facts = &self.context.facts;
        let count = cores.registers_of_a();
        let mut words = match self.stored(a) {
            Some(Storage::Pairs { words, held }) if held == cores.a => words,
            _ => {
                let words = w.uninitialised("fragments", &Type::U32.array(count));
                self.pack(w, &words, a, &cores.a);
                words
            }
        };
        if !cores.is_wgmma() {
            return words;
        }
        // ptxas 13.0 takes the registers of an A for free once its `wgmma` has ended, even if they were computed before the
        // loop and the next iteration needs them.
        if !(facts.is_renewed(a) && facts.is_consumed(a)) {
            w.comment("The instructions get a copy of A that cannot be moved out of a loop.");
            let zero = w.constant("zero", &Type::U32, unforeseen_zero());
            let copy = w.uninitialised("fragments", &Type::U32.array(count));
            w.unrolled("word", count, |w, word| w.run(copy.at(&word).assign(words.at(&word) ^ &zero)));
            words = copy;
        }
        w.unrolled("word", count, |w, word| w.run(fence_fragment(words.at(&word))));
        words
    }
}
