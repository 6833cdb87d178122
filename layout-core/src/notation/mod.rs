//! The notation: text or a macro's tokens, to an expression, to a value.

mod atoms;
mod call;
mod evaluate;
mod expr;
mod lex;
mod names;
mod parse;
mod pasted;
mod strings;
mod trace;

use core::fmt;
use core::ops::Range;

pub use call::Call;
pub use evaluate::evaluate;
pub use expr::{Expr, Form};
pub use names::width;
pub use parse::parse;
pub use pasted::{Memory, Storage};
pub use trace::{Refused, Step, kind_of, run, trace, witness};

use crate::{Error, ErrorKind, Value};

/// The name that stands for a thread whose number is left open.
const ANY_THREAD: &str = "threadIdx.x";

/// One token of the notation.
#[derive(Clone, Debug, PartialEq)]
pub enum TokenKind<'a> {
    /// Digits, without a sign.
    Number(u64),
    /// An identifier.
    Name(&'a str),
    /// One of `( ) < > , : @ - _ ?`, or in text other punctuation of C++ and Python.
    Symbol(char),
    /// Rust code that a macro numbers and keeps aside.
    Hole(usize),
}

/// A token and where it came from: bytes of text, or indices of a macro's tokens.
#[derive(Clone, Debug)]
pub struct Token<'a> {
    /// What it is.
    pub kind: TokenKind<'a>,
    /// Where it is.
    pub place: Range<usize>,
}

/// An error and the place of the tokens at fault.
#[derive(Clone, Debug)]
pub struct Problem {
    /// What is wrong.
    pub error: Error,
    /// Where.
    pub place: Range<usize>,
}

impl Problem {
    fn new(kind: ErrorKind, place: &Range<usize>, message: fmt::Arguments<'_>) -> Self {
        Self { error: Error::new(kind, message), place: place.clone() }
    }

    fn syntax(place: &Range<usize>, message: fmt::Arguments<'_>) -> Self {
        Self::new(ErrorKind::Syntax, place, message)
    }

    fn unknown(name: &str, nearest: &str, place: &Range<usize>) -> Self {
        Self::syntax(place, format_args!("unknown name `{name:.40}`\nhelp: the nearest is `{nearest:.40}`"))
    }

    fn unclosed(place: &Range<usize>, open: impl fmt::Display, close: impl fmt::Display) -> Self {
        Self::syntax(place, format_args!("this `{open}` is never closed\nhelp: add `{close}`"))
    }

    fn too_deep(place: &Range<usize>) -> Self {
        Self::new(ErrorKind::Limit, place, format_args!("operators nest more than {} deep", parse::MAX_NESTING))
    }
}

/// Evaluates an expression of the notation. `4` and `_4` mean the same.
///
/// It also reads layouts, tensors and tilings as C++ and Python programs write and print them, and statements that
/// name values for a last one. The text may be up to 64 KiB long, with brackets nested up to 64 deep.
///
/// ```
/// let tiles = layout_core::eval("zipped_divide((8,24):(1,8), <4,8>)")?;
/// assert_eq!(tiles.to_string(), "((4,8),(2,3)):((1,8),(4,64))");
///
/// let pasted = layout_core::eval("using Atom = Layout<Shape<_8,Int<24>>>; cute::size(Atom{})")?;
/// assert_eq!(pasted.as_integer(), Some(192));
/// # Ok::<(), layout_core::Error>(())
/// ```
pub fn eval(text: &str) -> Result<Value, Error> {
    let run = || {
        let expr = pasted::read(text)?;
        expr.check_known()?;
        evaluate(&expr)
    };
    run().map(Value).map_err(|problem| problem.error.at(problem.place))
}

/// Evaluates one expression that has nothing of C++ or Python in it.
fn eval_plain(text: &str) -> Result<Value, Error> {
    let run = || {
        let expr = parse(&lex::lex(text)?, text.len())?;
        expr.check_known()?;
        evaluate(&expr)
    };
    run().map(Value).map_err(|problem| problem.error.at(problem.place))
}
