//! The checks that make the algebra safe on views. A result must select only indices that the view has, and for a
//! mutable view no index twice. For a bare layout, the checks that ask `is_view` do nothing.
//!
//! Each check examines the *selection*: the layout B of indices that the view's layout A is composed with. Since
//! `R(i) = A(B(i))`, what holds for B's indices then holds for the result's offsets.

use super::*;
use crate::term::context::Borrow;

const fn is_view(cx: &Context) -> bool {
    !matches!(cx.borrow, Borrow::None)
}

/// Checks that `0 <= index < count`.
pub(crate) const fn check_below(index: Term, count: Term, cx: &mut Context) {
    require(ZERO.at_most(index, cx), &fault::OUT_OF_BOUNDS, &[index, count], cx);
    require(index.at_most(count.sub(ONE, cx), cx), &fault::OUT_OF_BOUNDS, &[index, count], cx);
}

/// The greatest index that `selection` gives. Refuses a selection that gives a negative index, so some callers use it
/// only as a check.
pub(crate) const fn furthest_index(selection: Term, cx: &mut Context) -> Term {
    fold!(cx, leaves(selection, cx), ZERO, |furthest, leaf| {
        let (extent, stride) = leaf.parts(cx);
        require(ZERO.at_most(extent, cx), &fault::NEGATIVE_EXTENT, &[extent], cx);
        let distance = extent.max(ONE, cx).sub(ONE, cx).mul(stride, cx);
        if !ZERO.at_most(stride, cx).is(ONE) {
            require(ZERO.at_most(distance, cx), &fault::BEFORE_START, &[stride], cx);
        }
        furthest.add(distance, cx)
    })
}

/// A sufficient condition that `selection` repeats no index: each leaf's stride exceeds the sum of the distances that
/// the other leaves with no larger stride cover. No stride may be negative.
pub(crate) const fn is_one_to_one(selection: Term, cx: &mut Context) -> Term {
    let flat = coalesced_leaves(selection, FINITE, cx);
    let mut apart = ONE;
    let mut position = 0;
    each!(cx, flat, |leaf| {
        let (extent, stride) = leaf.parts(cx);
        let mut reached = ZERO;
        let mut other_position = 0;
        each!(cx, flat, |other| {
            let (count, step) = other.parts(cx);
            if other_position != position {
                let distance = step.at_most(stride, cx).mul(count.max(ONE, cx).sub(ONE, cx), cx).mul(step, cx);
                reached = reached.add(distance, cx);
            }
            other_position += 1;
        });
        let clear = reached.add(ONE, cx).at_most(stride, cx);
        apart = apart.and(if clear.is(ONE) { ONE } else { clear.or(extent.at_most(ONE, cx), cx) }, cx);
        position += 1;
    });
    apart
}

const fn check_no_repeats(selection: Term, cx: &mut Context) {
    if let Borrow::Write = cx.borrow {
        require(is_one_to_one(selection, cx), &fault::REPEATS, &[selection], cx);
    }
}

/// Checks that the index `last` is below the size of `modes`. An empty selection, whose `count` is 0, always passes.
const fn check_last(last: Term, count: Term, modes: Term, cx: &mut Context) {
    let size = product(modes, cx);
    let inside = last.add(ONE, cx).at_most(size, cx);
    let empty = count.equals(ZERO, cx);
    require(if empty.is(ZERO) { inside } else { inside.or(empty, cx) }, &fault::OVERHANG, &[last, size], cx);
}

/// Checks the composition of a view's `modes` with the modes `selection`.
pub(crate) const fn check_selection(modes: Term, selection: Term, cx: &mut Context) {
    if is_view(cx) {
        check_last(furthest_index(selection, cx), product(selection, cx), modes, cx);
        check_no_repeats(selection, cx);
    }
}

/// Checks the composition of a view's `modes` with a tiler.
pub(crate) const fn check_composed(modes: Term, tiler: Term, cx: &mut Context) {
    if !is_view(cx) || tiler.is_keep() {
        return;
    }
    if !tiler.is_tuple() {
        if tiler.is_layout() {
            check_swizzle_permutes(tiler, cx);
        }
        return check_selection(modes, if tiler.is_layout() { tiler.modes(cx) } else { mode(tiler, ONE, cx) }, cx);
    }
    let mut rest = items(modes, cx);
    each!(cx, tiler, |part| {
        if !rest.is_nil() {
            check_composed(rest.head(cx), part, cx);
        }
        rest = rest.tail(cx);
    });
    // The modes past the tiler's last item are fixed at index 0, so they must not be empty.
    check_last(ZERO, ONE, rest, cx);
}

/// One half of a zipped divide, the tile or the rest, and the coordinate at which that half is sliced.
#[derive(Clone, Copy)]
pub(crate) struct Half {
    pub(crate) modes: Term,
    pub(crate) coordinate: Term,
}

impl Half {
    /// A half that is not sliced.
    pub(crate) const WHOLE: Self = Self { modes: NIL, coordinate: KEEP };

    /// The same half, with a single index split into one item for each mode.
    const fn by_mode(self, cx: &mut Context) -> Self {
        if self.coordinate.is_keep() {
            self
        } else {
            Self { coordinate: coordinate_by_mode(self.coordinate, self.modes, cx), ..self }
        }
    }

