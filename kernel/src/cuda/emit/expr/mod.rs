//! Typed expressions.
//!
//! They mean what they mean in C, but a conversion that could lose bits needs a [`cast`](Expr::cast). These need none:
//!
//! - an integer literal to a number of any type that holds it;
//! - an integer to one that is at least as wide;
//! - an array to a pointer, and a pointer to a `const` or `void` one.
//!
//! An integer literal is an `s32` if it fits in one, and otherwise an `s64`.

mod operators;
mod print;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use operators::Operator;

use super::Type;
use super::name::{Identifier, Name};

/// An expression of CUDA C++. It is cheap to clone. One that has an effect, such as an assignment, does nothing until it
/// is given to [`Writer::run`](super::Writer::run).
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Expr {
    node: Rc<Node>,
    ty: Type,
    /// Whether it names memory or a variable that may be written.
    is_assignable: bool,
}

#[derive(Debug, PartialEq)]
enum Node {
    Bool(bool),
    Integer(i64),
    /// An integer that is printed in hexadecimal.
    Bits(u64),
    Float(f64),
    Variable(Identifier),
    Not(Expr),
    Binary {
        operator: Operator,
        left: Expr,
        right: Expr,
    },
    Select {
        condition: Expr,
        if_true: Expr,
        if_false: Expr,
    },
    Cast(Expr),
    Dereference(Expr),
    Index {
        array: Expr,
        index: Expr,
    },
    Field {
        owner: Expr,
        field: Identifier,
    },
    /// An array or a struct, from its parts.
    Aggregate(Vec<Expr>),
    Call {
        function: Name,
        arguments: Vec<Expr>,
    },
    /// `place = value`, or with an operator `place += value` and its kin.
    Assignment {
        place: Expr,
        operator: Option<Operator>,
        value: Expr,
    },
}

impl From<bool> for Expr {
    fn from(value: bool) -> Self {
        Self::new(Node::Bool(value), Type::Bool)
    }
}

