//! The operators of C++ and Python. Each is parsed as a call, which `translate` resolves.
//!
//! ```text
//! sum     = product {("+" | "-") product}
//! product = basis {("*" | "/" | "%") basis}
//! suffix  = "{" list "}" | "(" list ")" | "[" list "]" | "." name ["(" list ")"]
//! item    = [name "="] expr
//! ```

use alloc::vec;
use alloc::vec::Vec;

use super::{call, template, too_deep};
use crate::notation::parse::{Grammar, MAX_NESTING, Parser};
use crate::notation::{Expr, Form, LocatedError, Token, TokenKind};

/// The names of the calls that stand for `name = value` among arguments, and for `value[...]`.
pub(super) const KEYWORD: &str = "=";
pub(super) const INDEX: &str = "[]";

const SUMS: [&str; 2] = ["+", "-"];
const PRODUCTS: [&str; 3] = ["*", "/", "%"];

pub(super) fn is_arithmetic(name: &str) -> bool {
    SUMS.contains(&name) || PRODUCTS.contains(&name)
}

const PASTED: Grammar = Grammar {
    shape_or_stride: |parser| parser.sum(),
    primary: |parser| parser.suffixed(),
    item: |parser| parser.item(),
};

impl<'t, 'a> Parser<'t, 'a> {
    /// A parser of pasted text, given its tokens.
    pub(super) fn of_text(tokens: &'t [Token<'a>], text: &'a str) -> Self {
        let mut parser = Self::new(tokens, text.len());
        parser.grammar = &PASTED;
        parser.text = text;
        parser
    }

    /// Whether the next token is the first of its line.
    pub(super) fn at_line_start(&self) -> bool {
        self.text[self.taken_to..self.position().start].contains(['\n', '\r'])
    }

    /// If the next token is `open`, takes all up to the matching `close`. Returns the tokens that it took.
    pub(super) fn group(&mut self, open: char, close: char) -> Result<&'t [Token<'a>], LocatedError> {
        let start = self.rest;
        let opening = self.position();
        let mut depth = 0;
        while depth > 0 || (start.len() == self.rest.len() && self.peek() == Some(&TokenKind::Symbol(open))) {
            match self.peek() {
                None => return Err(LocatedError::unclosed(&opening, open, close)),
                Some(TokenKind::Symbol(symbol)) => depth += i32::from(*symbol == open) - i32::from(*symbol == close),
                Some(_) => {}
            }
            self.advance();
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    fn sum(&mut self) -> Result<Expr<'a>, LocatedError> {
        self.operations(&SUMS, |parser| parser.operations(&PRODUCTS, Self::basis))
    }

    /// One or more operands, joined from left to right by any of `operators`.
    fn operations(
        &mut self,
        operators: &[&'static str],
        operand: fn(&mut Self) -> Result<Expr<'a>, LocatedError>,
    ) -> Result<Expr<'a>, LocatedError> {
        let mut left = operand(self)?;
        for _ in 0..MAX_NESTING {
            let Some(&TokenKind::Symbol(symbol)) = self.peek() else { return Ok(left) };
            let Some(operator) = operators.iter().find(|operator| operator.starts_with(symbol)) else {
                return Ok(left);
            };
            self.advance();
            let right = operand(self)?;
            let position = left.position.start..right.position.end;
            left = call(operator, [left, right], &position);
        }
        Err(too_deep(&left.position))
    }

    /// An item of a list, which may be a keyword argument of Python.
    fn item(&mut self) -> Result<Expr<'a>, LocatedError> {
        let [Token { kind: TokenKind::Name(name), position }, Token { kind: TokenKind::Symbol('='), .. }, ..] =
            self.rest
        else {
            return self.expr();
        };
        self.advance();
        self.advance();
        let value = self.expr()?;
        Ok(call(KEYWORD, [template(name, [], position), value], &(position.start..self.taken_to)))
    }

    /// A dump, a pointer, a Python list or a primary of the plain notation. The last two may have suffixes.
    fn suffixed(&mut self) -> Result<Expr<'a>, LocatedError> {
        let start = self.position().start;
        if let Some(dump) = self.dump()? {
            return Ok(dump);
        }
        if let Some(pointer) = self.pointer()? {
            return Ok(pointer);
        }
        let mut subject = match self.list('[', ']')? {
            Some(items) => self.since(start, Form::Tuple(items)),
            None => self.primary()?,
        };
        // Brackets round arithmetic only group it, unless a comma makes them a tuple.
        if let Form::Tuple(items) = &mut subject.form
            && let [Expr { form: Form::Named { name, .. }, position }] = &items[..]
            && is_arithmetic(name)
            && !self.text[position.end..self.taken_to].contains(',')
        {
            subject = self.since(start, items.remove(0).form);
        }
        for _ in 0..MAX_NESTING {
            let before = self.rest.len();
            subject = self.suffix(subject)?;
            subject.position = start..self.taken_to;
            if self.rest.len() == before {
                return Ok(subject);
            }
        }
        Err(too_deep(&subject.position))
    }

    /// Applies the next suffix to `subject`, if there is one.
    fn suffix(&mut self, mut subject: Expr<'a>) -> Result<Expr<'a>, LocatedError> {
        let start = subject.position.start;
        let opening = self.position();
        // A name can be called or indexed, and so can a layout in brackets.
        let is_function = match &subject.form {
            Form::Tuple(items) => matches!(items[..], [Expr { form: Form::Layout(_) | Form::Chain(_), .. }]),
            form => matches!(form, Form::Named { .. }),
        };
        match (self.peek(), &mut subject.form) {
            // Python prints what it knows of a run-time value, as in `?{div=4}`. That is dropped.
            (Some(TokenKind::Symbol('{')), Form::Unknown) => drop(self.group('{', '}')?),
            (Some(TokenKind::Symbol('{')), form) => match (self.list('{', '}')?.unwrap_or_default(), form) {
                (items, _) if items.is_empty() => {}
                (items, Form::Named { arguments: arguments @ None, .. }) => *arguments = Some(items),
                _ => return Err(LocatedError::syntax(&opening, format_args!("only a type takes arguments in braces"))),
            },
            (Some(&TokenKind::Symbol(open @ ('(' | '['))), _) if is_function && !self.at_line_start() => {
                let (name, close) = if open == '(' { ("apply", ')') } else { (INDEX, ']') };
                let items = self.list(open, close)?.unwrap_or_default();
                if let Form::Tuple(bracketed) = &mut subject.form {
                    subject = bracketed.remove(0);
                }
                return Ok(call(
                    name,
                    [subject, coordinate(items, opening.start..self.taken_to)],
                    &(start..self.taken_to),
                ));
            }
            // `subject.name(arguments)` is read as `name(subject, arguments)`.
            (Some(TokenKind::Symbol('.')), form) if !matches!(form, Form::Integer(_)) => {
                self.advance();
                let (Some(&TokenKind::Name(name)), name_position) = (self.peek(), self.position()) else {
                    return Err(self.expected("a name"));
                };
                self.advance();
                let mut arguments = vec![subject];
                arguments.extend(self.list('(', ')')?.unwrap_or_default());
                let form = Form::Named { name, name_position, constants: Vec::new(), arguments: Some(arguments) };
                return Ok(self.since(start, form));
            }
            _ => {}
        }
        Ok(subject)
    }
}

/// The coordinate that the arguments of `tensor(...)` make.
pub(super) fn coordinate(mut items: Vec<Expr<'_>>, position: core::ops::Range<usize>) -> Expr<'_> {
    if items.len() == 1 { items.remove(0) } else { Expr { form: Form::Tuple(items), position } }
}
