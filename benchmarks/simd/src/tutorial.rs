//! The tutorial's GEMM against `layout-gemm`.

use std::time::Instant;

use anyhow::{Result, ensure};
use layout_benchmarks::{interleave, normal};
use layout_gemm::Gemm;
use layout_gemm::cpu::Cpu;

include!(concat!(env!("OUT_DIR"), "/tutorial.rs"));

/// The first is the target. The tile was not tuned on the others.
const SHAPES: [[usize; 3]; 4] = [[1024, 1024, 1024], [1536, 1536, 1536], [512, 3072, 768], [700, 900, 1100]];
const ROUNDS: usize = 21;
/// Every row and every column is checked in this many places.
const CHECKS: usize = 4;

fn row_major(rows: usize, columns: usize) -> Layout!((?, ?):(?, 1)) {
    layout!(({rows}, {columns}):({columns}, 1))
}

fn verify([m, n, k]: [usize; 3], a: &[f32], b: &[f32], c: &[f32]) -> Result<()> {
    ensure!(c.iter().all(|element| element.is_finite()), "an element was not written");
    for index in 0..CHECKS * m.max(n) {
        let (row, column) = (index % m, (index + 131 * (index / m)) % n);
        let terms = a[row * k..][..k].iter().zip(&b[column * k..]).map(|(x, y)| f64::from(*x) * f64::from(*y));
        let bound = terms.clone().map(f64::abs).sum::<f64>() * k as f64 * f64::from(f32::EPSILON);
        ensure!((f64::from(c[row * n + column]) - terms.sum::<f64>()).abs() <= bound, "({row},{column}) is wrong");
    }
    Ok(())
}

pub fn measure() -> Result<()> {
    println!("| M x N x K | Tutorial, GFLOP/s | Library, GFLOP/s | Ratio |\n|---|---|---|---|");
    let cpu = Cpu::try_new()?.serial();
    for shape @ [m, n, k] in SHAPES {
        let a: Vec<_> = normal(m * k, 1).collect();
        let b: Vec<_> = normal(n * k, 2).collect();
        let mut c = vec![0.0; m * n];
        let (a_view, b_view) = (View::new(&a, row_major(m, k))?, View::new(&b, row_major(n, k))?);
        let run = |contestant: usize, c: &mut [f32]| -> Result<f64> {
            let c = ViewMut::new(c, row_major(m, n))?;
            let start = Instant::now();
            match contestant {
                0 => gemm(a_view, b_view, c)?,
                _ => cpu.run(&Gemm::new(), a_view, b_view.transposed(), c)?,
            }
            Ok(start.elapsed().as_secs_f64())
        };
        for contestant in 0..2 {
            c.fill(f32::NAN);
            run(contestant, &mut c)?;
            verify(shape, &a, &b, &c)?;
        }
        let times = interleave(2, ROUNDS, |contestant| run(contestant, &mut c))?;
        let (tutorial, library) = (&times[0], &times[1]);
        let work = 2e-9 * (m * n * k) as f64;
        let ratio = tutorial.speed_over(library);
        println!("| {m} x {n} x {k} | {} | {} | {ratio:.2} |", tutorial.rate(work), library.rate(work));
    }
    Ok(())
}
