//! Tokens to an expression.
//!
//! ```text
//! expr    = layout {"o" layout}
//! layout  = basis [":" basis]
//! basis   = primary {"@" number}
//! primary = ["_"] ["-"] number | "_" | "X" | "?" | hole | "(" list ")" | "<" list ">" | name ["<" list ">"] ["(" list ")"]
//! list    = [expr {"," expr} [","]]
//! ```

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::{Expr, Form, LocatedError, Token, TokenKind};
use crate::{ErrorKind, MAX_DEPTH};

/// How deeply brackets of any kind may nest.
pub(super) const MAX_NESTING: usize = 64;

/// The most expressions that `o` can join: an origin, a swizzle, an offset and a layout.
pub(super) const MAX_LINKS: usize = 4;

/// Parses one whole expression of the plain notation. `end` is the position just after the last token.
pub fn parse<'a>(tokens: &[Token<'a>], end: usize) -> Result<Expr<'a>, LocatedError> {
    let mut parser = Parser::new(tokens, end);
    let expr = parser.expr()?;
    if parser.rest.is_empty() { Ok(expr) } else { Err(parser.expected("the end of the expression")) }
}

/// A recursive-descent parser.
struct Parser<'t, 'a> {
    /// The tokens that have not been taken yet.
    rest: &'t [Token<'a>],
    /// The end of the last token that was taken.
    taken_to: usize,
    /// The position of a mistake that lies after the last token.
    end: usize,
    /// The number of brackets that are open.
    nesting: usize,
}

