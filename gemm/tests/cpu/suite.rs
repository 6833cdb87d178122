//! Random products of every type, layout and epilogue, against sums in f64.
//!
//! Integers must multiply exactly, and real numbers within the rounding bound of each element. Each operand touches a
//! guard page. Its gaps are poisoned, and so is whatever the product must not read.

use layout_gemm::cpu::{Cpu, Element, Multiply};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, Error, Gemm, Matrix, bf16, f16};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use crate::memory::Guarded;

/// (rows, columns, batch), each of two leaves.
pub type Nested = Layout!(((?, ?), (?, ?), (?, ?)):((?, ?), (?, ?), (?, ?)));

pub trait Number: Element + Into<f64> {
    /// The largest relative error of rounding to this type, which is 0 for integers.
    const ROUNDING: f64;
    /// The integers to draw from.
    const RANGE: [i32; 2];

    /// The nearest value of this type. For NaN it gives the value that poisons gaps.
    fn round(value: f64) -> Self;
}

macro_rules! numbers {
    (floats $($float:ty: $round:expr),*; integers $($integer:ty: $range:expr),*) => {
        $(impl Number for $float {
            const ROUNDING: f64 = 1.0 / (1_u64 << <$float>::MANTISSA_DIGITS) as f64;
            const RANGE: [i32; 2] = [-3, 3];

            fn round(value: f64) -> Self {
                $round(value)
            }
        })*
        $(impl Number for $integer {
            const ROUNDING: f64 = 0.0;
            const RANGE: [i32; 2] = $range;

            fn round(value: f64) -> Self {
                if value.is_nan() { 99 } else { value as Self }
            }
        })*
    };
}

numbers! {
    floats f64: f64::from, f32: |value| value as f32, f16: f16::from_f64, bf16: bf16::from_f64;
    integers i32: [-1000, 1000], i8: [-128, 127], u8: [0, 255]
}

/// A layout of these (rows, columns, batch). Most are flat, in either order, with and without padding.
pub fn random_layout(rng: &mut SmallRng, sizes: [usize; 3], is_writable: bool) -> Nested {
    let is_nested = rng.random_bool(0.25);
    let extents = sizes.map(|size| {
        let inner = *[2, 3, 4, 8, 16, 64].choose(rng).unwrap();
        if is_nested && size % inner == 0 { [inner, size / inner] } else { [size, 1] }
    });
    let (extents, mut strides) = (extents.as_flattened(), [0_i64; 6]);
    let mut order = if rng.random_bool(0.6) { [2, 3, 0, 1, 4, 5] } else { [0, 1, 2, 3, 4, 5] };
    if is_nested {
        order.shuffle(rng);
    }
    let mut next = *[1, 1, 1, 1, 1, 1, 1, 3].choose(rng).unwrap();
    for leaf in order {
        strides[leaf] = next * *[[1; 12].as_slice(), &[-1, i64::from(is_writable)]].concat().choose(rng).unwrap();
        if extents[leaf] > 1 {
            next = next * extents[leaf] as i64 + *[0, 0, 3].choose(rng).unwrap();
        }
    }
    let (e, s) = (extents, strides);
    layout!((({e[0]}, {e[1]}), ({e[2]}, {e[3]}), ({e[4]}, {e[5]})):(({s[0]}, {s[1]}), ({s[2]}, {s[3]}), ({s[4]}, {s[5]})))
}

/// An operand's values, whatever their type.
struct Values {
    layout: Nested,
    sizes: [usize; 3],
    /// In the order of the indices.
    elements: Vec<f64>,
}

impl Values {
    /// A mode of size 1 is repeated.
    fn at(&self, place: [usize; 3]) -> f64 {
        let [rows, columns, _] = self.sizes;
        let [i, j, l] = [0, 1, 2].map(|mode| if self.sizes[mode] == 1 { 0 } else { place[mode] });
        self.elements[i + rows * (j + columns * l)]
    }

