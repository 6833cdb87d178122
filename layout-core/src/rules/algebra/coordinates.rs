//! Coordinates, indices and slices.

use super::*;

/// Splits an index into one index for each item of `tree`, first item fastest: 7 in `(2,3)` is `(1,3)`. As that shows,
/// the last index does not wrap round.
const fn split_index(index: Term, tree: Term, cx: &mut Context) -> Term {
    let (all_but_last, _) = split_last(tree, cx);
    let (indices, last) = fold!(cx, all_but_last, (NIL, index), |(indices, remaining), item| {
        let count = product(item, cx);
        (cons(remaining.rem(count, cx), indices, cx), remaining.div(count, cx))
    });
    reverse(cons(last, indices, cx), cx)
}

/// `coordinate` with one item for each item of the tuple `tree`. A single index is split.
pub(crate) const fn coordinate_by_mode(coordinate: Term, tree: Term, cx: &mut Context) -> Term {
    if !coordinate.is_tuple() {
        return split_index(coordinate, tree, cx);
    }
    check_same_rank(coordinate, tree, cx);
    coordinate
}

/// The offset of a coordinate, with `_` counting as 0.
pub(crate) const fn offset_of(modes: Term, coordinate: Term, cx: &mut Context) -> Term {
    if coordinate.is_keep() {
        return ZERO;
    }
    if !modes.is_tuple() {
        ensure(!coordinate.is_tuple(), &fault::TUPLE_MEETS_LEAF, &[coordinate, modes], cx);
        return scale(modes.stride(cx), coordinate, cx);
    }
    let offsets = zip!(cx, modes, coordinate_by_mode(coordinate, modes, cx), |item, part| offset_of(item, part, cx));
    fold!(cx, offsets, ZERO, |sum, offset| plus(sum, offset, cx))
}

/// Whether `coordinate` has a `_`, and so asks for a slice.
const fn keeps_any(coordinate: Term, cx: &mut Context) -> bool {
    fold!(cx, leaves(coordinate, cx), false, |any, leaf| any || leaf.is_keep())
}

/// CuTe's `f(coordinate)`, for a swizzle, a tensor or a layout. A coordinate with a `_` gives a slice.
pub(crate) const fn apply(function: Term, coordinate: Term, cx: &mut Context) -> Term {
    if function.is_swizzle() {
        return swizzle_offset(function, coordinate, cx);
    }
    if function.is_tensor() {
        let (origin, operand) = function.parts(cx);
        let modes = operand.modes(cx);
        return if keeps_any(coordinate, cx) {
            part_at(function, kept_modes(coordinate, modes, cx), offset_of(modes, coordinate, cx), cx)
        } else {
            plus(origin, apply(operand, coordinate, cx), cx)
        };
    }
    if keeps_any(coordinate, cx) {
        return slice(coordinate, function, cx);
    }
    let offset = offset_of(function.modes(cx), coordinate, cx);
    if function.swizzling(cx).is_nil() {
        return offset;
    }
    let (swizzle, start) = unpair(function.swizzling(cx), cx);
    swizzle_offset(swizzle, start.add(offset, cx), cx)
}

/// The checks of the typed method `at`, which computes the offset itself: the coordinate must nest as the layout does,
/// and the strides must be integers.
pub(crate) const fn at(operand: Term, coordinate: Term, cx: &mut Context) -> Term {
    check_integer_strides(operand.modes(cx), cx);
    check_coordinate(coordinate, operand.modes(cx), ANY_VALUES, cx);
    NIL
}

/// The checks of `at`, and also that the coordinate is in bounds. Views use it for indexing.
pub(crate) const fn at_within(operand: Term, coordinate: Term, cx: &mut Context) -> Term {
    check_integer_strides(operand.modes(cx), cx);
    check_coordinate(coordinate, operand.modes(cx), IN_BOUNDS, cx);
    NIL
}

// Values of `bounded` in `check_coordinate`.
pub(crate) const IN_BOUNDS: bool = true;
pub(crate) const ANY_VALUES: bool = false;

/// Checks that `coordinate` nests as `tree` does, and with `bounded` that its integers are in bounds.
pub(crate) const fn check_coordinate(coordinate: Term, tree: Term, bounded: bool, cx: &mut Context) {
    if coordinate.is_tuple() {
        check_same_rank(coordinate, tree, cx);
        let mut rest = tree;
        each!(cx, coordinate, |part| {
            check_coordinate(part, rest.head(cx), bounded, cx);
            rest = rest.tail(cx);
        });
    } else if bounded && !coordinate.is_keep() {
        check_below(coordinate, product(tree, cx), cx);
    }
}

