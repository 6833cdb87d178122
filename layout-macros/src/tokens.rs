//! Rust's tokens to those of the notation. Rust code in the expression is set aside as holes.

use std::iter::Peekable;
use std::ops::Range;

use layout_core::__private::{Token, TokenKind, is_atom, is_keyword};
use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree, token_stream};

/// The parser's own limit, which is lower, gives the message for brackets. This one bounds our recursion.
const MAX_NESTING: usize = 128;
const MAX_TOKENS: usize = 16 * 1024;

/// Rust code inside the notation.
pub(crate) enum Hole {
    /// `{expr}`.
    Value(TokenStream),
    /// `NAME` or `const { expr }`.
    Constant(TokenStream),
    /// `type T`.
    Type(TokenStream),
}

enum Piece {
    Number(u64),
    Name(String),
    Symbol(char),
    Hole(usize),
}

/// A macro's input. A token's position is its index.
#[derive(Default)]
pub(crate) struct Input {
    pieces: Vec<(Piece, Span)>,
    pub(crate) holes: Vec<Hole>,
}

/// A message, and the first and last token that it is about.
pub(crate) struct Diagnostic {
    pub(crate) message: String,
    pub(crate) spans: (Span, Span),
}

impl Diagnostic {
    fn at(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), spans: (span, span) }
    }
}

type Trees = Peekable<token_stream::IntoIter>;

fn is_punct(tree: Option<&TokenTree>, symbol: char) -> bool {
    matches!(tree, Some(TokenTree::Punct(punct)) if punct.as_char() == symbol)
}

/// Whether `::` comes next.
fn at_path_separator(trees: &Trees) -> bool {
    let mut ahead = trees.clone();
    matches!(ahead.next(), Some(TokenTree::Punct(first)) if first.as_char() == ':' && first.spacing() == Spacing::Joint)
        && is_punct(ahead.peek(), ':')
}

/// Takes a type: everything up to a `,`, `:`, `@` or `>` that is outside its own angle brackets.
fn take_type(trees: &mut Trees) -> TokenStream {
    let (mut taken, mut depth) = (TokenStream::new(), 0);
    while let Some(tree) = trees.peek() {
        match tree {
            TokenTree::Punct(punct) if punct.as_char() == '<' => depth += 1,
            TokenTree::Punct(punct) if punct.as_char() == '>' && depth > 0 => depth -= 1,
            TokenTree::Punct(punct) if depth == 0 && matches!(punct.as_char(), ',' | ':' | '@' | '>') => {
                if !at_path_separator(trees) {
                    break;
                }
                taken.extend(trees.next());
            }
            TokenTree::Ident(name) if depth == 0 && name == "o" => break,
            _ => {}
        }
        taken.extend(trees.next());
    }
    taken
}

impl Input {
    pub(crate) fn read(stream: TokenStream) -> Result<Self, Diagnostic> {
        let mut input = Self::default();
        input.flatten(stream, 0)?;
        Ok(input)
    }

