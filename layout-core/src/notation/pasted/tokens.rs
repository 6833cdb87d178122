//! Pasted text to tokens. Comments, prompts, and the fences and invisible characters of copied text are dropped here.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::ops::Range;

use super::language::{Dialect, Language};
use crate::notation::lex::{as_ascii, is_blank, is_line_end, is_quote, prefix_len, word};
use crate::notation::names::is_among;

const DIRECTIVES: &str = "define undef if ifdef ifndef elif elifdef elifndef else endif include pragma error";
const SYMBOLS: &str = "()<>[]{},:;@_?=.+-*/%&|^~!";
/// What Python's consoles and CuTe's notebooks put before a line, and the dots that stand for lines left out.
const PROMPTS: [&str; 4] = [">>>", ">??", "...", "...:"];
/// The languages after a code fence that are dropped even if code follows on the same line.
const FENCE_TAGS: &str = "cpp c++ cuda python py text console rust";
const TAB_WIDTH: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind<'a> {
    /// Digits, without a sign. A number that is too large is `u64::MAX`, which the parser refuses.
    Number(u64),
    Name(&'a str),
    /// An operator of several characters is as many tokens.
    Symbol(char),
    /// A string, with its quotes and any prefix such as `f`.
    Text(&'a str),
    /// A character that no language has.
    Stray(char),
    /// A `/*` that is never closed, with all that follows it.
    OpenComment,
    /// What the languages read differently, with the message that refuses it.
    Ambiguous(&'static str),
}

#[derive(Clone)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind<'a>,
    pub(super) position: Range<usize>,
    /// The indentation, if this is the first token of its line.
    pub(super) indent: Option<usize>,
    /// Whether it touches the token before it.
    pub(super) is_joined: bool,
    /// The type that a number's suffix, such as `u`, gives it.
    pub(super) suffix_type: Option<&'static str>,
}

impl<'a> Token<'a> {
    pub(super) fn is(&self, symbol: char) -> bool {
        self.kind == Kind::Symbol(symbol)
    }

    pub(super) fn name(&self) -> Option<&'a str> {
        if let Kind::Name(name) = self.kind { Some(name) } else { None }
    }

    /// Whether this is one of the words of `list`.
    pub(super) fn is_among(&self, list: &str) -> bool {
        self.name().is_some_and(|name| is_among(name, list))
    }

    pub(super) fn starts_line(&self) -> bool {
        self.indent.is_some()
    }

    pub(super) fn ends_operand(&self) -> bool {
        matches!(self.kind, Kind::Number(_) | Kind::Name(_) | Kind::Symbol(')' | ']' | '}'))
    }

    /// 1 for an opening bracket and -1 for a closing one. Angle brackets do not count.
    pub(super) fn depth_change(&self) -> i32 {
        match self.kind {
            Kind::Symbol('(' | '[' | '{') => 1,
            Kind::Symbol(')' | ']' | '}') => -1,
            _ => 0,
        }
    }
}

/// Whether `text`, which follows a `#`, is a directive of C++'s preprocessor.
pub(super) fn is_directive(text: &str) -> bool {
    is_among(word(text.trim_start_matches([' ', '\t'])), DIRECTIVES)
}

/// The part of `text` within the quotes that a shell or prose left round it.
fn unquoted(text: &str, Range { start, end }: Range<usize>) -> Range<usize> {
    let trimmed = text[start..end].trim_matches(is_blank);
    let mut inside = trimmed.chars();
    match (inside.next(), inside.next_back()) {
        (Some(first), Some(last)) if is_quote(first) && is_quote(last) && !inside.as_str().contains(first) => {
            let from = start + prefix_len(&text[start..], is_blank) + first.len_utf8();
            from..from + inside.as_str().len()
        }
        _ => start..end,
    }
}

/// What the tokens so far show, as far as it decides whether a `//` divides.
#[derive(Default)]
struct Preceding<'a> {
    /// The brackets that are open.
    depth: i32,
    ends_operand: bool,
    /// Whether the present line has a `=`.
    has_assignment: bool,
    /// The names that have stood before one.
    assigned: BTreeSet<&'a str>,
}

impl<'a> Preceding<'a> {
    fn add(&mut self, token: &Token<'a>, before: Option<&Token<'a>>) {
        self.depth += token.depth_change();
        self.ends_operand = token.ends_operand();
        self.has_assignment = self.has_assignment && !token.starts_line() || token.is('=');
        self.assigned.extend(before.filter(|_| token.is('=')).and_then(Token::name));
    }

    /// Whether a `//`, which `line` follows, could be Python's division.
    fn may_divide(&self, line: &str, starts_line: bool, dialect: Dialect) -> bool {
        self.ends_operand
            && match dialect.language {
                // Within brackets, an expression goes on over the end of its line.
                Language::Python => !starts_line || self.depth > 0,
                _ if starts_line => false,
                // Without any `;`, the assignment may be Python's though the text has some of C++'s names.
                Language::Cpp => !dialect.has_semicolon && self.has_assignment && self.is_divisor(line),
                Language::Plain => !dialect.has_notation && self.is_divisor(line),
            }
    }

