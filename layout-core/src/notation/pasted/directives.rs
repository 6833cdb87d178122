//! C++'s preprocessor: `#define`, `#if` and their kin, and the macros that they make.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::cursor::{Cursor, split_at_commas};
use super::item::{Read, refuse};
use super::language::Dialect;
use super::reader::Reader;
use super::tokens::{Kind, Token};
use crate::ErrorKind;
use crate::notation::LocatedError;
use crate::notation::parse::MAX_NESTING;

/// The most tokens that macros may expand to in one text.
const MAX_EXPANSION: usize = 1 << 16;

#[derive(Clone)]
struct Macro<'t, 'a> {
    parameters: Option<Vec<&'t [Token<'a>]>>,
    body: &'t [Token<'a>],
}

/// One `#if` whose `#endif` has not come yet.
struct Conditional {
    /// Whether the present lines are read.
    is_active: bool,
    /// Whether no later branch may be read.
    is_decided: bool,
}

struct Preprocessor<'t, 'a> {
    text: &'a str,
    dialect: Dialect,
    /// `None` marks a name that `#undef` has named.
    macros: BTreeMap<&'a str, Option<Macro<'t, 'a>>>,
    /// The macros that are being expanded. None expands within itself.
    open: Vec<&'a str>,
    expanded: usize,
}

/// The tokens of the lines that apply, with macros expanded.
pub(super) fn preprocess<'a>(tokens: &[Token<'a>], text: &'a str, dialect: Dialect) -> Read<Vec<Token<'a>>> {
    let mut state = Preprocessor { text, dialect, macros: BTreeMap::new(), open: Vec::new(), expanded: 0 };
    let mut conditionals = Vec::<Conditional>::new();
    let mut output = Vec::new();
    let mut cursor = Cursor::new(tokens);
    loop {
        let is_active = conditionals.last().is_none_or(|innermost| innermost.is_active);
        let code = cursor.take(cursor.rest.iter().take_while(|token| !token.is('#')).count());
        if is_active {
            state.expand(code, &mut output)?;
        }
        let start = cursor.position().start;
        if !cursor.eat("#") {
            return Ok(output);
        }
        let directive = cursor.name().unwrap_or_default();
        let position = start..cursor.taken_to;
        let line = cursor.take(cursor.rest.iter().take_while(|token| !token.starts_line()).count());
        match (directive, conditionals.last_mut()) {
            ("if" | "ifdef" | "ifndef", _) => {
                let holds = is_active && state.holds(directive, line, cursor)?;
                conditionals.push(Conditional { is_active: holds, is_decided: holds || !is_active });
            }
            ("elif" | "elifdef" | "elifndef" | "else", Some(innermost)) => {
                let test = directive.trim_start_matches("el");
                innermost.is_active =
                    !innermost.is_decided && (directive == "else" || state.holds(test, line, cursor)?);
                innermost.is_decided |= innermost.is_active;
            }
            ("elif" | "elifdef" | "elifndef" | "else", None) => {
                return refuse!(&position, "this `#{directive}` has no `#if`\nhelp: paste only the lines that apply");
            }
            ("error", _) if is_active => {
                return refuse!(&position, "the text reaches this `#error`\nhelp: define the macros that it asks for");
            }
            ("endif", _) => drop(conditionals.pop()),
            ("define" | "undef", _) if is_active => state.define(line, directive == "define"),
            _ => {}
        }
    }
}