    pub(crate) fn tokens(&self) -> Vec<Token<'_>> {
        let kinds = self.pieces.iter().map(|(piece, _)| match piece {
            Piece::Number(digits) => TokenKind::Number(*digits),
            Piece::Name(name) => TokenKind::Name(name),
            Piece::Symbol(symbol) => TokenKind::Symbol(*symbol),
            Piece::Hole(index) => TokenKind::Hole(*index),
        });
        kinds.enumerate().map(|(index, kind)| Token { kind, position: index..index + 1 }).collect()
    }

    /// The first and the last span of a range of tokens. The end of the input stands for its last token.
    pub(crate) fn spans(&self, position: &Range<usize>) -> (Span, Span) {
        let span =
            |index: usize| self.pieces.get(index).or(self.pieces.last()).map_or_else(Span::call_site, |piece| piece.1);
        (span(position.start), span(position.end.saturating_sub(1).max(position.start)))
    }

    fn hole(&mut self, hole: Hole, span: Span) {
        self.pieces.push((Piece::Hole(self.holes.len()), span));
        self.holes.push(hole);
    }

    fn flatten(&mut self, stream: TokenStream, nesting: usize) -> Result<(), Diagnostic> {
        let mut trees = stream.into_iter().peekable();
        while let Some(tree) = trees.next() {
            let span = tree.span();
            if self.pieces.len() > MAX_TOKENS {
                return Err(Diagnostic::at(span, format!("the expression has more than {MAX_TOKENS} tokens")));
            }
            match tree {
                TokenTree::Group(_) if nesting == MAX_NESTING => {
                    return Err(Diagnostic::at(span, "brackets nest more than 64 deep"));
                }
                TokenTree::Group(group) => match group.delimiter() {
                    Delimiter::Parenthesis => {
                        self.pieces.push((Piece::Symbol('('), group.span_open()));
                        self.flatten(group.stream(), nesting + 1)?;
                        self.pieces.push((Piece::Symbol(')'), group.span_close()));
                    }
                    Delimiter::None => self.flatten(group.stream(), nesting + 1)?,
                    Delimiter::Brace if group.stream().is_empty() => {
                        return Err(Diagnostic::at(
                            span,
                            "these braces are empty\nhelp: put a run-time integer in them",
                        ));
                    }
                    Delimiter::Brace => self.hole(Hole::Value(group.stream()), span),
                    Delimiter::Bracket => {
                        return Err(Diagnostic::at(
                            span,
                            "square brackets are not part of the notation\nhelp: write tuples as (4, 6)",
                        ));
                    }
                },
                TokenTree::Punct(punct) if "<>,:@-?".contains(punct.as_char()) => {
                    self.pieces.push((Piece::Symbol(punct.as_char()), span))
                }
                TokenTree::Punct(punct) => {
                    let help = "help: put arithmetic in braces: `const { BM * 2 }`, or `{rows * 2}` at run time";
                    return Err(Diagnostic::at(span, format!("`{punct}` is not part of the notation\n{help}")));
                }
                TokenTree::Literal(literal) => match syn::Lit::new(literal) {
                    syn::Lit::Int(integer) => {
                        // A literal that another macro passes on can carry its sign.
                        let digits = integer.base10_digits();
                        self.pieces.extend(digits.starts_with('-').then_some((Piece::Symbol('-'), span)));
                        self.pieces
                            .push((Piece::Number(digits.trim_start_matches('-').parse().unwrap_or(u64::MAX)), span));
                    }
                    _ => {
                        return Err(Diagnostic::at(
                            span,
                            "this literal is not an integer\nhelp: write the notation bare, as in (4, 6):(6, 1)",
                        ));
                    }
                },
                TokenTree::Ident(ident) => self.word(ident, &mut trees)?,
            }
        }
        Ok(())
    }

    fn word(&mut self, ident: proc_macro2::Ident, trees: &mut Trees) -> Result<(), Diagnostic> {
        let (name, span) = (ident.to_string(), ident.span());
        let is_call = is_punct(trees.peek(), '<')
            || matches!(trees.peek(), Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis);
        match name.strip_prefix('_') {
            Some("") => self.pieces.push((Piece::Symbol('_'), span)),
            Some(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                self.pieces.push((Piece::Number(digits.parse().unwrap_or(u64::MAX)), span));
            }
            _ if name == "type" => match take_type(trees) {
                taken if taken.is_empty() => return Err(Diagnostic::at(span, "expected a type after `type`")),
                taken => self.hole(Hole::Type(taken), span),
            },
            _ if name == "const" => match trees.next() {
                Some(TokenTree::Group(block)) if block.delimiter() == Delimiter::Brace => {
                    self.hole(Hole::Constant(block.stream()), block.span())
                }
                _ => return Err(Diagnostic::at(span, "expected braces after `const`\nhelp: write `const { BM * 2 }`")),
            },
            // The `K` and `MN` of an atom's operands are not constants.
            _ if is_atom(&name) => {
                self.pieces.push((Piece::Name(name), span));
                let is_major = |tree: &TokenTree| matches!(tree, TokenTree::Ident(word) if word == "K" || word == "MN");
                if is_punct(trees.peek(), '<') && trees.clone().nth(1).is_some_and(|tree| is_major(&tree)) {
                    trees.find(|tree| is_punct(Some(tree), '>'));
                }
            }
            _ if is_call || (is_keyword(&name) && !at_path_separator(trees)) => {
                self.pieces.push((Piece::Name(name), span))
            }
            _ if at_path_separator(trees) || name.contains(|c: char| c.is_uppercase()) => {
                let mut path = TokenStream::from(TokenTree::Ident(ident));
                while at_path_separator(trees) {
                    path.extend(trees.by_ref().take(3));
                }
                self.hole(Hole::Constant(path), span);
            }
            _ => {
                let help =
                    format!("help: write `{{{name}}}` for a run-time value, or `const {{ {name} }}` for a constant");
                return Err(Diagnostic::at(span, format!("`{name}` is not part of the notation\n{help}")));
            }
        }
        Ok(())
    }
}
