//! Copies, plain and masked, against a reference that goes element by element.
//!
//! Each buffer is as short as its view allows and is compared whole, so a stray write shows here, and a stray read
//! under AddressSanitizer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use layout_types::prelude::*;
use layout_types::{Align16, Align64, Align128};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

const FILL: i64 = i64::MIN;

/// Memory for a layout. Each element starts as a number of its own.
#[derive(Clone, Debug, PartialEq)]
struct Buffer {
    elements: Vec<i64>,
    first_offset: i64,
}

impl Buffer {
    fn new(layout: impl Layout, first_value: i64) -> Self {
        let span = layout.span();
        let first_offset = span.start.min(0);
        Self { elements: (first_value..).take((span.end - first_offset) as usize).collect(), first_offset }
    }

    fn view<L: Layout>(&self, layout: L) -> View<'_, i64, L> {
        View::with_origin(&self.elements, -self.first_offset as usize, layout).unwrap()
    }

    fn view_mut<L: Layout>(&mut self, layout: L) -> ViewMut<'_, i64, L> {
        ViewMut::with_origin(&mut self.elements, -self.first_offset as usize, layout).unwrap()
    }

    fn at(&mut self, offset: i64) -> &mut i64 {
        &mut self.elements[(offset - self.first_offset) as usize]
    }
}

/// Strides that repeat no offset: in order or shuffled, and now and then padded or reversed.
fn strides<const N: usize>(extents: [i64; N], rng: &mut SmallRng) -> [i64; N] {
    let mut order: [usize; N] = std::array::from_fn(|leaf| leaf);
    if rng.random() {
        order.shuffle(rng);
    }
    let mut strides = [0; N];
    let mut next = 1;
    for leaf in order {
        next += if rng.random_ratio(1, 5) { rng.random_range(1..5) } else { 0 };
        strides[leaf] = if rng.random_ratio(1, 8) { -next } else { next };
        next *= extents[leaf].max(1);
    }
    strides
}

/// Extents whose product is `size`, which has no prime factor above 7.
fn extents<const N: usize>(mut size: i64, rng: &mut SmallRng) -> [i64; N] {
    let mut extents = [1; N];
    if size == 0 {
        extents[rng.random_range(0..N)] = 0;
    }
    for prime in [2, 3, 5, 7] {
        while size > 0 && size % prime == 0 {
            extents[rng.random_range(0..N)] *= prime;
            size /= prime;
        }
    }
    assert!(size <= 1);
    extents
}

fn matrix(size: i64, rng: &mut SmallRng) -> Layout!((?, ?):(?, ?)) {
    let [m, n] = extents(size, rng);
    let [u, v] = strides([m, n], rng);
    layout!(({m}, {n}):({u}, {v}))
}

fn nested(size: i64, rng: &mut SmallRng) -> Layout!(((?, ?), (?, ?, ?)):((?, ?), (?, ?, ?))) {
    let [a, b, c, d, e] = extents(size, rng);
    let [u, v, w, x, y] = strides([a, b, c, d, e], rng);
    layout!((({a}, {b}), ({c}, {d}, {e})):(({u}, {v}), ({w}, {x}, {y})))
}

fn check_copy(from: impl Layout, to: impl Layout) {
    let mut source = Buffer::new(from, 1_000_000);
    let mut target = Buffer::new(to, 0);
    let mut expected = target.clone();

    // Adding shows an element that is visited twice.
    zip_each(source.view(from), target.view_mut(to), |source, target| *target += source);
    (0..to.size()).for_each(|index| *expected.at(to.at(index)) += *source.at(from.at(index)));
    assert_eq!(target, expected, "adding {from} to {to}");

    copy(source.view(from), target.view_mut(to));
    (0..to.size()).for_each(|index| *expected.at(to.at(index)) = *source.at(from.at(index)));
    assert_eq!(target, expected, "copying {from} to {to}");

    target.view_mut(to).update(|element| *element += 1);
    (0..to.size()).for_each(|index| *expected.at(to.at(index)) += 1);
    assert_eq!(target, expected, "updating {to}");
}

