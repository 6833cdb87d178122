//! Attention with several heads. A head is a mode of a layout, so splitting and joining heads copies nothing.

use anyhow::Result;
use layout_nn::prelude::*;

use crate::WIDTH;

const HEADS: usize = 12;
/// The part of a token's row that one head has.
const DEPTH: usize = WIDTH / HEADS;
/// A token's query, key and value lie side by side in a row of this length.
const ROW: usize = 3 * WIDTH;

/// Lets the tokens of each sentence attend to one another. `starts` has each sentence's first row, and then the number of rows.
pub(crate) fn attend(projected: &[f32], starts: &[i32], attended: &mut [f32]) -> Result<()> {
    let tokens = projected.len() / ROW;
    let all = View::new(projected, layout!((HEADS, {tokens}, DEPTH, 3):(DEPTH, ROW, 1, WIDTH)))?;
    let [queries, keys, values] = [0, 1, 2].map(|part| all.slice((Keep, Keep, Keep, part)));
    let joined = ViewMut::new(attended, layout!((HEADS, {tokens}, DEPTH):(DEPTH, WIDTH, 1)))?;
    let starts = View::new(starts, layout!({starts.len()}:1))?;
    let attention = Attention::new().query_starts(starts).key_starts(starts);
    Ok(attention.run(&Cpu::try_new()?, joined, queries, keys, values)?)
}
