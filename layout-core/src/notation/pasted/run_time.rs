//! Run-time integers: C++'s `4`, where `_4` is static, and Python's `cutlass.Int32(4)`.
//!
//! The notation takes every integer as static. That seldom changes more than how a layout's modes are merged, but
//! CuTe cannot sort or invert run-time strides. So such text is evaluated both ways, and CuTe's way wins if they disagree.

use core::ops::Range;

use super::item::Read;
use super::pointer::storage_of;
use super::reader::Reader;
use super::{integer, literal, located, stored, value_of};
use crate::dynamic::datum::Datum;
use crate::evaluation::op::Op;
use crate::notation::{ANY_THREAD, Expr, Form, MOVED};

/// What running one rule counts as, in the reader's steps.
const STEPS_OF_A_RULE: usize = 64;
/// About as many rules run to derive one.
const RULES_OF_A_TMA_ATOM: usize = 64;

pub(super) fn run_time<'a>(value: i64, position: &Range<usize>) -> Expr<'a> {
    located(Form::Value(Datum::RunTime(value)), position)
}

/// Makes each integer of `expr` static. Returns whether any was not.
pub(super) fn make_static(expr: &mut Expr) -> bool {
    match &mut expr.form {
        Form::Value(Datum::RunTime(value)) => {
            expr.form = Form::Integer(*value);
            true
        }
        Form::Value(value) => value.make_static(),
        _ => expr.parts_mut().fold(false, |any, part| make_static(part) | any),
    }
}

pub(super) fn has_run_time(expr: &Expr) -> bool {
    make_static(&mut expr.clone())
}

/// `expr` with thread 0 in place of any thread, and with no tensor moved. It serves questions that no first offset changes.
pub(super) fn for_first_thread(mut expr: Expr) -> Expr {
    fn replace(expr: &mut Expr) {
        match &mut expr.form {
            Form::Named { name: ANY_THREAD, .. } => expr.form = Form::Integer(0),
            Form::Named { name: MOVED, arguments: Some(tensor), .. } => {
                *expr = tensor.remove(0);
                replace(expr);
            }
            _ => expr.parts_mut().for_each(replace),
        }
    }
    replace(&mut expr);
    expr
}

/// The result of the text, with static integers only.
pub(super) fn settled(mut expr: Expr) -> Expr {
    if expr.is_values() {
        expr.parts_mut().for_each(|listed| *listed = settled(listed.clone()));
        return expr;
    }
    let in_cpp = expr.clone();
    if make_static(&mut expr)
        && let Ok(ours) = value_of(&expr)
        && let Ok(mut cutes) = value_of(&in_cpp)
    {
        cutes.make_static();
        if !agree(&ours, &cutes) {
            return stored(literal(cutes, &expr.position), storage_of(&expr));
        }
    }
    expr
}

/// Whether two values are equal, apart from how the modes of their layouts are merged.
fn agree(first: &Datum, second: &Datum) -> bool {
    let each = |first: &[Datum], second: &[Datum]| {
        first.len() == second.len() && first.iter().zip(second).all(|(first, second)| agree(first, second))
    };
    let coalesced = |layout| Datum::run(Op::Coalesce, &[layout]).ok();
    match (first, second) {
        (Datum::Tuple(first), Datum::Tuple(second)) => each(first, second),
        (Datum::Tensor(first), Datum::Tensor(second)) => each(&**first, &**second),
        (Datum::Layout { .. }, Datum::Layout { .. }) => coalesced(first) == coalesced(second),
        _ => first == second,
    }
}

fn rules_in(expr: &Expr) -> usize {
    let own = match expr.form {
        Form::Named { name: "make_tma_atom" | "make_tma_copy", .. } => RULES_OF_A_TMA_ATOM,
        Form::Named { .. } | Form::Layout(_) | Form::Chain(_) => 1,
        _ => 0,
    };
    expr.parts().map(rules_in).sum::<usize>() + own
}

impl<'a> Reader<'_, 'a> {
    /// An integer that is not marked as static.
    pub(super) fn run_time_integer(&self, value: i64, position: &Range<usize>) -> Expr<'a> {
        if self.dialect.is_pure_cpp() { run_time(value, position) } else { integer(value, position) }
    }

    /// The value of `expr`, in which an integer is a run-time one if it is in the text.
    pub(super) fn value(&mut self, expr: &Expr) -> Read<Datum> {
        self.spend(1 + STEPS_OF_A_RULE * rules_in(expr), &expr.position)?;
        value_of(expr).or_else(|_| self.static_value(expr))
    }

    /// The value of `expr` as the notation has it.
    pub(super) fn static_value(&mut self, expr: &Expr) -> Read<Datum> {
        self.spend(1 + STEPS_OF_A_RULE * rules_in(expr), &expr.position)?;
        let mut fixed = expr.clone();
        make_static(&mut fixed);
        Ok(value_of(&fixed)?)
    }

    /// A value of the kind that `expr` gives, to choose an overload by. A mistake is left for the evaluator to report.
    pub(super) fn sample(&mut self, expr: &Expr) -> Option<Datum> {
        self.static_value(&for_first_thread(expr.clone())).ok()
    }
}
