//! The halves of a split have each element once, at the coordinates that the law gives.

use layout_tests::samples::Sampler;
use layout_types::prelude::*;
use layout_types::typenum::{U0, U1, U2};
use layout_types::{DynLayout, DynSwizzle, DynView, DynViewMut, ErrorKind};
use rand::Rng;

use crate::run_time::{coordinates, memory_for};

/// Checks the law. Each element must hold a number of its own.
fn check_halves(whole: &DynView<'_, i64>, halves: [DynView<'_, i64>; 2], mode: usize, index: usize) {
    let context = format!("mode {mode} of {} at {index}", whole.layout());
    let size = whole.extents()[mode];
    for (half, range) in halves.iter().zip([0..index, index..size]) {
        let mut extents = whole.extents();
        extents[mode] = range.len();
        assert_eq!(half.extents(), extents, "{context}");
        for in_half in coordinates(&extents) {
            let mut in_whole = in_half.clone();
            in_whole[mode] += range.start;
            assert_eq!(half[&in_half], whole[&in_whole], "{context}");
        }
    }
}

/// Splits a typed view at every index, and returns those that are accepted.
fn accepted_splits<Mode: Int>(layout: impl Layout) -> Vec<usize> {
    let mode = Mode::STATIC.unwrap() as usize;
    let (numbers, origin) = memory_for(&layout.to_dyn());
    let whole = DynView::from(View::with_origin(&numbers, origin, layout).unwrap());
    let is_accepted = |&index: &usize| {
        let mut data = numbers.clone();
        let view = ViewMut::with_origin(&mut data, origin, layout).unwrap();
        let Ok((mut first, mut second)) = view.try_split_at::<Mode>(index) else { return false };
        check_halves(&whole, [first.as_view().into(), second.as_view().into()], mode, index);
        first.update(|number| *number += 1000);
        second.update(|number| *number += 1000);
        let written = data.iter().zip(&numbers).filter(|(after, before)| after != before);
        assert!(written.clone().all(|(after, before)| after - before == 1000), "{layout} at {index}");
        assert_eq!(written.count(), layout.size(), "{layout} at {index}");
        true
    };
    (0..whole.extents()[mode] + 3).filter(is_accepted).collect()
}

#[test]
fn a_flat_mode_splits_anywhere() {
    for (rows, columns) in (0..5).flat_map(|rows| (0..4).map(move |columns| (rows, columns))) {
        let any_row = Vec::from_iter(0..=rows);
        let any_column = Vec::from_iter(0..=columns);
        let reversed = layout!(({rows}, {columns}):(-2, {2 * rows + 1}));
        let swizzled = layout!(Sw<2, 0, 2> o 5 o ({rows}, {columns}):(4, 1));
        assert_eq!(accepted_splits::<U0>(reversed), any_row);
        assert_eq!(accepted_splits::<U1>(reversed), any_column);
        assert_eq!(accepted_splits::<U0>(swizzled), any_row);
        assert_eq!(accepted_splits::<U1>(swizzled), any_column);
        assert_eq!(accepted_splits::<U0>(layout!({rows}:-3)), any_row);
        assert_eq!(accepted_splits::<U2>(layout!((2, (2, 3), {rows}):(1, (6, 2), 12))), any_row);
    }
}

#[test]
fn a_nested_mode_splits_between_steps_of_its_last_leaf() {
    assert_eq!(accepted_splits::<U0>(layout!(((4, 3), 2):((1, 10), 4))), [0, 4, 8, 12]);
    assert_eq!(accepted_splits::<U1>(layout!(Sw<1, 1, 2> o (2, ((2, {3}), 2)):(1, ((-2, 8), 32)))), [0, 6, 12]);
    assert_eq!(accepted_splits::<U0>(layout!(((2, 2, 1), 2):((1, 2, 9), 4))), [0, 1, 2, 3, 4]);
    assert_eq!(accepted_splits::<U0>(layout!(((1, 1), 2):((7, 9), 1))), [0, 1]);
    assert_eq!(accepted_splits::<U0>(layout!((({0}, 3), 2):((1, 10), 4))), [0]);
    assert_eq!(accepted_splits::<U0>(layout!(((3, {0}), 2):((1, 10), 4))), [0]);
}

