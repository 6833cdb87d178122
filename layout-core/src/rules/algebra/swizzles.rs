//! Swizzles: `Sw<B,M,S>` xors the `B` bits from bit `M + S` into those from bit `M`, or the reverse for negative `S`.

use super::*;

pub(crate) const fn make_swizzle(bits: Term, base: Term, shift: Term, cx: &mut Context) -> Term {
    let result = swizzle(bits, pair(base, shift, cx), cx);
    check_swizzle(result, cx);
    result
}

pub(crate) const fn check_swizzle(swizzle: Term, cx: &mut Context) {
    let (bits, base, shift) = swizzle_parts(swizzle, cx);
    let known = bits.is_known() && base.is_known() && shift.is_known();
    ensure(known && !bits.is_below(ZERO) && !base.is_below(ZERO), &fault::BAD_SWIZZLE, &[swizzle], cx);
    let distance = shift.abs(cx);
    ensure(!distance.is_below(bits), &fault::SWIZZLE_FIELDS_OVERLAP, &[swizzle, bits, distance], cx);
    ensure(base.add(distance, cx).add(bits, cx).is_below(Term::known(62)), &fault::BAD_SWIZZLE, &[swizzle], cx);
}

/// Bits, base and shift.
pub(crate) const fn swizzle_parts(swizzle: Term, cx: &Context) -> (Term, Term, Term) {
    let (base, shift) = unpair(swizzle.base_and_shift(cx), cx);
    (swizzle.bits(cx), base, shift)
}

/// The lowest bit that is read, the lowest bit that is changed, and the number of values in either field.
const fn fields(swizzle: Term, cx: &mut Context) -> (Term, Term, Term) {
    let (bits, base, shift) = swizzle_parts(swizzle, cx);
    (base.add(shift.max(ZERO, cx), cx).pow2(cx), base.sub(shift.min(ZERO, cx), cx).pow2(cx), bits.pow2(cx))
}

/// The field of `offset` that starts at `bit` and has `values` values, in two's complement.
const fn field(offset: Term, bit: Term, values: Term, cx: &mut Context) -> Term {
    let period = bit.mul(values, cx);
    offset.rem(period, cx).add(period, cx).div(bit, cx).rem(values, cx)
}

pub(crate) const fn swizzle_offset(swizzle: Term, offset: Term, cx: &mut Context) -> Term {
    let (source, target, values) = fields(swizzle, cx);
    let old = field(offset, target, values, cx);
    offset.add(old.xor(field(offset, source, values, cx), cx).sub(old, cx).mul(target, cx), cx)
}

/// `swizzle o offset o operand`.
pub(crate) const fn swizzled(swizzle: Term, offset: Term, operand: Term, cx: &mut Context) -> Term {
    let modes = unswizzled(operand, cx);
    check_integer_strides(modes, cx);
    layout(modes, pair(swizzle, offset, cx), cx)
}

pub(crate) const fn same_swizzling(a: Term, b: Term, cx: &mut Context) -> bool {
    let (swizzle, start) = unpair(a.swizzling(cx), cx);
    let (other, other_start) = unpair(b.swizzling(cx), cx);
    let (bits, base, shift) = swizzle_parts(swizzle, cx);
    let (other_bits, other_base, other_shift) = swizzle_parts(other, cx);
    bits.is(other_bits) && base.is(other_base) && shift.is(other_shift) && start.is(ZERO) && other_start.is(ZERO)
}

pub(crate) const fn is_power_of_two(number: Term, cx: &mut Context) -> bool {
    ZERO.is_below(number) && number.log2(cx).pow2(cx).is(number)
}

/// `modes` under the swizzle that does after `through` what the swizzle of `source` does before it.
///
/// That exists only if `through` moves both bit fields whole, which the callers verify.
pub(crate) const fn swizzle_moved_through(through: Term, source: Term, modes: Term, cx: &mut Context) -> Term {
    let (swizzle, start) = unpair(source.swizzling(cx), cx);
    require(start.equals(ZERO, cx), &fault::SWIZZLE_OFFSET, &[start], cx);
    let (read, changed, _) = fields(swizzle, cx);
    let (from, to) = (offset_of(through, read, cx), offset_of(through, changed, cx));
    if from.is(ZERO) || to.is(ZERO) {
        return plain(modes, cx);
    }
    let whole = is_power_of_two(from, cx) && is_power_of_two(to, cx);
    ensure(whole, &fault::SWIZZLE_DOES_NOT_CARRY_OVER, &[swizzle, through], cx);
    let moved = make_swizzle(swizzle.bits(cx), from.min(to, cx).log2(cx), from.log2(cx).sub(to.log2(cx), cx), cx);
    swizzled(moved, ZERO, plain(modes, cx), cx)
}

