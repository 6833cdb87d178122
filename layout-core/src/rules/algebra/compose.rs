//! Composition: `R(i) = A(B(i))`.
//!
//! Each leaf of B is cut where it crosses from one mode of A into the next. That is right only if the cuts are even
//! and the leaves, summed, never carry across a cut, which `check_cuts` establishes.

use super::*;
use crate::rules::verify::Doubt;
use crate::term::context::Refusal;

pub(crate) const fn composition(a: Term, b: Term, cx: &mut Context) -> Term {
    if a.is_swizzle() {
        ensure(b.is_layout(), &fault::NOT_A_LAYOUT, &[b], cx);
        return if a.bits(cx).is(ZERO) { b } else { swizzled(a, ZERO, b, cx) };
    }
    check_composed(a.modes(cx), b, cx);
    if b.is_swizzle() {
        return compose_swizzled(a, layout(column_major(size(a, cx), cx), pair(b, ZERO, cx), cx), a.modes(cx), cx);
    }
    if b.is_layout() && !b.swizzling(cx).is_nil() {
        return compose_swizzled(a, b, compose(a.modes(cx), b.modes(cx), cx), cx);
    }
    like(a, compose_by_mode(a.modes(cx), b, cx), cx)
}

pub(crate) const fn with_shape(operand: Term, shape: Term, cx: &mut Context) -> Term {
    composition(operand, plain(column_major(shape, cx), cx), cx)
}

pub(crate) const fn compose_by_mode(a: Term, tiler: Term, cx: &mut Context) -> Term {
    if tiler.is_tuple() {
        check_rank_fits(tiler, a, cx);
        zip!(cx, tiler, items(a, cx), |part, item| compose_by_mode(item, part, cx))
    } else if tiler.is_keep() {
        a
    } else {
        compose(a, if tiler.is_layout() { unswizzled(tiler, cx) } else { mode(tiler, ONE, cx) }, cx)
    }
}

pub(crate) const fn compose(a: Term, b: Term, cx: &mut Context) -> Term {
    let (bounded, last) = runs(a, cx);
    let result = cut(a, bounded, last, b, cx);
    check_composition(a, bounded, b, result, cx);
    result
}

/// The composition with no check of its law.
pub(crate) const fn compose_unchecked(a: Term, b: Term, cx: &mut Context) -> Term {
    let (bounded, last) = runs(a, cx);
    cut(a, bounded, last, b, cx)
}

/// A's merged modes but the last, and the stride of the last, which has no end.
const fn runs(a: Term, cx: &mut Context) -> (Term, Term) {
    if a.is_mode() {
        return (NIL, a.stride(cx));
    }
    let (bounded, last) = split_last(merge(a, ENDLESS, cx), cx);
    (bounded, if last.is_mode() { last.stride(cx) } else { ZERO })
}

const fn cut(a: Term, bounded: Term, last: Term, b: Term, cx: &mut Context) -> Term {
    if b.is_tuple() {
        return map!(cx, b, |item| cut(a, bounded, last, item, cx));
    }
    let (extent, stride) = b.parts(cx);
    if stride.is_basis() {
        return compose_unchecked(nth(a, stride.axis(cx), cx), mode(extent, stride.step(cx), cx), cx);
    }
    if stride.is(ZERO) {
        return b;
    }
    let (pieces, count, step) = fold!(cx, bounded, (NIL, extent, stride), |(pieces, count, step), run| {
        let (length, spacing) = run.parts(cx);
        let taken = steps_within(length, count, step, cx);
        if taken.is(ONE) {
            (pieces, count, step.ceil_div(length, cx))
        } else {
            let piece = mode(taken, scale(spacing, step, cx), cx);
            (cons(piece, pieces, cx), count.div(taken, cx), step.ceil_div(length, cx))
        }
    });
    let tail = mode(count, scale(last, step, cx), cx);
    if pieces.is_nil() {
        return tail;
    }
    unwrap(reverse(if count.is(ONE) { pieces } else { cons(tail, pieces, cx) }, cx), cx)
}

/// How many of `count` steps of `step` stay within a mode of `length`.
const fn steps_within(length: Term, count: Term, step: Term, cx: &mut Context) -> Term {
    if count.is(ONE) {
        return ONE;
    }
    let room = length.ceil_div(step.abs(cx).max(ONE, cx), cx);
    if room.is(ONE) { ONE } else { room.min(count, cx).max(ONE, cx) }
}

