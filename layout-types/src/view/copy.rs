//! Operations on the elements of two views, index by index.

use core::ops::{Add, Mul};

use layout_core::__private::{Node, refuse_types};
use layout_core::{Error, ErrorKind};

use super::fragment::check_fragment_like;
use super::nest::visit_pairs;
use super::pairs::Assign;
use super::{View, ViewMut};
use crate::type_level::Term;
use crate::type_level::call::or_panic;
use crate::values::structure::Strided;
use crate::values::structure::detached;
use crate::{Fragment, Layout};

/// Fails the build if both sizes are static, and differ.
#[track_caller]
pub(super) const fn check_static_sizes<From: Layout, To: Layout>() {
    if let (Some(from), Some(to)) = (From::Inner::COUNT, To::Inner::COUNT)
        && from != to
    {
        let message = "cannot copy {0} to {1}: the sizes are {2} and {3}\nhelp: tile the larger one first";
        refuse_types(
            message,
            &[From::Term::NODE, To::Term::NODE, &Node::Known(from as i128), &Node::Known(to as i128)],
        );
    }
}

#[inline(always)]
pub(super) fn check_sizes(from: impl Layout, to: impl Layout) -> Result<(), Error> {
    #[cold]
    fn refusal(from: impl Layout, to: impl Layout) -> Error {
        let problem = format_args!("cannot copy {from} to {to}: the sizes are {} and {}", from.size(), to.size());
        Error::new(ErrorKind::Operand, format_args!("{problem}\nhelp: tile the larger one first"))
    }
    if from.size() == to.size() { Ok(()) } else { Err(refusal(detached(from), detached(to))) }
}

/// Copies each element to the same index of another view. The shapes may differ.
///
/// Elements move in runs of the layouts' [`max_common_vector`](Layout::max_common_vector), or longer ones where
/// run-time strides allow. Shapes that nest differently are cut wherever either has a boundary.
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
    check_at_build!(check_static_sizes::<From, To>());
    or_panic(try_copy(from, to));
}

/// [`copy`], returning a refusal as an error. Nothing is written then.
#[inline(always)]
pub fn try_copy<T: Copy, From: Layout, To: Layout>(
    from: View<'_, T, From>,
    to: ViewMut<'_, T, To>,
) -> Result<(), Error> {
    visit_pairs(from, to, Assign)
}

/// [`copy`], for the indices that pass `mask`. The other elements of `to` stay as they are.
///
/// ```
/// # use layout_types::prelude::*;
/// let mut data = [0; 4];
/// copy_if(|index| index < 3, View::new(&[1, 2, 3, 4], layout!(4:1))?, ViewMut::new(&mut data, layout!(4:1))?);
/// assert_eq!(data, [1, 2, 3, 0]);
/// # Ok::<(), layout_types::Error>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn copy_if<T: Copy, From: Layout, To: Layout>(
    mut mask: impl FnMut(usize) -> bool,
    from: View<'_, T, From>,
    mut to: ViewMut<'_, T, To>,
) {
    check_at_build!(check_static_sizes::<From, To>());
    or_panic(check_sizes(from.layout, to.layout()));
    let pairs = from.iter().zip(to.iter_mut()).enumerate();
    pairs.filter(|(index, _)| mask(*index)).for_each(|(_, (source, target))| *target = *source);
}

/// Calls `update` with each element of `from` and the one at the same index of `to`, in the order that suits memory.
///
/// It vectorises, and is **refused**, as [`copy`] is.
///
/// ```
/// # use layout_types::prelude::*;
/// let mut sums = [0.5_f32; 3];
/// zip_each(View::new(&[1_u8, 2, 3], layout!(3:1))?, ViewMut::new(&mut sums, layout!(3:1))?, |x, y| *y += f32::from(*x));
/// assert_eq!(sums, [1.5, 2.5, 3.5]);
/// # Ok::<(), layout_types::Error>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn zip_each<S, T, From: Layout, To: Layout>(
    from: View<'_, S, From>,
    to: ViewMut<'_, T, To>,
    update: impl FnMut(&S, &mut T),
) {
    check_at_build!(check_static_sizes::<From, To>());
    or_panic(visit_pairs(from, to, update));
}

/// `y = alpha * x + beta * y`. If `beta` is zero, which is `T::default()`, the old `y` is not read.
///
/// It vectorises, and is **refused**, as [`copy`] is.
///
/// ```
/// # use layout_types::prelude::*;
/// let mut y = [f32::NAN; 2];
/// axpby(2.0, View::new(&[1.0, 3.0], layout!(2:1))?, 0.0, ViewMut::new(&mut y, layout!(2:1))?);
/// assert_eq!(y, [2.0, 6.0]);
/// # Ok::<(), layout_types::Error>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn axpby<T, X: Layout, Y: Layout>(alpha: T, x: View<'_, T, X>, beta: T, y: ViewMut<'_, T, Y>)
where
    T: Copy + Default + PartialEq + Add<Output = T> + Mul<Output = T>,
{
    check_at_build!(check_static_sizes::<X, Y>());
    if beta == T::default() {
        or_panic(visit_pairs(x, y, |x: &T, y: &mut T| *y = alpha * *x));
    } else {
        or_panic(visit_pairs(x, y, |x: &T, y: &mut T| *y = alpha * *x + beta * *y));
    }
}

impl<T: Copy + Default, L: Layout> View<'_, T, L> {
    /// A copy of the elements in a [fragment](crate::Tensor::make_fragment). The extents must be static.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(View::new(&[1, 2, 3, 4], layout!(2:3))?.to_fragment().as_slice(), [1, 4]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn to_fragment(self) -> Fragment<T, L::MakeFragmentLike> {
        check_at_build!(check_fragment_like::<L>());
        let mut fragment = Fragment::filled_after_check(T::default());
        or_panic(try_copy(self, fragment.view_mut()));
        fragment
    }
}
