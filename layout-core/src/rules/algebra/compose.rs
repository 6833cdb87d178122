//! Composition: `R(i) = A(B(i))`.
//!
//! Each leaf of B is composed with A on its own, and is split into pieces where its steps cross from one mode of A into
//! the next. For example, `(4,6):(6,1)` composed with `6:2` takes two steps in `4:6` and three in `6:1`, which gives
//! `(2,3):(12,1)`.
//!
//! That result obeys the law if each leaf splits evenly, and if the positions of all the leaves, added together, never
//! carry from one mode of A into the next. `check_divisibility` tests both.

use super::*;
use crate::rules::verify::Doubt;
use crate::term::context::Refusal;

/// `a` is a layout or a swizzle. `b` is a layout, a tiler or a swizzle.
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
    with_modes(a, compose_by_mode(a.modes(cx), b, cx), cx)
}

pub(crate) const fn with_shape(operand: Term, shape: Term, cx: &mut Context) -> Term {
    composition(operand, plain(column_major(shape, cx), cx), cx)
}

/// Composes each mode of `a` with its item of `tiler`. An integer `n` stands for `n:1`, and `_` keeps the mode. Modes
/// past the tiler's last item are dropped.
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

/// Composes two trees of modes, and checks the law.
pub(crate) const fn compose(a: Term, b: Term, cx: &mut Context) -> Term {
    let (bounded, last_stride) = split_outer(a, cx);
    let result = compose_leaves(a, bounded, last_stride, b, cx);
    check_composition(a, bounded, b, result, cx);
    result
}

/// The composition with no check of its law.
pub(crate) const fn compose_unchecked(a: Term, b: Term, cx: &mut Context) -> Term {
    let (bounded, last_stride) = split_outer(a, cx);
    compose_leaves(a, bounded, last_stride, b, cx)
}

/// Coalesces A, and returns (its modes but the last, the stride of the last). Only the earlier modes are *bounded*: the
/// last one's extent does not matter, because indices past A's size continue along it.
const fn split_outer(a: Term, cx: &mut Context) -> (Term, Term) {
    if a.is_mode() {
        return (NIL, a.stride(cx));
    }
    let (bounded, last) = split_last(coalesced_leaves(a, ENDLESS, cx), cx);
    (bounded, if last.is_mode() { last.stride(cx) } else { ZERO })
}

/// Composes each leaf of `b` with A, keeping the nesting of `b`. `bounded` and `last_stride` come from `split_outer`.
const fn compose_leaves(a: Term, bounded: Term, last_stride: Term, b: Term, cx: &mut Context) -> Term {
    if b.is_tuple() {
        return map!(cx, b, |item| compose_leaves(a, bounded, last_stride, item, cx));
    }
    let (extent, stride) = b.parts(cx);
    if stride.is_basis() {
        return compose_unchecked(nth(a, stride.axis(cx), cx), mode(extent, stride.step(cx), cx), cx);
    }
    if stride.is(ZERO) {
        return b;
    }
    // `count:step` is what remains of the leaf, with `step` in units of the current mode of A.
    let (pieces, count, step) = fold!(cx, bounded, (NIL, extent, stride), |(pieces, count, step), mode_of_a| {
        let (length, stride_of_a) = mode_of_a.parts(cx);
        let taken = steps_within(length, count, step, cx);
        if taken.is(ONE) {
            (pieces, count, step.ceil_div(length, cx))
        } else {
            let piece = mode(taken, scale(stride_of_a, step, cx), cx);
            (cons(piece, pieces, cx), count.div(taken, cx), step.ceil_div(length, cx))
        }
    });
    let tail = mode(count, scale(last_stride, step, cx), cx);
    if pieces.is_nil() {
        return tail;
    }
    unwrap(reverse(if count.is(ONE) { pieces } else { cons(tail, pieces, cx) }, cx), cx)
}

/// How many of the `count` positions `0, step, 2 * step, ..` lie within an extent of `length`. It is at least 1.
const fn steps_within(length: Term, count: Term, step: Term, cx: &mut Context) -> Term {
    if count.is(ONE) {
        return ONE;
    }
    let room = length.ceil_div(step.abs(cx).max(ONE, cx), cx);
    if room.is(ONE) { ONE } else { room.min(count, cx).max(ONE, cx) }
}

/// Checks the law for `result`: by quick sufficient conditions, and by `verify` if one of those fails.
const fn check_composition(a: Term, bounded: Term, b: Term, result: Term, cx: &mut Context) {
    let flat = leaves(b, cx);
    let mut by_coordinate = false;
    each!(cx, flat, |leaf| by_coordinate |= leaf.stride(cx).is_basis());
    if by_coordinate {
        check_by_coordinate(a, flat, cx);
    } else if !bounded.is_nil()
        && let Some(doubt) = check_divisibility(bounded, flat, cx)
    {
        verify::composition(a, b, result, doubt, cx);
    }
}

/// Checks a composition with basis strides, such as `1@0`. Each mode of A must compose with the leaves of B that step
/// along that mode's axis.
const fn check_by_coordinate(a: Term, b: Term, cx: &mut Context) {
    each!(cx, b, |leaf| {
        let stride = leaf.stride(cx);
        ensure(stride.is_basis() || stride.is(ZERO), &fault::MIXED_STRIDES, &[stride], cx);
    });
    let mut axis = ZERO;
    each!(cx, items(a, cx), |item| {
        let along = fold_back!(cx, b, NIL, |along, leaf| {
            let (extent, stride) = leaf.parts(cx);
            if stride.axis(cx).is(axis) { cons(mode(extent, stride.step(cx), cx), along, cx) } else { along }
        });
        compose(item, along, cx);
        axis = axis.add(ONE, cx);
    });
}

/// Tests conditions that together prove the law. In each bounded mode of A:
///
/// - the number of steps that a leaf of B takes in the mode divides the leaf's extent;
/// - those steps together span a multiple of the mode's extent, unless the leaf ends in this mode;
/// - the furthest positions of all the leaves add up to less than the mode's extent, so that nothing carries.
///
/// B's strides must also have one sign. Returns the first failure that is certain to be refused, or else the first that
/// is open. Most failures are open, because A's strides can cancel the error.
const fn check_divisibility(bounded: Term, b: Term, cx: &mut Context) -> Option<Doubt> {
    let mut doubt = None;
    let mut remaining_leaves = b;
    each!(cx, bounded, |mode_of_a| {
        let length = mode_of_a.extent(cx);
        let mut furthest = ZERO;
        remaining_leaves = map!(cx, remaining_leaves, |leaf| {
            let (count, step) = leaf.parts(cx);
            if step.is(ZERO) || count.is(ONE) {
                leaf
            } else {
                let distance = step.abs(cx);
                let taken = steps_within(length, count, step, cx);
                let (next_count, next_step) = (count.div(taken, cx), step.ceil_div(length, cx));
                let ends_on_edge = taken.mul(step, cx).equals(length.mul(next_step, cx), cx);
                let even = ends_on_edge.or(next_count.equals(ONE, cx), cx);
                let splits_evenly = taken.divides(count, cx);
                if cx.fails(splits_evenly) || (length.is_below(step) && even.is(ZERO)) {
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
                mode(next_count, next_step, cx)
            }
        });
        let no_carry = furthest.add(ONE, cx).at_most(length, cx);
        if cx.doubts(no_carry) && doubt.is_none() {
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
