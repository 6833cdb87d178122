//! Multiply-accumulate atoms and their tilings, held as values.

use super::count;
use super::tensor::all_parts;
use super::value::{apply, run};
use crate::evaluation::op::Op;
use crate::{DynLayout, DynTensor, Error, ErrorKind, Value};

/// An operand of the product `C += A * Bᵀ`.
///
/// ```
/// assert_eq!(layout_core::MmaOperand::B.modes_of([128, 64, 32]), [64, 32]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MmaOperand {
    /// The matrix with the modes (M,K).
    A,
    /// The matrix with the modes (N,K).
    B,
    /// The accumulator, with the modes (M,N).
    C,
}

impl MmaOperand {
    /// A, B and C.
    pub const ALL: [Self; 3] = [Self::A, Self::B, Self::C];

    /// The two of M, N and K that this operand has. See [`MmaOperand`] for an example.
    pub fn modes_of<T>(self, [m, n, k]: [T; 3]) -> [T; 2] {
        match self {
            Self::A => [m, k],
            Self::B => [n, k],
            Self::C => [m, n],
        }
    }

    /// The number by which the rules know the operand.
    pub(crate) const fn number(self) -> i64 {
        self as i64
    }

    /// The position of the operand's layout among an atom's parts.
    pub(crate) const fn atom_part(self) -> i64 {
        FIRST_LAYOUT_PART + self.number()
    }
}

/// An atom's parts are its shape, its threads, and then the layouts of A, B and C.
pub(crate) const SHAPE_PART: i64 = 0;
const FIRST_LAYOUT_PART: i64 = 2;

wrapper! {
    /// One multiply-accumulate instruction, `C += A * Bᵀ`: its shape (M,N,K), its threads, and for each operand the
    /// layout from (thread, value) to a column-major index. It is the run-time form of `layout_types::atoms::MmaAtom`.
    ///
    /// ```
    /// use layout_core::DynMmaAtom;
    ///
    /// let atom = DynMmaAtom::named("SM80_16x8x16_F32F16F16F32_TN")?;
    /// assert_eq!((atom.shape_mnk(), atom.thr_id().size()), ([16, 8, 16], 32));
    /// assert_eq!(atom.c_layout().to_string(), "((4,8),(2,2)):((32,1),(16,8))");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    DynMmaAtom = MmaAtom, "an MMA atom", "name one, as in SM80_16x8x16_F32F16F16F32_TN"
}

impl DynMmaAtom {
    /// An atom of your own. **Refused** unless each operand's layout gives each of its elements one place. Threads can
    /// share an element through a stride of 0.
    ///
    /// ```
    /// # use layout_core::{DynLayout, DynMmaAtom};
    /// # let layout = |text: &str| text.parse::<DynLayout>();
    /// // Two threads, each of which computes one row of a 2x2 outer product.
    /// let (a, b, c) = (layout("(2,1):(1,0)")?, layout("(2,2):(0,1)")?, layout("(2,2):(1,2)")?);
    /// assert_eq!(DynMmaAtom::make_mma_atom([2, 2, 1], &layout("2:1")?, &a, &b, &c)?.c_layout(), c);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn make_mma_atom(
        shape: [i64; 3],
        threads: &DynLayout,
        a: &DynLayout,
        b: &DynLayout,
        c: &DynLayout,
    ) -> Result<Self, Error> {
        let parts: [Value; 5] = [shape.into(), threads.into(), a.into(), b.into(), c.into()];
        apply(Op::MakeMmaAtom, &[&parts.into()])
    }

    /// The atom of a CPU kernel: one step of K for a tile that is held in vectors. Its threads are a vector's lanes.
    /// **Refused** unless `lanes` divides `columns`.
    ///
    /// ```
    /// assert_eq!(layout_core::DynMmaAtom::register_tile(6, 16, 8)?.shape_mnk(), [6, 16, 1]);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn register_tile(rows: i64, columns: i64, lanes: i64) -> Result<Self, Error> {
        apply(Op::RegisterTile, &[&rows.into(), &columns.into(), &lanes.into()])
    }

    /// The extents (M,N,K). See [`DynMmaAtom`] for an example.
    pub fn shape_mnk(&self) -> [i64; 3] {
        three_extents(&apply(Op::MmaPart, &[&self.0, &SHAPE_PART.into()]).expect("an atom has a shape"))
    }

    /// The thread that is each lane. See [`DynMmaAtom`] for an example.
    pub fn thr_id(&self) -> DynLayout {
        apply(Op::AtomThreads, &[&self.0]).expect("an atom has threads")
    }

    /// From (lane, value) to a column-major index of the operand.
    ///
    /// ```
    /// # use layout_core::{DynMmaAtom, MmaOperand};
    /// let atom = DynMmaAtom::named("SM80_8x8x4_F64F64F64F64_TN")?;
    /// assert_eq!(atom.layout_tv(MmaOperand::A).to_string(), "((4,8),1):((8,1),0)");
    /// assert_eq!(atom.layout_tv(MmaOperand::A), atom.a_layout());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn layout_tv(&self, operand: MmaOperand) -> DynLayout {
        apply(Op::MmaPart, &[&self.0, &operand.atom_part().into()]).expect("an atom has a layout for each operand")
    }

    cute_names!(layout_tv() -> DynLayout; a_layout = MmaOperand::A, b_layout = MmaOperand::B, c_layout = MmaOperand::C);
}

