//! Products, by `wgmma`, by `mma.sync`, or by scalar multiply-adds.

use std::collections::HashMap;
use std::rc::Rc;

use super::shared::split_offset;
use super::values::{Buffer, Reader, Storage};
use super::{Printer, arithmetic};
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::{Factor, Plan, ProductPlan, Reading, Source, TensorCores};
use crate::cuda::element::per_vector;
use crate::cuda::emit::headers::functions::{multiply_add, shared_at, uniform};
use crate::cuda::emit::headers::hopper::{
    descriptor, fence_accumulator, fence_async_proxy, fence_fragment, wgmma_commit, wgmma_fence, wgmma_wait,
};
use crate::cuda::emit::headers::tiles::packed;
use crate::cuda::emit::headers::warps::{ldmatrix, ldmatrix_transposed};
use crate::cuda::emit::indexing::{offset, swizzled_offset};
use crate::cuda::emit::mma::{define_mma_sync, define_wgmma, define_wgmma_on_fragment, fragment_registers};
use crate::cuda::emit::{Counter, Expr, Function, Type, Writer};
use crate::cuda::lower::{FragmentLoads, Held, Lines, MmaInput, SharedTile, WARP, WARPGROUP, WarpCopy};
use crate::tile::ir::{self, Axis, Binary, Product, Value};
use crate::{Dtype, Major};

/// The words that one `ldmatrix` loads.
const MATRIX_WORDS: i64 = 4;
/// The steps of K that scalar multiply-adds unroll, which lets a thread load a vector along K.
const SCALAR_UNROLL: i64 = 4;

/// Defines the function that issues each product's instruction. Products with the same one share it.
pub(super) fn define_instructions(w: &mut Writer, plan: &Plan<'_>) -> HashMap<Value, Function> {
    let major = |factor: &Factor| if let Reading::Descriptors(_, major) = factor.reading { major } else { Major::K };
    let mut known = HashMap::new();
    let mut functions = HashMap::new();
    for (&value, product) in &plan.products {
        let Some(TensorCores { is_wgmma, mma, .. }) = &product.cores else { continue };
        let (of_a, of_b) = (product.a.as_ref().map(major).filter(|_| *is_wgmma), major(&product.b));
        let function = known.entry((*is_wgmma, mma.input, mma.shape(), of_a, of_b)).or_insert_with(|| match of_a {
            _ if !is_wgmma => define_mma_sync(w, mma, mma.input == Dtype::E4m3),
            Some(of_a) => define_wgmma(w, mma, [of_a, of_b]),
            None => define_wgmma_on_fragment(w, mma, of_b),
        });
        functions.insert(value, function.clone());
    }
    functions
}

/// An operand that is ready for a product.
enum Ready<'a> {
    /// The thread's words of A.
    Words(Expr),
    Shared {
        start: Buffer,
        factor: &'a Factor,
    },
}

/// One product on tensor cores, while its instructions are printed.
struct Multiplication<'a> {
    cores: &'a TensorCores,
    multiply: &'a Function,
    operands: [Ready<'a>; 2],
}

impl Multiplication<'_> {
    /// The first accumulator of one instruction.
    fn accumulators_at(&self, accumulators: &Expr, down: &Expr, across: &Expr) -> Expr {
        accumulators + offset(&self.cores.accumulators, (0, down, across))
    }

    /// The first word of A for one instruction, in an array that has all steps of K.
    fn fragment_at(&self, words: &Expr, down: &Expr, step: &Expr) -> Expr {
        let per_word = 4 / self.cores.mma.input.bytes();
        words + offset(&self.cores.fragments_of_a, (0, down, step)) / per_word
    }
}

impl<'a> Printer<'a> {
    /// Whether a product returns while its instructions still run. Its loop then waits for them.
    pub(super) fn is_overlapped(&self, value: Value) -> bool {
        let ir::Op::Product(Product { addend: Some(addend), .. }) = self.program[value].op else { return false };
        self.plan.pipeline.overlapped.contains(&value)
            && self.kernel.room.stages > 1
            && self.plan.layouts.get(&addend) == self.plan.layouts.get(&value)
    }

