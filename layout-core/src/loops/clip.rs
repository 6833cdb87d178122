//! Cuts a tile of coordinates down to pieces that lie wholly inside a view.
//!
//! The tile becomes a list of loops, each along one axis. Axis by axis, the loop with the longest step is cut where it
//! enters and leaves the view. In a nested mode of the view, loops are also cut where they would carry from one leaf to
//! the next. What remains has a fixed stride for each loop, and is visited as a copy is.

use super::placement::{MAX_RANK, Placement, bounds_by_axis, never_repeats};
use super::schedule::{FEW_LEVELS, Level, MANY_LEVELS, Uncut, arrange, greatest_common_divisor};
use super::schedule::{shared_count, visit_levels};
use super::{Block, Loop, Starts};
use crate::Leaf;

/// Which way a masked copy moves elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From the view to the buffer.
    Load,
    /// From the buffer to the view.
    Store,
}

/// A copy between the elements of a view at a tile's coordinates, and a buffer of the tile's size, which is not 0.
pub struct MaskedCopy<'a> {
    /// Whether the view or the buffer is the source.
    pub direction: Direction,
    /// What the types say about how the tile lies in the view.
    pub placement: &'a Placement,
    /// The view's leaves.
    pub view: &'a [Leaf],
    /// What the view adds before its swizzle.
    pub view_offset: i64,
    /// The tile's leaves. Each steps along one axis.
    pub tile: &'a [Leaf],
    /// The tile's first coordinate, with zeros past the view's rank.
    pub origin: [i64; MAX_RANK],
    /// The buffer's leaves.
    pub buffer: &'a [Leaf],
    /// What the buffer adds before its swizzle.
    pub buffer_offset: i64,
}

impl MaskedCopy<'_> {
    /// Visits blocks that together have each index of the tile that is inside the view once. Where a store names an
    /// element twice, the later index is visited later.
    pub fn for_each_block(&self, visit: &mut dyn FnMut(&Block)) {
        if self.view.iter().any(|leaf| leaf.extent == 0) {
            return;
        }
        if self.tile.len() + self.buffer.len() + self.view.len() <= FEW_LEVELS {
            self.clip(&mut [TileLoop::UNUSED; FEW_LEVELS], &mut [Level::UNUSED; FEW_LEVELS], visit);
        } else {
            self.clip(&mut [TileLoop::UNUSED; MANY_LEVELS], &mut [Level::UNUSED; MANY_LEVELS], visit);
        }
    }

    /// `loops` and `levels` are working space, of one length.
    fn clip(&self, loops: &mut [TileLoop], levels: &mut [Level], visit: &mut dyn FnMut(&Block)) {
        let mut modes = [ViewMode { leaves: &[], size: 1 }; MAX_RANK];
        let mut first = 0;
        for (index, leaf) in self.view.iter().enumerate() {
            let mode = &mut modes[usize::from(self.placement.view_modes[index])];
            first = if mode.leaves.is_empty() { index } else { first };
            *mode = ViewMode { leaves: &self.view[first..=index], size: mode.size * leaf.extent };
        }
        // An axis that has no leaves and that the tile stays at 0 along needs no clipping.
        let axes = &self.placement.tile_axes[..self.tile.len()];
        let matters =
            |axis: &usize| !modes[*axis].leaves.is_empty() || self.origin[*axis] != 0 || axes.contains(&(*axis as u8));
        let rank = (0..MAX_RANK).rfind(matters).map_or(0, |axis| axis + 1);

        let modes = &modes[..rank];
        let mut clipper =
            Clipper { direction: self.direction, modes, origin: self.origin, loops, len: 0, levels, visit };
        let fits = bounds_by_axis(self.origin, self.tile, axes).is_some();
        let any_order =
            self.direction == Direction::Load || self.placement.never_repeats || never_repeats(self.tile, axes);
        if fits && any_order && self.gather_loops(&mut clipper).is_some() {
            clipper.clip_all(Place { view: self.view_offset, buffer: self.buffer_offset });
        } else {
            self.clip_by_line(&mut clipper, fits);
        }
    }

    /// Cuts the tile and the buffer wherever either has a boundary. Fails if their extents do not divide each other.
    fn gather_loops(&self, clipper: &mut Clipper<'_>) -> Option<()> {
        let mut buffer = Uncut::new(self.buffer);
        for (leaf, &axis) in self.tile.iter().zip(&self.placement.tile_axes) {
            let mut tile = Uncut::new(core::slice::from_ref(leaf));
            while tile.head.extent > 1 {
                let count = shared_count(tile.head.extent, buffer.head.extent)?;
                let step = tile.take(count).stride;
                clipper.push(TileLoop {
                    count,
                    axis: axis.into(),
                    step,
                    in_view: 0,
                    in_buffer: buffer.take(count).stride,
                });
            }
        }
        Some(())
    }

    /// Clips one line after another, in the order of the indices. A line ends where a first leaf does.
    ///
    /// Unless the coordinates fit in 64 bits, each line is one element, and those that do not fit are outside.
    fn clip_by_line(&self, clipper: &mut Clipper<'_>, fits: bool) {
        let size: i64 = self.tile.iter().map(|leaf| leaf.extent).product();
        let first = self.tile.iter().position(|leaf| leaf.extent > 1);
        let along_tile = first.map_or(Leaf { extent: 1, stride: 0 }, |first| self.tile[first]);
        let axis = first.map_or(0, |first| usize::from(self.placement.tile_axes[first]));
        let along_buffer = Uncut::new(self.buffer).head;
        let mut index = 0;
        while index < size {
            let mut moves = [0; MAX_RANK];
            for (distance, &axis) in distances(self.tile, index).zip(&self.placement.tile_axes) {
                moves[usize::from(axis)] += distance;
            }
            clipper.origin = core::array::from_fn(|axis| self.origin[axis].saturating_add(moves[axis]));

            let left = |leaf: Leaf| leaf.extent - index % leaf.extent;
            let count = if fits { left(along_tile).min(left(along_buffer)) } else { 1 };
            clipper.len = 0;
            if count > 1 {
                clipper.push(TileLoop {
                    count,
                    axis,
                    step: along_tile.stride,
                    in_view: 0,
                    in_buffer: along_buffer.stride,
                });
            }
            let buffer = self.buffer_offset + distances(self.buffer, index).sum::<i64>();
            clipper.clip_all(Place { view: self.view_offset, buffer });
            index += count;
        }
    }
}

