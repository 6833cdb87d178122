//! Products, by `wgmma`, by `mma.sync`, or by scalar multiply-adds.

use std::collections::HashMap;
use std::rc::Rc;

use super::factors::Ready;
use super::multistage::is_promoted_by_stage;
use super::values::{Reader, Storage};
use super::{Printer, arithmetic};
use crate::Major;
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::{Factor, Instruction, Plan, Reading, Room, TensorCores};
use crate::cuda::element::per_vector;
use crate::cuda::emit::headers::functions::multiply_add;
use crate::cuda::emit::headers::hopper::{descriptor, fence_accumulator, wgmma_commit, wgmma_fence, wgmma_wait};
use crate::cuda::emit::indexing::{offset, swizzled_offset};
use crate::cuda::emit::mma::{
    define_mma_sync, define_outer_product, define_wgmma, define_wgmma_in_halves, define_wgmma_on_fragment,
};
use crate::cuda::emit::{Counter, Expr, Function, Type, Writer};
use crate::cuda::lower::{Held, MmaInput, WARPGROUP};
use crate::tile::ir::{self, Axis, Product, Value};

/// The steps of K that scalar multiply-adds unroll, which lets a thread load a vector along K.
const SCALAR_UNROLL: i64 = 4;

/// Defines the function that issues each product's instruction. Products with the same one share it.
pub(super) fn define_instructions(w: &mut Writer, plan: &Plan<'_>, room: &Room) -> HashMap<Value, Function> {
    let major = |factor: &Factor| if let Reading::Descriptors(_, major) = factor.reading { Some(major) } else { None };
    let mut known = HashMap::new();
    let mut functions = HashMap::new();
    for (&value, product) in &plan.products {
        let Some(TensorCores { instruction, mma, .. }) = &product.cores else { continue };
        let (of_a, of_b) = (product.a.as_ref().and_then(major), major(&product.b).unwrap_or(Major::K));
        if let Some(twins) = plan.twins_with(room.stages).filter(|twins| twins.contain(value)) {
            let majors = [of_a.expect("twins read A from shared memory"), of_b];
            let multiply =
                functions.get(&twins.elder).cloned().unwrap_or_else(|| define_wgmma_in_halves(w, &twins.mma, majors));
            functions.insert(value, multiply);
            continue;
        }
        let is_promoted = product.is_promoted && !is_promoted_by_stage(plan, room, value);
        let key = (*instruction, is_promoted, mma.input, mma.shape(), of_a, of_b);
        let function = known.entry(key).or_insert_with(|| match (instruction, of_a) {
            (Instruction::MmaSync, _) => define_mma_sync(w, mma, is_promoted),
            (Instruction::OuterProduct, _) => define_outer_product(w, mma),
            (Instruction::Wgmma, Some(of_a)) => define_wgmma(w, mma, [of_a, of_b]),
            (Instruction::Wgmma, None) => define_wgmma_on_fragment(w, mma, of_b),
        });
        functions.insert(value, function.clone());
    }
    functions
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
        self.kernel.room.stages > 1 && self.plan.may_overlap(value)
    }

    pub(super) fn note_product(&self, w: &mut Writer, value: Value) {
        self.at_line(w, self.program[value].line);
        let instruction = match self.plan.products[&value].cores.as_ref().map(|cores| cores.instruction) {
            Some(Instruction::Wgmma) => "the product by wgmma",
            Some(Instruction::MmaSync) => "the product by mma.sync",
            Some(Instruction::OuterProduct) | None => "the product by multiply-adds",
        };
        self.note_registers(w, value, instruction, &self.layout_of(value));
    }

    pub(super) fn define_product(&self, w: &mut Writer, value: Value, product: &Product) {
        let plan = &self.plan.products[&value];
        let held = self.layout_of(value);
        self.note_product(w, value);
        let (is_wgmma, addend) = (plan.is_wgmma(), product.addend);
        let accumulators = match addend {
            Some(addend) => self.accumulators_from(w, value, addend, &held),
            // The first `wgmma` overwrites them.
            None if is_wgmma => {
                w.uninitialised(&self.name(value), &c_type(self.program[value].ty).array(held.values()))
            }
            None => w.zeroed(&self.name(value), &c_type(self.program[value].ty).array(held.values())),
        };
        // Reading the scale may take an exchange, so that must come before the operands claim the scratch memory.
        let scale = product.scale.map(|scale| self.reader(w, scale, &held.projected(self.program[scale].shape)));
        let operands = self.ready_operands(w, value, product, plan);
        match &plan.cores {
            Some(cores) if is_wgmma => {
                let multiplication = Multiplication { cores, multiply: &self.kernel.multiplies[&value], operands };
                if plan.is_promoted && addend.is_some() {
                    self.promoted_wgmma(w, value, &multiplication, &accumulators, scale.as_ref());
                } else {
                    self.wgmma(w, value, &multiplication, &accumulators, addend.is_some());
                }
            }
            cores => {
                let partial = scale.as_ref().map(|_| w.zeroed("partial", &Type::F32.array(held.values())));
                let sums = partial.as_ref().unwrap_or(&accumulators);
                match cores {
                    Some(cores) => {
                        let multiply = &self.kernel.multiplies[&value];
                        self.multiply_in_warps(w, &Multiplication { cores, multiply, operands }, sums);
                    }
                    None => self.multiply_adds(w, &operands, sums, &held, self.program[value].ty),
                }
                if let Some(partial) = &partial {
                    add_partial(w, &accumulators, &0.into(), partial, held.values(), scale.as_ref());
                }
            }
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

    /// Issues one `wgmma`, for the repeats `down` and `across` and one step of K. Unless `accumulate` holds, it overwrites
    /// its accumulators.
    fn issue_wgmma(
        &self,
        product: &Multiplication<'_>,
        [down, across, step]: [&Expr; 3],
        accumulators: impl IntoIterator<Item = Expr>,
        accumulate: Expr,
    ) -> Expr {
        let cores = product.cores;
        let warpgroups = cores.threads / WARPGROUP;
        let warpgroup = if warpgroups == 1 { 0.into() } else { &self.warpgroup % warpgroups };
        let operand = |input: MmaInput, repeat: &Expr| match &product.operands[input] {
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
        product.multiply.call(accumulators.into_iter().chain([
            operand(MmaInput::A, down),
            operand(MmaInput::B, across),
            accumulate,
        ]))
    }

    fn wgmma(&self, w: &mut Writer, value: Value, product: &Multiplication<'_>, accumulators: &Expr, has_addend: bool) {
        let is_overlapped = self.is_overlapped(value);
        let cores = product.cores;
        let has_sum = self.has_sum.borrow().get(&value).cloned().unwrap_or(has_addend.into());
        if has_addend && !is_overlapped {
            fence_accumulators(w, accumulators, cores.c.values());
        }
        // The products of an overlapped loop are issued as one.
        let issued_together = if is_overlapped { &self.plan.pipeline.summed[&value][..] } else { &[value] };
        let twins = self.plan.twins_with(self.kernel.room.stages).filter(|twins| twins.contain(value));
        let mut arrays = vec![accumulators.clone()];
        if let Some(twins) = twins {
            // The younger twin issues the fence and the instructions, which also add to the elder's accumulators.
            if twins.elder == value {
                return;
            }
            let Some(Storage::Registers { array, .. }) = self.stored(twins.elder) else {
                unreachable!("a product's accumulators are in registers")
            };
            arrays.push(array);
        }
        if issued_together.first() == Some(&value) || twins.is_some() {
            w.run(wgmma_fence());
        }
        w.unrolled("step", cores.steps(), |w, step| {
            w.unrolled("across", cores.repeats().n, |w, across| {
                w.unrolled("down", cores.repeats().m, |w, down| {
                    let own = arrays.iter().map(|array| product.accumulators_at(array, &down, &across));
                    w.run(self.issue_wgmma(product, [&down, &across, &step], own, has_sum.or(step.greater_than(0))));
                });
            });
        });
        if issued_together.last() != Some(&value) {
            return;
        }
        w.run(wgmma_commit());
        if is_overlapped {
            w.comment("With only these instructions left in flight, the stage before has been read.");
            w.run(wgmma_wait(1));
        } else if !self.stays_in_flight(value) {
            await_wgmma(w, accumulators, cores.c.values());
        }
    }

    /// The tensor cores add up one instruction's steps in `partial`, and ordinary additions accumulate that.
    fn promoted_wgmma(
        &self,
        w: &mut Writer,
        value: Value,
        product: &Multiplication<'_>,
        accumulators: &Expr,
        scale: Option<&Reader<'_>>,
    ) {
        let cores = product.cores;
        let count = cores.mma.accumulators();
        let partial = w.uninitialised("partial", &Type::F32.array(count));
        w.unrolled("across", cores.repeats().n, |w, across| {
            w.unrolled("down", cores.repeats().m, |w, down| {
                w.run(wgmma_fence());
                w.unrolled("step", cores.steps(), |w, step| {
                    w.run(self.issue_wgmma(product, [&down, &across, &step], [partial.clone()], step.greater_than(0)));
                });
                w.run(wgmma_commit());
                if let Some(next_scales) = self.next_scales.borrow().get(&value) {
                    w.when(down.equals(0).and(across.equals(0)), |w| next_scales.start(w));
                }
                await_wgmma(w, &partial, count);
                add_partial(w, accumulators, &offset(&cores.accumulators, (0, &down, &across)), &partial, count, scale);
            });
        });
    }

    fn multiply_in_warps(&self, w: &mut Writer, product: &Multiplication<'_>, accumulators: &Expr) {
        let cores = product.cores;
        w.unrolled("step", cores.steps(), |w, step| {
            let [a, b] = product.operands.each_ref().map(|operand| match operand {
                Ready::Words(words) => product.fragment_at(words, &0.into(), &step),
                Ready::Shared { start, factor } => {
                    let registers = w.uninitialised("fragments", &factor.fragments_type());
                    self.load_fragments(w, &registers, start, factor, cores.threads, &step);
                    factor.round_fragments(w, &registers);
                    registers
                }
            });
            cores.multiply_fragments(w, product.multiply, accumulators, [&a, &b]);
        });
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

/// Adds `count` partial sums, each times its scale if there is one, to the accumulators from `first` on.
fn add_partial(
    w: &mut Writer,
    accumulators: &Expr,
    first: &Expr,
    partial: &Expr,
    count: i64,
    scale: Option<&Reader<'_>>,
) {
    w.unrolled("value", count, |w, value| {
        let number = first + &value;
        let sum = accumulators.at(&number);
        w.run(match scale {
            Some(scale) => sum.assign(multiply_add(partial.at(&value), scale(&number), &sum)),
            None => sum.increase(partial.at(&value)),
        });
    });
}

pub(super) fn fence_accumulators(w: &mut Writer, accumulators: &Expr, count: i64) {
    w.unrolled("value", count, |w, value| w.run(fence_accumulator(accumulators.at(value))));
}

/// Waits for every `wgmma`, after which the accumulators can be read.
fn await_wgmma(w: &mut Writer, accumulators: &Expr, count: i64) {
    w.run(wgmma_wait(0));
    fence_accumulators(w, accumulators, count);
}
