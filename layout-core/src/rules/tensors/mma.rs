//! Multiply-accumulate atoms, and their tilings over threads.
//!
//! An atom's parts are its shape (M,N,K), its threads, and for A, B and C the layout from (thread, value) to a
//! column-major index of (M,K), (N,K) or (M,N). A tiling's parts are the atom, the layout of its copies over (M,N,K),
//! and a tile for each of M, N and K. `which` is 0, 1 or 2, for A, B or C.

use super::*;

/// An operand's two items of a list over (M,N,K).
pub(crate) const fn of_operand(list: Term, which: Term, cx: &mut Context) -> Term {
    let (m, n, k) = untriple(list, cx);
    if which.is(TWO) { pair(m, n, cx) } else { pair(if which.is(ZERO) { m } else { n }, k, cx) }
}

/// Checks that `values` is a layout from (thread, value), for `threads`, that reaches each index below `count` and
/// no other.
pub(crate) const fn check_thread_values(values: Term, threads: Term, count: Term, cx: &mut Context) {
    if !values.is_layout() || !threads.is_layout() {
        return cx.refuse(&fault::NOT_A_LAYOUT, &[if values.is_layout() { threads } else { values }]);
    }
    let modes = unswizzled(values, cx);
    let per_thread = rank(values, cx).is(TWO) && product(modes.head(cx), cx).is(size(threads, cx));
    ensure(per_thread, &fault::NOT_THREAD_VALUES, &[values, size(threads, cx)], cx);
    let held = shrink_zero_strides(modes, cx);
    require(
        is_numbering(held, cx).and(product(held, cx).equals(count, cx), cx),
        &fault::TILE_NOT_HELD,
        &[values, count],
        cx,
    );
    require(is_one_to_one(unswizzled(threads, cx), cx), &fault::THREAD_GAPS, &[threads], cx);
}

pub(crate) const fn check_mma_atom(parts: Term, cx: &mut Context) {
    let (shape, threads) = unpair(parts, cx);
    let mut three_extents = shape.is_tuple() && length(shape, cx).payload == 3;
    each!(cx, shape, |extent| three_extents &= ZERO.is_below(extent));
    if !three_extents || !parts.is_tuple() || length(parts, cx).payload != 5 || !is_static(parts, cx) {
        return cx.refuse(&fault::BAD_MMA_ATOM, &[]);
    }
    let mut which = ZERO;
    each!(cx, skip(parts, TWO, cx), |values| {
        check_thread_values(values, threads, product(of_operand(shape, which, cx), cx), cx);
        which = which.add(ONE, cx);
    });
}

pub(crate) const fn make_mma_atom(parts: Term, cx: &mut Context) -> Term {
    check_mma_atom(parts, cx);
    mma_atom(parts, NIL, cx)
}

/// The atom of a SIMD kernel, whose threads are a vector's lanes. For one step of K, every lane holds a column of A
/// and its own part of a row of B. Its values of C are a row's vectors, and then the rows.
pub(crate) const fn register_tile(rows: Term, columns: Term, lanes: Term, cx: &mut Context) -> Term {
    require(lanes.divides(columns, cx), &fault::BLOCK_DOES_NOT_DIVIDE, &[columns, lanes], cx);
    let (row, vectors) = (mode(lanes, ONE, cx), mode(columns.div(lanes, cx), lanes, cx));
    let column = mode(rows, ONE, cx);
    let (a, b) = (pair(mode(lanes, ZERO, cx), column, cx), pair(row, vectors, cx));
    let (lane, along) = unpair(compose(mode(columns, rows, cx), b, cx), cx);
    let c = pair(lane, pair(along, column, cx), cx);
    let operands = triple(plain(a, cx), plain(b, cx), plain(c, cx), cx);
    make_mma_atom(cons(triple(rows, columns, ONE, cx), cons(plain(row, cx), operands, cx), cx), cx)
}

/// A part of an atom, or of a tiling's atom.
pub(crate) const fn atom_part(subject: Term, index: Term, cx: &mut Context) -> Term {
    let atom = if subject.is_tiled() { subject.components(cx).head(cx) } else { subject };
    nth(atom.components(cx), index, cx)
}

pub(crate) const fn mma_part(atom: Term, index: Term, cx: &mut Context) -> Term {
    atom_part(atom, index, cx)
}

/// The threads of either kind of atom.
pub(crate) const fn atom_threads(atom: Term, cx: &mut Context) -> Term {
    let first = atom_part(atom, ZERO, cx);
    if first.is_layout() { first } else { atom_part(atom, ONE, cx) }
}

pub(crate) const fn make_tiled_mma(atom: Term, atoms: Term, tiles: Term, cx: &mut Context) -> Term {
    let shape = atom.components(cx).head(cx);
    let given = if atoms.is_layout() { unswizzled(atoms, cx) } else { column_major(atoms, cx) };
    let grid = padded(given, length(shape, cx), cx);
    check_rank_fits(items(tiles, cx), shape, cx);
    let covered = zip!(cx, shape, grid, |extent, item| extent.mul(product(item, cx), cx));
    let tiler = zip!(cx, covered, items(tiles, cx), |extent, tile| {
        if !tile.is_keep() {
            ensure(!tile.is_tuple(), &fault::TUPLE_MEETS_LEAF, &[tile, extent], cx);
            require(extent.divides(size(tile, cx), cx), &fault::ATOMS_DO_NOT_DIVIDE, &[size(tile, cx), extent], cx);
        }
        if tile.is_keep() { extent } else { tile }
    });
    let parts = triple(atom, plain(grid, cx), tiler, cx);
    ensure(is_static(parts, cx), &fault::NOT_STATIC, &[], cx);
    require(is_one_to_one(grid, cx), &fault::THREAD_GAPS, &[grid], cx);
    require(ONE.at_most(product(grid, cx), cx), &fault::EMPTY, &[], cx);
    furthest_index(grid, cx);
    tiled_mma(parts, NIL, cx)
}

