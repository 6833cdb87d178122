//! Each documented law, on all small layouts and on seeded nested ones: an operation obeys its law or refuses.
//!
//! Where CuTe's rules give a lawful answer, ours must be the same function, and may be missing in under 0.1% of cases.

use std::collections::BTreeSet;

use layout_tests::laws::{self, flat};
use layout_tests::reference::{self, Flat, Integers, at, offsets, size};
use layout_tests::samples::{Sampler, all};
use layout_types::prelude::*;
use layout_types::{DynLayout, Error, Value, eval};
use rand::Rng;

const SEEDED: usize = 10_000;

fn singles() -> impl Iterator<Item = DynLayout> {
    let mut sampler = Sampler::new(1);
    all(3, &[1, 2, 3, 4], &[-1, 0, 1, 2, 3, 4, 8]).into_iter().chain((0..SEEDED).map(move |_| sampler.nested(4)))
}

fn pairs() -> impl Iterator<Item = (DynLayout, DynLayout)> {
    let (mut sampler, seconds) = (Sampler::new(2), all(2, &[1, 2, 3], &[-1, 0, 1, 2, 3]));
    let small = all(2, &[1, 2, 3, 4], &[0, 1, 2, 3, 4])
        .into_iter()
        .flat_map(move |a| seconds.clone().into_iter().map(move |b| (a.clone(), b)));
    small.chain((0..SEEDED).map(move |_| (sampler.nested(4), sampler.nested(3))))
}

#[derive(Default)]
struct Tally {
    lawful: usize,
    refused: Vec<String>,
}

impl Tally {
    fn record(
        &mut self,
        ours: Result<DynLayout, Error>,
        cute: Option<Flat>,
        obeys: impl Fn(&Flat) -> bool,
        about: impl Fn() -> String,
    ) {
        let lawful = cute.filter(&obeys);
        self.lawful += usize::from(lawful.is_some());
        match (ours, lawful) {
            (Ok(ours), Some(cute)) => assert_eq!(offsets(&flat(&ours)), offsets(&cute), "{} gave {ours}", about()),
            (Ok(ours), None) => assert!(obeys(&flat(&ours)), "{} gave {ours}", about()),
            (Err(error), Some(_)) => self.refused.push(error.to_string()),
            (Err(_), None) => {}
        }
    }

    fn composition(&mut self, a: &DynLayout, b: &DynLayout, ours: Result<DynLayout, Error>, integers: Integers) {
        assert!(ours.iter().all(|result| b.shape().compatible(result.shape()).unwrap() == 1.into()), "{a} o {b}");
        let (left, right) = (flat(a), flat(b));
        let obeys = |result: &Flat| laws::composition(&left, &right, result);
        self.record(ours, reference::composition(&left, &right, integers), obeys, || format!("{a} o {b}"));
    }

    fn complement(&mut self, a: &DynLayout, cotarget: i64, ours: Result<DynLayout, Error>, integers: Integers) {
        let obeys = |result: &Flat| laws::complement(&flat(a), cotarget, result);
        self.record(ours, reference::complement(&flat(a), &[cotarget], integers), obeys, || {
            format!("{a} in {cotarget}")
        });
    }

    fn divide(&mut self, a: &DynLayout, tile: &DynLayout, ours: Result<DynLayout, Error>, integers: Integers) {
        let (whole, part) = (flat(a), flat(tile));
        let (cute, rest) = reference::logical_divide(&whole, &part, integers).unzip();
        // Where CuTe has no answer, any number of tiles that misses nothing will do.
        let rest_of = |result: &Flat| {
            let mut rest = reference::complement(&part, &[1 << 20], Integers::Static)?;
            rest.last_mut()?.0 = 1;
            rest.last_mut()?.0 = size(result) / size(&part) / size(&rest);
            Some(rest)
        };
        let obeys = |result: &Flat| {
            rest.clone().or_else(|| rest_of(result)).is_some_and(|rest| laws::divide(&whole, &part, &rest, result))
        };
        self.record(ours, cute, obeys, || format!("{a} / {tile}"));
    }

    fn product(&mut self, a: &DynLayout, b: &DynLayout, ours: Result<DynLayout, Error>, integers: Integers) {
        let (block, grid) = (flat(a), flat(b));
        let slots = |integers| reference::complement(&block, &[size(&block) * reference::cosize(&grid)], integers);
        let obeys = |result: &Flat| {
            slots(integers)
                .or(slots(Integers::Static))
                .is_some_and(|slots| laws::product(&block, &grid, &slots, result))
        };
        self.record(ours, reference::logical_product(&block, &grid, integers).unzip().0, obeys, || {
            format!("{a} x {b}")
        });
    }

