//! Pasted text to tokens. Comments, prompts, and the fences and invisible characters of copied text are dropped here.

use alloc::vec::Vec;
use core::ops::Range;

use super::language::{Dialect, Language};
use crate::notation::lex::{as_ascii, is_blank, is_line_end, is_quote, prefix_len, word};
use crate::notation::names::is_among;

const DIRECTIVES: &str = "define undef if ifdef ifndef elif else endif include pragma error";
const SYMBOLS: &str = "()<>[]{},:;@_?=.+-*/%&|^~!";
/// What Python's console and CuTe's notebooks put before a line, and the dots that stand for lines left out.
const PROMPTS: [&str; 3] = [">>>", ">??", "..."];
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

/// The tokens of a part of `text`. What cannot be read becomes a token too, since its statement may not matter.
pub(super) fn lex(text: &str, part: Range<usize>, dialect: Dialect) -> Vec<Token<'_>> {
    let Range { mut start, end } = unquoted(text, part);
    let mut tokens = Vec::<Token>::new();
    let mut indent = Some(0);
    let mut in_directive = false;
    while let Some(first) = text[start..end].chars().next() {
        let rest = &text[start..end];
        let follows_operand = indent.is_none() && tokens.last().is_some_and(Token::ends_operand);
        in_directive &= indent.is_none();
        // Within a directive, `#` makes a string or joins two tokens.
        if let Some(len) =
            ignored(rest, indent.is_some(), follows_operand, dialect).filter(|_| !(in_directive && first == '#'))
        {
            indent = match first {
                _ if is_line_end(first) => Some(0),
                '\t' => indent.map(|columns| (columns / TAB_WIDTH + 1) * TAB_WIDTH),
                _ => indent.map(|columns| columns + usize::from(first.is_whitespace())),
            };
            start += len;
            continue;
        }
        let (kind, len) =
            if in_directive && first == '#' { (Kind::Stray('#'), 1) } else { token(rest, first, dialect) };
        in_directive |= first == '#';
        let is_joined = tokens.last().is_some_and(|last| last.position.end == start);
        let token = Token { kind, position: start..start + len, indent: indent.take(), is_joined };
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

/// The length of the blank, comment, prompt or code fence that `rest` starts with.
fn ignored(rest: &str, starts_line: bool, follows_operand: bool, dialect: Dialect) -> Option<usize> {
    let is_prompt = |prompt: &&str| {
        let is_alone = rest.strip_prefix(prompt).is_some_and(|after| after.chars().next().is_none_or(is_blank));
        // In C++, `>>>` closes templates.
        starts_line && is_alone && !(dialect.is_cpp() && prompt.starts_with('>'))
    };
    if let Some(fence) = ["```cpp", "```c++", "```cuda", "```python", "```py", "```text", "```console", "```rust"]
        .iter()
        .find(|fence| rest.starts_with(**fence))
    {
        Some(fence.len())
    } else if let Some(prompt) = PROMPTS.into_iter().find(is_prompt) {
        Some(prompt.len())
    } else if let Some(after) = rest.strip_prefix('#') {
        (!(dialect.is_cpp() && starts_line && is_directive(after))).then(|| line_len(rest))
    } else if let Some(comment) = rest.strip_prefix("//") {
        let may_divide = match dialect.language {
            Language::Cpp => false,
            Language::Python => true,
            Language::Plain => !dialect.has_notation && is_divisor(&comment[..line_len(comment)]),
        };
        let mut len = line_len(rest);
        while dialect.is_cpp()
            && rest[..len].ends_with('\\')
            && let Some(line_break) = break_len(&rest[len..])
        {
            len += line_break + line_len(&rest[len + line_break..]);
        }
        (!(follows_operand && may_divide)).then_some(len)
    } else if let Some(comment) = rest.strip_prefix("/*") {
        comment.find("*/").map(|end| end + "/**/".len())
    } else if let Some(line_break) = rest.strip_prefix('\\').and_then(break_len) {
        Some(1 + line_break)
    } else {
        rest.chars().next().filter(|c| is_blank(*c)).map(char::len_utf8)
    }
}

/// Whether the rest of a line after `//` could be Python: a number or a name, and then no other word.
fn is_divisor(comment: &str) -> bool {
    let comment = comment.trim_start();
    let divisor = word(comment);
    let after = comment[divisor.len()..].trim_start();
    after.starts_with([')', ';', ']']) || divisor.starts_with(|c: char| c.is_ascii_digit()) && word(after).is_empty()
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
        '/' if rest.starts_with("/*") => (Kind::Ambiguous("this `/*` is never closed\nhelp: add `*/`"), rest.len()),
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
