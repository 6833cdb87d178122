//! Python's statements, as far as they stand round pasted assignments: functions, classes, imports and branches.

use alloc::vec::Vec;
use core::mem::replace;

use super::aliases::Reach;
use super::calls::{is_function, is_module};
use super::cursor::{Cursor, split_at_commas};
use super::definitions::{Definition, Parameter};
use super::item::{Item, Read, Refusal, refusal, refuse};
use super::language::beyond_python;
use super::reader::{Reader, STEPS_OF_A_NAME};
use super::statements::Flow;
use super::tokens::Token;

/// The decorators that change no value.
const HARMLESS_DECORATORS: &str = "jit kernel struct dsl_user_op staticmethod dataclass cache lru_cache";
/// The packages whose functions are read. A `utils` or a `core` outside them is the user's own.
const PACKAGES: &str = "cute cutlass pycute cute_layouts math";
/// The modules that have none of CuTe's functions, and no values.
const HARMLESS_MODULES: &str = "typing dataclasses";

/// One clause of a compound statement: `keyword header:` and the statements under it.
struct Clause<'t, 'a> {
    keyword: &'t Token<'a>,
    header: &'t [Token<'a>],
    body: &'t [Token<'a>],
}

/// Takes the clause of `text` that is next.
fn clause<'t, 'a>(cursor: &mut Cursor<'t, 'a>, text: &str) -> Read<Clause<'t, 'a>> {
    let keyword = &cursor.take(1)[0];
    let header = cursor.until(|next| next.at(":") || next.at_line_start());
    cursor.eat(":");
    // A paste often lacks the indentation of its first line, so the body's own first line sets the level.
    let body = match cursor.rest.first().and_then(|first| first.indent) {
        Some(level) if level > keyword.indent.unwrap_or(0) => {
            cursor.until(|next| next.rest[0].indent.is_some_and(|indent| indent < level))
        }
        _ => cursor.until(Cursor::at_line_start),
    };
    // A body of `...` leaves no tokens.
    let is_left_out = || text.get(cursor.taken_to..cursor.position().start).is_some_and(|gap| gap.contains("..."));
    if body.is_empty() && !cursor.rest.is_empty() && !is_left_out() {
        return refuse!(
            &keyword.position,
            "nothing is indented under this line\nhelp: paste the code with its indentation"
        );
    }
    Ok(Clause { keyword, header, body })
}

/// `name: type = default`. What starts with `*` has no name here.
fn parameter<'t, 'a>(tokens: &'t [Token<'a>]) -> Parameter<'t, 'a> {
    let mut cursor = Cursor::new(tokens);
    let position = cursor.position();
    let name = cursor.name();
    let declared = cursor.until(|next| next.at("="));
    cursor.take(1);
    Parameter {
        name,
        position,
        declared: if name.is_some() { &[] } else { declared },
        default: cursor.rest,
        default_value: None,
        is_deduced: false,
    }
}

