//! Divides and products.

use super::*;

/// The modes of a tiler that is a layout or an integer.
pub(crate) const fn tile_of(tiler: Term, cx: &mut Context) -> Term {
    if tiler.is_layout() { unswizzled(tiler, cx) } else { column_major(tiler, cx) }
}

// For `tile_by_mode` and `zip_modes`.
pub(crate) const DIVIDE: bool = true;
pub(crate) const MULTIPLY: bool = false;

/// Divides (with `dividing`) or multiplies each mode under a leaf of `tiler`, making it a pair.
pub(crate) const fn tile_by_mode(modes: Term, tiler: Term, dividing: bool, cx: &mut Context) -> Term {
    if tiler.is_tuple() {
        check_rank_fits(tiler, modes, cx);
        zip!(cx, items(modes, cx), tiler, |item, part| tile_by_mode(item, part, dividing, cx))
    } else if tiler.is_keep() {
        modes
    } else if dividing {
        divide(modes, tile_of(tiler, cx), cx)
    } else {
        pair(modes, placements(modes, tile_of(tiler, cx), cx), cx)
    }
}

/// The indices of `modes` at which the copies of `tile` start.
pub(crate) const fn rest_of(modes: Term, tile: Term, cx: &mut Context) -> Term {
    complement_modes(tile, extents(coalesced(modes, cx), cx), product(modes, cx), cx)
}

const fn divide(modes: Term, tile: Term, cx: &mut Context) -> Term {
    compose(modes, pair(tile, rest_of(modes, tile, cx), cx), cx)
}

/// Where the copies of `block` go when they are arranged as `tile`.
const fn placements(block: Term, tile: Term, cx: &mut Context) -> Term {
    let copies_spanned = extent_reached(tile, cx);
    let slots = complement_modes(block, product(block, cx).mul(copies_spanned, cx), ZERO, cx);
    let result = compose(slots, tile, cx);
    check_disjoint(block, tile, copies_spanned, slots, cx);
    result
}

/// The complement of a padded block can have too few slots, and going on past its end then runs into the block.
const fn check_disjoint(block: Term, tile: Term, copies_spanned: Term, slots: Term, cx: &mut Context) {
    let last = split_last(items(slots, cx), cx).1;
    let repeats_whole = extent_reached(block, cx).at_most(last.stride(cx), cx);
    let mut disjoint = repeats_whole.or(copies_spanned.at_most(product(slots, cx), cx), cx);
    if slots.is_tuple() || !repeats_whole.is(ONE) {
        disjoint = disjoint.and(one_direction(leaves(tile, cx), cx), cx);
    }
    if cx.doubts(disjoint) {
        verify::disjoint(block, tile, slots, cx);
    }
}

/// Gathers the first halves and the second halves of the pairs under the leaves of `tiler`.
const fn unzip(modes: Term, tiler: Term, cx: &mut Context) -> Term {
    if !tiler.is_tuple() {
        ensure(modes.is_tuple() && length(modes, cx).is(TWO), &fault::UNTILED_MODE, &[modes], cx);
        return modes;
    }
    let halves = zip!(cx, tiler, modes, |part, item| unzip(item, part, cx));
    let seconds = map!(cx, halves, |both| unpair(both, cx).1);
    pair(map!(cx, halves, |both| both.head(cx)), concat(seconds, beyond(modes, tiler, cx), cx), cx)
}

/// The items of a half, except that a half of rank 1 stays as it is.
pub(crate) const fn spread(half: Term, cx: &mut Context) -> Term {
    if half.is_tuple() && !half.tail(cx).is_nil() { half } else { single(half, cx) }
}

pub(crate) const fn zip_modes(modes: Term, tiler: Term, dividing: bool, cx: &mut Context) -> Term {
    unzip(tile_by_mode(modes, tiler, dividing, cx), tiler, cx)
}

const fn tiled(zipped: Term, cx: &mut Context) -> Term {
    let (tile, rest) = unpair(zipped.modes(cx), cx);
    like(zipped, cons(tile, spread(rest, cx), cx), cx)
}