    #[track_caller]
    fn finish(self) {
        let (lawful, refused) = (self.lawful, self.refused.len());
        println!("refused {refused} of {lawful} lawful answers");
        assert!(
            lawful >= 50 && refused * 1000 < lawful,
            "refused {refused} of {lawful}, such as {:#?}",
            &self.refused[..refused.min(8)]
        );
    }
}

#[test]
fn composition() {
    let mut tally = Tally::default();
    pairs().for_each(|(a, b)| tally.composition(&a, &b, a.composition(&b), Integers::Static));
    tally.finish();
}

#[test]
fn complement_in() {
    let (mut tally, mut sampler) = (Tally::default(), Sampler::new(3));
    for a in singles() {
        let cotarget = sampler.0.random_range(1..100);
        tally.complement(&a, cotarget, a.complement_in(cotarget), Integers::Static);
        tally.complement(&a, reference::cosize(&flat(&a)), a.complement(), Integers::Static);
    }
    tally.finish();
}

#[test]
fn logical_divide() {
    let mut tally = Tally::default();
    pairs().for_each(|(a, tile)| tally.divide(&a, &tile, a.logical_divide(&tile), Integers::Static));
    tally.finish();
}

#[test]
fn logical_product() {
    let mut tally = Tally::default();
    pairs().for_each(|(block, grid)| tally.product(&block, &grid, block.logical_product(&grid), Integers::Static));
    tally.finish();
}

#[test]
fn right_inverse() {
    singles().for_each(|a| assert!(laws::right_inverse(&flat(&a), &flat(&a.right_inverse().unwrap())), "{a}"));
}

#[test]
fn left_inverse() {
    let mut tally = Tally::default();
    for a in singles() {
        tally.record(
            a.left_inverse(),
            reference::left_inverse(&flat(&a)),
            |result| laws::left_inverse(&flat(&a), result),
            || a.to_string(),
        );
    }
    tally.finish();
}

#[test]
fn coalesce_flatten_and_group() {
    for a in singles() {
        let merged = a.coalesce().unwrap();
        assert!(merged.depth() <= 1 && flat(&merged).windows(2).all(|pair| pair[0].0 * pair[0].1 != pair[1].1), "{a}");
        for same in [merged, a.flatten().unwrap(), a.group(0..a.rank()).unwrap(), a.coalesce_by([1]).unwrap()] {
            assert_eq!(offsets(&flat(&same)), offsets(&flat(&a)), "{a}");
        }
    }
}

fn image(layout: &DynLayout) -> BTreeSet<i64> {
    (0..layout.size()).map(|index| layout.at(index).unwrap()).collect()
}

#[test]
fn filter() {
    singles().for_each(|a| assert_eq!(image(&a.filter().unwrap()), image(&a), "{a}"));
}

#[test]
fn with_shape() {
    let reshaped =
        singles().filter(|a| a.size() % 2 == 0).filter_map(|a| Some((a.with_shape((2, a.size() / 2)).ok()?, a)));
    assert!(
        reshaped.inspect(|(result, a)| assert_eq!(offsets(&flat(result)), offsets(&flat(a)), "{a}")).count() > 1000
    );
}

#[test]
fn idx2crd_and_crd2idx() {
    for a in singles().step_by(7) {
        let (shape, index) = (a.shape(), a.size() * 2 / 3);
        let coordinate = Value::from(index).idx2crd(&shape).unwrap();
        assert_eq!(coordinate.crd2idx(&shape).unwrap(), index.into(), "{a}");
        assert_eq!(a.at(&coordinate).unwrap(), at(&flat(&a), index), "{a}");
    }
}

#[test]
fn max_common_layout() {
    for (a, b) in pairs().step_by(3) {
        let Ok(common) = a.max_common_layout(&b) else { continue };
        assert_eq!(a.max_common_vector(&b).unwrap(), common.size());
        for (index, offset) in offsets(&flat(&common)).into_iter().zip(0..) {
            assert_eq!((a.at(index).unwrap(), b.at(index).unwrap()), (offset, offset), "{a} and {b}");
        }
    }
}

