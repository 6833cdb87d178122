//! Random webs of products, whose loads, products, loops and branches come in any order.
//!
//! All tiles of one role are alike, so many loads could share a ring. Each product is read as late as may be, so many are in
//! flight. All numbers are small integers, and a target must match the reference exactly.

use std::panic::Location;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::{Generator, Pick, first_telling};
use crate::tests::case::{Case, Given};
use crate::tile::ir::{
    Axis, BATCH, Binary, Comparison, Indices, Op, Parameter, Place, Program, ROWS, Shape, Statement, Store, Type,
    Value, Window,
};

/// The most steps of the reference for one case.
const STEPS: usize = 3_000_000;
const FACTOR: Type = Type::Bf16;
/// A result has the shape of an A, so it can become one.
const A: Shape = Shape { rows: 64, columns: 16 };
const B: Shape = Shape { rows: 16, columns: 16 };
/// The tiles in each input.
const TILES: i64 = 8;
/// The most loops and branches inside one another.
const NESTING: usize = 2;

/// One role's input, and the loads of it that are in scope.
#[derive(Clone)]
struct Supply {
    parameter: usize,
    shape: Shape,
    /// The loads that no product has read yet.
    unread: Vec<Value>,
    read: Vec<Value>,
}

/// What a block can use.
#[derive(Clone)]
struct Scope {
    a: Supply,
    b: Supply,
    /// A scalar that differs between iterations, or between tiles.
    counter: Value,
}

/// What a block does next.
#[derive(Clone, Copy)]
enum Move {
    LoadA,
    LoadB,
    Multiply,
    Repeat,
    Choose,
}

pub fn case(seed: u64) -> Case {
    let mut rng = SmallRng::seed_from_u64(seed);
    first_telling(STEPS, || Generator::new(&mut rng, [A.rows, A.columns, B.columns]).web_kernel())
}

