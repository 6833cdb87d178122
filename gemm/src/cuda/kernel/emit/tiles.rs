//! The struct `Tiles`, which numbers the tiles of a problem.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::emit::expr::{Expr, call, ceil_div, coordinate, name, offset};
use layout_types::DynLayout;

use crate::cuda::kernel::spec::{Sizes, Variant};

/// Tiles are taken column by column within bands of this many rows of C, so that a wave's operands share the L2 cache.
const BAND_ROWS: i64 = 2048;

/// The sizes as a kernel sees them, and which of them tiles may hang over.
pub(super) struct Edges {
    /// M, N, K, the batch and the parts of K.
    pub(super) sizes: [Expr; 5],
    pub(super) masks: [bool; 3],
}

impl Edges {
    pub(super) fn of(variant: &Variant) -> Self {
        match variant.sizes {
            Sizes::Fixed(sizes) => Self { sizes: sizes.map(Expr::from), masks: variant.masks() },
            _ => Self::at_run_time(variant.masks()),
        }
    }

    pub(super) fn at_run_time(masks: [bool; 3]) -> Self {
        Self { sizes: ["p.m", "p.n", "p.k", "p.batches", "p.splits"].map(name), masks }
    }

    pub(super) fn ends(&self) -> [Expr; 2] {
        [name("tile.row_end"), signed(&self.sizes[1])]
    }

    /// The nearest row and column that lie in C.
    pub(super) fn clamped(&self, place: [Expr; 2]) -> [Expr; 2] {
        let clamp = |mode: usize| call("min", [place[mode].clone(), self.ends()[mode].clone() - 1]);
        [0, 1].map(|mode| if self.masks[mode] { clamp(mode) } else { place[mode].clone() })
    }

    /// The conditions for a row and a column to lie in C.
    pub(super) fn inside(&self, place: [Option<Expr>; 2]) -> Vec<String> {
        let needed = place.into_iter().zip(self.ends()).zip(self.masks).filter(|(_, masked)| *masked);
        needed.filter_map(|((index, end), _)| Some(format!("{} < {end}", index?))).collect()
    }
}

pub(super) fn signed(value: &Expr) -> Expr {
    if let Expr::Number(_) = value { value.clone() } else { call("s32", [value.clone()]) }
}

/// The place of this block in its cluster along M, N or K.
pub(super) fn in_cluster(variant: &Variant, mode: usize) -> Expr {
    let (cluster, mut unit) = (variant.design.cluster, [0; 3]);
    unit[mode] = 1;
    let projection = DynLayout::with_stride(cluster, unit).expect("a cluster is a shape");
    offset(&projection, [name("blockIdx.x") % variant.design.cluster_size()])
}

/// The slices of K that each block sums. Every block has as many; those past the end are zeros.
pub(super) fn k_tiles(variant: &Variant) -> Expr {
    let [_, _, k, _, splits] = Edges::of(variant).sizes;
    ceil_div(ceil_div(k, variant.reach()[2]), splits)
}

pub(super) fn define(w: &mut Writer, variant: &Variant) {
    w.line("struct Tiles {");
    w.indented(|w| {
        if variant.formula.grouped {
            w.line("// The group that the last tile was in, its first row and the index of its first tile.");
            w.line("u32 group = 0, first_row = 0, first_index = 0;\n");
        }
        w.line("// Finds the tile with this index, if there is one. Indices must not go back.");
        w.block("DEVICE bool find(const Problem& p, u32 index, Tile& tile)", |w| find(w, variant));
    });
    w.line("};\n");
}

fn find(w: &mut Writer, variant: &Variant) {
    let ([m, n, _, batches, splits], [rows, columns, _]) = (Edges::of(variant).sizes, variant.reach());
    let across = w.define("tiles_across", ceil_div(n, columns));
    let (down, within, first_row, split) = if variant.formula.grouped {
        w.line("u32 tiles_down;");
        w.block("for (;; ++group)", |w| {
            w.line(format_args!("if (group == {batches}) return false;"));
            w.line(format_args!("tile.row_end = max(first_row, min(p.group_ends[group], u32({m})));"));
            w.line(format_args!("tiles_down = {};", ceil_div(name("tile.row_end") - "first_row", rows)));
            w.line(format_args!("if (index - first_index < {}) break;", name("tiles_down") * &across));
            w.line(format_args!("first_index += {};", name("tiles_down") * &across));
            w.line("first_row = tile.row_end;");
        });
        w.line("tile.batch = group;\ntile.slot = 0;");
        (name("tiles_down"), name("index") - "first_index", name("first_row"), 0.into())
    } else {
        let down = w.define("tiles_down", ceil_div(m.clone(), rows));
        let [within, slot] = coordinate(name("index"), [down.clone() * &across]).try_into().expect("two parts");
        w.line(format_args!("tile.slot = {slot};"));
        w.line(format_args!("if (tile.slot >= {}) return false;", batches * &splits));
        let [split, batch] = coordinate(name("tile.slot"), [splits]).try_into().expect("two parts");
        w.line(format_args!("tile.batch = {batch};\ntile.row_end = {m};"));
        (down, within, 0.into(), split)
    };
    let (within, band) = (w.define("within", within), BAND_ROWS / rows);
    w.line("// A matrix's tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.");
    let [in_band, band_index] = coordinate(within, [across.clone() * band]).try_into().expect("two parts");
    let (in_band, top) = (w.define("in_band", in_band), w.define("top", band_index * band));
    let height = w.define("height", call("min", [call("u32", [down - &top]), call("u32", [band.into()])]));
    let [row, ahead] = coordinate(in_band, [height]).try_into().expect("two parts");
    w.line("// Every other band goes backwards, and so starts on the part of B that is in the cache.");
    let column =
        w.declare("u32", "column", format_args!("{} ? {} : {ahead}", top.clone() / band % 2, across - 1 - &ahead));
    let ([x, y, z], [block_rows, _, depth, _]) = (variant.design.cluster, variant.design.tile);
    let place = |index: Expr, mode: usize, blocks: i64| index * blocks + in_cluster(variant, mode);
    w.line(format_args!("tile.row = {};", first_row + place(top + row, 0, x) * block_rows));
    w.line(format_args!("tile.column = {};", place(column, 1, y) * (columns / y)));
    w.line(format_args!("tile.k = {};", place(split, 2, z) * k_tiles(variant) * depth));
    w.line("return true;");
}
