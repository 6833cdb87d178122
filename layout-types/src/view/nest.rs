//! Runs the loop nest that `layout_core` plans for two layouts.

use layout_core::__private::MAX_LOOPS;
use layout_core::Error;

use super::copy::check_sizes;
use super::{View, ViewMut};
use crate::Layout;
use crate::call::Call;
use crate::operand::{Describe, detached};
use crate::type_level::{Known, RUN_TIME, copies, op};

/// Calls `work` so that the optimiser knows that nothing else reaches `elements`, which lets it vectorise.
///
/// It learns that only from a reference among a function's parameters. Going through a pointer to the function keeps
/// rustc from inlining the parameter away first.
#[inline(always)]
pub(super) fn with_exclusive<T, Work: FnOnce(&mut [T])>(elements: &mut [T], work: Work) {
    #[inline]
    fn call<T>(elements: &mut [T], work: impl FnOnce(&mut [T])) {
        work(elements);
    }
    let call: fn(&mut [T], Work) = call;
    call(elements, work);
}

/// What is done with each pair of elements.
pub(super) trait Visit<S, T> {
    fn one(&mut self, source: &S, target: &mut T);

    #[inline(always)]
    fn run(&mut self, sources: &[S], targets: &mut [T]) {
        for (source, target) in sources.iter().zip(targets) {
            self.one(source, target);
        }
    }
}

impl<S, T, F: FnMut(&S, &mut T)> Visit<S, T> for F {
    #[inline(always)]
    fn one(&mut self, source: &S, target: &mut T) {
        self(source, target);
    }
}

#[derive(Clone, Copy)]
struct Loop {
    count: i64,
    from: i64,
    to: i64,
}

/// The result of `common_loops`. Whatever the types knew is a constant here once the plan is inlined.
#[derive(Clone, Copy)]
struct Nest {
    /// Whether the innermost loop is contiguous in both memories, swizzles included.
    contiguous: bool,
    loops: [Loop; MAX_LOOPS],
}

/// Writes a statement out for each loop but the innermost two, so that no index is computed at run time.
macro_rules! for_outer_loops {
    (|$index:ident| $body:block) => { for_outer_loops!(@each $index $body 2 3 4 5 6 7) };
    (@each $index:ident $body:block $($each:literal)*) => { $({ let $index = $each; $body })* };
}

impl Describe for Nest {
    type Term = copies<Known<typenum::B0, typenum::U<{ 1 + 3 * MAX_LOOPS }>>, RUN_TIME>;
    gate!();
    zeroed!(Self { contiguous: false, loops: [Loop { count: 0, from: 0, to: 0 }; MAX_LOOPS] });
    const INTEGERS: usize = 1 + 3 * MAX_LOOPS;

    #[inline(always)]
    fn load_integers(integers: &[i64]) -> crate::operand::Unchecked<Self> {
        let at = |k: usize| Loop { count: integers[3 * k + 1], from: integers[3 * k + 2], to: integers[3 * k + 3] };
        crate::operand::Unchecked {
            value: Self {
                contiguous: integers[0] != 0,
                loops: [at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)],
            },
        }
    }
}

impl Nest {
    /// Brings the target's smallest step innermost, which the plan cannot do for run-time strides.
    #[inline(always)]
    fn order(&mut self) {
        // A stride of 0, which only a loop of one step has here, wraps round to come last.
        let nearness = |each: Loop| each.to.unsigned_abs().wrapping_sub(1);
        let mut raise = |index: usize| {
            let (held, other) = (self.loops[0], self.loops[index]);
            let nearer = nearness(other) < nearness(held) && other.count > 1;
            (self.loops[0], self.loops[index]) = if nearer { (other, held) } else { (held, other) };
        };
        raise(1);
        for_outer_loops!(|index| { raise(index) });
    }
}

