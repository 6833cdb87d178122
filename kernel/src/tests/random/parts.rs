//! The operands, the control and the single operations from which chains and webs are built.

use rand::Rng;

use super::operands::{self, Contents};
use super::{Generator, Pick};
use crate::tests::case::Given;
use crate::tile::ir::{Axis, BATCH, Binary, Comparison, Op, Parameter, Product, ROWS, Shape, Type, Value};

impl Generator<'_> {
    /// Adds a tensor of small integers, which mostly suits TMA.
    pub(super) fn add_matrices(&mut self, parameter: Parameter, extents: [i64; 3]) -> usize {
        let is_plain = !self.rng.one_in(8);
        let tensor =
            operands::tensor(parameter.ty(), extents, parameter.is_output(), is_plain, Contents::Small, self.rng);
        self.add_parameter(parameter, Given::Tensor(tensor))
    }

    /// A number up to `most`, which mostly differs from tile to tile. At times it is -1.
    pub(super) fn trip_count(&mut self, most: i32) -> Value {
        let any = self.rng.random_range(0..=most);
        match self.rng.random_range(0..8) {
            0 => self.constant(Type::I32, any),
            1 => self.argument(Type::I32, any),
            2..=4 => {
                let [row, matrix] = [ROWS, BATCH].map(|mode| self.position(mode).value);
                let tile = self.combine(Binary::Add, row, matrix);
                let shifted = self.with_constant(tile, Binary::Add, any);
                self.with_constant(shifted, Binary::Remainder, most + 1)
            }
            _ => {
                let entry = self.looked_up(Shape::SCALAR, i64::from(most) + 2);
                let bounded = self.with_constant(entry, Binary::Min, most);
                self.with_constant(bounded, Binary::Max, -1)
            }
        }
    }

    /// A condition that a producer can compute too.
    pub(super) fn mostly_true(&mut self, counter: Value) -> Value {
        let number = if self.rng.one_in(2) { self.looked_up(Shape::SCALAR, 3) } else { counter };
        let remainder = self.with_constant(number, Binary::Remainder, 3);
        let one = self.constant(Type::I32, 1);
        self.compare(Comparison::NotEqual, remainder, one)
    }

    /// `b` broadcasts to the shape of `a`.
    #[track_caller]
    pub(super) fn combine(&mut self, operator: Binary, a: Value, b: Value) -> Value {
        self.define(Op::Binary(operator, a, b), self.program[a].ty, self.program[a].shape)
    }

    #[track_caller]
    pub(super) fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        self.define(Op::Compare(comparison, a, b), Type::Bool, self.program[a].shape)
    }

    #[track_caller]
    pub(super) fn cast(&mut self, value: Value, ty: Type) -> Value {
        self.define(Op::Cast(value), ty, self.program[value].shape)
    }

    #[track_caller]
    pub(super) fn reduce(&mut self, operator: Binary, axis: Axis, operand: Value) -> Value {
        self.define(Op::Reduce { operator, axis, operand }, Type::F32, self.program[operand].shape.reduced(axis))
    }

    #[track_caller]
    pub(super) fn multiply(&mut self, a: Value, b: Value, addend: Option<Value>) -> Value {
        let shape = Shape { rows: self.program[a].shape.rows, columns: self.program[b].shape.columns };
        self.define(Op::Product(Product { a, b, addend, scale: None, warps: None }), Type::F32, shape)
    }
}
