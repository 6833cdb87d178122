//! Clips any tile of coordinates to a view, at run time, by cutting it into *pieces* that lie wholly inside.
//!
//! 1. The tile and the buffer are cut into loops, each of which steps along one axis.
//! 2. For each axis, the loop with the longest step is split where it enters and leaves the view. If one of its steps
//!    straddles an edge, the loop with the next longest step is split in turn.
//! 3. If the view's mode for that axis is nested, loops are also split where they would carry from one leaf of the mode
//!    into the next.
//! 4. Each loop of a piece now has a fixed stride in both memories, and the piece is visited as a plain copy is.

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

/// A copy between a buffer and the elements of a view at a tile's coordinates. The buffer and the tile have the same
/// size, which is not 0.
pub struct MaskedCopy<'a> {
    /// Whether the view or the buffer is the source.
    pub direction: Direction,
    /// What the types say about how the tile lies in the view.
    pub placement: &'a Placement,
    /// The view's leaves.
    pub view: &'a [Leaf],
    /// The offset that the view's layout adds before its swizzle.
    pub view_offset: i64,
    /// The tile's leaves. Each steps along one axis.
    pub tile: &'a [Leaf],
    /// The tile's first coordinate, with zeros past the view's rank.
    pub origin: [i64; MAX_RANK],
    /// The buffer's leaves.
    pub buffer: &'a [Leaf],
    /// The offset that the buffer's layout adds before its swizzle.
    pub buffer_offset: i64,
}

impl MaskedCopy<'_> {
    /// Calls `visit` with blocks that cover, once each, the tile's indices whose coordinates are inside the view. If a
    /// store has the same coordinate twice, the higher index is visited later, so its value is the one that stays.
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

    /// `loops` and `levels` are scratch arrays of equal length.
    fn clip(&self, loops: &mut [TileLoop], levels: &mut [Level], visit: &mut dyn FnMut(&Block)) {
        let mut modes = [ViewMode { leaves: &[], size: 1 }; MAX_RANK];
        let mut first = 0;
        for (index, leaf) in self.view.iter().enumerate() {
            let mode = &mut modes[usize::from(self.placement.view_modes[index])];
            first = if mode.leaves.is_empty() { index } else { first };
            *mode = ViewMode { leaves: &self.view[first..=index], size: mode.size * leaf.extent };
        }
        // A trailing axis needs no clipping if the view has no leaves for it and the tile stays at 0 along it.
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
            clipper.clip_all(PieceStart { view: self.view_offset, buffer: self.buffer_offset });
        } else {
            self.clip_by_line(&mut clipper, fits);
        }
    }

    /// Cuts the tile and the buffer into shared loops. Fails where neither of two extents divides the other.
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

    /// The fallback, which keeps the order of the indices: clips one line at a time. A line ends where the first leaf
    /// of the tile or of the buffer ends.
    ///
    /// `fits` is false if some coordinate overflows 64 bits. Each line is then one element, and a coordinate that
    /// overflows counts as outside.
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
            clipper.clip_all(PieceStart { view: self.view_offset, buffer });
            index += count;
        }
    }
}

/// Each leaf's contribution, position times stride, at `index`.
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
    /// The step along the axis, in coordinates. `clip_all` reverses a loop whose step is negative.
    step: i64,
    /// The stride in the view's memory, which `place_digit` sets.
    in_view: i64,
    /// The stride in the buffer's memory.
    in_buffer: i64,
}

impl TileLoop {
    const UNUSED: Self = Self { count: 1, axis: 0, step: 0, in_view: 0, in_buffer: 0 };

    /// The distance along the axis from the loop's first coordinate to its last.
    fn reach(&self) -> i64 {
        (self.count - 1) * self.step
    }
}

