//! Few rows, weights that are widened in the kernel, padding that is left out, and blocks of B that are kept.

use super::{cpus, row_major, small_integers, strided};
use crate::prelude::*;

fn linear<W: Float>(y: Out<f32, 10, 32>, x: In<f32>, weights: In<W>) {
    let [i, j, _] = y.position();
    let steps = range(0, x.columns().div_ceil(96));
    let (x, weights) = (x.tiles::<10, 96>(0), weights.tiles::<32, 96>(0));
    y.store(steps.fold(Mat::zeros(), |sums, k| x.load(i, k).mma(weights.load(j, k).cast::<f32>().t(), sums)));
}

fn check_linear<W: Float>(narrow: fn(f32) -> W) {
    let (kernel, cpus) = (Kernel::new(linear::<W>).unwrap(), cpus());
    for m in (1..=9).chain([23]) {
        let [n, k] = [[37, 67], [48, 131], [1, 100]][m % 3];
        let (x, weights) = (small_integers(m * k), small_integers(n * k + 5));
        let narrowed: Vec<_> = weights[5..].iter().map(|&weight| narrow(weight)).collect();
        for strides in [[k, 1], [1, n]] {
            let weight = |column: usize, step: usize| weights[5 + column * strides[0] + step * strides[1]];
            let element = |at: usize| (0..k).map(|step| x[at / n * k + step] * weight(at % n, step)).sum();
            let expected: Vec<f32> = (0..m * n).map(element).collect();
            for cpu in &cpus {
                let mut y = vec![f32::NAN; m * n];
                let arguments = (
                    ViewMut::new(&mut y, row_major(m, n)).unwrap(),
                    View::new(&x, row_major(m, k)).unwrap(),
                    View::new(&narrowed, strided([n, k], strides)).unwrap(),
                );
                kernel.run(cpu, arguments).unwrap();
                assert_eq!(y, expected, "{m}x{n}x{k} with the strides {strides:?} on {cpu:?}");
            }
        }
    }
}

#[test]
fn any_number_of_rows_multiplies_weights_of_any_type_and_order() {
    check_linear(|weight| weight);
    check_linear(bf16::from_f32);
    check_linear(f16::from_f32);
}

#[test]
fn padding_that_meets_an_infinity_gives_nan() {
    let kernel = Kernel::new(|y: Out<f32, 2, 32>, a: In<f32>, b: In<f32>| {
        let sums = Mat::splat(Scalar::splat(0.5));
        y.store(a.tiles::<2, 32>(0).load_at(0, 0).mma(b.tiles::<32, 32>(0).load_at(0, 0), sums));
    })
    .unwrap();
    // B has 3 x 5 ones. The second row of A has one special element, which meets B's ones or only its padding.
    let cases =
        [(1, 1.0, [3.5, 0.5]), (1, f32::INFINITY, [f32::INFINITY, f32::NAN]), (31, f32::INFINITY, [f32::NAN; 2])];
    for (cpu, (step, special, second_row)) in cpus().iter().flat_map(|cpu| cases.map(|case| (cpu, case))) {
        let (mut y, mut a) = ([0.0; 64], [1.0; 64]);
        a[32 + step] = special;
        let arguments = (
            ViewMut::new(&mut y, row_major(2, 32)).unwrap(),
            View::new(&a, row_major(2, 32)).unwrap(),
            View::new(&[1.0; 15], row_major(3, 5)).unwrap(),
        );
        kernel.run(cpu, arguments).unwrap();
        for (at, found) in y.into_iter().enumerate() {
            let expected = [[3.5, 0.5], second_row][at / 32][usize::from(at % 32 >= 5)];
            assert!(found == expected || (found.is_nan() && expected.is_nan()), "element {at} is {found} on {cpu:?}");
        }
    }
}

#[test]
fn blocks_of_one_operand_are_not_taken_for_one_another() {
    const SIDE: usize = 16;
    // Each product reads the same corner of `b`, and which comes first changes from one tile to the next.
    let kernel = Kernel::new(|y: Out<f32, SIDE, SIDE>, a: In<f32>, b: In<f32>| {
        let [i, _, _] = y.position();
        let (a, b) = (a.tiles::<SIDE, SIDE>(0).load(i, 0), b.tiles::<SIDE, SIDE>(0));
        let blocks: [&dyn Fn() -> Mat<f32, SIDE, SIDE>; 4] =
            [&|| b.load_at(-1, -1), &|| b.load_at(-1, -1).t(), &|| b.padded(2.0).load_at(-1, -1), &|| {
                b.window(0, 9).load_at(-1, -1)
            }];
        for (number, block) in (0..).zip(blocks) {
            (i % 4).eq(number).then(|| y.store(a.dot(block())));
        }
    })
    .unwrap();
    let (a, b) = (small_integers(8 * SIDE * SIDE), small_integers(SIDE * SIDE));
    let padded = |row: usize, column: usize, padding: f32| {
        if row == 0 || column == 0 { padding } else { b[(row - 1) * SIDE + column - 1] }
    };
    let block = |number: usize, row: usize, column: usize| match number {
        1 => padded(column, row, 0.0),
        2 => padded(row, column, 2.0),
        3 if row > 9 => 0.0,
        _ => padded(row, column, 0.0),
    };
    let element = |row: usize, column: usize| -> f32 {
        (0..SIDE).map(|step| a[row * SIDE + step] * block(row / SIDE % 4, step, column)).sum()
    };
    let expected: Vec<_> = (0..a.len()).map(|at| element(at / SIDE, at % SIDE)).collect();
    for cpu in cpus() {
        let (mut y, rows) = (vec![f32::NAN; a.len()], row_major(8 * SIDE, SIDE));
        let (a, b) = (View::new(&a, rows).unwrap(), View::new(&b, row_major(SIDE, SIDE)).unwrap());
        kernel.run(&cpu, (ViewMut::new(&mut y, rows).unwrap(), a, b)).unwrap();
        assert_eq!(y, expected, "on {cpu:?}");
    }
}
