//! Arguments that a kernel must refuse before it writes anything, and others that look wrong and are not.

use layout_kernel::prelude::*;
use layout_kernel::{Arguments, Error};

use crate::{assert_refused, lines_above};

const UNTOUCHED: f32 = -7.0;

type Y = Out<f32, 4, 4>;
type Dense = Layout!((?, ?, ?):(?, 1, ?));

fn dense([rows, columns, matrices]: [usize; 3]) -> Dense {
    layout!(({rows}, {columns}, {matrices}):({columns}, 1, {rows * columns}))
}

/// Ones of any extents, which take no memory.
fn ones([rows, columns, matrices]: [usize; 3]) -> View<'static, f32, impl Layout> {
    View::new(&[1.0], layout!(({rows}, {columns}, {matrices}):(0, 0, 0))).unwrap()
}

/// Gives `launch` an output of these extents, and returns its elements. After a refusal it checks that they are untouched.
fn with_output(
    extents: [usize; 3],
    launch: impl FnOnce(ViewMut<'_, f32, Dense>) -> Result<(), Error>,
) -> Result<Vec<f32>, Error> {
    let mut y = vec![UNTOUCHED; extents.iter().product()];
    let result = launch(ViewMut::new(&mut y, dense(extents))?);
    assert!(result.is_ok() || y.iter().all(|&element| element == UNTOUCHED), "a refused launch wrote {y:?}");
    result.map(|()| y)
}

fn run<P>(kernel: &Kernel<P>, arguments: impl Arguments<P, Cpu>) -> Result<(), Error> {
    kernel.run(&Cpu::new(), arguments)
}

#[test]
fn tiles_that_meet_need_equal_extents() -> Result<(), Error> {
    let copy = Kernel::new(|y: Y, x: In<f32>| y.store(x.tile_under(y)))?;
    let line = lines_above(1);
    let copy_of = |extents| with_output([5, 6, 2], |y| run(&copy, (y, ones(extents))));
    assert_eq!(copy_of([5, 6, 2])?, [1.0; 60]);
    // Each of these has as many tiles as the output.
    assert_refused(copy_of([6, 6, 2]), &["argument 1 has 5 rows", "argument 2 has 6 rows", &line]);
    assert_refused(copy_of([5, 5, 2]), &["argument 1 has 6 columns", "argument 2 has 5 columns"]);
    assert_refused(copy_of([5, 6, 1]), &["argument 2 has 1 matrix,", "give it a stride of 0"]);
    assert_refused(copy_of([0, 6, 2]), &["argument 2 has 0 rows"]);

    let transpose = Kernel::new(|y: Y, x: In<f32>| {
        let [i, j, batch] = y.position();
        y.store(x.tiles::<4, 4>(batch).load(j, i).t());
    })?;
    assert_eq!(with_output([5, 6, 1], |y| run(&transpose, (y, ones([6, 5, 1]))))?, [1.0; 30]);
    assert_refused(with_output([5, 6, 1], |y| run(&transpose, (y, ones([5, 6, 1])))), &["goes through them together"]);
    Ok(())
}

#[test]
fn a_product_needs_operands_that_agree() -> Result<(), Error> {
    let linear = Kernel::new(|y: Y, a: In<f32>, b: In<f32>, bias: In<f32>| {
        let [i, j, batch] = y.position();
        let step = |sums, k| a.tiles::<4, 2>(batch).load(i, k).mma(b.tiles::<2, 4>(0).load(k, j), sums);
        y.store(range(0, a.columns().div_ceil(2)).fold(Mat::zeros(), step) + bias.row::<4>(j));
    })?;
    let product = |a, b, bias| with_output([5, 6, 2], |y| run(&linear, (y, ones(a), ones(b), ones(bias))));
    // B and the bias are read at the matrix 0, so they serve the whole batch.
    assert_eq!(product([5, 7, 2], [7, 6, 1], [1, 6, 1])?, [8.0; 60]);
    assert_eq!(product([5, 0, 2], [0, 6, 1], [1, 6, 1])?, [1.0; 60]);
    assert_refused(product([5, 7, 2], [8, 6, 1], [1, 6, 1]), &["argument 2 has 7 columns", "argument 3 has 8 rows"]);
    assert_refused(product([6, 7, 2], [7, 6, 1], [1, 6, 1]), &["argument 2 has 6 rows"]);
    assert_refused(product([5, 7, 2], [7, 5, 1], [1, 5, 1]), &["argument 1 has 6 columns"]);
    assert_refused(product([5, 7, 2], [7, 6, 1], [1, 5, 1]), &["argument 4 has 5 columns"]);
    assert_refused(product([5, 7, 2], [7, 6, 1], [6, 1, 1]), &["argument 4 has 6 rows", "takes at most 1"]);
    Ok(())
}

#[test]
fn an_operand_that_is_not_read_in_step_hides_none_that_is() -> Result<(), Error> {
    type Combine = dyn Fn(Mat<f32, 4, 4>, Mat<f32, 4, 4>) -> Mat<f32, 4, 4>;
    let combinations: [&Combine; 4] =
        [&|table, x| table * x, &|table, x| x * table, &|table, x| range(0, 2).fold(table, |_, _| x), &|table, x| {
            table.sum().gt(0.0).if_else(|| table, || x)
        }];
    for combine in combinations {
        let kernel = Kernel::new(|y: Y, table: In<f32>, x: In<f32>| {
            y.store(combine(table.tiles(0).load(0, 0), x.tile_under(y)));
        })?;
        let launch = |x| with_output([5, 6, 1], |y| run(&kernel, (y, ones([4, 4, 1]), ones(x))));
        assert_eq!(launch([5, 6, 1])?, [1.0; 30]);
        assert_refused(launch([4, 6, 1]), &["argument 3 has 4 rows"]);
        assert_refused(launch([5, 5, 1]), &["argument 3 has 5 columns"]);
    }

    // A sum over the tiles of a row keeps the origin of its rows, and of a loop around it.
    let nested = Kernel::new(|y: OutRows<f32, 4>, a: In<f32>, x: In<f32>| {
        let [i, _, _] = y.position();
        range(0, y.columns().div_ceil(4)).for_each(|j| {
            let step = |sums, k| a.tiles::<4, 4>(0).load(0, k) + x.tiles::<4, 4>(0).load(i, j) + sums;
            y.store(j, range(0, 1).fold(Mat::<f32, 4, 4>::zeros(), step));
        });
    })?;
    let launch = |x| with_output([5, 6, 1], |y| run(&nested, (y, ones([4, 4, 1]), ones(x))));
    assert_eq!(launch([5, 6, 1])?, [2.0; 30]);
    assert_refused(launch([5, 7, 1]), &["argument 3 has 7 columns"]);
    Ok(())
}

#[test]
fn an_index_from_a_branch_implies_no_extent() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Y, a: In<f32>, b: In<f32>| {
        let i = y.rows().gt(0).if_else(Index::zeros, || y.rows());
        y.store(a.tiles::<4, 4>(0).load(i, 0) + b.tiles::<4, 4>(0).load(i, 0));
    })?;
    assert_eq!(with_output([4, 4, 1], |y| run(&kernel, (y, ones([8, 4, 1]), ones([9, 4, 1]))))?, [2.0; 16]);
    Ok(())
}

