//! Swizzles: `Sw<B,M,S>` xors the `B` bits from bit `M + S` into those from bit `M`, or the reverse for negative `S`.

use super::*;

pub(crate) const fn make_swizzle(bits: Term, base: Term, shift: Term, cx: &mut Context) -> Term {
    let result = swizzle(bits, pair(base, shift, cx), cx);
    check_swizzle(result, cx);
    result
}

/// Checks that the parameters are static, that the two bit fields do not overlap, and that both lie below bit 61.
pub(crate) const fn check_swizzle(swizzle: Term, cx: &mut Context) {
    let (bits, base, shift) = swizzle_parts(swizzle, cx);
    let known = bits.is_known() && base.is_known() && shift.is_known();
    ensure(known && !bits.is_below(ZERO) && !base.is_below(ZERO), &fault::BAD_SWIZZLE, &[swizzle], cx);
    let distance = shift.abs(cx);
    ensure(!distance.is_below(bits), &fault::SWIZZLE_FIELDS_OVERLAP, &[swizzle, bits, distance], cx);
    ensure(base.add(distance, cx).add(bits, cx).is_below(Term::known(62)), &fault::BAD_SWIZZLE, &[swizzle], cx);
}

/// Returns (bits, base, shift).
pub(crate) const fn swizzle_parts(swizzle: Term, cx: &Context) -> (Term, Term, Term) {
    let (base, shift) = unpair(swizzle.base_and_shift(cx), cx);
    (swizzle.bits(cx), base, shift)
}

/// Returns three powers of two: (the lowest bit of the field that is read, the lowest bit of the field that is changed,
/// the number of values in either field). For `Sw<3,3,3>` they are (64, 8, 8).
const fn swizzle_fields(swizzle: Term, cx: &mut Context) -> (Term, Term, Term) {
    let (bits, base, shift) = swizzle_parts(swizzle, cx);
    (base.add(shift.max(ZERO, cx), cx).pow2(cx), base.sub(shift.min(ZERO, cx), cx).pow2(cx), bits.pow2(cx))
}

/// The value of a bit field of `offset`, in two's complement. `bit` and `values` are as from `swizzle_fields`. Terms
/// have no shifts or masks, so it divides.
const fn read_field(offset: Term, bit: Term, values: Term, cx: &mut Context) -> Term {
    let period = bit.mul(values, cx);
    offset.rem(period, cx).add(period, cx).div(bit, cx).rem(values, cx)
}

/// Applies `swizzle` to `offset`.
pub(crate) const fn swizzle_offset(swizzle: Term, offset: Term, cx: &mut Context) -> Term {
    let (source, target, values) = swizzle_fields(swizzle, cx);
    let old = read_field(offset, target, values, cx);
    offset.add(old.xor(read_field(offset, source, values, cx), cx).sub(old, cx).mul(target, cx), cx)
}

/// `swizzle o offset o operand`.
pub(crate) const fn swizzled(swizzle: Term, offset: Term, operand: Term, cx: &mut Context) -> Term {
    let modes = unswizzled(operand, cx);
    check_integer_strides(modes, cx);
    layout(modes, pair(swizzle, offset, cx), cx)
}

/// The layout without its swizzle, and without the offset inside that.
pub(crate) const fn get_nonswizzle_portion(operand: Term, cx: &mut Context) -> Term {
    plain(operand.modes(cx), cx)
}

/// Whether both layouts have the same swizzle, and the static offset 0.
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

