//! Two products of one A that share their instructions, as the gates and the values of a gated layer do.
//!
//! Each `wgmma` reads its A from shared memory, which takes most of a narrow one's time. If the two tiles of B lie one after
//! the other, one instruction of twice the width reads A once for both.

use super::Plan;
use super::products::{MAX_WGMMA_COLUMNS, ProductPlan, Source};
use super::registers::most_wgmma_accumulators;
use super::rings::Pipeline;
use crate::cuda::lower::{Lines, Mma};
use crate::tile::ir::{Axis, Statement, Value, walk};

pub(crate) struct Twins {
    /// The product that comes first in the program. It issues nothing, and its columns are the instruction's last.
    pub(crate) elder: Value,
    /// The product that issues the instruction, and has its first columns.
    pub(crate) younger: Value,
    /// The younger's load of B, and the elder's, whose tile follows it in each stage.
    upper_load: Value,
    pub(crate) lower_load: Value,
    pub(crate) mma: Mma,
}

impl Twins {
    /// The first loop's that has any.
    pub(super) fn find(plan: &Plan<'_>) -> Option<Self> {
        let mut found = Vec::new();
        walk(&plan.context.program.body, &mut |statement| {
            if let Statement::Loop(looped) = statement
                && let Some(products) = looped.defined().find_map(|value| plan.pipeline.summed.get(&value))
                && let [elder, younger] = products[..]
            {
                // One flag tells the instruction whether to add to its accumulators or to overwrite them.
                let starts_at_zero = |product: Value| {
                    looped.carried.iter().any(|each| each.next == product && plan.context.is_zero(each.initial))
                };
                found.extend(
                    Self::new(plan, elder, younger).filter(|_| starts_at_zero(elder) == starts_at_zero(younger)),
                );
            }
        });
        found.into_iter().next()
    }

    fn new(plan: &Plan<'_>, elder: Value, younger: Value) -> Option<Self> {
        let [first, second] = [younger, elder].map(|product| &plan.products[&product]);
        let (cores, other_cores) = (first.cores.as_ref()?, second.cores.as_ref()?);
        let (a, other_a) = (first.a.as_ref()?, second.a.as_ref()?);
        let are_alike = (a.source, &a.tile) == (other_a.source, &other_a.tile)
            && first.b.tile == second.b.tile
            && (cores.mma.input, cores.mma.shape(), &cores.c)
                == (other_cores.mma.input, other_cores.mma.shape(), &other_cores.c);
        let (Source::Staged(upper_load), Source::Staged(lower_load)) = (first.b.source, second.b.source) else {
            return None;
        };
        let columns = cores.mma.shape().n;
        let fits = 2 * columns <= MAX_WGMMA_COLUMNS
            && 2 * cores.mma.accumulators() <= most_wgmma_accumulators(&plan.context, plan.threads.consumers);
        let suits =
            are_alike && fits && upper_load != lower_load && is_stackable(first, columns) && plan.adds_in_place(elder);
        let mma = suits.then(|| Mma::wgmma(cores.mma.input, 2 * columns).ok())??;
        Some(Self { elder, younger, upper_load, lower_load, mma })
    }

    /// The numbers of the two loads' tiles in a stage of this ring, if that is theirs.
    pub(super) fn tiles_in(&self, pipeline: &Pipeline, ring: usize) -> Option<[usize; 2]> {
        let group =
            pipeline.groups.values().find(|group| group.ring == ring && group.loads.contains(&self.upper_load))?;
        Some(
            [self.upper_load, self.lower_load]
                .map(|load| group.loads.iter().position(|&each| each == load).expect("a summed loop has one group")),
        )
    }
}

/// Whether one instruction of these `columns` reads all of a product's B, and a second such tile would continue its rows.
fn is_stackable(product: &ProductPlan, columns: i64) -> bool {
    let tile = &product.b.tile;
    let row_bytes = tile.shape.columns as i64 * tile.element.bytes();
    tile.shape.rows as i64 == columns
        && tile.lines() == Some(Lines { axis: Axis::Columns, bytes: row_bytes })
        && tile.bytes() == columns * row_bytes
}