/// `a` composed with the swizzled `b`, given `modes`, its composition with the modes of `b`.
pub(crate) const fn compose_swizzled(a: Term, b: Term, modes: Term, cx: &mut Context) -> Term {
    let result = swizzle_moved_through(unswizzled(a, cx), b, modes, cx);
    verify::swizzled_composition(a, b, result, cx);
    result
}

/// Checks that the swizzle of `operand`, if it has one, only reorders the offsets of its modes.
pub(crate) const fn check_swizzle_permutes(operand: Term, cx: &mut Context) {
    let (modes, swizzling) = operand.parts(cx);
    if !swizzling.is_nil() {
        let (swizzle, start) = unpair(swizzling, cx);
        let (read, changed, values) = fields(swizzle, cx);
        let (count, reached) = (product(shrink_zero_strides(modes, cx), cx), extent_reached(modes, cx));
        let whole_blocks = count.equals(reached, cx).and(changed.mul(values, cx).divides(count, cx), cx);
        let idle = reached.at_most(read, cx).or(values.equals(ONE, cx), cx);
        require(whole_blocks.or(idle, cx).and(start.equals(ZERO, cx), cx), &fault::SWIZZLED, &[operand], cx);
    }
}

const fn share_no_bit(a: Term, b: Term, cx: &mut Context) -> bool {
    a.is_known() && b.is_known() && !a.is_below(ZERO) && !b.is_below(ZERO) && a.xor(b, cx).is(a.add(b, cx))
}

/// Whether each mode counts through bits of its own, which `taken` does not have; and all those bits.
const fn own_bits(modes: Term, taken: Term, cx: &mut Context) -> (bool, Term) {
    fold!(cx, merge(shrink_zero_strides(modes, cx), FINITE, cx), (true, ZERO), |(apart, bits), leaf| {
        let (extent, stride) = leaf.parts(cx);
        if apart && is_power_of_two(extent, cx) && is_power_of_two(stride, cx) {
            let counted = extent.sub(ONE, cx).mul(stride, cx);
            (share_no_bit(counted, bits.add(taken, cx), cx), bits.add(counted, cx))
        } else {
            (false, bits)
        }
    })
}

/// The pair (layout, offset) for the modes `kept` of a swizzled layout, `offset` being that of the other modes.
///
/// In general the offset goes inside the swizzle. Where everything is known and no two parts share a bit, the bits
/// that the swizzle ignores come out, and the swizzle turns into strides unless `kept` both reads and changes a bit.
pub(crate) const fn slice_swizzled(swizzling: Term, offset: Term, kept: Term, cx: &mut Context) -> Term {
    let (swizzle, start) = unpair(swizzling, cx);
    let total = start.add(offset, cx);
    let (apart, active) = if share_no_bit(start, offset, cx) { own_bits(kept, total, cx) } else { (false, ZERO) };
    if !apart {
        return pair(layout(kept, pair(swizzle, total, cx), cx), ZERO, cx);
    }
    let (source, target, values) = fields(swizzle, cx);
    let mixed =
        field(offset, source, values, cx).mul(source, cx).add(field(offset, target, values, cx).mul(target, cx), cx);
    let (inside, outside) = (start.add(mixed, cx), offset.sub(mixed, cx));
    if !share_no_bit(field(active, source, values, cx), field(active, target, values, cx), cx) {
        return pair(layout(kept, pair(swizzle, inside, cx), cx), outside, cx);
    }
    let first = swizzle_offset(swizzle, inside, cx);
    pair(plain(compose(bit_strides(swizzle, inside, cx), kept, cx), cx), first.add(outside, cx), cx)
}

/// The modes that give, for each bit, how far setting it moves the swizzled `offset`.
const fn bit_strides(swizzle: Term, offset: Term, cx: &mut Context) -> Term {
    let (bits, base, shift) = swizzle_parts(swizzle, cx);
    let first = swizzle_offset(swizzle, offset, cx);
    let count = bits.add(shift.abs(cx), cx);
    let lowest = single(mode(base.pow2(cx), ONE, cx), cx);
    let (modes, end) = fold!(cx, copies(count, NIL, cx), (lowest, base.pow2(cx)), |(modes, bit), _| {
        let moved = swizzle_offset(swizzle, offset.xor(bit, cx), cx).sub(first, cx);
        (cons(mode(TWO, moved, cx), modes, cx), bit.mul(TWO, cx))
    });
    reverse(cons(mode(ONE, end, cx), modes, cx), cx)
}
