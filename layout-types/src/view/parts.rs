//! Tiles, slices and other views of a view's elements.

use core::marker::PhantomData;

use layout_core::Error;

use super::{View, ViewMut};
use crate::algebra::check_cast;
use crate::tensor::{self, Parting, Sealed};
use crate::type_level::build_checks::check_derivations;
use crate::type_level::call::Call;
use crate::type_level::gate::Outcome;
use crate::type_level::{Export, Operation, Reading, Term, Writing, op};
use crate::values::structure::Structure;
use crate::values::walk::Walk;
use crate::{Dyn, Int, Layout, Slicer, Stride, Tensor, Tree};
use results::{ClippedTile, SplitAt, Transposed, ViewSlice, WholeTile};

pub mod results {
    use super::*;

    /// The layout of [`View::transposed`].
    pub type Transposed<L> = <Outcome<op::transpose, L> as Export>::AsLayout;
    /// The layout of [`View::slice`].
    pub type ViewSlice<L, C> = <<Outcome<op::slice_within, L, C> as Term>::Second as Export>::AsLayout;
    /// The layout of either half from [`View::split_at`] along the mode `Mode`.
    pub type SplitAt<L, Mode> =
        <<<Outcome<op::split_at, L, Mode, usize> as Term>::Second as Term>::First as Export>::AsLayout;
    /// The layout of a [`Tile::Whole`] of `L` with the shape `S`.
    pub type WholeTile<L, S, C = usize> = <<Outcome<op::tile_at, L, S, C> as Term>::First as Export>::AsLayout;
    /// The layout of a [`Tile::Edge`], and of [`View::block`].
    pub type ClippedTile<L, S, C = usize> =
        <<<Outcome<op::tile_at, L, S, C> as Term>::Second as Term>::First as Export>::AsLayout;
}

type Transposing<L> = Call<op::transpose, L, (), (), Transposed<L>>;
/// Gives the two halves' layouts, and how far the pointer moves for the second.
type Splitting<L, Mode> = Call<op::split_at, L, Mode, usize, (SplitAt<L, Mode>, SplitAt<L, Mode>, Dyn)>;
type Grid<L, S> = <Outcome<op::tile_grid, L, S> as Export>::AsLayout;
pub(super) type Counting<L, S> = Call<op::tile_grid, L, S, (), Grid<L, S>>;
/// A tile's layout if it is whole, its layout if it is clipped, how far the pointer moves, and whether it is whole.
type Cut<L, S, C> = (WholeTile<L, S, C>, ClippedTile<L, S, C>, Dyn, Dyn);
pub(super) type Tiling<L, S, C> = Call<op::tile_at, L, S, C, Cut<L, S, C>>;

/// One tile of a view: whole, with the tile's own static shape, or clipped at the view's edge.
///
/// ```
/// use layout_types::prelude::*;
///
/// let data = [0; 190];
/// let matrix = View::new(&data, layout!((10, 19):(19, 1)))?;
/// let Tile::Whole(first) = matrix.tile(layout!((4, 8)), (0, 0)) else { unreachable!() };
/// let Tile::Edge(last) = matrix.tile(layout!((4, 8)), (2, 2)) else { unreachable!() };
/// assert_eq!(format!("{:#} {:#}", first.layout(), last.layout()), "(_4,_8):(_19,_1) (2,3):(_19,_1)");
/// # Ok::<(), layout_types::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Tile<Whole, Edge> {
    /// A tile that lies within the view.
    Whole(Whole),
    /// The part of a tile that does, with run-time extents.
    Edge(Edge),
}

impl<Whole, Edge> Tile<Whole, Edge> {
    /// Pairs this tile with the matching one of another view. Panics if one is whole and the other is not.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let (a, b) = (View::new(&[1, 2, 3], layout!(3:1))?, View::new(&[4, 5, 6], layout!(3:1))?);
    /// let Tile::Edge((a, b)) = a.tile(layout!(2), 1).zip(b.tile(layout!(2), 1)) else { unreachable!() };
    /// assert_eq!((a[0], b[0]), (3, 6));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn zip<OtherWhole, OtherEdge>(
        self,
        other: Tile<OtherWhole, OtherEdge>,
    ) -> Tile<(Whole, OtherWhole), (Edge, OtherEdge)> {
        match (self, other) {
            (Self::Whole(first), Tile::Whole(second)) => Tile::Whole((first, second)),
            (Self::Edge(first), Tile::Edge(second)) => Tile::Edge((first, second)),
            _ => panic!("cannot pair a whole tile with an edge\nhelp: tile two views of one shape by one tile"),
        }
    }
}

