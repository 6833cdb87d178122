//! Large squares against the speed of nothing but multiply-adds.

use std::hint::black_box;

use anyhow::Result;
use layout_cpu_benchmark::aligned::Aligned;
use layout_cpu_benchmark::race::{race, seconds};
use layout_cpu_benchmark::report::Report;
use layout_gemm::cpu::{Cpu, Isa};
use layout_gemm::{Gemm, View, ViewMut};

use crate::case::{Case, Real};

/// Enough independent sums to fill every multiplier.
const SUMS: usize = 12;

/// Does as many multiply-adds as there are in `bytes` of operands, in registers, for f32 and f64 alike.
#[cfg(target_arch = "x86_64")]
fn multiply_adds(isa: Isa, bytes: usize) {
    use std::arch::x86_64::*;
    macro_rules! on {
        ($features:literal, $splat:ident, $mul_add:ident) => {{
            #[target_feature(enable = $features)]
            fn run(bytes: usize) {
                let (factor, mut sums) = ($splat(black_box(0.7)), black_box([$splat(1.1); SUMS]));
                let other = $splat(black_box(1e-3));
                for _ in 0..bytes / size_of_val(&sums) {
                    for sum in &mut sums {
                        *sum = $mul_add(factor, other, *sum);
                    }
                }
                black_box(sums);
            }
            // SAFETY: a `Cpu` has its instruction set.
            unsafe { run(bytes) }
        }};
    }
    match isa {
        Isa::Avx2 => on!("avx2,fma", _mm256_set1_ps, _mm256_fmadd_ps),
        Isa::Portable => unreachable!("`measure` refuses it"),
        _ => on!("avx512f", _mm512_set1_ps, _mm512_fmadd_ps),
    }
}

fn fraction<T: Real>(cpu: &Cpu, size: usize) -> Result<f64> {
    let case = Case::plain([size; 3]);
    let ([a, b], [layout, ..], mut c) =
        (case.inputs::<T>(), case.layouts(), Aligned::filled(size * size, T::from(f32::NAN)));
    let (left, right) = (View::new(&a, layout)?, View::new(&b, layout)?);
    let multiply = |c: &mut [T]| cpu.run(&Gemm::new(), left, right, ViewMut::new(c, layout)?);
    let first = seconds(|| multiply(&mut c).expect("the shapes agree"));
    case.verify("layout-gemm", [&a, &b, &c])?;
    let outcome = race(&[first; 2], 1, |contestant, count| match contestant {
        0 => (0..count).for_each(|_| multiply(&mut c).expect("the shapes agree")),
        _ => multiply_adds(cpu.isa(), count * size.pow(3) * size_of::<T>()),
    })?;
    Ok(Report::row(&format!("{} {case}", std::any::type_name::<T>()), case.flops(), "FMA peak", &outcome))
}

pub fn measure(report: &mut Report) -> Result<()> {
    let cpu = Cpu::new().serial();
    anyhow::ensure!(cpu.isa() != Isa::Portable, "the peak is measured with AVX2 or AVX-512");
    for (name, fraction) in [("f32", fraction::<f32> as fn(&Cpu, usize) -> _), ("f64", fraction::<f64>)] {
        let ratios = [1024, 2048, 4096].into_iter().map(|size| fraction(&cpu, size)).collect::<Result<Vec<_>>>()?;
        report.target(&format!("{name} squares of 1024, 2048 and 4096, over the FMA peak"), &ratios, 0.88);
    }
    Ok(())
}
