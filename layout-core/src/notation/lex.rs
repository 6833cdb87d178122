//! Text to tokens.

use alloc::vec::Vec;

use super::{Problem, Token, TokenKind};
use crate::ErrorKind;

const MAX_BYTES: usize = 64 * 1024;

/// Spaces of any kind, and the invisible characters that editors and web pages add.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{2060}')
}

pub(super) fn lex(text: &str) -> Result<Vec<Token<'_>>, Problem> {
    if text.len() > MAX_BYTES {
        let message = format_args!("the expression has {} bytes, and the limit is {MAX_BYTES}", text.len());
        return Err(Problem::new(ErrorKind::Limit, &(0..text.len()), message));
    }
    let mut tokens = Vec::new();
    let mut rest = text.trim_start_matches(is_blank);
    while let Some(first) = rest.chars().next() {
        let run = |more: fn(char) -> bool| rest.find(|c| !more(c)).unwrap_or(rest.len());
        let len = match first {
            '0'..='9' => run(|c| c.is_ascii_digit()),
            'a'..='z' | 'A'..='Z' => run(|c| c.is_ascii_alphanumeric() || c == '_'),
            _ => first.len_utf8(),
        };
        let (word, start) = (&rest[..len], text.len() - rest.len());
        let place = start..start + len;
        let kind = match first {
            '0'..='9' => TokenKind::Number(word.parse().unwrap_or(u64::MAX)),
            'a'..='z' | 'A'..='Z' => TokenKind::Name(word),
            '(' | ')' | '<' | '>' | ',' | ':' | '@' | '-' | '_' | '?' => TokenKind::Symbol(first),
            // As typeset documents print them.
            '\u{2212}' => TokenKind::Symbol('-'),
            '\u{2218}' => TokenKind::Name("o"),
            _ => {
                let message = format_args!("{first:?} (U+{:04X}) is not part of the notation", first as u32);
                return Err(Problem::syntax(&place, message));
            }
        };
        tokens.push(Token { kind, place });
        rest = rest[len..].trim_start_matches(is_blank);
    }
    Ok(tokens)
}
