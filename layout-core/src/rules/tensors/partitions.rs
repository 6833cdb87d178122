//! Tensors, and their parts for one block or one thread.
//!
//! A tensor is a layout and an origin: the offset or the coordinate of its first element. A layout counts as the
//! tensor whose origin is 0, so the origin of a view's part is how far its pointer moves.

use super::*;
use crate::term::context::Stage;

pub(crate) const fn make_tensor(operand: Term, origin: Term, cx: &mut Context) -> Term {
    if !origin.is_tuple() || origin.is_nil() {
        check_integer_strides(operand.modes(cx), cx);
    }
    tensor(if origin.is_nil() { ZERO } else { origin }, operand, cx)
}

pub(crate) const fn make_identity_tensor(shape: Term, cx: &mut Context) -> Term {
    tensor(zeros_like(shape, cx), make_identity_layout(shape, cx), cx)
}

const fn zeros_like(tree: Term, cx: &mut Context) -> Term {
    if tree.is_tuple() { map!(cx, tree, |item| zeros_like(item, cx)) } else { ZERO }
}

/// The layout of a tensor. A bare layout is returned as it is.
pub(crate) const fn layout_in(subject: Term, cx: &Context) -> Term {
    if subject.is_tensor() { subject.layout(cx) } else { subject }
}

/// The tensor with the modes `kept` that starts at `offset` in `subject`.
pub(crate) const fn part_at(subject: Term, kept: Term, offset: Term, cx: &mut Context) -> Term {
    if !subject.is_tensor() {
        check_integer_strides(subject.modes(cx), cx);
    }
    let (part, shift) = apply_offset(layout_in(subject, cx), kept, offset, cx);
    tensor(if subject.is_tensor() { plus(subject.origin(cx), shift, cx) } else { shift }, part, cx)
}

/// The tensor with the same modes that starts at `coordinate` of `subject`.
pub(crate) const fn domain_offset(coordinate: Term, subject: Term, cx: &mut Context) -> Term {
    let modes = layout_in(subject, cx).modes(cx);
    part_at(subject, modes, offset_of(modes, coordinate, cx), cx)
}

/// `slice` for a tensor or a view. It keeps the offset, and refuses a coordinate that is out of bounds.
pub(crate) const fn slice_within(subject: Term, coordinate: Term, cx: &mut Context) -> Term {
    let modes = layout_in(subject, cx).modes(cx);
    check_coordinate(coordinate, modes, IN_BOUNDS, cx);
    part_at(subject, kept_modes(coordinate, modes, cx), offset_of(modes, coordinate, cx), cx)
}

/// Slices one half of a zipped divide. Returns (the kept modes, the slice's offset, `coordinate` padded with `_` to the
/// half's rank).
const fn slice_half(half: Term, coordinate: Term, cx: &mut Context) -> (Term, Term, Term) {
    if coordinate.is_tuple() {
        check_rank_fits(coordinate, half, cx);
    }
    let modes = if coordinate.is_tuple() { items(half, cx) } else { half };
    let full = if coordinate.is_tuple() { zip!(cx, modes, coordinate, |_, part| part) } else { coordinate };
    check_coordinate(full, modes, IN_BOUNDS, cx);
    (pick_modes(full, modes, UNDER_KEEPS, NIL, cx), offset_of(modes, full, cx), full)
}

/// One tile, chosen by `coordinate`. Its modes are the tile's, and then one mode over the tiles for each `_`.
pub(crate) const fn inner_partition(subject: Term, tiler: Term, coordinate: Term, cx: &mut Context) -> Term {
    let modes = layout_in(subject, cx).modes(cx);
    let (tiles, rests) = unpair(zip_modes(modes, tiler, DIVIDE, cx), cx);
    let (kept, offset, full) = slice_half(rests, coordinate, cx);
    check_divided(modes, tiler, Half::WHOLE, Half { modes: rests, coordinate: full }, cx);
    part_at(subject, concat(top_level_modes(tiles, cx), kept, cx), offset, cx)
}

/// The element at `coordinate` of every tile. Its modes are those of the tile that a `_` keeps, and then the modes over
/// the tiles.
pub(crate) const fn outer_partition(subject: Term, tiler: Term, coordinate: Term, cx: &mut Context) -> Term {
    let modes = layout_in(subject, cx).modes(cx);
    let (tiles, rests) = unpair(zip_modes(modes, tiler, DIVIDE, cx), cx);
    let (kept, offset, full) = slice_half(tiles, coordinate, cx);
    check_divided(modes, tiler, Half { modes: tiles, coordinate: full }, Half::WHOLE, cx);
    part_at(subject, concat(kept, top_level_modes(rests, cx), cx), offset, cx)
}

