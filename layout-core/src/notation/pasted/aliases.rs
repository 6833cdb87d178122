//! The ways in which a variable changes without an assignment to its own name: through a function that it is given to, its
//! address, or a reference.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::cursor::Cursor;
use super::handed::Handing;
use super::item::{Item, Refusal, refusal};
use super::pointer::{Pointer, moved, owns_elements, storage_of};
use super::reader::Reader;
use super::run_time::for_first_thread;
use super::scopes::{Binding, ScopeId};
use super::skipped::{Timing, path};
use super::tokens::Token;
use super::{Holder, value_of};
use crate::dynamic::datum::Datum;
use crate::notation::{Expr, Form};

/// What a function could change of the variables that it is given. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    #[default]
    Nothing,
    /// The members of an object that it gets a pointer to, as it does for every object and list of Python.
    Members,
    /// Run-time integers, and what is made of them.
    Integers,
    /// Where a pointer points.
    Pointers,
    /// Where a tensor starts.
    Tensors,
    /// Any value, as `swap` does.
    Everything,
}

impl<'a> Reader<'_, 'a> {
    /// Assigns to the variable or the member `path`. In Python, a plain name becomes one of the present function.
    pub(super) fn set(&mut self, path: &str, binding: Binding<'a>, position: &Range<usize>) {
        match () {
            () if path.contains('.') => self.set_member(path, binding, position),
            () if self.dialect.is_python() => self.scopes.declare(path, binding),
            () => self.scopes.assign(path, binding),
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
            self.expose_objects_in(&statement[start..]);
        }
    }

    /// Whether C++ could give the variable `name` another value of its type.
    pub(super) fn can_change(&mut self, name: &str) -> bool {
        self.reach_needed(name).is_some_and(|needed| needed < Reach::Everything)
    }

    /// The least reach that changes the variable `name`.
    pub(super) fn reach_needed(&mut self, name: &str) -> Option<Reach> {
        let Binding { item, is_mutable, .. } = self.scopes.get(name)?.clone();
        match item {
            Item::Pointer(_) => Some(Reach::Pointers),
            Item::Scope(scope) if self.scopes.has_mutable_member(scope) => Some(Reach::Integers),
            Item::Value(expr) if self.is_tensor(&expr) => Some(Reach::Tensors),
            // Only pure C++ shows which integers are static.
            Item::Value(_) if !self.dialect.is_pure_cpp() => Some(Reach::Integers),
            _ => Some(if is_mutable { Reach::Integers } else { Reach::Everything }),
        }
    }

    /// Takes away what this `handing` could change of the variable or the member `operand`.
    pub(super) fn doubt_variable(&mut self, operand: &str, handing: Handing, timing: Timing, position: &Range<usize>) {
        self.doubt_object(operand, handing, timing, position);
        if self.dialect.is_python() {
            // Code that is not followed may store a list under a name that is not known to be one.
            let is_stored = handing.callee.is_none() && timing == Timing::Now;
            if (handing.reach > Reach::Nothing || is_stored) && self.is_list(operand, handing.is_part) {
                self.doubt_list(position);
            }
            return;
        }
        // A static member stands for its struct.
        let owner = operand.split('.').next().unwrap_or_default();
        let name = if self.scopes.get(operand).is_some() { operand } else { owner };
        let Some(Binding { item, is_constant: false, .. }) = self.scopes.get(name).cloned() else { return };
        if name.contains('.') && !self.has_changeable_members(name) {
            return;
        }
        let is_whole = !handing.is_part && name == operand;
        let reach = match () {
            () if handing.is_addressed => Reach::Tensors,
            () => handing.reach,
        };
        // A part of a pointer is an element, and a tensor hands out its shape only as a constant.
        let reach = if is_whole { reach } else { reach.min(Reach::Integers) };
        if reach < Reach::Integers || self.reach_needed(name).is_none_or(|needed| needed > reach) {
            return;
        }
        let callee = handing.callee.unwrap_or_default();
        let allocates = ["alloc", "Alloc", "memalign"].iter().any(|word| callee.contains(word));
        if matches!(&item, Item::Value(expr) if self.is_tensor(expr)) {
            self.first_store.get_or_insert(position.clone());
        }
        match item {
            // Only its elements can change.
            Item::Value(tensor) if owns_elements(&tensor) => {}
            Item::Pointer(old) if handing.is_addressed && allocates => {
                self.scopes.assign(name, Item::from(Pointer { storage: old.storage, ..Pointer::default() }));
            }
            _ if handing.is_addressed || timing == Timing::Later => {
                self.scopes.expose(name, may_be_changed(name, position));
            }
            // The pointer may now lead to any object.
            Item::Pointer(old) => {
                self.scopes
                    .assign(name, Item::from(Pointer { moved_at: Some(position.clone()), object: None, ..*old }));
            }
            Item::Value(tensor) if self.has_static_layout(&tensor) => {
                self.scopes.assign(name, Item::Value(moved(tensor, position)));
            }
            _ => self.scopes.assign(name, Item::Refused(may_be_changed(name, position))),
        }
    }

    /// Whether `expr` is a tensor in CuTe, though the notation may give only its layout.
    fn is_tensor(&mut self, expr: &Expr<'a>) -> bool {
        storage_of(expr).holder == Holder::Registers || matches!(self.sample(expr), Some(Datum::Tensor(_)))
    }

    /// Whether `expr` is a tensor whose type fixes its layout, so that no code can change that.
    fn has_static_layout(&mut self, expr: &Expr<'a>) -> bool {
        if !self.dialect.is_pure_cpp() || !self.is_tensor(expr) {
            return false;
        }
        match value_of(&for_first_thread(expr.clone())) {
            Ok(Datum::Tensor(parts)) => !parts[1].clone().make_static(),
            Ok(mut layout) => !layout.make_static(),
            Err(_) => false,
        }
    }

    /// Whether Python's `path` is a list, or with `is_item`, whether an item of it may be one.
    pub(super) fn is_list(&self, path: &str, is_item: bool) -> bool {
        let Some(Binding { item: Item::Value(list), is_mutable: true, .. }) = self.scopes.find(path) else {
            return false;
        };
        !is_item || list.parts().any(|item| matches!(item.form, Form::Tuple(_)))
    }
}

fn may_be_changed(name: &str, position: &Range<usize>) -> Refusal {
    refusal!(
        position,
        "`{name:.40}` may be changed by code that is not followed\nhelp: declare it `const`, or leave out this line"
    )
}
