//! Multiply-accumulate atoms and their tilings.

use super::*;
use crate::tensor::ThreadCount;
use crate::view::check_fragment;
use crate::{Fragment, Stride, Tree};

kind! {
    /// One multiply-accumulate instruction, `C += A * Bᵀ`: its shape (M,N,K), its threads, and for each operand the
    /// layout from (thread, value) to a column-major index of A (M,K), B (N,K) or C (M,N).
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let atom = layout!(SM90_64x128x16_F32F16F16_SS<K, K>);
    /// assert_eq!((atom.shape_mnk().to_string(), atom.thr_id().size()), ("(64,128,16)".into(), 128));
    /// ```
    MmaAtom = mma_atom
}

kind! {
    /// Copies of an [`MmaAtom`], each on threads of its own, repeated to cover a tile. See [`make_tiled_mma`] for an
    /// example.
    TiledMma = tiled_mma
}

/// The type of [`register_tile`]'s atom.
///
/// ```
/// use layout_types::atoms::RegisterTile;
/// use layout_types::typenum::{U6, U8, U16};
///
/// assert_eq!(RegisterTile::<U6, U16, U8>::default().shape_mnk().to_string(), "(6,16,1)");
/// ```
pub type RegisterTile<Rows, Columns, Lanes> = MmaAtom<PartsOf<op::register_tile, Rows, Columns, Lanes>>;

constructors! {
    /// An atom of your own. **Refused** unless everything is static and each operand's layout gives each of its
    /// elements one place. Threads can share an element through a stride of 0.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// // Two threads, each of which computes one row of a 2x2 outer product.
    /// let (a, b, c) = (layout!((2, 1):(1, 0)), layout!((2, 2):(0, 1)), layout!((2, 2):(1, 2)));
    /// let atom = make_mma_atom(layout!((2, 2, 1)), layout!(2:1), a, b, c);
    /// assert_eq!(atom.c_layout(), c);
    /// ```
    fn make_mma_atom<S: Tree, Threads: Layout, A: Layout, B: Layout, C: Layout>(shape: S, threads: Threads, a: A, b: B, c: C)
        -> MmaAtom = make_mma_atom((S, Threads, A, B, C): (shape, threads, a, b, c), (): (), (): ());

    /// The atom of a CPU kernel: one step of K for a tile that is held in vectors. Its threads are a vector's lanes.
    /// Every lane holds a column of A and its own part of a row of B. Its values of C are (vector of a row, row).
    ///
    /// In the notation it is `RegisterTile<rows, columns, lanes>`. **Refused** unless `lanes` divides `columns`.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let atom = register_tile(layout!(6), layout!(16), layout!(8));
    /// assert_eq!(atom.c_layout(), layout!((8, (2, 6)):(6, (48, 1))));
    /// ```
    fn register_tile<Rows: Int, Columns: Int, Lanes: Int>(rows: Rows, columns: Columns, lanes: Lanes)
        -> MmaAtom = register_tile(Rows: rows, Columns: columns, Lanes: lanes);

    /// Arranges copies of `atom` over (M,N,K) by the layout or shape `atoms`, which numbers them.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mma = make_tiled_mma(layout!(SM80_16x8x8_F32TF32TF32F32_TN), layout!((2, 2)));
    /// assert_eq!((mma.thread_count(), mma.tile_shape().to_string()), (128, "(32,16,8)".into()));
    /// ```
    fn make_tiled_mma<P: Operand, Atoms: Tiler>(atom: MmaAtom<P>, atoms: Atoms)
        -> TiledMma = make_tiled_mma(MmaAtom<P>: atom, Atoms: atoms, (): ());

    /// [`make_tiled_mma`] with a tile for each of M, N and K: an extent, a layout that permutes the mode, or `_` for
    /// what the atoms cover. **Refused** unless the atoms divide each tile.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// // Each thread gets four neighbouring rows instead of every sixteenth.
    /// let mma = make_tiled_mma_by(layout!(UniversalFMA<f32>), layout!((16, 16)), layout!(<(16, 4):(4, 1), _, _>));
    /// let mine = mma.get_slice(1).partition_C(make_identity_tensor(layout!((64, 16))));
    /// assert!(mine.iter().eq([[4, 0], [5, 0], [6, 0], [7, 0]]));
    /// ```
    fn make_tiled_mma_by<P: Operand, Atoms: Tiler, Tiles: Tiler>(atom: MmaAtom<P>, atoms: Atoms, tiles: Tiles)
        -> TiledMma = make_tiled_mma(MmaAtom<P>: atom, Atoms: atoms, Tiles: tiles);
}

