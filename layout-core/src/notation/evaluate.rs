//! An expression to its value, with each refusal traced to the tokens at fault.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::{Expr, Form, Invocation, LocatedError};
use crate::dynamic::datum::{Datum, RuleError};
use crate::dynamic::listing::Listing;
use crate::evaluation::op::Op;
use crate::rules::validate::Param;
use crate::term::fault::Blame;
use crate::{ErrorKind, Value};

/// The value of an expression. Holes and `?` count as integers that are known at run time.
pub fn evaluate(expr: &Expr) -> Result<Datum, LocatedError> {
    if let Some(invocation) = Invocation::of(expr)? {
        let operands = invocation.operands.iter().map(|operand| operand.as_ref().map_or(Ok(Datum::ABSENT), evaluate));
        return invocation.run(&operands.collect::<Result<Vec<_>, _>>()?, &expr.position);
    }
    Ok(match &expr.form {
        Form::Integer(value) => Datum::Integer(*value),
        Form::Keep => Datum::Keep,
        Form::Stored(inner, _) => evaluate(inner)?,
        Form::Value(value) => value.clone(),
        Form::Basis(step, axis) => match evaluate(step)? {
            step @ (Datum::Integer(_) | Datum::RunTime(_) | Datum::Unknown | Datum::Basis(..)) => {
                Datum::Basis(Box::new(step), *axis)
            }
            _ => {
                return Err(LocatedError::syntax(&step.position, format_args!("only an integer can stand before `@`")));
            }
        },
        Form::Tuple(items) => {
            let values = items.iter().map(|item| check_item(item).and_then(|()| evaluate(item)));
            Datum::Tuple(values.collect::<Result<_, _>>()?)
        }
        Form::Named { name: "LayoutLeft", .. } => Datum::Left,
        Form::Named { name: "LayoutRight", .. } => Datum::Right,
        // Every other name with arguments has an invocation.
        Form::Named { arguments: Some(arguments), .. } => list_values(&arguments[0])?,
        _ => Datum::Unknown,
    })
}

/// Refuses `values(..)` as an item of a tuple, where many long lists could add up past the limit on one.
pub(super) fn check_item(item: &Expr) -> Result<(), LocatedError> {
    if item.is_values() {
        let message = format_args!("`values` cannot stand inside a tuple");
        return Err(LocatedError::new(ErrorKind::Limit, &item.position, message));
    }
    Ok(())
}

/// `values(expr)`: what a layout or a tensor gives for each index, in order.
fn list_values(expr: &Expr) -> Result<Datum, LocatedError> {
    if let Some(part) = expr.find(&|part| matches!(part.form, Form::Hole(_) | Form::Unknown) || part.is_values()) {
        let message = format_args!("`values` needs a layout that is written out in numbers");
        return Err(LocatedError::syntax(&part.position, message));
    }
    let listing = Listing::new(Value(evaluate(expr)?));
    Ok(Datum::Values(Box::new(listing.map_err(|error| LocatedError { error, position: expr.position.clone() })?)))
}

/// Which of a layout's integers a refusal is about.
#[derive(Clone, Copy, PartialEq)]
enum Half {
    Extents,
    Strides,
}

impl<'a> Invocation<'a> {
    /// Applies the operation to its operands' values. `position` is that of the whole call.
    pub(super) fn run(&self, values: &[Datum], position: &Range<usize>) -> Result<Datum, LocatedError> {
        Datum::run(self.op, &values.iter().collect::<Vec<_>>()).map_err(|refused| {
            let position = self.position_at_fault(&refused, values).unwrap_or(position.clone());
            LocatedError { error: refused.error, position }
        })
    }

    /// The position of the smallest part of the operands that a refusal can be pinned on. `None` blames the whole call.
    fn position_at_fault(&self, refused: &RuleError, values: &[Datum]) -> Option<Range<usize>> {
        let operand = |index: usize| self.operands[index].as_ref();
        let divides =
            matches!(self.op, Op::LogicalDivide | Op::ZippedDivide | Op::TiledDivide | Op::FlatDivide | Op::CeilDiv);
        let (blamed, half) = match refused.blame {
            Blame::Call => return None,
            Blame::Operand => {
                let index = values.iter().position(|value| *value == refused.culprit)?;
                return Some(operand(index)?.position.clone());
            }
            Blame::Argument => return Some(self.argument()?.position.clone()),
            Blame::ArgumentExtent if self.op == Op::WithStride => (operand(0)?, Half::Extents),
            Blame::ArgumentExtent => (self.argument()?, Half::Extents),
            Blame::ArgumentStride => (self.argument()?, Half::Strides),
            // A divide complements its tiler, so the subject of that complement is the divide's argument.
            Blame::SubjectStride if divides => (self.argument()?, Half::Strides),
            Blame::SubjectStride => (operand(0)?, Half::Strides),
        };
        // If the number at fault is written just once in that operand, point at the number.
        let mut matching = Vec::new();
        for_each_literal(blamed, Half::Extents, half, &mut |value, position| {
            matching.extend((Datum::Integer(value) == refused.culprit).then(|| position.clone()))
        });
        Some(if let [position] = &matching[..] { position.clone() } else { blamed.position.clone() })
    }

    /// The operand that is applied to the layout or tensor, such as a tiler or a coordinate. If the operands are all
    /// layouts, or none is, it is the last.
    fn argument(&self) -> Option<&Expr<'a>> {
        let slots = self.op.slots().iter().zip(&self.operands);
        let mut given = slots.filter_map(|(slot, operand)| Some((slot.param, operand.as_ref()?)));
        let is_subject = |param| matches!(param, Param::Layout | Param::Function | Param::Applicable | Param::Tensor);
        let has_subject = given.clone().any(|(param, _)| is_subject(param));
        let other = given.clone().find(|(param, _)| has_subject && !is_subject(*param));
        other.or_else(|| given.next_back()).map(|(_, operand)| operand)
    }
}

/// Visits the integers written in `expr` that are of the half `wanted`. `bare` is the half that `expr` itself is in.
fn for_each_literal(expr: &Expr, bare: Half, wanted: Half, visit: &mut dyn FnMut(i64, &Range<usize>)) {
    match &expr.form {
        Form::Integer(value) if bare == wanted => visit(*value, &expr.position),
        Form::Tuple(items) => items.iter().for_each(|item| for_each_literal(item, bare, wanted, visit)),
        Form::Layout(halves) => {
            let [shape, stride] = &**halves;
            for_each_literal(if wanted == Half::Extents { shape } else { stride }, wanted, wanted, visit);
        }
        _ => {}
    }
}
