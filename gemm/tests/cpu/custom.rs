//! A user's own epilogue. Its operations are compared with Rust's, and its place and operands with those of a `map`.

use std::cell::Cell;

use layout_gemm::cpu::{Cpu, Element, Quantisation, Quantised, Weights};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, CustomEpilogue, Error, Gemm, Matrix, Place, Scalar, Triangle, bf16, f16};
use layout_kernel::Kernel;
use layout_kernel::tile::{Col, Mat, Out, Row, range, require};

use crate::cpus;

type Function = fn(Scalar<f32>, &Place) -> Scalar<f32>;

/// From -3 to 3, so that sums are exact.
fn integers<T: From<i8>>(count: usize, seed: usize) -> Vec<T> {
    (0..count).map(|index| T::from(((index + seed) * 7919 % 1009 % 7) as i8 - 3)).collect()
}

fn matrix(rows: usize, columns: usize, is_row_major: bool) -> Matrix {
    let [down, across] = if is_row_major { [columns, 1] } else { [1, rows] };
    layout!(({rows}, {columns}):({down}, {across}))
}

fn batch([rows, columns, count]: [usize; 3], is_row_major: bool) -> Layout!((?, ?, ?):(?, ?, ?)) {
    let [down, across] = if is_row_major { [columns, 1] } else { [1, rows] };
    layout!(({rows}, {columns}, {count}):({down}, {across}, {rows * columns}))
}

/// The function of each of `x`, with `y` as operand 0.
fn evaluate(cpu: &Cpu, function: Function, x: &[f32], y: &[impl Element<Sum = f32>]) -> Vec<f32> {
    let function = CustomEpilogue::new(|x, at| {
        let _ = at.operand(0);
        function(x, at)
    });
    let (row, mut c) = (matrix(1, x.len(), true), vec![0.0_f32; x.len()]);
    let layer = Gemm::new().epilogue(&function.unwrap()).operand(View::new(y, row).unwrap());
    let one = View::new(&[1.0_f32], matrix(1, 1, true)).unwrap();
    cpu.run(&layer, one, View::new(x, row).unwrap(), ViewMut::new(&mut c, row).unwrap()).unwrap();
    c
}

