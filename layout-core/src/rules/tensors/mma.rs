//! MMA atoms, and their tilings over threads: CuTe's `MMA_Atom` and `TiledMMA`.
//!
//! | Term | Components, in order |
//! |---|---|
//! | An atom | The shape (M,N,K); `ThrID`, the layout of its threads; the TV layouts of A, B and C |
//! | A tiling | The atom; the layout of the atom's copies over (M,N,K); the tiler: a tile for each of M, N and K |
//!
//! A TV layout maps (thread, value) to a column-major index of (M,K) for A, (N,K) for B, or (M,N) for C. A parameter
//! named `matrix` is 0 for A, 1 for B and 2 for C.

use super::*;

/// From a list with items for (M,N,K), takes (M,K) for A, (N,K) for B, or (M,N) for C.
pub(crate) const fn items_for_matrix(list: Term, matrix: Term, cx: &mut Context) -> Term {
    let (m, n, k) = untriple(list, cx);
    if matrix.is(TWO) { pair(m, n, cx) } else { pair(if matrix.is(ZERO) { m } else { n }, k, cx) }
}

/// Checks that `values` is a TV layout for `threads`, and that it gives exactly the indices below `count`. An index may
/// repeat only through a stride of 0.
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
    let mut matrix = ZERO;
    each!(cx, skip(parts, TWO, cx), |values| {
        check_thread_values(values, threads, product(items_for_matrix(shape, matrix, cx), cx), cx);
        matrix = matrix.add(ONE, cx);
    });
}

pub(crate) const fn make_mma_atom(parts: Term, cx: &mut Context) -> Term {
    check_mma_atom(parts, cx);
    mma_atom(parts, NIL, cx)
}

/// The atom of a SIMD microkernel's `rows` x `columns` tile, with K = 1. Its threads are the lanes of a vector.
///
/// Every lane holds the whole column of A, which is a broadcast. B's row is split into vectors, so a lane holds one
/// element of each vector. A lane's values of C are (vector within a row, row).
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

/// The component at `index` of an atom, or of a tiling's atom.
pub(crate) const fn atom_part(subject: Term, index: Term, cx: &mut Context) -> Term {
    let atom = if subject.is_tiled() { subject.components(cx).head(cx) } else { subject };
    nth(atom.components(cx), index, cx)
}

pub(crate) const fn mma_part(atom: Term, index: Term, cx: &mut Context) -> Term {
    atom_part(atom, index, cx)
}

/// The `ThrID` layout, which is the first component of a copy atom and the second of an MMA atom.
pub(crate) const fn atom_threads(atom: Term, cx: &mut Context) -> Term {
    let first = atom_part(atom, ZERO, cx);
    if first.is_layout() { first } else { atom_part(atom, ONE, cx) }
}