/// Refuses basis strides, such as `1@0`.
pub(crate) const fn check_integer_strides(modes: Term, cx: &mut Context) {
    if modes.is_tuple() {
        each!(cx, modes, |item| check_integer_strides(item, cx));
    } else {
        ensure(modes.stride(cx).is_integer(), &fault::NOT_AN_INTEGER, &[modes.stride(cx)], cx);
    }
}

pub(crate) const fn crd2idx(coordinate: Term, shape: Term, stride: Term, cx: &mut Context) -> Term {
    if stride.is_nil() {
        return index_of(coordinate, shape, cx);
    }
    offset_of(with_stride(shape, stride, cx).modes(cx), coordinate, cx)
}

/// The column-major index of `coordinate` in `shape`.
pub(crate) const fn index_of(coordinate: Term, shape: Term, cx: &mut Context) -> Term {
    if !coordinate.is_tuple() {
        return coordinate;
    }
    check_same_rank(coordinate, shape, cx);
    let digits = zip!(cx, coordinate, shape, |part, item| pair(index_of(part, item, cx), product(item, cx), cx));
    fold_back!(cx, digits, ZERO, |higher, digit| {
        let (index, count) = unpair(digit, cx);
        index.add(count.mul(higher, cx), cx)
    })
}

pub(crate) const fn idx2crd(index: Term, shape: Term, stride: Term, cx: &mut Context) -> Term {
    if stride.is_nil() {
        return natural_coordinate(index, shape, cx);
    }
    coordinate_at(index, with_stride(shape, stride, cx).modes(cx), cx)
}

/// CuTe's natural coordinate: one integer for each leaf of `shape`.
pub(crate) const fn natural_coordinate(index: Term, shape: Term, cx: &mut Context) -> Term {
    if !shape.is_tuple() {
        ensure(!index.is_tuple(), &fault::TUPLE_MEETS_LEAF, &[index, shape], cx);
        return index;
    }
    zip!(cx, shape, coordinate_by_mode(index, shape, cx), |item, part| natural_coordinate(part, item, cx))
}

/// The coordinate that `modes` maps to `offset`. A tuple of offsets is inverted mode by mode. Refuses a coordinate that
/// does not map back to the offset.
const fn coordinate_at(offset: Term, modes: Term, cx: &mut Context) -> Term {
    if offset.is_tuple() {
        check_same_rank(offset, modes, cx);
        return zip!(cx, offset, modes, |part, item| coordinate_at(part, item, cx));
    }
    let coordinate = digits_of(offset, modes, cx);
    let back = offset_of(modes, coordinate, cx);
    require(back.equals(offset, cx), &fault::NO_COORDINATE, &[offset, coordinate, back], cx);
    coordinate
}

/// The position along each leaf at which `modes` gives `offset`. The caller must test that the result maps back.
///
/// If there is such a position, it is found for a compact layout, and for a static layout whose modes neither overlap
/// nor interleave.
pub(crate) const fn digits_of(offset: Term, modes: Term, cx: &mut Context) -> Term {
    read_digits(offset, modes, uneven_strides(modes, cx), cx)
}

/// CuTe's `offset / stride % extent` for each leaf, after the steps along larger `uneven` strides are taken out.
const fn read_digits(offset: Term, modes: Term, uneven: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        return map!(cx, modes, |item| read_digits(offset, item, uneven, cx));
    }
    let (extent, stride) = modes.parts(cx);
    if extent.is(ONE) || stride.is(ZERO) {
        return ZERO;
    }
    let rest = fold!(cx, uneven, offset, |rest, other| if stride.is_below(other) { rest.rem(other, cx) } else { rest });
    rest.div(stride, cx).rem(extent, cx)
}

