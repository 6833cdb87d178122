//! Python's ways to change variables without naming them, such as `exec` and `globals()`.

use core::ops::Range;

use super::cursor::Cursor;
use super::handed::{owner_of, selects_member};
use super::language::beyond_python;
use super::reader::Reader;
use super::tokens::Token;

/// The names through which Python reaches variables without naming them, and the members through which it does.
pub(super) const REFLECTION: &str = "exec eval setattr delattr globals locals vars __import__ __main__";
const REFLECTING_MEMBERS: &str = "__dict__ __setattr__ __globals__ modules f_globals f_locals";

impl<'a> Reader<'_, 'a> {
    /// Python's `exec` and its kin can change any name, at any later time. Notes the name at `at` if it is one of them.
    pub(super) fn notice_reflection(&mut self, tokens: &[Token<'a>], at: usize) {
        let token = &tokens[at];
        let name = token.name().unwrap_or_default();
        let is_builtin = owner_of(tokens, at).is_some_and(|owner| tokens[owner].is_among("builtins __builtins__"));
        let reflects = match selects_member(&tokens[..at]) && !is_builtin {
            true => token.is_among(REFLECTING_MEMBERS),
            false => token.is_among(REFLECTION) && Cursor::new(&tokens[at + 1..]).assignment().is_none(),
        };
        if reflects {
            self.reflect(name, &token.position);
        }
    }

    /// From now on no name of the text has a value, unless `name` is one of them and so not Python's own.
    pub(super) fn reflect(&mut self, name: &str, position: &Range<usize>) {
        if self.dialect.is_python() && self.scopes.get(name).is_none() {
            self.reflection.get_or_insert_with(|| beyond_python(&alloc::format!("`{name}`"), position).into());
        }
    }
}