impl<'t, 'a> Preprocessor<'t, 'a> {
    fn define(&mut self, line: &'t [Token<'a>], exists: bool) {
        let mut cursor = Cursor::new(line);
        let Some(name) = cursor.name() else { return };
        let is_joined = cursor.rest.first().is_some_and(|next| next.is_joined);
        let parameters = if is_joined { cursor.group('(').map(|list| split_at_commas(list, false)) } else { None };
        self.macros.insert(name, exists.then_some(Macro { parameters, body: cursor.rest }));
    }

    /// Whether the macro `name` is defined. One that the text does not name may come from a header or a flag.
    fn is_defined(&self, name: &Token) -> Read<bool> {
        let word = name.name().unwrap_or_default();
        match self.macros.get(word) {
            Some(known) => Ok(known.is_some()),
            None => refuse!(
                &name.position,
                "the lines that apply depend on the macro `{word:.60}`\n\
                 help: write `#define {word:.60} 1` or `#undef {word:.60}` first"
            ),
        }
    }

    /// Whether the condition `line` of a directive holds. `after` is at the next line.
    fn holds(&mut self, directive: &str, line: &[Token<'a>], mut after: Cursor) -> Read<bool> {
        match (directive, line) {
            ("ifdef", [name, ..]) => return self.is_defined(name),
            ("ifndef", [name, ..]) => {
                // This guards a header, or gives the macro its default.
                let defines_it = after.eat("#") && after.eat_word("define") && after.peek() == Some(name.kind);
                return self.is_defined(name).map(|is_defined| !is_defined).or_else(|unknown| match defines_it {
                    true => Ok(true),
                    false => Err(unknown),
                });
            }
            _ => {}
        }
        let number = |value: bool, token: &Token<'a>| Token { kind: Kind::Number(value.into()), ..token.clone() };
        let mut tested = Vec::new();
        let mut cursor = Cursor::new(line);
        while let [token] = cursor.take(1) {
            tested.push(match token.is_among("defined").then(|| cursor.group('(').unwrap_or_else(|| cursor.take(1))) {
                Some([name]) => number(self.is_defined(name)?, token),
                _ => token.clone(),
            });
        }
        let mut condition = Vec::new();
        self.expand(&tested, &mut condition)?;
        for token in condition.iter_mut().filter(|token| token.name().is_some() && !token.is_among("true false")) {
            *token = number(self.is_defined(token)?, token);
        }
        Reader::new(self.text, self.dialect).condition(&condition)
    }

    /// Appends `tokens` to `output`, with each macro replaced.
    fn expand(&mut self, tokens: &[Token<'a>], output: &mut Vec<Token<'a>>) -> Read<()> {
        let mut cursor = Cursor::new(tokens);
        while let [token] = cursor.take(1) {
            let name = token.name().filter(|name| !self.open.contains(name)).unwrap_or_default();
            let found = self.macros.get(name).and_then(Option::as_ref);
            let Some(found) = found.filter(|found| found.parameters.is_none() || cursor.at("(")).cloned() else {
                output.push(token.clone());
                continue;
            };
            let arguments = if found.parameters.is_some() { cursor.group('(') } else { None };
            // What a macro gives stands where the macro was used.
            let position = token.position.start..cursor.taken_to;
            let first = output.len();
            self.replace(token, &found, arguments.unwrap_or_default(), output)?;
            for (index, given) in output[first..].iter_mut().enumerate() {
                given.position = position.clone();
                given.indent = token.indent.filter(|_| index == 0);
                given.is_joined &= index > 0;
            }
        }
        Ok(())
    }

    /// Appends what the macro that `name` names gives for `arguments`.
    fn replace(
        &mut self,
        name: &Token<'a>,
        found: &Macro<'t, 'a>,
        arguments: &[Token<'a>],
        output: &mut Vec<Token<'a>>,
    ) -> Read<()> {
        let parameters = found.parameters.as_deref().unwrap_or_default();
        let list = split_at_commas(arguments, false);
        if list.len() != parameters.len() || parameters.iter().any(|parameter| parameter.len() != 1) {
            return refuse!(
                &name.position,
                "this macro does not name each of its arguments\nhelp: write what it gives"
            );
        }
        self.spend(name, 1 + found.body.len() + arguments.len())?;
        // The arguments may use the macro too, so it is not open yet. The empty name only counts the level.
        self.open.push("");
        let mut body = Vec::new();
        for token in found.body {
            match parameters.iter().position(|parameter| parameter[0].kind == token.kind) {
                Some(index) => {
                    self.spend(name, list[index].len())?;
                    self.expand(list[index], &mut body)?;
                }
                None => body.push(Token { position: name.position.clone(), ..token.clone() }),
            }
        }
        self.open.pop();
        self.open.extend(name.name());
        self.expand(&body, output)?;
        self.open.pop();
        Ok(())
    }

    fn spend(&mut self, name: &Token, tokens: usize) -> Read<()> {
        self.expanded += tokens;
        if self.expanded > MAX_EXPANSION || self.open.len() == MAX_NESTING {
            let message = format_args!("the macros expand past {MAX_EXPANSION} tokens or {MAX_NESTING} levels");
            return Err(LocatedError::new(ErrorKind::Limit, &name.position, message).into());
        }
        Ok(())
    }
}
