//! The tiles of a kernel whose outputs' rows fall into groups. They are numbered through one group after another.

use super::Kernel;
use crate::cuda::compile::parameters::Parameter;
use crate::cuda::emit::indexing::ceil_div;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::tile::ir::{COLUMNS, ModeOf, ROWS};

/// How far a thread's search through the groups has come.
pub(super) struct Search {
    ends: Expr,
    groups: Expr,
    /// The outputs' rows, and those that a cluster takes at a time.
    all_rows: Expr,
    tile_rows: i64,
    /// The group that the last tile was in, its first row, and the number of its first tile.
    group: Expr,
    start: Expr,
    first_tile: Expr,
}

/// The group that a tile is in.
pub(super) struct Found {
    /// Whether there is such a tile. If not, the rest means nothing.
    pub(super) exists: Expr,
    pub(super) group: Expr,
    /// The group's first row, and the one after its last.
    pub(super) rows: [Expr; 2],
    pub(super) tiles_down: Expr,
    /// The tile's number among the group's own.
    pub(super) in_group: Expr,
}

impl Search {
    /// `None` if the kernel has no groups.
    pub(super) fn declare(w: &mut Writer, kernel: &Kernel<'_>) -> Option<Self> {
        let program = kernel.plan.context.program;
        let table = program.group_ends?;
        let (output, rows) = program.first_output();
        Some(Self {
            ends: kernel.parameter(&Parameter::Address(table)),
            groups: kernel.extent(ModeOf { parameter: table, mode: COLUMNS }),
            all_rows: kernel.extent(ModeOf { parameter: output, mode: ROWS }),
            tile_rows: rows as i64 * kernel.plan.cluster.0.m,
            group: w.variable("group", &Type::U32, 0),
            start: w.variable("group_start", &Type::U32, 0),
            first_tile: w.variable("first_tile", &Type::U32, 0),
        })
    }

    /// `tile` must not be less than the last one.
    pub(super) fn find(&self, w: &mut Writer, tile: &Expr, tiles_across: &Expr) -> Found {
        let Self { group, start, first_tile, .. } = self;
        let end = w.variable("group_end", &Type::U32, 0);
        let tiles_down = w.variable("group_tiles_down", &Type::U32, 0);
        let in_group = tile - first_tile;
        w.repeat_while(group.less_than(&self.groups), &[group.increase(1)], |w| {
            w.comment("An end that goes back or lies past the last row is clamped, so that no tile leaves the output.");
            w.run(end.assign(start.max(self.ends.at(group).cast(&Type::U32).min(&self.all_rows))));
            w.run(tiles_down.assign(ceil_div(&end - start, self.tile_rows)));
            let tiles = &tiles_down * tiles_across;
            w.when(in_group.less_than(&tiles), Writer::break_loop);
            w.run(first_tile.increase(tiles));
            w.run(start.assign(&end));
        });
        Found {
            exists: group.less_than(&self.groups),
            group: group.clone(),
            rows: [start.clone(), end],
            tiles_down,
            in_group,
        }
    }
}
