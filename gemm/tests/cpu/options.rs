//! Scales, gates and groups: alone, with each other, with the epilogue and with every kind of B.

use layout_gemm::cpu::{Cpu, Element, MultiplyInto, Options, Permits, Quantisation, Quantised, Weights};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, Error, Gated, Gemm, With, bf16};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::cases::row_major;
use crate::memory::{Guarded, allocated_by, limit_allocations};
use crate::threads::pool;

const CASES: u64 = 150;

/// One type for all operands, so that each product is compiled once.
type Nested = Layout!(((?, ?), (?, ?), ?):((?, ?), (?, ?), ?));

trait Number: Element + Into<f64> {
    /// The fewest options with which this type of A goes into floats. They change no value.
    type Fewest;

    fn round(value: f64) -> Self;
    fn with_fewest(gemm: Gemm) -> Gemm<(), (), (), Self::Fewest>;
}

macro_rules! numbers {
    ($($type:ty: $round:expr;)*) => {$(
        impl Number for $type {
            type Fewest = With;

            fn round(value: f64) -> Self {
                $round(value)
            }

            fn with_fewest(gemm: Gemm) -> Gemm {
                gemm
            }
        }
    )*};
}

numbers! {
    f64: f64::from;
    f32: |value| value as f32;
    bf16: bf16::from_f64;
}

impl Number for i8 {
    type Fewest = With<(), View<'static, f32, Layout!(1:0)>>;

    fn round(value: f64) -> Self {
        value as i8
    }

    fn with_fewest(gemm: Gemm) -> Gemm<(), (), (), Self::Fewest> {
        gemm.b_scales(View::new(&[1.0], layout!(1:0)).unwrap())
    }
}

/// A batch of matrices between guard pages.
struct Stored<T> {
    data: Guarded<T>,
    layout: Nested,
    extents: [usize; 3],
}

impl<T: Number> Stored<T> {
    /// Row-major, column-major, or in micro-panels along either mode. `value` gives each element.
    fn new(
        rng: &mut SmallRng,
        extents @ [rows, columns, batch]: [usize; 3],
        value: impl Fn(&mut SmallRng) -> f64,
    ) -> Self {
        let size = rows * columns;
        let panel = |extent: usize| [64, 16, 8, 3].into_iter().find(|width| extent.is_multiple_of(*width)).unwrap_or(1);
        let (high, wide) = (panel(rows), panel(columns));
        let layout: Nested = match rng.random_range(0..6) {
            0 | 1 => layout!((({rows}, 1), ({columns}, 1), {batch}):(({columns}, 0), (1, 0), {size})).cast(),
            2 | 3 => layout!((({rows}, 1), ({columns}, 1), {batch}):((1, 0), ({rows}, 0), {size})).cast(),
            4 => layout!((({rows}, 1), ({wide}, {columns / wide}), {batch}):(({wide}, 0), (1, {wide * rows}), {size}))
                .cast(),
            _ => {
                layout!((({high}, {rows / high}), ({columns}, 1), {batch}):((1, {high * columns}), ({high}, 0), {size}))
                    .cast()
            }
        };
        let mut data = Guarded::zeros(size * batch, rng.random());
        data.fill_with(|| T::round(value(rng)));
        Self { data, layout, extents }
    }

    /// The same, with each extent perhaps 1.
    fn repeated(rng: &mut SmallRng, extents: [usize; 3], value: impl Fn(&mut SmallRng) -> f64) -> Self {
        let extents = extents.map(|extent| if rng.random_bool(0.3) { 1 } else { extent });
        Self::new(rng, extents, value)
    }

