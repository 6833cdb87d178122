//! A tile in shared memory, as the boxes that TMA moves. The limits are those of `cuTensorMapEncodeTiled`.

use alloc::vec::Vec;

use super::shared::moving;
use super::{MAX_BOX_EXTENT, MAX_CLUSTER, PATTERN_LINES, SharedLayout, VECTOR_BYTES, unfit};
use crate::dynamic::count;
use crate::{DynLayout, Error};

/// TMA writes shared memory from a multiple of this many bytes. The swizzle follows the address, so that need not be where
/// its pattern starts.
const BOX_ALIGNMENT: i64 = 128;

/// The boxes that make up a tile. Each is some lines, which lie one after another. See [`SharedLayout::tma_boxes`] for an
/// example.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TmaBoxes {
    /// The tile's mode whose elements are consecutive. They must be so in global memory too.
    pub inner_mode: usize,
    /// The elements of a line, which is the tensor map's `boxDim[0]`.
    pub line_length: i64,
    /// The lines that one block moves of each box, which is `boxDim[1]`.
    pub lines: i64,
    /// The boxes of one stage, in the order of their offsets.
    pub starts: Vec<BoxStart>,
}

/// The first element of a box. See [`SharedLayout::tma_boxes`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BoxStart {
    /// Its offset from the start of the tile, before the swizzle.
    pub offset: i64,
    /// Its coordinate in the tile.
    pub coordinate: [i64; 2],
}

/// Consecutive indices along one axis of a coordinate.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) extent: i64,
    pub(super) axis: usize,
}

/// TMA fills shared memory in order. These are the runs that it goes through from the start of `plain`, fastest first,
/// until one skips a coordinate or memory has a gap. `coordinates` has a stride such as `1@2` for each axis.
pub(super) fn leading_runs(plain: &DynLayout, coordinates: &DynLayout) -> Result<Vec<Run>, Error> {
    let in_order = coordinates.composition(plain.right_inverse()?)?.coalesce()?;
    let run = |mode: usize| {
        let leaf = in_order.get(&[mode]).ok()?;
        let (step, axis) = leaf.stride().ok()?.as_basis()?;
        (step.as_integer() == Some(1)).then_some(Run { extent: leaf.size(), axis })
    };
    Ok((0..in_order.rank()).map_while(run).collect())
}

/// The number of blocks that share each box.
pub(super) fn check_multicast(blocks: usize) -> Result<i64, Error> {
    match count(blocks) {
        blocks @ 1..=MAX_CLUSTER => Ok(blocks),
        _ => Err(unfit!("a box cannot be shared by {blocks} blocks\nhelp: use 1 to {MAX_CLUSTER}")),
    }
}

pub(super) fn no_consecutive_mode() -> Error {
    unfit!("neither of the tile's modes has consecutive elements\nhelp: start one with a stride of 1")
}

