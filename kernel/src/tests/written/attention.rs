//! Forms of attention, as users write them.

use std::f32::consts::LOG2_E;

use crate::prelude::*;

/// For each query, its highest score so far, the sum of its weights, and its weighted sum of values.
type Attended<const M: usize, const D: usize> = (Col<f32, M>, Col<f32, M>, Mat<f32, M, D>);

fn nothing_attended<const M: usize, const D: usize>() -> Attended<M, D> {
    (Col::splat(f32::MIN), Col::zeros(), Mat::zeros())
}

fn attend<E: Float, const M: usize, const N: usize, const D: usize>(
    (high, total, sums): Attended<M, D>,
    scores: Mat<f32, M, N>,
    values: Mat<E, N, D>,
    scale: Scalar<f32>,
) -> Attended<M, D> {
    let new = high.max(scores.row_max() * scale);
    let weights = (scores * scale - new).exp2();
    let shrink = (high - new).exp2();
    (new, total * shrink + weights.row_sum(), weights.cast().mma(values, sums * shrink))
}

pub fn causal_attention<E: Float, const M: usize, const N: usize, const D: usize>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    scale: Scalar<f32>,
) {
    let [i, _, head] = out.position();
    let (keys, scale) = (k.rows(), scale * LOG2_E);
    let q = q.whole_rows::<M, D>(head).load(i, 0);
    let (k, v) = (k.whole_rows::<N, D>(head), v.whole_rows::<N, D>(head));
    let last = Col::<_, M>::iota(i * M).min(keys - 1);
    let unmasked = keys.min(i * M) / N;
    let scores = |j: Index| q.dot(k.load(j, 0).t());
    let state = range(0, unmasked).fold(nothing_attended(), |state, j| attend(state, scores(j), v.load(j, 0), scale));
    let (_, total, sums) = range(unmasked, keys.min(i * M + M).div_ceil(N)).fold(state, |state, j| {
        attend(state, scores(j).keep(Row::<_, N>::iota(j * N).le(last), f32::NEG_INFINITY), v.load(j, 0), scale)
    });
    out.store((sums * total.recip()).cast());
}

/// Each matrix of `k` and `v` is a page of `N` keys, and each row of `pages` lists those of one sequence.
pub fn paged_attention<E: Float, const M: usize, const N: usize, const D: usize>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    pages: In<i32>,
    lengths: In<i32>,
    scale: Scalar<f32>,
) {
    let [i, _, sequence] = out.position();
    let q = q.whole_rows::<M, D>(sequence).load(i, 0);
    let length = lengths.get(0, sequence, 0);
    let (_, total, sums) = range(0, length.div_ceil(N)).fold(nothing_attended(), |state, j| {
        let page = pages.get(sequence, j, 0);
        let scores = q.dot(k.whole_rows::<N, D>(page).load(0, 0).t());
        let scores = scores.keep(Row::<_, N>::iota(j * N).lt(length), f32::NEG_INFINITY);
        attend(state, scores, v.whole_rows::<N, D>(page).load(0, 0), scale * LOG2_E)
    });
    out.store((sums * total.recip()).cast());
}

/// A query that has seen no key gives zeros.
fn finish<E: Float, const M: usize, const D: usize>(out: Out<E, M, D>, (_, total, sums): Attended<M, D>) {
    out.store((sums * total.max(1e-30).recip()).cast());
}

/// Each query sees the `WINDOW` keys that end at its own. Only the first and the last of three loops need a mask.
pub fn windowed_attention<E: Float, const M: usize, const N: usize, const D: usize, const WINDOW: i32>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    scale: Scalar<f32>,
) {
    let [i, _, head] = out.position();
    let q = q.whole_rows::<M, D>(head).load(i, 0);
    let end = k.rows().min(i * M + M).div_ceil(N);
    let (k, v) = (k.whole_rows::<N, D>(head), v.whole_rows::<N, D>(head));
    let step = |is_masked: bool| {
        move |state: Attended<M, D>, j: Index| {
            let mut scores = q.dot(k.load(j, 0).t());
            if is_masked {
                let age = Col::<_, M>::iota(i * M) - Row::<_, N>::iota(j * N);
                scores = scores.keep(age.ge(0) & age.lt(WINDOW), f32::NEG_INFINITY);
            }
            attend(state, scores, v.load(j, 0), scale * LOG2_E)
        }
    };
    let start = (i * M + 1 - WINDOW).max(0) / N;
    let unmasked_end = i * M / N;
    let unmasked_start = (i * M + M - WINDOW).max(0).div_ceil(N).min(unmasked_end);
    let state = range(start, unmasked_start).fold(nothing_attended(), step(true));
    let state = range(unmasked_start, unmasked_end).fold(state, step(false));
    finish(out, range(unmasked_end, end).fold(state, step(true)));
}

