//! The machine that runs chains.
//!
//! Choosing an instruction costs about as much as doing it for one vector, so the accumulator has eight. Columns that do not
//! fill it get a pass of their own with four vectors, and the last a pass with one.

#![expect(clippy::needless_range_loop, reason = "the indices name registers")]

use std::ops::Range;

use half::{bf16, f16};

use super::functions::{self, Memory};
use super::pipeline;
use super::prefetch::Streams;
use super::tile::{Extents, Tile, elements, elements_mut, transposed};
use crate::cpu::plan::{Chain, Code, Instruction, MAX_CHUNK, Prefetch, Reduction, Source};
use crate::simd::raw::MAX_LANES;
use crate::simd::{Present, Simd, Store, Vector, dispatch, groups};
use crate::tile::ir::{Binary, Type, Value};

const MOST_VECTORS: usize = MAX_CHUNK / MAX_LANES;
const FEWER_VECTORS: usize = MOST_VECTORS / 2;

/// One run of a chain. For a chain of one column, rows and columns are exchanged here.
pub(super) struct Job<'a> {
    pub(super) chain: &'a Chain,
    tiles: &'a [Tile],
    pub(super) extents: Extents,
    pub(super) prefetches: &'a [Prefetch],
}

impl<'a> Job<'a> {
    #[inline]
    pub(super) fn new(chain: &'a Chain, tiles: &'a [Tile], extents: Extents, prefetches: bool) -> Self {
        let extents = if chain.is_column() { transposed(extents) } else { extents };
        Self { chain, tiles, extents, prefetches: if prefetches { &chain.prefetches } else { &[] } }
    }

    #[inline(always)]
    pub(super) fn tile(&self, value: Value) -> Tile {
        let tile = self.tiles[value.number()];
        if self.chain.is_column() { tile.transposed() } else { tile }
    }

    /// # Safety
    ///
    /// There must be a tile for each value of the plan. Those of the chain's values must have their elements for all of the
    /// extents, or for those that broadcast, and a unit stride unless they are splats.
    pub(super) unsafe fn run(&self, isa: Present) {
        // SAFETY: the caller's promise.
        dispatch!(isa, |simd| unsafe {
            match &self.chain.pipeline {
                Some(pipeline) => pipeline::run(simd, self, pipeline),
                None => self.interpret(simd),
            }
        });
    }

    #[inline(always)]
    unsafe fn interpret<S: Simd>(&self, simd: S) {
        let all = self.extents[1];
        let [first_end, second_end] = [MOST_VECTORS, FEWER_VECTORS].map(|count| all - all % (count * S::LANES));
        let pass = |columns: Range<usize>| Pass { job: self, columns };
        // SAFETY: the caller's promise. Each pass but the last has whole chunks.
        unsafe {
            if first_end > 0 {
                pass(0..first_end).run::<_, MOST_VECTORS>(simd);
            }
            if second_end > first_end {
                pass(first_end..second_end).run::<_, FEWER_VECTORS>(simd);
            }
            if all > second_end {
                pass(second_end..all).run::<_, 1>(simd);
            }
        }
    }
}

/// Some columns of all the rows of a job.
struct Pass<'a> {
    job: &'a Job<'a>,
    columns: Range<usize>,
}

