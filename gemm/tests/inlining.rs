//! The report of a vector operation that is not inlined. It needs an optimised build, which this package's tests are.

use std::hint::black_box;
use std::process::Command;

use layout_kernel::Isa;
use layout_kernel::simd::{Present, Simd, Vector, dispatch};

const HELPER_LINE: u32 = line!() + 4;

#[inline(never)]
fn not_inlined<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    x * x + 1.0
}

#[inline(never)]
fn enabled<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    x.simd().enable(|| x * x + x.exp2() / 8.0)
}

#[inline(always)]
fn marked<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    x.mul_add(x, x.gt(0.0).select(1.0, x.tanh()))
}

#[inline(never)]
fn whole_slice(simd: impl Simd, values: &mut [f32]) {
    simd.map_in_place(values, |x| x * x + (x * 0.0).exp());
}

fn check(kernel: impl Fn(&mut [f32])) {
    let mut values = [3.0; 37];
    kernel(black_box(&mut values));
    assert_eq!(values, [10.0; 37]);
}

#[test]
fn helpers_that_are_fast() {
    check(|values| dispatch!(|simd| simd.map_in_place(values, marked)));
    check(|values| dispatch!(|simd| simd.map_in_place(values, enabled)));
    check(|values| dispatch!(|simd| whole_slice(simd, values)));
}

#[test]
fn a_helper_that_is_slow() {
    check(|values| dispatch!(|simd| simd.map_in_place(values, not_inlined)));
}

/// What one of the tests above prints on its standard error, in a process of its own.
fn warnings_of(test: &str, present: Present) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.env("LAYOUT_ISA", present.isa().to_string()).args(["--exact", test]).output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("1 passed"));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn only_the_slow_helper_is_reported_and_only_once() {
    for present in Present::all() {
        assert_eq!(warnings_of("helpers_that_are_fast", present), "");
        let warnings = warnings_of("a_helper_that_is_slow", present);
        let is_slow = match present.isa() {
            Isa::Neon | Isa::Portable => false,
            Isa::Avx2 => !cfg!(all(target_feature = "avx2", target_feature = "fma", target_feature = "f16c")),
            _ => !cfg!(all(target_feature = "avx512bw", target_feature = "avx512vl")),
        };
        assert_eq!(warnings.matches("warning:").count(), usize::from(is_slow), "{warnings}");
        assert_eq!(warnings.contains(&format!("inlining.rs:{HELPER_LINE}:5")), is_slow, "{warnings}");
    }
}
