//! A tile in shared memory, as the boxes that TMA moves.

use layout_types::DynLayout;

use super::{Positions, extent};
use crate::{Dtype, Error};

/// The most elements that a box may have along any mode.
pub const MAX_BOX_EXTENT: i64 = 256;
/// A swizzle's pattern repeats every eight lines, and a box must start where the pattern does.
pub const PATTERN_LINES: i64 = 8;
/// TMA writes shared memory from a multiple of this many bytes. The swizzle follows the address, so a block's part of a box
/// need not start where the pattern does.
const PART_ALIGNMENT: i64 = 128;

/// The boxes that make up a tile. Each is some lines of the tile's swizzle, which lie one after another.
#[derive(Debug)]
pub struct Boxes {
    /// The tile's mode whose elements are consecutive. Lines run along it.
    pub inner_mode: usize,
    /// The elements in a line.
    pub line_length: i64,
    /// The lines of a box that one block moves.
    pub lines: i64,
    /// The bytes in a line, which is how a tensor map names its swizzle.
    pub swizzle_bytes: i64,
    pub starts: Vec<BoxStart>,
}

/// The first element of a box.
#[derive(Clone, Copy, Debug)]
pub struct BoxStart {
    /// Its offset in shared memory, from the start of the tile.
    pub offset: i64,
    /// Its coordinate in the tile.
    pub coordinate: [i64; 2],
}

impl Boxes {
    /// The largest boxes for a swizzled `tile` of two modes. Runs of `consecutive_lines` lines follow one another in the
    /// tensor too, and no box crosses the end of a run. Each of `sharers` blocks moves an equal part of each box.
    pub fn new(tile: &DynLayout, element: Dtype, consecutive_lines: i64, sharers: i64) -> Result<Self, Error> {
        let unfit = |reason: &str| Error::Unsupported(format!("TMA cannot move the tile {tile}: {reason}"));
        let (swizzle, _) = tile.swizzle().ok_or_else(|| unfit("it has no swizzle"))?;
        let line_length = 1 << (swizzle.bits() + swizzle.base());

        // TMA fills shared memory in order, so the tile's inverse says where each box starts and which way lines run.
        let inverse = Positions::in_tile([extent(tile, 0), extent(tile, 1)], &tile.unswizzled().right_inverse()?)?;
        let coordinate_at = |offset: i64| Ok::<_, Error>([inverse.row.at(offset)?, inverse.column.at(offset)?]);
        let inner_mode = if coordinate_at(1)? == [1, 0] { 0 } else { 1 };

        let swizzle_bytes = line_length * element.bytes();
        let all_lines = extent(tile, 1 - inner_mode);
        let divides_evenly = |lines: &i64| {
            let has_equal_parts = lines % sharers == 0 && lines / sharers * swizzle_bytes % PART_ALIGNMENT == 0;
            all_lines % lines == 0 && consecutive_lines % lines == 0 && lines % PATTERN_LINES == 0 && has_equal_parts
        };
        let box_lines = (1..=consecutive_lines.min(MAX_BOX_EXTENT * sharers))
            .rfind(divides_evenly)
            .ok_or_else(|| unfit("no box of a multiple of 8 lines gives each block an aligned part"))?;
        let starts = (0..tile.size())
            .step_by((line_length * box_lines) as usize)
            .map(|offset| Ok(BoxStart { offset, coordinate: coordinate_at(offset)? }))
            .collect::<Result<_, Error>>()?;
        Ok(Self { inner_mode, line_length, lines: box_lines / sharers, swizzle_bytes, starts })
    }

    /// Takes an item for each mode of the tile, and gives them in TMA's order: that along the lines, and then that across.
    pub fn inner_first<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.inner_mode == 0 { [first, second] } else { [second, first] }
    }
}
