//! The core of attention: one tile of queries goes through its keys, with an online softmax.
//!
//! This file uses nothing else of the crate, so another program can include it.

use layout_kernel::prelude::*;

/// The keys from `start` to just below `end`.
#[derive(Clone, Copy)]
pub struct Span<T> {
    pub start: T,
    pub end: T,
}

/// The keys that a tile's queries see.
#[derive(Clone, Copy)]
pub struct Visible<const M: usize> {
    /// The first key of each query. Without it, all begin at `to_some.start`, which is then the first key of a tile.
    pub start: Option<Col<i32, M>>,
    /// The key after the last of each query.
    pub end: Col<i32, M>,
    pub to_some: Span<Index>,
    pub to_all: Span<Index>,
}

/// What each step reads. `first` is the first key of its tile.
pub trait Keys<E, const M: usize, const N: usize, const D: usize> {
    fn keys(&self, first: Index) -> Mat<E, N, D>;

    /// At an edge, some queries may not see some keys. Their values are multiplied by zero, so they must be finite.
    fn values(&self, first: Index, is_edge: bool) -> Mat<E, N, D>;

    /// The scores for these products of queries and keys.
    fn scores(&self, products: Mat<f32, M, N>, first: Index) -> Mat<f32, M, N>;
}

/// Gives the values, averaged with the weights `exp2(score * scale)`, and the `log2` of each row's total weight. `scale` is
/// positive.
pub fn attend<E: Float, const M: usize, const N: usize, const D: usize>(
    queries: Mat<E, M, D>,
    source: &impl Keys<E, M, N, D>,
    visible: Visible<M>,
    scale: Scalar<f32>,
) -> (Mat<f32, M, D>, Col<f32, M>) {
    let step = |(high, total, sums): (Col<f32, M>, Col<f32, M>, Mat<f32, M, D>), tile: Index, is_edge: bool| {
        let first = tile * N;
        let mut scores = source.scores(queries.dot(source.keys(first).t()), first);
        if is_edge {
            let key = Row::<i32, N>::iota(first);
            let is_before_end = key.lt(visible.end);
            let is_seen = visible.start.map_or(is_before_end, |start| is_before_end & key.ge(start));
            scores = scores.keep(is_seen, f32::NEG_INFINITY);
        }
        let new_high = high.max(scores.row_max() * scale);
        let weights = (scores * scale - new_high).exp2();
        let shrink = (high - new_high).exp2();
        let total = total * shrink + weights.row_sum();
        (new_high, total, weights.cast::<E>().mma(source.values(first, is_edge), sums * shrink))
    };

    // The tiles from `first` to `end` are edges, but for the inner ones, which every query sees whole. The last tile always
    // counts as an edge, so the first loop is known to run.
    let first = visible.to_some.start / N;
    let end = visible.to_some.end.div_ceil(N).max(first + 1);
    let inner_end = (visible.to_all.end / N).clamp(first, end - 1);
    let inner_start = visible.start.map_or(first, |_| visible.to_all.start.div_ceil(N).clamp(first, inner_end));
    let late_edges = end - inner_end;
    let edges = late_edges + (inner_start - first);
    let edge = |number: Index| number.lt(late_edges).select(inner_end + number, first + (number - late_edges));

    // The maximum starts finite, so a row that has seen no key subtracts no infinity from another.
    let state = (Col::splat(f32::MIN), Col::zeros(), Mat::zeros());
    let state = range(0, edges.max(1)).fold(state, |state, number| step(state, edge(number), true));
    let (high, total, sums) = range(inner_start, inner_end).fold(state, |state, tile| step(state, tile, false));
    (sums * total.recip().keep(total.ne(0.0), 0.0), high + total.log2())
}
