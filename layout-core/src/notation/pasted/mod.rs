//! What C++ and Python programs write and print, read as the plain notation.
//!
//! Only text takes this path. The macros have Rust's own names and arithmetic.

mod dumps;
mod forms;
mod operators;
mod pointers;
mod statements;
mod translate;

use alloc::vec::Vec;
use core::ops::Range;

pub use pointers::{Memory, Storage};
pub(super) use statements::read;

use super::{Expr, Form, Problem, evaluate};
use crate::ErrorKind;
use crate::dynamic::datum::Datum;

/// The value of a part, where the reading of the whole depends on it.
fn value_of(expr: &Expr) -> Result<Datum, Problem> {
    expr.check_known()?;
    match expr.find(&|part| matches!(part.form, Form::Named { name: "values", .. })) {
        Some(list) => Err(Problem::new(ErrorKind::Limit, &list.place, format_args!("`values` can only come last"))),
        None => evaluate(expr),
    }
}

/// `name(arguments)`, standing for the text at `place`.
fn call<'a>(name: &'a str, arguments: impl Into<Vec<Expr<'a>>>, place: &Range<usize>) -> Expr<'a> {
    let form =
        Form::Named { name, name_place: place.clone(), constants: Vec::new(), arguments: Some(arguments.into()) };
    Expr { form, place: place.clone() }
}

/// `name<constants>`, standing for the text at `place`.
fn template<'a>(name: &'a str, constants: impl Into<Vec<Expr<'a>>>, place: &Range<usize>) -> Expr<'a> {
    let form = Form::Named { name, name_place: place.clone(), constants: constants.into(), arguments: None };
    Expr { form, place: place.clone() }
}

fn integer<'a>(value: i64, place: &Range<usize>) -> Expr<'a> {
    Expr { form: Form::Integer(value), place: place.clone() }
}
