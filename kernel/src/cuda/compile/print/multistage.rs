//! A loop that only adds up products of fragments, from tiles that `cp.async` brings.
//!
//! The copies of all stages but one are in flight, and the next step's fragments load while this step's are multiplied,
//! also from one stage to the next. The first iterations, whose copies lie wholly inside their operands, have a loop of
//! their own with no masks. The general masks take up to a third of the time, so tiles at an edge of M or N have a second
//! loop, whose masks are the same in every iteration. A third loop, with the general masks, takes the last iterations,
//! and all those of a tile of multiply-adds whose edge cuts a vector.

use super::Printer;
use super::prefetch::{Ahead, Prefetch};
use super::stream::{Masks, Stream};
use super::values::Buffer;
use super::variable::Variable;
use crate::cuda::compile::plan::{Factor, Plan, Room, Source, TensorCores};
use crate::cuda::emit::headers::warps::{copy_commit, copy_wait};
use crate::cuda::emit::{Counter, Expr, Type, Writer};
use crate::cuda::lower::MmaInput;
use crate::tile::ir::{Carried, Loop, Value};

/// One step's fragments load while those of the step before it are multiplied.
const FRAGMENT_BUFFERS: i64 = 2;
/// A stage's copies are spread over this many steps of K, so that they do not hold up the loads of fragments.
const COPYING_STEPS: i64 = 3;

/// With more accumulators than this, a thread has no room for a second set.
const MAX_PROMOTED_BY_STAGE: i64 = 64;

/// Whether a product is in a loop of this kind.
fn is_multistage(plan: &Plan<'_>, room: &Room, product: Value) -> bool {
    plan.pipeline.multistage.contains(&product) && room.stages > 1
}

/// Whether the tensor cores add up a whole stage of a promoted product, and not only one instruction.
pub(super) fn is_promoted_by_stage(plan: &Plan<'_>, room: &Room, product: Value) -> bool {
    let own = &plan.products[&product];
    let has_room = own.cores.as_ref().is_some_and(|cores| cores.c.values() <= MAX_PROMOTED_BY_STAGE);
    own.is_promoted && has_room && is_multistage(plan, room, product)
}

/// One operand of some of the loop's products.
struct Fragments<'a> {
    factor: &'a Factor,
    cores: &'a TensorCores,
    input: MmaInput,
    /// `[buffer][register]`.
    registers: Expr,
}

struct Summand<'a> {
    product: Value,
    cores: &'a TensorCores,
    accumulators: Expr,
    /// The places of A and B in the list of fragments.
    operands: [usize; 2],
}

struct Multistage<'a, 's> {
    printer: &'s Printer<'a>,
    prefetch: &'s Prefetch<'a>,
    fragments: Vec<Fragments<'a>>,
    summands: Vec<Summand<'a>>,
}

impl<'a> Printer<'a> {
    /// Whether the loop is one of this kind, and has several stages.
    pub(super) fn is_multistage(&self, looped: &Loop) -> bool {
        let is_pipelined = |carried: &Carried| is_multistage(self.plan, self.kernel.room, carried.next);
        !looped.carried.is_empty() && looped.carried.iter().all(is_pipelined)
    }

    /// Prints the whole loop, whose first copies have started.
    pub(super) fn multistage_loop(&self, w: &mut Writer, looped: &Loop, prefetch: &Prefetch<'a>, state: &[Variable]) {
        let mut multistage = Multistage { printer: self, prefetch, fragments: Vec::new(), summands: Vec::new() };
        for (carried, variable) in looped.carried.iter().zip(state) {
            multistage.add(w, carried.next, variable.expr.clone());
        }
        self.tiles_of(prefetch.group, &0.into()).iter().for_each(|&(load, _)| self.note_stage(w, load));

        let (start, end) = self.bounds(w, looped);
        let iterations = start.less_than(&end).select(end.cast(&Type::U32) - start.cast(&Type::U32), 0);
        let iterations = w.constant("iterations", &Type::U32, iterations);
        multistage.await_oldest_stage(w);
        multistage.load_fragments(w, &0.into());

        let mut done = Expr::from(0);
        let streams = self.streams(w, looped, prefetch);
        let masked = Printer { is_short_of_registers: streams.is_some(), ..self.clone() };
        if let Some(streams) = streams {
            let mut turns = |name: &str, masks: Masks| {
                let tiles = streams.iter().fold(iterations.clone(), |least, stream| least.min(stream.tiles(masks)));
                w.constant(name, &Type::U32, tiles.max(prefetch.distance) - prefetch.distance)
            };
            let unmasked = turns("unmasked", Masks::None);
            done = turns("streamed", Masks::Edge);
            // One loop after the other would keep the addresses of both in registers.
            w.either(
                unmasked.equals(&done),
                |w| multistage.streamed_loop(w, &streams, Masks::None, &done),
                |w| multistage.streamed_loop(w, &streams, Masks::Edge, &done),
            );
        }
        w.for_each(
            Counter::below("turn", &iterations).stepping(done.cast(&Type::U32), 1.into()).unroll(1),
            |w, turn| {
                let counter = w.constant("k", &Type::S32, (start.cast(&Type::U32) + turn).cast(&Type::S32));
                multistage.iteration(w, &|w, share| {
                    let stage = prefetch.ring.previous_stage();
                    let ahead =
                        Ahead { counter: &counter, distance: prefetch.distance.into(), runs: true.into(), stage };
                    masked.start_loads(w, looped, prefetch, ahead, &|number, vector| share.has(number, vector));
                });
            },
        );
    }
}

