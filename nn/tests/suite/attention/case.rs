//! A call of attention as data: its tensors, and running it.

use std::sync::LazyLock;

use layout_nn::prelude::*;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::Device;
use crate::buffer::{BY_POSITION, Buffer, Order, Real, coordinates, matrix, vector};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keys {
    Dense,
    Cached,
    Packed,
    Paged(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mask {
    None,
    /// One for each head.
    Additive,
    /// The heads share one.
    Boolean,
}

#[derive(Clone, Debug)]
pub struct Case {
    /// The queries and the keys of each sequence. Those that a shape gives are the first sequence's.
    pub sequences: Vec<(usize, usize)>,
    pub packs_queries: bool,
    pub keys: Keys,
    pub key_heads: usize,
    pub group: usize,
    pub head_size: usize,
    pub value_size: usize,
    pub order: Order,
    pub causal: bool,
    pub window: Option<(usize, usize)>,
    pub alignment: Alignment,
    pub mask: Mask,
    pub has_function: bool,
    pub scale: Option<f32>,
    pub has_log_sum_exp: bool,
    /// Tiles of 16 x 16 x 16, with which short sequences cross every edge.
    pub has_small_tiles: bool,
}

/// Soft-capping, and then a bias that tells every part of a place from the others.
struct Biased;

impl ScoreFunction for Biased {
    fn apply<const M: usize, const N: usize>(&self, scores: Mat<f32, M, N>, at: ScorePlace<M, N>) -> Mat<f32, M, N> {
        let slope = (at.head + 1 + at.sequence * 3).cast::<f32>() / 64.0;
        (scores * 0.5).tanh() * 2.0 - (at.query - at.key).abs().min(40).cast::<f32>() * slope
    }
}

static BIASED: LazyLock<Scores> = LazyLock::new(|| Scores::new(Biased));

pub struct Inputs<E> {
    pub q: Buffer<E>,
    pub k: Buffer<E>,
    pub v: Buffer<E>,
    pub additive_mask: Buffer<E>,
    pub boolean_mask: Buffer<u8>,
    pub query_starts: Vec<i32>,
    pub key_starts: Vec<i32>,
    pub key_lengths: Vec<i32>,
    pub page_table: Vec<i32>,
    /// The keys that a sequence has room for.
    pub capacity: usize,
}

pub struct Outputs<E> {
    pub out: Buffer<E>,
    pub log_sum_exp: Buffer<f32>,
}

/// Packed tensors have this many positions before their first sequence, and after their last.
const MARGIN: usize = 1;

fn starts(lengths: impl Iterator<Item = usize>) -> Vec<i32> {
    lengths.fold(vec![MARGIN as i32], |mut starts, length| {
        starts.push(starts[starts.len() - 1] + length as i32);
        starts
    })
}

impl Case {
    pub fn new(sequences: &[(usize, usize)]) -> Self {
        Self {
            sequences: sequences.into(),
            packs_queries: false,
            keys: Keys::Dense,
            key_heads: 1,
            group: 1,
            head_size: 16,
            value_size: 16,
            order: BY_POSITION,
            causal: false,
            window: None,
            alignment: Alignment::End,
            mask: Mask::None,
            has_function: false,
            scale: None,
            has_log_sum_exp: true,
            has_small_tiles: false,
        }
    }

    /// Keys and values that belong to no sequence are NaN.
    pub fn inputs<E: Real>(&self) -> Inputs<E> {
        let random = &mut SmallRng::seed_from_u64(7);
        let (count, heads) = (self.sequences.len(), self.key_heads * self.group);
        let (first_queries, first_keys) = self.sequences.first().copied().unwrap_or_default();
        let query_starts = starts(self.sequences.iter().map(|sequence| sequence.0));
        let key_starts = starts(self.sequences.iter().map(|sequence| sequence.1));
        let longest = self.sequences.iter().map(|sequence| sequence.1).max().unwrap_or(0);
        let [batch, queries] =
            if self.packs_queries { [1, query_starts[count] as usize + MARGIN] } else { [count, first_queries] };
        let capacity = match self.keys {
            Keys::Dense => first_keys,
            Keys::Cached => longest + 3,
            Keys::Packed => key_starts[count] as usize + MARGIN,
            Keys::Paged(size) => (longest / size + 1) * size,
        };
        let [pages, positions] = match self.keys {
            Keys::Dense | Keys::Cached => [count, capacity],
            Keys::Packed => [1, capacity],
            Keys::Paged(size) => [count * capacity / size, size],
        };
        let mut page_table: Vec<_> = (0..pages as i32).collect();
        page_table.shuffle(random);

        let mask_shape = |kind, heads| if self.mask == kind { [batch, heads, queries, capacity] } else { [0; 4] };
        let unused = |size| Buffer::filled([pages, self.key_heads, positions, size], self.order, E::of(f64::NAN));
        let mut inputs = Inputs {
            q: Buffer::random([batch, heads, queries, self.head_size], self.order, 4.0, random),
            k: unused(self.head_size),
            v: unused(self.value_size),
            additive_mask: Buffer::random(mask_shape(Mask::Additive, heads), self.order, 2.0, random),
            boolean_mask: Buffer::filled(mask_shape(Mask::Boolean, 1), self.order, 0),
            query_starts,
            key_starts,
            key_lengths: self.sequences.iter().map(|sequence| sequence.1 as i32).collect(),
            page_table,
            capacity,
        };
        for sequence in 0..count {
            for (page, position) in self.places_of_keys(&inputs, sequence).into_iter().flatten() {
                for x in [&mut inputs.k, &mut inputs.v] {
                    for [_, head, _, feature] in coordinates([1, self.key_heads, 1, x.shape[3]]) {
                        x.set([page, head, position, feature], E::of(random.random_range(-1.0..1.0)));
                    }
                }
            }
        }
        // Each mask hides some keys from all rows, and all keys from some.
        let mut hides = |[_, _, query, _]: [usize; 4]| query % 7 == 2 || random.random_bool(0.3);
        for at in coordinates(inputs.additive_mask.shape).filter(|&at| hides(at)) {
            inputs.additive_mask.set(at, E::of(f64::NEG_INFINITY));
        }
        coordinates(inputs.boolean_mask.shape).filter(|&at| !hides(at)).for_each(|at| inputs.boolean_mask.set(at, 200));
        inputs
    }

    pub fn outputs<E: Real>(&self, inputs: &Inputs<E>) -> Outputs<E> {
        let [batch, heads, queries, _] = inputs.q.shape;
        Outputs {
            out: Buffer::output([batch, heads, queries, self.value_size], self.order),
            log_sum_exp: Buffer::output([batch, heads, queries, 1], self.order),
        }
    }

    pub fn run<E: Real, T: Device>(&self, target: &T, inputs: &Inputs<E>) -> Outputs<E> {
        let mut outputs = self.outputs(inputs);
        let count = self.sequences.len();
        let mut call = Attention::new().alignment(self.alignment);
        if self.causal {
            call = call.causal();
        }
        if let Some((before, after)) = self.window {
            call = call.window(before, after);
        }
        if let Some(scale) = self.scale {
            call = call.scale(scale);
        }
        if self.has_function {
            call = call.scores(&BIASED);
        } else if self.has_small_tiles {
            call = call.tiles::<16, 16, 16>();
        }
        if self.packs_queries {
            call = call.query_starts(vector(&inputs.query_starts));
        }
        if self.has_log_sum_exp {
            let Buffer { data, shape: [a, b, c, _], strides: [sa, sb, sc, _] } = &mut outputs.log_sum_exp;
            call = call.log_sum_exp(ViewMut::new(data, layout!(({*a}, {*b}, {*c}):({*sa}, {*sb}, {*sc}))).unwrap());
        }
        call = match self.mask {
            Mask::None => call,
            Mask::Additive => call.mask(inputs.additive_mask.view()),
            Mask::Boolean => call.boolean_mask(inputs.boolean_mask.view()),
        };
        call = match self.keys {
            Keys::Dense => call,
            Keys::Cached => call.key_lengths(vector(&inputs.key_lengths)),
            Keys::Packed => call.key_starts(vector(&inputs.key_starts)),
            Keys::Paged(size) => call.key_lengths(vector(&inputs.key_lengths)).page_table(matrix(
                &inputs.page_table,
                count,
                inputs.capacity / size,
            )),
        };
        let result = call.run(target, outputs.out.view_mut(), inputs.q.view(), inputs.k.view(), inputs.v.view());
        result.unwrap_or_else(|error| panic!("{error}\n{self:?}"));
        outputs
    }
}