#[test]
fn run_time_layouts_of_any_nesting_are_paired_by_index() {
    let rng = &mut SmallRng::seed_from_u64(1);
    for _ in 0..600 {
        let size = *[0, 1, 6, 12, 30, 36, 64, 72, 210, 360].choose(rng).unwrap();
        check_copy(matrix(size, rng), matrix(size, rng));
        check_copy(nested(size, rng), matrix(size, rng));
        check_copy(matrix(size, rng), nested(size, rng));
        check_copy(nested(size, rng), nested(size, rng));
        check_copy(nested(size, rng), make_layout(size as usize));
    }
    for _ in 0..20 {
        let [a, b, c, d, e, f, g, h] = extents(5040, rng);
        let many = make_ordered_layout(layout!(({ a }, { b }, { c }, { d }, { e }, { f }, { g }, { h })), LayoutRight);
        check_copy(many, nested(5040, rng));
    }
}

#[test]
fn static_and_run_time_layouts_are_paired_by_index() {
    let rng = &mut SmallRng::seed_from_u64(2);
    for _ in 0..200 {
        let [u, v, w] = strides([4, 3, 8], rng);
        let known_shape = layout!((4, (3, 8)):({u}, ({v}, {w})));
        check_copy(known_shape, layout!((12, 8):(8, 1)));
        check_copy(layout!((6, 16):(1, 7)), known_shape);
        check_copy(known_shape, matrix(96, rng));

        let [m, n] = extents(48, rng);
        check_copy(nested(96, rng), layout!((2, {m}, 1, {n}):(1, {2 * n + 2}, 0, 2)));
        check_copy(layout!((2, {m}, {n}):(1, 0, 1)), matrix(96, rng));
    }
    check_copy(layout!((5, 4, 3, 8):(8, 41, 170, 1)), layout!((4, 3, 5, 8):(8, 33, 100, 1)));
    check_copy(make_layout(layout!((2, 2, 2, 2, 2, 3))), make_ordered_layout(layout!((2, 2, 2, 2, 2, 3)), LayoutRight));
    check_copy(layout!((1, 1):(5, 7)), layout!(():()));
}

#[test]
fn swizzled_layouts_are_paired_by_index() {
    let rng = &mut SmallRng::seed_from_u64(3);
    for _ in 0..400 {
        let size = *[8, 24, 40, 96, 126].choose(rng).unwrap();
        let [m, n] = extents(size, rng);
        let pitch = if rng.random() { (m + 7) / 8 * 8 } else { m };
        let offset = *[0, 0, 2, 4, 8, -8].choose(rng).unwrap();
        let swizzled = layout!(Sw<2, 2, 2> o {offset} o ({m}, {n}):(1, {pitch}));
        check_copy(swizzled, matrix(size, rng));
        check_copy(nested(size, rng), swizzled);
        check_copy(layout!(Sw<1, 3, -1> o ({m}, {n}):(1, {pitch})), swizzled);
    }
}

#[test]
fn modes_of_one_size_are_paired_however_they_nest() {
    let rng = &mut SmallRng::seed_from_u64(6);
    for _ in 0..300 {
        let [m, n] = [(); 2].map(|()| *[1, 4, 6, 12, 20].choose(rng).unwrap());
        let ([a, b], [c, d, e]) = (extents(m, rng), extents(n, rng));
        let [u, v, w, x, y] = strides([a, b, c, d, e], rng);
        let nested = layout!((({a}, {b}), ({c}, {d}, {e})):(({u}, {v}), ({w}, {x}, {y})));
        let [u, v] = strides([m, n], rng);
        let flat = layout!(({m}, {n}):({u}, {v}));
        check_copy(nested, flat);
        check_copy(flat, nested);
        check_copy(layout!((({a}, {b}), (), (1, {n})):((0, -1), (), (7, 3))), layout!(({m}, 1, {n}):({u}, 0, {v})));
        check_copy(layout!(((2, {m}), ({n}, 3)):((1, 0), (5, 2))), make_layout((2 * m as usize, 3 * n as usize)));
    }
}