#[test]
fn every_operation_gives_what_rust_does() {
    fn sigmoid(x: f32) -> f32 {
        1.0 / (1.0 + (-x).exp())
    }
    fn gelu_tanh(x: f32) -> f32 {
        x * sigmoid(1.595_769 * (x + 0.044_715 * x * x * x))
    }
    fn bit(holds: bool) -> f32 {
        u8::from(holds).into()
    }
    /// Each row is a tolerance, a function in the language, and the same in Rust. `i` and `j` are `x` and `y` as integers.
    macro_rules! cases {
        (|$x:ident, $y:ident, $i:ident, $j:ident| $($tolerance:literal: $ours:expr => $rust:expr;)*) => {[$((
            stringify!($ours),
            $tolerance,
            (|$x, at| {
                let $y = at.operand(0);
                let ($i, $j) = ($x.cast::<i32>(), $y.cast::<i32>());
                let _ = ($i, $j);
                $ours.cast::<f32>()
            }) as Function,
            (|$x, $y| {
                let ($i, $j) = ($x as i32, $y as i32);
                let _ = ($i, $j);
                ($rust) as f32
            }) as fn(f32, f32) -> f32,
        )),*]};
    }
    #[allow(clippy::unnecessary_cast)]
    let cases = cases! { |x, y, i, j|
        0.0: x => x;
        0.0: y => y;
        0.0: Scalar::<f32>::splat(2.5) => 2.5;
        0.0: (x + y) * (x - y) - (3.0 - x) => (x + y) * (x - y) - (3.0 - x);
        0.0: x * y + x * x - y * 2.0 => x * y + x * x - y * 2.0;
        1e-6: x / y + y / (x + 0.0625) => x / y + y / (x + 0.0625);
        0.0: x.max(y) - 2.0 * x.min(y) + x.clamp(-1.0, 2.0) => x.max(y) - 2.0 * x.min(y) + x.clamp(-1.0, 2.0);
        0.0: x.max(x * 0.125) => x.max(x * 0.125);
        0.0: x.max(0.0) => x.max(0.0);
        0.0: -x.abs() + x.floor() * 4.0 + x.round_ties_even() => -x.abs() + x.floor() * 4.0 + x.round_ties_even();
        2e-6: x.exp() + y.exp2() => x.exp() + y.exp2();
        2e-6: y.abs().ln() + 3.0 * y.abs().log2() => y.abs().ln() + 3.0 * y.abs().log2();
        1e-6: x.abs().sqrt() + y.abs().rsqrt() => x.abs().sqrt() + y.abs().sqrt().recip();
        1e-6: y.recip() => y.recip();
        1e-6: x.tanh() => x.tanh();
        1e-3: x.tanh_approx() => x.tanh();
        1e-6: x * y.sigmoid() => x * sigmoid(y);
        1e-6: x.silu() * y => x * sigmoid(x) * y;
        2e-6: x.silu() + x.sigmoid() + y.silu() => x * sigmoid(x) + sigmoid(x) + y * sigmoid(y);
        1e-6: x.max(f32::MIN) * y.sigmoid() => x * sigmoid(y);
        1e-6: x.gelu() => x * 0.5 * (1.0 + libm::erff(x * std::f32::consts::FRAC_1_SQRT_2));
        1e-6: (x + y).gelu_tanh() => gelu_tanh(x + y);
        1e-6: x.gelu_tanh() + x * x => gelu_tanh(x) + x * x;
        1e-6: (y + x).silu() + y => (x + y) * sigmoid(x + y) + y;
        0.0: (x + y).max(1.0) + y => (x + y).max(1.0) + y;
        1e-6: y.gelu_tanh() - x.gelu_tanh() * y => gelu_tanh(y) - gelu_tanh(x) * y;
        1e-3: x.gelu_approx() => gelu_tanh(x);
        0.0: x.lt(y).select(x, y * 2.0) => if x < y { x } else { y * 2.0 };
        0.0: x.keep(x.ge(1.0) & !y.gt(2.0) | x.eq(-1.0), 9.0) => if x >= 1.0 && y <= 2.0 || x == -1.0 { x } else { 9.0 };
        0.0: x.le(y) ^ x.ne(0.5) => bit((x <= y) ^ (x != 0.5));
        0.0: i.lt(j) | i.eq(3) => bit(i < j || i == 3);
        0.0: (i + j) * (i - j) + i.abs() - (-j).max(i).min(2) => (i + j) * (i - j) + i.abs() - (-j).max(i).min(2);
        0.0: i / j * 16 + i % j => i.checked_div(j).unwrap_or(0) * 16 + i.checked_rem(j).unwrap_or(i);
        0.0: i.abs().div_ceil(3) => (i.abs() + 2) / 3;
        0.0: ((i << j.abs()) >> 1) ^ (!i & j | 8) => ((i << j.abs()) >> 1) ^ (!i & j | 8);
        0.0: (x * 0.3).cast::<bf16>() => bf16::from_f32(x * 0.3).to_f32();
        0.0: (x * 0.3).cast::<f16>() * 0.7 => (f16::from_f32(x * 0.3) * f16::from_f32(0.7)).to_f32();
        0.0: y.lt(0.0).select(x.cast::<bf16>(), bf16::ONE) => if y < 0.0 { x } else { 1.0 };
        0.0: (x * 40.0).cast::<i8>() => (x * 40.0) as i8;
        0.0: (i * 50).cast::<u8>() => (i * 50) as u8;
        0.0: x.sum() + y.greatest() + x.lt(0.0).any().cast::<f32>() => x + y + bit(x < 0.0);
    };
    // The length takes every size of chunk, and a part of a vector.
    let x = Vec::from_iter((0..229).map(|index| (index % 97 - 48) as f32 / 8.0));
    let y = Vec::from_iter((0..229).map(|index| (index * 7 % 23) as f32 / 2.0 - 5.25));
    let narrow_y = Vec::from_iter(y.iter().copied().map(bf16::from_f32));
    for cpu in cpus() {
        for (text, tolerance, ours, rust) in cases {
            let results = [evaluate(&cpu, ours, &x, &y), evaluate(&cpu, ours, &x, &narrow_y)];
            for ((found, &x), &y) in results.into_iter().flat_map(|found| found.into_iter().zip(&x).zip(&y)) {
                let wanted = rust(x, y);
                let is_near = (found - wanted).abs() <= tolerance * wanted.abs().max(1.0);
                assert!(is_near, "{}: {text} at {x} and {y} is {found}, not {wanted}", cpu.isa());
            }
        }
    }
}

