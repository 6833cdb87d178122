//! The names that the text defines, each in its block, function, struct or namespace.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use super::item::{Element, Item, Refusal};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ScopeId(usize);

#[derive(Clone)]
pub(super) struct Binding<'a> {
    pub(super) item: Item<'a>,
    /// Whether code that is given the name could change the value: a C++ variable with run-time integers, or a
    /// Python list.
    pub(super) is_mutable: bool,
    /// The type that C++ converts an assigned integer to.
    pub(super) declared: Option<Element<'a>>,
}

impl<'a> From<Item<'a>> for Binding<'a> {
    fn from(item: Item<'a>) -> Self {
        Self { item, is_mutable: false, declared: None }
    }
}

struct Scope<'a> {
    outer: Option<ScopeId>,
    /// A member, such as `self.tile`, stands under its whole path.
    bindings: BTreeMap<String, Binding<'a>>,
}

pub(super) struct Scopes<'a> {
    all: Vec<Scope<'a>>,
    pub(super) current: ScopeId,
    /// The names, in any scope, that are not those of templates. A `<` after one compares.
    variables: BTreeSet<String>,
    /// The names that have held a mutable value, which in Python is a list.
    lists: Vec<(ScopeId, String)>,
}

impl<'a> Scopes<'a> {
    pub(super) fn new() -> Self {
        let outermost = Scope { outer: None, bindings: BTreeMap::new() };
        Self { all: [outermost].into(), current: ScopeId(0), variables: BTreeSet::new(), lists: Vec::new() }
    }

    /// A new scope within `outer`.
    pub(super) fn open(&mut self, outer: ScopeId) -> ScopeId {
        self.all.push(Scope { outer: Some(outer), bindings: BTreeMap::new() });
        ScopeId(self.all.len() - 1)
    }

    pub(super) fn outer(&self, scope: ScopeId) -> Option<ScopeId> {
        self.all[scope.0].outer
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.iter().all(|scope| scope.bindings.is_empty())
    }

    pub(super) fn is_variable(&self, name: &str) -> bool {
        self.variables.contains(name)
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    /// The innermost scope that has `name`.
    fn holder(&self, name: &str) -> Option<ScopeId> {
        let mut outwards = core::iter::successors(Some(self.current), |scope| self.outer(*scope));
        outwards.find(|scope| self.member(*scope, name).is_some())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Binding<'a>> {
        self.member(self.holder(name)?, name)
    }

    pub(super) fn member(&self, scope: ScopeId, name: &str) -> Option<&Binding<'a>> {
        self.all[scope.0].bindings.get(name)
    }

    pub(super) fn members(&self, scope: ScopeId) -> impl Iterator<Item = (&String, &Binding<'a>)> {
        self.all[scope.0].bindings.iter()
    }

    /// Gives `name` a value in the current scope.
    pub(super) fn declare(&mut self, name: &str, binding: impl Into<Binding<'a>>) {
        self.insert(self.current, name, binding.into());
    }

    /// Changes the value of `name` in the scope that has it, or else declares it.
    pub(super) fn assign(&mut self, name: &str, binding: impl Into<Binding<'a>>) {
        self.insert(self.holder(name).unwrap_or(self.current), name, binding.into());
    }

    fn insert(&mut self, scope: ScopeId, name: &str, binding: Binding<'a>) {
        match binding.item {
            Item::Definition(_) => drop(self.variables.remove(name)),
            _ => drop(self.variables.insert(name.into())),
        }
        if binding.is_mutable {
            self.lists.push((scope, name.into()));
        }
        // What was said of the members of the old value no longer holds.
        let bindings = &mut self.all[scope.0].bindings;
        let prefix = String::from(name) + ".";
        let members =
            bindings.range(prefix.clone()..).map(|(path, _)| path).take_while(|path| path.starts_with(&prefix));
        for path in members.cloned().collect::<Vec<_>>() {
            bindings.remove(&path);
        }
        bindings.insert(name.into(), binding);
    }

    /// Takes away the value of every Python list. One of them has changed, and others may be that same list.
    pub(super) fn doubt_lists(&mut self, refusal: &Refusal) {
        for (scope, name) in core::mem::take(&mut self.lists) {
            if let Some(binding) = self.all[scope.0].bindings.get_mut(&name).filter(|binding| binding.is_mutable) {
                *binding = Item::Refused(refusal.clone()).into();
            }
        }
    }
}
