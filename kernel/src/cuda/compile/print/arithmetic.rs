//! The expression of one element of each elementwise operation.

use crate::cuda::compile::parameters::c_type;
use crate::cuda::emit::headers::builtin::{floorf, rintf, tanhf};
use crate::cuda::emit::headers::functions::{narrow, plus, quick_tanh, times, widen};
use crate::cuda::emit::headers::tiles::{
    both, complement, either, exactly_one, float_from_bits, gelu, greater, infinite, lesser, magnitude, minus,
    narrow_e4m3, negated, quick_exp, quick_exp2, quick_log2, quick_recip, quick_rsqrt, quick_sqrt, quotient,
    quotient_by_variable, remainder_by_variable, remainder_of, rounded_product, rounded_sum, shifted_left,
    shifted_right, truncated, widen_e4m3,
};
use crate::cuda::emit::indexing::split_index;
use crate::cuda::emit::{self, Expr};
use crate::tile::ir::{Binary, Comparison, Definition, Op, Shape, Type, Unary};

pub(super) fn constant(ty: Type, bits: u32) -> Expr {
    let c_type = c_type(ty);
    match ty {
        Type::Bool => (bits != 0).into(),
        Type::I32 => Expr::from(i64::from(bits.cast_signed())).cast(&c_type),
        Type::I8 => Expr::from(i64::from(bits as i8)).cast(&c_type),
        Type::U8 => Expr::from(i64::from(bits)).cast(&c_type),
        Type::F32 if f32::from_bits(bits).is_finite() => Expr::float(&c_type, f32::from_bits(bits).into()),
        Type::F32 if bits == f32::INFINITY.to_bits() => infinite(),
        Type::F32 if bits == f32::NEG_INFINITY.to_bits() => negated(infinite()),
        Type::F32 => float_from_bits(Expr::word(bits)),
        Type::F64 => Expr::float(&c_type, 0.0),
        Type::F16 | Type::Bf16 | Type::E4m3 | Type::Tf32 => Expr::narrow_from_bits(&c_type, bits),
    }
}

/// The value that changes nothing in a reduction.
pub(super) fn identity(operator: Binary, ty: Type) -> Expr {
    let bits = match (operator, ty) {
        (Binary::Min, Type::F32) => f32::INFINITY.to_bits(),
        (Binary::Max, Type::F32) => f32::NEG_INFINITY.to_bits(),
        (Binary::Min, _) => i32::MAX.cast_unsigned(),
        (Binary::Max, _) => i32::MIN.cast_unsigned(),
        // The compiler drops an addition of this, but not one of +0.
        (_, Type::F32) => (-0.0_f32).to_bits(),
        _ => 0,
    };
    constant(ty, bits)
}

/// One element of a value, from the same element of each of its operands.
pub(super) fn elementwise(definition: &Definition, operands: &[Expr]) -> Expr {
    let &Definition { ref op, ty, shape, .. } = definition;
    match (op, operands) {
        (&Op::Binary(operator, ..), [a, b]) if ty == Type::F32 && shape == Shape::SCALAR => {
            unfused(operator, a.clone(), b.clone())
        }
        (Op::Broadcast(_), [operand]) => operand.clone(),
        (&Op::Unary(operator, _), [operand]) => unary(operator, operand.clone()),
        (Op::Cast(_), [operand]) => cast(operand.clone(), ty),
        (&Op::Binary(operator, ..), [a, b]) => binary(operator, a.clone(), b.clone()),
        (Op::Compare(comparison, ..), [a, b]) => match comparison {
            Comparison::Less => a.less_than(b),
            Comparison::LessOrEqual => a.at_most(b),
            Comparison::Equal => a.equals(b),
            Comparison::NotEqual => a.differs_from(b),
        },
        (Op::Select { .. }, [condition, if_true, if_false]) => condition.select(if_true, if_false),
        _ => unreachable!("{op:?} is not elementwise"),
    }
}

fn unary(operator: Unary, x: Expr) -> Expr {
    match operator {
        Unary::Not if *x.ty() == emit::Type::Bool => !x,
        Unary::Not => complement(x),
        Unary::Negate => negated(x),
        Unary::Abs => magnitude(x),
        Unary::Exp => quick_exp(x),
        Unary::Exp2 => quick_exp2(x),
        Unary::Log2 => quick_log2(x),
        Unary::Sqrt => quick_sqrt(x),
        Unary::Rsqrt => quick_rsqrt(x),
        Unary::Recip => quick_recip(x),
        Unary::Tanh => tanhf(x),
        Unary::RoughTanh => quick_tanh(x),
        Unary::Gelu => gelu(x),
        Unary::Floor => floorf(x),
        Unary::Round => rintf(x),
    }
}

