//! Views of run-time rank prove what the typed ones do, and their parts stay within them.

use std::collections::BTreeSet;

use layout_tests::samples::Sampler;
use layout_types::prelude::*;
use layout_types::{DynLayout, DynSwizzle, DynTensor, DynView, DynViewMut, Error, ErrorKind, Value};
use rand::Rng;

/// The shortest memory for a layout, in which each element holds its own offset, and the origin in it.
pub fn memory_for(layout: &DynLayout) -> (Vec<i64>, usize) {
    let span = layout.span().unwrap();
    let start = span.start.min(0);
    ((start..span.end).collect(), start.unsigned_abs() as usize)
}

/// Every coordinate of these extents, first mode fastest.
pub fn coordinates(extents: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..extents.iter().product()).map(move |mut index: usize| {
        let digit = |&extent: &usize| {
            let digit = index % extent;
            index /= extent;
            digit
        };
        extents.iter().map(digit).collect()
    })
}

fn sample(sampler: &mut Sampler) -> DynLayout {
    let layout = sampler.nested(4);
    match sampler.0.random_range(0..8) {
        0 | 1 => layout.swizzled(DynSwizzle::new(2, 0, sampler.pick(&[2, -3])).unwrap(), 3).unwrap(),
        2 => layout.append(&"0:1".parse().unwrap()).unwrap(),
        _ => layout,
    }
}

#[test]
fn a_view_is_made_exactly_when_its_offsets_fit_and_a_mutable_one_never_repeats() {
    let mut sampler = Sampler::new(3);
    let [mut writable, mut outside, mut overlapping] = [0; 3];
    for _ in 0..2000 {
        let layout = sample(&mut sampler);
        let offsets = Vec::from_iter((0..layout.size()).map(|index| layout.at(index).unwrap()));
        // The memory is as short as it can be, or one element shorter at either end.
        let (numbers, origin) = memory_for(&layout);
        let skipped = sampler.pick(&[0, 0, 0, 1]).min(origin);
        let mut data =
            numbers[skipped..numbers.len().saturating_sub(sampler.pick(&[0, 0, 0, 1])).max(skipped)].to_vec();
        let origin = origin - skipped;

        let fits = offsets.iter().all(|offset| (0..data.len() as i64).contains(&(origin as i64 + offset)));
        let Ok(view) = DynView::with_origin(&data, origin, layout.clone()) else {
            assert!(!fits && DynViewMut::with_origin(&mut data, origin, layout).is_err());
            outside += 1;
            continue;
        };
        assert!(fits && view.iter().eq(&offsets), "{layout}");
        assert!(coordinates(&view.extents()).map(|coordinate| view[coordinate]).eq(offsets.clone()), "{layout}");
        match DynViewMut::with_origin(&mut data, origin, layout.clone()) {
            Ok(mut view) => {
                assert_eq!(BTreeSet::from_iter(&offsets).len(), offsets.len(), "{layout}");
                assert!(view.iter_mut().map(|offset| *offset).eq(offsets), "{layout}");
                writable += 1;
            }
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Aliasing);
                overlapping += 1;
            }
        }
    }
    assert!(writable > 800 && outside > 200 && overlapping > 100, "{writable}, {outside} and {overlapping}");
}

/// An operand for a layout of this rank. It is often out of bounds, and sometimes of the wrong kind.
fn operand(sampler: &mut Sampler, rank: usize) -> Value {
    let item = |sampler: &mut Sampler| match sampler.0.random_range(0..16) {
        0..3 => Value::KEEP,
        3 => sampler.nested(2).into(),
        4 => (sampler.pick(&[0, 1, 2]), sampler.pick(&[1, 2])).into(),
        _ => sampler.pick(&[-1, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 4, 6]).into(),
    };
    match sampler.0.random_range(0..10) {
        0 => sampler.nested(3).into(),
        1 => item(sampler),
        2 => {
            let odd = ["Sw<1,0,1>", "Sw<1,0,1> o 4:1", "Sw<1,0,2> o 6:1", "(2,2):(1@0,1@1)", "2:0", "2:-1", "()"];
            layout_types::eval(sampler.pick(&odd)).unwrap()
        }
        3 => (0..sampler.0.random_range(0..=rank + 1)).map(|_| item(sampler)).collect(),
        _ => (0..rank).map(|_| item(sampler)).collect(),
    }
}