fn three_extents(shape: &Value) -> [i64; 3] {
    shape.extents().try_into().expect("an MMA has an extent for each of M, N and K")
}

wrapper! {
    /// Copies of a [`DynMmaAtom`], each on threads of its own, repeated to cover a tile. It is the run-time form of
    /// `layout_types::atoms::TiledMma`.
    ///
    /// ```
    /// use layout_core::{DynMmaAtom, DynTiledMma};
    ///
    /// let atom = DynMmaAtom::named("SM80_16x8x8_F32TF32TF32F32_TN")?;
    /// let mma = DynTiledMma::make_tiled_mma(&atom, (2, 2))?;
    /// assert_eq!((mma.thread_count()?, mma.tile_shape(), mma.atom()), (128, [32, 16, 8], atom));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    DynTiledMma = TiledMma, "a tiled MMA", "make one with make_tiled_mma"
}

impl DynTiledMma {
    /// Arranges copies of `atom` over (M,N,K) by the layout or shape `atoms`, which numbers them. See [`DynTiledMma`]
    /// for an example.
    pub fn make_tiled_mma(atom: &DynMmaAtom, atoms: impl Into<Value>) -> Result<Self, Error> {
        apply(Op::MakeTiledMma, &[&atom.0, &atoms.into()])
    }

