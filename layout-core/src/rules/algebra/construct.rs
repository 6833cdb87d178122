//! Layouts made from shapes.

use super::*;
use crate::rules::validate::Param;

/// A layout with no swizzle.
pub(crate) const fn plain(modes: Term, cx: &mut Context) -> Term {
    layout(modes, NIL, cx)
}

/// A layout of `modes`, with the swizzle and offset of `original`.
pub(crate) const fn with_modes(original: Term, modes: Term, cx: &mut Context) -> Term {
    layout(modes, original.swizzling(cx), cx)
}

/// The modes of a layout. Refuses a swizzled one.
pub(crate) const fn unswizzled(operand: Term, cx: &mut Context) -> Term {
    ensure(operand.swizzling(cx).is_nil(), &fault::SWIZZLED, &[operand], cx);
    operand.modes(cx)
}

/// `shape:stride`.
pub(crate) const fn with_stride(shape: Term, stride: Term, cx: &mut Context) -> Term {
    ensure(is_congruent(shape, stride, cx), &fault::NOT_CONGRUENT, &[shape, stride], cx);
    plain(zip_extents_and_strides(shape, stride, cx), cx)
}

/// The tree of modes for a shape and a stride that are congruent.
const fn zip_extents_and_strides(shape: Term, stride: Term, cx: &mut Context) -> Term {
    if shape.is_tuple() {
        zip!(cx, shape, stride, |extents, strides| zip_extents_and_strides(extents, strides, cx))
    } else {
        mode(shape, stride, cx)
    }
}

/// The compact layout of a shape, or the layout whose modes are a tuple of layouts.
pub(crate) const fn make_layout(parts: Term, cx: &mut Context) -> Term {
    if leaves(parts, cx).head(cx).is_layout() {
        return plain(join_layouts(items(parts, cx), cx), cx);
    }
    plain(column_major(parts, cx), cx)
}

/// CuTe's `make_layout` of two operands, which are two layouts, or a shape and a stride.
pub(crate) const fn make_layout_of_pair(parts: Term, cx: &mut Context) -> Term {
    if leaves(parts, cx).head(cx).is_layout() {
        return make_layout(parts, cx);
    }
    let (shape, stride) = unpair(parts, cx);
    Param::Shape.check(shape, cx);
    Param::Strides.check(stride, cx);
    with_stride(shape, stride, cx)
}

const fn join_layouts(parts: Term, cx: &mut Context) -> Term {
    if parts.is_tuple() {
        return map!(cx, parts, |part| join_layouts(part, cx));
    }
    ensure(parts.is_layout(), &fault::NOT_A_LAYOUT, &[parts], cx);
    unswizzled(parts, cx)
}

/// The compact modes of `shape`, first mode fastest.
pub(crate) const fn column_major(shape: Term, cx: &mut Context) -> Term {
    let (modes, _) = compact(shape, ONE, cx);
    modes
}

/// Returns (compact column-major modes for `shape` whose first stride is `start`, the stride that would come next). As
/// in CuTe, a static extent of 1 gets the stride 0.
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

/// Reverses a tree at every level.
const fn mirror(tree: Term, cx: &mut Context) -> Term {
    if tree.is_tuple() { fold!(cx, tree, NIL, |done, item| cons(mirror(item, cx), done, cx)) } else { tree }
}

pub(crate) const fn make_ordered_layout(shape: Term, order: Term, cx: &mut Context) -> Term {
    plain(ordered(shape, order, cx), cx)
}

/// Compact modes for `shape`. `order` is `LayoutLeft`, `LayoutRight`, or a tree that gives each mode a *place*: the
/// lower its place, the smaller a mode's stride. `(2,3,4)` in the order `(2,0,1)` has the strides `(12,1,3)`.
pub(crate) const fn ordered(shape: Term, order: Term, cx: &mut Context) -> Term {
    if order.is_left() || order.is_nil() {
        return column_major(shape, cx);
    }
    if order.is_right() {
        return mirror(column_major(mirror(shape, cx), cx), cx);
    }
    let highest = fold!(cx, leaves(order, cx), ZERO, |high, place| if high.is_below(place) { place } else { high });
    let (places, _) = number_run_time_places(order, highest, cx);
    ordered_modes(shape, places, leaves(sizes_by_place(shape, places, cx), cx), cx)
}

