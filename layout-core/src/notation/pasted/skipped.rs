//! What code that is not followed could change. Each such name loses its value.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::Holder;
use super::calls;
use super::cursor::Cursor;
use super::item::{Item, Read, Refusal, refusal};
use super::language::{BEYOND_PYTHON, Dialect};
use super::pointer::storage_of;
use super::reader::Reader;
use super::syntax::{Node, Syntax};
use super::tokens::Token;
use crate::dynamic::datum::Datum;
use crate::notation::names::is_among;

/// The words after which brackets are no call.
const KEYWORDS: &str = "if for while switch return constexpr in and or not range";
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

/// The target that `before` ends with, as far back as its statement, its brackets or another assignment.
fn target<'t, 'a>(before: &'t [Token<'a>], dialect: Dialect) -> &'t [Token<'a>] {
    let mut depth = 0;
    let mut start = before.len();
    while let Some(token) = start.checked_sub(1).map(|index| &before[index]) {
        let separates = token.is(';') || token.is('=') || token.is('}') || token.is(',') && !dialect.is_python();
        // In `if (wide) n = 8`, the brackets are no part of the target.
        let ends_header = token.is(')') && before.get(start).is_some_and(|next| next.name().is_some());
        if depth == 0 && (separates || ends_header || token.depth_change() > 0) || token.is('=') {
            break;
        }
        depth -= token.depth_change();
        start -= 1;
        if depth == 0 && token.starts_line() {
            break;
        }
    }
    &before[start..]
}

/// Takes a name with its members, such as `self.tile`. Returns them joined by dots.
fn path(cursor: &mut Cursor) -> Option<String> {
    let mut path = String::from(cursor.name()?);
    loop {
        let mut ahead = *cursor;
        let Some(member) = (ahead.eat(".") || ahead.eat("::") || ahead.eat("->")).then(|| ahead.name()).flatten()
        else {
            return Some(path);
        };
        path = path + "." + member;
        *cursor = ahead;
    }
}

