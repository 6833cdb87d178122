//! The rules behind a view's `transposed`, `split_at`, `tile`, `tiles` and `zip_tiles`. Unlike a divide, they clip the
//! tiles at the edges, so no result reaches past the layout's size or repeats an index.

use super::*;

/// Exchanges the first two modes.
pub(crate) const fn transpose(operand: Term, cx: &mut Context) -> Term {
    ensure(ONE.is_below(rank(operand, cx)), &fault::NOT_A_MATRIX, &[], cx);
    let modes = items(operand.modes(cx), cx);
    let (rows, columns) = unpair(modes, cx);
    with_modes(operand, cons(columns, cons(rows, modes.tail(cx).tail(cx), cx), cx), cx)
}

/// For a part of `original` that has `modes` and starts at `offset`, returns (the part's layout, how far the pointer
/// moves). If `original` is swizzled, the offset goes inside the swizzle and the pointer stays where it is.
pub(crate) const fn apply_offset(original: Term, modes: Term, offset: Term, cx: &mut Context) -> (Term, Term) {
    if original.swizzling(cx).is_nil() {
        return (plain(modes, cx), offset);
    }
    let (swizzle, start) = unpair(original.swizzling(cx), cx);
    (layout(modes, pair(swizzle, start.add(offset, cx), cx), cx), ZERO)
}

/// Splits the mode `which` before `index`. Returns the list (first half's layout, second half's layout, how far the
/// pointer moves for the second half).
///
/// The mode is coalesced, and only its last leaf is cut. The halves take different steps of that leaf and all of every
/// other leaf, so each index of the operand is in exactly one half, whatever the strides and the swizzle are.
pub(crate) const fn split_at(operand: Term, which: Term, index: Term, cx: &mut Context) -> Term {
    let whole = nth(operand.modes(cx), which, cx);
    let (inner, last) = if whole.is_mode() { (NIL, whole) } else { split_last(items(coalesced(whole, cx), cx), cx) };
    let (extent, stride) = last.parts(cx);
    let indices_per_step = product(inner, cx).max(ONE, cx);
    let size = product(whole, cx);
    require(ZERO.at_most(index, cx), &fault::BEFORE_START, &[index], cx);
    require(index.at_most(size, cx), &fault::SPLIT_PAST_END, &[size], cx);
    require(indices_per_step.divides(index, cx), &fault::UNEVEN_SPLIT, &[whole, indices_per_step], cx);
    let steps = index.div(indices_per_step, cx);
    // An empty second half starts at the last step, because the offset of one step further could overflow.
    let offset = steps.min(extent.sub(ONE, cx).max(ZERO, cx), cx).mul(stride, cx);
    let first = with_last_leaf(operand, which, inner, mode(steps, stride, cx), cx);
    let rest = with_last_leaf(operand, which, inner, mode(extent.sub(steps, cx), stride, cx), cx);
    let (second, shift) = apply_offset(operand, rest.modes(cx), offset, cx);
    triple(first, second, shift, cx)
}

/// `operand`, with its mode `which` replaced by the leaves `inner` and then `last`.
const fn with_last_leaf(operand: Term, which: Term, inner: Term, last: Term, cx: &mut Context) -> Term {
    replace(operand, plain(unwrap(concat(inner, single(last, cx), cx), cx), cx), which, cx)
}

/// For each leaf of `shape`, the size of the matching mode: `(8,4)` and the modes `((2,5),7)` give `(10,7)`.
const fn sizes_under(shape: Term, modes: Term, cx: &mut Context) -> Term {
    if !shape.is_tuple() {
        return product(modes, cx);
    }
    check_same_rank(shape, items(modes, cx), cx);
    zip!(cx, shape, items(modes, cx), |part, item| sizes_under(part, item, cx))
}

/// The compact layout whose shape is the number of tiles along each extent of `shape`, rounded up.
pub(crate) const fn tile_grid(operand: Term, shape: Term, cx: &mut Context) -> Term {
    // This divide is only a check. If it is lawful, each tile has the first tile's layout, moved by the offset of its
    // corner.
    logical_divide(operand, shape, cx);
    make_layout(divide_shape(sizes_under(shape, operand.modes(cx), cx), shape, ROUNDING_UP, cx), cx)
}

/// The `tile_grid` that two layouts share. Refuses them unless their extents are equal.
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

/// The shape of the tile at the corner `start`, shortened so that it ends within `sizes`.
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

/// The tile at `coordinate` of the grid, as the list (unclipped layout, clipped layout, how far the pointer moves,
/// whether the tile is whole). The unclipped layout may be used only if the tile is whole.
pub(crate) const fn tile_at(operand: Term, shape: Term, coordinate: Term, cx: &mut Context) -> Term {
    let counts = extents(tile_grid(operand, shape, cx).modes(cx), cx);
    check_coordinate(coordinate, counts, IN_BOUNDS, cx);
    tile_in_grid(operand, shape, natural_coordinate(coordinate, counts, cx), cx)
}

/// `tile_at` for iterators, which have already made the `tile_grid`. `place` must be a natural coordinate within that
/// grid: the grid's checks are not repeated.
pub(crate) const fn tile_in_grid(operand: Term, shape: Term, place: Term, cx: &mut Context) -> Term {
    let modes = operand.modes(cx);
    let (sizes, start) = (sizes_under(shape, modes, cx), corner(place, shape, cx));
    let offset = offset_of(if shape.is_tuple() { items(modes, cx) } else { modes }, start, cx);
    let (whole, shift) = apply_offset(operand, composition(operand, shape, cx).modes(cx), offset, cx);
    let (clipped, _) =
        apply_offset(operand, composition(operand, clip(shape, start, sizes, cx), cx).modes(cx), offset, cx);
    cons(whole, triple(clipped, shift, is_whole(shape, start, sizes, cx), cx), cx)
}