/// Every other divide and product lists the offsets of the logical one, in another order.
#[test]
fn regrouped_divides_and_products() {
    let sorted = |layout: Result<DynLayout, Error>| {
        let mut all = offsets(&flat(&layout.ok()?));
        all.sort_unstable();
        Some(all)
    };
    let mut sampler = Sampler::new(4);
    for _ in 0..SEEDED / 10 {
        let (a, b) = (sampler.nested(3), sampler.nested(2));
        for tiler in [Value::from(&b), Value::from([&b])] {
            let (divided, multiplied) = (sorted(a.logical_divide(&tiler)), sorted(a.logical_product(&tiler)));
            assert_eq!(
                [a.zipped_divide(&tiler), a.tiled_divide(&tiler), a.flat_divide(&tiler)].map(sorted),
                [(); 3].map(|()| divided.clone())
            );
            assert_eq!(
                [a.zipped_product(&tiler), a.tiled_product(&tiler), a.flat_product(&tiler)].map(sorted),
                [(); 3].map(|()| multiplied.clone())
            );
        }
        assert_eq!(
            [a.blocked_product(&b), a.raked_product(&b)].map(sorted),
            [(); 2].map(|()| sorted(a.logical_product(&b))),
            "{a} x {b}"
        );
    }
}

fn swizzled(sampler: &mut Sampler, a: &DynLayout) -> DynLayout {
    let (bits, base, apart) = (sampler.pick(&[1, 1, 2]), sampler.pick(&[0, 0, 1, 2]), sampler.pick(&[0, 0, 1]));
    let (shift, offset) = ((bits + apart) * sampler.pick(&[1, 1, -1]), sampler.pick(&[0, 0, 0, 0, 4, 3]));
    format!("Sw<{bits},{base},{shift}> o {offset} o {a}").parse().unwrap()
}

/// Swizzled layouts, half of them with powers of two only.
fn swizzles() -> impl Iterator<Item = DynLayout> {
    let (mut sampler, powers) = (Sampler::new(5), all(3, &[2, 4], &[0, 1, 2, 4, 8, 16]));
    (0..SEEDED / 2).map(move |case| {
        let inner =
            if case % 2 == 0 { sampler.nested(3) } else { powers[sampler.0.random_range(0..powers.len())].clone() };
        swizzled(&mut sampler, &inner)
    })
}

#[test]
fn upcast_and_downcast() {
    let forward = |a: &DynLayout| a.leaves().unwrap().iter().all(|leaf| leaf.stride >= 0);
    let (mut widened, mut split) = (0, 0);
    for (a, factor) in singles().chain(swizzles()).filter(forward).zip([2, 4, 3].into_iter().cycle()) {
        if let Ok(result) = a.upcast(factor as usize) {
            assert_eq!(image(&result), image(&a).iter().map(|offset| offset / factor).collect(), "{a} by {factor}");
            widened += 1;
        }
        if let Ok(result) = a.downcast(factor as usize) {
            assert_eq!(
                image(&result),
                image(&a).iter().flat_map(|offset| offset * factor..(offset + 1) * factor).collect(),
                "{a}"
            );
            split += 1;
        }
    }
    assert!(widened > 1000 && split > 1000);
}

#[test]
fn slice_and_offset() {
    for a in singles().step_by(9).chain(swizzles()).filter(|a| a.rank() >= 2) {
        let a = a.group(1..a.rank()).unwrap();
        let (rows, columns) = (a.get(&[0]).unwrap().size(), a.get(&[1]).unwrap().size());
        let (row, row_start) = a.slice_and_offset((rows - 1, Value::KEEP)).unwrap();
        let (column, column_start) = a.slice_and_offset((Value::KEEP, columns / 2)).unwrap();
        (0..columns).for_each(|j| {
            assert_eq!(row_start.as_integer().unwrap() + row.at(j).unwrap(), a.at(rows - 1 + rows * j).unwrap(), "{a}")
        });
        (0..rows).for_each(|i| {
            assert_eq!(
                column_start.as_integer().unwrap() + column.at(i).unwrap(),
                a.at(i + rows * (columns / 2)).unwrap(),
                "{a}"
            )
        });
    }
}

#[test]
fn span_and_cosize() {
    for a in singles().chain(swizzles()) {
        let all = image(&a);
        assert_eq!(a.span().unwrap(), *all.first().unwrap()..all.last().unwrap() + 1, "{a}");
        assert!(a.cosize().iter().all(|cosize| cosize > all.last().unwrap()), "{a}");
    }
}