    /// Whether the rest of a line starts as arithmetic does, and not as prose or a printed result does.
    fn is_divisor(&self, line: &str) -> bool {
        let line = line.trim_start().trim_start_matches('-');
        let first = word(line);
        let after = &line[first.len()..];
        let is_number = first.starts_with(|c: char| c.is_ascii_digit());
        let is_grouped = after.starts_with('(') && (!first.is_empty() || !after.contains([',', ':']));
        let is_alone = word(after.trim_start()).is_empty();
        after.trim_start().starts_with([')', ';', ']'])
            || is_grouped
            || is_alone && (is_number || self.assigned.contains(first))
    }
}

/// The tokens of a part of `text`. What cannot be read becomes a token too, since its statement may not matter.
pub(super) fn lex(text: &str, part: Range<usize>, dialect: Dialect) -> Vec<Token<'_>> {
    let Range { mut start, end } = unquoted(text, part);
    let mut tokens = Vec::<Token>::new();
    let mut preceding = Preceding::default();
    let mut indent = Some(0);
    let mut in_directive = false;
    while let Some(first) = text[start..end].chars().next() {
        let rest = &text[start..end];
        if let Some(len) = prompt_len(rest, dialect).filter(|_| indent.is_some()) {
            (start, indent) = (start + len, Some(0));
            continue;
        }
        in_directive &= indent.is_none();
        // Within a directive, `#` makes a string or joins two tokens.
        let is_macro_operator = in_directive && first == '#';
        if let Some(len) = ignored(rest, indent.is_some(), &preceding, dialect).filter(|_| !is_macro_operator) {
            indent = match first {
                _ if is_line_end(first) => Some(0),
                '\t' => indent.map(|columns| (columns / TAB_WIDTH + 1) * TAB_WIDTH),
                _ => indent.map(|columns| columns + usize::from(first.is_whitespace())),
            };
            start += len;
            continue;
        }
        let (kind, len) = if is_macro_operator { (Kind::Stray('#'), 1) } else { token(rest, first, dialect) };
        in_directive |= first == '#';
        let is_joined = tokens.last().is_some_and(|last| last.position.end == start);
        let suffix_type = if let Kind::Number(value) = kind { suffix_type(&rest[..len], value) } else { None };
        let token = Token { kind, position: start..start + len, indent: indent.take(), is_joined, suffix_type };
        preceding.add(&token, tokens.last());
        // C++'s `4_c` is `_4`.
        if matches!(kind, Kind::Number(_)) && rest[..len].ends_with("_c") {
            tokens.push(Token { kind: Kind::Symbol('_'), ..token.clone() });
            tokens.push(Token { indent: None, ..token });
        } else {
            tokens.push(token);
        }
        start += len;
    }
    tokens
}

fn line_len(text: &str) -> usize {
    prefix_len(text, |c| !is_line_end(c))
}

/// The length of the line break that `text` starts with.
fn break_len(text: &str) -> Option<usize> {
    ["\r\n", "\n", "\r"].into_iter().find(|end| text.starts_with(end)).map(str::len)
}

