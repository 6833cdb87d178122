//! An expression to its value, with each refusal traced to the guilty tokens.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::{Call, Expr, Form, Problem};
use crate::dynamic::datum::{Datum, Failure};
use crate::dynamic::listing::Listing;
use crate::evaluation::op::Op;
use crate::rules::validate::Param;
use crate::term::fault::Blame;
use crate::{ErrorKind, Value};

impl Call<'_> {
    /// Applies the operation to its operands' values. `place` is that of the whole call.
    pub(super) fn run(&self, values: &[Datum], place: &Range<usize>) -> Result<Datum, Problem> {
        Datum::run(self.op, &values.iter().collect::<Vec<_>>()).map_err(|failure| {
            let place = self.guilty(&failure, values).unwrap_or(place.clone());
            Problem { error: failure.error, place }
        })
    }

    /// The place of the smallest part of the operands that the failure can be pinned on.
    fn guilty(&self, failure: &Failure, values: &[Datum]) -> Option<Range<usize>> {
        let given = || {
            self.op
                .slots()
                .iter()
                .zip(&self.operands)
                .filter_map(|((param, _), operand)| Some((*param, operand.as_ref()?)))
        };
        let is_subject = |param| matches!(param, Param::Layout | Param::Function | Param::Applicable | Param::Tensor);
        let argument =
            || given().find(|(param, _)| !is_subject(*param)).filter(|_| given().any(|(param, _)| is_subject(param)));
        let argument = || argument().or(given().next_back()).map(|(_, operand)| operand);
        let divides =
            matches!(self.op, Op::LogicalDivide | Op::ZippedDivide | Op::TiledDivide | Op::FlatDivide | Op::CeilDiv);
        let (operand, stride) = match failure.blame {
            Blame::Call => return None,
            Blame::Operand => {
                return Some(
                    self.operands[values.iter().position(|value| *value == failure.culprit)?].as_ref()?.place.clone(),
                );
            }
            Blame::Argument => return Some(argument()?.place.clone()),
            Blame::ArgumentExtent if self.op == Op::WithStride => (self.operands[0].as_ref()?, false),
            Blame::ArgumentExtent => (argument()?, false),
            Blame::ArgumentStride => (argument()?, true),
            Blame::SubjectStride if divides => (argument()?, true),
            Blame::SubjectStride => (self.operands[0].as_ref()?, true),
        };
        let mut matching = Vec::new();
        numbers(operand, !stride, stride, &mut |value, place| {
            matching.extend((Datum::Integer(value) == failure.culprit).then(|| place.clone()))
        });
        Some(if let [place] = &matching[..] { place.clone() } else { operand.place.clone() })
    }
}

/// Visits the literal extents of `expr`, or with `strides` its literal strides. `inside` says whether they are at hand.
fn numbers(expr: &Expr, inside: bool, strides: bool, visit: &mut dyn FnMut(i64, &Range<usize>)) {
    match &expr.form {
        Form::Integer(value) if inside => visit(*value, &expr.place),
        Form::Tuple(items) => items.iter().for_each(|item| numbers(item, inside, strides, visit)),
        Form::Layout(halves) => numbers(&halves[usize::from(strides)], true, strides, visit),
        _ => {}
    }
}

/// The value of an expression. Holes and `?` count as integers that are known at run time.
pub fn evaluate(expr: &Expr) -> Result<Datum, Problem> {
    if let Some(call) = Call::of(expr)? {
        let operands = call.operands.iter().map(|operand| operand.as_ref().map_or(Ok(Datum::ABSENT), evaluate));
        return call.run(&operands.collect::<Result<Vec<_>, _>>()?, &expr.place);
    }
    Ok(match &expr.form {
        Form::Integer(value) => Datum::Integer(*value),
        Form::Keep => Datum::Keep,
        Form::Stored(inner, _) => evaluate(inner)?,
        Form::Value(value) => value.clone(),
        Form::Basis(stride, coordinate) => match evaluate(stride)? {
            step @ (Datum::Integer(_) | Datum::Unknown | Datum::Basis(..)) => Datum::Basis(Box::new(step), *coordinate),
            _ => return Err(Problem::syntax(&stride.place, format_args!("only an integer can stand before `@`"))),
        },
        Form::Tuple(items) => Datum::Tuple(items.iter().map(evaluate_item).collect::<Result<_, _>>()?),
        Form::Named { name: "LayoutLeft", .. } => Datum::Left,
        Form::Named { name: "LayoutRight", .. } => Datum::Right,
        Form::Named { arguments: Some(arguments), .. } => values(&arguments[0])?,
        _ => Datum::Unknown,
    })
}

/// `values` stays out of tuples, where many long lists could add up.
fn evaluate_item(item: &Expr) -> Result<Datum, Problem> {
    if let Form::Named { name: "values", .. } = item.form {
        return Err(Problem::new(ErrorKind::Limit, &item.place, format_args!("`values` cannot stand inside a tuple")));
    }
    evaluate(item)
}

/// What a layout or a tensor gives for each index, in order.
fn values(expr: &Expr) -> Result<Datum, Problem> {
    if let Some(part) =
        expr.find(&|part| matches!(part.form, Form::Hole(_) | Form::Unknown | Form::Named { name: "values", .. }))
    {
        return Err(Problem::syntax(
            &part.place,
            format_args!("`values` needs a layout that is written out in numbers"),
        ));
    }
    let listing = Listing::new(Value(evaluate(expr)?)).map_err(|error| Problem { error, place: expr.place.clone() })?;
    Ok(Datum::Values(Box::new(listing)))
}
