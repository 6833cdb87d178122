//! Which language a text is in. That decides what `//`, `#`, `010` and `(a, b)` mean.

use core::ops::Range;

use super::cursor::Cursor;
use super::tokens::{Kind, Token, is_directive, lex};
use crate::notation::LocatedError;
use crate::notation::lex::{is_blank, is_line_end};
use crate::notation::names::is_among;

/// The help for all Python that lies beyond the subset.
pub(super) const BEYOND_PYTHON: &str =
    "of Python, only plain assignments and printed output are read; run the rest with the package cute_layouts";

/// The refusal of such Python.
pub(super) fn beyond_python(construct: &str, position: &Range<usize>) -> LocatedError {
    LocatedError::syntax(position, format_args!("{construct} is not followed\nhelp: {BEYOND_PYTHON}"))
}

/// Words that only Python has, if a line starts with one.
const PYTHON_STATEMENTS: &str = "import from def elif";
/// The modules whose members Python reaches with a dot.
const PYTHON_MODULES: &str = "cute cutlass pycute";
/// Words that only C++ has.
const CPP_WORDS: &str = "auto using constexpr typedef template typename decltype sizeof nullptr static_cast reinterpret_cast void extern __shared__ \
    make_smem_ptr make_gmem_ptr \
    make_shape make_stride make_coord make_tile make_step make_tuple";
/// The words that may stand before a name, and yet start no declaration.
const NO_TYPES: &str = "o if not in is and or else return assert while lambda del global raise yield";
const CPP_TEMPLATES: &str = "Int Shape Stride Step Coord Tile Layout";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    /// The notation, printed output, and whatever else has no mark of either language.
    Plain,
    Cpp,
    Python,
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) language: Language,
    /// Whether the text has something that only the notation has, such as `4:1`. No compiler then reads it.
    pub(super) has_notation: bool,
    pub(super) has_semicolon: bool,
}

impl Dialect {
    /// The dialect that the code shows. Comments and strings do not count.
    pub(super) fn of(text: &str) -> Self {
        // Read this way, whatever follows `#` or `//` is a comment.
        let tokens =
            lex(text, 0..text.len(), Self { language: Language::Plain, has_notation: true, has_semicolon: true });
        let anywhere = |test: fn(&[Token]) -> bool| (0..tokens.len()).any(|at| test(&tokens[at..]));
        let has_directive = text.split(is_line_end).any(|line| {
            let after_hash = line.trim_start_matches(is_blank).strip_prefix('#');
            after_hash.is_some_and(|rest| !rest.starts_with(is_blank) && is_directive(rest))
        });
        let language = if anywhere(is_python) {
            Language::Python
        } else if has_directive || anywhere(is_cpp) {
            Language::Cpp
        } else if anywhere(suggests_python) && !anywhere(ends_line_with_semicolon) {
            Language::Python
        } else {
            Language::Plain
        };
        Self { language, has_notation: has_notation(&tokens), has_semicolon: anywhere(|rest| rest[0].is(';')) }
    }

    pub(super) fn is_cpp(self) -> bool {
        self.language == Language::Cpp
    }

    pub(super) fn is_python(self) -> bool {
        self.language == Language::Python
    }

    /// Whether a C++ compiler could read the text.
    pub(super) fn is_pure_cpp(self) -> bool {
        self.is_cpp() && !self.has_notation
    }
}

fn is_python(tokens: &[Token]) -> bool {
    let [first, second, ..] = tokens else { return false };
    first.is_among(PYTHON_MODULES) && second.is('.')
        || first.is_among(PYTHON_STATEMENTS) && first.starts_line() && second.name().is_some()
}

fn is_cpp(tokens: &[Token]) -> bool {
    let [first, second, rest @ ..] = tokens else { return false };
    let after = Cursor::new(rest);
    let is_declared = (after.assignment() == Some("=") || after.at(";")) && !second.starts_line();
    // Python has `::` too, as in `shape[::-1]`.
    let is_qualifier = !first.is('[')
        && Cursor::new(&tokens[1..]).at("::")
        && rest.get(1).is_some_and(|next| next.name().is_some() || next.is('_'));
    let is_word = |token: &Token| token.name().is_some_and(|name| !is_among(name, NO_TYPES));
    first.is_among(CPP_WORDS) && !second.is('=')
        || first.is_among(CPP_TEMPLATES) && second.is('<')
        || is_qualifier
        || second.is('{')
            && (matches!(first.kind, Kind::Number(_))
                || is_word(first)
                || first.is('>')
                || first.is(')')
                || first.is(';'))
        || (is_word(first) || first.is('>')) && is_word(second) && is_declared
}

/// Whether the tokens start with what Python has, and C++ has only in statements that end with `;`.
fn suggests_python(tokens: &[Token]) -> bool {
    match tokens {
        [first, ..] if first.is('=') || first.is_among("None True False") => true,
        [first, second, ..] => first.is_among("Layout") && second.is('('),
        _ => false,
    }
}

fn ends_line_with_semicolon(tokens: &[Token]) -> bool {
    tokens[0].is(';') && tokens.get(1).is_none_or(Token::starts_line)
}

fn has_notation(tokens: &[Token]) -> bool {
    // A `:` in square brackets or braces is Python's, and one after a `?` belongs to that.
    let mut python_brackets = 0;
    let mut questions = 0;
    tokens.iter().any(|token| token.is_among("layout!"))
        || tokens.windows(3).any(|window| {
            let [before, token, after] = window else { return false };
            let starts_number = matches!(after.kind, Kind::Number(_) | Kind::Symbol('(' | '_' | '-' | '?'));
            match token.kind {
                Kind::Symbol('[') => python_brackets += 1,
                Kind::Symbol(']') => python_brackets -= 1,
                Kind::Symbol('?') if before.ends_operand() => questions += 1,
                Kind::Symbol(':') if before.is(':') || after.is(':') => {}
                Kind::Symbol(':') if questions > 0 => questions -= 1,
                Kind::Symbol(':') => {
                    return python_brackets == 0 && before.ends_operand() && starts_number && !after.starts_line();
                }
                Kind::Symbol('<') => return before.is('(') || before.is(','),
                Kind::Name("o") => return before.is('>') || before.is(')') || matches!(before.kind, Kind::Number(_)),
                _ => {}
            }
            false
        })
}
