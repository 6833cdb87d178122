//! Complex products and triangles. The elements are small integers, so every result is exact.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use layout_gemm::cpu::{Cpu, Element, Multiply, Quantisation, Quantised};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, Complex, DynView, DynViewMut, Error, Gemm, Matrix, Triangle, bf16, f16};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::cases::row_major;
use crate::memory::Guarded;
use crate::suite::{Nested, Number, random_layout};
use crate::threads::pool;

type Exact = Complex<f64>;

const TRIANGLES: [Option<Triangle>; 3] = [None, Some(Triangle::Lower), Some(Triangle::Upper)];

trait Value: Element {
    /// A real type drops the imaginary part. NaN gives the value that poisons what must not be read.
    fn from_exact(value: Exact) -> Self;
    fn exact(self) -> Exact;
}

macro_rules! values {
    (reals $($real:ty),*; complex $($part:ty),*) => {
        $(impl Value for $real {
            fn from_exact(value: Exact) -> Self {
                Number::round(value.re)
            }

            fn exact(self) -> Exact {
                Exact::new(self.into(), 0.0)
            }
        })*
        $(impl Value for Complex<$part> {
            fn from_exact(value: Exact) -> Self {
                Self::new(value.re as $part, value.im as $part)
            }

            fn exact(self) -> Exact {
                Exact::new(self.re.into(), self.im.into())
            }
        })*
    };
}

values!(reals f64, f32, f16, bf16, i32, i8, u8; complex f64, f32);

const POISON: Exact = Exact::new(f64::NAN, f64::NAN);

fn holds(triangle: Option<Triangle>, row: usize, column: usize) -> bool {
    triangle.is_none_or(|triangle| if triangle == Triangle::Lower { column <= row } else { column >= row })
}

fn small(rng: &mut SmallRng) -> Exact {
    Exact::new(rng.random_range(-3..=3).into(), rng.random_range(-3..=3).into())
}

/// A batch of matrices with a random layout, beside a guard page. Its gaps are poisoned.
struct Stored<T> {
    data: Guarded<T>,
    layout: Nested,
    sizes: [usize; 3],
    /// Where each element is in `data`, in the order of the indices.
    places: Vec<usize>,
}

impl<T: Value> Stored<T> {
    #[inline(never)]
    fn new(rng: &mut SmallRng, sizes: [usize; 3], is_writable: bool, is_poisoned: bool) -> Self {
        let layout = random_layout(rng, sizes, is_writable);
        let span = layout.span();
        let mut data = Guarded::zeros((span.end - span.start) as usize, rng.random_bool(0.7));
        data.fill(T::from_exact(POISON));
        let places: Vec<_> = layout.offsets().map(|offset| (offset - span.start) as usize).collect();
        places.iter().filter(|_| !is_poisoned).for_each(|&place| data[place] = T::from_exact(small(rng)));
        Self { data, layout, sizes, places }
    }

    fn origin(&self) -> usize {
        -self.layout.span().start as usize
    }

    fn view(&self) -> View<'_, T, Nested> {
        View::with_origin(&self.data, self.origin(), self.layout).unwrap()
    }

    /// A mode of size 1 is repeated.
    fn place(&self, coordinate: [usize; 3]) -> usize {
        let [row, column, batch] = [0, 1, 2].map(|mode| coordinate[mode] % self.sizes[mode]);
        self.places[row + self.sizes[0] * (column + self.sizes[1] * batch)]
    }

    fn at(&self, coordinate: [usize; 3]) -> Exact {
        self.data[self.place(coordinate)].exact()
    }
}

/// What the closure adds to the element at this position.
fn mark([row, column, batch]: [usize; 3]) -> Exact {
    Exact::new((row % 5 + 2 * batch) as f64, 0.0) - (column % 3) as f64
}

