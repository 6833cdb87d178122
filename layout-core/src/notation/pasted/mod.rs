//! What C++ and Python programs write and print, read as the plain notation.
//!
//! This is the feature `pasted`. The macros are built without it, since they have Rust's own names and arithmetic.
//!
//! `statements.rs` splits the text into statements. Each is parsed with the wider grammar of `operators.rs`, which
//! knows `pointers.rs` and `dumps.rs`. `translate.rs` then expands the names that earlier statements defined, and
//! `forms.rs` turns each type or function into its plain form.

mod dumps;
mod forms;
mod operators;
mod pointers;
mod statements;
mod translate;

use alloc::vec::Vec;
use core::ops::Range;

pub(super) use statements::read;

use super::parse::MAX_NESTING;
use super::storage::{Memory, Storage};
use super::{Expr, Form, LocatedError, evaluate};
use crate::ErrorKind;
use crate::dynamic::datum::Datum;

/// Evaluates a part of an expression early, because what the whole means depends on it: an overload, say.
fn value_of(expr: &Expr) -> Result<Datum, LocatedError> {
    expr.check_known()?;
    match expr.find(&Expr::is_values) {
        Some(list) => {
            Err(LocatedError::new(ErrorKind::Limit, &list.position, format_args!("`values` can only come last")))
        }
        None => evaluate(expr),
    }
}

/// `name(arguments)`, standing for the text at `position`.
fn call<'a>(name: &'a str, arguments: impl Into<Vec<Expr<'a>>>, position: &Range<usize>) -> Expr<'a> {
    let form =
        Form::Named { name, name_position: position.clone(), constants: Vec::new(), arguments: Some(arguments.into()) };
    Expr { form, position: position.clone() }
}

/// `name<constants>`, standing for the text at `position`.
fn template<'a>(name: &'a str, constants: impl Into<Vec<Expr<'a>>>, position: &Range<usize>) -> Expr<'a> {
    let form = Form::Named { name, name_position: position.clone(), constants: constants.into(), arguments: None };
    Expr { form, position: position.clone() }
}

fn integer<'a>(value: i64, position: &Range<usize>) -> Expr<'a> {
    Expr { form: Form::Integer(value), position: position.clone() }
}

fn too_deep(position: &Range<usize>) -> LocatedError {
    LocatedError::new(ErrorKind::Limit, position, format_args!("operators nest more than {MAX_NESTING} deep"))
}
