//! One kernel, with its helper written in each way that a user might: `x * tanh(ln(1 + e^x))`, on a slice in L1.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use layout_benchmarks::{interleave, normal};
use layout_kernel::simd::{Simd, Vector, dispatch};

/// The inputs and their copy then lie half a page apart. At a whole page, some CPUs copy many times slower.
const LENGTH: usize = 2560;
const REPEATS: usize = 50;
const ROUNDS: usize = 41;

macro_rules! mish {
    ($x:expr) => {
        $x * ($x.exp() + 1.0).ln().tanh()
    };
}

#[inline(always)]
fn marked<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    mish!(x)
}

/// The compiler inlines it only if it lands in its caller's codegen unit. Otherwise it is reported.
fn unmarked<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    mish!(x)
}

fn unmarked_loop(simd: impl Simd, values: &mut [f32]) {
    simd.map_in_place(values, |x| mish!(x));
}

#[inline(never)]
fn enabled<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    x.simd().enable(|| mish!(x))
}

/// Stands for a helper that the compiler chooses not to inline.
#[inline(never)]
fn not_inlined<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    mish!(x)
}

type Kernel = fn(&mut [f32]);

const KERNELS: [(&str, Kernel); 7] = [
    ("`#[inline(always)]`", |values| dispatch!(|simd| simd.map_in_place(values, marked))),
    ("A closure with no attribute", |values| dispatch!(|simd| simd.map_in_place(values, |x| mish!(x)))),
    ("A function with no attribute", |values| dispatch!(|simd| simd.map_in_place(values, unmarked))),
    ("The whole loop in a function with no attribute", |values| dispatch!(|simd| unmarked_loop(simd, values))),
    ("Not inlined, but in `simd.enable`", |values| dispatch!(|simd| simd.map_in_place(values, enabled))),
    ("Not inlined", |values| dispatch!(|simd| simd.map_in_place(values, not_inlined))),
    ("Scalar `f32`", |values| values.iter_mut().for_each(|x| *x = mish!(*x))),
];

pub fn measure() -> Result<()> {
    let mut memory: Vec<_> = normal(2 * LENGTH, 3).collect();
    let (inputs, values) = memory.split_at_mut(LENGTH);
    for (name, kernel) in KERNELS {
        values.copy_from_slice(inputs);
        kernel(values);
        let is_right = |(&x, &result): (&f32, &f32)| (mish!(f64::from(x)) - f64::from(result)).abs() < 2e-6;
        ensure!(inputs.iter().zip(&*values).all(is_right), "{name} is wrong");
    }
    let times = interleave(KERNELS.len(), ROUNDS, |contestant| {
        let (_, kernel) = KERNELS[contestant];
        let start = Instant::now();
        for _ in 0..REPEATS {
            values.copy_from_slice(inputs);
            kernel(black_box(values));
        }
        Ok(start.elapsed().as_secs_f64())
    })?;
    println!("| Helper | Million elements a second | Ratio to the first |\n|---|---|---|");
    for ((name, _), time) in KERNELS.iter().zip(&times) {
        println!("| {name} | {} | {:.2} |", time.rate(1e-6 * (LENGTH * REPEATS) as f64), time.speed_over(&times[0]));
    }
    Ok(())
}