/// Runs random products of every layout, with and without a triangle, an epilogue and packed weights.
fn check<A, B, C>(cpus: &[Cpu], cases: usize, triangles: &[Option<Triangle>])
where
    A: Value + Multiply<B, C, Sum: Value>,
    B: Value,
    C: Value<Sum = A::Sum>,
{
    const SIDES: [usize; 18] = [0, 1, 1, 2, 3, 5, 6, 7, 12, 13, 16, 17, 31, 32, 33, 48, 70, 135];
    const DEPTHS: [usize; 12] = [0, 1, 2, 3, 5, 7, 8, 9, 16, 17, 33, 70];
    let scale: f64 = std::env::var("GEMM_TEST_SCALE").map_or(1.0, |text| text.parse().unwrap());
    let rng = &mut SmallRng::seed_from_u64(17);
    for case in 0..(scale * (cases * cpus.len()) as f64) as usize {
        let cpu = cpus[case % cpus.len()].clone();
        let l1 = *[128, 512, 2048, 48 << 10].choose(rng).unwrap();
        let cpu = cpu.cache_sizes(l1, l1 * *[4, 20].choose(rng).unwrap());
        let m = *SIDES.choose(rng).unwrap();
        let n = if rng.random_bool(0.4) { m } else { *SIDES.choose(rng).unwrap() };
        // With small caches this K is split.
        let k = if m.max(n) < 20 && rng.random_bool(0.2) { 300 } else { *DEPTHS.choose(rng).unwrap() };
        let batch = *[1, 1, 1, 2].choose(rng).unwrap();
        let triangle = *triangles.choose(rng).unwrap();
        let [alpha, beta] = [[0, 1, 1, 2, 3, 3], [0, 0, 1, 2, 3, 3]].map(|choices| {
            let factors = [(0.0, 0.0), (1.0, 0.0), (-2.0, 0.0), (2.0, -1.0)].map(|(re, im)| Exact::new(re, im));
            A::Sum::from_exact(factors[*choices.choose(rng).unwrap()]).exact()
        });
        let [conjugates_a, conjugates_b, has_epilogue, is_packed] =
            [0.5, 0.5, 0.3, 0.2].map(|odds| rng.random_bool(odds));
        let name = format!(
            "case {case}: {m}x{n}x{k}x{batch}, {triangle:?}, alpha {alpha}, beta {beta}, conjugates {conjugates_a} and \
             {conjugates_b}, epilogue {has_epilogue}, packed {is_packed}, {cpu:?}"
        );

        let zero = Exact::default();
        let a = Stored::<A>::new(rng, [m, k, batch], false, alpha == zero);
        let b = Stored::<B>::new(rng, [k, n, if is_packed { 1 } else { batch }], false, alpha == zero);
        let mut c = Stored::<C>::new(rng, [m, n, batch], true, beta == zero);
        let bias_sizes = *[[1, n, 1], [m, 1, batch], [m, n, 1]].choose(rng).unwrap();
        let bias = Stored::<C>::new(rng, bias_sizes, false, false);
        let residual = Stored::<C>::new(rng, [m, n, batch], false, false);

        let mut wanted = c.data.to_vec();
        let mut elements = 0;
        for index in 0..m * n * batch {
            let position @ [row, column, matrix] = [index % m, index / m % n, index / (m * n)];
            if !holds(triangle, row, column) {
                continue;
            }
            let conjugated = |value: Exact, conjugates: bool| if conjugates { value.conj() } else { value };
            let terms = (0..k).filter(|_| alpha != zero).map(|step| {
                conjugated(a.at([row, step, matrix]), conjugates_a)
                    * conjugated(b.at([step, column, matrix]), conjugates_b)
            });
            let mut value = alpha * terms.sum::<Exact>() + if beta == zero { zero } else { beta * c.at(position) };
            if has_epilogue {
                value += bias.at(position) + residual.at(position) + mark(position);
            }
            wanted[c.place(position)] = C::from_exact(value);
            elements += 1;
        }

        let mut gemm = Gemm::new().complex_alpha(alpha).complex_beta(beta);
        gemm = if conjugates_a { gemm.conjugate_a() } else { gemm };
        gemm = if conjugates_b { gemm.conjugate_b() } else { gemm };
        gemm = if let Some(triangle) = triangle { gemm.triangle(triangle) } else { gemm };
        let origin = c.origin();
        let result = ViewMut::with_origin(&mut c.data, origin, c.layout).unwrap();
        let outcome = if has_epilogue {
            let calls = AtomicUsize::new(0);
            let gemm = gemm.bias(bias.view()).residual(residual.view()).map(|value: A::Sum, position| {
                calls.fetch_add(1, Relaxed);
                Value::from_exact(value.exact() + mark(position))
            });
            let outcome = cpu.run(&gemm, a.view(), b.view(), result);
            assert_eq!(calls.load(Relaxed), elements, "{name}");
            outcome
        } else if is_packed {
            cpu.run(&gemm, a.view(), &cpu.pack(b.view()).unwrap(), result)
        } else {
            cpu.run(&gemm, a.view(), b.view(), result)
        };
        outcome.unwrap();
        for (place, (found, wanted)) in c.data.iter().zip(wanted).enumerate() {
            let (found, wanted) = (found.exact(), wanted.exact());
            let is_same = found == wanted || found.re.is_nan() && wanted.re.is_nan();
            assert!(is_same, "{name}: place {place} of {} is {found}, not {wanted}", c.layout);
        }
    }
}

