//! Tiny and thin products on one thread. Each row compares two ways to the same numbers, which are small integers.
//!
//! With the argument `options`, it measures scales, gates and groups instead, and with `epilogues` a user's own epilogues.

mod epilogues;
mod options;

use std::hint::black_box;
use std::ops::{AddAssign, Mul};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use layout_benchmarks::{interleave, normal};
use layout_gemm::cpu::{Cpu, Element, Multiply, Weights};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Gemm, Matrix, bf16};

const ROUNDS: usize = 15;

/// Computes a product into a row-major C.
type Contestant<'a, C> = &'a dyn Fn(&mut [C]) -> Result<()>;

/// From -1 to 1, so that even the deepest sums are exact.
fn integers<T>(count: usize, seed: u64, convert: impl Fn(i8) -> T) -> Vec<T> {
    normal(count, seed).map(|x| convert(x.clamp(-1.0, 1.0) as i8)).collect()
}

fn matrix(rows: usize, columns: usize, is_row_major: bool) -> Matrix {
    let [down, across] = if is_row_major { [columns, 1] } else { [1, rows] };
    layout!(({rows}, {columns}):({down}, {across}))
}

/// Prints a row. The times are those of one of `products` products.
fn race<C: Copy + Default + Into<f64>, D: Copy + Default + Into<f64>>(
    [work, baseline]: [&str; 2],
    len: usize,
    products: usize,
    ours: Contestant<'_, C>,
    theirs: Contestant<'_, D>,
) -> Result<()> {
    let (mut our_c, mut their_c) = (vec![C::default(); len], vec![D::default(); len]);
    ours(&mut our_c)?;
    theirs(&mut their_c)?;
    ensure!(our_c.iter().zip(&their_c).all(|(&x, &y)| x.into() == y.into()), "{work} is wrong");
    let timings = interleave(2, ROUNDS, |contestant| {
        let start = Instant::now();
        if contestant == 0 { ours(&mut our_c) } else { theirs(&mut their_c) }?;
        Ok(start.elapsed().as_secs_f64() / products as f64)
    })?;
    let [our_time, their_time] =
        [0, 1].map(|contestant| std::time::Duration::from_secs_f64(timings[contestant].median()));
    println!("| {work} | {our_time:.1?} | {baseline} | {their_time:.1?} | {:.2} |", timings[0].speed_over(&timings[1]));
    Ok(())
}

/// The textbook's loops, for a batch of row-major matrices.
fn plain_loops<T: Copy + Default + Mul<Output = T> + AddAssign>(
    sizes: [usize; 3],
    a: &[T],
    b: &[T],
    c: &mut [T],
) -> Result<()> {
    let [m, n, k] = black_box(sizes);
    for ((a, b), c) in a.chunks_exact(m * k).zip(b.chunks_exact(k * n)).zip(c.chunks_exact_mut(m * n)) {
        for (a_row, c_row) in a.chunks_exact(k).zip(c.chunks_exact_mut(n)) {
            for (column, element) in c_row.iter_mut().enumerate() {
                let mut sum = T::default();
                a_row.iter().enumerate().for_each(|(step, &a)| sum += a * b[step * n + column]);
                *element = sum;
            }
        }
    }
    Ok(())
}

fn against_plain_loops<T>(cpu: &Cpu, sizes @ [m, n, k]: [usize; 3], batch: usize) -> Result<()>
where
    T: Multiply + From<i8> + Into<f64> + Mul<Output = T> + AddAssign,
{
    let (a, b) = (integers(m * k * batch, 1, T::from), integers(k * n * batch, 2, T::from));
    let batch_of = |rows: usize, columns: usize| layout!(({rows}, {columns}, {batch}):({columns}, 1, {rows * columns}));
    let (left, right) = (View::new(&a, batch_of(m, k))?, View::new(&b, batch_of(k, n))?);
    let work = format!("{} {m}x{n}x{k}, batch {batch}", std::any::type_name::<T>());
    let ours = |c: &mut [T]| Ok(cpu.run(&Gemm::new(), left, right, ViewMut::new(c, batch_of(m, n))?)?);
    race([&work, "plain loops"], m * n * batch, batch, &ours, &|c| plain_loops(sizes, &a, &b, c))
}

