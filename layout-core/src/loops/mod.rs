//! The loops that visit two layouts of one size together, as a copy does.
//!
//! | File | Job |
//! |---|---|
//! | `outline.rs` | What a layout's type says about its leaves |
//! | `nest.rs` | Plans a loop nest from two outlines, in a `const` |
//! | `schedule.rs` | Plans from the leaves' values, for the pairs that no `Nest` covers |
//! | `uneven.rs` | Steps through rows whose lengths do not divide each other |
//! | `placement.rs` | Gives a tile of coordinates an outline in a view, in a `const` |
//! | `rectangle.rs` | The same for the part of a plain tile that is inside the view |
//! | `clip.rs` | Cuts any other tile at a view's edges, from the leaves' values |
//!
//! Everything here computes offsets from valid layouts. `layout-types` touches the memory.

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
    /// The length of a step in the source.
    pub from: i64,
    /// The length of a step in the target.
    pub to: i64,
}

impl Loop {
    /// The loop that changes nothing.
    pub const ONCE: Self = Self { count: 1, from: 0, to: 0 };

    /// Whether each step of this loop starts where `inner` would take its next, in both layouts.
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

/// Part of a copy that was planned from the leaves' values. None of its loops is empty.
#[derive(Clone, Copy, Debug)]
pub enum Block {
    /// Three nested loops.
    Even {
        /// Where the loops start.
        starts: Starts,
        /// The innermost loop is first.
        loops: [Loop; 3],
    },
    /// Loops around rows of two lengths.
    Uneven(UnevenBlock),
}
