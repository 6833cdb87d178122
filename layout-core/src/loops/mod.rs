//! Plans the loops of `copy` and its kin, which visit two layouts of one size together, index by index.
//!
//! Both layouts are *cut* wherever either has a boundary between leaves. Each piece is then one loop, with a fixed
//! stride in the *source* (`from`) and one in the *target* (`to`). For example, `(4,6):(6,1)` and `24:1` give a loop of
//! 4 steps with the strides 6 and 1, inside a loop of 6 steps with the strides 1 and 4.
//!
//! | File | Job |
//! |---|---|
//! | `outline.rs` | An *outline*: a layout's leaves, as far as its type tells them |
//! | `nest.rs` | Plans a loop nest from two outlines, in a `const` |
//! | `schedule.rs` | Plans from the leaves' values, for pairs of layouts that have no `Nest` |
//! | `uneven.rs` | Steps through two layouts whose row lengths do not divide each other |
//!
//! A masked copy moves the elements of a view that a *tile* of coordinates names, to or from a *buffer*:
//!
//! | File | Job |
//! |---|---|
//! | `placement.rs` | For a tile that is wholly inside the view: its outline over the view's memory, in a `const` |
//! | `rectangle.rs` | For a plain rectangular tile at an edge: the outline of the part that is inside, in a `const` |
//! | `clip.rs` | For any other tile: cuts it at the view's edges, from the leaves' values |
//!
//! This module only computes offsets, and assumes valid layouts. `layout-types` reads and writes the memory.

mod clip;
mod nest;
mod outline;
mod placement;
mod rectangle;
mod schedule;
mod uneven;

pub use clip::{Direction, MaskedCopy};
pub use nest::{MAX_LOOPS, Nest};
pub use outline::{Footprint, Outline, RunTimeLeaves};
pub use placement::{MAX_RANK, Placement, bounds_by_axis};
pub use rectangle::Rectangle;
pub use schedule::{Schedule, for_each_block};
pub use uneven::UnevenBlock;

/// One loop over two layouts.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// The number of steps.
    pub count: i64,
    /// The stride in the source.
    pub from: i64,
    /// The stride in the target.
    pub to: i64,
}

impl Loop {
    /// A loop of one step, which fills the unused places of a nest.
    pub const ONCE: Self = Self { count: 1, from: 0, to: 0 };

    /// Whether this loop's strides are `inner.count` times those of `inner`, so that the two loops can merge into one.
    #[inline(always)]
    pub const fn goes_on_from(self, inner: Self) -> bool {
        matches!(inner.count.checked_mul(inner.from), Some(end) if end == self.from)
            && matches!(inner.count.checked_mul(inner.to), Some(end) if end == self.to)
    }
}

/// An offset in the source and one in the target, both before any swizzle.
#[derive(Clone, Copy, Debug)]
pub struct Starts {
    /// The offset in the source.
    pub from: i64,
    /// The offset in the target.
    pub to: i64,
}

impl Starts {
    /// The offsets after some steps of a loop.
    #[inline(always)]
    pub const fn after(self, steps: i64, along: Loop) -> Self {
        Self { from: self.from + steps * along.from, to: self.to + steps * along.to }
    }
}

/// One part of a copy whose loops were planned from the leaves' values. None of its loops is empty.
#[derive(Clone, Copy, Debug)]
pub enum Block {
    /// Three nested loops.
    Even {
        /// Where the loops start.
        starts: Starts,
        /// The innermost loop is first.
        loops: [Loop; 3],
    },
    /// Loops in which the source and the target have rows of different lengths.
    Uneven(UnevenBlock),
}