#[test]
fn activations_keep_their_limits_and_nan() {
    let functions: [Function; 4] = [|x, _| x.max(0.0), |x, _| x.gelu(), |x, _| x.gelu_tanh(), |x, _| x.silu()];
    let x = [f32::NAN, f32::NEG_INFINITY, f32::MIN, -200.0, 0.0, 200.0, f32::MAX, f32::INFINITY];
    for (cpu, function) in cpus().iter().flat_map(|cpu| functions.map(|function| (cpu, function))) {
        let found = evaluate(cpu, function, &x, &x);
        assert!(found[0].is_nan() && found[1..] == x.map(|x| x.max(0.0))[1..], "{}: {found:?}", cpu.isa());
    }
}

#[test]
fn a_layer_and_the_interpreter_agree_on_special_values() {
    /// Each row is a layer. Two negations keep its bits, and leave it to the interpreter.
    macro_rules! cases {
        (|$x:ident, $y:ident| $($layer:expr;)*) => {[$((
            stringify!($layer),
            (|$x, at| { let $y = at.operand(0); $layer }) as Function,
            (|$x, at| { let $y = at.operand(0); -(-$layer) }) as Function,
        )),*]};
    }
    let cases = cases! { |x, y|
        x + y;
        y + (y + x);
        (x + y).max(1.0) + y;
        (x + y).max(f32::NAN);
        (x + y).gelu() + y;
        (x + y).gelu_tanh() + y;
        (x + y).silu() + y;
    };
    let values = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 0.0, -0.0, 1e-40, 0.1, -3.3, 1e8];
    let (x, y): (Vec<_>, Vec<_>) = values.into_iter().flat_map(|x| values.map(|y| (x, y))).unzip();
    let bits = |value: f32| (!value.is_nan()).then(|| value.to_bits());
    for cpu in cpus() {
        for (text, layer, interpreted) in cases {
            let results = evaluate(&cpu, layer, &x, &y).into_iter().zip(evaluate(&cpu, interpreted, &x, &y));
            for ((found, wanted), at) in results.zip(x.iter().zip(&y)) {
                assert_eq!(bits(found), bits(wanted), "{}: {text} at {at:?} is {found}, not {wanted}", cpu.isa());
            }
        }
    }
}

#[test]
fn a_negative_zero_keeps_its_sign() {
    // A copy, a pipeline, a subtraction and a fused multiply-add. The product's own zero is positive.
    let functions: [Function; 4] = [
        |_, at| at.operand(0),
        |_, at| at.operand(0) * 2.0,
        |x, at| at.operand(0) - x,
        |x, at| x * at.operand(0) + at.operand(0),
    ];
    for (cpu, function) in cpus().iter().flat_map(|cpu| functions.map(|function| (cpu, function))) {
        let found = evaluate(cpu, function, &[0.0; 150], &[-0.0_f32; 150]);
        assert!(found.iter().all(|x| x.to_bits() == (-0.0_f32).to_bits()), "{}: {found:?}", cpu.isa());
    }
}