#[test]
fn rows_of_uneven_lengths_are_paired_by_index() {
    let rng = &mut SmallRng::seed_from_u64(7);
    for _ in 0..300 {
        let [inner, outer] = [(); 2].map(|()| rng.random_range(1..4));
        let [m, n] = [(); 2].map(|()| rng.random_range(2..14));
        let mut batch = |m, n| {
            let [u, v, w, x] = strides([inner, m, n, outer], rng);
            layout!(({inner}, {m}, {n}, {outer}):({u}, {v}, {w}, {x}))
        };
        check_copy(batch(m, n), batch(n, m));
    }
}

#[test]
fn an_image_is_unfolded_into_a_flat_matrix() {
    let (side, channels) = (7, 4);
    let patches = layout!((({side}, {side}), ({channels}, {3}, {3})):((1, {9}), ({81}, 1, {9})));
    check_copy(patches, make_layout((side * side, channels * 9)));
}

/// Loads and stores the tile at `coordinates`. Returns how many of them are inside.
fn check_masked<Origin: Tree>(
    layout: impl Layout,
    coordinates: CoordTensor<Origin, impl Layout>,
    tile: impl Layout,
) -> usize {
    let offset_of = |place: [i64; 2]| layout.contains(place).then(|| layout.at(place));
    let offsets: Vec<_> = coordinates.iter_signed().map(offset_of).collect();
    let mut whole = Buffer::new(layout, 1_000_000);

    let mut loaded = Buffer::new(tile, 0);
    let mut expected = loaded.clone();
    whole.view(layout).load_masked(coordinates, loaded.view_mut(tile), FILL);
    for (index, offset) in offsets.iter().enumerate() {
        *expected.at(tile.at(index)) = offset.map_or(FILL, |offset| *whole.at(offset));
    }
    assert_eq!(loaded, expected, "loading {coordinates} of {layout} to {tile}");

    let mut stored = Buffer::new(tile, 0);
    let mut expected = whole.clone();
    whole.view_mut(layout).store_masked(coordinates, stored.view(tile));
    for (index, offset) in offsets.iter().enumerate() {
        offset.inspect(|&offset| *expected.at(offset) = *stored.at(tile.at(index)));
    }
    assert_eq!(whole, expected, "storing {tile} at {coordinates} of {layout}");
    offsets.iter().flatten().count()
}

/// Counts the tiles that were wholly outside, at an edge and wholly inside, so that each kind is known to be tested.
#[derive(Debug, Default)]
struct Kinds([usize; 3]);

impl Kinds {
    fn count(&mut self, inside: usize, size: usize) {
        self.0[usize::from(inside > 0) + usize::from(inside == size)] += 1;
    }

    fn assert_each_at_least(&self, least: usize) {
        assert!(self.0.iter().all(|count| *count >= least), "{self:?}");
    }
}

#[test]
fn static_tiles_are_masked_wherever_they_lie() {
    let rng = &mut SmallRng::seed_from_u64(4);
    let mut kinds = Kinds::default();
    for _ in 0..500 {
        let [m, n] = [(); 2].map(|()| rng.random_range(0..30));
        let [u, v] = strides([m, n], rng);
        let [i, j] = [(); 2].map(|()| rng.random_range(-2..5) * if rng.random() { 4 } else { 3 });
        let tile = layout!(ArithTuple({i}, {j}) o (8, 6):(1@0, 1@1));
        let any = layout!(({m}, {n}):({u}, {v}));
        kinds.count(check_masked(any, tile, layout!((8, 6):(1, 8))), 48);
        check_masked(layout!(({m}, {n}):({n}, 1)), tile, matrix(48, rng));
        check_masked(layout!(Sw<2, 2, 3> o ({m}, {n}):(1, 32)), tile, layout!(Sw<1, 2, 1> o (8, 6):(1, 8)));
        check_masked(layout!(((4, 2, {m / 6}), (3, {n / 2})):((1, 12, 24), (4, 120))), tile, layout!(48:1));
        check_masked(any, layout!(ArithTuple({i}, {j}) o (2, 3):(-3@1, 2@0)), layout!((2, 3):(3, 1)));
        check_masked(any, layout!(ArithTuple({i}, {j}) o (2, 4):(4@0, 1@1)), layout!((2, 4):(1, 2)));
        check_masked(any, layout!(ArithTuple({i}, {j}) o (1, 1):(1@0, 1@1)), layout!((1, 1):(0, 0)));
        check_masked(any, layout!(ArithTuple({i}, {j}) o (4, 0):(1@0, 1@1)), layout!((4, 0):(1, 4)));
        let spaced = layout!(ArithTuple({i}, {j}) o (5, 1, 4):(3@1, 1@1, 2@0));
        check_masked(any, spaced, layout!(20:-2));
        check_masked(any, spaced, layout!((5, 4):({if i < 0 { 4 } else { -4 }}, 1)));
        check_masked(any, layout!(ArithTuple({i}, {j}) o 20:1@1), layout!({20}:1));
        // Windows that overlap, and a broadcast, name elements twice.
        check_masked(any, layout!(ArithTuple({i}, {j}) o (3, 5, 2, 2):(1@0, 1@0, 0, -1@1)), layout!((15, 4):(4, 1)));
    }
    kinds.assert_each_at_least(40);
}

