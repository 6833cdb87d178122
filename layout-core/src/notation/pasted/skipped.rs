//! What code that is not followed could change. Each such name loses its value.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::Holder;
use super::aliases::Reach;
use super::calls;
use super::cursor::Cursor;
use super::definitions::is_mutable_reference;
use super::handed::{owner_of, selects_member};
use super::item::{Item, Read, Refusal, refusal};
use super::language::{Dialect, beyond_python};
use super::pointer::storage_of;
use super::reader::{Reader, STEPS_OF_A_NAME};
use super::scopes::Binding;
use super::syntax::{Node, Syntax};
use super::tokens::Token;
use crate::dynamic::datum::Datum;
use crate::notation::names::is_among;

/// The words of Python that start a line whose statement may follow a `:`, and those that give the next name a value.
const PYTHON_HEADERS: &str = "if elif else for while with try except finally case def class async";
const PYTHON_BINDERS: &str = "for as del def class import global nonlocal";
/// Words that start only declarations in C++.
const DECLARERS: &str = "auto const constexpr using int Tensor";
/// The methods that change a Python list.
pub(super) const LIST_CHANGES: &str = "append extend insert pop remove reverse sort clear";

pub(super) fn is_print(name: &str) -> bool {
    name.starts_with("print") || is_among(name, "cout cerr display")
}

/// The index of the first token of each assignment operator, such as `=` or `<<=`.
fn assignments(tokens: &[Token], dialect: Dialect) -> Vec<usize> {
    let mut found = Vec::new();
    let mut cursor = Cursor::new(tokens);
    let mut depth = 0;
    while let Some(next) = cursor.rest.first() {
        depth += next.depth_change();
        let operator = cursor.assignment().or(cursor.at(":=").then_some(":="));
        // In Python's brackets, `=` follows a keyword.
        if operator.is_some_and(|operator| !(dialect.is_python() && depth > 0 && operator == "=")) {
            found.push(tokens.len() - cursor.rest.len());
        }
        let comparison = ["==", "<=", ">=", "!="].into_iter().find(|comparison| cursor.at(comparison));
        cursor.take(operator.or(comparison).map_or(1, str::len));
    }
    found
}

/// The index of each `++` and `--`.
fn steps(tokens: &[Token]) -> impl Iterator<Item = usize> {
    (0..tokens.len()).filter(|at| ["++", "--"].into_iter().any(|step| Cursor::new(&tokens[*at..]).at(step)))
}

pub(super) fn has_assignment(tokens: &[Token], dialect: Dialect) -> bool {
    !assignments(tokens, dialect).is_empty() || steps(tokens).next().is_some()
}

/// The target of the assignment or the step at `at`.
fn target<'t, 'a>(tokens: &'t [Token<'a>], at: usize, dialect: Dialect) -> &'t [Token<'a>] {
    let before = &tokens[..at];
    match dialect.is_python() {
        true if tokens[at].is(':') => &before[at.saturating_sub(1)..],
        true => python_target(last_part(before, |token, _| token.is(';'))),
        // In `if (wide) n = 8`, the brackets are no part of the target.
        false => last_part(before, |token, next| {
            ";=},".chars().any(|symbol| token.is(symbol))
                || token.is(')') && next.is_some_and(|next| next.name().is_some())
        }),
    }
}

/// The end of `tokens`, back to the start of its line or its brackets, or to a token outside brackets that `separates`.
/// That is given the next token too.
fn last_part<'t, 'a>(tokens: &'t [Token<'a>], separates: impl Fn(&Token, Option<&Token>) -> bool) -> &'t [Token<'a>] {
    let mut depth = 0;
    let mut start = tokens.len();
    while let Some(token) = tokens[..start].last() {
        if depth == 0 && (separates(token, tokens.get(start)) || token.depth_change() > 0) {
            break;
        }
        depth -= token.depth_change();
        start -= 1;
        if depth == 0 && token.starts_line() {
            break;
        }
    }
    &tokens[start..]
}

