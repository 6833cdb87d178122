//! The algebra on anything that has a layout and an origin: views, and tensors of coordinates.

#![allow(unsafe_code)]

mod coordinates;
mod subject;
#[macro_use]
mod table;

use layout_core::Error;

pub(crate) use coordinates::check_flat;
pub use coordinates::{CoordTensor, make_identity_tensor, make_tensor};
pub use subject::{Subject, composition, flat_divide, logical_divide, tiled_divide, with_shape, zipped_divide};

use crate::type_level::call::Call;
use crate::type_level::gate::Outcome;
use crate::type_level::operand::Describe;
use crate::type_level::{Export, Operation, Term, op};
use crate::{Fragment, Int, Layout, Slicer, Stride, Tiler, Tree};

pub trait Sealed {}

/// The origin and the layout of a term that is a tensor.
pub(crate) type Placed<T> =
    CoordTensor<<<T as Term>::First as Export>::AsTree, <<T as Term>::Second as Export>::AsLayout>;
/// The part of the tensor `X` that `Op` gives.
pub(crate) type Part<X, Op, B, C> = <X as Tensor>::With<
    <<Outcome<Op, <X as Tensor>::Described, B, C> as Term>::Second as Export>::AsLayout,
    <<Outcome<Op, <X as Tensor>::Described, B, C> as Term>::First as Export>::AsTree,
>;
/// The call that makes a `Part`. Here and elsewhere, an alias in `-ing` is a `Call`.
pub(crate) type Parting<X, Op, B, C> = Call<
    <X as Tensor>::Checked<Op>,
    <X as Tensor>::Described,
    B,
    C,
    Placed<Outcome<Op, <X as Tensor>::Described, B, C>>,
>;
/// The tensor `X` with the layout that `Op` gives.
pub(crate) type Reshaped<X, Op, B, C> =
    <X as Tensor>::With<<Outcome<Op, <X as Tensor>::Layout, B, C> as Export>::AsLayout, <X as Tensor>::Origin>;
pub(crate) type Reshaping<X, Op, B, C> = Call<
    <X as Tensor>::Checked<Op>,
    <X as Tensor>::Layout,
    B,
    C,
    <Outcome<Op, <X as Tensor>::Layout, B, C> as Export>::AsLayout,
>;
pub(crate) type ThreadCount<Threads> =
    Call<op::thread_count, Threads, (), (), <Outcome<op::thread_count, Threads> as Export>::AsInt>;

/// Checks what the types show of dealing a tensor out to all of `Threads`.
#[track_caller]
pub(crate) const fn check_partitions<X: Tensor, Threads: Layout>() {
    ThreadCount::<Threads>::PLAN.accept();
    Parting::<X, X::Dealing, Threads, usize>::PLAN.accept();
}

/// The part that `Op` gives, or a panic.
///
/// # Safety
///
/// `Op` must prove the bounds of a view's part. The caller gives up the elements that the part has.
#[inline(always)]
#[track_caller]
pub(crate) unsafe fn part<X: Tensor, Op: Operation, B: Describe, C: Describe>(
    tensor: &X,
    b: B,
    c: C,
) -> Part<X, Op, B, C> {
    let placed = Parting::<X, Op, B, C>::run(tensor.described(), b, c);
    // SAFETY: the caller's.
    unsafe { tensor.with(placed.layout, placed.origin) }
}

/// The part that `Op` gives, or its refusal.
///
/// # Safety
///
/// As for [`part`].
#[inline(always)]
pub(crate) unsafe fn try_part<X: Tensor, Op: Operation, B: Describe, C: Describe>(
    tensor: &X,
    b: B,
    c: C,
) -> Result<Part<X, Op, B, C>, Error> {
    let placed = Parting::<X, Op, B, C>::try_run(tensor.described(), b, c)?;
    // SAFETY: the caller's.
    Ok(unsafe { tensor.with(placed.layout, placed.origin) })
}

