//! C++'s statements: blocks, branches, namespaces, structs, templates and functions.

mod declarations;
mod deduction;

use alloc::vec::Vec;
use core::mem::replace;
use core::ops::Range;

pub(super) use declarations::take_integer_type;
use declarations::{ATTRIBUTES, parameter, skip_specifiers};

use super::aliases::Reach;
use super::calls::is_module;
use super::cursor::{Cursor, split_at_commas};
use super::definitions::{Definition, Parameter};
use super::item::{Item, Operand, Read, refusal, refuse};
use super::reader::{Reader, measure};
use super::scopes::{Binding, ScopeId};
use super::statements::Flow;
use super::tokens::{Kind, Token};
use crate::notation::parse::MAX_NESTING;

/// A function's name and parameters lie within this many tokens of its start.
const MAX_HEADER: usize = 1024;
/// Besides the attributes, the words before round brackets that are no function's name.
const OPERATORS: &str = "decltype noexcept requires";

/// Takes one statement without reading it.
fn skip_statement<'t, 'a>(cursor: &mut Cursor<'t, 'a>) -> &'t [Token<'a>] {
    let start = *cursor;
    // The branches and `do` loops that the statement so far is the body of.
    let mut open = Vec::new();
    loop {
        skip_specifiers(cursor);
        let keyword = cursor.rest.first().and_then(Token::name).unwrap_or_default();
        if cursor.eat_word("if for while switch do try catch else") {
            cursor.eat_word("constexpr");
            cursor.group('(');
            open.push(keyword);
            continue;
        }
        if cursor.group('{').is_none() {
            cursor.rest_of_statement(false);
            cursor.eat(";");
        }
        let goes_on = core::iter::from_fn(|| open.pop()).any(|keyword| match keyword {
            "if" => cursor.at_word("else"),
            "do" => cursor.at_word("while"),
            "try" | "catch" => cursor.at_word("catch"),
            _ => false,
        });
        if !goes_on {
            return cursor.since(start);
        }
    }
}

impl<'t, 'a> Reader<'t, 'a> {
    /// Reads the statement at `cursor`, unless it is an expression or an assignment.
    pub(super) fn cpp_statement(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<Option<Flow>> {
        let mut ahead = *cursor;
        skip_specifiers(&mut ahead);
        let start = ahead;
        let position = ahead.position();
        let keyword = ahead.rest.first().and_then(Token::name).unwrap_or_default();
        let mut flow = Flow::Next;
        match keyword {
            // The paste starts inside a block.
            _ if ahead.at("}") && self.dialect.is_cpp() => drop(ahead.take(1)),
            _ if ahead.at("{") && self.dialect.is_cpp() => {
                let body = ahead.group('{').unwrap_or_default();
                // `extern "C"` opens no scope.
                let is_extern = cursor.at_word("extern");
                let scope = if is_extern { self.scopes.current } else { self.scopes.open(self.scopes.current) };
                flow = self.block_in(scope, body)?;
            }
            "if" => flow = self.cpp_branches(&mut ahead)?,
            "for" | "while" | "do" | "switch" | "try" | "else" => {
                let refusal = refusal!(
                    &position,
                    "`{keyword}` is not followed\nhelp: paste only the lines that apply, and give any counter a value"
                );
                flow = self.skip(skip_statement(&mut ahead), refusal, position)?;
            }
            "goto" | "break" | "continue" | "case" => {
                return refuse!(&position, "`{keyword}` is not followed\nhelp: paste only the lines that apply");
            }
            "public" | "private" | "protected" => drop(ahead.take(2)),
            "namespace" => self.namespace(&mut ahead)?,
            "template" => self.template(&mut ahead)?,
            "using" | "typedef" => self.alias(&mut ahead)?,
            "enum" => self.enumeration(&mut ahead),
            "struct" | "class" | "union" if self.structure(&mut ahead)? => {}
            _ if self.function_definition(&mut ahead, Vec::new())? => {}
            _ => {
                // A declaration needs its specifiers.
                ahead = *cursor;
                if !self.declaration(&mut ahead)? {
                    *cursor = start;
                    return Ok(start.rest.is_empty().then_some(Flow::Next));
                }
            }
        }
        *cursor = ahead;
        Ok(Some(flow))
    }

    fn block_in(&mut self, scope: ScopeId, body: &'t [Token<'a>]) -> Read<Flow> {
        let position = Cursor::new(body).position();
        self.spend(body.len(), &position)?;
        let outer = replace(&mut self.scopes.current, scope);
        let flow = self.deeper(&position, |reader| reader.block(body));
        self.scopes.current = outer;
        flow
    }