/// Row `i` of `segments` has pairs of a first key, which starts a tile, and an end. Tile `i` of the queries sees those keys.
pub fn segmented_attention<E: Float, const M: usize, const N: usize, const D: usize>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    scale: Scalar<f32>,
    segments: In<i32>,
) {
    let [i, _, head] = out.position();
    let (q, scale) = (q.whole_rows::<M, D>(head).load(i, 0), scale * LOG2_E);
    let (k, v) = (k.whole_rows::<N, D>(head), v.whole_rows::<N, D>(head));
    let scores = |j: Index| q.dot(k.load(j, 0).t());
    let state = range(0, segments.columns() / 2).fold(nothing_attended(), |state, segment| {
        let [first, end] = [0, 1].map(|which| segments.get(i, segment * 2 + which, 0));
        let state = range(first / N, end / N).fold(state, |state, j| attend(state, scores(j), v.load(j, 0), scale));
        range(end / N, end.div_ceil(N)).fold(state, |state, j| {
            attend(state, scores(j).keep(Row::<_, N>::iota(j * N).lt(end), f32::NEG_INFINITY), v.load(j, 0), scale)
        })
    });
    finish(out, state);
}

/// Tile `i` of the queries sees tile `j` of the keys unless `blocks` has 0 there. Its sums are rescaled only in the steps
/// in which some query's highest score grows.
pub fn sparse_attention<E: Float, const M: usize, const N: usize, const D: usize>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    scale: Scalar<f32>,
    blocks: In<i32>,
) {
    let [i, _, head] = out.position();
    let (q, scale) = (q.whole_rows::<M, D>(head).load(i, 0), scale * LOG2_E);
    let (k, v) = (k.whole_rows::<N, D>(head), v.whole_rows::<N, D>(head));
    let step = |(high, total, sums): Attended<M, D>, j: Index| {
        // These scores are exact, so every target takes the same branch.
        let scores = q.dot(k.load(j, 0).t());
        let new = high.max(scores.row_max());
        let weights = ((scores - new) * scale).exp2();
        let rescaled = || {
            let shrink = ((high - new) * scale).exp2();
            (total * shrink, sums * shrink)
        };
        let (total, sums) = new.gt(high).any().if_else(rescaled, || (total, sums));
        (new, total + weights.row_sum(), weights.cast().mma(v.load(j, 0), sums))
    };
    let state = range(0, blocks.columns())
        .fold(nothing_attended(), |state, j| blocks.get(i, j, 0).ne(0).if_else(|| step(state, j), || state));
    finish(out, state);
}

/// Tile `i` of the queries sees `counts[i]` tiles of keys, from tile `i` on. `links` has the tile that follows each.
pub fn linked_attention<E: Float, const M: usize, const N: usize, const D: usize>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    scale: Scalar<f32>,
    counts: In<i32>,
    links: In<i32>,
) {
    let [i, _, head] = out.position();
    let q = q.whole_rows::<M, D>(head).load(i, 0);
    let (k, v) = (k.whole_rows::<N, D>(head), v.whole_rows::<N, D>(head));
    let (state, _) = range(0, counts.get(0, i, 0)).fold((nothing_attended(), i), |(state, j), _| {
        (attend(state, q.dot(k.load(j, 0).t()), v.load(j, 0), scale * LOG2_E), links.get(0, j, 0))
    });
    finish(out, state);
}

/// The loops of `layout-nn`: one that surely runs takes the edges, and hands on to one that takes the inner tiles.
///
/// Row `i` of `spans` has the first key, the end and the number of edges for tile `i` of the queries. Nothing masks the
/// scores, so the window on the values shows in the result.
pub fn clipped_attention<E: Float, const M: usize, const N: usize, const D: usize>(
    out: Out<E, M, D>,
    q: In<E>,
    k: In<E>,
    v: In<E>,
    scale: Scalar<f32>,
    spans: In<i32>,
) {
    let [i, _, head] = out.position();
    let (q, scale) = (q.whole_rows::<M, D>(head).load(i, 0), scale * LOG2_E);
    let (k, v) = (k.whole_rows::<N, D>(head), v.whole_rows::<N, D>(head));
    let [start, end, edges] = [0, 1, 2].map(|column| spans.get(i, column, 0));
    let scores = |j: Index| q.dot(k.load(j, 0).t());
    let inner_tiles = end / N - edges;
    let state = range(0, edges.max(1)).fold(nothing_attended(), |state, edge| {
        let j = end / N - edge;
        attend(state, scores(j), v.window(start, end).load_at(j * N - start, 0), scale)
    });
    finish(out, range(0, inner_tiles).fold(state, |state, j| attend(state, scores(j), v.load(j, 0), scale)));
}
