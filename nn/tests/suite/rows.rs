//! Softmax and the norms.

use layout_nn::prelude::*;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::Device;
use crate::buffer::{BY_HEAD, BY_POSITION, Buffer, Real, UNTOUCHED, coordinates, is_close, vector};

crate::on_each_target!(lengths, options, extreme_values, the_greatest_scale_picks_the_maximum, many_empty_rows);

const SCALE: f32 = 0.75;
const EPSILON: f32 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Softmax,
    RmsNorm,
    LayerNorm,
}

const FUNCTIONS: [Function; 3] = [Function::Softmax, Function::RmsNorm, Function::LayerNorm];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Residual {
    None,
    /// It is repeated along the second mode.
    Read,
    Updated,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    function: Function,
    shape: [usize; 4],
    residual: Residual,
    is_affine: bool,
    is_in_place: bool,
}

impl Case {
    fn new(function: Function, shape: [usize; 4]) -> Self {
        Self { function, shape, residual: Residual::None, is_affine: true, is_in_place: false }
    }

    /// The results for a row before its weights, and a bound on their errors in `f32`.
    fn define(self, row: &[f64]) -> Vec<(f64, f64)> {
        let mean = |terms: &dyn Fn(f64) -> f64| row.iter().map(|&x| terms(x)).sum::<f64>() / row.len() as f64;
        if self.function == Function::Softmax {
            let high = row.iter().fold(f64::MIN, |high, &x| high.max(x));
            let total = mean(&|x| (x - high).exp()) * row.len() as f64;
            let shares = row.iter().map(|x| if total == 0.0 { 0.0 } else { (x - high).exp() / total });
            return shares.map(|share| (share, share * 1e-5)).collect();
        }
        let centre = if self.function == Function::LayerNorm { mean(&|x| x) } else { 0.0 };
        let deviation = (mean(&|x| (x - centre).powi(2)) + f64::from(EPSILON)).sqrt();
        row.iter().map(|x| ((x - centre) / deviation, 2e-6 * (1.0 + x.abs() / deviation))).collect()
    }

    fn check_with<E: Real, T: Device>(self, target: &T, change: impl Fn(&mut Buffer<E>)) {
        let random = &mut SmallRng::seed_from_u64(3);
        let [a, b, c, columns] = self.shape;
        let mut x = Buffer::<E>::random(self.shape, BY_POSITION, 4.0, random);
        change(&mut x);
        let residual_shape = [a, if self.residual == Residual::Read { 1 } else { b }, c, columns];
        let residual = Buffer::<E>::random(residual_shape, BY_HEAD, 2.0, random);
        let weight = &Buffer::<f32>::random([1, 1, 1, columns], BY_HEAD, 2.0, random).data[..columns];
        let bias = &Buffer::<E>::random([1, 1, 1, columns], BY_HEAD, 2.0, random).data[..columns];

        let mut y = if self.is_in_place { x.clone() } else { Buffer::output(self.shape, BY_HEAD) };
        let mut sums = residual.clone();
        let result = if self.function == Function::Softmax {
            let call = Softmax::new().scale(SCALE);
            let call = if self.residual == Residual::Read { call.residual(residual.view()) } else { call };
            if self.is_in_place {
                call.run_in_place(target, y.view_mut())
            } else {
                call.run(target, y.view_mut(), x.view())
            }
        } else {
            let call = if self.function == Function::RmsNorm { Norm::rms(EPSILON) } else { Norm::layer(EPSILON) };
            let call = if self.is_affine { call.weight(vector(weight)).bias(vector(bias)) } else { call };
            let call = match self.residual {
                Residual::None => call,
                Residual::Read => call.residual(residual.view()),
                Residual::Updated => call.update_residual(sums.view_mut()),
            };
            if self.is_in_place {
                call.run_in_place(target, y.view_mut())
            } else {
                call.run(target, y.view_mut(), x.view())
            }
        };
        result.unwrap_or_else(|error| panic!("{error}\n{self:?}"));
        if !T::COMPUTES {
            return;
        }

        let scale = if self.function == Function::Softmax { SCALE.into() } else { 1.0 };
        for [a, b, c, _] in coordinates([a, b, c, 1]) {
            let input = |column| {
                let at = [a, b, c, column];
                let sum = x.at(at) * scale + if self.residual == Residual::None { 0.0 } else { residual.at(at) };
                if self.residual != Residual::Updated {
                    return sum;
                }
                assert!(is_close(sums.at(at), sum, sum.abs() * E::ROUNDING + 1e-7), "the sum at {at:?} of {self:?}");
                sums.at(at)
            };
            for (column, (mut expected, error)) in
                self.define(&(0..columns).map(input).collect::<Vec<_>>()).into_iter().enumerate()
            {
                if self.is_affine && self.function != Function::Softmax {
                    expected = expected * weight[column].get() + bias[column].get();
                }
                let (found, at) = (y.at([a, b, c, column]), [a, b, c, column]);
                // Below 2^-14, `f16` has fewer digits.
                let bound = 2.0 * error + (expected.abs() + 1.0 / 8192.0) * E::ROUNDING;
                assert!(is_close(found, expected, bound), "{found} is not {expected} at {at:?} of {self:?}");
            }
        }
        assert!(y.has_its_gaps(if self.is_in_place { f64::NAN } else { UNTOUCHED }) && sums.has_its_gaps(f64::NAN));
    }
}