/// The last target of a line that is cut off at an assignment, without any `if wide:` before it or annotation after it.
fn python_target<'t, 'a>(line: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut cursor = Cursor::new(line);
    let mut ahead = cursor;
    ahead.until(|next| next.at(":"));
    if cursor.at_word(PYTHON_HEADERS) && ahead.eat(":") {
        cursor = ahead;
    }
    Cursor::new(last_part(cursor.rest, |token, _| token.is('='))).until(|next| next.at(":"))
}

/// Whether `tokens` have a lambda of C++, which starts with a `[` that follows no operand.
fn has_lambda(tokens: &[Token]) -> bool {
    (0..tokens.len()).any(|at| tokens[at].is('[') && tokens[..at].last().is_none_or(|before| !before.ends_operand()))
}

/// Whether `target` is such as `int& name` or `auto& [m, n]`.
fn declares_mutable_reference(target: &[Token]) -> bool {
    let name_start = target.iter().position(|token| token.is('[')).unwrap_or(target.len().saturating_sub(1));
    is_mutable_reference(&target[..name_start])
}

/// When code runs, and whether it is followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    /// Now, and so are the text's functions that it calls.
    Followed,
    /// It is about to be followed, and the text's functions have not run yet.
    Ahead,
    /// Now, but it is not followed.
    Now,
    /// At any later time, as a lambda does.
    Later,
}

/// The reason why some code is not followed, and when that code runs.
#[derive(Clone, Copy)]
struct Doubt<'r> {
    refusal: &'r Refusal,
    timing: Timing,
    /// Whether the code is the body of a function that is called, so that what it declares is its own.
    is_callee: bool,
}

/// Takes a name with its members, such as `self.tile`. Returns them joined by dots.
pub(super) fn path(cursor: &mut Cursor) -> Option<String> {
    let mut path = String::from(cursor.name()?);
    loop {
        let mut ahead = *cursor;
        let is_selected = ahead.eat(".") || ahead.eat("::") || ahead.eat("->");
        ahead.eat_word("template");
        let Some(member) = ahead.name().filter(|_| is_selected) else { return Some(path) };
        path = path + "." + member;
        *cursor = ahead;
    }
}

