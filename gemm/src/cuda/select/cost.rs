//! How long a choice should take, in cycles.
//!
//! Multiprocessors take tiles in waves. A tile of C is a main loop over tiles of K, and then an epilogue. A tile of K takes as
//! long as the slowest of three things: its arithmetic, its share of the L2 cache's bandwidth, and the latency of its loads.
//!
//! The constants are fitted to what `benchmarks/run cuda plans` measures on Hopper, so that the order of the choices comes
//! out right. They are not the hardware's figures.

use layout_kernel::cuda::lower::{MmaInput, Mn, WARP};

use super::alignment::ceil_div;
use super::choice::Choice;
use super::settings::{H100_MULTIPROCESSORS, Settings};
use crate::Activation;
use crate::cuda::kernel::plan::{BackEnd, Design};
use crate::cuda::kernel::spec::CLayout;
use crate::cuda::{Dtype, Major};
use crate::problem::Sizes;

/// Rates, in bytes a cycle.
mod rate {
    /// All multiprocessors' loads from the L2 cache.
    pub(super) const L2: f64 = 12_000.0;
    /// The first reading of A and B.
    pub(super) const FIRST_READ: f64 = 8000.0;
    /// One multiprocessor's stores to C.
    pub(super) const STORE: f64 = 31.0;
    /// The copy of an input into the workspace.
    pub(super) const REPACK: f64 = 700.0;
    /// Writing the parts of a split K, and reading them to add them.
    pub(super) const SPLIT_K: f64 = 890.0;
}

/// One multiprocessor's peak, in multiply-adds a cycle times the bytes of an input element.
mod peak {
    pub(super) const TENSOR_CORES: f64 = 8192.0;
    pub(super) const F64_TENSOR_CORES: f64 = 1024.0;
    pub(super) const FMA: f64 = 512.0;
}

/// Delays, in cycles.
mod delay {
    /// Each tile's epilogue, whatever its size.
    pub(super) const EPILOGUE: f64 = 610.0;
    /// An activation, for each element.
    pub(super) const ACTIVATION: f64 = 0.055;
    /// A load from global memory.
    pub(super) const LOAD: f64 = 650.0;
    /// One more kernel in the stream.
    pub(super) const KERNEL: f64 = 4300.0;
    /// Starting a cluster.
    pub(super) const CLUSTER: f64 = 610.0;
    /// Adding up the accumulators of a cluster that splits K: for each tile, and for each element.
    pub(super) const CLUSTER_REDUCTION: f64 = 1200.0;
    pub(super) const CLUSTER_REDUCTION_ELEMENT: f64 = 0.088;
    /// Blocks that leave no room for those of the next kernel keep that kernel from starting early.
    pub(super) const LATE_START: f64 = 770.0;
    /// For each tile of K, a block's only warpgroup waits with no other to use the tensor cores.
    pub(super) const LONE_WARPGROUP: f64 = 35.0;
}

/// What a `wgmma` main loop loses, as a fraction of its time at the peak.
mod loss {
    /// For each element that is read from shared memory in one multiply-add.
    pub(super) const SHARED_READ: f64 = 31.0;
    /// For each element that is loaded from global memory in one multiply-add.
    pub(super) const GLOBAL_READ: f64 = 1.5;
    /// An M- or N-major input whose extent allows only a swizzle of 64 bytes, or only one of 32.
    pub(super) const SWIZZLE_64: f64 = 0.07;
    pub(super) const SWIZZLE_32: f64 = 0.21;
    /// An instruction whose N is no multiple of 64.
    pub(super) const ODD_WIDTH: f64 = 0.012;
    /// A wide tile with fewer than four stages.
    pub(super) const FEW_STAGES: f64 = 0.034;
    /// Power limits FP8, and the widest instruction reads the least from shared memory.
    pub(super) const NARROW_FP8: f64 = 0.04;
    /// Promoting the FP8 accumulators of more than one instruction's rows.
    pub(super) const TALL_PROMOTION: f64 = 0.13;
}

/// How many times as long a main loop takes if its only warpgroup must also promote FP8 accumulators.
const LONE_PROMOTION: f64 = 1.6;
/// The part of an epilogue that is hidden when its last stores are deferred into the next tile's main loop.
const DEFERRED: f64 = 0.29;

/// The percentage of shared memory that stages can fill. The rest is left for what a block keeps beside them.
const PERCENT_FOR_STAGES: i64 = 95;
/// Clusters of four or more blocks do not pack evenly: an H100 runs them on only 120 of its 132 multiprocessors.
const H100_MULTIPROCESSORS_IN_LARGE_CLUSTERS: i64 = 120;

