//! Tensors of offsets or of coordinates, held as values.

use core::ops::Range;

use super::count;
use super::value::apply;
use crate::evaluation::op::Op;
use crate::{DynLayout, Error, ErrorKind, Value, ValueKind};

/// A layout and its origin: an offset or a coordinate that is added to each element. It owns no memory.
///
/// It is the run-time form of `layout_types::CoordTensor`, and each operation's law is stated on the method of the
/// same name in `layout_types::Tensor`. As in CuTe, a tile may overhang the tensor's edge.
///
/// ```
/// use layout_core::{DynLayout, DynTensor};
///
/// let matrix = DynTensor::make_tensor(&DynLayout::with_stride((8, 24), (1, 8))?)?;
/// let tile = matrix.local_tile((4, 8), (1, 2))?;
/// assert_eq!(tile.to_string(), "132 o (4,8):(1,8)");
/// assert_eq!(tile.at((1, 1))?, 141);
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DynTensor {
    /// The origin and the layout together, as the rules take them.
    value: Value,
    origin: Value,
    layout: DynLayout,
}

/// Methods that return a tensor. Each row has the operation, its operands, and an example with its result.
macro_rules! operations {
    ($(
        $(#[doc = $doc:literal])+
        $name:ident($($argument:ident: $type:ty),*) = $op:ident($($operand:expr),*);
        $example:tt == $result:literal;
    )*) => {$(
        $(#[doc = $doc])+
        ///
        /// ```
        /// # use layout_core::{DynLayout, DynTensor, Value};
        /// # let layout = |text: &str| text.parse::<DynLayout>();
        /// let matrix: DynTensor = "100 o (4,6):(6,1)".parse()?;
        #[doc = concat!("let result = matrix.", stringify!($name), stringify!($example), "?;")]
        #[doc = concat!("assert_eq!(result.to_string(), ", stringify!($result), ");")]
        /// # Ok::<(), layout_core::Error>(())
        /// ```
        pub fn $name(&self, $($argument: $type),*) -> Result<Self, Error> {
            apply(Op::$op, &[&self.value, $(&Into::<Value>::into($operand)),*])
        }
    )*};
}

impl DynTensor {
    /// The tensor of a layout's offsets, from the origin 0. See [`DynTensor`] for an example.
    pub fn make_tensor(layout: &DynLayout) -> Result<Self, Error> {
        Self::with_origin(0, layout)
    }

    /// The tensor `origin o layout`. A layout with basis strides needs a coordinate for its origin.
    ///
    /// ```
    /// # use layout_core::{DynLayout, DynTensor};
    /// let tensor = DynTensor::with_origin((10, 20), &DynLayout::make_identity_layout((4, 6))?)?;
    /// assert_eq!(tensor.apply(7)?, (13, 21).into());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn with_origin(origin: impl Into<Value>, layout: &DynLayout) -> Result<Self, Error> {
        apply(Op::MakeTensor, &[&layout.into(), &origin.into()])
    }

    /// The tensor whose elements are their own coordinates. Partition it beside another tensor to find what is in bounds.
    ///
    /// ```
    /// let tile = layout_core::DynTensor::make_identity_tensor((10, 10))?.local_tile((4, 4), (2, 1))?;
    /// assert_eq!(tile.apply((3, 0))?, (11, 4).into());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn make_identity_tensor(shape: impl Into<Value>) -> Result<Self, Error> {
        apply(Op::MakeIdentityTensor, &[&shape.into()])
    }

    /// The offset or the coordinate that is added to each of the layout's.
    ///
    /// ```
    /// let tensor: layout_core::DynTensor = "100 o (4,6):(6,1)".parse()?;
    /// assert_eq!((tensor.origin().as_integer(), tensor.layout().size()), (Some(100), 24));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn origin(&self) -> &Value {
        &self.origin
    }

    /// The layout. See [`origin`](Self::origin) for an example.
    pub fn layout(&self) -> &DynLayout {
        &self.layout
    }

    /// The element at an index or a coordinate, or with `_` a slice. See [`with_origin`](Self::with_origin) for an example.
    pub fn apply(&self, coordinate: impl Into<Value>) -> Result<Value, Error> {
        apply(Op::Apply, &[&self.value, &coordinate.into()])
    }

    /// The offset at an index or a coordinate. As in [`DynLayout::at`], bounds are not checked: past its end, a mode goes
    /// on along its last leaf. **Refused** for a tensor of coordinates. See [`DynTensor`] for an example.
    pub fn at(&self, coordinate: impl Into<Value>) -> Result<i64, Error> {
        self.first_offset()?.checked_add(self.layout.at(coordinate)?).ok_or_else(|| self.overflow())
    }

    /// Every offset, first mode fastest. **Refused** for a tensor of coordinates.
    ///
    /// ```
    /// let tensor: layout_core::DynTensor = "100 o (2,2):(6,1)".parse()?;
    /// assert!(tensor.offsets()?.eq([100, 106, 101, 107]));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn offsets(&self) -> Result<impl Iterator<Item = i64> + Clone, Error> {
        let origin = self.first_offset()?;
        let span = self.layout.span()?;
        if origin.checked_add(span.start).and(origin.checked_add(span.end - 1)).is_none() && !span.is_empty() {
            return Err(self.overflow());
        }
        let flat = self.layout.flat()?;
        Ok((0..self.layout.size()).map(move |index| origin + flat.at(index).expect("the span holds every offset")))
    }

    fn first_offset(&self) -> Result<i64, Error> {
        let refusal = || Error::new(ErrorKind::Operand, format_args!("{self} holds coordinates, not offsets"));
        self.origin.as_integer().ok_or_else(refusal)
    }

    fn overflow(&self) -> Error {
        Error::new(ErrorKind::Overflow, format_args!("the offsets of {self} do not fit in 64 bits"))
    }

    /// The given modes, in the given order.
    ///
    /// ```
    /// let matrix: layout_core::DynTensor = "100 o (4,6):(6,1)".parse()?;
    /// assert_eq!(matrix.select(&[1, 0])?.to_string(), "100 o (6,4):(1,6)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn select(&self, modes: &[usize]) -> Result<Self, Error> {
        Self::with_origin(&self.origin, &self.layout.select(modes)?)
    }

    /// The tensor with the same layout that starts at `coordinate` of this one. Bounds are not checked.
    ///
    /// ```
    /// let matrix: layout_core::DynTensor = "100 o (4,6):(6,1)".parse()?;
    /// assert_eq!(matrix.domain_offset((1, 2))?.to_string(), "108 o (4,6):(6,1)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn domain_offset(&self, coordinate: impl Into<Value>) -> Result<Self, Error> {
        apply(Op::DomainOffset, &[&coordinate.into(), &self.value])
    }

    operations! {
        /// The elements that `tiler` selects.
        composition(tiler: impl Into<Value>) = Composition(tiler); ((2, 3)) == "100 o (2,3):(6,1)";
        /// The elements in the same order, with another shape.
        with_shape(shape: impl Into<Value>) = WithShape(shape); ((2, 12)) == "100 o (2,(2,6)):(6,(12,1))";
        /// Splits each tiled mode into (tile, rest).
        logical_divide(tiler: impl Into<Value>) = LogicalDivide(tiler); ((2, 3)) == "100 o ((2,2),(3,2)):((6,12),(1,3))";
        /// Divides into (tile, rest).
        zipped_divide(tiler: impl Into<Value>) = ZippedDivide(tiler); ((2, 3)) == "100 o ((2,3),(2,2)):((6,1),(12,3))";
        /// Divides into (tile, rest...).
        tiled_divide(tiler: impl Into<Value>) = TiledDivide(tiler); ((2, 3)) == "100 o ((2,3),2,2):((6,1),12,3)";
        /// Divides into (tile..., rest...).
        flat_divide(tiler: impl Into<Value>) = FlatDivide(tiler); ((2, 3)) == "100 o (2,3,2,2):(6,1,12,3)";
        /// Removes the nesting.
        flatten() = Flatten(); () == "100 o (4,6):(6,1)";
        /// The same elements in the same order, with the fewest modes.
        coalesce() = Coalesce(); () == "100 o (4,6):(6,1)";
        /// Nests a range of modes as one.
        group(modes: Range<usize>) = Group(count(modes.start), count(modes.end)); (0..2) == "100 o ((4,6)):((6,1))";
        /// The modes under a `_`, at the given place in the others, which must be in bounds.
        slice(coordinate: impl Into<Value>) = SliceWithin(coordinate); ((Value::KEEP, 2)) == "102 o (4):(6)";
        /// The block of `shape` whose first element is at `corner`. It must lie within the tensor.
        window(shape: impl Into<Value>, corner: impl Into<Value>) = Window(shape, corner);
        ((2, 2), (1, 3)) == "109 o (2,2):(6,1)";
        /// One tile: its modes, and then a mode for each `_` in `coordinate`, which runs over tiles. CuTe also calls
        /// this `inner_partition`.
        local_tile(tiler: impl Into<Value>, coordinate: impl Into<Value>) = InnerPartition(tiler, coordinate);
        ((2, 2), (1, Value::KEEP)) == "112 o (2,2,3):(6,1,2)";
        /// [`local_tile`](Self::local_tile) without the modes of `tiler` and `coordinate` that `projection` marks with
        /// `_`, which CuTe writes as `X`.
        local_tile_by(tiler: impl Into<Value>, coordinate: impl Into<Value>, projection: impl Into<Value>)
            = LocalTileBy(tiler, (coordinate, projection));
        ((2, 8, 2), (1, 0, 2), (1, Value::KEEP, 1)) == "116 o (2,2):(6,1)";
        /// The element at `coordinate` of every tile.
        outer_partition(tiler: impl Into<Value>, coordinate: impl Into<Value>) = OuterPartition(tiler, coordinate);
        ((2, 3), (1, 2)) == "108 o (2,2):(12,3)";
        /// One thread's elements, when they are dealt out in turn. `threads` maps each place in a tile of its own
        /// shape to a thread, and the thread gets that place of every tile.
        local_partition(threads: &DynLayout, thread: usize) = LocalPartition(threads, count(thread));
        (&layout("(2,3):(3,1)")?, 5) == "108 o (2,2):(12,3)";
        /// [`local_partition`](Self::local_partition) without the modes of `threads` that `projection` marks with `_`.
        local_partition_by(threads: &DynLayout, thread: usize, projection: impl Into<Value>)
            = LocalPartitionBy(threads, (count(thread), projection));
        (&layout("(2,3):(3,1)")?, 5, (1, Value::KEEP)) == "106 o (2,6):(12,1)";
    }
}

