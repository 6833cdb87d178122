//! The ways to compute a problem, in the order of their estimated times.

use layout_kernel::cuda::element::{on_tensor_cores, per_vector};
use layout_kernel::cuda::library::in_even_waves;
use layout_kernel::cuda::lower::{MmaInput, gcd};
use layout_kernel::cuda::major::consecutive_mode;

use super::alignment::{ceil_div, inner_mode};
use super::batch::{BATCH, COLUMNS, ROWS, extents, other_mode, strides};
use super::checked::CheckedProblem;
use super::problem::Operand;
use super::settings::{ADA, AMPERE, HOPPER, Settings};
use super::{cost, nibbles, tailored};
use crate::Error;
use crate::cuda::kernel::plan::{BackEnd, Design, SCALES_BYTES, built_in};
use crate::cuda::kernel::spec::{Access, BlockScale, CLayout, Formula, LaunchSizes, NestForm, Variant};
use crate::cuda::{Arch, Dtype, Major};
use crate::problem::Sizes;

/// The most blocks that the tiles of a product may add up to. A grid has at most `i32::MAX`, and a kernel numbers its tiles
/// in 32 bits.
pub(crate) const MAX_BLOCKS: i64 = i32::MAX as i64 - (1 << 20);
/// Each part of a split K gets at least this many tiles of K.
const MIN_K_TILES: i64 = 4;
/// The most parts that K is split into for a fuller last wave, and the share of the time that more parts must save.
const MAX_EVENING_SPLITS: i64 = 12;
const LEAST_EVENING_GAIN: f64 = 0.025;

/// One way to compute a problem.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice {
    /// The caller's problem, or its transpose.
    pub(crate) checked: CheckedProblem,
    pub(crate) variant: Variant,
    /// For A and for B, whether it is first copied into the workspace, in a layout that the kernel can read.
    pub(crate) repacked: [bool; 2],
    /// The parts of a split K. With more than one, each part's result goes to the workspace, and a second kernel adds them.
    pub(crate) splits: i64,
}

/// How a kernel reads A or B.
#[derive(Clone, Copy)]
struct Reading {
    major: Major,
    /// Whether the matrix must be copied to have that order.
    is_repacked: bool,
    access: Access,
}

impl Reading {
    /// Reads A or B where it lies if the design can, and otherwise from a copy. That keeps its order if it can, except
    /// for tf32, which is quicker to read along K.
    fn new(checked: &CheckedProblem, design: &Design, input: MmaInput, is_gated: bool) -> Self {
        let operand = checked.inputs()[input];
        // Along M or N, each tile must start on a vector. A group of A may start on any row, and the values of a gated B
        // start on row N.
        let tiles_are_aligned = match input {
            MmaInput::A => checked.problem.extras.groups.is_none(),
            MmaInput::B => !is_gated || checked.sizes.n % per_vector(operand.element) == 0,
        };
        if design.dequantises && input == MmaInput::B {
            let access = if tiles_are_aligned { Access::Lines } else { Access::Elements { mode: ROWS } };
            return Self { major: Major::K, is_repacked: false, access };
        }
        // In a caller's plan that does not suit nested inputs, the producer may keep the registers for fragments of tf32.
        let may_lack_registers =
            design.input == Dtype::Tf32 && checked.has_nested_input() && !design.suits_nested_inputs();
        let takes_mn_major = design.reads_mn_major(input, is_gated) && !may_lack_registers;
        let reads_mn_major = takes_mn_major && tiles_are_aligned;
        if design.reads_in_place || operand.nest.is_some() {
            let is_mn_major = takes_mn_major && operand.inner_mode() == consecutive_mode(Major::Mn);
            let major = if is_mn_major { Major::Mn } else { Major::K };
            // The values of a gated B start halfway through its rows.
            let halves = if input == MmaInput::B && is_gated { 2 } else { 1 };
            return Self { major, is_repacked: false, access: access_in_place(&operand, halves) };
        }
        let is_readable = |major: Major| {
            // `cp.async` may touch all 16 bytes of a vector that it takes only a part of.
            let needs_padding =
                design.back_end == BackEnd::Mma || design.back_end == BackEnd::Simt && major == Major::Mn;
            operand.in_vectors(consecutive_mode(major)).is_some() && (operand.is_padded || !needs_padding)
        };
        let (major, is_repacked) = if is_readable(Major::K) {
            (Major::K, false)
        } else if reads_mn_major && is_readable(Major::Mn) {
            (Major::Mn, false)
        } else if reads_mn_major
            && design.input != Dtype::Tf32
            && inner_mode(operand.layout) == consecutive_mode(Major::Mn)
        {
            (Major::Mn, true)
        } else {
            (Major::K, true)
        };
        Self { major, is_repacked, access: Access::Lines }
    }
}