/// Replaces each run-time integer in `order` with a static place above `highest`, from left to right, since run-time
/// values cannot decide a result's structure. Returns (the new order, the highest place in it).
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

/// For each leaf of `places`, the size of its part of `shape` and its place, stored as the mode `size:place`.
const fn sizes_by_place(shape: Term, places: Term, cx: &mut Context) -> Term {
    if !places.is_tuple() {
        return mode(product(shape, cx), places, cx);
    }
    check_same_rank(places, shape, cx);
    zip!(cx, shape, places, |item, its_place| sizes_by_place(item, its_place, cx))
}

/// Compact modes for each part of `shape`. A part's first stride is the product of the sizes of all parts with a lower
/// place. `sizes` is the flat list from `sizes_by_place`.
const fn ordered_modes(shape: Term, places: Term, sizes: Term, cx: &mut Context) -> Term {
    if places.is_tuple() {
        return zip!(cx, shape, places, |item, its_place| ordered_modes(item, its_place, sizes, cx));
    }
    let start = fold!(cx, sizes, ONE, |start, other| {
        if other.stride(cx).is_below(places) { start.mul(other.extent(cx), cx) } else { start }
    });
    let (modes, _) = compact(shape, start, cx);
    modes
}

/// A compact layout with the shape of `model`, whose strides are in the same order as the model's. Strides of 0 stay 0.
pub(crate) const fn make_layout_like(model: Term, cx: &mut Context) -> Term {
    let modes = model.modes(cx);
    let packed = ordered(extents(shrink_zero_strides(modes, cx), cx), strides(modes, cx), cx);
    plain(zip_extents_and_strides(extents(modes, cx), strides(packed, cx), cx), cx)
}

/// A compact layout with the shape of `model`, for registers: the first mode is fastest, and the others follow in the
/// order of the model's strides. It is column-major if the model has one mode, basis strides or a run-time size.
pub(crate) const fn make_fragment_like(model: Term, cx: &mut Context) -> Term {
    let modes = model.modes(cx);
    let (values, others) = modes.parts(cx);
    let by_coordinate = fold!(cx, leaves(modes, cx), false, |any, leaf| any || leaf.stride(cx).is_basis());
    if !modes.is_tuple() || others.is_nil() || by_coordinate || !product(modes, cx).is_known() {
        return make_layout(extents(modes, cx), cx);
    }
    let packed = column_major(extents(shrink_zero_strides(values, cx), cx), cx);
    let block = plain(zip_extents_and_strides(extents(values, cx), strides(packed, cx), cx), cx);
    tiled_product(block, plain(ordered(extents(others, cx), strides(others, cx), cx), cx), cx)
}

pub(crate) const fn make_identity_layout(shape: Term, cx: &mut Context) -> Term {
    plain(identity(shape, cx), cx)
}

/// Modes that map each coordinate of `shape` to itself: `(4,6)` gives `(4,6):(1@0,1@1)`.
const fn identity(shape: Term, cx: &mut Context) -> Term {
    if !shape.is_tuple() {
        return mode(shape, ONE, cx);
    }
    let (modes, _) = fold!(cx, shape, (NIL, ZERO), |(modes, axis), item| {
        (cons(strides_along_axis(identity(item, cx), axis, cx), modes, cx), axis.add(ONE, cx))
    });
    reverse(modes, cx)
}

/// Turns each stride `s` into the basis stride `s@axis`.
const fn strides_along_axis(modes: Term, axis: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        return map!(cx, modes, |item| strides_along_axis(item, axis, cx));
    }
    mode(modes.extent(cx), basis(modes.stride(cx), axis, cx), cx)
}

/// Returns `operand` unchanged. Running it as an operation validates a type that a user wrote: `Op::run` checks every
/// result, and an atom also gets the checks of its constructor.
pub(crate) const fn check(operand: Term, cx: &mut Context) -> Term {
    crate::rules::validate::check_atom(operand, cx);
    operand
}

/// Returns `operand`, a layout that is already validated, unchanged. Running it as an operation compares the layout
/// with the expected result type, which is how a layout is cast to another type.
pub(crate) const fn cast(operand: Term, _: &Context) -> Term {
    operand
}
