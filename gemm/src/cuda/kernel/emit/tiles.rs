//! The function `find_tile`, which numbers the tiles of a problem. CUTLASS calls this the tile scheduler.

use layout_kernel::cuda::emit::headers::builtin::block_index;
use layout_kernel::cuda::emit::indexing::{ceil_div, offset, split_index};
use layout_kernel::cuda::emit::{Expr, Field, Function, Signature, Type, Writer};
use layout_kernel::cuda::lower::Mnk;
use layout_types::DynLayout;

use super::argument::{Argument, Structs, Tile};
use crate::cuda::kernel::plan::Design;
use crate::cuda::kernel::spec::Variant;

/// Tiles are taken column by column within bands of this many rows of C, so that a wave's operands share the L2 cache.
const BAND_ROWS: i64 = 2048;
const CURSOR_FIELDS: [&str; 3] = ["group", "first_row", "first_index"];

/// The tiles from top to bottom of a band. A band's tiles are counted in a `u32`, and B has under 2^31 columns, so a plan
/// with very narrow tiles gets lower bands.
fn tiles_down_a_band(variant: &Variant) -> i64 {
    let tile = variant.design.cluster_tile();
    (BAND_ROWS / tile.m).min(2 * tile.n)
}

/// The coordinate of this block in its cluster.
pub(super) fn block_in_cluster(design: &Design) -> Mnk<Expr> {
    let rank = block_index() % design.cluster_size();
    let along = |strides: [i64; 3]| {
        offset(&DynLayout::with_stride(<[i64; 3]>::from(design.cluster), strides).expect("a cluster is a shape"), &rank)
    };
    Mnk::new(along([1, 0, 0]), along([0, 1, 0]), along([0, 0, 1]))
}

/// The slices of K that a block multiplies for each tile. Every block has as many, and those past the end of K are zeros.
pub(super) fn k_tiles(variant: &Variant, p: &Argument) -> Expr {
    ceil_div(ceil_div(&p.sizes.k, variant.output_tile().k), &p.sizes.splits)
}

/// The definition of `find_tile`.
pub(super) struct TileFinder {
    function: Function,
    /// In a grouped product, the struct that remembers how far the search through the groups has come.
    cursor: Option<Type>,
}

/// One thread's use of `find_tile`.
pub(super) struct TileSearch {
    function: Function,
    cursor: Option<Expr>,
}

impl TileSearch {
    /// Fills in `tile` and gives true, if there is a tile with this index. An index must not be less than the last one.
    pub(super) fn find(&self, p: &Argument, index: &Expr, tile: &Tile) -> Expr {
        self.function.call([&p.whole, index, &tile.whole].into_iter().chain(&self.cursor))
    }
}

/// The matrix of C, or the group of its rows, that an index falls in.
struct MatrixOfTiles {
    /// Its tiles from top to bottom.
    tiles_down: Expr,
    /// The index among its own tiles.
    index: Expr,
    first_row: Expr,
    /// The part of K that it is for.
    split: Expr,
}

impl TileFinder {
    pub(super) fn define(w: &mut Writer, structs: &Structs, variant: &Variant) -> Self {
        let cursor_type = variant.formula.grouped.then(|| {
            w.comment("The group that the last tile was in, its first row, and the index of its first tile.");
            w.structure("GroupCursor", CURSOR_FIELDS.map(|name| Field::new(name, Type::U32)))
        });
        let mut signature = Signature::new("find_tile", Type::Bool);
        let p = structs.problem_parameter(&mut signature);
        let index = signature.value("index", &Type::U32);
        let tile = Tile::new(signature.mutable_reference("tile", &structs.tile));
        let cursor = cursor_type.as_ref().map(|ty| signature.mutable_reference("cursor", ty));

        w.comment("Finds the tile with this index, if there is one.");
        let function = w.function(signature, |w| {
            let tiles_across = w.index("tiles_across", ceil_div(&p.sizes.n, variant.output_tile().n));
            let search = Search { variant, p: &p, tile: &tile, index, tiles_across };
            let matrix = match &cursor {
                Some(cursor) => search.find_group(w, cursor),
                None => search.find_matrix(w),
            };
            search.place_tile(w, matrix);
            w.return_value(true);
        });
        Self { function, cursor: cursor_type }
    }

