//! The ways to compute a product, in the order of their estimated times.

use layout_kernel::cuda::element::{on_tensor_cores, per_vector};

use super::batch::{extents, strides};
use super::cost;
use super::matrix::{ceil_div, inner_mode};
use super::problem::{Operand, Product};
use super::settings::Settings;
use crate::Error;
use crate::cuda::kernel::plan::{BackEnd, Design, built_in};
use crate::cuda::kernel::spec::{Formula, Major, Sizes, Target, Variant};
use crate::cuda::{Arch, Dtype};

/// A kernel numbers its tiles in 32 bits, and a grid has at most this many blocks.
const MAX_BLOCKS: i64 = i32::MAX as i64 - (1 << 20);
/// Each part of a split K gets at least this many stages' worth.
const MIN_K_TILES: i64 = 4;

/// One way to compute a product.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice {
    /// Perhaps the transpose of the caller's.
    pub(crate) product: Product,
    pub(crate) variant: Variant,
    /// Whether A and B are first copied into the workspace.
    pub(crate) repacked: [bool; 2],
    /// With more than one, the parts of K are summed into the workspace, and a second kernel adds them.
    pub(crate) splits: i64,
}

impl Major {
    /// The consecutive mode of an operand's (rows, K).
    pub(crate) fn mode(self) -> usize {
        usize::from(self == Self::K)
    }
}

/// The order that the kernel reads an operand in, and whether it must be copied to have it.
fn reading(product: &Product, design: &Design, index: usize, gated: bool) -> (Major, bool) {
    let operand: &Operand = &product.operands[index];
    // Tiles must start on a vector. A group of A may start on any row, and the values of a gated B start on row N.
    let starts_align = match index {
        0 => product.problem.groups.is_none(),
        _ => !gated || product.sizes[1] % per_vector(operand.element) == 0,
    };
    let by_rows = design.reads_rows(index, gated) && starts_align;
    let lies_well = |major: Major| {
        // `cp.async` may touch all 16 bytes of a vector that it takes only a part of.
        let copies_vectors = design.back_end == BackEnd::Mma || design.back_end == BackEnd::Simt && major == Major::Mn;
        operand.in_vectors(major.mode()).is_some() && (product.problem.padded[operand.given] || !copies_vectors)
    };
    if lies_well(Major::K) {
        (Major::K, false)
    } else if by_rows && lies_well(Major::Mn) {
        (Major::Mn, false)
    } else {
        (if by_rows && inner_mode(operand.layout) == Major::Mn.mode() { Major::Mn } else { Major::K }, true)
    }
}

impl Choice {
    pub(crate) fn new(product: Product, design: Design, splits: i64, settings: &Settings) -> Result<Self, Error> {
        let mut formula = match splits {
            1 => product.formula(),
            // The workspace's rows are padded to whole vectors.
            _ => Formula::plain(design.input.accumulator(), Target::Vectors),
        };
        if formula.target == Target::Columns && !design.stores_columns(&formula) {
            formula.target = Target::Strided;
        }
        let promoted = design.input == Dtype::E4m3 && !settings.fast_fp8_sums;
        let obstacle = if design.back_end == BackEnd::Wgmma && settings.arch != Arch::Sm90a {
            Some("wgmma needs sm_90a".into())
        } else if design.stage_bytes() > settings.shared_bytes {
            Some(format!(
                "{} bytes of shared memory are past this GPU's {}",
                design.stage_bytes(),
                settings.shared_bytes
            ))
        } else {
            design.obstacle(formula.gated, promoted)
        };
        if let Some(obstacle) = obstacle {
            return Err(Error::Unsupported(format!("the plan {design} cannot be used: {obstacle}")));
        }

        let readings = [0, 1].map(|index| reading(&product, &design, index, formula.gated));
        let (majors, repacked) = (readings.map(|(major, _)| major), readings.map(|(_, repacked)| repacked));
        let capability = match (design.back_end, design.input) {
            (BackEnd::Wgmma, _) => 90,
            (_, Dtype::F64) if settings.capability >= 90 => 90,
            (_, Dtype::E4m3) => 89,
            _ => 80,
        };
        let variant = Variant { design, capability, majors, formula, promoted, sizes: Sizes::Any };
        let mut choice = Self { product, variant, repacked, splits };
        let [m, n, k, count] = choice.sizes();
        choice.variant.sizes = Sizes::Fixed([m, n, k, count, splits]);
        if !product.problem.constant {
            // TMA masks at no cost, so a kernel that reads nothing else needs no second form.
            let whole = (design.back_end != BackEnd::Wgmma || formula.reads_terms())
                && choice.variant.masks()[usize::from(formula.grouped)..].iter().all(|masked| !masked);
            choice.variant.sizes = if whole { Sizes::Whole } else { Sizes::Any };
        }
        if choice.tiles().saturating_mul(design.cluster_size()) > MAX_BLOCKS {
            return Err(Error::Unsupported(format!("the product has more tiles than the limit of {MAX_BLOCKS}")));
        }
        // Every part of K is rounded up to whole slices, and a kernel counts along them in 32 bits.
        if choice.k_tiles() * choice.variant.reach()[2] * splits > i32::MAX.into() {
            return Err(Error::Unsupported(format!("a K of {k} is too deep for the plan {design}")));
        }
        Ok(choice)
    }

