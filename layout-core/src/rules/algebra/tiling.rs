//! Divides and products.

use super::*;

/// The modes of a tiler that is a layout, or an integer `n`, which stands for `n:1`.
pub(crate) const fn tiler_modes(tiler: Term, cx: &mut Context) -> Term {
    if tiler.is_layout() { unswizzled(tiler, cx) } else { column_major(tiler, cx) }
}

// Values of `dividing` in `tile_by_mode` and `zip_modes`.
pub(crate) const DIVIDE: bool = true;
pub(crate) const MULTIPLY: bool = false;

/// `logical_divide` (with `dividing`) or `logical_product` for a tree of modes. Each mode that matches a leaf of
/// `tiler` becomes a pair: (tile, rest) for a divide, and (block, copies) for a product.
pub(crate) const fn tile_by_mode(modes: Term, tiler: Term, dividing: bool, cx: &mut Context) -> Term {
    if tiler.is_tuple() {
        check_rank_fits(tiler, modes, cx);
        zip!(cx, items(modes, cx), tiler, |item, part| tile_by_mode(item, part, dividing, cx))
    } else if tiler.is_keep() {
        modes
    } else if dividing {
        divide(modes, tiler_modes(tiler, cx), cx)
    } else {
        pair(modes, placements(modes, tiler_modes(tiler, cx), cx), cx)
    }
}

/// The "rest" mode of a divide: the complement of `tile`, which gives the index in `modes` at which each tile starts.
pub(crate) const fn rest_of(modes: Term, tile: Term, cx: &mut Context) -> Term {
    complement_modes(tile, extents(coalesced(modes, cx), cx), product(modes, cx), cx)
}

const fn divide(modes: Term, tile: Term, cx: &mut Context) -> Term {
    compose(modes, pair(tile, rest_of(modes, tile, cx), cx), cx)
}

/// The second mode of a product: the offset of each copy of `block`. The block's complement lists the free *slots*, and
/// `tile` chooses among them.
const fn placements(block: Term, tile: Term, cx: &mut Context) -> Term {
    let copies_spanned = extent_reached(tile, cx);
    let slots = complement_modes(block, product(block, cx).mul(copies_spanned, cx), ZERO, cx);
    let result = compose(slots, tile, cx);
    check_disjoint(block, tile, copies_spanned, slots, cx);
    result
}

/// Checks that the copies in a product do not overlap.
///
/// The complement of a padded block can have fewer slots than `tile` uses. Indices past its end continue along its last
/// mode, and may then land inside another copy. If the quick conditions do not rule that out, `verify` decides.
const fn check_disjoint(block: Term, tile: Term, copies_spanned: Term, slots: Term, cx: &mut Context) {
    let (_, last) = split_last(items(slots, cx), cx);
    let repeats_whole = extent_reached(block, cx).at_most(last.stride(cx), cx);
    let mut disjoint = repeats_whole.or(copies_spanned.at_most(product(slots, cx), cx), cx);
    if slots.is_tuple() || !repeats_whole.is(ONE) {
        disjoint = disjoint.and(one_direction(leaves(tile, cx), cx), cx);
    }
    if cx.doubts(disjoint) {
        verify::disjoint(block, tile, slots, cx);
    }
}

/// Regroups the pairs that `tile_by_mode` made: `((tile_m,rest_m),(tile_n,rest_n),l)` becomes
/// `((tile_m,tile_n),(rest_m,rest_n,l))`. The two modes of the result are its *halves*.
const fn unzip(modes: Term, tiler: Term, cx: &mut Context) -> Term {
    if !tiler.is_tuple() {
        ensure(modes.is_tuple() && length(modes, cx).is(TWO), &fault::UNTILED_MODE, &[modes], cx);
        return modes;
    }
    let halves = zip!(cx, tiler, modes, |part, item| unzip(item, part, cx));
    let seconds = map!(cx, halves, |both| unpair(both, cx).1);
    pair(map!(cx, halves, |both| both.head(cx)), concat(seconds, beyond(modes, tiler, cx), cx), cx)
}

/// The list of modes that a half contributes to a tiled or flat result. As in CuTe, a half of rank 1 keeps its
/// brackets.
pub(crate) const fn top_level_modes(half: Term, cx: &mut Context) -> Term {
    if half.is_tuple() && !half.tail(cx).is_nil() { half } else { single(half, cx) }
}

/// `zipped_divide` (with `dividing`) or `zipped_product` for a tree of modes, without the checks for views.
pub(crate) const fn zip_modes(modes: Term, tiler: Term, dividing: bool, cx: &mut Context) -> Term {
    unzip(tile_by_mode(modes, tiler, dividing, cx), tiler, cx)
}

