//! Text as statements. Each may name a value for those after it, and the last is the result.

use alloc::collections::BTreeMap;

use super::translate::Definitions;
use crate::notation::names::{element_bits, is_among};
use crate::notation::parse::Parser;
use crate::notation::{Expr, LocatedError, Token, TokenKind, lex};

/// The first words of statements that are skipped if they cannot be read, such as imports and assertions.
const SKIPPABLE: &str = "import from def using extern __shared__ print printf static_assert CUTE_STATIC_ASSERT_V";
/// The first words of loops and branches. They are refused, since the statements are read once and in order.
const CONTROL: &str = "if else elif for while do switch";

/// The value of the last statement, as an expression of the plain notation.
///
/// A mistake in a named value counts only if the name is used.
pub(in crate::notation) fn read(text: &str) -> Result<Expr<'_>, LocatedError> {
    let mut tokens = lex::lex(text)?;
    resolve_types(&mut tokens);
    let mut parser = Parser::of_text(&tokens, text);
    let mut names = Definitions::default();
    let mut last = None;
    loop {
        while parser.eat(TokenKind::Symbol(';')) {}
        if parser.rest.is_empty() {
            return last.unwrap_or_else(|| parser.expr());
        }
        let mut after_statement = parser.clone();
        let target = after_statement.skip_statement();
        let is_skippable = match parser.peek() {
            Some(TokenKind::Name(word)) if is_among(word, CONTROL) => {
                let message =
                    format_args!("loops and branches are not followed\nhelp: paste only the lines that apply");
                return Err(LocatedError::syntax(&parser.position(), message));
            }
            Some(TokenKind::Name(word)) => is_among(word, SKIPPABLE),
            // A Python decorator.
            first => first == Some(&TokenKind::Symbol('@')) && !after_statement.rest.is_empty(),
        };

        let name = match target {
            Some(target) => parser.assigned(target, &mut names),
            None => parser.label(&names, &after_statement),
        };
        let (name, value) = match parser.statement(name, target.is_some() || is_skippable || !names.is_empty()) {
            Ok((name, expr)) => (name, names.translate(expr)),
            Err(located) if name.is_none() && target.is_none() && !is_skippable => return Err(located),
            // The mistake becomes the statement's value, and is reported only if that is used.
            Err(located) => {
                parser = after_statement;
                if name.is_none() && target.is_none() && last.is_some() {
                    continue;
                }
                (name, Err(located))
            }
        };
        if let Some(name) = name {
            names.define(name, value.clone());
        }
        last = Some(value);
    }
}

/// After `using Element = half_t;`, replaces each `Element` by `half_t`. This is done on tokens, because a pointer's type
/// is read from them before any name is expanded.
fn resolve_types(tokens: &mut [Token]) {
    let mut types = BTreeMap::new();
    for at in 0..tokens.len() {
        let TokenKind::Name(name) = tokens[at].kind else { continue };
        match [1, 2, 3].map(|ahead| tokens.get(at + ahead).map(|token| token.kind.clone())) {
            [Some(TokenKind::Symbol('=')), Some(TokenKind::Name(other)), Some(TokenKind::Symbol(';'))] => {
                types.insert(name, types.get(other).copied().unwrap_or(element_bits(other).map(|_| other)));
            }
            [Some(TokenKind::Symbol('=')), ..] => drop(types.remove(name)),
            _ => tokens[at].kind = TokenKind::Name(types.get(name).copied().flatten().unwrap_or(name)),
        }
    }
}

impl<'t, 'a> Parser<'t, 'a> {
    /// Moves to the next `;` or line outside brackets. Returns the tokens before a `=` on the way.
    fn skip_statement(&mut self) -> Option<&'t [Token<'a>]> {
        let start = self.rest;
        let mut depth = 0;
        let mut target = None;
        while let Some(kind) = self.peek() {
            let taken = start.len() - self.rest.len();
            match kind {
                _ if depth <= 0 && taken > 0 && self.at_line_start() => break,
                TokenKind::Symbol(';') if depth <= 0 => break,
                TokenKind::Symbol('=') if depth == 0 => target = target.or(Some(&start[..taken])),
                TokenKind::Symbol('(' | '[' | '{') => depth += 1,
                TokenKind::Symbol(')' | ']' | '}') => depth -= 1,
                _ => {}
            }
            self.advance();
        }
        target
    }

    /// Takes `target` and its `=`. Returns the name that is assigned, if `target` is a name with or without a type.
    /// For any other target, such as `a, b` or `a[0]`, each name in it is marked as having an unknown value.
    fn assigned(&mut self, target: &[Token<'a>], names: &mut Definitions<'a>) -> Option<&'a str> {
        (0..=target.len()).for_each(|_| self.advance());
        let mut depth = 0;
        let is_plain = target.iter().all(|token| {
            depth += i32::from(token.kind == TokenKind::Symbol('<')) - i32::from(token.kind == TokenKind::Symbol('>'));
            depth > 0 || matches!(token.kind, TokenKind::Name(_) | TokenKind::Symbol('>' | '*' | '&'))
        });
        if let (true, Some(Token { kind: TokenKind::Name(name), .. })) = (is_plain, target.last()) {
            return Some(name);
        }
        for token in target {
            if let TokenKind::Name(name) = token.kind {
                let message =
                    format_args!("`{name:.40}` gets a value that is not known\nhelp: write it as `name = value`");
                names.define(name, Err(LocatedError::syntax(&token.position, message)));
            }
        }
        None
    }

    /// Takes the `sA :` that a program printed before a layout or a tensor. Returns the label, if there is one.
    fn label(&mut self, names: &Definitions<'a>, after_statement: &Self) -> Option<&'a str> {
        let line = &self.rest[..self.rest.len() - after_statement.rest.len()];
        let [Token { kind: TokenKind::Name(name), .. }, colon, value @ ..] = line else { return None };
        let is_colon = |token: &Token| token.kind == TokenKind::Symbol(':');
        // `m : 1` is a layout, not a label and its value.
        let is_stride = names.is_shape(name)
            || !value.iter().any(|token| is_colon(token) || matches!(token.kind, TokenKind::Name(_)));
        (is_colon(colon) && !is_stride && !self.at_dump()).then(|| {
            self.advance();
            self.advance();
            *name
        })
    }

    /// Takes an expression and checks that its statement ends there. Returns it with its name, which is `name` or that
    /// of the declaration `Type name;`. With `in_program`, the end of a line also ends a statement.
    fn statement(
        &mut self,
        mut name: Option<&'a str>,
        in_program: bool,
    ) -> Result<(Option<&'a str>, Expr<'a>), LocatedError> {
        let expr = self.expr()?;
        if let ([Token { kind: TokenKind::Name(declared), .. }, next, ..], None) = (self.rest, name)
            && matches!(next.kind, TokenKind::Symbol(';' | '{'))
            && !self.at_line_start()
        {
            name = Some(declared);
            self.advance();
            if self.eat(TokenKind::Symbol('{')) && !self.eat(TokenKind::Symbol('}')) {
                return Err(self.expected("`}`"));
            }
        }
        let ends_line = (in_program || name.is_some()) && self.at_line_start();
        // As in `int m = 4, n = 6;`.
        let has_more = matches!(self.rest.get(2), Some(Token { kind: TokenKind::Symbol('='), .. }));
        if ends_line
            || matches!(self.peek(), None | Some(TokenKind::Symbol(';')))
            || (has_more && self.eat(TokenKind::Symbol(',')))
        {
            Ok((name, expr))
        } else {
            Err(self.expected("the end of the expression"))
        }
    }
}