/// The widest access to A or B, whose rows are read in so many `halves`.
fn access_in_place(operand: &Operand, halves: i64) -> Access {
    if let Some(form) = operand.nest_form() {
        let half = extents(operand.layout)[ROWS] / halves;
        return Access::Nested(NestForm {
            vector: if form.inner_mode == ROWS { gcd(form.vector, half) } else { form.vector },
            ..form
        });
    }
    let mode = inner_mode(operand.layout);
    let (mut extents, strides) = (extents(operand.layout), strides(operand.layout));
    if strides[mode] != 1 {
        return Access::Elements { mode };
    }
    let others = [other_mode(mode), BATCH].into_iter().filter(|&other| extents[other] > 1).map(|other| strides[other]);
    let widest = if operand.is_aligned { per_vector(operand.element) } else { 1 };
    let twos = others.chain([widest]).fold(0, |bits, number| bits | number);
    extents[ROWS] /= halves;
    Access::Vectors { mode, elements: 1 << (twos | extents[mode]).trailing_zeros() }
}

/// Why this GPU cannot run the variant at all, if it cannot.
fn missing_hardware(variant: &Variant, settings: &Settings) -> Option<String> {
    let design = &variant.design;
    if design.back_end == BackEnd::Wgmma && settings.arch != Arch::Sm90a {
        return Some("wgmma needs sm_90a".into());
    }
    let tiles_of_scales =
        variant.block_scales.iter().filter(|scale| matches!(scale, Some(BlockScale::OfRows(_)))).count();
    let needed = design.pipeline_bytes() + design.stages * tiles_of_scales as i64 * SCALES_BYTES;
    let limit = settings.shared_bytes;
    (needed > limit).then(|| format!("{needed} bytes of shared memory are past this GPU's {limit}"))
}

/// The compute capability that a kernel of this design is written for.
fn capability(design: &Design, settings: &Settings) -> u32 {
    match (design.back_end, design.input) {
        (BackEnd::Wgmma, _) => HOPPER,
        // Hopper has larger `mma.sync` instructions for f64.
        (_, Dtype::F64) if settings.capability >= HOPPER => HOPPER,
        (_, Dtype::E4m3) => ADA,
        _ => AMPERE,
    }
}

