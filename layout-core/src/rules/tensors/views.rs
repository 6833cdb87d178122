//! A view's tiles, whole or clipped. Unlike the rest of the algebra, none reaches past a layout's end, and
//! none repeats an index.

use super::*;

/// Exchanges the first two modes.
pub(crate) const fn transpose(operand: Term, cx: &mut Context) -> Term {
    ensure(ONE.is_below(rank(operand, cx)), &fault::NOT_A_MATRIX, &[], cx);
    let modes = items(operand.modes(cx), cx);
    let (rows, columns) = unpair(modes, cx);
    like(operand, cons(columns, cons(rows, modes.tail(cx).tail(cx), cx), cx), cx)
}

/// `modes` moved by `offset`, and how far the pointer moves. Under a swizzle it is the layout that takes the offset.
pub(crate) const fn moved(original: Term, modes: Term, offset: Term, cx: &mut Context) -> (Term, Term) {
    if original.swizzling(cx).is_nil() {
        return (plain(modes, cx), offset);
    }
    let (swizzle, start) = unpair(original.swizzling(cx), cx);
    (layout(modes, pair(swizzle, start.add(offset, cx), cx), cx), ZERO)
}

/// The size of each mode that lies under a leaf of `shape`.
const fn sizes_under(shape: Term, modes: Term, cx: &mut Context) -> Term {
    if !shape.is_tuple() {
        return product(modes, cx);
    }
    check_same_rank(shape, items(modes, cx), cx);
    zip!(cx, shape, items(modes, cx), |part, item| sizes_under(part, item, cx))
}

/// The compact layout of the tiles, which has their number along each extent of `shape`.
pub(crate) const fn tile_grid(operand: Term, shape: Term, cx: &mut Context) -> Term {
    // If the divide is lawful, every tile is the first one moved by the offset of its corner.
    logical_divide(operand, shape, cx);
    make_layout(divide_shape(sizes_under(shape, operand.modes(cx), cx), shape, ROUNDING_UP, cx), cx)
}

/// The `tile_grid` of two layouts that have the same extents.
pub(crate) const fn common_grid(operand: Term, shape: Term, other: Term, cx: &mut Context) -> Term {
    let (sizes, others) = (sizes_under(shape, operand.modes(cx), cx), sizes_under(shape, other.modes(cx), cx));
    require(compatible(sizes, others, cx), &fault::SHAPES_DIFFER, &[sizes, others], cx);
    logical_divide(other, shape, cx);
    tile_grid(operand, shape, cx)
}

/// The coordinate of a tile's first element.
const fn corner(place: Term, shape: Term, cx: &mut Context) -> Term {
    if shape.is_tuple() {
        zip!(cx, shape, place, |extent, part| corner(part, extent, cx))
    } else {
        place.mul(shape, cx)
    }
}

/// `shape`, cut off where it passes `sizes` from the corner `start`.
const fn clip(shape: Term, start: Term, sizes: Term, cx: &mut Context) -> Term {
    if !shape.is_tuple() {
        return shape.min(sizes.sub(start, cx), cx);
    }
    zip!(cx, zip!(cx, shape, start, |extent, at| pair(extent, at, cx)), sizes, |both, size| {
        let (extent, at) = unpair(both, cx);
        clip(extent, at, size, cx)
    })
}

/// 1 if a tile of `shape` from the corner `start` ends within `sizes`, and otherwise 0.
const fn is_whole(shape: Term, start: Term, sizes: Term, cx: &mut Context) -> Term {
    let kept = leaves(clip(shape, start, sizes, cx), cx);
    let unclipped = zip!(cx, leaves(shape, cx), kept, |extent, left| extent.equals(left, cx));
    fold!(cx, unclipped, ONE, |all, each| all.mul(each, cx))
}

/// The list (whole tile, tile clipped to the layout, offset, whether it is whole) for one tile.
pub(crate) const fn tile_at(operand: Term, shape: Term, coordinate: Term, cx: &mut Context) -> Term {
    let counts = extents(tile_grid(operand, shape, cx).modes(cx), cx);
    check_coordinate(coordinate, counts, IN_BOUNDS, cx);
    tile_in_grid(operand, shape, natural(coordinate, counts, cx), cx)
}

/// `tile_at` for a coordinate of `tile_grid` that has an integer for each leaf. It repeats none of the grid's checks.
pub(crate) const fn tile_in_grid(operand: Term, shape: Term, place: Term, cx: &mut Context) -> Term {
    let modes = operand.modes(cx);
    let (sizes, start) = (sizes_under(shape, modes, cx), corner(place, shape, cx));
    let offset = offset_of(if shape.is_tuple() { items(modes, cx) } else { modes }, start, cx);
    let (whole, shift) = moved(operand, composition(operand, shape, cx).modes(cx), offset, cx);
    let (clipped, _) = moved(operand, composition(operand, clip(shape, start, sizes, cx), cx).modes(cx), offset, cx);
    cons(whole, triple(clipped, shift, is_whole(shape, start, sizes, cx), cx), cx)
}
