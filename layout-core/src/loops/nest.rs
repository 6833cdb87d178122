//! The loop nest of two layout types, planned in a `const`.
//!
//! The loops are sorted so that the smallest stride in the target is innermost. Where the layouts have a
//! `max_common_vector`, a *run* of elements that is contiguous in both, that run is the innermost loop.

use super::Loop;
use super::outline::{Amount, Outline, RunTimeLeaves, is_product};
use crate::{DynSwizzle, MAX_LEAVES};

/// The most loops in a nest.
pub const MAX_LOOPS: usize = 8;

/// A loop whose integers may be known only at run time.
#[derive(Clone, Copy)]
struct PlannedLoop {
    count: Amount,
    from: Amount,
    to: Amount,
}

/// An extent or size of the source and one of the target that the nest needs to be equal. At least one is a run-time
/// integer, so they are compared before the loops run.
#[derive(Clone, Copy)]
struct Assumption {
    in_source: Amount,
    in_target: Amount,
}

impl PlannedLoop {
    const ONCE: Self = Self { count: Amount::known(1), from: Amount::known(0), to: Amount::known(0) };

    /// The loop with the lowest key goes innermost. Loops with a run-time stride in the target go outermost.
    const fn sort_key(&self) -> u64 {
        match self.to.as_known() {
            Some(step) => step.unsigned_abs(),
            None => u64::MAX,
        }
    }
}

/// The loops that visit each index of two layouts once, provided that the sizes are equal and not 0.
#[derive(Clone, Copy)]
pub struct Nest {
    /// Whether the types give a nest of at most `MAX_LOOPS` loops. If not, the loops mean nothing, and the copy must be
    /// planned from the leaves' values.
    pub exists: bool,
    /// The number of loops in use. The remaining ones have a count of 1.
    pub len: usize,
    planned: [PlannedLoop; MAX_LOOPS],
    /// The loops, innermost first, if all their counts and strides are static.
    pub known: Option<[Loop; MAX_LOOPS]>,
    /// The number of assumptions. The loops hold only if [`assumption_holds`](Self::assumption_holds) for each.
    pub assumptions: usize,
    assumed: [Assumption; MAX_LOOPS],
    /// Whether the innermost loop has a run-time count. Outer loops may then turn out to continue it, and merge with
    /// it.
    pub may_join: bool,
    /// Whether the innermost loop must be chosen at run time, because a run-time stride in the target may be the
    /// smallest.
    pub needs_ordering: bool,
    /// Whether the innermost loop has the stride 1 in both layouts. `None` if that depends on run-time values.
    pub inner_is_run: Option<bool>,
    /// Whether the second loop has the stride 1 in the source, as in a transpose. `None` if that depends on run-time
    /// values.
    pub is_transpose: Option<bool>,
    /// The source's swizzle.
    pub from_swizzle: DynSwizzle,
    /// The target's swizzle.
    pub to_swizzle: DynSwizzle,
    /// A power of two: this many consecutive offsets stay consecutive under both swizzles, if the first offset is a
    /// multiple of it.
    pub swizzle_run: i64,
    /// The smaller of the layouts' static extents that have the stride 1, or 0 if there is none. A copy that is planned
    /// at run time often has runs of this length, and gets a fast path for them.
    pub likely_run: i64,
}

impl Nest {
    /// The value for two layouts that have no nest.
    pub const NONE: Self = Self { exists: false, ..Self::new(Outline::NO_LEAVES, Outline::NO_LEAVES) };

