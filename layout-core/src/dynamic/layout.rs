//! Layouts whose structure is known only at run time.

use alloc::vec::Vec;
use core::ops::Range;

use super::count;
use super::datum::Datum;
use super::value::run;
use crate::evaluation::op::Op;
use crate::flat::Flat;
use crate::{DynSwizzle, Error, ErrorKind, Leaf, Value, ValueKind};

/// A layout held as a value: for tools, code generators and text from users.
///
/// It knows all its integers, so its results are those that CuTe gives for static ones. Each operation's law is
/// stated on the method of the same name in `layout_types::Layout`.
///
/// ```
/// use layout_core::DynLayout;
///
/// let a: DynLayout = "(6,2):(8,2)".parse()?;
/// let b = DynLayout::with_stride((4, 3), (3, 1))?;
/// assert_eq!(a.composition(&b)?.to_string(), "((2,2),3):((24,2),8)");
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DynLayout {
    pub(crate) datum: Datum,
    /// The leaves, for indexing without the rules. `None` if a stride is a basis, such as `1@0`.
    leaves: Option<Vec<Leaf>>,
}

/// Appends the leaves of a layout or of its modes. `None` if a stride is a basis.
fn gather(modes: &Datum, leaves: &mut Vec<Leaf>) -> Option<()> {
    match modes {
        Datum::Layout { modes, .. } => gather(modes, leaves),
        Datum::Tuple(items) => items.iter().try_for_each(|item| gather(item, leaves)),
        Datum::Mode(parts) => {
            let [Datum::Integer(extent), Datum::Integer(stride)] = **parts else { return None };
            leaves.push(Leaf { extent, stride });
            Some(())
        }
        _ => None,
    }
}

/// Methods that return a layout. Each row has the operation, its operands, and an example with its result.
macro_rules! operations {
    ($(
        #[doc = $doc:literal]
        $name:ident($($argument:ident: $type:ty),*) = $op:ident($($operand:expr),*);
        $layout:literal . $example:tt == $result:literal;
    )*) => {$(
        #[doc = $doc]
        ///
        /// ```
        /// # use layout_core::{DynLayout, Value};
        /// # let layout = |text: &str| text.parse::<DynLayout>();
        #[doc = concat!("let result = layout(", stringify!($layout), ")?.", stringify!($name), stringify!($example), "?;")]
        #[doc = concat!("assert_eq!(result.to_string(), ", stringify!($result), ");")]
        /// # Ok::<(), layout_core::Error>(())
        /// ```
        pub fn $name(&self, $($argument: $type),*) -> Result<Self, Error> {
            run(Op::$op, &[&self.datum, $(&Into::<Value>::into($operand).0),*])?.try_into()
        }
    )*};
}

/// Constructors, in the same form.
macro_rules! constructors {
    ($(#[doc = $doc:literal] $name:ident($($argument:ident),*) = $op:ident; $example:tt == $result:literal;)*) => {$(
        #[doc = $doc]
        ///
        /// ```
        /// # use layout_core::{DynLayout, Value};
        #[doc = concat!("let result = DynLayout::", stringify!($name), stringify!($example), "?;")]
        #[doc = concat!("assert_eq!(result.to_string(), ", stringify!($result), ");")]
        /// # Ok::<(), layout_core::Error>(())
        /// ```
        pub fn $name($($argument: impl Into<Value>),*) -> Result<Self, Error> {
            run(Op::$op, &[$(&$argument.into().0),*])?.try_into()
        }
    )*};
}

fn counts(values: &[usize]) -> Value {
    values.iter().copied().map(count).collect()
}

impl DynLayout {
    /// Wraps a layout that a rule has returned, and so has checked.
    pub(crate) fn new(datum: Datum) -> Self {
        let mut leaves = Vec::new();
        Self { leaves: gather(&datum, &mut leaves).map(|()| leaves), datum }
    }

    constructors! {
        /// The layout `shape:stride`.
        with_stride(shape, stride) = WithStride; ((4, 6), (6, 1)) == "(4,6):(6,1)";
        /// The column-major layout of a shape, or the layout whose modes are a tuple of layouts.
        make_layout(parts) = MakeLayout; ((4, (2, 3))) == "(4,(2,3)):(1,(4,8))";
        /// The compact layout whose strides grow in the given order.
        make_ordered_layout(shape, order) = MakeOrderedLayout; ((4, 6), Value::LAYOUT_RIGHT) == "(4,6):(6,1)";
        /// The layout that maps each coordinate to itself.
        make_identity_layout(shape) = MakeIdentityLayout; ((4, 6)) == "(4,6):(1@0,1@1)";
    }

