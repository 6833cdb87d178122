//! Random chains of products, in the shape of attention: scores become weights, and weights the A of a second product.
//!
//! Their tiles and most of their operands suit TMA and `wgmma`. In place of exponentials, weights are shifted scores and
//! sums are rescaled by -1. So all numbers are small integers, and a target must match the reference exactly.

use std::panic::Location;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::operands::Contents;
use super::{Generator, Pick, Sweep, first_telling};
use crate::tests::case::{Case, Given};
use crate::tile::ir::{
    Axis, BATCH, Binary, Comparison, Indices, Op, Parameter, Place, Program, ROWS, Shape, Statement, Store, Type,
    Value, Window,
};

/// The most steps of the reference for one case.
const STEPS: usize = 1_500_000;
/// The tiles of keys in each matrix, and the pages.
const KEY_TILES: i64 = 6;
/// The weight of a row's highest score. Every smaller integer is exact in `Bf16`.
const TOP_WEIGHT: i32 = 64;
/// It is below every score.
const MASKED: i32 = -2000;

/// How a step finds its keys and values.
#[derive(Clone, Copy, PartialEq)]
enum Walk {
    Forwards,
    Backwards,
    /// A table has the number of the tile.
    Listed,
    /// A table has the number of a matrix.
    Paged,
    /// The loop carries the number of the tile, and adds to it.
    Counted,
    /// The loop carries the number of a matrix, and a table has the next.
    Linked,
}

/// Where one step's keys and values are, and the cursor of the next step.
struct Stop {
    tile: Value,
    matrix: Value,
    cursor: Value,
}

/// What a uniform branch is around, in each step.
#[derive(Clone, Copy, PartialEq)]
enum Skipped {
    Nothing,
    /// It runs only if some row's highest score has grown.
    Rescaling,
    /// The values are loaded before the branch.
    SecondProduct,
    SecondProductAndLoad,
    Step,
}

/// What all the loops of a kernel share.
#[derive(Clone, Copy)]
struct Chain {
    ty: Type,
    queries: usize,
    keys: usize,
    depth: usize,
    /// The numbers of the parameters.
    q: usize,
    k: usize,
    v: usize,
    walk: Walk,
    skipped: Skipped,
    /// Whether some keys and values have windows, and some loops have bounds that show that they run.
    has_edges: bool,
}

/// What the loops carry. Whatever a kernel does not read is pruned.
#[derive(Clone, Copy)]
struct State {
    sums: Value,
    /// For each query, its highest score and the sum of its weights.
    high: Value,
    total: Value,
    /// The number of a tile or of a matrix.
    cursor: Value,
}

impl State {
    fn of(values: &[Value]) -> Self {
        Self { sums: values[0], high: values[1], total: values[2], cursor: values[3] }
    }

    fn values(self) -> Vec<Value> {
        vec![self.sums, self.high, self.total, self.cursor]
    }
}

pub fn case(seed: u64) -> Case {
    let mut rng = SmallRng::seed_from_u64(seed);
    let extents = [rng.pick(&[64, 64, 128]), rng.pick(&[16, 32, 32, 64]), rng.pick(&[16, 32, 64, 64])];
    first_telling(STEPS, || Generator::new(&mut rng, extents).chain_kernel(seed.is_multiple_of(2)))
}