    /// Plans the loops over a source and a target.
    pub const fn new(mut from: Outline, mut to: Outline) -> Self {
        let by_mode = if from.len == to.len { None } else { Draft::by_mode(&from, &to) };
        let mut draft = Draft::EMPTY;
        let mut is_cut = draft.cut(&mut from, &mut to).is_some();
        // If the numbers of leaves differ, assumptions about whole modes are likelier to hold than ones about leaves.
        if let (Some(by_mode), true) = (by_mode, !is_cut || draft.assumptions > 0) {
            draft = by_mode;
            is_cut = true;
        }
        draft.join();
        draft.move_source_run_second();
        let exists = is_cut && draft.len <= MAX_LOOPS;
        let len = if exists { draft.len } else { 0 };

        let mut planned = [PlannedLoop::ONCE; MAX_LOOPS];
        let mut known = [Loop::ONCE; MAX_LOOPS];
        let mut is_known = true;
        let mut has_run_time_target = false;
        let mut index = 0;
        while index < len {
            let each = draft.loops[index];
            planned[index] = each;
            match (each.count.as_known(), each.from.as_known(), each.to.as_known()) {
                (Some(count), Some(from), Some(to)) => known[index] = Loop { count, from, to },
                _ => is_known = false,
            }
            has_run_time_target |= each.to.as_known().is_none();
            index += 1;
        }

        let [inner, middle, ..] = planned;
        let needs_ordering = len > 1 && has_run_time_target && !inner.to.is(1) && !inner.to.is(-1);
        let inner_is_run = match (is_unit(inner.from), is_unit(inner.to)) {
            _ if needs_ordering => None,
            (Some(false), _) | (_, Some(false)) => Some(false),
            (Some(true), Some(true)) => Some(true),
            _ => None,
        };
        let mut swizzle_run = kept_together(from.swizzle, to.swizzle);
        if matches!(inner_is_run, Some(true)) {
            swizzle_run = aligned_run(swizzle_run, planned.split_at(len).0, &from, &to);
        }
        Self {
            exists,
            len,
            planned,
            known: if is_known { Some(known) } else { None },
            assumptions: draft.assumptions,
            assumed: draft.assumed,
            may_join: len > 1 && inner.count.as_known().is_none(),
            needs_ordering,
            inner_is_run,
            is_transpose: if needs_ordering { None } else { is_unit(middle.from) },
            from_swizzle: from.swizzle,
            to_swizzle: to.swizzle,
            swizzle_run,
            likely_run: match (unit_extent(&from), unit_extent(&to)) {
                (Some(a), Some(b)) if b < a => b,
                (Some(extent), _) | (_, Some(extent)) => extent,
                (None, None) => 0,
            },
        }
    }

    /// Whether either layout has a swizzle.
    pub const fn is_swizzled(&self) -> bool {
        self.from_swizzle.bits() > 0 || self.to_swizzle.bits() > 0
    }

    /// One of the loops, with its run-time integers filled in.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn loop_at(&self, index: usize, leaves: &RunTimeLeaves<'_>) -> Loop {
        let planned = &self.planned[index];
        Loop { count: planned.count.value(leaves), from: planned.from.value(leaves), to: planned.to.value(leaves) }
    }

    /// Whether the assumption at `index` is true of the run-time values.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn assumption_holds(&self, index: usize, leaves: &RunTimeLeaves<'_>) -> bool {
        let assumed = &self.assumed[index];
        assumed.in_source.value(leaves) == assumed.in_target.value(leaves)
    }
}

const fn is_unit(step: Amount) -> Option<bool> {
    if let Some(step) = step.as_known() { Some(step == 1) } else { None }
}

/// The extent of the first leaf that steps by 1, if that extent is static.
const fn unit_extent(outline: &Outline) -> Option<i64> {
    let mut index = 0;
    while index < outline.len {
        let leaf = &outline.leaves[index];
        if leaf.stride.is(1) && !leaf.extent.is(1) {
            return leaf.extent.as_known();
        }
        index += 1;
    }
    None
}

/// The length of the aligned runs that neither swizzle reorders: 2 to the power of the smaller base. It means nothing
/// if neither layout has a swizzle.
const fn kept_together(from: DynSwizzle, to: DynSwizzle) -> i64 {
    let source_decides = to.bits() == 0 || (from.bits() > 0 && from.base() < to.base());
    1 << if source_decides { from.base() } else { to.base() }
}

/// The largest power of two, up to `run`, that divides the innermost loop's count, and the offset and outer strides of
/// each swizzled layout. Only static integers are considered.
const fn aligned_run(run: i64, loops: &[PlannedLoop], from: &Outline, to: &Outline) -> i64 {
    const fn bits_of(value: Option<i64>, matters: bool) -> i64 {
        if let (Some(value), true) = (value, matters) { value } else { 0 }
    }
    let from_is_swizzled = from.swizzle.bits() > 0;
    let to_is_swizzled = to.swizzle.bits() > 0;
    let mut bits = run | bits_of(loops[0].count.as_known(), true);
    bits |= bits_of(from.offset, from_is_swizzled) | bits_of(to.offset, to_is_swizzled);
    let mut index = 1;
    while index < loops.len() {
        bits |= bits_of(loops[index].from.as_known(), from_is_swizzled);
        bits |= bits_of(loops[index].to.as_known(), to_is_swizzled);
        index += 1;
    }
    1 << bits.trailing_zeros()
}

