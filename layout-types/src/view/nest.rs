//! Runs the loops that `layout_core` plans for two layouts.
//!
//! The plan is a constant, and each `if const` here keeps the code that it rules out from being compiled at all. So
//! static layouts leave plain loops with constant bounds, whatever the optimiser inlines.
//!
//! The loops are inlined only in release builds. Unoptimised, each copy would take kilobytes of code and of stack.

use core::marker::PhantomData;

use layout_core::__private::{Loop, MAX_LOOPS, Nest, RunTimeLeaves, Schedule, Starts, for_each_block};
use layout_core::{Error, Leaf};

use super::copy::check_sizes;
use super::pairs::{Pairs, Visit};
use super::{View, ViewMut};
use crate::algebra::outline::outline_of;
use crate::type_level::storage::Storage;
use crate::values::structure::leaves_of;
use crate::{Layout, Nil};

/// A source's and a target's layout types, with the loop nest that is planned for them.
pub(super) trait Pairing {
    const NEST: &'static Nest;
}

/// The `Pairing` of two layouts.
///
/// `TARGET` is the target's place among the `RunTimeLeaves`. It is 1, or 0 if one value is both source and target: then
/// the plan knows that their run-time extents are equal.
pub(super) struct Layouts<From, To, const TARGET: u8>(PhantomData<(From, To)>);

/// A pairing with no swizzle and no static integer, so that all unswizzled layouts share one copy of the code.
pub(super) type Unswizzled = Layouts<Nil, Nil, 1>;

impl<From: Layout, To: Layout, const TARGET: u8> Pairing for Layouts<From, To, TARGET> {
    const NEST: &'static Nest = &Nest::new(outline_of::<From>(0), outline_of::<To>(TARGET));
}

impl<From: Layout, To: Layout, const TARGET: u8> Layouts<From, To, TARGET> {
    /// The plan for static layouts that have no nest.
    const SCHEDULE: &'static Option<Schedule> =
        &if Self::NEST.exists { None } else { Schedule::new(&outline_of::<From>(0), &outline_of::<To>(TARGET)) };

    /// Visits each pair of elements at the same index once.
    ///
    /// # Safety
    ///
    /// The layouts must have one size, and `pairs` the origins of two views with them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn visit<S, T, V: Visit<S, T>>(from: From, to: To, mut pairs: Pairs<S, T, V>) {
        if from.size() == 0 {
            return;
        }
        let starts = Starts { from: from.swizzle_offset(), to: to.swizzle_offset() };
        if const { Self::NEST.exists }
            && let Some(loops) = planned_loops::<Self>(&[leaves_of(from).as_slice(), leaves_of(to).as_slice(), &[]])
        {
            // SAFETY: the caller's, and the loops have each index once.
            return unsafe { visit_nest::<Self, S, T, V>(&mut pairs, starts, loops) };
        }
        if const { !Self::NEST.exists || Self::NEST.assumptions > 0 } {
            // The leaves are read again, because passing on the arrays above would force those out of registers.
            let from = leaves_of(from);
            let to = leaves_of(to);
            let leaves = [from.as_slice(), to.as_slice()];
            // SAFETY: the caller's.
            unsafe {
                if const { Self::NEST.is_swizzled() || Self::NEST.likely_run > 0 } {
                    visit_blocks::<Self, S, T, V>(pairs, starts, leaves, Self::SCHEDULE.as_ref());
                } else {
                    visit_blocks::<Unswizzled, S, T, V>(pairs, starts, leaves, Self::SCHEDULE.as_ref());
                }
            }
        }
    }
}

/// Visits each pair of elements at the same index once, unless the sizes differ.
#[inline(always)]
pub(super) fn visit_pairs<S, T, From: Layout, To: Layout>(
    from: View<'_, S, From>,
    mut to: ViewMut<'_, T, To>,
    visit: impl Visit<S, T>,
) -> Result<(), Error> {
    check_sizes(from.layout, to.layout())?;
    let pairs = Pairs { source: from.origin, target: to.as_mut_ptr(), visit };
    // SAFETY: the sizes are equal, and the origins are the views'.
    unsafe { Layouts::<From, To, 1>::visit(from.layout, to.layout(), pairs) };
    Ok(())
}

/// Visits each element once.
#[inline(always)]
pub(super) fn visit_each<T, L: Layout>(mut view: ViewMut<'_, T, L>, visit: impl Visit<(), T>) {
    let pairs = Pairs { source: core::ptr::dangling(), target: view.as_mut_ptr(), visit };
    // SAFETY: elements of no size lie at every offset of a dangling pointer, and the target is the view.
    unsafe { Layouts::<L, L, 0>::visit(view.layout(), view.layout(), pairs) };
}

