//! Recognises the commonest functions of scalars, which then run in a loop of their own and not in the interpreter.
//!
//! They are so short that choosing their instructions would take longer than doing them.

use super::activations::{Activation, Curve};
use super::elementwise::RowForm;
use crate::tile::ScalarFunction;
use crate::tile::ir::{Binary, Op, Value};

/// The function's first argument.
const X: Value = Value(0);

/// `middle(x + bias) + residual`, as at the end of a network's layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cpu) struct Layer {
    pub(in crate::cpu) bias: Option<Addend>,
    pub(in crate::cpu) middle: Middle,
    pub(in crate::cpu) residual: Option<Addend>,
}

/// An argument of the function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cpu) struct Addend {
    pub(in crate::cpu) number: usize,
    pub(in crate::cpu) form: RowForm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cpu) enum Middle {
    Identity,
    /// The maximum with a constant.
    AtLeast(f32),
    Curve(Curve),
}

impl Layer {
    pub(super) fn of(function: &ScalarFunction, forms: &[RowForm], activations: &[Activation]) -> Option<Self> {
        let op = |value: Value| &function.nodes[value.number()].op;
        // The operands of this operator in both orders, if it computes `value`.
        let operands = |value: Value, wanted: Binary| {
            let Op::Binary(operator, a, b) = *op(value) else { return None };
            (operator == wanted).then_some([(a, b), (b, a)])
        };
        let without_addend = |value: Value| {
            let split = |(rest, addend): (Value, Value)| match *op(addend) {
                Op::Argument(number) if addend != X => Some((rest, Some(Addend { number, form: forms[number] }))),
                _ => None,
            };
            operands(value, Binary::Add).into_iter().flatten().find_map(split).unwrap_or((value, None))
        };
        let without_middle = |value: Value| {
            let split = |(rest, least): (Value, Value)| match *op(least) {
                Op::Constant(bits) => Some((rest, Middle::AtLeast(f32::from_bits(bits)))),
                _ => None,
            };
            match activations.iter().find(|each| each.result == value) {
                Some(activation) => Some((activation.operand, Middle::Curve(activation.curve))),
                None => operands(value, Binary::Max).into_iter().flatten().find_map(split),
            }
        };
        // Each of those operations keeps its type, so they are all on `f32`, as the result is.
        let (activated, residual) = without_addend(function.result);
        let (biased, middle) = without_middle(activated).unwrap_or((activated, Middle::Identity));
        let (input, bias) = without_addend(biased);
        (input == X).then_some(Self { bias, middle, residual })
    }
}

#[cfg(test)]
mod tests {
    use super::super::activations;
    use super::*;
    use crate::tile::Scalar;

    fn layer_of(function: fn(Scalar<f32>, Scalar<f32>) -> Scalar<f32>) -> Option<(bool, Middle, bool)> {
        let function =
            ScalarFunction::new("it", || function(ScalarFunction::float(), ScalarFunction::float())).unwrap();
        let layer = Layer::of(&function, &[RowForm::Splat; 2], &activations::find(&function))?;
        Some((layer.bias.is_some(), layer.middle, layer.residual.is_some()))
    }

    #[test]
    fn layers_are_recognised_in_either_order_and_nothing_else_is() {
        assert_eq!(layer_of(|x, _| x.max(0.0)), Some((false, Middle::AtLeast(0.0), false)));
        assert_eq!(layer_of(|x, y| y + x), Some((false, Middle::Identity, true)));
        assert_eq!(layer_of(|x, y| (x + y).gelu_tanh()), Some((true, Middle::Curve(Curve::GeluTanh), false)));
        assert_eq!(layer_of(|x, y| y + (y + x).silu()), Some((true, Middle::Curve(Curve::Silu), true)));
        assert_eq!(layer_of(|x, y| x.gelu() + y), Some((false, Middle::Curve(Curve::Gelu), true)));
        assert_eq!(layer_of(|x, _| x + x), None);
        assert_eq!(layer_of(|x, y| x - y), None);
        assert_eq!(layer_of(|x, y| y.silu() + x), None);
        assert_eq!(layer_of(|x, y| x.max(f32::MIN) * y.sigmoid()), None);
    }
}