    fn view(&self) -> View<'_, T, Nested> {
        View::new(&self.data, self.layout).unwrap()
    }

    fn matrix(&self, place: usize) -> View<'_, T, Nested> {
        let size = self.extents[0] * self.extents[1];
        let one = self.layout.select::<Layout!((0, 1))>().append(layout!(1:0)).cast();
        View::new(&self.data[place * size..][..size], one).unwrap()
    }

    /// The element at a row, a column and a place in the batch. A mode of size 1 is repeated.
    fn values(&self) -> impl Fn(usize, usize, usize) -> f64 + use<T> {
        let extents @ [rows, columns, _] = self.extents;
        let values = Vec::from_iter(self.layout.offsets().map(|offset| self.data[offset as usize].into()));
        move |row, column, place| {
            let index = |mode: usize, index: usize| if extents[mode] == 1 { 0 } else { index };
            values[index(0, row) + rows * (index(1, column) + columns * index(2, place))]
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Plain,
    Scaled,
    Gated,
    Grouped,
    GroupedWithEpilogue,
    All,
}

const KINDS: [Kind; 6] = [Kind::Plain, Kind::Scaled, Kind::Gated, Kind::Grouped, Kind::GroupedWithEpilogue, Kind::All];

/// Small integers and scales that are powers of two, so that all is exact until it is rounded to C's type.
struct Case<A, C: Element> {
    kind: Kind,
    alpha: f64,
    beta: f64,
    a: Stored<A>,
    b: Stored<A>,
    c: Stored<C>,
    a_scales: Stored<f32>,
    b_scales: Stored<f32>,
    bias: Stored<C::Sum>,
    residual: Stored<C::Sum>,
    ends: Option<Vec<u32>>,
}

fn mapped(value: f64, [row, column, place]: [usize; 3]) -> f64 {
    value + (row + 2 * column + 5 * place) as f64
}

impl<A: Number, C: Number<Sum: Number>> Case<A, C> {
    fn new(rng: &mut SmallRng, kind: Kind, largest: i32) -> Self {
        let mut extent = |choices: &[usize]| *choices.choose(rng).unwrap();
        let m = extent(&[1, 2, 5, 16, 33, 64, 128, 150]);
        let n = extent(&[1, 3, 8, 32, 47, 64, 100, 192]);
        let k = extent(&[0, 1, 7, 32, 64, 70, 150]);
        let is_grouped = matches!(kind, Kind::Grouped | Kind::GroupedWithEpilogue | Kind::All);
        let is_gated = matches!(kind, Kind::Gated | Kind::All);
        let batch = extent(if is_grouped { &[1, 2, 3, 9] } else { &[1, 1, 3] });
        let ends = is_grouped.then(|| {
            let mut ends = Vec::from_iter((0..batch).map(|_| rng.random_range(0..=m + m / 3).min(m) as u32));
            ends.sort();
            ends
        });
        let wide = if is_gated { 2 * n } else { n };
        let c_batch = if is_grouped { 1 } else { batch };
        let a_batch = if rng.random() { c_batch } else { 1 };
        let b_batch = if is_grouped || rng.random() { batch } else { 1 };
        let integer = |rng: &mut SmallRng| f64::from(rng.random_range(-largest..=largest));
        let scale = |rng: &mut SmallRng| *[0.5, 1.0, 2.0, -1.0].choose(rng).unwrap();
        Self {
            kind,
            alpha: *[1.0, 1.0, 1.0, 1.0, -2.0, 0.5, 0.0].choose(rng).unwrap(),
            beta: if is_gated { 0.0 } else { *[0.0, 0.0, 2.0].choose(rng).unwrap() },
            a: Stored::new(rng, [m, k, a_batch], integer),
            b: Stored::new(rng, [k, wide, b_batch], integer),
            c: Stored::new(rng, [m, n, c_batch], integer),
            a_scales: Stored::repeated(rng, [m, 1, batch], scale),
            b_scales: Stored::repeated(rng, [1, wide, batch], scale),
            bias: Stored::repeated(rng, [m, wide, batch], integer),
            residual: Stored::repeated(rng, [m, n, batch], integer),
            ends,
        }
    }

    /// C by the definition, with its rows innermost.
    fn wanted(&self) -> Vec<f64> {
        let [m, n, c_batch] = self.c.extents;
        let (a, b, c) = (self.a.values(), self.b.values(), self.c.values());
        let (a_scale, b_scale) = (self.a_scales.values(), self.b_scales.values());
        let (bias, residual) = (self.bias.values(), self.residual.values());
        let is_scaled = matches!(self.kind, Kind::Scaled | Kind::All);
        let element = |index: usize| {
            let (i, j, slot) = (index % m, index / m % n, index / (m * n));
            let group = self.ends.as_ref().map(|ends| ends.iter().position(|&end| end as usize > i));
            let Some(place) = group.unwrap_or(Some(slot)) else { return c(i, j, slot) };
            let linear = |j: usize| {
                let sum: f64 = (0..self.a.extents[1]).map(|step| a(i, step, slot) * b(step, j, place)).sum();
                let scales = if is_scaled { a_scale(i, 0, place) * b_scale(0, j, place) } else { 1.0 };
                self.alpha * scales * sum + if self.beta == 0.0 { 0.0 } else { self.beta * c(i, j, slot) }
            };
            let biased = |j: usize| linear(j) + bias(i, j, place);
            match self.kind {
                Kind::Plain | Kind::Grouped => linear(j),
                Kind::Gated => linear(j).max(0.0) * linear(n + j),
                Kind::All => mapped(biased(j).max(0.0) * biased(n + j) + residual(i, j, place), [i, j, place]),
                _ => mapped(biased(j).max(0.0) + residual(i, j, place), [i, j, place]),
            }
        };
        (0..m * n * c_batch).map(|index| C::round(element(index)).into()).collect()
    }

    /// C afterwards, with its rows innermost.
    fn run<B>(&self, cpu: &Cpu, b: impl Weights<B>) -> Result<Vec<f64>, Error>
    where
        A: MultiplyInto<B, C, Epilogue = C::Sum>,
        A::Fewest: Options<C> + Permits<A, C>,
        With<(), (), Gated>: Permits<A, C>,
        for<'a> With<(), (), (), &'a [u32]>: Permits<A, C>,
        for<'a> Scales<'a>: Options<C> + Permits<A, C>,
        for<'a> AllOptions<'a>: Options<C> + Permits<A, C>,
    {
        let mut data = Guarded::zeros(self.c.data.len(), true);
        data.copy_from_slice(&self.c.data);
        let (a, c) = (self.a.view(), ViewMut::new(&mut data, self.c.layout)?);
        let plain = Gemm::new().alpha(self.alpha).beta(self.beta);
        let map = |value: C::Sum, position| Number::round(mapped(value.into(), position));
        let full =
            plain.clone().bias(self.bias.view()).activation(Activation::Relu).residual(self.residual.view()).map(map);
        let scaled = full.clone().a_scales(self.a_scales.view()).b_scales(self.b_scales.view());
        let ends = self.ends.as_deref().unwrap_or_default();
        match self.kind {
            Kind::Plain => cpu.run(&A::with_fewest(plain), a, b, c),
            Kind::Scaled => cpu.run(&scaled, a, b, c),
            Kind::Gated => cpu.run(&plain.gated().activation(Activation::Relu), a, b, c),
            Kind::Grouped => cpu.run(&plain.grouped(ends), a, b, c),
            Kind::GroupedWithEpilogue => cpu.run(&full.grouped(ends), a, b, c),
            Kind::All => cpu.run(&scaled.gated().grouped(ends), a, b, c),
        }?;
        Ok(self.c.layout.offsets().map(|offset| data[offset as usize].into()).collect())
    }

    fn matrices(&self) -> impl Iterator<Item = View<'_, A, Nested>> {
        (0..self.b.extents[2]).map(|place| self.b.matrix(place))
    }
}

