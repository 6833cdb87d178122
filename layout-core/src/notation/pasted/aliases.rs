//! The ways in which a variable changes without an assignment to its own name: through a function that it is given to, its
//! address, a reference, or another name of its owner.

use alloc::vec::Vec;
use core::ops::Range;

use super::Holder;
use super::calls;
use super::cursor::Cursor;
use super::item::{Item, Refusal, refusal};
use super::pointer::{Pointer, storage_of};
use super::reader::Reader;
use super::scopes::Binding;
use super::skipped::{LIST_CHANGES, Timing, is_print};
use super::tokens::Token;
use crate::dynamic::datum::Datum;
use crate::notation::names::is_among;

/// The words after which brackets are no call.
const KEYWORDS: &str = "if for while switch return constexpr in and or not range";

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
        for token in initialiser {
            if let Some(name) = token.name() {
                self.refer_to(reference, name, &token.position);
            }
        }
    }

    /// The same for the one variable `name`, which stands at `position`.
    pub(super) fn refer_to(&mut self, reference: &str, name: &str, position: &Range<usize>) {
        if self.can_change(name) {
            let refusal = refusal!(
                position,
                "a change to `{name:.40}` or to a reference to it is not followed\nhelp: leave out the `&`"
            );
            self.scopes.join([reference, name], &refusal);
        }
    }

    /// For the `body` of a function that returns a reference. A caller may change what that names at any later time.
    pub(super) fn doubt_returned(&mut self, body: &[Token<'a>]) {
        let mut is_returned = false;
        for token in body {
            is_returned = token.is_among("return") || is_returned && !token.is(';');
            if let Some(name) = token.name().filter(|name| is_returned && self.can_change(name)) {
                self.scopes.expose(name, may_be_changed(name, &token.position));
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
                calls.push(callee.filter(|_| token.is('(')).map(|callee| (callee, self.reach_of(callee))));
            } else if token.depth_change() < 0 {
                calls.pop();
            }
            let Some(name) = token.name().filter(|_| !follows(".:")) else { continue };
            let mut after = Cursor::new(&tokens[at + 1..]);
            // A static member stands for its struct.
            while after.eat("::") && after.name().is_some() {}
            let is_whole = after.at(",") || after.at(")") || after.at(";") || after.rest.is_empty();
            let (callee, reach) = calls.last().copied().flatten().unwrap_or_default();
            let reach = match () {
                () if follows("(,=") && is_whole => reach,
                () if follows(">") && reads_input => Reach::Integers,
                () => Reach::Nothing,
            };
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