#[test]
fn run_time_tiles_are_masked_in_flat_and_nested_views() {
    let rng = &mut SmallRng::seed_from_u64(5);
    let mut kinds = Kinds::default();
    for _ in 0..1500 {
        let size = *[0, 1, 4, 12, 36, 60, 144].choose(rng).unwrap();
        let [a, b, c, d] = extents(size, rng);
        let [u, v, w, x] = [(); 4].map(|()| *[1, 1, 1, 2, 3, 4, 6, 12, 0, -1, -2].choose(rng).unwrap());
        let [i, j] = [(); 2].map(|()| rng.random_range(-4..16));
        let tile = layout!(ArithTuple({i}, {j}) o (({a}, {b}), {c}, {d}):(({u}@0, {v}@1), {w}@0, {x}@1));
        let view_size = *[0, 360, 720, 1296].choose(rng).unwrap();
        kinds.count(check_masked(matrix(view_size, rng), tile, make_layout(size as usize)), size as usize);
        check_masked(nested(view_size, rng), tile, make_layout(size as usize));
        check_masked(nested(view_size, rng), tile, matrix(size, rng));
    }
    kinds.assert_each_at_least(100);
}

#[test]
fn coordinates_at_the_ends_of_the_integers_are_outside() {
    let view = View::new(&[1, 2, 3, 4], layout!((2, 2):(1, 2))).unwrap();
    for (origin, step) in [(i64::MAX, 1), (i64::MIN, -1), (i64::MIN, 1), (i64::MAX - 1, -1), (1 << 62, 1_i64 << 57)] {
        let mut tile = Fragment::new(layout!((40, 2):(1, 40)), 0);
        view.load_masked(layout!(ArithTuple({origin}, 0) o (40, 2):({step}@0, 1@1)), tile.view_mut(), -1);
        assert_eq!(tile.as_slice(), [-1; 80]);
        view.load_masked(layout!(ArithTuple({origin}, 0) o (40, 2):(3@0, 1@1)), tile.view_mut(), -2);
        assert_eq!(tile.as_slice(), [-2; 80]);
    }
}

#[test]
fn one_long_step_can_enter_or_leave_the_view() {
    let view = layout!(({3}, {2}):(1, 3));
    let buffer = layout!((2, 20):(1, 2));
    let far = i64::MAX - 20;
    for origin in [-far, 2 - far, 2] {
        let tile = layout!(ArithTuple({origin}, 0) o (2, 20):(9223372036854775787@0, 1@1));
        assert_eq!(check_masked(view, tile, buffer), 2);
    }
    for (origin, step) in [(-far, far), (2, far), (far + 2, -far), (0, -far)] {
        let tile = layout!(ArithTuple({origin}, 0) o (2, 20):({step}@0, 1@1));
        assert_eq!(check_masked(view, tile, buffer), 2);
    }

    // The second row's coordinate does not fit in 64 bits.
    let mut data = [0; 6];
    let tile = layout!(ArithTuple({30}, 0) o (2, 20):({far}@0, 1@1));
    let ones = Fragment::new(buffer, 1);
    ViewMut::new(&mut data, view).unwrap().store_masked(tile, ones.view());
    assert_eq!(data, [0; 6]);
}

