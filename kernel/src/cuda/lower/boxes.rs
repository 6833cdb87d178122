//! A tile in shared memory, as the boxes that TMA moves.

use layout_types::DynLayout;

use super::extent;
use crate::{Dtype, Error};

const MAX_EXTENT: i64 = 256;

#[derive(Debug)]
pub struct Boxes {
    /// The tile's mode whose elements are consecutive.
    pub inner_mode: usize,
    /// The elements in a line of a box, and the lines that one block moves.
    pub extents: [i64; 2],
    pub swizzle_bytes: i64,
    /// For each box, its offset in the tile and the coordinate at which it starts.
    pub places: Vec<(i64, [i64; 2])>,
}

impl Boxes {
    /// TMA fills shared memory in order, so a box is the first two runs of coordinates that the offsets go through.
    /// It has at most `most_lines` lines, which `sharers` blocks divide among them.
    pub fn of(tile: &DynLayout, element: Dtype, most_lines: i64, sharers: i64) -> Result<Self, Error> {
        let (rows, index_at) = (extent(tile, 0), tile.unswizzled().right_inverse()?);
        let coordinate = |offset: i64| index_at.at(offset).map(|index| [index % rows, index / rows]);
        let (swizzle, _) = tile.swizzle().expect("tiles for TMA are swizzled");
        let (inner_mode, line) = (coordinate(1)?[1] as usize, 1 << (swizzle.bits() + swizzle.base()));
        let all = extent(tile, 1 - inner_mode);
        let lines = (1..=most_lines.min(MAX_EXTENT * sharers))
            .rfind(|lines| all % lines == 0 && most_lines % lines == 0 && lines % (8 * sharers) == 0)
            .expect("the plan's limits give each block eight lines");
        let starts = (0..tile.size()).step_by((line * lines) as usize);
        let places = starts.map(|offset| Ok((offset, coordinate(offset)?))).collect::<Result<_, Error>>()?;
        Ok(Self { inner_mode, extents: [line, lines / sharers], swizzle_bytes: line * element.bytes(), places })
    }
}