#[test]
fn a_layer_has_the_bits_of_the_built_in_one_at_every_width() {
    let functions: [(Activation, Function); 4] = [
        (Activation::Relu, |x, at| (x + at.operand(0)).max(0.0) + at.operand(1)),
        (Activation::Gelu, |x, at| (x + at.operand(0)).gelu() + at.operand(1)),
        (Activation::GeluTanh, |x, at| (x + at.operand(0)).gelu_tanh() + at.operand(1)),
        (Activation::Silu, |x, at| (x + at.operand(0)).silu() + at.operand(1)),
    ];
    let functions = functions.map(|(activation, function)| (activation, CustomEpilogue::new(function).unwrap()));
    let (floats, halves) = (integers::<f32>(999, 1), integers::<f16>(999, 2));
    for (cpu, n) in cpus().iter().flat_map(|cpu| (1..=83).map(move |n| (cpu, n))) {
        let [a, b] = [matrix(7, 3, true), matrix(3, n, true)].map(|layout| View::new(&floats, layout).unwrap());
        let (bias, residual) =
            (View::new(&floats, layout!({n}:1)).unwrap(), View::new(&halves, matrix(7, n, true)).unwrap());
        for (activation, function) in &functions {
            // The gap after each row must stay as it is.
            let [mut found, mut wanted] = [(); 2].map(|()| vec![0.5_f32; 7 * (n + 1)]);
            let c = |c| ViewMut::new(c, layout!((7, {n}):({n + 1}, 1))).unwrap();
            let plain = || Gemm::new().alpha(0.3);
            cpu.run(&plain().epilogue(function).operand(bias).operand(residual), a, b, c(&mut found)).unwrap();
            cpu.run(&plain().bias(bias).activation(*activation).residual(residual), a, b, c(&mut wanted)).unwrap();
            let bits = |c: Vec<f32>| Vec::from_iter(c.into_iter().map(f32::to_bits));
            assert_eq!(bits(found), bits(wanted), "{}: {activation:?}", cpu.isa());
        }
    }
}

#[test]
fn a_function_may_keep_many_values_at_once() {
    let function: Function = |x, _| {
        let terms = Vec::from_iter((1..=80).map(|step| x.max(step as f32)));
        terms.into_iter().rev().reduce(|sum, term| sum + term).unwrap()
    };
    let x = Vec::from_iter((0..150).map(|index| index as f32));
    let wanted = Vec::from_iter(x.iter().map(|x| (1..=80).map(|step| x.max(step as f32)).sum::<f32>()));
    cpus().iter().for_each(|cpu| assert_eq!(evaluate(cpu, function, &x, &x), wanted));
}

/// It depends on each part of the place and on both operands, in different ways.
fn mixture() -> CustomEpilogue {
    let function = CustomEpilogue::new(|x, at| {
        let place = at.row() * 3 - at.column() + at.matrix() * 1000;
        x * at.operand(0) + place.cast::<f32>() - at.operand(1) * 7.0
    });
    function.unwrap()
}

/// [`mixture`] as a closure. Each operand is given by the function from a place to its element.
fn mixture_in_rust(
    first: impl Fn([usize; 3]) -> f32 + Sync,
    second: impl Fn([usize; 3]) -> f32 + Sync,
) -> impl Fn(f32, [usize; 3]) -> f32 + Sync {
    move |x, at @ [row, column, matrix]| {
        x * first(at) + ((row * 3 + matrix * 1000) as f32 - column as f32) - second(at) * 7.0
    }
}

/// Runs the description with [`mixture`] and with its closure, into a C of this shape in both orders. The operands have
/// `matrices` as their batch.
macro_rules! compare_with_map {
    ($cpu:expr, $gemm:expr, $a:expr, $b:expr, $shape:expr, $matrices:expr, $element:ty) => {{
        let shape @ [m, n, count] = $shape;
        let (first, second) = (integers::<f32>(m * n * $matrices, 5), integers::<bf16>(n * $matrices, 6));
        let (whole, rows) = (batch([m, n, $matrices], true), batch([1, n, $matrices], true));
        let custom = $gemm.epilogue(&mixture()).operand(View::new(&first, whole).unwrap());
        let custom = custom.operand(View::new(&second, rows).unwrap());
        let closure = $gemm.map(mixture_in_rust(
            |[row, column, matrix]| first[(matrix * m + row) * n + column],
            |[_, column, matrix]| second[matrix * n + column].to_f32(),
        ));
        for layout in [true, false].map(|is_row_major| batch(shape, is_row_major)) {
            let [mut found, mut wanted] = [(); 2].map(|()| integers::<$element>(m * n * count, 7));
            $cpu.run(&custom, $a, $b, ViewMut::new(&mut found, layout).unwrap()).unwrap();
            $cpu.run(&closure, $a, $b, ViewMut::new(&mut wanted, layout).unwrap()).unwrap();
            assert!(found == wanted, "{}: {} into {layout}", $cpu.isa(), stringify!($gemm));
            assert!(found != integers::<$element>(m * n * count, 7));
        }
    }};
}

