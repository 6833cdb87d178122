//! The algebra on views: a part has the elements that the same operation gives on offsets, it stays within its
//! parent, and mutable parts have each element exactly once. Every buffer is as short as its view allows, so that
//! AddressSanitizer sees any stray access.

use std::collections::{BTreeMap, BTreeSet};

use layout_types::prelude::*;
use layout_types::typenum::{U0, U1};
use layout_types::{Error, ErrorKind};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

/// Memory for a layout, in which each element is its own offset.
struct Memory<L> {
    elements: Box<[i64]>,
    origin: usize,
    layout: L,
}

impl<L: Layout> Memory<L> {
    fn of(layout: L) -> Self {
        let span = layout.span();
        Self {
            elements: (span.start.min(0)..span.end).collect(),
            origin: span.start.min(0).unsigned_abs() as usize,
            layout,
        }
    }

    fn view(&self) -> View<'_, i64, L> {
        View::with_origin(&self.elements, self.origin, self.layout).unwrap()
    }

    fn view_mut(&mut self) -> Result<ViewMut<'_, i64, L>, Error> {
        ViewMut::with_origin(&mut self.elements, self.origin, self.layout)
    }

    /// Checks that exactly the view's own elements have changed, each by `change`.
    #[track_caller]
    fn assert_each_changed_by(&self, change: i64) {
        let own: BTreeSet<_> = self.layout.offsets().collect();
        let expected =
            Self::of(self.layout).elements.into_iter().map(|offset| offset + change * i64::from(own.contains(&offset)));
        assert!(self.elements.iter().copied().eq(expected), "{}", self.layout);
    }
}

fn listed(view: View<'_, i64, impl Layout>) -> Vec<i64> {
    view.iter().copied().collect()
}

/// Runs `$check` on seeded matrices with ragged, empty, negative, zero, nested and swizzled modes.
macro_rules! for_each_matrix {
    ($rounds:literal, $check:ident) => {{
        let rng = &mut SmallRng::seed_from_u64(4);
        let mut accepted = 0;
        for _ in 0..$rounds {
            let [m, n] = [(); 2].map(|()| rng.random_range(0..9_i64));
            let [u, v] = [(); 2].map(|()| rng.random_range(-1..3) * [1, 9, 20][rng.random_range(0..3)]);
            accepted += $check(layout!(({m}, {n}):({u}, {v})), rng);
            accepted += $check(layout!(((2, {m}), {n}):(({u}, 100), {v})), rng);
            accepted += $check(layout!(Sw<2, 1, 3> o {m} o ({m}, {n}):({u}, {v})), rng);
        }
        accepted
    }};
}

/// Checks the outcome of one operation on a view and on a mutable one, given its outcome on offsets and on
/// coordinates. Returns 1 if the view accepted it.
#[track_caller]
fn judge(
    parent: impl Layout,
    places: Result<Vec<[i64; 2]>, Error>,
    read: Result<Vec<i64>, Error>,
    written: Option<Result<Vec<i64>, Error>>,
) -> usize {
    let Ok(read) = read else {
        assert!(!matches!(written, Some(Ok(_))), "{parent} is writable where it is not readable");
        return 0;
    };
    // The coordinates are refused only if a mode cannot be divided, and then nothing may be selected.
    let places = places.unwrap_or_default();
    assert!(places.iter().all(|&place| parent.contains(place)), "{parent} gave {places:?}");
    assert_eq!(read, places.iter().map(|&place| parent.at(place)).collect::<Vec<_>>(), "{parent}");
    let distinct = places.iter().collect::<BTreeSet<_>>().len() == places.len();
    match written {
        Some(Ok(written)) => assert!(distinct && written == read, "{parent} repeats {places:?}"),
        Some(Err(error)) => assert_eq!(error.kind(), ErrorKind::Aliasing, "{error}"),
        None => {}
    }
    1
}

/// Applies the same calls to a layout's coordinates, to its view and to its mutable view.
macro_rules! judge {
    ($layout:ident, |$x:ident| $calls:expr) => {{
        let (mut memory, [rows, columns]) = (Memory::of($layout), $layout.extents());
        let $x = make_identity_tensor((rows, columns));
        let places = $calls.map(|part| part.iter_signed().collect());
        let $x = memory.view();
        let read = $calls.map(listed);
        let written = memory.view_mut().ok().map(|$x| $calls.map(|part| listed(part.as_view())));
        judge($layout, places, read, written)
    }};
}

