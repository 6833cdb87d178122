//! Attention's kernel: the parameters of a variant, and what it gives to the core and does with the result.

use std::f32::consts::{LN_2, LOG2_E};

use layout_kernel::Dtype;
use layout_kernel::erased::Parameters;
use layout_kernel::prelude::*;

use super::core::{Keys, Span, attend};
use super::scores::{AnyScoreFunction, ScorePlace, ScoreTile};
use super::sequences::{Places, Sequence};
use super::{KeyBounds, Scaling, Variant};
use crate::floats::FloatIn;

/// `call.rs` gives the arguments in the order in which this declares them.
pub(super) fn attention<E: Float, const M: usize, const N: usize, const D: usize>(
    parameters: &mut Parameters,
    variant: &Variant,
    function: Option<&dyn AnyScoreFunction>,
) {
    let out = match variant.is_split {
        true => Output::<E, M, D>::Partial(parameters.declare()),
        false => Output::Whole(parameters.declare()),
    };
    let log_sum_exp = variant.has_log_sum_exp.then(|| parameters.declare::<Out<f32, M, 1>>());
    let [q, k, v] = std::array::from_fn(|_| parameters.declare::<In<E>>());
    let scoring = Scoring::declare(parameters, variant, function);
    let [i, _, matrix] = match out {
        Output::Whole(out) => out.position(),
        Output::Partial(out) => out.position(),
    };
    let places = Places::declare(parameters, variant, i * M, matrix);

    let queries = q.whole_rows::<M, D>(places.matrix).load(i, 0);
    let (queries, scale) = match variant.scaling {
        Scaling::Queries => ((queries.cast::<f32>() * (scoring.scale * LOG2_E)).cast(), Scalar::splat(1.0)),
        Scaling::Products => (queries, Scalar::splat(1.0)),
        Scaling::Exponents => (queries, scoring.scale * LOG2_E),
    };
    places.for_each_sequence(&|sequence| {
        let visible = places.visible(sequence);
        let source = Source { k, v, scoring: &scoring, places: &places, sequence, seen: visible.to_some };
        let (average, log2_total) = attend::<E, M, N, D>(queries, &source, visible, scale);

        // A tile of packed queries also has rows of other sequences. Whatever was computed for those is dropped.
        let rows = Col::<i32, M>::iota(places.first_row);
        let own = variant.has_packed_queries.then(|| rows.ge(sequence.queries.start) & rows.lt(sequence.queries.end));
        match out {
            Output::Whole(out) => store_rows(out, average.cast(), own),
            Output::Partial(out) => out.store(average),
        }
        if let Some(out) = log_sum_exp {
            store_rows(out, Mat::splat(if variant.is_split { log2_total } else { log2_total * LN_2 }), own);
        }
    });
}

#[derive(Clone, Copy)]
enum Output<E, const M: usize, const D: usize> {
    Whole(Out<E, M, D>),
    /// The result for one split of the keys.
    Partial(Out<f32, M, D>),
}

fn store_rows<E: Float, const M: usize, const N: usize>(
    out: Out<E, M, N>,
    tile: Mat<E, M, N>,
    rows: Option<Col<bool, M>>,
) {
    out.store(rows.map_or(tile, |rows| tile.keep(rows, out.load())));
}

/// What turns products into scores.
struct Scoring<'a> {
    mask: Option<Mask>,
    scale: Scalar<f32>,
    function: Option<&'a dyn AnyScoreFunction>,
}

#[derive(Clone, Copy)]
enum Mask {
    Additive(FloatIn),
    Boolean(In<u8>),
}

impl<'a> Scoring<'a> {
    fn declare(parameters: &mut Parameters, variant: &Variant, function: Option<&'a dyn AnyScoreFunction>) -> Self {
        let mask = variant.mask.map(|dtype| match dtype {
            Dtype::U8 => Mask::Boolean(parameters.declare()),
            float => Mask::Additive(FloatIn::declare(parameters, float)),
        });
        Self { mask, scale: parameters.declare(), function }
    }

    /// The scores are exponents of 2, unless the core is still to scale them.
    fn scores<const M: usize, const N: usize>(
        &self,
        products: Mat<f32, M, N>,
        places: &Places,
        sequence: Sequence,
        first: Index,
    ) -> Mat<f32, M, N> {
        let scores = match self.function {
            Some(function) => {
                let at = ScorePlace {
                    sequence: sequence.number,
                    head: places.heads(),
                    query: places.positions(sequence),
                    key: Row::iota(first),
                };
                let mut tile = ScoreTile { scores: products * self.scale, at };
                function.apply_to(&mut tile);
                tile.scores * LOG2_E
            }
            None if places.variant.scaling == Scaling::Products => products * (self.scale * LOG2_E),
            None => products,
        };
        let column = sequence.keys.start + first;
        match self.mask {
            Some(Mask::Additive(mask)) => scores + mask.load_at([places.first_row, column, places.matrix]) * LOG2_E,
            Some(Mask::Boolean(mask)) => {
                let mask = mask.tiles::<M, N>(places.matrix).load_at(places.first_row, column);
                scores.keep(mask.cast::<i32>().ne(0), f32::NEG_INFINITY)
            }
            None => scores,
        }
    }
}

/// The keys and the values of one sequence.
struct Source<'a, E> {
    k: In<E>,
    v: In<E>,
    scoring: &'a Scoring<'a>,
    places: &'a Places,
    sequence: Sequence,
    /// The keys that some query of the tile sees.
    seen: Span<Index>,
}

impl<E: Float> Source<'_, E> {
    /// The tile from the key `first` on. If it is `guarded`, the rows that no query sees are zeros.
    #[track_caller]
    fn load<const N: usize, const D: usize>(&self, x: In<E>, first: Index, guarded: bool) -> Mat<E, N, D> {
        let Span { start, end } = self.seen;
        if self.places.variant.gathers_keys() {
            let keys = Col::<i32, N>::iota(first);
            let rows = self.places.locate_each(self.sequence, keys);
            let rows = if guarded { rows.keep(keys.ge(start) & keys.lt(end), -1) } else { rows };
            return x.whole_rows(self.places.key_head()).gather(rows, 0);
        }
        let (matrix, row) = self.places.locate(self.sequence, first);
        let tiles = x.whole_rows(matrix);
        if guarded {
            tiles.window(row + (start - first), row + (end - first)).load_at(first - start, 0)
        } else {
            tiles.load_at(row, 0)
        }
    }
}

impl<E: Float, const M: usize, const N: usize, const D: usize> Keys<E, M, N, D> for Source<'_, E> {
    fn keys(&self, first: Index) -> Mat<E, N, D> {
        // The core replaces the scores of keys that are not seen, whatever they are.
        self.load(self.k, first, false)
    }

    fn values(&self, first: Index, is_edge: bool) -> Mat<E, N, D> {
        // Past the end of `v` there are zeros, but past the end of a sequence there may be anything.
        self.load(self.v, first, is_edge && self.places.variant.key_bounds != KeyBounds::Shape)
    }

    fn scores(&self, products: Mat<f32, M, N>, first: Index) -> Mat<f32, M, N> {
        self.scoring.scores(products, self.places, self.sequence, first)
    }
}