impl Pass<'_> {
    #[inline(never)]
    unsafe fn run<S: Simd, const VECTORS: usize>(&self, simd: S) {
        let Job { chain, tiles, extents: [rows, _], .. } = *self.job;
        let Range { start, end } = self.columns;
        let (code, is_column) = (chain.code.as_slice(), chain.is_column());
        let streams = &Streams::new(self.job);
        simd.enable(
            #[inline(always)]
            // SAFETY: the caller's promise.
            move || unsafe {
                let mut x = [simd.splat(0.0); VECTORS];
                for row in 0..rows {
                    for reduction in &chain.reductions {
                        self.start_row(simd, reduction, row);
                    }
                    let mut column = start;
                    while column < end {
                        let count = if VECTORS == 1 { S::LANES.min(end - column) } else { VECTORS * S::LANES };
                        let position = if is_column { [column, row] } else { [row, column] };
                        let chunk = Chunk::<S, VECTORS> { simd, tiles, position, count };
                        streams.prefetch([row, column], count);
                        for instruction in code {
                            // Otherwise the compiler keeps the accumulator on the stack, for the sake of the longest instructions.
                            for vector in 0..VECTORS {
                                x[vector] = groups::pinned(x[vector]);
                            }
                            chunk.execute(instruction, &mut x);
                        }
                        column += count;
                    }
                    for reduction in &chain.reductions {
                        self.end_row(simd, reduction, row);
                    }
                }
            },
        );
    }

    /// A reduction along a row goes on from what the pass before has found. One down the columns starts in the first row.
    #[inline(always)]
    unsafe fn start_row<S: Simd>(&self, simd: S, reduction: &Reduction, row: usize) {
        let identity = functions::identity(reduction.operator, reduction.ty);
        let result = self.job.tile(reduction.result).at([row, self.columns.start]);
        // SAFETY: the result has an element for each row, or consecutive ones for the columns. A temporary holds a vector.
        unsafe {
            match reduction.partial {
                Some(partial) => {
                    let mut vector = simd.splat(identity);
                    if self.columns.start > 0 {
                        vector = simd.first_lanes(1).select(result.cast::<f32>().read(), vector);
                    }
                    vector.store(elements_mut::<f32>(self.job.tiles[partial.number()].start, S::LANES));
                }
                None if row == 0 => elements_mut(result, self.columns.len()).fill(identity),
                None => {}
            }
        }
    }

    #[inline(always)]
    unsafe fn end_row<S: Simd>(&self, simd: S, reduction: &Reduction, row: usize) {
        let Some(partial) = reduction.partial else { return };
        let result = self.job.tile(reduction.result).at([row, 0]);
        // SAFETY: as in `start_row`.
        unsafe {
            let partial = simd.load(elements::<f32>(self.job.tiles[partial.number()].start, S::LANES));
            match (reduction.ty, reduction.operator) {
                (Type::F32, Binary::Add) => result.cast::<f32>().write(partial.reduce_sum()),
                (Type::F32, Binary::Min) => result.cast::<f32>().write(partial.reduce_min()),
                (Type::F32, _) => result.cast::<f32>().write(partial.reduce_max()),
                (_, Binary::Add) => result.cast::<i32>().write(partial.to_bits().reduce_sum()),
                (_, Binary::Min) => result.cast::<i32>().write(partial.to_bits().reduce_min()),
                _ => result.cast::<i32>().write(partial.to_bits().reduce_max()),
            }
        }
    }
}

/// The elements that the accumulator holds at one time. Only a chunk of one vector may have fewer than fill it.
#[derive(Clone, Copy)]
struct Chunk<'a, S, const VECTORS: usize> {
    simd: S,
    tiles: &'a [Tile],
    position: Extents,
    count: usize,
}