fn small(rng: &mut SmallRng) -> usize {
    rng.random_range(0..5)
}

#[test]
fn a_composition_of_a_view_stays_inside_it() {
    fn check(layout: impl Layout, rng: &mut SmallRng) -> usize {
        let [a, b, c] = [(); 3].map(|()| small(rng));
        let [u, v, w] = [(); 3].map(|()| rng.random_range(-1..4_i64));
        let (down, across) = (layout!(({a}, {b}):({u}, {v})), layout!({c}:{w}));
        judge!(layout, |x| x.try_composition((down, across)))
            + judge!(layout, |x| x.try_composition((a,)))
            + judge!(layout, |x| x.try_window((a, b), (c, u.unsigned_abs() as usize)))
    }
    assert!(for_each_matrix!(2000, check) > 5000);
}

#[test]
fn a_divide_or_a_partition_of_a_view_stays_inside_it() {
    fn check(layout: impl Layout, rng: &mut SmallRng) -> usize {
        let [a, b, i, j] = [(); 4].map(|()| small(rng));
        let spaced = (layout!(2:2), b);
        judge!(layout, |x| x.try_zipped_divide((a, b)))
            + judge!(layout, |x| x.try_logical_divide(spaced))
            + judge!(layout, |x| x.try_local_tile((a, b), (i, j)))
            + judge!(layout, |x| x.try_local_tile(spaced, (i, Keep)))
            + judge!(layout, |x| x.try_local_tile((a, b), i + j))
            + judge!(layout, |x| x.try_outer_partition((a, b), (i, j)))
            + judge!(layout, |x| x.try_outer_partition(spaced, i))
    }
    assert!(for_each_matrix!(1500, check) > 4000);
}

#[test]
fn a_tile_is_refused_only_if_it_overhangs() {
    let memory = Memory::of(layout!(({10}, {19}):({19}, 1)));
    for [i, j] in make_identity_tensor((3, 3)).iter() {
        let tile = memory.view().try_local_tile(layout!((4, 8)), (i, j));
        assert_eq!(
            tile.map(|tile| tile[0]).map_err(|error| error.kind()),
            if i < 2 && j < 2 { Ok((76 * i + 8 * j) as i64) } else { Err(ErrorKind::Bounds) }
        );
    }
}

#[test]
fn thread_partitions_have_each_element_once() {
    fn check(layout: impl Layout, rng: &mut SmallRng) -> usize {
        let mut memory = Memory::of(layout);
        // A nested mode can be dealt out only among threads that divide its first leaf.
        let threads =
            make_ordered_layout((if layout.depth() > 1 { 2 } else { 1 + small(rng) }, 1 + small(rng)), LayoutRight);
        let Ok(mut view) = memory.view_mut() else { return 0 };
        view.reborrow().partitions(threads).for_each(|mut part| part.update(|element| *element += 1000));
        view.reborrow()
            .par_partitions(threads)
            .for_each(|mut part| part.iter_mut().for_each(|element| *element += 2000));
        view.reborrow().par_blocks((2, 3)).for_each(|mut block| block.update(|element| *element += 4000));
        view.par_tiles(layout!((2, 4))).for_each(|tile| match tile {
            Tile::Whole(mut whole) => whole.update(|element| *element += 8000),
            Tile::Edge(mut edge) => edge.update(|element| *element += 8000),
        });
        memory.assert_each_changed_by(15_000);
        1
    }
    assert!(for_each_matrix!(600, check) > 500);
}

#[test]
fn a_ragged_partition_is_cutes_without_what_overhangs() {
    fn check(layout: impl Layout, rng: &mut SmallRng) -> usize {
        let (memory, [rows, columns], threads) = (Memory::of(layout), layout.extents(), layout!((2, 3):(3, 1)));
        let thread = rng.random_range(0..6);
        let places = make_identity_tensor((rows, columns)).local_partition(threads, thread);
        let inside = places.iter::<2>().filter(|&place| layout.contains(place)).map(|place| layout.at(place));
        assert_eq!(listed(memory.view().local_partition(threads, thread)), inside.collect::<Vec<_>>(), "{layout}");
        1
    }
    for_each_matrix!(500, check);
    let whole = Memory::of(layout!((4, 7):(1, 4)));
    assert_eq!(format!("{:#}", whole.view().local_partition(layout!((2, 3):(1, 2)), 3).layout()), "(_2,2):(_2,_12)");
}

