//! The floating-point environment of the caller: its mode, and its exception flags.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

use std::ffi::c_int;
use std::hint::black_box;

use layout_gemm::cpu::{Cpu, Multiply};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, Float, Gemm, Matrix, bf16, f16};

use crate::cases::row_major;
use crate::suite::Number;
use crate::threads::{eager, pool};

unsafe extern "C" {
    safe fn feclearexcept(flags: c_int) -> c_int;
    safe fn fetestexcept(flags: c_int) -> c_int;
    fn fesetround(direction: c_int) -> c_int;
}

const IS_X86: bool = cfg!(target_arch = "x86_64");
const FE_ALL_EXCEPT: c_int = if IS_X86 { 0x3d } else { 0x1f };
const FE_INVALID: c_int = 1;
const FE_TONEAREST: c_int = 0;
const FE_UPWARD: c_int = if IS_X86 { 0x800 } else { 0x40_0000 };

pub fn flags_raised_by(work: &mut dyn FnMut()) -> c_int {
    feclearexcept(FE_ALL_EXCEPT);
    black_box(work)();
    fetestexcept(FE_ALL_EXCEPT)
}

/// The elements of A and of B, and the factors. Every operation on them is exact and raises no flag. But a spare lane
/// that held a zero would meet an infinity, which is invalid.
struct Values {
    a: f64,
    b: f64,
    alpha: f64,
    beta: f64,
}

const EXACT: [Values; 4] = [
    Values { a: f64::NEG_INFINITY, b: 3.0, alpha: 1.0, beta: 0.0 },
    Values { a: 2.0, b: f64::INFINITY, alpha: 2.0, beta: 1.0 },
    Values { a: 2.0, b: 3.0, alpha: f64::INFINITY, beta: f64::INFINITY },
    Values { a: 2.0, b: 3.0, alpha: 1.0, beta: 0.5 },
];

fn matrix(rows: usize, columns: usize, is_column_major: bool) -> Matrix {
    if is_column_major { layout!(({rows}, {columns}):(1, {rows})).cast() } else { row_major(rows, columns) }
}

fn check_padding<A: Multiply<B, C> + Number, B: Number, C: Number>() {
    let ragged = [
        [3, 5, 2],
        [2, 2, 3],
        [5, 6, 9],
        [4, 11, 150],
        [19, 1, 90],
        [6, 2, 7],
        [1, 1, 1],
        [2, 3, 70],
        [1, 7, 33],
        [7, 17, 5],
        [13, 3, 130],
        [1, 67, 19],
        [1, 13, 70],
        [25, 35, 41],
    ];
    let cpus = crate::cpus().into_iter().flat_map(|cpu| [cpu.clone().cache_sizes(256, 1024), cpu]).map(Cpu::serial);
    for (cpu, [m, n, k]) in cpus.flat_map(|cpu| ragged.map(|shape| (cpu.clone(), shape))) {
        for (case, orders) in (0..EXACT.len()).flat_map(|case| (0..8).map(move |orders| (case, orders))) {
            let values = &EXACT[case];
            let (a, b) = (vec![A::round(values.a); m * k], vec![B::round(values.b); k * n]);
            let a = View::new(&a, matrix(m, k, orders & 1 != 0)).unwrap();
            let b = View::new(&b, matrix(k, n, orders & 2 != 0)).unwrap();
            let mut c = vec![C::round(2.0); m * n];
            let mut batch = c.repeat(2);
            let mut c = ViewMut::new(&mut c, matrix(m, n, orders & 4 != 0)).unwrap();
            let gemm = Gemm::new().alpha(values.alpha).beta(values.beta);
            let flags = flags_raised_by(&mut || {
                cpu.run(&gemm, a, b, c.reborrow()).unwrap();
                cpu.run(&gemm, a, &cpu.pack(b).unwrap(), c.reborrow()).unwrap();
                cpu.run(&gemm, a, b, ViewMut::new(&mut batch, layout!(({m}, {n}, 2):({n}, 1, {m * n}))).unwrap())
                    .unwrap();
            });
            assert_eq!(flags, 0, "{m}x{n}x{k}, values {case}, orders {orders}, {cpu:?}");
        }
    }
}

#[test]
fn padding_lanes_raise_no_flag() {
    check_padding::<f32, f32, f32>();
    check_padding::<f64, f64, f64>();
    check_padding::<f32, f16, f32>();
    check_padding::<f16, f16, f32>();
    check_padding::<bf16, bf16, f32>();
}

fn check_static_padding<T: Float + Number>(a_layout: impl Layout, b_layout: impl Layout, c_layout: impl Layout) {
    for (case, values) in EXACT.iter().enumerate() {
        let [a, b, mut c] = black_box([values.a, values.b, 2.0].map(|value| [T::round(value); 64]));
        let (a, b) = (View::new(&a, a_layout).unwrap(), View::new(&b, b_layout).unwrap());
        let gemm = Gemm::new().alpha(values.alpha).beta(values.beta);
        let flags = flags_raised_by(&mut || gemm.run_static(a, b, ViewMut::new(&mut c, c_layout).unwrap()));
        assert_eq!(flags, 0, "{c_layout}, values {case}");
    }
}