impl<'t, 'a> Reader<'t, 'a> {
    /// Gives `refusal` to every name that `tokens` could change, or that the text's functions among them could.
    pub(super) fn doubt(&mut self, tokens: &'t [Token<'a>], refusal: &Refusal) -> Read<()> {
        if !self.dialect.is_python() && has_lambda(tokens) {
            self.doubt_later(tokens, refusal)?;
        }
        self.doubt_with_callees(tokens, Doubt { refusal, timing: Timing::Now, is_callee: false })
    }

    /// The same for C++ that may run at any later time. The variables that it could change lose their values for good.
    pub(super) fn doubt_later(&mut self, tokens: &'t [Token<'a>], refusal: &Refusal) -> Read<()> {
        self.doubt_with_callees(tokens, Doubt { refusal, timing: Timing::Later, is_callee: false })
    }

    /// For `tokens` that have been followed. Takes away what could be changed by the unknown functions among them, and by
    /// the text's own functions that those get.
    pub(super) fn doubt_arguments(&mut self, tokens: &'t [Token<'a>]) {
        self.doubt_handed(tokens, Timing::Followed);
        for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.name().is_some()) {
            for index in self.unfollowed_functions(tokens, at) {
                let refusal = refusal!(
                    &token.position,
                    "`{:.40}` may be called by code that is not followed\nhelp: leave out this line, or call it as a plain function",
                    self.definitions[index].name
                );
                // This fails only past the limit on steps, and so does every later step.
                let _ = self
                    .doubt_callees([index].into(), Doubt { refusal: &refusal, timing: Timing::Now, is_callee: true });
            }
        }
    }

    /// The text's functions that the name at `at` may lead to, though no call of them is followed: one that is handed on,
    /// the methods of that name of an unknown object, and the constructors of a class of Python.
    fn unfollowed_functions(&mut self, tokens: &[Token<'a>], at: usize) -> Vec<usize> {
        // The owner of `method` has no name in `make().method()`.
        let is_ownerless = selects_member(&tokens[..at]) && owner_of(tokens, at).is_none();
        if self.definitions.is_empty() || selects_member(&tokens[..at]) && !is_ownerless {
            return Vec::new();
        }
        let mut after = Cursor::new(&tokens[at..]);
        let written = path(&mut after).unwrap_or_default();
        let is_called = after.at("(") || after.at("<");
        let last = written.rsplit('.').next().unwrap_or_default();
        let is_static = Cursor::new(&tokens[at.saturating_sub(2)..]).at("::");
        let is_of_module = calls::is_module(tokens[at].name().unwrap_or_default());
        let method = match self.scopes.find(&written).map(|binding| &binding.item) {
            _ if is_ownerless && is_called && !is_static => last,
            Some(Item::Definition(index)) if !is_called && self.definitions[*index].parameters.is_some() => {
                return [*index].into();
            }
            Some(Item::Scope(_)) if is_called => "__init__",
            None if is_called && written.contains('.') && !is_of_module => last,
            _ => return Vec::new(),
        };
        let namesakes: Vec<_> =
            (0..self.definitions.len()).filter(|index| self.definitions[*index].name == method).collect();
        self.scopes.steps += namesakes.len() + self.definitions.len() / STEPS_OF_A_NAME;
        namesakes
    }

    /// The target of an assignment is not run, so neither are the text's functions in it, as in `t(next()) = 0`.
    pub(super) fn doubt_calls_in_target(&mut self, target: &'t [Token<'a>]) -> Read<()> {
        let before_last = &target[..target.len().saturating_sub(1)];
        let Some(call) = before_last.iter().find(|token| token.name().is_some_and(|name| self.is_own_function(name)))
        else {
            return Ok(());
        };
        let refusal = refusal!(&call.position, "a call before `=` is not followed\nhelp: give its result a name first");
        self.doubt(target, &refusal)
    }

    fn doubt_with_callees(&mut self, tokens: &'t [Token<'a>], doubt: Doubt) -> Read<()> {
        let callees = self.doubt_directly(tokens, doubt)?;
        self.doubt_callees(callees, doubt)
    }

    /// `doubt` for the bodies of the definitions `callees`, and of those that they name.
    fn doubt_callees(&mut self, mut callees: Vec<usize>, doubt: Doubt) -> Read<()> {
        let mut seen = BTreeSet::new();
        while let Some(index) = callees.pop() {
            if !seen.insert(index) {
                continue;
            }
            let (body, outer) = (self.definitions[index].body, self.scopes.current);
            // What a function of Python assigns is its own, unless it says otherwise.
            if self.dialect.is_python() && !body.iter().any(|token| token.is_among("global nonlocal")) {
                self.scopes.current = self.scopes.open(outer);
            }
            // Its parameters may be any lists.
            let changes_list = |at: usize| {
                body[at].is_among(LIST_CHANGES) || ["+=", "*="].iter().any(|step| Cursor::new(&body[at..]).at(step))
            };
            if self.dialect.is_python() && (0..body.len()).any(changes_list) {
                self.scopes.doubt_lists(doubt.refusal);
            }
            let further = self.doubt_directly(body, Doubt { is_callee: true, ..doubt });
            self.scopes.current = outer;
            callees.extend(further?);
        }
        Ok(())
    }

    /// `doubt` for `tokens` alone. Returns the indices of the definitions that they name.
    fn doubt_directly(&mut self, tokens: &[Token<'a>], doubt: Doubt) -> Read<Vec<usize>> {
        let position = Cursor::new(tokens).position();
        self.spend(tokens.len(), &position)?;
        let is_python = self.dialect.is_python();
        let steps: Vec<_> = steps(tokens).filter(|_| !is_python).collect();
        for &at in assignments(tokens, self.dialect).iter().chain(&steps) {
            // Finding the target may take all the line before it.
            self.spend(
                tokens[..at].iter().rev().take_while(|token| is_python && !token.starts_line()).count(),
                &position,
            )?;
            let target = target(tokens, at, self.dialect);
            self.spend(target.len(), &position)?;
            if !is_python && declares_mutable_reference(target) {
                let initialiser = Cursor::new(&tokens[at..]).rest_of_statement(false);
                self.spend(initialiser.len(), &position)?;
                self.doubt_referents(initialiser, doubt);
            }
            let is_declaration = !is_python && target.first().is_some_and(|first| first.is_among(DECLARERS));
            if !(doubt.is_callee && is_declaration) {
                self.doubt_target(target, doubt);
            }
        }
        for at in steps {
            let operand = tokens[at + 2..]
                .iter()
                .position(|token| !token.is('('))
                .map_or(0..0, |skip| at + 2 + skip..at + 3 + skip);
            self.doubt_target(&tokens[operand], doubt);
        }
        let mut called = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            let mut after = Cursor::new(&tokens[at + 1..]);
            if is_python && token.is_among("from") {
                let line = Cursor::new(&tokens[at..]).rest_of_statement(true);
                self.spend(line.len(), &position)?;
                self.import_all(line)?;
            } else if is_python && token.is_among(PYTHON_BINDERS) {
                let is_end = |next: &Cursor| {
                    next.at_word("in for as") || next.at(":") || next.at("(") && token.is_among("def class")
                };
                let target = after.until(|next| next.at_line_start() || is_end(next));
                self.spend(target.len(), &position)?;
                self.doubt_target(target, doubt);
            } else if let Some(Item::Definition(index)) =
                token.name().and_then(|name| self.scopes.get(name)).map(|it| &it.item)
            {
                called.push(*index);
            } else if token.name().is_some() {
                called.extend(self.unfollowed_functions(tokens, at));
                // As in `Traits::grow()`.
                let written = if selects_member(&tokens[..at]) { None } else { path(&mut Cursor::new(&tokens[at..])) };
                if let Some(Binding { item: Item::Definition(index), .. }) =
                    written.and_then(|it| self.scopes.find(&it))
                {
                    called.push(*index);
                }
            }
        }
        self.doubt_handed(tokens, doubt.timing);
        Ok(called)
    }

    /// Takes away the values of the integers and pointers that a reference with this `initialiser` could change.
    fn doubt_referents(&mut self, initialiser: &[Token<'a>], doubt: Doubt) {
        for (name, position) in self.variables_in(initialiser) {
            if self.reach_needed(&name).is_some_and(|needed| needed <= Reach::Pointers) {
                self.doubt_name(Some(name), doubt, &position);
            }
        }
        self.expose_objects_in(initialiser);
    }

    /// Takes away the values of the names that an assignment to `target` changes.
    fn doubt_target(&mut self, target: &[Token<'a>], doubt: Doubt) {
        let mut cursor = Cursor::new(target);
        // A declaration, such as `const int n`, has its name last. So has `get<0>(shape)`.
        let mut last_name = None;
        while !cursor.rest.is_empty() {
            let position = cursor.position();
            let before = &target[..target.len() - cursor.rest.len()];
            let Some(path) = path(&mut cursor) else {
                if cursor.group('<').is_none() && cursor.take(1)[0].is(',') {
                    self.doubt_name(last_name.take(), doubt, &position);
                }
                continue;
            };
            // As in `configs[0].n = 8`.
            if selects_member(before) {
                self.scopes.doubt_members_named(path.rsplit('.').next().unwrap_or_default(), doubt.refusal);
            }
            let is_indexed = cursor.at("(") || cursor.at("[");
            if is_indexed && self.holds_elements(&path) {
                self.doubt_members(&path, true, doubt.refusal);
                self.first_store.get_or_insert(position);
                cursor.group('(').or_else(|| cursor.group('['));
                last_name = None;
                continue;
            }
            if is_indexed && self.dialect.is_python() {
                self.scopes.doubt_lists(doubt.refusal);
                cursor.group('[');
            }
            last_name = Some(path);
        }
        self.doubt_name(last_name, doubt, &Cursor::new(target).position());
    }

    fn doubt_name(&mut self, path: Option<String>, Doubt { refusal, timing, .. }: Doubt, position: &Range<usize>) {
        let Some(path) = path else { return };
        if timing == Timing::Later {
            let owner = path.split('.').next().unwrap_or_default();
            for name in [&path, owner] {
                if self.can_change(name) {
                    self.scopes.expose(name, refusal.clone());
                }
            }
            self.scopes.expose_object(&path, true, refusal);
            return;
        }
        self.set(&path, Item::Refused(refusal.clone()).into(), position);
    }

    /// Whether `path` names a tensor or a pointer, or nothing that the text defines.
    fn holds_elements(&mut self, path: &str) -> bool {
        // As in `tensor.data() = ..`, which moves the tensor.
        let owner = path.split_once('.').and_then(|(owner, _)| self.scopes.get(owner));
        if owner.is_some_and(|owner| matches!(owner.item, Item::Value(_))) {
            return false;
        }
        match self.scopes.get(path).map(|binding| binding.item.clone()) {
            Some(Item::Value(expr)) => {
                storage_of(&expr).holder != Holder::Itself
                    || !matches!(self.sample(&expr), Some(Datum::Tuple(_) | Datum::Layout { .. }))
            }
            Some(_) => true,
            None => {
                !calls::is_function(path.rsplit('.').next().unwrap_or(path))
                    && !path.ends_with("tie")
                    && !is_among(path, "auto const")
            }
        }
    }

    pub(super) fn doubt_list(&mut self, position: &Range<usize>) -> Refusal {
        let refusal = beyond_python("a change to a list", position).into();
        self.scopes.doubt_lists(&refusal);
        refusal
    }

    /// An assignment to a part of a value, such as `tensor(i)` or `get<0>(shape)`. Returns the statement's value.
    pub(super) fn store(&mut self, target: &Syntax<'a>) -> Item<'a> {
        let position = &target.position;
        let refusal = refusal!(position, "a change to a part of a value is not followed\nhelp: assign the whole value");
        let doubt = Doubt { refusal: &refusal, timing: Timing::Now, is_callee: false };
        // As in `(*cfg).n = 8`.
        if let Node::Member { name, .. } = target.node {
            self.scopes.doubt_members_named(name, &refusal);
        }
        let (subject, parts) = match &target.node {
            // As in `first, *rest = shape`.
            Node::Unary("*", rest) if self.dialect.is_python() => {
                self.doubt_name(rest.path(), doubt, position);
                return Item::Refused(refusal);
            }
            Node::Applied(subject, _, parts) => (&**subject, &parts[..]),
            Node::List(_, parts) => (target, &parts[..]),
            Node::Unary(_, subject) | Node::Member { owner: subject, .. } => (&**subject, &[][..]),
            _ => (target, &[][..]),
        };
        match (subject.path(), &subject.node) {
            (Some(path), _) if self.holds_elements(&path) => {
                // As in `*cfg = other`.
                self.doubt_members(&path, true, &refusal);
                self.first_store.get_or_insert(position.clone());
                return Item::Nothing;
            }
            _ if self.dialect.is_python() && !parts.is_empty() && subject.path().is_some() => {
                return Item::Refused(self.doubt_list(position));
            }
            (path, _) => self.doubt_name(
                path.filter(|path| path.contains('.') || self.scopes.get(path).is_some()),
                doubt,
                position,
            ),
        }
        if !core::ptr::eq(subject, target) && subject.path().is_none() {
            self.store(subject);
        }
        for part in parts {
            match part.path() {
                Some(path) => self.doubt_name(Some(path), doubt, position),
                None if matches!(part.node, Node::Applied(..) | Node::Unary(..) | Node::List(..)) => {
                    drop(self.store(part))
                }
                None => {}
            }
        }
        Item::Refused(refusal)
    }
}