#[test]
fn masked_copies_touch_only_what_lies_inside() {
    fn check(layout: impl Layout, _: &mut SmallRng) -> usize {
        let (mut memory, [rows, columns], tile) = (Memory::of(layout), layout.extents(), layout!((4, 6)));
        let Ok(mut view) = memory.view_mut() else { return 0 };
        for [i, j, thread] in make_identity_tensor((rows.div_ceil(4), columns.div_ceil(6), 4)).iter() {
            let mine = make_identity_tensor((rows, columns))
                .local_tile(tile, (i, j))
                .local_partition(layout!((2, 2):(1, 2)), thread);
            let mut values = mine.make_fragment(0);
            view.as_view().load_masked(mine, values.view_mut(), i64::MIN);
            let expected =
                mine.iter::<2>().map(|place| if layout.contains(place) { layout.at(place) } else { i64::MIN });
            assert!(values.view().iter().copied().eq(expected), "{layout}");
            values.view_mut().update(|value| *value += 1000);
            view.store_masked(mine, values.view());
        }
        memory.assert_each_changed_by(1000);
        1
    }
    assert!(for_each_matrix!(500, check) > 400);
}

#[test]
fn elementwise_operations_pair_each_index() {
    fn pairs(from: impl Layout, to: impl Layout) -> usize {
        let (source, mut target) = (Memory::of(from), Memory::of(to));
        let Ok(mut view) = target.view_mut() else { return 0 };
        let mut seen = BTreeMap::new();
        zip_each(source.view(), view.reborrow(), |from, to| assert!(seen.insert(*to, *from).is_none()));
        assert_eq!(seen, to.offsets().zip(from.offsets()).collect(), "{from} to {to}");

        axpby(3, source.view(), -2, view.reborrow());
        assert!(view.as_view().iter().copied().eq(from.offsets().zip(to.offsets()).map(|(x, y)| 3 * x - 2 * y)));
        copy(source.view(), view.reborrow());
        assert_eq!(listed(view.as_view()), listed(source.view()), "{from} to {to}");
        view.iter_mut().zip(to.offsets()).for_each(|(element, offset)| *element = offset);
        target.assert_each_changed_by(0);
        1
    }
    fn check(layout: impl Layout, _: &mut SmallRng) -> usize {
        let [rows, columns] = layout.extents();
        pairs(layout, make_layout(rows * columns))
            + pairs(layout, make_ordered_layout((columns, rows), LayoutRight))
            + pairs(make_ordered_layout((rows, columns), LayoutRight), layout)
    }
    assert!(for_each_matrix!(400, check) > 2500);

    // Static shapes are cut where either has a boundary, and swizzles shorten the runs.
    let swizzled = layout!(Sw<2, 2, 3> o (8, 32):(32, 1));
    let accepted = pairs(layout!((4, 6):(7, 1)), layout!((2, 2, 3, 2):(1, 2, 8, 4)))
        + pairs(layout!((2, 3):(3, 1)), layout!((3, 2):(2, 1)))
        + pairs(
            layout!(((2, 2), (2, 2), (2, 2), (2, 2, 2)):((256, 1), (128, 2), (64, 4), (32, 8, 16))),
            layout!(512:-1),
        )
        + pairs(swizzled, layout!((8, 32):(32, 1)))
        + pairs(layout!((8, 32):(34, 1)), swizzled)
        + pairs(layout!(Sw<1, 3, -1> o (8, 32):(32, 1)), swizzled)
        + pairs(layout!(Sw<2, 2, 3> o 2 o (8, 32):(34, 1)), swizzled)
        + (0..9).map(|n| pairs(layout!(Sw<2, 2, 3> o {n} o (8, 32):({32 + n / 2}, 1)), swizzled)).sum::<usize>();
    assert_eq!(accepted, 16);
}

/// The lengths of the runs in which both layouts' elements are visited one after another.
fn visited_run(from: impl Layout, to: impl Layout) -> usize {
    let (source, mut target, mut visits) = (Memory::of(from), Memory::of(to), Vec::new());
    zip_each(source.view(), target.view_mut().unwrap(), |from, to| visits.push((*from, *to)));
    visits.chunk_by(|before, after| *after == (before.0 + 1, before.1 + 1)).map(<[_]>::len).min().unwrap()
}