#[test]
fn a_window_of_a_window_lies_within_both_for_any_bounds() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<f32, 4, 1>, x: In<f32>, first: Index, last: Index, start: Index, end: Index| {
        y.store(x.tiles::<4, 1>(0).window(first, last).window(start, end).load(0, 0));
    })?;
    let x = View::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], layout!((6, 1):(1, 1)))?;
    let bounds = [i32::MIN, -2, 0, 1, 4, i32::MAX];
    for number in 0..bounds.len().pow(4) {
        let all @ [first, last, start, end] = [1, 6, 36, 216].map(|weight| bounds[number / weight % bounds.len()]);
        let found = with_output([4, 1, 1], |y| run(&kernel, (y, x, first, last, start, end)))?;
        let [first, last, start, end] = all.map(i64::from);
        let expected = [0, 1, 2, 3].map(|step| {
            let row = first + start + step;
            let is_inside = start >= 0 && start + step < end && (0..last.min(6)).contains(&row);
            if is_inside { row as f32 + 1.0 } else { 0.0 }
        });
        assert_eq!(found, expected, "{all:?}");
    }
    Ok(())
}

#[test]
fn whole_rows_must_fit_their_tile() -> Result<(), Error> {
    let sums = Kernel::new(|y: Out<f32, 4, 1>, x: In<f32>| {
        y.store(x.whole_rows::<4, 8>(0).load(y.position()[0], 0).row_sum())
    })?;
    let sums_of = |columns| with_output([5, 1, 1], |y| run(&sums, (y, ones([5, columns, 1]))));
    assert_eq!(sums_of(8)?, [8.0; 5]);
    assert_refused(sums_of(9), &["argument 2 has 9 columns", "takes at most 8"]);

    let copy = Kernel::new(|y: Y, x: In<f32>| y.store(x.whole_rows::<4, 4>(0).load(y.position()[0], 0)))?;
    assert_refused(with_output([5, 8, 1], |y| run(&copy, (y, ones([5, 4, 1])))), &["argument 1 has 8 columns"]);

    let long_copy = Kernel::new(|y: OutRows<f32, 4>, x: In<f32>| {
        range(0, x.columns().div_ceil(4)).for_each(|j| y.store(j, x.tiles::<4, 4>(0).load(y.position()[0], j)));
    })?;
    assert_eq!(with_output([5, 9, 1], |y| run(&long_copy, (y, ones([5, 9, 1]))))?, [1.0; 45]);
    assert_refused(with_output([5, 9, 1], |y| run(&long_copy, (y, ones([5, 8, 1])))), &["argument 2 has 8 columns"]);
    Ok(())
}

