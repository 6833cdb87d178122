//! Two products of one A that share their instructions, as the gates and the values of a gated layer do.
//!
//! Each `wgmma` reads its A from shared memory, which is much of all that a narrow one reads. If the two tiles of B lie one after
//! the other, one instruction of twice the width reads A once for both.

use super::Plan;
use super::products::{MAX_WGMMA_COLUMNS, ProductPlan, Source};
use super::registers::most_wgmma_accumulators;
use super::rings::Pipeline;
use crate::cuda::lower::{Lines, Mma, SharedTile};
use crate::tile::ir::{Axis, Loop, Statement, Value, walk};

pub(crate) struct Twins {
    /// The product that comes first in the program. It issues nothing, and its columns are the instruction's last.
    pub(crate) elder: Value,
    /// The product that issues the instruction, and has its first columns.
    younger: Value,
    /// The younger's load of B.
    upper_load: Value,
    /// The elder's load of B, whose tile follows the younger's in each stage.
    pub(crate) lower_load: Value,
    /// The instruction, which has the columns of both.
    pub(crate) mma: Mma,
}

impl Twins {
    /// Those of the first loop that has any. The products of any later loop keep their own instructions.
    pub(super) fn find(plan: &Plan<'_>) -> Option<Self> {
        let mut found = None;
        walk(&plan.context.program.body, &mut |statement| {
            if let (None, Statement::Loop(looped)) = (&found, statement) {
                found = Self::in_loop(plan, looped);
            }
        });
        found
    }

    fn in_loop(plan: &Plan<'_>, looped: &Loop) -> Option<Self> {
        let summed = looped.defined().find_map(|value| plan.pipeline.summed.get(&value))?;
        let [elder, younger] = summed[..] else { return None };
        let (of_elder, of_younger) = (&plan.products[&elder], &plan.products[&younger]);
        let (Source::Staged(upper_load), Source::Staged(lower_load)) = (of_younger.b.source, of_elder.b.source) else {
            return None;
        };
        let own = &of_younger.cores.as_ref()?.mma;
        let columns = own.shape().n;
        let fits = 2 * columns <= MAX_WGMMA_COLUMNS
            && 2 * own.accumulators() <= most_wgmma_accumulators(&plan.context, plan.threads.consumers);
        // One flag tells the instruction whether to add to its accumulators or to overwrite them.
        let starts_at_zero = |product: Value| {
            looped.carried.iter().any(|each| each.next == product && plan.context.is_zero(each.initial))
        };
        let suits = fits
            && upper_load != lower_load
            && differ_only_in_b(of_elder, of_younger)
            && is_stackable(&of_younger.b.tile, columns)
            && starts_at_zero(elder) == starts_at_zero(younger)
            && plan.may_overlap(elder);
        let mma = Mma::wgmma(own.input, 2 * columns).ok().filter(|_| suits)?;
        Some(Self { elder, younger, upper_load, lower_load, mma })
    }

    pub(crate) fn contain(&self, product: Value) -> bool {
        product == self.elder || product == self.younger
    }

    /// The numbers of the upper and the lower tile in a stage of this ring, if the twins read from it.
    pub(super) fn tiles_in(&self, pipeline: &Pipeline, ring: usize) -> Option<[usize; 2]> {
        let group =
            pipeline.groups.values().find(|group| group.ring == ring && group.loads.contains(&self.upper_load))?;
        Some(
            [self.upper_load, self.lower_load]
                .map(|load| group.loads.iter().position(|&each| each == load).expect("a summed loop has one group")),
        )
    }
}

/// Whether two products read the same A with the same instructions, and their tiles of B have the same layout.
fn differ_only_in_b(one: &ProductPlan, other: &ProductPlan) -> bool {
    let (Some(cores), Some(other_cores), Some(a), Some(other_a)) = (&one.cores, &other.cores, &one.a, &other.a) else {
        return false;
    };
    (a.source, &a.tile) == (other_a.source, &other_a.tile)
        && one.b.tile == other.b.tile
        && (cores.mma.shape(), &cores.c) == (other_cores.mma.shape(), &other_cores.c)
}

/// Whether one instruction of these `columns` reads all the rows of a tile of B, and a second such tile would continue them.
///
/// The first tile's descriptors then serve for both. Their stride is eight lines, even if the tile has only eight.
fn is_stackable(tile: &SharedTile, columns: i64) -> bool {
    let row_bytes = tile.shape.columns as i64 * tile.element.bytes();
    tile.shape.rows as i64 == columns
        && tile.lines() == Some(Lines { axis: Axis::Columns, bytes: row_bytes })
        && tile.bytes() == columns * row_bytes
}
