//! The CUDA source of `product` and of `finish`: each program with the layouts and the schedule that its plan gives.

use std::sync::Arc;

use layout_kernel::cuda::library::{self, BAND_ROWS, Recording, Target};
use layout_kernel::cuda::lower::{Boxes, MmaInput, WARP, WARPGROUP, mn_major_words, swizzled_stages, tile_bytes};
use layout_kernel::cuda::runtime::Block;
use layout_kernel::{Schedule, TileOrder};
use layout_types::DynLayout;

use super::entry::{Entry, LeafUse, MapUse};
use super::plan::{BackEnd, Design, MAX_SHARED_BYTES, SIMT_VECTOR};
use super::spec::{BlockScale, Finish, STEP_WORDS, Variant};
use super::{description, program};
use crate::cuda::select::settings::AMPERE;
use crate::cuda::{Arch, Dtype, Major};
use crate::{CustomEpilogue, Error, Tiling};

/// The swizzle of 4-bit weights has lines of one column's words for a step, which are 64 bytes.
const WORDS_SWIZZLE_BITS: i64 = 2;

/// A kernel's text, and what a launch must know of it.
#[derive(Debug)]
pub(crate) struct KernelSource {
    pub(crate) text: String,
    pub(crate) block: Block,
    /// In the order of the kernel's parameters.
    pub(crate) maps: Vec<Map>,
    /// In the order of the last parameter's integers.
    pub(crate) leaves: Vec<LeafUse>,
    pub(crate) tiling: Tiling,
}

#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub(crate) purpose: MapUse,
    pub(crate) boxes: Arc<Boxes>,
}

impl KernelSource {
    /// `custom` is the function of the formula's custom epilogue, if it has one.
    pub(crate) fn of_product(variant: &Variant, custom: Option<&CustomEpilogue>) -> Result<Self, Error> {
        let design = &variant.design;
        let refusal =
            |reason: &dyn std::fmt::Display| Error::Unsupported(format!("the plan {design} cannot be used: {reason}"));
        let is_wgmma = design.back_end == BackEnd::Wgmma;
        let entry = Entry::new("product", variant.sizes, variant.block_tile(), custom);
        let mut lines = vec![("plan", design.to_string())];
        let mut schedule = schedule(variant);
        let recording = if design.back_end == BackEnd::Row {
            Recording::new("product", &|| program::single_row(&entry, variant))?
        } else {
            let stages = [stage_of(variant, MmaInput::A)?, stage_of(variant, MmaInput::B)?];
            let stage_count = stages_that_fit(variant, &stages)?;
            schedule = schedule.stages(stage_count as usize);
            if stage_count < design.stages {
                lines.push(("stages", format!("{stage_count}, since the plan's {} do not fit", design.stages)));
            }
            let warps = DynLayout::make_layout((variant.warps().m, variant.warps().n))?;
            lines.extend(
                ["shared A (BM,BK)", "shared B (BN,BK)"].into_iter().zip(stages.iter().map(DynLayout::to_string)),
            );
            let program = if design.dequantises { program::dequantising } else { program::product };
            Recording::new("product", &|| program(&entry, variant, &stages, &warps))?
        };
        let arch = if is_wgmma { Arch::Sm90a } else { Arch::Sm80 };
        let target = Target { arch, capability: variant.capability, shared_bytes: variant.shared_bytes };
        let source =
            recording.compile(&entry.assumptions(), &schedule, target, &entry).map_err(|error| refusal(&error))?;
        if !source.bank_conflicts.is_empty() {
            return Err(refusal(&"its loads of fragments have bank conflicts"));
        }

        // The second subject starts with "each warp's part" or with "each warpgroup's part".
        for (subject, name) in [("the product", "accumulators (thread,value)"), ("each warp", "shared C (M,N)")] {
            let found = source.layouts.iter().find(|(own, _)| own.starts_with(subject));
            lines.extend(found.map(|(_, layout)| (name, layout.to_string())));
        }
        let kernel = Self::new(source, &entry, Tiling(lines));
        Ok(Self { text: description::of(variant, &kernel) + &kernel.text, ..kernel })
    }

    /// Any grid will do.
    pub(crate) fn of_finish(finish: &Finish, custom: Option<&CustomEpilogue>) -> Result<Self, Error> {
        let entry = Entry::new("finish", None, finish.tile(), custom);
        let recording = Recording::new("finish", &|| program::finish(&entry, finish))?;
        let warps = (finish.threads() / WARP) as usize;
        let schedule = Schedule::new().warps(warps).persistent(true).order(TileOrder::Rows);
        let target = Target { arch: Arch::Sm80, capability: AMPERE, shared_bytes: MAX_SHARED_BYTES };
        Ok(Self::new(recording.compile(&entry.assumptions(), &schedule, target, &entry)?, &entry, Tiling(Vec::new())))
    }

    fn new(source: library::Source, entry: &Entry, tiling: Tiling) -> Self {
        let map = |(need, boxes)| Map { purpose: entry.map(need).expect("it is the need for a map"), boxes };
        let mut maps: Vec<_> = source.maps.into_iter().map(map).collect();
        maps.sort_by_key(|map| map.purpose.order());
        Self { text: source.text, block: source.block, maps, leaves: entry.leaves.take(), tiling }
    }
}

