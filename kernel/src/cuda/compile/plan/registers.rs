//! How many registers a thread has, and how many its products take.

use std::collections::BTreeMap;

use super::Context;
use super::products::ProductPlan;
use crate::cuda::lower::{WARP, WARPGROUP};
use crate::tile::ir::{Op, Program, Statement, Value, walk};

pub(super) const MAX_RESIDENT_BLOCKS: usize = 32;
/// With fewer registers than this beyond one `wgmma`'s accumulators, ptxas gives up.
pub(super) const REGISTERS_BESIDE_WGMMA: i64 = 30;
/// With fewer registers than this beyond its live tiles, ptxas makes each `wgmma` wait for the one before.
pub(super) const REGISTERS_BESIDE_TILES: i64 = 32;

/// The registers that each of a multiprocessor's threads can start with. Each quarter of it has its own, and whole warps.
pub(super) fn registers_of(threads: i64) -> i64 {
    const REGISTERS_PER_QUARTER: i64 = 16384;
    const GRANULE: i64 = 8;
    const MOST: i64 = 255;
    let warps_per_quarter = (threads as u64).div_ceil(4 * WARP as u64) as i64;
    MOST.min(REGISTERS_PER_QUARTER / (WARP * warps_per_quarter) / GRANULE * GRANULE)
}

/// The most accumulators that one `wgmma` can have. They must fit in the registers that a thread starts with, whatever it
/// claims later.
pub(super) fn most_wgmma_accumulators(context: &Context<'_>, consumers: i64) -> i64 {
    let producer = if context.schedule.producer == Some(false) { 0 } else { WARPGROUP };
    let blocks = context.schedule.blocks_per_multiprocessor.unwrap_or(1).clamp(1, MAX_RESIDENT_BLOCKS) as i64;
    registers_of((consumers * context.teams_wanted() + producer) * blocks) - REGISTERS_BESIDE_WGMMA
}

/// The most accumulators that a thread has in one loop. A product that adds to another's result shares its registers.
pub(super) fn live_accumulators(program: &Program, products: &BTreeMap<Value, ProductPlan>) -> i64 {
    let own_accumulators = |statement: &Statement| {
        let Statement::Define(value) = statement else { return None };
        let Op::Product(product) = &program[*value].op else { return None };
        let is_shared = product.addend.is_some_and(|addend| products.contains_key(&addend));
        let plan = &products[value];
        let cores = plan.cores.as_ref().filter(|_| !is_shared)?;
        Some(cores.c.values() + if plan.is_promoted && cores.is_wgmma() { cores.mma.accumulators() } else { 0 })
    };
    let mut most = 0;
    walk(&program.body, &mut |statement| {
        if let Statement::Loop(looped) = statement {
            most = most.max(looped.body.iter().filter_map(own_accumulators).sum());
        }
    });
    most
}