#[test]
fn elements_are_visited_in_runs_of_the_common_vector() {
    fn check(from: impl Layout, to: impl Layout, vector: usize) {
        assert_eq!(
            (from.max_common_vector(to).value() as usize, visited_run(from, to)),
            (vector, vector),
            "{from} to {to}"
        );
    }
    check(layout!((4, 8):(8, 1)), layout!((4, 8):(16, 1)), 8);
    check(layout!((2, 3, 4):(4, 20, 1)), layout!((2, 3, 4):(4, 8, 1)), 8);
    check(layout!((12, 2):(1, 13)), layout!((4, 6):(1, 5)), 4);
    check(layout!(Sw<3, 3, 3> o (8, 64):(64, 1)), layout!((8, 64):(64, 1)), 8);
    check(layout!((4, 8):(8, 1)), layout!((4, 8):(1, 4)), 1);
}

#[test]
fn a_fold_visits_what_next_does() {
    fn check(layout: impl Layout, rng: &mut SmallRng) -> usize {
        let (skipped, mut folded, mut stepped) = (small(rng) % 3, Vec::new(), Vec::new());
        layout.offsets().skip(skipped).for_each(|offset| folded.push(offset));
        for offset in layout.offsets().skip(skipped) {
            stepped.push(offset);
        }
        assert_eq!(folded, stepped, "{layout}");
        1
    }
    for_each_matrix!(300, check);
}

#[test]
fn a_recast_view_has_the_same_bytes() {
    let rng = &mut SmallRng::seed_from_u64(5);
    let mut accepted = 0;
    for _ in 0..3000 {
        let ([m, n], stride) = ([(); 2].map(|()| rng.random_range(0..9)), rng.random_range(-12..13));
        let memory = Memory::of(layout!(({m}, {n}):(1, {stride})));
        let halves = memory.view().recast::<u32>();
        assert!(halves.iter().copied().eq(memory.view().iter().flat_map(|&x| bytes_as_halves(x))));
        if let Ok(vectors) = memory.view().try_recast::<[i64; 4]>() {
            assert!(vectors.iter().flatten().eq(memory.view().iter()), "{}", memory.layout);
            accepted += usize::from(m * n > 0);
        }
    }
    assert!(accepted > 100);
    fn bytes_as_halves(x: i64) -> [u32; 2] {
        let bytes = x.to_ne_bytes();
        [0, 4].map(|start| u32::from_ne_bytes(bytes[start..][..4].try_into().unwrap()))
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, kind: ErrorKind, reason: &str) {
    let error = outcome.err().expect("it was accepted");
    assert!(error.kind() == kind && error.to_string().contains(reason), "{error}");
}

#[test]
fn a_recast_never_takes_in_foreign_memory() {
    let (words, partial) = ([0_u64; 64], "whole, aligned runs of 4");
    let bytes = View::new(&words, layout!(64:1)).unwrap().recast::<u8>();
    assert_refused(bytes.window(layout!(8), 1).try_recast::<u32>(), ErrorKind::Bounds, "multiple of 4 bytes");
    assert_refused(bytes.composition(layout!(6:1)).try_recast::<u32>(), ErrorKind::Bounds, partial);
    assert_refused(bytes.composition(layout!(4:2)).try_recast::<u32>(), ErrorKind::Bounds, partial);
    assert_refused(bytes.composition(layout!((2, 2):(1, 1))).try_recast::<u32>(), ErrorKind::Bounds, partial);
    assert_refused(bytes.composition(layout!(4:4)).try_recast::<u32>(), ErrorKind::Bounds, partial);
    assert_refused(
        View::with_origin(&[0_u8; 4], 3, layout!(4:-1)).unwrap().try_recast::<[u8; 4]>(),
        ErrorKind::Bounds,
        partial,
    );
    let mixed = View::new(&[0_u8; 64], layout!(Sw<2, 1, 3> o 64:1)).unwrap();
    assert_refused(mixed.try_recast::<[u8; 4]>(), ErrorKind::Law, "inside an element of 4");
    assert_eq!(mixed.recast::<[u8; 2]>().layout().to_string(), "Sw<2,0,3> o 0 o 32:1");
    assert_eq!(bytes.recast::<half::bf16>().layout().size(), 256);
}

#[test]
fn every_way_of_aliasing_is_refused() {
    let mut memory = Memory::of(layout!((32, 32):(32, 1)));
    let (mut view, twice, shared) =
        (memory.view_mut().unwrap(), "can select an element twice", "threads would share each element");
    let aliasing = ErrorKind::Aliasing;

    // A broadcast, a halo, and a tile that repeats.
    assert_refused(view.reborrow().try_composition(layout!((4, 2):(1, 0))), aliasing, twice);
    assert_refused(view.reborrow().try_composition(layout!(<({30}, 3):(1, 1), _>)), aliasing, twice);
    assert_refused(view.reborrow().try_zipped_divide(layout!(<(2, 2):(1, 0), 4>)), aliasing, twice);
    assert_refused(view.reborrow().try_local_tile(layout!(<(2, 2):(1, 0), 4>), 0), aliasing, twice);
    assert_refused(view.reborrow().try_select::<(U0, U0)>(), ErrorKind::Bounds, "each mode of the view once");
    assert_refused(view.reborrow().try_select::<(U1,)>(), ErrorKind::Bounds, "each mode of the view once");

    // A projection, an MMA's inputs, a C that is split along K, and the lanes that an instruction ignores.
    assert_refused(
        view.reborrow().try_local_partition_by(layout!((2, 3):(1, 2)), 3, layout!((1, X))),
        aliasing,
        shared,
    );
    let warps = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2, 2, 2))).get_slice(0);
    assert_refused(warps.try_partition_A(view.reborrow()), aliasing, shared);
    assert_refused(warps.try_partition_B(view.reborrow()), aliasing, shared);
    assert_refused(warps.try_partition_C(view.reborrow()), aliasing, shared);
    let warpgroup = layout!(make_tiled_mma(SM90_64x8x16_F32F16F16_SS)).get_slice(0);
    assert_refused(warpgroup.try_partition_B(view.reborrow()), aliasing, twice);
    let stmatrix =
        layout!(make_tiled_copy(Copy_Atom<SM90_U32x1_STSM_N, u16>, (8, 4):(4, 1), (1, 2):(0, 1))).get_slice(0);
    assert_refused(stmatrix.try_partition_D(view.reborrow()), aliasing, twice);

    // Each of them can be read.
    let view = view.as_view();
    assert_eq!(view.composition(layout!((4, 2):(1, 0)))[5], 32);
    assert_eq!(view.local_partition_by(layout!((2, 3):(1, 2)), 3, layout!((1, X)))[0], 32);
    assert_eq!([warps.partition_A(view)[1], warpgroup.partition_B(view)[1], stmatrix.partition_D(view)[1]], [1, 32, 1]);
}