    /// [`make_tiled_mma`](Self::make_tiled_mma) with a tile for each of M, N and K: an extent, a layout that permutes
    /// the mode, or `_` for what the atoms cover. **Refused** unless the atoms divide each tile.
    ///
    /// ```
    /// # use layout_core::{DynLayout, DynMmaAtom, DynTiledMma, Value};
    /// // Each thread gets four neighbouring rows instead of every sixteenth.
    /// let rows = DynLayout::with_stride((16, 4), (4, 1))?;
    /// let mma = DynTiledMma::make_tiled_mma_by(&DynMmaAtom::universal_fma(), (16, 16), (rows, Value::KEEP))?;
    /// let mine = mma.get_slice(1).partition_C(DynLayout::make_layout((64, 16))?)?;
    /// assert!(mine.offsets()?.eq([4, 5, 6, 7]));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn make_tiled_mma_by(
        atom: &DynMmaAtom,
        atoms: impl Into<Value>,
        tiles: impl Into<Value>,
    ) -> Result<Self, Error> {
        apply(Op::MakeTiledMma, &[&atom.0, &atoms.into(), &tiles.into()])
    }

    /// The atom. See [`DynTiledMma`] for an example.
    pub fn atom(&self) -> DynMmaAtom {
        DynMmaAtom(self.0.tiling_parts().atom)
    }

    /// The extents (M,N,K) of the tile. See [`DynTiledMma`] for an example.
    pub fn tile_shape(&self) -> [i64; 3] {
        three_extents(&run(Op::TileShape, &[&self.0.0]).expect("a tiling has a tile"))
    }

    /// The number of threads. **Refused** unless they are numbered from 0 without gaps. See [`DynTiledMma`] for an
    /// example.
    pub fn thread_count(&self) -> Result<usize, Error> {
        let threads = run(Op::ThreadCount, &[&self.get_thr_layout_vmnk()?.datum])?;
        super::to_usize(threads.as_integer().expect("the rule returns an integer"))
    }

    /// The thread at each (lane of the atom, M, N, K).
    ///
    /// ```
    /// let mma: layout_core::DynTiledMma = "make_tiled_mma(UniversalFMA<f32>, (4,2,1):(2,1,0))".parse()?;
    /// assert_eq!(mma.get_thr_layout_vmnk()?.to_string(), "(1,4,2,1):(0,2,1,0)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn get_thr_layout_vmnk(&self) -> Result<DynLayout, Error> {
        apply(Op::GetThrLayoutVmnk, &[&self.0])
    }

    /// From (thread, value) to a column-major index of the operand's tile.
    ///
    /// ```
    /// # use layout_core::{DynTiledMma, MmaOperand};
    /// let mma: DynTiledMma = "make_tiled_mma(UniversalFMA<f32>, (4,2,1):(2,1,0))".parse()?;
    /// assert_eq!(mma.layout_tv(MmaOperand::C)?.to_string(), "((2,4),(1,(1,1))):((4,1),(0,(0,0)))");
    /// assert_eq!(mma.layout_tv(MmaOperand::C), mma.get_layoutC_TV());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn layout_tv(&self, operand: MmaOperand) -> Result<DynLayout, Error> {
        apply(Op::MmaLayoutTv, &[&self.0, &operand.number().into()])
    }

    cute_names! {
        layout_tv() -> Result<DynLayout, Error>;
        get_layoutA_TV = MmaOperand::A, get_layoutB_TV = MmaOperand::B, get_layoutC_TV = MmaOperand::C
    }

    /// The shape of any thread's part of an operand of the shape `whole`.
    ///
    /// ```
    /// let mma: layout_core::DynTiledMma = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN)".parse()?;
    /// assert_eq!(mma.partition_shape(layout_core::MmaOperand::C, (32, 32))?.to_string(), "((2,2),2,4)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn partition_shape(&self, operand: MmaOperand, whole: impl Into<Value>) -> Result<Value, Error> {
        apply(Op::MmaPartitionShape, &[&self.0, &whole.into(), &operand.number().into()])
    }

    cute_names! {
        partition_shape(whole: impl Into<Value>) -> Result<Value, Error>;
        partition_shape_A = MmaOperand::A, partition_shape_B = MmaOperand::B, partition_shape_C = MmaOperand::C
    }

    /// Every thread's [`partition`](DynThrMma::partition) of a layout at once, as (thread, value of the atom, repeat,
    /// repeat, further modes...). A code generator prints this, since its thread is not a number.
    ///
    /// **Law:** with its first mode at `t`, the result gives the offsets of `get_slice(t).partition(operand, layout)`.
    /// **Refused** if the threads' numbers have gaps, or a layout among the tiles is not a permutation.
    ///
    /// ```
    /// # use layout_core::{DynLayout, DynMmaAtom, DynTiledMma, MmaOperand};
    /// let mma = DynTiledMma::make_tiled_mma(&DynMmaAtom::mma_sync([16, 8, 16], 16)?, (2, 2))?;
    /// let held = mma.partition_layout(MmaOperand::C, &DynLayout::with_stride((64, 64), (64, 1))?)?;
    /// assert_eq!(held.to_string(), "((4,8,2,2),(2,2),2,4):((2,64,1024,8),(1,512),2048,16)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn partition_layout(&self, operand: MmaOperand, layout: &DynLayout) -> Result<DynLayout, Error> {
        self.thread_count()?;
        // With a gap in a tile, the threads would reach outside the block that `layout_tv` numbers.
        for tile in self.0.tiling_parts().tiler.items().unwrap_or_default() {
            if let Some(tile) = tile.as_layout()
                && tile.right_inverse()?.size() != tile.size()
            {
                let message = format_args!(
                    "cannot partition {layout} among all threads at once: the tile {tile} is not a permutation\n\
                     help: partition it for each thread, with get_slice"
                );
                return Err(Error::new(ErrorKind::Law, message));
            }
        }
        let tile = operand.modes_of(self.tile_shape());
        all_parts(layout, tile.into(), &self.layout_tv(operand)?, |plain| self.get_slice(0).partition(operand, plain))
    }

    /// One thread's view of the tiling. If there is no such thread, its partitions are refused. See [`DynThrMma`] for
    /// an example.
    pub fn get_slice(&self, thread: usize) -> DynThrMma {
        DynThrMma { tiling: self.clone(), thread }
    }
}

