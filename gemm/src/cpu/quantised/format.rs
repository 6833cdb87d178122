//! The layouts of quantised weights and of rounded rows of A. Every offset into either comes from here.
//!
//! K is cut into blocks, within which products are summed as integers, and N into micro-panels. The weights' format is the
//! same for every instruction set, and a product reads it from its first byte to its last.

use layout_types::prelude::*;
use layout_types::results::MakeLayout;
use layout_types::typenum::{U32, U64};

use super::scheme::Bits;
use crate::cpu::operands::panels::{PanelLayout, count, panel_layout};

pub(super) type PanelWidth = U64;
/// The columns of a micro-panel.
pub(super) const PANEL_WIDTH: usize = count::<PanelWidth>();
/// The elements of K in a block.
pub(super) const BLOCK_DEPTH: usize = count::<U32>();
pub(super) const WORD_BITS: usize = i32::BITS as usize;

/// The weights of one block of a micro-panel.
pub(super) trait Block: 'static {
    const BITS: Bits;
    /// From ((byte, half of the byte, word), column) to the weight's first bit. The first mode is K.
    type Layout: Layout + Default;

    const WEIGHTS_PER_WORD: usize = WORD_BITS / Self::BITS as usize;
    /// The words of one column.
    const WORDS: usize = BLOCK_DEPTH / Self::WEIGHTS_PER_WORD;

    #[inline(always)]
    fn place(k: usize, column: usize) -> Place {
        let bit = Self::Layout::default().at((k, column)) as usize;
        Place { word: bit / WORD_BITS, shift: (bit % WORD_BITS) as u32 }
    }
}

/// Where a weight lies in its block.
pub(super) struct Place {
    pub(super) word: usize,
    pub(super) shift: u32,
}

pub(super) struct Bytes;

impl Block for Bytes {
    const BITS: Bits = Bits::Eight;
    type Layout = Layout!(((4, 1, 8), 64):((8, 0, 2048), 32));
}

pub(super) struct Nibbles;

impl Block for Nibbles {
    const BITS: Bits = Bits::Four;
    type Layout = Layout!(((4, 2, 4), 64):((8, 4, 2048), 32));
}

/// (word of a block, block, micro-panel), compact and in words.
pub(super) type WeightsLayout = MakeLayout<(usize, usize, usize)>;

pub(super) fn words_per_block(bits: Bits) -> usize {
    BLOCK_DEPTH * PANEL_WIDTH * bits as usize / WORD_BITS
}

pub(super) fn weights_layout(bits: Bits, k: usize, n: usize) -> WeightsLayout {
    make_layout((words_per_block(bits), k.div_ceil(BLOCK_DEPTH), n.div_ceil(PANEL_WIDTH)))
}

/// (column, group, micro-panel), compact and in scales.
pub(super) type ScalesLayout = PanelLayout<PanelWidth>;

pub(super) fn scales_layout(groups: usize, n: usize) -> ScalesLayout {
    panel_layout(PanelWidth::default(), n, groups)
}

/// The element of a block that a row of A has in a slot of a step, for an instruction whose words have `word_len` slots.
///
/// One shift and one mask of a word of weights leave those that are in the same slots.
#[inline(always)]
pub(super) fn element_of_a(word_len: usize, slot: usize, step: usize) -> usize {
    let element = match word_len {
        4 => layout!((4, 8):(1, 4)).at((slot, step)),
        _ => layout!((2, (2, 8)):(2, (1, 4))).at((slot, step)),
    };
    element as usize
}

/// One block of one row of A, as words: one for each step, and then two more.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) steps: usize,
}

impl Record {
    #[inline(always)]
    pub(super) const fn of(word_len: usize) -> Self {
        Self { steps: BLOCK_DEPTH / word_len }
    }

    /// The word that takes the weights' offset out of a dot product again: minus the offset times the sum of the integers.
    #[inline(always)]
    pub(super) const fn correction(self) -> usize {
        self.steps
    }

    /// The word that has the bits of the `f32` scale.
    #[inline(always)]
    pub(super) const fn scale(self) -> usize {
        self.steps + 1
    }

    #[inline(always)]
    pub(super) const fn words(self) -> usize {
        self.steps + 2
    }

    /// The records of some rows of A.
    #[inline(always)]
    pub(super) fn layout(self, rows: usize, blocks: usize) -> RecordsLayout {
        make_layout((self.words(), rows, blocks))
    }
}

/// (word of a record, row, block), compact and in words.
pub(super) type RecordsLayout = MakeLayout<(usize, usize, usize)>;

/// (column of a micro-panel, row), compact.
pub(super) type SumsLayout = MakeLayout<(PanelWidth, usize)>;

#[inline(always)]
pub(super) fn sums_layout(rows: usize) -> SumsLayout {
    make_layout((PanelWidth::default(), rows))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<B: Block>() {
        let mut bits = Vec::from_iter(B::Layout::default().offsets());
        bits.sort_unstable();
        let all = 0..(words_per_block(B::BITS) * WORD_BITS) as i64;
        assert!(bits.into_iter().eq(all.step_by(B::BITS as usize)), "the weights fill the block");
        for word_len in [2, 4] {
            for (step, slot) in (0..Record::of(word_len).steps).flat_map(|step| (0..word_len).map(move |s| (step, s))) {
                let [first, this] = [0, slot].map(|slot| B::place(element_of_a(word_len, slot, step), 5));
                let distance = (slot * WORD_BITS / word_len) as u32;
                assert_eq!((this.word, this.shift), (first.word, first.shift + distance));
            }
        }
    }

    #[test]
    fn a_shift_of_one_word_lines_the_weights_up_with_a_step_of_a() {
        check::<Bytes>();
        check::<Nibbles>();
    }
}