    /// The first `len` elements along `mode`, in the row or the column that starts at `first`.
    fn line(&self, first: [usize; 3], mode: usize, len: usize) -> Vec<f64> {
        let place = |step| std::array::from_fn(|other| if other == mode { step } else { first[other] });
        (0..len).map(|step| self.at(place(step))).collect()
    }
}

pub struct Stored<T> {
    data: Guarded<T>,
    origin: usize,
    values: Values,
}

#[derive(Clone, Copy, PartialEq)]
enum Fill {
    Integers,
    /// Half of the usual range, so that bytes need only seven bits.
    SmallIntegers,
    Reals,
    Poison,
}

impl<T: Number> Stored<T> {
    #[inline(never)]
    fn new(rng: &mut SmallRng, sizes: [usize; 3], is_writable: bool, fill: Fill) -> Self {
        let layout = random_layout(rng, sizes, is_writable);
        let span = layout.span();
        let mut data = Guarded::zeros((span.end - span.start) as usize, rng.random_bool(0.7));
        data.fill_with(|| T::round(f64::NAN));
        for offset in layout.offsets() {
            data[(offset - span.start) as usize] = T::round(match fill {
                Fill::Integers => rng.random_range(T::RANGE[0]..=T::RANGE[1]).into(),
                Fill::SmallIntegers => (rng.random_range(T::RANGE[0]..=T::RANGE[1]) / 2).into(),
                Fill::Reals => rng.random_range(-1.0..1.0),
                Fill::Poison => f64::NAN,
            });
        }
        let elements = layout.offsets().map(|offset| data[(offset - span.start) as usize].into()).collect();
        Self { data, origin: -span.start as usize, values: Values { layout, sizes, elements } }
    }

    #[inline(never)]
    fn view(&self) -> View<'_, T, Nested> {
        View::with_origin(&self.data, self.origin, self.values.layout).unwrap()
    }

    /// The same layout with two flat modes, if it has no other leaves.
    fn flat(&self) -> Option<Matrix> {
        let mut leaves = Vec::new();
        self.values.layout.for_each_leaf(|_, leaf| leaves.push(leaf));
        let (rows, columns) = (leaves[0], leaves[2]);
        let flat = layout!(({rows.extent}, {columns.extent}):({rows.stride}, {columns.stride}));
        [1, 3, 4, 5].iter().all(|&leaf| leaves[leaf].extent == 1).then_some(flat)
    }

    /// The elements as they are now, once the gaps are known to be untouched.
    #[inline(never)]
    fn take_result(mut self) -> Result<Values, String> {
        let origin = self.origin as i64;
        let poison = T::round(f64::NAN);
        let take = |offset: i64| std::mem::replace(&mut self.data[(origin + offset) as usize], poison).into();
        let elements = self.values.layout.offsets().map(take).collect();
        let is_poison = |&element: &T| element.into() == poison.into() || Into::<f64>::into(element).is_nan();
        self.data
            .iter()
            .all(is_poison)
            .then_some(Values { elements, ..self.values })
            .ok_or("the padding was written".into())
    }
}

/// The sizes that cases are drawn from.
#[derive(Clone, Copy)]
enum Shapes {
    ForVectors,
    /// Either side of each tile, quad and slab.
    ForAmx,
    /// Those whose K is split.
    Deep,
    /// Those of small batches.
    Tiny,
}

/// One random product, apart from its operands.
#[derive(Debug)]
struct Case {
    cpu: Cpu,
    /// M, N, K and the batch.
    sizes: [usize; 4],
    alpha: f64,
    beta: f64,
    /// A case that has an activation also has a bias, a residual and a closure.
    activation: Option<Activation>,
    is_exact: bool,
    is_prepacked: bool,
}