impl From<i64> for Expr {
    #[track_caller]
    fn from(value: i64) -> Self {
        // C has no negative literals. It negates a positive one, whose type the result keeps.
        let Some(magnitude) = value.checked_abs() else { panic!("C has no literal for {value}") };
        Self::new(Node::Integer(value), if i32::try_from(magnitude).is_ok() { Type::S32 } else { Type::S64 })
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl Expr {
    fn new(node: Node, ty: Type) -> Self {
        Self { node: Rc::new(node), ty, is_assignable: false }
    }

    pub(super) fn assignable_if(self, is_assignable: bool) -> Self {
        Self { is_assignable, ..self }
    }

    pub(super) fn variable(name: Identifier, ty: Type) -> Self {
        Self::new(Node::Variable(name), ty)
    }

    /// The caller has checked the arguments.
    pub(super) fn call(function: Name, arguments: Vec<Self>, returns: Type) -> Self {
        Self::new(Node::Call { function, arguments }, returns)
    }

    /// The value of the type `ty`, `F32` or `F64`, that is nearest to `value`.
    #[track_caller]
    pub fn float(ty: &Type, value: f64) -> Self {
        let rounded = if *ty == Type::F32 { f64::from(value as f32) } else { value };
        assert!(ty.is_float() && rounded.is_finite(), "{value} is not a finite {ty}");
        Self::new(Node::Float(rounded), ty.clone())
    }

    /// A `u64` that is a pattern of bits.
    pub fn bits(value: u64) -> Self {
        Self::new(Node::Bits(value), Type::U64)
    }

    /// A `u32` that is a pattern of bits.
    pub fn word(value: u32) -> Self {
        if value == 0 { 0.into() } else { Self::new(Node::Bits(value.into()), Type::U32) }
    }

    /// The value of a [`Type::Narrow`] that has these bits.
    #[track_caller]
    pub fn narrow_from_bits(ty: &Type, bits: u32) -> Self {
        let fits = matches!(ty, Type::Narrow(element) if bits >> (8 * element.bytes()) == 0);
        assert!(fits, "{bits:#x} are not the bits of a {ty}");
        Self::new(Node::Aggregate(vec![i64::from(bits).into()]), ty.clone())
    }

    /// An array of these elements, or a struct of these fields. C takes an array only as a variable's first value.
    #[track_caller]
    pub fn aggregate(ty: &Type, parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts: Vec<_> = parts.into_iter().collect();
        let part_types = match ty {
            Type::Array { element, length } => vec![&**element; *length as usize],
            Type::Struct(structure) => structure.fields.iter().map(|(_, ty)| ty).collect(),
            _ => panic!("{ty} has no parts"),
        };
        assert!(parts.len() == part_types.len(), "{ty} has {} parts, not {}", part_types.len(), parts.len());
        for (part, part_type) in parts.iter_mut().zip(part_types) {
            part.check_converts_to(part_type);
            // Within braces, C++ changes the sign of an integer only by a cast.
            if part.ty.is_integer() {
                *part = part.clone().cast_unless_literal(part_type);
            }
        }
        Self::new(Node::Aggregate(parts), ty.clone())
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Its value, if it is an integer literal.
    pub fn as_integer(&self) -> Option<i64> {
        if let Node::Integer(value) = *self.node { Some(value) } else { None }
    }

    pub(super) fn as_bool(&self) -> Option<bool> {
        if let Node::Bool(value) = *self.node { Some(value) } else { None }
    }

    /// Whether it is a literal, or a variable or field that cannot change. A name of its own would add nothing to it.
    pub(super) fn is_simple(&self) -> bool {
        match &*self.node {
            Node::Integer(_) => true,
            Node::Variable(_) => !self.is_assignable,
            Node::Field { owner, .. } => owner.is_simple(),
            _ => false,
        }
    }

    /// For a pointer or an array, the type of its elements and whether they may be written.
    fn elements(&self) -> Option<(&Type, bool)> {
        match &self.ty {
            Type::Pointer { target, writable } => Some((target, *writable)),
            Type::Array { element, .. } => Some((element, self.is_assignable)),
            _ => None,
        }
    }

    /// [`elements`](Self::elements), for what must be an array or a pointer that is not `void`.
    #[track_caller]
    pub(super) fn target(&self) -> (&Type, bool) {
        match self.elements() {
            Some((Type::Void, _)) | None => panic!("`{self}` is {}, which has no elements", self.ty),
            Some(elements) => elements,
        }
    }

    /// Whether it converts without a cast. The module's comment lists the cases.
    fn converts_to(&self, ty: &Type) -> bool {
        match (self.as_integer(), &self.ty, ty) {
            (Some(value), _, &Type::Integer { signed, bits }) => {
                let end = 1i128 << (bits - u32::from(signed));
                (if signed { -end } else { 0 }..end).contains(&i128::from(value))
            }
            (Some(value), _, Type::F32) => value as f32 as i128 == i128::from(value),
            (Some(value), _, Type::F64) => value as f64 as i128 == i128::from(value),
            (_, Type::Integer { bits: from, .. }, Type::Integer { bits: to, .. }) => from <= to,
            (_, _, Type::Pointer { target, writable }) => self.elements().is_some_and(|(element, is_writable)| {
                (*element == **target || **target == Type::Void) && (is_writable || !writable)
            }),
            _ => self.ty == *ty,
        }
    }

    #[track_caller]
    pub(super) fn check_converts_to(&self, ty: &Type) {
        assert!(self.converts_to(ty), "`{self}` is {}, where {ty} is needed", self.ty);
    }

    /// For what is passed by a reference that may write. Such a reference converts nothing.
    #[track_caller]
    pub(super) fn check_binds_to(&self, ty: &Type) {
        self.check_assignable();
        assert!(self.ty == *ty, "`{self}` is {}, where a reference to {ty} is needed", self.ty);
    }

    #[track_caller]
    pub(super) fn check_assignable(&self) {
        assert!(self.is_assignable, "`{self}` cannot be written");
    }

    /// Converts a `bool` or a number to a number, or a pointer to another pointer.
    #[track_caller]
    pub fn cast(&self, ty: &Type) -> Self {
        if self.ty == *ty {
            return self.clone();
        }
        let is_allowed = match ty {
            Type::Pointer { writable, .. } => self.elements().is_some_and(|(_, is_writable)| is_writable || !writable),
            _ => ty.is_number() && (self.ty.is_number() || self.ty == Type::Bool),
        };
        assert!(is_allowed, "`{self}` is {}, which cannot be cast to {ty}", self.ty);
        Self::new(Node::Cast(self.clone()), ty.clone())
    }

    /// An integer literal stays one, so that what is built on it folds, unless it must make that arithmetic 64 bits wide.
    fn cast_unless_literal(self, ty: &Type) -> Self {
        if self.as_integer().is_some() && ty.is_integer() && !ty.is_wide_integer() { self } else { self.cast(ty) }
    }

    /// `*self`.
    #[track_caller]
    pub fn dereference(&self) -> Self {
        let (element, is_writable) = self.target();
        Self::new(Node::Dereference(self.clone()), element.clone()).assignable_if(is_writable)
    }

    /// `self[index]`.
    #[track_caller]
    pub fn at(&self, index: impl Into<Self>) -> Self {
        let index = index.into();
        let (element, is_writable) = self.target();
        assert!(index.ty.is_integer(), "the index `{index}` is {}", index.ty);
        if let (Type::Array { length, .. }, Some(index)) = (&self.ty, index.as_integer()) {
            assert!((0..*length).contains(&index), "`{self}` has {length} elements, so none at {index}");
        }
        Self::new(Node::Index { array: self.clone(), index }, element.clone()).assignable_if(is_writable)
    }

    /// `self.name`.
    #[track_caller]
    pub fn field(&self, name: &str) -> Self {
        let fields = if let Type::Struct(structure) = &self.ty { structure.fields.as_slice() } else { &[] };
        let Some((field, ty)) = fields.iter().find(|(field, _)| field.as_str() == name) else {
            panic!("`{self}` is {}, which has no field `{name}`", self.ty)
        };
        Self::new(Node::Field { owner: self.clone(), field: field.clone() }, ty.clone())
            .assignable_if(self.is_assignable)
    }
}