/// The tile at a counter of the layout's own grid, whose checks it does not repeat.
#[inline(always)]
#[track_caller]
fn cut<L: Layout, S: Tree>(layout: L, shape: S, place: impl Tree) -> Cut<L, S, usize> {
    Call::<op::tile_in_grid, _, _, _, _>::run(layout, shape, place)
}

type CountingBoth<L, S, M> = Call<op::common_grid, L, S, M, Grid<L, S>>;
/// The same tile of a view and of a mutable one.
type TilePair<'a, 'b, T, U, L, M, S> = Tile<
    (View<'a, T, WholeTile<L, S>>, ViewMut<'b, U, WholeTile<M, S>>),
    (View<'a, T, ClippedTile<L, S>>, ViewMut<'b, U, ClippedTile<M, S>>),
>;

impl<'a, T, L: Layout> View<'a, T, L> {
    /// `layout`, moved by `shift`, must select some of this view's indices, each once.
    #[inline(always)]
    fn part<P>(&self, layout: P, shift: impl Stride) -> View<'a, T, P> {
        View { origin: self.address(shift.value()), layout, borrow: PhantomData }
    }

    /// Every [`tile`](Self::tile) of this view, with the same tile of `to`.
    ///
    /// **Refused** unless both have the same extents.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [0; 5];
    /// let (from, to) = (View::new(&[1, 2, 3, 4, 5], layout!(5:1))?, ViewMut::new(&mut data, layout!(5:1))?);
    /// for pair in from.zip_tiles(to, layout!(4)) {
    ///     match pair {
    ///         Tile::Whole((from, to)) => copy(from, to),
    ///         Tile::Edge((_, mut to)) => to.fill(-1),
    ///     }
    /// }
    /// assert_eq!(data, [1, 2, 3, 4, -1]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn zip_tiles<'b, U, M: Layout, S: Tree>(
        self,
        to: ViewMut<'b, U, M>,
        shape: S,
    ) -> impl ExactSizeIterator<Item = TilePair<'a, 'b, T, U, L, M, S>> {
        check_at_build!(CountingBoth::<L, S, M>::PLAN.accept());
        Walk::new(CountingBoth::<L, S, M>::run(self.layout, shape, to.layout()).inner_modes(), ()).map(
            #[inline(always)]
            move |(place, ())| {
                let (ours, theirs) = (cut(self.layout, shape, place), cut(to.layout(), shape, place));
                self.tile_of(ours).zip(to.tile_of((theirs.0, theirs.1, theirs.2, ours.3)))
            },
        )
    }
}

impl<'a, T, L: Layout> ViewMut<'a, T, L> {
    /// As for a `View`. The caller gives up the elements that it selects.
    #[inline(always)]
    fn part<P: Layout>(&self, layout: P, shift: impl Stride) -> ViewMut<'a, T, P> {
        ViewMut::exclusive(self.view.part(layout, shift))
    }
}

