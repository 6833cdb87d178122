//! Recognises the commonest chains, which then run in a loop of their own and not in the interpreter.
//!
//! The passes of softmax, of norms and of attention all take the same stages in the same order, and only leave some out.

use super::{Code, Instruction, Source};
use crate::tile::ir::Value;

/// `exponential(input * factor + term) * last_factor * weights` in `f32`, which is saved or reduced along the chunks.
///
/// It does what a chain's code does. Like that code, it reads all of a chunk's operands before it saves the chunk.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Pipeline {
    pub(in crate::cpu) form: Form,
    pub(in crate::cpu) input: Value,
    /// These three are splats, and the other operands are not.
    pub(in crate::cpu) factor: Option<Value>,
    pub(in crate::cpu) term: Option<Value>,
    pub(in crate::cpu) last_factor: Option<Value>,
    pub(in crate::cpu) subtracts_term: bool,
    pub(in crate::cpu) weights: Option<Value>,
    pub(in crate::cpu) saved: Option<Value>,
}

/// The stages that a loop is compiled for. A splat that is left out costs so little that it needs no loop of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cpu) enum Form {
    Save,
    Sum,
    Max,
    WeightedSave,
    WeightedSum,
    /// These two save the exponentials, or sum them, or both.
    Exp,
    Exp2,
}

impl Pipeline {
    pub(super) fn of(code: &[Instruction]) -> Option<Self> {
        let [Instruction { code: Code::Load, a: Source { value: input, is_splat: false }, .. }, ref rest @ ..] = *code
        else {
            return None;
        };
        let mut rest = rest.iter().peekable();
        let mut next_of = |codes: &[Code], is_splat: bool| {
            rest.next_if(|next| codes.contains(&next.code) && next.a.is_splat == is_splat).copied()
        };

        let square = next_of(&[Code::Square], false);
        let affine = [Code::Multiply, Code::Add, Code::Subtract, Code::MultiplyAdd, Code::MultiplySubtract];
        let affine = if square.is_none() { next_of(&affine, true) } else { None };
        let (factor, term) = match affine {
            None => (None, None),
            Some(Instruction { code: Code::Multiply, a, .. }) => (Some(a.value), None),
            Some(Instruction { code: Code::Add | Code::Subtract, a, .. }) => (None, Some(a.value)),
            Some(Instruction { a, b, .. }) if b.is_splat => (Some(a.value), Some(b.value)),
            Some(_) => return None,
        };
        let subtracts_term = affine.is_some_and(|each| matches!(each.code, Code::Subtract | Code::MultiplySubtract));
        let (mut exponential, mut last_factor, mut weights) = (None, None, Some(input));
        if square.is_none() {
            exponential = next_of(&[Code::Exp, Code::Exp2], false).map(|each| each.code);
            last_factor = next_of(&[Code::Multiply], true).map(|each| each.a.value);
            weights = next_of(&[Code::Multiply], false).map(|each| each.a.value);
        }
        let saved_first = next_of(&[Code::Save], false);
        let reduction = next_of(&[Code::SumInto, Code::MaxInto], false).map(|each| each.code);
        let saved = saved_first.or_else(|| next_of(&[Code::Save], false)).map(|each| each.a.value);

        let form = match (exponential, weights, saved, reduction) {
            (Some(Code::Exp), None, _, None | Some(Code::SumInto)) => Form::Exp,
            (Some(Code::Exp2), None, _, None | Some(Code::SumInto)) => Form::Exp2,
            // A plain copy may be of integers, whose bits arithmetic would change.
            (None, None, Some(_), None) if affine.is_some() => Form::Save,
            (None, None, None, Some(Code::SumInto)) => Form::Sum,
            (None, None, None, Some(Code::MaxInto)) => Form::Max,
            (None, Some(_), Some(_), None) => Form::WeightedSave,
            (None, Some(_), None, Some(Code::SumInto)) => Form::WeightedSum,
            _ => return None,
        };
        let pipeline = Self { form, input, factor, term, last_factor, subtracts_term, weights, saved };
        rest.next().is_none().then_some(pipeline)
    }
}
