//! ndarray. Its last axis is fastest, so its transpose visits elements in a view's order.

use layout_types::prelude::*;
use layout_types::{DynView, DynViewMut};
use ndarray::{
    Array, ArrayD, ArrayView, ArrayView1, ArrayView2, ArrayView3, ArrayViewD, ArrayViewMut2, ArrayViewMutD, Ix6, array,
    s,
};

use crate::{addresses, assert_refused, for_each_matrix};

#[test]
fn every_matrix_goes_there_and_back() {
    for_each_matrix(|layout, data, origin| {
        let view = View::with_origin(data, origin, layout).unwrap();
        let (array, expected) = (ArrayView2::try_from(view).unwrap(), addresses(view.iter()));
        assert_eq!((array.shape(), addresses(array.t())), (&layout.extents::<2>()[..], expected.clone()), "{layout}");
        assert_eq!(addresses(View::from(array).iter()), expected, "{layout}");

        if let Ok(view) = ViewMut::with_origin(data, origin, layout) {
            let mut array = ArrayViewMut2::try_from(view).unwrap();
            array += 100;
            let back = ViewMut::from(array);
            assert!(back.as_view().iter().copied().eq(layout.offsets().map(|offset| offset + 100)), "{layout}");
            assert_eq!(addresses(back.as_view().iter()), expected, "{layout}");
        }
    });
}

#[test]
fn arrays_of_one_to_six_axes_are_views() {
    macro_rules! check {
        ($($shape:expr),*) => {$(
            let mut array = Array::<u8, _>::zeros($shape);
            array.invert_axis(ndarray::Axis(0));
            assert_eq!(addresses(View::from(&array).iter()), addresses(array.t()));
            assert_eq!(ArrayViewD::try_from(View::from(&array)).unwrap().strides(), array.strides());
            ViewMut::from(&mut array).fill(1);
            assert_eq!(usize::from(array.sum()), array.len());
        )*};
    }
    check!(2, (2, 3), (2, 3, 2), (2, 3, 2, 2), (2, 3, 2, 2, 2), (2, 3, 2, 2, 2, 2));
    let none = ArrayView::<(), Ix6>::from_shape((2, 0, 1, 1, 1, 3), &[]).unwrap();
    assert_eq!(View::from(none).layout().extents(), [2, 0, 1, 1, 1, 3]);
}

#[test]
fn interleaved_parts_are_used_together() {
    let mut array = array![1, 2, 3, 4, 5, 6];
    let (even, odd) = array.multi_slice_mut((s![..;2], s![1..;-2]));
    copy(ViewMut::from(even).as_view(), ViewMut::from(odd));
    assert_eq!(array, array![1, 5, 3, 3, 5, 1]);
}

#[test]
fn a_nested_mode_is_one_axis_if_it_is_evenly_spaced() {
    let data: Vec<_> = (0..24).collect();
    let even = View::with_origin(&data, 5, layout!(((2, 1, 3), 4):((-1, 9, -2), 6))).unwrap();
    assert_eq!(addresses(ArrayView2::try_from(even).unwrap().t()), addresses(even.iter()));

    let uneven = View::new(&data, layout!((4, (2, 3)):(2, (1, 8)))).unwrap();
    assert_refused(
        ArrayView2::try_from(uneven),
        "cannot give ndarray a view of (4,(2,3)):(2,(1,8)): the elements of mode 1 are unevenly spaced\n\
         help: `flatten` it to give each leaf an axis, or `copy` it",
    );
    assert_eq!(addresses(ArrayView3::try_from(uneven.flatten()).unwrap().t()), addresses(uneven.iter()));
}

#[test]
fn a_swizzle_is_refused_unless_it_changes_nothing() {
    let data = [0, 1, 2, 3];
    assert_refused(
        ArrayView1::try_from(View::new(&data, layout!(Sw<1, 0, 1> o 0 o 4:1)).unwrap()),
        "cannot give ndarray a view of Sw<1,0,1> o 0 o 4:1: it is swizzled\nhelp: `copy` it to a layout without a swizzle",
    );
    let shifted = View::new(&data, layout!(Sw<0, 0, 1> o 2 o 2:1)).unwrap();
    assert_eq!(ArrayView1::try_from(shifted).unwrap(), array![2, 3]);
}

#[test]
fn another_rank_is_refused() {
    assert_refused(
        ArrayView3::try_from(View::new(&[0; 6], layout!((2, 3):(3, 1))).unwrap()),
        "cannot give ndarray a view of (2,3):(3,1): its rank is 2, not 3\nhelp: `slice`, `group` or `flatten` it",
    );
}

#[test]
fn an_empty_view_may_point_anywhere() {
    let nowhere = View::<u64, _>::with_origin(&[], usize::MAX / 8, layout!((5, 0):(1000000, 1))).unwrap();
    let array = ArrayView2::try_from(nowhere).unwrap();
    assert_eq!((array.dim(), array.strides(), array.row(4).len()), ((5, 0), &[0, 0][..], 0));
}

#[test]
fn arrays_of_any_rank_go_there_and_back() {
    for shape in [&[][..], &[3], &[2, 0, 3], &[2, 3, 1, 2, 2, 1, 2, 2]] {
        let mut array = ArrayD::<u8>::zeros(shape);
        (0..shape.len()).step_by(2).for_each(|axis| array.invert_axis(ndarray::Axis(axis)));
        let view = DynView::try_from(&array).unwrap();
        assert_eq!((view.extents(), addresses(view.iter())), (shape.to_vec(), addresses(array.t())));
        assert_eq!(addresses(ArrayViewD::try_from(view).unwrap()), addresses(&array));

        ArrayViewMutD::try_from(DynViewMut::try_from(&mut array).unwrap()).unwrap().fill(1);
        assert_eq!(usize::from(array.sum()), array.len());
    }
    assert_refused(DynView::try_from(&ArrayD::<u8>::zeros(vec![1; 65])), "cannot view 65 modes: the limit is 64");
    assert!(ArrayView2::try_from(DynView::row_major(&[0; 8], &[2, 2, 2]).unwrap()).is_err());
}
