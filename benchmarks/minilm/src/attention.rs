//! Attention with several heads. A head is a mode of a layout, so splitting and joining heads copies nothing.

use anyhow::Result;
use layout_nn::prelude::*;
use rayon::prelude::*;

use crate::WIDTH;

const HEADS: usize = 12;
/// The part of a token's row that one head has.
const DEPTH: usize = WIDTH / HEADS;
/// A token's query, key and value lie side by side in a row of this length.
const ROW: usize = 3 * WIDTH;

/// Lets the tokens of each sentence attend to one another.
///
/// Each sentence has a call of its own, in which the CPU computes only the part of a tile that the sentence fills. As one of
/// many packed sequences, a short sentence would cost a whole tile.
pub(crate) fn attend(mut projected: &[f32], lengths: &[usize], mut attended: &mut [f32]) -> Result<()> {
    let cut = |length: &usize| projected.split_off(..length * ROW).zip(attended.split_off_mut(..length * WIDTH));
    let sentences: Vec<_> = lengths.iter().map_while(cut).collect();
    sentences.into_par_iter().try_for_each(|(projected, attended)| attend_within(projected, attended))
}

fn attend_within(projected: &[f32], attended: &mut [f32]) -> Result<()> {
    let tokens = projected.len() / ROW;
    let all = View::new(projected, layout!((HEADS, {tokens}, DEPTH, 3):(DEPTH, ROW, 1, WIDTH)))?;
    let [queries, keys, values] = [0, 1, 2].map(|part| all.slice((Keep, Keep, Keep, part)));
    let joined = ViewMut::new(attended, layout!((HEADS, {tokens}, DEPTH):(DEPTH, WIDTH, 1)))?;
    Ok(Attention::new().run(&Cpu::try_new()?, joined, queries, keys, values)?)
}