/// Moves the swizzle `S` of the layout `source` past the modes `through`. It finds `S'` with
/// `S'(through(i)) == through(S(i))`, and returns `modes` under `S'`.
///
/// The fields of `S'` start where `through` sends the lowest bits of the fields of `S`. If it sends either to 0, the
/// result has no swizzle. That is right only if `through` moves both fields whole, which the callers verify.
pub(crate) const fn swizzle_moved_through(through: Term, source: Term, modes: Term, cx: &mut Context) -> Term {
    let (swizzle, start) = unpair(source.swizzling(cx), cx);
    require(start.equals(ZERO, cx), &fault::SWIZZLE_OFFSET, &[start], cx);
    let (read, changed, _) = swizzle_fields(swizzle, cx);
    let (from, to) = (offset_of(through, read, cx), offset_of(through, changed, cx));
    if from.is(ZERO) || to.is(ZERO) {
        return plain(modes, cx);
    }
    let whole = is_power_of_two(from, cx) && is_power_of_two(to, cx);
    ensure(whole, &fault::SWIZZLE_DOES_NOT_CARRY_OVER, &[swizzle, through], cx);
    let moved = make_swizzle(swizzle.bits(cx), from.min(to, cx).log2(cx), from.log2(cx).sub(to.log2(cx), cx), cx);
    swizzled(moved, ZERO, plain(modes, cx), cx)
}

/// `a` composed with the swizzled layout `b`. `modes` is the composition of `a` with `b` unswizzled.
pub(crate) const fn compose_swizzled(a: Term, b: Term, modes: Term, cx: &mut Context) -> Term {
    let result = swizzle_moved_through(unswizzled(a, cx), b, modes, cx);
    verify::swizzled_composition(a, b, result, cx);
    result
}

/// Checks that the swizzle of `operand`, if it has one, maps the set of the modes' offsets to itself. It does if they
/// fill whole blocks of the swizzle, or are too small to set any bit that it reads.
pub(crate) const fn check_swizzle_permutes(operand: Term, cx: &mut Context) {
    let (modes, swizzling) = operand.parts(cx);
    if !swizzling.is_nil() {
        let (swizzle, start) = unpair(swizzling, cx);
        let (read, changed, values) = swizzle_fields(swizzle, cx);
        let count = product(shrink_zero_strides(modes, cx), cx);
        let reached = extent_reached(modes, cx);
        let whole_blocks = count.equals(reached, cx).and(changed.mul(values, cx).divides(count, cx), cx);
        let idle = reached.at_most(read, cx).or(values.equals(ONE, cx), cx);
        require(whole_blocks.or(idle, cx).and(start.equals(ZERO, cx), cx), &fault::SWIZZLED, &[operand], cx);
    }
}

/// Whether `a` and `b` are static, not negative, and have no set bit in common.
const fn share_no_bit(a: Term, b: Term, cx: &mut Context) -> bool {
    a.is_known() && b.is_known() && !a.is_below(ZERO) && !b.is_below(ZERO) && a.xor(b, cx).is(a.add(b, cx))
}

/// Returns (whether each leaf's offsets fill a bit field that overlaps neither another leaf's nor the mask `taken`, the
/// mask of those fields). For example, `4:8` fills the field `0b11000`.
const fn disjoint_bits(modes: Term, taken: Term, cx: &mut Context) -> (bool, Term) {
    fold!(cx, coalesced_leaves(shrink_zero_strides(modes, cx), FINITE, cx), (true, ZERO), |(apart, bits), leaf| {
        let (extent, stride) = leaf.parts(cx);
        if apart && is_power_of_two(extent, cx) && is_power_of_two(stride, cx) {
            let counted = extent.sub(ONE, cx).mul(stride, cx);
            (share_no_bit(counted, bits.add(taken, cx), cx), bits.add(counted, cx))
        } else {
            (false, bits)
        }
    })
}

