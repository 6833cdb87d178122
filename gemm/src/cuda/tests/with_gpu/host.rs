//! Products of host matrices in any layout.
//!
//! Small integers must multiply exactly, and real numbers within the rounding bound of each element. Everything
//! around the operands is NaN, and so is whatever the product must not read.

use half::f16;
use layout_types::prelude::*;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::GPU;
use crate::{Activation, Error, Gemm, Matrix};

const CASES: usize = 240;

trait Element: Copy + Into<f64> {
    /// The largest relative error of rounding to this type, and of one step of a sum of its products.
    const ROUNDING: [f64; 2];

    fn round(value: f64) -> Self;
}

macro_rules! elements {
    ($($type:ty, summed as $sum:ty: $round:expr;)*) => {$(
        impl Element for $type {
            // Tensor cores truncate while they sum, which doubles the error of a step.
            const ROUNDING: [f64; 2] = [1.0 / (1u64 << <$type>::MANTISSA_DIGITS) as f64, <$sum>::EPSILON as f64];

            fn round(value: f64) -> Self {
                $round(value)
            }
        }
    )*};
}

elements! {
    f64, summed as f64: f64::from;
    f32, summed as f32: |value| value as f32;
    f16, summed as f32: f16::from_f64;
}

/// A matrix in a buffer that is NaN elsewhere.
#[derive(Clone)]
struct Stored<T> {
    data: Vec<T>,
    origin: usize,
    layout: Matrix,
}

impl<T: Element> Stored<T> {
    fn new(
        rng: &mut SmallRng,
        [rows, columns]: [usize; 2],
        writable: bool,
        mut value: impl FnMut(&mut SmallRng) -> f64,
    ) -> Self {
        let by_column = rng.random_bool(0.4);
        let run = if by_column { rows } else { columns }.max(1) as i64;
        let (inner, outer, lead) = match rng.random_range(0..10) {
            // Aligned for every copy engine, with and without padding.
            0..3 => (1, (run + 7) / 8 * 8, 0),
            3 => (1, (run + 15) / 8 * 8, 8),
            4 | 5 => (1, run, 0),
            6 => (1, run + 3, 1),
            7 => (-1, -run, 0),
            8 if !writable => *[(1, 0, 0), (0, 1, 0), (1, 1, 0)].choose(rng).unwrap(),
            _ => (3, -3 * run - 1, 2),
        };
        let (row_stride, column_stride) = if by_column { (inner, outer) } else { (outer, inner) };
        let layout = layout!(({rows}, {columns}):({row_stride}, {column_stride}));
        let origin = (lead - layout.span().start) as usize;
        let mut data = vec![T::round(f64::NAN); origin + layout.span().end as usize + 9];
        layout.offsets().for_each(|offset| data[(origin as i64 + offset) as usize] = T::round(value(rng)));
        Self { data, origin, layout }
    }

    fn view(&self) -> View<'_, T, Matrix> {
        View::with_origin(&self.data, self.origin, self.layout).unwrap()
    }
}

/// A NaN is never within the bound.
fn is_within(found: f64, wanted: f64, bound: f64) -> bool {
    (found - wanted).abs() <= bound
}

