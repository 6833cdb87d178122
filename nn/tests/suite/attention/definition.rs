//! Attention in `f64`, one query at a time, and the comparison with it.

use std::ops::Range;

use layout_nn::Alignment;

use super::case::{Case, Inputs, Keys, Mask, Outputs};
use crate::Device;
use crate::buffer::{Real, UNTOUCHED, coordinates, is_close};

/// The relative error of a few operations in `f32`.
const ARITHMETIC: f64 = 1e-6;

fn packed(starts: &[i32], sequence: usize, limit: usize) -> Range<usize> {
    let [start, end] = [sequence, sequence + 1].map(|entry| (starts[entry].max(0) as usize).min(limit));
    start..end.max(start)
}

/// A query's scores, and a bound on the magnitudes that went into those that count.
struct Row {
    scores: Vec<f64>,
    magnitude: f64,
}

impl Case {
    /// The batch and the position in `k` of each of a sequence's keys, unless its page is not there.
    pub fn places_of_keys<E>(&self, inputs: &Inputs<E>, sequence: usize) -> Vec<Option<(usize, usize)>> {
        let own = 0..(inputs.key_lengths[sequence].max(0) as usize).min(inputs.capacity);
        match self.keys {
            Keys::Dense => (0..inputs.capacity).map(|key| Some((sequence, key))).collect(),
            Keys::Cached => own.map(|key| Some((sequence, key))).collect(),
            Keys::Packed => packed(&inputs.key_starts, sequence, inputs.capacity).map(|key| Some((0, key))).collect(),
            Keys::Paged(size) => {
                let pages = &inputs.page_table[sequence * inputs.capacity / size..];
                let page =
                    |key: usize| usize::try_from(pages[key / size]).ok().filter(|&page| page < inputs.k.shape[0]);
                own.map(|key| page(key).map(|page| (page, key % size))).collect()
            }
        }
    }

    /// For the query at `at` in `q`, which is at `position` among the keys.
    fn row<E: Real>(
        &self,
        inputs: &Inputs<E>,
        keys: &[Vec<f64>],
        at: [usize; 3],
        sequence: usize,
        position: i64,
    ) -> Row {
        let [batch, head, query] = at;
        let q = inputs.q.row(at);
        let scale = self.scale.map_or(1.0 / (self.head_size as f64).sqrt(), f64::from);
        let first_column =
            if self.keys == Keys::Packed { packed(&inputs.key_starts, sequence, inputs.capacity).start } else { 0 };
        let mut magnitude = 0.0_f64;
        let mut score = |(key, k): (usize, &Vec<f64>)| {
            let ahead = key as i64 - position;
            let in_mask = [batch, head, query, first_column + key];
            if (self.causal && ahead > 0)
                || self
                    .window
                    .is_some_and(|(before, after)| !(-(before as i128)..=after as i128).contains(&ahead.into()))
                || (self.mask == Mask::Boolean && inputs.boolean_mask.element(in_mask) == 0)
            {
                return f64::NEG_INFINITY;
            }
            let (mut score, mut terms) = (0.0, 0.0);
            for feature in 0..q.len() {
                score += q[feature] * k[feature] * scale;
                terms += (q[feature] * k[feature] * scale).abs();
            }
            if self.has_function {
                score =
                    (score / 2.0).tanh() * 2.0 - ahead.abs().min(40) as f64 * (head + 1 + sequence * 3) as f64 / 64.0;
            }
            if self.mask == Mask::Additive {
                score += inputs.additive_mask.at(in_mask);
            }
            if score.is_finite() {
                magnitude = magnitude.max(terms + score.abs());
            }
            score
        };
        Row { scores: keys.iter().enumerate().map(&mut score).collect(), magnitude }
    }

