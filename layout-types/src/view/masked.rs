//! Copies at a view's ragged edge, masked by coordinate.
//!
//! A tile that is wholly inside the view runs a loop nest that is planned in a `const`, as `copy` does. At an edge, a
//! load first fills its whole target. Then the tile is clipped, and what is inside is copied.

use core::marker::PhantomData;

use layout_core::__private::{Direction, MAX_RANK, MaskedCopy, Nest, Outline, Placement, Rectangle, Starts};
use layout_core::__private::{Node, refuse_types};

use super::copy::check_sizes;
use super::nest::{Pairing, Unswizzled, planned_loops, visit_nest};
use super::pairs::{Assign, Pairs};
use super::{View, ViewMut};
use crate::algebra::outline::outline_of;
use crate::tensor::check_flat;
use crate::type_level::Term;
use crate::type_level::build_checks::count;
use crate::type_level::call::or_panic;
use crate::type_level::operand::Describe;
use crate::type_level::storage::Storage;
use crate::values::structure::{Strided, leaves_of};
use crate::{CoordTensor, Layout, Tree};

/// Up to this size, testing each element of a tile is quicker than planning its loops at run time.
const MAX_UNCLIPPED: i64 = 16;

// The places of the three layouts among the `RunTimeLeaves`.
const VIEW: u8 = 0;
const TILE: u8 = 1;
const BUFFER: u8 = 2;

/// Fails the build unless the coordinates suit the view and the buffer.
#[track_caller]
const fn check_masked<L: Layout, Origin: Tree, C: Layout, Buffer: Layout>() {
    let tile = <CoordTensor<Origin, C> as Describe>::Term::NODE;
    check_flat::<Origin, C>();
    if L::RANK != Origin::PARTS {
        let message = "cannot mask {0} by {1}: the view's rank is {2}, but the coordinates' is {3}\n\
                       help: partition `make_identity_tensor` of the view's `extents()`";
        refuse_types(message, &[L::Term::NODE, tile, &count(L::RANK), &count(Origin::PARTS)]);
    }
    if L::RANK > MAX_RANK {
        let message = "cannot mask {0}: it has {1} modes, and the limit is {2}\nhelp: `group` some of its modes";
        refuse_types(message, &[L::Term::NODE, &count(L::RANK), &count(MAX_RANK)]);
    }
    if let (Some(coordinates), Some(elements)) = (C::Inner::COUNT, Buffer::Inner::COUNT)
        && coordinates != elements
    {
        let message = "cannot pair the coordinates {0} with the elements of {1}: the sizes are {2} and {3}\n\
                       help: keep the elements in the coordinates' `make_fragment`";
        refuse_types(
            message,
            &[tile, Buffer::Term::NODE, &Node::Known(coordinates as i128), &Node::Known(elements as i128)],
        );
    }
}

/// A masked copy between a view and a buffer, without their memory. The tile and the buffer have one size, which is not 0.
///
/// The unsafe methods need `pairs` to have the origins of two views with these layouts. The buffer is the source if
/// `STORES`, and otherwise the target.
#[derive(Clone, Copy)]
struct Masking<L, Origin, C, Buffer, const STORES: bool> {
    view: L,
    tile: CoordTensor<Origin, C>,
    buffer: Buffer,
}

/// What the types of a masked copy say. As a `Pairing`, it is that of a whole tile.
struct Plan<L, C, Buffer, const STORES: bool>(PhantomData<(L, C, Buffer)>);

/// The `Pairing` of a clipped `Rectangle`.
struct Clipped<P>(PhantomData<P>);

const fn nest_of(in_view: Outline, in_buffer: Outline, stores: bool) -> Nest {
    if stores { Nest::new(in_buffer, in_view) } else { Nest::new(in_view, in_buffer) }
}

impl<L: Layout, C: Layout, Buffer: Layout, const STORES: bool> Pairing for Plan<L, C, Buffer, STORES> {
    const NEST: &'static Nest = &nest_of(
        Placement::outline(&outline_of::<L>(VIEW), &outline_of::<C>(TILE)),
        outline_of::<Buffer>(BUFFER),
        STORES,
    );
}

