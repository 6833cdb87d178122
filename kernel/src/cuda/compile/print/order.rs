//! Which tiles a block takes.

use super::arithmetic::split;
use super::{Kernel, groups};
use crate::TileOrder;
use crate::cuda::compile::parameters::Parameter;
use crate::cuda::compile::plan::{Cluster, wave_goes_by_rows};
use crate::cuda::emit::headers::builtin::{block_index, blocks_in_grid};
use crate::cuda::emit::headers::functions::await_earlier_kernels;
use crate::cuda::emit::indexing::{ceil_div, split_index};
use crate::cuda::emit::{Counter, Expr, Type, Writer};
use crate::cuda::lower::Mn;
use crate::tile::ir::{self, Axis, BATCH, COLUMNS, ROWS};

/// The tile that a run computes.
#[derive(Clone)]
pub(super) struct Tile {
    /// Its number along each mode.
    pub(super) position: [Expr; 3],
    /// With groups, the first row of its own, and the one after the last.
    pub(super) group_rows: Option<[Expr; 2]>,
}

impl Tile {
    /// For code that reads no position.
    pub(super) fn none() -> Self {
        Self { position: [0; 3].map(Expr::from), group_rows: None }
    }
}

/// Prints `body` for the block's tile, or a loop over its tiles. With a `team`, it takes only every other one.
///
/// Below, a tile is what a cluster takes at a time. Its first tile is found while earlier kernels end.
pub(super) fn for_each_tile(
    w: &mut Writer,
    kernel: &Kernel<'_>,
    team: Option<&Expr>,
    body: impl FnOnce(&mut Writer, Tile),
) {
    let (threads, cluster) = (&kernel.plan.threads, kernel.plan.cluster);
    let grid = Grid::of(w, kernel);
    let own_cluster = block_index() / cluster.size();
    let clusters = blocks_in_grid() / cluster.size();
    let (team, teams) = team.map_or((0.into(), 1), |team| (team.clone(), threads.teams));
    let first = &own_cluster + &team * &clusters;
    let in_turn = |end: Expr| Counter::below("tile", end).stepping(first.clone(), &clusters * teams).unroll(1);

    if let Some(search) = groups::Search::declare(w, kernel) {
        w.run(await_earlier_kernels());
        let one_tile = |w: &mut Writer, index: Expr| {
            let found = search.find(w, &index, &grid.across);
            w.when(!found.exists, if threads.is_persistent { Writer::break_loop } else { Writer::return_nothing });
            let of_group = Grid {
                down: found.tiles_down,
                across: grid.across.clone(),
                matrices: 1.into(),
                goes_by_rows: false.into(),
            };
            let [i, j, _] = of_group.position(w, found.in_group, threads.order, cluster);
            body(w, Tile { position: [i, j, found.group.cast(&Type::S32)], group_rows: Some(found.rows) });
        };
        return if threads.is_persistent {
            w.for_each(in_turn(Expr::word(u32::MAX)), one_tile)
        } else {
            one_tile(w, own_cluster)
        };
    }

    let one_tile = |w: &mut Writer, index: Expr, is_first: Expr| {
        let position = grid.position(w, index, threads.order, cluster);
        w.when(is_first, |w| w.run(await_earlier_kernels()));
        body(w, Tile { position, group_rows: None });
    };
    let all = &grid.down * &grid.across * &grid.matrices;
    match threads.order {
        _ if !threads.is_persistent => one_tile(w, own_cluster, true.into()),
        TileOrder::Folded => {
            w.run(await_earlier_kernels());
            let pairs = Counter::below("pair", ceil_div(&all, 2)).stepping(own_cluster, clusters.clone());
            w.for_each(pairs.unroll(1), |w, pair| {
                let first = w.index("first", pair * 2);
                let both = Counter::below("tile", all.min(&first + 2)).stepping(first + team, teams.into());
                w.for_each(both.unroll(1), |w, index| one_tile(w, index, false.into()));
            });
        }
        _ => w.for_each(in_turn(all), |w, index| one_tile(w, index.clone(), index.equals(&first))),
    }
}

/// The number of tiles along each mode.
struct Grid {
    down: Expr,
    across: Expr,
    matrices: Expr,
    /// Whether bands are to be one row high, which [`wave_goes_by_rows`] says of tiles that all run at once.
    goes_by_rows: Expr,
}

