//! Conversions between views and those of ndarray, nalgebra and faer. None copies an element.
//!
//! Each of those libraries gives an axis one extent and one stride. So their views are always ours, and ours are theirs
//! if each mode has evenly spaced elements.

#[cfg(feature = "faer")]
mod faer;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(all(feature = "ndarray", feature = "alloc"))]
mod ndarray_any_rank;

use core::fmt::Arguments;

use layout_core::{Error, ErrorKind, Leaf};

use super::View;
use super::proofs::ViewLayout;
use crate::Layout;

/// A mode as another library sees it.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    stride: isize,
}

#[cold]
fn refusal(library: &str, layout: impl ViewLayout, reason: Arguments<'_>, help: &str) -> Error {
    Error::new(ErrorKind::Operand, format_args!("cannot give {library} a view of {layout}: {reason}\nhelp: {help}"))
}

/// The size of a top-level mode, and the distance between its elements if that is even. With one element it is 1.
fn spacing(layout: impl ViewLayout, mode: usize) -> (i64, Option<i64>) {
    let (mut size, mut distance) = (1, Some(1));
    layout.visit_leaves(|owner, Leaf { extent, stride }| {
        if owner == mode && extent != 1 {
            let goes_on = |first: &i64| first.checked_mul(size) == Some(stride);
            distance = if size == 1 { Some(stride) } else { distance.filter(goes_on) };
            size *= extent;
        }
    });
    (size, distance)
}

impl<T, L: Layout> View<'_, T, L> {
    /// [`axes`] of this view.
    fn axes(&self, library: &str, rank: usize, visit: impl FnMut(usize, Axis)) -> Result<*mut T, Error> {
        axes(self.origin, self.layout, library, rank, visit)
    }
}

/// Calls `visit` with the number and the axis of each of a view's `rank` modes, and returns the first element's address.
///
/// That address is aligned and not null, and stepping from it along the axes reaches exactly the view's elements.
/// An empty view has a dangling address and strides of 0. The product of the extents other than 0, and the distance
/// between any two elements, fit in an `isize`.
fn axes<T>(
    origin: *const T,
    layout: impl ViewLayout,
    library: &str,
    rank: usize,
    mut visit: impl FnMut(usize, Axis),
) -> Result<*mut T, Error> {
    let is_empty = layout.with_flat(|flat| flat.size() == Some(0));
    let (swizzle, offset) = layout.with_flat(|flat| (flat.swizzle, flat.offset));
    let refuse = |reason: Arguments<'_>, help| Err(refusal(library, layout, reason, help));
    if layout.mode_count() != rank {
        let reason = format_args!("its rank is {}, not {rank}", layout.mode_count());
        return refuse(reason, "`slice`, `group` or `flatten` it");
    }
    if swizzle.bits() > 0 && !is_empty {
        return refuse(format_args!("it is swizzled"), "`copy` it to a layout without a swizzle");
    }
    // Neither can overflow an `i64`: a layout is checked for that when it is made.
    let (mut count, mut reach) = (1, 0);
    for mode in 0..rank {
        let (extent, stride) = spacing(layout, mode);
        let Some(stride) = (if is_empty { Some(0) } else { stride }) else {
            let help = "`flatten` it to give each leaf an axis, or `copy` it";
            return refuse(format_args!("the elements of mode {mode} are unevenly spaced"), help);
        };
        (count, reach) = (count * extent.max(1), reach + (extent - 1) * stride.abs());
        if isize::try_from(count.max(reach)).is_err() {
            return refuse(format_args!("its size does not fit in an isize"), "take a tile of it");
        }
        visit(mode, Axis { extent: extent as usize, stride: stride as isize });
    }
    Ok(if is_empty { core::ptr::dangling_mut() } else { origin.wrapping_offset(offset as isize).cast_mut() })
}
