//! The complement: increasing offsets at which copies of a layout do not overlap.

use super::*;

pub(crate) const fn complement(operand: Term, cotarget: Term, cx: &mut Context) -> Term {
    let modes = operand.modes(cx);
    check_swizzle_permutes(operand, cx);
    let target = if cotarget.is_nil() { extent_reached(modes, cx) } else { cotarget };
    // A run-time extent of 1 can make a layout look padded when it is not. Gaps would then be a wrong answer.
    let shortest = fold!(cx, merge(modes, FINITE, cx), TWO, |shortest, leaf| shortest.min(leaf.extent(cx), cx));
    plain(complement_modes(modes, target, shortest.equals(ONE, cx).mul(product(target, cx), cx), cx), cx)
}

/// The complement of `modes` in the shape `cotarget`. A padded layout leaves gaps, which are refused below
/// `must_cover`.
pub(crate) const fn complement_modes(modes: Term, cotarget: Term, must_cover: Term, cx: &mut Context) -> Term {
    let stepping = merge(shrink_zero_strides(modes, cx), FINITE, cx);
    if stepping.is_nil() {
        return column_major(join_extents(cotarget, cx), cx);
    }
    let (fillers, span) = fold!(cx, sort_by_stride(stepping, cx), (NIL, ONE), |(fillers, span), leaf| {
        let (extent, stride) = leaf.parts(cx);
        let count = stride.div(span, cx);
        let sortable = stride.is_known() || stepping.tail(cx).is_nil();
        ensure(sortable, &fault::RUN_TIME_STRIDE, &[leaf], cx);
        require(ZERO.at_most(stride, cx), &fault::NEGATIVE_STRIDE, &[stride], cx);
        require(ONE.at_most(count, cx), &fault::OVERLAP, &[stride, span], cx);
        check_covers(count, span, stride, must_cover, cx);
        (cons(mode(count, span, cx), fillers, cx), stride.mul(extent, cx))
    });
    let repeats = join_extents(divide_shape(cotarget, span, ROUNDING_UP, cx), cx);
    check_reaches(repeats, span, cotarget, cx);
    coalesced(reverse(cons(compact(repeats, span, cx).0, fillers, cx), cx), cx)
}

const fn check_covers(count: Term, span: Term, stride: Term, must_cover: Term, cx: &mut Context) {
    if !must_cover.is(ZERO) && !span.is(ONE) {
        let filled = count.mul(span, cx);
        let covered = filled.equals(stride, cx).or(must_cover.at_most(filled, cx), cx);
        require(covered, &fault::LOSES_ELEMENTS, &[stride, span, filled], cx);
    }
}

/// Dividing a tuple rounds in each mode, which can leave the copies short of its end.
const fn check_reaches(repeats: Term, span: Term, cotarget: Term, cx: &mut Context) {
    if cotarget.is_tuple() {
        let reached = product(repeats, cx).mul(span, cx);
        require(product(cotarget, cx).at_most(reached, cx), &fault::UNEVEN_TARGET, &[span, cotarget], cx);
    }
}

/// Multiplies together neighbouring extents that are both known or both not.
const fn join_extents(shape: Term, cx: &mut Context) -> Term {
    if !shape.is_tuple() {
        return shape;
    }
    let joined = fold_back!(cx, leaves(shape, cx), NIL, |joined, extent| {
        let (next, rest) = joined.parts(cx);
        let alike = if extent.is_known() { next.is_known() } else { next.is_integer() && !next.is_known() };
        if alike { cons(extent.mul(next, cx), rest, cx) } else { cons(extent, joined, cx) }
    });
    if joined.is_nil() { ONE } else { unwrap(joined, cx) }
}
