//! Scales, gates and groups, against our plain product with the same multiply-adds and the same bytes of B.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use layout_benchmarks::interleave;
use layout_gemm::cpu::{Cpu, Quantisation, Quantised, Weights};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, Gemm};

use crate::{ROUNDS, integers, matrix};

/// Computes a product into a row-major C.
type Contestant<'a, C> = &'a dyn Fn(&Cpu, &mut [C]) -> Result<()>;

/// Prints a row, for one thread and for all. `expected` gives an element of our C from the plain one.
fn race<C: Copy + Default>(
    work: &str,
    [our_len, plain_len]: [usize; 2],
    ours: Contestant<'_, f32>,
    plain: Contestant<'_, C>,
    expected: impl Fn(&[C], usize) -> f32,
) -> Result<()> {
    print!("| {work} |");
    for cpu in [Cpu::try_new()?.serial(), Cpu::try_new()?] {
        let (mut our_c, mut plain_c) = (vec![f32::NAN; our_len], vec![C::default(); plain_len]);
        ours(&cpu, &mut our_c)?;
        plain(&cpu, &mut plain_c)?;
        let is_right =
            |index: usize| (our_c[index] - expected(&plain_c, index)).abs() <= 1e-4 * (our_c[index].abs() + 1.0);
        ensure!((0..our_len).all(is_right), "{work} is wrong");
        let timings = interleave(2, ROUNDS, |contestant| {
            let start = Instant::now();
            if contestant == 0 { ours(&cpu, &mut our_c) } else { plain(&cpu, &mut plain_c) }?;
            Ok(start.elapsed().as_secs_f64())
        })?;
        print!(" {:.1?} | {:.2} |", Duration::from_secs_f64(timings[0].median()), timings[0].speed_over(&timings[1]));
    }
    println!();
    Ok(())
}

/// SwiGLU with a B of `2 * n` columns, against the product of that B alone.
fn gated(name: &str, [m, n, k]: [usize; 3], b: impl Weights<f32> + Copy) -> Result<()> {
    let a = integers(m * k, 1, f32::from);
    let a = View::new(&a, matrix(m, k, true))?;
    let layer = Gemm::new().gated().activation(Activation::Silu);
    race(
        &format!("SwiGLU {m}x(2x{n})x{k}, {name}"),
        [m * n, m * 2 * n],
        &|cpu, c| Ok(cpu.run(&layer, a, b, ViewMut::new(c, matrix(m, n, true))?)?),
        &|cpu, c| Ok(cpu.run(&Gemm::new(), a, b, ViewMut::new(c, matrix(m, 2 * n, true))?)?),
        |plain: &[f32], index| {
            let row = &plain[index / n * 2 * n..];
            row[index % n] / (1.0 + (-row[index % n]).exp()) * row[n + index % n]
        },
    )
}

/// Groups of unequal sizes, against a batch of equal ones. The experts hold the same numbers, so the results agree.
fn grouped(groups: usize, [mean_rows, n, k]: [usize; 3]) -> Result<()> {
    let m = groups * mean_rows;
    let (a, b) = (integers(m * k, 1, f32::from), integers(k * n, 2, f32::from).repeat(groups));
    let experts = View::new(&b, layout!(({k}, {n}, {groups}):(1, {k}, {k * n})))?;
    let moves = integers(groups - 1, 3, i64::from).into_iter().chain([0]);
    let ends = (1..).zip(moves).map(|(group, by)| (group * mean_rows as i64 + by * (mean_rows / 3) as i64) as u32);
    let layer = Gemm::new().grouped(Vec::from_iter(ends));
    let batch_of = |columns: usize| layout!(({mean_rows}, {columns}, {groups}):({columns}, 1, {mean_rows * columns}));
    let (tokens, batch) = (View::new(&a, matrix(m, k, true))?, View::new(&a, batch_of(k))?);
    race(
        &format!("{groups} groups of about {mean_rows}x{n}x{k}"),
        [m * n; 2],
        &|cpu, c| Ok(cpu.run(&layer, tokens, experts, ViewMut::new(c, matrix(m, n, true))?)?),
        &|cpu, c| Ok(cpu.run(&Gemm::new(), batch, experts, ViewMut::new(c, batch_of(n))?)?),
        |plain: &[f32], index| plain[index],
    )
}

/// Bytes with a scale for each row and column, against the same bytes into `i32`.
fn scaled([m, n, k]: [usize; 3]) -> Result<()> {
    let (a, b) = (integers(m * k, 1, i8::from), integers(k * n, 2, i8::from));
    let (a, b) = (View::new(&a, matrix(m, k, true))?, View::new(&b, matrix(k, n, false))?);
    let [of_rows, of_columns] = [m, n].map(|len| integers(len, 3, |x| 1.5 + f32::from(x)));
    let layer =
        Gemm::new().a_scales(View::new(&of_rows, layout!({m}:1))?).b_scales(View::new(&of_columns, layout!({n}:1))?);
    race(
        &format!("i8 {m}x{n}x{k} with scales into f32"),
        [m * n; 2],
        &|cpu, c| Ok(cpu.run(&layer, a, b, ViewMut::new(c, matrix(m, n, true))?)?),
        &|cpu, c| Ok(cpu.run(&Gemm::new(), a, b, ViewMut::new(c, matrix(m, n, true))?)?),
        |plain: &[i32], index| of_rows[index / n] * of_columns[index % n] * plain[index] as f32,
    )
}

pub fn measure() -> Result<()> {
    println!("| Work | One thread | Speed over the plain product's | All threads | The same |\n|---|---|---|---|---|");
    for sizes @ [_, n, k] in [[512, 3072, 768], [2048, 1408, 512], [16, 4096, 1024], [1, 4096, 1024]] {
        let b = integers(k * 2 * n, 2, f32::from);
        let b = View::new(&b, matrix(k, 2 * n, false))?;
        gated("f32", sizes, b)?;
        gated("packed", sizes, &Cpu::try_new()?.pack(b)?)?;
        gated("Q8_0", sizes, &Quantised::new(b, Quantisation::Q8_0)?)?;
    }
    for (groups, sizes) in [(8, [256, 1024, 512]), (64, [24, 512, 256]), (64, [3, 512, 256]), (2000, [6, 64, 64])] {
        grouped(groups, sizes)?;
    }
    [[1024; 3], [512, 3072, 768], [1, 4096, 4096]].into_iter().try_for_each(scaled)
}