#[test]
fn random_layouts_split_lawfully_or_are_refused() {
    let mut sampler = Sampler::new(17);
    let [mut written, mut refused] = [0; 2];
    for _ in 0..1500 {
        let mut layout = sampler.nested(4);
        if sampler.0.random_bool(0.3) {
            layout = layout.swizzled(DynSwizzle::new(2, 0, sampler.pick(&[2, -3])).unwrap(), 3).unwrap();
        }
        let (numbers, origin) = memory_for(&layout);
        let whole = DynView::with_origin(&numbers, origin, layout.clone()).unwrap();
        let mode = sampler.0.random_range(0..layout.rank());
        let index = sampler.0.random_range(0..=whole.extents()[mode]);
        match whole.split_at(mode, index) {
            Ok(halves) => check_halves(&whole, halves.into(), mode, index),
            Err(error) => {
                assert!(error.kind() == ErrorKind::Law && index % whole.extents()[mode] != 0, "{error}");
                assert!(layout.get(&[mode]).unwrap().coalesce().unwrap().rank() > 1, "{error}");
                refused += 1;
            }
        }
        let mut data = numbers.clone();
        let halves = DynViewMut::with_origin(&mut data, origin, layout).and_then(|view| view.split_at(mode, index));
        if let Ok((first, second)) = halves {
            check_halves(&whole, [first.as_view(), second.as_view()], mode, index);
            written += 1;
        }
    }
    assert!(written > 700 && refused > 50, "{written} and {refused}");
}

#[test]
fn only_the_split_extent_becomes_a_run_time_integer() {
    let (top, bottom) = View::new(&[0; 64], layout!((8, (2, 4)):(8, (4, 1)))).unwrap().split_at::<U0>(3);
    type Rows = Layout!((?, (2, 4)):(8, (4, 1)));
    let layouts: [Rows; 2] = [top.layout(), bottom.layout()];
    assert_eq!(layouts.map(|layout| layout.size()), [24, 40]);
}

#[test]
fn a_split_at_the_end_does_not_overflow() {
    let far = layout!(({1}, 2):({i64::MAX}, 1));
    let (all, none) = View::new(&[5, 6], far).unwrap().split_at::<U0>(1);
    assert!(all.iter().eq(&[5, 6]) && none.iter().len() == 0);
}

#[test]
fn the_halves_go_to_other_threads_and_split_again() {
    type RowMajor = Layout!((?, ?):(?, 1));
    fn number(mut view: ViewMut<'_, usize, RowMajor>, first: usize) {
        match view.layout().extents() {
            [_, 1] => view.fill(first),
            [_, columns] => std::thread::scope(|scope| {
                let (left, right) = view.split_at::<U1>(columns / 2);
                scope.spawn(move || number(left, first));
                number(right, first + columns / 2);
            }),
        }
    }
    let mut data = [9; 10];
    number(ViewMut::new(&mut data, layout!((2, 5):(5, 1))).unwrap().cast(), 0);
    assert_eq!(data, [0, 1, 2, 3, 4, 0, 1, 2, 3, 4]);
}

#[test]
fn refusals_give_the_numbers() {
    let view = View::new(&[0; 40], layout!(((4, 3), 2):((1, 10), 4))).unwrap();
    let any: DynLayout = view.layout().to_dyn();
    let refusals = [
        (
            view.try_split_at::<U1>(3).map(drop),
            "cannot split mode 1 of ((4,3),2):((1,10),4) at 3: the mode has 2 elements\n\
             help: split it at an index from 0 to 2",
        ),
        (view.try_split_at::<U0>(5).map(drop), "help: split at a multiple of 4, or `flatten` the view"),
        (view.try_split_at::<U2>(0).map(drop), "there is no mode 2"),
        (view.try_split_at::<Dyn>(0).map(drop), "is not a static integer"),
        (view.try_split_at::<U1>(usize::MAX).map(drop), "does not fit in 64 bits"),
        (DynView::new(&[0; 40], any.clone()).unwrap().split_at(usize::MAX, 0).map(drop), "there is no mode"),
        (DynView::new(&[0; 40], any).unwrap().split_at(1, usize::MAX).map(drop), "the mode has 2 elements"),
    ];
    for (outcome, wanted) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
}
