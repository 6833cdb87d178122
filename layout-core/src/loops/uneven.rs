//! Two layouts whose rows have lengths that do not divide each other, such as (2,3) and (3,2).

use super::{Loop, Starts};

/// One layout's rows in an [`UnevenBlock`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Rows {
    /// The steps in a whole row.
    pub(super) len: i64,
    /// The steps that remain of the first row.
    pub(super) first_len: i64,
    /// The distance between neighbours in a row.
    pub(super) stride: i64,
    /// The distance between the starts of two rows.
    pub(super) pitch: i64,
}

impl Rows {
    /// Takes `steps` of the `left` that remain in the current row, and updates `offset`. At the row's end it moves to
    /// the start of the next row.
    ///
    /// The offset one step past a row's end may not fit in 64 bits, so the arithmetic wraps.
    #[inline(always)]
    fn advance(&self, steps: i64, left: &mut i64, offset: &mut i64) {
        *left -= steps;
        *offset = offset.wrapping_add(steps.wrapping_mul(self.stride));
        if *left == 0 {
            *left = self.len;
            *offset = offset.wrapping_sub(self.len.wrapping_mul(self.stride)).wrapping_add(self.pitch);
        }
    }
}

/// A sequence of steps that the source and the target each break into rows of their own length. Both layouts share one
/// loop inside the steps and one around them.
#[derive(Clone, Copy, Debug)]
pub struct UnevenBlock {
    /// Where the first step is.
    pub starts: Starts,
    /// The loop inside each step. It may run once.
    pub inner: Loop,
    /// The loop around all the steps. It may run once.
    pub outer: Loop,
    /// The number of steps. The last of them ends a row of one layout.
    pub(super) steps: i64,
    pub(super) from: Rows,
    pub(super) to: Rows,
}

impl UnevenBlock {
    /// A loop of one step, which shows the strides within a row of each layout.
    #[inline(always)]
    pub fn first_step(&self) -> Loop {
        Loop { count: 1, from: self.from.stride, to: self.to.stride }
    }

    /// Calls `visit` with each stretch of the steps from `starts`. A stretch is a loop that ends where a row of either
    /// layout ends.
    #[inline(always)]
    pub fn for_each_stretch(&self, mut starts: Starts, mut visit: impl FnMut(Starts, Loop)) {
        let mut steps_left = self.steps;
        let mut from_left = self.from.first_len;
        let mut to_left = self.to.first_len;
        while steps_left > 0 {
            let count = from_left.min(to_left);
            visit(starts, Loop { count, from: self.from.stride, to: self.to.stride });
            steps_left -= count;
            self.from.advance(count, &mut from_left, &mut starts.from);
            self.to.advance(count, &mut to_left, &mut starts.to);
        }
    }
}