#[test]
fn complex_products_are_exact() {
    let triangles = [[None; 3], TRIANGLES].concat();
    check::<Complex<f32>, Complex<f32>, Complex<f32>>(&crate::cpus(), 200, &triangles);
    check::<Complex<f64>, Complex<f64>, Complex<f64>>(&crate::cpus(), 200, &triangles);
}

#[test]
fn a_triangle_of_each_real_type_is_exact() {
    let triangles = &TRIANGLES[1..];
    check::<f32, f32, f32>(&crate::cpus(), 200, triangles);
    check::<f64, f64, f64>(&crate::cpus(), 200, triangles);
    check::<f32, f16, f16>(&crate::cpus(), 60, triangles);
    let with_amx = [crate::cpus(), crate::amx::cpus()].concat();
    check::<bf16, bf16, f32>(&with_amx, 60, triangles);
    check::<i8, i8, i32>(&with_amx, 60, triangles);
    check::<u8, i8, i32>(&with_amx, 40, triangles);
}

fn matrix(rows: usize, columns: usize, is_column_major: bool) -> Matrix {
    if is_column_major { layout!(({rows}, {columns}):(1, {rows})).cast() } else { row_major(rows, columns) }
}

/// These are flat, so they take the shortcut, in which a column-major C exchanges A with B.
#[test]
fn small_products_conjugate_the_right_operand() -> Result<(), Error> {
    let rng = &mut SmallRng::seed_from_u64(1);
    for (cpu, variant) in crate::cpus().iter().flat_map(|cpu| (0..64).map(move |variant| (cpu, variant))) {
        let [m, n, k] = [(); 3].map(|()| rng.random_range(1..20));
        let is_set = |bit: usize| variant >> bit & 1 == 1;
        let [a, b, mut c] = [m * k, k * n, m * n].map(|len| Vec::from_iter((0..len).map(|_| small(rng))));
        let (a, b) = (View::new(&a, matrix(m, k, is_set(0)))?, View::new(&b, matrix(k, n, is_set(1)))?);
        let mut c = ViewMut::new(&mut c, matrix(m, n, is_set(2)))?;
        let gemm = if is_set(3) { Gemm::new().conjugate_a() } else { Gemm::new().conjugate_b() };
        cpu.run(&gemm, a, b, c.reborrow())?;
        for (row, column) in (0..m * n).map(|index| (index / n, index % n)) {
            let sum: Exact = (0..k).map(|step| a[(row, step)].conj() * b[(step, column)]).sum();
            assert_eq!(c[(row, column)], if is_set(3) { sum } else { sum.conj() }, "{m}x{n}x{k}, variant {variant}");
        }
    }
    Ok(())
}

