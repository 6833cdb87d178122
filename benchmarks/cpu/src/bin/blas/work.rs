//! One call to measure: how it is drawn, its inputs, and the check of its result.

use std::fmt;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use layout_benchmarks::normal;
use layout_cpu_benchmark::aligned::Aligned;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::number::Number;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Routine {
    Cgemm,
    Zgemm,
    Ssyrk,
    Dsyrk,
    Sgemv,
    Dgemv,
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no routine is hidden").get_name())
    }
}

/// What is done to an operand, with its value in `cblas.h`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    N = 111,
    T = 112,
    C = 113,
}

/// A triangle of C, with its value in `cblas.h`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Triangle {
    Upper = 121,
    Lower = 122,
}

/// `C = op(A) * op(B)` for row-major matrices, where C is M x N. In `syrk` B is A, and in `gemv` N is 1.
#[derive(Clone, Copy)]
pub struct Work {
    pub routine: Routine,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub on_a: Operation,
    pub on_b: Operation,
    pub triangle: Option<Triangle>,
}

impl Work {
    /// Each extent is log-uniform from 8 on: up to 2048 for complex products, 4096 for `syrk` and 8192 for `gemv`.
    pub fn draw(routine: Routine, seed: u64) -> impl Iterator<Item = Self> {
        use Operation::{C, N, T};
        let mut rng = SmallRng::seed_from_u64(seed ^ (routine as u64) << 32);
        std::iter::repeat_with(move || {
            let [first, second] = [(); 2].map(|()| rng.random_range(0..6));
            let mut extent = |most: f64| rng.random_range(3.0..most.log2()).exp2().round() as usize;
            match routine {
                Routine::Cgemm | Routine::Zgemm => {
                    let [m, n, k] = [2048.0; 3].map(extent);
                    let [on_a, on_b] = [first, second].map(|choice| [N, N, N, T, C, C][choice]);
                    Self { routine, m, n, k, on_a, on_b, triangle: None }
                }
                Routine::Ssyrk | Routine::Dsyrk => {
                    let [n, k] = [4096.0; 2].map(extent);
                    let (on_a, on_b) = [(N, T), (T, N)][first % 2];
                    let triangle = Some([Triangle::Upper, Triangle::Lower][second % 2]);
                    Self { routine, m: n, n, k, on_a, on_b, triangle }
                }
                Routine::Sgemv | Routine::Dgemv => {
                    let (m, k) = (extent(8192.0), extent(8192.0));
                    Self { routine, m, n: 1, k, on_a: [N, T][first % 2], on_b: N, triangle: None }
                }
            }
        })
    }

    pub fn flops(self) -> f64 {
        let per_term = match self.routine {
            Routine::Cgemm | Routine::Zgemm => 8.0,
            Routine::Ssyrk | Routine::Dsyrk => 1.0,
            Routine::Sgemv | Routine::Dgemv => 2.0,
        };
        per_term * (self.m * self.n * self.k) as f64
    }

    /// A and B, normally distributed. `syrk` has no B.
    pub fn inputs<T: Number>(self) -> [Aligned<T>; 2] {
        // Drawing every element of a large matrix would take longer than multiplying it.
        const PERIOD: usize = 100_003;
        let b_len = if self.triangle.is_some() { 0 } else { self.k * self.n };
        [(self.m * self.k, 1), (b_len, 3)].map(|(len, seed)| {
            let parts = normal(len.min(PERIOD), seed).zip(normal(PERIOD, seed + 1));
            let drawn: Vec<T> = parts.map(|parts| T::from_parts(parts.into())).collect();
            Aligned::new(len, drawn.iter().copied().cycle())
        })
    }

    /// Checks that exactly the wanted elements of `c` were written, and a few hundred of them against sums in f64.
    pub fn verify<T: Number>(self, who: &str, [a, b, c]: [&[T]; 3]) -> Result<()> {
        let Self { m, n, k, .. } = self;
        let b = if self.triangle.is_some() { a } else { b };
        let is_wanted = |&index: &usize| match self.triangle {
            Some(Triangle::Upper) => index / n <= index % n,
            Some(Triangle::Lower) => index / n >= index % n,
            None => true,
        };
        let is_written = |index: usize| !c[index].parts().iter().any(|part| part.is_nan());
        ensure!(
            (0..m * n).all(|index| is_written(index) == is_wanted(&index)),
            "{who} writes wrong elements at {self}"
        );
        for index in (0..300).map(|sample| m * n - 1 - sample * 1_000_003 % (m * n)).filter(is_wanted) {
            let mut wanted = [0.0; 2];
            for step in 0..k {
                let [a_real, a_imaginary] = self.on_a.element(a, [m, k], [index / n, step]);
                let [b_real, b_imaginary] = self.on_b.element(b, [k, n], [step, index % n]);
                wanted[0] += a_real * b_real - a_imaginary * b_imaginary;
                wanted[1] += a_real * b_imaginary + a_imaginary * b_real;
            }
            // A sum on the diagonal of `syrk` is near k, and about sqrt(k) of its roundings do not cancel.
            let bound = 16.0 * (k as f64 + wanted[0].abs() * (k as f64).sqrt()) * T::EPSILON;
            let is_close = c[index].parts().iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() <= bound);
            ensure!(is_close, "{who} is wrong at {self}");
        }
        Ok(())
    }
}

impl Operation {
    /// An element of `op(matrix)`, which has these extents.
    fn element<T: Number>(self, matrix: &[T], [rows, columns]: [usize; 2], [row, column]: [usize; 2]) -> [f64; 2] {
        let [real, imaginary] =
            matrix[if self == Self::N { row * columns + column } else { column * rows + row }].parts();
        [real, if self == Self::C { -imaginary } else { imaginary }]
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { routine, m, n, k, on_a, on_b, triangle } = self;
        write!(f, "{routine} {m}x{n}x{k} {on_a:?}{on_b:?}")?;
        triangle.map_or(Ok(()), |triangle| write!(f, " {triangle:?}"))
    }
}
