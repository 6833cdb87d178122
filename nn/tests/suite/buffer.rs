//! Tensors with four modes in any order, and with gaps that no kernel may read or write.

use std::fmt::Debug;

use layout_nn::prelude::*;
use rand::Rng;
use rand::rngs::SmallRng;

pub trait Real: Float + Debug {
    /// The greatest relative error of rounding.
    const ROUNDING: f64;

    fn of(value: f64) -> Self;
    fn get(self) -> f64;
}

macro_rules! reals {
    ($($type:ty: $digits:literal, $of:expr;)*) => {$(
        impl Real for $type {
            const ROUNDING: f64 = 1.0 / (1 << $digits) as f64;

            fn of(value: f64) -> Self {
                $of(value)
            }

            fn get(self) -> f64 {
                self.into()
            }
        }
    )*};
}

reals! {
    f32: 24, |value| value as f32;
    f16: 11, f16::from_f64;
    bf16: 8, bf16::from_f64;
}

/// The modes from the slowest in memory to the fastest.
pub type Order = [usize; 4];
pub const BY_HEAD: Order = [0, 1, 2, 3];
pub const BY_POSITION: Order = [0, 2, 1, 3];

/// What an output holds before a call. It is exact in every type.
pub const UNTOUCHED: f64 = -768.0;

#[derive(Clone)]
pub struct Buffer<E> {
    pub data: Vec<E>,
    pub shape: [usize; 4],
    pub strides: [usize; 4],
}

pub fn coordinates([a, b, c, d]: [usize; 4]) -> impl Iterator<Item = [usize; 4]> {
    (0..a * b * c * d).map(move |index| [index / d / c / b, index / d / c % b, index / d % c, index % d])
}

impl<E: Copy> Buffer<E> {
    /// A gap follows each run of the fastest mode. It keeps the alignment that the run's length gives.
    pub fn filled(shape: [usize; 4], order: Order, value: E) -> Self {
        let (mut strides, mut len) = ([0; 4], 1);
        for mode in order.into_iter().rev() {
            strides[mode] = len;
            len *= shape[mode].max(1) + if mode == order[3] { 8 } else { 0 };
        }
        Self { data: vec![value; len], shape, strides }
    }

    fn offset(&self, at: [usize; 4]) -> usize {
        at[0] * self.strides[0] + at[1] * self.strides[1] + at[2] * self.strides[2] + at[3] * self.strides[3]
    }

    pub fn set(&mut self, at: [usize; 4], value: E) {
        let offset = self.offset(at);
        self.data[offset] = value;
    }

    /// Modes of extent 1 are repeated.
    pub fn element(&self, at: [usize; 4]) -> E {
        self.data[self.offset(std::array::from_fn(|mode| if self.shape[mode] == 1 { 0 } else { at[mode] }))]
    }

    pub fn layout(&self) -> impl Layout + use<E> {
        let ([a, b, c, d], [sa, sb, sc, sd]) = (self.shape, self.strides);
        layout!(({a}, {b}, {c}, {d}):({sa}, {sb}, {sc}, {sd}))
    }

    pub fn view(&self) -> View<'_, E, impl Layout + use<E>> {
        View::new(&self.data, self.layout()).unwrap()
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, E, impl Layout + use<E>> {
        let layout = self.layout();
        ViewMut::new(&mut self.data, layout).unwrap()
    }
}

impl<E: Real> Buffer<E> {
    /// Values from `-magnitude` to `magnitude`, and NaN in the gaps.
    pub fn random(shape: [usize; 4], order: Order, magnitude: f64, random: &mut SmallRng) -> Self {
        let mut buffer = Self::filled(shape, order, E::of(f64::NAN));
        coordinates(shape).for_each(|at| buffer.set(at, E::of(random.random_range(-1.0..1.0) * magnitude)));
        buffer
    }

    pub fn output(shape: [usize; 4], order: Order) -> Self {
        Self::filled(shape, order, E::of(UNTOUCHED))
    }

    pub fn at(&self, at: [usize; 4]) -> f64 {
        self.element(at).get()
    }

    /// The elements along the last mode.
    pub fn row(&self, [a, b, c]: [usize; 3]) -> Vec<f64> {
        (0..self.shape[3]).map(|d| self.at([a, b, c, d])).collect()
    }

    /// Whether the gaps hold what [`output`](Self::output) or [`random`](Self::random) put there.
    pub fn has_its_gaps(&self, gap: f64) -> bool {
        let mut gaps = self.clone();
        coordinates(self.shape).for_each(|at| gaps.set(at, E::of(gap)));
        gaps.data.iter().all(|value| is_close(value.get(), gap, 0.0))
    }
}

pub fn vector<E>(elements: &[E]) -> View<'_, E, impl Layout + use<E>> {
    View::new(elements, layout!({elements.len()}:1)).unwrap()
}

pub fn matrix<E>(elements: &[E], rows: usize, columns: usize) -> View<'_, E, impl Layout + use<E>> {
    View::new(elements, layout!(({rows}, {columns}):({columns}, 1))).unwrap()
}

/// Infinities and NaN are close only to themselves.
pub fn is_close(found: f64, expected: f64, bound: f64) -> bool {
    found == expected
        || (found.is_nan() && expected.is_nan())
        || (expected.is_finite() && (found - expected).abs() <= bound)
}

#[test]
fn wrong_values_are_not_close() {
    assert!(is_close(1.0, 1.05, 0.1) && is_close(f64::NAN, f64::NAN, 0.0));
    for (found, expected) in [(1.0, 1.2), (f64::NAN, 1.0), (1.0, f64::NAN), (-1e38, f64::NEG_INFINITY)] {
        assert!(!is_close(found, expected, 0.1));
    }
}