tensor_trait! {
    /// The algebra on a [`View`](crate::View), a [`ViewMut`](crate::ViewMut) or a [`CoordTensor`]. This trait is sealed.
    ///
    /// Each operation gives the same layout as on a bare [`Layout`](trait@Layout), and starts the result at the right
    /// element. On a view it is also **refused** if the result would reach past the view's end, and on a mutable view
    /// if it would repeat an element or share one between threads. A `CoordTensor` has no end, so partition one
    /// beside a ragged view and use it for a [masked copy](crate::View::load_masked).
    ///
    /// ```
    /// use layout_types::prelude::*;
    ///
    /// let mut data = [0; 24];
    /// let matrix = ViewMut::new(&mut data, layout!((4, 6):(1, 4)))?;
    /// matrix.local_partition(layout!((2, 3):(1, 2)), 3).fill(1);
    /// assert!((0..24).filter(|&offset| data[offset] == 1).eq([5, 7, 17, 19]));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[diagnostic::on_unimplemented(
        message = "this is not a tensor",
        label = "not a tensor",
        note = "give a `View`, a `ViewMut`, a fragment's `view()`, or `make_tensor(layout)`"
    )]
    pub trait Tensor {
        /// The type of the layout.
        type Layout: Layout;
        /// This kind of tensor with another layout. Only a [`CoordTensor`] has its origin in its type.
        type With<L: Layout, Origin: Tree>: Tensor<Layout = L>;
        /// A `CoordTensor`'s first element. A view has `()`, since its origin is in its pointer.
        #[doc(hidden)]
        type Origin: Tree;
        /// What the rules are given: a view's layout, or all of a `CoordTensor`.
        #[doc(hidden)]
        type Described: Describe;
        /// `Op`, with the checks that this kind of tensor needs.
        #[doc(hidden)]
        type Checked<Op: Operation>: Operation;
        /// The rule of `local_partition` and `local_partition_by`.
        #[doc(hidden)]
        type Dealing: Operation;

        /// The layout.
        fn layout(&self) -> Self::Layout;
        #[doc(hidden)]
        fn described(&self) -> Self::Described;
        #[doc(hidden)]
        fn own_origin(&self) -> Self::Origin;

        /// # Safety
        ///
        /// For a view, `layout` from the offset `origin` must give only elements that it has. For a mutable one it
        /// must give each once, and the caller gives them up.
        #[doc(hidden)]
        unsafe fn with<L: Layout, Origin: Tree>(&self, layout: L, origin: Origin) -> Self::With<L, Origin>;

        /// Every thread's [`local_partition`](Self::local_partition), from thread 0 up. Together they have each
        /// element once, so a mutable view's parts can go to different threads.
        ///
        /// **Refused** unless `threads` numbers its threads from 0 without gaps.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let mut data = [0; 7];
        /// let parts = ViewMut::new(&mut data, layout!(7:1))?.partitions(layout!(3:1));
        /// std::thread::scope(|scope| {
        ///     for (mut part, thread) in parts.zip(0..) {
        ///         scope.spawn(move || part.fill(thread));
        ///     }
        /// });
        /// assert_eq!(data, [0, 1, 2, 0, 1, 2, 0]);
        /// # Ok::<(), layout_types::Error>(())
        /// ```
        #[inline(always)]
        #[track_caller]
        fn partitions<Threads: Layout>(
            self,
            threads: Threads,
        ) -> impl ExactSizeIterator<Item = results::LocalPartition<Self, Threads>> {
            check_at_build!(check_partitions::<Self, Threads>());
            let count = ThreadCount::<Threads>::run(threads, (), ()).value() as usize;
            // SAFETY: the rule proves each part's bounds, and different threads have different places in a tile.
            (0..count).map(#[inline(always)] move |thread| unsafe { part::<_, Self::Dealing, _, _>(&self, threads, thread) })
        }

        /// A fragment of this tensor's shape, with `value` everywhere and the layout
        /// [`make_fragment_like`](Layout::make_fragment_like). The extents must be static.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let part = View::new(&[1, 2, 3, 4, 5, 6, 7, 8], layout!((2, 4):(4, 1)))?.local_partition(layout!((1, 2):(0, 1)), 1);
        /// let mut registers = part.make_fragment(0);
        /// copy(part, registers.view_mut());
        /// assert_eq!(registers.as_slice(), [2, 6, 4, 8]);
        /// # Ok::<(), layout_types::Error>(())
        /// ```
        #[inline(always)]
        #[track_caller]
        fn make_fragment<T: Copy>(&self, value: T) -> Fragment<T, <Self::Layout as Layout>::MakeFragmentLike> {
            check_at_build!(crate::view::check_fragment_like::<Self::Layout>());
            Fragment::filled_after_check(value)
        }
    }

    reshaping {
        /// The elements that `tiler` selects: `result[i] == self[tiler.at(i)]`, or the same by mode.
        ///
        /// A tiler that repeats an index makes a broadcast or overlapping windows, which can only be read.
        fn composition, try_composition<T: Tiler>(tiler: T) -> Composition = composition(T: tiler, (): ());
        "composition(layout!((2, 3)))" == [0, 6, 1, 7, 2, 8];

        /// The elements in the same order, with another shape. A smaller shape takes the first of them.
        fn with_shape, try_with_shape<S: Tree>(shape: S) -> WithShape = with_shape(S: shape, (): ());
        "with_shape(layout!((2, 12))).slice((Keep, 1))" == [12, 18];

        /// Splits each tiled mode into (tile, rest). On a view, the tiler must divide it exactly.
        fn logical_divide, try_logical_divide<T: Tiler>(tiler: T) -> LogicalDivide = logical_divide(T: tiler, (): ());
        "logical_divide(layout!((2, 3))).slice((0, (Keep, 1)))" == [3, 4, 5];

        /// Divides into (tile, rest). On a view, the tiler must divide it exactly.
        fn zipped_divide, try_zipped_divide<T: Tiler>(tiler: T) -> ZippedDivide = zipped_divide(T: tiler, (): ());
        "zipped_divide(layout!((2, 3))).slice((0, Keep))" == [0, 12, 3, 15];

        /// Divides into (tile, rest...). On a view, the tiler must divide it exactly.
        fn tiled_divide, try_tiled_divide<T: Tiler>(tiler: T) -> TiledDivide = tiled_divide(T: tiler, (): ());
        "tiled_divide(layout!((2, 2))).slice((Keep, 1, 2))" == [16, 22, 17, 23];

        /// Divides into (tile..., rest...). On a view, the tiler must divide it exactly.
        fn flat_divide, try_flat_divide<T: Tiler>(tiler: T) -> FlatDivide = flat_divide(T: tiler, (): ());
        "flat_divide(layout!((2, 2))).slice((0, Keep, 1, 2))" == [16, 17];

        /// Removes the nesting.
        fn flatten, try_flatten<>() -> Flatten = flatten((): (), (): ());
        "zipped_divide(layout!((2, 2))).flatten().slice((0, Keep, 1, 2))" == [16, 17];

        /// The same elements in the same order, with the fewest modes.
        fn coalesce, try_coalesce<>() -> Coalesce = coalesce((): (), (): ());
        "transposed().coalesce().window(3, 5)" == [5, 6, 7];

        /// Nests the modes from `Begin` to `End` as one.
        fn group, try_group<Begin: Int, End: Int>() -> Group = group(Begin: Begin::ZEROED.value, End: End::ZEROED.value);
        "flat_divide(layout!((2, 2))).group::<U2, U4>().slice((0, Keep, 5))" == [16, 17];

        /// The modes in another order. On a view, `Indices` must name each of them once.
        fn select, try_select<Indices: Tree>() -> Select = select(Indices: Indices::ZEROED.value, (): ());
        "select::<(U1, U0)>().slice((2, Keep))" == [2, 8, 14, 20];
    }

    parts {
        /// The modes under a [`Keep`](crate::Keep), at the given place in the others, which must be in bounds.
        fn slice, try_slice<C: Slicer>(coordinate: C) -> Slice = op::slice_within, (C: coordinate, (): ()), method;
        "slice((Keep, 2))" == [2, 8, 14, 20];

        /// The block of `shape` whose first element is at `corner`. It must lie within the tensor.
        ///
        /// Unlike tiles, windows can start anywhere, as a stencil's neighbours do.
        fn window, try_window<S: Tree, C: Tree>(shape: S, corner: C) -> Window = op::window, (S: shape, C: corner), method;
        "window(layout!((2, 2)), (1, 3))" == [9, 15, 10, 16];

        /// One tile: its modes, and then a mode for each [`Keep`](crate::Keep) in `coordinate`, which runs over tiles.
        ///
        /// On a view, each tile taken must be whole. [`tile`](crate::View::tile) also gives clipped edges.
        fn local_tile, try_local_tile<T: Tiler, C: Slicer>(tiler: T, coordinate: C) -> LocalTile
            = op::inner_partition, (T: tiler, C: coordinate), function;
        "local_tile(layout!((2, 2)), (1, 2))" == [16, 22, 17, 23];

        /// [`local_tile`](Self::local_tile) without the modes of `tiler` and `coordinate` that `projection` marks
        /// with `X`. So one (M,N,K) tiler serves A, B and C.
        fn local_tile_by, try_local_tile_by<T: Tiler, C: Slicer, P: Slicer>(tiler: T, coordinate: C, projection: P) -> LocalTileBy
            = op::local_tile_by, (T: tiler, (C, P): (coordinate, projection)), function;
        "local_tile_by(layout!((2, 8, 2)), (1, 0, 2), layout!((1, X, 1)))" == [16, 22, 17, 23];

        /// CuTe's other name for [`local_tile`](Self::local_tile): all of one tile.
        fn inner_partition, try_inner_partition<T: Tiler, C: Slicer>(tiler: T, coordinate: C) -> InnerPartition
            = op::inner_partition, (T: tiler, C: coordinate), function;
        "inner_partition(layout!((2, 2)), 5)" == [16, 22, 17, 23];

        /// The element at `coordinate` of every tile. On a view, every tile must have it.
        fn outer_partition, try_outer_partition<T: Tiler, C: Slicer>(tiler: T, coordinate: C) -> OuterPartition
            = op::outer_partition, (T: tiler, C: coordinate), function;
        "outer_partition(layout!((2, 3)), (1, 2))" == [8, 20, 11, 23];

        /// One thread's elements, when they are dealt out in turn. `threads` maps each place in a tile of its own
        /// shape to a thread, and the thread gets that place of every tile.
        ///
        /// Where the threads do not divide a view, the later ones get fewer elements, and that extent is a run-time one.
        /// A `CoordTensor` rounds up instead, as CuTe does.
        fn local_partition, try_local_partition<Threads: Layout>(threads: Threads, thread: usize) -> LocalPartition
            = X::Dealing, (Threads: threads, usize: thread), function;
        "local_partition(layout!((2, 3):(3, 1)), 5)" == [8, 20, 11, 23];

        /// [`local_partition`](Self::local_partition) without the modes of `threads` that `projection` marks with `X`.
        ///
        /// Threads that differ only in those modes share their elements, so on a mutable view this is **refused**.
        fn local_partition_by, try_local_partition_by<Threads: Layout, P: Slicer>(threads: Threads, thread: usize, projection: P)
            -> LocalPartitionBy = X::Dealing, (Threads: threads, (usize, P): (thread, projection)), function;
        "local_partition_by(layout!((2, 3):(3, 1)), 5, layout!((1, X))).slice((Keep, 0))" == [6, 18];
    }
}