#[test]
fn swizzled_compositions_inverses_and_complements() {
    let (mut accepted, outer) = ([0; 4], all(2, &[4, 8], &[1, 3, 4, 8]));
    for (b, a) in swizzles().zip(outer.iter().cycle()) {
        let value = |layout: &DynLayout, index: i64| layout.at(index).unwrap();
        let results = [a.composition(&b), b.right_inverse(), b.left_inverse(), b.complement_in(200)];
        accepted.iter_mut().zip(&results).for_each(|(count, result)| *count += usize::from(result.is_ok()));
        let [composed, right, left, slots] = results.map(Result::ok);
        assert!(composed.is_none_or(|r| (0..b.size()).all(|i| value(&r, i) == value(a, value(&b, i)))), "{a} o {b}");
        assert!(right.is_none_or(|r| (0..r.size()).all(|i| value(&b, value(&r, i)) == i)), "{b}");
        assert!(left.is_none_or(|r| (0..b.size()).all(|i| value(&b, value(&r, value(&b, i))) == value(&b, i))), "{b}");
        let copies = |r: &DynLayout| {
            image(r)
                .into_iter()
                .flat_map(|place| image(&b).into_iter().map(move |offset| place + offset))
                .collect::<BTreeSet<_>>()
        };
        assert!(slots.is_none_or(|r| copies(&r).len() == image(&b).len() * r.size() as usize), "{b}");
    }
    assert!(accepted.iter().all(|count| *count > 100), "{accepted:?}");
}

/// Past the size up to which doubts are settled index by index.
#[test]
fn large_operands_are_decided_by_arithmetic() {
    let error = eval("composition((1000000,1000000):(1000000,1), (600000,600000):(1,1))").unwrap_err().to_string();
    assert!(error.contains("index 240001199999 of (600000,600000):(1,1) must give 1, not 1000000000000"), "{error}");
    let contiguous = layout!(({1000}, {1000}):({1}, {1000})).composition(layout!((600, 600):(1, 1)));
    assert_eq!(contiguous.at((599, 599)), 1198);
    let tile: DynLayout = "Sw<3,3,3> o 0 o (256,64):(64,1)".parse().unwrap();
    let inverse = tile.right_inverse().unwrap();
    assert!((0..tile.size()).all(|offset| tile.at(inverse.at(offset).unwrap()).unwrap() == offset));
}

/// Calls `$body` with `$name` as the typed layout of the same structure, if it is one of the given types.
macro_rules! typed {
    ($layout:expr, [$($pattern:pat => $typed:expr),*], |$name:ident| $body:expr) => {
        match flat($layout)[..] {
            $($pattern => {
                let $name = $typed;
                $body
            })*
            _ => {}
        }
    };
}

/// The operations on typed layouts whose integers are all known only at run time.
#[test]
fn run_time_operands() {
    let mut tallies: [Tally; 4] = Default::default();
    let [composed, divided, multiplied, complemented] = &mut tallies;
    for (a, b) in pairs() {
        typed!(&a, [
            [(m, u)] => layout!({m}:{u}),
            [(m, u), (n, v)] => layout!(({m}, {n}):({u}, {v})),
            [(m, u), (n, v), (k, w)] => layout!((({m}, {n}), {k}):(({u}, {v}), {w}))
        ], |left| typed!(&b, [
            [(m, u)] => layout!({m}:{u}),
            [(m, u), (n, v)] => layout!(({m}, ({n})):({u}, ({v})))
        ], |right| {
            let (a, b) = (left.to_dyn(), right.to_dyn());
            composed.composition(&a, &b, left.try_composition(right).map(Layout::to_dyn), Integers::RunTime);
            if b.rank() == 1 {
                divided.divide(&a, &b, left.try_logical_divide(right).map(Layout::to_dyn), Integers::RunTime);
            }
            if a.rank() == 1 {
                multiplied.product(&a, &b, left.try_logical_product(right).map(Layout::to_dyn), Integers::RunTime);
                complemented.complement(&a, b.size(), left.try_complement_in(right.size()).map(Layout::to_dyn), Integers::RunTime);
            }
        }));
    }
    tallies.into_iter().for_each(Tally::finish);
}

