//! Random loops and branches.

use std::panic::Location;

use rand::Rng;

use super::{Generator, Pick, Sweep};
use crate::tile::ir::{Arm, Axis, Binary, Branch, Carried, Loop, Op, Shape, Statement, Type, Value};

impl Generator<'_> {
    /// A value like `model`, for a loop or a branch to define.
    fn bind_like(&mut self, model: Value) -> Value {
        self.declare(Op::Bound, self.program[model].ty, self.program[model].shape)
    }

    /// An inner block, which at times also stores.
    fn arm(&mut self, body: impl FnOnce(&mut Self) -> Vec<Value>) -> Arm {
        let outer = std::mem::take(&mut self.program.body);
        let visible = self.visible.len();
        self.nesting += 1;
        let yields = body(self);
        if self.rng.one_in(self.stray_store_odds) {
            let parameter = self.rng.random_range(0..self.arguments.len().min(3));
            self.store(parameter, None, 1);
        }
        self.nesting -= 1;
        self.visible.truncate(visible);
        Arm { body: std::mem::replace(&mut self.program.body, outer), yields }
    }

    /// The start and the end of a loop that runs about `count` times.
    fn loop_bounds(&mut self, count: i32) -> [Value; 2] {
        let constants =
            |this: &mut Self, start: i32, end: i32| [this.constant(Type::I32, start), this.argument(Type::I32, end)];
        let end = match self.rng.random_range(0..20) {
            0 => return constants(self, i32::MAX - count, i32::MAX),
            1 => return constants(self, 2, i32::MIN),
            2 => return constants(self, -1, count),
            3..=5 => return [self.sweep().value, self.argument(Type::I32, count)],
            6..=8 => {
                let any = self.looked_up(Shape::SCALAR, i64::from(count) + 2);
                self.with_constant(any, Binary::Min, count)
            }
            9 | 10 => {
                let sweep = self.sweep().value;
                let bounded = self.with_constant(sweep, Binary::And, 3);
                self.with_constant(bounded, Binary::Add, count - 1)
            }
            11..=14 => self.constant(Type::I32, count),
            _ => self.argument(Type::I32, count),
        };
        [self.constant(Type::I32, 0), end]
    }

    /// A loop. `step` gets the carried values and the counter.
    pub(super) fn repeat(
        &mut self,
        initial: &[Value],
        step: impl FnOnce(&mut Self, &[Value], Value) -> Vec<Value>,
    ) -> Vec<Value> {
        // The longest go round a ring of stages.
        let count = self.rng.pick(if self.counters.is_empty() { &[1, 2, 3, 3, 4, 6, 9] } else { &[1, 2, 3] });
        let bounds = self.loop_bounds(count);
        self.repeat_between(bounds, count, initial, step)
    }

    /// A loop with these bounds, whose counter is mostly below `count`.
    pub(super) fn repeat_between(
        &mut self,
        [start, end]: [Value; 2],
        count: i32,
        initial: &[Value],
        step: impl FnOnce(&mut Self, &[Value], Value) -> Vec<Value>,
    ) -> Vec<Value> {
        let counter = self.bind_like(start);
        let current: Vec<Value> = initial.iter().map(|&value| self.bind_like(value)).collect();
        self.counters.push(Sweep { value: counter, count: count.into() });
        let Arm { body, yields } = self.arm(|this| {
            this.visible.extend(&current);
            step(this, &current, counter)
        });
        self.counters.pop();
        let results: Vec<Value> = initial.iter().map(|&value| self.bind_like(value)).collect();
        let carry =
            |i: usize| Carried { initial: initial[i], current: current[i], next: yields[i], result: results[i] };
        let carried = (0..initial.len()).map(carry).collect();
        self.program.body.push(Statement::Loop(Loop { start, end, counter, carried, body, line: Location::caller() }));
        self.visible.extend(&results);
        results
    }

    /// A branch, each of whose arms `arm` makes.
    pub(super) fn choose(&mut self, arm: impl Fn(&mut Self) -> Vec<Value>) -> Vec<Value> {
        let condition = self.value(Type::Bool, Shape::SCALAR, self.nesting as u32 % 2 * 2);
        self.branch_on(condition, &arm, &arm)
    }

    pub(super) fn branch_on(
        &mut self,
        condition: Value,
        if_true: impl FnOnce(&mut Self) -> Vec<Value>,
        if_false: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let [if_true, if_false] = [self.arm(if_true), self.arm(if_false)];
        let results: Vec<Value> = if_true.yields.iter().map(|&value| self.bind_like(value)).collect();
        let branch = Branch { condition, if_true, if_false, results: results.clone(), line: Location::caller() };
        self.program.body.push(Statement::Branch(branch));
        self.visible.extend(&results);
        results
    }

    pub(super) fn branch(&mut self, ty: Type, shape: Shape, depth: u32) -> Value {
        let count = self.rng.pick(&[1, 1, 2]);
        self.choose(|this| {
            (0..count).map(|number| this.value(ty, shape, if number == 0 { depth } else { 0 })).collect()
        })[0]
    }

    /// A value that depends on the carried value `current`.
    fn updated(&mut self, current: Value, depth: u32) -> Value {
        let (ty, shape) = (self.program[current].ty, self.program[current].shape);
        let is_number = matches!(ty, Type::F32 | Type::I32);
        if is_number && shape.rows > 1 && shape.columns > 1 && self.rng.one_in(2) {
            return self.product(ty, shape, Some(current), depth);
        }
        let other = self.value(ty, shape, depth);
        let op = if is_number {
            Op::Binary(self.rng.pick(&[Binary::Add, Binary::Add, Binary::Subtract, Binary::Max]), other, current)
        } else {
            Op::Select { condition: self.comparison(shape, 0), if_true: current, if_false: other }
        };
        self.define(op, ty, shape)
    }

    pub(super) fn looped(&mut self, ty: Type, shape: Shape, depth: u32) -> Value {
        let zero = self.constant(ty, 0);
        let first = if self.rng.one_in(2) { self.broadcast(zero, shape) } else { self.value(ty, shape, depth / 2) };
        let results = match self.rng.random_range(0..6) {
            // The two swap, or one is the other's past.
            0 | 1 => {
                let second = self.value(ty, shape, 0);
                self.repeat(&[first, second], |this, current, _| {
                    let new = this.updated(current[0], depth);
                    let (a, b) = (current[0], current[1]);
                    this.rng.pick(&[[b, a], [b, new], [b, new], [new, a], [new, new], [b, first]]).into()
                })
            }
            // A statistic of each row is carried too, as in attention.
            2 if ty == Type::F32 => {
                let column = shape.reduced(Axis::Columns);
                let start = self.value(ty, column, 0);
                self.repeat(&[first, start], |this, current, _| {
                    let statistic = this.updated(current[1], depth + 1);
                    let shifted = this.define(Op::Binary(Binary::Subtract, current[0], statistic), ty, shape);
                    vec![this.updated(shifted, depth), statistic]
                })
            }
            // The places of loads depend on a carried index.
            3 => {
                let start = self.constant(Type::I32, 1);
                self.repeat(&[first, start], |this, current, _| {
                    this.counters.push(Sweep { value: current[1], count: 3 });
                    let next = vec![this.updated(current[0], depth), this.looked_up(Shape::SCALAR, 3)];
                    this.counters.pop();
                    next
                })
            }
            _ => self.repeat(&[first], |this, current, _| vec![this.updated(current[0], depth)]),
        };
        if results.len() > 1 && self.program[results[1]].shape == shape && self.program[results[1]].ty == ty {
            self.rng.pick(&results)
        } else {
            results[0]
        }
    }
}
