//! Size, rank, depth and cosize, and arithmetic on strides, which may be basis strides such as `2@1`.

use super::*;

/// The modes of a layout. A shape is returned as it is.
pub(crate) const fn tree_of(operand: Term, cx: &Context) -> Term {
    if operand.is_layout() { operand.modes(cx) } else { operand }
}

/// The product of a tree's extents.
pub(crate) const fn product(tree: Term, cx: &mut Context) -> Term {
    if tree.is_mode() {
        tree.extent(cx)
    } else if tree.is_tuple() {
        fold!(cx, tree, ONE, |total, item| total.mul(product(item, cx), cx))
    } else {
        tree
    }
}

/// The shape of a tree of modes.
pub(crate) const fn extents(tree: Term, cx: &mut Context) -> Term {
    if tree.is_tuple() { map!(cx, tree, |item| extents(item, cx)) } else { product(tree, cx) }
}

pub(crate) const fn strides(modes: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() { map!(cx, modes, |item| strides(item, cx)) } else { modes.stride(cx) }
}

pub(crate) const fn shape(operand: Term, cx: &mut Context) -> Term {
    extents(tree_of(operand, cx), cx)
}

pub(crate) const fn stride(operand: Term, cx: &mut Context) -> Term {
    strides(unswizzled(operand, cx), cx)
}

pub(crate) const fn size(operand: Term, cx: &mut Context) -> Term {
    product(tree_of(operand, cx), cx)
}

/// The size of each top-level mode.
pub(crate) const fn product_each(operand: Term, cx: &mut Context) -> Term {
    map!(cx, items(tree_of(operand, cx), cx), |item| product(item, cx))
}

pub(crate) const fn rank(operand: Term, cx: &mut Context) -> Term {
    length(items(tree_of(operand, cx), cx), cx)
}

pub(crate) const fn depth(operand: Term, cx: &mut Context) -> Term {
    let tree = tree_of(operand, cx);
    if !tree.is_tuple() {
        return ZERO;
    }
    fold!(cx, tree, ZERO, |deepest, item| deepest.max(depth(item, cx), cx)).add(ONE, cx)
}

/// Whether a term has no run-time integer.
pub(crate) const fn is_static(term: Term, cx: &Context) -> bool {
    match term.kind {
        Kind::RunTime => false,
        kind if kind as i64 >= Kind::List as i64 => {
            let (first, second) = term.parts(cx);
            is_static(first, cx) && is_static(second, cx)
        }
        _ => true,
    }
}

pub(crate) const fn cosize(operand: Term, cx: &mut Context) -> Term {
    let result = extent_reached(operand.modes(cx), cx);
    verify::cosize(operand, result, cx);
    result
}

/// The bytes that the cosize takes in elements of `bits` bits, rounded up.
pub(crate) const fn size_in_bytes(operand: Term, bits: Term, cx: &mut Context) -> Term {
    ensure(ZERO.is_below(bits), &fault::BAD_FACTOR, &[bits], cx);
    check_integer_strides(operand.modes(cx), cx);
    let byte = TWO.mul(TWO, cx).mul(TWO, cx);
    cosize(operand, cx).mul(bits, cx).ceil_div(byte, cx)
}

/// The cosize of a tree of modes: one more than the furthest offset, with strides taken as positive. It is 0 if an
/// extent is a static 0. For basis strides it is the product of the cosizes along the axes.
pub(crate) const fn extent_reached(modes: Term, cx: &mut Context) -> Term {
    let flat = leaves(modes, cx);
    if fold!(cx, flat, false, |empty, leaf| empty || leaf.extent(cx).is(ZERO)) {
        return ZERO;
    }
    let furthest = fold!(cx, flat, ZERO, |sum, leaf| {
        let (extent, stride) = leaf.parts(cx);
        plus(sum, scale(magnitude(stride, cx), extent.max(ONE, cx).sub(ONE, cx), cx), cx)
    });
    fold!(cx, leaves(as_coordinate(furthest, cx), cx), ONE, |total, last| total.mul(last.add(ONE, cx), cx))
}

/// `stride` times `factor`: `2@1` times 3 is `6@1`.
pub(crate) const fn scale(stride: Term, factor: Term, cx: &mut Context) -> Term {
    if !stride.is_basis() {
        return stride.mul(factor, cx);
    }
    basis(scale(stride.step(cx), factor, cx), stride.axis(cx), cx)
}

/// The absolute value of a stride: `-2@1` gives `2@1`.
pub(crate) const fn magnitude(stride: Term, cx: &mut Context) -> Term {
    if !stride.is_basis() {
        return stride.abs(cx);
    }
    basis(magnitude(stride.step(cx), cx), stride.axis(cx), cx)
}

/// Whether two strides are known to be equal.
pub(crate) const fn same_stride(a: Term, b: Term, cx: &Context) -> bool {
    if !a.is_basis() {
        return a.is(b);
    }
    b.is_basis() && a.axis(cx).is(b.axis(cx)) && same_stride(a.step(cx), b.step(cx), cx)
}

/// Writes a basis as a coordinate: `2@1` becomes `(0,2)`.
const fn as_coordinate(stride: Term, cx: &mut Context) -> Term {
    if !stride.is_basis() {
        return stride;
    }
    concat(copies(stride.axis(cx), ZERO, cx), single(as_coordinate(stride.step(cx), cx), cx), cx)
}

/// Adds two offsets, or two coordinates. A basis stride counts as a coordinate, and missing parts are 0: `(5)` plus
/// `2@1` is `(5,2)`.
pub(crate) const fn plus(a: Term, b: Term, cx: &mut Context) -> Term {
    if b.is(ZERO) || b.is_keep() {
        return a;
    }
    if a.is(ZERO) {
        return b;
    }
    if a.is_integer() || b.is_integer() {
        return a.add(b, cx);
    }
    let (left, right) = (as_coordinate(a, cx), as_coordinate(b, cx));
    concat(zip!(cx, left, right, |x, y| plus(x, y, cx)), beyond(right, left, cx), cx)
}