/// The loops of `P`, which must have a nest, unless the run-time extents break one of its assumptions.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn planned_loops<P: Pairing>(leaves: &RunTimeLeaves<'_>) -> Option<[Loop; MAX_LOOPS]> {
    if const { P::NEST.known.is_some() && P::NEST.assumptions == 0 } {
        return const { P::NEST.known };
    }
    let mut loops = [Loop::ONCE; MAX_LOOPS];
    let mut holds = true;
    // A loop over the loops would survive optimisation, as an interpreter of the plan.
    macro_rules! fill_in {
        ($($index:literal)*) => {$(
            if const { $index < P::NEST.len } {
                loops[$index] = P::NEST.loop_at($index, leaves);
            }
            if const { $index < P::NEST.assumptions } {
                holds &= P::NEST.assumption_holds($index, leaves);
            }
        )*};
    }
    fill_in!(0 1 2 3 4 5 6 7);
    if !holds {
        return None;
    }
    if const { P::NEST.needs_ordering } {
        put_nearest_innermost(&mut loops);
    }
    if const { P::NEST.may_join } {
        lengthen_innermost::<P>(&mut loops);
    }
    Some(loops)
}

/// Merges into the innermost loop every other loop that continues it in both layouts.
#[inline(always)]
fn lengthen_innermost<P: Pairing>(loops: &mut [Loop; MAX_LOOPS]) {
    macro_rules! consider {
        ($($index:literal)*) => {$(
            if const { $index < P::NEST.len } && loops[$index].goes_on_from(loops[0]) {
                loops[0].count *= loops[$index].count;
                loops[$index].count = 1;
            }
        )*};
    }
    consider!(1 2 3 4 5 6 7);
}

/// Brings the target's smallest step innermost, which the plan cannot do for run-time strides.
#[inline(always)]
fn put_nearest_innermost(loops: &mut [Loop; MAX_LOOPS]) {
    #[inline(always)]
    fn is_nearer(candidate: Loop, inner: Loop) -> bool {
        candidate.count > 1 && (inner.count == 1 || candidate.to.unsigned_abs() < inner.to.unsigned_abs())
    }
    macro_rules! consider {
        ($($index:literal)*) => {$(
            let (inner, candidate) = (loops[0], loops[$index]);
            (loops[0], loops[$index]) = if is_nearer(candidate, inner) { (candidate, inner) } else { (inner, candidate) };
        )*};
    }
    consider!(1 2 3 4 5 6 7);
}

/// Runs the loops that [`planned_loops`] gave for `P`.
///
/// # Safety
///
/// As for the methods of [`Pairs`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn visit_nest<P: Pairing, S, T, V: Visit<S, T>>(
    pairs: &mut Pairs<S, T, V>,
    starts: Starts,
    loops: [Loop; MAX_LOOPS],
) {
    /// The given outer loops, outermost first, around the two innermost.
    macro_rules! nested {
        ($starts:expr;) => {
            // SAFETY: the caller's, since each outer loop is below its count.
            unsafe { visit_plane::<P, S, T, V>(pairs, $starts, loops[0], loops[1]) }
        };
        ($starts:expr; $index:literal $($inner:literal)*) => {{
            let starts = $starts;
            let mut step = 0;
            while step < loops[$index].count {
                nested!(starts.after(step, loops[$index]); $($inner)*);
                step += 1;
            }
        }};
    }
    if const { P::NEST.len <= 2 } {
        nested!(starts;);
    } else if const { P::NEST.len <= 4 } {
        nested!(starts; 3 2);
    } else {
        nested!(starts; 7 6 5 4 3 2);
    }
}

/// Runs the two innermost loops of `P`.
///
/// Told which stride is 1, the compiler moves a run as one piece, and turns a transpose into shuffles.
///
/// # Safety
///
/// As for the methods of [`Pairs`].
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn visit_plane<P: Pairing, S, T, V: Visit<S, T>>(
    pairs: &mut Pairs<S, T, V>,
    starts: Starts,
    inner: Loop,
    middle: Loop,
) {
    // SAFETY: the caller's. A stride is taken to be 1 only if the plan or a test says so.
    unsafe {
        if const { matches!(P::NEST.inner_is_run, Some(true)) }
            || (const { P::NEST.inner_is_run.is_none() } && inner.from == 1 && inner.to == 1)
        {
            pairs.by_row::<P>(starts, inner.count, middle);
        } else if const { P::NEST.is_transpose.is_none() } && middle.from == 1 {
            pairs.by_element::<P>(starts, inner, Loop { from: 1, ..middle });
        } else {
            pairs.by_element::<P>(starts, inner, middle);
        }
    }
}

/// Visits two layouts that have no nest, by their `schedule` if they are static, and otherwise by their `leaves`.
///
/// # Safety
///
/// As for [`Layouts::visit`], with a size that is not 0. `P` must have the layouts' swizzles.
#[inline(never)]
unsafe fn visit_blocks<P: Pairing, S, T, V: Visit<S, T>>(
    mut pairs: Pairs<S, T, V>,
    starts: Starts,
    [from, to]: [&[Leaf]; 2],
    schedule: Option<&Schedule>,
) {
    // SAFETY: the caller's, and the blocks have each index once.
    let visit = &mut |block: &_| unsafe { pairs.visit_block::<P>(block) };
    match schedule {
        Some(schedule) => schedule.for_each_block(starts, visit),
        None => for_each_block(from, to, starts, visit),
    }
}