/// The strides, largest first, that are not a multiple of `extent * stride` of the leaf with the next smaller stride.
///
/// A step along one disturbs the digits below it: in `(2,2):(1,3)`, the offset 3 is `(0,1)`, but `3 / 1 % 2` is 1. The
/// list is empty if run-time integers prevent sorting, or if the modes overlap or interleave.
const fn uneven_strides(modes: Term, cx: &mut Context) -> Term {
    let stepping = fold!(cx, leaves(modes, cx), NIL, |stepping, leaf| {
        if leaf.extent(cx).is(ONE) || leaf.stride(cx).is(ZERO) { stepping } else { cons(leaf, stepping, cx) }
    });
    if !fold!(cx, stepping, true, |all, leaf| all && leaf.extent(cx).is_known() && leaf.stride(cx).is_known()) {
        return NIL;
    }
    let sorted = sort_by_stride(stepping, cx);
    let (uneven, _) = fold!(cx, sorted, (NIL, mode(ONE, ONE, cx)), |(uneven, smaller), leaf| {
        let (extent, unit) = smaller.parts(cx);
        let stride = leaf.stride(cx);
        let is_even = stride.rem(unit, cx).is(ZERO) && stride.div(unit, cx).rem(extent, cx).is(ZERO);
        (if is_even { uneven } else { cons(stride, uneven, cx) }, leaf)
    });
    if uneven.is_nil() || steps_past_smaller(sorted, cx) { uneven } else { NIL }
}

/// Whether each of the static, `sorted` leaves steps past the furthest offset that the leaves before it reach together.
const fn steps_past_smaller(sorted: Term, cx: &mut Context) -> bool {
    let (all, _) = fold!(cx, sorted, (true, ZERO), |(all, furthest), leaf| {
        let (extent, stride) = leaf.parts(cx);
        (all && furthest.is_below(stride), furthest.add(extent.sub(ONE, cx).mul(stride, cx), cx))
    });
    all
}

// Values of `kept` in `pick_modes`.
pub(crate) const UNDER_KEEPS: bool = true;
pub(crate) const UNDER_INTEGERS: bool = false;

/// Prepends to the list `rest` the modes at which `coordinate` has a `_` (with `kept`), or an integer (without).
pub(crate) const fn pick_modes(coordinate: Term, modes: Term, kept: bool, rest: Term, cx: &mut Context) -> Term {
    if coordinate.is_tuple() {
        check_same_rank(coordinate, modes, cx);
        return fold_back!(cx, zip!(cx, coordinate, modes, |part, item| pair(part, item, cx)), rest, |after, both| {
            let (part, item) = unpair(both, cx);
            pick_modes(part, item, kept, after, cx)
        });
    }
    let wanted = if kept { coordinate.is_keep() } else { !coordinate.is_keep() };
    if wanted { cons(modes, rest, cx) } else { rest }
}

/// The modes of a slice: those at which `coordinate` has a `_`.
pub(crate) const fn kept_modes(coordinate: Term, modes: Term, cx: &mut Context) -> Term {
    if coordinate.is_keep() { modes } else { pick_modes(coordinate, modes, UNDER_KEEPS, NIL, cx) }
}

pub(crate) const fn slice(coordinate: Term, operand: Term, cx: &mut Context) -> Term {
    if operand.swizzling(cx).is_nil() {
        return plain(kept_modes(coordinate, operand.modes(cx), cx), cx);
    }
    // A swizzle is not linear, so the offset cannot be dropped as it is above. It stays inside the swizzle.
    let modes = operand.modes(cx);
    let (sliced, _) = apply_offset(operand, kept_modes(coordinate, modes, cx), offset_of(modes, coordinate, cx), cx);
    sliced
}

pub(crate) const fn slice_and_offset(coordinate: Term, operand: Term, cx: &mut Context) -> Term {
    let (modes, swizzling) = operand.parts(cx);
    let (kept, offset) = (kept_modes(coordinate, modes, cx), offset_of(modes, coordinate, cx));
    if swizzling.is_nil() {
        pair(plain(kept, cx), offset, cx)
    } else if fold!(cx, leaves(coordinate, cx), true, |all, leaf| all && leaf.is_keep()) {
        pair(with_modes(operand, kept, cx), ZERO, cx)
    } else {
        slice_swizzled(swizzling, offset, kept, cx)
    }
}

/// The opposite of `slice`: keeps the modes at which `coordinate` has an integer.
pub(crate) const fn dice(coordinate: Term, operand: Term, cx: &mut Context) -> Term {
    if coordinate.is_integer() {
        operand
    } else {
        with_modes(operand, pick_modes(coordinate, operand.modes(cx), UNDER_INTEGERS, NIL, cx), cx)
    }
}
