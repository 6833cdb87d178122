//! Layouts made from shapes.

use super::*;

/// A layout with no swizzle.
pub(crate) const fn plain(modes: Term, cx: &mut Context) -> Term {
    layout(modes, NIL, cx)
}

/// `modes` under the swizzle and offset of `original`.
pub(crate) const fn like(original: Term, modes: Term, cx: &mut Context) -> Term {
    layout(modes, original.swizzling(cx), cx)
}

/// The modes of a layout that must not be swizzled.
pub(crate) const fn unswizzled(operand: Term, cx: &mut Context) -> Term {
    ensure(operand.swizzling(cx).is_nil(), &fault::SWIZZLED, &[operand], cx);
    operand.modes(cx)
}

/// `shape:stride`.
pub(crate) const fn with_stride(shape: Term, stride: Term, cx: &mut Context) -> Term {
    ensure(is_congruent(shape, stride, cx), &fault::NOT_CONGRUENT, &[shape, stride], cx);
    plain(join(shape, stride, cx), cx)
}

const fn join(shape: Term, stride: Term, cx: &mut Context) -> Term {
    if shape.is_tuple() { zip!(cx, shape, stride, |s, d| join(s, d, cx)) } else { mode(shape, stride, cx) }
}

/// The compact layout of a shape, or the layout whose modes are a tuple of layouts.
pub(crate) const fn make_layout(parts: Term, cx: &mut Context) -> Term {
    if leaves(parts, cx).head(cx).is_layout() {
        return plain(join_layouts(items(parts, cx), cx), cx);
    }
    plain(column_major(parts, cx), cx)
}

const fn join_layouts(parts: Term, cx: &mut Context) -> Term {
    if parts.is_tuple() {
        return map!(cx, parts, |part| join_layouts(part, cx));
    }
    ensure(parts.is_layout(), &fault::NOT_A_LAYOUT, &[parts], cx);
    unswizzled(parts, cx)
}

pub(crate) const fn column_major(shape: Term, cx: &mut Context) -> Term {
    let (modes, _) = compact(shape, ONE, cx);
    modes
}

/// Column-major modes for `shape` from the stride `start` on, and the stride that would come next.
pub(crate) const fn compact(shape: Term, start: Term, cx: &mut Context) -> (Term, Term) {
    if shape.is_tuple() {
        let (modes, next) = fold!(cx, shape, (NIL, start), |(modes, next), item| {
            let (placed, after) = compact(item, next, cx);
            (cons(placed, modes, cx), after)
        });
        (reverse(modes, cx), next)
    } else if shape.is(ONE) {
        (mode(ONE, ZERO, cx), start)
    } else {
        (mode(shape, start, cx), start.mul(shape, cx))
    }
}

const fn mirror(tree: Term, cx: &mut Context) -> Term {
    if tree.is_tuple() { fold!(cx, tree, NIL, |done, item| cons(mirror(item, cx), done, cx)) } else { tree }
}

pub(crate) const fn make_ordered_layout(shape: Term, order: Term, cx: &mut Context) -> Term {
    plain(ordered(shape, order, cx), cx)
}

pub(crate) const fn ordered(shape: Term, order: Term, cx: &mut Context) -> Term {
    if order.is_left() || order.is_nil() {
        return column_major(shape, cx);
    }
    if order.is_right() {
        return mirror(column_major(mirror(shape, cx), cx), cx);
    }
    let highest = fold!(cx, leaves(order, cx), ZERO, |high, place| if high.is_below(place) { place } else { high });
    let places = number_run_time_places(order, highest, cx).0;
    place(shape, places, leaves(sizes_by_place(shape, places, cx), cx), cx)
}

/// Run-time places come after the known ones, from left to right.
const fn number_run_time_places(order: Term, highest: Term, cx: &mut Context) -> (Term, Term) {
    if order.is_tuple() {
        let (places, last) = fold!(cx, order, (NIL, highest), |(places, last), item| {
            let (numbered, after) = number_run_time_places(item, last, cx);
            (cons(numbered, places, cx), after)
        });
        return (reverse(places, cx), last);
    }
    ensure(order.is_integer(), &fault::NOT_AN_INTEGER, &[order], cx);
    if order.is_known() { (order, highest) } else { (highest.add(ONE, cx), highest.add(ONE, cx)) }
}

/// A `size:place` mode for each place.
const fn sizes_by_place(shape: Term, places: Term, cx: &mut Context) -> Term {
    if !places.is_tuple() {
        return mode(product(shape, cx), places, cx);
    }
    check_same_rank(places, shape, cx);
    zip!(cx, shape, places, |item, its_place| sizes_by_place(item, its_place, cx))
}

const fn place(shape: Term, places: Term, sizes: Term, cx: &mut Context) -> Term {
    if places.is_tuple() {
        return zip!(cx, shape, places, |item, its_place| place(item, its_place, sizes, cx));
    }
    let start = fold!(cx, sizes, ONE, |start, other| {
        if other.stride(cx).is_below(places) { start.mul(other.extent(cx), cx) } else { start }
    });
    compact(shape, start, cx).0
}

pub(crate) const fn make_layout_like(model: Term, cx: &mut Context) -> Term {
    let modes = model.modes(cx);
    let packed = ordered(extents(shrink_zero_strides(modes, cx), cx), strides(modes, cx), cx);
    plain(join(extents(modes, cx), strides(packed, cx), cx), cx)
}

/// A compact layout of the same shape with the first mode fastest, and the others in the order of their strides.
pub(crate) const fn make_fragment_like(model: Term, cx: &mut Context) -> Term {
    let modes = model.modes(cx);
    let (values, others) = modes.parts(cx);
    let by_coordinate = fold!(cx, leaves(modes, cx), false, |any, leaf| any || leaf.stride(cx).is_basis());
    if !modes.is_tuple() || others.is_nil() || by_coordinate || !product(modes, cx).is_known() {
        return make_layout(extents(modes, cx), cx);
    }
    let packed = column_major(extents(shrink_zero_strides(values, cx), cx), cx);
    let block = plain(join(extents(values, cx), strides(packed, cx), cx), cx);
    tiled_product(block, plain(ordered(extents(others, cx), strides(others, cx), cx), cx), cx)
}

pub(crate) const fn make_identity_layout(shape: Term, cx: &mut Context) -> Term {
    plain(identity(shape, cx), cx)
}

const fn identity(shape: Term, cx: &mut Context) -> Term {
    if !shape.is_tuple() {
        return mode(shape, ONE, cx);
    }
    let (modes, _) = fold!(cx, shape, (NIL, ZERO), |(modes, coordinate), item| {
        (cons(along(identity(item, cx), coordinate, cx), modes, cx), coordinate.add(ONE, cx))
    });
    reverse(modes, cx)
}

const fn along(modes: Term, coordinate: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        return map!(cx, modes, |item| along(item, coordinate, cx));
    }
    mode(modes.extent(cx), basis(modes.stride(cx), coordinate, cx), cx)
}

/// Changes nothing. It is run for the checks that every result gets, and those that an atom's constructor makes.
pub(crate) const fn check(operand: Term, cx: &mut Context) -> Term {
    crate::rules::validate::check_atom(operand, cx);
    operand
}

/// Changes nothing, in a layout that has had those checks. It is run to compare the layout with another type.
pub(crate) const fn cast(operand: Term, _: &Context) -> Term {
    operand
}