#[test]
#[should_panic(expected = "(4,2):(1,0) skips or repeats a number")]
fn threads_with_one_number_get_no_partitions() {
    let _ = Memory::of(layout!((8, 8):(8, 1))).view_mut().unwrap().partitions(layout!((4, 2):(1, {0})));
}

#[test]
fn an_empty_view_has_no_part_with_elements() {
    let memory = Memory::of(layout!((4, {0}):(1, 4)));
    assert_refused(memory.view().try_composition((2,)), ErrorKind::Bounds, "index 0 of a mode that has 0");
    assert_refused(memory.view().try_slice((Keep, 0)), ErrorKind::Bounds, "0 is not below 0");
    assert_refused(memory.view().try_with_shape(1), ErrorKind::Bounds, "index 0 of a mode that has 0");
    assert_eq!(memory.view().local_partition(layout!(2:1), 1).layout().size(), 0);
}

#[test]
fn a_view_can_be_seen_through_a_swizzle() {
    let memory = Memory::of(layout!(20:1));
    assert_eq!(listed(memory.view().composition(layout!(Sw<2, 0, 2> o (4, 4):(4, 1))).slice((1, Keep))), [5, 4, 7, 6]);
    assert_refused(
        memory.view().window(3, 0).try_composition(layout!(Sw<1, 0, 1> o 3:1)),
        ErrorKind::Operand,
        "with its swizzle",
    );
}

/// The rows of the known faults that are about partitions.
#[test]
fn projections_keep_the_modes_that_are_marked() {
    let part = make_tensor(layout!((4, 6):(1, 4))).local_partition_by(layout!((2, 3):(1, 2)), 3, layout!((1, X)));
    let tile = make_tensor(layout!((8, 6):(1, 8))).local_tile_by(layout!(<4, 2, 3>), (1, 0, Keep), layout!((1, X, 1)));
    assert_eq!([part.to_string(), tile.to_string()], ["1 o (2,6):(2,4)", "4 o (4,3,2):(1,8,24)"]);
    assert_eq!(layout!(local_tile((8, 6):(1, 8), <4, 2, 3>, ({1}, 0, _), (1, X, 1))).to_string(), tile.to_string());
}