    pub(super) fn define_product(&self, w: &mut Writer, value: Value, product: &Product) {
        let plan = &self.plan.products[&value];
        let held = self.layout_of(value);
        self.at_line(w, self.program[value].line);
        let instruction = match &plan.cores {
            Some(TensorCores { is_wgmma: true, .. }) => "the product by wgmma",
            Some(_) => "the product by mma.sync",
            None => "the product by multiply-adds",
        };
        self.note_registers(w, value, instruction, &held);

        // Tensor cores keep too few bits of a long FP8 sum, so `wgmma` starts from 0 and ordinary additions do the rest.
        let is_wgmma = plan.cores.as_ref().is_some_and(|cores| cores.is_wgmma);
        let is_promoted = is_wgmma && self.program[product.a].ty == ir::Type::E4m3;
        let addend = product.addend.filter(|_| !is_promoted);
        let accumulators = match addend {
            Some(addend) => self.accumulators_from(w, value, addend, &held),
            // The first `wgmma` overwrites them.
            None if is_wgmma => {
                w.uninitialised(&self.name(value), &c_type(self.program[value].ty).array(held.values()))
            }
            None => w.zeroed(&self.name(value), &c_type(self.program[value].ty).array(held.values())),
        };
        let operands = self.ready_operands(w, value, product, plan);
        match &plan.cores {
            Some(cores) => {
                let multiplication = Multiplication { cores, multiply: &self.kernel.multiplies[&value], operands };
                if is_wgmma {
                    self.wgmma(w, &multiplication, &accumulators, addend.is_some(), self.is_overlapped(value));
                } else {
                    self.mma_sync(w, &multiplication, &accumulators);
                }
            }
            None => self.multiply_adds(w, &operands, &accumulators, &held, self.program[value].ty),
        }
        if let Some(addend) = product.addend.filter(|_| is_promoted) {
            let addend = self.reader(w, addend, &held);
            w.unrolled("value", held.values(), |w, value| {
                let sum = accumulators.at(&value);
                w.run(sum.assign(arithmetic::binary(Binary::Add, addend(&value), sum.clone())));
            });
        }
        self.bind_array(value, accumulators, held);
    }

    /// An array with the addend, which the product may change: the addend's own, if nothing else reads that.
    fn accumulators_from(&self, w: &mut Writer, value: Value, addend: Value, held: &Held) -> Expr {
        match self.stored(addend) {
            Some(Storage::Registers { array, held: own }) if own == *held && self.context.facts.is_consumed(addend) => {
                array
            }
            _ => {
                let elements = self.reader(w, addend, held);
                self.array(w, &self.name(value), self.program[value].ty, held.values(), &elements)
            }
        }
    }