#[test]
fn the_place_and_the_operands_are_right_on_every_route() {
    // Tiny matrices, one row, one column, a split K, no K, and lines that are longer than a buffer.
    let sizes = [[3, 2, 4, 5], [1, 70, 33, 1], [70, 1, 33, 2], [5, 7, 9000, 2], [9, 40, 0, 2], [2, 2100, 3, 1]];
    for [m, n, k, count] in sizes.into_iter().chain([[2100, 2, 3, 1], [131, 203, 90, 2]]) {
        let (a, b, bias) = (integers::<f32>(m * k * count, 1), integers::<f32>(k * n, 2), integers::<f32>(n, 3));
        let (a, b) = (View::new(&a, batch([m, k, count], true)).unwrap(), View::new(&b, matrix(k, n, false)).unwrap());
        let bias = View::new(&bias, layout!({n}:1)).unwrap();
        let layer = || Gemm::new().beta(2.0).bias(bias).activation(Activation::Relu).residual(bias);
        for cpu in cpus() {
            compare_with_map!(cpu, layer(), a, b, [m, n, count], count, f32);
            compare_with_map!(cpu, layer().triangle(Triangle::Lower), a, b, [m, n, count], count, f32);
            compare_with_map!(cpu, Gemm::new(), a, b, [m, n, count], count, bf16);
        }
    }
}

#[test]
fn it_works_with_packed_and_quantised_weights() {
    fn check(cpu: &Cpu, b: impl Weights<f32> + Copy, [n, k]: [usize; 2]) {
        let a = integers::<f32>(11 * k * 3, 1);
        let a = View::new(&a, batch([11, k, 3], true)).unwrap();
        compare_with_map!(cpu, Gemm::new(), a, b, [11, n, 3], 3, f32);
    }
    let [n, k] = [150, 64];
    let (floats, bytes) = (integers::<f32>(k * n, 2), integers::<i8>(k * n, 2));
    for cpu in cpus() {
        check(&cpu, &cpu.pack(View::new(&floats, matrix(k, n, false)).unwrap()).unwrap(), [n, k]);
    }
    // This A is rounded exactly, so the sums are integers.
    let scales = View::new(&[1.0_f32], layout!({n}:0)).unwrap();
    let weights = Quantised::from_integers(View::new(&bytes, matrix(k, n, false)).unwrap(), scales, Quantisation::INT8);
    let (weights, a) = (weights.unwrap(), [127.0_f32]);
    let a = View::new(&a, layout!((11, {k}, 3):(0, 0, 0))).unwrap();
    for cpu in cpus() {
        compare_with_map!(cpu, Gemm::new(), a, &weights, [11, n, 3], 3, f32);
    }
}

#[test]
fn it_works_with_scales_gates_and_groups() {
    let [m, n, k] = [50, 37, 40];
    let (a, b, scales) = (integers::<i8>(m * k, 1), integers::<i8>(k * 2 * n * 3, 2), integers::<f32>(m, 3));
    let (a, b) = (View::new(&a, matrix(m, k, true)).unwrap(), View::new(&b, batch([k, 2 * n, 3], false)).unwrap());
    let scales = View::new(&scales, layout!({m}:1)).unwrap();
    let experts = || Gemm::new().a_scales(scales).grouped([7, 7, 45]);
    for cpu in cpus() {
        compare_with_map!(cpu, experts(), a, b, [m, 2 * n, 1], 3, f32);
        compare_with_map!(cpu, experts().gated().activation(Activation::Relu), a, b, [m, n, 1], 3, f32);
    }
}

