//! The complement: increasing offsets at which copies of a layout do not overlap.

use super::*;

/// The complement of `operand` in the shape `cotarget`, which defaults to the operand's cosize. For example, the
/// complement of `4:2` in 24 is `(2,3):(1,8)`.
pub(crate) const fn complement(operand: Term, cotarget: Term, cx: &mut Context) -> Term {
    let modes = operand.modes(cx);
    check_swizzle_permutes(operand, cx);
    let target = if cotarget.is_nil() { extent_reached(modes, cx) } else { cotarget };
    // A leaf whose run-time extent is 1 cannot be dropped, and can make a layout look padded when it is not. Gaps in
    // the complement would then be wrong, so with such a leaf the whole target must be covered.
    let shortest =
        fold!(cx, coalesced_leaves(modes, FINITE, cx), TWO, |shortest, leaf| shortest.min(leaf.extent(cx), cx));
    let must_cover = shortest.equals(ONE, cx).mul(product(target, cx), cx);
    plain(complement_modes(modes, target, must_cover, cx), cx)
}

/// The complement of `modes` in the shape `cotarget`.
///
/// The leaves are taken in order of stride. Below each leaf, a *filler* mode repeats the span of the smaller leaves up
/// to that leaf's stride. A last mode repeats the whole span until the cotarget is reached.
///
/// In a padded layout, some stride is not a multiple of the span below it, so its filler leaves a gap. A gap that
/// starts below the offset `must_cover` is refused. With 0, any gap is allowed.
pub(crate) const fn complement_modes(modes: Term, cotarget: Term, must_cover: Term, cx: &mut Context) -> Term {
    let stepping = coalesced_leaves(shrink_zero_strides(modes, cx), FINITE, cx);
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
    let (outermost, _) = compact(repeats, span, cx);
    coalesced(reverse(cons(outermost, fillers, cx), cx), cx)
}

/// Checks that the filler `count:span` ends exactly at the next `stride`, or leaves no gap below `must_cover`.
const fn check_covers(count: Term, span: Term, stride: Term, must_cover: Term, cx: &mut Context) {
    if !must_cover.is(ZERO) && !span.is(ONE) {
        let filled = count.mul(span, cx);
        let covered = filled.equals(stride, cx).or(must_cover.at_most(filled, cx), cx);
        require(covered, &fault::LOSES_ELEMENTS, &[stride, span, filled], cx);
    }
}

/// Checks that `repeats` copies of `span` reach the size of `cotarget`. They may not if the cotarget is a tuple,
/// because the division rounds in each of its modes.
const fn check_reaches(repeats: Term, span: Term, cotarget: Term, cx: &mut Context) {
    if cotarget.is_tuple() {
        let reached = product(repeats, cx).mul(span, cx);
        require(product(cotarget, cx).at_most(reached, cx), &fault::UNEVEN_TARGET, &[span, cotarget], cx);
    }
}

/// Flattens a shape, and multiplies neighbouring extents together if both are static or both are run-time integers.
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
