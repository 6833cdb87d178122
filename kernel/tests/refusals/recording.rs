//! Mistakes in a kernel's function that its types cannot show.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use layout_kernel::Error;
use layout_kernel::prelude::*;

use crate::{assert_refused, lines_above};

type Y = Out<f32, 8, 64>;

fn fill(y: Y) {
    y.store(1.0);
}

/// What `keep` makes of the parameters of a kernel that has been recorded.
fn from_another_kernel<T>(keep: impl Fn(Y, In<f32>) -> T) -> T {
    let mut kept = None;
    let donor = |y: Y, x: In<f32>| {
        kept = Some(keep(y, x));
        fill(y);
    };
    Kernel::new(donor).unwrap();
    kept.unwrap()
}

#[test]
fn a_handle_of_another_kernel_is_refused_wherever_it_is_used() {
    const REASON: &str = "kept from another kernel";
    let (tile, index, mask) = from_another_kernel(|y, _| (y.load(), y.rows(), y.rows().gt(0)));
    let (output, input, tiles, steps) = from_another_kernel(|y, x| (y, x, x.tiles::<8, 64>(0), range(0, 2)));
    let result = Kernel::new(|y: Y| y.store(tile));
    assert_refused(result, &[REASON, &lines_above(1)]);

    let misuses: [&dyn Fn(Y, In<f32>); 15] = [
        &|y, _| y.store(y.load() + tile),
        &|y, _| y.store(y.load().t().dot(tile).sum()),
        &|y, _| y.store(y.load().dot(Mat::<f32, 64, 64>::zeros()).keep(mask, 0.0)),
        &|y, _| y.store(y.load().mma(Mat::<f32, 64, 64>::zeros(), tile)),
        &|y, _| y.store(tile.shared_as(layout!((8, 64):(64, 1)))),
        &|y, x| y.store(x.tiles::<8, 64>(index).load(0, 0)),
        &|y, _| y.store(input.tile_under(y)),
        &|y, _| y.store(input.rows().cast::<f32>()),
        &|y, _| y.store(tiles.load(0, 0)),
        &|y, _| output.store(y.load()),
        &|y, _| steps.for_each(|_| fill(y)),
        &|y, _| y.store(range(0, 2).fold(tile, |same, _| same)),
        &|y, _| y.store(range(0, 2).fold(y.load(), |_, _| tile)),
        &|y, _| mask.then(|| fill(y)),
        &|_, _| require(mask, "it holds"),
    ];
    for misuse in misuses {
        let kernel = |y: Y, x: In<f32>| {
            misuse(y, x);
            fill(y);
        };
        assert_refused(Kernel::new(kernel), &[REASON]);
    }
}

#[test]
fn a_kernel_that_is_recorded_inside_another_shares_no_handle_with_it() {
    let outer = Kernel::new(|y: Y| {
        let tile = y.load();
        assert_refused(Kernel::new(|inner: Y| inner.store(tile)), &["kept from another kernel"]);
        Kernel::new(fill).unwrap();
        y.store(tile);
    });
    outer.unwrap();
}

#[test]
fn a_value_that_leaves_its_loop_or_branch_is_refused() {
    type Leak = dyn Fn(Y, &Cell<Index>);
    let leaks: [&Leak; 4] = [
        &|_, leak| range(0, 2).for_each(|counter| leak.set(counter)),
        &|y, leak| range(0, 2).for_each(|_| leak.set(y.rows() + 1)),
        &|y, leak| y.rows().gt(0).then(|| leak.set(y.rows() + 1)),
        &|y, leak| _ = range(0, 2).fold(y.rows(), |carried, _| leak.replace(carried)),
    ];
    for leak_into in leaks {
        let result = Kernel::new(|y: Y| {
            let leak = Cell::new(y.rows());
            leak_into(y, &leak);
            y.store(leak.get().cast::<f32>());
        });
        assert_refused(result, &["has left its loop or branch", &lines_above(2)]);
    }
    let from_one_arm_to_the_other = Kernel::new(|y: Y| {
        let leak = Cell::new(y.load());
        y.rows().gt(0).if_else(|| leak.set(y.load() + 1.0), || y.store(leak.get()));
    });
    assert_refused(from_one_arm_to_the_other, &["has left its loop or branch"]);
}