#[test]
fn an_operand_is_read_as_a_residual_is() {
    fn check<T: Element<Sum = f32>>(view: View<'_, T, impl Layout>) {
        let (a, b) = (integers::<f32>(24 * 5, 1), integers::<f32>(5 * 96 * 2, 2));
        let (a, b) = (View::new(&a, matrix(24, 5, true)).unwrap(), View::new(&b, batch([5, 96, 2], true)).unwrap());
        let sum = CustomEpilogue::new(|x, at| x + at.operand(0)).unwrap();
        let only_second = CustomEpilogue::new(|x, at| at.operand(1) + x).unwrap();
        let unread = View::new(&[f32::NAN], layout!(1:1)).unwrap();
        for (cpu, is_row_major) in cpus().iter().flat_map(|cpu| [(cpu, true), (cpu, false)]) {
            let [mut wanted, mut first, mut second] = [(); 3].map(|()| vec![0.0_f32; 24 * 96 * 2]);
            let c = |c| ViewMut::new(c, batch([24, 96, 2], is_row_major)).unwrap();
            cpu.run(&Gemm::new().residual(view), a, b, c(&mut wanted)).unwrap();
            cpu.run(&Gemm::new().epilogue(&sum).operand(view), a, b, c(&mut first)).unwrap();
            cpu.run(&Gemm::new().epilogue(&only_second).operand(unread).operand(view), a, b, c(&mut second)).unwrap();
            assert!(first == wanted && second == wanted, "{}: {}", cpu.isa(), view.layout());
        }
    }
    let (floats, halves, brains) = (integers::<f32>(9999, 4), integers::<f16>(9999, 4), integers::<bf16>(9999, 4));
    let shapes = [[1, 1, 1], [24, 1, 1], [1, 96, 1], [1, 1, 2], [24, 96, 1], [24, 96, 2]];
    for layout in shapes.into_iter().flat_map(|shape| [batch(shape, true), batch(shape, false)]) {
        check(View::new(&floats, layout).unwrap());
        check(View::new(&halves, layout).unwrap());
        check(View::new(&brains, layout).unwrap());
    }
    for [down, across] in [[0, 0], [0, 1], [1, 0], [200, 2], [-96, 1], [96, -1], [-1, -24]] {
        let layout = layout!((24, 96):({down}, {across}));
        let origin = layout.offsets().min().unwrap().unsigned_abs() as usize;
        check(View::with_origin(&floats, origin, layout).unwrap());
    }
    check(View::new(&floats, layout!(((4, 6), (16, 6)):((16, 400), (1, 64)))).unwrap());
    check(View::new(&halves, layout!(((4, 6), 1):((16, 1), 0))).unwrap());
    check(View::new(&floats, layout!(Sw<3, 0, 7> o (24, 96):(128, 1))).unwrap());
}

#[test]
fn threads_share_one_function() {
    let function = CustomEpilogue::new(|x, at| x + at.row().cast::<f32>()).unwrap();
    let run = |function: CustomEpilogue| {
        let (ones, mut c) = (View::new(&[1.0_f32], layout!((256, 256):(0, 0))).unwrap(), vec![0.0_f32; 256 * 256]);
        let view = ViewMut::new(&mut c, matrix(256, 256, true)).unwrap();
        Cpu::new().own_threads(2).run(&Gemm::new().epilogue(&function), ones, ones, view).unwrap();
        assert!(c.iter().enumerate().all(|(index, &x)| x == (256 + index / 256) as f32));
    };
    let clone = function.clone();
    let other = std::thread::spawn(move || run(clone));
    run(function);
    other.join().unwrap();
}

