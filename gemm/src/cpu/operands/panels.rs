//! The packed format. It is stated once, as [`PanelLayout`], and every stride that reads or writes it comes from there.
//!
//! A block has a width, which is M for A and N for B, and a depth, which is K. As in BLIS, it is packed into
//! micro-panels that each hold a few indices of the width for the whole depth:
//!
//! | Operand | Width of a micro-panel |
//! |---|---|
//! | B, and [`Packed`](crate::cpu::Packed) weights | NR |
//! | A that is not consecutive along K | MR |
//! | A that is consecutive along K | 1, which makes a compact row-major matrix |

use layout_types::prelude::*;
use layout_types::results::{Get, MakeLayout, Size};
use layout_types::typenum::{U0, U1};

use super::matrix::{Strides, matrix};
use crate::product::Matrix;

/// (index in the micro-panel, step, micro-panel), compact and in words: each step is `Width` consecutive words.
pub(crate) type PanelLayout<Width> = MakeLayout<(Width, usize, usize)>;

/// The micro-panels that hold `len` indices of the width for `steps` steps. The last one may have room to spare.
#[inline(always)]
pub(crate) fn panel_layout<Width: Int>(width: Width, len: usize, steps: usize) -> PanelLayout<Width> {
    make_layout((width, steps, len.div_ceil(width.value() as usize)))
}

type StaticStride<Width, Mode> = Size<<Get<PanelLayout<Width>, Mode> as Layout>::Stride>;
/// From one index of a micro-panel to the next, as a type.
pub(crate) type IndexStride<Width> = StaticStride<Width, U0>;
/// From one step of a micro-panel to the next, as a type.
pub(crate) type StepStride<Width> = StaticStride<Width, U1>;

pub(crate) const fn index_stride<Width: Int>() -> i64 {
    IndexStride::<Width>::STATIC.unwrap()
}

pub(crate) const fn step_stride<Width: Int>() -> i64 {
    StepStride::<Width>::STATIC.unwrap()
}

/// The value of a static integer.
pub(crate) const fn count<N: Int>() -> usize {
    N::STATIC.unwrap() as usize
}

/// A [`PanelLayout`] as the two flat matrices through which tiles read it. Both are (index of the width, step).
#[derive(Clone, Copy)]
pub(crate) struct PackedBlock {
    /// The first micro-panel.
    pub(crate) panel: Matrix,
    /// The whole block, but only at indices that are the first of their micro-panel.
    pub(crate) panel_starts: Matrix,
}

impl PackedBlock {
    #[inline(always)]
    pub(crate) fn new<Width: Int>(layout: PanelLayout<Width>) -> Self {
        let [width, steps, panels] = layout.extents();
        let strides = Strides { row: layout.at((0, 0, 1)) / width as i64, column: layout.at((0, 1, 0)) };
        Self { panel: layout.select::<Layout!((0, 1))>().cast(), panel_starts: matrix(width * panels, steps, strides) }
    }

    /// The words that the block takes, with the spare room of its last micro-panel.
    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        self.panel_starts.size()
    }
}

#[cfg(test)]
mod tests {
    use layout_types::Dyn;

    use super::*;

    /// A tile that packs B only advances a pointer, and prepacking copies a part of a micro-panel as one slice.
    #[test]
    fn the_format_is_compact_and_in_order() {
        for (width, len, steps) in [(1, 5, 3), (16, 32, 1), (16, 7, 5), (12, 30, 4)] {
            let layout = panel_layout(Dyn(width as i64), len, steps);
            let words = len.next_multiple_of(width) * steps;
            assert!(layout.offsets().eq(0..words as i64), "{layout}");
            assert_eq!(PackedBlock::new::<Dyn>(layout).words(), words, "{layout}");
        }
    }

    #[test]
    fn tiles_read_each_word_where_it_is_packed() {
        for (width, len, steps) in [(1, 5, 3), (6, 13, 1), (6, 6, 7), (12, 30, 4)] {
            let layout = panel_layout(Dyn(width as i64), len, steps);
            let PackedBlock { panel, panel_starts } = PackedBlock::new::<Dyn>(layout);
            for (index, step) in (0..len).flat_map(|index| (0..steps).map(move |step| (index, step))) {
                let inner = index % width;
                let packed = layout.at((inner, step, index / width));
                assert_eq!(panel_starts.at((index - inner, 0)) + panel.at((inner, step)), packed, "as A is read");
                assert_eq!(panel_starts.at((index - inner, step)) + inner as i64, packed, "as B is read");
            }
        }
    }
}