/// Every thread's part of `layout` as one layout, (thread, the modes of a part...).
///
/// The parts differ only in where they start. `tiler` cuts the tile that the threads cover out of `layout`, and
/// `thread_values` says where in that tile each thread's first value lies. `part_of` gives thread 0's part of a layout.
pub(super) fn all_parts(
    layout: &DynLayout,
    tiler: Value,
    thread_values: &DynLayout,
    part_of: impl FnOnce(&DynLayout) -> Result<DynTensor, Error>,
) -> Result<DynLayout, Error> {
    let plain = layout.unswizzled();
    let part = part_of(&plain)?;
    let tile = plain.zipped_divide(tiler)?.get(&[0])?;
    let starts = tile.composition(thread_values.get(&[0])?)?;
    layout.swizzle_like(part.layout().prepend(&starts)?)
}

impl TryFrom<Value> for DynTensor {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        let value = value.require(ValueKind::Tensor, "a tensor", "write it as origin o layout")?;
        let (origin, layout) = value.as_tensor().expect("the kind was checked");
        Ok(Self { value, origin, layout })
    }
}

impl From<DynTensor> for Value {
    fn from(tensor: DynTensor) -> Self {
        tensor.value
    }
}

impl From<&DynTensor> for Value {
    fn from(tensor: &DynTensor) -> Self {
        tensor.value.clone()
    }
}

print_as_notation!(DynTensor, value);
