//! Layouts over memory.
//!
//! Every view upholds one invariant: each offset of its layout, counted from its pointer, is an element that it
//! borrows, and in a mutable view no two indices share an element. The constructors prove that once. Parts of a view
//! inherit it from the rules in `layout_core`, which keep a part within its parent's indices, and for a mutable view
//! repeat none.

#![allow(unsafe_code)]
#![allow(clippy::type_complexity, reason = "a result is named by its operation and operands")]

mod access;
mod copy;
#[cfg(feature = "alloc")]
mod dynamic;
mod fill;
mod fragment;
#[cfg_attr(not(all(feature = "faer", feature = "nalgebra", feature = "ndarray")), allow(dead_code))]
mod interop;
mod masked;
mod nest;
mod pairs;
#[cfg(feature = "rayon")]
mod parallel;
mod parts;
mod proofs;
mod recast;

use core::marker::PhantomData;

use layout_core::Error;

pub use copy::{axpby, copy, copy_if, try_copy, zip_each};
#[cfg(feature = "alloc")]
pub use dynamic::{DynView, DynViewMut};
pub use fragment::{Align16, Align32, Align64, Align128, Fragment};
pub(crate) use fragment::{check_fragment, check_fragment_like};
pub use parts::{Tile, results};

use crate::Layout;
use crate::algebra::Indexing;
use proofs::{check_injective, check_span};

/// A slice, read through a layout.
///
/// ```
/// use layout_types::prelude::*;
///
/// let data = [1, 2, 3, 4, 5, 6];
/// let matrix = View::new(&data, layout!((2, 3):(3, 1)))?;
/// assert_eq!((matrix[(1, 0)], matrix.get((2, 0))), (4, None));
/// # Ok::<(), layout_types::Error>(())
/// ```
pub struct View<'a, T, L> {
    /// Where offset 0 is. That need not be an element, so it is only ever moved with wrapping arithmetic.
    origin: *const T,
    layout: L,
    borrow: PhantomData<&'a [T]>,
}

/// A slice, written through a layout in which no two indices share an element.
///
/// ```
/// use layout_types::prelude::*;
///
/// let mut data = [0; 6];
/// ViewMut::new(&mut data, layout!((2, 3):(1, 2)))?[(1, 2)] = 7;
/// assert_eq!(data, [0, 0, 0, 0, 0, 7]);
/// assert!(ViewMut::new(&mut data, layout!((2, 3):(1, 0))).is_err());
/// # Ok::<(), layout_types::Error>(())
/// ```
pub struct ViewMut<'a, T, L> {
    view: View<'a, T, L>,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: a view is a shared borrow of some elements.
unsafe impl<T: Sync, L: Layout> Send for View<'_, T, L> {}
// SAFETY: as above.
unsafe impl<T: Sync, L: Layout> Sync for View<'_, T, L> {}
// SAFETY: a mutable view is an exclusive borrow of some elements.
unsafe impl<T: Send, L: Layout> Send for ViewMut<'_, T, L> {}

impl<T, L: Layout> Clone for View<'_, T, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, L: Layout> Copy for View<'_, T, L> {}

impl<'a, T, L: Layout> View<'a, T, L> {
    /// Views `data` with offset 0 at its first element. See [`View`] for an example.
    ///
    /// **Refused** if an offset falls outside `data`.
    #[inline]
    pub fn new(data: &'a [T], layout: L) -> Result<Self, Error> {
        check_at_build!(Indexing::<L>::PLAN.accept());
        Self::over(data, 0, layout)
    }

    /// Views `data` with offset 0 at `data[origin]`, as negative strides need.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert!(View::with_origin(&[1, 2, 3, 4], 3, layout!(4:-1))?.iter().eq(&[4, 3, 2, 1]));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline]
    pub fn with_origin(data: &'a [T], origin: usize, layout: L) -> Result<Self, Error> {
        check_at_build!(Indexing::<L>::PLAN.accept());
        Self::over(data, origin, layout)
    }

    /// `with_origin`, for a caller that has checked that the strides are integers.
    #[inline]
    pub(crate) fn over(data: &'a [T], origin: usize, layout: L) -> Result<Self, Error> {
        check_span(layout, origin, data.len())?;
        Ok(Self { origin: data.as_ptr().wrapping_add(origin), layout, borrow: PhantomData })
    }

