//! The kernels of instruction sets that this CPU may lack, on portable vectors. `tests/cpu` has the other tests.

#![allow(unsafe_code)]

use std::array::from_fn;

use layout_kernel::cpu::OutOfMemory;
use layout_kernel::simd::{Instruction, MulAdd, Portable};
use layout_types::prelude::*;
use layout_types::typenum::{U2, U3, U6, U8, U12, U16};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::kernels::Kernel;
use super::kernels::choice::{Define, of_quads};
use super::microkernel::tile::Microkernel;
use super::operands::problem::Problem;
use super::{Cpu, Multiply, driver};
use crate::Gemm;

/// What VNNI does, to test its kernel on any CPU.
struct PortableQuads<const B_IS_SIGNED: bool>;

impl<const B_IS_SIGNED: bool> Instruction<i32> for PortableQuads<B_IS_SIGNED> {
    type Simd = Portable;
    const GROUP: usize = 4;

    #[inline(never)]
    fn apply(_: Portable, a: [i32; 4], b: [i32; 4], sums: [i32; 4]) -> [i32; 4] {
        let (unsigned, signed) = if B_IS_SIGNED { (a, b) } else { (b, a) };
        from_fn(|lane| {
            let bytes = unsigned[lane].to_le_bytes().into_iter().zip(signed[lane].to_le_bytes());
            bytes.fold(sums[lane], |sum, (x, y)| sum.wrapping_add(i32::from(x) * i32::from(y as i8)))
        })
    }
}

type Solve<T> = unsafe fn(&Cpu, &mut Problem<'_, T>) -> Result<(), OutOfMemory>;

/// Checks `2 * A * B` on every size up to two tiles, with caches that cut K and with caches that do not.
fn check<A, B>(solve: Solve<A::Sum>, a_from: fn(u8) -> A, b_from: fn(u8) -> B)
where
    A: Multiply<B, <A as super::Element>::Sum, Sum: Into<f64>> + Into<f64>,
    B: Copy + Into<f64>,
{
    let rng = &mut SmallRng::seed_from_u64(5);
    for (m, n) in (1..=13).flat_map(|m| (1..=33).map(move |n| (m, n))) {
        let (k, l1) = (rng.random_range(1..20), if rng.random() { 256 } else { 32 << 10 });
        let a: Vec<_> = (0..m * k).map(|_| a_from(rng.random())).collect();
        let b: Vec<_> = (0..k * n).map(|_| b_from(rng.random())).collect();
        let (a, b) = (
            View::new(&a, layout!(({m}, {k}):({k}, 1))).unwrap(),
            View::new(&b, layout!(({k}, {n}):({n}, 1))).unwrap(),
        );
        let mut c = vec![<A::Sum>::default(); m * n];
        let result = ViewMut::new(&mut c, layout!(({m}, {n}):({n}, 1))).unwrap();
        Cpu::new().serial().cache_sizes(l1, 4 * l1).with_problem(&Gemm::new().alpha(2), a, b, result, solve).unwrap();
        for (index, &found) in c.iter().enumerate() {
            let wanted: f64 = (0..k).map(|step| 2.0 * a[(index / n, step)].into() * b[(step, index % n)].into()).sum();
            assert_eq!(found.into(), wanted, "{m}x{n}x{k}, element {index}");
        }
    }
}

unsafe fn with_floats<K: Microkernel<Sum = f32>>(cpu: &Cpu, problem: &mut Problem<'_, f32>) -> Result<(), OutOfMemory> {
    // SAFETY: the caller's promise, and the kernel is portable.
    unsafe { driver::solve(&cpu.caches, &cpu.pool, problem, &|_, _| Kernel::of_words::<K>()) }
}

/// Only the intrinsics are left untested on a CPU without AVX-512.
#[test]
fn a_tile_of_six_rows_by_four_vectors_is_exact() {
    check(with_floats::<Define<f32, MulAdd<Portable>, U6, U16>>, f32::from, f32::from);
}

#[test]
fn another_tile_is_one_line() {
    check(with_floats::<Define<f32, MulAdd<Portable>, U3, U12>>, f32::from, f32::from);
}

#[test]
fn the_vnni_kernel_is_exact_for_every_kind_of_byte() {
    type Quads<const B_IS_SIGNED: bool> = Define<i32, PortableQuads<B_IS_SIGNED>, U2, U8>;
    unsafe fn solve(cpu: &Cpu, problem: &mut Problem<'_, i32>) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise, and the kernels are portable.
        unsafe {
            driver::solve(&cpu.caches, &cpu.pool, problem, &|dtypes, _| of_quads::<Quads<true>, Quads<false>>(dtypes))
        }
    }
    check(solve, u8::cast_signed, u8::cast_signed);
    check(solve, u8::cast_signed, u8::from);
    check(solve, u8::from, u8::cast_signed);
    check(solve, u8::from, u8::from);
}
