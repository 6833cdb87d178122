//! Copying between views.

use layout_core::{Error, ErrorKind};

use super::{View, ViewMut};
use crate::Layout;
use crate::modes::{PerLeaf, Strided, leaves_of};
use crate::storage::Storage;

/// Copies each element to the same index of another view. The shapes may differ.
///
/// **Refused** if the sizes differ: at compile time if both are static, and otherwise by a panic.
///
/// ```
/// use layout_types::prelude::*;
///
/// let mut columns = [0; 6];
/// copy(View::new(&[1, 2, 3, 4, 5, 6], layout!((2, 3):(3, 1)))?, ViewMut::new(&mut columns, layout!((2, 3):(1, 2)))?);
/// assert_eq!(columns, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), layout_types::Error>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn copy<T: Copy, From: Layout, To: Layout>(from: View<'_, T, From>, to: ViewMut<'_, T, To>) {
    const {
        if let (Some(from), Some(to)) = (From::Inner::COUNT, To::Inner::COUNT) {
            assert!(from == to, "cannot copy between views of different sizes\nhelp: tile the larger one first");
        }
    }
    if let Err(error) = try_copy(from, to) {
        panic!("{error}");
    }
}

/// [`copy`], returning a refusal as an error. Nothing is written then.
#[inline(always)]
pub fn try_copy<T: Copy, From: Layout, To: Layout>(
    from: View<'_, T, From>,
    mut to: ViewMut<'_, T, To>,
) -> Result<(), Error> {
    #[cold]
    fn refusal(from: impl Layout, to: impl Layout) -> Error {
        let problem = format_args!("cannot copy {from} to {to}: the sizes are {} and {}", from.size(), to.size());
        Error::new(ErrorKind::Operand, format_args!("{problem}\nhelp: tile the larger one first"))
    }
    if from.layout.size() != to.layout().size() {
        return Err(refusal(from.layout, to.layout()));
    }
    if from.layout.size() > 0 && !copy_by_leaf(from, &mut to) {
        to.iter_mut().zip(from.iter()).for_each(|(target, source)| *target = *source);
    }
    Ok(())
}

/// One loop of a copy.
#[derive(Clone, Copy)]
struct Loop {
    count: i64,
    from: i64,
    to: i64,
}

const ONCE: Loop = Loop { count: 1, from: 0, to: 0 };

/// Copies with one loop for each leaf, the target's smallest strides innermost, if the two have the same extents.
///
/// The arrays here have a constant length, so they dissolve, and static leaves become constants in the loops.
#[inline(always)]
fn copy_by_leaf<T: Copy, From: Layout, To: Layout>(from: View<'_, T, From>, to: &mut ViewMut<'_, T, To>) -> bool {
    let leaves = To::Inner::LEAVES;
    if From::Inner::LEAVES != leaves {
        return false;
    }
    let (sources, targets) = (leaves_of(from.layout), leaves_of(to.layout()));
    let mut loops: PerLeaf<Loop, To> = Storage::filled(ONCE);
    let (sources, targets, loops) = (sources.as_slice(), targets.as_slice(), loops.as_mut_slice());
    for leaf in 0..leaves {
        if sources[leaf].extent != targets[leaf].extent {
            return false;
        }
        loops[leaf] = Loop { count: targets[leaf].extent, from: sources[leaf].stride, to: targets[leaf].stride };
    }
    // A stride of 0, which only a leaf of extent 1 has here, wraps round to come last.
    let nearness = |each: Loop| each.to.unsigned_abs().wrapping_sub(1);
    for place in 0..2 {
        for leaf in place + 1..leaves {
            let (held, other) = (loops[place], loops[leaf]);
            (loops[place], loops[leaf]) = if nearness(other) < nearness(held) { (other, held) } else { (held, other) };
        }
    }

    let (inner, middle) = (*loops.first().unwrap_or(&ONCE), *loops.get(1).unwrap_or(&ONCE));
    let (mut source, mut target) = (from.layout.swizzle_offset(), to.layout().swizzle_offset());
    let mut counters: PerLeaf<i64, To> = Storage::filled(0);
    let counters = counters.as_mut_slice();
    'planes: loop {
        // Told which stride is 1, the compiler moves a run as one piece, and turns a transpose into shuffles.
        // SAFETY: the counters are below their leaves' extents, so the plane lies in both views.
        unsafe {
            if inner.from == 1 && inner.to == 1 {
                copy_plane(from, to, [source, target], Loop { from: 1, to: 1, ..inner }, middle);
            } else if middle.from == 1 {
                copy_plane(from, to, [source, target], inner, Loop { from: 1, ..middle });
            } else {
                copy_plane(from, to, [source, target], inner, middle);
            }
        }
        for leaf in 2..leaves {
            let more = counters[leaf] + 1 < loops[leaf].count;
            let steps = if more { 1 } else { -counters[leaf] };
            counters[leaf] += steps;
            (source, target) = (source + steps * loops[leaf].from, target + steps * loops[leaf].to);
            if more {
                continue 'planes;
            }
        }
        return true;
    }
}

/// # Safety
///
/// Every offset that the two loops reach from `starts`, before the swizzle, must be one of the view's own.
#[inline(always)]
unsafe fn copy_plane<T: Copy, From: Layout, To: Layout>(
    from: View<'_, T, From>,
    to: &mut ViewMut<'_, T, To>,
    starts: [i64; 2],
    inner: Loop,
    outer: Loop,
) {
    let runs = inner.from == 1 && inner.to == 1 && From::SWIZZLE.bits() == 0 && To::SWIZZLE.bits() == 0;
    for row in 0..outer.count {
        let (source, target) = (starts[0] + row * outer.from, starts[1] + row * outer.to);
        if runs {
            // SAFETY: each view borrows these consecutive offsets, and the target's borrow is exclusive.
            unsafe { to.view.address(target).copy_from_nonoverlapping(from.address(source), inner.count as usize) };
            continue;
        }
        for step in 0..inner.count {
            let source = from.address(From::SWIZZLE.apply(source + step * inner.from));
            // SAFETY: each view borrows its element.
            unsafe { *to.view.address(To::SWIZZLE.apply(target + step * inner.to)) = *source };
        }
    }
}