    operations! {
        /// The compact layout with the same shape and order of strides.
        make_layout_like() = MakeLayoutLike(); "(4,8):(100,3)".() == "(4,8):(8,1)";
        /// The compact layout of registers for a thread's part: first mode fastest, the others in order of stride.
        make_fragment_like() = MakeFragmentLike(); "(2,4,2):(1,512,16)".() == "(2,4,2):(1,4,2)";
        /// The mode at a path of indices.
        get(path: &[usize]) = Get(counts(path)); "(4,(3,6)):(1,(4,12))".(&[1, 0]) == "3:4";
        /// The given modes, in the given order.
        select(modes: &[usize]) = Select(counts(modes)); "(2,3,5):(1,2,6)".(&[2, 0]) == "(5,2):(6,1)";
        /// A range of modes.
        take(modes: Range<usize>) = Take(count(modes.start), count(modes.end)); "(2,3,5):(1,2,6)".(1..3) == "(3,5):(2,6)";
        /// Nests a range of modes as one.
        group(modes: Range<usize>) = Group(count(modes.start), count(modes.end));
        "(2,3,5):(1,2,6)".(0..2) == "((2,3),5):((1,2),6)";
        /// Removes the nesting.
        flatten() = Flatten(); "((2,3),5):((1,2),6)".() == "(2,3,5):(1,2,6)";
        /// Replaces one mode.
        replace(index: usize, mode: &Self) = Replace(mode, count(index)); "(2,3):(1,2)".(1, &layout("5:4")?) == "(2,5):(1,4)";
        /// Adds a last mode.
        append(mode: &Self) = Append(mode); "3:1".(&layout("4:3")?) == "(3,4):(1,3)";
        /// Adds a first mode.
        prepend(mode: &Self) = Prepend(mode); "3:1".(&layout("4:3")?) == "(4,3):(3,1)";
        /// Appends `mode` until the layout has `rank` modes.
        append_to(rank: usize, mode: &Self) = Append(mode, count(rank)); "4:1".(3, &layout("1:0")?) == "(4,1,1):(1,0,0)";
        /// Prepends `mode` until the layout has `rank` modes.
        prepend_to(rank: usize, mode: &Self) = Prepend(mode, count(rank)); "4:1".(2, &layout("1:0")?) == "(1,4):(0,1)";
        /// The same function with the fewest modes.
        coalesce() = Coalesce(); "(2,(1,6)):(1,(6,2))".() == "12:1";
        /// Coalesces each mode that lies under a leaf of `profile`.
        coalesce_by(profile: impl Into<Value>) = Coalesce(profile); "(2,(1,6)):(1,(6,2))".((1, 1)) == "(2,6):(1,2)";
        /// Coalesces without the modes of stride 0.
        filter() = Filter(); "(4,(3,2)):(1,(0,4))".() == "8:1";
        /// Filters each mode that lies under a leaf of `profile`.
        filter_by(profile: impl Into<Value>) = Filter(profile); "(4,(3,2)):(1,(0,4))".((1, 1)) == "(4,2):(1,4)";
        /// Gives the modes of stride 0 the extent 1.
        filter_zeros() = FilterZeros(); "(4,3):(1,0)".() == "(4,1):(1,0)";
        /// This layout viewed through a tiler.
        composition(tiler: impl Into<Value>) = Composition(tiler); "(4,6):(6,1)".(layout("(2,3):(2,4)")?) == "(2,3):(12,1)";
        /// The same function with another shape.
        with_shape(shape: impl Into<Value>) = WithShape(shape); "24:1".((8, 3)) == "(8,3):(1,8)";
        /// The offsets at which copies of this layout fill its own gaps.
        complement() = Complement(); "3:2".() == "2:1";
        /// The offsets at which copies of this layout cover `cotarget`.
        complement_in(cotarget: impl Into<Value>) = Complement(cotarget); "4:2".(24) == "(2,3):(1,8)";
        /// The indices of the offsets 0, 1, 2 and so on.
        right_inverse() = RightInverse(); "(3,2):(2,1)".() == "(2,3):(3,1)";
        /// A layout that takes each offset back to an index of it.
        left_inverse() = LeftInverse(); "3:2".() == "(2,3):(0,1)";
        /// The indices at which both layouts give the offsets 0, 1, 2 and so on.
        max_common_layout(other: &Self) = MaxCommonLayout(other); "(4,8):(8,1)".(&layout("(4,8):(16,1)")?) == "8:4";
        /// Splits each tiled mode into (tile, rest).
        logical_divide(tiler: impl Into<Value>) = LogicalDivide(tiler); "(8,24):(1,8)".((4, 8)) == "((4,2),(8,3)):((1,4),(8,64))";
        /// Divides into (tile, rest).
        zipped_divide(tiler: impl Into<Value>) = ZippedDivide(tiler); "(8,24):(1,8)".((4, 8)) == "((4,8),(2,3)):((1,8),(4,64))";
        /// Divides into (tile, rest...).
        tiled_divide(tiler: impl Into<Value>) = TiledDivide(tiler); "(8,24):(1,8)".((4, 8)) == "((4,8),2,3):((1,8),4,64)";
        /// Divides into (tile..., rest...).
        flat_divide(tiler: impl Into<Value>) = FlatDivide(tiler); "(8,24):(1,8)".((4, 8)) == "(4,8,2,3):(1,8,4,64)";
        /// Repeats this block, making each tiled mode (block, copies).
        logical_product(tiler: impl Into<Value>) = LogicalProduct(tiler); "3:2".(4) == "(3,(2,2)):(2,(1,6))";
        /// Repeats this block as (block, copies).
        zipped_product(tiler: impl Into<Value>) = ZippedProduct(tiler); "(2,2):(1,2)".(layout("(3,2):(1,3)")?) == "((2,2),(3,2)):((1,2),(4,12))";
        /// Repeats this block as (block, copies...).
        tiled_product(tiler: impl Into<Value>) = TiledProduct(tiler); "(2,2):(1,2)".(layout("(3,2):(1,3)")?) == "((2,2),3,2):((1,2),4,12)";
        /// Repeats this block as (block..., copies...).
        flat_product(tiler: impl Into<Value>) = FlatProduct(tiler); "(2,2):(1,2)".(layout("(3,2):(1,3)")?) == "(2,2,3,2):(1,2,4,12)";
        /// Repeats this block, keeping each copy together.
        blocked_product(grid: &Self) = BlockedProduct(grid); "(2,5):(5,1)".(&layout("(3,4):(1,3)")?) == "((2,3),(5,4)):((5,10),(1,30))";
        /// Repeats this block, interleaving the copies.
        raked_product(grid: &Self) = RakedProduct(grid); "(2,5):(5,1)".(&layout("(3,4):(1,3)")?) == "((3,2),(4,5)):((10,5),(30,1))";
        /// Repeats this block to fill a shape, first mode first.
        tile_to_shape(shape: impl Into<Value>) = TileToShape(shape); "(8,8):(8,1)".((32, 16)) == "((8,4),(8,2)):((8,64),(1,256))";
        /// Repeats this block to fill a shape, in the given order of modes.
        tile_to_shape_by(shape: impl Into<Value>, order: impl Into<Value>) = TileToShape(shape, order);
        "(8,8):(8,1)".((32, 16), (1, 0)) == "((8,4),(8,2)):((8,128),(1,64))";
        /// The same memory in elements `factor` times as large.
        upcast(factor: usize) = Upcast(count(factor)); "(8,4):(1,8)".(4) == "(2,4):(1,2)";
        /// The same memory with each element split in `factor`.
        downcast(factor: usize) = Downcast(count(factor)); "(8,4):(1,8)".(2) == "(16,4):(1,16)";
        /// The same memory in elements of another width.
        recast(old_bits: usize, new_bits: usize) = Recast(count(old_bits), count(new_bits)); "(8,4):(1,8)".(16, 32) == "(4,4):(1,4)";
    }

