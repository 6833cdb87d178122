//! Loops planned from the leaves' values, for any two layouts of one size.
//!
//! The layouts are cut into *levels*. Where an extent of one layout divides the other's, a level is a loop that both
//! share. Where neither divides the other, as with (2,3) and (3,2), the leaves up to the next common boundary form an
//! *uneven group*, with up to one leaf of each layout in a level.
//!
//! Each layout counts through an uneven group with its own counters. So the group is visited in *stretches*: loops that
//! end wherever a leaf of either layout ends. For (2,3) and (3,2) the stretches have 2, 1, 1 and 2 steps.

use super::uneven::{Rows, UnevenBlock};
use super::{Block, Loop, Outline, Starts};
use crate::flat::Flat;
use crate::{DynSwizzle, Leaf, MAX_LEAVES};

/// Enough levels for everyday layouts. Initialising `MANY_LEVELS` would take as long as a small copy.
pub(super) const FEW_LEVELS: usize = 12;
/// Enough levels for any layouts: each level at least doubles the size, which fits in 63 bits.
pub(super) const MANY_LEVELS: usize = MAX_LEAVES;

const SINGLE: Leaf = Leaf { extent: 1, stride: 0 };

/// One layout's leaf in a level, and the current position along that leaf.
#[derive(Clone, Copy)]
struct Counter {
    leaf: Leaf,
    taken: i64,
}

impl Counter {
    /// The number of steps along this leaf until the `next` outer leaf ends.
    fn steps_left_with(self, next: Self) -> i64 {
        (next.leaf.extent - next.taken) * self.leaf.extent - self.taken
    }

    /// This leaf as a row, which the `next` outer leaf repeats.
    fn rows_with(self, next: Self) -> Rows {
        let Leaf { extent, stride } = self.leaf;
        Rows { len: extent, first_len: extent - self.taken, stride, pitch: next.leaf.stride }
    }

    /// Takes `steps` and updates `offset`, wrapping round at the leaf's end. Returns the number of wraps, which carry
    /// into the next leaf.
    fn advance_through_rows(&mut self, steps: i64, offset: &mut i64) -> i64 {
        let total = self.taken + steps;
        let taken = total % self.leaf.extent;
        *offset += (taken - self.taken) * self.leaf.stride;
        self.taken = taken;
        total / self.leaf.extent
    }
}

/// A loop that both layouts share, or a leaf of each from an uneven group.
#[derive(Clone, Copy)]
pub(super) struct Level {
    from: Counter,
    to: Counter,
    is_shared: bool,
    /// The magnitude of the stride in the target. The level with the lowest key goes innermost. All levels of an uneven
    /// group have the same key, so that they stay together.
    sort_key: u64,
}

impl Level {
    pub(super) const UNUSED: Self = Self::shared(Loop::ONCE);

    pub(super) const fn shared(each: Loop) -> Self {
        Self {
            from: Counter { leaf: Leaf { extent: each.count, stride: each.from }, taken: 0 },
            to: Counter { leaf: Leaf { extent: each.count, stride: each.to }, taken: 0 },
            is_shared: true,
            sort_key: each.to.unsigned_abs(),
        }
    }

    /// The loop from the current position to the nearer end of the two leaves.
    const fn stretch(&self) -> Loop {
        let from_left = self.from.leaf.extent - self.from.taken;
        let to_left = self.to.leaf.extent - self.to.taken;
        let count = if from_left < to_left { from_left } else { to_left };
        Loop { count, from: self.from.leaf.stride, to: self.to.leaf.stride }
    }
}

/// A cursor over the leaves that have not been cut into levels yet. It coalesces them as it goes. No extent may be 0.
#[derive(Clone, Copy)]
pub(super) struct Uncut<'a> {
    /// The current leaf. Its extent is 1 only when the layout is used up.
    pub(super) head: Leaf,
    pub(super) rest: &'a [Leaf],
}

impl<'a> Uncut<'a> {
    pub(super) const fn new(mut rest: &'a [Leaf]) -> Self {
        let mut head = SINGLE;
        while let [next, later @ ..] = rest {
            let Some(coalesced) = Flat::coalesce_pair(head, *next) else { break };
            head = coalesced;
            rest = later;
        }
        Self { head, rest }
    }

    /// Cuts a leaf of `count` steps off the current leaf, whose extent `count` must divide.
    pub(super) const fn take(&mut self, count: i64) -> Leaf {
        let Leaf { extent, stride } = self.head;
        if count == extent {
            *self = Self::new(self.rest);
        } else {
            self.head = Leaf { extent: extent / count, stride: stride * count };
        }
        Leaf { extent: count, stride }
    }

