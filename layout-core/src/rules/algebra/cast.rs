//! `upcast`, `downcast` and `recast`: the layout of the same memory, counted in larger or smaller elements.

use super::*;

/// The layout for elements that are `factor` times as wide: `(8,4):(1,8)` upcast by 2 is `(4,4):(1,4)`.
pub(crate) const fn upcast(operand: Term, factor: Term, cx: &mut Context) -> Term {
    ensure(ZERO.is_below(factor), &fault::BAD_FACTOR, &[factor], cx);
    let (modes, swizzling) = operand.parts(cx);
    let wider = widen(modes, factor, cx);
    check_within_elements(modes, factor, cx);
    check_whole_elements(operand, factor, cx);
    if swizzling.is_nil() {
        return plain(wider, cx);
    }
    let (swizzle, start) = unpair(swizzling, cx);
    let (bits, base, shift) = swizzle_parts(swizzle, cx);
    // The swizzle's base drops by log2(factor). If it drops below 0, part of the lower field lies inside one wide
    // element. Bits there that the swizzle changes are dropped from it, but bits that it reads (a negative shift) are
    // refused.
    let new_base = base.sub(exponent(factor, cx), cx);
    ensure(!(new_base.is_below(ZERO) && shift.is_below(ZERO)), &fault::SWIZZLE_SPLITS_ELEMENT, &[factor, swizzle], cx);
    require(factor.divides(start, cx), &fault::SPLITS_ELEMENT, &[start, factor], cx);
    let new_bits = bits.add(new_base.min(ZERO, cx), cx).max(ZERO, cx);
    swizzled(make_swizzle(new_bits, new_base.max(ZERO, cx), shift, cx), start.div(factor, cx), plain(wider, cx), cx)
}

/// `upcast` for a tree of modes. Strides are divided by `factor`. A nonzero stride below `factor` steps inside a
/// wide element, so it becomes 1 or -1, and its leaf's extent shrinks instead. Such a stride must be static.
pub(crate) const fn widen(modes: Term, factor: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        return map!(cx, modes, |item| widen(item, factor, cx));
    }
    let (extent, stride) = modes.parts(cx);
    if stride.is(ZERO) {
        return modes;
    }
    if !stride.is_known() {
        let whole = factor.divides(stride, cx).or(extent.at_most(ONE, cx), cx);
        require(whole, &fault::SPLITS_ELEMENT, &[stride, factor], cx);
        return mode(extent, stride.div(factor, cx), cx);
    }
    let whole = factor.divides(stride, cx).or(stride.divides(factor, cx), cx);
    require(whole, &fault::SPLITS_ELEMENT, &[stride, factor], cx);
    mode(extent.ceil_div(factor.ceil_div(stride.abs(cx), cx), cx), stride.ceil_div(factor, cx), cx)
}

/// Checks that the leaves that step inside one wide element do not, added together, reach the next element.
const fn check_within_elements(modes: Term, factor: Term, cx: &mut Context) {
    let furthest = fold!(cx, leaves(modes, cx), ZERO, |furthest, leaf| {
        let (extent, stride) = (leaf.extent(cx), leaf.stride(cx).abs(cx));
        if ZERO.is_below(stride) && stride.is_below(factor) {
            furthest.add(extent.min(factor.div(stride, cx), cx).sub(ONE, cx).mul(stride, cx), cx)
        } else {
            furthest
        }
    });
    require(furthest.add(ONE, cx).at_most(factor, cx), &fault::CARRY_INTO_ELEMENT, &[furthest, factor], cx);
}

/// The layout for elements that are `factor` times narrower: `(4,4):(1,4)` downcast by 2 is `(8,4):(1,8)`.
pub(crate) const fn downcast(operand: Term, factor: Term, cx: &mut Context) -> Term {
    ensure(ZERO.is_below(factor), &fault::BAD_FACTOR, &[factor], cx);
    let (modes, swizzling) = operand.parts(cx);
    check_one_unit_stride(modes, cx);
    let narrower = plain(narrow(modes, factor, cx), cx);
    if swizzling.is_nil() {
        return narrower;
    }
    let (swizzle, start) = unpair(swizzling, cx);
    let (bits, base, shift) = swizzle_parts(swizzle, cx);
    swizzled(make_swizzle(bits, base.add(exponent(factor, cx), cx), shift, cx), start.mul(factor, cx), narrower, cx)
}

/// `downcast` for a tree of modes. The leaf of stride 1 gets `factor` times its extent, and every other leaf `factor`
/// times its stride.
const fn narrow(modes: Term, factor: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        return map!(cx, modes, |item| narrow(item, factor, cx));
    }
    let (extent, stride) = modes.parts(cx);
    if stride.is(ONE) { mode(extent.mul(factor, cx), stride, cx) } else { mode(extent, stride.mul(factor, cx), cx) }
}

const fn check_one_unit_stride(modes: Term, cx: &mut Context) {
    let count = fold!(cx, leaves(modes, cx), ZERO, |count, leaf| count.add(truth(leaf.stride(cx).is(ONE)), cx));
    ensure(count.is(ONE), &fault::UNIT_STRIDES, &[count], cx);
}

/// The log2 of `factor`, which must be a power of two.
const fn exponent(factor: Term, cx: &mut Context) -> Term {
    ensure(is_power_of_two(factor, cx), &fault::NOT_A_POWER_OF_TWO, &[factor], cx);
    factor.log2(cx)
}

const fn greatest_common_divisor(a: Term, b: Term, cx: &mut Context) -> Term {
    if ZERO.is_below(b) { greatest_common_divisor(b, a.rem(b, cx), cx) } else { a }
}

/// The layout for elements of `new` bits in place of `old` bits. If neither width divides the other, it upcasts to
/// their least common multiple and then downcasts.
pub(crate) const fn recast(operand: Term, old: Term, new: Term, cx: &mut Context) -> Term {
    ensure(ZERO.is_below(old), &fault::BAD_FACTOR, &[old], cx);
    ensure(ZERO.is_below(new), &fault::BAD_FACTOR, &[new], cx);
    let common = greatest_common_divisor(old, new, cx);
    let (up, down) = (new.div(common, cx), old.div(common, cx));
    let joined = if up.is(ONE) { operand } else { upcast(operand, up, cx) };
    if down.is(ONE) { joined } else { downcast(joined, down, cx) }
}
