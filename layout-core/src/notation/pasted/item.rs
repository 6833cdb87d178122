//! What a pasted expression can stand for.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::string::String;
use core::ops::Range;

use super::pointer::Pointer;
use super::scopes::ScopeId;
use super::{integer, template};
use crate::notation::{Expr, LocatedError};

pub(super) type Read<T> = Result<T, Refusal>;

/// Why something has no value. Most are never reported, so they are cheap to make and to copy.
#[derive(Clone)]
pub(super) struct Refusal(pub(super) Rc<Reason>);

pub(super) enum Reason {
    Mistake(LocatedError),
    /// A name that neither the text nor CuTe defines. The search for a near one waits until it is reported.
    UnknownName {
        path: String,
        position: Range<usize>,
        usage: Usage,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    /// It stands alone, so a line before it could give its value.
    Variable,
    /// It has operands, or is a member of one of CuTe's namespaces or values.
    Function,
}

impl Refusal {
    pub(super) fn unknown(path: impl Into<String>, position: &Range<usize>, usage: Usage) -> Self {
        Self(Rc::new(Reason::UnknownName { path: path.into(), position: position.clone(), usage }))
    }

    /// The name, if this refuses one that nothing defines.
    pub(super) fn unknown_name(&self) -> Option<&str> {
        if let Reason::UnknownName { path, .. } = &*self.0 { Some(path) } else { None }
    }
}

impl From<LocatedError> for Refusal {
    fn from(located: LocatedError) -> Self {
        Self(Rc::new(Reason::Mistake(located)))
    }
}

/// The `Refusal` of the text at a position, with a formatted message.
macro_rules! refusal {
    ($position:expr, $($message:tt)*) => {
        $crate::notation::pasted::item::Refusal::from($crate::notation::LocatedError::syntax($position, format_args!($($message)*)))
    };
}

/// The same as an `Err`.
macro_rules! refuse {
    ($($all:tt)*) => { Err($crate::notation::pasted::item::refusal!($($all)*)) };
}

pub(super) use {refusal, refuse};

/// The type of an element or of an integer.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Element<'a> {
    /// `None` if only the width is known.
    pub(super) name: Option<&'a str>,
    pub(super) bits: u32,
}

#[derive(Clone)]
pub(super) enum Item<'a> {
    /// What the notation can write.
    Value(Expr<'a>),
    Element(Element<'a>),
    Pointer(Box<Pointer>),
    /// The type `T*`, with the width of `T`.
    PointerType(Option<u32>),
    /// One of CuTe's namespaces or enumerations.
    Module(&'a str),
    /// A member of such an enumeration.
    Choice(&'a str),
    /// A copy instruction of Python, whose atom depends on the operands of `make_copy_atom`.
    AnyWidthCopy,
    /// A namespace, struct or class of the text's own.
    Scope(ScopeId),
    /// A function or a template of the text's own, by its index among the definitions.
    Definition(usize),
    /// A string, or a call that is made for its effect.
    Nothing,
    /// A variable that the text does not define. It can serve as some pointer, or as any thread.
    Unknown(Refusal),
    Refused(Refusal),
}

impl Item<'_> {
    /// The name of the variable that this is, if the text does not define it.
    pub(super) fn unknown_name(&self) -> Option<&str> {
        if let Item::Unknown(refusal) = self { refusal.unknown_name() } else { None }
    }
}

impl<'a> From<Read<Item<'a>>> for Item<'a> {
    fn from(result: Read<Item<'a>>) -> Self {
        result.unwrap_or_else(Item::Refused)
    }
}

/// An item, and the text that it stands for.
#[derive(Clone)]
pub(super) struct Operand<'a> {
    pub(super) item: Item<'a>,
    pub(super) position: Range<usize>,
}

impl<'a> Operand<'a> {
    pub(super) fn of(expr: Expr<'a>) -> Self {
        Self { position: expr.position.clone(), item: Item::Value(expr) }
    }

    /// The operand in the plain notation.
    pub(super) fn expr(&self) -> Read<Expr<'a>> {
        match &self.item {
            Item::Value(expr) => Ok(expr.clone()),
            Item::Element(Element { name: Some(name), bits }) if crate::element_bits(name) == Some(*bits) => {
                Ok(template(name, [], &self.position))
            }
            Item::Element(Element { bits, .. }) => Ok(integer((*bits).into(), &self.position)),
            _ => Err(self.is_not("a number, a tuple or a layout")),
        }
    }

    pub(super) fn element(&self) -> Read<Element<'a>> {
        if let Item::Element(element) = self.item {
            Ok(element)
        } else {
            Err(self.is_not("a type, such as half_t or float"))
        }
    }

    /// The refusal of this operand where `wanted` should stand.
    pub(super) fn is_not(&self, wanted: &str) -> Refusal {
        match &self.item {
            Item::Unknown(refusal) | Item::Refused(refusal) => refusal.clone(),
            Item::Pointer(pointer) => pointer.unknown.clone().unwrap_or_else(|| {
                refusal!(
                    &self.position,
                    "a pointer alone has no value\nhelp: write pointer o layout, or make_tensor(pointer, layout)"
                )
            }),
            Item::Definition(_) => {
                refusal!(&self.position, "a function or a template is no value\nhelp: write what it gives")
            }
            _ => refusal!(&self.position, "expected {wanted}"),
        }
    }
}