    /// Cuts off `wanted` steps if that number divides the current leaf's extent, and otherwise the whole leaf.
    const fn take_towards(&mut self, wanted: i64) -> Leaf {
        self.take(if self.head.extent % wanted == 0 { wanted } else { self.head.extent })
    }
}

/// The smaller of two extents, if it divides the larger.
pub(super) const fn shared_count(a: i64, b: i64) -> Option<i64> {
    let (smaller, larger) = if a < b { (a, b) } else { (b, a) };
    if smaller == larger || larger % smaller == 0 { Some(smaller) } else { None }
}

pub(super) const fn greatest_common_divisor(mut a: i64, mut b: i64) -> i64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Cuts two layouts of one size into `levels`, which must all be `Level::UNUSED`. Returns the number of levels used.
const fn cut(from: &[Leaf], to: &[Leaf], levels: &mut [Level]) -> usize {
    let mut from = Uncut::new(from);
    let mut to = Uncut::new(to);
    let mut len = 0;
    while from.head.extent > 1 {
        if let Some(count) = shared_count(from.head.extent, to.head.extent) {
            levels[len] = Level::shared(Loop { count, from: from.take(count).stride, to: to.take(count).stride });
            len += 1;
        } else {
            len += cut_uneven_group(&mut from, &mut to, levels.split_at_mut(len).1);
        }
    }
    len
}

/// Takes leaves from both layouts until each has given the same number of elements. Returns the number of levels.
const fn cut_uneven_group(from: &mut Uncut<'_>, to: &mut Uncut<'_>, levels: &mut [Level]) -> usize {
    levels[0].from.leaf = from.take(from.head.extent);
    levels[0].to.leaf = to.take(to.head.extent);
    let mut from_size = levels[0].from.leaf.extent;
    let mut to_size = levels[0].to.leaf.extent;
    let mut from_len = 1;
    let mut to_len = 1;
    while from_size != to_size {
        let common = greatest_common_divisor(from_size, to_size);
        if common < to_size {
            levels[from_len].from.leaf = from.take_towards(to_size / common);
            from_size *= levels[from_len].from.leaf.extent;
            from_len += 1;
        } else {
            levels[to_len].to.leaf = to.take_towards(from_size / common);
            to_size *= levels[to_len].to.leaf.extent;
            to_len += 1;
        }
    }
    let len = if from_len > to_len { from_len } else { to_len };
    let mut index = 0;
    while index < len {
        levels[index].is_shared = false;
        levels[index].sort_key = levels[0].to.leaf.stride.unsigned_abs();
        index += 1;
    }
    len
}

/// Sorts the levels by their stride in the target, and merges those that continue one another. Returns the number of
/// levels that remain.
pub(super) const fn arrange(levels: &mut [Level]) -> usize {
    let mut sorted = 1;
    while sorted < levels.len() {
        let mut at = sorted;
        while at > 0 && levels[at].sort_key < levels[at - 1].sort_key {
            levels.swap(at, at - 1);
            at -= 1;
        }
        sorted += 1;
    }

    let mut len = if levels.is_empty() { 0 } else { 1 };
    let mut index = 1;
    while index < levels.len() {
        if let Some(joined) = join(&levels[len - 1], &levels[index]) {
            levels[len - 1] = Level::shared(joined);
        } else {
            levels[len] = levels[index];
            len += 1;
        }
        index += 1;
    }

    // Move the loop that is contiguous in the source to second place, so that the two innermost form a transpose.
    let mut at = len;
    while at > 2 && levels[0].is_shared && levels[0].from.leaf.stride != 1 {
        at -= 1;
        if levels[at].is_shared && levels[at].from.leaf.stride == 1 {
            levels.swap(at, at - 1);
        }
    }
    len
}

/// The merged loop, if `outer` continues `inner` in both layouts.
const fn join(inner: &Level, outer: &Level) -> Option<Loop> {
    let (first, next) = (inner.stretch(), outer.stretch());
    let joins = inner.is_shared && outer.is_shared && next.goes_on_from(first);
    if joins { Some(Loop { count: first.count * next.count, ..first }) } else { None }
}

/// Advances one layout's counters like an odometer: by `steps` in the first, carrying into the later ones, and updating
/// `offset`. Returns false when the layout has ended.
#[inline(always)]
fn advance<'a>(counters: impl Iterator<Item = &'a mut Counter>, mut steps: i64, offset: &mut i64) -> bool {
    for counter in counters {
        if counter.taken + steps < counter.leaf.extent {
            counter.taken += steps;
            *offset += steps * counter.leaf.stride;
            return true;
        }
        *offset -= counter.taken * counter.leaf.stride;
        counter.taken = 0;
        steps = 1;
    }
    false
}

