//! Coordinates, indices and slices.

use super::*;

/// Splits an index into one index per item of `tree`, first item fastest. The last one is not wrapped.
const fn split_index(index: Term, tree: Term, cx: &mut Context) -> Term {
    let (indices, last) = fold!(cx, split_last(tree, cx).0, (NIL, index), |(indices, left), item| {
        let count = product(item, cx);
        (cons(left.rem(count, cx), indices, cx), left.div(count, cx))
    });
    reverse(cons(last, indices, cx), cx)
}

/// A coordinate with one item for each item of `tree`, a tuple.
pub(crate) const fn spread_over(coordinate: Term, tree: Term, cx: &mut Context) -> Term {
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
    let offsets = zip!(cx, modes, spread_over(coordinate, modes, cx), |item, part| offset_of(item, part, cx));
    fold!(cx, offsets, ZERO, |sum, offset| plus(sum, offset, cx))
}

const fn keeps_any(coordinate: Term, cx: &mut Context) -> bool {
    fold!(cx, leaves(coordinate, cx), false, |any, leaf| any || leaf.is_keep())
}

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

/// Checks that `at` can take this coordinate: it has the layout's structure, and offsets are integers.
pub(crate) const fn at(operand: Term, coordinate: Term, cx: &mut Context) -> Term {
    check_integer_strides(operand.modes(cx), cx);
    check_coordinate(coordinate, operand.modes(cx), ANY_VALUES, cx);
    NIL
}

/// `at` for a coordinate that must also be in bounds.
pub(crate) const fn at_within(operand: Term, coordinate: Term, cx: &mut Context) -> Term {
    check_integer_strides(operand.modes(cx), cx);
    check_coordinate(coordinate, operand.modes(cx), IN_BOUNDS, cx);
    NIL
}

// For `check_coordinate`.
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
        return natural(index, shape, cx);
    }
    coordinate_at(index, with_stride(shape, stride, cx).modes(cx), cx)
}

/// The coordinate with one integer for each leaf of `shape`.
pub(crate) const fn natural(index: Term, shape: Term, cx: &mut Context) -> Term {
    if !shape.is_tuple() {
        ensure(!index.is_tuple(), &fault::TUPLE_MEETS_LEAF, &[index, shape], cx);
        return index;
    }
    zip!(cx, shape, spread_over(index, shape, cx), |item, part| natural(part, item, cx))
}

/// The coordinate that `modes` maps to `offset`, or one such for each item of a tuple of offsets.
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

pub(crate) const fn digits_of(offset: Term, modes: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        return map!(cx, modes, |item| digits_of(offset, item, cx));
    }
    let (extent, stride) = modes.parts(cx);
    if extent.is(ONE) || stride.is(ZERO) { ZERO } else { offset.div(stride, cx).rem(extent, cx) }
}

// For `pick`.
pub(crate) const UNDER_KEEPS: bool = true;
pub(crate) const UNDER_INTEGERS: bool = false;

/// The modes under a `_` (with `kept`) or under an integer (without), in front of `rest`.
pub(crate) const fn pick(coordinate: Term, modes: Term, kept: bool, rest: Term, cx: &mut Context) -> Term {
    if coordinate.is_tuple() {
        check_same_rank(coordinate, modes, cx);
        return fold_back!(cx, zip!(cx, coordinate, modes, |part, item| pair(part, item, cx)), rest, |after, both| {
            let (part, item) = unpair(both, cx);
            pick(part, item, kept, after, cx)
        });
    }
    let wanted = if kept { coordinate.is_keep() } else { !coordinate.is_keep() };
    if wanted { cons(modes, rest, cx) } else { rest }
}

pub(crate) const fn kept_modes(coordinate: Term, modes: Term, cx: &mut Context) -> Term {
    if coordinate.is_keep() { modes } else { pick(coordinate, modes, UNDER_KEEPS, NIL, cx) }
}

pub(crate) const fn slice(coordinate: Term, operand: Term, cx: &mut Context) -> Term {
    if operand.swizzling(cx).is_nil() {
        return plain(kept_modes(coordinate, operand.modes(cx), cx), cx);
    }
    // Without its offset, a slice of a swizzled layout would be another function, not just a shifted one.
    let modes = operand.modes(cx);
    moved(operand, kept_modes(coordinate, modes, cx), offset_of(modes, coordinate, cx), cx).0
}

pub(crate) const fn slice_and_offset(coordinate: Term, operand: Term, cx: &mut Context) -> Term {
    let (modes, swizzling) = operand.parts(cx);
    let (kept, offset) = (kept_modes(coordinate, modes, cx), offset_of(modes, coordinate, cx));
    if swizzling.is_nil() {
        pair(plain(kept, cx), offset, cx)
    } else if fold!(cx, leaves(coordinate, cx), true, |all, leaf| all && leaf.is_keep()) {
        pair(like(operand, kept, cx), ZERO, cx)
    } else {
        slice_swizzled(swizzling, offset, kept, cx)
    }
}

pub(crate) const fn dice(coordinate: Term, operand: Term, cx: &mut Context) -> Term {
    if coordinate.is_integer() {
        operand
    } else {
        like(operand, pick(coordinate, operand.modes(cx), UNDER_INTEGERS, NIL, cx), cx)
    }
}