impl<S: Simd, const VECTORS: usize> Chunk<'_, S, VECTORS> {
    #[inline(always)]
    unsafe fn address(self, source: Source) -> *mut u8 {
        // SAFETY: there is a tile for each value.
        unsafe { self.tiles.get_unchecked(source.value.number()) }.at(self.position)
    }

    #[inline(always)]
    unsafe fn load<E: Store<Lane = f32>>(self, start: *mut u8, vector: usize) -> Vector<f32, S> {
        // SAFETY: the caller's promise.
        unsafe {
            if VECTORS == 1 {
                self.simd.load_partial(elements::<E>(start, self.count))
            } else {
                self.simd.load(elements::<E>(start.add(vector * S::LANES * size_of::<E>()), S::LANES))
            }
        }
    }

    #[inline(always)]
    unsafe fn save<E: Store<Lane = f32>>(self, target: Source, x: &[Vector<f32, S>; VECTORS]) {
        // SAFETY: the caller's promise.
        unsafe {
            let start = self.address(target);
            if VECTORS == 1 {
                return x[0].store_partial(elements_mut::<E>(start, self.count));
            }
            for vector in 0..VECTORS {
                x[vector].store(elements_mut::<E>(start.add(vector * S::LANES * size_of::<E>()), S::LANES));
            }
        }
    }

    #[inline(always)]
    unsafe fn execute(self, instruction: &Instruction, accumulator: &mut [Vector<f32, S>; VECTORS]) {
        let simd = self.simd;
        /// Replaces each vector `x` of the accumulator, with one loop for each way in which the operands can be splats.
        macro_rules! update {
            (|$x:pat_param $(, $operand:ident)*| $result:expr) => {
                update!(@bind vector, [$($operand)*], {}, $x, $result)
            };
            (@bind $vector:ident, [], {$($bindings:tt)*}, $x:pat_param, $result:expr) => {
                for $vector in 0..VECTORS {
                    $($bindings)*
                    let $x = accumulator[$vector];
                    accumulator[$vector] = $result;
                }
            };
            (@bind $vector:ident, [$operand:ident $($rest:ident)*], {$($bindings:tt)*}, $x:pat_param, $result:expr) => {{
                let start = self.address(instruction.$operand);
                if instruction.$operand.is_splat {
                    let splat = simd.splat(start.cast::<f32>().read());
                    update!(@bind $vector, [$($rest)*], {$($bindings)* let $operand = splat;}, $x, $result)
                } else {
                    update!(
                        @bind $vector, [$($rest)*], {$($bindings)* let $operand = self.load::<f32>(start, $vector);},
                        $x, $result
                    )
                }
            }};
        }
        macro_rules! widen {
            ($type:ty) => {{
                let start = self.address(instruction.a);
                for vector in 0..VECTORS {
                    accumulator[vector] = self.load::<$type>(start, vector);
                }
            }};
        }
        /// Four vectors at a time fit in the registers of AVX2, with what is computed from them.
        macro_rules! side_by_side {
            ($function:ident) => {{
                let (fours, rest) = accumulator.as_chunks_mut::<4>();
                if let [first, ..] = fours {
                    *first = groups::$function(*first);
                }
                if let [_, second] = fours {
                    *second = groups::$function(*second);
                }
                if let [x] = rest {
                    [*x] = groups::$function([*x]);
                }
            }};
        }
        /// Combines the vectors in a tree, and then with the partial result.
        macro_rules! reduce {
            ($operator:expr, |$a:ident, $b:ident| $combined:expr) => {{
                let mut tree = *accumulator;
                if VECTORS == 1 {
                    tree[0] = simd.first_lanes(self.count).select(tree[0], functions::identity($operator, Type::F32));
                }
                for node in 0..VECTORS - 1 {
                    let ($a, $b) = (tree[2 * node % VECTORS], tree[(2 * node + 1) % VECTORS]);
                    tree[node] = $combined;
                }
                let partial = elements_mut::<f32>(self.address(instruction.a), S::LANES);
                let ($a, $b) = (simd.load(partial), tree[VECTORS.saturating_sub(2)]);
                $combined.store(partial);
            }};
        }
        // SAFETY: the caller's promise. The plan chose each code by the type of its operands.
        unsafe {
            match instruction.code {
                Code::Load => update!(|_, a| a),
                Code::LoadF16 => widen!(f16),
                Code::LoadBf16 => widen!(bf16),
                Code::Save => self.save::<f32>(instruction.a, accumulator),
                Code::SaveF16 => self.save::<f16>(instruction.a, accumulator),
                Code::SaveBf16 => self.save::<bf16>(instruction.a, accumulator),
                Code::Add => update!(|x, a| x + a),
                Code::Subtract => update!(|x, a| x - a),
                Code::SubtractFrom => update!(|x, a| a - x),
                Code::Multiply => update!(|x, a| x * a),
                Code::Divide => update!(|x, a| x / a),
                Code::Min => update!(|x, a| x.min(a)),
                Code::Max => update!(|x, a| x.max(a)),
                Code::Square => update!(|x| x * x),
                Code::MultiplyAdd => update!(|x, a, b| x.mul_add(a, b)),
                Code::MultiplySubtract => update!(|x, a, b| x.mul_add(a, -b)),
                Code::AddProduct => update!(|x, a, b| a.mul_add(b, x)),
                Code::Exp => side_by_side!(exp),
                Code::Exp2 => side_by_side!(exp2),
                Code::Select => update!(|x, a, b| x.to_bits().eq(0).select(b, a)),
                Code::SumInto => reduce!(Binary::Add, |a, b| a + b),
                Code::MaxInto => reduce!(Binary::Max, |a, b| a.max(b)),
                Code::Call => {
                    let a = Memory {
                        start: self.address(instruction.a),
                        is_splat: instruction.a.is_splat,
                        count: self.count,
                    };
                    // Only a copy has its address taken, so the accumulator stays in registers.
                    let mut spilled = *accumulator;
                    functions::call(simd, instruction.function, &mut spilled, a);
                    *accumulator = spilled;
                }
            }
        }
    }
}
