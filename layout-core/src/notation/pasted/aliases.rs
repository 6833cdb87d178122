//! The ways in which a variable changes without an assignment to its own name: through a function that it is given to, its
//! address, a reference, or another name of its owner.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::Holder;
use super::calls;
use super::cursor::Cursor;
use super::item::{Item, Refusal, refusal};
use super::pointer::{Pointer, storage_of};
use super::reader::Reader;
use super::scopes::{Binding, ScopeId};
use super::skipped::{LIST_CHANGES, Timing, is_print, path};
use super::tokens::Token;
use crate::dynamic::datum::Datum;
use crate::notation::names::is_among;

/// The words after which brackets are no call.
const KEYWORDS: &str = "if for while switch return constexpr in and or not range";
/// CUDA's objects whose members no code can change.
const BUILT_INS: &str = "threadIdx blockIdx blockDim gridDim";

/// What a function could change of the variables that it is given. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Reach {
    #[default]
    Nothing,
    /// Run-time integers, what is made of them, and Python's lists.
    Integers,
    /// Where a pointer points.
    Pointers,
    /// Where a tensor starts.
    Tensors,
    /// Any value, as `swap` does.
    Everything,
}

/// Whether the name after `before` has its address taken.
fn takes_address(before: &[Token]) -> bool {
    match before {
        // As in `(void**)&p`.
        [.., star, close, mark] if star.is('*') && close.is(')') => mark.is('&'),
        [.., last, mark] => mark.is('&') && (!last.ends_operand() || last.is_among("return")) && !last.is('&'),
        [mark] => mark.is('&'),
        [] => false,
    }
}