/// A cursor over an outline's leaves, which stands for the part of the layout that no loop covers yet.
pub(super) struct Remainder<'a> {
    outline: &'a Outline,
    /// The leaf that is being cut.
    index: usize,
    /// What is left of that leaf's extent. It is `None` after a last leaf has been divided by a run-time count, or a
    /// run-time extent by any count, because an `Amount` cannot hold a quotient.
    extent: Option<Amount>,
    stride: Amount,
}

impl<'a> Remainder<'a> {
    pub(super) const fn starting_at(outline: &'a Outline, index: usize) -> Self {
        if index == outline.len {
            return Self { outline, index, extent: None, stride: Amount::known(0) };
        }
        let leaf = &outline.leaves[index];
        Self { outline, index, extent: Some(leaf.extent), stride: leaf.stride }
    }

    const fn is_empty(&self) -> bool {
        self.index == self.outline.len
    }

    const fn is_last(&self) -> bool {
        self.index + 1 == self.outline.len
    }

    const fn known_extent(&self) -> Option<i64> {
        if let Some(extent) = &self.extent { extent.as_known() } else { None }
    }

    const fn drop_leaf(&mut self) {
        *self = Self::starting_at(self.outline, self.index + 1);
    }

    /// Cuts a loop of `count` steps off the current leaf, and returns the loop's stride. Fails if `count` does not
    /// divide a static extent, or if the extent is a run-time integer and the leaf is not the last.
    pub(super) const fn take(&mut self, count: i64) -> Option<Amount> {
        let stride = self.stride;
        match self.known_extent() {
            Some(extent) if extent == count => self.drop_leaf(),
            None if !self.is_last() => return None,
            _ if self.shorten(Amount::known(count)).is_none() => return None,
            _ => {}
        }
        Some(stride)
    }

    /// Divides the leaf's extent by `count`, and multiplies its stride by `count`. Fails if a static extent does not
    /// divide, or if the stride would have too many run-time factors.
    const fn shorten(&mut self, count: Amount) -> Option<()> {
        self.extent = match (self.known_extent(), count.as_known()) {
            (Some(extent), Some(count)) if count > 0 && extent % count == 0 => Some(Amount::known(extent / count)),
            (Some(_), Some(_)) => return None,
            _ => None,
        };
        let Some(stride) = self.stride.times(count) else { return None };
        self.stride = stride;
        Some(())
    }
}

/// A nest that is being planned. Its loops are kept in the order of their `sort_key`.
struct Draft {
    loops: [PlannedLoop; MAX_LEAVES],
    len: usize,
    assumed: [Assumption; MAX_LOOPS],
    assumptions: usize,
}

impl Draft {
    const EMPTY: Self = Self {
        loops: [PlannedLoop::ONCE; MAX_LEAVES],
        len: 0,
        assumed: [Assumption { in_source: Amount::known(1), in_target: Amount::known(1) }; MAX_LOOPS],
        assumptions: 0,
    };

    /// Cuts each top-level mode of the source together with the same mode of the target, and records the assumption
    /// that their sizes are equal. Returns `None` if that fails, or if all extents are static and so need no
    /// assumption.
    const fn by_mode(from: &Outline, to: &Outline) -> Option<Self> {
        if from.rank() != to.rank() || (from.has_known_extents() && to.has_known_extents()) {
            return None;
        }
        let mut draft = Self::EMPTY;
        let mut mode = 0;
        while mode < from.rank() {
            let mut from_mode = from.mode(mode);
            let mut to_mode = to.mode(mode);
            mode += 1;
            // The layouts have equal sizes, so the last pair of modes needs no assumption.
            if mode < from.rank() {
                let (Some(in_source), Some(in_target)) = (from_mode.size(), to_mode.size()) else { return None };
                if !draft.assume(in_source, in_target) {
                    return None;
                }
            }
            if draft.cut(&mut from_mode, &mut to_mode).is_none() {
                return None;
            }
        }
        Some(draft)
    }