/// Static and run-time integers together. Whatever is accepted must be the function that the values give.
#[test]
fn mixed_operands() {
    let mut accepted = 0;
    let mut same = |typed: Result<DynLayout, Error>, on_values: Result<DynLayout, Error>| {
        if let (Ok(typed), Ok(on_values)) = (typed, on_values) {
            assert_eq!(offsets(&flat(&typed)), offsets(&flat(&on_values)), "{typed} and {on_values}");
            accepted += 1;
        }
    };
    for (m, n, u) in (1..=8).flat_map(|m| (1..=6).flat_map(move |n| (0..=9).map(move |u| (m, n, u)))) {
        let (strided, sized, tile) =
            (layout!((4, 6):({u}, {m})), layout!(({m}, {n}):(1, 8)), layout!(({n}, 2):(1, {u})));
        for (a, result) in [
            (strided.to_dyn(), strided.try_composition(tile).map(Layout::to_dyn)),
            (sized.to_dyn(), sized.try_composition(tile).map(Layout::to_dyn)),
        ] {
            assert!(
                result.iter().all(|result| laws::composition(&flat(&a), &flat(&tile.to_dyn()), &flat(result))),
                "{a} o {tile}"
            );
            same(result, a.composition(tile.to_dyn()));
        }
        assert!(
            sized.try_complement_in(u as usize + 1).iter().all(|r| laws::complement(
                &flat(&sized.to_dyn()),
                u + 1,
                &flat(&r.to_dyn())
            )),
            "{sized}"
        );
        assert!(
            sized.try_left_inverse().iter().all(|r| laws::left_inverse(&flat(&sized.to_dyn()), &flat(&r.to_dyn()))),
            "{sized}"
        );
        assert!(laws::right_inverse(&flat(&sized.to_dyn()), &flat(&sized.right_inverse().to_dyn())), "{sized}");
        same(sized.try_zipped_divide(layout!(<2, {n}>)).map(Layout::to_dyn), sized.to_dyn().zipped_divide((2, n)));
        same(sized.try_upcast::<layout_types::typenum::U2>().map(Layout::to_dyn), sized.to_dyn().upcast(2));
    }
    assert!(accepted > 1000, "{accepted}");
}

#[test]
fn product_each_size_in_bytes_unswizzled_and_domain_offset() {
    for layout in singles().step_by(50) {
        let sizes: Value = (0..layout.rank()).map(|mode| layout.get(&[mode]).unwrap().size()).collect();
        assert_eq!(Value::from(&layout).product_each(), Ok(sizes), "{layout}");

        let (bits, bytes) = (layout.cosize().unwrap() * 12, layout.size_in_bytes(12).unwrap());
        assert!((bits..bits + 8).contains(&(8 * bytes)), "{layout}");

        let swizzled: DynLayout = format!("Sw<1,0,2> o 3 o {layout}").parse().unwrap();
        assert_eq!(eval(&format!("get_nonswizzle_portion({swizzled})")), Ok(Value::from(&layout)));

        let (tensor, last) = (layout_types::DynTensor::with_origin(5, &layout).unwrap(), layout.size() - 1);
        let moved = tensor.domain_offset(last).unwrap();
        assert_eq!((moved.at(0), moved.layout()), (tensor.at(last), &layout));
    }
}

#[test]
fn make_layout_tv_and_partition_shape() {
    let numberings =
        all(2, &[1, 2, 3], &[1, 2, 3]).into_iter().filter(|it| it.right_inverse().unwrap().size() == it.size());
    let numberings: Vec<_> = numberings.collect();
    for (threads, values) in
        numberings.iter().flat_map(|threads| numberings.iter().map(move |values| (threads, values)))
    {
        let (tile, thread_values) = DynLayout::make_layout_tv(threads, values).unwrap();
        let owners = threads.raked_product(values).unwrap();
        assert_eq!(Value::from(&owners).product_each(), Ok(tile));
        assert!(
            (0..owners.size()).all(|index| owners.at(thread_values.at(index).unwrap()) == Ok(index)),
            "{threads} {values}"
        );
    }
    let mma: layout_types::DynTiledMma = "make_tiled_mma(SM80_16x8x8_F32F16F16F32_TN, (2,2))".parse().unwrap();
    let whole = DynLayout::make_layout((64, 32, 3)).unwrap();
    for operand in layout_types::MmaOperand::ALL {
        let part = mma.get_slice(77).partition(operand, &whole).unwrap();
        assert_eq!(mma.partition_shape(operand, whole.shape()), Ok(part.layout().shape()));
    }
}
