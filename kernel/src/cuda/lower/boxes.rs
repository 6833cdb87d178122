//! A tile in shared memory, as the boxes that TMA moves. [`SharedLayout`] derives them, for `layout explain` too.

use layout_types::DynLayout;
use layout_types::hopper::SharedLayout;
pub use layout_types::hopper::{BoxStart, MAX_BOX_EXTENT, PATTERN_LINES};

use super::bits;
use crate::{Dtype, Error};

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

impl Boxes {
    /// The largest boxes for a swizzled `tile` of two modes. Runs of `consecutive_lines` lines follow one another in the
    /// tensor too, and no box crosses the end of a run. Each of `sharers` blocks moves an equal part of each box.
    pub fn new(tile: &DynLayout, element: Dtype, consecutive_lines: i64, sharers: i64) -> Result<Self, Error> {
        let unfit =
            |reason: &dyn std::fmt::Display| Error::Unsupported(format!("TMA cannot move the tile {tile}: {reason}"));
        let shared = SharedLayout::new(tile, bits(element)).map_err(|reason| unfit(&reason))?;
        let swizzle_bytes = shared.swizzle_bytes().ok_or_else(|| unfit(&"it has no swizzle"))?;
        let boxes = shared.tma_boxes_in_runs(consecutive_lines, sharers as usize).map_err(|reason| unfit(&reason))?;
        let (inner_mode, line_length, lines) = (boxes.inner_mode, boxes.line_length, boxes.lines);
        Ok(Self { inner_mode, line_length, lines, swizzle_bytes, starts: boxes.starts })
    }

    /// Takes an item for each mode of the tile, and gives them in TMA's order: that along the lines, and then that across.
    pub fn inner_first<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.inner_mode == 0 { [first, second] } else { [second, first] }
    }
}
