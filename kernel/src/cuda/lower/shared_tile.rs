//! One tile in shared memory, and what it costs threads to read or write it.

use layout_types::DynLayout;
use layout_types::access::{Access, Pattern};
use layout_types::hopper::SharedLayout;

use super::{Held, PATTERN_LINES, bits, gcd, modes, swizzled_stages};
use crate::cuda::element::{VECTOR_BYTES, per_vector};
use crate::tile::ir::{Axis, Shape};
use crate::{Dtype, Error, Major};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SharedTile {
    /// (row, column) -> offset.
    pub(crate) layout: DynLayout,
    pub(crate) shape: Shape,
    pub(crate) element: Dtype,
}

/// The lines of one of the swizzled layouts that TMA writes and `wgmma` reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lines {
    /// The axis that they run along.
    pub(crate) axis: Axis,
    pub(crate) bytes: i64,
}

impl Lines {
    /// All that fit a tile, the longest first.
    pub(crate) fn of(shape: Shape, element: Dtype) -> impl Iterator<Item = Self> {
        let all = [128, 64, 32].into_iter().flat_map(|bytes| Axis::BOTH.map(|axis| Self { axis, bytes }));
        all.filter(move |lines| {
            shape.along(lines.axis) as i64 * element.bytes() % lines.bytes == 0
                && shape.along(lines.axis.other()) as i64 % PATTERN_LINES == 0
        })
    }
}

/// The room that a tile with this layout takes, up to the next tile.
pub fn tile_bytes(layout: &DynLayout, element: Dtype) -> i64 {
    let elements = layout.cosize().unwrap_or(i64::MAX).min(i32::MAX.into());
    ((elements * element.bytes()) as u64).next_multiple_of(SharedTile::ALIGNMENT as u64) as i64
}

impl SharedTile {
    /// Every tile starts at a multiple of this many bytes, which is the period of the widest swizzle.
    pub(crate) const ALIGNMENT: i64 = 1024;

    pub(crate) fn swizzled(shape: Shape, element: Dtype, lines: Lines) -> Result<Self, Error> {
        let major = if lines.axis == Axis::Columns { Major::K } else { Major::Mn };
        let swizzle_bits = (lines.bytes / VECTOR_BYTES).ilog2().into();
        let stages = swizzled_stages(element, major, swizzle_bits, [shape.rows as i64, shape.columns as i64, 1])?;
        Ok(Self { layout: stages.take(0..2)?, shape, element })
    }

    /// The tile whose elements are consecutive along `axis`, with a gap of `padding` elements after each run.
    pub(crate) fn padded(shape: Shape, element: Dtype, axis: Axis, padding: i64) -> Self {
        let mut strides = [shape.along(axis) as i64 + padding; 2];
        strides[axis as usize] = 1;
        let layout = DynLayout::with_stride([shape.rows as i64, shape.columns as i64], strides);
        Self { layout: layout.expect("a tile's offsets are small"), shape, element }
    }

    /// The padded tile through which the fewest passes take a tile from one layout in registers to another.
    pub(crate) fn for_exchange(element: Dtype, from: &Held, to: &Held) -> Self {
        let paddings = [0, 4, 8, VECTOR_BYTES].map(|bytes| bytes / element.bytes());
        let candidates = paddings.into_iter().flat_map(|padding| {
            [Axis::Columns, Axis::Rows].map(|axis| Self::padded(from.shape(), element, axis, padding))
        });
        let passes =
            |tile: &Self, held: &Held| tile.pattern(held).map_or(usize::MAX, |pattern| pattern.banks().wavefronts);
        candidates.min_by_key(|tile| passes(tile, from).saturating_add(passes(tile, to))).expect("there are candidates")
    }

    pub(crate) fn transposed(&self) -> Self {
        let layout = self.layout.select(&[1, 0]).expect("a tile has two modes");
        Self { layout, shape: self.shape.transposed(), element: self.element }
    }

    /// Its lines, if it is a layout that TMA and `wgmma` know.
    pub(crate) fn lines(&self) -> Option<Lines> {
        // The atom of f64 has a swizzle of its own.
        SharedLayout::new(&self.layout, bits(self.element)).ok()?;
        let normal_form = |tile: &Self| (tile.layout.swizzle(), tile.layout.unswizzled().coalesce_by((1, 1)).ok());
        Lines::of(self.shape, self.element).find(|&lines| {
            Self::swizzled(self.shape, self.element, lines).is_ok_and(|known| normal_form(&known) == normal_form(self))
        })
    }

    /// The room that it takes, up to the next tile.
    pub(crate) fn bytes(&self) -> i64 {
        tile_bytes(&self.layout, self.element)
    }

    /// The most elements along `axis` that are always consecutive and aligned, up to a vector.
    pub(crate) fn vector(&self, axis: Axis) -> i64 {
        let plain = self.layout.unswizzled().coalesce_by((1, 1)).expect("any layout can be coalesced");
        let modes: [DynLayout; 2] = modes(&plain);
        let [along, across] = [axis, axis.other()].map(|axis| modes[axis as usize].leaves().unwrap_or_default());
        let [first, others @ ..] = along else { return 1 };
        let unswizzled = self.layout.swizzle().map_or(0, |(swizzle, _)| 1 << swizzle.base());
        let strides = others.iter().chain(across).filter(|leaf| leaf.extent > 1).map(|leaf| leaf.stride);
        if first.stride == 1 {
            strides.chain([first.extent, unswizzled]).fold(per_vector(self.element), gcd)
        } else {
            1
        }
    }

    /// The values that a thread with this layout can move at once.
    pub(crate) fn width(&self, held: &Held) -> i64 {
        Axis::BOTH.map(|axis| gcd(self.vector(axis), held.run(axis))).into_iter().fold(1, i64::max)
    }

    /// The first warp's accesses, for counting bank conflicts.
    pub(crate) fn pattern(&self, held: &Held) -> Result<Pattern, Error> {
        let access = Access::load(bits(self.element) as u32, (self.width(held) * self.element.bytes()) as u32);
        Ok(Pattern::in_tile(access, &self.layout, &held.first_warp()?)?)
    }
}