/// The offsets at which a piece starts. The view's offset grows as `place_digit` handles each leaf of the view.
#[derive(Clone, Copy)]
struct PieceStart {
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

/// The state of the recursion: `loops[..len]` is the piece that is being cut. A method that shortens a loop to recurse
/// restores its count before it returns.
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
    fn clip_all(&mut self, mut start: PieceStart) {
        for each in self.loops[..self.len].iter_mut().filter(|each| each.step < 0) {
            self.origin[each.axis] += each.reach();
            start.buffer += (each.count - 1) * each.in_buffer;
            each.step = -each.step;
            each.in_buffer = -each.in_buffer;
        }
        self.clip_from(0, start);
    }

    /// Clips `axis` and the later ones, and visits what remains.
    fn clip_from(&mut self, axis: usize, start: PieceStart) {
        if axis == self.modes.len() {
            self.visit_piece(start);
        } else {
            self.clip_axis(axis, self.origin[axis], start);
        }
    }

    /// Of the loops along `axis` whose step passes `test`, returns (their total reach, the index of the one with the
    /// longest step).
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
    fn clip_axis(&mut self, axis: usize, position: i64, start: PieceStart) {
        let ViewMode { leaves, size } = self.modes[axis];
        let (reach, longest) = self.measure(axis, |_| true);
        if position >= size || position + reach < 0 {
            return;
        }
        if position >= 0 && position + reach < size {
            return self.place_digit(Digit { axis, leaves: Uncut::new(leaves), scale: 1, position }, start);
        }

        let whole = self.loops[longest];
        let mut done = 0;
        while done < whole.count {
            let first = position + done * whole.step;
            let last = first + (reach - whole.reach());
            // The number of steps from here that are all before the view, all past it, or all inside it.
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
            self.clip_axis(axis, first, PieceStart { buffer: start.buffer + done * whole.in_buffer, ..start });
            done += count;
        }
        self.loops[longest].count = whole.count;
    }

    /// Handles one leaf of the view: sets `in_view` for the loops that step along it, and adds its share of the piece's
    /// offset. Then goes on to the next leaf or axis.
    fn place_digit(&mut self, digit: Digit<'a>, start: PieceStart) {
        let Digit { axis, leaves, scale, position } = digit;
        let Leaf { extent, stride } = leaves.head;
        let is_last = leaves.rest.is_empty();
        // Whether a loop with this step changes this digit and no earlier one.
        let is_here = |step: i64| (scale == 1 || step % scale == 0) && (is_last || step % (scale * extent) != 0);
        let steps = if is_last { position } else { position % extent };
        if !is_last {
            let (reach, longest) = self.measure(axis, is_here);
            if steps + reach / scale >= extent {
                return self.cut_at_carries(digit, longest, reach, start);
            }
        }

        for each in &mut self.loops[..self.len] {
            if each.axis == axis && each.count > 1 && is_here(each.step) {
                each.in_view = if scale == 1 { each.step } else { each.step / scale } * stride;
            }
        }
        let start = PieceStart { view: start.view + steps * stride, ..start };
        if is_last {
            self.clip_from(axis + 1, start);
        } else {
            let leaves = Uncut::new(leaves.rest);
            self.place_digit(Digit { axis, leaves, scale: scale * extent, position: position / extent }, start);
        }
    }

    /// Splits the loop `longest` into parts that do not carry past the end of the digit's leaf. `reach` is the total
    /// reach of the loops along that leaf.
    fn cut_at_carries(&mut self, digit: Digit<'a>, longest: usize, reach: i64, start: PieceStart) {
        let extent = digit.leaves.head.extent;
        let whole = self.loops[longest];
        let step = whole.step / digit.scale;
        let others_reach = (reach - whole.reach()) / digit.scale;
        // After `period` steps the loop is back at the same position in the leaf. So all whole periods split in the
        // same way, and become one more loop.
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
            self.place_digit(digit, start);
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
                PieceStart { buffer: start.buffer + done * whole.in_buffer, ..start },
            );
            done += count;
        }
        self.loops[longest].count = whole.count;
    }

    /// Visits the piece, which is now wholly inside the view and has a stride for each loop.
    fn visit_piece(&mut self, start: PieceStart) {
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
        let (from, to) = source_and_target(start.view, start.buffer);
        visit_levels(&mut self.levels[..len], Starts { from, to }, self.visit);
    }
}
