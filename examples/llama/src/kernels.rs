//! The kernels that a model needs besides its linear layers and those of `layout-nn`.

use std::f32::consts::TAU;

use anyhow::Result;
use layout_nn::prelude::*;

const ROWS: usize = 32;
const COLUMNS: usize = 64;
type Tile<E> = Out<E, ROWS, COLUMNS>;

pub(crate) struct Kernels<E: Float> {
    pub(crate) embed: Kernel<(Tile<f32>, In<bf16>, In<i32>)>,
    pub(crate) copy: Kernel<(Tile<E>, In<E>)>,
    pub(crate) argmax: Kernel<(Out<i32, 1, 1>, In<f32>)>,
}

impl<E: Float> Kernels<E> {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { embed: Kernel::new(embed)?, copy: Kernel::new(copy::<E>)?, argmax: Kernel::new(argmax)? })
    }
}

/// Gives each token its row of the table.
fn embed(states: Tile<f32>, table: In<bf16>, tokens: In<i32>) {
    let [i, j, _] = states.position();
    let tokens = tokens.get(0, Col::<i32, ROWS>::iota(i * ROWS), 0);
    states.store(table.tiles::<ROWS, COLUMNS>(0).gather(tokens, j).cast());
}

fn copy<E: Float>(y: Tile<E>, x: In<E>) {
    y.store(x.tile_under(y));
}

/// The first column that holds a row's greatest value.
fn argmax(column: Out<i32, 1, 1>, x: In<f32>) {
    const N: usize = 4096;
    let [i, ..] = column.position();
    let tiles = x.tiles::<1, N>(0).padded(f32::NEG_INFINITY);
    let none = (Scalar::splat(f32::NEG_INFINITY), Index::zeros());
    let (_, best) = range(0, x.columns().div_ceil(N)).fold(none, |(greatest, best), j| {
        let tile = tiles.load(i, j);
        let candidate = tile.greatest();
        let first = tile.eq(candidate).select(Row::<i32, N>::iota(j * N), i32::MAX).least();
        (greatest.max(candidate), candidate.gt(greatest).select(first, best))
    });
    column.store(best);
}

/// The tables of rotary embeddings. At position `p`, pair `i` of `n` turns by the angle `p / base^(i / n)`.
pub(crate) fn rotary_tables(cos: Tile<f32>, sin: Tile<f32>, base: Scalar<f32>, pairs: Index) {
    /// The first term of a Taylor series that is left out is then under 1e-8, for angles up to pi.
    const TERMS: u8 = 10;
    let [i, j, _] = cos.position();
    let position = Col::<i32, ROWS>::iota(i * ROWS).cast::<f32>();
    let exponent = Row::<i32, COLUMNS>::iota(j * COLUMNS).cast::<f32>() / pairs.cast::<f32>();
    let turns = position / ((exponent * base.log2()).exp2() * TAU);
    let angle = (turns - turns.round_ties_even()) * TAU;

    // The language has no trigonometry. These are the Taylor series of cos(x) and sin(x) / x, in Horner's form.
    let square = angle * angle;
    let [even, odd] = [0, 1].map(|parity| {
        let powers = (1..TERMS).rev().map(|term| f32::from(2 * term + parity));
        powers.fold(Mat::<f32, ROWS, COLUMNS>::splat(1.0), |sum, power| 1.0 - sum * square / (power * (power - 1.0)))
    });
    cos.store(even);
    sin.store(odd * angle);
}