/// An MMA's layout of atoms, or a copy's layout from (thread, value) to the tile.
pub(crate) const fn layout_of_tiling(tiling: Term, cx: &Context) -> Term {
    tiling.components(cx).tail(cx).head(cx)
}

/// The tile for each mode, of either kind of tiling.
pub(crate) const fn tiler_of(tiling: Term, cx: &Context) -> Term {
    tiling.components(cx).tail(cx).tail(cx).head(cx)
}

/// The extents of the tile that either kind of tiling covers.
pub(crate) const fn tile_shape(tiling: Term, cx: &mut Context) -> Term {
    map!(cx, items(tiler_of(tiling, cx), cx), |tile| size(tile, cx))
}

/// The thread at each (lane of the atom, M, N, K).
pub(crate) const fn get_thr_layout_vmnk(tiling: Term, cx: &mut Context) -> Term {
    tiled_product(atom_part(tiling, ONE, cx), layout_of_tiling(tiling, cx), cx)
}

const fn atom_counts(tiling: Term, cx: &mut Context) -> Term {
    map!(cx, layout_of_tiling(tiling, cx).modes(cx), |item| product(item, cx))
}

/// `zipped_divide` by tiles that are expected to fit. Its proof for a view takes fewer run-time steps.
const fn divide_exactly(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    let divided = zip_modes(operand.modes(cx), tiler, DIVIDE, cx);
    check_same_size(operand.modes(cx), divided, cx);
    like(operand, divided, cx)
}

/// An operand's layout as ((lane, (atom, atom)), (value, (repeat, repeat, other modes...))).
const fn by_thread(operand: Term, tiling: Term, which: Term, cx: &mut Context) -> Term {
    let permuted = logical_divide(operand, of_operand(tiler_of(tiling, cx), which, cx), cx);
    let atoms = divide_exactly(permuted, of_operand(atom_part(tiling, ZERO, cx), which, cx), cx);
    let values = composition(atoms, pair(atom_part(tiling, which.add(TWO, cx), cx), KEEP, cx), cx);
    divide_exactly(values, pair(KEEP, of_operand(atom_counts(tiling, cx), which, cx), cx), cx)
}

/// A thread's part of an operand, as (value, repeat, repeat, other modes...). `who` is the pair (thread, which).
pub(crate) const fn mma_partition(subject: Term, tiling: Term, who: Term, cx: &mut Context) -> Term {
    let (thread, which) = unpair(who, cx);
    let (threads, held) = unpair(by_thread(layout_in(subject, cx), tiling, which, cx).modes(cx), cx);
    let (values, repeats) = unpair(held, cx);
    let numbering = get_thr_layout_vmnk(tiling, cx).modes(cx);
    let (lane, atom) = thread_coordinate(numbering, thread, cx).parts(cx);
    let place = pair(lane, of_operand(atom, which, cx), cx);
    // A view's safety rests on these two checks, not on how the tiling was made.
    check_coordinate(place, threads, IN_BOUNDS, cx);
    let distinct = pair(numbering.head(cx), of_operand(numbering.tail(cx), which, cx), cx);
    check_unshared(product(numbering, cx).div(product(distinct, cx), cx), cx);
    let offset = offset_of(threads, place, cx);
    part_at(subject, cons(values, repeats, cx), offset, cx)
}

/// The layout of the registers that hold a thread's part.
pub(crate) const fn mma_fragment(subject: Term, tiling: Term, who: Term, cx: &mut Context) -> Term {
    let part = mma_partition(subject, tiling, who, cx).layout(cx);
    let (_, which) = unpair(who, cx);
    if which.is(TWO) { make_layout(shape(part, cx), cx) } else { make_fragment_like(part, cx) }
}

/// The layout from (thread, value) to a column-major index of an operand's tile.
pub(crate) const fn mma_layout_tv(tiling: Term, which: Term, cx: &mut Context) -> Term {
    let tile = make_layout(of_operand(tile_shape(tiling, cx), which, cx), cx);
    let held = by_thread(tile, tiling, which, cx).modes(cx);
    // Atoms that differ only along the mode that the operand lacks hold the same elements.
    let (m, n) = unpair(atom_counts(tiling, cx), cx);
    let over_m_and_n = if which.is(ZERO) {
        pair(mode(m, ONE, cx), mode(n, ZERO, cx), cx)
    } else {
        pair(mode(m, ZERO, cx), mode(n, ONE, cx), cx)
    };
    let spreading = pair(pair(KEEP, pair(plain(over_m_and_n, cx), KEEP, cx), cx), KEEP, cx);
    let (lane, atoms) = unpair(held.head(cx), cx);
    let k = nth(atom_counts(tiling, cx), TWO, cx);
    let with_k = if k.is(ONE) { held } else { cons(triple(lane, atoms, mode(k, ZERO, cx), cx), held.tail(cx), cx) };
    let every_atom = if which.is(TWO) { with_k } else { compose_by_mode(held, spreading, cx) };

    let threads = get_thr_layout_vmnk(tiling, cx);
    let places = right_inverse(plain(pair(threads.modes(cx), complement(threads, NIL, cx).modes(cx), cx), cx), cx);
    let working = pair(mode(size(threads, cx), ONE, cx), mode(ONE, ZERO, cx), cx);
    plain(compose_by_mode(every_atom, pair(plain(compose(working, places.modes(cx), cx), cx), KEEP, cx), cx), cx)
}