pub fn lengths(target: &impl Device) {
    let edges = [128, 512, 1024, 2048, 4096, 8192].into_iter().flat_map(|tile| [tile - 1, tile, tile + 1]);
    for (number, columns) in [0, 1, 2].into_iter().chain(edges).enumerate() {
        for function in [Function::Softmax, FUNCTIONS[1 + number % 2]] {
            Case::new(function, [1, 1, 4096 / columns.max(100) + 1, columns]).check_with::<f32, _>(target, |_| {});
        }
    }
    Case::new(Function::RmsNorm, [2, 0, 3, 8]).check_with::<f32, _>(target, |_| {});
}

pub fn options(target: &impl Device) {
    for [function, residual, is_in_place, is_long] in coordinates([3, 3, 2, 2]) {
        let case = Case {
            residual: [Residual::None, Residual::Read, Residual::Updated][residual],
            is_affine: residual != is_in_place,
            is_in_place: is_in_place == 1,
            ..Case::new(FUNCTIONS[function], if is_long == 1 { [1, 1, 1, 8200] } else { [2, 3, 7, 24] })
        };
        match (case.function, case.residual) {
            (Function::Softmax, Residual::Updated) => {}
            _ if case.is_in_place => case.check_with::<f16, _>(target, |_| {}),
            _ => case.check_with::<bf16, _>(target, |_| {}),
        }
    }
}

fn extreme_values(target: &impl Device) {
    for columns in [40, 8200] {
        Case::new(Function::Softmax, [1, 1, 5, columns]).check_with::<f32, _>(target, |x| {
            for column in 0..columns {
                x.set([0, 0, 0, column], f32::NEG_INFINITY);
                x.set([0, 0, 1, column], if column + 3 < columns { f32::NEG_INFINITY } else { -1e30 });
                x.set([0, 0, 2, column], if column % 9 == 0 { 3e38 } else { -3e38 });
            }
            x.set([0, 0, 3, 7], f32::INFINITY);
        });
        // A variance from the mean square would have no digit left.
        Case::new(Function::LayerNorm, [1, 1, 2, columns])
            .check_with::<f32, _>(target, |x| x.data.iter_mut().for_each(|x| *x += 1e4));
    }
}

fn the_greatest_scale_picks_the_maximum(target: &impl Device) {
    let mut x = [1.0, 3.0, f32::NEG_INFINITY];
    Softmax::new().scale(f32::MAX).run_in_place(target, ViewMut::new(&mut x, layout!(3:1)).unwrap()).unwrap();
    assert_eq!(x, [0.0, 1.0, 0.0]);
}

fn many_empty_rows(target: &impl Device) {
    let x = ViewMut::<f32, _>::new(&mut [], layout!(({1_i64 << 40}, {0}):(1, 1))).unwrap();
    assert!(Norm::rms(EPSILON).run_in_place(target, x).is_ok());
}
