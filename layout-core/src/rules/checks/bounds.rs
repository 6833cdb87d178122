//! What the algebra must prove when its layout is a view's: that the result selects only indices that the layout
//! has, and for a mutable view none of them twice. For a bare layout, these checks do nothing.
//!
//! They look at what a layout is composed with. The law of composition then carries the proof over to offsets.

use super::*;
use crate::term::context::Borrow;

const fn is_view(cx: &Context) -> bool {
    !matches!(cx.borrow, Borrow::None)
}

pub(crate) const fn check_below(index: Term, count: Term, cx: &mut Context) {
    require(ZERO.at_most(index, cx), &fault::OUT_OF_BOUNDS, &[index, count], cx);
    require(index.at_most(count.sub(ONE, cx), cx), &fault::OUT_OF_BOUNDS, &[index, count], cx);
}

/// The greatest index that `selection` gives. It must give no negative one.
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

/// The condition that each leaf steps past all that the leaves with smaller strides reach. No stride is negative.
pub(crate) const fn is_one_to_one(selection: Term, cx: &mut Context) -> Term {
    let flat = merge(selection, FINITE, cx);
    let (mut apart, mut position) = (ONE, 0);
    each!(cx, flat, |leaf| {
        let (extent, stride) = leaf.parts(cx);
        let (mut reached, mut other_position) = (ZERO, 0);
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

/// Checks that `last` is an index of `modes`, unless nothing is selected: `count` is 0.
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
    // The modes that the tiler leaves out are taken at index 0.
    check_last(ZERO, ONE, rest, cx);
}

/// One half of a zipped divide, and the coordinate at which it is sliced.
#[derive(Clone, Copy)]
pub(crate) struct Half {
    pub(crate) modes: Term,
    pub(crate) coordinate: Term,
}

impl Half {
    pub(crate) const WHOLE: Self = Self { modes: NIL, coordinate: KEEP };

    /// The same, with a part of the coordinate for each mode.
    const fn by_mode(self, cx: &mut Context) -> Self {
        if self.coordinate.is_keep() {
            self
        } else {
            Self { coordinate: spread_over(self.coordinate, self.modes, cx), ..self }
        }
    }

    const fn next(&mut self, cx: &Context) -> Self {
        let first = Self { modes: self.modes.head(cx), coordinate: self.coordinate.head(cx) };
        *self = Self { modes: self.modes.tail(cx), coordinate: self.coordinate.tail(cx) };
        first
    }

    /// The greatest index that this slice takes from `selection`, which its modes were composed with.
    const fn reach(self, selection: Term, cx: &mut Context) -> Term {
        if self.coordinate.is_integer() {
            offset_of(selection, self.coordinate, cx)
        } else {
            furthest_index(selection, cx)
        }
    }
}

/// Checks a slice, at coordinates that are in bounds, of a view's `modes` divided by `tiler`.
pub(crate) const fn check_divided(modes: Term, tiler: Term, tiles: Half, rests: Half, cx: &mut Context) {
    if !is_view(cx) || tiler.is_keep() {
        return;
    }
    if !tiler.is_tuple() {
        let tile = tile_of(tiler, cx);
        let rest = rest_of(modes, tile, cx);
        // A complement's copies of the tile are disjoint, and none of its strides is negative.
        furthest_index(tile, cx);
        check_no_repeats(tile, cx);
        let count = if rests.coordinate.is_integer() { ONE } else { product(rest, cx) };
        return check_last(tiles.reach(tile, cx).add(rests.reach(rest, cx), cx), count, modes, cx);
    }
    let (mut left, mut tiles, mut rests) = (items(modes, cx), tiles.by_mode(cx), rests.by_mode(cx));
    each!(cx, tiler, |part| {
        if !left.is_nil() {
            check_divided(left.head(cx), part, tiles.next(cx), rests.next(cx), cx);
        }
        left = left.tail(cx);
    });
}

/// Checks a whole divide of a view. The tiles cover every index, so if they have no more than that, they have each once.
pub(crate) const fn check_same_size(modes: Term, divided: Term, cx: &mut Context) {
    if is_view(cx) {
        let (size, covered) = (product(modes, cx), product(divided, cx));
        require(covered.equals(size, cx), &fault::OVERHANG, &[covered.sub(ONE, cx), size], cx);
    }
}

/// Checks that `count`, the number of threads that get each element, is 1 if they may write it.
pub(crate) const fn check_unshared(count: Term, cx: &mut Context) {
    if let Borrow::Write = cx.borrow {
        require(count.at_most(ONE, cx), &fault::SHARED, &[count], cx);
    }
}

/// Whether no two of these known indices of modes are equal. Of those past the last mode, it may wrongly say no.
pub(crate) const fn are_distinct(indices: Term, cx: &mut Context) -> bool {
    let (flat, mut seen) = (leaves(indices, cx), 0u128);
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

/// Checks that each element of a view upcast by `factor` is made of elements that the view has.
pub(crate) const fn check_whole_elements(operand: Term, factor: Term, cx: &mut Context) {
    if !is_view(cx) || !ONE.is_below(factor) {
        return;
    }
    let (modes, swizzling) = operand.parts(cx);
    let mut whole = ONE;
    // The steps that stay inside one large element must reach each of its places once.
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
        let untouched = swizzle_parts(swizzle, cx).1.pow2(cx);
        ensure(!untouched.is_below(factor), &fault::SWIZZLE_SPLITS_ELEMENT, &[factor, swizzle], cx);
    }
}
