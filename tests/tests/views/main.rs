//! Views stay within their memory, and mutable parts cover each element exactly once.

mod run_time;
mod splits;

use std::collections::BTreeSet;

use layout_tests::samples::Sampler;
use layout_types::ErrorKind;
use layout_types::prelude::*;
use rand::Rng;

/// Adds 1 to each element of each tile, and checks that against the layout.
fn tiles_cover(layout: impl Layout, shape: impl Tree) {
    let span = layout.span();
    let (origin, len) = (span.start.min(0).unsigned_abs() as usize, (span.end - span.start.min(0)) as usize);
    let mut counts = vec![0; len];
    let mut view = ViewMut::with_origin(&mut counts, origin, layout).unwrap();
    for tile in view.reborrow().tiles(shape) {
        match tile {
            Tile::Whole(mut whole) => {
                assert_eq!(whole.layout().size(), make_layout(shape).size());
                whole.iter_mut().for_each(|count| *count += 1);
            }
            Tile::Edge(mut edge) => edge.iter_mut().for_each(|count| *count += 1),
        }
    }
    view.blocks(shape).for_each(|mut block| block.iter_mut().for_each(|count| *count += 10));
    let inside: BTreeSet<_> = layout.offsets().map(|offset| (origin as i64 + offset) as usize).collect();
    assert_eq!(
        counts,
        (0..len).map(|index| if inside.contains(&index) { 11 } else { 0 }).collect::<Vec<_>>(),
        "{layout}"
    );
}

#[test]
fn tiles_cover_each_element_once() {
    for (rows, columns) in (0..11).flat_map(|rows| (0..20).map(move |columns| (rows, columns))) {
        tiles_cover(layout!(({rows}, {columns}):({columns}, 1)), layout!((4, 8)));
        tiles_cover(layout!(({rows}, {columns}):(-2, {2 * rows + 1})), (3, 1));
        tiles_cover(layout!(Sw<2, 1, 3> o 5 o ({rows}, {columns}):(32, 1)), layout!((2, 3)));
        tiles_cover(layout!(((2, {rows}), {columns}):((1, {2 * columns}), 2)), layout!((4, 3)));
        tiles_cover(layout!(((2, {rows}), {columns}):((1, {2 * columns}), 2)), layout!(((1, 3), 5)));
    }
    tiles_cover(layout!((4, 5):(5, 1)), layout!(8));
    tiles_cover(layout!(7:1), (3,));
}

#[test]
fn a_tile_holds_the_elements_at_its_coordinates() {
    let data: Vec<_> = (0..190).collect();
    let matrix = View::new(&data, layout!((10, 19):(19, 1))).unwrap();
    for (i, j) in (0..10).flat_map(|i| (0..19).map(move |j| (i, j))) {
        assert_eq!(matrix.block(layout!((4, 8)), (i / 4, j / 8))[(i % 4, j % 8)], matrix[(i, j)]);
        assert_eq!((matrix.slice((i, Keep))[j], matrix.transposed()[(j, i)]), (19 * i + j, 19 * i + j));
    }
}

#[test]
fn transposing_a_batch_transposes_each_matrix() {
    let batch = View::new(&[0; 48], layout!((2, (3, 2), {4}):(6, (1, 3), 12))).unwrap();
    assert_eq!(batch.transposed().layout(), layout!(((3, 2), 2, {4}):((1, 3), 6, 12)));
}

#[test]
#[should_panic(expected = "cannot take tile (3,0) of (10,19):(19,1) tiled by (4,8): 3 is not below 3")]
fn a_tile_past_the_edge_panics() {
    View::new(&[0; 190], layout!((10, 19):(19, 1))).unwrap().tile(layout!((4, 8)), (3, 0));
}

#[test]
#[should_panic(expected = "steps of 4 cross the extent 6 unevenly")]
fn tiles_that_are_not_shifts_of_one_another_panic() {
    let _ = View::new(&[0; 30], layout!(({6}, 5):(5, 1))).unwrap().tiles(4);
}

