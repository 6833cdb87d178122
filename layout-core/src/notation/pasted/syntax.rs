//! The tree of a pasted expression, before any name in it has a meaning.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::Storage;

pub(super) struct Syntax<'a> {
    pub(super) node: Node<'a>,
    pub(super) position: Range<usize>,
    /// How many levels the tree has.
    pub(super) height: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Brackets {
    /// Round brackets round one item, with no comma.
    Grouping,
    Round,
    Square,
    Angle,
    Braces,
}

pub(super) enum Node<'a> {
    Integer(i64),
    /// A number whose suffix gives it this type, as in `4u`.
    Suffixed(i64, &'static str),
    /// `_4`.
    Static(i64),
    /// `?`.
    Unknown,
    /// `_`.
    Keep,
    /// A string. For Python's f-string, the expression of its last field.
    Text(Option<Box<Syntax<'a>>>),
    Name(&'a str),
    /// `owner.name`, `owner->name` or `owner::name`.
    Member {
        owner: Box<Syntax<'a>>,
        name: &'a str,
        name_position: Range<usize>,
    },
    /// Items in brackets.
    List(Brackets, Vec<Syntax<'a>>),
    /// A subject and the items in brackets after it: a template's, a call's, an index's or a constructor's.
    Applied(Box<Syntax<'a>>, Brackets, Vec<Syntax<'a>>),
    /// `name=value` among Python's arguments.
    Keyword(&'a str, Box<Syntax<'a>>),
    /// Python's `start:end` in square brackets.
    Span(Option<Box<Syntax<'a>>>, Option<Box<Syntax<'a>>>),
    /// `step@axis`.
    Basis(Box<Syntax<'a>>, i64),
    /// `shape:stride`.
    Layout(Box<[Syntax<'a>; 2]>),
    /// Expressions joined by `o`.
    Chain(Vec<Syntax<'a>>),
    Unary(&'static str, Box<Syntax<'a>>),
    Binary(&'static str, Box<[Syntax<'a>; 2]>),
    /// A condition, and the values if it holds and if it does not.
    Conditional(Box<[Syntax<'a>; 3]>),
    /// The type `T*`.
    PointerTo(Box<Syntax<'a>>),
    /// A pointer as a program printed it, with its swizzle.
    Pointer(Storage, Option<Box<Syntax<'a>>>),
    /// What a program printed for an atom or a tiling: its fields, and the width of its elements.
    Dump(Vec<(&'static str, Syntax<'a>)>, Option<u32>),
}

impl<'a> Syntax<'a> {
    pub(super) fn new(node: Node<'a>, position: Range<usize>) -> Self {
        let tallest = |parts: &[Self]| parts.iter().map(|part| part.height).max().unwrap_or(0);
        let height_of = |part: &Option<Box<Self>>| part.as_ref().map_or(0, |part| part.height);
        let below = match &node {
            Node::Integer(_) | Node::Suffixed(..) | Node::Static(_) | Node::Unknown | Node::Keep | Node::Name(_) => 0,
            Node::Member { owner: part, .. } | Node::Keyword(_, part) | Node::Basis(part, _) => part.height,
            Node::Unary(_, part) | Node::PointerTo(part) => part.height,
            Node::Text(part) | Node::Pointer(_, part) => height_of(part),
            Node::Span(start, end) => height_of(start).max(height_of(end)),
            Node::List(_, parts) | Node::Chain(parts) => tallest(parts),
            Node::Applied(subject, _, parts) => subject.height.max(tallest(parts)),
            Node::Layout(parts) | Node::Binary(_, parts) => tallest(&**parts),
            Node::Conditional(parts) => tallest(&**parts),
            Node::Dump(fields, _) => fields.iter().map(|(_, value)| value.height).max().unwrap_or(0),
        };
        Self { node, position, height: below + 1 }
    }

    /// For a name or a member of one, such as `self.tile` or `Traits::kRows`, its names joined by dots.
    pub(super) fn path(&self) -> Option<String> {
        match &self.node {
            Node::Name(name) => Some((*name).into()),
            Node::Member { owner, name, .. } => Some(owner.path()? + "." + name),
            _ => None,
        }
    }

    /// The last name of a name or of a member.
    pub(super) fn name(&self) -> Option<&'a str> {
        if let Node::Name(name) | Node::Member { name, .. } = self.node { Some(name) } else { None }
    }
}