#[test]
fn wrong_operands_are_refused_by_name_with_c_untouched() {
    let data = [1.0_f32; 24];
    let view = |shape| View::new(&data, batch(shape, true)).unwrap();
    let (a, b, fitting) = (view([2, 4, 1]), view([4, 3, 1]), view([2, 3, 1]));
    let none = Gemm::new().epilogue(&CustomEpilogue::new(|x, _| x).unwrap());
    let one = Gemm::new().epilogue(&CustomEpilogue::new(|x, at| x + at.operand(0)).unwrap());
    let two = Gemm::new().epilogue(&mixture());
    macro_rules! assert_refused {
        ($($gemm:expr, $b:expr => $message:literal;)*) => {$(
            let mut c = [5.0_f32; 6];
            let refusal = $gemm.run(a, $b, ViewMut::new(&mut c, matrix(2, 3, true)).unwrap()).unwrap_err();
            assert!(matches!(&refusal, Error::Shape(text) if text.contains($message)), "{refusal}");
            assert_eq!(c, [5.0; 6]);
        )*};
    }
    assert_refused! {
        none.operand(fitting), b => "operand 0 is given, but its function never calls `operand(0)`";
        one, b => "the epilogue's operand 0 is missing";
        one.clone().operand(fitting).operand(fitting), b => "operand 1 is given";
        two.clone().operand(fitting), b => "the epilogue's operand 1 is missing";
        two.clone().operand(()).operand(fitting), b => "the epilogue's operand 0 is missing";
        one.clone().operand(view([3, 2, 1])), b => "the epilogue's operand 0 is 3x2 and C is 2x3";
        two.operand(fitting).operand(view([2, 3, 2])), b => "the epilogue's operand 1 is 2x3x2 and C is 2x3";
        one.clone().operand(view([1, 6, 1])).gated(), view([4, 6, 1]) => "operand 0 is 1x6 and C is 2x3";
        one.clone().operand(view([1, 3, 3])).grouped([1, 2]), view([4, 3, 2]) => "operand 0 is 1x3x3 and C is 2x3x2";
        one.operand(View::new(&data, layout!((1, 1, 1, 1):(1, 1, 1, 1))).unwrap()), b => "operand 0 has the layout";
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_place_must_fit_an_index() {
    let rows = 1_usize << 31;
    let function = CustomEpilogue::new(|_, at| at.row().cast()).unwrap();
    let a = View::new(&[1.0_f32], layout!(({rows}, 1):(0, 0))).unwrap();
    let b = View::new(&[0.0_f32; 0], matrix(1, 0, true)).unwrap();
    let c = ViewMut::new(&mut [0.0_f32; 0], matrix(rows, 0, true)).unwrap();
    let refusal = Gemm::new().epilogue(&function).run(a, b, c).unwrap_err().to_string();
    assert!(refusal.contains("at most 2147483647 indices"), "{refusal}");
}

#[test]
fn what_is_not_arithmetic_on_scalars_is_refused_with_its_line() {
    let first_line = line!() + 2;
    let cases: [(Function, &str); 9] = [
        (|x, at| range(0, at.row()).fold(x, |x, _| x * 2.0), "cannot have a loop\nhelp: use Rust's own `for`"),
        (|x, _| x.lt(0.0).if_else(|| -x, || x), "a branch\nhelp: compute both values, and choose with `mask.select"),
        (|x, _| Row::<f32, 4>::splat(x).sum(), "cannot have tiles"),
        (|x, _| x + Col::<i32, 1>::iota(0).sum().cast::<f32>(), "cannot have tiles"),
        (|x, _| Mat::<f32, 1, 1>::splat(x).dot(Mat::<f32, 1, 1>::splat(x)).sum(), "cannot have tiles"),
        (|x, at| (require(at.row().lt(9), "few rows"), x).1, "cannot have a `require`"),
        (|x, at| x + at.operand(2), "only the operands 0 and 1, and not 2"),
        (|x, _| (0..257).fold(x, |x, _| x.exp()), "an epilogue can have at most 256 operations"),
        (|x, _| (0..20_000).fold(x, |x, _| x.exp()), "operations"),
    ];
    for (line, (function, wanted)) in (first_line..).zip(cases) {
        let refusal = CustomEpilogue::new(function).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("{}:{line}: ", file!())) && refusal.contains(wanted), "{refusal}");
    }

    let mut kept = None;
    CustomEpilogue::new(|x, _| *kept.insert(x)).unwrap();
    let refusal = CustomEpilogue::new(|_, _| kept.unwrap()).unwrap_err().to_string();
    assert!(refusal.contains("kept from another"), "{refusal}");

    thread_local!(static OUTPUT: Cell<Option<Out<f32, 4, 4>>> = const { Cell::new(None) });
    Kernel::new(|y: Out<f32, 4, 4>| OUTPUT.set(Some(y))).ok();
    let refusal = CustomEpilogue::new(|_, _| OUTPUT.get().unwrap().position()[0].cast()).unwrap_err().to_string();
    assert!(refusal.ends_with("an epilogue cannot read a kernel's position"), "{refusal}");
}