/// How far each leaf has moved at an index.
fn distances(leaves: &[Leaf], mut index: i64) -> impl Iterator<Item = i64> {
    leaves.iter().map(move |leaf| {
        let steps = index % leaf.extent;
        index /= leaf.extent;
        steps * leaf.stride
    })
}

/// A top-level mode of the view: the extent that one axis of the tile is clipped to.
#[derive(Clone, Copy)]
struct ViewMode<'a> {
    leaves: &'a [Leaf],
    size: i64,
}

/// A loop over the tile.
#[derive(Clone, Copy)]
struct TileLoop {
    count: i64,
    axis: usize,
    /// The length of a step along the axis. It is not negative while the tile is clipped.
    step: i64,
    /// The length of a step in the view's memory, once the axis has been placed.
    in_view: i64,
    in_buffer: i64,
}

impl TileLoop {
    const UNUSED: Self = Self { count: 1, axis: 0, step: 0, in_view: 0, in_buffer: 0 };

    fn reach(&self) -> i64 {
        (self.count - 1) * self.step
    }
}

/// Where a piece starts in both memories. The view's offset counts only the leaves that have been placed.
#[derive(Clone, Copy)]
struct Place {
    view: i64,
    buffer: i64,
}

/// One leaf of a mode of the view. A coordinate along the mode is a mixed-radix number, with one digit for each leaf.
#[derive(Clone, Copy)]
struct Digit<'a> {
    axis: usize,
    /// This leaf and the later ones of the mode.
    leaves: Uncut<'a>,
    /// The product of the extents of the mode's earlier leaves.
    scale: i64,
    /// The piece's first coordinate, divided by `scale`.
    position: i64,
}

/// The piece that is being cut. Each method leaves the loops' counts as it found them.
struct Clipper<'a> {
    direction: Direction,
    modes: &'a [ViewMode<'a>],
    origin: [i64; MAX_RANK],
    loops: &'a mut [TileLoop],
    len: usize,
    levels: &'a mut [Level],
    visit: &'a mut dyn FnMut(&Block),
}

impl<'a> Clipper<'a> {
    fn push(&mut self, new: TileLoop) {
        self.loops[self.len] = new;
        self.len += 1;
    }

    /// Reverses each loop whose step is negative, and clips every axis.
    fn clip_all(&mut self, mut place: Place) {
        for each in self.loops[..self.len].iter_mut().filter(|each| each.step < 0) {
            self.origin[each.axis] += each.reach();
            place.buffer += (each.count - 1) * each.in_buffer;
            each.step = -each.step;
            each.in_buffer = -each.in_buffer;
        }
        self.clip_from(0, place);
    }

    /// Clips `axis` and the later ones, and visits what remains.
    fn clip_from(&mut self, axis: usize, place: Place) {
        if axis == self.modes.len() {
            self.visit_piece(place);
        } else {
            self.clip_axis(axis, self.origin[axis], place);
        }
    }

    /// How far the loops along `axis` that pass `test` reach together, and the one of them with the longest step.
    fn measure(&self, axis: usize, test: impl Fn(i64) -> bool) -> (i64, usize) {
        let mut reach = 0;
        let mut longest = 0;
        for (index, each) in self.loops[..self.len].iter().enumerate() {
            if each.axis == axis && each.reach() > 0 && test(each.step) {
                longest = if reach == 0 || each.step > self.loops[longest].step { index } else { longest };
                reach += each.reach();
            }
        }
        (reach, longest)
    }

