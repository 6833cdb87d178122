//! Inverses, and the run of offsets that two layouts share.

use super::*;

/// An entry for each coalesced leaf that has a static stride, sorted by that stride.
///
/// An entry is (inverse, stride). The inverse is the leaf's extent with its column-major step in the index: in
/// `(4,6):(6,1)`, the leaf `6:1` has the inverse `6:4`. Entries are stored as modes, so that `sort_by_stride` takes
/// them.
const fn inverses_by_stride(modes: Term, cx: &mut Context) -> Term {
    check_integer_strides(modes, cx);
    let (found, _) = fold!(cx, items(coalesced(modes, cx), cx), (NIL, ONE), |(found, step), leaf| {
        let (extent, stride) = leaf.parts(cx);
        let known = if stride.is_known() { cons(mode(mode(extent, step, cx), stride, cx), found, cx) } else { found };
        (known, step.mul(extent, cx))
    });
    sort_by_stride(reverse(found, cx), cx)
}

/// Follows the leaves that cover the offsets from 0 without a gap: the leaf of stride 1, then the leaf whose stride is
/// the number of offsets covered so far, and so on. Their inverses, in that order, are the right inverse.
const fn right_inverse_modes(modes: Term, cx: &mut Context) -> Term {
    let (chain, _) = fold!(cx, inverses_by_stride(modes, cx), (NIL, ONE), |(chain, reached), entry| {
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
    let sorted = inverses_by_stride(operand.modes(cx), cx);
    // Read an offset as a mixed-radix number whose place values are the sorted strides. Each digit is the position
    // along one leaf, and is multiplied by that leaf's step in the index. The lowest digit, which is below the least
    // stride, gets the step 0.
    let (digits, step, _) = fold!(cx, sorted, (NIL, ZERO, ONE), |(digits, step, previous_stride), entry| {
        let (inverse, stride) = entry.parts(cx);
        if stride.is(ZERO) {
            (digits, step, previous_stride)
        } else {
            ensure(!stride.is_below(ZERO), &fault::NEGATIVE_STRIDE, &[stride], cx);
            require(previous_stride.divides(stride, cx), &fault::STRIDES_DO_NOT_DIVIDE, &[stride, previous_stride], cx);
            (cons(mode(stride.div(previous_stride, cx), step, cx), digits, cx), inverse.stride(cx), stride)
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
    each!(cx, coalesced_leaves(modes, FINITE, cx), |leaf| ensure(
        leaf.stride(cx).is_known(),
        &fault::RUN_TIME_STRIDE,
        &[leaf],
        cx
    ));
}

/// Checks the law of a left inverse. It holds if there is no swizzle and each leaf ends at or before the next larger
/// stride. Otherwise `verify` decides.
const fn check_left_inverse(operand: Term, sorted: Term, result: Term, cx: &mut Context) {
    let (apart, _) = fold!(cx, sorted, (truth(operand.swizzling(cx).is_nil()), ZERO), |(apart, reached), entry| {
        let (inverse, stride) = entry.parts(cx);
        (apart.and(reached.at_most(stride, cx), cx), stride.mul(inverse.extent(cx), cx))
    });
    if cx.doubts(apart) {
        verify::left_inverse(operand, result, cx);
    }
}

/// Returns (the length of the longest run of offsets 0, 1, 2, .. that `a` and `b` give at the same indices, the right
/// inverse of `b`). Only static integers count, so the length is 1 where they prove nothing.
const fn common_run(a: Term, b: Term, cx: &mut Context) -> (Term, Term) {
    let inverse = right_inverse_modes(b.modes(cx), cx);
    let (extent, stride) = coalesced_leaves(compose_unchecked(a.modes(cx), inverse, cx), FINITE, cx).head(cx).parts(cx);
    let run = if extent.is_known() && stride.is(ONE) { extent } else { ONE };
    check_common_run(a.modes(cx), inverse, run, cx);
    (run, inverse)
}

/// Checks the composition that `common_run` made unchecked, but only over the run. The rest of it may be unlawful.
const fn check_common_run(a: Term, inverse: Term, run: Term, cx: &mut Context) {
    if !run.is(ONE) {
        compose(a, compose(inverse, mode(run, ONE, cx), cx), cx);
    }
}

/// Limits `run` to `2^base`, the number of consecutive offsets that the swizzle of `operand` keeps in order.
const fn within_swizzle(run: Term, operand: Term, cx: &mut Context) -> Term {
    if operand.swizzling(cx).is_nil() {
        return run;
    }
    let (swizzle, start) = unpair(operand.swizzling(cx), cx);
    require(start.equals(ZERO, cx), &fault::SWIZZLE_OFFSET, &[start], cx);
    let (_, base, _) = swizzle_parts(swizzle, cx);
    run.min(base.pow2(cx), cx)
}

pub(crate) const fn max_common_vector(a: Term, b: Term, cx: &mut Context) -> Term {
    let (run, _) = common_run(a, b, cx);
    if same_swizzling(a, b, cx) { run } else { within_swizzle(within_swizzle(run, a, cx), b, cx) }
}

pub(crate) const fn max_common_layout(a: Term, b: Term, cx: &mut Context) -> Term {
    let (run, inverse) = common_run(a, b, cx);
    let length = within_swizzle(within_swizzle(run, a, cx), b, cx);
    let common = if run.is(ONE) { mode(ONE, ZERO, cx) } else { compose(inverse, mode(run, ONE, cx), cx) };
    plain(if length.is(run) { common } else { compose(common, mode(length, ONE, cx), cx) }, cx)
}
