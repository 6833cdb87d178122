//! The instructions that multiply, as atoms.

use layout_types::{DynLayout, DynMmaAtom, DynTiledMma, MmaOperand, Value};

use super::{MmaInput, Mn, Mnk, bits, extent};
use crate::{Dtype, Error};

/// The threads that issue one `mma.sync` together.
pub const WARP: i64 = 32;
/// The threads that issue one `wgmma` together.
pub const WARPGROUP: i64 = 128;
/// The M of every `wgmma`.
pub const WGMMA_ROWS: i64 = 64;
/// The N of every `mma.sync`. That of a `wgmma` is a multiple of it.
pub const MMA_COLUMNS: i64 = 8;
/// The deepest `mma.sync` of each type but f64 takes this many bytes of K.
const DEPTH_BYTES: i64 = 32;

/// One step of a warp's or a warpgroup's product: an atom, and the type of A and B.
#[derive(Debug)]
pub struct Mma {
    pub input: Dtype,
    atom: DynMmaAtom,
}

impl Mma {
    /// `wgmma` with `n` columns, which reads both operands from shared memory.
    pub fn wgmma(input: Dtype, n: i64) -> Result<Self, Error> {
        Ok(Self { input, atom: DynMmaAtom::wgmma_ss(n, bits(input))? })
    }

    /// `wgmma` with `n` columns, which reads A from registers.
    pub fn wgmma_on_fragment(input: Dtype, n: i64) -> Result<Self, Error> {
        Ok(Self { input, atom: DynMmaAtom::wgmma_rs(n, bits(input))? })
    }

    /// The `mma.sync` that suits a GPU of this compute capability, times ten.
    pub fn mma_sync(input: Dtype, capability: u32) -> Result<Self, Error> {
        let shape = match input {
            Dtype::F64 if capability >= 90 => [16, MMA_COLUMNS, 4],
            Dtype::F64 => [8, MMA_COLUMNS, 4],
            _ => [16, MMA_COLUMNS, DEPTH_BYTES / input.bytes()],
        };
        Ok(Self { input, atom: DynMmaAtom::mma_sync(shape, bits(input))? })
    }

    /// One step of K in scalar multiply-adds of f32. The warp's `lanes` are numbered row by row, and each computes a
    /// square of C with `side` rows and columns.
    pub fn outer_product(lanes: Mn, side: i64) -> Result<Self, Error> {
        // (lane, element) -> row or column. This permutation gives each lane `side` neighbouring rows, or columns.
        let neighbours = |lanes: i64| DynLayout::with_stride((lanes, side), (side, 1));
        let warp = DynTiledMma::make_tiled_mma_by(
            &DynMmaAtom::universal_fma(),
            DynLayout::with_stride((lanes.m, lanes.n, 1), (lanes.n, 1, 0))?,
            (neighbours(lanes.m)?, neighbours(lanes.n)?, Value::KEEP),
        )?;
        let [a, b, c] = MmaOperand::ALL.map(|operand| warp.layout_tv(operand));
        let atom = DynMmaAtom::make_mma_atom(warp.tile_shape(), &DynLayout::make_layout(WARP)?, &a?, &b?, &c?)?;
        Ok(Self { input: Dtype::F32, atom })
    }

    pub fn shape(&self) -> Mnk {
        let [m, n, k] = self.atom.shape_mnk();
        Mnk { m, n, k }
    }

    /// (thread, value) -> column-major index of the atom's C.
    pub fn c_layout(&self) -> DynLayout {
        self.atom.c_layout()
    }

    /// The accumulators that one instruction has in each thread.
    pub fn accumulators(&self) -> i64 {
        extent(&self.c_layout(), 1)
    }

    /// The elements of A or B that one instruction takes from each thread.
    pub fn fragment_size(&self, input: MmaInput) -> i64 {
        extent(&self.atom.layout_tv(input.into()), 1)
    }

    /// The tiling in which a `grid` of warps or warpgroups covers `tile`, and each repeats the atom over one block of it.
    pub fn tiled(&self, tile: Mn, grid: Mn) -> Result<DynTiledMma, Error> {
        self.tiled_by(tile, &DynLayout::make_layout((grid.m, grid.n))?)
    }

    /// [`tiled`](Self::tiled), for the layout (down, across) -> number of the warp or warpgroup.
    pub fn tiled_by(&self, tile: Mn, numbers: &DynLayout) -> Result<DynTiledMma, Error> {
        let grid = Mn::new(extent(numbers, 0), extent(numbers, 1));
        // (row of the atom, warp, repeat) -> row of the tile. Without this permutation, the warps' repeats
        // would be interleaved.
        let in_blocks = |atom_rows: i64, warps: i64, tile_rows: i64| {
            let block_rows = tile_rows / warps;
            DynLayout::with_stride((atom_rows, warps, block_rows / atom_rows), (1, block_rows, atom_rows))?.coalesce()
        };
        let atom = self.shape();
        let permutations = (in_blocks(atom.m, grid.m, tile.m)?, in_blocks(atom.n, grid.n, tile.n)?, Value::KEEP);
        Ok(DynTiledMma::make_tiled_mma_by(&self.atom, numbers.append(&DynLayout::make_layout(1)?)?, permutations)?)
    }
}