impl Choice {
    /// Computes the problem with this design and with K in `splits` parts, or says why that cannot be done.
    pub(crate) fn new(
        checked: CheckedProblem,
        design: Design,
        splits: i64,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let mut formula = match splits {
            1 => checked.formula(),
            // The workspace's rows are padded to whole vectors.
            _ => Formula::plain(design.input.accumulator(), CLayout::RowVectors),
        };
        if formula.c_layout == CLayout::ColumnVectors && !design.stores_columns(&formula) {
            formula.c_layout = CLayout::Strided;
        }
        let extras = &checked.problem.extras;
        assert_eq!(design.dequantises, extras.nibbles.is_some(), "only such a design can read 4-bit weights");
        let loses_bits = design.input == Dtype::E4m3 && design.back_end != BackEnd::Row && !settings.fast_fp8_sums;
        let promoted = loses_bits || extras.block_scales.is_some();
        let readings = MmaInput::BOTH.map(|input| Reading::new(&checked, &design, input, formula.gated));
        let variant = Variant {
            design,
            capability: capability(&design, settings),
            shared_bytes: settings.shared_bytes,
            majors: readings.map(|reading| reading.major),
            accesses: readings.map(|reading| reading.access),
            formula,
            promoted,
            block_scales: MmaInput::BOTH.map(|input| checked.block_scale_form(&design, input)),
            nibbles: extras.nibbles,
            has_edge_maps: design.back_end == BackEnd::Wgmma,
            may_split: splits > 1,
            sizes: None,
        };
        let values_start = if formula.gated { checked.sizes.n } else { 0 };
        let obstacle = missing_hardware(&variant, settings)
            .or_else(|| design.obstacle(formula.gated, promoted))
            .or_else(|| design.obstacle_to_scales(variant.block_scales, variant.block_tile(), values_start));
        if let Some(obstacle) = obstacle {
            return Err(Error::Unsupported(format!("the plan {design} cannot be used: {obstacle}")));
        }

        let mut choice = Self { checked, variant, repacked: readings.map(|reading| reading.is_repacked), splits };
        choice.variant.sizes = choice.sizes_in_source();
        choice.check_indices_fit()?;
        Ok(choice)
    }

    /// The sizes, if the kernel's source may have them as constants.
    fn sizes_in_source(&self) -> Option<LaunchSizes> {
        let Sizes { m, n, k, batch } = self.sizes();
        self.checked.problem.extras.is_static.then_some(LaunchSizes { m, n, k, batches: batch, splits: self.splits })
    }

    /// A kernel counts its tiles, and its place along K, in 32 bits.
    fn check_indices_fit(&self) -> Result<(), Error> {
        let design = &self.variant.design;
        if self.tiles().saturating_mul(design.cluster_size()) > MAX_BLOCKS {
            return Err(Error::Unsupported(format!("the product has more tiles than the limit of {MAX_BLOCKS}")));
        }
        // Every part of K is rounded up to whole tiles.
        if self.k_tiles() * self.variant.output_tile().k * self.splits > i32::MAX.into() {
            let k = self.checked.sizes.k;
            return Err(Error::Unsupported(format!("a K of {k} is too deep for the plan {design}")));
        }
        Ok(())
    }

    /// The sizes for the main kernel. If K is split and B is gated, that kernel stores the gates and the values, so its N is
    /// twice C's.
    pub(crate) fn sizes(&self) -> Sizes<i64> {
        let b_columns = extents(self.checked.problem.b.layout)[COLUMNS];
        Sizes { n: b_columns / self.variant.formula.halves(), ..self.checked.sizes }
    }

    /// The number of tiles, each of which one cluster computes. With groups, this is the most that there can be.
    pub(crate) fn tiles(&self) -> i64 {
        let Sizes { m, n, batch, .. } = self.sizes();
        let tile = self.variant.output_tile();
        // Each group may end in a partial tile.
        let rows_of_tiles = if self.variant.formula.grouped { m / tile.m + batch } else { ceil_div(m, tile.m) * batch };
        rows_of_tiles.saturating_mul(ceil_div(n, tile.n) * self.splits)
    }

    /// The blocks to launch, on a GPU that holds `resident` blocks at once.
    pub(crate) fn blocks(&self, resident: i64) -> i64 {
        let design = &self.variant.design;
        let tiles = self.tiles();
        let most_clusters = if design.is_persistent() { tiles.min(resident / design.cluster_size()) } else { tiles };
        // Ping-pong kernels, whose tiles are short, gain nothing from even waves, and the number of tiles of groups is not known.
        if design.is_ping_pong() || self.variant.formula.grouped {
            return most_clusters * design.cluster_size();
        }
        in_even_waves(tiles, most_clusters) * design.cluster_size()
    }

    /// The tiles of K that a block multiplies for each tile of C.
    pub(crate) fn k_tiles(&self) -> i64 {
        ceil_div(self.checked.sizes.k, self.variant.output_tile().k * self.splits)
    }