fn schedule(variant: &Variant) -> Schedule {
    let Design { tile, stages, cluster, .. } = variant.design;
    let band = TileOrder::Bands((BAND_ROWS / tile.m as usize).max(1));
    // With block scales, each stage's sums are promoted as they are scaled.
    let schedule = Schedule::new()
        .stages(stages as usize)
        .order(band)
        .fast_fp8_sums(!variant.promoted || variant.has_block_scales());
    let schedule = schedule.persistent(variant.design.is_persistent());
    match variant.design.back_end {
        BackEnd::Wgmma => schedule
            .producer(true)
            .cluster(cluster.m as usize, cluster.n as usize)
            .split_k(cluster.k as usize)
            .ping_pong(variant.design.is_ping_pong()),
        BackEnd::Mma | BackEnd::Simt => schedule.blocks_per_multiprocessor(resident_blocks(variant) as usize),
        BackEnd::Row => schedule.warps(variant.design.mma_warps() as usize),
    }
}

/// The plan's stages, or fewer if they do not fit. A plan's limits count neither the gaps that align `tiles`, nor what a gated
/// B's two tiles and their scales take beyond one.
fn stages_that_fit(variant: &Variant, tiles: &[DynLayout; 2]) -> Result<i64, Error> {
    let design = &variant.design;
    // A design for 4-bit weights has been given just the stages that fit.
    if design.dequantises {
        return Ok(design.stages);
    }
    let bytes_of = |input: MmaInput| -> Result<i64, Error> {
        let of_scales = match variant.block_scales[input] {
            Some(BlockScale::OfRows(_)) => {
                tile_bytes(&DynLayout::make_layout(variant.block_tile().rows_of(input))?, Dtype::F32)
            }
            Some(BlockScale::OfTile) | None => 0,
        };
        Ok(tile_bytes(&tiles[input], design.input) + of_scales)
    };
    let stage_bytes = bytes_of(MmaInput::A)? + variant.formula.halves() * bytes_of(MmaInput::B)?;
    let room = variant.shared_bytes - design.barrier_bytes();
    Ok((room / stage_bytes).clamp(1, design.stages))
}

/// The blocks without a producer that must fit on a multiprocessor. Promoted accumulation, or an epilogue that does more than
/// scale, needs more registers, so such a kernel asks for half as many.
fn resident_blocks(variant: &Variant) -> i64 {
    let Variant { design, formula, .. } = variant;
    let needs_more = variant.promoted || formula.has_loads() || formula.has_function();
    // An FP8 block of more than a warpgroup fills most of the 99 KiB of `sm_89` and `sm_120`. Asking for two makes it spill.
    let is_large_fp8 = design.input == Dtype::E4m3 && design.threads() > WARPGROUP;
    let needs_more = needs_more || design.dequantises || is_large_fp8;
    let by_registers = design.blocks_by_registers() / if needs_more { 2 } else { 1 };
    by_registers.max(1)
}

/// (rows, BK) -> offset in shared memory, for one stage of A or B. A gated B has two such tiles.
fn stage_of(variant: &Variant, input: MmaInput) -> Result<DynLayout, Error> {
    let design = &variant.design;
    let major = variant.majors[input];
    let rows = variant.block_tile().rows_of(input);
    if design.dequantises && input == MmaInput::B {
        // Lanes read their 16 bytes of two neighbouring columns at once, which are in different banks.
        return Ok(swizzled_stages(Dtype::I32, Major::K, WORDS_SWIZZLE_BITS, [rows, STEP_WORDS, 1])?.take(0..2)?);
    }
    // The lines of an MN-major tile run along its rows, so their length must divide some number of rows.
    let bits_dividing = |rows: i64| i64::from(rows.trailing_zeros()) - design.swizzle.base;
    let swizzle_bits = match (design.back_end, major) {
        // A SIMT lane loads several rows at once, so its stages are always MN-major, and copies from a K-major matrix
        // transpose. The padding then spreads the elements of one sector over the banks.
        (BackEnd::Simt, _) => {
            let pitch = if major == Major::K { rows + SIMT_VECTOR } else { rows };
            return Ok(DynLayout::with_stride((rows, design.tile.k), (1, pitch))?);
        }
        (_, Major::K) => design.swizzle.bits,
        (BackEnd::Wgmma, Major::Mn) => {
            design.swizzle.bits.min(bits_dividing(design.consecutive_rows(input, variant.formula.gated)))
        }
        (BackEnd::Mma, Major::Mn) if design.input == Dtype::Tf32 => return mn_major_words([rows, design.tile.k]),
        // To be free of conflicts, `cp.async` needs lines as long as the banks are wide, whatever BK allows. A swizzle
        // with such lines has as many bits as its shift.
        (BackEnd::Mma | BackEnd::Row, Major::Mn) => design.swizzle.shift.min(bits_dividing(rows)),
    };
    Ok(swizzled_stages(design.input, major, swizzle_bits, [rows, design.tile.k, 1])?.take(0..2)?)
}