const fn flat(zipped: Term, cx: &mut Context) -> Term {
    let (tile, rest) = unpair(zipped.modes(cx), cx);
    like(zipped, concat(spread(tile, cx), spread(rest, cx), cx), cx)
}

pub(crate) const fn logical_divide(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    let divided = tile_by_mode(operand.modes(cx), tiler, DIVIDE, cx);
    check_divided(operand.modes(cx), tiler, Half::WHOLE, Half::WHOLE, cx);
    like(operand, divided, cx)
}

pub(crate) const fn zipped_divide(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    like(operand, unzip(logical_divide(operand, tiler, cx).modes(cx), tiler, cx), cx)
}

pub(crate) const fn tiled_divide(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    tiled(zipped_divide(operand, tiler, cx), cx)
}

pub(crate) const fn flat_divide(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    flat(zipped_divide(operand, tiler, cx), cx)
}

pub(crate) const fn logical_product(block: Term, tiler: Term, cx: &mut Context) -> Term {
    like(block, tile_by_mode(block.modes(cx), tiler, MULTIPLY, cx), cx)
}

pub(crate) const fn zipped_product(block: Term, tiler: Term, cx: &mut Context) -> Term {
    like(block, zip_modes(block.modes(cx), tiler, MULTIPLY, cx), cx)
}

pub(crate) const fn tiled_product(block: Term, tiler: Term, cx: &mut Context) -> Term {
    tiled(zipped_product(block, tiler, cx), cx)
}

pub(crate) const fn flat_product(block: Term, tiler: Term, cx: &mut Context) -> Term {
    flat(zipped_product(block, tiler, cx), cx)
}

pub(crate) const fn padded(modes: Term, rank: Term, cx: &mut Context) -> Term {
    concat(items(modes, cx), padding(modes, mode(ONE, ZERO, cx), rank, cx), cx)
}

// For `interleave`.
const RAKED: bool = true;
const BLOCKED: bool = false;

/// Pairs each mode of the block with its mode of the placements: the block first, or with `raked` second.
const fn interleave(block: Term, tile: Term, raked: bool, cx: &mut Context) -> Term {
    let count = rank(block, cx).max(rank(tile, cx), cx);
    // As in CuTe, an operand of rank 1 keeps its brackets when the one paired before it has none.
    let leader = if raked { tile } else { block };
    let (blocks, tiles) = if count.is(ONE) && !leader.is_tuple() {
        (single(block, cx), single(tile, cx))
    } else {
        (padded(block, count, cx), padded(tile, count, cx))
    };
    zip!(cx, blocks, placements(blocks, tiles, cx), |inner, outer| {
        if raked { pair(outer, inner, cx) } else { pair(inner, outer, cx) }
    })
}

pub(crate) const fn blocked_product(block: Term, tile: Term, cx: &mut Context) -> Term {
    like(block, interleave(block.modes(cx), unswizzled(tile, cx), BLOCKED, cx), cx)
}

pub(crate) const fn raked_product(block: Term, tile: Term, cx: &mut Context) -> Term {
    like(block, interleave(block.modes(cx), unswizzled(tile, cx), RAKED, cx), cx)
}

pub(crate) const fn tile_to_shape(block: Term, target: Term, order: Term, cx: &mut Context) -> Term {
    let (modes, targets) = (block.modes(cx), items(target, cx));
    ensure(beyond(items(modes, cx), targets, cx).is_nil(), &fault::TARGET_RANK, &[target, modes], cx);
    let counts = zip!(cx, targets, padded(modes, length(targets, cx), cx), |wanted, item| {
        let (total, extent) = (product(wanted, cx), product(item, cx));
        if product(target, cx).is_known() {
            require(extent.divides(total, cx), &fault::BLOCK_DOES_NOT_DIVIDE, &[total, extent], cx);
        }
        total.ceil_div(extent, cx)
    });
    like(block, interleave(modes, ordered(counts, order, cx), BLOCKED, cx), cx)
}
