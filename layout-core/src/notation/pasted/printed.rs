//! The parsing of what programs print, and of the strings with which they print it.

use alloc::vec::Vec;

use super::cursor::Cursor;
use super::parser::{Parsed, Parser, Stops};
use super::syntax::{Node, Syntax};
use super::tokens::{Kind, Token, lex};
use super::{Memory, Storage};
use crate::notation::element_bits;
use crate::notation::lex::word;

/// The words that start a statement in which a `:` ends no label.
const KEYWORDS: &str = "struct class enum public private protected case default if elif else for while with try except finally match async";

/// The width that `tokens` start with, written as `16b` or as a type, and the number of tokens that it takes.
pub(super) fn width_at(tokens: &[Token]) -> Option<(u32, usize)> {
    match (tokens.first()?.kind, tokens.get(1).map(|next| next.kind)) {
        (Kind::Number(bits), Some(Kind::Name("b"))) => Some((bits.try_into().ok()?, 2)),
        (Kind::Name(name), _) => Some((element_bits(name)?, 1)),
        _ => None,
    }
}

/// Moves past a printed pointer, if one is next.
pub(super) fn skip_pointer(cursor: &mut Cursor) -> Option<()> {
    // C++ prints a swizzled pointer as `Sw<3,4,3>_smem_ptr[16b](0x400)`.
    if cursor.eat_word("Sw") {
        cursor.group('<')?;
    }
    let name = cursor.name()?;
    let has_width =
        matches!(cursor.rest, [open, _, unit, close, ..] if open.is('[') && unit.is_among("b") && close.is(']'));
    let is_printed = match name.trim_start_matches('_') {
        "ptr" if cursor.at("<") => cursor.rest[0].is_joined,
        "raw_ptr" | "smem_ptr" | "gmem_ptr" | "rmem_ptr" if cursor.at("(") => true,
        other => has_width && (other.ends_with("ptr") || other == "tmem_"),
    };
    is_printed.then(|| ['<', '[', '('].map(|open| cursor.group(open))).map(drop)
}

/// Takes a logger's tag of two words, such as `[DSL INFO]`, if one is next.
pub(super) fn skip_tag(cursor: &mut Cursor) {
    if matches!(cursor.rest, [open, first, second, close, _, ..]
        if open.is('[') && first.name().is_some() && second.name().is_some() && close.is(']'))
    {
        cursor.group('[');
    }
}

/// Takes the words and the `:` that a program printed before a layout or a tensor. Returns the words.
pub(super) fn label<'t, 'a>(cursor: &mut Cursor<'t, 'a>, is_shape: impl Fn(&str) -> bool) -> Option<&'t [Token<'a>]> {
    let mut ahead = *cursor;
    let is_word = |(index, token): &(usize, &Token)| {
        (*index == 0 || !token.starts_line())
            && (token.name().is_some_and(|name| name != "o") || *index > 0 && matches!(token.kind, Kind::Number(_)))
    };
    let words = ahead.take(ahead.rest.iter().enumerate().take_while(is_word).count());
    if words.first().is_none_or(|first| first.is_among(KEYWORDS))
        || ahead.at("::")
        || !ahead.eat(":")
        || super::dumps::is_next(cursor)
    {
        return None;
    }
    let value = { ahead }.rest_of_statement(true);
    // `m : 1` and `m : n` are layouts, not labels with their values.
    let is_made = |pair: &[Token]| pair[0].name().is_some() && (pair[1].depth_change() > 0 || pair[1].is('<'));
    let is_value =
        value.iter().any(|token| token.is(':')) || value.windows(2).any(is_made) || super::dumps::is_next(&ahead);
    let is_label = words.len() > 1 || is_value && !words[0].name().is_some_and(is_shape);
    is_label.then(|| {
        *cursor = ahead;
        words
    })
}

/// Takes the lines of numbers and rules that `print_layout` and `print_tensor` put under a layout, if they are next.
pub(super) fn skip_table(cursor: &mut Cursor) {
    let mut ahead = *cursor;
    let has_colon = ahead.eat(":");
    let is_cell = |token: &&Token| {
        let is_exponent = token.name().is_some_and(|name| name.starts_with('e') && token.is_joined);
        is_exponent
            || matches!(token.kind, Kind::Number(_) | Kind::Ambiguous(_) | Kind::Symbol('+' | '-' | '|' | '.' | '='))
    };
    let starts_line = ahead.at_line_start();
    let table = ahead.take(ahead.rest.iter().take_while(is_cell).count());
    if starts_line && ahead.at_line_start() && (has_colon || table.iter().any(|token| token.is('|'))) {
        *cursor = ahead;
    }
}