impl<P: Operand> MmaAtom<P> {
    readers! {
        "SM80_8x8x4_F64F64F64F64_TN";
        /// The extents (M,N,K). In the notation, `Shape_MNK`.
        fn shape_mnk -> AsTree = mma_part(U0) == "(8,8,4)";
        /// The thread that is each lane. In the notation, `ThrID`.
        fn thr_id -> AsLayout = mma_part(U1) == "32:1";
        /// From (lane, value) to a column-major index of (M,K). In the notation, `ALayout`.
        fn a_layout -> AsLayout = mma_part(U2) == "((4,8),1):((8,1),0)";
        /// From (lane, value) to a column-major index of (N,K). In the notation, `BLayout`.
        fn b_layout -> AsLayout = mma_part(U3) == "((4,8),1):((8,1),0)";
        /// From (lane, value) to a column-major index of (M,N). In the notation, `CLayout`.
        fn c_layout -> AsLayout = mma_part(U4) == "((4,8),2):((16,1),8)";
    }
}

type PartitionShape<P, S, Which> = <Outcome<op::mma_partition_shape, TiledMma<P>, S, Which> as Export>::AsTree;

macro_rules! partition_shapes {
    ($($name:ident, $partition:ident = $Which:ty, $example:literal;)*) => {$(
        #[doc = concat!("The shape of an operand's [`", stringify!($partition), "`](ThrMma::", stringify!($partition), "), given the operand's.")]
        ///
        /// **Law:** it is that shape for every thread, if the operand is column-major.
        ///
        /// ```
        /// # use layout_types::prelude::*;
        /// let mma = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN));
        #[doc = concat!("assert_eq!(mma.", stringify!($name), "(layout!((32, 32))).to_string(), ", stringify!($example), ");")]
        /// ```
        #[layout_macros::declared_at($name)]
        #[inline(always)]
        #[track_caller]
        pub fn $name<S: Tree>(self, whole: S) -> PartitionShape<P, S, $Which> {
            check_at_build!(Call::<op::mma_partition_shape, Self, S, $Which, PartitionShape<P, S, $Which>>::PLAN.accept());
            Call::<op::mma_partition_shape, Self, S, $Which, _>::run(self, whole, <$Which>::ZEROED.value)
        }
    )*};
}

impl<P: Operand> TiledMma<P> {
    readers! {
        "make_tiled_mma(UniversalFMA<f32>, (4, 2, 1):(2, 1, 0))";
        /// The extents (M,N,K) of the tile.
        fn tile_shape -> AsTree = tile_shape(()) == "(4,2,1)";
        /// The thread at each (lane of the atom, M, N, K).
        fn get_thr_layout_vmnk -> AsLayout = get_thr_layout_vmnk(()) == "(1,4,2,1):(0,2,1,0)";
        /// From (thread, value) to a column-major index of the tile's (M,K).
        fn get_layoutA_TV -> AsLayout = mma_layout_tv(U0) == "((2,4),(1,(1,1))):((0,1),(0,(0,0)))";
        /// From (thread, value) to a column-major index of the tile's (N,K).
        fn get_layoutB_TV -> AsLayout = mma_layout_tv(U1) == "((2,4),(1,(1,1))):((1,0),(0,(0,0)))";
        /// From (thread, value) to a column-major index of the tile's (M,N).
        fn get_layoutC_TV -> AsLayout = mma_layout_tv(U2) == "((2,4),(1,(1,1))):((4,1),(0,(0,0)))";
    }

    partition_shapes! {
        partition_shape_A, partition_A = U0, "((2,2,2),2,2)";
        partition_shape_B, partition_B = U1, "((2,2),4,2)";
        partition_shape_C, partition_C = U2, "((2,2),2,4)";
    }

    /// The atom.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let atom = layout!(SM80_8x8x4_F64F64F64F64_TN);
    /// assert_eq!(make_tiled_mma(atom, layout!((2, 2))).atom(), atom);
    /// ```
    #[inline(always)]
    pub fn atom(self) -> MmaAtom<AtomParts<P>> {
        // The atom was checked with the tiling.
        MmaAtom::ZEROED.value
    }