/// One thread of a [`DynTiledMma`].
///
/// ```
/// use layout_core::{DynLayout, DynTiledMma};
///
/// let mma: DynTiledMma = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,2))".parse()?;
/// let c = DynLayout::with_stride((64, 64), (64, 1))?;
/// assert_eq!(mma.get_slice(5).partition_C(&c)?.to_string(), "66 o ((2,2),2,4):((1,512),2048,16)");
/// assert_eq!(mma.get_slice(5).partition_fragment_C(&c)?.to_string(), "((2,2),2,4):((1,2),4,8)");
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynThrMma {
    tiling: DynTiledMma,
    thread: usize,
}

impl DynThrMma {
    /// This thread's part of a tensor or a layout, as (value of the atom, repeat, repeat, further modes...).
    ///
    /// ```
    /// # use layout_core::{DynTensor, DynTiledMma, MmaOperand};
    /// let mma: DynTiledMma = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,2))".parse()?;
    /// let mine = mma.get_slice(37).partition(MmaOperand::C, DynTensor::make_identity_tensor((32, 32))?)?;
    /// assert_eq!(mine.apply(2)?, (25, 2).into());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn partition(&self, operand: MmaOperand, tensor: impl Into<Value>) -> Result<DynTensor, Error> {
        apply(Op::MmaPartition, &[&tensor.into(), &self.tiling.0, &(count(self.thread), operand.number()).into()])
    }

    cute_names! {
        partition(tensor: impl Into<Value>) -> Result<DynTensor, Error>;
        partition_A = MmaOperand::A, partition_B = MmaOperand::B, partition_C = MmaOperand::C
    }

    /// The compact layout of the registers that hold this thread's [`partition`](Self::partition).
    ///
    /// ```
    /// # use layout_core::{DynLayout, DynTiledMma, MmaOperand};
    /// let mma: DynTiledMma = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,2))".parse()?;
    /// let registers = mma.get_slice(0).partition_fragment(MmaOperand::A, DynLayout::make_layout((128, 32))?)?;
    /// assert_eq!(registers.size(), 64);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn partition_fragment(&self, operand: MmaOperand, tensor: impl Into<Value>) -> Result<DynLayout, Error> {
        apply(Op::MmaFragment, &[&tensor.into(), &self.tiling.0, &(count(self.thread), operand.number()).into()])
    }

    cute_names! {
        partition_fragment(tensor: impl Into<Value>) -> Result<DynLayout, Error>;
        partition_fragment_A = MmaOperand::A, partition_fragment_B = MmaOperand::B, partition_fragment_C = MmaOperand::C
    }
}