    /// M, N, K and the batch of the main kernel. When K is split, it computes both halves of a gated product as they are.
    pub(crate) fn sizes(&self) -> [i64; 4] {
        let [m, _, k, count] = self.product.sizes;
        [m, extents(self.product.operands[1].layout)[0] / self.variant.formula.halves(), k, count]
    }

    /// The tiles that clusters take. With groups, this is the most that there can be.
    pub(crate) fn tiles(&self) -> i64 {
        let ([m, n, _, count], [rows, columns, _]) = (self.sizes(), self.variant.reach());
        let down = if self.variant.formula.grouped { m / rows + count } else { ceil_div(m, rows) * count };
        down.saturating_mul(ceil_div(n, columns) * self.splits)
    }

    /// The blocks to launch, on a GPU that holds `resident` at once.
    pub(crate) fn blocks(&self, resident: i64) -> i64 {
        let (design, tiles) = (&self.variant.design, self.tiles());
        let most = if design.is_persistent() { tiles.min(resident / design.cluster_size()) } else { tiles };
        // The fewest clusters that need no more waves leave more power and cache to each. Short tiles, which two teams take,
        // gain nothing from that, and the tiles of groups are not known.
        let evens_out = design.teams == 1 && !self.variant.formula.grouped;
        design.cluster_size() * if evens_out { ceil_div(tiles, ceil_div(tiles, most)) } else { most }
    }

    /// The slices of K that a block sums for each tile.
    pub(crate) fn k_tiles(&self) -> i64 {
        ceil_div(self.product.sizes[2], self.variant.reach()[2] * self.splits)
    }

    /// The shape of an operand without the matrices that only repeat the first.
    pub(crate) fn distinct(&self, index: usize) -> [i64; 3] {
        let layout = self.product.operands[index].layout;
        let [rows, columns, count] = extents(layout);
        [rows, columns, if strides(layout)[2] == 0 { 1 } else { count }]
    }
}

/// The numbers of parts to try for K: those that give the multiprocessors one, two or four blocks each, and fewer.
fn splits_to_try(whole: &Choice, settings: &Settings) -> Vec<i64> {
    let (blocks, most) = (whole.tiles() * whole.variant.design.cluster_size(), whole.k_tiles() / MIN_K_TILES);
    let filling = [1, 2, 4, 8].map(|halves| (halves * settings.multiprocessors / 2 / blocks).min(most));
    let mut splits: Vec<_> =
        filling.into_iter().filter(|&splits| splits > 1 && !whole.variant.formula.grouped).collect();
    splits.dedup();
    splits
}

/// Every way to compute a product that has something to sum, the soonest first. There is at least one.
pub(crate) fn ranked(product: &Product, settings: &Settings) -> Result<Vec<Choice>, Error> {
    let given = product.operands[0].element;
    if given == Dtype::E4m3 && settings.capability < 89 {
        return Err(Error::Unsupported(format!(
            "FP8 needs sm_89 or later, and this GPU is sm_{}",
            settings.capability
        )));
    }
    let designs = match settings.plan {
        Some(plan) if on_tensor_cores(plan.input) == on_tensor_cores(given) => vec![plan],
        _ => built_in(settings.arch, if settings.tf32 { on_tensor_cores(given) } else { given }),
    };
    let (mut choices, mut refusal) = (Vec::new(), None);
    for design in designs {
        for product in [Some(*product), product.transposed()].into_iter().flatten() {
            match Choice::new(product, design, 1, settings) {
                Ok(whole) => {
                    let splits = splits_to_try(&whole, settings).into_iter();
                    choices.push(whole);
                    choices.extend(splits.filter_map(|splits| Choice::new(product, design, splits, settings).ok()));
                }
                Err(error) => refusal = Some(error),
            }
        }
    }
    // The caller's own plan is used even if it spills.
    choices.retain(|choice| {
        let Variant { design, formula, promoted, .. } = &choice.variant;
        Some(*design) == settings.plan || design.has_room_for(formula) && (!promoted || design.has_room_to_promote())
    });
    choices.sort_by_cached_key(|choice| cost::cycles(choice, settings) as u64);
    refusal.filter(|_| choices.is_empty()).map_or(Ok(choices), Err)
}
