//! Random operations.

use layout_types::DynLayout;
use rand::Rng;

use super::operands::Contents;
use super::{Generator, Pick};
use crate::tile::ir::{Axis, Binary, Comparison, Op, Product, Shape, Type, Unary, Value};

/// The threads of a kernel with overrides.
const THREADS: usize = 128;

fn layout(notation: String) -> DynLayout {
    notation.parse().unwrap_or_else(|error| panic!("{error}"))
}

impl Generator<'_> {
    /// A value that is at most about `depth` operations from a load.
    pub(super) fn value(&mut self, ty: Type, shape: Shape, depth: u32) -> Value {
        let is_alike = |value: &Value| self.program[*value].ty == ty && self.program[*value].shape == shape;
        let known: Vec<Value> = self.visible.iter().copied().filter(is_alike).collect();
        if !known.is_empty() && self.rng.one_in(if depth == 0 { 2 } else { 5 }) {
            return self.rng.pick(&known);
        }
        let mut value = if depth == 0 { self.source(ty, shape) } else { self.operation(ty, shape, depth - 1) };
        if self.has_overrides && self.rng.one_in(6) {
            value = self.overridden(value);
        }
        self.visible.push(value);
        value
    }

    /// A value that broadcasts to `shape`.
    fn fitting(&mut self, ty: Type, shape: Shape, depth: u32) -> Value {
        let shapes = [shape, shape, shape.reduced(Axis::Rows), shape.reduced(Axis::Columns), Shape::SCALAR];
        let (shape, depth) = (self.rng.pick(&shapes), self.rng.random_range(0..=depth));
        self.value(ty, shape, depth)
    }

    /// Two operands that broadcast to `shape` together.
    fn pair(&mut self, ty: Type, shape: Shape, depth: u32) -> [Value; 2] {
        let [a, b] = if self.rng.one_in(10) {
            Axis::BOTH.map(|axis| self.value(ty, shape.reduced(axis), depth))
        } else {
            [self.value(ty, shape, depth), self.fitting(ty, shape, depth)]
        };
        self.rng.pick(&[[a, b], [b, a]])
    }

    pub(super) fn number(&mut self, ty: Type) -> f64 {
        self.rng.pick(&[Contents::Small, Contents::Small, Contents::Varied, Contents::Special]).draw(ty, self.rng)
    }

    fn source(&mut self, ty: Type, shape: Shape) -> Value {
        let is_scalar = shape == Shape::SCALAR;
        if is_scalar && self.rng.random_bool(0.7) || self.rng.one_in(25) {
            let number = self.number(ty);
            let scalar = match self.rng.random_range(0..4) {
                0 if ty == Type::I32 => self.sweep().value,
                1 if ty == Type::I32 => {
                    let mode = self.rng.random_range(0..3);
                    self.define(Op::Extent { parameter: 0, mode }, ty, Shape::SCALAR)
                }
                2 => self.argument(ty, number),
                _ => self.constant(ty, number),
            };
            return self.broadcast(scalar, shape);
        }
        match Axis::BOTH.into_iter().find(|axis| shape.along(axis.other()) == 1) {
            Some(axis) if ty == Type::I32 && self.rng.one_in(2) => self.define(Op::Iota(axis), ty, shape),
            _ if ty == Type::Bool => self.comparison(shape, 0),
            _ => self.load(ty, shape),
        }
    }

    fn operation(&mut self, ty: Type, shape: Shape, depth: u32) -> Value {
        let is_number = matches!(ty, Type::F32 | Type::I32);
        let is_vector = shape.rows == 1 || shape.columns == 1;
        let op = match self.rng.random_range(0..24) {
            0 | 1 if shape != Shape::SCALAR => Op::Transpose(self.value(ty, shape.transposed(), depth)),
            2 | 3 => {
                let [if_true, if_false] = self.pair(ty, shape, depth);
                Op::Select { condition: self.fitting(Type::Bool, shape, depth), if_true, if_false }
            }
            4 if !is_vector => {
                let vector = shape.reduced(self.rng.pick(&Axis::BOTH));
                Op::Broadcast(self.value(ty, vector, depth + 1))
            }
            5 | 6 if self.nesting < 3 => return self.looped(ty, shape, depth),
            7 if self.nesting < 3 => return self.branch(ty, shape, depth),
            8..=11 if ty == Type::Bool => return self.comparison(shape, depth),
            _ if ty != ty.wide() => Op::Cast(self.value(ty.wide(), shape, depth + 1)),
            8..=13 if is_number && is_vector => self.reduction(ty, shape, depth),
            8..=11 if is_number => {
                let addend = self.rng.one_in(2).then(|| self.value(ty, shape, depth));
                return self.product(ty, shape, addend, depth);
            }
            12..=14 if is_number => {
                let other = self.stored_type();
                let from = if other.wide() == ty && other != ty {
                    other
                } else if ty == Type::F32 {
                    Type::I32
                } else {
                    Type::F32
                };
                Op::Cast(self.value(from, shape, depth))
            }
            15..=18 => self.unary(ty, shape, depth),
            _ => self.binary(ty, shape, depth),
        };
        self.define(op, ty, shape)
    }

    fn positive(&mut self, value: Value) -> Value {
        let magnitude = self.define(Op::Unary(Unary::Abs, value), Type::F32, self.program[value].shape);
        self.with_constant(magnitude, Binary::Add, 0.5)
    }

    fn unary(&mut self, ty: Type, shape: Shape, depth: u32) -> Op {
        use Unary::{Abs, Exp, Exp2, Floor, Gelu, Log2, Negate, Not, Recip, RoughTanh, Round, Rsqrt, Sqrt, Tanh};
        let operator = self.rng.pick(match ty {
            Type::Bool => &[Not],
            Type::I32 => &[Negate, Abs, Not],
            _ => &[Negate, Abs, Exp, Exp2, Log2, Sqrt, Rsqrt, Recip, Tanh, RoughTanh, Gelu, Floor, Round],
        });
        let operand = self.value(ty, shape, depth);
        Op::Unary(
            operator,
            match operator {
                Log2 | Sqrt | Rsqrt | Recip if !self.rng.one_in(5) => self.positive(operand),
                Floor | Round => self.with_constant(operand, Binary::Multiply, 0.5),
                _ => operand,
            },
        )
    }

    fn binary(&mut self, ty: Type, shape: Shape, depth: u32) -> Op {
        use Binary::{Add, And, Divide, Max, Min, Multiply, Or, Remainder, ShiftLeft, ShiftRight, Subtract, Xor};
        let operator = self.rng.pick(match ty {
            Type::Bool => &[And, Or, Xor],
            Type::I32 => &[Add, Subtract, Multiply, Divide, Min, Max, Remainder, ShiftLeft, ShiftRight, And, Or, Xor],
            _ => &[Add, Add, Subtract, Multiply, Multiply, Divide, Min, Max],
        });
        let [a, b] = self.pair(ty, shape, depth);
        let avoids_zero = operator == Divide && ty == Type::F32 && !self.rng.one_in(5);
        Op::Binary(operator, a, if avoids_zero { self.positive(b) } else { b })
    }

    pub(super) fn comparison(&mut self, shape: Shape, depth: u32) -> Value {
        use Comparison::{Equal, Less, LessOrEqual, NotEqual};
        let ty = self.rng.pick(&[Type::F32, Type::I32]);
        let [a, b] = self.pair(ty, shape, depth);
        let comparison = self.rng.pick(&[Less, Less, LessOrEqual, LessOrEqual, Equal, NotEqual]);
        self.define(Op::Compare(comparison, a, b), Type::Bool, shape)
    }

    /// An extent for the other side of a tile that has the side `side`.
    pub(super) fn extent_beside(&mut self, side: usize) -> usize {
        let extent = self.rng.pick(&self.extents);
        if extent * side > 8192 { self.extents[2] } else { extent }
    }

    fn reduction(&mut self, ty: Type, shape: Shape, depth: u32) -> Op {
        let axes: Vec<Axis> = Axis::BOTH.into_iter().filter(|&axis| shape.along(axis) == 1).collect();
        let axis = self.rng.pick(&axes);
        let extent = self.extent_beside(shape.size());
        let whole =
            if axis == Axis::Rows { Shape { rows: extent, ..shape } } else { Shape { columns: extent, ..shape } };
        let operator = self.rng.pick(&[Binary::Add, Binary::Add, Binary::Min, Binary::Max]);
        Op::Reduce { operator, axis, operand: self.value(ty, whole, depth) }
    }

    /// An operand of a product, which is mostly a load or its transpose.
    fn factor(&mut self, ty: Type, shape: Shape, depth: u32) -> Value {
        match self.rng.random_range(0..5) {
            0 | 1 => self.load(ty, shape),
            2 | 3 if shape != Shape::SCALAR => {
                let loaded = self.load(ty, shape.transposed());
                self.define(Op::Transpose(loaded), ty, shape)
            }
            _ => self.value(ty, shape, depth.max(1)),
        }
    }

    pub(super) fn product(&mut self, ty: Type, shape: Shape, addend: Option<Value>, depth: u32) -> Value {
        use Type::{Bf16, E4m3, F16, F32, I8, U8};
        let floats = [F32, F16, F16, Bf16, Bf16, if cfg!(feature = "cuda") { E4m3 } else { F32 }];
        let factor = self.rng.pick(if ty == F32 { &floats } else { &[I8, U8] });
        let inner =
            if self.rng.one_in(3) { self.extent_beside(shape.rows.max(shape.columns)) } else { self.extents[2] };
        let a = self.factor(factor, Shape { columns: inner, ..shape }, depth);
        let b = self.factor(factor, Shape { rows: inner, ..shape }, depth);
        let suits_four_warps = shape.rows.is_multiple_of(64) && shape.columns.is_multiple_of(32);
        let arranges = self.has_overrides && suits_four_warps && self.rng.one_in(2);
        let warps = arranges
            .then(|| layout(self.rng.pick(&["(4,1):(1,0)", "(2,2):(1,2)", "(2,2):(2,1)", "(1,4):(0,1)"]).into()));
        self.define(Op::Product(Product { a, b, addend, scale: None, warps }), ty, shape)
    }

    /// The value, with a layout in a GPU's registers or in its shared memory.
    fn overridden(&mut self, value: Value) -> Value {
        let (ty, shape) = (self.program[value].ty, self.program[value].shape);
        let Shape { rows, columns } = shape;
        if !rows.is_power_of_two() || !columns.is_power_of_two() || shape.size() < 2 * THREADS {
            return value;
        }
        let values = shape.size() / THREADS;
        let held = [
            format!("({THREADS},{values}):(1,{THREADS})"),
            format!("({THREADS},{values}):({values},1)"),
            format!("((4,32),(2,{})):(({},2),(1,64))", values / 2, shape.size() / 4),
        ];
        let shared = [
            format!("({rows},{columns}):(1,{rows})"),
            format!("({rows},{columns}):({},1)", columns + 16),
            format!("Sw<3,3,3> o ({rows},{columns}):({columns},1)"),
        ];
        let choice = self.rng.random_range(0..3);
        if self.rng.one_in(2) {
            return self.define(Op::HeldAs(value, layout(held[choice].clone())), ty, shape);
        }
        self.program.definitions[value.number()].shared_as = Some(layout(shared[choice].clone()));
        value
    }
}