/// `atoms` is the layout or shape of the atom's copies over (M,N,K). A `_` or a missing item in `tiles` defaults to the
/// extent that those copies cover.
pub(crate) const fn make_tiled_mma(atom: Term, atoms: Term, tiles: Term, cx: &mut Context) -> Term {
    let shape = atom.components(cx).head(cx);
    let given = if atoms.is_layout() { unswizzled(atoms, cx) } else { column_major(atoms, cx) };
    let grid = padded_to_rank(given, length(shape, cx), cx);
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

/// A tiled MMA's layout of atoms over (M,N,K), or a tiled copy's TV layout.
pub(crate) const fn layout_of_tiling(tiling: Term, cx: &Context) -> Term {
    tiling.components(cx).tail(cx).head(cx)
}

/// The tiler of a tiled MMA or a tiled copy, with one tile for each mode.
pub(crate) const fn tiler_of_tiling(tiling: Term, cx: &Context) -> Term {
    tiling.components(cx).tail(cx).tail(cx).head(cx)
}

/// The extents of the tile that a tiled MMA or a tiled copy covers.
pub(crate) const fn tile_shape(tiling: Term, cx: &mut Context) -> Term {
    map!(cx, items(tiler_of_tiling(tiling, cx), cx), |tile| size(tile, cx))
}

/// The layout from (lane of the atom, atom along M, along N, along K) to a thread's number.
pub(crate) const fn get_thr_layout_vmnk(tiling: Term, cx: &mut Context) -> Term {
    tiled_product(atom_part(tiling, ONE, cx), layout_of_tiling(tiling, cx), cx)
}

/// The numbers of atoms along (M,N,K).
const fn atom_counts(tiling: Term, cx: &mut Context) -> Term {
    map!(cx, layout_of_tiling(tiling, cx).modes(cx), |item| product(item, cx))
}

/// `zipped_divide` by tiles that should divide the operand exactly. For a view it only compares sizes, which takes
/// fewer run-time steps than the general check of bounds.
const fn divide_exactly(operand: Term, tiler: Term, cx: &mut Context) -> Term {
    let divided = zip_modes(operand.modes(cx), tiler, DIVIDE, cx);
    check_same_size(operand.modes(cx), divided, cx);
    with_modes(operand, divided, cx)
}

/// CuTe's `thrfrg_A`, `thrfrg_B` and `thrfrg_C`: regroups the layout of a matrix as (thread, the thread's elements).
/// For A the result is `((ThrV,(ThrM,ThrK)),(FrgV,(RestM,RestK,..)))`.
const fn by_thread(operand: Term, tiling: Term, matrix: Term, cx: &mut Context) -> Term {
    let permuted = logical_divide(operand, items_for_matrix(tiler_of_tiling(tiling, cx), matrix, cx), cx);
    // ((AtomM,AtomK),(RestM,RestK,..))
    let atoms = divide_exactly(permuted, items_for_matrix(atom_part(tiling, ZERO, cx), matrix, cx), cx);
    // ((ThrV,FrgV),(RestM,RestK,..))
    let values = composition(atoms, pair(atom_part(tiling, matrix.add(TWO, cx), cx), KEEP, cx), cx);
    divide_exactly(values, pair(KEEP, items_for_matrix(atom_counts(tiling, cx), matrix, cx), cx), cx)
}

/// CuTe's `partition_A`, `partition_B` and `partition_C`: one thread's part of a matrix. For A its modes are
/// `(MMA,MMA_M,MMA_K,..)`. An operation has at most three operands, so the thread and the matrix come as a pair.
pub(crate) const fn mma_partition(subject: Term, tiling: Term, thread_and_matrix: Term, cx: &mut Context) -> Term {
    let (thread, matrix) = unpair(thread_and_matrix, cx);
    let (threads, held) = unpair(by_thread(layout_in(subject, cx), tiling, matrix, cx).modes(cx), cx);
    let (values, repeats) = unpair(held, cx);
    let numbering = get_thr_layout_vmnk(tiling, cx).modes(cx);
    let (lane, atom) = thread_coordinate(numbering, thread, cx).parts(cx);
    let place = pair(lane, items_for_matrix(atom, matrix, cx), cx);
    // A view's safety rests on the next two checks, and not on the checks that made the tiling.
    check_coordinate(place, threads, IN_BOUNDS, cx);
    // Threads that differ only along the mode that this matrix lacks get the same elements.
    let distinct = pair(numbering.head(cx), items_for_matrix(numbering.tail(cx), matrix, cx), cx);
    check_unshared(product(numbering, cx).div(product(distinct, cx), cx), cx);
    let offset = offset_of(threads, place, cx);
    part_at(subject, cons(values, repeats, cx), offset, cx)
}

/// CuTe's `partition_fragment_A`, `_B` and `_C`: the layout of the registers that hold a thread's part.
pub(crate) const fn mma_fragment(subject: Term, tiling: Term, thread_and_matrix: Term, cx: &mut Context) -> Term {
    let part = mma_partition(subject, tiling, thread_and_matrix, cx).layout(cx);
    let (_, matrix) = unpair(thread_and_matrix, cx);
    let model = if part.swizzling(cx).is_nil() {
        part
    } else {
        let threads = by_thread(layout_in(subject, cx), tiling, matrix, cx).modes(cx).head(cx);
        plain(strides_of_any_thread(part.swizzling(cx).head(cx), threads, part.modes(cx), cx), cx)
    };
    if matrix.is(TWO) { make_layout(shape(model, cx), cx) } else { make_fragment_like(model, cx) }
}

/// CuTe's `partition_shape_A`, `_B` and `_C`: the shape of any thread's part of a matrix of the shape `whole`.
pub(crate) const fn mma_partition_shape(tiling: Term, whole: Term, matrix: Term, cx: &mut Context) -> Term {
    let (_, held) = unpair(by_thread(make_layout(shape(whole, cx), cx), tiling, matrix, cx).modes(cx), cx);
    let (values, repeats) = unpair(held, cx);
    extents(cons(values, repeats, cx), cx)
}

/// CuTe's `get_layoutA_TV`, `get_layoutB_TV` and `get_layoutC_TV`: the layout from (thread, value) to a column-major
/// index of the matrix's tile.
pub(crate) const fn mma_layout_tv(tiling: Term, matrix: Term, cx: &mut Context) -> Term {
    let tile = make_layout(items_for_matrix(tile_shape(tiling, cx), matrix, cx), cx);
    let held = by_thread(tile, tiling, matrix, cx).modes(cx);
    // `held` has no thread mode for the dimension that the matrix lacks: N for A, M for B, K for C. Add that mode with
    // the stride 0, since atoms that differ only along it hold the same elements.
    let (m, n) = unpair(atom_counts(tiling, cx), cx);
    let over_m_and_n = if matrix.is(ZERO) {
        pair(mode(m, ONE, cx), mode(n, ZERO, cx), cx)
    } else {
        pair(mode(m, ZERO, cx), mode(n, ONE, cx), cx)
    };
    let spreading = pair(pair(KEEP, pair(plain(over_m_and_n, cx), KEEP, cx), cx), KEEP, cx);
    let (lane, atoms) = unpair(held.head(cx), cx);
    let k = nth(atom_counts(tiling, cx), TWO, cx);
    let with_k = if k.is(ONE) { held } else { cons(triple(lane, atoms, mode(k, ZERO, cx), cx), held.tail(cx), cx) };
    let every_atom = if matrix.is(TWO) { with_k } else { compose_by_mode(held, spreading, cx) };

    // The thread mode is now (lane, M, N, K). Compose it with the inverse of the threads' numbering, so that it takes a
    // thread's number. The complement fills the numbers that the tiling skips.
    let threads = get_thr_layout_vmnk(tiling, cx);
    let places = right_inverse(plain(pair(threads.modes(cx), complement(threads, NIL, cx).modes(cx), cx), cx), cx);
    // A padded numbering, such as `(2,2):(1,3)`, has gaps that no complement fills, and its inverse omits threads.
    require(cosize(threads, cx).at_most(size(places, cx), cx), &fault::THREAD_GAPS, &[threads], cx);
    let working = pair(mode(size(threads, cx), ONE, cx), mode(ONE, ZERO, cx), cx);
    plain(compose_by_mode(every_atom, pair(plain(compose(working, places.modes(cx), cx), cx), KEEP, cx), cx), cx)
}