/// The time of things that go on at once. It is a little over the longest, the more so the closer the others come.
fn overlapped<const COUNT: usize>(times: [f64; COUNT]) -> f64 {
    times.iter().map(|time| time.powi(4)).sum::<f64>().sqrt().sqrt()
}

/// The sum of the amounts whose condition holds.
fn total<const COUNT: usize>(amounts: [(bool, f64); COUNT]) -> f64 {
    amounts.into_iter().filter(|(applies, _)| *applies).map(|(_, amount)| amount).sum()
}

fn product(numbers: &[i64]) -> f64 {
    numbers.iter().map(|&number| number as f64).product()
}

/// One block's arithmetic for one tile of K, when `resident` blocks share its multiprocessor.
fn arithmetic(choice: &Choice, resident: f64) -> f64 {
    let design = &choice.variant.design;
    let tile = design.tile;
    let work = product(&[tile.m, tile.n, tile.k, design.input.bytes()]);
    // The elements of A and B that are read for each multiply-add.
    let reads = 1.0 / tile.m as f64 + 1.0 / tile.n as f64;
    // With few warps, less of each one's latency is hidden.
    let latency = 1.0 + 1.0 / (resident * (design.threads() / WARP) as f64);
    // The curves in `reads` have no meaning but their fit.
    match (design.back_end, design.input) {
        (BackEnd::Wgmma, _) => wgmma_arithmetic(choice, work / peak::TENSOR_CORES, reads, resident),
        (BackEnd::Mma, Dtype::F64) => work / peak::F64_TENSOR_CORES * (1.0 + (13.0 * reads).powi(3)) * latency,
        (BackEnd::Mma, _) => work / peak::TENSOR_CORES * (1.65 + (38.0 * reads).powi(2).min(40.0 * reads)) * latency,
        (BackEnd::Simt, _) => work / peak::FMA * (1.0 + 7.0 * reads) * latency,
    }
}

/// [`arithmetic`] with `wgmma`, from its time `at_peak`. `reads` counts the elements that are read for each multiply-add.
fn wgmma_arithmetic(choice: &Choice, at_peak: f64, reads: f64, resident: f64) -> f64 {
    let variant = &choice.variant;
    let design = &variant.design;
    let Design { tile, cluster, stages, .. } = *design;
    let warpgroup = design.warp_tile();
    // Multicast shares each load among the blocks of a cluster.
    let global_reads = 1.0 / (cluster.n * tile.n) as f64 + 1.0 / (cluster.m * tile.m) as f64;
    let narrow_swizzle =
        |input: MmaInput| match (variant.majors[input], design.consecutive_rows(input, variant.formula.gated) % 64) {
            (Major::K, _) | (_, 0) => 0.0,
            (_, 32) => loss::SWIZZLE_64,
            _ => loss::SWIZZLE_32,
        };
    let other_losses = [
        (warpgroup.n % 64 != 0, loss::ODD_WIDTH),
        (stages < 4 && tile.n > 64, loss::FEW_STAGES),
        (design.input == Dtype::E4m3 && !variant.promoted && warpgroup.n < 256, loss::NARROW_FP8),
        (variant.promoted && warpgroup.m > 64, loss::TALL_PROMOTION),
    ];
    let losses = loss::SHARED_READ * reads
        + loss::GLOBAL_READ * global_reads
        + narrow_swizzle(MmaInput::A)
        + narrow_swizzle(MmaInput::B)
        + total(other_losses);
    let promotion = if variant.promoted && design.atom_grid == Mn::new(1, 1) { LONE_PROMOTION } else { 1.0 };
    let waiting = if design.consumers() == 1 { delay::LONE_WARPGROUP / resident } else { 0.0 };
    at_peak * (1.0 + losses) * promotion + waiting
}

/// One block's main loop for one tile of C, while `active` multiprocessors each hold `resident` blocks.
fn main_loop(choice: &Choice, active: f64, resident: f64) -> f64 {
    let design = &choice.variant.design;
    let Sizes { m, n, .. } = choice.sizes();
    let Design { tile, cluster, stages, .. } = *design;
    let step = choice.variant.output_tile();
    // What hangs over the edge is multiplied, but not loaded.
    let mean_inside = |tile: i64, size: i64, step: i64| (tile * size) as f64 / (ceil_div(size, step) * step) as f64;
    let rows_loaded =
        mean_inside(tile.m, m, step.m) / cluster.n as f64 + mean_inside(tile.n, n, step.n) / cluster.m as f64;
    let bytes_loaded = rows_loaded * (tile.k * design.input.bytes()) as f64;
    let k_tile = overlapped([
        arithmetic(choice, resident),
        bytes_loaded * active / rate::L2,
        delay::LOAD / (stages - 1) as f64 / resident,
    ]);
    choice.k_tiles() as f64 * k_tile
}