/// The same methods serve both kinds of view. Each consumes it, and different tiles or halves share no index.
macro_rules! parts {
    ($View:ident, $Checked:ident, $example:literal) => {
        impl<T, L: Layout> Sealed for $View<'_, T, L> {}

        #[diagnostic::do_not_recommend]
        impl<'a, T, L: Layout> Tensor for $View<'a, T, L> {
            type Layout = L;
            type With<P: Layout, Origin: Tree> = $View<'a, T, P>;
            type Origin = ();
            type Described = L;
            type Checked<Op: Operation> = $Checked<Op>;
            type Dealing = op::clipped_partition;

            #[inline(always)]
            fn layout(&self) -> L {
                $View::layout(self)
            }

            #[inline(always)]
            fn described(&self) -> L {
                self.layout()
            }

            #[inline(always)]
            fn own_origin(&self) {}

            #[inline(always)]
            unsafe fn with<P: Layout, Origin: Tree>(&self, layout: P, origin: Origin) -> $View<'a, T, P> {
                let mut shift = [0];
                origin.write_parts(&mut shift);
                self.part(layout, Dyn(shift[0]))
            }
        }

        #[layout_macros::with_hygiene_of($View)]
        impl<'a, T, L: Layout> $View<'a, T, L> {
            /// The same view, with its layout [`cast`](Layout::cast) to another type.
            ///
            /// ```
            #[doc = $example]
            /// let any = view.cast::<Layout!((?, ?):(?, ?))>();
            /// assert!(any.try_cast::<Layout!((?, ?):(1, ?))>().is_err());
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[inline(always)]
            #[track_caller]
            pub fn cast<Target: Layout>(self) -> $View<'a, T, Target> {
                check_at_build!(check_cast::<L, Target>());
                self.part(Call::<op::cast, _, _, _, _>::run(self.layout(), (), ()), Dyn(0))
            }

            /// [`cast`](Self::cast), returning a refusal as an error.
            #[inline(always)]
            pub fn try_cast<Target: Layout>(self) -> Result<$View<'a, T, Target>, Error> {
                check_at_build!(check_derivations::<Target>());
                Ok(self.part(Call::<op::cast, _, _, _, _>::try_run(self.layout(), (), ())?, Dyn(0)))
            }

            /// The first two modes exchanged: a matrix transposed, or each matrix of a batch.
            ///
            /// ```
            #[doc = $example]
            /// assert_eq!(view.transposed()[(2, 1)], 6);
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[inline(always)]
            pub fn transposed(self) -> $View<'a, T, Transposed<L>> {
                check_at_build!(Transposing::<L>::PLAN.accept());
                self.part(Transposing::<L>::run(self.layout(), (), ()), Dyn(0))
            }

            /// The modes under a [`Keep`](crate::Keep), at the given place in the others. Panics if that is out of bounds.
            ///
            /// ```
            #[doc = $example]
            /// assert_eq!(view.slice((1, Keep))[2], 6);
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[inline(always)]
            #[track_caller]
            pub fn slice<C: Slicer>(self, coordinate: C) -> $View<'a, T, ViewSlice<L, C>> {
                check_at_build!(Parting::<Self, op::slice_within, C, ()>::PLAN.accept());
                // SAFETY: the rule proves the bounds, and the view is consumed.
                unsafe { tensor::part::<Self, op::slice_within, C, ()>(&self, coordinate, ()) }
            }

            /// The elements before `index` along one mode, and those from `index` on. Either half may be empty.
            ///
            /// **Law:** each element is in exactly one half, and the second counts its coordinates from `index`.
            ///
            /// **Refused** if `index` is past the mode's size. A nested mode is coalesced and then cut between two steps
            /// of its last leaf, so `(4,3):(1,10)` is refused unless `index` is a multiple of 4.
            ///
            /// ```
            /// # use layout_types::typenum::U1;
            #[doc = $example]
            /// let (left, right) = view.split_at::<U1>(1);
            /// assert_eq!((left.layout().extents(), right.layout().extents()), ([2, 1], [2, 2]));
            /// assert_eq!((left[(1, 0)], right[(1, 0)]), (4, 5));
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[inline(always)]
            #[track_caller]
            pub fn split_at<Mode: Int>(
                self,
                index: usize,
            ) -> ($View<'a, T, SplitAt<L, Mode>>, $View<'a, T, SplitAt<L, Mode>>) {
                check_at_build!(Splitting::<L, Mode>::PLAN.accept());
                let (first, second, shift) = Splitting::<L, Mode>::run(self.layout(), Mode::ZEROED.value, index);
                (self.part(first, Dyn(0)), self.part(second, shift))
            }

            /// [`split_at`](Self::split_at), returning a refusal as an error.
            #[inline(always)]
            pub fn try_split_at<Mode: Int>(
                self,
                index: usize,
            ) -> Result<($View<'a, T, SplitAt<L, Mode>>, $View<'a, T, SplitAt<L, Mode>>), Error> {
                let (first, second, shift) = Splitting::<L, Mode>::try_run(self.layout(), Mode::ZEROED.value, index)?;
                Ok((self.part(first, Dyn(0)), self.part(second, shift)))
            }

            /// The tile that a `Cut` of this view's layout describes.
            #[inline(always)]
            pub(super) fn tile_of<Whole: Layout, Edge: Layout>(
                &self,
                (whole, clipped, shift, is_whole): (Whole, Edge, Dyn, Dyn),
            ) -> Tile<$View<'a, T, Whole>, $View<'a, T, Edge>> {
                if is_whole == Dyn(1) {
                    Tile::Whole(self.part(whole, shift))
                } else {
                    Tile::Edge(self.part(clipped, shift))
                }
            }

            /// The same as a block.
            #[inline(always)]
            pub(super) fn block_of<Edge: Layout>(
                &self,
                (_, clipped, shift, _): (impl Layout, Edge, Dyn, Dyn),
            ) -> $View<'a, T, Edge> {
                self.part(clipped, shift)
            }

            /// One tile of the view divided by `shape`, which has an extent for each mode. See [`Tile`] for an example.
            ///
            /// Panics if there is no such tile, or if the [divide](Layout::logical_divide) is refused.
            #[inline(always)]
            #[track_caller]
            pub fn tile<S: Tree, C: Tree>(
                self,
                shape: S,
                coordinate: C,
            ) -> Tile<$View<'a, T, WholeTile<L, S, C>>, $View<'a, T, ClippedTile<L, S, C>>> {
                check_at_build!(Tiling::<L, S, C>::PLAN.accept());
                self.tile_of(Tiling::<L, S, C>::run(self.layout(), shape, coordinate))
            }

            /// Every [`tile`](Self::tile), first mode fastest.
            ///
            /// ```
            #[doc = $example]
            /// let whole = view.tiles(layout!((1, 2))).map(|tile| matches!(tile, Tile::Whole(_)));
            /// assert!(whole.eq([true, true, false, false]));
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[inline(always)]
            #[track_caller]
            pub fn tiles<S: Tree>(
                self,
                shape: S,
            ) -> impl ExactSizeIterator<Item = Tile<$View<'a, T, WholeTile<L, S>>, $View<'a, T, ClippedTile<L, S>>>>
            {
                check_at_build!(Counting::<L, S>::PLAN.accept());
                Walk::new(Counting::<L, S>::run(self.layout(), shape, ()).inner_modes(), ()).map(
                    #[inline(always)]
                    move |(place, ())| self.tile_of(cut(self.layout(), shape, place)),
                )
            }

            /// A [`tile`](Self::tile) with run-time extents, whether it is whole or clipped.
            ///
            /// ```
            #[doc = $example]
            /// assert_eq!(view.block((2, 2), (0, 1)).layout().to_string(), "(2,1):(3,1)");
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[inline(always)]
            #[track_caller]
            pub fn block<S: Tree, C: Tree>(self, shape: S, coordinate: C) -> $View<'a, T, ClippedTile<L, S, C>> {
                check_at_build!(Tiling::<L, S, C>::PLAN.accept());
                self.block_of(Tiling::<L, S, C>::run(self.layout(), shape, coordinate))
            }

            /// Every [`block`](Self::block), first mode fastest.
            ///
            /// ```
            #[doc = $example]
            /// assert!(view.blocks((2, 2)).map(|block| block[0]).eq([1, 3]));
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[inline(always)]
            #[track_caller]
            pub fn blocks<S: Tree>(self, shape: S) -> impl ExactSizeIterator<Item = $View<'a, T, ClippedTile<L, S>>> {
                check_at_build!(Counting::<L, S>::PLAN.accept());
                Walk::new(Counting::<L, S>::run(self.layout(), shape, ()).inner_modes(), ()).map(
                    #[inline(always)]
                    move |(place, ())| self.block_of(cut(self.layout(), shape, place)),
                )
            }
        }
    };
}

parts!(
    View,
    Reading,
    "# use layout_types::prelude::*;\nlet view = View::new(&[1, 2, 3, 4, 5, 6], layout!((2, 3):(3, 1)))?;"
);
parts!(
    ViewMut,
    Writing,
    "# use layout_types::prelude::*;\nlet mut data = [1, 2, 3, 4, 5, 6];\nlet view = ViewMut::new(&mut data, layout!((2, 3):(3, 1)))?;"
);