#[test]
fn parts_stay_within_their_view_and_mutable_ones_never_repeat() {
    let mut sampler = Sampler::new(4);
    let mut accepted = std::collections::BTreeMap::new();
    for _ in 0..2000 {
        let layout = sample(&mut sampler);
        let (numbers, origin) = memory_for(&layout);
        let view = DynView::with_origin(&numbers, origin, layout.clone()).unwrap();
        let tensor = DynTensor::make_tensor(&layout).unwrap();
        let own = BTreeSet::from_iter(view.iter().copied());
        let rank = layout.rank();
        let [first, second] = [(); 2].map(|()| operand(&mut sampler, rank));
        let modes = Vec::from_iter((0..sampler.pick(&[rank, rank, 1])).map(|_| sampler.0.random_range(0..rank)));

        // The tensor of offsets has no bounds, and gives the elements that an accepted part must have.
        macro_rules! check {
            ($($name:ident $operands:tt),*) => {$(
                let context = format!("{} of {layout} with {first}, {second} or {modes:?}", stringify!($name));
                let expected = || Vec::from_iter(tensor.$name $operands.unwrap().offsets().unwrap());
                if let Ok(part) = view.$name $operands {
                    assert!(expected().iter().all(|offset| own.contains(offset)), "{context}");
                    assert!(part.iter().eq(&expected()), "{context}");
                }
                let mut data = numbers.clone();
                let whole = DynViewMut::with_origin(&mut data, origin, layout.clone());
                if let Ok(part) = whole.and_then(|whole| whole.$name $operands) {
                    let offsets = BTreeSet::from_iter(expected());
                    assert!(offsets.is_subset(&own) && offsets.len() == expected().len(), "{context}");
                    assert!(part.as_view().iter().eq(&expected()), "{context}");
                    *accepted.entry(stringify!($name)).or_insert(0) += 1;
                }
            )*};
        }
        check!(slice(&first), window(&first, &second), with_shape(&first), composition(&first));
        check!(select(&modes), group(modes[0]..rank), flatten());
    }
    assert!(accepted.len() == 7 && accepted.values().all(|&count| count > 40), "{accepted:?}");
}

#[test]
fn a_cast_gives_back_the_typed_layout() -> Result<(), Error> {
    fn there_and_back<L: Layout>(layout: L) -> Result<(), Error> {
        let (mut data, origin) = memory_for(&layout.to_dyn());
        let back = DynViewMut::from(ViewMut::with_origin(&mut data, origin, layout)?).try_cast::<L>()?;
        assert!(back.layout() == layout && back.as_view().iter().copied().eq(layout.offsets()), "{layout}");
        Ok(())
    }
    there_and_back(layout!(4:-1))?;
    there_and_back(layout!((({2}, 3), {0}):((1, {2}), 6)))?;
    there_and_back(layout!(Sw<2, 0, 2> o {5} o ({3}, 4):(4, {-1})))?;

    let matrix = DynView::row_major(&[0; 6], &[2, 3])?;
    let swizzled = DynView::new(&[0; 16], "Sw<1,0,1> o (2,3):(3,1)".parse()?)?;
    let error = matrix.try_cast::<Layout!((?, ?):(1, ?))>().unwrap_err().to_string();
    assert!(error.starts_with("cannot use (2,3):(3,1): expected (?,?):(1,?), found (2,3):(3,1)"), "{error}");
    assert!(matrix.try_cast::<Layout!((?, ?, ?):(?, ?, ?))>().is_err());
    assert!(matrix.try_cast::<Layout!((?, 4):(?, ?))>().is_err());
    assert!(matrix.try_cast::<Layout!((?, ?):(?@0, ?@1))>().is_err());
    assert!(swizzled.try_cast::<Layout!((?, ?):(?, ?))>().is_err());
    Ok(())
}

#[test]
fn scalars_empty_shapes_and_the_highest_rank_are_views() -> Result<(), Error> {
    let scalar = DynView::row_major(&[7], &[])?;
    assert_eq!((scalar.extents(), scalar.get(&[]), scalar.get(&[0])), (vec![], Some(&7), None));
    assert!(scalar.iter().eq(&[7]) && scalar.split_at(0, 0).is_err());
    assert_eq!(DynView::row_major(&[1, 2, 3, 4], &[2, 2])?.slice((1, 0))?.get(&[]), Some(&3));

    let empty = DynView::<u8>::row_major(&[], &[3, 0, 2])?;
    assert_eq!((empty.extents(), empty.iter().len(), empty.get(&[0, 0, 0])), (vec![3, 0, 2], 0, None));
    assert_eq!(DynViewMut::row_major(&mut [7], &[1; 64])?[[0; 64]], 7);
    Ok(())
}

