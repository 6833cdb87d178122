//! The operations that are not methods of a layout: those on shapes and coordinates, and those that make a layout.

use layout_core::Error;

use super::{MakeLayoutTv, SliceAndOffset, Slicing};
use crate::type_level::call::Call;
use crate::type_level::gate::Outcome;
use crate::type_level::{Export, op};
use crate::{Int, Layout, Order, Slicer, Swizzle, Tiler, Tree};

/// Each row gives a function, its `try_` form, and an alias for the result.
macro_rules! functions {
    ($(
        $(#[doc = $doc:literal])*
        fn $name:ident, $try_name:ident($($operand:ident: $G:ident: $Bound:ident),*) -> $Result:ident as $Conversion:ident = $rule:ident;
    )*) => {
        pub(crate) mod results {
            use crate::type_level::gate::Outcome;
            use crate::type_level::{Export, op};

            $(
                #[doc = concat!("The result of [`", stringify!($name), "`](crate::functions::", stringify!($name), ").")]
                pub type $Result<$($G),*> = <Outcome<op::$rule, $($G),*> as Export>::$Conversion;
            )*
        }

        $(
            $(#[doc = $doc])*
            #[layout_macros::declared_at($name)]
            #[inline(always)]
            #[track_caller]
            pub fn $name<$($G: $Bound),*>($($operand: $G),*) -> results::$Result<$($G),*> {
                check_at_build!(<functions!(@call $rule, results::$Result<$($G),*>, $($G),*)>::PLAN.accept());
                functions!(@run run $rule $($operand)*)
            }

            #[doc = concat!("[`", stringify!($name), "`], returning a refusal as an error.")]
            #[layout_macros::declared_at($try_name)]
            #[inline(always)]
            pub fn $try_name<$($G: $Bound),*>($($operand: $G),*) -> Result<results::$Result<$($G),*>, Error> {
                functions!(@run try_run $rule $($operand)*)
            }
        )*
    };
    (@call $rule:ident, $Out:ty, $A:ty, $B:ty, $C:ty) => { Call<op::$rule, $A, $B, $C, $Out> };
    (@call $rule:ident, $Out:ty, $($Given:ty),*) => { functions!(@call $rule, $Out, $($Given,)* ()) };
    (@run $how:ident $rule:ident $a:tt $b:tt $c:tt) => { Call::<op::$rule, _, _, _, _>::$how($a, $b, $c) };
    (@run $how:ident $rule:ident $($given:tt)*) => { functions!(@run $how $rule $($given)* ()) };
}

functions! {
    /// The number of indices of a layout or a shape.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(size(layout!((4, 6):({6}, 1))), layout!(24));
    /// ```
    fn size, try_size(operand: X: Tiler) -> Size as AsInt = size;

    /// [`Layout::cosize`], static if it can be.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(cosize(layout!((4, 3):(1, 8))), layout!(20));
    /// ```
    fn cosize, try_cosize(layout: L: Layout) -> Cosize as AsInt = cosize;

    /// The number of top-level modes of a layout or a shape.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(rank(layout!((4, (2, 3)))), layout!(2));
    /// ```
    fn rank, try_rank(operand: X: Tiler) -> Rank as AsInt = rank;

    /// How deeply a layout or a shape nests.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(depth(layout!((4, (2, 3)))), layout!(2));
    /// ```
    fn depth, try_depth(operand: X: Tiler) -> Depth as AsInt = depth;

    /// The size of each top-level mode of a layout or a shape.
    ///
    /// **Law:** the result is [`compatible`] with the operand's shape, if that is a tuple.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(product_each(layout!(((2, 3), 5))), layout!((6, 5)));
    /// ```
    fn product_each, try_product_each(operand: X: Tiler) -> ProductEach as AsTree = product_each;

    /// The column-major layout of a shape, or the layout whose modes are a tuple of layouts.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(make_layout(layout!((4, (2, 3)))), layout!((4, (2, 3)):(1, (4, 8))));
    /// assert_eq!(make_layout((layout!(3:1), layout!(4:3))), layout!((3, 4):(1, 3)));
    /// ```
    fn make_layout, try_make_layout(parts: P: Tiler) -> MakeLayout as AsLayout = make_layout;

    /// CuTe's `make_layout(shape, stride)`.
    ///
    /// **Refused** unless the two nest alike.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(with_stride(layout!((4, 6)), layout!((6, 1))), layout!((4, 6):(6, 1)));
    /// ```
    fn with_stride, try_with_stride(shape: S: Tree, stride: D: Tree) -> WithStride as AsLayout = with_stride;

    /// The compact layout whose strides grow in the given order. With `LayoutRight` it is CuTe's row-major `make_layout`.
    ///
    /// **Law:** a mode's stride is the size of all the modes with an earlier place. Run-time places come last.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(make_ordered_layout(layout!((2, 3, 5)), layout!((2, 0, 1))), layout!((2, 3, 5):(15, 1, 3)));
    /// ```
    fn make_ordered_layout, try_make_ordered_layout(shape: S: Tree, order: O: Order) -> MakeOrderedLayout as AsLayout = make_ordered_layout;

    /// The layout that maps each coordinate to itself.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(make_identity_layout(layout!((4, 3))), layout!((4, 3):(1@0, 1@1)));
    /// ```
    fn make_identity_layout, try_make_identity_layout(shape: S: Tree) -> MakeIdentityLayout as AsLayout = make_identity_layout;

    /// The coordinate of an index in a shape, with one integer for each leaf.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(idx2crd(layout!(16), layout!((3, (2, 3)))), layout!((1, (1, 2))));
    /// ```
    fn idx2crd, try_idx2crd(index: I: Tree, shape: S: Tree) -> Idx2crd as AsTree = idx2crd;

    /// CuTe's `idx2crd(offset, shape, stride)`: the coordinate that `shape:stride` maps to an offset.
    ///
    /// **Refused** if the coordinate that the strides read from the offset does not map back to it.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(idx2crd_by(layout!(7), layout!((4, 6)), layout!((6, 1))), layout!((1, 1)));
    /// ```
    fn idx2crd_by, try_idx2crd_by(offset: I: Tree, shape: S: Tree, stride: D: Tree) -> Idx2crdBy as AsTree = idx2crd;

    /// The index of a coordinate in a shape.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(crd2idx(layout!((1, 5)), layout!((3, (2, 3)))), layout!(16));
    /// ```
    fn crd2idx, try_crd2idx(coordinate: I: Tree, shape: S: Tree) -> Crd2idx as AsInt = crd2idx;

    /// CuTe's `crd2idx(coordinate, shape, stride)`: the offset that `shape:stride` gives a coordinate.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(crd2idx_by(layout!((1, 1)), layout!((4, 6)), layout!((6, 1))), layout!(7));
    /// ```
    fn crd2idx_by, try_crd2idx_by(coordinate: I: Tree, shape: S: Tree, stride: D: Tree) -> Crd2idxBy as AsTree = crd2idx;

    /// Divides a shape by mode, or takes an integer out of it from the left.
    ///
    /// **Refused** where neither of two numbers divides the other.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(shape_div(layout!((3, 6)), layout!(6)), layout!((1, 3)));
    /// ```
    fn shape_div, try_shape_div(shape: S: Tree, divisor: D: Tree) -> ShapeDiv as AsTree = shape_div;

    /// Divides a shape, rounding up: the shape of the count of tiles. The divisor is a shape or a layout.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(ceil_div(layout!((10, 7)), layout!((4, 2))), layout!((3, 4)));
    /// ```
    fn ceil_div, try_ceil_div(shape: S: Tree, divisor: D: Tiler) -> CeilDiv as AsTree = ceil_div;

    /// 1 if every coordinate of `a` is one of `b` and they have the same size, and otherwise 0.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(compatible(layout!(24), layout!((4, 6))), layout!(1));
    /// ```
    fn compatible, try_compatible(a: A: Tiler, b: B: Tiler) -> Compatible as AsInt = compatible;

    /// 1 if both nest alike, and otherwise 0.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(congruent(layout!((4, 6)), layout!((1, (2, 3)))), layout!(0));
    /// ```
    fn congruent, try_congruent(a: A: Tiler, b: B: Tiler) -> Congruent as AsInt = congruent;

    /// 1 if `b` nests at least wherever `a` does, and otherwise 0.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(weakly_congruent(layout!((4, 6)), layout!((1, (2, 3)))), layout!(1));
    /// ```
    fn weakly_congruent, try_weakly_congruent(a: A: Tiler, b: B: Tiler) -> WeaklyCongruent as AsInt = weakly_congruent;
}

/// [`Layout::slice`] as a function, with the coordinate first; see there for an example.
#[inline(always)]
#[track_caller]
pub fn slice<C: Slicer, L: Layout>(coordinate: C, layout: L) -> L::Slice<C> {
    check_at_build!(Call::<op::slice, C, L, (), L::Slice<C>>::PLAN.accept());
    Call::<op::slice, _, _, _, _>::run(coordinate, layout, ())
}

/// [`Layout::dice`] as a function, with the coordinate first; see there for an example.
#[inline(always)]
#[track_caller]
pub fn dice<C: Slicer, L: Layout>(coordinate: C, layout: L) -> L::Dice<C> {
    check_at_build!(Call::<op::dice, C, L, (), L::Dice<C>>::PLAN.accept());
    Call::<op::dice, _, _, _, _>::run(coordinate, layout, ())
}

/// [`Layout::slice_and_offset`] as a function, with the coordinate first; see there for an example.
#[inline(always)]
#[track_caller]
pub fn slice_and_offset<C: Slicer, L: Layout>(coordinate: C, layout: L) -> SliceAndOffset<L, C> {
    check_at_build!(Slicing::<L, C>::PLAN.accept());
    Slicing::<L, C>::run(coordinate, layout, ())
}

type Dealing<Threads, Values> = Call<op::make_layout_tv, Threads, Values, (), MakeLayoutTv<Threads, Values>>;

/// A tile's shape, and the layout from (thread, value) to a column-major index of the tile, in which each thread holds
/// one block of neighbouring elements. `threads` numbers the blocks, and `values` the elements of one.
///
/// **Law:** the layout gives each index of the tile once, and is the right inverse of `raked_product(threads, values)`.
///
/// **Refused** unless both number from 0 without gaps.
///
/// ```
/// # use layout_types::prelude::*;
/// let (tile, thread_values) = make_layout_tv(layout!((4, 32):(32, 1)), layout!((4, 8):(8, 1)));
/// assert_eq!((tile, thread_values), (layout!((16, 256)), layout!(((32, 4), (8, 4)):((128, 4), (16, 1)))));
/// ```
#[inline(always)]
#[track_caller]
pub fn make_layout_tv<Threads: Layout, Values: Layout>(
    threads: Threads,
    values: Values,
) -> MakeLayoutTv<Threads, Values> {
    check_at_build!(Dealing::<Threads, Values>::PLAN.accept());
    Dealing::<Threads, Values>::run(threads, values, ())
}

/// [`make_layout_tv`], returning a refusal as an error.
#[inline(always)]
pub fn try_make_layout_tv<Threads: Layout, Values: Layout>(
    threads: Threads,
    values: Values,
) -> Result<MakeLayoutTv<Threads, Values>, Error> {
    Dealing::<Threads, Values>::try_run(threads, values, ())
}

type Over<S, L> = <Outcome<op::composition, S, L> as Export>::AsLayout;

impl<Bits: Int, Base: Int, Shift: Int> Swizzle<Bits, Base, Shift> {
    /// `self o 0 o layout`. **Refused** if `layout` has a swizzle already.
    #[inline(always)]
    #[track_caller]
    pub fn composition<L: Layout>(self, layout: L) -> Over<Self, L> {
        check_at_build!(Call::<op::composition, Self, L, (), Over<Self, L>>::PLAN.accept());
        Call::<op::composition, _, _, _, _>::run(self, layout, ())
    }
}