    pub(super) fn start(&self, w: &mut Writer) -> TileSearch {
        TileSearch { function: self.function.clone(), cursor: self.cursor.as_ref().map(|ty| w.zeroed("cursor", ty)) }
    }
}

/// The body of `find_tile`.
struct Search<'a> {
    variant: &'a Variant,
    p: &'a Argument,
    tile: &'a Tile,
    index: Expr,
    tiles_across: Expr,
}

impl Search<'_> {
    /// Indices have the shape (tiles of a matrix, parts of K, batch).
    fn find_matrix(&self, w: &mut Writer) -> MatrixOfTiles {
        let Self { p, tile, .. } = self;
        let tiles_down = w.index("tiles_down", ceil_div(&p.sizes.m, self.variant.output_tile().m));
        let (index, c_batch) = split_index(&self.index, &tiles_down * &self.tiles_across);
        w.run(tile.c_batch.assign(c_batch));
        w.when(tile.c_batch.at_least(&p.sizes.batches * &p.sizes.splits), |w| w.return_value(false));
        let (split, batch) = split_index(&tile.c_batch, &p.sizes.splits);
        w.run(tile.batch.assign(batch));
        w.run(tile.row_end.assign(&p.sizes.m));
        MatrixOfTiles { tiles_down, index, first_row: 0.into(), split }
    }

    /// Indices go through the tiles of one group after another. Each group's tiles start at its first row.
    fn find_group(&self, w: &mut Writer, cursor: &Expr) -> MatrixOfTiles {
        let Self { p, tile, .. } = self;
        let [group, first_row, first_index] = CURSOR_FIELDS.map(|name| cursor.field(name));
        let index = &self.index - &first_index;
        let tiles_down = w.uninitialised("tiles_down", &Type::U32);
        w.repeat_while(true, &[group.increase(1)], |w| {
            w.when(group.equals(&p.sizes.batches), |w| w.return_value(false));
            w.comment("An end that goes back or lies past M is clamped, so that no tile leaves C.");
            w.run(tile.row_end.assign(first_row.max(p.group_ends.at(&group).min(&p.sizes.m))));
            w.run(tiles_down.assign(ceil_div(&tile.row_end - &first_row, self.variant.output_tile().m)));
            let tiles = &tiles_down * &self.tiles_across;
            w.when(index.less_than(&tiles), Writer::break_loop);
            w.run(first_index.increase(tiles));
            w.run(first_row.assign(&tile.row_end));
        });
        w.run(tile.batch.assign(&group));
        w.run(tile.c_batch.assign(0));
        MatrixOfTiles { tiles_down, index, first_row, split: 0.into() }
    }

    /// Sets where this block's part of the cluster's tile starts.
    fn place_tile(&self, w: &mut Writer, matrix: MatrixOfTiles) {
        let Self { variant, tile, tiles_across, .. } = self;
        let band_tiles = tiles_down_a_band(variant);
        let in_matrix = w.index("in_matrix", matrix.index);
        w.comment("A matrix's tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.");
        let (in_band, band) = split_index(&in_matrix, tiles_across * band_tiles);
        let in_band = w.index("in_band", in_band);
        let top = w.index("top", band * band_tiles);
        let height = w.index("height", (matrix.tiles_down - &top).min(band_tiles));
        let (row_in_band, forwards) = split_index(&in_band, height);
        w.comment("Every other band goes backwards, and so starts on the part of B that is in the cache.");
        let goes_backwards = (&top / band_tiles % 2).differs_from(0);
        let column = w.constant("column", &Type::U32, goes_backwards.select(tiles_across - 1 - &forwards, &forwards));

        let design = &variant.design;
        let block = block_in_cluster(design);
        let block_columns = design.tile.n / variant.formula.halves();
        let blocks_above = (top + row_in_band) * design.cluster.m + block.m;
        let blocks_to_the_left = column * design.cluster.n + block.n;
        let earlier_parts_of_k = matrix.split * design.cluster.k + block.k;
        w.run(tile.corner.row.assign(matrix.first_row + blocks_above * design.tile.m));
        w.run(tile.corner.column.assign(blocks_to_the_left * block_columns));
        w.run(tile.k.assign(earlier_parts_of_k * k_tiles(variant, self.p) * design.tile.k));
    }
}
