//! How a tile of coordinates maps to a view's memory, as far as their types tell.
//!
//! A tile that is wholly inside the view is itself a layout over the view's memory, so a masked copy of it is a plain
//! copy. Each leaf's stride is its step times the view's stride along that axis: the tile `(4,4):(1@0,2@1)` in the view
//! `(10,9):(9,1)` is `(4,4):(9,2)`.
//!
//! If a mode of the view is nested, that holds only while no step of the tile *carries* from one leaf of the mode into
//! the next. Whether one does depends on the tile's origin, so it is tested at run time.

use core::ops::RangeInclusive;

use super::outline::{Amount, LeafOutline, Outline};
use crate::{Leaf, MAX_LEAVES};

/// The most modes of a view that a masked copy can read or write.
pub const MAX_RANK: usize = 8;

/// What the types of a tile and a view say about how the tile lies in the view.
#[derive(Clone, Copy)]
pub struct Placement {
    /// For each leaf of the view, its top-level mode.
    pub(super) view_modes: [u8; MAX_LEAVES],
    /// For each leaf of the tile, the mode of the view that it steps along.
    pub tile_axes: [u8; MAX_LEAVES],
    /// For each leaf of the view that is not the last of its mode, how far the tile extends along that leaf.
    reaches: [i64; MAX_LEAVES],
    /// Whether [`has_carry`](Self::has_carry) can ever be true.
    pub may_carry: bool,
    /// Whether the tile's type shows that no coordinate occurs twice.
    pub never_repeats: bool,
    /// Whether [`outline`](Self::outline) describes the tile.
    pub is_layout: bool,
}

impl Placement {
    /// Places `tile`, whose strides step along the modes of `view`.
    pub const fn new(view: &Outline, tile: &Outline) -> Self {
        Self::with_outline(view, tile).0
    }

    /// The tile as a layout over the view's memory, with offsets from the tile's first element. It is valid if the
    /// tile is wholly inside, [`is_layout`](Self::is_layout) is true, and [`has_carry`](Self::has_carry) is false.
    pub const fn outline(view: &Outline, tile: &Outline) -> Outline {
        Self::with_outline(view, tile).1
    }

    const fn with_outline(view: &Outline, tile: &Outline) -> (Self, Outline) {
        let mut placement = Self {
            view_modes: [0; MAX_LEAVES],
            tile_axes: tile.axes(),
            reaches: [0; MAX_LEAVES],
            may_carry: false,
            never_repeats: false,
            is_layout: true,
        };
        let mut index = 0;
        while index < view.len {
            placement.view_modes[index] = view.leaves[index].mode;
            index += 1;
        }

        let mut outline = Outline::empty(view.swizzle, None);
        // The leaves that would be likeliest to repeat a coordinate: a run-time extent is taken as unlimited, and a
        // run-time stride as 0.
        let mut worst = [Leaf { extent: 1, stride: 0 }; MAX_LEAVES];
        let mut index = 0;
        while index < tile.len {
            let leaf = tile.leaves[index];
            placement.is_layout &= placement.place_leaf(leaf, view, &mut outline);
            worst[index].extent = if let Some(extent) = leaf.extent.as_known() { extent } else { i64::MAX };
            worst[index].stride = if let Some(stride) = leaf.stride.as_known() { stride } else { 0 };
            index += 1;
        }
        placement.never_repeats = never_repeats(worst.split_at(tile.len).0, &placement.tile_axes);
        (placement, outline)
    }