    /// Records that two amounts must be equal. Returns false if they are known to differ, or if the list is full.
    const fn assume(&mut self, in_source: Amount, in_target: Amount) -> bool {
        if is_product(1, in_source, in_target) {
            return true;
        }
        if (in_source.as_known().is_some() && in_target.as_known().is_some()) || self.assumptions == MAX_LOOPS {
            return false;
        }
        self.assumed[self.assumptions] = Assumption { in_source, in_target };
        self.assumptions += 1;
        true
    }

    /// Cuts two layouts of one size wherever either has a boundary between leaves, and adds a loop for each piece.
    /// Fails if static extents do not divide each other, or if a limit is reached.
    const fn cut(&mut self, from: &mut Outline, to: &mut Outline) -> Option<()> {
        // Run-time extents can only be paired by position. If the numbers of leaves are equal, coalescing could make
        // them unequal, so it is skipped.
        if from.len != to.len || (from.has_known_extents() && to.has_known_extents()) {
            from.coalesce();
            to.coalesce();
        }
        let mut from = Remainder::starting_at(from, 0);
        let mut to = Remainder::starting_at(to, 0);
        while !from.is_empty() && !to.is_empty() {
            // The shorter of the two leaves becomes the loop. A layout's last leaf covers all that remains, so it is
            // never the shorter.
            let (from_is_longer, to_is_longer) = match (from.known_extent(), to.known_extent()) {
                _ if from.is_last() || to.is_last() => (!to.is_last(), !from.is_last()),
                (Some(from_extent), Some(to_extent)) => (from_extent > to_extent, to_extent > from_extent),
                _ => (false, false),
            };
            let target_counts = from_is_longer || (!to_is_longer && to.known_extent().is_some());
            let count = match (from.extent, to.extent) {
                (in_source, Some(count)) if target_counts || in_source.is_none() => count,
                (Some(count), _) => count,
                _ => return None,
            };
            // If neither leaf is known to be longer, assume that they are equal. The last two always are.
            if let (Some(in_source), Some(in_target)) = (from.extent, to.extent)
                && !(from_is_longer || to_is_longer || from.is_last())
                && !self.assume(in_source, in_target)
            {
                return None;
            }
            if !self.insert(PlannedLoop { count, from: from.stride, to: to.stride }) {
                return None;
            }

            if !from_is_longer {
                from.drop_leaf();
            } else if from.shorten(count).is_none() {
                return None;
            }
            if !to_is_longer {
                to.drop_leaf();
            } else if to.shorten(count).is_none() {
                return None;
            }
        }
        Some(())
    }

    /// Adds a loop in sorted order, unless its count is 1. Returns whether there was room.
    const fn insert(&mut self, new: PlannedLoop) -> bool {
        if new.count.is(1) {
            return true;
        }
        if self.len == self.loops.len() {
            return false;
        }
        let mut at = self.len;
        while at > 0 && new.sort_key() < self.loops[at - 1].sort_key() {
            self.loops[at] = self.loops[at - 1];
            at -= 1;
        }
        self.loops[at] = new;
        self.len += 1;
        true
    }

    /// Merges neighbouring loops where the types show that the outer continues the inner in both layouts.
    const fn join(&mut self) {
        let given = self.len;
        let mut index = 1;
        self.len = if given == 0 { 0 } else { 1 };
        while index < given {
            let outer = self.loops[index];
            let inner = &mut self.loops[self.len - 1];
            if let (Some(count), Some(more)) = (inner.count.as_known(), outer.count.as_known())
                && let Some(both) = count.checked_mul(more)
                && is_product(count, inner.from, outer.from)
                && is_product(count, inner.to, outer.to)
            {
                inner.count = Amount::known(both);
            } else {
                self.loops[self.len] = outer;
                self.len += 1;
            }
            index += 1;
        }
    }

    /// If the innermost loop is not contiguous in the source, moves the loop that is to second place. The two innermost
    /// loops then form a transpose, which uses whole cache lines of both layouts.
    const fn move_source_run_second(&mut self) {
        let mut at = self.len;
        while at > 2 && !self.loops[0].from.is(1) {
            at -= 1;
            if self.loops[at].from.is(1) {
                self.loops.swap(at, at - 1);
            }
        }
    }
}