/// The length of the prompt that `line` starts with.
fn prompt_len(line: &str, dialect: Dialect) -> Option<usize> {
    // IPython numbers its prompts, as in `In [3]:`.
    let numbered = line
        .strip_prefix("In [")
        .or(line.strip_prefix("Out["))
        .and_then(|number| number.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').strip_prefix("]:"));
    // In C++, `>>>` closes templates.
    let plain = PROMPTS.into_iter().filter(|prompt| !(dialect.is_cpp() && prompt.starts_with('>')));
    let mut afters = plain.filter_map(|prompt| line.strip_prefix(prompt)).chain(numbered);
    afters.find(|after| after.chars().next().is_none_or(is_blank)).map(|after| line.len() - after.len())
}

/// The length of the code fence, with the name of a language, that `rest` starts with.
fn fence_len(rest: &str) -> Option<usize> {
    let after = rest.strip_prefix("```").filter(|tag| tag.starts_with(|c: char| c.is_ascii_alphabetic()))?;
    let (tag, code) = after.split_at(prefix_len(after, |c| c.is_ascii_alphanumeric() || "+-".contains(c)));
    (is_among(tag, FENCE_TAGS) || code.trim_start_matches(' ').starts_with(is_line_end))
        .then_some(rest.len() - code.len())
}

/// The length of the blank, comment or code fence that `rest` starts with.
fn ignored(rest: &str, starts_line: bool, preceding: &Preceding, dialect: Dialect) -> Option<usize> {
    if let Some(fence) = fence_len(rest) {
        Some(fence)
    } else if let Some(after) = rest.strip_prefix('#') {
        (!(dialect.is_cpp() && starts_line && is_directive(after))).then(|| line_len(rest))
    } else if let Some(comment) = rest.strip_prefix("//") {
        if preceding.may_divide(&comment[..line_len(comment)], starts_line, dialect) {
            return None;
        }
        let mut len = line_len(rest);
        while dialect.is_cpp()
            && rest[..len].ends_with('\\')
            && let Some(line_break) = break_len(&rest[len..])
        {
            len += line_break + line_len(&rest[len + line_break..]);
        }
        Some(len)
    } else if let Some(comment) = rest.strip_prefix("/*") {
        comment.find("*/").map(|end| end + "/**/".len())
    } else if let Some(line_break) = rest.strip_prefix('\\').and_then(break_len) {
        Some(1 + line_break)
    } else {
        rest.chars().next().filter(|c| is_blank(*c)).map(char::len_utf8)
    }
}

/// The token that `rest` starts with, and its length.
fn token(rest: &str, first: char, dialect: Dialect) -> (Kind<'_>, usize) {
    const SLASHES: &str =
        "`//` divides in Python, and starts a comment in C++\nhelp: write `/` to divide, or `#` for a comment";
    let name = word(rest);
    let prefix = if is_among(name, "f r b u F R rf fr") { name.len() } else { 0 };
    if let Some(len) = string_len(&rest[prefix..]) {
        return (Kind::Text(&rest[..prefix + len]), prefix + len);
    }
    match first {
        '0'..='9' => number(rest, dialect),
        'l' | 'L' if rest[1..].starts_with("ayout!(") => (Kind::Name("layout!"), "layout!".len()),
        'a'..='z' | 'A'..='Z' => (Kind::Name(name), name.len()),
        '_' if name[1..].starts_with(|c: char| !c.is_ascii_digit()) => (Kind::Name(name), name.len()),
        // The ring that typeset documents write for composition.
        '\u{2218}' | '\u{25e6}' => (Kind::Name("o"), first.len_utf8()),
        '/' if rest.starts_with("/*") => (Kind::OpenComment, rest.len()),
        '/' if rest.starts_with("//") && !dialect.is_python() => (Kind::Ambiguous(SLASHES), 2),
        '#' => (Kind::Symbol('#'), 1),
        _ => match as_ascii(first).filter(|ascii| SYMBOLS.contains(*ascii)) {
            Some(symbol) => (Kind::Symbol(symbol), first.len_utf8()),
            None => (Kind::Stray(first), first.len_utf8()),
        },
    }
}

/// The length of the string that `text` starts with. Only one in triple quotes may span lines.
fn string_len(text: &str) -> Option<usize> {
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| text.starts_with(quote))?;
    let mut characters = text.char_indices().skip(quote.len());
    while let Some((at, c)) = characters.next() {
        match c {
            _ if text[at..].starts_with(quote) => return Some(at + quote.len()),
            '\\' => drop(characters.next()),
            _ if is_line_end(c) && quote.len() == 1 => return None,
            _ => {}
        }
    }
    None
}

/// The number that `text` starts with, and its length with any separators and suffix.
fn number(text: &str, dialect: Dialect) -> (Kind<'_>, usize) {
    const ZERO: &str = "C++ reads a number that starts with 0 as octal, and Python refuses it\nhelp: leave out the 0";
    let prefixed = [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2), ("0o", 8)].into_iter().find(|(prefix, radix)| {
        text.strip_prefix(prefix).is_some_and(|digits| digits.starts_with(|c: char| c.is_digit(*radix)))
    });
    let (mut len, radix) = prefixed.map_or((0, 10), |(prefix, radix)| (prefix.len(), radix));
    let mut digits = Vec::new();
    loop {
        let separator = usize::from(text[len..].starts_with(['\'', '_']) && !text[len..].starts_with("_c"));
        let Some(digit) = text[len + separator..].chars().next().and_then(|c| c.to_digit(radix)) else { break };
        digits.push(u64::from(digit));
        len += separator + 1;
    }
    let value = |radix: u32| {
        digits.iter().fold(0, |value: u64, digit| value.saturating_mul(radix.into()).saturating_add(*digit))
    };
    let suffix = Some(word(&text[len..])).filter(|word| *word == "_c" || word.chars().all(|c| "uUlL".contains(c)));
    let kind = if radix != 10 || digits[0] != 0 || value(10) < 8 {
        Kind::Number(value(radix))
    } else if dialect.is_cpp() && digits.iter().all(|digit| *digit < 8) {
        Kind::Number(value(8))
    } else {
        Kind::Ambiguous(ZERO)
    };
    (kind, len + suffix.map_or(0, str::len))
}

/// The type of the number that is `written`, if it has a suffix.
fn suffix_type(written: &str, value: u64) -> Option<&'static str> {
    let is_long = written.contains(['l', 'L']);
    match written.contains(['u', 'U']) {
        true if is_long || value > u32::MAX.into() => Some("uint64_t"),
        true => Some("uint32_t"),
        false => is_long.then_some("int64_t"),
    }
}
