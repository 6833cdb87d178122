//! Elements of a view.

use core::ops::{Index, IndexMut};

use layout_core::Leaf;

use super::{View, ViewMut};
use crate::algebra::{Indexing, IndexingWithin, offset_of};
use crate::values::structure::detached;
use crate::values::structure::{Structure, with_flat};
use crate::{Coord, Layout, Offsets};

#[cold]
#[inline(never)]
#[track_caller]
fn out_of_bounds(coordinate: impl Coord, layout: impl Layout) -> ! {
    panic!("the coordinate {} is outside {layout}", coordinate.notation())
}

impl<'a, T, L: Layout> View<'a, T, L> {
    /// The address of an offset.
    #[inline(always)]
    pub(super) fn address(&self, offset: i64) -> *mut T {
        self.origin.wrapping_offset(offset as isize).cast_mut()
    }

    /// The elements as one run of memory, if index `i` has the offset `i`.
    #[inline(always)]
    fn run(&self) -> Option<*mut [T]> {
        let (len, is_run) = (self.layout.size(), is_consecutive(self.layout));
        let first = if len == 0 { core::ptr::dangling_mut() } else { self.origin.cast_mut() };
        // Without this, an `Option` of the slice is tested for null. In a branch, the optimiser would forget it.
        // SAFETY: a run that is not empty has an element at the origin.
        unsafe { core::hint::assert_unchecked(!(is_run & first.is_null())) };
        (is_run || len == 0).then_some(core::ptr::slice_from_raw_parts_mut(first, len))
    }

    /// The address of an element. The caller checks the structure of `coordinate` at compile time.
    #[inline(always)]
    fn locate(&self, coordinate: impl Coord) -> Option<*mut T> {
        coordinate
            .lies_in(Structure::inner_modes(self.layout))
            .then(|| self.address(offset_of(self.layout, coordinate)))
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn locate_or_panic(&self, coordinate: impl Coord) -> *mut T {
        match self.locate(coordinate) {
            Some(element) => element,
            None => out_of_bounds(coordinate, detached(self.layout)),
        }
    }

    /// The element at a coordinate, if that is within the shape. See [`View`] for an example.
    #[inline(always)]
    pub fn get<C: Coord>(&self, coordinate: C) -> Option<&'a T> {
        check_at_build!(Indexing::<L, C>::PLAN.accept());
        // SAFETY: the coordinate is within the shape, so the view borrows its element.
        self.locate(coordinate).map(|element| unsafe { &*element })
    }

    /// The elements as a slice, if they lie one after another in the order of the indices.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let matrix = View::new(&[1, 2, 3, 4], layout!((2, 2):(2, 1)))?;
    /// assert_eq!((matrix.slice((1, Keep)).as_slice(), matrix.slice((Keep, 1)).as_slice()), (Some(&[3, 4][..]), None));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    pub fn as_slice(&self) -> Option<&'a [T]> {
        // SAFETY: the view borrows the offsets from 0 to its size.
        self.run().map(|run| unsafe { &*run })
    }

    /// The elements, in the order of the indices. See [`with_origin`](Self::with_origin) for an example.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a T> + use<'a, T, L> {
        let view = *self;
        // SAFETY: the view borrows the element at each of its offsets.
        Offsets::new(self.layout).map(move |offset| unsafe { &*view.address(offset) })
    }
}

/// Whether index `i` has the offset `i`.
#[inline(always)]
fn is_consecutive(layout: impl Layout) -> bool {
    with_flat(layout, |flat| {
        let next = |stride: i64, leaf: &Leaf| (leaf.extent == 1 || leaf.stride == stride).then(|| stride * leaf.extent);
        flat.swizzle.bits() == 0 && flat.offset == 0 && flat.leaves.iter().try_fold(1, next).is_some()
    })
}

impl<'a, T, L: Layout> ViewMut<'a, T, L> {
    /// The elements as a slice, if they lie one after another in the order of the indices.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [1, 2, 3, 4];
    /// ViewMut::new(&mut data, layout!((2, 2):(2, 1)))?.slice((1, Keep)).into_slice().unwrap().reverse();
    /// assert_eq!(data, [1, 2, 4, 3]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    pub fn into_slice(self) -> Option<&'a mut [T]> {
        // SAFETY: the view borrows the offsets from 0 to its size exclusively, and it is consumed.
        self.view.run().map(|run| unsafe { &mut *run })
    }

    /// The element at a coordinate, if that is within the shape.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [1, 2];
    /// let mut view = ViewMut::new(&mut data, layout!(2:1))?;
    /// *view.get_mut(1).unwrap() += 5;
    /// assert_eq!((view.get(1), view.get(2)), (Some(&7), None));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    pub fn get_mut<C: Coord>(&mut self, coordinate: C) -> Option<&mut T> {
        check_at_build!(Indexing::<L, C>::PLAN.accept());
        // SAFETY: the coordinate is within the shape, so the view borrows its element, exclusively.
        self.view.locate(coordinate).map(|element| unsafe { &mut *element })
    }

    /// The element at a coordinate, for reading. See [`get_mut`](Self::get_mut) for an example.
    #[inline(always)]
    pub fn get<C: Coord>(&self, coordinate: C) -> Option<&T> {
        check_at_build!(Indexing::<L, C>::PLAN.accept());
        // SAFETY: the coordinate is within the shape, so the view borrows its element.
        self.view.locate(coordinate).map(|element| unsafe { &*element })
    }

    /// The elements, in the order of the indices.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [0; 4];
    /// ViewMut::new(&mut data, layout!((2, 2):(2, 1)))?.iter_mut().zip(0..).for_each(|(element, i)| *element = i);
    /// assert_eq!(data, [0, 2, 1, 3]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline]
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut T> {
        let view = self.reborrow();
        // SAFETY: the view borrows the element at each of its offsets exclusively, and no offset repeats.
        Offsets::new(view.layout()).map(move |offset| unsafe { &mut *{ &view }.view.address(offset) })
    }
}

impl<T, L: Layout, C: Coord> Index<C> for View<'_, T, L> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, coordinate: C) -> &T {
        check_at_build!(IndexingWithin::<L, C>::PLAN.accept());
        // SAFETY: as in `get`.
        unsafe { &*self.locate_or_panic(coordinate) }
    }
}

impl<T, L: Layout, C: Coord> Index<C> for ViewMut<'_, T, L> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, coordinate: C) -> &T {
        check_at_build!(IndexingWithin::<L, C>::PLAN.accept());
        // SAFETY: as in `get`.
        unsafe { &*self.view.locate_or_panic(coordinate) }
    }
}

impl<T, L: Layout, C: Coord> IndexMut<C> for ViewMut<'_, T, L> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, coordinate: C) -> &mut T {
        check_at_build!(IndexingWithin::<L, C>::PLAN.accept());
        // SAFETY: as in `get_mut`.
        unsafe { &mut *self.view.locate_or_panic(coordinate) }
    }
}