    /// Clips a piece that starts at `position` along `axis`.
    fn clip_axis(&mut self, axis: usize, position: i64, place: Place) {
        let ViewMode { leaves, size } = self.modes[axis];
        let (reach, longest) = self.measure(axis, |_| true);
        if position >= size || position + reach < 0 {
            return;
        }
        if position >= 0 && position + reach < size {
            return self.place_digit(Digit { axis, leaves: Uncut::new(leaves), scale: 1, position }, place);
        }

        let whole = self.loops[longest];
        let mut done = 0;
        while done < whole.count {
            let first = position + done * whole.step;
            let last = first + (reach - whole.reach());
            // How many steps from here are all before the view, all past it, or all inside.
            let alike = if last < 0 {
                -(last + 1) / whole.step + 1
            } else if first >= size {
                whole.count
            } else if first >= 0 && last < size {
                (size - 1 - last) / whole.step + 1
            } else {
                // This step straddles the edge, so a shorter loop must be cut.
                1
            };
            let count = alike.min(whole.count - done);
            self.loops[longest].count = count;
            self.clip_axis(axis, first, Place { buffer: place.buffer + done * whole.in_buffer, ..place });
            done += count;
        }
        self.loops[longest].count = whole.count;
    }

    /// Gives the loops that step along one leaf of the view their strides, and goes on to the next leaf or axis.
    fn place_digit(&mut self, digit: Digit<'a>, place: Place) {
        let Digit { axis, leaves, scale, position } = digit;
        let Leaf { extent, stride } = leaves.head;
        let is_last = leaves.rest.is_empty();
        // Whether a loop with this step changes this digit and no earlier one.
        let is_here = |step: i64| (scale == 1 || step % scale == 0) && (is_last || step % (scale * extent) != 0);
        let steps = if is_last { position } else { position % extent };
        if !is_last {
            let (reach, longest) = self.measure(axis, is_here);
            if steps + reach / scale >= extent {
                return self.cut_at_carries(digit, longest, reach, place);
            }
        }

        for each in &mut self.loops[..self.len] {
            if each.axis == axis && each.count > 1 && is_here(each.step) {
                each.in_view = if scale == 1 { each.step } else { each.step / scale } * stride;
            }
        }
        let place = Place { view: place.view + steps * stride, ..place };
        if is_last {
            self.clip_from(axis + 1, place);
        } else {
            let leaves = Uncut::new(leaves.rest);
            self.place_digit(Digit { axis, leaves, scale: scale * extent, position: position / extent }, place);
        }
    }

    /// Cuts the loop `longest`, since the loops along a leaf of the view pass its end. Together they cover `reach`.
    fn cut_at_carries(&mut self, digit: Digit<'a>, longest: usize, reach: i64, place: Place) {
        let extent = digit.leaves.head.extent;
        let whole = self.loops[longest];
        let step = whole.step / digit.scale;
        let others_reach = (reach - whole.reach()) / digit.scale;
        // After this many steps the loop is at the same place in the leaf again, so whole periods are cut alike.
        let period = extent / greatest_common_divisor(step, extent);
        let periods = whole.count / period;
        let mut done = 0;
        if periods > 1 && self.len < self.loops.len() {
            self.loops[longest].count = period;
            self.push(TileLoop {
                count: periods,
                step: period * whole.step,
                in_buffer: period * whole.in_buffer,
                ..whole
            });
            self.place_digit(digit, place);
            self.len -= 1;
            done = periods * period;
        }
        while done < whole.count {
            let position = digit.position + done * step;
            let room = extent - 1 - position % extent - others_reach;
            let count = (room.max(0) / step + 1).min(whole.count - done);
            self.loops[longest].count = count;
            self.place_digit(
                Digit { position, ..digit },
                Place { buffer: place.buffer + done * whole.in_buffer, ..place },
            );
            done += count;
        }
        self.loops[longest].count = whole.count;
    }

    /// Visits the piece, which is now wholly inside the view and has a stride for each loop.
    fn visit_piece(&mut self, place: Place) {
        let source_and_target = |in_view, in_buffer| match self.direction {
            Direction::Load => (in_view, in_buffer),
            Direction::Store => (in_buffer, in_view),
        };
        let mut len = 0;
        for each in self.loops[..self.len].iter().filter(|each| each.count > 1) {
            let (from, to) = source_and_target(each.in_view, each.in_buffer);
            self.levels[len] = Level::shared(Loop { count: each.count, from, to });
            len += 1;
        }
        let len = arrange(&mut self.levels[..len]);
        let (from, to) = source_and_target(place.view, place.buffer);
        visit_levels(&mut self.levels[..len], Starts { from, to }, self.visit);
    }
}
