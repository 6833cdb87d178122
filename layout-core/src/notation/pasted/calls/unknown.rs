//! The message for a name that nothing defines.

use super::{functions, members};
use crate::notation::names::{ELEMENT_TYPES, near};
use crate::notation::pasted::item::{Reason, Refusal, Usage};
use crate::notation::pasted::language::BEYOND_PYTHON;
use crate::notation::pasted::reader::Reader;
use crate::notation::{LocatedError, atoms};

/// An unknown name is compared with at most this many of the text's own names, each of at most this many letters.
const MAX_SUGGESTED: usize = 256;

impl Reader<'_, '_> {
    /// The error that reports `refusal`. A name is suggested only if it is near.
    pub(in crate::notation::pasted) fn explain(&self, refusal: &Refusal) -> LocatedError {
        let (name, position, usage) = match &*refusal.0 {
            Reason::Mistake(located) => return located.clone(),
            Reason::UnknownName { path, position, usage } => (path.as_str(), position, *usage),
        };
        if atoms::is_named_like_one(name) || usage == Usage::Function && name.ends_with("Op") {
            return atoms::unknown_in_text(name, position);
        }
        let types = ELEMENT_TYPES.iter().flat_map(|(_, names)| names.split_whitespace());
        let own = self.scopes.variables().take(MAX_SUGGESTED).filter(|own| own.len() <= MAX_SUGGESTED);
        let members = members::NAMES.split_whitespace().filter(|_| usage == Usage::Function);
        // Short names of variables are near too many of CuTe's.
        let cutes = functions().chain(types).chain(members).filter(|known| usage == Usage::Function || known.len() > 3);
        let known = own
            .chain(cutes.map(|known| -> &str { known }))
            .filter(|known| *known != name && known.contains('.') == name.contains('.'));
        let written = self.text.get(position.clone()).filter(|_| name.contains('.')).unwrap_or(name);
        let help = match (near(name, known), usage) {
            (Some(near), _) => return LocatedError::unknown_name(written, Some(near), position),
            (None, Usage::Variable) => {
                alloc::format!("write its value, or name it first, as in `{written:.40} = ...;`")
            }
            (None, Usage::Function) if self.dialect.is_python() => BEYOND_PYTHON.into(),
            (None, Usage::Function) => "write what it gives, or paste what CuTe prints for that".into(),
        };
        LocatedError::syntax(position, format_args!("unknown name `{written:.40}`\nhelp: {help}"))
    }
}