impl<L: Layout, C: Layout, Buffer: Layout, const STORES: bool> Pairing for Clipped<Plan<L, C, Buffer, STORES>> {
    const NEST: &'static Nest =
        &match Rectangle::new(&outline_of::<L>(VIEW), &outline_of::<C>(TILE), TILE, outline_of::<Buffer>(BUFFER)) {
            Some(rectangle) => nest_of(rectangle.in_view, rectangle.in_buffer, STORES),
            None => Nest::NONE,
        };
}

impl<L: Layout, C: Layout, Buffer: Layout, const STORES: bool> Plan<L, C, Buffer, STORES> {
    const PLACEMENT: &'static Placement = &Placement::new(&outline_of::<L>(VIEW), &outline_of::<C>(TILE));
    /// Whether `NEST` can serve a tile that is inside. A store may be reordered only if no element is written twice.
    const HAS_NEST: bool = Self::NEST.exists && Self::PLACEMENT.is_layout && (!STORES || Self::PLACEMENT.never_repeats);
    /// Whether a tile that `NEST` cannot serve has its elements tested one by one: it is small, and no `Rectangle`.
    const TESTS_ELEMENTS: bool = matches!(C::Inner::COUNT, Some(..=MAX_UNCLIPPED)) && !Clipped::<Self>::NEST.exists;
}

impl<L: Layout, Origin: Tree, C: Layout, Buffer: Layout, const STORES: bool> Masking<L, Origin, C, Buffer, STORES> {
    /// Whether every coordinate is within the view's shape.
    #[inline(always)]
    fn is_inside(self) -> bool {
        let Some(bounds) = self.tile.bounds::<MAX_RANK>() else { return false };
        let modes = self.view.inner_modes();
        modes.offset_of_parts(bounds.start()).is_some() && modes.offset_of_parts(bounds.end()).is_some()
    }

    /// The offsets of a `coordinate` in the view and of an `index` in the buffer, unless the coordinate is outside.
    #[inline(always)]
    fn starts(self, coordinate: &[i64; MAX_RANK], index: i64) -> Option<Starts> {
        let in_view = self.view.swizzle_offset() + self.view.inner_modes().offset_of_parts(coordinate)?;
        let in_buffer = self.buffer.swizzle_offset() + self.buffer.inner_modes().offset_of_index::<false>(index);
        Some(if STORES { Starts { from: in_buffer, to: in_view } } else { Starts { from: in_view, to: in_buffer } })
    }

