//! The plain notation to tokens. Comments, namespaces, and the quotes, fences and invisible characters that come with copied text are
//! dropped here.

use alloc::vec::Vec;

use super::{ANY_THREAD, LocatedError, Token, TokenKind};
use crate::ErrorKind;

const MAX_BYTES: usize = 64 * 1024;

/// The Python modules that CuTe's names come from.
const MODULES: [&str; 3] = ["cute", "cutlass", "pycute"];

/// Spaces of any kind, the invisible characters that editors and web pages add, and Markdown's marks for code.
pub(super) fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '`' | '\\')
}

/// What ends a line on any system, or in a word processor.
pub(super) fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub(super) fn is_quote(c: char) -> bool {
    matches!(c, '"' | '\'' | '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}')
}

/// The ASCII character that `c` is, or that typeset documents and East Asian keyboards write it for.
pub(super) fn as_ascii(c: char) -> Option<char> {
    let ascii = match c {
        '\u{2212}' | '\u{2013}' => '-',
        '\u{27e8}' => '<',
        '\u{27e9}' => '>',
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(c as u32 - 0xfee0)?,
        _ => c,
    };
    ascii.is_ascii().then_some(ascii)
}

/// The length in bytes of the start of `text` whose characters all pass `more`.
pub(super) fn prefix_len(text: &str, more: impl Fn(char) -> bool) -> usize {
    text.find(|c| !more(c)).unwrap_or(text.len())
}

/// The letters, digits and `_` that `text` starts with.
pub(super) fn word(text: &str) -> &str {
    &text[..prefix_len(text, |c| c.is_ascii_alphanumeric() || c == '_')]
}

/// The number that `text` starts with, and its length with any suffix that C++ gives it. One that is too large becomes
/// `u64::MAX`, which the parser refuses.
fn number(text: &str) -> (u64, usize) {
    let hexadecimal = text.strip_prefix("0x").filter(|rest| rest.starts_with(|c: char| c.is_ascii_hexdigit()));
    let (digits, radix) = hexadecimal.map_or((text, 10), |rest| (rest, 16));
    let (digits, rest) = digits.split_at(prefix_len(digits, |c| c.is_digit(radix)));
    let suffix = Some(word(rest)).filter(|word| *word == "_c" || word.chars().all(|c| "uUlL".contains(c)));
    (u64::from_str_radix(digits, radix).unwrap_or(u64::MAX), text.len() - rest.len() + suffix.map_or(0, str::len))
}

/// The length of the blank, comment, code fence or namespace that `rest` starts with, or 0.
fn ignored(rest: &str) -> usize {
    let name = if rest.starts_with(|c: char| c.is_ascii_alphabetic()) { word(rest) } else { "" };
    // Where `mark` ends, if it is what follows the name.
    let past = |mark| Some(rest.len() - rest[name.len()..].trim_start_matches(is_blank).strip_prefix(mark)?.len());
    if let Some(language) =
        ["```cpp", "```c++", "```cuda", "```python", "```text"].iter().find(|it| rest.starts_with(**it))
    {
        language.len()
    } else if rest.starts_with('#') || rest.starts_with("//") {
        prefix_len(rest, |c| !is_line_end(c))
    } else if let Some(comment) = rest.strip_prefix("/*") {
        comment.find("*/").map_or(0, |end| end + "/**/".len())
    } else if let Some(member @ ("value" | "type")) = rest.strip_prefix("::").map(word) {
        "::".len() + member.len()
    } else if name.is_empty() {
        rest.chars().next().filter(|c| is_blank(*c)).map_or(0, char::len_utf8)
    } else if name == "typename" {
        name.len()
    } else if past("::").is_some_and(|end| matches!(word(&rest[end..]), "value" | "type")) {
        // In `Name::value` the name is no namespace. It is kept, and the member is dropped next.
        0
    } else {
        past("::").or(past(".").filter(|_| MODULES.contains(&name))).unwrap_or(0)
    }
}

pub(super) fn check_length(text: &str) -> Result<(), LocatedError> {
    if text.len() > MAX_BYTES {
        let message = format_args!("the expression has {} bytes, and the limit is {MAX_BYTES}", text.len());
        return Err(LocatedError::new(ErrorKind::Limit, &(0..text.len()), message));
    }
    Ok(())
}

pub(super) fn lex(text: &str) -> Result<Vec<Token<'_>>, LocatedError> {
    check_length(text)?;
    // Quotes round the whole text are left over from a shell or from prose.
    let trimmed = text.trim_matches(is_blank);
    let quoted = trimmed.starts_with(is_quote) && trimmed.ends_with(is_quote);

    let mut tokens = Vec::<Token>::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let skipped = if quoted && is_quote(first) { first.len_utf8() } else { ignored(rest) };
        if skipped > 0 {
            start += skipped;
            continue;
        }
        let (kind, len) = match first {
            '0'..='9' => {
                let (value, len) = number(rest);
                (TokenKind::Number(value), len)
            }
            't' if rest.starts_with(ANY_THREAD) => (TokenKind::Name(ANY_THREAD), ANY_THREAD.len()),
            'l' | 'L' if rest[1..].starts_with("ayout!") => (TokenKind::Name("layout!"), "layout!".len()),
            'a'..='z' | 'A'..='Z' => (TokenKind::Name(word(rest)), word(rest).len()),
            '_' if rest.starts_with("__") => (TokenKind::Name(word(rest)), word(rest).len()),
            // The ring that typeset documents write for composition.
            '\u{2218}' | '\u{25e6}' => (TokenKind::Name("o"), first.len_utf8()),
            '/' if rest.starts_with("/*") => return Err(LocatedError::unclosed(&(start..start + 2), "/*", "*/")),
            _ => match as_ascii(first).filter(|ascii| "()<>,:@_?-".contains(*ascii)) {
                Some(symbol) => (TokenKind::Symbol(symbol), first.len_utf8()),
                None => {
                    let message = format_args!("{first:?} (U+{:04X}) is not part of the notation", first as u32);
                    return Err(LocatedError::syntax(&(start..start + first.len_utf8()), message));
                }
            },
        };
        tokens.push(Token { kind, position: start..start + len });
        start += len;
    }
    Ok(tokens)
}
