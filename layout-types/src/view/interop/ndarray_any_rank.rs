//! ndarray's arrays of any dimension, `IxDyn` among them, as views with run-time layouts. Axis `i` is mode `i`.

use layout_core::{DynLayout, Error, Value};
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Data, DataMut, Dimension};

use super::ndarray::to_array;
use crate::view::dynamic::shape_of;
use crate::view::proofs::check_injective;
use crate::{DynView, DynViewMut};

fn layout_of(extents: &[usize], strides: &[isize]) -> Result<DynLayout, Error> {
    DynLayout::with_stride(shape_of(extents)?, strides.iter().map(|&stride| stride as i64).collect::<Value>())
}

/// The array's elements, with a mode for each axis.
///
/// **Refused** for more than [`MAX_LEAVES`](crate::MAX_LEAVES) axes.
///
/// ```
/// use layout_types::DynView;
/// use ndarray::{ArrayViewD, array};
///
/// let array = array![[1, 2, 3], [4, 5, 6]].into_dyn();
/// let transposed = DynView::try_from(&array)?.select(&[1, 0])?;
/// assert_eq!(ArrayViewD::try_from(transposed)?, array.t());
/// # Ok::<(), layout_types::Error>(())
/// ```
impl<'a, T, D: Dimension> TryFrom<ArrayView<'a, T, D>> for DynView<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self, Error> {
        let layout = layout_of(array.shape(), array.strides())?;
        // SAFETY: the layout's offsets are those of the array's elements, which it borrows for `'a`.
        Ok(unsafe { Self::from_raw_parts(array.as_ptr(), layout) })
    }
}

/// As for a [`DynView`].
impl<'a, T, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for DynViewMut<'a, T> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self, Error> {
        let layout = layout_of(array.shape(), array.strides())?;
        // SAFETY: as above. The array's borrow is exclusive, it repeats no element, and it is consumed.
        Ok(Self::exclusive(unsafe { DynView::from_raw_parts(array.as_mut_ptr(), layout) }))
    }
}

/// The same as converting its `view()`.
impl<'a, T, S: Data<Elem = T>, D: Dimension> TryFrom<&'a ArrayBase<S, D>> for DynView<'a, T> {
    type Error = Error;

    fn try_from(array: &'a ArrayBase<S, D>) -> Result<Self, Error> {
        array.view().try_into()
    }
}

/// The same as converting its `view_mut()`.
impl<'a, T, S: DataMut<Elem = T>, D: Dimension> TryFrom<&'a mut ArrayBase<S, D>> for DynViewMut<'a, T> {
    type Error = Error;

    fn try_from(array: &'a mut ArrayBase<S, D>) -> Result<Self, Error> {
        array.view_mut().try_into()
    }
}

/// The view's elements, with an axis for each mode. **Refused** as for a [`View`](crate::View).
impl<'a, T, D: Dimension> TryFrom<DynView<'a, T>> for ArrayView<'a, T, D> {
    type Error = Error;

    fn try_from(view: DynView<'a, T>) -> Result<Self, Error> {
        // SAFETY: see `to_array`. The view borrows those elements for `'a`.
        to_array(view.as_ptr(), view.layout(), |shape, lowest| unsafe { Self::from_shape_ptr(shape, lowest) })
    }
}

/// The view's elements, with an axis for each mode. **Refused** as for a [`ViewMut`](crate::ViewMut).
impl<'a, T, D: Dimension> TryFrom<DynViewMut<'a, T>> for ArrayViewMut<'a, T, D> {
    type Error = Error;

    fn try_from(mut view: DynViewMut<'a, T>) -> Result<Self, Error> {
        check_injective(view.layout())?;
        // SAFETY: see `to_array`. The view borrows those elements exclusively for `'a`, and it is consumed.
        to_array(view.as_mut_ptr(), view.layout(), |shape, lowest| unsafe { Self::from_shape_ptr(shape, lowest) })
    }
}
