//! The names of variables, fields, functions and structs.

use std::fmt;
use std::rc::Rc;

use super::Type;

/// The keywords of C++17.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t \
    class compl const const_cast constexpr continue decltype default delete do double dynamic_cast else enum explicit \
    export extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr \
    operator or or_eq private protected public register reinterpret_cast return short signed sizeof static \
    static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename union \
    unsigned using virtual void volatile wchar_t while xor xor_eq";

pub(super) fn is_identifier(text: &str) -> bool {
    let starts_well = text.starts_with(|first: char| !first.is_ascii_digit());
    let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword == text);
    starts_well && is_word && !is_keyword
}

/// ASCII letters, digits and underscores that start with no digit and spell no keyword.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Identifier(Rc<str>);

impl Identifier {
    #[track_caller]
    pub(super) fn new(text: &str) -> Self {
        assert!(is_identifier(text), "{text:?} is not an identifier");
        Self(text.into())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TemplateArgument {
    Integer(i64),
    Type(Type),
}

impl fmt::Display for TemplateArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Type(ty) => ty.fmt(f),
        }
    }
}

/// The name of a function or a struct, with its template's arguments if it has any: `Vector<u32, 4>`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Name {
    identifier: Identifier,
    arguments: Vec<TemplateArgument>,
}

impl Name {
    #[track_caller]
    pub(super) fn new(identifier: &str) -> Self {
        Self { identifier: Identifier::new(identifier), arguments: Vec::new() }
    }

    pub(super) fn with_integer(mut self, integer: i64) -> Self {
        self.arguments.push(TemplateArgument::Integer(integer));
        self
    }

    pub(super) fn with_type(mut self, ty: &Type) -> Self {
        self.arguments.push(TemplateArgument::Type(ty.clone()));
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.arguments.as_slice() {
            [] => self.identifier.fmt(f),
            arguments => write!(f, "{}<{}>", self.identifier, comma_separated(arguments)),
        }
    }
}

pub(super) fn comma_separated(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