#[test]
fn sizes_that_differ_at_run_time_leave_the_output_untouched() {
    let ones = View::new(&[1; 40], layout!(({5}, {8}):(1, 5))).unwrap();
    let tile = layout!(ArithTuple({-1}, 0) o (5, 8):(1@0, 1@1));
    type Output<'a> = ViewMut<'a, i32, Layout!((?, ?):(1, 6))>;
    let mistakes: [&dyn Fn(Output<'_>); 5] = [
        &|output| copy(ones, output),
        &|output| copy_if(|_| true, ones, output),
        &|output| axpby(2, ones, 3, output),
        &|output| ones.load_masked(tile, output, 9),
        &|mut output| output.store_masked(tile, ones.window((0, 0), (5, 7))),
    ];
    for mistake in mistakes {
        let mut data = [7; 42];
        let output = ViewMut::new(&mut data, layout!(({6}, {7}):(1, 6))).unwrap();
        let refusal = catch_unwind(AssertUnwindSafe(|| mistake(output))).unwrap_err();
        assert!(refusal.downcast_ref::<String>().unwrap().contains("the sizes are"));
        assert_eq!(data, [7; 42]);
    }
}

#[test]
fn elements_may_have_no_size_or_own_memory() {
    let from = layout!(({5}, {4}):(1, 6));
    let to = layout!(({4}, {5}):(1, 5));
    let mut visits = 0;
    zip_each(View::new(&[(); 24], from).unwrap(), ViewMut::new(&mut [(); 24], to).unwrap(), |(), ()| visits += 1);
    assert_eq!(visits, 20);

    // A panic part of the way leaves each element whole, and drops none twice.
    let owner = Rc::new(());
    let sources = vec![Some(Rc::clone(&owner)); 24];
    let mut targets = vec![None; 24];
    let mut visits = 0;
    let clone_seven = AssertUnwindSafe(|| {
        zip_each(View::new(&sources, from).unwrap(), ViewMut::new(&mut targets, to).unwrap(), |source, target| {
            assert!(visits < 7);
            visits += 1;
            target.clone_from(source);
        });
    });
    assert!(catch_unwind(clone_seven).is_err());
    assert_eq!(Rc::strong_count(&owner), 1 + 24 + 7);
    ViewMut::new(&mut targets, to).unwrap().fill(None);
    assert_eq!(Rc::strong_count(&owner), 1 + 24);
}

#[test]
fn a_fragment_needs_no_alignment_to_be_named() {
    fn first<T: Copy, L: Layout>(fragment: &Fragment<T, L>) -> T {
        fragment.as_slice()[0]
    }
    type Pair = Layout!(2:1);
    let by_path = Fragment::<u8, Pair>::default();
    let by_use = Fragment::default();
    assert_eq!(first::<u8, Pair>(&by_use), first(&by_path));
    assert_eq!(first::<_, Pair>(&Fragment::filled(3)), 3);
    assert_eq!(Fragment::new(layout!(40:1), ()).as_slice().len(), 40);
}

#[test]
fn a_vector_is_masked_by_offsets() {
    let mut tile = Fragment::new(layout!(40:1), 0);
    View::new(&[1, 2, 3], layout!(3:1)).unwrap().load_masked(layout!(-1 o 40:1), tile.view_mut(), 9);
    assert_eq!(tile.as_slice()[..6], [9, 1, 2, 3, 9, 9]);
}

#[test]
fn negative_coordinates_are_read_with_their_sign() {
    let halo = layout!(ArithTuple(-1, -1) o (2, 2):(1@0, 1@1));
    assert!(halo.iter_signed().eq([[-1, -1], [0, -1], [-1, 0], [0, 0]]));
    assert_eq!([halo.origin().to_string(), halo.apply(1).to_string()], ["(-1,-1)", "(0,-1)"]);
    assert!(make_tensor(layout!(3:-1)).offsets().eq([0, -1, -2]));
    assert!(halo.window((1, 1), (1, 1)).iter().eq([[0, 0]]));
    assert_eq!(halo.window((0, 1), (0, 0)).iter::<2>().len(), 0);
}

#[test]
#[should_panic(expected = "ArithTuple(-1,-1) o (2,2):(1@0,1@1): some do not fit in a `usize`\nhelp: use `iter_signed`")]
fn a_negative_origin_is_refused_as_unsigned() {
    let _ = layout!(ArithTuple({-1}, {-1}) o (2, 2):(1@0, 1@1)).iter::<2>();
}

#[test]
#[should_panic(expected = "some do not fit in a `usize`")]
fn a_step_below_zero_is_refused_as_unsigned() {
    let _ = layout!(ArithTuple(5, 1) o (2, {3}):(1@0, -1@1)).iter::<2>();
}

#[test]
#[should_panic(expected = "some do not fit in an `i64`")]
fn a_coordinate_that_overflows_is_refused() {
    let _ = layout!(ArithTuple({i64::MAX}, 0) o (2, 2):(1@0, 1@1)).iter_signed::<2>();
}

#[test]
#[should_panic(expected = "an offset does not fit in 64 bits")]
fn an_offset_that_overflows_is_refused() {
    let _ = layout!(-9223372036854775807 o 3:-1).offsets().last();
}

#[test]
fn a_large_fragment_is_filled_and_aligned() {
    let mut tile = Fragment::new(layout!((128, 128):(1, 128)), 2_f32).aligned::<Align64>();
    tile[(127, 127)] = 3.0;
    assert_eq!((tile.as_slice().len(), tile.view().iter().sum::<f32>()), (16384, 32769.0));
    assert_eq!((align_of_val(&tile), size_of_val(&tile), tile.as_slice().as_ptr().addr() % 64), (64, 65536, 0));

    let odd = [Fragment::new(layout!((3, 7):(7, 1)), 5_u8).aligned::<Align128>(); 2];
    assert!(odd.iter().all(|each| each.as_slice() == [5; 21] && each.as_slice().as_ptr().addr() % 128 == 0));
    assert_eq!(align_of_val(&odd[0].aligned::<Align16>()), 16);
    assert_eq!(size_of::<Fragment<u8, Layout!((3, 7):(7, 1))>>(), 21);
}

#[test]
fn fragments_may_be_empty_padded_or_swizzled() {
    assert_eq!(Fragment::new(layout!((4, 0):(0, -1)), 1).view().iter().len(), 0);
    assert_eq!(Fragment::new(layout!((2, 2):(1, 5)), 1).as_slice(), [1; 7]);
    let mut swizzled = Fragment::new(layout!(Sw<1, 0, 1> o 4:1), 0);
    swizzled[2] = 1;
    assert_eq!(swizzled.as_slice(), [0, 0, 0, 1]);
}

/// The loops are planned for each pair of types, also in code that a refusal keeps from running.
#[test]
fn refused_calls_still_build() {
    let mut data = [0; 40];
    let source = View::new(&[1; 40], layout!((4, 10):(10, 1))).unwrap();
    assert!(try_copy(source, ViewMut::new(&mut data, layout!((3, 7):(7, 1))).unwrap()).is_err());
    assert!(try_copy(source, ViewMut::new(&mut data, layout!((3, 0):(7, 1))).unwrap()).is_err());

    fn is_copied<L: Layout>(result: Result<View<'_, i32, L>, layout_types::Error>) -> bool {
        result.is_ok_and(|from| {
            let mut data = [0; 40];
            ViewMut::new(&mut data, layout!((5, 8):(1, 5))).is_ok_and(|to| try_copy(from, to).is_ok())
        })
    }
    assert!(is_copied(source.try_with_shape(layout!((4, 5, 2)))));
    assert!(!is_copied(source.try_composition(layout!(4:3))));
    assert!(!is_copied(source.try_with_shape(layout!((-5, -8)))));
    assert!(!is_copied(source.try_with_shape(layout!((4294967296, 4294967296, 3)))));
    assert!(!is_copied(source.try_composition(layout!((2, 2):(2305843009213693952, 2305843009213693952)))));
    assert_eq!(data, [0; 40]);
}