/// One of the sets into which a stage's copies are dealt.
struct Share<'e> {
    number: &'e Expr,
    count: i64,
}

impl Share<'_> {
    /// Whether it has a vector of the group's load with this number. Each load starts in another set, which evens them out.
    fn has(&self, load: usize, vector: &Expr) -> Expr {
        if self.count == 1 { true.into() } else { ((vector + load as i64) % self.count).equals(self.number) }
    }
}

impl<'a> Multistage<'a, '_> {
    fn add(&mut self, w: &mut Writer, product: Value, accumulators: Expr) {
        let printer = self.printer;
        let plan = &printer.plan.products[&product];
        let cores = plan.cores.as_ref().expect("it multiplies fragments");
        printer.note_product(w, product);
        let factors = [plan.a.as_ref().expect("A is staged"), &plan.b];
        let operands = MmaInput::BOTH.map(|input| {
            let factor = factors[input];
            let is_same = |known: &Fragments<'_>| {
                (known.factor.source, known.input) == (factor.source, input)
                    && known.factor.tile == factor.tile
                    && known.cores.c == cores.c
            };
            self.fragments.iter().position(is_same).unwrap_or_else(|| {
                printer.check_fragment_banks(printer.program[product].op.operands()[input as usize], factor);
                let registers = w.uninitialised(["a", "b"][input], &factor.fragments_type().array(FRAGMENT_BUFFERS));
                self.fragments.push(Fragments { factor, cores, input, registers });
                self.fragments.len() - 1
            })
        });
        self.summands.push(Summand { product, cores, accumulators, operands });
    }

    /// Prints the first `turns` iterations, whose copies need no more than `masks`.
    fn streamed_loop(&self, w: &mut Writer, streams: &[Stream<'_>], masks: Masks, turns: &Expr) {
        let Self { printer, prefetch, .. } = *self;
        w.for_each(Counter::below("turn", turns).unroll(1), |w, _| {
            self.iteration(w, &|w, share| {
                let tiles = printer.tiles_of(prefetch.group, &prefetch.ring.previous_stage());
                for (number, (stream, (_, to))) in streams.iter().zip(&tiles).enumerate() {
                    printer.copy_from_stream(w, stream, masks, to, &|vector| share.has(number, vector));
                }
            });
            streams.iter().for_each(|stream| stream.advance(w));
        });
    }

    fn await_oldest_stage(&self, w: &mut Writer) {
        w.run(copy_wait(self.prefetch.distance - 1));
        self.printer.sync(w);
    }

    /// Loads the fragments of one step of the current stage, into the buffer for that step.
    fn load_fragments(&self, w: &mut Writer, step: &Expr) {
        let tiles = self.printer.tiles_of(self.prefetch.group, &self.prefetch.ring.stage());
        for Fragments { factor, cores, registers, .. } in &self.fragments {
            let (_, start): &(_, Buffer) =
                tiles.iter().find(|(load, _)| Source::Staged(*load) == factor.source).expect("it is in the group");
            self.printer.load_fragments(w, &registers.at(step % FRAGMENT_BUFFERS), start, factor, cores.threads, step);
        }
    }

    fn iteration(&self, w: &mut Writer, start_copies: &dyn Fn(&mut Writer, Share<'_>)) {
        let steps = self.summands[0].cores.steps();
        let count = COPYING_STEPS.min(steps - 1);
        let mut partial_sums = |summand: &Summand<'_>| {
            let is_promoted = is_promoted_by_stage(self.printer.plan, self.printer.kernel.room, summand.product);
            is_promoted.then(|| w.zeroed("partial", &Type::F32.array(summand.cores.c.values())))
        };
        let partials: Vec<_> = self.summands.iter().map(&mut partial_sums).collect();
        w.unrolled("step", steps, |w, step| {
            // The last step loads the fragments of the next stage's first.
            w.when(step.equals(steps - 1), |w| {
                w.run(copy_commit());
                self.await_oldest_stage(w);
                w.run(self.prefetch.ring.advance());
            });
            let next_step = w.index("next_step", (&step + 1) % steps);
            self.load_fragments(w, &next_step);
            w.when(step.less_than(count), |w| start_copies(w, Share { number: &step, count }));
            let of_step = |fragments: &Fragments<'_>| fragments.registers.at(&step % FRAGMENT_BUFFERS);
            self.fragments.iter().for_each(|fragments| fragments.factor.round_fragments(w, &of_step(fragments)));
            for (Summand { product, cores, accumulators, operands }, partial) in self.summands.iter().zip(&partials) {
                let accumulators = partial.as_ref().unwrap_or(accumulators);
                let [a, b] = operands.map(|place| of_step(&self.fragments[place]));
                cores.multiply_fragments(w, &self.printer.kernel.multiplies[product], accumulators, [&a, &b]);
            }
        });
        for (Summand { cores, accumulators, .. }, partial) in self.summands.iter().zip(partials) {
            if let Some(partial) = partial {
                w.unrolled("value", cores.c.values(), |w, value| {
                    w.run(accumulators.at(&value).increase(partial.at(&value)))
                });
            }
        }
    }
}
