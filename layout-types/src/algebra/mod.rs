//! The `Layout` trait: measures, indexing, and the table of operations.

pub(crate) mod functions;
pub(crate) mod offsets;
pub(crate) mod outline;
#[macro_use]
mod table;
pub(crate) mod width;

use core::ops::Range;

use layout_core::__private::refuse_types;
use layout_core::{Error, ErrorKind};

use crate::algebra::functions::results::{Cosize, Depth};
use crate::type_level::build_checks::{check_derivations, check_only_value, check_type, count};
use crate::type_level::call::{Call, or_panic};
use crate::type_level::gate::Outcome;
use crate::type_level::operand::Describe;
use crate::type_level::{Export, Term, op};
use crate::values::structure::detached;
use crate::values::structure::{Strided, Structure, to_usize, with_flat};
use crate::{Coord, Int, Offsets, Operand, Order, Slicer, Stride as _, Tiler, Tree, Width};

/// The check that `L` has integer strides, and that `C` has its structure.
pub(crate) type Indexing<L, C = usize> = Call<op::at, L, C, (), ()>;

/// The same for a coordinate that must be in bounds, as far as its type shows.
pub(crate) type IndexingWithin<L, C> = Call<op::at_within, L, C, (), ()>;

/// The result of [`Layout::slice_and_offset`].
pub type SliceAndOffset<L, C> = (
    <<Outcome<op::slice_and_offset, C, L> as Term>::First as Export>::AsLayout,
    <<<Outcome<op::slice_and_offset, C, L> as Term>::Second as Term>::First as Export>::AsTree,
);
pub(crate) type Slicing<L, C> = Call<op::slice_and_offset, C, L, (), SliceAndOffset<L, C>>;

/// The result of [`make_layout_tv`](crate::functions::make_layout_tv).
pub type MakeLayoutTv<Threads, Values> = (
    <<Outcome<op::make_layout_tv, Threads, Values> as Term>::First as Export>::AsTree,
    <<<Outcome<op::make_layout_tv, Threads, Values> as Term>::Second as Term>::First as Export>::AsLayout,
);

/// Checks what the types show of a cast.
#[track_caller]
pub(crate) const fn check_cast<L: Layout, Target: Layout>() {
    check_derivations::<Target>();
    Call::<op::cast, L, (), (), Target>::PLAN.accept();
}

/// The offset of a coordinate whose structure has been checked.
#[inline(always)]
pub(crate) fn offset_of<L: Layout>(layout: L, coordinate: impl Coord) -> i64 {
    L::swizzle_numbers().apply(layout.swizzle_offset() + coordinate.offset_in(layout.inner_modes()))
}

/// The range of offsets of a layout whose strides are integers. It is refused only if a swizzle gives the offset
/// `i64::MAX`, after which no range can end.
#[inline]
pub(crate) fn span_of(layout: impl Layout) -> Result<Range<i64>, Error> {
    #[cold]
    fn refusal(layout: &dyn core::fmt::Display) -> Error {
        let problem = format_args!("the span of {layout} does not fit in 64 bits");
        Error::new(ErrorKind::Overflow, format_args!("{problem}\nhelp: use a smaller offset"))
    }
    match with_flat(layout, |flat| flat.span()) {
        Some(span) => Ok(span),
        None => Err(refusal(&detached(layout))),
    }
}

/// The size of a layout whose extents must be static.
#[track_caller]
const fn static_size<L: Layout>() -> usize {
    check_type::<L>();
    match L::Inner::COUNT {
        Some(size) => to_usize(size),
        None => refuse_types("{0} has no static size\nhelp: call `size()` on its value", &[L::Term::NODE]),
    }
}

/// Checks that an array of `len` integers has one for each mode of `L`.
#[track_caller]
pub(crate) const fn check_one_for_each_mode<L: Layout>(len: usize) {
    if L::RANK != len {
        let message = "{0} has {1} modes, but the array has {2} items\nhelp: use an array with one item for each mode";
        refuse_types(message, &[L::Term::NODE, &count(L::RANK), &count(len)]);
    }
}

