//! Elements of a view with a run-time layout.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use layout_core::__private::{Flat, flat_layout};
use layout_core::{DynLayout, DynSwizzle, Leaf};

use super::{DynView, DynViewMut, HAS_OFFSETS, modes_of, size_of_leaves};
use crate::values::structure::to_usize;

/// A layout's offsets in the order of its indices, found by counting instead of dividing.
fn offsets(layout: &DynLayout) -> impl ExactSizeIterator<Item = i64> + use<> {
    let Flat { leaves, swizzle, mut offset } = flat_layout(layout).expect(HAS_OFFSETS);
    let mut counters: Vec<(Leaf, i64)> = leaves.iter().map(|&leaf| (leaf, 0)).collect();
    (0..to_usize(size_of_leaves(leaves))).map(move |_| {
        let current = swizzle.apply(offset);
        for (leaf, steps) in &mut counters {
            if *steps + 1 < leaf.extent {
                *steps += 1;
                offset += leaf.stride;
                break;
            }
            offset -= core::mem::take(steps) * leaf.stride;
        }
        current
    })
}

impl<'a, T> DynView<'a, T> {
    /// The address of an offset.
    pub(super) fn address(&self, offset: i64) -> *mut T {
        self.origin.wrapping_offset(offset as isize).cast_mut()
    }

    /// The address of an element, if `coordinate` has an index within each mode.
    fn locate(&self, coordinate: &[usize]) -> Option<*mut T> {
        let modes = modes_of(&self.layout);
        if modes.len() != coordinate.len() {
            return None;
        }
        let Flat { swizzle, mut offset, .. } = flat_layout(&self.layout).expect(HAS_OFFSETS);
        for (leaves, &index) in modes.zip(coordinate) {
            let index = i64::try_from(index).ok().filter(|&index| index < size_of_leaves(leaves))?;
            offset += Flat { leaves, swizzle: DynSwizzle::NONE, offset: 0 }.at(index)?;
        }
        Some(self.address(swizzle.apply(offset)))
    }

    #[track_caller]
    fn locate_or_panic(&self, coordinate: &[usize]) -> *mut T {
        match self.locate(coordinate) {
            Some(element) => element,
            None => panic!("the coordinate {coordinate:?} is outside {}", self.layout),
        }
    }

    /// The element at a coordinate, if that has one index within each mode. See [`DynView`] for an example.
    pub fn get(&self, coordinate: &[usize]) -> Option<&'a T> {
        // SAFETY: the coordinate is within the shape, so the view borrows its element.
        self.locate(coordinate).map(|element| unsafe { &*element })
    }

    /// The elements in the order of the indices, which is first mode fastest. See [`with_origin`](Self::with_origin)
    /// for an example.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a T> + use<'a, T> {
        let view = self.clone();
        // SAFETY: the view borrows the element at each of its offsets.
        offsets(&self.layout).map(move |offset| unsafe { &*view.address(offset) })
    }
}

impl<T> DynViewMut<'_, T> {
    /// The element at a coordinate, if that has one index within each mode.
    ///
    /// ```
    /// let mut data = [1, 2];
    /// let mut view = layout_types::DynViewMut::row_major(&mut data, &[2])?;
    /// *view.get_mut(&[1]).unwrap() += 5;
    /// assert_eq!((view.get(&[1]), view.get(&[2]), view.get(&[1, 0])), (Some(&7), None, None));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    pub fn get_mut(&mut self, coordinate: &[usize]) -> Option<&mut T> {
        // SAFETY: the coordinate is within the shape, so the view borrows its element, exclusively.
        self.view.locate(coordinate).map(|element| unsafe { &mut *element })
    }

    /// The element at a coordinate, for reading. See [`get_mut`](Self::get_mut) for an example.
    pub fn get(&self, coordinate: &[usize]) -> Option<&T> {
        self.view.get(coordinate)
    }

    /// The elements in the order of the indices, which is first mode fastest. See [`as_view`](Self::as_view) for an
    /// example.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut T> {
        let view = self.reborrow();
        // SAFETY: the view borrows the element at each of its offsets exclusively, and no offset repeats.
        offsets(view.layout()).map(move |offset| unsafe { &mut *{ &view }.view.address(offset) })
    }
}

/// The coordinate is an array, a slice or a vector, with one index for each mode.
impl<T, C: AsRef<[usize]>> Index<C> for DynView<'_, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, coordinate: C) -> &T {
        // SAFETY: as in `get`.
        unsafe { &*self.locate_or_panic(coordinate.as_ref()) }
    }
}

impl<T, C: AsRef<[usize]>> Index<C> for DynViewMut<'_, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, coordinate: C) -> &T {
        &self.view[coordinate]
    }
}

impl<T, C: AsRef<[usize]>> IndexMut<C> for DynViewMut<'_, T> {
    #[track_caller]
    fn index_mut(&mut self, coordinate: C) -> &mut T {
        // SAFETY: as in `get_mut`.
        unsafe { &mut *self.view.locate_or_panic(coordinate.as_ref()) }
    }
}