    /// Views memory that no slice may cover, because others use the gaps between its elements.
    ///
    /// # Safety
    ///
    /// Each offset of the layout, counted from `origin`, must be a valid `T` in one allocation, and nothing may write
    /// those elements during `'a`.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [1, 2, 3, 4];
    /// let start = data.as_mut_ptr();
    /// // SAFETY: the even and the odd elements lie in `data`, and are disjoint.
    /// let (even, odd) =
    ///     unsafe { (View::from_raw_parts(start, layout!(2:2)), ViewMut::from_raw_parts(start.add(1), layout!(2:2))) };
    /// copy(even, odd);
    /// assert_eq!(data, [1, 1, 3, 3]);
    /// ```
    #[inline(always)]
    pub unsafe fn from_raw_parts(origin: *const T, layout: L) -> Self {
        check_at_build!(Indexing::<L>::PLAN.accept());
        Self { origin, layout, borrow: PhantomData }
    }

    /// The layout.
    #[inline(always)]
    pub fn layout(&self) -> L {
        self.layout
    }

    /// The address that the layout's offsets count from, for SIMD loads and foreign code.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let data = [0.0; 4];
    /// assert_eq!(View::with_origin(&data, 3, layout!(4:-1))?.as_ptr(), &raw const data[3]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        self.origin
    }
}

impl<'a, T, L: Layout> ViewMut<'a, T, L> {
    /// Views `data` with offset 0 at its first element. See [`ViewMut`] for an example.
    ///
    /// **Refused** if an offset falls outside `data`, and unless each stride is larger than all that the smaller
    /// strides reach. A leaf of extent 1 may have any stride.
    #[inline]
    pub fn new(data: &'a mut [T], layout: L) -> Result<Self, Error> {
        check_at_build!(Indexing::<L>::PLAN.accept());
        Self::over(data, 0, layout)
    }

    /// Views `data` with offset 0 at `data[origin]`. See [`View::with_origin`] for an example.
    #[inline]
    pub fn with_origin(data: &'a mut [T], origin: usize, layout: L) -> Result<Self, Error> {
        check_at_build!(Indexing::<L>::PLAN.accept());
        Self::over(data, origin, layout)
    }

    /// `with_origin`, for a caller that has checked that the strides are integers.
    #[inline]
    pub(crate) fn over(data: &'a mut [T], origin: usize, layout: L) -> Result<Self, Error> {
        check_span(layout, origin, data.len())?;
        check_injective(layout)?;
        Ok(Self::exclusive(View { origin: data.as_mut_ptr().wrapping_add(origin), layout, borrow: PhantomData }))
    }

    /// Views memory that no slice may cover. See [`View::from_raw_parts`] for an example.
    ///
    /// # Safety
    ///
    /// As there. Also, no offset may repeat, and nothing else may read those elements during `'a`.
    #[inline(always)]
    pub unsafe fn from_raw_parts(origin: *mut T, layout: L) -> Self {
        check_at_build!(Indexing::<L>::PLAN.accept());
        Self::exclusive(View { origin, layout, borrow: PhantomData })
    }

    /// `view` must have come from an exclusive borrow for `'a`, and be one to one.
    #[inline(always)]
    fn exclusive(view: View<'a, T, L>) -> Self {
        Self { view, borrow: PhantomData }
    }

    /// The layout.
    #[inline(always)]
    pub fn layout(&self) -> L {
        self.view.layout
    }

    /// The address that the layout's offsets count from. See [`View::as_ptr`] for an example.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.view.origin.cast_mut()
    }

    /// A read-only view of the same elements.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [1, 2, 3, 4];
    /// let mut all = ViewMut::new(&mut data, layout!((2, 2):(2, 1)))?;
    /// all.reborrow().slice((0, Keep)).fill(0);
    /// assert_eq!(all.as_view().iter().sum::<i32>(), 7);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    pub fn as_view(&self) -> View<'_, T, L> {
        self.view
    }

    /// The same view for a shorter time, to pass to what consumes one. See [`as_view`](Self::as_view) for an example.
    #[inline(always)]
    pub fn reborrow(&mut self) -> ViewMut<'_, T, L> {
        ViewMut::exclusive(self.view)
    }
}

impl<T: core::fmt::Debug, L: Layout> core::fmt::Debug for View<'_, T, L> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{} ", self.layout)?;
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<T: core::fmt::Debug, L: Layout> core::fmt::Debug for ViewMut<'_, T, L> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.as_view().fmt(f)
    }
}