impl Generator<'_> {
    fn web_kernel(mut self) -> (Program, Vec<Given>) {
        self.grid = [3, 1, 1];
        self.stray_store_odds = 40;
        let output = Parameter::Output { ty: Type::F32, rows: A.rows, columns: Some(A.columns) };
        let output = self.add_matrices(output, [self.grid[ROWS] * A.rows as i64, A.columns as i64, 1]);
        let [a, b] = [A, B].map(|shape| {
            let extents = [TILES * shape.rows as i64, shape.columns as i64, 1];
            let parameter = self.add_matrices(Parameter::Input(FACTOR), extents);
            Supply { parameter, shape, unread: Vec::new(), read: Vec::new() }
        });
        let counter = self.position(ROWS).value;
        let zero = self.constant(Type::F32, 0);
        let zeros = self.broadcast(zero, A);
        let value = self.web(Scope { a, b, counter }, zeros);
        let place = self.own_place(output, A, zero);
        self.program.body.push(Statement::Store(Store { place, value, line: Location::caller() }));
        (self.program, self.arguments)
    }

    /// Fills a block, and gives `sums` plus its products.
    fn web(&mut self, mut scope: Scope, mut sums: Value) -> Value {
        use Move::{Choose, LoadA, LoadB, Multiply, Repeat};
        let mut results = Vec::new();
        // Inner blocks are shorter.
        for _ in 0..self.rng.random_range(1..=3 * (NESTING + 1 - self.nesting)) {
            let simple = [LoadA, LoadA, LoadB, Multiply, Multiply, Multiply, Multiply];
            let nests = self.nesting < NESTING && self.rng.random_bool(0.3);
            match self.rng.pick(if nests { &[Repeat, Repeat, Choose] } else { &simple }) {
                LoadA => self.load_ahead(&mut scope.a, scope.counter),
                LoadB => self.load_ahead(&mut scope.b, scope.counter),
                Multiply => {
                    let a = self.take_load(&mut scope.a, scope.counter);
                    let b = self.take_load(&mut scope.b, scope.counter);
                    let addend = if self.rng.one_in(4) { results.pop() } else { None };
                    results.push(self.multiply(a, b, addend));
                }
                Repeat => sums = self.web_in_loop(&scope, sums),
                Choose => {
                    let condition =
                        if self.rng.one_in(3) { self.late_condition(sums) } else { self.mostly_true(scope.counter) };
                    sums = self.branch_on(condition, |this| vec![this.web(scope.clone(), sums)], |_| vec![sums])[0];
                }
            }
        }
        // A block that ends with a product can be overlapped, or rotated if that product takes another's result.
        let last_a = self.rng.random_bool(0.6).then(|| match results.pop() {
            Some(result) => self.as_factor(result),
            None => self.take_load(&mut scope.a, scope.counter),
        });
        let sums = results.into_iter().fold(sums, |sums, result| self.combine(Binary::Add, sums, result));
        last_a.map_or(sums, |a| {
            let b = self.take_load(&mut scope.b, scope.counter);
            self.multiply(a, b, Some(sums))
        })
    }

    fn web_in_loop(&mut self, scope: &Scope, sums: Value) -> Value {
        let start = self.constant(Type::I32, 0);
        let end = self.trip_count(3);
        self.repeat_between([start, end], 3, &[sums], |this, state, counter| {
            vec![this.web(Scope { counter, ..scope.clone() }, state[0])]
        })[0]
    }

    /// A condition that a producer cannot compute, so that the consumers do the loads under it.
    fn late_condition(&mut self, sums: Value) -> Value {
        let greatest = Axis::BOTH.into_iter().fold(sums, |tile, axis| self.reduce(Binary::Max, axis, tile));
        let zero = self.constant(Type::F32, 0);
        self.compare(Comparison::LessOrEqual, zero, greatest)
    }

    fn load_ahead(&mut self, supply: &mut Supply, counter: Value) {
        let load = self.load_some_tile(supply, counter);
        supply.unread.push(load);
    }

    /// A load that is in scope, or a new one.
    fn take_load(&mut self, supply: &mut Supply, counter: Value) -> Value {
        if !supply.read.is_empty() && self.rng.one_in(6) {
            return self.rng.pick(&supply.read);
        }
        let is_new = supply.unread.is_empty() || self.rng.one_in(2);
        let load = if is_new { self.load_some_tile(supply, counter) } else { supply.unread.swap_remove(0) };
        supply.read.push(load);
        load
    }

    fn load_some_tile(&mut self, supply: &Supply, counter: Value) -> Value {
        let &Supply { parameter, shape, .. } = supply;
        let shift = self.rng.random_range(0..TILES as i32 - 2);
        let tile = self.with_constant(counter, Binary::Add, shift);
        let first = self.with_constant(tile, Binary::Multiply, shape.rows as i32);
        let rows = match self.rng.random_range(0..12) {
            0 | 1 => {
                let [start, end] = [3, 40].map(|rows| self.constant(Type::I32, shift * shape.rows as i32 + rows));
                Indices::Range { first, window: Some(Window { start, end }) }
            }
            2 => {
                let in_tile = self.define(Op::Iota(Axis::Rows), Type::I32, shape.reduced(Axis::Columns));
                Indices::Each(self.combine(Binary::Add, in_tile, first))
            }
            _ => Indices::Range { first, window: None },
        };
        let columns = Indices::Range { first: self.constant(Type::I32, 0), window: None };
        let batch = self.position(BATCH).value;
        let place = Place { parameter, rows, columns, batch, traversals: [None; 3] };
        self.define(Op::Load { place, padding: 0 }, FACTOR, shape)
    }

    /// A result, clamped so that it is exact as an A.
    fn as_factor(&mut self, result: Value) -> Value {
        let capped = self.with_constant(result, Binary::Min, 9);
        let clamped = self.with_constant(capped, Binary::Max, -9);
        self.cast(clamped, FACTOR)
    }
}