    /// Copies the whole tile by its loop nest. Fails, and does nothing, unless the tile is inside and the nest holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn copy_whole<T: Copy>(self, mut pairs: Pairs<T, T, Assign>) -> Option<()> {
        if const { !Plan::<L, C, Buffer, STORES>::HAS_NEST } || !self.is_inside() {
            return None;
        }
        let view = leaves_of(self.view);
        if const { Plan::<L, C, Buffer, STORES>::PLACEMENT.may_carry }
            && Plan::<L, C, Buffer, STORES>::PLACEMENT.has_carry(view.as_slice(), self.tile.start())
        {
            return None;
        }
        let tile = leaves_of(self.tile.layout);
        let buffer = leaves_of(self.buffer);
        let loops =
            planned_loops::<Plan<L, C, Buffer, STORES>>(&[view.as_slice(), tile.as_slice(), buffer.as_slice()])?;
        let starts = self.starts(&self.tile.start(), 0)?;
        // SAFETY: every coordinate is within the view's shape, and the loops pair each with its index of the buffer.
        unsafe { visit_nest::<Plan<L, C, Buffer, STORES>, _, _, _>(&mut pairs, starts, loops) };
        Some(())
    }

    /// Copies the part of the tile that is inside.
    #[inline(never)]
    unsafe fn copy_clipped<T: Copy>(self, mut pairs: Pairs<T, T, Assign>) {
        let placement = Plan::<L, C, Buffer, STORES>::PLACEMENT;
        let view = leaves_of(self.view);
        let mut tile = leaves_of(self.tile.layout);
        let buffer = leaves_of(self.buffer);
        let mut origin = self.tile.start();

        if const { Clipped::<Plan<L, C, Buffer, STORES>>::NEST.exists } {
            let mut sizes = [0; MAX_RANK];
            self.view.inner_modes().write_extents(&mut sizes);
            if let Some(index) = Rectangle::clip(tile.as_mut_slice(), &placement.tile_axes, &mut origin, sizes)
                && let Some(starts) = self.starts(&origin, index)
            {
                let leaves = [view.as_slice(), tile.as_slice(), buffer.as_slice()];
                let loops = planned_loops::<Clipped<Plan<L, C, Buffer, STORES>>>(&leaves)
                    .expect("both sides of a rectangle have the same extents");
                // SAFETY: the origin is within the view's shape, and each leaf ends before its axis does.
                unsafe { visit_nest::<Clipped<Plan<L, C, Buffer, STORES>>, _, _, _>(&mut pairs, starts, loops) };
            }
            return;
        }

        let copy = MaskedCopy {
            direction: if STORES { Direction::Store } else { Direction::Load },
            placement,
            view: view.as_slice(),
            view_offset: self.view.swizzle_offset(),
            tile: tile.as_slice(),
            origin,
            buffer: buffer.as_slice(),
            buffer_offset: self.buffer.swizzle_offset(),
        };
        // SAFETY: each block has only elements of both views. Without swizzles, all layouts share one copy of the code.
        copy.for_each_block(&mut |block| unsafe {
            if const { Plan::<L, C, Buffer, STORES>::NEST.is_swizzled() } {
                pairs.visit_block::<Plan<L, C, Buffer, STORES>>(block);
            } else {
                pairs.visit_block::<Unswizzled>(block);
            }
        });
    }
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
    /// A rectangular tile that is wholly inside costs what [`copy`](crate::copy) does. One at an edge is clipped once.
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
        check_at_build!(check_masked::<L, Origin, C, To>());
        or_panic(check_sizes(coordinates.layout, to.layout()));
        let masking = Masking::<_, _, _, _, false> { view: self.layout, tile: coordinates, buffer: to.layout() };
        let pairs = |target| Pairs { source: self.origin, target, visit: Assign };
        // SAFETY: the sizes are equal and not 0, and the pairs go from this view to `to`.
        if to.layout().size() == 0 || unsafe { masking.copy_whole(pairs(to.as_mut_ptr())) }.is_some() {
            return;
        }
        if const { Plan::<L, C, To, false>::TESTS_ELEMENTS } {
            for (position, target) in coordinates.positions::<MAX_RANK>().zip(to.iter_mut()) {
                // SAFETY: `find` gives only the view's own elements.
                *target = self.find(position).map_or(fill, |source| unsafe { *source });
            }
            return;
        }
        if !masking.is_inside() {
            to.update(|element| *element = fill);
        }
        // SAFETY: as for `copy_whole`.
        unsafe { masking.copy_clipped(pairs(to.as_mut_ptr())) };
    }
}

impl<T: Copy, L: Layout> ViewMut<'_, T, L> {
    /// Copies each element of `from` to the place that the same index of `coordinates` names, unless that lies outside
    /// this view. Of two indices that name one place, the later is kept. Panics if the sizes of `coordinates` and `from`
    /// differ.
    ///
    /// It costs what [`load_masked`](View::load_masked) does.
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
        check_at_build!(check_masked::<L, Origin, C, From>());
        or_panic(check_sizes(from.layout, coordinates.layout));
        let masking = Masking::<_, _, _, _, true> { view: self.layout(), tile: coordinates, buffer: from.layout };
        let pairs = |target| Pairs { source: from.origin, target, visit: Assign };
        // SAFETY: the sizes are equal and not 0, and the pairs go from `from` to this view.
        if from.layout.size() == 0 || unsafe { masking.copy_whole(pairs(self.as_mut_ptr())) }.is_some() {
            return;
        }
        if const { Plan::<L, C, From, true>::TESTS_ELEMENTS } {
            for (position, source) in coordinates.positions::<MAX_RANK>().zip(from.iter()) {
                if let Some(target) = self.view.find(position) {
                    // SAFETY: `find` gives only the view's own elements, which it borrows exclusively.
                    unsafe { *target = *source };
                }
            }
            return;
        }
        // SAFETY: as for `copy_whole`.
        unsafe { masking.copy_clipped(pairs(self.as_mut_ptr())) };
    }
}
