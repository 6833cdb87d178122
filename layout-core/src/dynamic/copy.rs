//! Copy atoms and their tilings, held as values.

use alloc::vec::Vec;

use super::count;
use super::tensor::all_parts;
use super::value::{apply, run};
use crate::evaluation::op::Op;
use crate::{DynLayout, DynTensor, DynTiledMma, Error, MmaOperand, Value};

/// What a copy reads, or what it writes. See [`DynCopyAtom::layout_tv`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CopySide {
    /// What it reads, which CuTe calls S.
    Source,
    /// What it writes, which CuTe calls D.
    Destination,
}

impl CopySide {
    /// The source and the destination.
    pub const ALL: [Self; 2] = [Self::Source, Self::Destination];

    /// The number by which the rules know the side. It is also the position of its layout among an atom's parts.
    pub(crate) const fn number(self) -> i64 {
        match self {
            Self::Source => 1,
            Self::Destination => 2,
        }
    }
}

/// An atom's parts are its threads, the layouts of its two sides, and then its reference layout.
pub(crate) const REFERENCE_PART: i64 = 3;

wrapper! {
    /// One copy instruction: its threads, and for each side the layout from (thread, value) to the index of an element
    /// that it moves. It is the run-time form of `layout_types::atoms::CopyAtom`.
    ///
    /// A bare instruction's elements are bits, and [`recast`](Self::recast) restates it for wider ones.
    ///
    /// ```
    /// let ldmatrix = layout_core::DynCopyAtom::named("SM75_U32x4_LDSM_N")?.recast(16)?;
    /// assert_eq!(ldmatrix.src_layout().to_string(), "(32,8):(8,1)");
    /// assert_eq!((ldmatrix.thr_id().size(), ldmatrix.ref_layout()), (32, ldmatrix.dst_layout()));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    DynCopyAtom = CopyAtom, "a copy atom", "name one, as in Copy_Atom<SM75_U32x4_LDSM_N, half_t>"
}

impl DynCopyAtom {
    /// An atom of your own. `reference` is `source` or `destination`: the side that a tiling's threads and values
    /// describe. **Refused** unless each side gives each element one place.
    ///
    /// ```
    /// # use layout_core::{DynCopyAtom, DynLayout};
    /// # let layout = |text: &str| text.parse::<DynLayout>();
    /// // Two threads transpose a 2x2 block.
    /// let (rows, columns) = (layout("(2,2):(2,1)")?, layout("(2,2):(1,2)")?);
    /// assert_eq!(DynCopyAtom::make_copy_atom(&layout("2:1")?, &rows, &columns, &rows)?.dst_layout(), columns);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn make_copy_atom(
        threads: &DynLayout,
        source: &DynLayout,
        destination: &DynLayout,
        reference: &DynLayout,
    ) -> Result<Self, Error> {
        apply(Op::MakeCopyAtom, &[&[threads, source, destination, reference].into()])
    }

    /// One thread's copy of `bits` consecutive bits: `UniversalCopy`, or `cp.async`.
    ///
    /// ```
    /// let vector = layout_core::DynCopyAtom::universal_copy(128)?.recast(16)?;
    /// assert_eq!(vector.src_layout().size(), 8);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn universal_copy(bits: usize) -> Result<Self, Error> {
        let moved = DynLayout::with_stride((1, count(bits)), (0, 1))?;
        Self::make_copy_atom(&DynLayout::with_stride(1, 0)?, &moved, &moved, &moved)
    }

    /// An instruction that counts bits, restated for elements of `element_bits`. **Refused** if a thread would move
    /// part of an element. See [`DynCopyAtom`] for an example.
    pub fn recast(&self, element_bits: usize) -> Result<Self, Error> {
        apply(Op::RecastAtom, &[&self.0, &count(element_bits).into()])
    }

    /// The thread that is each lane. See [`DynCopyAtom`] for an example.
    pub fn thr_id(&self) -> DynLayout {
        apply(Op::AtomThreads, &[&self.0]).expect("an atom has threads")
    }

    /// From (lane, value) to the element that it reads or writes.
    ///
    /// ```
    /// # use layout_core::{CopySide, DynCopyAtom};
    /// let atom = DynCopyAtom::named("SM75_U32x2_LDSM_N")?.recast(16)?;
    /// assert_eq!(atom.layout_tv(CopySide::Destination).to_string(), "(32,(2,2)):(2,(1,64))");
    /// assert_eq!(atom.layout_tv(CopySide::Destination), atom.dst_layout());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn layout_tv(&self, side: CopySide) -> DynLayout {
        apply(Op::CopyPart, &[&self.0, &side.number().into()]).expect("an atom has a layout for each side")
    }

    cute_names!(layout_tv() -> DynLayout; src_layout = CopySide::Source, dst_layout = CopySide::Destination);

    /// The layout of the side that a tiling's threads and values describe. See [`DynCopyAtom`] for an example.
    pub fn ref_layout(&self) -> DynLayout {
        apply(Op::CopyPart, &[&self.0, &REFERENCE_PART.into()]).expect("an atom has a reference layout")
    }
}

