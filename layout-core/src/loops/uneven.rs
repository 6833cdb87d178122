//! Two layouts whose rows have lengths that do not divide each other, such as (2,3) and (3,2).

use super::{Loop, Starts};

/// One layout's rows in an [`UnevenBlock`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Rows {
    /// The steps in a whole row.
    pub(super) len: i64,
    /// The steps that remain of the first row.
    pub(super) first_len: i64,
    /// The length of a step.
    pub(super) stride: i64,
    /// The distance between the starts of two rows.
    pub(super) pitch: i64,
}

impl Rows {
    /// Takes `steps` of those that are `left` in a row, and after the last of them goes to the next row.
    ///
    /// The step past a row's end need not fit in 64 bits, so the arithmetic wraps.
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

/// Steps that each layout breaks into rows of its own length, between two loops that both share.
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
    /// The loop of one step.
    #[inline(always)]
    pub fn first_step(&self) -> Loop {
        Loop { count: 1, from: self.from.stride, to: self.to.stride }
    }

    /// Visits the steps from `starts`, as loops that each end where a row of either layout does.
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