#[test]
#[should_panic(expected = "cannot slice a view of (2,3):(3,1) at (2,_): 2 is not below 2")]
fn a_slice_past_the_edge_panics() {
    View::new(&[0; 6], layout!((2, 3):(3, 1))).unwrap().slice((2, Keep));
}

#[test]
fn coordinates_are_checked_mode_by_mode() {
    let matrix = View::new(&[0; 6], layout!((2, 3):(1, 2))).unwrap();
    assert!(
        matrix.get((2, 0)).is_none()
            && matrix.get((-1, 1)).is_none()
            && matrix.get(6).is_none()
            && matrix.get(usize::MAX).is_none()
    );
    assert!(matrix.get((1, 2)).is_some());
}

#[test]
fn a_view_is_made_exactly_when_its_offsets_fit_and_a_mutable_one_never_repeats() {
    let (mut sampler, mut writable) = (Sampler::new(6), 0);
    for _ in 0..20_000 {
        let [m, n, k] = [(); 3].map(|()| sampler.0.random_range(0..4));
        let [u, v, w] = [(); 3].map(|()| sampler.0.random_range(-9..10));
        let (layout, origin, len) = (
            layout!((({m}, {n}), {k}):(({u}, {v}), {w})),
            sampler.0.random_range(0..30),
            sampler.0.random_range(0..60),
        );
        let fits = layout.offsets().all(|offset| (0..len as i64).contains(&(origin as i64 + offset)));
        assert_eq!(View::with_origin(&vec![0; len], origin, layout).is_ok(), fits, "{layout} from {origin} in {len}");
        if ViewMut::with_origin(&mut vec![0; len], origin, layout).is_ok() {
            assert!(fits && layout.offsets().collect::<BTreeSet<_>>().len() == layout.size(), "{layout}");
            writable += 1;
        }
    }
    assert!(writable > 5000);
}

fn copies(from: impl Layout, to: impl Layout) {
    let (source, mut target): (Vec<_>, _) = ((0..400).collect(), vec![-1; 400]);
    let source = View::with_origin(&source, 200, from).unwrap();
    copy(source, ViewMut::with_origin(&mut target, 200, to).unwrap());
    assert!(View::with_origin(&target, 200, to).unwrap().iter().eq(source.iter()), "{from} to {to}");
    assert_eq!(target.iter().filter(|&&element| element >= 0).count(), to.size());
}

#[test]
fn copy_keeps_each_index_and_touches_nothing_else() {
    for (m, n, k) in (0..4).flat_map(|m| (1..4).flat_map(move |n| (1..4).map(move |k| (m, n, k)))) {
        let (shape, gapped) = ((m, n, k), layout!(({m}, {n}, {k}):(-20, 1, 5)));
        copies(gapped, make_layout(shape));
        copies(make_ordered_layout(shape, LayoutRight), gapped);
        copies(layout!(({m}, {n}, {k}):(0, 1, 0)), gapped);
        copies(
            layout!(Sw<2, 0, 2> o ({m}, {n}, {k}):(16, 1, 4)),
            layout!(Sw<1, 1, -2> o 3 o ({m}, {n}, {k}):(1, 4, 16)),
        );
        copies(gapped, make_layout((k, m, n)));
        copies(make_layout(m * n * k), gapped);
        copies(make_layout((m, 2, n, k)), make_ordered_layout((m, 2, n, k), layout!((2, 3, 0, 1))));
    }
}

#[test]
fn a_refused_copy_writes_nothing() {
    let mut target = [0; 6];
    let error = try_copy(View::new(&[1; 4], layout!(4:1)).unwrap(), ViewMut::new(&mut target, layout!(6:1)).unwrap())
        .unwrap_err();
    assert_eq!((error.kind(), target), (ErrorKind::Operand, [0; 6]));
}

#[test]
fn mutable_tiles_go_to_other_threads() {
    let mut data = [0; 35];
    std::thread::scope(|scope| {
        for (mut block, number) in ViewMut::new(&mut data, layout!((5, 7):(7, 1))).unwrap().blocks((5, 3)).zip(1..) {
            scope.spawn(move || block.fill(number));
        }
    });
    assert_eq!(data[28..], [1, 1, 1, 2, 2, 2, 3]);
}