    /// Adds a leaf of the tile to `outline`, split where it crosses from one leaf of the view to the next. This
    /// composes the view's mode with the leaf. Returns false if the static integers do not give an even split.
    const fn place_leaf(&mut self, mut leaf: LeafOutline, view: &Outline, outline: &mut Outline) -> bool {
        let mut index = 0;
        while index < view.len && view.leaves[index].mode != leaf.axis {
            index += 1;
        }
        if index == view.len || leaf.stride.is(0) || leaf.extent.is(1) {
            return push(outline, leaf, Amount::known(0));
        }
        while index + 1 < view.len && view.leaves[index + 1].mode == leaf.axis {
            let known = (view.leaves[index].extent.as_known(), leaf.extent.as_known(), leaf.stride.as_known());
            let (Some(period @ 1..), Some(extent @ 1..), Some(step @ 1..)) = known else { return false };
            if step % period == 0 {
                leaf.stride = Amount::known(step / period);
            } else {
                let stays = (extent - 1) * step < period;
                if !stays && (period % step != 0 || extent % (period / step) != 0) {
                    return false;
                }
                let count = if stays { extent } else { period / step };
                self.reaches[index] = self.reaches[index].saturating_add((count - 1) * step);
                self.may_carry = true;
                if !push(outline, LeafOutline { extent: Amount::known(count), ..leaf }, view.leaves[index].stride) {
                    return false;
                }
                if stays {
                    return true;
                }
                leaf.extent = Amount::known(extent / count);
                leaf.stride = Amount::known(1);
            }
            index += 1;
        }
        push(outline, leaf, view.leaves[index].stride)
    }

    /// Whether the tile, placed at `origin` inside the view, carries from one leaf of a nested mode into the next.
    #[inline(always)]
    pub fn has_carry(&self, view: &[Leaf], mut origin: [i64; MAX_RANK]) -> bool {
        let mut carries = false;
        for next in 1..view.len() {
            let index = next - 1;
            let mode = self.view_modes[index];
            if mode == self.view_modes[next] {
                let position = origin[mode as usize] as u64;
                let period = view[index].extent as u64;
                carries |= position % period + self.reaches[index] as u64 >= period;
                origin[mode as usize] = (position / period) as i64;
            }
        }
        carries
    }
}

/// Adds `leaf` to `outline`, with its stride multiplied by `scale`. Returns false if the outline is full, or the stride
/// has too many run-time factors.
const fn push(outline: &mut Outline, leaf: LeafOutline, scale: Amount) -> bool {
    let (Some(stride), true) = (leaf.stride.times(scale), outline.len < MAX_LEAVES) else { return false };
    outline.push(LeafOutline { stride, ..leaf });
    true
}

/// A sufficient test that no coordinate occurs twice: along each axis, each leaf's step exceeds the total distance that
/// the leaves with smaller steps cover.
pub(super) const fn never_repeats(leaves: &[Leaf], axes: &[u8]) -> bool {
    let mut index = 0;
    while index < leaves.len() {
        let step = leaves[index].stride.unsigned_abs();
        let mut reached = 0u64;
        let mut other = 0;
        while other < leaves.len() {
            let Leaf { extent, stride } = leaves[other];
            if other != index && axes[other] == axes[index] && extent > 1 && stride.unsigned_abs() <= step {
                reached = reached.saturating_add(stride.unsigned_abs().saturating_mul(extent as u64 - 1));
            }
            other += 1;
        }
        if leaves[index].extent > 1 && reached >= step {
            return false;
        }
        index += 1;
    }
    true
}

/// The least and the greatest coordinate along each axis of a non-empty tile, or `None` if one overflows 64 bits.
///
/// `axes` gives the axis of each leaf. A leaf whose axis is `N` or more must have the stride 0.
#[inline(always)]
pub fn bounds_by_axis<const N: usize>(
    origin: [i64; N],
    leaves: &[Leaf],
    axes: &[u8],
) -> Option<RangeInclusive<[i64; N]>> {
    let mut least = origin;
    let mut greatest = origin;
    for index in 0..leaves.len() {
        let distance = (leaves[index].extent - 1) * leaves[index].stride;
        let axis = axes[index] as usize;
        if axis < N {
            least[axis] = least[axis].checked_add(distance.min(0))?;
            greatest[axis] = greatest[axis].checked_add(distance.max(0))?;
        }
    }
    Some(least..=greatest)
}