/// Drops the items of `tuple` at which `projection` has an `X`: `(1,X,1)` turns `(M,N,K)` into `(M,K)`.
const fn project(projection: Term, tuple: Term, cx: &mut Context) -> Term {
    if projection.is_integer() { tuple } else { pick_modes(projection, tuple, UNDER_INTEGERS, NIL, cx) }
}

/// CuTe's `local_tile` with a projection. An operation has at most three operands, so the last is a pair.
pub(crate) const fn local_tile_by(
    subject: Term,
    tiler: Term,
    coordinate_and_projection: Term,
    cx: &mut Context,
) -> Term {
    let (coordinate, projection) = unpair(coordinate_and_projection, cx);
    inner_partition(subject, project(projection, tiler, cx), project(projection, coordinate, cx), cx)
}

/// The number of threads. Refuses a layout that does not give each number below its size exactly once.
pub(crate) const fn thread_count(threads: Term, cx: &mut Context) -> Term {
    let (modes, count) = (unswizzled(threads, cx), size(threads, cx));
    require(is_numbering(modes, cx), &fault::THREAD_GAPS, &[threads], cx);
    count
}

/// The condition that `modes` gives each number below its size once.
pub(crate) const fn is_numbering(modes: Term, cx: &mut Context) -> Term {
    let reaches_size = furthest_index(modes, cx).add(ONE, cx).equals(product(modes, cx), cx);
    reaches_size.and(is_one_to_one(modes, cx), cx)
}

/// The coordinate, with one integer for each mode, that `threads` maps to `thread`. Refuses a thread that does not
/// exist.
pub(crate) const fn thread_coordinate(threads: Term, thread: Term, cx: &mut Context) -> Term {
    ensure(thread.is_integer(), &fault::NOT_A_THREAD, &[thread], cx);
    furthest_index(threads, cx);
    // Static modes that overlap are refused outright. With run-time integers, an overlap or a gap can make `digits_of`
    // wrong for some threads, and only those are refused.
    let apart = !is_static(threads, cx) || is_one_to_one(shrink_zero_strides(threads, cx), cx).is(ONE);
    ensure(apart, &fault::THREADS_OVERLAP, &[threads], cx);
    let digits = digits_of(thread, threads, cx);
    check_thread_found(threads, thread, digits, cx);
    zip!(cx, digits, threads, |part, item| index_of(part, extents(item, cx), cx))
}

/// Checks that `threads` maps `digits` to `thread`. If not, the refusal tells a thread that does not exist from one
/// that run-time integers hide.
const fn check_thread_found(threads: Term, thread: Term, digits: Term, cx: &mut Context) {
    let found = offset_of(threads, digits, cx).equals(thread, cx).and(ZERO.at_most(thread, cx), cx);
    if !cx.fails(found) {
        return;
    }
    if is_static(threads, cx) || thread.payload < 0 {
        return cx.refuse(&fault::NO_SUCH_THREAD, &[thread, threads]);
    }
    if let Stage::Planning = cx.stage {
        return cx.decide_at_run_time();
    }
    let values = as_static(threads, cx);
    if !is_one_to_one(shrink_zero_strides(values, cx), cx).is(ONE) {
        return cx.refuse(&fault::THREADS_OVERLAP, &[threads]);
    }
    let exists = offset_of(values, digits_of(thread, values, cx), cx).payload == thread.payload;
    cx.refuse(if exists { &fault::RUN_TIME_THREAD_GAPS } else { &fault::NO_SUCH_THREAD }, &[thread, threads]);
}

/// `modes` with each integer made static. The values must be at hand, so this cannot be part of a plan.
const fn as_static(modes: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        return map!(cx, modes, |item| as_static(item, cx));
    }
    let (extent, stride) = modes.parts(cx);
    mode(Term::known(extent.payload), Term::known(stride.payload), cx)
}

/// Returns (the number of threads along each mode, this thread's position along each mode), without the modes that the
/// projection drops. `thread_and_projection` is that pair, or a thread alone.
const fn thread_place(threads: Term, thread_and_projection: Term, cx: &mut Context) -> (Term, Term) {
    let modes = items(unswizzled(threads, cx), cx);
    let (thread, projection) =
        if thread_and_projection.is_tuple() { unpair(thread_and_projection, cx) } else { (thread_and_projection, ONE) };
    let counts = map!(cx, modes, |item| product(item, cx));
    if !projection.is_integer() {
        check_unshared(product(pick_modes(projection, counts, UNDER_KEEPS, NIL, cx), cx), cx);
    }
    (project(projection, counts, cx), project(projection, thread_coordinate(modes, thread, cx), cx))
}

/// The notation's `local_partition` of three operands. It refuses a coordinate, which `local_partition_by` would read as
/// the pair (thread, projection).
pub(crate) const fn local_partition(subject: Term, threads: Term, thread: Term, cx: &mut Context) -> Term {
    ensure(thread.is_integer(), &fault::NOT_A_THREAD, &[thread], cx);
    local_partition_by(subject, threads, thread, cx)
}

