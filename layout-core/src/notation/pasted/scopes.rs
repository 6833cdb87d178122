//! The names that the text defines, each in its block, function, struct or namespace.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;

use super::item::{Element, Item, Refusal, Usage};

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
    /// Whether C++ has declared it `const`, which holds for its members too.
    pub(super) is_constant: bool,
    /// The type that C++ converts an assigned integer to.
    pub(super) declared: Option<Element<'a>>,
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

    pub(super) fn member(&self, scope: ScopeId, name: &str) -> Option<&Binding<'a>> {
        self.all[scope.0].bindings.get(name)
    }

    pub(super) fn members(&self, scope: ScopeId) -> impl Iterator<Item = (&String, &Binding<'a>)> {
        self.all[scope.0].bindings.iter()
    }

    pub(super) fn has_mutable_member(&mut self, scope: ScopeId) -> bool {
        self.steps += self.all[scope.0].bindings.len() / MEMBERS_IN_A_STEP;
        self.members(scope).any(|(_, binding)| binding.is_mutable)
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

    /// After an assignment to the member `path`, gives `refusal` to that member under each other name of its owner.
    pub(super) fn doubt_same_members(&mut self, path: &str, refusal: &Refusal) {
        let Some(((owner, _), (_, last))) = path.split_once('.').zip(path.rsplit_once('.')) else { return };
        let Some(Item::Unknown(object) | Item::Refused(object)) = self.get(owner).map(|binding| binding.item.clone())
        else {
            return;
        };
        let own = self.holder(path).map(|scope| (scope, String::from(path)));
        for variable @ (scope, other) in &self.members.get(last).cloned().unwrap_or_default() {
            self.steps += 1;
            let other_owner = other.split('.').next().unwrap_or_default();
            if self.is_object(*scope, other_owner, &object) && Some(variable) != own.as_ref() {
                self.change(*scope, other, Item::Refused(refusal.clone()).into());
            }
        }
    }

    /// Whether `name` in `scope` stands for the unknown `object`.
    fn is_object(&self, scope: ScopeId, name: &str, object: &Refusal) -> bool {
        match self.member(scope, name).map(|binding| &binding.item) {
            Some(Item::Unknown(other) | Item::Refused(other)) => Rc::ptr_eq(&other.0, &object.0),
            _ => object.unknown_name() == Some(name),
        }
    }

    /// Gives `doubted` to each member within the object `path` that `is_at_risk`, under any name of that object.
    pub(super) fn doubt_members(&mut self, path: &str, is_at_risk: impl Fn(&Binding) -> bool, doubted: &Binding<'a>) {
        let (owner, inner) = path.split_at(path.find('.').unwrap_or(path.len()));
        let object = match self.get(owner).map(|binding| &binding.item) {
            Some(Item::Unknown(object) | Item::Refused(object)) => object.clone(),
            _ => Refusal::unknown(owner, &(0..0), Usage::Variable),
        };
        let is_changed = |(scope, member): &&Variable| {
            let (other_owner, rest) = member.split_at(member.find('.').unwrap_or_default());
            rest.strip_prefix(inner).is_some_and(|rest| rest.starts_with('.'))
                && (self.is_object(*scope, other_owner, &object)
                    || other_owner == owner && self.holder(member) == Some(*scope))
                && self.member(*scope, member).is_some_and(&is_at_risk)
        };
        let members = self.members.values().flatten();
        let changed: Vec<_> = members.clone().filter(is_changed).cloned().collect();
        self.steps += members.count() / MEMBERS_IN_A_STEP + changed.len();
        for (scope, member) in changed {
            self.change(scope, &member, doubted.clone());
        }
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