/// The parts of the string `text` that hold the expressions of its fields. Only an f-string has any.
pub(super) fn fields(text: &str) -> Vec<core::ops::Range<usize>> {
    let mut fields = Vec::new();
    if !word(text).contains(['f', 'F']) {
        return fields;
    }
    let mut depth = 0;
    let mut open = None;
    let mut characters = text.char_indices().peekable();
    while let Some((at, c)) = characters.next() {
        match (c, open) {
            ('{', None) if characters.next_if(|(_, next)| *next == '{').is_none() => open = Some(at + 1),
            ('(' | '[', Some(_)) => depth += 1,
            (')' | ']', Some(_)) => depth -= 1,
            ('=' | '!' | '<' | '>', Some(_)) if characters.next_if(|(_, next)| *next == '=').is_some() => {}
            // What follows the expression only says how to format it.
            ('}' | ':' | '!' | '=', Some(start)) if depth == 0 => {
                fields.push(start..at);
                open = None;
            }
            _ => {}
        }
    }
    fields
}

impl<'a> Parser<'_, '_, 'a> {
    /// A dump, a pointer, or the tensor that Python's `print_tensor` writes, if one is next.
    pub(super) fn printed(&mut self) -> Parsed<Option<Syntax<'a>>> {
        let mut ahead = self.cursor;
        if ahead.eat_word("tensor") && ahead.at("(") && skip_pointer(&mut Cursor::new(&ahead.rest[1..])).is_some() {
            // Its elements follow the layout.
            self.cursor.take(2);
            let tensor = self.nested(Stops::default(), Self::expr)?;
            if !self.cursor.at(",") && !self.cursor.at(")") {
                return Err(self.cursor.expected("`,` or `)`"));
            }
            ahead.group('(');
            self.cursor = ahead;
            return Ok(Some(tensor));
        }
        match self.dump()? {
            None => self.pointer(),
            dump => Ok(dump),
        }
    }

    /// Pointers are printed in many ways, so the width, memory, swizzle and address are taken from wherever they stand.
    fn pointer(&mut self) -> Parsed<Option<Syntax<'a>>> {
        let start = self.cursor;
        let mut end = start;
        if skip_pointer(&mut end).is_none() {
            return Ok(None);
        }
        let tokens = end.since(start);
        let mut storage = Storage::default();
        let mut swizzle = None;
        for at in 0..tokens.len() {
            storage.bits = storage.bits.or(width_at(&tokens[at..]).map(|(bits, _)| bits));
            match [0, 1, 2].map(|ahead| tokens.get(at + ahead).map(|token| token.kind)) {
                [Some(Kind::Name("S" | "Sw")), Some(Kind::Symbol('<')), _] if swizzle.is_none() => {
                    let mut numbers = Cursor::new(&tokens[at + 1..]);
                    numbers.group('<');
                    self.cursor = Cursor::new(&tokens[at..tokens.len() - numbers.rest.len()]);
                    swizzle = Some(self.nested(Stops::default(), Self::expr)?.into());
                }
                [Some(Kind::Name(word)), ..] if word.contains("smem") => storage.memory = Some(Memory::Shared),
                [Some(Kind::Name(word)), ..] if word.contains("gmem") => storage.memory = Some(Memory::Global),
                [Some(Kind::Symbol('(')), Some(Kind::Number(address)), Some(Kind::Symbol(')' | ':'))] => {
                    storage.address = address;
                }
                _ => {}
            }
        }
        self.cursor = end;
        self.since(start.position().start, Node::Pointer(storage, swizzle)).map(Some)
    }

    /// One string, or several that follow each other and so are joined.
    pub(super) fn text(&mut self) -> Parsed<Node<'a>> {
        let mut field = None;
        let mut is_first = true;
        while let Some(Kind::Text(text)) = self.cursor.peek().filter(|_| is_first || !self.at_statement_end()) {
            let start = self.cursor.position().start;
            if let Some(part) = fields(text).pop() {
                field = Some(start + part.start..start + part.end);
            }
            self.cursor.take(1);
            is_first = false;
        }
        let Some(field) = field.filter(|field| self.reader.text.get(field.clone()).is_some()) else {
            return Ok(Node::Text(None));
        };
        let tokens = lex(self.reader.text, field, self.reader.dialect);
        let mut parser = self.within(Cursor::new(&tokens));
        let value = parser.nested(Stops::default(), Parser::exprs)?;
        match parser.cursor.rest {
            [] => Ok(Node::Text(Some(value.into()))),
            _ => Err(parser.cursor.expected("the end of the field")),
        }
    }
}
