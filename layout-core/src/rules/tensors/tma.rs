//! The partition of a tile into the boxes that TMA moves.

use super::*;
use crate::rules::validate::Param;

/// One of the results of CuTe's `tma_partition`. The first mode of `subject` becomes (element of a box, box), in the order
/// that the first mode of `shared` has in memory. `sharing` is (the atom's TV layout, a block, the layout of the
/// blocks), and the result starts at that block's share of the first box.
pub(crate) const fn tma_part(subject: Term, shared: Term, sharing: Term, cx: &mut Context) -> Term {
    let (atom, block, blocks) = untriple(sharing, cx);
    let tile = plain(items(layout_in(shared, cx).modes(cx), cx).head(cx), cx);
    let modes = items(layout_in(subject, cx).modes(cx), cx);
    check_tma_part(modes.head(cx), tile, sharing, cx);
    let in_memory_order = tile_to_shape(make_layout(single(right_inverse(tile, cx), cx), cx), size(tile, cx), NIL, cx);
    let by_box = logical_divide(in_memory_order, plain(mode(size(atom, cx), ONE, cx), cx), cx);
    let (elements, boxes) = unpair(composition(plain(modes.head(cx), cx), by_box, cx).modes(cx), cx);
    let first = offset_of(blocks.modes(cx), block, cx).mul(size(atom, cx).div(cosize(blocks, cx), cx), cx);
    let kept = cons(pair(coalesced(elements, cx), coalesced(boxes, cx), cx), modes.tail(cx), cx);
    part_at(subject, kept, offset_of(elements, first, cx), cx)
}

/// `first` is the subject's first mode, and `tile` that of shared memory.
const fn check_tma_part(first: Term, tile: Term, sharing: Term, cx: &mut Context) {
    if !sharing.is_tuple() || length(sharing, cx).payload != 3 {
        return cx.refuse(&fault::BAD_SHARING, &[]);
    }
    let (atom, block, blocks) = untriple(sharing, cx);
    Param::Layout.check(atom, cx);
    Param::Coordinate.check(block, cx);
    Param::Layout.check(blocks, cx);
    if cx.refusal.is_some() {
        return;
    }
    ensure(is_static(tile, cx) && is_static(atom, cx), &fault::NOT_STATIC, &[], cx);
    ensure(product(items(atom.modes(cx), cx).head(cx), cx).is(ONE), &fault::BAD_SHARING, &[], cx);
    let (wanted, found) = (size(tile, cx), product(first, cx));
    require(found.equals(wanted, cx), &fault::TILES_DIFFER, &[found, wanted], cx);
    let (moved, consecutive) = (size(atom, cx), size(right_inverse(tile, cx), cx));
    require(moved.divides(consecutive, cx), &fault::BOX_HAS_GAPS, &[moved, consecutive], cx);
    check_integer_strides(unswizzled(blocks, cx), cx);
    check_coordinate(block, blocks.modes(cx), IN_BOUNDS, cx);
    let sharers = cosize(blocks, cx);
    require(sharers.divides(moved, cx), &fault::UNEVEN_MULTICAST, &[moved, sharers], cx);
    require(ZERO.at_most(offset_of(blocks.modes(cx), block, cx), cx), &fault::UNEVEN_MULTICAST, &[moved, blocks], cx);
}
