//! Which members are the same, though their objects have different names.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Binding, MEMBERS_IN_A_STEP, ScopeId, Scopes, Variable};
use crate::notation::pasted::item::{Item, Reason, Refusal, Usage};

/// Which object a name stands for.
#[derive(PartialEq)]
enum Identity<'s> {
    /// The variable of this name, which the text does not define.
    Variable(&'s str),
    /// The new object that an unknown function or constructor made, which is named at this position.
    Made(usize),
    /// It could be any object, or a part of one. Its members get no values.
    Any,
}

/// The first name of `path`, and the rest from its dot on.
fn split_owner(path: &str) -> (&str, &str) {
    path.split_at(path.find('.').unwrap_or(path.len()))
}

impl<'a> Scopes<'a> {
    /// What the name `owner` stands for, as `scope` sees it.
    fn identity<'s>(&'s self, scope: ScopeId, owner: &'s str) -> Identity<'s> {
        let mut outwards = core::iter::successors(Some(scope), |scope| self.outer(*scope));
        let Some(Binding { item, .. }) = outwards.find_map(|scope| self.member(scope, owner)) else {
            return Identity::Variable(owner);
        };
        let refusal = match item {
            Item::Module(_) | Item::Scope(_) | Item::Value(_) => return Identity::Variable(owner),
            Item::Unknown(refusal) | Item::Refused(refusal) => Some(refusal),
            Item::Pointer(pointer) => pointer.object.as_ref().filter(|_| pointer.offset == 0),
            _ => None,
        };
        match refusal.map(|refusal| &*refusal.0) {
            Some(Reason::UnknownName { path, .. }) if path.contains('.') => Identity::Any,
            Some(Reason::UnknownName { usage: Usage::Function, position, .. }) => Identity::Made(position.start),
            Some(Reason::UnknownName { path, .. }) if !matches!(item, Item::Refused(_)) => Identity::Variable(path),
            _ => Identity::Any,
        }
    }

    /// After an assignment to the member `path`, gives `refusal` to that member under each other name of its owner. If
    /// the owner could be any object, the member gets `refusal` under its own name too.
    pub(in crate::notation::pasted) fn doubt_same_members(&mut self, path: &str, refusal: &Refusal) {
        let identity = self.identity(self.current, split_owner(path).0);
        let (_, last) = path.rsplit_once('.').unwrap_or_default();
        if identity == Identity::Any {
            return self.doubt_members_named(last, refusal);
        }
        let own = self.holder(path).map(|scope| (scope, String::from(path)));
        let is_same = |variable @ (scope, other): &&Variable| {
            Some(*variable) != own.as_ref() && self.identity(*scope, split_owner(other).0) == identity
        };
        let namesakes = self.members.get(last).into_iter().flatten();
        let same = namesakes.clone().filter(is_same).cloned().collect();
        self.steps += namesakes.count();
        self.refuse_all(same, refusal);
    }

    /// Gives `refusal` to the member `last` of every object.
    pub(in crate::notation::pasted) fn doubt_members_named(&mut self, last: &str, refusal: &Refusal) {
        self.refuse_all(self.members.get(last).into_iter().flatten().cloned().collect(), refusal);
    }

    /// Gives `refusal` to each member within the object `path` that `is_at_risk`, under any name of that object.
    /// Returns whether any of those was mutable.
    pub(in crate::notation::pasted) fn doubt_members(
        &mut self,
        path: &str,
        is_at_risk: impl Fn(&Binding) -> bool,
        refusal: &Refusal,
    ) -> bool {
        let (owner, inner) = split_owner(path);
        let identity = self.identity(self.current, owner);
        let is_changed = |(scope, member): &&Variable| {
            let (other_owner, rest) = split_owner(member);
            rest.strip_prefix(inner).is_some_and(|rest| rest.starts_with('.'))
                && self.member(*scope, member).is_some_and(&is_at_risk)
                && self.identity(*scope, other_owner) == identity
        };
        let members = self.members.values().flatten();
        let changed: Vec<_> = members.clone().filter(is_changed).cloned().collect();
        self.steps += members.count() / MEMBERS_IN_A_STEP;
        let has_mutable =
            changed.iter().any(|(scope, member)| self.member(*scope, member).is_some_and(|it| it.is_mutable));
        self.refuse_all(changed, refusal);
        has_mutable
    }

    /// Gives `refusal` to every member of a class of Python, and of the classes in it. The class may have other names.
    pub(in crate::notation::pasted) fn doubt_class(&mut self, class: ScopeId, refusal: &Refusal) {
        let mut classes = Vec::from([class]);
        while let Some(class) = classes.pop() {
            let mut has_list = false;
            for binding in self.all[class.0].bindings.values_mut() {
                self.steps += 1;
                has_list |= binding.is_mutable;
                if let Item::Scope(inner) = core::mem::replace(binding, Item::Refused(refusal.clone()).into()).item {
                    classes.push(inner);
                }
            }
            if has_list {
                self.doubt_lists(refusal);
            }
        }
    }

    /// From now on, refuses the members within `object`, and if `is_included` that member itself.
    pub(in crate::notation::pasted) fn expose_object(&mut self, object: &str, is_included: bool, refusal: &Refusal) {
        for key in self.keys(object) {
            self.exposed.insert(format!("{key}."), refusal.clone());
            if is_included {
                self.exposed.insert(key, refusal.clone());
            }
        }
    }

    /// The refusal of the member `path`, if it or an object round it is exposed.
    pub(in crate::notation::pasted) fn exposure(&self, path: &str) -> Option<Refusal> {
        self.keys(path).iter().find_map(|key| {
            let mut prefixes = key.match_indices('.').map(|(dot, _)| &key[..=dot]).chain([&**key]);
            prefixes.find_map(|prefix| self.exposed.get(prefix)).cloned()
        })
    }

    /// `path` itself, which outlasts an assignment to its owner, and a spelling that every name of that owner shares.
    fn keys(&self, path: &str) -> [String; 2] {
        let (owner, inner) = split_owner(path);
        let shared = match self.identity(self.current, owner) {
            Identity::Variable(name) => format!("{name}{inner}"),
            Identity::Made(position) => format!("{position}{inner}"),
            Identity::Any => path.into(),
        };
        [path.into(), shared]
    }

    /// Gives `refusal` to those of `members` that still exist.
    fn refuse_all(&mut self, members: Vec<Variable>, refusal: &Refusal) {
        for (scope, member) in members {
            self.steps += 1;
            if self.member(scope, &member).is_some() {
                self.change(scope, &member, Item::Refused(refusal.clone()).into());
            }
        }
    }
}