type Scales<'a> = With<View<'a, f32, Nested>, View<'a, f32, Nested>>;
type AllOptions<'a> = With<View<'a, f32, Nested>, View<'a, f32, Nested>, Gated, &'a [u32]>;

/// Checks `run` on random cases, with caches that cut every dimension and with caches that do not.
fn check<A: Number, C: Number<Sum: Number>>(
    cpus: &[Cpu],
    largest: i32,
    tolerance: f64,
    run: impl Fn(&Case<A, C>, &Cpu) -> Result<Vec<f64>, Error>,
) -> Result<(), Error> {
    for seed in 0..CASES {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let case = Case::<A, C>::new(rng, KINDS[seed as usize % KINDS.len()], largest);
        let wanted = case.wanted();
        for cpu in cpus {
            let [l1, l2] = *[[256, 4096], [4096, 32 << 10], [32 << 10, 1 << 20]].choose(rng).unwrap();
            let found = run(&case, &cpu.clone().cache_sizes(l1, l2))?;
            let is_close =
                |index: usize| (found[index] - wanted[index]).abs() <= tolerance * (wanted[index].abs() + 100.0);
            if let Some(index) = (0..wanted.len()).find(|&index| !is_close(index)) {
                let layouts = format!("{} by {} into {}", case.a.layout, case.b.layout, case.c.layout);
                panic!(
                    "{cpu:?}, seed {seed}, {:?}, {layouts}: {} at {index}, not {}",
                    case.kind, found[index], wanted[index]
                );
            }
        }
    }
    Ok(())
}

fn with_amx() -> Vec<Cpu> {
    crate::cpus().into_iter().chain([crate::amx::model()]).collect()
}

#[test]
fn floats_follow_the_definition() -> Result<(), Error> {
    check::<f32, f32>(&crate::cpus(), 3, 0.0, |case, cpu| case.run(cpu, case.b.view()))?;
    check::<f64, f64>(&crate::cpus(), 3, 0.0, |case, cpu| case.run(cpu, case.b.view()))
}

#[test]
fn brain_floats_are_rounded_once() -> Result<(), Error> {
    check::<bf16, bf16>(&with_amx(), 3, 0.0, |case, cpu| case.run(cpu, case.b.view()))
}