impl Case {
    fn new(rng: &mut SmallRng, cpu: &Cpu, is_integer: bool, shapes: Shapes) -> Self {
        // Either side of each vector, tile and unrolled loop.
        const ROWS: [usize; 18] = [0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 16, 24, 37, 64];
        const COLUMNS: [usize; 22] = [0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 90, 128, 150];
        const DEPTHS: [usize; 16] = [0, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 32, 33, 64, 71, 130];
        let [rows, columns, depths]: [&[usize]; 3] = match shapes {
            Shapes::ForVectors => [&ROWS, &COLUMNS, &DEPTHS],
            Shapes::ForAmx => [
                &[1, 5, 15, 16, 17, 31, 32, 33, 48, 49, 64, 70, 97],
                &[1, 7, 16, 17, 32, 33, 48, 64, 65, 96, 130],
                &[1, 2, 31, 32, 33, 63, 64, 65, 96, 128, 131, 200, 320],
            ],
            Shapes::Deep => [&[1, 2, 5, 8, 17], &[1, 3, 8, 16, 33], &[64, 67, 255, 256, 300, 1001, 4200]],
            Shapes::Tiny => [&[1, 2, 3, 7, 12], &[1, 2, 3, 4, 5, 6, 7, 8, 9, 32], &[1, 2, 3, 8, 32]],
        };
        let batches: &[usize] = if matches!(shapes, Shapes::Tiny) { &[2, 6, 24] } else { &[1, 1, 1, 1, 1, 2, 4] };
        let [m, n, k, batch] = [rows, columns, depths, batches].map(|sizes| *sizes.choose(rng).unwrap());
        let [m, n] = if rng.random_bool(0.8) { [m, n] } else { [n, m] };
        // Tiny caches put the edges of every block, and threads, within these sizes.
        let usual = [[256, 1024], [1024, 4096], [2048, 16384], [32 << 10, 512 << 10]];
        // Any sizes are allowed, and the lengths of the scratch buffers follow from them.
        let odd = [[usize::MAX, 0], [0, usize::MAX], [777, 3333], [usize::MAX; 2]];
        let [l1, l2] = *if rng.random_bool(0.8) { usual } else { odd }.choose(rng).unwrap();
        let is_exact = is_integer || rng.random_bool(0.6);
        let activations =
            [Activation::Identity, Activation::Relu, Activation::Gelu, Activation::GeluTanh, Activation::Silu];
        let fraction = if is_integer { 2.0 } else { 0.5 };
        Self {
            cpu: cpu.clone().cache_sizes(l1, l2),
            sizes: [m, n, k, batch],
            alpha: *[1.0, 1.0, 1.0, 1.0, 1.0, -2.0, -2.0, fraction, 3.0, 0.0].choose(rng).unwrap(),
            beta: *[0.0, 0.0, 1.0, -fraction].choose(rng).unwrap(),
            activation: activations[..if is_exact { 2 } else { 5 }]
                .choose(rng)
                .copied()
                .filter(|_| rng.random_bool(0.3)),
            is_exact,
            is_prepacked: rng.random_bool(0.2),
        }
    }

    fn fill(&self, factor: f64) -> Fill {
        match (factor, self.is_exact) {
            (0.0, _) => Fill::Poison,
            (_, true) => Fill::Integers,
            (_, false) => Fill::Reals,
        }
    }

    /// Compares the new C with the product in f64. `rounding` and `c_rounding` are the relative errors of one rounding
    /// to the accumulators' type and to C's type, and `round` rounds to C's type.
    fn verify(
        &self,
        [a, b, old, bias, residual, new]: [&Values; 6],
        [rounding, c_rounding]: [f64; 2],
        round: fn(f64) -> f64,
    ) -> Result<(), String> {
        let [m, n, k, batch] = self.sizes;
        // With alpha zero, A and B are poisoned.
        let depth = if self.alpha == 0.0 { 0 } else { k };
        let rows: Vec<_> = (0..m * batch).map(|index| a.line([index % m, 0, index / m], 1, depth)).collect();
        let columns: Vec<_> = (0..n * batch).map(|index| b.line([0, index % n, index / n], 0, depth)).collect();
        for place @ [i, j, l] in (0..m * n * batch).map(|index| [index % m, index / m % n, index / m / n]) {
            let (row, column) = (rows[i + m * l].as_slice(), columns[j + n * l].as_slice());
            let mut sum = if self.beta == 0.0 { 0.0 } else { self.beta * old.at(place) };
            let mut scale = sum.abs();
            // `.ci/cpu` also runs this test unoptimised, where an iterator would take most of its time.
            let mut step = 0;
            while step < depth {
                let term = self.alpha * row[step] * column[step];
                sum += term;
                scale += term.abs();
                step += 1;
            }
            if let Some(activation) = self.activation {
                sum = closure(activate(activation, sum + bias.at(place)) + residual.at(place), place);
                scale += 4.0 + sum.abs();
            }
            // The last term is for results that are subnormal in f16.
            let bound = 2.0 * (k + 2) as f64 * rounding * scale + c_rounding * (sum.abs() + 1e-4);
            let (wanted, bound) = if self.is_exact { (round(sum), 0.0) } else { (sum, bound) };
            let found = new.at(place);
            // NaN is never within the bound.
            if (found - wanted).abs() <= bound {
                continue;
            }
            return Err(format!("C{place:?} is {found}, not {wanted}"));
        }
        Ok(())
    }
}

