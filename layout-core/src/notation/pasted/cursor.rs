//! A place in the tokens, and the ways to move past brackets and statements without reading them.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use super::tokens::{Kind, Token};
use crate::notation::LocatedError;

/// A copy of a cursor can look ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t, 'a> {
    /// The tokens that have not been taken yet.
    pub(super) rest: &'t [Token<'a>],
    /// The end of the last token that was taken.
    pub(super) taken_to: usize,
}

impl<'t, 'a> Cursor<'t, 'a> {
    pub(super) fn new(tokens: &'t [Token<'a>]) -> Self {
        Self { rest: tokens, taken_to: tokens.first().map_or(0, |first| first.position.start) }
    }

    pub(super) fn peek(&self) -> Option<Kind<'a>> {
        self.rest.first().map(|token| token.kind)
    }

    /// The position of the next token.
    pub(super) fn position(&self) -> Range<usize> {
        self.rest.first().map_or(self.taken_to..self.taken_to, |token| token.position.clone())
    }

    /// Takes `count` tokens, or all that are left.
    pub(super) fn take(&mut self, count: usize) -> &'t [Token<'a>] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.taken_to = taken.last().map_or(self.taken_to, |last| last.position.end);
        self.rest = rest;
        taken
    }

    /// The tokens that were taken since this cursor was `earlier`.
    pub(super) fn since(&self, earlier: Self) -> &'t [Token<'a>] {
        &earlier.rest[..earlier.rest.len() - self.rest.len()]
    }

    /// Whether the next tokens are the characters of `operator`, with no space between them.
    pub(super) fn at(&self, operator: &str) -> bool {
        operator.chars().enumerate().all(|(index, symbol)| {
            self.rest.get(index).is_some_and(|token| token.is(symbol) && (index == 0 || token.is_joined))
        })
    }

    /// Takes `operator` if it is next, and says whether it was.
    pub(super) fn eat(&mut self, operator: &str) -> bool {
        self.at(operator) && !self.take(operator.len()).is_empty()
    }

    /// Whether the next token is one of the words of `list`.
    pub(super) fn at_word(&self, list: &str) -> bool {
        self.rest.first().is_some_and(|next| next.is_among(list))
    }

    pub(super) fn eat_word(&mut self, list: &str) -> bool {
        self.at_word(list) && !self.take(1).is_empty()
    }

    /// Takes the next token if it is a name.
    pub(super) fn name(&mut self) -> Option<&'a str> {
        let name = self.rest.first()?.name()?;
        self.take(1);
        Some(name)
    }

    /// Whether the next token is the first of its line, or there is none.
    pub(super) fn at_line_start(&self) -> bool {
        self.rest.first().is_none_or(Token::starts_line)
    }

    /// The assignment that is next, such as `=` or `<<=`.
    pub(super) fn assignment(&self) -> Option<&'static str> {
        let all = ["=", "+=", "-=", "*=", "/=", "//=", "%=", "&=", "|=", "^=", "<<=", ">>=", "**="];
        all.into_iter().find(|operator| self.at(operator) && !self.at("=="))
    }

    /// The refusal of the next token, where `wanted` should stand.
    pub(super) fn expected(&self, wanted: &str) -> LocatedError {
        let mut position = self.position();
        let message = match self.peek() {
            None => format!("expected {wanted}, found the end"),
            Some(Kind::Number(_)) => format!("expected {wanted}, found a number"),
            Some(Kind::Text(_)) => format!("expected {wanted}, found a string"),
            Some(Kind::Name(name)) => format!("expected {wanted}, found `{name:.40}`"),
            Some(Kind::Symbol(symbol)) => format!("expected {wanted}, found `{symbol}`"),
            Some(Kind::Stray(stray)) => format!("{stray:?} (U+{:04X}) is not part of the notation", stray as u32),
            Some(Kind::Ambiguous(message)) => message.into(),
            Some(Kind::OpenComment) => {
                position.end = position.end.min(position.start + "/*".len());
                "this `/*` is never closed\nhelp: add `*/`".into()
            }
        };
        LocatedError::syntax(&position, format_args!("{message}"))
    }

    /// If the next token is the bracket `open`, takes all up to its partner, or to the end. Returns what lies between.
    pub(super) fn group(&mut self, open: char) -> Option<&'t [Token<'a>]> {
        self.rest.first().filter(|next| next.is(open))?;
        let mut depth = Depth::default();
        let close = self.rest.iter().position(|token| depth.step(token, open == '<') == 0);
        let inside = &self.rest[1..close.unwrap_or(self.rest.len())];
        self.take(inside.len() + 2);
        Some(inside)
    }

    /// Takes tokens until one outside all brackets passes `stops`, or closes a bracket that was open before.
    pub(super) fn until(&mut self, mut stops: impl FnMut(&Self) -> bool) -> &'t [Token<'a>] {
        let start = *self;
        let mut depth = 0;
        while let Some(next) = self.rest.first()
            && (depth > 0 || !(next.depth_change() < 0 || stops(self)))
        {
            depth += next.depth_change();
            self.take(1);
        }
        self.since(start)
    }

    /// Takes the tokens up to the next `;`, and with `by_lines` up to the next line at most.
    pub(super) fn rest_of_statement(&mut self, by_lines: bool) -> &'t [Token<'a>] {
        let count = self.rest.len();
        self.until(|cursor| cursor.at(";") || by_lines && cursor.at_line_start() && cursor.rest.len() < count)
    }
}

/// Counts the brackets that are open.
#[derive(Default)]
struct Depth {
    round: i32,
    angles: i32,
}

impl Depth {
    /// The depth after `token`. Angle brackets count only if asked to, and only outside the others.
    fn step(&mut self, token: &Token, with_angles: bool) -> i32 {
        self.round += token.depth_change();
        if with_angles && self.round == 0 {
            self.angles += i32::from(token.is('<')) - i32::from(token.is('>'));
        }
        self.round + self.angles
    }
}

/// The parts of a list, between the commas that lie outside brackets.
pub(super) fn split_at_commas<'t, 'a>(tokens: &'t [Token<'a>], with_angles: bool) -> Vec<&'t [Token<'a>]> {
    let mut depth = Depth::default();
    tokens.split(|token| depth.step(token, with_angles) <= 0 && token.is(',')).filter(|part| !part.is_empty()).collect()
}