/// `local_partition` with or without a projection. See `thread_place` for the last operand.
pub(crate) const fn local_partition_by(
    subject: Term,
    threads: Term,
    thread_and_projection: Term,
    cx: &mut Context,
) -> Term {
    let (counts, place) = thread_place(threads, thread_and_projection, cx);
    outer_partition(subject, counts, place, cx)
}

/// The elements of one mode that a thread gets when `threads` threads take turns: those at the indices `place`,
/// `place + threads` and so on, below the mode's size. The result does not include the offset of `place`.
const fn thread_share(modes: Term, threads: Term, place: Term, cx: &mut Context) -> Term {
    let size = product(modes, cx);
    let left = if size.rem(threads, cx).is(ZERO) { size } else { size.sub(place, cx).max(ZERO, cx) };
    let count = left.ceil_div(threads, cx);
    let turns = if count.is(ONE) { mode(ONE, ZERO, cx) } else { mode(count, threads, cx) };
    // Composing both modes together checks that each thread's elements have the same strides.
    let (_, share) = unpair(compose(modes, pair(tiler_modes(threads, cx), turns, cx), cx), cx);
    share
}

/// `local_partition` for a view: where the threads do not divide a mode, the later ones get fewer elements.
pub(crate) const fn clipped_partition(
    operand: Term,
    threads: Term,
    thread_and_projection: Term,
    cx: &mut Context,
) -> Term {
    let (counts, place) = thread_place(threads, thread_and_projection, cx);
    let modes = items(operand.modes(cx), cx);
    check_rank_fits(counts, modes, cx);
    let parts = zip!(cx, zip!(cx, counts, place, |count, at| pair(count, at, cx)), modes, |both, item| {
        let (count, at) = unpair(both, cx);
        thread_share(item, count, at, cx)
    });
    let offset = offset_of(modes, zip!(cx, modes, place, |_, at| at), cx);
    part_at(operand, top_level_modes(concat(parts, beyond(modes, counts, cx), cx), cx), offset, cx)
}

/// The modes of a window of `shape` whose first element is at `corner`, and that element's offset.
const fn window_of(modes: Term, shape: Term, corner: Term, cx: &mut Context) -> (Term, Term) {
    if !shape.is_tuple() {
        ensure(!corner.is_tuple(), &fault::TUPLE_MEETS_LEAF, &[corner, shape], cx);
        require(ZERO.at_most(corner, cx), &fault::BEFORE_START, &[corner], cx);
        let (end, size) = (corner.add(shape, cx), product(modes, cx));
        require(end.at_most(size, cx), &fault::OVERHANG, &[end.sub(ONE, cx), size], cx);
        // A window larger than the mode is refused at compile time, even if its corner is a run-time integer.
        ensure(!size.is_below(shape), &fault::OVERHANG, &[size, size], cx);
        // Compose the window together with one step to its corner. If that is lawful, the window has the same strides
        // at `corner` as at 0.
        let both = compose(modes, pair(mode(shape, ONE, cx), mode(TWO, corner, cx), cx), cx);
        return (both.head(cx), offset_of(modes, corner, cx));
    }
    check_same_rank(shape, items(modes, cx), cx);
    check_same_rank(shape, corner, cx);
    let parts = zip!(cx, zip!(cx, shape, corner, |extent, at| pair(extent, at, cx)), items(modes, cx), |both, item| {
        let (extent, at) = unpair(both, cx);
        let (part, offset) = window_of(item, extent, at, cx);
        pair(part, offset, cx)
    });
    (map!(cx, parts, |both| both.head(cx)), fold!(cx, parts, ZERO, |sum, both| plus(sum, unpair(both, cx).1, cx)))
}

pub(crate) const fn window(subject: Term, shape: Term, corner: Term, cx: &mut Context) -> Term {
    let (kept, offset) = window_of(layout_in(subject, cx).modes(cx), shape, corner, cx);
    part_at(subject, kept, offset, cx)
}

/// The check before a coordinate tensor is iterated: each element must be a flat tuple of integers, or one integer. A
/// swizzle is refused.
pub(crate) const fn flat_coordinates(subject: Term, cx: &mut Context) -> Term {
    let (origin, operand) = subject.parts(cx);
    let count = rank(origin, cx);
    ensure(!ONE.is_below(depth(origin, cx)), &fault::NOT_FLAT_COORDINATES, &[], cx);
    each!(cx, leaves(unswizzled(operand, cx), cx), |leaf| {
        let stride = leaf.stride(cx);
        let along_one = stride.is_basis() && stride.step(cx).is_integer() && stride.axis(cx).is_below(count);
        let flat = if origin.is_tuple() { along_one || stride.is(ZERO) } else { stride.is_integer() };
        ensure(flat, &fault::NOT_FLAT_COORDINATES, &[], cx);
    });
    NIL
}
