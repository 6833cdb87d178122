//! Copy atoms and their tilings.

use super::*;
use crate::Width;
use crate::tensor::{Reshaped, Reshaping};
use crate::values::structure::to_usize;
use crate::values::structure::{Strided, Structure};

kind! {
    /// One copy instruction: its threads, and for the source and the destination the layout from (thread, value) to
    /// the index of an element that it moves.
    ///
    /// A bare instruction's elements are bits. `Copy_Atom<instruction, type>`, or [`recast`](Self::recast), restates
    /// it for a type.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let ldmatrix = layout!(Copy_Atom<SM75_U32x4_LDSM_N, half_t>);
    /// assert_eq!(ldmatrix, layout!(SM75_U32x4_LDSM_N).recast::<u16>());
    /// assert_eq!(ldmatrix.src_layout(), layout!((32, 8):(8, 1)));
    /// ```
    CopyAtom = copy_atom
}

kind! {
    /// A [`CopyAtom`] repeated over more threads and values to cover a tile. See [`make_tiled_copy`] for an example.
    TiledCopy = tiled_copy
}

constructors! {
    /// An atom of your own. `reference` is `source` or `destination`: the side that a tiling's threads and values
    /// describe. **Refused** unless everything is static and each side gives each element one place.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// // Two threads transpose a 2x2 block.
    /// let (rows, columns) = (layout!((2, 2):(2, 1)), layout!((2, 2):(1, 2)));
    /// assert_eq!(make_copy_atom(layout!(2:1), rows, columns, rows).source_of(1, 0), Some((0, 1)));
    /// ```
    fn make_copy_atom<Threads: Layout, S: Layout, D: Layout, R: Layout>(threads: Threads, source: S, destination: D, reference: R)
        -> CopyAtom = make_copy_atom((Threads, S, D, R): (threads, source, destination, reference), (): (), (): ());

    /// Gives each thread a block of neighbouring elements. `threads` numbers the blocks of the tile, and `values` the
    /// elements of a block. **Refused** unless the atom divides the numbers of both.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let atom = layout!(Copy_Atom<SM80_CP_ASYNC_CACHEALWAYS<uint128_t>, half_t>);
    /// let tiled = make_tiled_copy(atom, layout!((16, 8):(8, 1)), layout!((1, 8):(0, 1)));
    /// let mine = tiled.get_slice(9).partition_S(make_tensor(layout!((128, 64):(64, 1))));
    /// assert_eq!(mine.to_string(), "72 o ((8,1),8,1):((1,0),1024,0)");
    /// ```
    fn make_tiled_copy<P: Operand, Threads: Layout, Values: Layout>(atom: CopyAtom<P>, threads: Threads, values: Values)
        -> TiledCopy = make_tiled_copy(CopyAtom<P>: atom, Threads: threads, Values: values);

    /// The tiling in which `layout` maps (thread, value) to a column-major index of `tile`.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let tiled = make_tiled_copy_impl(layout!(Copy_Atom<UniversalCopy<f32>, f32>), layout!((4, 2):(2, 1)), layout!((8,)));
    /// assert!(tiled.get_slice(3).partition_S(make_tensor(layout!(16:1))).offsets().eq([6, 7, 14, 15]));
    /// ```
    fn make_tiled_copy_impl<P: Operand, L: Layout, Tile: Tiler>(atom: CopyAtom<P>, layout: L, tile: Tile)
        -> TiledCopy = make_tiled_copy_impl(CopyAtom<P>: atom, L: layout, Tile: tile);

    /// The tiling that gives each thread of `mma` its values of A. See [`TiledCopy::copy`] for an example.
    fn make_tiled_copy_A<P: Operand, M: Operand>(atom: CopyAtom<P>, mma: TiledMma<M>)
        -> TiledCopy = copy_for_mma(CopyAtom<P>: atom, TiledMma<M>: mma, U0: U0::ZEROED.value);

    /// The tiling that gives each thread of `mma` its values of B. See [`TiledCopy::copy`] for an example.
    fn make_tiled_copy_B<P: Operand, M: Operand>(atom: CopyAtom<P>, mma: TiledMma<M>)
        -> TiledCopy = copy_for_mma(CopyAtom<P>: atom, TiledMma<M>: mma, U1: U1::ZEROED.value);

    /// The tiling that gives each thread of `mma` its values of C. See [`TiledCopy::copy`] for an example.
    fn make_tiled_copy_C<P: Operand, M: Operand>(atom: CopyAtom<P>, mma: TiledMma<M>)
        -> TiledCopy = copy_for_mma(CopyAtom<P>: atom, TiledMma<M>: mma, U2: U2::ZEROED.value);
}

type Recast<P, T> = CopyAtom<PartsOf<op::recast_atom, CopyAtom<P>, <T as Width>::Bits, ()>>;
/// The call of `get_layoutS_TV`.
type ReadingSources<P> =
    Call<op::copy_layout_tv, TiledCopy<P>, U1, (), <Outcome<op::copy_layout_tv, TiledCopy<P>, U1> as Export>::AsLayout>;

