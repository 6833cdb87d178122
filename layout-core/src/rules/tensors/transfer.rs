//! Copy atoms, and their tilings over threads.
//!
//! An atom's parts are its threads and three layouts from (thread, value) to the index of an element that it moves:
//! for the source, for the destination, and the one of those two that a tiling refers to. A tiling's parts are the
//! atom, the layout from (thread, value) to a column-major index of the tile, and the tile. `side` is 1 for the source
//! and 2 for the destination.

use super::*;

pub(crate) const fn check_copy_atom(parts: Term, cx: &mut Context) {
    if !parts.is_tuple() || length(parts, cx).payload != 4 || !is_static(parts, cx) {
        return cx.refuse(&fault::BAD_COPY_ATOM, &[]);
    }
    let (threads, source) = unpair(parts, cx);
    let count = if source.is_layout() { extent_reached(source.modes(cx), cx) } else { ZERO };
    each!(cx, parts.tail(cx), |values| check_thread_values(values, threads, count, cx));
}

pub(crate) const fn make_copy_atom(parts: Term, cx: &mut Context) -> Term {
    check_copy_atom(parts, cx);
    copy_atom(parts, NIL, cx)
}

/// An atom that counts bits, restated for elements of `bits` bits.
pub(crate) const fn recast_atom(atom: Term, bits: Term, cx: &mut Context) -> Term {
    let (threads, layouts) = atom.components(cx).parts(cx);
    each!(cx, layouts, |values| {
        let held = size(get(values, ONE, cx), cx);
        require(bits.divides(held, cx), &fault::ATOM_SPLITS_ELEMENT, &[held, bits], cx);
    });
    make_copy_atom(cons(threads, map!(cx, layouts, |values| recast(values, ONE, bits, cx)), cx), cx)
}

pub(crate) const fn copy_part(atom: Term, index: Term, cx: &mut Context) -> Term {
    atom_part(atom, index, cx)
}

/// The numbers of threads and of values in a layout from (thread, value).
const fn thread_and_value_counts(values: Term, cx: &mut Context) -> Term {
    map!(cx, values.modes(cx), |item| product(item, cx))
}

const fn reference_of(atom: Term, cx: &mut Context) -> Term {
    atom_part(atom, TWO.add(ONE, cx), cx)
}

pub(crate) const fn check_tiled_copy(parts: Term, cx: &mut Context) {
    let (atom, values, tiler) = untriple(parts, cx);
    ensure(is_static(parts, cx), &fault::NOT_STATIC, &[], cx);
    each!(cx, tiler, |tile| ensure(tile.is_layout() || tile.is_known(), &fault::NOT_A_TILER, &[tile], cx));
    let (threads, held) = unpair(thread_and_value_counts(values, cx), cx);
    let count = fold!(cx, tiler, ONE, |count, tile| count.mul(size(tile, cx), cx));
    if cx.refusal.is_none() {
        check_thread_values(values, plain(mode(threads, ONE, cx), cx), count, cx);
        let (atom_threads, atom_held) = unpair(thread_and_value_counts(reference_of(atom, cx), cx), cx);
        require(atom_threads.divides(threads, cx), &fault::TOO_FEW_THREADS, &[threads, atom_threads], cx);
        require(atom_held.divides(held, cx), &fault::TOO_FEW_VALUES, &[held, atom_held], cx);
    }
}

pub(crate) const fn make_tiled_copy_impl(atom: Term, values: Term, tiler: Term, cx: &mut Context) -> Term {
    let parts = triple(atom, values, items(tiler, cx), cx);
    check_tiled_copy(parts, cx);
    tiled_copy(parts, NIL, cx)
}

