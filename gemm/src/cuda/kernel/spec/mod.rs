//! From a plan to every layout that one kernel needs. The derivations themselves are in `layout_kernel::cuda::lower`, and
//! this folder chooses their tiles and atoms. Each layout's comment lists its modes, and after an arrow what it gives.

mod banks;
mod formula;
mod mainloop;
mod staging;
mod support;
mod variant;

pub(crate) use formula::{CLayout, Formula, MatrixForm, Stride};
use layout_kernel::cuda::lower::{AccumulatorChunks, Accumulators, Boxes, Mma, MmaInput, Mn};
use layout_types::DynLayout;
use mainloop::SourceRows;
pub(crate) use mainloop::{CpAsyncOperand, Mainloop, TmaOperand};
use staging::Buffers;
pub(crate) use staging::{GlobalStore, Staging, words};
pub(crate) use variant::{KnownSizes, LaunchSizes, Variant};

use super::plan::{BackEnd, MAX_SHARED_BYTES, SIMT_LANES, SIMT_VECTOR};
use crate::{Error, Tiling};

/// Swizzled tiles start at a multiple of the longest swizzle pattern.
const SHARED_ALIGNMENT: u64 = 1024;
/// When C is stored straight from the registers, a thread's chunk has up to this many rows, and this many vectors in each.
/// A small chunk keeps few addresses in registers.
const UNSTAGED_CHUNK_SIDE: i64 = 2;

/// Where each part of shared memory starts, in bytes, and the size of it all.
#[derive(Debug)]
pub(crate) struct SharedMemory {
    /// The stages of A and of B.
    pub(crate) stages: [i64; 2],
    pub(crate) staging: i64,
    pub(crate) barriers: i64,
    pub(crate) bytes: i64,
}

/// A variant with all the layouts that follow from it.
#[derive(Debug)]
pub(crate) struct Spec {
    pub(crate) variant: Variant,
    pub(crate) mma: Mma,
    pub(crate) mainloop: Mainloop,
    /// The accumulators in the order of the epilogue. In a gated product, they are those of the gates.
    pub(crate) chunks: AccumulatorChunks,
    /// The distance in registers from a gate's accumulator to that of the value that it multiplies, or 0 with no gates.
    pub(crate) gate_to_value: i64,
    /// `None` if C is stored straight from the registers.
    pub(crate) staging: Option<Staging>,
    pub(crate) shared: SharedMemory,
}

impl Spec {
    pub(crate) fn new(variant: Variant) -> Result<Self, Error> {
        let design = &variant.design;
        let mma = match design.back_end {
            BackEnd::Wgmma => Mma::wgmma(design.input, design.warp_tile().n)?,
            BackEnd::Mma => Mma::mma_sync(design.input, variant.capability)?,
            BackEnd::Simt => Mma::outer_product(SIMT_LANES, SIMT_VECTOR)?,
        };
        let tiled_mma = mma.tiled(Mn::new(design.tile.m, design.tile.n), design.atom_grid)?;
        let mainloop = Mainloop::new(&variant, &tiled_mma)?;

        let bytes_of_stages = |input: MmaInput| {
            let bytes = mainloop.stages(input).cosize()? * design.input.bytes();
            Ok::<_, Error>((bytes as u64).next_multiple_of(SHARED_ALIGNMENT) as i64)
        };
        let b_start = bytes_of_stages(MmaInput::A)?;
        let stages_end = b_start + bytes_of_stages(MmaInput::B)?;
        // Hopper's kernel loads the next tile while it stores this one. The `cp.async` kernel has only one tile, so
        // it puts its staging buffers where A and B were.
        let (staging_start, staging_room) = match design.back_end {
            BackEnd::Wgmma => (stages_end, MAX_SHARED_BYTES - stages_end - design.barrier_bytes()),
            BackEnd::Mma | BackEnd::Simt => (0, stages_end),
        };
        let buffers = Buffers::choose(&variant, staging_room);

        let mut accumulators = Accumulators::new(&tiled_mma)?;
        let gate_to_value = match variant.formula.gated {
            true => accumulators.pair_halves(&SourceRows::new(&variant, MmaInput::B)?.row)?,
            false => 0,
        };
        let chunks = accumulators.in_chunks(chunk_of_a_thread(&accumulators, buffers)?)?;
        let staging = buffers.map(|buffers| Staging::new(&variant, buffers, &chunks)).transpose()?;

        let barriers = stages_end.max(staging_start + staging.as_ref().map_or(0, |staging| staging.bytes));
        let bytes = barriers + design.barrier_bytes();
        if bytes > MAX_SHARED_BYTES {
            return Err(Error::Unsupported(format!(
                "the plan {design} cannot be used: with its stages aligned, {bytes} bytes of shared memory are past the \
                 limit of {MAX_SHARED_BYTES}"
            )));
        }
        let shared = SharedMemory { stages: [0, b_start], staging: staging_start, barriers, bytes };
        let spec = Self { variant, mma, mainloop, chunks, gate_to_value, staging, shared };
        spec.check_banks()?;
        Ok(spec)
    }

    /// The instructions down and across a warp's or a warpgroup's part of the tile.
    pub(crate) fn repeats(&self) -> Mn {
        let part = self.variant.design.warp_tile();
        let atom = self.mma.shape();
        Mn::new(part.m / atom.m, part.n / atom.n)
    }

    /// (value of an instruction, repeat down, repeat across) -> index in a thread's array of accumulators.
    pub(crate) fn accumulator_registers(&self) -> DynLayout {
        let repeats = self.repeats();
        DynLayout::make_layout((self.mma.accumulators(), repeats.m, repeats.n)).expect("these make a shape")
    }

    /// The boxes in which TMA stores C, if it does.
    pub(crate) fn boxes_of_c(&self) -> Option<&Boxes> {
        match &self.staging.as_ref()?.global_store {
            GlobalStore::Tma(boxes) => Some(boxes),
            GlobalStore::Lanes(_) => None,
        }
    }

    pub(crate) fn tiling(&self) -> Tiling {
        let mut lines = vec![
            ("plan", self.variant.design.to_string()),
            ("shared A (BM,BK,stage)", self.mainloop.stages(MmaInput::A).to_string()),
            ("shared B (BN,BK,stage)", self.mainloop.stages(MmaInput::B).to_string()),
            ("instruction (thread,value)", self.mma.c_layout().to_string()),
        ];
        lines.extend(self.staging.as_ref().map(|staging| ("shared C (M,N,buffer,warp)", staging.layout.to_string())));
        Tiling(lines)
    }
}

/// The rows and columns that one thread has in a chunk. A warp's chunk fills a staging buffer, if there are any.
fn chunk_of_a_thread(accumulators: &Accumulators, buffers: Option<Buffers>) -> Result<Mn, Error> {
    if let Some(Buffers { shape, .. }) = buffers {
        let lanes = accumulators.lane_grid()?;
        return Ok(Mn::new(shape.m / lanes.m, shape.n / lanes.n));
    }
    let all = accumulators.per_thread();
    let vector = accumulators.vector_length()?;
    let vectors = if all.n / vector % UNSTAGED_CHUNK_SIDE == 0 { UNSTAGED_CHUNK_SIDE } else { 1 };
    Ok(Mn::new(all.m.min(UNSTAGED_CHUNK_SIDE), vectors * vector))
}