#[test]
fn a_handle_panics_outside_a_kernel_and_a_panic_spoils_no_later_one() {
    let tile = from_another_kernel(|y, _| y.load());
    let message = catch_unwind(|| tile + 1.0).unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("only in a kernel's function"), "{message}");

    assert!(catch_unwind(|| Kernel::new(|_: Y| range(0, 2).for_each(|_| panic!("in a loop")))).is_err());
    let caught_inside = Kernel::new(|y: Y| {
        assert!(catch_unwind(AssertUnwindSafe(|| range(0, 2).for_each(|_| panic!("in a loop")))).is_err());
        fill(y);
    });
    assert_refused(caught_inside, &["panicked"]);
    Kernel::new(fill).unwrap();
}

#[test]
fn every_output_must_be_stored() {
    fn reads(_: In<f32>) {}
    fn forgets(y: Y, _: OutRows<f32, 8>) {
        fill(y);
    }
    assert_refused(Kernel::new(reads), &["`reads` has no output"]);
    assert_refused(Kernel::new(forgets), &["`forgets` never stores to its argument 2"]);
    Kernel::new(|y: Y, _unused: In<f32>, flag: Scalar<bool>| flag.then(|| fill(y))).unwrap();
}

#[test]
fn a_refusal_has_the_functions_own_name() {
    struct Layer<T>(T);
    impl<T> Layer<T> {
        fn method<const N: usize>(_: In<f32>) {}
    }
    fn maker<T>(_: T) -> impl Fn(In<f32>) {
        |_| {}
    }
    assert_refused(Kernel::new(Layer::<Vec<fn() -> u8>>::method::<3>), &["`method` has"]);
    assert_refused(Kernel::new(maker((0, Layer(0)))), &["`maker` has"]);
    assert_refused(Kernel::new(Layer::<u8>::method::<3> as fn(In<f32>)), &["`kernel` has"]);
    assert_refused(Kernel::new(Box::new(maker(0)) as Box<dyn Fn(In<f32>)>), &["`kernel` has"]);
}

#[test]
fn tiles_have_a_limit() -> Result<(), Error> {
    const LIMIT: &str = "a tile has 1 to 1048576 elements";
    Kernel::new(|y: Out<f32, 1024, 1024>| y.store(1.0))?;
    assert_refused(Kernel::new(|y: Out<f32, 1024, 1025>| y.store(1.0)), &[LIMIT, "1024 x 1025"]);
    assert_refused(Kernel::new(|y: Out<f32, 0, 8>| y.store(1.0)), &[LIMIT]);
    assert_refused(Kernel::new(|y: Out<f32, { usize::MAX }, { usize::MAX }>| y.store(1.0)), &[LIMIT]);
    assert_refused(
        Kernel::new(|y: Y| y.store((Col::<f32, 2048>::zeros() + Row::<f32, 2048>::zeros()).sum())),
        &[LIMIT],
    );
    Ok(())
}

#[test]
fn operations_and_nesting_have_limits() -> Result<(), Error> {
    let unrolled = |count: usize| Kernel::new(|y: Y| y.store((0..count).fold(y.load(), |x, _| x * x)));
    unrolled(16_000)?;
    assert_refused(unrolled(1_000_000), &["at most 16384 operations", "use `range"]);

    fn nest(y: Y, depth: usize) {
        match depth {
            0 => fill(y),
            _ if depth.is_multiple_of(2) => range(0, 2).for_each(|_| nest(y, depth - 1)),
            _ => y.rows().gt(0).then(|| nest(y, depth - 1)),
        }
    }
    Kernel::new(|y: Y| nest(y, 16))?;
    assert_refused(Kernel::new(|y: Y| nest(y, 17)), &["nest at most 16 deep"]);
    Ok(())
}