impl<'t, 'a> Reader<'t, 'a> {
    /// Gives `refusal` to every name that `tokens` could change, or that the text's functions among them could.
    pub(super) fn doubt(&mut self, tokens: &'t [Token<'a>], refusal: &Refusal) -> Read<()> {
        let mut bodies = Vec::from([tokens]);
        let mut seen = BTreeSet::new();
        while let Some(body) = bodies.pop() {
            for index in self.doubt_directly(body, refusal)?.into_iter().filter(|index| seen.insert(*index)) {
                let body = self.definitions[index].body;
                self.spend(body.len(), &Cursor::new(body).position())?;
                if !self.dialect.is_python() || body.iter().any(|token| token.is_among("global nonlocal")) {
                    bodies.push(body);
                }
            }
        }
        Ok(())
    }

    /// `doubt` for `tokens` alone. Returns the indices of the definitions that they name.
    fn doubt_directly(&mut self, tokens: &[Token<'a>], refusal: &Refusal) -> Read<Vec<usize>> {
        let position = Cursor::new(tokens).position();
        self.spend(tokens.len(), &position)?;
        for at in assignments(tokens, self.dialect).into_iter().chain(steps(tokens)) {
            let target = target(&tokens[..at], self.dialect);
            self.spend(target.len(), &position)?;
            self.doubt_target(target, refusal);
        }
        for at in steps(tokens) {
            self.doubt_target(&tokens[at + 2..tokens.len().min(at + 3)], refusal);
        }
        let mut called = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            let mut after = Cursor::new(&tokens[at + 1..]);
            if self.dialect.is_python() && token.is_among("for as del def class import global nonlocal") {
                let is_end = |next: &Cursor| {
                    next.at_word("in for as") || next.at(":") || next.at("(") && token.is_among("def class")
                };
                self.doubt_target(after.until(|next| next.at_line_start() || is_end(next)), refusal);
            } else if let Some(Item::Definition(index)) =
                token.name().and_then(|name| self.scopes.get(name)).map(|it| &it.item)
            {
                called.push(*index);
            }
        }
        self.doubt_arguments(tokens);
        Ok(called)
    }

    /// Gives `refusal` to the names that an assignment to `target` changes.
    fn doubt_target(&mut self, target: &[Token<'a>], refusal: &Refusal) {
        let mut cursor = Cursor::new(target);
        // A declaration, such as `const int n`, has its name last.
        let mut last_plain = None;
        while !cursor.rest.is_empty() {
            let position = cursor.position();
            let Some(path) = path(&mut cursor) else {
                // What follows is a Python annotation, or was a template's arguments.
                if cursor.at(":") && !target[0].is_among("if elif else for while with case default") {
                    break;
                }
                if cursor.group('<').is_none() && cursor.take(1)[0].is(',') {
                    self.doubt_name(last_plain.take(), refusal, &position);
                }
                continue;
            };
            let is_indexed = cursor.at("(") || cursor.at("[");
            if is_indexed && self.holds_elements(&path) {
                self.first_store.get_or_insert(position);
                return;
            }
            if is_indexed && self.dialect.is_python() {
                self.scopes.doubt_lists(refusal);
                cursor.group('[');
            }
            last_plain = Some(path);
        }
        self.doubt_name(last_plain, refusal, &Cursor::new(target).position());
    }

    fn doubt_name(&mut self, path: Option<String>, refusal: &Refusal, position: &Range<usize>) {
        let Some(path) = path else { return };
        match self.dialect.is_python()
            && !self.scopes.get(&path).is_some_and(|binding| matches!(binding.item, Item::Refused(_)))
        {
            true => self.scopes.declare(&path, Item::Refused(refusal.clone())),
            false => self.scopes.assign(&path, Item::Refused(refusal.clone())),
        }
        self.doubt_owner(&path, position);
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

    /// After an assignment to `path`, takes away the value of the struct or class that it is a member of.
    pub(super) fn doubt_owner(&mut self, path: &str, position: &Range<usize>) {
        if let Some((owner, _)) = path.split_once('.')
            && let Some(Item::Scope(_) | Item::Value(_)) = self.scopes.get(owner).map(|binding| &binding.item)
        {
            let refusal = refusal!(
                position,
                "a change to a member of `{owner:.40}` is not followed\nhelp: give the value a name of its own"
            );
            self.scopes.assign(owner, Item::Refused(refusal));
        }
    }

    pub(super) fn doubt_list(&mut self, position: &Range<usize>) -> Refusal {
        let refusal = refusal!(position, "a change to a list is not followed\nhelp: {BEYOND_PYTHON}");
        self.scopes.doubt_lists(&refusal);
        refusal
    }

    /// An assignment to a part of a value, such as `tensor(i)` or `get<0>(shape)`. Returns the statement's value.
    pub(super) fn store(&mut self, target: &Syntax<'a>) -> Item<'a> {
        let position = &target.position;
        let refusal = refusal!(position, "a change to a part of a value is not followed\nhelp: assign the whole value");
        let (subject, parts) = match &target.node {
            Node::Applied(subject, _, parts) => (&**subject, &parts[..]),
            Node::List(_, parts) => (target, &parts[..]),
            Node::Unary(_, subject) | Node::Member { owner: subject, .. } => (&**subject, &[][..]),
            _ => (target, &[][..]),
        };
        match (subject.path(), &subject.node) {
            (Some(path), _) if self.holds_elements(&path) => {
                self.first_store.get_or_insert(position.clone());
                return Item::Nothing;
            }
            _ if self.dialect.is_python() && !parts.is_empty() && subject.path().is_some() => {
                return Item::Refused(self.doubt_list(position));
            }
            (path, _) => self.doubt_name(
                path.filter(|path| path.contains('.') || self.scopes.get(path).is_some()),
                &refusal,
                position,
            ),
        }
        if !core::ptr::eq(subject, target) && subject.path().is_none() {
            self.store(subject);
        }
        for part in parts {
            match part.path() {
                Some(path) => self.doubt_name(Some(path), &refusal, position),
                None if matches!(part.node, Node::Applied(..) | Node::Unary(..) | Node::List(..)) => {
                    drop(self.store(part))
                }
                None => {}
            }
        }
        Item::Refused(refusal)
    }

    /// Takes away the value of each mutable variable that `tokens` hand to code that could change it: to a function that
    /// is not followed, or by its address.
    pub(super) fn doubt_arguments(&mut self, tokens: &[Token<'a>]) {
        let reads_input = tokens.iter().any(|token| token.is_among("cin"));
        // For each open bracket, the function that it calls, if that may change its arguments.
        let mut callees = Vec::new();
        // The name before each open `<`, and before the last that was closed.
        let mut templates = Vec::new();
        let mut last_template = None;
        for (at, token) in tokens.iter().enumerate() {
            let before = at.checked_sub(1).map(|index| &tokens[index]);
            let is_before =
                |symbols: &str| before.is_some_and(|before| symbols.chars().any(|symbol| before.is(symbol)));
            if token.is('<') {
                templates.push(before.and_then(Token::name));
            } else if token.is('>') {
                last_template = templates.pop().flatten();
            } else if token.depth_change() > 0 {
                let callee = if is_before(">") { last_template } else { before.and_then(Token::name) };
                callees.push(callee.filter(|callee| token.is('(') && self.may_change_arguments(callee)));
            } else if token.depth_change() < 0 {
                callees.pop();
            }
            // These also move pointers and tensors.
            let moves = matches!(callees.last(), Some(Some("swap" | "advance")));
            let may_change = |name: &&str| self.scopes.get(name).is_some_and(|binding| binding.is_mutable || moves);
            let Some(name) = token.name().filter(|name| !is_before(".:") && may_change(name)) else {
                continue;
            };
            let mut after = Cursor::new(&tokens[at + 1..]);
            let is_argument = is_before("(,=") && (after.at(",") || after.at(")"));
            let callee = callees.last().copied().flatten().filter(|_| is_argument);
            let two_before = at.checked_sub(2).map(|index| &tokens[index]);
            let is_address = is_before("&") && two_before.is_none_or(|token| !token.ends_operand() && !token.is('&'));
            let is_read_into = is_before(">") && reads_input;
            if self.dialect.is_python() {
                if callee.is_some() || after.eat(".") && after.at_word(LIST_CHANGES) {
                    self.doubt_list(&token.position);
                }
            } else if (callee.is_some() || is_address || is_read_into) && (moves || !self.holds_tensor(name)) {
                let refusal = refusal!(
                    &token.position,
                    "`{name:.40}` may be changed by code that is not followed\nhelp: declare it `const`, or leave out this line"
                );
                self.scopes.assign(name, Item::Refused(refusal));
            }
        }
    }

    /// Whether the variable `name` is a tensor. What is given one changes its elements, and not the tensor.
    fn holds_tensor(&mut self, name: &str) -> bool {
        let Some(Item::Value(expr)) = self.scopes.get(name).map(|binding| binding.item.clone()) else { return false };
        storage_of(&expr).holder == Holder::Registers || matches!(self.sample(&expr), Some(Datum::Tensor(_)))
    }

    fn may_change_arguments(&self, callee: &str) -> bool {
        match self.scopes.get(callee).map(|binding| &binding.item) {
            Some(Item::Definition(index)) => self.definitions[*index].takes_references(),
            Some(item) => matches!(item, Item::Unknown(_) | Item::Refused(_)),
            None => {
                !(calls::is_function(callee)
                    || calls::is_member(callee)
                    || is_print(callee)
                    || is_among(callee, KEYWORDS))
            }
        }
    }
}