/// `slice_and_offset` for a swizzled layout: returns the list (layout, offset). `kept` has the modes of the slice, and
/// `offset` is the offset of the coordinates that are fixed.
///
/// In general the offset must stay inside the swizzle. CuTe does better if all integers are static, and the old offset,
/// the new offset and each kept leaf use bits of their own:
///
/// - The bits of `offset` outside the swizzle's two fields come out, as the returned offset.
/// - The swizzle is replaced by plain strides, unless `kept` varies both a bit that is read and the bit that it is
///   xored into.
pub(crate) const fn slice_swizzled(swizzling: Term, offset: Term, kept: Term, cx: &mut Context) -> Term {
    let (swizzle, start) = unpair(swizzling, cx);
    let total = start.add(offset, cx);
    let (apart, varying) = if share_no_bit(start, offset, cx) { disjoint_bits(kept, total, cx) } else { (false, ZERO) };
    if !apart {
        return pair(layout(kept, pair(swizzle, total, cx), cx), ZERO, cx);
    }
    let (source, target, values) = swizzle_fields(swizzle, cx);
    let in_fields = read_field(offset, source, values, cx)
        .mul(source, cx)
        .add(read_field(offset, target, values, cx).mul(target, cx), cx);
    let (inside, outside) = (start.add(in_fields, cx), offset.sub(in_fields, cx));
    if !share_no_bit(read_field(varying, source, values, cx), read_field(varying, target, values, cx), cx) {
        return pair(layout(kept, pair(swizzle, inside, cx), cx), outside, cx);
    }
    let first = swizzle_offset(swizzle, inside, cx);
    pair(plain(compose(bit_strides(swizzle, inside, cx), kept, cx), cx), first.add(outside, cx), cx)
}

/// The swizzle as plain strides, for offsets that are added to `offset`. Each bit from the swizzle's base to the top of
/// its upper field becomes a mode of extent 2, whose stride is how far flipping that bit moves the swizzled offset.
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

/// Modes with the shape, and the order of strides, that CuTe gives one thread's part of a swizzled layout. `kept` has the
/// part's modes, and `threads` those that the thread's number chooses among.
///
/// CuTe replaces the swizzle by strides where `slice_swizzled` does. A stride that then depends on the thread is a
/// run-time one, and those count as the largest, from left to right.
pub(crate) const fn strides_of_any_thread(swizzle: Term, threads: Term, kept: Term, cx: &mut Context) -> Term {
    let (source, target, values) = swizzle_fields(swizzle, cx);
    let period = source.max(target, cx).mul(values, cx);
    let (threads_apart, chosen) = disjoint_bits(within_period(threads, period, cx), ZERO, cx);
    let (apart, varying) = disjoint_bits(within_period(kept, period, cx), chosen, cx);
    let is_linear = share_no_bit(read_field(varying, source, values, cx), read_field(varying, target, values, cx), cx);
    if !(threads_apart && apart && is_linear && product(kept, cx).is_known()) {
        return kept;
    }
    let marked = zip!(cx, bit_strides(swizzle, ZERO, cx), bit_strides(swizzle, chosen, cx), |first, last| {
        if first.stride(cx).is(last.stride(cx)) { first } else { mode(TWO, ZERO.sub(ONE, cx), cx) }
    });
    let modes = compose(marked, kept, cx);
    let (ordered, _) = number_marked_strides(modes, extent_reached(modes, cx), cx);
    ordered
}

/// The leaves of `modes`, each without the steps that are multiples of `period`.
const fn within_period(modes: Term, period: Term, cx: &mut Context) -> Term {
    map!(cx, leaves(modes, cx), |leaf| {
        let (extent, stride) = leaf.parts(cx);
        if stride.rem(period, cx).is(ZERO) {
            mode(TWO, ZERO, cx)
        } else if stride.is_below(period) && is_power_of_two(stride, cx) {
            let steps = period.div(stride, cx);
            if extent.rem(steps, cx).is(ZERO) { mode(steps, stride, cx) } else { leaf }
        } else {
            leaf
        }
    })
}

/// Replaces the strides of -1 by `next`, `next + 1` and so on. Returns (the modes, the next number).
const fn number_marked_strides(modes: Term, next: Term, cx: &mut Context) -> (Term, Term) {
    if modes.is_tuple() {
        let (done, last) = fold!(cx, modes, (NIL, next), |(done, next), item| {
            let (numbered, after) = number_marked_strides(item, next, cx);
            (cons(numbered, done, cx), after)
        });
        return (reverse(done, cx), last);
    }
    if modes.stride(cx).is(ZERO.sub(ONE, cx)) {
        (mode(modes.extent(cx), next, cx), next.add(ONE, cx))
    } else {
        (modes, next)
    }
}