/// One block's epilogue for one tile of C.
fn epilogue(choice: &Choice) -> f64 {
    let formula = &choice.variant.formula;
    let design = &choice.variant.design;
    let Sizes { m, n, .. } = choice.sizes();
    let Design { tile, cluster, .. } = *design;
    let accumulators = (tile.m.min(m) * tile.n.min(n * formula.halves())) as f64;
    // How many times as long a store takes as one of whole vectors along a row.
    let scattering = match formula.c_layout {
        CLayout::RowVectors => 1.0,
        CLayout::ColumnVectors => 1.3,
        CLayout::Rows => 2.0,
        CLayout::Strided => 3.8,
    };
    let accesses = if formula.reads_c { 2 } else { 1 };
    let bytes_each = (formula.output.bytes() * accesses) as f64 / formula.halves() as f64;
    let activation = if formula.activation == Activation::Identity { 0.0 } else { delay::ACTIVATION };
    let reduction = match cluster.k {
        1 => 0.0,
        _ => delay::CLUSTER_REDUCTION + delay::CLUSTER_REDUCTION_ELEMENT * (tile.m * tile.n) as f64,
    };
    delay::EPILOGUE + accumulators * (bytes_each / rate::STORE * scattering + activation) + reduction
}

/// Whether a multiprocessor has the shared memory and the registers for two blocks.
fn fits_twice(choice: &Choice, settings: &Settings) -> bool {
    let design = &choice.variant.design;
    let has_shared_memory = 2 * design.pipeline_bytes() <= settings.shared_bytes * PERCENT_FOR_STAGES / 100;
    has_shared_memory && (design.back_end == BackEnd::Wgmma || design.blocks_by_registers() > 1)
}

/// The main loops and epilogues of all tiles.
fn all_tiles(choice: &Choice, settings: &Settings) -> f64 {
    let design = &choice.variant.design;
    let usable = match design.cluster_size() {
        ..=2 => settings.multiprocessors,
        _ => settings.multiprocessors * H100_MULTIPROCESSORS_IN_LARGE_CLUSTERS / H100_MULTIPROCESSORS,
    };
    let blocks = choice.tiles() * design.cluster_size();
    let waves = ceil_div(blocks, usable.max(1)) as f64;
    let resident = if fits_twice(choice, settings) && waves > 1.0 { 2.0 } else { 1.0 };
    let main_loop = main_loop(choice, blocks.min(usable) as f64, resident);
    let epilogue = epilogue(choice);
    if design.is_ping_pong() || resident > 1.0 {
        // One tile's epilogue runs beside another's main loop.
        return waves * main_loop.max(epilogue) + main_loop.min(epilogue);
    }
    let hidden = if choice.variant.registers_for_deferring() > 0 { DEFERRED * epilogue } else { 0.0 };
    waves * (main_loop + epilogue) - (waves - 1.0) * hidden
}

/// The estimated time of all the kernels of a choice.
pub(crate) fn cycles(choice: &Choice, settings: &Settings) -> f64 {
    let design = &choice.variant.design;
    let Sizes { m, n, batch, .. } = choice.sizes();
    let [a_bytes, b_bytes] =
        MmaInput::BOTH.map(|input| product(&choice.stored_extents(input)) * design.input.bytes() as f64);
    let [repacks_a, repacks_b] = choice.repacked;
    let split_bytes = product(&[m, n, batch, choice.splits, design.input.accumulator().bytes()]);
    let overheads = [
        (design.cluster_size() > 1, delay::CLUSTER),
        (!fits_twice(choice, settings), delay::LATE_START),
        (repacks_a, delay::KERNEL + a_bytes / rate::REPACK),
        (repacks_b, delay::KERNEL + b_bytes / rate::REPACK),
        (choice.splits > 1, delay::KERNEL + split_bytes / rate::SPLIT_K),
    ];
    overlapped([all_tiles(choice, settings), (a_bytes + b_bytes) / rate::FIRST_READ]) + total(overheads)
}