    /// `if`, with its `else`.
    fn cpp_branches(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<Flow> {
        let mut rest = Cursor::new(skip_statement(cursor));
        self.spend(rest.rest.len(), &rest.position())?;
        let mut is_first = true;
        let body = loop {
            let (undecided, position) = (rest.rest, rest.position());
            if !rest.eat_word("if") {
                break rest.rest;
            }
            rest.eat_word("constexpr");
            let condition = rest.group('(').unwrap_or_default();
            let body = skip_statement(&mut rest);
            // Without its `;`, the branch would take all the lines after it.
            if body.iter().skip(1).any(Token::starts_line)
                && !body.last().is_some_and(|last| last.is(';') || last.is('}'))
            {
                return refuse!(&position, "it is not clear where this branch ends\nhelp: end it with `;`");
            }
            let has_else = rest.eat_word("else");
            match self.condition(condition) {
                Ok(false) => is_first = false,
                Err(_) if has_else || !is_first || !self.only_prints(undecided) => {
                    return self.skip_branches(undecided, position);
                }
                Err(_) => return self.printing_branch(body, &position),
                Ok(true) => break body,
            }
        };
        let scope = self.scopes.open(self.scopes.current);
        self.block_in(scope, body)
    }

    fn namespace(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<()> {
        cursor.take(1);
        let names = cursor.until(|next| next.at("{") || next.at("=") || next.at(";"));
        let position = cursor.position();
        if cursor.eat("=") {
            let other = self.whole(cursor.rest_of_statement(false), &position);
            self.scopes.declare(names.first().and_then(Token::name).unwrap_or_default(), other.item);
            return Ok(());
        }
        let outermost = self.scopes.current;
        // What the text adds to one of CuTe's namespaces is found without that name.
        for name in names.iter().filter_map(Token::name).filter(|name| !is_module(name)).take(MAX_NESTING) {
            self.scopes.current = match self.scopes.member(self.scopes.current, name).map(|binding| &binding.item) {
                Some(Item::Scope(reopened)) => *reopened,
                _ => {
                    let inner = self.scopes.open(self.scopes.current);
                    self.scopes.declare(name, Item::Scope(inner));
                    inner
                }
            };
        }
        let innermost = replace(&mut self.scopes.current, outermost);
        self.block_in(innermost, cursor.group('{').unwrap_or_default()).map(drop)
    }

    /// Declares each member of `source` in the current scope, as `using namespace` and a base class do.
    fn import_members(&mut self, source: &Operand<'a>) -> Read<()> {
        let Item::Scope(scope) = source.item else { return Ok(()) };
        let members: Vec<_> =
            self.scopes.members(scope).map(|(name, binding)| (name.clone(), binding.clone())).collect();
        for (name, binding) in members {
            self.spend(if let Item::Value(expr) = &binding.item { measure(expr).0 } else { 1 }, &source.position)?;
            if self.scopes.member(self.scopes.current, &name).is_some() {
                continue;
            }
            if binding.is_variable() {
                let refusal = refusal!(
                    &source.position,
                    "a second name for the variable `{name:.40}` is not followed\nhelp: declare it `constexpr`, or write its whole name"
                );
                self.scopes.declare(&name, Binding { is_exposed: true, ..Item::Refused(refusal.clone()).into() });
                self.scopes.join((scope, &name), &name, &refusal);
            } else {
                self.scopes.declare(&name, binding);
            }
        }
        Ok(())
    }

    /// Gives the current scope, which is a struct's, the members of the list of `bases`.
    fn inherit(&mut self, bases: &'t [Token<'a>], position: &Range<usize>) -> Read<()> {
        let mut unknown_base = None;
        for written in split_at_commas(bases, true) {
            let mut cursor = Cursor::new(written);
            while cursor.eat_word("public private protected virtual") {}
            let base = self.whole(cursor.rest, position);
            self.import_members(&base)?;
            // C++ looks for no plain name in a base that depends on a template's parameters.
            let is_dependent =
                written.iter().filter_map(Token::name).any(|name| self.scopes.is_template_parameter(name));
            unknown_base = unknown_base.or(match base.item {
                _ if is_dependent => None,
                Item::Scope(known) => self.scopes.unknown_base(known).cloned(),
                _ => Some(refusal!(
                    &base.position,
                    "a member of this base class may hide a name from outside the struct\n\
                     help: paste the base class too, or leave it out"
                )),
            });
        }
        self.scopes.set_unknown_base(unknown_base);
        Ok(())
    }

    /// `using` or `typedef`.
    fn alias(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<()> {
        let position = cursor.position();
        let is_typedef = cursor.at_word("typedef");
        cursor.take(1);
        let mut ahead = *cursor;
        let (name, value) = match ahead.name() {
            Some(name) if !is_typedef && ahead.eat("=") => {
                *cursor = ahead;
                (name, self.initialiser(cursor, false))
            }
            Some("namespace") => {
                let source = self.whole(ahead.rest_of_statement(true), &position);
                *cursor = ahead;
                return self.import_members(&source);
            }
            _ => {
                let tokens = cursor.rest_of_statement(!is_typedef);
                let Some((last, before)) = tokens.split_last() else { return Err(cursor.expected("a name").into()) };
                let name = last.name().unwrap_or_default();
                let value = self.whole(if is_typedef { before } else { tokens }, &position);
                if !is_typedef {
                    // `using cute::Int;` changes nothing.
                    if !tokens[0].name().is_some_and(is_module) && !matches!(value.item, Item::Unknown(_)) {
                        self.scopes.declare(name, value.item);
                    }
                    return Ok(());
                }
                (name, value)
            }
        };
        self.scopes.declare(name, value.item.clone());
        self.conclude(value);
        Ok(())
    }

    fn enumeration(&mut self, cursor: &mut Cursor<'t, 'a>) {
        cursor.take(1);
        let is_scoped = cursor.eat_word("class struct");
        let name = cursor.name();
        cursor.until(|next| next.at("{") || next.at(";"));
        let outer = self.scopes.current;
        let members = self.scopes.open(outer);
        let mut next = Ok(0);
        for enumerator in split_at_commas(cursor.group('{').unwrap_or_default(), false) {
            let position = enumerator[0].position.clone();
            self.scopes.current = members;
            if let [_, _, value @ ..] = enumerator {
                let value = self.whole(value, &position);
                next = self.number(&value);
            }
            let item = Item::from(next.clone().map(|value| Item::Value(self.run_time_integer(value, &position))));
            for scope in [members, outer].into_iter().take(if is_scoped { 1 } else { 2 }) {
                self.scopes.current = scope;
                self.scopes.declare(enumerator[0].name().unwrap_or_default(), item.clone());
            }
            next = next.map(|value| value.saturating_add(1));
        }
        self.scopes.current = outer;
        if let Some(name) = name {
            self.scopes.declare(name, Item::Scope(members));
        }
    }

    /// Reads the definition of a struct, and says whether one is next.
    fn structure(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<bool> {
        let mut ahead = *cursor;
        ahead.take(1);
        skip_specifiers(&mut ahead);
        let position = ahead.position();
        let name = ahead.name().unwrap_or_default();
        let mut bases = Cursor::new(ahead.until(|next| next.at("{") || next.at(";")));
        let Some(body) = ahead.group('{') else {
            let is_forward = bases.rest.is_empty();
            *cursor = if is_forward { ahead } else { *cursor };
            return Ok(is_forward);
        };
        let members = self.scopes.open(self.scopes.current);
        let outer = replace(&mut self.scopes.current, members);
        bases.until(|next| next.at(":"));
        bases.take(1);
        let inherited = self.inherit(bases.rest, &position);
        self.scopes.current = outer;
        inherited?;
        let in_class = replace(&mut self.in_class, true);
        let flow = self.block_in(members, body);
        self.in_class = in_class;
        flow?;
        self.scopes.declare(name, Item::Scope(members));
        // As in `struct { .. } storage;`.
        if let [variable, end, ..] = ahead.rest
            && let (Some(variable), true) = (variable.name(), end.is(';'))
        {
            self.scopes.declare(variable, Item::Scope(members));
            ahead.take(1);
        }
        *cursor = ahead;
        Ok(true)
    }

    fn template(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<()> {
        cursor.take(1);
        let constants =
            split_at_commas(cursor.group('<').unwrap_or_default(), true).into_iter().map(parameter).collect();
        let mut ahead = *cursor;
        skip_specifiers(&mut ahead);
        let is_type = ahead.at_word("struct class union using");
        if !is_type && self.function_definition(&mut ahead, Vec::clone(&constants))? {
            *cursor = ahead;
            return Ok(());
        }
        let body = cursor.rest_of_statement(false);
        self.spend(body.len(), &cursor.position())?;
        let mut header = Cursor::new(body);
        let header = header.until(|next| {
            next.at("=") || next.at("{") || next.at("(") && !is_type || is_type && (next.at(":") || next.at("<"))
        });
        // A declaration alone defines nothing.
        let defines = body.iter().any(|token| token.is('{') || token.is('='));
        let name = match header.iter().position(|token| token.is('<')) {
            Some(open) if header.last().is_some_and(|last| last.is('>')) => header[..open].last(),
            _ => header.last(),
        };
        if let Some(Token { kind: Kind::Name(name), position, .. }) = name.filter(|_| defines) {
            let (position, scope) = (position.clone(), self.scopes.current);
            self.define(Definition {
                name,
                position,
                scope,
                constants,
                parameters: None,
                returns: &[],
                body,
                reach: Reach::Nothing,
            })?;
        }
        Ok(())
    }

    /// Records the function whose definition is next, and says whether one is.
    fn function_definition(&mut self, cursor: &mut Cursor<'t, 'a>, constants: Vec<Parameter<'t, 'a>>) -> Read<bool> {
        let mut header = Cursor::new(&cursor.rest[..cursor.rest.len().min(MAX_HEADER)]);
        let start = header;
        let ends = |next: &Cursor| next.at("{") || next.at(";") || next.at("=");
        let (name, returns) = loop {
            if header.group('<').is_some() {
                continue;
            }
            let before = header.since(start);
            match header.rest.first() {
                Some(name) if name.is_among("operator") => {
                    header.take(2);
                    header.take(header.rest.iter().take_while(|token| !token.is('(')).count());
                    break (name, before);
                }
                Some(name) if name.name().is_some() && header.rest.get(1).is_some_and(|next| next.is('(')) => {
                    header.take(1);
                    if !name.is_among(ATTRIBUTES) && !name.is_among(OPERATORS) {
                        break (name, before);
                    }
                    header.group('(');
                }
                Some(token) if self.dialect.is_cpp() && !ends(&header) && token.depth_change() == 0 => {
                    header.take(1);
                }
                _ => return Ok(false),
            }
        };
        let list = header.group('(').unwrap_or_default();
        while header.eat_word("const noexcept override") {}
        // A result's type, or what a constructor gives the members.
        if header.at("->") || header.at(":") && self.in_class {
            header.until(ends);
        }
        if !(header.at("{") && self.dialect.is_cpp()) {
            return Ok(false);
        }
        cursor.take(header.since(start).len());
        let parameters =
            split_at_commas(list, true).into_iter().filter(|tokens| !matches!(tokens, [only] if only.is_among("void")));
        let definition = Definition {
            name: name.name().unwrap_or_default(),
            position: name.position.clone(),
            scope: self.scopes.current,
            constants,
            parameters: Some(parameters.map(parameter).collect()),
            returns,
            body: cursor.group('{').unwrap_or_default(),
            reach: Reach::Nothing,
        };
        self.define(definition)?;
        Ok(true)
    }
}
