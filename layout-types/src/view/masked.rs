//! Copies at a view's ragged edge, masked by coordinate.

use super::copy::{check_sizes, check_static_sizes};
use super::{View, ViewMut};
use crate::call::or_panic;
use crate::structure::Strided;
use crate::{CoordTensor, Layout, Tree};

/// The most modes of a view that a masked copy can read or write.
const MAX_RANK: usize = 8;

#[track_caller]
const fn check_rank<L: Layout, Origin: Tree>() {
    assert!(
        L::RANK == Origin::PARTS && L::RANK <= MAX_RANK,
        "the coordinates must have one part for each mode of the view, and at most 8\n\
         help: partition `make_identity_tensor` of the view's shape"
    );
}

impl<T, L: Layout> View<'_, T, L> {
    /// The address of the element at a coordinate with one part for each mode, if there is one.
    #[inline(always)]
    pub(super) fn find<const N: usize>(&self, position: [i64; N]) -> Option<*mut T> {
        let offset = self.layout.inner_modes().offset_of_parts(&position)?;
        Some(self.address(L::swizzle_numbers().apply(self.layout.swizzle_offset() + offset)))
    }

    /// Copies the elements at `coordinates` to the same indices of `to`, with `fill` for those that lie outside this
    /// view. Panics if the sizes of `coordinates` and `to` differ.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let matrix = View::new(&[1, 2, 3, 4, 5, 6], layout!((2, 3):(3, 1)))?;
    /// let edge = make_identity_tensor((2, 3)).local_tile(layout!((2, 2)), (0, 1));
    /// let mut tile = edge.make_fragment(-1);
    /// matrix.load_masked(edge, tile.view_mut(), 0);
    /// assert_eq!(tile.as_slice(), [3, 6, 0, 0]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn load_masked<Origin: Tree, C: Layout, To: Layout>(
        &self,
        coordinates: CoordTensor<Origin, C>,
        mut to: ViewMut<'_, T, To>,
        fill: T,
    ) where
        T: Copy,
    {
        const { (check_rank::<L, Origin>(), check_static_sizes::<C, To>()) };
        or_panic(check_sizes(coordinates.layout, to.layout()));
        for (position, target) in coordinates.positions::<MAX_RANK>().zip(to.iter_mut()) {
            // SAFETY: `find` gives only the view's own elements.
            *target = self.find(position).map_or(fill, |source| unsafe { *source });
        }
    }
}

impl<T: Copy, L: Layout> ViewMut<'_, T, L> {
    /// Copies each element of `from` to the place that the same index of `coordinates` names, unless that lies outside
    /// this view. Panics if the sizes of `coordinates` and `from` differ.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [0; 6];
    /// let edge = make_identity_tensor((2, 3)).local_tile(layout!((2, 2)), (0, 1));
    /// ViewMut::new(&mut data, layout!((2, 3):(3, 1)))?.store_masked(edge, edge.make_fragment(7).view());
    /// assert_eq!(data, [0, 0, 7, 0, 0, 7]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn store_masked<Origin: Tree, C: Layout, From: Layout>(
        &mut self,
        coordinates: CoordTensor<Origin, C>,
        from: View<'_, T, From>,
    ) {
        const { (check_rank::<L, Origin>(), check_static_sizes::<From, C>()) };
        or_panic(check_sizes(from.layout, coordinates.layout));
        for (position, source) in coordinates.positions::<MAX_RANK>().zip(from.iter()) {
            if let Some(target) = self.view.find(position) {
                // SAFETY: `find` gives only the view's own elements, which it borrows exclusively.
                unsafe { *target = *source };
            }
        }
    }
}
