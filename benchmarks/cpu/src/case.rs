//! One product to measure, and its matrices.

use std::fmt;

use anyhow::{Result, ensure};
use layout_benchmarks::normal;
use layout_cpu_benchmark::aligned::Aligned;
use layout_gemm::Matrix;
use layout_gemm::layout_types::prelude::*;

pub trait Real:
    layout_gemm::cpu::Multiply + layout_gemm::Float + faer::traits::ComplexField + From<f32> + Into<f64>
{
    /// BLAS's.
    const LETTER: char;
    const EPSILON: f64;

    fn nano_plan(sizes: [usize; 3], is_column_major: bool) -> nano_gemm::Plan<Self>;
}

macro_rules! reals {
    ($($type:ident: $letter:literal, $any:ident, $columns:ident;)*) => {$(
        impl Real for $type {
            const LETTER: char = $letter;
            const EPSILON: f64 = $type::EPSILON as f64;

            fn nano_plan([m, n, k]: [usize; 3], is_column_major: bool) -> nano_gemm::Plan<Self> {
                if is_column_major { nano_gemm::Plan::$columns(m, n, k) } else { nano_gemm::Plan::$any(m, n, k) }
            }
        }
    )*};
}

reals! {
    f32: 's', new_f32, new_colmajor_lhs_and_dst_f32;
    f64: 'd', new_f64, new_colmajor_lhs_and_dst_f64;
}

/// A row-major product. An operand that is transposed is stored by columns.
#[derive(Clone, Copy)]
pub struct Case {
    /// M, N and K.
    pub sizes: [usize; 3],
    pub transposed: [bool; 2],
}

impl Case {
    pub fn plain(sizes: [usize; 3]) -> Self {
        Self { sizes, transposed: [false; 2] }
    }

    pub fn flops(self) -> f64 {
        2.0 * self.sizes.iter().product::<usize>() as f64
    }

    pub fn letters(self) -> [u8; 2] {
        self.transposed.map(|transposed| if transposed { b'T' } else { b'N' })
    }

    /// BLAS's `lda` and `ldb`.
    pub fn leading(self) -> [usize; 2] {
        let ([m, n, k], [a, b]) = (self.sizes, self.transposed);
        [if a { m } else { k }, if b { k } else { n }]
    }

    /// The distances between rows and between columns, of A and of B.
    pub fn strides(self) -> [[isize; 2]; 2] {
        let leading = self.leading().map(|size| size as isize);
        [0, 1].map(|operand| if self.transposed[operand] { [1, leading[operand]] } else { [leading[operand], 1] })
    }

    /// Those of A, B and C.
    pub fn layouts(self) -> [Matrix; 3] {
        let ([m, n, k], [a, b]) = (self.sizes, self.strides());
        [([m, k], a), ([k, n], b), ([m, n], [n as isize, 1])]
            .map(|([rows, columns], [down, across])| layout!(({rows}, {columns}):({down}, {across})))
    }

    /// A and B, normally distributed.
    pub fn inputs<T: Real>(self) -> [Aligned<T>; 2] {
        // Drawing every element of a large matrix would take longer than multiplying it.
        const PERIOD: usize = 100_003;
        let [m, n, k] = self.sizes;
        [(m * k, 1), (k * n, 2)].map(|(count, seed)| {
            let drawn: Vec<T> = normal(count.min(PERIOD), seed).map(T::from).collect();
            Aligned::new(count, drawn.iter().copied().cycle())
        })
    }

    /// Checks that all of `c` was written, and a few hundred of its elements against sums in f64.
    pub fn verify<T: Real>(self, who: &str, [a, b, c]: [&[T]; 3]) -> Result<()> {
        let ([m, n, k], [a_layout, b_layout, _]) = (self.sizes, self.layouts());
        let (a, b) = (View::new(a, a_layout)?, View::new(b, b_layout)?);
        ensure!(!c.iter().any(|&element| element.into().is_nan()), "{who} leaves a NaN at {self}");
        let samples = (200_000 / k).clamp(8, 300);
        for index in (0..samples).map(|sample| m * n - 1 - sample * 1_000_003 % (m * n)) {
            let wanted: f64 = (0..k).map(|step| a[(index / n, step)].into() * b[(step, index % n)].into()).sum();
            // A sum of k products of normal numbers is near sqrt(k), and so is the number of roundings that do not cancel.
            ensure!((c[index].into() - wanted).abs() <= 8.0 * k as f64 * T::EPSILON, "{who} is wrong at {self}");
        }
        Ok(())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([m, n, k], [a, b]) = (self.sizes, self.letters().map(char::from));
        write!(f, "{m}x{n}x{k} {a}{b}")
    }
}
