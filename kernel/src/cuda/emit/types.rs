//! The types of expressions. The scalars are spelled as `headers/types.cuh` defines them.

use std::fmt;
use std::rc::Rc;

use super::name::{Identifier, Name};
use crate::Dtype;
use crate::cuda::element::ptx_name;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// The type of an assignment, and of a call that returns nothing.
    Void,
    Bool,
    Integer {
        signed: bool,
        bits: u32,
    },
    F32,
    F64,
    /// A floating-point type that is only stored. It is converted to `F32` for arithmetic.
    Narrow(Dtype),
    Pointer {
        target: Rc<Type>,
        writable: bool,
    },
    Array {
        element: Rc<Type>,
        length: i64,
    },
    Struct(Rc<Struct>),
}

#[derive(Debug, PartialEq)]
pub struct Struct {
    name: Name,
    pub(super) fields: Vec<(Identifier, Type)>,
}

impl Type {
    pub const U16: Self = Self::unsigned(16);
    pub const U32: Self = Self::unsigned(32);
    pub const U64: Self = Self::unsigned(64);
    pub const S32: Self = Self::Integer { signed: true, bits: 32 };
    pub const S64: Self = Self::Integer { signed: true, bits: 64 };

    pub const fn unsigned(bits: u32) -> Self {
        assert!(matches!(bits, 8 | 16 | 32 | 64), "an integer has 8, 16, 32 or 64 bits");
        Self::Integer { signed: false, bits }
    }

    /// `T*`.
    pub fn pointer(&self) -> Self {
        Self::Pointer { target: Rc::new(self.clone()), writable: true }
    }

    /// `const T*`.
    pub fn const_pointer(&self) -> Self {
        Self::Pointer { target: Rc::new(self.clone()), writable: false }
    }

    /// `T[length]`. Applied twice, the second length is that of the first index.
    #[track_caller]
    pub fn array(&self, length: i64) -> Self {
        assert!(length > 0, "an array cannot have {length} elements");
        Self::Array { element: Rc::new(self.clone()), length }
    }

    #[track_caller]
    pub(super) fn structure<'a>(name: Name, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields = fields.into_iter().map(|(field, ty)| (Identifier::new(field), ty)).collect();
        Self::Struct(Rc::new(Struct { name, fields }))
    }

    pub(super) fn is_integer(&self) -> bool {
        matches!(self, Self::Integer { .. })
    }

    pub(super) fn is_wide_integer(&self) -> bool {
        matches!(self, Self::Integer { bits: 64, .. })
    }

    pub(super) fn is_float(&self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(super) fn is_number(&self) -> bool {
        self.is_integer() || self.is_float()
    }

    /// The declaration of `name` with this type. C builds it outwards from the name: `*` goes before, and `[length]` after.
    pub(super) fn declaration(&self, name: impl fmt::Display, is_constant: bool) -> String {
        let name = name.to_string();
        let qualifier = if is_constant { "const " } else { "" };
        let is_indirect = name.starts_with(['*', '&']);
        match self {
            Self::Array { element, length } if is_indirect => {
                element.declaration(format!("({name})[{length}]"), is_constant)
            }
            Self::Array { element, length } => element.declaration(format!("{name}[{length}]"), is_constant),
            Self::Pointer { target, writable } => target.declaration(format!("* {qualifier}{name}"), !writable),
            _ if is_indirect => format!("{qualifier}{self}{name}"),
            _ => format!("{qualifier}{self} {name}"),
        }
    }
}

impl From<Dtype> for Type {
    fn from(element: Dtype) -> Self {
        match element {
            Dtype::F32 | Dtype::Tf32 => Self::F32,
            Dtype::F64 => Self::F64,
            Dtype::I8 => Self::Integer { signed: true, bits: 8 },
            Dtype::U8 => Self::unsigned(8),
            Dtype::I32 => Self::S32,
            Dtype::Bf16 | Dtype::F16 | Dtype::E4m3 => Self::Narrow(element),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Bool => f.write_str("bool"),
            Self::Integer { signed: true, bits } => write!(f, "s{bits}"),
            Self::Integer { signed: false, bits } => write!(f, "u{bits}"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
            Self::Narrow(element) => f.write_str(ptx_name(*element)),
            Self::Pointer { .. } | Self::Array { .. } => f.write_str(self.declaration("", false).trim_end()),
            Self::Struct(structure) => structure.name.fmt(f),
        }
    }
}
