//! The names that the text defines, each in its block, function, struct or namespace.

mod members;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use super::item::{Element, Item, Refusal};

/// Looking at this many members takes about as long as visiting one alias.
const MEMBERS_IN_A_STEP: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ScopeId(usize);

#[derive(Clone)]
pub(super) struct Binding<'a> {
    pub(super) item: Item<'a>,
    /// Whether code that is given the name could change the value: a C++ variable with run-time integers, or a
    /// Python list.
    pub(super) is_mutable: bool,
    /// Whether code that is not followed could change it at any later time, so that no assignment gives it a value.
    pub(super) is_exposed: bool,
    /// Whether C++ has declared the variable itself `const`, or as an array or a container. That holds for its members too.
    pub(super) is_constant: bool,
    /// The type that C++ converts an assigned integer to.
    pub(super) declared: Option<Element<'a>>,
}

impl Binding<'_> {
    /// Whether it is a variable of C++ with run-time integers, or a pointer that can be moved.
    pub(super) fn is_variable(&self) -> bool {
        self.is_mutable || matches!(self.item, Item::Pointer(_)) && !self.is_constant
    }
}

impl<'a> From<Item<'a>> for Binding<'a> {
    fn from(item: Item<'a>) -> Self {
        Self { item, is_mutable: false, is_exposed: false, is_constant: false, declared: None }
    }
}

#[derive(Default)]
struct Scope<'a> {
    outer: Option<ScopeId>,
    /// Whether its names are the parameters of a struct's template.
    is_template: bool,
    /// For a struct that has a base whose members are not known, the refusal of the names that those may hide.
    unknown_base: Option<Refusal>,
    /// A member, such as `self.tile`, stands under its whole path.
    bindings: BTreeMap<String, Binding<'a>>,
}

pub(super) struct Scopes<'a> {
    all: Vec<Scope<'a>>,
    pub(super) current: ScopeId,
    /// The aliases and members that have been visited. They count towards the limit on the work for one text.
    pub(super) steps: usize,
    /// The names, in any scope, that are not those of templates. A `<` after one compares.
    variables: BTreeSet<String>,
    /// The names that have held a mutable value, which in Python is a list.
    lists: Vec<Variable>,
    /// For each variable, those that a change to it changes too, and what that refuses them with.
    aliases: BTreeMap<Variable, Vec<(Variable, Refusal)>>,
    /// The paths of the members that have been given values, by their last names.
    members: BTreeMap<String, BTreeSet<Variable>>,
    /// The paths that can be given no value, with the refusal of that. One that ends with a dot stands for all within it.
    exposed: BTreeMap<String, Refusal>,
}

/// A name, with the scope that has it.
type Variable = (ScopeId, String);

impl<'a> Scopes<'a> {
    pub(super) fn new() -> Self {
        Self {
            all: [Scope::default()].into(),
            current: ScopeId(0),
            steps: 0,
            variables: BTreeSet::new(),
            lists: Vec::new(),
            aliases: BTreeMap::new(),
            members: BTreeMap::new(),
            exposed: BTreeMap::new(),
        }
    }

    /// A new scope within `outer`.
    pub(super) fn open(&mut self, outer: ScopeId) -> ScopeId {
        self.all.push(Scope { outer: Some(outer), ..Scope::default() });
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

    /// The current scope, and those round it.
    fn outwards(&self) -> impl Iterator<Item = ScopeId> {
        core::iter::successors(Some(self.current), |scope| self.outer(*scope))
    }

    /// The innermost scope that has `name`.
    fn holder(&self, name: &str) -> Option<ScopeId> {
        // A new value of its owner hides a member. A parameter that stands for the same unknown object does not.
        let hides = |scope: ScopeId| {
            let Some((owner, _)) = name.split_once('.') else { return false };
            self.member(scope, owner).is_some_and(|binding| binding.item.unknown_name() != Some(owner))
        };
        let nearest = self.outwards().find(|scope| self.member(*scope, name).is_some() || hides(*scope))?;
        self.member(nearest, name).map(|_| nearest)
    }

    /// Whether a scope other than the outermost has `name`.
    pub(super) fn is_local(&self, name: &str) -> bool {
        self.holder(name).is_some_and(|scope| self.outer(scope).is_some())
    }

    /// Marks the current scope as that of the parameters of a struct's template.
    pub(super) fn mark_template(&mut self) {
        self.all[self.current.0].is_template = true;
    }

    pub(super) fn is_template_parameter(&self, name: &str) -> bool {
        self.holder(name).is_some_and(|scope| self.all[scope.0].is_template)
    }

    pub(super) fn unknown_base(&self, scope: ScopeId) -> Option<&Refusal> {
        self.all[scope.0].unknown_base.as_ref()
    }

    /// For the struct whose scope is the current one.
    pub(super) fn set_unknown_base(&mut self, refusal: Option<Refusal>) {
        self.all[self.current.0].unknown_base = refusal;
    }

    /// The refusal of an unknown base class that C++ would search before it finds the text's `name`.
    pub(super) fn unknown_base_before(&self, name: &str) -> Option<Refusal> {
        let holder = self.holder(name).filter(|scope| !self.all[scope.0].is_template)?;
        self.outwards().take_while(|scope| *scope != holder).find_map(|scope| self.unknown_base(scope)).cloned()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Binding<'a>> {
        self.member(self.holder(name)?, name)
    }

    /// `get`, which also finds the members of the text's namespaces, structs and classes.
    pub(super) fn find(&self, path: &str) -> Option<&Binding<'a>> {
        self.get(path).or_else(|| {
            let mut names = path.split('.');
            let outermost = self.get(names.next()?)?;
            names.try_fold(outermost, |owner, name| match owner.item {
                Item::Scope(scope) => self.member(scope, name),
                _ => None,
            })
        })
    }