pub fn activate(activation: Activation, x: f64) -> f64 {
    use std::f64::consts::{FRAC_2_PI, SQRT_2};
    match activation {
        Activation::Relu => x.max(0.0),
        Activation::Gelu => x / 2.0 * (1.0 + libm::erf(x / SQRT_2)),
        Activation::GeluTanh => x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
        Activation::Silu => x / (1.0 + (-x).exp()),
        _ => x,
    }
}

fn closure(x: f64, [row, column, batch]: [usize; 3]) -> f64 {
    ((row + 2 * column + 3 * batch) % 7) as f64 - x
}

fn multiply<A: Multiply<B, C, Sum: Number> + Number, B: Number, C: Number>(
    case: &Case,
    (a, b, c): (&Stored<A>, &Stored<B>, &mut Stored<C>),
    (bias, residual): (&Stored<A>, &Stored<A::Sum>),
) -> Result<(), Error> {
    let cpu = &case.cpu;
    let gemm = Gemm::new().alpha(case.alpha).beta(case.beta);
    if let (Some(left), Some(right), Some(flat), None, false) =
        (a.flat(), b.flat(), c.flat(), case.activation, case.is_prepacked)
    {
        let (a, b) = (View::with_origin(&a.data, a.origin, left)?, View::with_origin(&b.data, b.origin, right)?);
        return cpu.run(&gemm, a, b, ViewMut::with_origin(&mut c.data, c.origin, flat)?);
    }
    let c = ViewMut::with_origin(&mut c.data, c.origin, c.values.layout)?;
    if let Some(activation) = case.activation {
        let gemm = gemm.bias(bias.view()).activation(activation).residual(residual.view());
        cpu.run(&gemm.map(|x: A::Sum, place| Number::round(closure(x.into(), place))), a.view(), b.view(), c)
    } else if case.is_prepacked {
        cpu.run(&gemm, a.view(), &cpu.pack(b.view())?, c)
    } else {
        cpu.run(&gemm, a.view(), b.view(), c)
    }
}

