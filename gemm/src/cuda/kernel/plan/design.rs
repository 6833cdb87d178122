//! A plan as a value, and the sizes that follow from it.

use std::fmt;

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::{MmaInput, Mn, Mnk, WARP, WARPGROUP, WGMMA_ROWS};

use crate::cuda::Dtype;

/// The lanes of a SIMT warp, down and across.
pub(crate) const SIMT_LANES: Mn = Mn::new(4, 8);
/// Each lane of a SIMT warp computes squares with this side, so that it loads A and B in vectors of 16 bytes.
pub(crate) const SIMT_VECTOR: i64 = 4;

/// The room that a tile of scales takes in a stage.
pub(crate) const SCALES_BYTES: i64 = 1024;

const BARRIER_BYTES: i64 = 8;
const REGISTER_BYTES: i64 = 4;
const REGISTERS_PER_MULTIPROCESSOR: i64 = 65_536;
/// Without `wgmma`, a thread has one of these numbers of registers, and up to half of them hold accumulators.
const MANY_REGISTERS: i64 = 256;
const SOME_REGISTERS: i64 = 168;
const FEW_REGISTERS: i64 = 128;
/// The most blocks that a kernel asks to have on one multiprocessor. Asking for more only takes registers from each.
const MAX_RESIDENT_BLOCKS: i64 = 4;

/// The instructions that multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BackEnd {
    /// TMA and `wgmma`.
    Wgmma,
    /// `cp.async`, `ldmatrix` and `mma.sync`.
    Mma,
    /// `cp.async` and fused multiply-adds.
    Simt,
    /// Loads into registers, and multiply-adds, for a C of one row. No [`Plan`](super::Plan) has it.
    Row,
}

/// `Sw<bits, base, shift>`, before the plan's limits have checked it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PlanSwizzle {
    pub(crate) bits: i64,
    pub(crate) base: i64,
    pub(crate) shift: i64,
}

impl PlanSwizzle {
    pub(crate) const NONE: Self = Self { bits: 0, base: 0, shift: 0 };
}

/// A [`Plan`](super::Plan) with its element type and its integers as values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Design {
    pub(crate) back_end: BackEnd,
    /// The type of A and B.
    pub(crate) input: Dtype,
    /// BM, BN and BK: a block's tile of C, and the depth of the slices of A and B that it multiplies at a time.
    pub(crate) tile: Mnk,
    /// The slices that shared memory holds at once.
    pub(crate) stages: i64,
    /// The warps, or for `wgmma` the warpgroups, down and across a tile. Each issues the MMA atom on its own part.
    pub(crate) atom_grid: Mn,
    /// The copies of that grid in a block, which [`Plan::wgmma`](super::Plan::wgmma) calls teams. Two make a ping-pong:
    /// they take tiles in turn, so that one multiplies while the other runs its epilogue.
    pub(crate) ping_pong_sides: i64,
    /// The blocks of a cluster along each dimension.
    pub(crate) cluster: Mnk,
    pub(crate) swizzle: PlanSwizzle,
    /// Whether it reads A and B with any strides and alignment, so that they are never copied first.
    pub(crate) reads_in_place: bool,
    /// Whether B is 4-bit weights. Threads convert them in registers, so the instructions take them as their A.
    pub(crate) dequantises: bool,
}

impl Design {
    /// The same bytes in shared memory, as elements of another type.
    pub(crate) fn recast(self, input: Dtype) -> Self {
        let tile = Mnk { k: self.tile.k * self.input.bytes() / input.bytes(), ..self.tile };
        let swizzle = PlanSwizzle { base: per_vector(input).ilog2().into(), ..self.swizzle };
        Self { input, tile, swizzle, ..self }
    }

    pub(crate) const fn is_ping_pong(&self) -> bool {
        self.ping_pong_sides > 1
    }

    /// The threads that multiply one tile together.
    pub(crate) const fn mma_threads(&self) -> i64 {
        let per_atom = if let BackEnd::Wgmma = self.back_end { WARPGROUP } else { WARP };
        self.atom_grid.m * self.atom_grid.n * per_atom
    }

    pub(crate) const fn mma_warps(&self) -> i64 {
        self.mma_threads() / WARP
    }

    /// The warpgroups that multiply, in a `wgmma` plan.
    pub(crate) const fn consumers(&self) -> i64 {
        self.atom_grid.m * self.atom_grid.n * self.ping_pong_sides
    }

    /// The threads of a block. With several consumers, the producer is a whole warpgroup, so that it can give them its
    /// registers.
    pub(crate) const fn threads(&self) -> i64 {
        match (self.back_end, self.consumers()) {
            (BackEnd::Wgmma, 1) => WARPGROUP + WARP,
            (BackEnd::Wgmma, consumers) => (consumers + 1) * WARPGROUP,
            _ => self.mma_threads(),
        }
    }

    /// The rows and columns of one warp's or warpgroup's part of the tile.
    pub(crate) const fn warp_tile(&self) -> Mn {
        Mn::new(self.tile.m / self.atom_grid.m, self.tile.n / self.atom_grid.n)
    }

    pub(crate) const fn accumulators_per_thread(&self) -> i64 {
        self.tile.m * self.tile.n / self.mma_threads()
    }

    /// The accumulators that fit in a thread's registers beside its addresses and fragments.
    pub(crate) const fn max_accumulators(&self) -> i64 {
        match self.back_end {
            // Each of two consumers has 232 registers, and each of three has 160.
            BackEnd::Wgmma if self.consumers() <= 2 => 192,
            BackEnd::Wgmma => 112,
            _ if self.threads() * MANY_REGISTERS <= REGISTERS_PER_MULTIPROCESSOR => {
                self.accumulators_in(MANY_REGISTERS)
            }
            _ => self.accumulators_in(FEW_REGISTERS),
        }
    }

