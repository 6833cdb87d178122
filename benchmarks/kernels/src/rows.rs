//! Softmax and RMSNorm, of more rows than any cache holds.

#[path = "../../../kernel/examples/kernels/rms_norm.rs"]
mod rms_norm_kernels;
#[path = "../../../kernel/examples/kernels/softmax.rs"]
mod softmax_kernels;

use std::hint::black_box;

use anyhow::{Result, ensure};
use layout_benchmarks::{interleave, normal};
use layout_kernel::prelude::*;
use layout_kernel::simd::dispatch;
use rms_norm_kernels::EPSILON;

use crate::by_hand;
use crate::race::{Contestant, Race, Threads, many_normal};

/// 128 MiB in, and as much out.
const ELEMENTS: usize = 1 << 25;

type Rows = Layout!((?, ?):(?, 1));

fn rows_of(columns: usize) -> (Vec<f32>, Rows) {
    let rows = ELEMENTS / columns;
    (many_normal(rows * columns).collect(), layout!(({rows}, {columns}):({columns}, 1)))
}

fn row_sums(x: &[f32], columns: usize, term: fn(f64) -> f64) -> Vec<f64> {
    x.chunks(columns).map(|row| row.iter().map(|&x| term(x.into())).sum()).collect()
}

fn race(name: String, elements: usize, ours: Contestant<'_>, peer: Contestant<'_>) -> Result<()> {
    Race { name, work: 1e-9 * elements as f64, elements, tolerance: 1e-5, scale: 0.0, ours, peers: &[peer] }.run()
}

pub fn softmax<const M: usize, const N: usize>(columns: usize) -> Result<()> {
    let kernel = Kernel::new(softmax_kernels::softmax::<f32, M, N>)?;
    race_softmax(format!("rows of {columns}, tile {M}x{N}"), columns, &|cpu, y, x| kernel.run(cpu, (y, x)))
}

pub fn long_softmax<const M: usize, const N: usize>(columns: usize) -> Result<()> {
    let kernel = Kernel::new(softmax_kernels::long_softmax::<f32, M, N>)?;
    race_softmax(format!("rows of {columns}, two loops over tiles {M}x{N}"), columns, &|cpu, y, x| {
        kernel.run(cpu, (y, x))
    })
}

type Softmax<'a> = &'a dyn Fn(&Cpu, ViewMut<'_, f32, Rows>, View<'_, f32, Rows>) -> Result<(), layout_kernel::Error>;

fn race_softmax(name: String, columns: usize, kernel: Softmax<'_>) -> Result<()> {
    let (x, rows) = rows_of(columns);
    let totals = row_sums(&x, columns, f64::exp);
    let expected = &|at: usize| f64::from(x[at]).exp() / totals[at / columns];
    let ours = Contestant {
        run: &|threads, y| Ok(kernel(&threads.cpu(), ViewMut::new(y, rows)?, View::new(&x, rows)?)?),
        expected,
    };
    let of_row =
        |row: usize, y: &mut [f32]| dispatch!(|simd| by_hand::softmax(simd, y, &x[row * columns..][..columns]));
    let by_hand = |threads: Threads, y: &mut [f32]| {
        threads.for_each_part(y, columns, of_row);
        Ok(())
    };
    race(name, x.len(), ours, Contestant { run: &by_hand, expected })
}

pub fn rms_norm<const M: usize, const N: usize>(columns: usize) -> Result<()> {
    let kernel = Kernel::new(rms_norm_kernels::rms_norm::<f32, M, N>)?;
    race_rms_norm(format!("rows of {columns}, tile {M}x{N}"), columns, &|cpu, y, x, weight| {
        kernel.run(cpu, (y, x, weight))
    })
}

pub fn long_rms_norm<const M: usize, const N: usize>(columns: usize) -> Result<()> {
    let kernel = Kernel::new(rms_norm_kernels::long_rms_norm::<f32, M, N>)?;
    let name = format!("rows of {columns}, two loops over tiles {M}x{N}");
    race_rms_norm(name, columns, &|cpu, y, x, weight| kernel.run(cpu, (y, x, weight)))
}

type RmsNorm<'a> = &'a dyn Fn(
    &Cpu,
    ViewMut<'_, f32, Rows>,
    View<'_, f32, Rows>,
    View<'_, f32, Rows>,
) -> Result<(), layout_kernel::Error>;

fn race_rms_norm(name: String, columns: usize, kernel: RmsNorm<'_>) -> Result<()> {
    let (x, rows) = rows_of(columns);
    let weight: Vec<_> = normal(columns, 2).collect();
    let weight_row = View::new(&weight, layout!(({1_usize}, {columns}):({columns}, 1)))?;
    let squares = row_sums(&x, columns, |x| x * x);
    let root_mean_square = |row: usize| (squares[row] / columns as f64 + f64::from(EPSILON)).sqrt();
    let expected = &|at: usize| f64::from(x[at]) / root_mean_square(at / columns) * f64::from(weight[at % columns]);
    let ours = Contestant {
        run: &|threads, y| Ok(kernel(&threads.cpu(), ViewMut::new(y, rows)?, View::new(&x, rows)?, weight_row)?),
        expected,
    };
    let of_row = |row: usize, y: &mut [f32]| {
        dispatch!(|simd| by_hand::rms_norm(simd, y, &x[row * columns..][..columns], &weight, EPSILON));
    };
    let by_hand = |threads: Threads, y: &mut [f32]| {
        threads.for_each_part(y, columns, of_row);
        Ok(())
    };
    race(name, x.len(), ours, Contestant { run: &by_hand, expected })
}

/// What a whole launch takes, from making the views on, when there is little to compute.
pub fn launch() -> Result<()> {
    const COLUMNS: usize = 576;
    const LAUNCHES: usize = 2000;
    let (kernel, cpu) = (Kernel::new(rms_norm_kernels::rms_norm::<f32, 1, COLUMNS>)?, Cpu::new());
    let [x, weight]: [Vec<_>; 2] = [1, 2].map(|seed| normal(COLUMNS, seed).collect());
    let mut y = vec![0.0; COLUMNS];
    let times = interleave(1, 21, |_| {
        let mut once = || {
            let row = black_box(crate::products::row_major(1, COLUMNS));
            Ok(kernel.run(&cpu, (ViewMut::new(&mut y, row)?, View::new(&x, row)?, View::new(&weight, row)?))?)
        };
        Threads::One.time(|| (0..LAUNCHES).try_for_each(|_| once()))
    })?;
    let mut expected = vec![0.0; COLUMNS];
    dispatch!(|simd| by_hand::rms_norm(simd, &mut expected, &x, &weight, EPSILON));
    ensure!(
        y.iter().zip(expected).all(|(y, expected)| (y - expected).abs() <= 1e-5 * expected.abs()),
        "the row is wrong"
    );
    println!(
        "\nA launch of RMSNorm on one row of {COLUMNS} takes {:.2} microseconds.",
        1e6 * times[0].median() / LAUNCHES as f64
    );
    Ok(())
}