/// `fault` can change the buffer of C after each product.
fn check_with<A: Multiply<B, C, Sum: Number> + Number, B: Number, C: Number>(
    cpus: &[Cpu],
    shapes: Shapes,
    cases: u64,
    fault: fn(&mut [C]),
) {
    let cases =
        std::env::var("GEMM_TEST_SCALE").map_or(cases, |scale| (cases as f64 * scale.parse::<f64>().unwrap()) as u64);
    for (cpu, seed) in cpus.iter().flat_map(|cpu| (0..cases).map(move |seed| (cpu, seed))) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let case = Case::new(rng, cpu, A::ROUNDING == 0.0, shapes);
        let [m, n, k, batch] = case.sizes;
        let [a_batch, b_batch, i, j, l] = [batch, if case.is_prepacked { 1 } else { batch }, m, n, batch]
            .map(|size| if rng.random_bool(0.7) { size } else { 1 });
        let [a_fill, b_fill] = [case.fill(case.alpha); 2]
            .map(|fill| if fill == Fill::Integers && rng.random_bool(0.4) { Fill::SmallIntegers } else { fill });
        let a = Stored::<A>::new(rng, [m, k, a_batch], false, a_fill);
        let b = Stored::<B>::new(rng, [k, n, b_batch], false, b_fill);
        let mut c = Stored::<C>::new(rng, [m, n, batch], true, case.fill(case.beta));
        let (bias, residual) = (
            Stored::new(rng, [i, j, l], false, case.fill(1.0)),
            Stored::new(rng, [m, n, batch], false, case.fill(1.0)),
        );
        let layouts = [&a.values, &b.values, &c.values].map(|values| values.layout);
        let old = Values { elements: std::mem::take(&mut c.values.elements), ..c.values };

        let outcome =
            multiply(&case, (&a, &b, &mut c), (&bias, &residual)).map_err(|error| error.to_string()).and_then(|()| {
                fault(&mut c.data);
                let all = [&a.values, &b.values, &old, &bias.values, &residual.values, &c.take_result()?];
                case.verify(all, [2.0 * <A::Sum>::ROUNDING, C::ROUNDING], |sum| C::round(sum).into())
            });
        outcome.unwrap_or_else(|problem| panic!("seed {seed}: {problem}\n{case:?}\n{layouts:#?}"));
    }
}

macro_rules! suites {
    ($cpus:expr, $shapes:expr; $($name:ident: $a:ty, $b:ty => $c:ty, $cases:literal;)*) => {$(
        #[test]
        fn $name() {
            check_with::<$a, $b, $c>(&$cpus, $shapes, $cases, |_| {});
        }
    )*};
}

suites! { crate::cpus(), Shapes::ForVectors;
    doubles: f64, f64 => f64, 2000;
    singles: f32, f32 => f32, 3000;
    singles_into_bf16: f32, f32 => bf16, 300;
    halves: f16, f16 => f16, 800;
    brain_floats: bf16, bf16 => f32, 1000;
    f16_weights: f32, f16 => f32, 800;
    bf16_weights_on_the_left: bf16, f32 => f32, 600;
    signed_bytes: i8, i8 => i32, 800;
    unsigned_bytes: u8, u8 => i32, 500;
    unsigned_by_signed_bytes: u8, i8 => i32, 800;
}

suites! { crate::amx::cpus(), Shapes::ForAmx;
    brain_floats_on_amx: bf16, bf16 => f32, 400;
    brain_floats_throughout_on_amx: bf16, bf16 => bf16, 400;
    signed_bytes_on_amx: i8, i8 => i32, 300;
    unsigned_bytes_on_amx: u8, u8 => i32, 100;
    unsigned_by_signed_bytes_on_amx: u8, i8 => i32, 200;
}

suites! { crate::cpus(), Shapes::Tiny;
    batches_of_singles: f32, f32 => f32, 500;
    batches_of_doubles: f64, f64 => f64, 300;
}

suites! { [Cpu::new(), crate::amx::model()], Shapes::Deep;
    deep_doubles: f64, f64 => f64, 150;
    deep_brain_floats: bf16, bf16 => bf16, 150;
    deep_bytes: u8, i8 => i32, 150;
}

#[test]
#[should_panic(expected = ", not ")]
fn the_suite_notices_a_small_error() {
    check_with::<f32, f32, f32>(&crate::cpus(), Shapes::ForVectors, 300, |c| {
        c.iter_mut().take(1).for_each(|first| *first *= 1.0001)
    });
}

#[test]
#[should_panic(expected = "is NaN")]
fn the_suite_notices_nan() {
    check_with::<f32, f32, f32>(&crate::cpus(), Shapes::ForVectors, 300, |c| c.fill(f32::NAN));
}

#[test]
#[should_panic(expected = "the padding was written")]
fn the_suite_notices_a_stray_write() {
    check_with::<f32, f32, f32>(&crate::cpus(), Shapes::ForVectors, 300, |c| {
        c.iter_mut().filter(|x| x.is_nan()).take(1).for_each(|gap| *gap = 0.0)
    });
}