/// Calls `visit` with blocks that together cover `levels`, which `arrange` has ordered.
pub(super) fn visit_levels(mut levels: &mut [Level], mut starts: Starts, visit: &mut dyn FnMut(&Block)) {
    // The two innermost shared levels are the same loops in every block. The third loop is a stretch of the next level.
    let mut loops = [Loop::ONCE; 3];
    for index in 0..2 {
        let Some(level) = levels.first() else { break };
        if !level.is_shared {
            return visit_uneven_levels(levels, starts, loops[0], visit);
        }
        loops[index] = level.stretch();
        levels = &mut levels[1..];
    }
    loop {
        let stretch = levels.first().map_or(Loop::ONCE, Level::stretch);
        loops[2] = stretch;
        visit(&Block::Even { starts, loops });
        if !advance(levels.iter_mut().map(|level| &mut level.from), stretch.count, &mut starts.from) {
            return;
        }
        advance(levels.iter_mut().map(|level| &mut level.to), stretch.count, &mut starts.to);
    }
}

/// [`visit_levels`] for levels that begin with an uneven group. `inner` is the shared loop inside that group.
///
/// Each block runs until the second leaf of either layout ends. A group may have only a few elements, so the next
/// shared loop moves into each block as its outer loop, which spreads the cost of the call to `visit`.
fn visit_uneven_levels(mut levels: &mut [Level], mut starts: Starts, inner: Loop, visit: &mut dyn FnMut(&Block)) {
    let mut outer = Loop::ONCE;
    if let Some(shared) = levels.iter().position(|level| level.is_shared) {
        outer = levels[shared].stretch();
        levels.copy_within(..shared, 1);
        levels = &mut levels[1..];
    }
    let (first, later) = levels.split_first_mut().expect("an uneven group has two levels or more");
    loop {
        let second = &later[0];
        let steps = first.from.steps_left_with(second.from).min(first.to.steps_left_with(second.to));
        let from = first.from.rows_with(second.from);
        let to = first.to.rows_with(second.to);
        visit(&Block::Uneven(UnevenBlock { starts, inner, outer, steps, from, to }));

        let rows = first.from.advance_through_rows(steps, &mut starts.from);
        if !advance(later.iter_mut().map(|level| &mut level.from), rows, &mut starts.from) {
            return;
        }
        let rows = first.to.advance_through_rows(steps, &mut starts.to);
        advance(later.iter_mut().map(|level| &mut level.to), rows, &mut starts.to);
    }
}

/// Calls `work` with at least `count` unused levels.
#[inline(always)]
fn with_levels(count: usize, work: impl FnOnce(&mut [Level])) {
    let (mut few, mut many);
    let levels: &mut [Level] = if count <= FEW_LEVELS {
        few = [Level::UNUSED; FEW_LEVELS];
        &mut few
    } else {
        many = [Level::UNUSED; MANY_LEVELS];
        &mut many
    };
    work(levels);
}

/// Visits blocks that together have each index of two layouts once. The sizes must be equal, and not 0.
pub fn for_each_block(from: &[Leaf], to: &[Leaf], starts: Starts, visit: &mut dyn FnMut(&Block)) {
    // A shared level uses up a leaf, and an uneven group has no more levels than it uses up leaves.
    with_levels(from.len() + to.len(), |levels| {
        let len = cut(from, to, levels);
        let len = arrange(&mut levels[..len]);
        visit_levels(&mut levels[..len], starts, visit);
    });
}

/// The plan of [`for_each_block`] for two static layouts, made in a `const`.
pub struct Schedule {
    levels: [Level; MANY_LEVELS],
    len: usize,
}

impl Schedule {
    /// The plan, if the types have every integer, and the sizes are equal and not 0.
    pub const fn new(from: &Outline, to: &Outline) -> Option<Self> {
        let (Some(from), Some(to)) = (from.known_leaves(), to.known_leaves()) else { return None };
        if !matches!((checked_size(&from), checked_size(&to)), (Some(size @ 1..), Some(other)) if size == other) {
            return None;
        }
        let mut levels = [Level::UNUSED; MANY_LEVELS];
        let len = cut(&from, &to, &mut levels);
        let len = arrange(levels.split_at_mut(len).0);
        Some(Self { levels, len })
    }

    /// Visits the blocks.
    pub fn for_each_block(&self, starts: Starts, visit: &mut dyn FnMut(&Block)) {
        with_levels(self.len, |levels| {
            let levels = &mut levels[..self.len];
            levels.copy_from_slice(&self.levels[..self.len]);
            visit_levels(levels, starts, visit);
        });
    }
}

/// The size, unless it or an offset overflows.
const fn checked_size(leaves: &[Leaf]) -> Option<i64> {
    let flat = Flat { leaves, swizzle: DynSwizzle::NONE, offset: 0 };
    if flat.span().is_some() { flat.size() } else { None }
}
