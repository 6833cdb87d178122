//! Where each 4-bit weight of a row lies in that row's words.
//!
//! Four lanes share a row of a product's A, and each holds two neighbours in every eight columns. So each lane gets its own
//! four words of every 128 columns, which it loads at once. The neighbours lie 16 bits apart, so that one mask takes both.

use layout_types::DynLayout;

use crate::tile::ir::{NIBBLE_RUN, NIBBLES_PER_WORD};

/// The columns after which the order repeats. A row has a multiple of them.
pub const NIBBLE_COLUMNS: i64 = NIBBLE_RUN as i64;
/// The bits of a weight.
pub const NIBBLE_BITS: i64 = 4;
/// The weights in a word.
pub const WORD_NIBBLES: i64 = NIBBLES_PER_WORD as i64;

/// Both layouts have the modes (neighbour, lane, pair of the word, word of the lane, run).
pub struct NibbleOrder {
    /// Column -> word of the row.
    pub words: DynLayout,
    /// Column -> nibble of that word, from the lowest.
    pub nibbles: DynLayout,
}

impl NibbleOrder {
    pub fn new(columns: i64) -> Self {
        let shape = [2, 4, 4, 4, columns / NIBBLE_COLUMNS];
        let with = |strides: [i64; 5]| DynLayout::with_stride(shape, strides).expect("a row's offsets are small");
        Self { words: with([0, 4, 0, 1, NIBBLE_COLUMNS / WORD_NIBBLES]), nibbles: with([4, 0, 1, 0, 0]) }
    }

    /// Column -> its group, if the row has `count` equal groups.
    pub(crate) fn groups(&self, count: i64) -> DynLayout {
        DynLayout::with_stride([self.words.size() / count, count], [0, 1]).expect("a row's offsets are small")
    }
}