#[test]
fn operands_that_are_not_read_in_step_may_differ() -> Result<(), Error> {
    type Read = dyn Fn(Y, Tiles<f32, 4, 4>) -> Mat<f32, 4, 4>;
    let reads: [(&Read, f32); 5] = [
        (&|y, x| x.load_at(y.position()[0] * 4, y.position()[1] * 4), 1.0),
        (&|_, x| x.load(0, 0), 1.0),
        (&|y, x| x.load(y.position()[0] + 100, y.position()[1] / 2), 0.0),
        (&|y, x| x.window(1, 9).load(y.position()[0], 0), 1.0),
        (&|_, x| x.gather(Col::iota(i32::MAX - 1), 0), 0.0),
    ];
    for (read, expected) in reads {
        let kernel = Kernel::new(|y: Y, x: In<f32>| y.store(read(y, x.tiles(0))))?;
        assert_eq!(with_output([5, 6, 2], |y| run(&kernel, (y, ones([20, 30, 7]))))?, [expected; 60]);
    }

    // Grouped heads, and a read whose value is never used.
    let grouped = Kernel::new(|y: Y, x: In<f32>, unused: In<f32>| {
        let [i, j, head] = y.position();
        let _ = unused.tile_under(y) + y.load();
        y.store(x.tiles::<4, 4>(head / 2).load(i, j));
    })?;
    assert_eq!(with_output([5, 6, 4], |y| run(&grouped, (y, ones([5, 6, 2]), ones([1, 1, 1]))))?, [1.0; 120]);
    assert_eq!(with_output([0, 6, 4], |y| run(&grouped, (y, ones([0, 6, 2]), ones([1, 1, 1]))))?, []);
    Ok(())
}

#[test]
fn a_requirement_is_checked_with_its_message() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Y, group: Index, is_strict: Scalar<bool>| {
        require(!is_strict | (y.rows() % group).eq(0), "the groups must divide the rows");
        y.store(1.0);
    })?;
    let line = lines_above(3);
    let launch = |group: i32, is_strict| with_output([6, 2, 1], |y| run(&kernel, (y, group, is_strict)));
    assert_eq!([launch(3, true)?, launch(4, false)?], [[1.0; 12]; 2]);
    for group in [4, 0, i32::MIN] {
        assert_refused(launch(group, true), &["the groups must divide the rows", &line, "the operands are (6,2,1)"]);
    }
    Ok(())
}