/// `(tile,(rest_m,rest_n))` becomes `(tile,rest_m,rest_n)`.
const fn zipped_to_tiled(zipped: Term, cx: &mut Context) -> Term {
    let (tile, rest) = unpair(zipped.modes(cx), cx);
    with_modes(zipped, cons(tile, top_level_modes(rest, cx), cx), cx)
}

/// `((tile_m,tile_n),(rest_m,rest_n))` becomes `(tile_m,tile_n,rest_m,rest_n)`.
const fn zipped_to_flat(zipped: Term, cx: &mut Context) -> Term {
    let (tile, rest) = unpair(zipped.modes(cx), cx);
    with_modes(zipped, concat(top_level_modes(tile, cx), top_level_modes(rest, cx), cx), cx)
}

pub(crate) const fn logical_divide(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    let divided = tile_by_mode(operand.modes(cx), tiler, DIVIDE, cx);
    check_divided(operand.modes(cx), tiler, Half::WHOLE, Half::WHOLE, cx);
    with_modes(operand, divided, cx)
}

pub(crate) const fn zipped_divide(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    with_modes(operand, unzip(logical_divide(operand, tiler, cx).modes(cx), tiler, cx), cx)
}

pub(crate) const fn tiled_divide(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    zipped_to_tiled(zipped_divide(operand, tiler, cx), cx)
}

pub(crate) const fn flat_divide(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    zipped_to_flat(zipped_divide(operand, tiler, cx), cx)
}

pub(crate) const fn logical_product(block: Term, tiler: Term, cx: &mut Context) -> Term {
    with_modes(block, tile_by_mode(block.modes(cx), tiler, MULTIPLY, cx), cx)
}

pub(crate) const fn zipped_product(block: Term, tiler: Term, cx: &mut Context) -> Term {
    with_modes(block, zip_modes(block.modes(cx), tiler, MULTIPLY, cx), cx)
}

pub(crate) const fn tiled_product(block: Term, tiler: Term, cx: &mut Context) -> Term {
    zipped_to_tiled(zipped_product(block, tiler, cx), cx)
}

pub(crate) const fn flat_product(block: Term, tiler: Term, cx: &mut Context) -> Term {
    zipped_to_flat(zipped_product(block, tiler, cx), cx)
}

/// The top-level modes, with `1:0` appended until there are `rank` of them.
pub(crate) const fn padded_to_rank(modes: Term, rank: Term, cx: &mut Context) -> Term {
    concat(items(modes, cx), filler_modes(modes, mode(ONE, ZERO, cx), rank, cx), cx)
}

// Values of `raked` in `interleave`.
const RAKED: bool = true;
const BLOCKED: bool = false;

/// A blocked or raked product. Each mode of the result is (block's mode, copies' mode), or the reverse with `raked`.
const fn interleave(block: Term, tile: Term, raked: bool, cx: &mut Context) -> Term {
    let count = rank(block, cx).max(rank(tile, cx), cx);
    // CuTe's special case for rank 1: if the operand that comes first in the pair is a bare leaf, the other operand is
    // paired whole, so that one such as `(2):(1)` keeps its brackets.
    let leader = if raked { tile } else { block };
    let (blocks, tiles) = if count.is(ONE) && !leader.is_tuple() {
        (single(block, cx), single(tile, cx))
    } else {
        (padded_to_rank(block, count, cx), padded_to_rank(tile, count, cx))
    };
    zip!(cx, blocks, placements(blocks, tiles, cx), |inner, outer| {
        if raked { pair(outer, inner, cx) } else { pair(inner, outer, cx) }
    })
}

pub(crate) const fn blocked_product(block: Term, tile: Term, cx: &mut Context) -> Term {
    with_modes(block, interleave(block.modes(cx), unswizzled(tile, cx), BLOCKED, cx), cx)
}

pub(crate) const fn raked_product(block: Term, tile: Term, cx: &mut Context) -> Term {
    with_modes(block, interleave(block.modes(cx), unswizzled(tile, cx), RAKED, cx), cx)
}

/// Repeats `block` until it covers the shape `target`, with the copies laid out in `order`. As in CuTe, a static target
/// must be a multiple of the block, and a run-time one is rounded up.
pub(crate) const fn tile_to_shape(block: Term, target: Term, order: Term, cx: &mut Context) -> Term {
    let (modes, targets) = (block.modes(cx), items(target, cx));
    ensure(beyond(items(modes, cx), targets, cx).is_nil(), &fault::TARGET_RANK, &[target, modes], cx);
    let counts = zip!(cx, targets, padded_to_rank(modes, length(targets, cx), cx), |wanted, item| {
        let (total, extent) = (product(wanted, cx), product(item, cx));
        if product(target, cx).is_known() {
            require(extent.divides(total, cx), &fault::BLOCK_DOES_NOT_DIVIDE, &[total, extent], cx);
        }
        total.ceil_div(extent, cx)
    });
    with_modes(block, interleave(modes, ordered(counts, order, cx), BLOCKED, cx), cx)
}