#[test]
fn padding_lanes_of_static_products_raise_no_flag() {
    let three = layout!((3, 3):(3, 1));
    check_static_padding::<f32>(three, three, three);
    check_static_padding::<f64>(three, three, three);
    check_static_padding::<f32>(layout!((3, 2):(2, 1)), layout!((2, 5):(5, 1)), layout!((3, 5):(5, 1)));
    check_static_padding::<f32>(layout!((1, 2):(2, 1)), layout!((2, 11):(11, 1)), layout!((1, 11):(11, 1)));
    check_static_padding::<f64>(layout!((1, 2):(2, 1)), layout!((2, 1):(1, 1)), layout!((1, 1):(1, 1)));
}

/// The square of a matrix of 256 x 256 that is all `value`.
fn square(cpu: &Cpu, value: f32) -> Vec<f32> {
    let (element, mut c) = ([value], vec![0.0_f32; 256 * 256]);
    let a = View::new(&element, layout!((256, 256):(0, 0))).unwrap();
    // Every thread pauses, so that the others get jobs too.
    let gemm = Gemm::new().map(|x: f32, [row, column, _]| {
        if row % 16 == 0 && column % 64 == 0 {
            std::thread::sleep(std::time::Duration::from_micros(500));
        }
        x
    });
    cpu.run(&gemm, a, a, ViewMut::new(&mut c, row_major(256, 256)).unwrap()).unwrap();
    c
}

#[test]
fn workers_round_as_the_caller_does_and_then_as_before() {
    let pool = pool(3);
    let third = || black_box(1.0_f64) / black_box(3.0);
    let (nearest, nearest_third) = (square(&eager().serial(), 0.1), third());
    let [serial, shared] = pool.install(|| {
        // SAFETY: this stands for a host in C. Between the two calls, only the products do arithmetic.
        unsafe {
            fesetround(FE_UPWARD);
            let squares = [eager().serial(), eager()].map(|cpu| square(&cpu, 0.1));
            fesetround(FE_TONEAREST);
            squares
        }
    });
    assert!(shared == serial && serial[0] > nearest[0]);
    assert_eq!(pool.broadcast(|_| third()), [nearest_third; 3]);
}

#[test]
fn a_flag_that_a_worker_raises_reaches_the_caller() {
    let caller = std::thread::current().id();
    let (has_worked, start) = (std::sync::atomic::AtomicBool::new(false), std::time::Instant::now());
    let gemm = Gemm::new().map(|x: f32, _| {
        if std::thread::current().id() != caller {
            has_worked.store(true, std::sync::atomic::Ordering::Relaxed);
            return black_box(0.0) * black_box(f32::INFINITY);
        }
        while !has_worked.load(std::sync::atomic::Ordering::Relaxed) && start.elapsed().as_secs() < 60 {
            std::thread::yield_now();
        }
        x
    });
    let (a, mut c) = (View::new(&[1.0_f32], layout!((128, 128):(0, 0))).unwrap(), vec![0.0_f32; 128 * 128]);
    let cpu = eager().own_threads(2);
    let mut multiply = || cpu.run(&gemm, a, a, ViewMut::new(&mut c, row_major(128, 128)).unwrap()).unwrap();
    assert_eq!(flags_raised_by(&mut multiply), FE_INVALID);
}

fn check_limits<T: Multiply + Float + Number>(largest: f64) {
    let inputs = [f64::NEG_INFINITY, -largest, -1e4, 1e4, largest, f64::INFINITY].map(T::round);
    let wanted = inputs.map(|x| x.into().max(0.0));
    let (one, row) = ([T::round(1.0)], layout!((1, 6):(6, 1)));
    let (a, b) = (View::new(&one, layout!((1, 1):(1, 1))).unwrap(), View::new(&inputs, row).unwrap());
    for activation in [Activation::Relu, Activation::Gelu, Activation::GeluTanh, Activation::Silu] {
        let (gemm, mut c) = (Gemm::new().activation(activation), inputs);
        for cpu in crate::cpus() {
            cpu.run(&gemm, a, b, ViewMut::new(&mut c, row).unwrap()).unwrap();
            assert_eq!(c.map(T::into), wanted, "{activation:?} on {}", cpu.isa());
        }
        gemm.run_static(a, b, ViewMut::new(&mut c, row).unwrap());
        assert_eq!(c.map(T::into), wanted, "static {activation:?}");
    }
}

#[test]
fn activations_reach_their_limits() {
    check_limits::<f32>(f32::MAX.into());
    check_limits::<f64>(f64::MAX);
}