#[test]
fn a_borrowed_output_serves_many_launches() -> Result<(), Error> {
    let count = Kernel::new(|y: Y| y.store(y.load() + 1.0))?;
    let double = Kernel::new(|y: OutRows<f32, 4>| y.store(0, y.load::<4>(0) * 2.0))?;
    let found = with_output([2, 3, 1], |mut y| run(&count, (&mut y,)).and_then(|()| run(&double, (&mut y,))))?;
    assert_eq!(found, [2.0 * (UNTOUCHED + 1.0); 6]);
    Ok(())
}

#[test]
fn outputs_need_the_same_tiles() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Y, flags: Out<f32, 1, 1>| {
        y.store(1.0);
        flags.store(2.0);
    })?;
    let launch = |flags| with_output([5, 9, 1], |y| with_output(flags, |flags| run(&kernel, (y, flags))).map(drop));
    assert_eq!(launch([2, 3, 1])?, [1.0; 45]);
    assert_refused(launch([2, 2, 1]), &["argument 1 has 2 x 3 x 1", "argument 2 has 2 x 2 x 1"]);
    Ok(())
}

#[test]
fn extents_and_ranks_have_limits() -> Result<(), Error> {
    const LIMIT: usize = i32::MAX as usize;
    let last = Kernel::new(|y: Y, x: In<f32>| y.store(x.get(x.rows() - 1, x.columns() - 1, x.matrices() - 1)))?;
    let last_of = |extents| with_output([1, 1, 1], |y| run(&last, (y, ones(extents))));
    assert_eq!(last_of([LIMIT, LIMIT, 2])?, [1.0]);
    assert_refused(last_of([2, LIMIT + 1, 1]), &["argument 2 has 2147483648 columns", "at most 2147483647"]);

    let four_modes = View::new(&[1.0], layout!((2, 2, 2, 2):(0, 0, 0, 0)))?;
    assert_refused(with_output([1, 1, 1], |y| run(&last, (y, four_modes))), &["has 4", "with `group`"]);
    Ok(())
}

/// The pages of the output are never touched, so they take no memory.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn a_launch_has_a_limit_on_its_tiles() -> Result<(), Error> {
    let mut y = vec![0_u8; 1 << 31];
    let output = ViewMut::new(&mut y, dense([1 << 16, 1 << 15, 1]))?;
    assert_refused(run(&Kernel::new(|y: Out<u8, 1, 1>| y.store(1_u8))?, (output,)), &["use larger tiles"]);
    assert_eq!(y[0], 0);
    Ok(())
}

#[test]
fn masked_coordinates_must_suit_their_view() -> Result<(), Error> {
    let matrix = View::new(&[1.0_f32; 4], layout!((2, 2):(2, 1)))?;
    assert_refused(
        Masked::new(matrix, layout!(ArithTuple(0, 0, 0) o 2:1@2)),
        &["one integer for each of the view's modes"],
    );
    assert_refused(Masked::new(matrix, layout!(ArithTuple(-3000000000, 0) o 2:1@0)), &["too far outside"]);
    let nested = View::new(&[1.0_f32; 16], layout!(((2, 2), 2):((1, 8), 2)))?;
    assert_refused(Masked::new(nested, layout!(ArithTuple(0, 0) o 2:1@0)), &["`flatten` the view"]);
    let five_modes = View::new(&[1.0_f32], layout!((1, 1, 1, 1, 1):(0, 0, 0, 0, 0)))?;
    assert_refused(Masked::new(five_modes, layout!(ArithTuple(1, 1, 1, 1, 1) o 2:1@0)), &["at most four of its modes"]);
    Masked::new(five_modes, layout!(ArithTuple(1, 1, 1, 1, 0) o 2:1@0))?;
    Ok(())
}

#[cfg(feature = "cuda")]
#[test]
fn emitting_refuses_what_a_launch_would() -> Result<(), Error> {
    let copy = Kernel::new(|y: Y, x: In<f32>| y.store(x.tile_under(y)))?;
    let emitted = with_output([5, 6, 1], |y| copy.emit(Arch::Sm80, (y, ones([6, 6, 1]))).map(drop));
    assert_refused(emitted, &["argument 2 has 6 rows"]);
    Ok(())
}
