//! How long a choice should take, in cycles.
//!
//! Multiprocessors take tiles in waves. A tile is some slices of K and then its store, and a slice takes as long as the
//! slowest of its arithmetic, its share of the L2 cache and the latency of its loads. The constants are fitted to what
//! `benchmarks/run cuda plans` measures on Hopper, so that the order comes out right; they are not the hardware's figures.

use super::choice::Choice;
use super::matrix::ceil_div;
use super::settings::Settings;
use crate::Activation;
use crate::cuda::Dtype;
use crate::cuda::kernel::plan::{BackEnd, WARP};
use crate::cuda::kernel::spec::{Major, Target};

/// Bytes a cycle: of all loads from the L2 cache, of the operands' first reading, and of one multiprocessor's stores.
const L2_RATE: f64 = 12_000.0;
const FIRST_READ_RATE: f64 = 8000.0;
const STORE_RATE: f64 = 31.0;
/// Bytes a cycle of an operand that is copied, and of the parts of a split K.
const REPACK_RATE: f64 = 700.0;
const PARTS_RATE: f64 = 890.0;

/// For each tile's store, whatever its size.
const TILE: f64 = 610.0;
/// The part of a store that is hidden when its last chunks wait for the next tile.
const DEFERRED: f64 = 0.29;
const LOAD_LATENCY: f64 = 650.0;
/// For one more kernel, for starting a cluster, and for gathering its sums.
const KERNEL: f64 = 4300.0;
const CLUSTER: f64 = 610.0;
const GATHER: f64 = 1200.0;
/// Blocks that leave no room for the next kernel's keep it from starting early.
const LATE_START: f64 = 770.0;

/// The time of things that go on at once. It is a little over the longest, the more so the closer the others come.
fn overlapped<const COUNT: usize>(times: [f64; COUNT]) -> f64 {
    times.iter().map(|time| time.powi(4)).sum::<f64>().sqrt().sqrt()
}

/// The sum of the amounts that apply.
fn total<const COUNT: usize>(amounts: [(bool, f64); COUNT]) -> f64 {
    amounts.into_iter().filter(|(applies, _)| *applies).map(|(_, amount)| amount).sum()
}

/// One block's arithmetic for one slice, when `resident` blocks share its multiprocessor.
fn arithmetic(choice: &Choice, resident: f64) -> f64 {
    let (variant, design) = (&choice.variant, &choice.variant.design);
    let ([rows, columns, depth, _], [x, y, _]) =
        (design.tile.map(|extent| extent as f64), design.cluster.map(|extent| extent as f64));
    // The bytes of A that are multiplied, counting each once for each column, and the loads for each product.
    let (work, traffic) = (rows * columns * depth * design.input.bytes() as f64, 1.0 / rows + 1.0 / columns);
    let few_warps = 1.0 + 1.0 / (resident * (design.threads() / WARP) as f64);
    match (design.back_end, design.input.bytes()) {
        (BackEnd::Wgmma, _) => {
            // An operand that is consecutive along M or N has a narrower swizzle unless 64 divides its rows.
            let narrowing =
                |operand: usize| match (variant.majors[operand], design.run(operand, variant.formula.gated) % 64) {
                    (Major::K, _) | (_, 0) => 0.0,
                    (_, 32) => 0.07,
                    _ => 0.21,
                };
            let unshared = 1.0 / (y * columns) + 1.0 / (x * rows);
            // A lone warpgroup has no other to multiply while it waits, or while it adds a stage's sums of FP8.
            let waiting = if design.consumers() == 1 { 35.0 / resident } else { 0.0 };
            let adding = if variant.promoted && design.units == [1, 1] { 1.6 } else { 1.0 };
            let [height, width] = design.part();
            let handicaps = [
                (width % 64 != 0, 0.012),
                (design.tile[3] < 4 && columns > 64.0, 0.034),
                // Power limits FP8, and the widest instruction reads the least from shared memory.
                (design.input == Dtype::E4m3 && !variant.promoted && width < 256, 0.04),
                (variant.promoted && height > 64, 0.13),
            ];
            let losses = 31.0 * traffic + 1.5 * unshared + narrowing(0) + narrowing(1) + total(handicaps);
            work / 8192.0 * (1.0 + losses) * adding + waiting
        }
        (BackEnd::Mma, 8) => work / 1024.0 * (1.0 + (13.0 * traffic).powi(3)) * few_warps,
        (BackEnd::Mma, _) => work / 8192.0 * (1.65 + (38.0 * traffic).powi(2).min(40.0 * traffic)) * few_warps,
        (BackEnd::Simt, _) => work / 512.0 * (1.0 + 7.0 * traffic) * few_warps,
    }
}