impl<P: Operand> CopyAtom<P> {
    readers! {
        "Copy_Atom<SM75_U32x2_LDSM_N, half_t>";
        /// The thread that is each lane. In the notation, `ThrID`.
        fn thr_id -> AsLayout = copy_part(U0) == "32:1";
        /// From (lane, value) to the element that it reads. In the notation, `SrcLayout` or `ValLayoutSrc`.
        fn src_layout -> AsLayout = copy_part(U1) == "((16,2),8):((8,0),1)";
        /// From (lane, value) to the element that it writes. In the notation, `DstLayout` or `ValLayoutDst`.
        fn dst_layout -> AsLayout = copy_part(U2) == "(32,(2,2)):(2,(1,64))";
    }

    /// An instruction that counts bits, restated for elements of `T`. See [`CopyAtom`] for an example.
    #[inline(always)]
    #[track_caller]
    pub fn recast<T: Width>(self) -> Recast<P, T> {
        check_at_build!(Call::<op::recast_atom, Self, T::Bits, (), Recast<P, T>>::PLAN.accept());
        Call::<op::recast_atom, _, _, _, _>::run(self, T::Bits::ZEROED.value, ())
    }
}

impl<P: Operand> TiledCopy<P> {
    readers! {
        "make_tiled_copy(Copy_Atom<UniversalCopy<f32>, f32>, (32, 8):(1, 32), (4, 1):(1, 0))";
        /// The extents of the tile.
        fn tile_shape -> AsTree = tile_shape(()) == "(128,8)";
        /// From (thread, value) to the column-major index of the tile that it reads.
        fn get_layoutS_TV -> AsLayout = copy_layout_tv(U1) == "(256,(1,4)):(4,(0,1))";
        /// From (thread, value) to the column-major index of the tile that it writes.
        fn get_layoutD_TV -> AsLayout = copy_layout_tv(U2) == "(256,(1,4)):(4,(0,1))";
    }

    /// The atom.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let atom = layout!(Copy_Atom<UniversalCopy<u64>, f32>);
    /// let tiled = make_tiled_copy(atom, layout!(32:1), layout!(2:1));
    /// assert_eq!((tiled.atom(), tiled.thread_count()), (atom, 32));
    /// ```
    #[inline(always)]
    pub fn atom(self) -> CopyAtom<AtomParts<P>> {
        // The atom was checked with the tiling.
        CopyAtom::ZEROED.value
    }

    /// The number of threads. See [`atom`](Self::atom) for an example.
    #[inline(always)]
    pub fn thread_count(self) -> usize {
        check_at_build!(Self::check_threads());
        self.count_threads()
    }

    #[track_caller]
    pub(super) const fn check_threads() {
        ReadingSources::<P>::PLAN.accept();
    }

    #[inline(always)]
    pub(super) fn count_threads(self) -> usize {
        let thread_values = ReadingSources::<P>::run(self, U1::ZEROED.value, ());
        to_usize(thread_values.inner_modes().head_mode().count())
    }

    /// One thread's view of the tiling. If there is no such thread, its partitions are refused. See
    /// [`make_tiled_copy`] for an example.
    #[inline(always)]
    pub fn get_slice(self, thread: usize) -> ThrCopy<P> {
        ThrCopy { tiling: self, thread }
    }

    every_partition! {
        copy_partition;
        /// Every thread's [`partition_S`](ThrCopy::partition_S), from thread 0 up. See [`copy`](Self::copy) for an example.
        fn partitions_S = U1;
        /// Every thread's [`partition_D`](ThrCopy::partition_D), from thread 0 up. The parts of a mutable view are
        /// disjoint. See [`copy`](Self::copy) for an example.
        fn partitions_D = U2;
    }

    /// A thread's fragment of an MMA, regrouped to match this tiling's partitions. It is CuTe's `retile_S` and
    /// `retile_D`. See [`copy`](Self::copy) for an example.
    #[inline(always)]
    #[track_caller]
    pub fn retile<X: Tensor>(self, fragment: X) -> Reshaped<X, op::retile, Self, ()> {
        check_at_build!(Reshaping::<X, op::retile, Self, ()>::PLAN.accept());
        let layout = Reshaping::<X, op::retile, Self, ()>::run(fragment.layout(), self, ());
        // SAFETY: the rule proves the bounds, and the tensor is consumed.
        unsafe { fragment.with(layout, fragment.own_origin()) }
    }
}

/// One thread of a [`TiledCopy`]. See [`make_tiled_copy`] for an example.
///
/// A partition has the modes ((value of the atom, atom), then the repeats of the tile along each mode). On a view it
/// is **refused** unless the tile divides the view, and on a mutable one if another thread gets the same elements.
#[derive(Clone, Copy, Debug)]
pub struct ThrCopy<P: Operand> {
    tiling: TiledCopy<P>,
    thread: usize,
}

impl<P: Operand> ThrCopy<P> {
    partitioners! {
        copy_partition, TiledCopy<P>;
        /// The elements of the source that this thread names. See [`make_tiled_copy`] for an example.
        fn partition_S, try_partition_S = U1;
        /// The elements of the destination that this thread names. See [`make_tiled_copy`] for an example.
        fn partition_D, try_partition_D = U2;
    }
}