impl Grid {
    fn of(w: &mut Writer, kernel: &Kernel<'_>) -> Self {
        let specialisation = kernel.plan.context.specialisation;
        let (threads, cluster) = (&kernel.plan.threads, kernel.plan.cluster.0);
        let tiles =
            |mode: usize, is_one: bool| if is_one { 1.into() } else { kernel.parameter(&Parameter::Tiles(mode)) };
        let mut in_clusters = |name: &str, tiles: Expr, blocks: i64| {
            if blocks == 1 { tiles } else { w.index(name, ceil_div(tiles, blocks)) }
        };
        let program = kernel.plan.context.program;
        // Each group has its own.
        let down = if program.group_ends.is_some() {
            0.into()
        } else {
            in_clusters("clusters_down", tiles(ROWS, false), cluster.m)
        };
        let across = in_clusters("clusters_across", tiles(COLUMNS, specialisation.is_one_tile_wide), cluster.n);
        let matrices = tiles(BATCH, specialisation.is_one_matrix);
        let (output, rows) = program.first_output();
        let ir::Parameter::Output { columns, .. } = program.parameters[output] else { unreachable!("it is an output") };
        let tile = Mn::new(rows as i64, columns.map_or(i64::MAX, |columns| columns as i64));
        let prefers_rows = threads.producer.is_some() && threads.is_persistent && wave_goes_by_rows(tile, cluster);
        let is_one_wave = (blocks_in_grid() / kernel.plan.cluster.size()).at_least(&down * &across * &matrices);
        Self { down, across, matrices, goes_by_rows: Expr::from(prefers_rows).and(is_one_wave) }
    }

    /// The number along each mode of this block's own tile.
    fn position(&self, w: &mut Writer, index: Expr, order: TileOrder, cluster: Cluster) -> [Expr; 3] {
        let (in_matrix, matrix) = match order {
            _ if self.matrices.as_integer() == Some(1) => (index, 0.into()),
            TileOrder::Upwards(together) => self.in_groups(w, &index, together as i64),
            _ => split(&index, &(&self.down * &self.across)),
        };
        let in_matrix = w.index("in_matrix", in_matrix);
        let (down, across) = match order {
            TileOrder::Upwards(_) => {
                let (across, from_last) = split(&in_matrix, &self.across);
                (&self.down - 1 - from_last, across)
            }
            TileOrder::Folded => {
                let (turn, across) = match self.across.as_integer() {
                    Some(1) => (in_matrix, 0.into()),
                    _ => split(&in_matrix, &self.down),
                };
                let (end, from_end) = split_index(&turn, 2);
                (end.equals(0).select(&self.down - 1 - &from_end, &from_end), across)
            }
            _ if self.across.as_integer() == Some(1) => (in_matrix, 0.into()),
            TileOrder::Rows => {
                let (across, down) = split(&in_matrix, &self.across);
                (down, across)
            }
            TileOrder::Columns => split(&in_matrix, &self.down),
            TileOrder::Bands(rows) => {
                let rows = self.goes_by_rows.select(1, (rows as i64 / cluster.0.m).max(1));
                let rows = w.index("band_rows", rows);
                self.in_bands(w, &in_matrix, &rows)
            }
        };
        let own = |of_cluster: Expr, axis: Axis| of_cluster * cluster.along(axis) + cluster.own_place(axis);
        let (down, across) = (own(down, Axis::Rows), own(across, Axis::Columns));
        [("i", down), ("j", across), ("matrix", matrix)].map(|(name, number)| match number.as_integer() {
            Some(_) => number,
            None => w.constant(name, &Type::S32, number),
        })
    }

    /// The number of a tile in its matrix, and that of the matrix.
    fn in_groups(&self, w: &mut Writer, index: &Expr, together: i64) -> (Expr, Expr) {
        w.comment(
            "The tiles have the shape (width, tiles of a matrix, group). The last group may have fewer matrices.",
        );
        let full_width = w.index("full_width", self.matrices.min(together));
        let (in_group, group) = split_index(index, &full_width * &self.down * &self.across);
        let first = w.index("first_matrix", group * full_width);
        let width = w.index("width", (&self.matrices - &first).min(together));
        let (matrix, in_matrix) = split_index(&w.index("in_group", in_group), width);
        (in_matrix, first + matrix)
    }

    fn in_bands(&self, w: &mut Writer, index: &Expr, rows: &Expr) -> (Expr, Expr) {
        w.comment(
            "The tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.",
        );
        let full_height = w.index("full_height", self.down.min(rows));
        let (in_band, band) = split_index(index, &full_height * &self.across);
        let band = w.index("band", band);
        let top = w.index("top", &band * full_height);
        let height = w.index("height", (&self.down - &top).min(rows));
        let (row, column) = split_index(&w.index("in_band", in_band), height);
        w.comment("Every other band of several rows goes backwards, and so starts on operands that are in the cache.");
        let goes_forwards = (band % 2).equals(0).or(rows.equals(1));
        (top + row, goes_forwards.select(&column, &self.across - 1 - &column))
    }
}
