//! Copy atoms, and their tilings over threads: CuTe's `Copy_Atom` and `TiledCopy`.
//!
//! | Term | Components, in order |
//! |---|---|
//! | An atom | `ThrID`, the layout of its threads; the TV layouts of the source, the destination and the reference |
//! | A tiling | The atom; the TV layout of the tile; the tiler |
//!
//! An atom's TV layouts map (thread, value) to the index of an element that the instruction moves. The reference equals
//! the source's or the destination's layout, and says which of the two sides a tiling's TV layout describes. A tiling's
//! TV layout gives a column-major index of the tile.
//!
//! A parameter named `side` is 1 for the source and 2 for the destination, as in the atom's components.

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

/// Restates an atom whose layouts count bits for elements of `bits` bits, as `Copy_Atom<instruction, type>` does.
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

/// The reference TV layout of an atom, or of a tiling's atom.
const fn reference_of(atom: Term, cx: &mut Context) -> Term {
    atom_part(atom, TWO.add(ONE, cx), cx)
}

/// Checks that the TV layout covers the tile, and that its threads and values make a whole number of atoms.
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

/// The pair (a tile's shape, its TV layout) in which each thread holds one block of neighbouring elements. `threads` maps
/// a block's coordinate to its thread, and `values` maps a coordinate within the block to a value.
pub(crate) const fn make_layout_tv(threads: Term, values: Term, cx: &mut Context) -> Term {
    let counts = pair(thread_count(threads, cx), thread_count(values, cx), cx);
    let owners = raked_product(threads, values, cx);
    pair(product_each(owners, cx), with_shape(right_inverse(owners, cx), counts, cx), cx)
}

/// The tiling of `make_layout_tv`. Without `values`, each thread holds one element.
pub(crate) const fn make_tiled_copy(atom: Term, threads: Term, values: Term, cx: &mut Context) -> Term {
    let block = if values.is_nil() { plain(mode(ONE, ZERO, cx), cx) } else { values };
    let (tile, thread_values) = unpair(make_layout_tv(threads, block, cx), cx);
    make_tiled_copy_impl(atom, thread_values, tile, cx)
}

/// CuTe's `make_tiled_copy_A`, `_B` and `_C`: a tiled copy with the TV layout that the tiled MMA has for a matrix.
/// `matrix` is 0 for A, 1 for B and 2 for C.
pub(crate) const fn copy_for_mma(atom: Term, tiling: Term, matrix: Term, cx: &mut Context) -> Term {
    let values = mma_layout_tv(tiling, matrix, cx);
    let tile = items_for_matrix(tile_shape(tiling, cx), matrix, cx);
    make_tiled_copy_impl(atom, values, tile, cx)
}

/// The tiling's TV layout, converted from the reference to `side`, as in CuTe's `tile2thrfrg`. Its modes are (thread,
/// (value within an atom, which atom)), and it gives a column-major index of the tile.
const fn side_modes(tiling: Term, side: Term, cx: &mut Context) -> Term {
    let values = layout_of_tiling(tiling, cx);
    let reference = reference_of(tiling, cx);
    let to_reference = compose(right_inverse(reference, cx).modes(cx), atom_part(tiling, side, cx).modes(cx), cx);
    let (atom, others) = unpair(zip_modes(values.modes(cx), thread_and_value_counts(reference, cx), DIVIDE, cx), cx);
    let (lanes, held) = unpair(compose(atom, to_reference, cx), cx);
    let (groups, atoms) = unpair(others, cx);
    pair(coalesced(pair(lanes, groups, cx), cx), pair(coalesced(held, cx), coalesced(atoms, cx), cx), cx)
}

/// CuTe's `get_layoutS_TV` and `get_layoutD_TV`.
pub(crate) const fn copy_layout_tv(tiling: Term, side: Term, cx: &mut Context) -> Term {
    plain(compose(column_major(tile_shape(tiling, cx), cx), side_modes(tiling, side, cx), cx), cx)
}

/// CuTe's `partition_S` and `partition_D`: one thread's part of a tensor, with the modes `(CPY,CPY_M,CPY_N,..)`. An
/// operation has at most three operands, so the thread and the side come as a pair.
pub(crate) const fn copy_partition(subject: Term, tiling: Term, thread_and_side: Term, cx: &mut Context) -> Term {
    let (thread, side) = unpair(thread_and_side, cx);
    let tiles = zipped_divide(layout_in(subject, cx), tiler_of_tiling(tiling, cx), cx);
    let by_thread = composition(tiles, pair(plain(side_modes(tiling, side, cx), cx), KEEP, cx), cx);
    let (tile, repeats) = unpair(by_thread.modes(cx), cx);
    let (threads, values) = unpair(tile, cx);
    // This call is only a check that the thread exists.
    thread_coordinate(single(mode(product(threads, cx), ONE, cx), cx), thread, cx);
    part_at(subject, cons(values, top_level_modes(repeats, cx), cx), offset_of(threads, thread, cx), cx)
}

/// CuTe's `retile_S` and `retile_D`: regroups an MMA's fragment, `(MMA,MMA_M,..)`, as the `(CPY,CPY_M,..)` that this
/// tiled copy expects. The registers stay where they are.
pub(crate) const fn retile(fragment: Term, tiling: Term, cx: &mut Context) -> Term {
    let values = layout_of_tiling(tiling, cx);
    let held = product(items(fragment.modes(cx), cx).head(cx), cx);
    // `owners` maps a coordinate of the tile to its (thread, value) index. Upcasting that by all threads times `held`,
    // the values of one MMA, leaves the number of the MMA among those in one tile of the copy.
    let owners = compose(right_inverse(values, cx).modes(cx), column_major(tile_shape(tiling, cx), cx), cx);
    let groups = widen(owners, product(values.modes(cx).head(cx), cx).mul(held, cx), cx);
    let in_order = tile_by_mode(column_major(held, cx), right_inverse(plain(groups, cx), cx), MULTIPLY, cx);
    let (_, values_per_atom) = unpair(thread_and_value_counts(reference_of(tiling, cx), cx), cx);
    let by_atom = zip_modes(in_order, values_per_atom, DIVIDE, cx);
    let tiles = zipped_divide(fragment, cons(held, map!(cx, groups, |item| product(item, cx)), cx), cx);
    let (tile, repeats) = unpair(composition(tiles, pair(plain(by_atom, cx), KEEP, cx), cx).modes(cx), cx);
    with_modes(fragment, cons(tile, repeats.tail(cx), cx), cx)
}
