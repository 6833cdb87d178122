//! `Value`, which holds anything that the notation can write, and the running of rules on values.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::datum::Datum;
use crate::evaluation::op::Op;
use crate::term::Kind;
use crate::{DynLayout, Error, ErrorKind};

/// Anything that the notation can write: an integer, a tuple, a tiler, a swizzle, a layout, a tensor or an atom.
///
/// It comes from text, or from integers, layouts, and tuples, arrays or vectors of those. `{}` prints it, and `{:#}` marks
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

/// What a [`Value`] is. See [`Value::kind`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueKind {
    /// An integer, which [`Value::as_integer`] gives.
    Integer,
    /// A shape, a stride, a coordinate or a tiler, whose parts [`Value::items`] gives.
    Tuple,
    /// [`Value::KEEP`].
    Keep,
    /// [`Value::LAYOUT_LEFT`] or [`Value::LAYOUT_RIGHT`].
    Order,
    /// A stride along one part of a coordinate, as [`Value::basis`] makes it.
    Basis,
    /// A [`DynSwizzle`](crate::DynSwizzle).
    Swizzle,
    /// A [`DynLayout`].
    Layout,
    /// A [`DynTensor`](crate::DynTensor).
    Tensor,
    /// A [`DynMmaAtom`](crate::DynMmaAtom).
    MmaAtom,
    /// A [`DynTiledMma`](crate::DynTiledMma).
    TiledMma,
    /// A [`DynCopyAtom`](crate::DynCopyAtom).
    CopyAtom,
    /// A [`DynTiledCopy`](crate::DynTiledCopy).
    TiledCopy,
}

/// The parts of a tiled MMA or copy that no rule returns.
pub(super) struct TilingParts {
    pub(super) atom: Value,
    /// A tuple with an extent or a layout for each mode of the tile.
    pub(super) tiler: Value,
}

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

    /// The stride `step@axis`, which adds `step` to the part `axis` of a coordinate.
    ///
    /// ```
    /// use layout_core::{DynLayout, Value};
    ///
    /// let transposing = DynLayout::with_stride((4, 6), (Value::basis(1, 1), Value::basis(1, 0)))?;
    /// assert_eq!(transposing.apply((3, 5))?, (5, 3).into());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn basis(step: i64, axis: usize) -> Self {
        Self(Datum::Basis(Box::new(Datum::Integer(step)), super::count(axis)))
    }

    /// What this is. `try_into` then gives a layout, a swizzle, a tensor, an atom or a tiling its own type.
    ///
    /// ```
    /// use layout_core::{DynTensor, ValueKind};
    ///
    /// let value = layout_core::eval("local_tile((8,24):(1,8), (4,8), (1,2))")?;
    /// assert_eq!(value.kind(), ValueKind::Tensor);
    /// assert_eq!(DynTensor::try_from(value)?.at(0)?, 132);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn kind(&self) -> ValueKind {
        match self.0 {
            Datum::Integer(_) | Datum::RunTime(_) | Datum::Unknown => ValueKind::Integer,
            Datum::Tuple(_) | Datum::Values(_) => ValueKind::Tuple,
            Datum::Keep => ValueKind::Keep,
            Datum::Left | Datum::Right => ValueKind::Order,
            Datum::Basis(..) => ValueKind::Basis,
            Datum::Swizzle(_) => ValueKind::Swizzle,
            Datum::Layout { .. } => ValueKind::Layout,
            Datum::Tensor(_) => ValueKind::Tensor,
            Datum::Atom(Kind::MmaAtom, _) => ValueKind::MmaAtom,
            Datum::Atom(Kind::TiledMma, _) => ValueKind::TiledMma,
            Datum::Atom(Kind::CopyAtom, _) => ValueKind::CopyAtom,
            Datum::Atom(..) => ValueKind::TiledCopy,
            // Only a layout holds modes, and it gives each one out as a layout. A bare one is a pair of integers.
            Datum::Mode(_) => ValueKind::Tuple,
        }
    }

    /// This value, if it is of `kind`. Otherwise the refusal says that it is not `noun`.
    pub(super) fn require(self, kind: ValueKind, noun: &str, help: &str) -> Result<Self, Error> {
        if self.kind() == kind {
            return Ok(self);
        }
        Err(Error::new(ErrorKind::Operand, format_args!("{self} is not {noun}\nhelp: {help}")))
    }

    /// The integer, if this is one.
    ///
    /// ```
    /// assert_eq!(layout_core::eval("cosize(4:2)")?.as_integer(), Some(7));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn as_integer(&self) -> Option<i64> {
        if let Datum::Integer(value) = self.0 { Some(value) } else { None }
    }

    /// The step and the axis, if this is a basis. The step is an integer, or another basis for a nested coordinate.
    ///
    /// ```
    /// use layout_core::Value;
    ///
    /// assert_eq!(Value::basis(4, 1).as_basis(), Some((4.into(), 1)));
    /// ```
    pub fn as_basis(&self) -> Option<(Self, usize)> {
        let Datum::Basis(step, axis) = &self.0 else { return None };
        Some((Self((**step).clone()), usize::try_from(*axis).ok()?))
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
        let [origin, layout] = &**parts;
        Some((Self(origin.clone()), DynLayout::new(layout.clone())))
    }

    /// The layout, if this is one.
    ///
    /// ```
    /// assert_eq!(layout_core::eval("coalesce((2,3):(1,2))")?.as_layout().map(|layout| layout.rank()), Some(1));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn as_layout(&self) -> Option<DynLayout> {
        (self.kind() == ValueKind::Layout).then(|| DynLayout::new(self.0.clone()))
    }

    /// The integers of a flat shape.
    pub(super) fn extents(&self) -> Vec<i64> {
        self.items().unwrap_or_default().iter().filter_map(Self::as_integer).collect()
    }

    pub(super) fn tiling_parts(&self) -> TilingParts {
        if let Datum::Atom(_, parts) = &self.0
            && let Datum::Tuple(parts) = &**parts
            && let [atom, _, tiler] = &parts[..]
        {
            return TilingParts { atom: Self(atom.clone()), tiler: Self(tiler.clone()) };
        }
        unreachable!("a tiling is an atom, a layout and a tiler")
    }
}

