//! Relations and divisions between shapes.

use super::*;

/// Whether two trees nest in the same way.
pub(crate) const fn is_congruent(a: Term, b: Term, cx: &mut Context) -> bool {
    is_weakly_congruent(a, b, cx) && is_weakly_congruent(b, a, cx)
}

/// Whether `b` nests as `a` does, except that `b` may have a subtree where `a` has a leaf.
const fn is_weakly_congruent(a: Term, b: Term, cx: &mut Context) -> bool {
    if !a.is_tuple() {
        return true;
    }
    let (all, rest) = fold!(cx, a, (b.is_tuple(), b), |(all, rest), item| {
        (all && !rest.is_nil() && is_weakly_congruent(item, rest.head(cx), cx), rest.tail(cx))
    });
    all && rest.is_nil()
}

pub(crate) const fn congruent(a: Term, b: Term, cx: &mut Context) -> Term {
    if is_congruent(tree_of(a, cx), tree_of(b, cx), cx) { ONE } else { ZERO }
}

pub(crate) const fn weakly_congruent(a: Term, b: Term, cx: &mut Context) -> Term {
    if is_weakly_congruent(tree_of(a, cx), tree_of(b, cx), cx) { ONE } else { ZERO }
}

/// The condition that `b` refines `a`: each leaf of `a` has the size of the matching subtree of `b`.
pub(crate) const fn compatible(a: Term, b: Term, cx: &mut Context) -> Term {
    let (coarse, fine) = (tree_of(a, cx), tree_of(b, cx));
    if is_weakly_congruent(coarse, fine, cx) { sizes_agree(coarse, fine, cx) } else { ZERO }
}

const fn sizes_agree(coarse: Term, fine: Term, cx: &mut Context) -> Term {
    if !coarse.is_tuple() {
        return product(coarse, cx).equals(product(fine, cx), cx);
    }
    fold!(cx, zip!(cx, coarse, fine, |a, b| sizes_agree(a, b, cx)), ONE, |all, agrees| all.mul(agrees, cx))
}

pub(crate) const fn shape_div(shape: Term, divisor: Term, cx: &mut Context) -> Term {
    divide_shape(shape, divisor, EVENLY, cx)
}

/// Divides a shape, rounding up. If `divisor` is a layout, the result is the shape of its complement in `shape`.
pub(crate) const fn ceil_div(shape: Term, divisor: Term, cx: &mut Context) -> Term {
    if divisor.is_layout() {
        return extents(complement_modes(unswizzled(divisor, cx), shape, ZERO, cx), cx);
    }
    divide_shape(shape, divisor, ROUNDING_UP, cx)
}

// Values of `evenly` in `divide_shape`.
pub(crate) const EVENLY: bool = true;
pub(crate) const ROUNDING_UP: bool = false;

/// Divides `shape` mode by mode if `divisor` is a tuple. An integer is divided out of the modes from the left: `(4,6)`
/// by 8 is `(1,3)`.
///
/// With `evenly`, refuses each pair of extents of which neither divides the other. Otherwise rounds up.
pub(crate) const fn divide_shape(shape: Term, divisor: Term, evenly: bool, cx: &mut Context) -> Term {
    if divisor.is_keep() {
        return shape;
    }
    if !shape.is_tuple() {
        let by = product(divisor, cx);
        if evenly {
            let divisible = by.divides(shape, cx).or(shape.max(ONE, cx).divides(by, cx), cx);
            require(divisible, &fault::NEITHER_DIVIDES, &[by, shape], cx);
        }
        return shape.ceil_div(by, cx);
    }
    if divisor.is_tuple() {
        if evenly {
            check_same_rank(divisor, shape, cx);
        }
        check_rank_fits(divisor, shape, cx);
        return zip!(cx, shape, divisor, |item, by| divide_shape(item, by, evenly, cx));
    }
    let (front, last) = split_last(shape, cx);
    let (quotients, remaining) = fold!(cx, front, (NIL, divisor), |(quotients, remaining), item| {
        (cons(divide_shape(item, remaining, evenly, cx), quotients, cx), divide_shape(remaining, item, evenly, cx))
    });
    if shape.is_nil() { NIL } else { reverse(cons(divide_shape(last, remaining, evenly, cx), quotients, cx), cx) }
}
