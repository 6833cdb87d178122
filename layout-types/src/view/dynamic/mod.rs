//! Views whose layout is a [`DynLayout`].
//!
//! They keep the invariant of the typed views, by the same proofs and the same rules. Their layouts also have integer
//! strides, which a typed view proves when it is built.

mod access;
mod parts;

use alloc::borrow::Cow;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;
use core::ops::Range;

use layout_core::__private::{Flat, count, flat_layout, leaves_by_mode};
use layout_core::{DynLayout, Error, ErrorKind, Leaf, MAX_LEAVES, Value};

use super::proofs::{ViewLayout, check_injective, check_span};
use crate::values::structure::to_usize;
use crate::{Layout, View, ViewMut};

/// A slice, read through a layout whose rank and nesting are known only at run time.
///
/// `From` makes one of any [`View`], and [`try_cast`](Self::try_cast) gives it a type again.
///
/// ```
/// use layout_types::DynView;
///
/// let (data, shape_from_a_file) = ([1, 2, 3, 4, 5, 6], vec![2, 1, 3]);
/// let tensor = DynView::row_major(&data, &shape_from_a_file)?;
/// assert_eq!((tensor.extents(), tensor[[1, 0, 0]], tensor.get(&[2, 0, 0])), (shape_from_a_file, 4, None));
/// # Ok::<(), layout_types::Error>(())
/// ```
pub struct DynView<'a, T> {
    /// Where offset 0 is. That need not be an element, so it is only ever moved with wrapping arithmetic.
    origin: *const T,
    layout: Cow<'a, DynLayout>,
    borrow: PhantomData<&'a [T]>,
}

/// A slice, written through a run-time layout in which no two indices share an element.
///
/// `From` makes one of any [`ViewMut`], and [`try_cast`](Self::try_cast) gives it a type again.
///
/// ```
/// use layout_types::DynViewMut;
///
/// let mut data = [0; 6];
/// DynViewMut::new(&mut data, "(2,3):(1,2)".parse()?)?[[1, 2]] = 7;
/// assert_eq!(data, [0, 0, 0, 0, 0, 7]);
/// assert!(DynViewMut::new(&mut data, "(2,3):(1,0)".parse()?).is_err());
/// # Ok::<(), layout_types::Error>(())
/// ```
pub struct DynViewMut<'a, T> {
    view: DynView<'a, T>,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: a view is a shared borrow of some elements.
unsafe impl<T: Sync> Send for DynView<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for DynView<'_, T> {}
// SAFETY: a mutable view is an exclusive borrow of some elements.
unsafe impl<T: Send> Send for DynViewMut<'_, T> {}

const HAS_OFFSETS: &str = "a view's layout has integer strides";

impl ViewLayout for &DynLayout {
    fn with_flat<R>(self, work: impl FnOnce(Flat<'_>) -> R) -> R {
        work(flat_layout(self).expect(HAS_OFFSETS))
    }

    fn try_span(self) -> Result<Range<i64>, Error> {
        self.span()
    }

    fn mode_count(self) -> usize {
        modes_of(self).len()
    }

    fn visit_leaves(self, mut visit: impl FnMut(usize, Leaf)) {
        modes_of(self).enumerate().for_each(|(mode, leaves)| leaves.iter().for_each(|&leaf| visit(mode, leaf)));
    }
}

/// The leaves of each top-level mode of a view's layout.
fn modes_of(layout: &DynLayout) -> impl ExactSizeIterator<Item = &[Leaf]> {
    leaves_by_mode(layout).expect(HAS_OFFSETS)
}

/// The number of indices that some leaves of a layout have together.
fn size_of_leaves(leaves: &[Leaf]) -> i64 {
    leaves.iter().map(|leaf| leaf.extent).product()
}

/// A shape as a value, with a mode for each extent.
pub(super) fn shape_of(extents: &[usize]) -> Result<Value, Error> {
    if extents.len() > MAX_LEAVES {
        let message = format_args!("cannot view {} modes: the limit is {MAX_LEAVES}", extents.len());
        return Err(Error::new(ErrorKind::Limit, message));
    }
    if let Some(extent) = extents.iter().find(|&&extent| i64::try_from(extent).is_err()) {
        return Err(Error::new(ErrorKind::Overflow, format_args!("the extent {extent} does not fit in 63 bits")));
    }
    Ok(extents.iter().copied().map(count).collect())
}

/// The row-major layout of `extents`, which must have exactly `len` elements.
fn row_major_layout(extents: &[usize], len: usize) -> Result<DynLayout, Error> {
    let shape = shape_of(extents)?;
    let layout = DynLayout::make_ordered_layout(&shape, Value::LAYOUT_RIGHT)?;
    match layout.size() {
        size if usize::try_from(size) == Ok(len) => Ok(layout),
        size => Err(Error::new(
            ErrorKind::Bounds,
            format_args!("cannot view {len} elements in the shape {shape}, which has {size}\nhelp: give it {size}"),
        )),
    }
}

impl<'a, T> DynView<'a, T> {
    /// Views `data` with offset 0 at its first element. See [`DynViewMut`] for an example.
    ///
    /// **Refused** if an offset falls outside `data`, or if the layout gives coordinates and not offsets.
    pub fn new(data: &'a [T], layout: DynLayout) -> Result<Self, Error> {
        Self::with_origin(data, 0, layout)
    }

    /// Views `data` with offset 0 at `data[origin]`, as negative strides need.
    ///
    /// ```
    /// let reversed = layout_types::DynView::with_origin(&[1, 2, 3, 4], 3, "4:-1".parse()?)?;
    /// assert!(reversed.iter().eq(&[4, 3, 2, 1]));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    pub fn with_origin(data: &'a [T], origin: usize, layout: DynLayout) -> Result<Self, Error> {
        // SAFETY: the slice is borrowed for `'a`.
        unsafe { Self::over(data, origin, layout) }
    }