    /// The accumulators that fill half of these registers.
    const fn accumulators_in(&self, registers: i64) -> i64 {
        registers / 2 * REGISTER_BYTES / self.input.accumulator().bytes()
    }

    /// The blocks of a plan without `wgmma` that a multiprocessor has registers for.
    pub(crate) const fn blocks_by_registers(&self) -> i64 {
        let needs_many = self.accumulators_per_thread() > self.accumulators_in(FEW_REGISTERS);
        // In a small block of multiply-adds, each thread also has the addresses of many copies.
        let is_crowded = matches!(self.back_end, BackEnd::Simt)
            && self.threads() <= WARPGROUP
            && self.accumulators_per_thread() == self.accumulators_in(FEW_REGISTERS);
        let registers = match (needs_many, is_crowded) {
            (true, _) => MANY_REGISTERS,
            (false, true) => SOME_REGISTERS,
            (false, false) => FEW_REGISTERS,
        };
        let blocks = REGISTERS_PER_MULTIPROCESSOR / registers / self.threads();
        if blocks > MAX_RESIDENT_BLOCKS { MAX_RESIDENT_BLOCKS } else { blocks }
    }

    pub(crate) const fn cluster_size(&self) -> i64 {
        self.cluster.m * self.cluster.n * self.cluster.k
    }

    /// The blocks of a cluster that need the same slices of an operand, and each load a part of them for all. They lie
    /// along the dimension of C that the operand lacks.
    pub(crate) fn sharers(&self, input: MmaInput) -> i64 {
        self.cluster.rows_of(input.other())
    }

    /// Whether the blocks of a cluster share their loads of A or of B.
    pub(crate) const fn has_multicast(&self) -> bool {
        self.cluster.m * self.cluster.n > 1
    }

    /// Whether the blocks of a cluster each multiply a part of K for one tile.
    pub(crate) const fn cluster_splits_k(&self) -> bool {
        self.cluster.k > 1
    }

    /// In such a cluster, the most warps of the tile whose accumulators one block adds up.
    pub(crate) const fn owned_warps(&self) -> i64 {
        (self.mma_warps() + self.cluster.k - 1) / self.cluster.k
    }

    /// Whether a cluster stays on its multiprocessors and takes one tile after another.
    pub(crate) const fn is_persistent(&self) -> bool {
        match self.back_end {
            BackEnd::Wgmma => !self.cluster_splits_k(),
            // A tiny matrix takes less time than starting a block does.
            BackEnd::Mma | BackEnd::Simt => self.reads_in_place,
            BackEnd::Row => false,
        }
    }

    /// The rows of A, the columns of B and the depth that a cluster takes at a time.
    pub(crate) const fn cluster_tile(&self) -> Mnk {
        Mnk::new(self.tile.m * self.cluster.m, self.tile.n * self.cluster.n, self.tile.k * self.cluster.k)
    }

    /// The consecutive elements that the swizzle permutes.
    pub(crate) const fn swizzle_line(&self) -> i64 {
        1 << (self.swizzle.bits + self.swizzle.base)
    }

    /// The shared memory for one stage of A and B, counting the padding that a SIMT plan may need.
    pub(crate) const fn stage_bytes(&self) -> i64 {
        if self.dequantises {
            // A gated B has two tiles of scales.
            let scales = self.tile.n / (self.mma_threads() / WARPGROUP * WGMMA_ROWS) * SCALES_BYTES;
            return (self.tile.m * self.input.bytes() + self.tile.n / 2) * self.tile.k + scales;
        }
        let padding = if let BackEnd::Simt = self.back_end { 2 * SIMT_VECTOR } else { 0 };
        (self.tile.m + self.tile.n + padding) * self.tile.k * self.input.bytes()
    }

    /// The shared memory for all the stages.
    pub(crate) const fn pipeline_bytes(&self) -> i64 {
        if let BackEnd::Row = self.back_end { 0 } else { self.stages * self.stage_bytes() }
    }

    /// The shared memory for barriers: two for each stage, and one for each side of a ping-pong.
    pub(crate) const fn barrier_bytes(&self) -> i64 {
        if let BackEnd::Wgmma = self.back_end { (2 * self.stages + self.ping_pong_sides) * BARRIER_BYTES } else { 0 }
    }
}

impl fmt::Display for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |numbers: &[i64]| numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
        let tile = list(&[self.tile.m, self.tile.n, self.tile.k, self.stages]);
        let grid = list(&[self.atom_grid.m, self.atom_grid.n]);
        let swizzle = list(&[self.swizzle.bits, self.swizzle.base, self.swizzle.shift]);
        f.write_str(if self.dequantises { "4-bit " } else { "" })?;
        match self.back_end {
            BackEnd::Wgmma => {
                let cluster = list(&[self.cluster.m, self.cluster.n, self.cluster.k]);
                write!(
                    f,
                    "wgmma ({tile}) warpgroups ({grid},{}) cluster ({cluster}) Sw<{swizzle}>",
                    self.ping_pong_sides
                )
            }
            BackEnd::Mma => write!(f, "mma ({tile}) warps ({grid}) Sw<{swizzle}>"),
            BackEnd::Simt => write!(f, "simt ({tile}) warps ({grid})"),
            BackEnd::Row => write!(f, "single row ({})", list(&[self.tile.n, self.tile.k])),
        }
    }
}