wrapper! {
    /// A [`DynCopyAtom`] repeated over more threads and values to cover a tile. It is the run-time form of
    /// `layout_types::atoms::TiledCopy`.
    ///
    /// ```
    /// use layout_core::{DynCopyAtom, DynLayout, DynTiledCopy};
    ///
    /// let atom = DynCopyAtom::universal_copy(128)?.recast(16)?;
    /// let threads = DynLayout::with_stride((16, 8), (8, 1))?;
    /// let copy = DynTiledCopy::make_tiled_copy(&atom, &threads, &DynLayout::make_layout((1, 8))?)?;
    /// assert_eq!((copy.thread_count()?, copy.tile_shape(), copy.atom()), (128, vec![16, 64], atom));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    DynTiledCopy = TiledCopy, "a tiled copy", "make one with make_tiled_copy"
}

/// Declares CuTe's names for `make_tiled_copy_for` with each operand.
macro_rules! copies_for_operands {
    ($($name:ident = $operand:ident),*) => {$(
        #[doc = concat!("CuTe's name for [`make_tiled_copy_for`](Self::make_tiled_copy_for) with [`MmaOperand::", stringify!($operand), "`].")]
        /// See there for an example.
        #[allow(non_snake_case, reason = "CuTe's name")]
        pub fn $name(atom: &DynCopyAtom, mma: &DynTiledMma) -> Result<Self, Error> {
            Self::make_tiled_copy_for(MmaOperand::$operand, atom, mma)
        }
    )*};
}

impl DynTiledCopy {
    /// Gives each thread a block of neighbouring elements. `threads` numbers the blocks of the tile, and `values` the
    /// elements of a block. **Refused** unless the atom divides the numbers of both. See [`DynTiledCopy`] for an example.
    pub fn make_tiled_copy(atom: &DynCopyAtom, threads: &DynLayout, values: &DynLayout) -> Result<Self, Error> {
        apply(Op::MakeTiledCopy, &[&atom.0, &threads.into(), &values.into()])
    }