    /// The extents (rows, K, batch) of A or B, with a batch of 1 if one matrix serves every product.
    pub(crate) fn stored_extents(&self, input: MmaInput) -> [i64; 3] {
        let layout = self.checked.inputs()[input].layout;
        let [rows, k, batch] = extents(layout);
        [rows, k, if strides(layout)[BATCH] == 0 { 1 } else { batch }]
    }
}

/// The numbers of parts to try for K: those that give each multiprocessor half a block, or one, two or four.
/// Multiply-adds are slow enough to gain also from those that only fill the last wave better.
pub(super) fn splits_to_try(unsplit: &Choice, settings: &Settings) -> Vec<i64> {
    if unsplit.variant.formula.grouped {
        return Vec::new();
    }
    let blocks = unsplit.tiles() * unsplit.variant.design.cluster_size();
    let most = unsplit.k_tiles() / MIN_K_TILES;
    let filling = [1, 2, 4, 8].map(|half_blocks| (half_blocks * settings.multiprocessors / 2 / blocks).min(most));
    let mut splits: Vec<_> = filling.into_iter().filter(|&splits| splits > 1).collect();
    if unsplit.variant.design.back_end == BackEnd::Simt {
        let turns = |splits: i64| ceil_div(blocks * splits, settings.multiprocessors) as f64 / splits as f64;
        let mut fewest = turns(1);
        for more in 2..=most.min(MAX_EVENING_SPLITS) {
            if turns(more) < fewest * (1.0 - LEAST_EVENING_GAIN) {
                fewest = turns(more);
                splits.push(more);
            }
        }
    }
    splits.sort_unstable();
    splits.dedup();
    splits
}

/// The caller's own plan if it is for these inputs, and otherwise ours.
fn designs(checked: &CheckedProblem, settings: &Settings) -> Vec<Design> {
    let input = checked.problem.a.element;
    if let Some(plan) = settings.plan.filter(|plan| on_tensor_cores(plan.input) == on_tensor_cores(input)) {
        return vec![plan];
    }
    let mut designs = built_in(settings.arch, if settings.tf32 { on_tensor_cores(input) } else { input });
    if checked.problem.extras.block_scales.is_some() {
        designs = designs.into_iter().map(Design::for_block_scales).collect();
    }
    for design in tailored::designs(checked, settings) {
        if !designs.contains(&design) {
            designs.push(design);
        }
    }
    if checked.has_nested_input() {
        designs.retain(Design::suits_nested_inputs);
    }
    designs
}

/// Every way to compute a problem that reads its inputs, the quickest first. There is at least one.
pub(crate) fn ranked(checked: &CheckedProblem, settings: &Settings) -> Result<Vec<Choice>, Error> {
    let input = checked.problem.a.element;
    if input == Dtype::E4m3 && settings.capability < ADA {
        let message = format!("FP8 needs sm_{ADA} or later, and this GPU is sm_{}", settings.capability);
        return Err(Error::Unsupported(message));
    }
    if checked.problem.extras.nibbles.is_some() {
        return nibbles::ranked(checked, settings);
    }
    let mut choices = Vec::new();
    let mut last_refusal = None;
    for oriented in [Some(*checked), checked.transposed()].into_iter().flatten() {
        for design in designs(&oriented, settings) {
            match Choice::new(oriented, design, 1, settings) {
                Ok(unsplit) => {
                    let splits = splits_to_try(&unsplit, settings).into_iter();
                    choices.push(unsplit);
                    choices.extend(splits.filter_map(|splits| Choice::new(oriented, design, splits, settings).ok()));
                }
                Err(error) => last_refusal = Some(error),
            }
        }
    }
    // A kernel that would spill registers is dropped, unless its plan is the caller's own.
    choices.retain(|choice| {
        let Variant { design, formula, promoted, block_scales, .. } = &choice.variant;
        let has_room = design.has_room_for(formula) && design.has_room_for_scales(*block_scales);
        Some(*design) == settings.plan || has_room && (!promoted || design.has_room_to_promote())
    });
    choices.sort_by_cached_key(|choice| cost::cycles(choice, settings) as u64);
    match last_refusal {
        Some(refusal) if choices.is_empty() => Err(refusal),
        _ => Ok(choices),
    }
}