/// One block's epilogue for a tile with this many results.
fn store(choice: &Choice, results: f64) -> f64 {
    let (formula, design) = (&choice.variant.formula, &choice.variant.design);
    let scattering = match formula.target {
        Target::Vectors => 1.0,
        Target::Columns => 1.3,
        Target::Rows => 2.0,
        Target::Strided => 3.8,
    };
    let bytes = (formula.output.bytes() * (1 + i64::from(formula.reads_c))) as f64 / formula.halves() as f64;
    let activation = if formula.activation == Activation::Identity { 0.0 } else { 0.055 };
    let gather = if design.cluster[2] > 1 { GATHER + 0.088 * (design.tile[0] * design.tile[1]) as f64 } else { 0.0 };
    TILE + results * (bytes / STORE_RATE * scattering + activation) + gather
}

pub(crate) fn cycles(choice: &Choice, settings: &Settings) -> f64 {
    let (design, [m, n, _, count], reach) = (&choice.variant.design, choice.sizes(), choice.variant.reach());
    // Clusters of four or more leave some multiprocessors idle.
    let usable = if design.cluster_size() > 2 { settings.multiprocessors * 10 / 11 } else { settings.multiprocessors };
    let blocks = choice.tiles() * design.cluster_size();
    let (waves, active) = (ceil_div(blocks, usable.max(1)) as f64, blocks.min(usable) as f64);
    let fits_twice = 2 * design.stage_bytes() <= settings.shared_bytes * 19 / 20
        && (design.back_end == BackEnd::Wgmma || design.blocks_by_registers() > 1);
    let resident = if fits_twice && waves > 1.0 { 2.0 } else { 1.0 };

    // What hangs over the edge is multiplied, but not loaded.
    let [rows, columns] = [(0, m), (1, n)]
        .map(|(mode, size)| (design.tile[mode] * size) as f64 / (ceil_div(size, reach[mode]) * reach[mode]) as f64);
    let loaded = (rows / design.cluster[1] as f64 + columns / design.cluster[0] as f64)
        * (design.tile[2] * design.input.bytes()) as f64;
    let slice = overlapped([
        arithmetic(choice, resident),
        loaded * active / L2_RATE,
        LOAD_LATENCY / (design.tile[3] - 1) as f64 / resident,
    ]);
    let (sum, store) = (
        choice.k_tiles() as f64 * slice,
        store(choice, (design.tile[0].min(m) * design.tile[1].min(n * choice.variant.formula.halves())) as f64),
    );
    let hidden = if choice.variant.registers_for_deferring() > 0 { DEFERRED * store } else { 0.0 };
    let tiles = if design.teams > 1 || resident > 1.0 {
        waves * sum.max(store) + sum.min(store)
    } else {
        waves * (sum + store) - (waves - 1.0) * hidden
    };

    let bytes = |operand: usize| {
        choice.distinct(operand).iter().map(|&extent| extent as f64).product::<f64>() * design.input.bytes() as f64
    };
    let parts = [m, n, count, choice.splits, design.input.accumulator().bytes()]
        .map(|number| number as f64)
        .iter()
        .product::<f64>();
    let extras = [
        (design.cluster_size() > 1, CLUSTER),
        (!fits_twice, LATE_START),
        (choice.repacked[0], KERNEL + bytes(0) / REPACK_RATE),
        (choice.repacked[1], KERNEL + bytes(1) / REPACK_RATE),
        (choice.splits > 1, KERNEL + parts / PARTS_RATE),
    ];
    overlapped([tiles, (bytes(0) + bytes(1)) / FIRST_READ_RATE]) + total(extras)
}