#[test]
fn refusals_name_their_cause() -> Result<(), Error> {
    let data = [0; 6];
    let refusals = [
        (DynView::row_major(&data, &[2, 2]), "cannot view 6 elements in the shape (2,2), which has 4"),
        (DynView::row_major(&data, &[2, 4]), "cannot view 6 elements in the shape (2,4), which has 8"),
        (DynView::row_major(&data, &vec![1; 1 << 20]), "cannot view 1048576 modes: the limit is 64"),
        (DynView::row_major(&[], &[0, usize::MAX]), "does not fit"),
        (DynView::row_major(&data, &[1 << 31; 3]), "does not fit in 64 bits"),
        (DynView::new(&data, "(2,3):(4,1)".parse()?), "it reaches from element 0 to element 6"),
        (DynView::new(&data, "(2,3):(1@0,1@1)".parse()?), "gives coordinates, not offsets"),
        (DynView::with_origin(&data, usize::MAX, "2:-1".parse()?), "cannot view 6 elements as 2:-1"),
        (DynView::row_major(&data, &[2, 3])?.slice((2, Value::KEEP)), "2 is not below 2"),
        (DynView::row_major(&data, &[2, 3])?.select(&[0, 0]), "does not name each mode of the view once"),
    ];
    for (outcome, wanted) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
    Ok(())
}

/// A window at such a corner would skip its bounds check, and a layout with such an offset would hide its swizzle.
#[test]
fn no_value_has_an_unknown_integer() {
    use layout_core::__private::{Kind, Node, value_from_node};
    const RUN_TIME: Node = Node::Symbol(Kind::RunTime);
    let in_a_tuple = Node::Cell(Kind::List, &RUN_TIME, &Node::Symbol(Kind::Nil));
    assert_eq!(value_from_node(&in_a_tuple, &[3]).unwrap(), Value::from([3]));
    for node in [RUN_TIME, in_a_tuple, Node::Symbol(Kind::Wildcard)] {
        let message = value_from_node(&node, &[]).unwrap_err().to_string();
        assert!(message.contains("has an integer without a value"), "{message}");
    }
}

#[test]
fn a_tiler_cannot_reach_past_its_view() -> Result<(), Error> {
    let view = DynView::row_major(&[0; 6], &[6])?;
    for tiler in ["Sw<1,1,1>", "Sw<1,1,1> o 6:1", "Sw<1,0,1> o 4 o 4:1", "(7):(1@0)", "7:1", "2:-1"] {
        assert!(view.composition(layout_types::eval(tiler)?).is_err(), "{tiler}");
    }
    Ok(())
}

#[test]
fn elements_of_no_size_are_bounded_too() -> Result<(), Error> {
    let mut units = [(); usize::MAX];
    let (first, second) = DynViewMut::new(&mut units, "(2,3):(1000,1)".parse()?)?.split_at(0, 1)?;
    assert_eq!((first.get(&[0, 2]), second.get(&[1, 0])), (Some(&()), None));
    assert!(DynView::row_major(&units, &[isize::MAX as usize]).is_err());
    Ok(())
}

#[test]
#[should_panic(expected = "the coordinate [0, 3] is outside (2,3):(3,1)")]
fn an_index_past_a_mode_panics() {
    DynViewMut::row_major(&mut [0; 6], &[2, 3]).unwrap()[[0, 3]] = 1;
}

#[test]
fn the_halves_go_to_other_threads() {
    let mut data = [0; 6];
    let (left, right) = DynViewMut::row_major(&mut data, &[2, 3]).unwrap().split_at(1, 1).unwrap();
    std::thread::scope(|scope| {
        for (mut half, number) in [(left, 1), (right, 2)] {
            scope.spawn(move || half.iter_mut().for_each(|element| *element = number));
        }
    });
    assert_eq!(data, [1, 2, 2, 1, 2, 2]);
}
