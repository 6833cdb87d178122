//! Recording the operations of arrays, with their types as values. So a user's crate compiles only thin wrappers.
//!
//! This is also where narrow types are widened for arithmetic, which leaves the IR with few cases.

use std::fmt::Debug;

use super::ir::{Axis, Binary, Comparison, Op, Shape, Type, Unary};
use super::trace::{Handle, define, with_recorder};

/// A recorded value with its type and its shape.
#[derive(Clone, Copy, Debug)]
pub(super) struct Untyped {
    pub(super) handle: Handle,
    pub(super) ty: Type,
    pub(super) shape: Shape,
}

/// The shape to which two others broadcast.
pub(super) fn common_shape(a: Shape, b: Shape) -> Shape {
    Shape { rows: a.rows.max(b.rows), columns: a.columns.max(b.columns) }
}

/// The bits of a literal, or after a refusal, zeros.
#[track_caller]
pub(super) fn checked_bits(bits: Option<u32>, literal: &dyn Debug, ty: Type) -> u32 {
    if bits.is_none() {
        with_recorder(|recorder| recorder.refuse(format_args!("{literal:?} does not fit in {ty}")));
    }
    bits.unwrap_or(0)
}

impl Untyped {
    #[track_caller]
    pub(super) fn source(op: Op, ty: Type, shape: Shape) -> Self {
        Self { handle: define(ty, shape, [], |[]| op), ty, shape }
    }

    #[track_caller]
    pub(super) fn constant(ty: Type, bits: u32) -> Self {
        Self::source(Op::Constant(bits), ty, Shape::SCALAR)
    }

    #[track_caller]
    pub(super) fn broadcast(self, shape: Shape) -> Self {
        if shape == self.shape {
            return self;
        }
        Self { handle: define(self.ty, shape, [self.handle], |[operand]| Op::Broadcast(operand)), shape, ..self }
    }

    /// One conversion of the IR, or none.
    #[track_caller]
    fn converted(self, ty: Type) -> Self {
        if ty == self.ty {
            return self;
        }
        Self { handle: define(ty, self.shape, [self.handle], |[operand]| Op::Cast(operand)), ty, ..self }
    }

    #[track_caller]
    fn widened(self) -> Self {
        self.converted(self.ty.wide())
    }

    /// As Rust's `as`.
    #[track_caller]
    pub(super) fn cast(self, ty: Type) -> Self {
        if ty == self.ty {
            return self;
        }
        let integer = |value: i32| value.cast_unsigned();
        let number = match self.ty {
            Type::Bool => self.select(Self::constant(Type::I32, 1), Self::constant(Type::I32, 0)),
            _ => self.widened(),
        };
        let wide = number.converted(ty.wide());
        let range = match (number.ty, ty) {
            (Type::F32, Type::I8) => [i8::MIN.into(), i8::MAX.into()],
            (Type::F32, Type::U8) => [u8::MIN.into(), u8::MAX.into()],
            _ => return wide.converted(ty),
        };
        let [least, greatest] = range.map(integer);
        let raised = wide.binary(Binary::Max, Self::constant(Type::I32, least));
        raised.binary(Binary::Min, Self::constant(Type::I32, greatest)).converted(ty)
    }

    #[track_caller]
    pub(super) fn unary(self, operator: Unary) -> Self {
        let wide = self.widened();
        let handle = define(wide.ty, wide.shape, [wide.handle], |[operand]| Op::Unary(operator, operand));
        Self { handle, ..wide }.converted(self.ty)
    }

    #[track_caller]
    pub(super) fn binary(self, operator: Binary, other: Self) -> Self {
        let (ty, shape) = (self.ty.wide(), common_shape(self.shape, other.shape));
        let operands = [self.widened().handle, other.widened().handle];
        Self { handle: define(ty, shape, operands, |[a, b]| Op::Binary(operator, a, b)), ty, shape }.converted(self.ty)
    }

    #[track_caller]
    pub(super) fn compare(self, comparison: Comparison, other: Self) -> Self {
        let (ty, shape) = (Type::Bool, common_shape(self.shape, other.shape));
        let operands = [self.widened().handle, other.widened().handle];
        Self { handle: define(ty, shape, operands, |[a, b]| Op::Compare(comparison, a, b)), ty, shape }
    }

    /// `self` is the condition.
    #[track_caller]
    pub(super) fn select(self, if_true: Self, if_false: Self) -> Self {
        let (ty, shape) = (if_true.ty, common_shape(self.shape, common_shape(if_true.shape, if_false.shape)));
        let operands = [self.handle, if_true.handle, if_false.handle];
        let select = |[condition, if_true, if_false]: [_; 3]| Op::Select { condition, if_true, if_false };
        Self { handle: define(ty, shape, operands, select), ty, shape }
    }

    #[track_caller]
    pub(super) fn transposed(self) -> Self {
        if self.shape == Shape::SCALAR {
            return self;
        }
        let shape = self.shape.transposed();
        Self { handle: define(self.ty, shape, [self.handle], |[operand]| Op::Transpose(operand)), shape, ..self }
    }

    /// Reduces along each of `axes` in turn, and rounds once.
    #[track_caller]
    pub(super) fn reduce(self, operator: Binary, axes: &[Axis]) -> Self {
        let mut partial = self.widened();
        for &axis in axes {
            if partial.shape.along(axis) != 1 {
                partial.shape = partial.shape.reduced(axis);
                let reduce = |[operand]: [_; 1]| Op::Reduce { operator, axis, operand };
                partial.handle = define(partial.ty, partial.shape, [partial.handle], reduce);
            }
        }
        partial.converted(self.ty)
    }
}