    /// Removes the first mode and its item of the coordinate, and returns them.
    const fn next(&mut self, cx: &Context) -> Self {
        let first = Self { modes: self.modes.head(cx), coordinate: self.coordinate.head(cx) };
        *self = Self { modes: self.modes.tail(cx), coordinate: self.coordinate.tail(cx) };
        first
    }

    /// The greatest index that the slice takes from `selection`, which is the tile or its complement. That is exact for
    /// an integer coordinate. For any other it is the greatest index of the whole selection.
    const fn reach(self, selection: Term, cx: &mut Context) -> Term {
        if self.coordinate.is_integer() {
            offset_of(selection, self.coordinate, cx)
        } else {
            furthest_index(selection, cx)
        }
    }
}

/// Checks a divide of a view's `modes` by `tiler`, whose halves are then sliced as `tiles` and `rests` say. The caller
/// has checked that both coordinates are in bounds.
pub(crate) const fn check_divided(modes: Term, tiler: Term, tiles: Half, rests: Half, cx: &mut Context) {
    if !is_view(cx) || tiler.is_keep() {
        return;
    }
    if !tiler.is_tuple() {
        let tile = tiler_modes(tiler, cx);
        let rest = rest_of(modes, tile, cx);
        // Only the tile needs these two checks: a complement has no negative stride, and its copies of the tile are
        // disjoint.
        furthest_index(tile, cx);
        check_no_repeats(tile, cx);
        let count = if rests.coordinate.is_integer() { ONE } else { product(rest, cx) };
        return check_last(tiles.reach(tile, cx).add(rests.reach(rest, cx), cx), count, modes, cx);
    }
    let mut remaining = items(modes, cx);
    let mut tiles = tiles.by_mode(cx);
    let mut rests = rests.by_mode(cx);
    each!(cx, tiler, |part| {
        if !remaining.is_nil() {
            check_divided(remaining.head(cx), part, tiles.next(cx), rests.next(cx), cx);
        }
        remaining = remaining.tail(cx);
    });
}

/// Checks a view's divide that is not sliced. The tiles cover every index of `modes`. So if their total size equals the
/// view's, they select each index exactly once.
pub(crate) const fn check_same_size(modes: Term, divided: Term, cx: &mut Context) {
    if is_view(cx) {
        let size = product(modes, cx);
        let covered = product(divided, cx);
        require(covered.equals(size, cx), &fault::OVERHANG, &[covered.sub(ONE, cx), size], cx);
    }
}

/// Refuses a mutable view if `count`, the number of threads that get the same element, is more than 1.
pub(crate) const fn check_unshared(count: Term, cx: &mut Context) {
    if let Borrow::Write = cx.borrow {
        require(count.at_most(ONE, cx), &fault::SHARED, &[count], cx);
    }
}

/// Whether these static mode indices all differ. They are compared modulo 128, which is exact for modes that exist.
pub(crate) const fn are_distinct(indices: Term, cx: &mut Context) -> bool {
    let flat = leaves(indices, cx);
    let mut seen = 0u128;
    each!(cx, flat, |index| seen |= 1 << (index.payload & 127));
    seen.count_ones() as i64 == length(flat, cx).payload
}

/// Checks that `indices` name each mode of a view once.
pub(crate) const fn check_permutation(modes: Term, indices: Term, cx: &mut Context) {
    if is_view(cx) {
        let once_each = are_distinct(indices, cx) && length(leaves(indices, cx), cx).is(length(items(modes, cx), cx));
        ensure(once_each, &fault::NOT_A_PERMUTATION, &[indices], cx);
    }
}

/// Checks an `upcast` of a view: each wide element must consist entirely of narrow elements of the view, with no gap.
pub(crate) const fn check_whole_elements(operand: Term, factor: Term, cx: &mut Context) {
    if !is_view(cx) || !ONE.is_below(factor) {
        return;
    }
    let (modes, swizzling) = operand.parts(cx);
    let mut whole = ONE;
    // The leaves that step inside a wide element must together give each offset below `factor` exactly once.
    let inside = fold!(cx, leaves(modes, cx), NIL, |inside, leaf| {
        let (extent, stride) = leaf.parts(cx);
        if stride.is(ZERO) || !stride.abs(cx).is_below(factor) {
            inside
        } else {
            let room = factor.div(stride.abs(cx), cx);
            let fits = room.divides(extent, cx).or(extent.at_most(room, cx), cx);
            whole = whole.and(fits, cx).and(ZERO.at_most(stride, cx).or(extent.at_most(ONE, cx), cx), cx);
            cons(mode(extent.min(room, cx), stride.abs(cx), cx), inside, cx)
        }
    });
    whole = whole.and(product(inside, cx).equals(factor, cx), cx).and(is_one_to_one(inside, cx), cx);
    require(whole.or(product(modes, cx).equals(ZERO, cx), cx), &fault::PARTIAL_ELEMENT, &[factor], cx);
    if !swizzling.is_nil() {
        let swizzle = swizzling.head(cx);
        let (_, base, _) = swizzle_parts(swizzle, cx);
        let untouched = base.pow2(cx);
        ensure(!untouched.is_below(factor), &fault::SWIZZLE_SPLITS_ELEMENT, &[factor, swizzle], cx);
    }
}