impl SharedLayout {
    /// The largest boxes of two modes that make up the tile. Each of `multicast` blocks moves an equal part of each.
    ///
    /// **Law:** each box holds its elements line by line from its start, and each element is in one box.
    /// **Refused** unless a line has a multiple of 16 bytes, just as many as any swizzle's, and each block's part of each
    /// box starts at a multiple of 128 bytes.
    ///
    /// ```
    /// let tile = "tile_to_shape(Layout_K_SW128_Atom<f16>, (256,128))".parse()?;
    /// let boxes = layout_core::hopper::SharedLayout::new(&tile, 16)?.tma_boxes(2)?;
    /// assert_eq!((boxes.inner_mode, boxes.line_length, boxes.lines), (1, 64, 128));
    /// assert_eq!((boxes.starts[1].offset, boxes.starts[1].coordinate), (256 * 64, [0, 64]));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn tma_boxes(&self, multicast: usize) -> Result<TmaBoxes, Error> {
        self.tma_boxes_in_runs(0, multicast)
    }

    /// `tma_boxes` for a tensor in which only runs of `consecutive_lines` lines follow one another, or all if that is 0.
    #[doc(hidden)]
    pub fn tma_boxes_in_runs(&self, consecutive_lines: i64, multicast: usize) -> Result<TmaBoxes, Error> {
        let blocks = check_multicast(multicast)?;
        let runs = leading_runs(&self.tile, &DynLayout::make_identity_layout(self.extents)?)?;
        let along = runs.first().ok_or_else(no_consecutive_mode)?;
        let line_length = self.line_length(along.extent)?;
        let adjacent_lines = runs.get(1).filter(|_| line_length == along.extent).map_or(1, |across| across.extent);

        let divides_evenly = |&lines: &i64| {
            let is_whole = lines == adjacent_lines;
            let has_whole_patterns = self.swizzle_bytes().is_none() || lines % PATTERN_LINES == 0 || is_whole;
            let has_aligned_parts = self.is_aligned(lines / blocks * line_length) || is_whole && blocks == 1;
            let divides = adjacent_lines % lines == 0 && consecutive_lines % lines == 0 && lines % blocks == 0;
            divides && has_whole_patterns && has_aligned_parts
        };
        let box_lines = (1..=adjacent_lines.min(MAX_BOX_EXTENT * blocks)).rfind(divides_evenly).ok_or_else(|| {
            unfit!(
                "runs of {adjacent_lines} x {line_length} elements do not split into parts of up to {MAX_BOX_EXTENT} lines, \
                 {blocks} to a box, that start at multiples of {BOX_ALIGNMENT} bytes\n\
                 help: put a multiple of {} lines one after another",
                PATTERN_LINES * blocks
            )
        })?;

        let [rows, columns] = if along.axis == 0 { [line_length, box_lines] } else { [box_lines, line_length] };
        let corners = (0..self.extents[1])
            .step_by(columns as usize)
            .flat_map(|column| (0..self.extents[0]).step_by(rows as usize).map(move |row| [row, column]));
        let start_at = |coordinate| {
            let offset = self.offset(coordinate)?;
            self.check_box_start(offset).map(|()| BoxStart { offset, coordinate })
        };
        let mut starts = corners.map(start_at).collect::<Result<Vec<_>, _>>()?;
        starts.sort_by_key(|start| start.offset);
        self.check_box_starts(&self.stages)?;
        Ok(TmaBoxes { inner_mode: along.axis, line_length, lines: box_lines / blocks, starts })
    }

    /// The elements of a line, where `consecutive` of them follow one another.
    fn line_length(&self, consecutive: i64) -> Result<i64, Error> {
        self.check_line(consecutive)?;
        let is_part = |&length: &i64| consecutive % length == 0 && (length == consecutive || self.is_aligned(length));
        (1..=MAX_BOX_EXTENT).rfind(is_part).ok_or_else(|| {
            unfit!(
                "lines of {consecutive} elements are longer than a box's {MAX_BOX_EXTENT}, and do not split into aligned parts\n\
                 help: use lines of a multiple of {BOX_ALIGNMENT} bytes"
            )
        })
    }

    /// Refuses `length` as a box's innermost extent, unless it suits the swizzle and has whole vectors.
    pub(super) fn check_line(&self, length: i64) -> Result<(), Error> {
        let bytes = length * self.element_bytes;
        match self.swizzle_bytes() {
            Some(swizzle) if bytes != swizzle => Err(unfit!(
                "the tile's lines have {bytes} bytes, and the swizzle's have {swizzle}\n\
                 help: make the tile of atoms that are {} elements wide, or use another swizzle",
                swizzle / self.element_bytes
            )),
            _ if bytes % VECTOR_BYTES != 0 => Err(unfit!(
                "the tile's lines have {bytes} bytes\nhelp: use lines of a multiple of {VECTOR_BYTES} bytes"
            )),
            _ => Ok(()),
        }
    }

    /// Whether a distance of so many elements keeps a box aligned.
    fn is_aligned(&self, elements: i64) -> bool {
        elements * self.element_bytes % BOX_ALIGNMENT == 0
    }

    fn check_box_start(&self, offset: i64) -> Result<(), Error> {
        let bytes = self.start + offset * self.element_bytes;
        if bytes % BOX_ALIGNMENT != 0 {
            return Err(unfit!(
                "a box would start at byte {bytes}, and TMA needs a multiple of {BOX_ALIGNMENT}\n\
                 help: align the tile and each stage, and use a swizzle in place of any padding"
            ));
        }
        Ok(())
    }

    /// Refuses unless a box can start at each offset of `starts`.
    pub(super) fn check_box_starts(&self, starts: &DynLayout) -> Result<(), Error> {
        self.check_box_start(0)?;
        moving(starts.leaves()?).try_for_each(|leaf| self.check_box_start(leaf.stride))
    }
}