impl<'t, 'a> Parser<'t, 'a> {
    fn new(tokens: &'t [Token<'a>], end: usize) -> Self {
        Self { rest: tokens, taken_to: 0, end, nesting: 0 }
    }

    fn peek(&self) -> Option<&TokenKind<'a>> {
        self.rest.first().map(|token| &token.kind)
    }

    /// The position of the next token.
    fn position(&self) -> Range<usize> {
        self.rest.first().map_or(self.end..self.end, |token| token.position.clone())
    }

    fn advance(&mut self) {
        self.taken_to = self.position().end;
        self.rest = self.rest.get(1..).unwrap_or_default();
    }

    /// Takes the next token if it is `kind`, and says whether it was.
    fn eat(&mut self, kind: TokenKind<'_>) -> bool {
        let found = self.peek() == Some(&kind);
        if found {
            self.advance();
        }
        found
    }

    /// The refusal of the next token, where `wanted` should stand.
    fn expected(&self, wanted: &str) -> LocatedError {
        let found = match self.peek() {
            None => "the end".into(),
            Some(TokenKind::Number(_)) => "a number".into(),
            Some(TokenKind::Hole(_)) => "Rust code".into(),
            Some(TokenKind::Name(name)) => alloc::format!("`{name:.40}`"),
            Some(TokenKind::Symbol(symbol)) => alloc::format!("`{symbol}`"),
        };
        LocatedError::syntax(&self.position(), format_args!("expected {wanted}, found {found}"))
    }

    /// The expression that runs from `start` to the last token taken.
    fn since(&self, start: usize, form: Form<'a>) -> Expr<'a> {
        Expr { form, position: start..self.taken_to }
    }

    fn expr(&mut self) -> Result<Expr<'a>, LocatedError> {
        let first = self.layout()?;
        if self.peek() != Some(&TokenKind::Name("o")) {
            return Ok(first);
        }
        let start = first.position.start;
        let mut links = alloc::vec![first];
        while links.len() < MAX_LINKS && self.eat(TokenKind::Name("o")) {
            links.push(self.layout()?);
        }
        Ok(self.since(start, Form::Chain(links)))
    }

    fn layout(&mut self) -> Result<Expr<'a>, LocatedError> {
        let shape = self.basis()?;
        if !self.eat(TokenKind::Symbol(':')) {
            return Ok(shape);
        }
        let stride = self.basis()?;
        Ok(self.since(shape.position.start, Form::Layout(Box::new([shape, stride]))))
    }

    fn basis(&mut self) -> Result<Expr<'a>, LocatedError> {
        let mut step = self.primary()?;
        for _ in 0..=MAX_DEPTH {
            if !self.eat(TokenKind::Symbol('@')) {
                return Ok(step);
            }
            let axis = self.number(1)?;
            step = self.since(step.position.start, Form::Basis(Box::new(step), axis));
        }
        Err(LocatedError::new(
            ErrorKind::Limit,
            &step.position,
            format_args!("a stride has more than {MAX_DEPTH} `@` parts"),
        ))
    }

    /// Takes a number, and multiplies it by `sign`.
    fn number(&mut self, sign: i128) -> Result<i64, LocatedError> {
        let Some(&TokenKind::Number(digits)) = self.peek() else { return Err(self.expected("a number")) };
        let value = i64::try_from(sign * i128::from(digits)).map_err(|_| {
            LocatedError::new(
                ErrorKind::Overflow,
                &self.position(),
                format_args!("this number does not fit in 64 bits"),
            )
        })?;
        self.advance();
        Ok(value)
    }

    fn primary(&mut self) -> Result<Expr<'a>, LocatedError> {
        let position = self.position();
        // Before a number, `_` is CuTe's mark of a static integer.
        let marked = self.eat(TokenKind::Symbol('_'));
        let form = match self.peek().cloned() {
            Some(TokenKind::Number(_)) => Form::Integer(self.number(1)?),
            Some(TokenKind::Symbol('-')) => {
                self.advance();
                Form::Integer(self.number(-1)?)
            }
            _ if marked => Form::Keep,
            Some(TokenKind::Symbol('?')) => {
                self.advance();
                Form::Unknown
            }
            Some(TokenKind::Hole(index)) => {
                self.advance();
                Form::Hole(index)
            }
            Some(TokenKind::Symbol('(')) => Form::Tuple(self.list('(', ')')?.unwrap_or_default()),
            Some(TokenKind::Symbol('<')) => Form::Tuple(self.list('<', '>')?.unwrap_or_default()),
            // CuTe's other name for `_`, which it uses in projections.
            Some(TokenKind::Name("X")) => {
                self.advance();
                Form::Keep
            }
            Some(TokenKind::Name(name)) if name != "o" => {
                self.advance();
                let constants = self.list('<', '>')?.unwrap_or_default();
                Form::Named { name, name_position: position.clone(), constants, arguments: self.list('(', ')')? }
            }
            _ => return Err(self.expected("a number, a tuple or a function")),
        };
        Ok(self.since(position.start, form))
    }

    /// The items between two brackets, if the next token opens one. A trailing comma is allowed.
    fn list(&mut self, open: char, close: char) -> Result<Option<Vec<Expr<'a>>>, LocatedError> {
        let opening = self.position();
        if !self.eat(TokenKind::Symbol(open)) {
            return Ok(None);
        }
        self.nested(&opening, |parser| {
            let mut items = Vec::new();
            while !parser.eat(TokenKind::Symbol(close)) {
                if parser.rest.is_empty() {
                    return Err(LocatedError::unclosed(&opening, open, close));
                }
                items.push(parser.expr()?);
                if !parser.eat(TokenKind::Symbol(','))
                    && parser.peek().is_some_and(|next| *next != TokenKind::Symbol(close))
                {
                    return Err(parser.expected(&alloc::format!("`,` or `{close}`")));
                }
            }
            Ok(Some(items))
        })
    }

    /// Parses one level further in, from the token at `opening`.
    fn nested<T>(
        &mut self,
        opening: &Range<usize>,
        parse: impl FnOnce(&mut Self) -> Result<T, LocatedError>,
    ) -> Result<T, LocatedError> {
        if self.nesting == MAX_NESTING {
            return Err(LocatedError::new(
                ErrorKind::Limit,
                opening,
                format_args!("brackets nest more than {MAX_NESTING} deep"),
            ));
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }
}
