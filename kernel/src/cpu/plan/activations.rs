//! Finds the activations for which the vectors have a routine. The language writes most of them with several operations.
//!
//! The patterns are recorded from the language's own methods, so they follow any change to those.

use std::sync::LazyLock;

use crate::tile::ir::{Op, Value};
use crate::tile::scalar_function::renamed;
use crate::tile::{Scalar, ScalarFunction};

/// The methods of those names, in the language and on vectors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cpu) enum Curve {
    Gelu,
    GeluTanh,
    Silu,
}

/// A value that is a curve of `operand`.
#[derive(Clone, Copy)]
pub(super) struct Activation {
    pub(super) result: Value,
    pub(super) curve: Curve,
    pub(super) operand: Value,
}

static PATTERNS: LazyLock<[(Curve, ScalarFunction); 3]> = LazyLock::new(|| {
    let record = |method: fn(Scalar<f32>) -> Scalar<f32>| {
        ScalarFunction::new("an activation", || method(ScalarFunction::float())).expect("it is arithmetic on scalars")
    };
    [
        (Curve::Gelu, record(Scalar::gelu)),
        (Curve::GeluTanh, record(Scalar::gelu_tanh)),
        (Curve::Silu, record(Scalar::silu)),
    ]
});

/// All the values of the function that are activations.
pub(super) fn find(function: &ScalarFunction) -> Vec<Activation> {
    let at = |result: Value| {
        PATTERNS.iter().find_map(|&(curve, ref pattern)| {
            let mut operand = None;
            let is_found = matches(function, result, pattern, pattern.result, &mut operand);
            Some(Activation { result, curve, operand: operand.filter(|_| is_found)? })
        })
    };
    (0..function.nodes.len() as u32).map(Value).filter_map(at).collect()
}

/// Whether `value` is computed as the pattern's `part` is. `argument` is the value that stands for the pattern's argument.
fn matches(
    function: &ScalarFunction,
    value: Value,
    pattern: &ScalarFunction,
    part: Value,
    argument: &mut Option<Value>,
) -> bool {
    let (node, model) = (&function.nodes[value.number()], &pattern.nodes[part.number()]);
    if node.ty != model.ty {
        return false;
    }
    if let Op::Argument(_) = model.op {
        return *argument.get_or_insert(value) == value;
    }
    let without_operands = |op: &Op| renamed(op, |_| Value(0));
    let mut operands = node.op.operands().into_iter().zip(model.op.operands());
    without_operands(&node.op) == without_operands(&model.op)
        && operands.all(|(value, part)| matches(function, value, pattern, part, argument))
}
