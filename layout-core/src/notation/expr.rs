//! Expressions: the tree that the parser makes, and its printing.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use super::LocatedError;
use super::storage::Storage;
use crate::dynamic::datum::Datum;

/// An expression and the position of its tokens.
#[derive(Clone, Debug)]
pub struct Expr<'a> {
    /// What it is.
    pub form: Form<'a>,
    /// Where it is.
    pub position: Range<usize>,
}

/// The forms of expression.
#[derive(Clone, Debug)]
pub enum Form<'a> {
    /// An integer, with its sign.
    Integer(i64),
    /// `?`, a run-time integer in a type.
    Unknown,
    /// Rust code within a macro's input, by its index there.
    Hole(usize),
    /// `_` or `X`.
    Keep,
    /// `step@axis`.
    Basis(Box<Expr<'a>>, i64),
    /// Items in round or angle brackets.
    Tuple(Vec<Expr<'a>>),
    /// `shape:stride`.
    Layout(Box<[Expr<'a>; 2]>),
    /// A value that has been computed already, such as a named atom.
    Value(Datum),
    /// An expression, and what a pointer in pasted text says of its elements.
    Stored(Box<Expr<'a>>, Storage),
    /// Two to four expressions joined by `o`.
    Chain(Vec<Expr<'a>>),
    /// `name<constants>(arguments)`.
    Named {
        /// A function, an atom, a type or an order.
        name: &'a str,
        /// Where the name alone is.
        name_position: Range<usize>,
        /// What follows in angle brackets.
        constants: Vec<Expr<'a>>,
        /// What follows in round brackets, if there are any.
        arguments: Option<Vec<Expr<'a>>>,
    },
}

impl Expr<'_> {
    /// The expressions directly inside this one.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Self> {
        let (first, second): (&[Self], &[Self]) = match &self.form {
            Form::Integer(_) | Form::Unknown | Form::Hole(_) | Form::Keep | Form::Value(_) => (&[], &[]),
            Form::Basis(inner, _) | Form::Stored(inner, _) => (core::slice::from_ref(inner), &[]),
            Form::Tuple(items) | Form::Chain(items) => (items, &[]),
            Form::Layout(halves) => (&**halves, &[]),
            Form::Named { constants, arguments, .. } => (constants, arguments.as_deref().unwrap_or_default()),
        };
        first.iter().chain(second)
    }

    /// [`parts`](Self::parts), to be changed.
    #[cfg(feature = "pasted")]
    pub(super) fn parts_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        let (first, second): (&mut [Self], &mut [Self]) = match &mut self.form {
            Form::Integer(_) | Form::Unknown | Form::Hole(_) | Form::Keep | Form::Value(_) => (&mut [], &mut []),
            Form::Basis(inner, _) | Form::Stored(inner, _) => (core::slice::from_mut(inner), &mut []),
            Form::Tuple(items) | Form::Chain(items) => (items, &mut []),
            Form::Layout(halves) => (&mut **halves, &mut []),
            Form::Named { constants, arguments, .. } => (constants, arguments.as_deref_mut().unwrap_or_default()),
        };
        first.iter_mut().chain(second)
    }

    /// The first part, this expression included, that passes `test`.
    pub fn find(&self, test: &dyn Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) { Some(self) } else { self.parts().find_map(|part| part.find(test)) }
    }

    /// Whether this is a call of `values`, whose result can be far longer than any other.
    pub(super) fn is_values(&self) -> bool {
        matches!(self.form, Form::Named { name: "values", .. })
    }

    /// Refuses a `?`, which only a type can hold.
    pub(super) fn check_known(&self) -> Result<(), LocatedError> {
        let Some(unknown) = self.find(&|part| matches!(part.form, Form::Unknown)) else { return Ok(()) };
        let message = format_args!("`?` is an unknown value\nhelp: write the number that it stands for");
        Err(LocatedError::syntax(&unknown.position, message))
    }
}

/// The expression in the plain notation.
impl fmt::Display for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |f: &mut fmt::Formatter<'_>, items: &[Self], [open, between, close]: [&str; 3]| {
            f.write_str(open)?;
            for (index, item) in items.iter().enumerate() {
                write!(f, "{}{item}", if index > 0 { between } else { "" })?;
            }
            f.write_str(close)
        };
        match &self.form {
            Form::Integer(value) => write!(f, "{value}"),
            Form::Unknown | Form::Hole(_) => f.write_str("?"),
            Form::Keep => f.write_str("_"),
            Form::Value(value) => write!(f, "{value}"),
            Form::Stored(inner, _) => write!(f, "{inner}"),
            Form::Basis(step, axis) => write!(f, "{step}@{axis}"),
            Form::Tuple(items) => list(f, items, ["(", ",", ")"]),
            Form::Layout(halves) => list(f, &**halves, ["", ":", ""]),
            Form::Chain(links) => list(f, links, ["", " o ", ""]),
            Form::Named { name, constants, arguments, .. } => {
                f.write_str(name)?;
                list(f, constants, if constants.is_empty() { [""; 3] } else { ["<", ",", ">"] })?;
                arguments.iter().try_for_each(|arguments| list(f, arguments, ["(", ", ", ")"]))
            }
        }
    }
}
