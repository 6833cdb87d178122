//! Small cases of faults that layout libraries have had.

use layout_types::prelude::*;
use layout_types::typenum::U1;

fn offsets(layout: impl Layout) -> Vec<i64> {
    layout.offsets().collect()
}

#[test]
fn a_stride_that_does_not_divide_its_mode_is_refused() {
    let error = layout!((4, 3):(1, 10)).try_composition(layout!(4:3)).unwrap_err();
    assert!(error.to_string().contains("index 2 of 4:3 must give 12, not 10"), "{error}");
}

#[test]
fn modes_that_carry_together_are_refused_with_a_witness() {
    let error = layout!((4, 2):(1, 10)).try_composition(layout!((2, 2):(2, 3))).unwrap_err();
    assert!(error.to_string().contains("index 3 of (2,2):(2,3) must give 11, not 5"), "{error}");
}

#[test]
fn run_time_integers_are_checked_too() {
    let result = layout!(({2}, {5}):({1}, {2})).try_composition(layout!(({2}, {5}):({5}, {1})));
    assert!(result.is_err());
    assert_eq!(layout_types::eval("composition((2,5):(1,2), (2,5):(5,1))").unwrap().to_string(), "(2,5):(5,1)");
}

#[test]
#[should_panic(expected = "cannot compose (4,3):(1,10) with 4:3: steps of 3 cross the extent 4 unevenly")]
fn a_failed_run_time_check_panics_with_the_same_message() {
    let _ = layout!(({4}, 3):(1, {10})).composition(layout!(4:{3}));
}

#[test]
fn a_leading_block_is_accepted() {
    assert_eq!(layout!((4, 2):(2, 1)).composition(layout!((3, 2):(1, 4))), layout!((3, 2):(2, 1)));
}

#[test]
fn a_run_time_tile_of_one_gives_a_tile_for_each_element() {
    let tiles = layout!(({5}):({1})).zipped_divide(layout!(<{1}>));
    assert_eq!((tiles.get::<U1>().size(), offsets(tiles)), (5, vec![0, 1, 2, 3, 4]));
}

#[test]
fn the_left_inverse_is_that_of_cpp() {
    let inverse = layout!(3:2).left_inverse();
    assert_eq!((inverse, [0, 2, 4].map(|offset| inverse.at(offset))), (layout!((2, 3):(0, 1)), [0, 1, 2]));
}

#[test]
fn a_view_counts_swizzles_and_negative_strides() {
    let (swizzled, reversed) = (layout!(Sw<1, 0, 1> o 3:1), layout!(4:-1));
    assert!(
        View::new(&[0; 3], swizzled).is_err()
            && View::new(&[0; 4], swizzled).is_ok()
            && swizzled.try_cast::<Layout!(3:1)>().is_err()
    );
    assert!(View::new(&[0; 4], reversed).unwrap_err().to_string().contains("with an origin 3 further on"));
    assert!(View::with_origin(&[0; 4], 3, reversed).is_ok() && View::with_origin(&[0; 4], 4, reversed).is_err());
}

#[test]
fn a_slice_keeps_its_offset_inside_the_swizzle() {
    assert_eq!(offsets(layout!(Sw<1, 1, 1> o (6, 2):(2, 1)).slice(layout!((_, 1)))), [1, 3, 7, 5, 9, 11]);
    let tile = layout!(Sw<2, 0, 2> o (4, 4):(4, 1));
    for row in 0..4 {
        assert_eq!(offsets(tile.slice((row, Keep))), [0, 1, 2, 3].map(|column| tile.at((row, column))));
    }
    let (row, start) = tile.slice_and_offset(layout!((1, _)));
    assert!(row.offsets().map(|offset| start.value() + offset).eq([5, 4, 7, 6]));
    assert_eq!(offsets(tile.slice(layout!((1, _)))), [5, 4, 7, 6]);
}

#[test]
fn a_layout_tiler_and_a_tiler_by_mode_differ() {
    let matrix = layout!((4, 6):(1, 4));
    assert_eq!(matrix.zipped_divide(layout!((2, 3):(1, 2))), layout!(((2, 3), 4):((1, 2), 6)));
    assert_eq!(matrix.zipped_divide(layout!(<2, 3>)), layout!(((2, 3), (2, 2)):((1, 4), (2, 12))));
}

#[test]
fn a_ragged_divide_rounds_up_and_cannot_be_written_through() {
    let tiles = layout!((3, 5):(1, 3)).zipped_divide(layout!(<2, 2>));
    assert_eq!(tiles, layout!(((2, 2), (2, 3)):((1, 3), (2, 6))));
    assert_eq!(ViewMut::new(&mut [0; 24], tiles).unwrap_err().kind(), layout_types::ErrorKind::Aliasing);
}

#[test]
fn a_threads_part_is_a_slice_of_a_divide() {
    let (matrix, thread) = (layout!((4, 6):(1, 4)), idx2crd(3, layout!((2, 3))));
    assert_eq!(
        matrix.zipped_divide(layout!(<2, 3>)).slice_and_offset((thread, (Keep, Keep))),
        (layout!((2, 2):(2, 12)), Dyn(5))
    );
    assert_eq!(
        matrix.zipped_divide(layout!(<2>)).slice_and_offset((thread.head(), (Keep, Keep))),
        (layout!((2, 6):(2, 4)), Dyn(1))
    );
}

#[test]
fn a_tile_with_a_kept_mode_is_a_slice_of_a_divide() {
    let tiles = layout!((8, 6):(1, 8)).zipped_divide(layout!(<4, 3>));
    assert_eq!(tiles.slice_and_offset(layout!(((_, _), (1, _)))), (layout!((4, 3, 2):(1, 8, 24)), layout!(4)));
}

#[test]
fn a_coordinate_from_rust_code_is_not_taken_for_a_thread() {
    let (matrix, threads, place) = (layout!((4, 6):(1, 4)), layout!((2, 3):(1, 2)), (1usize, 1usize));
    let error = try_layout!(local_partition({ matrix }, { threads }, { place })).unwrap_err();
    assert!(error.to_string().contains("a thread is one integer, not (1,1)"), "{error}");
    let part = layout!(local_partition({ matrix }, { threads }, apply({ threads }, { place })));
    assert_eq!(part.to_string(), "5 o (2,2):(2,12)");
}

#[test]
fn make_layout_takes_a_computed_shape_and_stride() {
    type Matrix = Layout!((4, 6):(6, 1));
    assert_eq!(layout!(make_layout(shape((4, 6):(6, 1)), stride((4, 6):(6, 1)))), Matrix::default());
    assert_eq!(layout!(make_layout(shape(type Matrix), stride(type Matrix))), Matrix::default());
    assert_eq!(layout!(make_layout({ 4 }, { -2 })).to_string(), "4:-2");
    assert_eq!(layout!(make_layout(type Matrix, 2:24)).to_string(), "((4,6),2):((6,1),24)");
}