const fn check_composition(a: Term, bounded: Term, b: Term, result: Term, cx: &mut Context) {
    let flat = leaves(b, cx);
    let mut by_coordinate = false;
    each!(cx, flat, |leaf| by_coordinate |= leaf.stride(cx).is_basis());
    if by_coordinate {
        check_by_coordinate(a, flat, cx);
    } else if !bounded.is_nil()
        && let Some(doubt) = check_cuts(bounded, flat, cx)
    {
        verify::composition(a, b, result, doubt, cx);
    }
}

/// Where B's strides name coordinates of A, each mode of A is composed with the leaves that step along it.
const fn check_by_coordinate(a: Term, b: Term, cx: &mut Context) {
    each!(cx, b, |leaf| {
        let stride = leaf.stride(cx);
        ensure(stride.is_basis() || stride.is(ZERO), &fault::MIXED_STRIDES, &[stride], cx);
    });
    let mut coordinate = ZERO;
    each!(cx, items(a, cx), |item| {
        let along = fold_back!(cx, b, NIL, |along, leaf| {
            let (extent, stride) = leaf.parts(cx);
            if stride.axis(cx).is(coordinate) { cons(mode(extent, stride.step(cx), cx), along, cx) } else { along }
        });
        compose(item, along, cx);
        coordinate = coordinate.add(ONE, cx);
    });
}

/// Tests conditions that together prove the law, and returns the first that fails. Most failures leave the
/// question open, since the strides of A can make up for them.
const fn check_cuts(bounded: Term, b: Term, cx: &mut Context) -> Option<Doubt> {
    let mut doubt = None;
    let mut rests = b;
    each!(cx, bounded, |run| {
        let length = run.extent(cx);
        let mut furthest = ZERO;
        rests = map!(cx, rests, |rest| {
            let (count, step) = rest.parts(cx);
            if step.is(ZERO) || count.is(ONE) {
                rest
            } else {
                let distance = step.abs(cx);
                let taken = steps_within(length, count, step, cx);
                let (left, next_step) = (count.div(taken, cx), step.ceil_div(length, cx));
                let ends_on_edge = taken.mul(step, cx).equals(length.mul(next_step, cx), cx);
                let even = ends_on_edge.or(left.equals(ONE, cx), cx);
                let whole = taken.divides(count, cx);
                if cx.fails(whole) || (length.is_below(step) && even.is(ZERO)) {
                    return Some(Doubt::Certain(if !cx.is_unknown(ends_on_edge) && ends_on_edge.payload == 0 {
                        Refusal::new(&fault::UNEVEN_STRIDE, &[step, length])
                    } else {
                        Refusal::new(&fault::UNEVEN_EXTENT, &[count, taken, length])
                    }));
                }
                if cx.doubts(even) && doubt.is_none() {
                    doubt = Some(Doubt::Open(Refusal::new(&fault::UNEVEN_STRIDE, &[step, length])));
                }
                furthest = furthest.add(taken.sub(ONE, cx).mul(distance, cx), cx);
                mode(left, next_step, cx)
            }
        });
        let clear = furthest.add(ONE, cx).at_most(length, cx);
        if cx.doubts(clear) && doubt.is_none() {
            doubt = Some(Doubt::Open(Refusal::new(&fault::CARRY, &[furthest, length])));
        }
    });
    let one_way = one_direction(b, cx);
    if cx.doubts(one_way) && doubt.is_none() {
        doubt = Some(Doubt::Open(Refusal::new(&fault::BORROW, &[])));
    }
    doubt
}

/// The condition that no two of these leaves step in opposite directions.
pub(crate) const fn one_direction(flat: Term, cx: &mut Context) -> Term {
    let (lowest, highest) = fold!(cx, flat, (ZERO, ZERO), |(lowest, highest), leaf| {
        let (extent, stride) = leaf.parts(cx);
        if extent.is(ONE) { (lowest, highest) } else { (lowest.min(stride, cx), highest.max(stride, cx)) }
    });
    lowest.equals(ZERO, cx).or(highest.equals(ZERO, cx), cx)
}
