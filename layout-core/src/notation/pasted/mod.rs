//! What C++ and Python programs write and print, read as the plain notation. `docs/pasted.md` states the subset.
//!
//! This is the feature `pasted`. The macros are built without it, since they have Rust's own names and arithmetic.
//!
//! Nothing that could change the answer is passed over. What is not followed becomes a `Refusal`, which is the value of
//! every name that it could have changed, and is reported if the result uses one of those.
//!
//! | Step | Files |
//! |---|---|
//! | Text to tokens | `language.rs`, `tokens.rs`, `directives.rs`, `cursor.rs` |
//! | Statements, one at a time | `statements.rs`, with `cpp/`, `python.rs` and `definitions.rs` |
//! | What the rest could change | `skipped.rs` and `handed.rs`, with `aliases.rs` for variables, `objects.rs` for members, and `reflection.rs` |
//! | An expression's tokens to a `Syntax` | `parser.rs`, with `printed.rs` and `dumps.rs` |
//! | A `Syntax` to an `Item` | `reader.rs`, with the text's own names in `scopes/` and operators in `integers.rs` |
//! | A call of one of CuTe's names to its plain form | `calls/` |
//! | The last item to the result | `run_time.rs` |

mod aliases;
mod calls;
mod cpp;
mod cursor;
mod definitions;
mod directives;
mod dumps;
mod handed;
mod integers;
mod item;
mod language;
mod objects;
mod parser;
mod pointer;
mod printed;
mod python;
mod reader;
mod reflection;
mod run_time;
mod scopes;
mod skipped;
mod statements;
mod syntax;
mod tokens;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use language::Dialect;
use reader::Reader;

use super::storage::{Holder, Memory, Storage};
use super::{Expr, Form, LocatedError, evaluate, lex};
use crate::ErrorKind;
use crate::dynamic::datum::Datum;

/// How deeply expressions, blocks and calls may nest together, and how deeply a named value may.
const MAX_LEVELS: usize = 80;

/// The value of the last statement that has one, as an expression of the plain notation.
pub(super) fn read(text: &str) -> Result<Expr<'_>, LocatedError> {
    lex::check_length(text)?;
    let dialect = Dialect::of(text);
    let tokens = directives::preprocess(&tokens::lex(text, 0..text.len(), dialect), text, dialect);
    let mut reader = Reader::new(text, dialect);
    let result = tokens.as_ref().map_err(Clone::clone).and_then(|tokens| reader.program(tokens));
    result.map(run_time::settled).map_err(|refusal| reader.explain(&refusal))
}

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

/// `form`, standing for the text at `position`. So do the results of the functions below.
fn located<'a>(form: Form<'a>, position: &Range<usize>) -> Expr<'a> {
    Expr { form, position: position.clone() }
}

/// `name<constants>(arguments)`.
fn call_with<'a>(
    name: &'a str,
    constants: impl Into<Vec<Expr<'a>>>,
    arguments: impl Into<Vec<Expr<'a>>>,
    position: &Range<usize>,
) -> Expr<'a> {
    let (constants, arguments) = (constants.into(), Some(arguments.into()));
    located(Form::Named { name, name_position: position.clone(), constants, arguments }, position)
}

/// `name(arguments)`.
fn call<'a>(name: &'a str, arguments: impl Into<Vec<Expr<'a>>>, position: &Range<usize>) -> Expr<'a> {
    call_with(name, [], arguments, position)
}

/// `name<constants>`.
fn template<'a>(name: &'a str, constants: impl Into<Vec<Expr<'a>>>, position: &Range<usize>) -> Expr<'a> {
    located(
        Form::Named { name, name_position: position.clone(), constants: constants.into(), arguments: None },
        position,
    )
}

fn integer<'a>(value: i64, position: &Range<usize>) -> Expr<'a> {
    located(Form::Integer(value), position)
}

fn tuple<'a>(items: impl Into<Vec<Expr<'a>>>, position: &Range<usize>) -> Expr<'a> {
    located(Form::Tuple(items.into()), position)
}

/// A value that has been computed, in the form that it would be written in.
fn literal<'a>(value: Datum, position: &Range<usize>) -> Expr<'a> {
    match value {
        Datum::Integer(value) => integer(value, position),
        Datum::Keep => located(Form::Keep, position),
        Datum::Tuple(items) => {
            tuple(items.into_iter().map(|item| literal(item, position)).collect::<Vec<_>>(), position)
        }
        other => located(Form::Value(other), position),
    }
}

/// `expr`, with what is known of its elements.
fn stored(expr: Expr<'_>, storage: Storage) -> Expr<'_> {
    Expr { position: expr.position.clone(), form: Form::Stored(Box::new(expr), storage) }
}

fn too_deep(position: &Range<usize>) -> LocatedError {
    let message = format_args!("operators, blocks, calls and names nest more than {MAX_LEVELS} deep");
    LocatedError::new(ErrorKind::Limit, position, message)
}

fn overflow(position: &Range<usize>) -> LocatedError {
    LocatedError::new(ErrorKind::Overflow, position, format_args!("this number does not fit in 64 bits"))
}