impl<'t, 'a> Reader<'t, 'a> {
    /// Reads the statement at `cursor`, unless it is an expression or an assignment.
    pub(super) fn python_statement(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<Option<Flow>> {
        let start = *cursor;
        let position = cursor.position();
        let keyword = cursor.rest.first().and_then(Token::name).unwrap_or_default();
        let not_followed = || Refusal::from(beyond_python(&alloc::format!("`{keyword}`"), &position));
        match keyword {
            _ if cursor.at("@") => {
                let name = Cursor::new(cursor.rest_of_statement(true)).until(|next| next.at("(")).last();
                if !name.is_some_and(|name| name.is_among(HARMLESS_DECORATORS)) {
                    self.decorator = Some(beyond_python("this decorator", &position).into());
                }
            }
            "pass" | "raise" => drop(cursor.rest_of_statement(true)),
            "import" | "from" => self.import(cursor.rest_of_statement(true))?,
            "global" | "nonlocal" | "del" => {
                for name in cursor.rest_of_statement(true)[1..].iter().filter_map(Token::name) {
                    self.scopes.assign(name, Item::Refused(not_followed()));
                }
            }
            "def" => self.python_function(&clause(cursor, self.text)?)?,
            "class" => self.class(&clause(cursor, self.text)?)?,
            "if" => return self.branches(cursor).map(Some),
            "for" | "while" | "with" | "try" | "elif" | "else" | "except" | "finally" => {
                clause(cursor, self.text)?;
                return self.skip(cursor.since(start), not_followed(), position.clone()).map(Some);
            }
            // These two are keywords only at the head of a block.
            "match" | "async" if { start }.rest_of_statement(true).last().is_some_and(|last| last.is(':')) => {
                clause(cursor, self.text)?;
                return self.skip(cursor.since(start), not_followed(), position.clone()).map(Some);
            }
            _ => return Ok(self.annotated(cursor).then_some(Flow::Next)),
        }
        Ok(Some(Flow::Next))
    }

    /// Reads `name: type = value`, and says whether that is next.
    fn annotated(&mut self, cursor: &mut Cursor<'t, 'a>) -> bool {
        let mut after = *cursor;
        let mut line = Cursor::new(after.rest_of_statement(true));
        let target = line.until(|next| next.at(":") || next.at("="));
        let has_type = line.eat(":") && !line.until(|next| next.at("=")).is_empty();
        if !(has_type && line.eat("=")) {
            return false;
        }
        let Ok(target) = self.parse(&mut Cursor::new(target), |parser| parser.whole()) else { return false };
        let value = self.whole(line.rest, &line.position());
        self.doubt_arguments(line.rest);
        let value = self.assign(&target, value);
        self.conclude(value);
        *cursor = after;
        true
    }

    /// CuTe's modules can be imported under any name. Any other import hides what the text gave that name.
    fn import(&mut self, line: &'t [Token<'a>]) -> Read<()> {
        self.import_all(line)?;
        let mut cursor = Cursor::new(line);
        let from = cursor.until(|next| next.at_word("import"));
        cursor.take(1);
        for imported in split_at_commas(cursor.group('(').unwrap_or(cursor.rest), false) {
            let names: Vec<_> = imported.iter().filter_map(Token::name).collect();
            let is_cutes = from.get(1).or(imported.first()).is_some_and(|package| package.is_among(PACKAGES));
            let position = Cursor::new(imported).position();
            match names[..] {
                [.., module, "as", name] if is_cutes && is_module(module) => {
                    self.scopes.declare(name, Item::Module(module))
                }
                [.., original, "as", name] if is_cutes && original != name => {
                    let refusal =
                        refusal!(&position, "a new name for `{original:.40}` is not followed\nhelp: use CuTe's name");
                    self.scopes.declare(name, Item::Refused(refusal));
                }
                [.., name]
                    if self.is_own(name)
                        || !is_cutes
                            && (self.scopes.get(name).is_some()
                                || is_module(name)
                                || is_function(name) && !from.is_empty()) =>
                {
                    let refusal = refusal!(&position, "`{name:.40}` comes from another module\nhelp: write its value");
                    self.scopes.declare(name, Item::Refused(refusal));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether the text has given `name` anything but one of CuTe's modules.
    fn is_own(&self, name: &str) -> bool {
        self.scopes.get(name).is_some_and(|binding| !matches!(binding.item, Item::Module(_)))
    }

    /// If `line` is `from module import *`, takes away the value of each name that the module may have.
    pub(super) fn import_all(&mut self, line: &[Token<'a>]) -> Read<()> {
        let [_, module, .., import, star] = line else { return Ok(()) };
        if !(import.is_among("import") && star.is('*')) || module.is_among(HARMLESS_MODULES) {
            return Ok(());
        }
        let refusal = refusal!(
            &star.position,
            "`import *` may replace any name\nhelp: import the names that are needed one by one"
        );
        let is_cutes = module.is_among(PACKAGES);
        let names: Vec<_> = self.scopes.members(self.scopes.current).map(|(name, _)| name.clone()).collect();
        self.spend(STEPS_OF_A_NAME * names.len(), &star.position)?;
        for name in names {
            if self.is_own(&name) && (!is_cutes || is_function(&name)) {
                self.scopes.declare(&name, Item::Refused(refusal.clone()));
            }
        }
        // Which of the other module's names a later import of CuTe replaces is not known.
        if !is_cutes {
            self.star_import = Some(refusal);
        }
        Ok(())
    }

    fn python_function(&mut self, Clause { header, body, .. }: &Clause<'t, 'a>) -> Read<()> {
        let mut header = Cursor::new(header);
        let position = header.position();
        let name = header.name().unwrap_or_default();
        let list = split_at_commas(header.group('(').unwrap_or_default(), false);
        // A lone `*` or `/` only says how the others are passed.
        let parameters =
            list.into_iter().filter(|tokens| tokens.len() > 1 || tokens[0].name().is_some()).map(parameter);
        // A method does not see the names of its class.
        let scope = self.scopes.outer(self.scopes.current).filter(|_| self.in_class).unwrap_or(self.scopes.current);
        let evaluated = |parameter: Parameter<'t, 'a>| {
            let default_value =
                (!parameter.default.is_empty()).then(|| self.whole(parameter.default, &parameter.position));
            Parameter { default_value, ..parameter }
        };
        let parameters = Some(parameters.map(evaluated).collect());
        self.define(Definition {
            name,
            position,
            scope,
            constants: Vec::new(),
            parameters,
            returns: &[],
            body,
            reach: Reach::Nothing,
        })
    }

    fn class(&mut self, Clause { keyword, header, body }: &Clause<'t, 'a>) -> Read<()> {
        let members = self.scopes.open(self.scopes.current);
        let item = self.decorator.take().map_or(Item::Scope(members), Item::Refused);
        let scope = replace(&mut self.scopes.current, members);
        let in_class = replace(&mut self.in_class, true);
        let read = self.deeper(&keyword.position, |reader| reader.block(body));
        self.in_class = in_class;
        self.scopes.current = scope;
        self.scopes.declare(header.first().and_then(Token::name).unwrap_or_default(), item);
        read.map(drop)
    }

    /// `if`, with its `elif` and `else`.
    fn branches(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<Flow> {
        let start = *cursor;
        let mut clauses = Vec::from([clause(cursor, self.text)?]);
        // An `else` further out belongs to another `if`, and is not among these tokens.
        while cursor.at_word("elif else") {
            clauses.push(clause(cursor, self.text)?);
        }
        for Clause { keyword, header, body } in &clauses {
            let is_main =
                header.first().is_some_and(|first| first.is_among("__name__")) && Cursor::new(&header[1..]).at("==");
            let holds = if keyword.is_among("else") || is_main { Ok(true) } else { self.condition(header) };
            match holds {
                Ok(false) => {}
                Err(_) if clauses.len() > 1 || !self.only_prints(body) => {
                    return self.skip_branches(cursor.since(start), keyword.position.clone());
                }
                Err(_) => return self.printing_branch(body, &keyword.position),
                Ok(true) => return self.deeper(&keyword.position, |reader| reader.block(body)),
            }
        }
        Ok(Flow::Next)
    }
}
