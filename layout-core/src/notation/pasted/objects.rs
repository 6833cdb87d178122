//! Objects that the text does not define, whose members it gives values, as in `cfg.n = 4`. Also Python's classes.
//!
//! A member keeps its value only while every way to change it can be seen. Once the object or a part of it gets a name
//! that is not followed, such as a pointer, it is *exposed*, and no assignment gives its members a value again.

use core::ops::Range;

use super::aliases::Reach;
use super::cursor::Cursor;
use super::handed::{Handing, selects_member};
use super::item::{Item, Refusal, refusal};
use super::reader::Reader;
use super::scopes::Binding;
use super::skipped::{Timing, path};
use super::tokens::Token;
use crate::notation::names::is_among;
use crate::notation::{Expr, Form};

/// CUDA's objects whose members no code can change.
const BUILT_INS: &str = "threadIdx blockIdx blockDim gridDim";

fn member_change(owner: &str, position: &Range<usize>) -> Refusal {
    refusal!(position, "a change to a member of `{owner:.40}` is not followed\nhelp: give the value a name of its own")
}

impl<'a> Reader<'_, 'a> {
    /// Assigns to the member `path`.
    pub(super) fn set_member(&mut self, path: &str, binding: Binding<'a>, position: &Range<usize>) {
        let (owner, _) = path.split_once('.').unwrap_or_default();
        let refusal = member_change(owner, position);
        // An object that is stored here may have other names.
        if !matches!(binding.item, Item::Value(_)) {
            self.scopes.expose_object(path, false, &refusal);
        }
        self.scopes.assign(path, binding);
        if let Some(exposure) = self.scopes.exposure(path) {
            self.scopes.doubt_members_named(path.rsplit('.').next().unwrap_or_default(), &exposure);
        }
        match self.scopes.get(owner).map(|binding| binding.item.clone()) {
            Some(Item::Scope(class)) if self.dialect.is_python() => self.scopes.doubt_class(class, &refusal),
            Some(Item::Scope(_) | Item::Value(_)) => self.scopes.assign(owner, Item::Refused(refusal.clone())),
            _ => {}
        }
        self.scopes.doubt_same_members(path, &refusal);
    }

    /// After a call of `receiver` or of one of its methods.
    pub(super) fn doubt_receiver(&mut self, receiver: &str, timing: Timing, position: &Range<usize>) {
        // A list has few methods that do not change it.
        if self.dialect.is_python() && timing != Timing::Ahead && self.is_list(receiver, false) {
            self.doubt_list(position);
        }
        let handing = Handing { callee: Some(receiver), reach: Reach::Members, ..Handing::default() };
        self.doubt_object(receiver, handing, timing, position);
    }

    /// Takes away the values of the members that this `handing` of `object` could change.
    pub(super) fn doubt_object(&mut self, object: &str, handing: Handing, timing: Timing, position: &Range<usize>) {
        let is_python = self.dialect.is_python();
        let item = self.scopes.find(object).map(|binding| binding.item.clone());
        // Python gives an object another name wherever it stands whole, outside a call.
        let is_named = is_python && handing.callee.is_none();
        // A function of the text sees the members of a whole object under its parameter's name, but not those of a part.
        let is_part_for_own_function =
            is_python && object.contains('.') && handing.callee.is_some_and(|name| self.is_own_function(name));
        let is_changed = handing.reach > Reach::Nothing || is_part_for_own_function;
        if !(is_changed || is_named || handing.is_addressed) || !self.has_changeable_members(object) {
            return;
        }
        let refusal = refusal!(
            position,
            "`{object:.40}` may be changed by code that is not followed\nhelp: leave out this line, or give the member's value a name of its own"
        );
        match item {
            Some(Item::Scope(class)) if is_python => self.scopes.doubt_class(class, &refusal),
            Some(Item::Value(_)) if is_python || !handing.is_addressed => {}
            _ if is_named || handing.is_addressed || timing == Timing::Later => self.expose_object(object, &refusal),
            _ => self.doubt_members(object, handing.reach == Reach::Everything, &refusal),
        }
    }

    /// Whether code that gets `object` could change members of it that the text gives values.
    pub(super) fn has_changeable_members(&self, object: &str) -> bool {
        let owner = object.split('.').next().unwrap_or_default();
        match self.scopes.get(owner) {
            None => !is_among(owner, BUILT_INS),
            Some(Binding { item: Item::Pointer(_), .. }) => true,
            Some(Binding { item: Item::Scope(_), .. }) => self.dialect.is_python(),
            Some(Binding { item, is_constant, .. }) => {
                !is_constant && matches!(item, Item::Unknown(_) | Item::Refused(_))
            }
        }
    }

    /// Gives `refusal` to the members within `object` that can change. Those are all of them if `is_replaced`.
    pub(super) fn doubt_members(&mut self, object: &str, is_replaced: bool, refusal: &Refusal) {
        let is_pure_cpp = self.dialect.is_pure_cpp();
        let is_tensor = |part: &Expr| matches!(part.form, Form::Stored(..));
        let is_at_risk = |member: &Binding| match &member.item {
            Item::Value(value) if is_pure_cpp && !is_replaced => member.is_mutable || value.find(&is_tensor).is_some(),
            _ => true,
        };
        let had_list = self.scopes.doubt_members(object, is_at_risk, refusal) && self.dialect.is_python();
        if had_list {
            self.scopes.doubt_lists(refusal);
        }
    }

    fn expose_object(&mut self, object: &str, refusal: &Refusal) {
        self.doubt_members(object, false, refusal);
        // Python hands on a member's value, and C++ the member itself.
        self.scopes.expose_object(object, !self.dialect.is_python(), refusal);
    }

    /// Exposes each object that a mutable reference with this `initialiser` could name.
    pub(super) fn expose_objects_in(&mut self, initialiser: &[Token<'a>]) {
        for (at, token) in initialiser.iter().enumerate().filter(|(at, _)| !selects_member(&initialiser[..*at])) {
            let mut after = Cursor::new(&initialiser[at..]);
            let Some(written) = path(&mut after) else { continue };
            // A method may return any member of its object.
            let object =
                if after.at("(") { written.rsplit_once('.').map(|(receiver, _)| receiver) } else { Some(&*written) };
            if let Some(object) = object {
                self.expose_referent(object, &token.position);
            }
        }
    }

    /// Exposes the `object` that a mutable reference names, unless it has a value, which is joined to the reference.
    pub(super) fn expose_referent(&mut self, object: &str, position: &Range<usize>) {
        if self.has_changeable_members(object) && !self.can_change(object) {
            let refusal = refusal!(
                position,
                "a change to `{object:.40}` through a reference is not followed\nhelp: use the object itself in place of the reference"
            );
            self.expose_object(object, &refusal);
        }
    }
}