    /// The tiling in which `layout` maps (thread, value) to a column-major index of `tile`.
    ///
    /// ```
    /// # use layout_core::{DynCopyAtom, DynLayout, DynTiledCopy};
    /// let atom = DynCopyAtom::universal_copy(32)?.recast(32)?;
    /// let copy = DynTiledCopy::make_tiled_copy_impl(&atom, &DynLayout::with_stride((4, 2), (2, 1))?, [8])?;
    /// assert!(copy.get_slice(3).partition_S(DynLayout::make_layout(16)?)?.offsets()?.eq([6, 7, 14, 15]));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn make_tiled_copy_impl(atom: &DynCopyAtom, layout: &DynLayout, tile: impl Into<Value>) -> Result<Self, Error> {
        apply(Op::MakeTiledCopyTv, &[&atom.0, &layout.into(), &tile.into()])
    }

    /// The tiling that gives each thread of `mma` its values of an operand.
    ///
    /// ```
    /// # use layout_core::{DynCopyAtom, DynLayout, DynMmaAtom, DynTiledCopy, DynTiledMma, MmaOperand};
    /// let mma = DynTiledMma::make_tiled_mma(&DynMmaAtom::mma_sync([16, 8, 16], 16)?, (2, 2))?;
    /// let ldmatrix = DynCopyAtom::named("SM75_U32x4_LDSM_N")?.recast(16)?;
    /// let copy = DynTiledCopy::make_tiled_copy_for(MmaOperand::A, &ldmatrix, &mma)?;
    /// let registers = mma.get_slice(0).partition_fragment_A(DynLayout::make_layout((64, 32))?)?;
    /// assert_eq!(copy.retile(&registers)?.shape(), ((8, 1), 2, 2).into());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn make_tiled_copy_for(operand: MmaOperand, atom: &DynCopyAtom, mma: &DynTiledMma) -> Result<Self, Error> {
        apply(Op::CopyForMma, &[&atom.0, &mma.into(), &operand.number().into()])
    }

    copies_for_operands!(make_tiled_copy_A = A, make_tiled_copy_B = B, make_tiled_copy_C = C);

    /// The atom. See [`DynTiledCopy`] for an example.
    pub fn atom(&self) -> DynCopyAtom {
        DynCopyAtom(self.0.tiling_parts().atom)
    }

    /// The extents of the tile. See [`DynTiledCopy`] for an example.
    pub fn tile_shape(&self) -> Vec<i64> {
        run(Op::TileShape, &[&self.0.0]).expect("a tiling has a tile").extents()
    }

    /// The number of threads. See [`DynTiledCopy`] for an example.
    pub fn thread_count(&self) -> Result<usize, Error> {
        super::to_usize(self.layout_tv(CopySide::Source)?.get(&[0])?.size())
    }

    /// From (thread, value) to the column-major index of the tile that it reads or writes.
    ///
    /// ```
    /// # use layout_core::{CopySide, DynTiledCopy};
    /// let copy: DynTiledCopy = "make_tiled_copy(Copy_Atom<UniversalCopy<f32>, f32>, (32,8):(1,32), (4,1):(1,0))".parse()?;
    /// assert_eq!(copy.layout_tv(CopySide::Source)?.to_string(), "(256,(1,4)):(4,(0,1))");
    /// assert_eq!(copy.layout_tv(CopySide::Source), copy.get_layoutS_TV());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn layout_tv(&self, side: CopySide) -> Result<DynLayout, Error> {
        apply(Op::CopyLayoutTv, &[&self.0, &side.number().into()])
    }

    cute_names! {
        layout_tv() -> Result<DynLayout, Error>;
        get_layoutS_TV = CopySide::Source, get_layoutD_TV = CopySide::Destination
    }

    /// Every thread's [`partition`](DynThrCopy::partition) of a layout at once, as (thread, (value of the atom, atom),
    /// repeats...). A code generator prints this, since its thread is not a number.
    ///
    /// **Law:** with its first mode at `t`, the result gives the offsets of `get_slice(t).partition(side, layout)`.
    ///
    /// ```
    /// # use layout_core::{CopySide, DynLayout, DynTiledCopy};
    /// let copy: DynTiledCopy = "make_tiled_copy(Copy_Atom<UniversalCopy<u128>, f16>, (16,8):(8,1), (1,8):(0,1))".parse()?;
    /// let read = copy.partition_layout(CopySide::Source, &DynLayout::with_stride((128, 64), (72, 1))?)?;
    /// assert_eq!(read.to_string(), "((8,16),(8,1),8,1):((8,72),(1,0),1152,0)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn partition_layout(&self, side: CopySide, layout: &DynLayout) -> Result<DynLayout, Error> {
        let tiler = self.0.tiling_parts().tiler;
        all_parts(layout, tiler, &self.layout_tv(side)?, |plain| self.get_slice(0).partition(side, plain))
    }

    /// The layout of a thread's fragment of an MMA, regrouped to match this tiling's partitions. It is CuTe's
    /// `retile_S` and `retile_D`. See [`make_tiled_copy_for`](Self::make_tiled_copy_for) for an example.
    pub fn retile(&self, fragment: &DynLayout) -> Result<DynLayout, Error> {
        apply(Op::Retile, &[&fragment.into(), &self.0])
    }

    /// One thread's view of the tiling. If there is no such thread, its partitions are refused. See [`DynThrCopy`] for
    /// an example.
    pub fn get_slice(&self, thread: usize) -> DynThrCopy {
        DynThrCopy { tiling: self.clone(), thread }
    }
}

/// One thread of a [`DynTiledCopy`].
///
/// ```
/// use layout_core::{DynLayout, DynTiledCopy};
///
/// let copy: DynTiledCopy = "make_tiled_copy(Copy_Atom<UniversalCopy<u128>, f16>, (16,8):(8,1), (1,8):(0,1))".parse()?;
/// let mine = copy.get_slice(9).partition_S(DynLayout::with_stride((128, 64), (64, 1))?)?;
/// assert_eq!(mine.to_string(), "72 o ((8,1),8,1):((1,0),1024,0)");
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynThrCopy {
    tiling: DynTiledCopy,
    thread: usize,
}

impl DynThrCopy {
    /// The elements of a tensor or a layout that this thread names, as ((value of the atom, atom), then the repeats of
    /// the tile along each mode).
    ///
    /// ```
    /// # use layout_core::{CopySide, DynLayout, DynTiledCopy};
    /// let copy: DynTiledCopy = "make_tiled_copy(Copy_Atom<UniversalCopy<f32>, f32>, 4:1, 2:1)".parse()?;
    /// let mine = copy.get_slice(1).partition(CopySide::Destination, DynLayout::make_layout(16)?)?;
    /// assert!(mine.offsets()?.eq([2, 3, 10, 11]));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn partition(&self, side: CopySide, tensor: impl Into<Value>) -> Result<DynTensor, Error> {
        apply(Op::CopyPartition, &[&tensor.into(), &self.tiling.0, &(count(self.thread), side.number()).into()])
    }

    cute_names! {
        partition(tensor: impl Into<Value>) -> Result<DynTensor, Error>;
        partition_S = CopySide::Source, partition_D = CopySide::Destination
    }
}
