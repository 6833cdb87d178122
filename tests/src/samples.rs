//! Layouts to test with: all small ones, and seeded nested ones.

use layout_types::{DynLayout, Value};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

/// Every flat layout of at most `rank` modes with the given extents and strides.
pub fn all(rank: usize, extents: &[i64], strides: &[i64]) -> Vec<DynLayout> {
    let leaves: Vec<_> =
        extents.iter().flat_map(|&extent| strides.iter().map(move |&stride| (extent, stride))).collect();
    let longer = |layouts: &Vec<Vec<(i64, i64)>>| {
        Some(layouts.iter().flat_map(|modes| leaves.iter().map(move |leaf| [&modes[..], &[*leaf]].concat())).collect())
    };
    let build = |modes: Vec<(i64, i64)>| {
        DynLayout::with_stride(
            Value::from_iter(modes.iter().map(|mode| mode.0)),
            Value::from_iter(modes.iter().map(|mode| mode.1)),
        )
        .unwrap()
    };
    std::iter::successors(Some(vec![Vec::new()]), longer).skip(1).take(rank).flatten().map(build).collect()
}

/// A seeded source of layouts.
pub struct Sampler(pub SmallRng);

impl Sampler {
    /// The same layouts for the same seed.
    pub fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    /// One of `choices`.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    /// A nested layout of at most `most` leaves: mostly compact in some order, with gaps, padding, repeats and reversals.
    pub fn nested(&mut self, most: usize) -> DynLayout {
        let mut leaves: Vec<_> =
            (0..self.0.random_range(1..=most)).map(|_| (self.pick(&[1, 2, 2, 2, 3, 3, 4, 4, 6]), 0)).collect();
        let (mut order, mut span) = ((0..leaves.len()).collect::<Vec<_>>(), 1);
        order.shuffle(&mut self.0);
        for leaf in order {
            let stride: i64 = match self.0.random_range(0..20) {
                0 => 0,
                1 => -span,
                2 => span + 1,
                3 => self.0.random_range(1..=8),
                4..8 => span * self.pick(&[2, 3]),
                _ => span,
            };
            leaves[leaf].1 = stride;
            span = span.max(stride.abs() * leaves[leaf].0);
        }
        self.nest(&leaves)
    }

    fn nest(&mut self, leaves: &[(i64, i64)]) -> DynLayout {
        if let ([(extent, stride)], true) = (leaves, self.0.random_bool(0.85)) {
            return DynLayout::with_stride(*extent, *stride).unwrap();
        }
        let per_mode = self.0.random_range(1..=leaves.len().div_ceil(2));
        DynLayout::make_layout(leaves.chunks(per_mode).map(|mode| self.nest(mode)).collect::<Value>()).unwrap()
    }
}
