//! Inverses, and the run of offsets that two layouts share.

use super::*;

/// An entry for each merged mode with a known stride, in order of stride. An entry's parts are the mode's inverse, which
/// is `extent:(step of the index)`, and the mode's stride. It is stored as a mode, so that `sort_by_stride` takes it.
const fn by_stride(modes: Term, cx: &mut Context) -> Term {
    check_integer_strides(modes, cx);
    let (found, _) = fold!(cx, items(coalesced(modes, cx), cx), (NIL, ONE), |(found, step), leaf| {
        let (extent, stride) = leaf.parts(cx);
        let known = if stride.is_known() { cons(mode(mode(extent, step, cx), stride, cx), found, cx) } else { found };
        (known, step.mul(extent, cx))
    });
    sort_by_stride(reverse(found, cx), cx)
}

const fn right_inverse_modes(modes: Term, cx: &mut Context) -> Term {
    let (chain, _) = fold!(cx, by_stride(modes, cx), (NIL, ONE), |(chain, reached), entry| {
        let (inverse, stride) = entry.parts(cx);
        if stride.is(reached) {
            (cons(inverse, chain, cx), reached.mul(inverse.extent(cx), cx))
        } else {
            (chain, reached)
        }
    });
    require(ONE.at_most(product(modes, cx), cx), &fault::EMPTY, &[], cx);
    coalesced(reverse(chain, cx), cx)
}

pub(crate) const fn right_inverse(operand: Term, cx: &mut Context) -> Term {
    let modes = right_inverse_modes(operand.modes(cx), cx);
    if operand.swizzling(cx).is_nil() {
        return plain(modes, cx);
    }
    let result = swizzle_moved_through(modes, operand, modes, cx);
    verify::right_inverse(operand, result, cx);
    result
}

pub(crate) const fn left_inverse(operand: Term, cx: &mut Context) -> Term {
    let sorted = by_stride(operand.modes(cx), cx);
    // An offset is read as digits, one for each stride. The first digit, below the least stride, counts for nothing.
    let (digits, step, _) = fold!(cx, sorted, (NIL, ZERO, ONE), |(digits, step, below), entry| {
        let (inverse, stride) = entry.parts(cx);
        if stride.is(ZERO) {
            (digits, step, below)
        } else {
            ensure(!stride.is_below(ZERO), &fault::NEGATIVE_STRIDE, &[stride], cx);
            require(below.divides(stride, cx), &fault::STRIDES_DO_NOT_DIVIDE, &[stride, below], cx);
            (cons(mode(stride.div(below, cx), step, cx), digits, cx), inverse.stride(cx), stride)
        }
    });
    let (_, furthest) = split_last(sorted, cx);
    let (furthest_inverse, _) = furthest.parts(cx);
    let top = mode(furthest_inverse.extent(cx), step, cx);
    check_known_strides(operand.modes(cx), cx);
    let modes = coalesced(reverse(cons(top, digits, cx), cx), cx);
    let result = if operand.swizzling(cx).is_nil() {
        plain(modes, cx)
    } else {
        swizzle_moved_through(modes, operand, modes, cx)
    };
    check_left_inverse(operand, sorted, result, cx);
    result
}

const fn check_known_strides(modes: Term, cx: &mut Context) {
    each!(cx, merge(modes, FINITE, cx), |leaf| ensure(
        leaf.stride(cx).is_known(),
        &fault::RUN_TIME_STRIDE,
        &[leaf],
        cx
    ));
}

/// The law holds if no mode reaches the next stride. Otherwise it may or may not.
const fn check_left_inverse(operand: Term, sorted: Term, result: Term, cx: &mut Context) {
    let (apart, _) = fold!(cx, sorted, (truth(operand.swizzling(cx).is_nil()), ZERO), |(apart, reached), entry| {
        let (inverse, stride) = entry.parts(cx);
        (apart.and(reached.at_most(stride, cx), cx), stride.mul(inverse.extent(cx), cx))
    });
    if cx.doubts(apart) {
        verify::left_inverse(operand, result, cx);
    }
}

/// The number of offsets from 0 up that `a` and `b` give at the same indices, and the right inverse of `b`.
const fn common_run(a: Term, b: Term, cx: &mut Context) -> (Term, Term) {
    let inverse = right_inverse_modes(b.modes(cx), cx);
    let (extent, stride) = merge(compose_unchecked(a.modes(cx), inverse, cx), FINITE, cx).head(cx).parts(cx);
    let run = if extent.is_known() && stride.is(ONE) { extent } else { ONE };
    check_common_run(a.modes(cx), inverse, run, cx);
    (run, inverse)
}

const fn check_common_run(a: Term, inverse: Term, run: Term, cx: &mut Context) {
    if !run.is(ONE) {
        compose(a, compose(inverse, mode(run, ONE, cx), cx), cx);
    }
}

/// Shortens `run` to the offsets that the swizzle of `operand` leaves together.
const fn within_swizzle(run: Term, operand: Term, cx: &mut Context) -> Term {
    if operand.swizzling(cx).is_nil() {
        return run;
    }
    let (swizzle, start) = unpair(operand.swizzling(cx), cx);
    require(start.equals(ZERO, cx), &fault::SWIZZLE_OFFSET, &[start], cx);
    run.min(swizzle_parts(swizzle, cx).1.pow2(cx), cx)
}

pub(crate) const fn max_common_vector(a: Term, b: Term, cx: &mut Context) -> Term {
    let run = common_run(a, b, cx).0;
    if same_swizzling(a, b, cx) { run } else { within_swizzle(within_swizzle(run, a, cx), b, cx) }
}

pub(crate) const fn max_common_layout(a: Term, b: Term, cx: &mut Context) -> Term {
    let (run, inverse) = common_run(a, b, cx);
    let length = within_swizzle(within_swizzle(run, a, cx), b, cx);
    let common = if run.is(ONE) { mode(ONE, ZERO, cx) } else { compose(inverse, mode(run, ONE, cx), cx) };
    plain(if length.is(run) { common } else { compose(common, mode(length, ONE, cx), cx) }, cx)
}