impl Generator<'_> {
    fn chain_kernel(mut self, has_edges: bool) -> (Program, Vec<Given>) {
        use Skipped::{Nothing, Rescaling, SecondProduct, SecondProductAndLoad, Step};
        use Walk::{Backwards, Counted, Forwards, Linked, Listed, Paged};
        let [queries, keys, depth] = self.extents;
        // A persistent block gets several tiles.
        self.grid = self.rng.pick(&[[3, 1, 1], [2, 1, 2], [1, 1, 3]]);
        self.stray_store_odds = 40;
        let ty = self.rng.pick(&[Type::F16, Type::Bf16]);
        let walk = self.rng.pick(&[Forwards, Forwards, Forwards, Backwards, Listed, Paged, Paged, Counted, Linked]);
        let skipped = self.rng.pick(&[Nothing, Nothing, Nothing, Rescaling, SecondProduct, SecondProductAndLoad, Step]);

        let columns = depth as i64 - self.rng.pick(&[0, 0, 8]);
        let of_queries = [self.extent_of(self.grid[ROWS], queries), columns, self.grid[BATCH]];
        let of_keys = match walk {
            Paged | Linked => [keys as i64, columns, KEY_TILES],
            _ => [self.extent_of(KEY_TILES, keys), columns, self.grid[BATCH]],
        };
        let stored = self.rng.pick(&[ty, ty, Type::F32]);
        let output =
            self.add_matrices(Parameter::Output { ty: stored, rows: queries, columns: Some(depth) }, of_queries);
        let [q, k, v] = [of_queries, of_keys, of_keys].map(|extents| self.add_matrices(Parameter::Input(ty), extents));
        let v = if self.rng.one_in(8) { k } else { v };
        let chain = Chain { ty, queries, keys, depth, q, k, v, walk, skipped, has_edges };

        let state = self.attend(chain);
        let statistics = self.combine(Binary::Add, state.high, state.total);
        let result = self.combine(Binary::Add, state.sums, statistics);
        let value = if stored == Type::F32 { result } else { self.cast(result, stored) };
        let place = self.own_place(output, self.program[value].shape, state.cursor);
        self.program.body.push(Statement::Store(Store { place, value, line: Location::caller() }));
        (self.program, self.arguments)
    }

    /// All of the kernel's loops.
    fn attend(&mut self, chain: Chain) -> State {
        let mut filled = |number: i32, columns: usize| {
            let scalar = self.constant(Type::F32, number);
            self.broadcast(scalar, Shape { rows: chain.queries, columns })
        };
        let state = State {
            sums: filled(0, chain.depth),
            high: filled(MASKED, 1),
            total: filled(0, 1),
            cursor: self.constant(Type::I32, 1),
        };
        let q = (!self.rng.one_in(6)).then(|| self.queries(chain));
        if !self.rng.one_in(3) {
            return self.loops_in_a_row(chain, q, state);
        }
        let bounds = [self.constant(Type::I32, 0), self.trip_count(2)];
        State::of(&self.repeat_between(bounds, 2, &state.values(), |this, state, _| {
            let q = q.or_else(|| this.rng.one_in(2).then(|| this.queries(chain)));
            this.loops_in_a_row(chain, q, State::of(state)).values()
        }))
    }

    /// Loops that hand on their state. Mostly, each starts where the one before ended. Without `q`, each step loads it.
    fn loops_in_a_row(&mut self, chain: Chain, q: Option<Value>, mut state: State) -> State {
        let mut start = self.constant(Type::I32, 0);
        let loops = self.rng.pick(&[1, 2, 2, 3, 3]);
        for _ in 0..loops {
            let most = if loops == 1 { 7 } else { self.rng.pick(&[1, 2, 3, 4]) };
            let count = self.trip_count(most);
            let mut end = self.combine(Binary::Add, start, count);
            if chain.has_edges && self.rng.one_in(2) {
                end = self.with_constant(end, Binary::Max, 1);
            }
            state = State::of(&self.repeat_between([start, end], most, &state.values(), |this, state, counter| {
                let step = |this: &mut Self| this.step(chain, q, State::of(state), counter).values();
                if chain.skipped != Skipped::Step {
                    return step(this);
                }
                let condition = this.mostly_true(counter);
                this.branch_on(condition, step, |_| state.to_vec())
            }));
            start = if self.rng.one_in(5) { start } else { end };
        }
        state
    }

    fn step(&mut self, chain: Chain, q: Option<Value>, state: State, counter: Value) -> State {
        let Stop { tile, matrix, cursor } = self.walk(chain.walk, counter, state.cursor);
        let load = |this: &mut Self, parameter: usize| this.load_rows(chain, parameter, chain.keys, tile, matrix);
        let q = q.unwrap_or_else(|| self.queries(chain));
        let k = load(self, chain.k);
        let early_v =
            (chain.skipped != Skipped::SecondProductAndLoad && self.rng.one_in(3)).then(|| load(self, chain.v));
        let transposed = self.define(Op::Transpose(k), chain.ty, self.program[k].shape.transposed());
        let mut scores = self.multiply(q, transposed, None);
        if self.rng.one_in(3) {
            scores = self.masked(scores, counter);
        }

        let highest = self.reduce(Binary::Max, Axis::Columns, scores);
        let high = self.combine(Binary::Max, state.high, highest);
        let threshold = self.with_constant(high, Binary::Subtract, TOP_WEIGHT);
        let shifted = self.combine(Binary::Subtract, scores, threshold);
        let weights = self.with_constant(shifted, Binary::Max, 0);
        let has_grown = self.compare(Comparison::Less, state.high, high);
        let [if_true, if_false] = [-1, 1].map(|factor| self.constant(Type::F32, factor));
        let factor =
            self.define(Op::Select { condition: has_grown, if_true, if_false }, Type::F32, self.program[high].shape);
        let row_sums = self.reduce(Binary::Add, Axis::Columns, weights);
        let rescaled_total = self.combine(Binary::Multiply, state.total, factor);
        let total = self.combine(Binary::Add, rescaled_total, row_sums);

        let rescale = |this: &mut Self| vec![this.combine(Binary::Multiply, state.sums, factor)];
        let rescaled = if chain.skipped == Skipped::Rescaling {
            let least = self.reduce(Binary::Min, Axis::Rows, factor);
            let any_has_grown = self.compare(Comparison::Less, least, if_false);
            self.branch_on(any_has_grown, rescale, |_| vec![state.sums])[0]
        } else {
            rescale(self)[0]
        };
        let v = early_v.or_else(|| (chain.skipped != Skipped::SecondProductAndLoad).then(|| load(self, chain.v)));
        let accumulate = |this: &mut Self| {
            let a = this.cast(weights, chain.ty);
            let b = v.unwrap_or_else(|| load(this, chain.v));
            vec![this.multiply(a, b, Some(rescaled))]
        };
        let sums = if matches!(chain.skipped, Skipped::SecondProduct | Skipped::SecondProductAndLoad) {
            let condition = self.mostly_true(counter);
            self.branch_on(condition, accumulate, |_| vec![rescaled])[0]
        } else {
            accumulate(self)[0]
        };
        State { sums, high, total, cursor }
    }

    fn walk(&mut self, walk: Walk, counter: Value, cursor: Value) -> Stop {
        let zero = self.constant(Type::I32, 0);
        let own_matrix = self.position(BATCH).value;
        let entry = |this: &mut Self, column: Value| {
            let indices = [(Indices::Each(own_matrix), this.grid[BATCH]), (Indices::Each(column), 2 * KEY_TILES)];
            let batch = Sweep { value: zero, count: 1 };
            this.load_from(Type::I32, Shape::SCALAR, Contents::Indices(KEY_TILES), indices, batch)
        };
        let usual = Stop { tile: counter, matrix: own_matrix, cursor };
        match walk {
            Walk::Forwards => usual,
            Walk::Backwards => {
                let last = self.constant(Type::I32, KEY_TILES as i32 - 1);
                Stop { tile: self.combine(Binary::Subtract, last, counter), ..usual }
            }
            Walk::Listed => Stop { tile: entry(self, counter), ..usual },
            Walk::Paged => Stop { tile: zero, matrix: entry(self, counter), cursor },
            Walk::Counted => {
                let next = self.with_constant(cursor, Binary::Add, 1);
                Stop { tile: cursor, cursor: self.with_constant(next, Binary::Remainder, KEY_TILES as i32), ..usual }
            }
            Walk::Linked => Stop { tile: zero, matrix: cursor, cursor: entry(self, cursor) },
        }
    }

    /// The tile's queries: mostly as they are loaded, and at times computed in registers.
    fn queries(&mut self, chain: Chain) -> Value {
        let [tile, matrix] = [ROWS, BATCH].map(|mode| self.position(mode).value);
        let q = self.load_rows(chain, chain.q, chain.queries, tile, matrix);
        if !self.rng.one_in(5) {
            return q;
        }
        let wide = self.cast(q, Type::F32);
        let negated = self.with_constant(wide, Binary::Multiply, -1);
        self.cast(negated, chain.ty)
    }

    fn load_rows(&mut self, chain: Chain, parameter: usize, rows: usize, tile: Value, matrix: Value) -> Value {
        let columns = Indices::Range { first: self.constant(Type::I32, 0), window: None };
        let mut lines = self.tile(tile, rows);
        if let Indices::Range { window, .. } = &mut lines
            && chain.has_edges
            && parameter != chain.q
            && self.rng.one_in(3)
        {
            let start = self.rng.random_range(-2..rows as i32 / 2);
            let end = start + self.rng.random_range(0..3 * rows as i32);
            *window = Some(Window { start: self.constant(Type::I32, start), end: self.constant(Type::I32, end) });
        }
        let place = Place { parameter, rows: lines, columns, batch: matrix, traversals: [None; 3] };
        self.define(Op::Load { place, padding: 0 }, chain.ty, Shape { rows, columns: chain.depth })
    }

    /// Masks the scores beyond a diagonal that moves with `counter`.
    fn masked(&mut self, scores: Value, counter: Value) -> Value {
        let shape = self.program[scores].shape;
        let [rows, columns] =
            Axis::BOTH.map(|axis| self.define(Op::Iota(axis), Type::I32, shape.reduced(axis.other())));
        let keys = self.combine(Binary::Add, columns, counter);
        let condition = self.define(Op::Compare(Comparison::LessOrEqual, keys, rows), Type::Bool, shape);
        let if_false = self.constant(Type::F32, MASKED);
        self.define(Op::Select { condition, if_true: scores, if_false }, Type::F32, shape)
    }
}
