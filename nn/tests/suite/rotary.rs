//! Rotary embeddings.

use layout_nn::prelude::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::Device;
use crate::buffer::{BY_HEAD, BY_POSITION, Buffer, Real, UNTOUCHED, coordinates, is_close, matrix};

crate::on_each_target!(pairings);

const TABLE_ROWS: usize = 70;
const START: usize = 5;

#[derive(Clone, Copy, Debug)]
struct Case {
    shape: [usize; 4],
    pairs: usize,
    pairing: Pairing,
    has_positions: bool,
    is_in_place: bool,
}

impl Case {
    fn check<E: Real, T: Device>(self, target: &T) {
        let Self { shape: [batch, _, length, _], pairs, .. } = self;
        let random = &mut SmallRng::seed_from_u64(5);
        let angles: Vec<f32> = (0..TABLE_ROWS * pairs).map(|_| random.random_range(0.0..7.0)).collect();
        let [cos, sin] = [f32::cos, f32::sin].map(|function| angles.iter().copied().map(function).collect::<Vec<_>>());
        let mut positions: Vec<_> = (0..batch * length).map(|_| random.random_range(0..TABLE_ROWS as i32)).collect();
        let bad = [-1, TABLE_ROWS as i32, i32::MAX, i32::MIN];
        positions.iter_mut().skip(1).zip(bad).for_each(|(position, bad)| *position = bad);
        let x = Buffer::<E>::random(self.shape, BY_POSITION, 1.0, random);
        let mut y = if self.is_in_place { x.clone() } else { Buffer::output(self.shape, BY_HEAD) };

        let call = Rotary::new(self.pairing, matrix(&cos, TABLE_ROWS, pairs), matrix(&sin, TABLE_ROWS, pairs));
        let call =
            if self.has_positions { call.positions(matrix(&positions, batch, length)) } else { call.start(START) };
        let result = if self.is_in_place {
            call.run_in_place(target, y.view_mut())
        } else {
            call.run(target, y.view_mut(), x.view())
        };
        result.unwrap_or_else(|error| panic!("{error}\n{self:?}"));
        if !T::COMPUTES {
            return;
        }

        for at @ [batch, head, token, feature] in coordinates(self.shape) {
            let (pair, is_second, partner) = match self.pairing {
                Pairing::Halves => (feature % pairs, feature >= pairs, (feature + pairs) % (2 * pairs)),
                Pairing::Interleaved => (feature / 2, feature % 2 == 1, feature ^ 1),
            };
            let position = if self.has_positions { positions[batch * length + token] as usize } else { START + token };
            let expected = match position {
                _ if feature >= 2 * pairs => x.at(at),
                TABLE_ROWS.. => 0.0,
                _ => {
                    let angle = f64::from(angles[position * pairs + pair]) * if is_second { 1.0 } else { -1.0 };
                    x.at(at) * angle.cos() + x.at([batch, head, token, partner]) * angle.sin()
                }
            };
            let found = y.at(at);
            let bound = expected.abs() * E::ROUNDING + 1e-6;
            assert!(is_close(found, expected, bound), "{found} is not {expected} at {at:?} of {self:?}");
        }
        assert!(y.has_its_gaps(if self.is_in_place { f64::NAN } else { UNTOUCHED }));
    }
}

pub fn pairings(target: &impl Device) {
    let shapes = [
        ([2, 3, 11, 64], 32),
        ([1, 1, 65, 7], 1),
        ([1, 1, 33, 66], 33),
        ([3, 2, 1, 128], 64),
        ([1, 2, 2, 256], 65),
        ([1, 2, 0, 8], 4),
    ];
    for [_, number, pairing, is_in_place] in coordinates([1, shapes.len(), 2, 2]) {
        let (shape, pairs) = shapes[number];
        let case = Case {
            shape,
            pairs,
            pairing: [Pairing::Halves, Pairing::Interleaved][pairing],
            has_positions: (number + pairing + is_in_place) % 2 == 0,
            is_in_place: is_in_place == 1,
        };
        if number % 2 == 0 { case.check::<bf16, _>(target) } else { case.check::<f32, _>(target) }
    }
}