fn multiply<A: Multiply<B, C>, B, C>(
    cpu: &Cpu,
    a: &[A],
    b: impl Weights<B>,
    c: &mut [C],
    [m, n, k]: [usize; 3],
) -> Result<()> {
    Ok(cpu.run(&Gemm::new(), View::new(a, matrix(m, k, true))?, b, ViewMut::new(c, matrix(m, n, true))?)?)
}

/// One of the bytes has eight bits, so the kernel for small bytes is not chosen. It meets zeros of A.
fn bytes_against_bf16(cpu: &Cpu, sizes @ [m, n, k]: [usize; 3], form: &str) -> Result<()> {
    let (mut a, mut b) = (integers(m * k, 1, i8::from), integers(k * n, 2, i8::from));
    b[0] = i8::MAX;
    a.iter_mut().step_by(k).for_each(|first| *first = 0);
    let [wide_a, wide_b] = [&a, &b].map(|bytes| Vec::from_iter(bytes.iter().copied().map(bf16::from)));
    let layout = matrix(k, n, form == "along N");
    let (b, wide_b) = (View::new(&b, layout)?, View::new(&wide_b, layout)?);
    let names = [&format!("i8 {m}x{n}x{k}, B {form}"), "bf16"];
    if form == "packed" {
        let (b, wide_b) = (cpu.pack(b)?, cpu.pack(wide_b)?);
        return race(names, m * n, 1, &|c| multiply(cpu, &a, &b, c, sizes), &|c| {
            multiply::<_, _, f32>(cpu, &wide_a, &wide_b, c, sizes)
        });
    }
    race(names, m * n, 1, &|c| multiply(cpu, &a, b, c, sizes), &|c| {
        multiply::<_, _, f32>(cpu, &wide_a, wide_b, c, sizes)
    })
}

fn view_against_packed<B: Element + From<i8>>(cpu: &Cpu, sizes @ [m, n, k]: [usize; 3]) -> Result<()>
where
    f32: Multiply<B, f32>,
{
    let (a, b) = (integers(m * k, 1, f32::from), integers(k * n, 2, B::from));
    let b = View::new(&b, matrix(k, n, false))?;
    let packed = cpu.pack(b)?;
    let work = format!("{} {m}x{n}x{k}, B along K", std::any::type_name::<B>().rsplit(':').next().unwrap_or_default());
    race([&work, "packed"], m * n, 1, &|c| multiply(cpu, &a, b, c, sizes), &|c| multiply(cpu, &a, &packed, c, sizes))
}

fn main() -> Result<()> {
    let cpu = Cpu::try_new()?.serial();
    println!("{}, {}\n", layout_benchmarks::cpu_name()?, cpu.isa());
    match std::env::args().nth(1).as_deref() {
        Some("options") => return options::measure(),
        Some("epilogues") => return epilogues::measure(&cpu),
        Some(other) => bail!("{other:?} is no table: give `options`, `epilogues`, or nothing"),
        None => {}
    }
    println!("| Work | Time | Baseline | Time | Speed over the baseline's |\n|---|---|---|---|---|");
    for sizes in (2..=8).map(|size| [size; 3]).chain([[3, 7, 2], [8, 1, 5], [12, 12, 12]]) {
        against_plain_loops::<f32>(&cpu, sizes, 100_000)?;
        against_plain_loops::<f64>(&cpu, sizes, 100_000)?;
    }
    for sizes in [[2, 2, 10_000_000], [3, 5, 1_000_000], [1, 3, 3_000_000]] {
        against_plain_loops::<f32>(&cpu, sizes, 1)?;
    }
    for (sizes, form) in [([1, 2048, 2048], "along K"), ([1, 2048, 2048], "along N"), ([1, 8192, 4096], "packed")] {
        let [_, n, k] = sizes;
        [1, 2, 4, 16].into_iter().try_for_each(|m| bytes_against_bf16(&cpu, [m, n, k], form))?;
    }
    for sizes in [[1, 49152, 576], [2, 49152, 576], [1, 100_000, 200], [1, 8192, 4096]] {
        view_against_packed::<bf16>(&cpu, sizes)?;
    }
    view_against_packed::<f32>(&cpu, [1, 49152, 576])
}