#[test]
fn bytes_go_into_floats() -> Result<(), Error> {
    check::<i8, f32>(&with_amx(), 3, 0.0, |case, cpu| case.run(cpu, case.b.view()))
}

#[test]
fn packed_weights_follow_the_definition() -> Result<(), Error> {
    fn packed<A: Number, C: Number<Sum: Number>>(case: &Case<A, C>, cpu: &Cpu) -> Vec<layout_gemm::cpu::Packed<A>> {
        case.matrices().map(|matrix| cpu.pack(matrix).unwrap()).collect()
    }
    check::<bf16, f32>(&with_amx(), 3, 0.0, |case, cpu| case.run(cpu, &packed(case, cpu)))?;
    check::<i8, f32>(&with_amx(), 3, 0.0, |case, cpu| case.run(cpu, &packed(case, cpu)))
}

/// Elements from -1 to 1 are quantised with no more than a rounding error.
#[test]
fn quantised_weights_follow_the_definition() -> Result<(), Error> {
    check::<f32, f32>(&crate::cpus(), 1, 1e-4, |case, cpu| {
        let quantise = |matrix: View<'_, f32, Nested>| {
            let [k, n, _] = case.b.extents;
            let integers = Vec::from_iter(matrix.iter().map(|&value| value as i8));
            let scales = View::new(&[1.0_f32], layout!((1, {n}):(0, 0)))?;
            Quantised::from_integers(View::new(&integers, layout!(({k}, {n}):(1, {k})))?, scales, Quantisation::INT8)
        };
        let weights = case.matrices().map(quantise).collect::<Result<Vec<_>, _>>()?;
        match &weights[..] {
            [one] => case.run(cpu, one),
            _ => case.run(cpu, &weights),
        }
    })
}

#[test]
fn large_bytes_do_not_saturate_and_integers_can_be_gated() -> Result<(), Error> {
    let (m, n, k) = (40, 24, 64);
    // Only the second group's values are too large for the kernel of small bytes.
    let b = Vec::from_iter(
        (0..2 * k * 2 * n).map(|index| if index >= k * 2 * n && index % (2 * n) >= n { -128_i8 } else { 1 }),
    );
    let b = View::new(&b, layout!(({k}, {2 * n}, 2):({2 * n}, 1, {k * 2 * n})))?;
    let a = vec![255_u8; m * k];
    for cpu in with_amx() {
        let mut c = vec![0_i32; m * n];
        let gemm = Gemm::new().gated().grouped([20, 40]).activation(Activation::Relu);
        cpu.run(&gemm, View::new(&a, row_major(m, k))?, b, ViewMut::new(&mut c, row_major(m, n))?)?;
        let gate = 255 * k as i32;
        assert_eq!(c, [vec![gate * gate; 20 * n], vec![gate.wrapping_mul(-128 * gate); 20 * n]].concat(), "{cpu:?}");
    }
    Ok(())
}

#[test]
fn the_bits_do_not_depend_on_the_threads() -> Result<(), Error> {
    for seed in 0..60 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut case = Case::<bf16, f32>::new(rng, KINDS[seed as usize % KINDS.len()], 3);
        case.a.data.iter_mut().chain(&mut *case.b.data).for_each(|x| *x = bf16::from_f32(rng.random_range(-1.0..1.0)));
        for cpu in with_amx() {
            let cpu = cpu.cache_sizes(1024, 4096);
            let packed = case.matrices().map(|matrix| cpu.pack(matrix)).collect::<Result<Vec<_>, _>>()?;
            let bits = |threads: usize| {
                let cpu = cpu.clone().own_threads(threads);
                [case.run(&cpu, case.b.view()), case.run(&cpu, &packed)].map(Result::unwrap)
            };
            assert!([2, 5].map(bits) == [bits(1), bits(1)], "{cpu:?}, seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn many_small_groups_share_the_threads() -> Result<(), Error> {
    let (groups, side) = (256, 64);
    let ends = Vec::from_iter(1..=groups as u32);
    let seen = std::sync::Mutex::new(std::collections::HashSet::new());
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(20);
    // The first thread waits in its first group until another has one.
    let gemm = Gemm::new().grouped(&ends).map(|sum: f32, _| {
        seen.lock().unwrap().insert(std::thread::current().id());
        while seen.lock().unwrap().len() < 2 && std::time::Instant::now() < deadline {
            std::thread::yield_now();
        }
        sum
    });
    let a = View::new(&[1.0_f32], layout!(({groups}, {side}):(0, 0)))?;
    let b = View::new(&[1.0_f32], layout!(({side}, {side}, {groups}):(0, 0, 0)))?;
    let mut c = vec![0.0; groups * side];
    pool(2).install(|| gemm.run(a, b, ViewMut::new(&mut c, row_major(groups, side))?))?;
    assert_eq!((c, seen.lock().unwrap().len()), (vec![64.0; groups * side], 2));
    Ok(())
}

#[test]
fn gates_take_little_memory_and_a_lack_of_it_leaves_c_alone() {
    let (m, n, k) = (2048, 2048, 4);
    let a = View::new(&[1.0_f32], layout!(({m}, {k}):(0, 0))).unwrap();
    let b = View::new(&[1.0_f32], layout!(({k}, {2 * n}):(0, 0))).unwrap();
    let cpu = Cpu::new().serial().cache_sizes(32 << 10, 512 << 10);
    let run = |c: &mut [f32]| cpu.run(&Gemm::new().gated(), a, b, ViewMut::new(c, row_major(m, n))?);
    let mut c = vec![7.0_f32; m * n];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            limit_allocations(64 << 10);
            assert!(matches!(run(&mut c), Err(Error::OutOfMemory { .. })) && c.iter().all(|&old| old == 7.0));
            limit_allocations(usize::MAX);
            assert!(allocated_by(|| run(&mut c).unwrap()) < size_of_val(&c[..]) / 8);
        });
    });
    assert!(c.iter().all(|&product| product == 16.0));
}