    /// The modes under a `_` of `coordinate`.
    ///
    /// ```
    /// # use layout_core::{DynLayout, Value};
    /// let matrix: DynLayout = "(4,6):(6,1)".parse()?;
    /// assert_eq!(matrix.slice((Value::KEEP, 2))?.to_string(), "(4):(6)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn slice(&self, coordinate: impl Into<Value>) -> Result<Self, Error> {
        run(Op::Slice, &[&coordinate.into().0, &self.datum])?.try_into()
    }

    /// The slice, and the offset at which it starts.
    ///
    /// ```
    /// # use layout_core::{DynLayout, Value};
    /// let (row, start) = "(4,6):(6,1)".parse::<DynLayout>()?.slice_and_offset((2, Value::KEEP))?;
    /// assert_eq!((row.to_string().as_str(), start.as_integer()), ("(6):(1)", Some(12)));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn slice_and_offset(&self, coordinate: impl Into<Value>) -> Result<(Self, Value), Error> {
        let both = run(Op::SliceAndOffset, &[&coordinate.into().0, &self.datum])?.items().unwrap_or_default();
        let [slice, offset] = <[Value; 2]>::try_from(both).expect("the rule returns a pair");
        Ok((slice.try_into()?, offset))
    }

    /// The modes that [`slice`](Self::slice) drops.
    ///
    /// ```
    /// # use layout_core::{DynLayout, Value};
    /// let matrix: DynLayout = "(4,6):(6,1)".parse()?;
    /// assert_eq!(matrix.dice((Value::KEEP, 2))?.to_string(), "(6):(1)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn dice(&self, coordinate: impl Into<Value>) -> Result<Self, Error> {
        run(Op::Dice, &[&coordinate.into().0, &self.datum])?.try_into()
    }

    /// What the layout gives for a coordinate: an offset, a coordinate, or with `_` a slice.
    ///
    /// ```
    /// let identity = layout_core::DynLayout::make_identity_layout((4, 6))?;
    /// assert_eq!(identity.apply(7)?.to_string(), "(3,1)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn apply(&self, coordinate: impl Into<Value>) -> Result<Value, Error> {
        run(Op::Apply, &[&self.datum, &coordinate.into().0])
    }

    /// The offset of an index or a coordinate. Past its end, a mode goes on along its last leaf.
    ///
    /// ```
    /// let matrix: layout_core::DynLayout = "(4,6):(6,1)".parse()?;
    /// assert_eq!((matrix.at(5)?, matrix.at((1, 2))?), (7, 8));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn at(&self, coordinate: impl Into<Value>) -> Result<i64, Error> {
        let coordinate = coordinate.into();
        if let Some(offset) = coordinate.as_integer().and_then(|index| self.flat().ok()?.at(index)) {
            return Ok(offset);
        }
        // The rule `at` only checks that the result will be an offset. `apply` computes it.
        run(Op::At, &[&self.datum, &coordinate.0])?;
        Ok(self.apply(coordinate)?.as_integer().expect("`At` found integer strides and no `_`"))
    }

    /// The number of indices.
    ///
    /// ```
    /// let layout: layout_core::DynLayout = "(4,(2,3)):(2,(1,8))".parse()?;
    /// assert_eq!((layout.size(), layout.rank(), layout.depth()), (24, 2, 2));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn size(&self) -> i64 {
        self.measure(Op::Size)
    }

    /// The number of top-level modes. See [`size`](Self::size) for an example.
    pub fn rank(&self) -> usize {
        self.measure(Op::Rank) as usize
    }

    /// How deeply the modes nest. See [`size`](Self::size) for an example.
    pub fn depth(&self) -> usize {
        self.measure(Op::Depth) as usize
    }

    fn measure(&self, op: Op) -> i64 {
        run(op, &[&self.datum]).ok().and_then(|value| value.as_integer()).expect("a valid layout has every measure")
    }

    /// One more than the furthest offset, with strides taken as positive. Refused if a swizzle reaches further.
    ///
    /// ```
    /// assert_eq!("(4,3):(1,8)".parse::<layout_core::DynLayout>()?.cosize()?, 20);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn cosize(&self) -> Result<i64, Error> {
        Ok(run(Op::Cosize, &[&self.datum])?.as_integer().expect("the rule returns an integer"))
    }

    /// The bytes that the [`cosize`](Self::cosize) takes in elements of `element_bits`, rounded up.
    ///
    /// ```
    /// assert_eq!("(4,3):(1,8)".parse::<layout_core::DynLayout>()?.size_in_bytes(16)?, 40);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn size_in_bytes(&self, element_bits: usize) -> Result<i64, Error> {
        let bytes = run(Op::SizeInBytes, &[&self.datum, &Datum::Integer(count(element_bits))])?;
        Ok(bytes.as_integer().expect("the rule returns an integer"))
    }

    /// A tile's shape, and the layout from (thread, value) to a column-major index of the tile, in which each thread
    /// holds one block of neighbouring elements. `threads` numbers the blocks, and `values` the elements of one.
    ///
    /// ```
    /// # use layout_core::DynLayout;
    /// let (tile, thread_values) = DynLayout::make_layout_tv(&"(4,32):(32,1)".parse()?, &"(4,8):(8,1)".parse()?)?;
    /// assert_eq!(format!("{tile} {thread_values}"), "(16,256) ((32,4),(8,4)):((128,4),(16,1))");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn make_layout_tv(threads: &Self, values: &Self) -> Result<(Value, Self), Error> {
        let both = run(Op::MakeLayoutTv, &[&threads.datum, &values.datum])?.items().unwrap_or_default();
        let [tile, thread_values] = <[Value; 2]>::try_from(both).expect("the rule returns a pair");
        Ok((tile, thread_values.try_into()?))
    }

    /// A range that holds every offset, counting swizzles and negative strides. Refused for basis strides.
    ///
    /// ```
    /// assert_eq!("4:-1".parse::<layout_core::DynLayout>()?.span()?, -3..1);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn span(&self) -> Result<Range<i64>, Error> {
        self.flat()?
            .span()
            .ok_or_else(|| Error::new(ErrorKind::Overflow, format_args!("the span of {self} does not fit in 64 bits")))
    }

    /// The number of offsets from 0 up that both layouts give at the same indices.
    ///
    /// ```
    /// # let layout = |text: &str| text.parse::<layout_core::DynLayout>();
    /// assert_eq!(layout("(8,4):(1,8)")?.max_common_vector(&layout("(8,4):(1,16)")?)?, 8);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn max_common_vector(&self, other: &Self) -> Result<i64, Error> {
        Ok(run(Op::MaxCommonVector, &[&self.datum, &other.datum])?.as_integer().expect("the rule returns an integer"))
    }

    /// The tree of extents.
    ///
    /// ```
    /// let layout: layout_core::DynLayout = "(4,(2,3)):(2,(1,8))".parse()?;
    /// assert_eq!(format!("{} {}", layout.shape(), layout.stride()?), "(4,(2,3)) (2,(1,8))");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn shape(&self) -> Value {
        run(Op::Shape, &[&self.datum]).expect("a valid layout has a shape")
    }

    /// The tree of strides, which a swizzled layout does not have. See [`shape`](Self::shape) for an example.
    pub fn stride(&self) -> Result<Value, Error> {
        run(Op::Stride, &[&self.datum])
    }

    /// The leaves under the swizzle, if any, first fastest. Refused for basis strides. See [`Leaf`] for an example.
    pub fn leaves(&self) -> Result<&[Leaf], Error> {
        let refusal = || Error::new(ErrorKind::Operand, format_args!("{self} gives coordinates, not offsets"));
        self.leaves.as_deref().ok_or_else(refusal)
    }

    /// The swizzle and the offset that is added before it. See [`DynSwizzle`] for an example.
    pub fn swizzle(&self) -> Option<(DynSwizzle, i64)> {
        let Datum::Layout { swizzling: Some(([bits, base, shift], offset)), .. } = &self.datum else { return None };
        let Datum::Integer(offset) = **offset else { return None };
        Some((DynSwizzle::checked(*bits, *base, *shift).expect("the swizzle was checked"), offset))
    }

    /// The layout under the swizzle and its offset.
    ///
    /// ```
    /// let layout: layout_core::DynLayout = "Sw<3,3,3> o 0 o (8,64):(64,1)".parse()?;
    /// assert_eq!(layout.unswizzled().to_string(), "(8,64):(64,1)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn unswizzled(&self) -> Self {
        let mut plain = self.clone();
        if let Datum::Layout { swizzling, .. } = &mut plain.datum {
            *swizzling = None;
        }
        plain
    }

    pub(crate) fn flat(&self) -> Result<Flat<'_>, Error> {
        let (swizzle, offset) = self.swizzle().unwrap_or((DynSwizzle::NONE, 0));
        Ok(Flat { leaves: self.leaves()?, swizzle, offset })
    }
}

impl TryFrom<Value> for DynLayout {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        Ok(Self::new(value.require(ValueKind::Layout, "a layout", "write it as shape:stride")?.0))
    }
}

impl From<DynLayout> for Value {
    fn from(layout: DynLayout) -> Self {
        Self(layout.datum)
    }
}

impl From<&DynLayout> for Value {
    fn from(layout: &DynLayout) -> Self {
        Self(layout.datum.clone())
    }
}

print_as_notation!(DynLayout, datum);
