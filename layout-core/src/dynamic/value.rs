//! Values of the notation, as users hold them.

use alloc::vec::Vec;
use core::fmt;

use super::datum::Datum;
use crate::evaluation::op::Op;
use crate::{DynLayout, Error, ErrorKind};

/// Anything that the notation can write: an integer, a tuple, a tiler, a swizzle, a layout, a tensor or an atom.
///
/// It comes from text, or from integers, layouts, and tuples or arrays of those. `{}` prints it, and `{:#}` marks
/// its integers as CuTe marks static ones.
///
/// ```
/// use layout_core::Value;
///
/// assert_eq!("(4, (2, 3))".parse::<Value>()?, Value::from((4, (2, 3))));
/// assert_eq!(format!("{:#}", Value::from([4, 8])), "(_4,_8)");
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) Datum);

impl Value {
    /// `_`, which keeps a mode in a slice and skips one in a tiler.
    ///
    /// ```
    /// use layout_core::{DynLayout, Value};
    ///
    /// let row = "(4,6):(6,1)".parse::<DynLayout>()?.slice((2, Value::KEEP))?;
    /// assert_eq!(row.to_string(), "(6):(1)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub const KEEP: Self = Self(Datum::Keep);
    /// The column-major order, `LayoutLeft`.
    pub const LAYOUT_LEFT: Self = Self(Datum::Left);
    /// The row-major order, `LayoutRight`.
    pub const LAYOUT_RIGHT: Self = Self(Datum::Right);

    /// The integer, if this is one.
    ///
    /// ```
    /// assert_eq!(layout_core::eval("cosize(4:2)")?.as_integer(), Some(7));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn as_integer(&self) -> Option<i64> {
        if let Datum::Integer(value) = self.0 { Some(value) } else { None }
    }

    /// The items, if this is a tuple.
    ///
    /// ```
    /// assert_eq!(layout_core::eval("idx2crd(7, (4,6))")?.items(), Some(vec![3.into(), 1.into()]));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn items(&self) -> Option<Vec<Self>> {
        match &self.0 {
            Datum::Tuple(items) => Some(items.iter().cloned().map(Self).collect()),
            Datum::Values(values) => Some(values.iter().map(Self).collect()),
            _ => None,
        }
    }

    /// The first offset or coordinate, and the layout, if this is a tensor.
    ///
    /// ```
    /// let (origin, tile) = layout_core::eval("local_tile((8,24):(1,8), (4,8), (1,2))")?.as_tensor().unwrap();
    /// assert_eq!((origin.as_integer(), tile.to_string().as_str()), (Some(132), "(4,8):(1,8)"));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn as_tensor(&self) -> Option<(Self, DynLayout)> {
        let Datum::Tensor(parts) = &self.0 else { return None };
        Some((Self(parts[0].clone()), DynLayout::new(parts[1].clone())))
    }
}

pub(crate) fn run(op: Op, operands: &[&Datum]) -> Result<Value, Error> {
    Datum::run(op, operands).map(Value).map_err(|failure| failure.error)
}

/// Functions of shapes and coordinates, each with its operation, and an example with its result.
macro_rules! shape_functions {
    ($(#[doc = $doc:literal] $name:ident($($argument:ident),*) = $op:ident; $value:tt . $example:tt == $result:literal;)*) => {$(
        #[doc = $doc]
        ///
        /// ```
        #[doc = concat!("let result = layout_core::Value::from", stringify!($value), ".", stringify!($name), stringify!($example), "?;")]
        #[doc = concat!("assert_eq!(result.to_string(), ", stringify!($result), ");")]
        /// # Ok::<(), layout_core::Error>(())
        /// ```
        pub fn $name(&self, $($argument: impl Into<Value>),*) -> Result<Self, Error> {
            run(Op::$op, &[&self.0, $(&$argument.into().0),*])
        }
    )*};
}

impl Value {
    shape_functions! {
        /// The coordinate of this index in a shape.
        idx2crd(shape) = Idx2crd; (16).((3, (2, 3))) == "(1,(1,2))";
        /// The coordinate that `shape:stride` maps to this offset.
        idx2crd_by(shape, stride) = Idx2crd; (7).((4, 6), (6, 1)) == "(1,1)";
        /// The index of this coordinate in a shape.
        crd2idx(shape) = Crd2idx; ((1, 5)).((3, (2, 3))) == "16";
        /// The offset that `shape:stride` gives this coordinate.
        crd2idx_by(shape, stride) = Crd2idx; ((1, 1)).((4, 6), (6, 1)) == "7";
        /// Divides this shape exactly.
        shape_div(divisor) = ShapeDiv; ((3, 6)).(6) == "(1,3)";
        /// Divides this shape, rounding up.
        ceil_div(divisor) = CeilDiv; ((10, 7)).((4, 2)) == "(3,4)";
        /// 1 if every coordinate of this shape is one of `other`, and 0 otherwise.
        compatible(other) = Compatible; (24).((4, 6)) == "1";
        /// 1 if both nest alike, and 0 otherwise.
        congruent(other) = Congruent; ((4, 6)).((1, (2, 3))) == "0";
        /// 1 if `other` nests at least wherever this does, and 0 otherwise.
        weakly_congruent(other) = WeaklyCongruent; ((4, 6)).((1, (2, 3))) == "1";
    }
}

impl TryFrom<Value> for DynLayout {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        match value.0 {
            datum @ Datum::Layout { .. } => Ok(Self::new(datum)),
            other => Err(Error::new(
                ErrorKind::Operand,
                format_args!("{other} is not a layout\nhelp: write it as shape:stride"),
            )),
        }
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self(Datum::Integer(value))
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Datum::Tuple(items.into_iter().map(|item| item.into().0).collect()))
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

macro_rules! from_tuples {
    ($(($($item:ident: $type:ident),*))*) => {$(
        impl<$($type: Into<Value>),*> From<($($type,)*)> for Value {
            fn from(($($item,)*): ($($type,)*)) -> Self {
                Self::from([$($item.into()),*])
            }
        }
    )*};
}

from_tuples!((a: A) (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D));

/// `Display` and `Debug` both use the notation.
macro_rules! as_notation {
    ($($type:ty: $datum:tt),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.$datum.fmt(f)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{self}")
            }
        }
    )*};
}

as_notation!(Value: 0, DynLayout: datum);
