//! Setting every element of a view.

use super::ViewMut;
use super::nest::visit_each;
use super::pairs::with_exclusive_apart;
use crate::Layout;
use crate::algebra::check_one_for_each_mode;
use crate::values::structure::Strided;

impl<T, L: Layout> ViewMut<'_, T, L> {
    /// Sets every element. See [`as_view`](Self::as_view) for an example.
    #[inline(always)]
    pub fn fill(&mut self, value: T)
    where
        T: Clone,
    {
        self.update(|element| *element = value.clone());
    }

    /// Calls `update` with each element, in the order that suits memory.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [1, 2, 3, 4];
    /// ViewMut::new(&mut data, layout!(2:2))?.update(|element| *element *= 10);
    /// assert_eq!(data, [10, 2, 30, 4]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    pub fn update(&mut self, mut update: impl FnMut(&mut T)) {
        visit_each(self.reborrow(), |(): &(), element: &mut T| update(element));
    }

    /// Sets each element to `value` of its coordinate, which has one index for each mode. Another `RANK` fails the build.
    ///
    /// A mode with the static stride 1 goes innermost, and is written as a slice, so the compiler vectorises what it
    /// could not if each element were indexed.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [0; 6];
    /// ViewMut::new(&mut data, layout!((2, 3):(3, 1)))?.fill_with(|[row, column]| 10 * row + column);
    /// assert_eq!(data, [0, 1, 2, 10, 11, 12]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    pub fn fill_with<const RANK: usize>(&mut self, mut value: impl FnMut([usize; RANK]) -> T) {
        check_at_build!(check_one_for_each_mode::<L>(RANK));
        let mut extents = [0; RANK];
        self.layout().inner_modes().write_extents(&mut extents);
        let mut place = [0; RANK];
        let Some(axis) = L::Inner::UNIT_MODE.filter(|_| L::swizzle_numbers().bits() == 0 && self.layout().size() > 0)
        else {
            return self.iter_mut().for_each(|element| {
                *element = value(place);
                advance(&mut place, extents);
            });
        };
        let len = core::mem::replace(&mut extents[axis], 1);
        loop {
            let first = self.view.find(place.map(|index| index as i64)).expect("the place is within the extents");
            // SAFETY: the mode `axis` has `len` consecutive elements, which the view borrows exclusively.
            let run = unsafe { core::slice::from_raw_parts_mut(first, len) };
            with_exclusive_apart(
                run,
                #[inline(always)]
                |run| {
                    #[expect(clippy::needless_range_loop, reason = "a counted loop lets `value` lose its own checks")]
                    for index in 0..len {
                        let mut place = place;
                        place[axis] = index;
                        run[index] = value(place);
                    }
                },
            );
            if !advance(&mut place, extents) {
                return;
            }
        }
    }
}

/// Moves to the next coordinate, first mode fastest. Returns whether there was one.
///
/// A `Walk` would count leaves, but the caller's closure takes an index for each whole mode.
#[inline(always)]
fn advance<const RANK: usize>(place: &mut [usize; RANK], extents: [usize; RANK]) -> bool {
    for axis in 0..RANK {
        place[axis] += 1;
        if place[axis] < extents[axis] {
            return true;
        }
        place[axis] = 0;
    }
    false
}