#[test]
fn a_slice_of_one_matrix_takes_no_memory_for_each_product() -> Result<(), Error> {
    let batch = 10_000;
    let cpu = Cpu::new().serial();
    let two = View::new(&[2.0_f32], row_major(1, 1))?;
    let (weights, mut c) = ([cpu.pack(two)?], vec![0.0_f32; batch]);
    let result = ViewMut::new(&mut c, layout!((1, 1, {batch}):(1, 1, 1)))?;
    let bytes = allocated_by(|| cpu.run(&Gemm::new(), two, &weights, result).unwrap());
    assert!(bytes < size_of_val(&c[..]), "{bytes}");
    assert_eq!(c, vec![4.0; batch]);
    Ok(())
}

#[test]
fn refusals_name_their_cause_and_leave_c_alone() -> Result<(), Error> {
    let (data, mut result) = ([1.0_f32; 12], [7.0_f32; 4]);
    let (square, wide) = (View::new(&data, row_major(2, 2))?, View::new(&data, row_major(2, 4))?);
    let (three, pair) = (View::new(&data, layout!(3:1))?, View::new(&data, layout!((2, 2, 2):(2, 1, 4)))?);
    let (mut c, gemm) = (ViewMut::new(&mut result, row_major(2, 2))?, Gemm::new);
    let unequal = [Cpu::new().pack(square)?, Cpu::new().pack(wide)?];
    let refusals = [
        (gemm().gated().run(square, square, c.reborrow()), "a gated B needs twice C's 2 columns, but has 2"),
        (gemm().beta(1).gated().run(square, wide, c.reborrow()), "beta must be 0 in a gated product"),
        (gemm().gated().bias(square).run(square, wide, c.reborrow()), "the bias is 2x2 and A * B is 2x4"),
        (gemm().gated().residual(wide).run(square, wide, c.reborrow()), "the residual is 2x4 and C is 2x2"),
        (
            gemm().a_scales(three).run(square, square, c.reborrow()),
            "A's scale is 3x1x1, but each of its sizes must be 1 or that of 2x1x1",
        ),
        (
            gemm().b_scales(square).run(square, square, c.reborrow()),
            "B's scale is 2x2x1, but each of its sizes must be 1 or that of 1x2x1",
        ),
        (
            gemm().grouped([1, 2]).run(square, square, c.reborrow()),
            "2 groups need one A, 2 of B and one C, not 1, 1 and 1",
        ),
        (gemm().grouped([2, 1]).run(square, pair, c.reborrow()), "group 1 ends at row 1, before it starts at row 2"),
        (gemm().grouped([1, 3]).run(square, pair, c.reborrow()), "group 1 ends at row 3, but A has 2 rows"),
        (gemm().grouped([1, 2]).run(wide, pair, c.reborrow()), "A needs as many columns as B has rows"),
        (gemm().grouped([1, 2]).run(square, &unequal, c.reborrow()), "B's first matrix is 2x2, but matrix 1 is 2x4"),
        (gemm().run(square, &unequal[..0], c.reborrow()), "B is a slice with no weights"),
    ];
    for (outcome, wanted) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
    assert_eq!(result, [7.0; 4]);
    Ok(())
}