type Product<'a> = &'a dyn Fn(Gemm, ViewMut<'_, f32, Matrix>) -> Result<(), Error>;

/// `multiply(gemm, C)` must store in a triangle what it stores there without one, and nothing elsewhere.
fn check_against_whole(m: usize, n: usize, multiply: Product<'_>) {
    for is_column_major in [false, true] {
        let layout = matrix(m, n, is_column_major);
        let [whole, lower, upper] = TRIANGLES.map(|triangle| {
            let mut c = vec![-7.0; m * n];
            let gemm = triangle.map_or(Gemm::new(), |triangle| Gemm::new().triangle(triangle));
            multiply(gemm, ViewMut::new(&mut c, layout).unwrap()).unwrap();
            c
        });
        for (row, column) in (0..m * n).map(|index| (index / n, index % n)) {
            let place = layout.at((row, column)) as usize;
            let wanted = [column <= row, column >= row].map(|is_held| if is_held { whole[place] } else { -7.0 });
            assert_eq!([lower[place], upper[place]], wanted, "({row},{column})");
        }
    }
}

#[test]
fn a_triangle_goes_with_quantised_weights_scales_a_gate_and_groups() -> Result<(), Error> {
    let (m, n, k) = (75, 80, 9);
    let rng = &mut SmallRng::seed_from_u64(2);
    let data = Vec::from_iter((0..2 * k * n).map(|_| small(rng).re as f32));
    let (a, b) = (View::new(&data, row_major(m, k))?, View::new(&data, row_major(k, n))?);
    let quantised = Quantised::new(b, Quantisation::INT8)?;
    let scales = View::new(&data, layout!({m}:1))?;
    let gates_and_values = View::new(&data, row_major(k, 2 * n))?;
    let experts = View::new(&data, layout!(({k}, {n}, 2):({n}, 1, {k * n})))?;
    for cpu in crate::cpus().into_iter().flat_map(|cpu| [cpu.clone().cache_sizes(512, 4096), cpu]) {
        check_against_whole(m, n, &|gemm, c| cpu.run(&gemm, a, &quantised, c));
        check_against_whole(m, n, &|gemm, c| cpu.run(&gemm.a_scales(scales), a, b, c));
        check_against_whole(m, n, &|gemm, c| {
            cpu.run(&gemm.gated().activation(Activation::Relu), a, gates_and_values, c)
        });
        check_against_whole(m, n, &|gemm, c| cpu.run(&gemm.grouped([31, 75]), a, experts, c));
    }
    Ok(())
}

fn check_bits<T: Value + Multiply<T, T>>() {
    let (rng, pools) = (&mut SmallRng::seed_from_u64(3), [2, 3, 7].map(pool));
    for (cpu, [m, n, k]) in
        crate::cpus().iter().flat_map(|cpu| [[150, 150, 70], [2, 300, 90], [90, 5, 77]].map(|shape| (cpu, shape)))
    {
        let mut draw = || T::from_exact(Exact::new(rng.random_range(-1.0..1.0), rng.random_range(-1.0..1.0)));
        let data = Vec::from_iter((0..m.max(n) * k.max(n)).map(|_| draw()));
        for (variant, triangle) in (0..6).zip(TRIANGLES.into_iter().cycle()) {
            let cpu = cpu.clone().cache_sizes(2048, 8192);
            let gemm = Gemm::new().complex_alpha(data[0].exact()).complex_beta(data[1].exact());
            let gemm = if let Some(triangle) = triangle { gemm.triangle(triangle) } else { gemm };
            let result = |cpu: &Cpu| {
                let mut c = data[..m * n].to_vec();
                let a = View::new(&data, matrix(m, k, variant % 2 == 0)).unwrap();
                let b = View::new(&data, matrix(k, n, variant < 3)).unwrap();
                cpu.run(&gemm, a, b, ViewMut::new(&mut c, row_major(m, n)).unwrap()).unwrap();
                Vec::from_iter(c.into_iter().map(T::exact))
            };
            let alone = result(&cpu.clone().serial());
            assert!(pools.iter().all(|pool| pool.install(|| result(&cpu)) == alone), "{m}x{n}x{k}, variant {variant}");
        }
    }
}

#[test]
fn the_bits_depend_on_no_number_of_threads() {
    check_bits::<f32>();
    check_bits::<Complex<f32>>();
}

/// Where a row's last whole vector ends depends on the jobs, and so on the number of threads.
#[test]
fn a_triangle_keeps_the_sign_of_a_zero_in_every_lane() -> Result<(), Error> {
    let (zeros, n) = (View::new(&[0.0_f32], layout!((70, 70):(0, 0)))?, 70);
    for (cpu, triangle) in crate::cpus().iter().flat_map(|cpu| TRIANGLES.map(|triangle| (cpu, triangle))) {
        let gemm = Gemm::new().alpha(-1).beta(-1);
        let gemm = if let Some(triangle) = triangle { gemm.triangle(triangle) } else { gemm };
        let mut c = vec![0.0_f32; n * n];
        cpu.run(&gemm, zeros, zeros, ViewMut::new(&mut c, row_major(n, n))?)?;
        for (index, value) in c.iter().enumerate() {
            let wanted: f32 = if holds(triangle, index / n, index % n) { -0.0 } else { 0.0 };
            assert_eq!(value.to_bits(), wanted.to_bits(), "element {index}, {triangle:?}, {cpu:?}");
        }
    }
    Ok(())
}

/// The real strips double the strides, even those that are never stepped along.
#[test]
fn the_stride_of_a_single_complex_row_does_not_matter() -> Result<(), Error> {
    let data = [Exact::new(1.0, 2.0); 70];
    let shapes = [[1, 1, 1], [1, 70, 1], [70, 1, 1], [1, 1, 70], [3, 70, 1], [70, 70, 1]];
    for (cpu, [m, n, k]) in crate::cpus().iter().flat_map(|cpu| shapes.map(|shape| (cpu, shape))) {
        for unused in [i64::MAX, i64::MIN + 1, 1 << 62] {
            let layout = |rows: usize, columns: usize| -> Matrix {
                let row_stride = if rows == 1 { unused } else { columns as i64 };
                let column_stride = if columns == 1 { unused } else { 1 };
                layout!(({rows}, {columns}):({row_stride}, {column_stride}))
            };
            let (a, b) = (View::new(&data, layout(m, k))?, View::new(&data, layout(k, n))?);
            let mut c = vec![POISON; m * n];
            cpu.run(&Gemm::new(), a, b, ViewMut::new(&mut c, layout(m, n))?)?;
            assert_eq!(c, vec![Exact::new(-3.0, 4.0) * k as f64; m * n], "{m}x{n}x{k}, stride {unused}, {cpu:?}");
        }
    }
    Ok(())
}

/// No operation on these values is invalid, unless a spare lane or the imaginary part of a real factor is a zero that
/// meets an infinity.
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn check_flags<T: Value + Multiply<T, T>>() {
    let infinity = f64::INFINITY;
    let of = |re: f64, im: f64| T::from_exact(Exact::new(re, im));
    // A, C, alpha and beta. B is 3 + 2i.
    let values = [
        (of(infinity, 1.0), of(1.0, 1.0), of(1.0, 0.0), of(0.0, 0.0)),
        (of(infinity, 1.0), of(infinity, infinity), of(2.0, 0.0), of(1.0, 0.0)),
        (of(4.0, 1.0), of(1.0, 1.0), of(infinity, 0.0), of(infinity, 0.0)),
        (of(4.0, 1.0), of(infinity, 1.0), of(2.0, 1.0), of(2.0, 1.0)),
    ];
    let shapes = [[3, 5, 2], [1, 1, 1], [7, 17, 5], [13, 3, 40], [1, 67, 19], [19, 35, 3]];
    for cpu in crate::cpus().into_iter().flat_map(|cpu| [cpu.clone().cache_sizes(256, 1024), cpu]).map(Cpu::serial) {
        for ([m, n, k], variant) in shapes.into_iter().flat_map(|shape| (0..48).map(move |variant| (shape, variant))) {
            let (a, c, alpha, beta) = values[variant % 4];
            let (a, b, mut c) = (vec![a; m * k], vec![of(3.0, 2.0); k * n], vec![c; 2 * m * n]);
            let gemm = Gemm::new().complex_alpha(alpha.exact()).complex_beta(beta.exact());
            let gemm = if let Some(triangle) = TRIANGLES[variant / 4 % 3] { gemm.triangle(triangle) } else { gemm };
            let a = View::new(&a, row_major(m, k)).unwrap();
            let b = View::new(&b, matrix(k, n, variant / 12 % 2 == 1)).unwrap();
            let spacing = 1 + variant / 24;
            let c_layout: Matrix = layout!(({m}, {n}):({spacing * n}, {spacing}));
            let flags = crate::floats::flags_raised_by(&mut || {
                cpu.run(&gemm, a, b, ViewMut::new(&mut c, c_layout).unwrap()).unwrap()
            });
            assert_eq!(flags, 0, "{}: {m}x{n}x{k}, variant {variant}, {cpu:?}", std::any::type_name::<T>());
            assert!(c.iter().all(|value| !value.exact().re.is_nan() && !value.exact().im.is_nan()));
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn infinities_raise_no_flag() {
    check_flags::<f32>();
    check_flags::<Complex<f32>>();
    check_flags::<Complex<f64>>();
}

#[test]
fn complex_numbers_contract_and_multiply_as_slices() -> Result<(), Error> {
    let (x, mut c) = ([Complex::new(1.0_f32, 2.0), Complex::new(0.0, -1.0)], [Complex::default(); 4]);
    let vector = DynView::row_major(&x, &[2])?;
    Gemm::new().conjugate_b().contract("i,j->ji", vector.clone(), vector, DynViewMut::row_major(&mut c, &[2, 2])?)?;
    assert_eq!(c, [x[0] * x[0].conj(), x[1] * x[0].conj(), x[0] * x[1].conj(), x[1] * x[1].conj()]);
    layout_gemm::matmul(1, 1, 2, &x, &x, &mut c[..1])?;
    assert_eq!(c[0], Complex::new(-4.0, 4.0));
    Ok(())
}

#[test]
fn a_real_factor_replaces_both_parts_of_a_complex_one() -> Result<(), Error> {
    let (one, mut c) = (View::new(&[1.0_f32], row_major(1, 1))?, [1.0_f32]);
    let gemm = Gemm::new().complex_alpha(Exact::i()).complex_beta(Exact::i()).alpha(2).beta(3);
    gemm.run(one, one, ViewMut::new(&mut c, one.layout())?)?;
    assert_eq!(c, [5.0]);
    Ok(())
}

#[test]
fn what_has_no_meaning_is_refused() -> Result<(), Error> {
    let layout = layout!((1, 1):(1, 1));
    let (real, mut c) = (View::new(&[1.0_f32], layout)?, [7.0_f32]);
    let (complex, mut z) = (View::new(&[Exact::ONE], layout)?, [Exact::I]);
    let lower = Gemm::new().triangle(Triangle::Lower);
    let imaginary = Gemm::new().complex_beta(Exact::I);
    let refusals = [
        (imaginary.run(real, real, ViewMut::new(&mut c, layout)?), "beta is 0+1i, but a product of real numbers"),
        (Gemm::new().run(complex, &[Cpu::new().pack(complex)?], ViewMut::new(&mut z, layout)?), "slice of weights"),
        (lower.contract("ij,jk", real, real, ViewMut::new(&mut c, layout)?), "a contraction computes all of C"),
        (
            Gemm::new().activation(Activation::Relu).run(complex, complex, ViewMut::new(&mut z, layout)?),
            "Relu is not defined on complex numbers",
        ),
    ];
    for (outcome, wanted) in refusals {
        assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains(wanted)), "{outcome:?}");
    }
    for (gemm, wanted) in [(lower, "use `run` for a triangle"), (imaginary, "alpha or beta is complex")] {
        let run = std::panic::AssertUnwindSafe(|| gemm.run_static(real, real, ViewMut::new(&mut c, layout).unwrap()));
        assert!(std::panic::catch_unwind(run).unwrap_err().downcast_ref::<&str>().unwrap().contains(wanted));
    }
    assert_eq!((c, z), ([7.0], [Exact::I]));
    Ok(())
}