/// Runs the rule of `op`, with all its checks.
pub(crate) fn run(op: Op, operands: &[&Datum]) -> Result<Value, Error> {
    Datum::run(op, operands).map(Value).map_err(|refused| refused.error)
}

/// [`run`] for operands that are values, and a result of the type that the caller expects.
pub(crate) fn apply<T: FromValue>(op: Op, operands: &[&Value]) -> Result<T, Error> {
    T::from_value(run(op, &operands.iter().map(|operand| &operand.0).collect::<Vec<_>>())?)
}

/// `Value` itself, or a type for one kind of value.
pub(crate) trait FromValue: Sized {
    fn from_value(value: Value) -> Result<Self, Error>;
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self, Error> {
        Ok(value)
    }
}

impl<T: TryFrom<Value, Error = Error>> FromValue for T {
    fn from_value(value: Value) -> Result<Self, Error> {
        value.try_into()
    }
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
        /// The size of each top-level mode of this shape or layout.
        product_each() = ProductEach; (((2, 3), 5)).() == "(6,5)";
        /// 1 if every coordinate of this shape is one of `other`, and 0 otherwise.
        compatible(other) = Compatible; (24).((4, 6)) == "1";
        /// 1 if both nest alike, and 0 otherwise.
        congruent(other) = Congruent; ((4, 6)).((1, (2, 3))) == "0";
        /// 1 if `other` nests at least wherever this does, and 0 otherwise.
        weakly_congruent(other) = WeaklyCongruent; ((4, 6)).((1, (2, 3))) == "1";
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

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

/// The empty tuple, which also stands for an optional operand that is left out.
impl From<()> for Value {
    fn from((): ()) -> Self {
        Self(Datum::ABSENT)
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

print_as_notation!(Value, 0);