/// Each thread holds a block of neighbouring elements. `threads` and `values` number the blocks and their elements.
pub(crate) const fn make_tiled_copy(atom: Term, threads: Term, values: Term, cx: &mut Context) -> Term {
    let block = if values.is_nil() { plain(mode(ONE, ZERO, cx), cx) } else { values };
    let counts = pair(thread_count(threads, cx), thread_count(block, cx), cx);
    let owners = raked_product(threads, block, cx);
    let tile = map!(cx, owners.modes(cx), |item| product(item, cx));
    make_tiled_copy_impl(atom, with_shape(right_inverse(owners, cx), counts, cx), tile, cx)
}

/// The tiling whose threads hold what those of `tiling`, an MMA's, hold of the operand `which`.
pub(crate) const fn copy_for_mma(atom: Term, tiling: Term, which: Term, cx: &mut Context) -> Term {
    make_tiled_copy_impl(atom, mma_layout_tv(tiling, which, cx), of_operand(tile_shape(tiling, cx), which, cx), cx)
}

/// The modes (thread, (value of the atom, atom)), which give column-major indices of the tile for one side.
const fn side_modes(tiling: Term, side: Term, cx: &mut Context) -> Term {
    let values = layout_of_tiling(tiling, cx);
    let reference = reference_of(tiling, cx);
    let to_reference = compose(right_inverse(reference, cx).modes(cx), atom_part(tiling, side, cx).modes(cx), cx);
    let (atom, others) = unpair(zip_modes(values.modes(cx), thread_and_value_counts(reference, cx), DIVIDE, cx), cx);
    let (lanes, held) = unpair(compose(atom, to_reference, cx), cx);
    let (groups, atoms) = unpair(others, cx);
    pair(coalesced(pair(lanes, groups, cx), cx), pair(coalesced(held, cx), coalesced(atoms, cx), cx), cx)
}

pub(crate) const fn copy_layout_tv(tiling: Term, side: Term, cx: &mut Context) -> Term {
    plain(compose(column_major(tile_shape(tiling, cx), cx), side_modes(tiling, side, cx), cx), cx)
}

/// A thread's part of one side, as (values, then the repeats of each mode). `who` is the pair (thread, side).
pub(crate) const fn copy_partition(subject: Term, tiling: Term, who: Term, cx: &mut Context) -> Term {
    let (thread, side) = unpair(who, cx);
    let tiles = zipped_divide(layout_in(subject, cx), tiler_of(tiling, cx), cx);
    let by_thread = composition(tiles, pair(plain(side_modes(tiling, side, cx), cx), KEEP, cx), cx);
    let (tile, repeats) = unpair(by_thread.modes(cx), cx);
    let (threads, values) = unpair(tile, cx);
    thread_coordinate(single(mode(product(threads, cx), ONE, cx), cx), thread, cx);
    part_at(subject, cons(values, spread(repeats, cx), cx), offset_of(threads, thread, cx), cx)
}

/// An MMA's fragment, (value, repeats...), regrouped as this tiling's threads see it.
pub(crate) const fn retile(fragment: Term, tiling: Term, cx: &mut Context) -> Term {
    let values = layout_of_tiling(tiling, cx);
    let held = product(items(fragment.modes(cx), cx).head(cx), cx);
    // Which of a thread's groups of `held` values lies at each place of the tile.
    let owners = compose(right_inverse(values, cx).modes(cx), column_major(tile_shape(tiling, cx), cx), cx);
    let groups = widen(owners, product(values.modes(cx).head(cx), cx).mul(held, cx), cx);
    let in_order = tile_by_mode(column_major(held, cx), right_inverse(plain(groups, cx), cx), MULTIPLY, cx);
    let by_atom = zip_modes(in_order, unpair(thread_and_value_counts(reference_of(tiling, cx), cx), cx).1, DIVIDE, cx);
    let tiles = zipped_divide(fragment, cons(held, map!(cx, groups, |item| product(item, cx)), cx), cx);
    let (tile, repeats) = unpair(composition(tiles, pair(plain(by_atom, cx), KEEP, cx), cx).modes(cx), cx);
    like(fragment, cons(tile, repeats.tail(cx), cx), cx)
}
