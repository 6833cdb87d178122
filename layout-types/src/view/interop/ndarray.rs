//! ndarray's arrays. Axis `i` is mode `i`.

use layout_core::Error;
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Data, DataMut, Dimension, RawData, ShapeBuilder, StrideShape};

use crate::view::proofs::{ViewLayout, check_injective};
use crate::{Layout, View, ViewMut, layout};

/// For each number of axes: the layout's type, and its value for the extents `n` and the strides `d`.
macro_rules! from_arrays {
    ($($D:ident: $Layout:ty = |$n:ident, $d:ident| $layout:expr;)*) => {$(
        /// The array's elements, with a mode for each axis.
        impl<'a, T> From<ArrayView<'a, T, ndarray::$D>> for View<'a, T, $Layout> {
            #[inline]
            fn from(array: ArrayView<'a, T, ndarray::$D>) -> Self {
                let ($n, $d) = (array.shape(), array.strides());
                // SAFETY: the layout's offsets are those of the array's elements, which it borrows for `'a`.
                unsafe { Self::from_raw_parts(array.as_ptr(), $layout) }
            }
        }

        /// The array's elements, with a mode for each axis.
        impl<'a, T> From<ArrayViewMut<'a, T, ndarray::$D>> for ViewMut<'a, T, $Layout> {
            #[inline]
            fn from(mut array: ArrayViewMut<'a, T, ndarray::$D>) -> Self {
                let (origin, $n, $d) = (array.as_mut_ptr(), array.shape(), array.strides());
                // SAFETY: as above. The array's borrow is exclusive, it repeats no element, and it is consumed.
                unsafe { Self::from_raw_parts(origin, $layout) }
            }
        }

        /// The same as converting its `view()`.
        impl<'a, T, S: Data<Elem = T>> From<&'a ArrayBase<S, ndarray::$D>> for View<'a, T, $Layout> {
            #[inline]
            fn from(array: &'a ArrayBase<S, ndarray::$D>) -> Self {
                array.view().into()
            }
        }

        /// The same as converting its `view_mut()`.
        impl<'a, T, S: DataMut<Elem = T>> From<&'a mut ArrayBase<S, ndarray::$D>> for ViewMut<'a, T, $Layout> {
            #[inline]
            fn from(array: &'a mut ArrayBase<S, ndarray::$D>) -> Self {
                array.view_mut().into()
            }
        }
    )*};
}

from_arrays! {
    Ix1: Layout!(?:?) = |n, d| layout!({n[0]}:{d[0]});
    Ix2: Layout!((?, ?):(?, ?)) = |n, d| layout!(({n[0]}, {n[1]}):({d[0]}, {d[1]}));
    Ix3: Layout!((?, ?, ?):(?, ?, ?)) = |n, d| layout!(({n[0]}, {n[1]}, {n[2]}):({d[0]}, {d[1]}, {d[2]}));
    Ix4: Layout!((?, ?, ?, ?):(?, ?, ?, ?)) =
        |n, d| layout!(({n[0]}, {n[1]}, {n[2]}, {n[3]}):({d[0]}, {d[1]}, {d[2]}, {d[3]}));
    Ix5: Layout!((?, ?, ?, ?, ?):(?, ?, ?, ?, ?)) =
        |n, d| layout!(({n[0]}, {n[1]}, {n[2]}, {n[3]}, {n[4]}):({d[0]}, {d[1]}, {d[2]}, {d[3]}, {d[4]}));
    Ix6: Layout!((?, ?, ?, ?, ?, ?):(?, ?, ?, ?, ?, ?)) =
        |n, d| layout!(({n[0]}, {n[1]}, {n[2]}, {n[3]}, {n[4]}, {n[5]}):({d[0]}, {d[1]}, {d[2]}, {d[3]}, {d[4]}, {d[5]}));
}

/// The array of a view's elements. `from_shape_ptr` is given a shape and an address that reach exactly those, and that
/// meet ndarray's other conditions: no negative stride, and no step along an axis of an empty array.
pub(super) fn to_array<T, S: RawData, D: Dimension>(
    origin: *const T,
    layout: impl ViewLayout,
    from_shape_ptr: impl FnOnce(StrideShape<D>, *mut T) -> ArrayBase<S, D>,
) -> Result<ArrayBase<S, D>, Error> {
    let rank = D::NDIM.unwrap_or(layout.mode_count());
    let (mut extents, mut strides, mut reversed, mut lowest) = (D::zeros(rank), D::zeros(rank), D::zeros(rank), 0);
    let first = super::axes(origin, layout, "ndarray", rank, |mode, super::Axis { extent, stride }| {
        (extents[mode], strides[mode], reversed[mode]) = (extent, stride.unsigned_abs(), usize::from(stride < 0));
        lowest += (extent as isize - 1) * stride.min(0);
    })?;
    // An empty array's own strides are 0 too, and ndarray would take ours for an overlap.
    let shape = if extents.size() == 0 { extents.into() } else { extents.strides(strides) };
    let mut array = from_shape_ptr(shape, first.wrapping_offset(lowest));
    (0..rank).filter(|&mode| reversed[mode] == 1).for_each(|mode| array.invert_axis(ndarray::Axis(mode)));
    Ok(array)
}

/// The view's elements, with an axis for each mode.
///
/// **Refused** for another number of modes, a swizzle, or a nested mode whose elements are unevenly spaced.
///
/// ```
/// # use layout_types::prelude::*;
/// use ndarray::{ArrayView2, array, s};
///
/// let matrix = array![[1, 2, 3], [4, 5, 6]];
/// let mirrored = View::from(matrix.slice(s![.., ..;-1]));
/// assert_eq!(mirrored.layout().to_string(), "(2,3):(3,-1)");
/// assert_eq!(ArrayView2::try_from(mirrored.block((2, 2), (0, 0)))?, array![[3, 2], [6, 5]]);
/// # Ok::<(), layout_types::Error>(())
/// ```
impl<'a, T, L: Layout, D: Dimension> TryFrom<View<'a, T, L>> for ArrayView<'a, T, D> {
    type Error = Error;

    fn try_from(view: View<'a, T, L>) -> Result<Self, Error> {
        // SAFETY: see `to_array`. The view borrows those elements for `'a`.
        to_array(view.origin, view.layout, |shape, lowest| unsafe { Self::from_shape_ptr(shape, lowest) })
    }
}

/// As for a [`View`]. Also **refused** if modes interleave, which [`ViewMut::new`] never lets them do.
impl<'a, T, L: Layout, D: Dimension> TryFrom<ViewMut<'a, T, L>> for ArrayViewMut<'a, T, D> {
    type Error = Error;

    fn try_from(view: ViewMut<'a, T, L>) -> Result<Self, Error> {
        check_injective(view.layout())?;
        // SAFETY: see `to_array`. The view borrows those elements exclusively for `'a`, and it is consumed.
        to_array(view.view.origin, view.layout(), |shape, lowest| unsafe { Self::from_shape_ptr(shape, lowest) })
    }
}