    pub fn compare<E: Real>(&self, inputs: &Inputs<E>, outputs: &Outputs<E>) {
        // Each result is compared and then put back, so in the end nothing else may have been written.
        let mut rest = Outputs { out: outputs.out.clone(), log_sum_exp: outputs.log_sum_exp.clone() };
        let [_, heads, positions, _] = inputs.q.shape;
        for [_, _, sequence, head] in coordinates([1, 1, self.sequences.len(), heads]) {
            let (batch, queries) = match self.packs_queries {
                true => (0, packed(&inputs.query_starts, sequence, positions)),
                false => (sequence, 0..positions),
            };
            let places = self.places_of_keys(inputs, sequence);
            let [keys, values] = [&inputs.k, &inputs.v].map(|x| {
                let row = |(page, position)| x.row([page, head / self.group, position]);
                places.iter().map(|place| place.map_or(vec![0.0; x.shape[3]], row)).collect::<Vec<_>>()
            });
            for query in queries.clone() {
                let position = match self.alignment {
                    Alignment::Start => (query - queries.start) as i64,
                    Alignment::End => keys.len() as i64 - (queries.end - query) as i64,
                };
                let Row { scores, magnitude } = self.row(inputs, &keys, [batch, head, query], sequence, position);
                let high = scores.iter().fold(f64::MIN, |high, &score| high.max(score));
                let weights: Vec<_> = scores.iter().map(|score| (score - high).exp()).collect();
                let total: f64 = weights.iter().sum();
                let score_error = ARITHMETIC * (1.0 + magnitude);
                let [mut sums, mut magnitudes] = [(); 2].map(|()| vec![0.0; self.value_size]);
                for (&weight, value) in weights.iter().zip(&values).filter(|(weight, _)| **weight != 0.0) {
                    for feature in 0..self.value_size {
                        sums[feature] += weight / total * value[feature];
                        magnitudes[feature] += weight / total * value[feature].abs();
                    }
                }
                for feature in 0..self.value_size {
                    let at = [batch, head, query, feature];
                    // The weights are rounded, and so is the result. Below 2^-14, `f16` has fewer digits.
                    let bound = (2.0 * E::ROUNDING + score_error) * magnitudes[feature] + E::ROUNDING / 1024.0;
                    let (found, expected) = (outputs.out.at(at), sums[feature]);
                    assert!(is_close(found, expected, bound), "{found} is not {expected} at {at:?} of {self:?}");
                    rest.out.set(at, E::of(UNTOUCHED));
                }
                if self.has_log_sum_exp {
                    let at = [batch, head, query, 0];
                    let (found, expected) = (outputs.log_sum_exp.at(at), high + total.ln());
                    let is_right = is_close(found, expected, 2.0 * score_error);
                    assert!(is_right, "the log-sum-exp {found} is not {expected} at {at:?} of {self:?}");
                    rest.log_sum_exp.set(at, UNTOUCHED as f32);
                }
            }
        }
        assert!(rest.out.data.iter().all(|value| value.get() == UNTOUCHED), "a stray result in {self:?}");
        assert!(rest.log_sum_exp.data.iter().all(|value| value.get() == UNTOUCHED), "a stray log-sum-exp in {self:?}");
    }

    /// For one head of one sequence, whose scores are so far apart that the greatest takes all the weight.
    pub fn assert_picks_values<E: Real>(&self, inputs: &Inputs<E>, outputs: &Outputs<E>) {
        let (queries, keys) = self.sequences[0];
        let rows: Vec<_> = (0..keys).map(|key| inputs.k.row([0, 0, key])).collect();
        for query in 0..queries {
            let scores = self.row(inputs, &rows, [0, 0, query], 0, (keys - queries + query) as i64).scores;
            let best = (0..keys).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
            let mut pairs = outputs.out.row([0, 0, query]).into_iter().zip(inputs.v.row([0, 0, best]));
            assert!(
                pairs.all(|(found, expected)| is_close(found, expected, 2.0 * E::ROUNDING + ARITHMETIC)),
                "query {query} of {self:?}"
            );
        }
    }

    /// Runs the case on inputs that `change` has changed, and compares the results.
    pub fn check_with<E: Real, T: Device>(&self, target: &T, change: impl Fn(&mut Inputs<E>)) {
        let mut inputs = self.inputs();
        change(&mut inputs);
        let outputs = self.run(target, &inputs);
        if T::COMPUTES {
            self.compare(&inputs, &outputs);
        }
    }

    pub fn check<E: Real>(&self, target: &impl Device) {
        self.check_with::<E, _>(target, |_| {});
    }
}
