//! The ways to multiply by 4-bit weights, and how long each should take.
//!
//! The warps' own instructions limit such a product, and not the tensor cores or memory. The figures are cycles on an H100, from
//! `benchmarks/run cuda plans` with `+4bit`.

use layout_kernel::cuda::lower::{MMA_COLUMNS, Mnk, WARPGROUP};

use super::alignment::ceil_div;
use super::checked::CheckedProblem;
use super::choice::{Choice, splits_to_try};
use super::settings::Settings;
use crate::Error;
use crate::cuda::Arch;
use crate::cuda::kernel::plan::{BackEnd, Design, LEAST_MMA_WARP_TILE};
use crate::problem::Sizes;

/// The most rows of A in a tile, for one warpgroup and for two. A gated product has half as many.
const MOST_ROWS: [i64; 2] = [64, 256];
/// The time for the parts of a split K to meet, and for each of their elements if they do so in the workspace.
const SPLIT_DELAY: i64 = 1750;
const SPLIT_ELEMENTS_PER_CYCLE: i64 = 250;

/// Every way, the quickest first. There is at least one.
pub(super) fn ranked(checked: &CheckedProblem, settings: &Settings) -> Result<Vec<Choice>, Error> {
    let (mut choices, mut last_refusal) = (Vec::new(), None);
    for design in designs(checked, settings) {
        match Choice::new(*checked, design, 1, settings) {
            Ok(unsplit) => {
                let splits = splits_to_try(&unsplit, settings).into_iter().filter(|_| !design.cluster_splits_k());
                choices.push(unsplit);
                choices.extend(splits.filter_map(|splits| Choice::new(*checked, design, splits, settings).ok()));
            }
            Err(error) => last_refusal = Some(error),
        }
    }
    choices.sort_by_cached_key(|choice| cycles(choice, settings));
    last_refusal.filter(|_| choices.is_empty()).map_or(Ok(choices), Err)
}

/// Of two that should take as long, the better comes first.
fn designs(checked: &CheckedProblem, settings: &Settings) -> Vec<Design> {
    let (back_end, least_rows) = match settings.arch {
        Arch::Sm90a => (BackEnd::Wgmma, MMA_COLUMNS),
        _ => (BackEnd::Mma, LEAST_MMA_WARP_TILE.n),
    };
    let formula = checked.formula();
    let halves = formula.halves();
    // Warps wait for each other between loading C and storing it, which those of a cluster that splits K cannot do.
    let may_split_in_cluster = !formula.reads_c;
    let mut designs = Vec::new();
    for (warpgroups, most_rows) in (1..).zip(MOST_ROWS) {
        // Without `wgmma`, fragments of A take registers too.
        let most_rows = if back_end == BackEnd::Wgmma { most_rows } else { MOST_ROWS[0] } / halves;
        let doubled = |&rows: &i64| (rows < checked.sizes.m.min(most_rows)).then_some(2 * rows);
        for rows in std::iter::successors(Some(least_rows), doubled) {
            let plain = Design::for_nibbles(back_end, checked.problem.a.element, rows, warpgroups, halves);
            let plain = plain.with_stages_in(settings.shared_bytes);
            let in_cluster = |cluster: Mnk| (back_end == BackEnd::Wgmma).then_some(Design { cluster, ..plain });
            // Neighbours share the loads of a tall A.
            designs.extend(in_cluster(Mnk::new(1, 2, 1)).filter(|_| rows == MOST_ROWS[1]));
            designs.push(plain);
            designs.extend(in_cluster(Mnk::new(1, 1, 2)).filter(|_| warpgroups == 1 && may_split_in_cluster));
        }
    }
    designs
}

fn cycles(choice: &Choice, settings: &Settings) -> i64 {
    let design = &choice.variant.design;
    // One step of K for 64 columns, if a multiprocessor has one warpgroup at work, and for twice that if it has two.
    let alone = (200 + 6 * design.tile.m).max(385);
    let paired = (370 + 7 * design.tile.m).max(570);
    let blocks = ceil_div(choice.tiles() * design.cluster_size(), settings.multiprocessors);
    let warpgroups = blocks * design.mma_threads() / WARPGROUP;
    let step = (warpgroups / 2 * paired + warpgroups % 2 * alone) * choice.variant.formula.halves();

    let Sizes { m, n, batch, .. } = choice.sizes();
    let meeting = match choice.splits {
        1 if design.cluster_splits_k() => SPLIT_DELAY,
        1 => 0,
        splits => SPLIT_DELAY + (m * n).saturating_mul(batch * splits) / SPLIT_ELEMENTS_PER_CYCLE,
    };
    step.saturating_mul(choice.k_tiles()).saturating_add(meeting)
}
