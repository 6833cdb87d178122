//! Clips the commonest kind of tile: a static one with one leaf for each axis, in a view whose modes do not nest.
//!
//! The part of such a tile that is inside the view is the same tile with smaller extents. So its loops are planned in a
//! `const`, and only their counts are left to run time.

use super::nest::Remainder;
use super::outline::{Amount, LeafOutline, Outline};
use super::placement::MAX_RANK;
use crate::Leaf;

/// The part of a tile that is inside a view, as one layout over the view's memory and one over the buffer's.
///
/// Both layouts take their extents from the tile's run-time leaves, after [`clip`](Self::clip) has shortened those.
pub struct Rectangle {
    /// Over the view's memory.
    pub in_view: Outline,
    /// Over the memory of the buffer, which has the tile's size.
    pub in_buffer: Outline,
}

impl Rectangle {
    /// The two outlines, or `None` for another kind of tile. `tile_index` is the tile's index in the `RunTimeLeaves`.
    pub const fn new(view: &Outline, tile: &Outline, tile_index: u8, mut buffer: Outline) -> Option<Self> {
        buffer.coalesce();
        let mut remainder = Remainder::starting_at(&buffer, 0);
        let mut in_view = Outline::empty(view.swizzle, None);
        let mut in_buffer = Outline::empty(buffer.swizzle, None);
        let mut index = 0;
        while index < tile.len {
            let leaf = tile.leaves[index];
            if !leaf.extent.is(1) {
                let (Some(extent @ 1..), Some(1..)) = (leaf.extent.as_known(), leaf.stride.as_known()) else {
                    return None;
                };
                let Some(view_stride) = only_stride(view, leaf.axis) else { return None };
                let Some(view_stride) = view_stride.times(leaf.stride) else { return None };
                let Some(buffer_stride) = remainder.take(extent) else { return None };
                if steps_along(&in_view, leaf.axis) {
                    return None;
                }
                let extent = Amount::extent_of(tile_index, index);
                in_view.push(LeafOutline { extent, stride: view_stride, ..leaf });
                in_buffer.push(LeafOutline { extent, stride: buffer_stride, ..leaf });
            }
            index += 1;
        }
        Some(Self { in_view, in_buffer })
    }

    /// Shortens a tile's `leaves` to the coordinates within `0..sizes`, and moves `origin` to the first of those.
    ///
    /// Returns that coordinate's index in the unclipped tile, or `None` if nothing remains. An axis that no leaf steps
    /// along is not tested.
    #[inline(always)]
    pub fn clip(
        leaves: &mut [Leaf],
        axes: &[u8],
        origin: &mut [i64; MAX_RANK],
        sizes: [usize; MAX_RANK],
    ) -> Option<i64> {
        let mut first_index = 0;
        let mut pitch = 1;
        for index in 0..leaves.len() {
            let Leaf { extent, stride } = leaves[index];
            if extent > 1 {
                let axis = axes[index] as usize;
                let steps_to = |position: i64| {
                    let distance = position.saturating_sub(origin[axis]).max(0) as u64;
                    extent.min(distance.div_ceil(stride as u64) as i64)
                };
                let first = steps_to(0);
                let end = steps_to(sizes[axis] as i64);
                if first >= end {
                    return None;
                }
                leaves[index].extent = end - first;
                origin[axis] += first * stride;
                first_index += first * pitch;
                pitch *= extent;
            }
        }
        Some(first_index)
    }
}

/// The stride of the view's top-level `mode`, or `None` unless that mode is exactly one leaf.
const fn only_stride(view: &Outline, mode: u8) -> Option<Amount> {
    let mut found = None;
    let mut index = 0;
    while index < view.len {
        if view.leaves[index].mode == mode {
            if found.is_some() {
                return None;
            }
            found = Some(view.leaves[index].stride);
        }
        index += 1;
    }
    found
}

const fn steps_along(outline: &Outline, axis: u8) -> bool {
    let mut index = 0;
    while index < outline.len && outline.leaves[index].axis != axis {
        index += 1;
    }
    index < outline.len
}