/// Checks `multiply` on sizes of 0, 1, and either side of `edge`.
fn check<T: Element>(
    edge: usize,
    multiply: impl Fn(&Gemm, View<'_, T, Matrix>, View<'_, T, Matrix>, ViewMut<'_, T, Matrix>) -> Result<(), Error>,
) {
    let (rng, sizes) = (&mut SmallRng::seed_from_u64(2), [0, 1, edge - 1, edge, edge, edge + 1]);
    for case in 0..CASES {
        let [m, n, k] = [(); 3].map(|()| *sizes.choose(rng).unwrap());
        let (alpha, beta) = (
            *[1.0, 1.0, -2.0, 0.5, 1.0, 3.0, 1.0, 0.0].choose(rng).unwrap(),
            *[0.0, 0.0, 1.0, -0.5].choose(rng).unwrap(),
        );
        let exact = case % 3 != 0;
        let value = |factor: f64| {
            move |rng: &mut SmallRng| match (factor, exact) {
                (0.0, _) => f64::NAN,
                (_, true) => f64::from(rng.random_range(-3..=3)),
                (_, false) => rng.random_range(-1.0..1.0),
            }
        };
        let (a, b) =
            (Stored::<T>::new(rng, [m, k], false, value(alpha)), Stored::<T>::new(rng, [k, n], false, value(alpha)));
        let before = Stored::<T>::new(rng, [m, n], true, value(beta));
        let mut c = before.clone();
        let about = format!("case {case}: {alpha} * {} * {} + {beta} * {}", a.layout, b.layout, c.layout);

        let output = ViewMut::with_origin(&mut c.data, c.origin, c.layout).unwrap();
        multiply(&Gemm::new().alpha(alpha).beta(beta), a.view(), b.view(), output)
            .unwrap_or_else(|error| panic!("{about}: {error}"));

        let depth = if alpha == 0.0 { 0 } else { k };
        let widened = |view: View<'_, T, Matrix>| view.iter().map(|&element| element.into()).collect::<Vec<f64>>();
        let (rows, columns) = (widened(a.view().transposed()), widened(b.view()));
        let (old, new) = (before.view(), c.view());
        for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let products = rows[i * k..][..depth].iter().zip(&columns[j * k..]).map(|(x, y)| alpha * x * y);
            let kept = if beta == 0.0 { 0.0 } else { beta * old[(i, j)].into() };
            let (sum, scale) =
                products.fold((kept, kept.abs()), |(sum, scale), product| (sum + product, scale + product.abs()));
            let (wanted, bound) = if exact {
                (T::round(sum).into(), 0.0)
            } else {
                // The last term is for results that are subnormal in f16.
                (sum, 2.0 * (k + 2) as f64 * T::ROUNDING[1] * scale + T::ROUNDING[0] * (sum.abs() + 1e-4))
            };
            let found = new[(i, j)].into();
            assert!(is_within(found, wanted, bound), "{about}: C[{i},{j}] is {found}, not {wanted}");
        }
        let written = c.data.iter().filter(|&&element| !Into::<f64>::into(element).is_nan()).count();
        assert_eq!(written, m * n, "{about}: the padding was written");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn host_views_of_f16_multiply_within_rounding() {
    check::<f16>(64, |gemm, a, b, c| GPU.run(gemm, a, b, c));
}

#[test]
#[ignore = "needs a GPU"]
fn host_views_of_f32_multiply_within_rounding() {
    check::<f32>(24, |gemm, a, b, c| GPU.run(gemm, a, b, c));
}

#[test]
#[ignore = "needs a GPU"]
fn host_views_of_f64_multiply_within_rounding() {
    check::<f64>(24, |gemm, a, b, c| GPU.run(gemm, a, b, c));
}

#[test]
#[ignore = "needs a GPU"]
fn host_views_take_batches_a_bias_and_a_residual() -> Result<(), Error> {
    let (p, b, mut c) = ([1.0_f32, 2.0, 3.0, 4.0], [1.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 2.0], [f32::NAN; 8]);
    let (a, batch, bias) = (View::new(&p, layout!((2, 2):(2, 1)))?, layout!((2, 2, 2):(2, 1, 4)), [-3.0_f64, 1.0]);
    let layer = Gemm::new().bias(View::new(&bias, layout!(2:1))?).activation(Activation::Relu).residual(a);
    GPU.run(&layer, a, View::new(&b, batch)?, ViewMut::new(&mut c, batch)?)?;
    assert_eq!(c, [1.0, 5.0, 3.0, 9.0, 1.0, 7.0, 6.0, 13.0]);
    Ok(())
}

/// Multiplies with plain loops. A call of `Gemm::run` would compile the CPU's kernels into these tests too.
fn check_with_a_fault(fault: impl Fn(&mut ViewMut<'_, f32, Matrix>)) {
    check::<f32>(3, |gemm, a, b, mut c| {
        let [m, k] = a.layout().extents();
        let [_, n] = b.layout().extents();
        let depth = if gemm.alpha == 0.0 { 0 } else { k };
        for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let sum: f64 = (0..depth).map(|step| f64::from(a[(i, step)]) * f64::from(b[(step, j)])).sum();
            let kept = if gemm.beta == 0.0 { 0.0 } else { gemm.beta * f64::from(c[(i, j)]) };
            c[(i, j)] = (gemm.alpha * sum + kept) as f32;
        }
        fault(&mut c);
        Ok(())
    });
}

#[test]
#[should_panic(expected = "C[0,0] is")]
fn the_check_notices_a_small_error() {
    check_with_a_fault(|c| c.get_mut(0).into_iter().for_each(|first| *first *= 1.0001));
}

#[test]
#[should_panic(expected = "is NaN")]
fn the_check_notices_nan() {
    check_with_a_fault(|c| c.fill(f32::NAN));
}