    fn ready_operands(&self, w: &mut Writer, value: Value, product: &Product, plan: &'a ProductPlan) -> [Ready<'a>; 2] {
        let operands = [product.a, product.b];
        let factors = [plan.a.as_ref(), Some(&plan.b)];
        let element = c_type(self.program[product.a].ty);
        // Reading an operand may take an exchange, so that must come before the scratch memory is claimed.
        let words = plan.cores.as_ref().filter(|_| plan.a.is_none()).map(|cores| self.words_of_a(w, product.a, cores));
        let spilt = MmaInput::BOTH.map(|input| {
            let factor = factors[input].filter(|factor| factor.source == Source::Spilt)?;
            let held = self.layout_of(operands[input]);
            Some((factor, self.packable_reader(w, operands[input], &held), held))
        });
        let spilt_bytes: i64 = spilt.iter().flatten().map(|(factor, ..)| factor.tile.bytes()).sum();
        let mut free_scratch = if spilt_bytes > 0 { self.claim_scratch(w, spilt_bytes) } else { 0 };

        let ready = MmaInput::BOTH.map(|input| {
            let Some(factor) = factors[input] else { return Ready::Words(words.clone().expect("A is in registers")) };
            self.check_fragment_banks(operands[input], factor);
            let start = match (factor.source, &spilt[input]) {
                (Source::Staged(load), _) => match self.stored(load) {
                    Some(Storage::Shared(stage)) => stage,
                    _ => unreachable!("a staged load's group is awaited before its first use"),
                },
                (Source::Spilt, spilt) => {
                    let (_, (elements, ty), held) = spilt.as_ref().expect("it was read above");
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
        if spilt_bytes > 0 {
            self.kernel.findings.borrow_mut().exchanges += spilt.iter().flatten().count();
            if plan.cores.as_ref().is_some_and(|cores| cores.is_wgmma) {
                w.run(fence_async_proxy());
            }
            self.sync(w);
        }
        ready
    }

    /// Reports the conflicts of `ldmatrix` in a layout that the user chose.
    fn check_fragment_banks(&self, operand: Value, factor: &Factor) {
        let (Reading::Fragments(loads), Some(chosen)) = (&factor.reading, self.chosen_tile(operand)) else { return };
        let is_consecutive = |lines: &Lines| chosen.vector(lines.axis) > 1;
        let lines = Lines::of(chosen.shape, chosen.element).find(is_consecutive);
        if let Some(Ok(better)) = lines.map(|lines| SharedTile::swizzled(chosen.shape, chosen.element, lines)) {
            self.check_banks(self.program[operand].line, &chosen, loads.pattern(&factor.tile.layout), &better);
        }
    }

    fn words_of_a(&self, w: &mut Writer, a: Value, cores: &TensorCores) -> Expr {
        let (elements, ty) = self.packable_reader(w, a, &cores.a);
        let elements = self.array(w, "elements", ty, cores.a.values(), &elements);
        let count = fragment_registers(cores.mma.input, cores.a.values());
        let words = w.uninitialised("fragments", &Type::U32.array(count));
        w.unrolled("word", count, |w, word| {
            w.run(words.at(&word).assign(packed(&cores.mma.input.into(), elements, &word)));
            if cores.is_wgmma {
                w.run(fence_fragment(words.at(&word)));
            }
        });
        words
    }

    fn wgmma(
        &self,
        w: &mut Writer,
        product: &Multiplication<'_>,
        accumulators: &Expr,
        has_addend: bool,
        is_overlapped: bool,
    ) {
        let cores = product.cores;
        let warpgroups = cores.threads / WARPGROUP;
        let warpgroup = w.index(
            "warpgroup",
            if warpgroups == 1 { 0.into() } else { uniform(&self.thread / WARPGROUP % warpgroups) },
        );
        let operand = |input: MmaInput, repeat: &Expr, step: &Expr| match &product.operands[input] {
            Ready::Words(words) => product.fragment_at(words, repeat, step),
            Ready::Shared { start, factor: Factor { reading: Reading::Descriptors(descriptors, _), .. } } => {
                let stage = &start.offset / per_vector(cores.mma.input);
                descriptor(
                    Expr::bits(descriptors.fields),
                    &start.base,
                    stage + offset(&descriptors.starts, (&warpgroup, repeat, step, 0)),
                )
            }
            Ready::Shared { .. } => unreachable!("`wgmma` reads by descriptors"),
        };
        if has_addend && !is_overlapped {
            fence_accumulators(w, accumulators, cores.c.values());
        }
        w.run(wgmma_fence());
        w.unrolled("step", cores.steps(), |w, step| {
            w.unrolled("across", cores.repeats().n, |w, across| {
                w.unrolled("down", cores.repeats().m, |w, down| {
                    let [a, b] = [operand(MmaInput::A, &down, &step), operand(MmaInput::B, &across, &step)];
                    let accumulate = Expr::from(has_addend).or(step.greater_than(0));
                    w.run(product.multiply.call([
                        product.accumulators_at(accumulators, &down, &across),
                        a,
                        b,
                        accumulate,
                    ]));
                });
            });
        });
        w.run(wgmma_commit());
        if is_overlapped {
            w.comment("With only these instructions left in flight, the stage before has been read.");
            w.run(wgmma_wait(1));
        } else {
            await_wgmma(w, accumulators, cores.c.values());
        }
    }

    fn mma_sync(&self, w: &mut Writer, product: &Multiplication<'_>, accumulators: &Expr) {
        let cores = product.cores;
        let words_of_b = fragment_registers(cores.mma.input, cores.mma.fragment_size(MmaInput::B));
        w.unrolled("step", cores.steps(), |w, step| {
            let [(a, step_in_a), (b, _)] = MmaInput::BOTH.map(|input| match &product.operands[input] {
                Ready::Words(words) => (words.clone(), step.clone()),
                Ready::Shared { start, factor: Factor { reading: Reading::Fragments(loads), tile, .. } } => {
                    (self.load_fragments(w, start, tile, loads, cores, &step), 0.into())
                }
                Ready::Shared { .. } => unreachable!("`mma.sync` reads by `ldmatrix`"),
            });
            w.unrolled("across", cores.repeats().n, |w, across| {
                w.unrolled("down", cores.repeats().m, |w, down| {
                    let sums = product.accumulators_at(accumulators, &down, &across);
                    w.run(product.multiply.call([
                        sums,
                        product.fragment_at(&a, &down, &step_in_a),
                        &b + &across * words_of_b,
                    ]));
                });
            });
        });
    }

    /// Declares an array with the thread's words of one operand for one step of K.
    fn load_fragments(
        &self,
        w: &mut Writer,
        start: &Buffer,
        tile: &SharedTile,
        loads: &FragmentLoads,
        cores: &TensorCores,
        step: &Expr,
    ) -> Expr {
        let words = w.uninitialised("fragments", &Type::U32.array(loads.calls() * MATRIX_WORDS));
        let (lane, warp, zero) = (&self.lane(), &(self.warp() % (cores.threads / WARP)), &Expr::from(0));
        w.unrolled("call", loads.calls(), |w, call| {
            let of_thread = (lane, zero, zero, warp, zero);
            let constant = (zero, zero, &call, zero, step);
            let row = split_offset(&tile.layout, &loads.offsets, of_thread, constant, (lane, zero, &call, warp, step));
            let (to, from) = (&words + &call * MATRIX_WORDS, start.address(row, tile.element));
            let is_transposed = loads.instruction == WarpCopy::Matrices { transposed: true };
            w.run(if is_transposed { ldmatrix_transposed(to, from) } else { ldmatrix(to, from) });
        });
        words
    }

    /// Each thread reads the rows and columns of its own accumulators. The compiler loads each element once.
    fn multiply_adds(&self, w: &mut Writer, operands: &[Ready<'_>; 2], accumulators: &Expr, held: &Held, ty: ir::Type) {
        let shared = operands.each_ref().map(|operand| match operand {
            Ready::Shared { start, factor } => (start, &factor.tile),
            Ready::Words(_) => unreachable!("only tensor cores take A from registers"),
        });
        let depth = shared[MmaInput::A].1.shape.columns as i64;
        w.for_each(Counter::below("depth", depth).unroll(SCALAR_UNROLL), |w, depth| {
            let factors = MmaInput::BOTH.map(|input| -> Reader<'_> {
                let ((start, tile), depth) = (shared[input], depth.clone());
                Rc::new(move |value| {
                    let row = offset(held.position(Axis::BOTH[input]), (&self.thread, value));
                    arithmetic::cast(
                        start.pointer().at(swizzled_offset(&tile.layout, &tile.layout.unswizzled(), (row, &depth))),
                        ty,
                    )
                })
            });
            w.unrolled("value", held.values(), |w, value| {
                let [a, b] = factors.map(|factor| factor(&value));
                w.run(accumulators.at(&value).assign(multiply_add(a, b, accumulators.at(&value))));
            });
        });
    }
}

fn fence_accumulators(w: &mut Writer, accumulators: &Expr, count: i64) {
    w.unrolled("value", count, |w, value| w.run(fence_accumulator(accumulators.at(value))));
}

/// Waits for every `wgmma`, after which the accumulators can be read.
pub(super) fn await_wgmma(w: &mut Writer, accumulators: &Expr, count: i64) {
    w.run(wgmma_wait(0));
    fence_accumulators(w, accumulators, count);
}
