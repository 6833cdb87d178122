//! The notation: from text or a macro's tokens to an expression, and from that to a value.
//!
//! | Step | File |
//! |---|---|
//! | Text to tokens. A macro makes its own | `lex.rs` |
//! | Tokens to an `Expr` | `parse.rs` |
//! | In place of those two, text that may be C++ or Python to an `Expr` | `pasted/` |
//! | An `Expr` to an operation and its operands | `invocation.rs`, with the names in `functions.rs`, `atoms/` and `names.rs`, and TMA in `tma.rs` |
//! | The operation to its value | `evaluate.rs`, or `trace/` to keep the value of every part |

mod atoms;
mod evaluate;
mod expr;
mod functions;
mod invocation;
mod lex;
mod names;
mod parse;
#[cfg(feature = "pasted")]
mod pasted;
mod storage;
mod strings;
mod tma;
#[cfg(feature = "pasted")]
pub mod trace;

use core::fmt;
use core::ops::Range;

pub use atoms::is_atom;
pub use evaluate::evaluate;
pub use expr::{Expr, Form};
pub use invocation::Invocation;
pub use names::{element_bits, is_keyword};
pub use parse::parse;

use crate::{Error, ErrorKind, Value};

/// The name that stands for a thread whose number is left open.
const ANY_THREAD: &str = "threadIdx.x";
/// The function that stands for its operand, a pasted tensor, with a first offset that is not known. No text can name it.
const MOVED: &str = "moved tensor";

/// One token of the notation.
#[derive(Clone, Debug, PartialEq)]
pub enum TokenKind<'a> {
    /// Digits, without a sign.
    Number(u64),
    /// An identifier.
    Name(&'a str),
    /// One of `( ) < > , : @ - _ ?`.
    Symbol(char),
    /// Rust code within a macro's input. The macro keeps the code, and this is its index there.
    Hole(usize),
}

/// A token and where it came from.
#[derive(Clone, Debug)]
pub struct Token<'a> {
    /// What it is.
    pub kind: TokenKind<'a>,
    /// Its bytes in the text, or its index among a macro's tokens. Every other position here counts in the same unit.
    pub position: Range<usize>,
}

/// An error and the position of the tokens at fault.
#[derive(Clone, Debug)]
pub struct LocatedError {
    /// What is wrong.
    pub error: Error,
    /// Where.
    pub position: Range<usize>,
}

impl LocatedError {
    fn new(kind: ErrorKind, position: &Range<usize>, message: fmt::Arguments<'_>) -> Self {
        Self { error: Error::new(kind, message), position: position.clone() }
    }

    fn syntax(position: &Range<usize>, message: fmt::Arguments<'_>) -> Self {
        Self::new(ErrorKind::Syntax, position, message)
    }

    fn unknown_name(name: &str, near: Option<&str>, position: &Range<usize>) -> Self {
        match near {
            Some(near) => {
                Self::syntax(position, format_args!("unknown name `{name:.40}`\nhelp: the nearest is `{near:.40}`"))
            }
            None => Self::syntax(position, format_args!("unknown name `{name:.40}`")),
        }
    }

    fn unclosed(position: &Range<usize>, open: impl fmt::Display, close: impl fmt::Display) -> Self {
        Self::syntax(position, format_args!("this `{open}` is never closed\nhelp: add `{close}`"))
    }

    /// The public error, for a position that counts bytes of text.
    fn in_text(self) -> Error {
        self.error.at(self.position)
    }
}

/// Evaluates an expression of the notation. There `4` and `_4` mean the same.
///
/// With the feature `pasted`, which is on by default, it also reads layouts, tensors and tilings as C++ and Python
/// programs write and print them, and statements that name values for a last one. Whatever could change
/// that value is followed or refused. The text may be up to 64 KiB long,
/// with brackets nested up to 64 deep.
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
    #[cfg(feature = "pasted")]
    let expr = pasted::read(text);
    #[cfg(not(feature = "pasted"))]
    let expr = read_plain(text);
    value_of_text(expr)
}

/// Reads one expression that has nothing of C++ or Python in it.
fn read_plain(text: &str) -> Result<Expr<'_>, LocatedError> {
    parse(&lex::lex(text)?, text.len())
}

/// The value of an expression that was read from text, where nothing is left for run time.
fn value_of_text(expr: Result<Expr<'_>, LocatedError>) -> Result<Value, Error> {
    let value = expr.and_then(|expr| {
        expr.check_known()?;
        evaluate(&expr)
    });
    value.map(Value).map_err(LocatedError::in_text)
}