/// Visits each pair of elements at the same index once, unless the sizes differ.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg_attr(debug_assertions, inline)]
pub(super) fn visit_pairs<S, T, From: Layout, To: Layout>(
    from: View<'_, S, From>,
    mut to: ViewMut<'_, T, To>,
    mut visit: impl Visit<S, T>,
) -> Result<(), Error> {
    check_sizes(from.layout, to.layout())?;
    if from.layout.size() == 0 {
        return Ok(());
    }
    let Some(mut nest) = Call::<op::common_loops, From, To, (), Nest>::follow_plan(from.layout, to.layout(), ()) else {
        let to = ViewMut::exclusive(View { layout: detached(to.layout()), ..to.view });
        visit_by_index(View { layout: detached(from.layout), ..from }, to, visit);
        return Ok(());
    };
    nest.order();
    let ([inner, middle, ..], unswizzled) =
        (nest.loops, From::swizzle_numbers().bits() == 0 && To::swizzle_numbers().bits() == 0);
    let (mut starts, mut counters) = ([from.layout.swizzle_offset(), to.layout().swizzle_offset()], [0; MAX_LOOPS]);
    'planes: loop {
        let mut plane = Plane { from, to: &mut to, starts, visit: &mut visit };
        // Told which stride is 1, the compiler moves a run as one piece, and turns a transpose into shuffles.
        // SAFETY: the counters are below their loops' counts, so the plane lies in both views.
        unsafe {
            if nest.contiguous {
                plane.by_run(inner.count as usize, middle);
            } else if middle.from == 1 && middle.count > 1 {
                plane.by_element(inner, Loop { from: 1, ..middle });
            } else if unswizzled && inner.from == 1 && inner.to == 1 {
                plane.by_run(inner.count as usize, middle);
            } else {
                plane.by_element(inner, middle);
            }
        }
        for_outer_loops!(|index| {
            let Loop { count, from, to } = nest.loops[index];
            if count > 1 {
                let more = counters[index] + 1 < count;
                let steps = if more { 1 } else { -counters[index] };
                counters[index] += steps;
                starts = [starts[0] + steps * from, starts[1] + steps * to];
                if more {
                    continue 'planes;
                }
            }
        });
        return Ok(());
    }
}

/// For shapes that cannot be cut alike, such as (2,3) and (3,2).
#[inline(never)]
fn visit_by_index<S, T>(
    from: View<'_, S, impl Layout>,
    mut to: ViewMut<'_, T, impl Layout>,
    mut visit: impl Visit<S, T>,
) {
    from.iter().zip(to.iter_mut()).for_each(|(source, target)| visit.one(source, target));
}

/// The two innermost loops.
///
/// For each of its methods, every offset that the loops reach from `starts`, before the swizzle, must be one of the
/// view's own.
struct Plane<'p, 'f, 't, S, T, From, To, V> {
    from: View<'f, S, From>,
    to: &'p mut ViewMut<'t, T, To>,
    starts: [i64; 2],
    visit: &'p mut V,
}

impl<S, T, From: Layout, To: Layout, V: Visit<S, T>> Plane<'_, '_, '_, S, T, From, To, V> {
    #[inline(always)]
    fn addresses(&self, source: i64, target: i64) -> (*const S, *mut T) {
        let source = self.from.address(From::swizzle_numbers().apply(self.starts[0] + source));
        (source, self.to.view.address(To::swizzle_numbers().apply(self.starts[1] + target)))
    }

    /// Each step of `outer` must also start `len` elements that are consecutive in both memories.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    unsafe fn by_run(&mut self, len: usize, outer: Loop) {
        for row in 0..outer.count {
            let (source, target) = self.addresses(row * outer.from, row * outer.to);
            // SAFETY: each view borrows these elements, and the target's borrow is exclusive.
            let runs =
                unsafe { (core::slice::from_raw_parts(source, len), core::slice::from_raw_parts_mut(target, len)) };
            with_exclusive(
                runs.1,
                #[inline(always)]
                |targets| self.visit.run(runs.0, targets),
            );
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    unsafe fn by_element(&mut self, inner: Loop, outer: Loop) {
        for row in 0..outer.count {
            for step in 0..inner.count {
                let (source, target) =
                    self.addresses(row * outer.from + step * inner.from, row * outer.to + step * inner.to);
                // SAFETY: each view borrows its element, and the target's borrow is exclusive.
                unsafe { self.visit.one(&*source, &mut *target) };
            }
        }
    }
}