    pub(super) fn member(&self, scope: ScopeId, name: &str) -> Option<&Binding<'a>> {
        self.all[scope.0].bindings.get(name)
    }

    pub(super) fn members(&self, scope: ScopeId) -> impl Iterator<Item = (&String, &Binding<'a>)> {
        self.all[scope.0].bindings.iter()
    }

    pub(super) fn has_mutable_member(&mut self, scope: ScopeId) -> bool {
        self.steps += self.all[scope.0].bindings.len() / MEMBERS_IN_A_STEP;
        self.members(scope).any(|(_, binding)| binding.is_variable())
    }

    /// Gives `name` a value in the current scope.
    pub(super) fn declare(&mut self, name: &str, binding: impl Into<Binding<'a>>) {
        self.insert(self.current, name, binding.into());
    }

    /// Gives the type `declared` to `name`, which has just been declared without one.
    pub(super) fn give_type(&mut self, name: &str, declared: Option<Element<'a>>) {
        if let Some(binding) = self.all[self.current.0].bindings.get_mut(name) {
            binding.declared = declared;
        }
    }

    /// Changes the value of `name` in the scope that has it, or else declares it.
    pub(super) fn assign(&mut self, name: &str, binding: impl Into<Binding<'a>>) {
        let scope = self.holder(name).unwrap_or(self.current);
        let mut binding = binding.into();
        if let Some(refusal) = self.unknown_base_before(name) {
            binding.item = Item::Refused(refusal);
        }
        let is_exposed = binding.is_exposed;
        self.change(scope, name, binding);
        let mut changed = Vec::from([(scope, String::from(name))]);
        let mut seen = BTreeSet::from_iter(changed.clone());
        while let Some(variable) = changed.pop() {
            for (alias, refusal) in self.aliases.get(&variable).cloned().unwrap_or_default() {
                self.steps += 1;
                if seen.insert(alias.clone()) {
                    self.change(alias.0, &alias.1, Binding { is_exposed, ..Item::Refused(refusal).into() });
                    changed.push(alias);
                }
            }
        }
    }

    /// Takes away the value of `name` for good.
    pub(super) fn expose(&mut self, name: &str, refusal: Refusal) {
        self.assign(name, Binding { is_exposed: true, ..Item::Refused(refusal).into() });
    }

    /// From now on, an assignment to `name` or to the `reference` in `scope` gives `refusal` to the other.
    pub(super) fn join(&mut self, (scope, reference): (ScopeId, &str), name: &str, refusal: &Refusal) {
        let Some(holder) = self.holder(name).filter(|_| self.member(scope, reference).is_some()) else { return };
        let first = (scope, String::from(reference));
        let second = (holder, String::from(name));
        self.aliases.entry(first.clone()).or_default().push((second.clone(), refusal.clone()));
        self.aliases.entry(second).or_default().push((first, refusal.clone()));
    }

    /// A variable keeps its type, even while it has no value.
    fn change(&mut self, scope: ScopeId, name: &str, binding: Binding<'a>) {
        match self.member(scope, name) {
            Some(old) if old.is_exposed => {}
            old => self.insert(scope, name, Binding { declared: old.and_then(|old| old.declared), ..binding }),
        }
    }

    fn insert(&mut self, scope: ScopeId, name: &str, binding: Binding<'a>) {
        match binding.item {
            Item::Definition(_) => drop(self.variables.remove(name)),
            _ => drop(self.variables.insert(name.into())),
        }
        if binding.is_mutable {
            self.lists.push((scope, name.into()));
        }
        if let Some((_, last)) = name.rsplit_once('.') {
            self.members.entry(last.into()).or_default().insert((scope, name.into()));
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