#[test]
fn a_constant_must_fit_its_type() -> Result<(), Error> {
    let store = |constant: usize| Kernel::new(|y: Out<i32, 1, 1>| y.store(constant));
    store(i32::MAX as usize)?;
    assert_refused(store(1 << 31), &["2147483648 does not fit in i32", &lines_above(2)]);
    Ok(())
}

#[test]
fn a_requirement_must_be_known_at_launch() {
    let requiring = |condition: &dyn Fn(Y, In<i32>, Scalar<f32>) -> Scalar<bool>| {
        Kernel::new(|y: Y, x: In<i32>, scale: Scalar<f32>| {
            require(condition(y, x, scale), "it holds");
            fill(y);
        })
    };
    requiring(&|y, x, _| (y.rows() % 8).eq(0) | !x.columns().div_ceil(4).lt(y.matrices())).unwrap();
    const REASON: &str = "only extents and integer arguments";
    assert_refused(requiring(&|y, _, _| y.position()[0].eq(0)), &[REASON]);
    assert_refused(requiring(&|_, x, _| x.get(0, 0, 0).eq(0)), &[REASON]);
    assert_refused(requiring(&|_, _, scale| scale.gt(0.0)), &[REASON]);
    let in_a_loop = Kernel::new(|y: Y| range(0, 2).for_each(|_| require(y.rows().gt(0), "it holds")));
    assert_refused(in_a_loop, &["move it out of the loop", &lines_above(1)]);
}

/// With static layouts the same rules fail the build, which `tests/tests/ui/kernels` shows.
#[test]
fn a_run_time_layout_must_fit_its_tile() -> Result<(), Error> {
    let held = |[threads, values]: [usize; 2], [down, across]: [i64; 2]| {
        Kernel::new(|y: Y| y.store(y.load().held_as(layout!(({threads}, {values}):({down}, {across})))))
    };
    held([32, 16], [1, 32])?;
    held([512, 1], [1, 0])?;
    assert_refused(held([16, 32], [1, 16]), &["cannot hold a tile of 8 x 64 as (16,32):(1,16)", "whole warps"]);
    assert_refused(held([32, 8], [1, 32]), &["its size must be the tile's"]);
    assert_refused(held([0, 8], [1, 32]), &["its size must be the tile's"]);
    for strides in [[1, 16], [1, 33], [-1, 32], [0, 1]] {
        assert_refused(held([32, 16], strides), &["each column-major index of the tile once"]);
    }
    assert_refused(Kernel::new(|y: Y| y.store(y.load().held_as(layout!({512}:1)))), &["two modes (thread, value)"]);

    let shared =
        |rows: usize, pitch: i64| Kernel::new(|y: Y| y.store(y.load().shared_as(layout!(({rows}, 64):({pitch}, 1)))));
    shared(8, 72)?;
    assert_refused(shared(4, 64), &["needs the shape (8,64)"]);
    assert_refused(shared(8, 63), &["each stride must be positive"]);
    assert_refused(shared(8, -64), &["each stride must be positive"]);
    let swizzled = |offset: i64| {
        Kernel::new(|y: Y| y.store(y.load().shared_as(layout!(Sw<3, 2, 4> o {offset} o (8, 64):(64, 1)))))
    };
    swizzled(0)?;
    assert_refused(swizzled(4), &["no offset"]);
    let padded_and_swizzled = layout!(Sw<3, 2, 4> o (8, 64):({76}, 1));
    assert_refused(Kernel::new(|y: Y| y.store(y.load().shared_as(padded_and_swizzled))), &["past its last element"]);

    let multiplied = |[down, across]: [usize; 2], stride: usize| {
        let warps = layout!(({down}, {across}):(1, {stride}));
        Kernel::new(|y: Y| y.store(y.load().mma_by(warps, Mat::<f32, 64, 64>::zeros(), Mat::zeros())))
    };
    multiplied([2, 16], 2)?;
    assert_refused(multiplied([3, 1], 3), &["its extents must divide the product's"]);
    for (extents, stride) in [([2, 32], 2), ([2, 2], 1), ([0, 2], 1)] {
        assert_refused(multiplied(extents, stride), &["1 to 32 warps, from 0 and each once"]);
    }
    Ok(())
}