    /// Views all of `data` with these extents, the last of them fastest, as NumPy and ndarray store an array. With no
    /// extents it is a scalar. See [`DynView`] for an example.
    ///
    /// **Refused** unless `data` has exactly as many elements as the shape.
    pub fn row_major(data: &'a [T], extents: &[usize]) -> Result<Self, Error> {
        Self::new(data, row_major_layout(extents, data.len())?)
    }

    /// [`with_origin`](Self::with_origin) for a pointer, which keeps its right to write.
    ///
    /// # Safety
    ///
    /// `data` must be borrowed for `'a`.
    unsafe fn over(data: *const [T], origin: usize, layout: DynLayout) -> Result<Self, Error> {
        // This refuses basis strides.
        layout.leaves()?;
        check_span(&layout, origin, data.len())?;
        // SAFETY: the caller's promise, and each offset is an integer within `data`.
        Ok(unsafe { Self::from_raw_parts(data.cast::<T>().wrapping_add(origin), layout) })
    }

    /// # Safety
    ///
    /// As for [`View::from_raw_parts`], and the layout's strides must be integers.
    pub(super) unsafe fn from_raw_parts(origin: *const T, layout: DynLayout) -> Self {
        Self { origin, layout: Cow::Owned(layout), borrow: PhantomData }
    }

    /// The layout.
    pub fn layout(&self) -> &DynLayout {
        &self.layout
    }

    /// The size of each top-level mode. See [`DynView`] for an example.
    pub fn extents(&self) -> Vec<usize> {
        modes_of(&self.layout).map(|mode| to_usize(size_of_leaves(mode))).collect()
    }

    /// The address that the layout's offsets count from. See [`View::as_ptr`] for an example.
    pub fn as_ptr(&self) -> *const T {
        self.origin
    }

    /// The same view, which borrows this one's layout.
    fn borrowed(&self) -> DynView<'_, T> {
        DynView { origin: self.origin, layout: Cow::Borrowed(&self.layout), borrow: PhantomData }
    }
}

impl<'a, T> DynViewMut<'a, T> {
    /// Views `data` with offset 0 at its first element. See [`DynViewMut`] for an example.
    ///
    /// **Refused** as [`ViewMut::new`] is, and if the layout gives coordinates and not offsets.
    pub fn new(data: &'a mut [T], layout: DynLayout) -> Result<Self, Error> {
        Self::with_origin(data, 0, layout)
    }

    /// Views `data` with offset 0 at `data[origin]`. See [`DynView::with_origin`] for an example.
    pub fn with_origin(data: &'a mut [T], origin: usize, layout: DynLayout) -> Result<Self, Error> {
        // SAFETY: the slice is borrowed for `'a`.
        let view = unsafe { DynView::over(&raw mut *data, origin, layout) }?;
        check_injective(view.layout())?;
        Ok(Self::exclusive(view))
    }

    /// [`DynView::row_major`], for writing. See [`as_view`](Self::as_view) for an example.
    pub fn row_major(data: &'a mut [T], extents: &[usize]) -> Result<Self, Error> {
        let layout = row_major_layout(extents, data.len())?;
        Self::new(data, layout)
    }

    /// `view` must have come from an exclusive borrow for `'a`, and be one to one.
    pub(super) fn exclusive(view: DynView<'a, T>) -> Self {
        Self { view, borrow: PhantomData }
    }

    /// The layout.
    pub fn layout(&self) -> &DynLayout {
        self.view.layout()
    }

    /// The size of each top-level mode. See [`DynView`] for an example.
    pub fn extents(&self) -> Vec<usize> {
        self.view.extents()
    }

    /// The address that the layout's offsets count from. See [`View::as_ptr`] for an example.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.view.origin.cast_mut()
    }

    /// A read-only view of the same elements.
    ///
    /// ```
    /// use layout_types::{DynViewMut, Value};
    ///
    /// let mut data = [1, 2, 3, 4];
    /// let mut all = DynViewMut::row_major(&mut data, &[2, 2])?;
    /// all.reborrow().slice((0, Value::KEEP))?.iter_mut().for_each(|element| *element = 0);
    /// assert_eq!(all.as_view().iter().sum::<i32>(), 7);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    pub fn as_view(&self) -> DynView<'_, T> {
        self.view.borrowed()
    }

    /// The same view for a shorter time, to pass to what consumes one. See [`as_view`](Self::as_view) for an example.
    pub fn reborrow(&mut self) -> DynViewMut<'_, T> {
        DynViewMut::exclusive(self.view.borrowed())
    }
}

/// The same elements, with the layout as a value. See [`DynView::try_cast`] for an example.
impl<'a, T, L: Layout> From<View<'a, T, L>> for DynView<'a, T> {
    fn from(view: View<'a, T, L>) -> Self {
        // SAFETY: these are the view's own pointer and layout.
        unsafe { Self::from_raw_parts(view.origin, view.layout.to_dyn()) }
    }
}

/// The same elements, with the layout as a value.
impl<'a, T, L: Layout> From<ViewMut<'a, T, L>> for DynViewMut<'a, T> {
    fn from(view: ViewMut<'a, T, L>) -> Self {
        Self::exclusive(view.view.into())
    }
}

impl<T> Clone for DynView<'_, T> {
    fn clone(&self) -> Self {
        Self { origin: self.origin, layout: self.layout.clone(), borrow: PhantomData }
    }
}

impl<T: fmt::Debug> fmt::Debug for DynView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.layout)?;
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<T: fmt::Debug> fmt::Debug for DynViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view.fmt(f)
    }
}