/// Converts between a type and its wide one, or between `f32` and `s32`.
pub(super) fn cast(x: Expr, to: Type) -> Expr {
    match (x.ty(), to) {
        (emit::Type::Narrow(crate::Dtype::E4m3), _) => widen_e4m3(x),
        (emit::Type::Narrow(_), _) => widen(x).cast(&c_type(to)),
        (_, Type::E4m3) => narrow_e4m3(x),
        (_, Type::F16 | Type::Bf16) => narrow(&c_type(to), x),
        (emit::Type::F32, Type::I32) => truncated(x),
        _ => x.cast(&c_type(to)),
    }
}

pub(super) fn binary(operator: Binary, a: Expr, b: Expr) -> Expr {
    if let (Some(a), Some(b)) = (a.as_integer(), b.as_integer()) {
        return constant(Type::I32, operator.on_integers(a as i32, b as i32).cast_unsigned());
    }
    let is_float = [emit::Type::F32, emit::Type::F64].contains(a.ty());
    match (operator, b.as_integer()) {
        (Binary::Add | Binary::Subtract, Some(0)) | (Binary::Multiply | Binary::Divide, Some(1)) => a,
        (Binary::Add, _) if is_float => a + b,
        (Binary::Subtract, _) if is_float => a - b,
        (Binary::Multiply, _) if is_float => a * b,
        (Binary::Add, _) => plus(a, b),
        (Binary::Subtract, _) => minus(a, b),
        (Binary::Multiply, _) => times(a, b),
        (Binary::Divide, None) if !is_float => quotient_by_variable(a, b),
        (Binary::Remainder, None) => remainder_by_variable(a, b),
        (Binary::Divide, _) => quotient(a, b),
        (Binary::Remainder, _) => remainder_of(a, b),
        (Binary::Min, _) => lesser(a, b),
        (Binary::Max, _) => greater(a, b),
        (Binary::ShiftLeft, _) => shifted_left(a, b),
        (Binary::ShiftRight, _) => shifted_right(a, b),
        (Binary::And, _) => both(a, b),
        (Binary::Or, _) => either(a, b),
        (Binary::Xor, _) => exactly_one(a, b),
    }
}

/// Arithmetic on float scalars. The producer computes its own copy of a scalar, and must come to the same loops and branches.
///
/// Whether ptxas fuses an addition with the multiplication before it depends on that product's other uses, which differ between
/// the copies. A division and a GELU also end in a multiplication.
fn unfused(operator: Binary, a: Expr, b: Expr) -> Expr {
    match operator {
        Binary::Add => rounded_sum(a, b),
        Binary::Subtract => rounded_sum(a, negated(b)),
        Binary::Multiply => rounded_product(a, b),
        _ => binary(operator, a, b),
    }
}

/// [`split_index`] of a `u32`, which is quick in a loop also if the extent is not a constant.
pub(super) fn split(index: &Expr, extent: &Expr) -> (Expr, Expr) {
    if extent.as_integer().is_some() || index.as_integer().is_some() {
        return split_index(index, extent);
    }
    let (index, extent) = (index.cast(&emit::Type::U32), extent.cast(&emit::Type::U32));
    let outer = quotient_by_variable(index.clone(), extent.clone());
    (index - &outer * extent, outer)
}

/// What to call a variable that holds the result.
pub(super) fn noun(op: &Op) -> &'static str {
    match op {
        Op::Binary(Binary::Add, ..) | Op::Reduce { operator: Binary::Add, .. } => "sum",
        Op::Binary(Binary::Min, ..) | Op::Reduce { operator: Binary::Min, .. } => "least",
        Op::Binary(Binary::Max, ..) | Op::Reduce { operator: Binary::Max, .. } => "greatest",
        Op::Binary(Binary::Subtract, ..) => "difference",
        Op::Binary(Binary::Multiply, ..) => "multiplied",
        Op::Binary(Binary::Divide, ..) => "divided",
        Op::Unary(Unary::Exp | Unary::Exp2, _) => "exponential",
        Op::Unary(Unary::Recip | Unary::Rsqrt, _) => "reciprocal",
        Op::Cast(_) => "converted",
        Op::Compare(..) => "mask",
        Op::Select { .. } => "selected",
        Op::Product(_) => "product",
        Op::Load { .. } => "loaded",
        Op::Extent { .. } => "extent",
        Op::HeldAs(..) => "held",
        Op::Dequantise { .. } => "weights",
        Op::Bound => "state",
        _ => "value",
    }
}