    /// The number of threads. Fails the build unless they are numbered from 0 without gaps. See [`make_tiled_mma`] for
    /// an example.
    #[inline(always)]
    #[track_caller]
    pub fn thread_count(self) -> usize {
        check_at_build!(Self::check_threads());
        self.count_threads()
    }

    #[track_caller]
    const fn check_threads() {
        ThreadCount::<<Outcome<op::get_thr_layout_vmnk, Self> as Export>::AsLayout>::PLAN.accept();
    }

    #[inline(always)]
    #[track_caller]
    fn count_threads(self) -> usize {
        ThreadCount::run(self.get_thr_layout_vmnk(), (), ()).value() as usize
    }

    /// One thread's view of the tiling. If there is no such thread, its partitions are refused. See [`ThrMma`] for an
    /// example.
    #[inline(always)]
    pub fn get_slice(self, thread: usize) -> ThrMma<P> {
        ThrMma { tiling: self, thread }
    }

    every_partition! {
        mma_partition;
        /// Every thread's [`partition_A`](ThrMma::partition_A), from thread 0 up. See [`gemm`](Self::gemm) for an example.
        fn partitions_A = U0;
        /// Every thread's [`partition_B`](ThrMma::partition_B), from thread 0 up. See [`gemm`](Self::gemm) for an example.
        fn partitions_B = U1;
        /// Every thread's [`partition_C`](ThrMma::partition_C), from thread 0 up. The parts of a mutable view are
        /// disjoint. See [`gemm`](Self::gemm) for an example.
        fn partitions_C = U2;
    }
}

/// One thread of a [`TiledMma`].
///
/// A partition has the modes (value of the atom, repeat, repeat), and then any further modes of the tensor. On a view
/// it is **refused** unless the tile divides the view, and on a mutable one if another thread gets the same elements,
/// as is usual for A and B.
///
/// ```
/// # use layout_types::prelude::*;
/// let thread = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2, 2))).get_slice(5);
/// let c = make_tensor(layout!((64, 64):(64, 1)));
/// assert_eq!(thread.partition_C(c).to_string(), "66 o ((2,2),2,4):((1,512),2048,16)");
/// assert_eq!(thread.partition_fragment_C::<f32, _>(&c).as_slice(), [0.0; 32]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ThrMma<P: Operand> {
    tiling: TiledMma<P>,
    thread: usize,
}

type FragmentLayout<X, P, Which> =
    <Outcome<op::mma_fragment, <X as Tensor>::Described, TiledMma<P>, (usize, Which)> as Export>::AsLayout;

/// Checks that a thread's part of `X` makes a fragment.
#[track_caller]
const fn check_registers<X: Tensor, P: Operand, Which: Int>() {
    Call::<op::mma_fragment, X::Described, TiledMma<P>, (usize, Which), FragmentLayout<X, P, Which>>::PLAN.accept();
    check_fragment::<FragmentLayout<X, P, Which>>();
}

macro_rules! fragments {
    ($($name:ident, $partition:ident = $Which:ty;)*) => {$(
        #[doc = concat!("Registers for this thread's [`", stringify!($partition), "`](Self::", stringify!($partition), ") of `tensor`:")]
        /// a compact fragment of the same shape, full of `T::default()`. See [`ThrMma`] for an example.
        #[layout_macros::declared_at($name)]
        #[inline(always)]
        #[track_caller]
        pub fn $name<T: Copy + Default, X: Tensor>(self, _tensor: &X) -> Fragment<T, FragmentLayout<X, P, $Which>> {
            check_at_build!(check_registers::<X, P, $Which>());
            Fragment::filled_after_check(T::default())
        }
    )*};
}

impl<P: Operand> ThrMma<P> {
    partitioners! {
        mma_partition, TiledMma<P>;
        /// This thread's part of A, (M,K,...), as (value, M, K, ...). See [`ThrMma`] for an example.
        fn partition_A, try_partition_A = U0;
        /// This thread's part of B, (N,K,...), as (value, N, K, ...). See [`ThrMma`] for an example.
        fn partition_B, try_partition_B = U1;
        /// This thread's part of C, (M,N,...), as (value, M, N, ...). See [`ThrMma`] for an example.
        fn partition_C, try_partition_C = U2;
    }

    fragments! {
        partition_fragment_A, partition_A = U0;
        partition_fragment_B, partition_B = U1;
        partition_fragment_C, partition_C = U2;
    }
}