layout_trait! {
    /// A function from coordinates to offsets, as a type. This trait is sealed; [`layout!`](crate::layout!) makes its values.
    ///
    /// Each operation has an associated type that always exists, so generic code needs no where-clauses. There the
    /// results are opaque, and [`cast`](Self::cast) restates one.
    ///
    /// An operation whose operands' types show a mistake fails the build (not `cargo check`), even in a branch that is
    /// never taken. One that run-time integers make unlawful panics. Each `try_` form returns either as an [`Error`].
    ///
    /// ```
    /// use layout_types::prelude::*;
    ///
    /// fn tile_count<L: Layout, T: Tiler>(matrix: L, tile: T) -> usize {
    ///     matrix.zipped_divide(tile).get::<layout_types::typenum::U1>().size()
    /// }
    /// assert_eq!(tile_count(layout!(({250}, 64):(64, 1)), layout!(<128, 8>)), 2 * 8);
    /// ```
    #[diagnostic::on_unimplemented(
        message = "this is not a layout",
        label = "not a layout",
        note = "write it as shape:stride, such as `layout!((4, 6):(6, 1))`, or pass a shape through `make_layout`"
    )]
    pub trait Layout {
        /// The one value of a static layout, which `default()` also gives. With a run-time integer, this fails the build.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// type Tile = Layout!((6, 16):(16, 1));
        /// const TILE: Tile = Tile::STATIC;
        /// assert_eq!((TILE.at((1, 2)), Tile::SIZE, Tile::RANK), (18, 96, 2));
        /// ```
        const STATIC: Self = {
            check_only_value::<Self>();
            Self::ZEROED.value
        };
        /// The size of a layout whose extents are static. See [`STATIC`](Self::STATIC) for an example.
        const SIZE: usize = static_size::<Self>();
        /// The number of top-level modes. See [`STATIC`](Self::STATIC) for an example.
        const RANK: usize = Self::Inner::MODES;

        /// The offset of an index or a coordinate. It costs what the arithmetic written by hand does.
        ///
        /// Within the shape nothing can overflow. Past its end a mode goes on along its last leaf, with Rust's usual
        /// integer arithmetic; [`apply`](Self::apply) checks that too. A coordinate of the wrong structure fails the build.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let matrix = layout!((4, 6):(6, 1));
        /// assert_eq!((matrix.at((1, 2)), matrix.at(9)), (8, 8));
        /// ```
        #[inline(always)]
        fn at<C: Coord>(self, coordinate: C) -> i64 {
            check_at_build!(Indexing::<Self, C>::PLAN.accept());
            offset_of(self, coordinate)
        }

        /// Whether a coordinate lies within the shape.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// assert!(layout!((4, 6):(6, 1)).contains((3, 5)) && !layout!((4, 6):(6, 1)).contains((4, 0)));
        /// ```
        #[inline(always)]
        fn contains<C: Coord>(self, coordinate: C) -> bool {
            check_at_build!(Indexing::<Self, C>::PLAN.accept());
            coordinate.lies_in(self.inner_modes())
        }

        /// Every offset, in the order of the indices. See [`Offsets`] for an example.
        #[inline]
        fn offsets(self) -> Offsets<Self> {
            check_at_build!(Indexing::<Self>::PLAN.accept());
            Offsets::new(self)
        }

        /// Calls `visit` for each leaf, first fastest, with the number of the top-level mode that it is in. With
        /// [`swizzle_and_offset`](Self::swizzle_and_offset), this erases a layout's type without allocating.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let mut leaves = Vec::new();
        /// layout!((4, (2, 3)):(2, (1, 8))).for_each_leaf(|mode, leaf| leaves.push((mode, leaf.extent, leaf.stride)));
        /// assert_eq!(leaves, [(0, 4, 2), (1, 2, 1), (1, 3, 8)]);
        /// ```
        #[inline(always)]
        fn for_each_leaf(self, mut visit: impl FnMut(usize, layout_core::Leaf)) {
            check_at_build!(Indexing::<Self>::PLAN.accept());
            crate::values::structure::visit_leaves(self.inner_modes(), 0, &mut visit);
        }

        /// The swizzle, and the offset that is added before it. Without a swizzle, both change nothing.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let (swizzle, offset) = layout!(Sw<1, 0, 1> o 0 o 4:1).swizzle_and_offset();
        /// assert_eq!(swizzle.apply(offset + 2), 3);
        /// ```
        #[inline(always)]
        fn swizzle_and_offset(self) -> (layout_core::DynSwizzle, i64) {
            (Self::swizzle_numbers(), self.swizzle_offset())
        }

        /// The number of indices. This and the three measures below give plain numbers; the [functions](crate::functions)
        /// of the same names keep static numbers static.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let layout = layout!((4, (2, 3)):(2, (1, 16)));
        /// assert_eq!((layout.size(), layout.cosize(), layout.rank(), layout.depth()), (24, 40, 2, 2));
        /// ```
        #[inline(always)]
        fn size(self) -> usize {
            to_usize(self.inner_modes().count())
        }

        /// The size of each top-level mode. Fails the build unless there are `RANK` of them.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let [rows, columns] = layout!((4, (2, 3)):(2, (1, 8))).extents();
        /// assert_eq!((rows, columns), (4, 6));
        /// ```
        #[inline(always)]
        fn extents<const RANK: usize>(self) -> [usize; RANK] {
            check_at_build!(check_one_for_each_mode::<Self>(RANK));
            let mut extents = [0; RANK];
            self.inner_modes().write_extents(&mut extents);
            extents
        }

        /// One more than the furthest offset, with strides taken as positive. See [`size`](Self::size) for an example.
        ///
        /// **Refused** if a swizzle reaches further: [`span`](Self::span) counts it.
        #[inline(always)]
        #[track_caller]
        fn cosize(self) -> usize {
            check_at_build!(Call::<op::cosize, Self, (), (), Cosize<Self>>::PLAN.accept());
            to_usize(Call::<op::cosize, _, _, _, Cosize<Self>>::run(self, (), ()).value())
        }

        /// The number of top-level modes. See [`size`](Self::size) for an example.
        #[inline(always)]
        fn rank(self) -> usize {
            Self::RANK
        }

        /// How deeply the modes nest. See [`size`](Self::size) for an example.
        #[inline(always)]
        fn depth(self) -> usize {
            to_usize(Depth::<Self>::ZEROED.value.value())
        }

        /// The range from the least offset to the greatest, counting swizzles and negative strides.
        /// Panics if a swizzle gives the offset `i64::MAX`.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// assert_eq!((layout!(4:-1).span(), layout!(Sw<1, 0, 1> o 0 o 3:1).span()), (-3..1, 0..4));
        /// ```
        #[inline]
        fn span(self) -> Range<i64> {
            check_at_build!(Indexing::<Self>::PLAN.accept());
            or_panic(span_of(self))
        }

        /// The same layout as another type. Any integer may become a run-time one, and a run-time one may become static
        /// if it has that value.
        ///
        /// **Refused** otherwise, with `expected (128,64):(64,1), found (128,32):(64,1)`.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let rows = layout!((4, 6):({6}, {1})).cast::<Layout!((?, ?):(?, 1))>();
        /// assert_eq!(format!("{rows:#}"), "(4,6):(6,_1)");
        /// ```
        #[inline(always)]
        #[track_caller]
        fn cast<Target: Layout>(self) -> Target {
            check_at_build!(check_cast::<Self, Target>());
            Call::<op::cast, _, _, _, _>::run(self, (), ())
        }

        /// [`cast`](Self::cast), returning a refusal as an error.
        #[inline(always)]
        fn try_cast<Target: Layout>(self) -> Result<Target, Error> {
            check_at_build!(check_derivations::<Target>());
            Call::<op::cast, _, _, _, _>::try_run(self, (), ())
        }

        /// The same layout as a value.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// assert_eq!(layout!((4, {6}):(1, 4)).to_dyn(), "(4,6):(1,4)".parse()?);
        /// # Ok::<(), layout_types::Error>(())
        /// ```
        #[cfg(feature = "alloc")]
        fn to_dyn(self) -> layout_core::DynLayout {
            let buffer = &mut [0; layout_core::__private::MAX_INTEGERS];
            let integers = crate::type_level::operand::integers_of(self, buffer).expect("a layout's integers are within the limits");
            layout_core::__private::layout_from_node(Self::Term::NODE, integers).expect("a layout is valid")
        }

        /// The modes of the [`slice`](Self::slice), and the offset at which they start. As in CuTe, a static slice of a
        /// swizzled layout becomes a plain one where it can.
        ///
        /// **Law:** the offset plus the slice's own is the layout's offset for the whole coordinate.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// assert_eq!(layout!((4, 6):(6, 1)).slice_and_offset((2, Keep)), (layout!((6):(1)), Dyn(12)));
        /// ```
        #[inline(always)]
        #[track_caller]
        fn slice_and_offset<C: Slicer>(self, coordinate: C) -> SliceAndOffset<Self, C> {
            check_at_build!(Slicing::<Self, C>::PLAN.accept());
            Slicing::<Self, C>::run(coordinate, self, ())
        }

        /// [`slice_and_offset`](Self::slice_and_offset), returning a refusal as an error.
        #[inline(always)]
        fn try_slice_and_offset<C: Slicer>(self, coordinate: C) -> Result<SliceAndOffset<Self, C>, Error> {
            Slicing::<Self, C>::try_run(coordinate, self, ())
        }
    }

    subject layout;

    /// The tree of extents.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, (2, 3)):(2, (1, 8))).shape();
    /// assert_eq!(result, layout!((4, (2, 3))));
    /// ```
    fn shape, try_shape <> () -> Shape: Tree as AsTree
        = shape(L: layout, (): (), (): ()), function;

    /// The tree of strides.
    ///
    /// **Refused** for a swizzled layout.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, (2, 3)):(2, (1, 8))).stride();
    /// assert_eq!(result, layout!((2, (1, 8))));
    /// ```
    fn stride, try_stride <> () -> Stride: Tree as AsTree
        = stride(L: layout, (): (), (): ()), function;

    /// CuTe's `layout(coordinate)`: an offset that is static if it can be, a coordinate for basis strides, or a
    /// slice if the coordinate has [`Keep`](crate::Keep). [`at`](Self::at) gives a plain number.
    ///
    /// **Refused** if the coordinate nests more than the layout, or has another rank.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, 6):(6, 1)).apply(layout!((1, 2)));
    /// assert_eq!(result, layout!(8));
    /// ```
    fn apply, try_apply <C: Slicer> (coordinate: C) -> Apply: Operand as AsOperand
        = apply(L: layout, C: coordinate, (): ()), function;

    /// The modes that lie under a [`Keep`](crate::Keep) of `coordinate`, without the offset of the others.
    /// [`slice_and_offset`](Self::slice_and_offset) gives both. Under a swizzle, the offset is kept inside it.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, (2, 3)):(6, (3, 1))).slice(layout!((_, (1, _))));
    /// assert_eq!(result, layout!((4, 3):(6, 1)));
    /// ```
    fn slice, try_slice <C: Slicer> (coordinate: C) -> Slice: Layout as AsLayout
        = slice(C: coordinate, L: layout, (): ()), method;

    /// The modes that [`slice`](Self::slice) drops.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, (2, 3)):(6, (3, 1))).dice(layout!((_, (1, _))));
    /// assert_eq!(result, layout!((2):(3)));
    /// ```
    fn dice, try_dice <C: Slicer> (coordinate: C) -> Dice: Layout as AsLayout
        = dice(C: coordinate, L: layout, (): ()), method;

    /// The compact layout with this shape, whose strides have the order of these. Strides of 0 stay, equal strides
    /// stay equal, and run-time strides count as the largest.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, 8):(100, 3)).make_layout_like();
    /// assert_eq!(result, layout!((4, 8):(8, 1)));
    /// ```
    fn make_layout_like, try_make_layout_like <> () -> MakeLayoutLike: Layout as AsLayout
        = make_layout_like(L: layout, (): (), (): ()), function;

    /// The compact layout of registers for a thread's part: the first mode fastest, and the others in the order of
    /// their strides. With a run-time extent it is column-major.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(layout!((2, 4, 2):(1, 512, 16)).make_fragment_like(), layout!((2, 4, 2):(1, 4, 2)));
    /// ```
    fn make_fragment_like, try_make_fragment_like <> () -> MakeFragmentLike: Layout as AsLayout
        = make_fragment_like(L: layout, (): (), (): ()), function;

    /// The mode at a static index, or at a tuple of indices into nested modes.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, (3, 6)):(1, (4, 12))).get::<(U1, U0)>();
    /// assert_eq!(result, layout!(3:4));
    /// ```
    fn get, try_get <Path: Tree> () -> Get: Layout as AsLayout
        = get(L: layout, Path: Path::ZEROED.value, (): ()), method;

    /// The modes at a tuple of static indices, in that order.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 3, 5):(1, 2, 6)).select::<(U2, U0)>();
    /// assert_eq!(result, layout!((5, 2):(6, 1)));
    /// ```
    fn select, try_select <Indices: Tree> () -> Select: Layout as AsLayout
        = select(L: layout, Indices: Indices::ZEROED.value, (): ()), method;

    /// The modes from `Begin` up to, but without, `End`.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 3, 5):(1, 2, 6)).take::<U1, U3>();
    /// assert_eq!(result, layout!((3, 5):(2, 6)));
    /// ```
    fn take, try_take <Begin: Int, End: Int> () -> Take: Layout as AsLayout
        = take(L: layout, Begin: Begin::ZEROED.value, End: End::ZEROED.value), method;

    /// Nests the modes from `Begin` up to `End` as one.
    ///
    /// **Law:** every index keeps its offset.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 3, 5):(1, 2, 6)).group::<U0, U2>();
    /// assert_eq!(result, layout!(((2, 3), 5):((1, 2), 6)));
    /// ```
    fn group, try_group <Begin: Int, End: Int> () -> Group: Layout as AsLayout
        = group(L: layout, Begin: Begin::ZEROED.value, End: End::ZEROED.value), method;

    /// Removes the nesting.
    ///
    /// **Law:** every index keeps its offset.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(((2, 3), 5):((1, 2), 6)).flatten();
    /// assert_eq!(result, layout!((2, 3, 5):(1, 2, 6)));
    /// ```
    fn flatten, try_flatten <> () -> Flatten: Layout as AsLayout
        = flatten(L: layout, (): (), (): ()), function;

    /// Puts `mode` in the place of mode `Index`.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 3):(1, 2)).replace::<U1, _>(layout!(5:4));
    /// assert_eq!(result, layout!((2, 5):(1, 4)));
    /// ```
    fn replace, try_replace <Index: Int, M: Layout> (mode: M) -> Replace: Layout as AsLayout
        = replace(L: layout, M: mode, Index: Index::ZEROED.value), method;

    /// Adds a last mode.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(3:1).append(layout!(4:3));
    /// assert_eq!(result, layout!((3, 4):(1, 3)));
    /// ```
    fn append, try_append <M: Layout> (mode: M) -> Append: Layout as AsLayout
        = append(L: layout, M: mode, (): ()), function;

    /// Adds a first mode.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(3:1).prepend(layout!(4:3));
    /// assert_eq!(result, layout!((4, 3):(3, 1)));
    /// ```
    fn prepend, try_prepend <M: Layout> (mode: M) -> Prepend: Layout as AsLayout
        = prepend(L: layout, M: mode, (): ()), function;

    /// CuTe's `append<Rank>`: appends `mode` until there are `Rank` modes.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(4:1).append_to::<U3, _>(layout!(1:0));
    /// assert_eq!(result, layout!((4, 1, 1):(1, 0, 0)));
    /// ```
    fn append_to, try_append_to <Rank: Int, M: Layout> (mode: M) -> AppendTo: Layout as AsLayout
        = append(L: layout, M: mode, Rank: Rank::ZEROED.value), method;

    /// CuTe's `prepend<Rank>`: prepends `mode` until there are `Rank` modes.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(4:1).prepend_to::<U3, _>(layout!(1:0));
    /// assert_eq!(result, layout!((1, 1, 4):(0, 0, 1)));
    /// ```
    fn prepend_to, try_prepend_to <Rank: Int, M: Layout> (mode: M) -> PrependTo: Layout as AsLayout
        = prepend(L: layout, M: mode, Rank: Rank::ZEROED.value), method;

    /// The flat layout with the fewest modes. Only static integers merge or drop a mode.
    ///
    /// **Law:** the size stays, and every index keeps its offset.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, (1, 6)):(1, (6, 2))).coalesce();
    /// assert_eq!(result, layout!(12:1));
    /// ```
    fn coalesce, try_coalesce <> () -> Coalesce: Layout as AsLayout
        = coalesce(L: layout, (): (), (): ()), function;

    /// CuTe's `coalesce(layout, profile)`: coalesces each mode that lies under a leaf of `profile`.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, (1, 6)):(1, (6, 2))).coalesce_by(layout!((1, 1)));
    /// assert_eq!(result, layout!((2, 6):(1, 2)));
    /// ```
    fn coalesce_by, try_coalesce_by <P: Tree> (profile: P) -> CoalesceBy: Layout as AsLayout
        = coalesce(L: layout, P: profile, (): ()), function;

    /// Coalesces without the modes of static stride 0.
    ///
    /// **Law:** the set of offsets stays.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, (3, 2)):(1, (0, 4))).filter();
    /// assert_eq!(result, layout!(8:1));
    /// ```
    fn filter, try_filter <> () -> Filter: Layout as AsLayout
        = filter(L: layout, (): (), (): ()), function;

    /// CuTe's `filter(layout, profile)`: filters each mode that lies under a leaf of `profile`.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, (3, 2)):(1, (0, 4))).filter_by(layout!((1, 1)));
    /// assert_eq!(result, layout!((4, 2):(1, 4)));
    /// ```
    fn filter_by, try_filter_by <P: Tree> (profile: P) -> FilterBy: Layout as AsLayout
        = filter(L: layout, P: profile, (): ()), function;

    /// Gives the modes of static stride 0 the extent 1.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, 3):(1, 0)).filter_zeros();
    /// assert_eq!(result, layout!((4, 1):(1, 0)));
    /// ```
    fn filter_zeros, try_filter_zeros <> () -> FilterZeros: Layout as AsLayout
        = filter_zeros(L: layout, (): (), (): ()), function;

    /// Views this layout through `tiler`, which selects positions that this layout turns into offsets. A tuple acts
    /// by mode, and drops the modes that it does not reach.
    ///
    /// **Law:** `a.composition(b).at(i) == a.at(b.at(i))` for every `i < b.size()`.
    ///
    /// **Refused** when `b` steps unevenly across a mode of `a`, or its modes together carry into the next.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, 6):(6, 1)).composition(layout!((2, 3):(2, 4)));
    /// assert_eq!(result, layout!((2, 3):(12, 1)));
    /// ```
    fn composition, try_composition <T: Tiler> (tiler: T) -> Composition: Layout as AsLayout
        = composition(L: layout, T: tiler, (): ()), method;

    /// The composition with the column-major layout of `shape`.
    ///
    /// **Law:** every index keeps its offset.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, 6):(6, 1)).with_shape(layout!((8, 3)));
    /// assert_eq!(result, layout!(((4, 2), 3):((6, 1), 2)));
    /// ```
    fn with_shape, try_with_shape <S: Tree> (shape: S) -> WithShape: Layout as AsLayout
        = with_shape(L: layout, S: shape, (): ()), method;

    /// [`complement_in`](Self::complement_in) this layout's own cosize: the offsets that fill its gaps.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(3:2).complement();
    /// assert_eq!(result, layout!(2:1));
    /// ```
    fn complement, try_complement <> () -> Complement: Layout as AsLayout
        = complement(L: layout, (): (), (): ()), function;

    /// CuTe's `complement(layout, cotarget)`: where to put copies of this layout so that they cover `cotarget`.
    ///
    /// **Law:** the result increases, and the copies, less their modes of stride 0, are disjoint. They cover the
    /// cotarget unless the layout is padded, which leaves gaps.
    ///
    /// **Refused** when modes overlap or interleave, for a negative stride, and for several modes unless their strides
    /// are static.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(4:2).complement_in(layout!(24));
    /// assert_eq!(result, layout!((2, 3):(1, 8)));
    /// ```
    fn complement_in, try_complement_in <S: Tree> (cotarget: S) -> ComplementIn: Layout as AsLayout
        = complement(L: layout, S: cotarget, (): ()), function;

    /// The indices of the offsets 0, 1, 2 and so on, as far as static strides reach them without a gap.
    ///
    /// **Law:** `a.at(r.at(i)) == i` for every `i < r.size()`.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((3, 2):(2, 1)).right_inverse();
    /// assert_eq!(result, layout!((2, 3):(3, 1)));
    /// ```
    fn right_inverse, try_right_inverse <> () -> RightInverse: Layout as AsLayout
        = right_inverse(L: layout, (): (), (): ()), function;

    /// A layout that takes offsets back to indices.
    ///
    /// **Law:** `r.at(a.at(i)) == i`, or `a.at(r.at(a.at(i))) == a.at(i)` if `a` repeats offsets.
    ///
    /// **Refused** unless the strides are static, not negative, and in order of size each divide the next.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(3:2).left_inverse();
    /// assert_eq!(result, layout!((2, 3):(0, 1)));
    /// ```
    fn left_inverse, try_left_inverse <> () -> LeftInverse: Layout as AsLayout
        = left_inverse(L: layout, (): (), (): ()), function;

    /// The size of [`max_common_layout`](Self::max_common_layout): how many elements can be copied as one vector.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 4):(1, 8)).max_common_vector(layout!((8, 4):(1, 16)));
    /// assert_eq!(result, layout!(8));
    /// ```
    fn max_common_vector, try_max_common_vector <B: Layout> (other: B) -> MaxCommonVector: Int as AsInt
        = max_common_vector(L: layout, B: other, (): ()), function;

    /// The indices at which both layouts are statically known to give the offsets 0, 1, 2 and so on.
    ///
    /// **Law:** `a.at(r.at(i)) == i` and `b.at(r.at(i)) == i` for every `i < r.size()`.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, 8):(8, 1)).max_common_layout(layout!((4, 8):(16, 1)));
    /// assert_eq!(result, layout!(8:4));
    /// ```
    fn max_common_layout, try_max_common_layout <B: Layout> (other: B) -> MaxCommonLayout: Layout as AsLayout
        = max_common_layout(L: layout, B: other, (): ()), function;

    /// Splits the layout, or each mode under a tuple, into (tile, rest). A ragged count of tiles rounds up, and the last
    /// tile then reaches past the end: mask it by coordinate, or tile a [`View`](crate::View).
    ///
    /// **Law:** `r.at((i, j)) == a.at(t.at(i) + c.at(j))`, where `c` is the complement of `t` in `a.size()`.
    ///
    /// **Refused** when that composition is, and when the tiles would miss an element.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 24):(1, 8)).logical_divide(layout!(<4, 8>));
    /// assert_eq!(result, layout!(((4, 2), (8, 3)):((1, 4), (8, 64))));
    /// ```
    fn logical_divide, try_logical_divide <T: Tiler> (tiler: T) -> LogicalDivide: Layout as AsLayout
        = logical_divide(L: layout, T: tiler, (): ()), method;

    /// [`logical_divide`](Self::logical_divide), regrouped as ((tile...), (rest...)).
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 24):(1, 8)).zipped_divide(layout!(<4, 8>));
    /// assert_eq!(result, layout!(((4, 8), (2, 3)):((1, 8), (4, 64))));
    /// ```
    fn zipped_divide, try_zipped_divide <T: Tiler> (tiler: T) -> ZippedDivide: Layout as AsLayout
        = zipped_divide(L: layout, T: tiler, (): ()), method;

    /// [`logical_divide`](Self::logical_divide), regrouped as ((tile...), rest...).
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 24):(1, 8)).tiled_divide(layout!(<4, 8>));
    /// assert_eq!(result, layout!(((4, 8), 2, 3):((1, 8), 4, 64)));
    /// ```
    fn tiled_divide, try_tiled_divide <T: Tiler> (tiler: T) -> TiledDivide: Layout as AsLayout
        = tiled_divide(L: layout, T: tiler, (): ()), method;

    /// [`logical_divide`](Self::logical_divide), regrouped as (tile..., rest...).
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 24):(1, 8)).flat_divide(layout!(<4, 8>));
    /// assert_eq!(result, layout!((4, 8, 2, 3):(1, 8, 4, 64)));
    /// ```
    fn flat_divide, try_flat_divide <T: Tiler> (tiler: T) -> FlatDivide: Layout as AsLayout
        = flat_divide(L: layout, T: tiler, (): ()), method;

    /// Repeats this block, or each mode under a tuple, as (block, copies), with the copies arranged as `tiler`.
    ///
    /// **Law:** `r.at((i, j)) == a.at(i) + c.at(b.at(j))`, where `c` is the complement of `a`.
    ///
    /// **Refused** when the complement or the composition is, and when copies of a padded block would overlap. A tuple
    /// is checked within each mode only, so its modes may still overlap each other.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(3:2).logical_product(layout!(4:1));
    /// assert_eq!(result, layout!((3, (2, 2)):(2, (1, 6))));
    /// ```
    fn logical_product, try_logical_product <T: Tiler> (tiler: T) -> LogicalProduct: Layout as AsLayout
        = logical_product(L: layout, T: tiler, (): ()), function;

    /// [`logical_product`](Self::logical_product), regrouped as ((block...), (copies...)).
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 2):(1, 2)).zipped_product(layout!((3, 2):(1, 3)));
    /// assert_eq!(result, layout!(((2, 2), (3, 2)):((1, 2), (4, 12))));
    /// ```
    fn zipped_product, try_zipped_product <T: Tiler> (tiler: T) -> ZippedProduct: Layout as AsLayout
        = zipped_product(L: layout, T: tiler, (): ()), function;

    /// [`logical_product`](Self::logical_product), regrouped as ((block...), copies...).
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 2):(1, 2)).tiled_product(layout!((3, 2):(1, 3)));
    /// assert_eq!(result, layout!(((2, 2), 3, 2):((1, 2), 4, 12)));
    /// ```
    fn tiled_product, try_tiled_product <T: Tiler> (tiler: T) -> TiledProduct: Layout as AsLayout
        = tiled_product(L: layout, T: tiler, (): ()), function;

    /// [`logical_product`](Self::logical_product), regrouped as (block..., copies...).
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 2):(1, 2)).flat_product(layout!((3, 2):(1, 3)));
    /// assert_eq!(result, layout!((2, 2, 3, 2):(1, 2, 4, 12)));
    /// ```
    fn flat_product, try_flat_product <T: Tiler> (tiler: T) -> FlatProduct: Layout as AsLayout
        = flat_product(L: layout, T: tiler, (): ()), function;

    /// [`logical_product`](Self::logical_product), with each mode as (block, copies): every copy stays together.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 2):(1, 2)).blocked_product(layout!((3, 2):(1, 3)));
    /// assert_eq!(result, layout!(((2, 3), (2, 2)):((1, 4), (2, 12))));
    /// ```
    fn blocked_product, try_blocked_product <B: Layout> (grid: B) -> BlockedProduct: Layout as AsLayout
        = blocked_product(L: layout, B: grid, (): ()), function;

    /// [`logical_product`](Self::logical_product), with each mode as (copies, block): the copies interleave.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((2, 2):(1, 2)).raked_product(layout!((3, 2):(1, 3)));
    /// assert_eq!(result, layout!(((3, 2), (2, 2)):((4, 1), (12, 2))));
    /// ```
    fn raked_product, try_raked_product <B: Layout> (grid: B) -> RakedProduct: Layout as AsLayout
        = raked_product(L: layout, B: grid, (): ()), function;

    /// The [`blocked_product`](Self::blocked_product) that fills `shape`, with the copies in column-major order.
    ///
    /// **Refused** if `shape` is static and the block does not divide it. A shape with a run-time extent is rounded up.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 8):(8, 1)).tile_to_shape(layout!((32, 16)));
    /// assert_eq!(result, layout!(((8, 4), (8, 2)):((8, 64), (1, 256))));
    /// ```
    fn tile_to_shape, try_tile_to_shape <S: Tree> (shape: S) -> TileToShape: Layout as AsLayout
        = tile_to_shape(L: layout, S: shape, (): ()), function;

    /// CuTe's `tile_to_shape(block, shape, order)`: the same, with the copies in the given order.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 8):(8, 1)).tile_to_shape_by(layout!((32, 16)), LayoutRight);
    /// assert_eq!(result, layout!(((8, 4), (8, 2)):((8, 128), (1, 64))));
    /// ```
    fn tile_to_shape_by, try_tile_to_shape_by <S: Tree, O: Order> (shape: S, order: O) -> TileToShapeBy: Layout as AsLayout
        = tile_to_shape(L: layout, S: shape, O: order), function;

    /// The same memory in elements `Factor` times as large.
    ///
    /// **Law:** the offsets are the old ones divided by `Factor`.
    ///
    /// **Refused** when a stride lands inside an element. A run-time stride must be a multiple of `Factor`.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 4):(1, 8)).upcast::<U4>();
    /// assert_eq!(result, layout!((2, 4):(1, 2)));
    /// ```
    fn upcast, try_upcast <Factor: Int> () -> Upcast: Layout as AsLayout
        = upcast(L: layout, Factor: Factor::ZEROED.value, (): ()), method;

    /// The same memory with each element split in `Factor`.
    ///
    /// **Law:** each old offset `o` becomes the offsets from `o * Factor` up to the next.
    ///
    /// **Refused** unless exactly one leaf has the static stride 1.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 4):(1, 8)).downcast::<U2>();
    /// assert_eq!(result, layout!((16, 4):(1, 16)));
    /// ```
    fn downcast, try_downcast <Factor: Int> () -> Downcast: Layout as AsLayout
        = downcast(L: layout, Factor: Factor::ZEROED.value, (): ()), method;

    /// CuTe's `recast_layout`: the [`upcast`](Self::upcast) or [`downcast`](Self::downcast) from one element type to another.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((8, 4):(1, 8)).recast::<u16, f32>();
    /// assert_eq!(result, layout!((4, 4):(1, 4)));
    /// ```
    fn recast, try_recast <Old: Width, New: Width> () -> Recast: Layout as AsLayout
        = recast(L: layout, <Old as Width>::Bits: Old::Bits::ZEROED.value, <New as Width>::Bits: New::Bits::ZEROED.value), method;

    /// The bytes that the [`cosize`](Self::cosize) takes in elements of the type `Element`.
    ///
    /// **Law:** they are the fewest whole bytes that hold that many elements.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!((4, 3):(1, 8)).size_in_bytes::<u16>();
    /// assert_eq!(result, layout!(40));
    /// ```
    fn size_in_bytes, try_size_in_bytes <Element: Width> () -> SizeInBytes: Int as AsInt
        = size_in_bytes(L: layout, <Element as Width>::Bits: Element::Bits::ZEROED.value, (): ()), method;

    /// CuTe's `get_nonswizzle_portion`: the layout without its swizzle, and without the offset inside that.
    ///
    /// **Law:** the swizzle of that offset plus `R(i)` is `self.at(i)`.
    ///
    /// ```
    /// # use layout_types::{prelude::*, typenum::*};
    /// let result = layout!(Sw<3, 3, 3> o 0 o (8, 64):(64, 1)).unswizzled();
    /// assert_eq!(result, layout!((8, 64):(64, 1)));
    /// ```
    fn unswizzled, try_unswizzled <> () -> Unswizzled: Layout as AsLayout
        = get_nonswizzle_portion(L: layout, (): (), (): ()), method;
}