impl<'a> Reader<'_, 'a> {
    /// Assigns to the variable or the member `path`. In Python, a plain name becomes one of the present function.
    pub(super) fn set(&mut self, path: &str, binding: Binding<'a>, position: &Range<usize>) {
        let Some((owner, _)) = path.split_once('.') else {
            return if self.dialect.is_python() {
                self.scopes.declare(path, binding)
            } else {
                self.scopes.assign(path, binding)
            };
        };
        self.scopes.assign(path, binding);
        let refusal = refusal!(
            position,
            "a change to a member of `{owner:.40}` is not followed\nhelp: give the value a name of its own"
        );
        match self.scopes.get(owner).map(|binding| &binding.item) {
            Some(Item::Scope(_) | Item::Value(_)) => self.scopes.assign(owner, Item::Refused(refusal)),
            _ => self.scopes.doubt_same_members(path, &refusal),
        }
    }

    /// After `auto& reference = initialiser`, a change to the reference or to what it names takes away the other's value.
    pub(super) fn refer(&mut self, reference: &str, initialiser: &[Token<'a>]) {
        for (name, position) in self.variables_in(initialiser) {
            self.refer_to((self.scopes.current, reference), &name, &position);
        }
    }

    /// The names in `tokens`, with their positions. A member that has no value of its own counts as its owner.
    pub(super) fn variables_in(&self, tokens: &[Token]) -> Vec<(String, Range<usize>)> {
        let mut found = Vec::new();
        let mut cursor = Cursor::new(tokens);
        while !cursor.rest.is_empty() {
            let position = cursor.position();
            match path(&mut cursor) {
                Some(path) if self.scopes.get(&path).is_some() => found.push((path, position)),
                Some(path) => found.push((path.split('.').next().unwrap_or_default().into(), position)),
                None => drop(cursor.take(1)),
            }
        }
        found
    }

    /// The same for the one variable or member `name`, which stands at `position`. The reference comes with its scope.
    pub(super) fn refer_to(&mut self, reference: (ScopeId, &str), name: &str, position: &Range<usize>) {
        if self.can_change(name) {
            let refusal = refusal!(
                position,
                "a change to `{name:.40}` or to a reference to it is not followed\nhelp: use the variable itself in place of the reference"
            );
            self.scopes.join(reference, name, &refusal);
        }
    }

    /// For the `body` of a function that returns a reference. A caller may change what that names at any later time.
    pub(super) fn doubt_returned(&mut self, body: &[Token<'a>]) {
        for statement in body.split(|token| token.is(';')) {
            let start = statement.iter().position(|token| token.is_among("return")).unwrap_or(statement.len());
            for (name, position) in self.variables_in(&statement[start..]) {
                if self.can_change(&name) {
                    self.scopes.expose(&name, may_be_changed(&name, &position));
                }
            }
        }
    }

    /// Whether C++ could give the variable `name` another value of its type.
    pub(super) fn can_change(&mut self, name: &str) -> bool {
        self.reach_needed(name).is_some_and(|needed| needed < Reach::Everything)
    }

    /// The least reach that changes the variable `name`. What is given a tensor usually changes only its elements.
    pub(super) fn reach_needed(&mut self, name: &str) -> Option<Reach> {
        let Binding { item, is_mutable, .. } = self.scopes.get(name)?.clone();
        match item {
            Item::Pointer(_) => Some(Reach::Pointers),
            Item::Scope(scope) if self.scopes.has_mutable_member(scope) => Some(Reach::Integers),
            Item::Value(expr)
                if storage_of(&expr).holder == Holder::Registers
                    || matches!(self.sample(&expr), Some(Datum::Tensor(_))) =>
            {
                Some(Reach::Tensors)
            }
            _ => Some(if is_mutable { Reach::Integers } else { Reach::Everything }),
        }
    }

    fn reach_of(&self, callee: &str) -> Reach {
        let is_harmless = |callee| {
            calls::is_function(callee) || calls::is_member(callee) || is_print(callee) || is_among(callee, KEYWORDS)
        };
        match self.scopes.get(callee).map(|binding| &binding.item) {
            Some(Item::Definition(index)) => self.definitions[*index].reach,
            Some(Item::Unknown(_) | Item::Refused(_)) => Reach::Integers,
            None if is_among(callee, "swap advance exchange") => Reach::Everything,
            None if !is_harmless(callee) => Reach::Integers,
            _ => Reach::Nothing,
        }
    }

    /// Takes away the value of each variable that `tokens` hand to code that could change it.
    pub(super) fn doubt_arguments(&mut self, tokens: &[Token<'a>]) {
        self.doubt_arguments_at(tokens, Timing::Now);
    }

    /// The same, for `tokens` that run at this time.
    pub(super) fn doubt_arguments_at(&mut self, tokens: &[Token<'a>], timing: Timing) {
        let reads_input = tokens.iter().any(|token| token.is_among("cin"));
        // For each open bracket, the function that it calls, and that function's reach.
        let mut calls = Vec::new();
        // The name before each open `<`, and before the last that was closed.
        let mut templates = Vec::new();
        let mut last_template = None;
        for (at, token) in tokens.iter().enumerate() {
            let before = tokens[..at].last();
            let follows = |symbols: &str| before.is_some_and(|before| symbols.chars().any(|symbol| before.is(symbol)));
            if token.is('<') {
                templates.push(before.and_then(Token::name));
            } else if token.is('>') {
                last_template = templates.pop().flatten();
            } else if token.depth_change() > 0 {
                let callee = if follows(">") { last_template } else { before.and_then(Token::name) };
                let call = callee.filter(|_| token.is('(')).map(|callee| (callee, self.reach_of(callee)));
                // `get<0>(shape)` hands a part of `shape` on to a function that is known to take references.
                calls.push(match (call, calls.last()) {
                    (Some(("get", _)), Some(&Some((outer, reach)))) if reach > Reach::Integers => Some((outer, reach)),
                    _ => call,
                });
            } else if token.depth_change() < 0 {
                calls.pop();
            }
            let Some(name) = token.name().filter(|_| !follows(".:")) else { continue };
            let mut after = Cursor::new(&tokens[at + 1..]);
            // A static member stands for its struct.
            while after.eat("::") && after.name().is_some() {}
            let is_whole = after.at(",") || after.at(")") || after.at(";") || after.rest.is_empty();
            let (callee, reach) = calls.last().copied().flatten().unwrap_or_default();
            let is_member = matches!(&tokens[..at], [.., minus, arrow] if minus.is('-') && arrow.is('>'));
            let reach = match () {
                () if follows("(,=") => reach,
                () if follows(">") && reads_input => Reach::Integers,
                () => Reach::Nothing,
            };
            if !is_member {
                self.doubt_object(tokens, at, reach, timing);
            }
            let reach = if is_whole || follows(">") { reach } else { Reach::Nothing };
            if self.dialect.is_python() {
                let is_list = self.scopes.get(name).is_some_and(|binding| binding.is_mutable);
                if is_list && (reach > Reach::Nothing || after.eat(".") && after.at_word(LIST_CHANGES)) {
                    self.doubt_list(&token.position);
                }
            } else if takes_address(&tokens[..at]) {
                self.doubt_addressed(name, callee, is_whole, &token.position);
            } else if reach > Reach::Nothing && self.reach_needed(name).is_some_and(|needed| needed <= reach) {
                let refusal = may_be_changed(name, &token.position);
                match timing {
                    Timing::Now => self.scopes.assign(name, Item::Refused(refusal)),
                    Timing::Later => self.scopes.expose(name, refusal),
                }
            }
        }
    }

    /// Takes away the values of the members that are handed on by such as `grow(cfg)`, `grow(cfg.n)`, `&cfg` and
    /// `cfg.grow()`. The object's name is at `at`, and `reach` is that of the function which has it in an argument.
    fn doubt_object(&mut self, tokens: &[Token<'a>], at: usize, reach: Reach, timing: Timing) {
        let mut after = Cursor::new(&tokens[at..]);
        let is_static = Cursor::new(&tokens[at + 1..]).at("::");
        let Some(mut object) = path(&mut after).filter(|_| !is_static && !tokens[at].is_among(BUILT_INS)) else {
            return;
        };
        let owner = tokens[at].name().and_then(|owner| self.scopes.get(owner));
        if owner.is_some_and(|owner| owner.is_constant || !matches!(owner.item, Item::Unknown(_) | Item::Refused(_))) {
            return;
        }
        let is_python = self.dialect.is_python();
        let is_addressed = !is_python && takes_address(&tokens[..at]);
        let reach = match object.rsplit_once('.') {
            Some((receiver, method)) if after.at("(") && self.scopes.get(&object).is_none() => {
                let reach = self.reach_of(method);
                object = String::from(receiver);
                reach
            }
            _ if is_addressed => Reach::Integers,
            _ if after.at(",") || after.at(")") || after.at(";") || after.rest.is_empty() => reach,
            _ => Reach::Nothing,
        };
        if reach == Reach::Nothing {
            return;
        }
        let position = &tokens[at].position;
        let refusal = refusal!(
            position,
            "`{object:.40}` may be changed by code that is not followed\nhelp: leave out this line, or assign the member after it"
        );
        let doubted = Binding { is_exposed: is_addressed || timing == Timing::Later, ..Item::Refused(refusal).into() };
        let is_at_risk = |member: &Binding| is_python || member.is_mutable || reach == Reach::Everything;
        self.scopes.doubt_members(&object, is_at_risk, &doubted);
        // Python hands on a member's value, and C++ may hand on the member itself.
        if !is_python && object.contains('.') && self.scopes.get(&object).is_some_and(is_at_risk) {
            self.scopes.assign(&object, doubted);
        }
    }

    /// After `&name`. Unless `is_whole`, more follows, as in `&name[4]`.
    fn doubt_addressed(&mut self, name: &str, callee: &str, is_whole: bool, position: &Range<usize>) {
        let allocates = ["alloc", "Alloc", "memalign"].iter().any(|word| callee.contains(word));
        match (self.reach_needed(name), self.scopes.get(name).map(|binding| &binding.item)) {
            (_, Some(Item::Pointer(old))) if is_whole && allocates => {
                let fresh = Pointer { storage: old.storage, ..Pointer::default() };
                self.scopes.assign(name, Item::from(fresh));
            }
            (Some(Reach::Pointers), _) if !is_whole => {}
            (Some(Reach::Integers | Reach::Pointers), _) => self.scopes.expose(name, may_be_changed(name, position)),
            _ => {}
        }
    }
}

fn may_be_changed(name: &str, position: &Range<usize>) -> Refusal {
    refusal!(
        position,
        "`{name:.40}` may be changed by code that is not followed\nhelp: declare it `const`, or leave out this line"
    )
}
