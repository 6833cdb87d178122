//! The kernels of AVX-512, on vectors that any CPU has. Only the intrinsics are left out. `gemm/tests/cpu` has the
//! other tests.

#![allow(unsafe_code)]

mod wide;

use layout_kernel::cpu::OutOfMemory;
use layout_kernel::simd::raw::{MulAdd, Portable};
use layout_types::prelude::*;
use layout_types::typenum::{U3, U12};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::element::WordOf;
use super::kernels::Kernel;
use super::kernels::choice::wide::{Avx512Doubles, Avx512Pairs, Avx512Words};
use super::kernels::choice::{Tiled, of_pairs, of_quads};
use super::operands::problem::Problem;
use super::{Cpu, Element, Multiply, complex, driver};
use crate::{Complex, Gemm, Matrix};
use wide::{Wide, WidePairs, WideQuads};

type Solve<T> = unsafe fn(&Cpu, &mut Problem<'_, T>) -> Result<(), OutOfMemory>;

/// The function that solves a problem with the kernel that `$choose` gives for its element types.
macro_rules! solver {
    ($choose:expr) => {
        // SAFETY: the caller's promise, and the kernels need no instruction set.
        |cpu, problem| unsafe { driver::solve(&cpu.caches, &cpu.pool, problem, &|inputs, _| $choose(inputs)) }
    };
}

fn row_or_column_major(rows: usize, columns: usize, rng: &mut SmallRng) -> Matrix {
    let [down, across] = if rng.random() { [columns, 1] } else { [1, rows] };
    layout!(({rows}, {columns}):({down}, {across}))
}

/// Checks `2 * A * B + C` on every size up to two tiles and on some larger ones, with caches that cut each dimension
/// and with caches that do not.
fn check<A, B>(solve: Solve<WordOf<A::Sum>>, a_from: fn(u8) -> A, b_from: fn(u8) -> B)
where
    A: Multiply<B, <A as Element>::Sum, Sum: Into<f64> + From<u8>> + Into<f64>,
    B: Copy + Into<f64>,
{
    let rng = &mut SmallRng::seed_from_u64(5);
    let small = (1..=13).flat_map(|m| (1..=129).map(move |n| (m, n)));
    let large = (30..60).flat_map(|m| [(m, 128), (m, 5 * m)]);
    for (m, n) in small.chain(large) {
        let k = rng.random_range(1..80);
        let l1 = [256, 4 << 10, 32 << 10][rng.random_range(0..3)];
        let a: Vec<_> = (0..m * k).map(|_| a_from(rng.random())).collect();
        let b: Vec<_> = (0..k * n).map(|_| b_from(rng.random())).collect();
        let a = View::new(&a, row_or_column_major(m, k, rng)).unwrap();
        let b = View::new(&b, row_or_column_major(k, n, rng)).unwrap();
        let mut c = vec![<A::Sum>::from(7); m * n];
        let result = ViewMut::new(&mut c, layout!(({m}, {n}):({n}, 1))).unwrap();
        let cpu = Cpu::new().serial().cache_sizes(l1, 4 * l1);
        let gemm = Gemm::new().alpha(2).beta(1);
        // SAFETY: the promise of `with_problem`, and the shapes make a product.
        cpu.with_problem(&gemm, a, &b, result, |problem| Ok(unsafe { solve(&cpu, problem) }?)).unwrap();
        for (index, &found) in c.iter().enumerate() {
            let product: f64 = (0..k).map(|step| a[(index / n, step)].into() * b[(step, index % n)].into()).sum();
            assert_eq!(found.into(), 2.0 * product + 7.0, "{m}x{n}x{k}, element {index}");
        }
    }
}

#[test]
fn the_tiles_of_floats_are_exact() {
    check(solver!(|_| Kernel::of_words::<Avx512Words<f32, MulAdd<Wide>>>()), f32::from, f32::from);
    check(solver!(|_| Kernel::of_words::<Avx512Doubles<MulAdd<Wide>>>()), f64::from, f64::from);
}

#[test]
fn the_tile_of_complex_numbers_is_exact() {
    let rng = &mut SmallRng::seed_from_u64(6);
    let kernel = complex::kernel::<Avx512Words<f32, MulAdd<Wide>>>();
    let alpha = Complex::new(2.0_f32, -1.0);
    for _ in 0..200 {
        let [m, n, k] = [14, 140, 30].map(|most| rng.random_range(1..most));
        let mut part = || f32::from(rng.random_range(-9_i8..9));
        let data: Vec<_> = (0..m.max(n) * k).map(|_| Complex::new(part(), part())).collect();
        let a = View::new(&data, row_or_column_major(m, k, rng)).unwrap();
        let b = View::new(&data, row_or_column_major(k, n, rng)).unwrap();
        let mut c = vec![Complex::ZERO; m * n];
        let result = ViewMut::new(&mut c, layout!(({m}, {n}):({n}, 1))).unwrap();
        let cpu = Cpu::new().serial();
        let gemm = Gemm::new().complex_alpha(alpha).conjugate_b();
        // SAFETY: the promise of `with_problem`. The shapes make a product, and the kernel needs no instruction set.
        cpu.with_problem(&gemm, a, &b, result, |problem| Ok(unsafe { complex::solve(&cpu, problem, kernel) }?))
            .unwrap();
        for (index, &found) in c.iter().enumerate() {
            let product: Complex<f32> = (0..k).map(|step| a[(index / n, step)] * b[(step, index % n)].conj()).sum();
            assert_eq!(found, alpha * product, "{m}x{n}x{k}, element {index}");
        }
    }
}

#[test]
fn the_tile_of_pairs_is_exact() {
    check(solver!(of_pairs::<Avx512Pairs<WidePairs>>), u8::cast_signed, u8::from);
}

#[test]
fn the_vnni_tile_is_exact_for_every_kind_of_byte() {
    let solve: Solve<i32> = solver!(of_quads::<Avx512Words<i32, WideQuads<true>>, Avx512Words<i32, WideQuads<false>>>);
    check(solve, u8::cast_signed, u8::cast_signed);
    check(solve, u8::cast_signed, u8::from);
    check(solve, u8::from, u8::cast_signed);
    check(solve, u8::from, u8::from);
}

#[test]
fn another_tile_is_one_line() {
    check(solver!(|_| Kernel::of_words::<Tiled<f32, MulAdd<Portable>, U3, U12>>()), f32::from, f32::from);
}
