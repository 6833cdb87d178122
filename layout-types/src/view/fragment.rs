//! A static layout that owns its elements.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use super::{View, ViewMut};
use crate::call::or_panic;
use crate::functions::results::Cosize;
use crate::storage::{Array, Storage};
use crate::{Coord, Int, Layout};

/// An array with a static layout, held by value. Indexed by constants, a small one stays in registers.
///
/// ```
/// use layout_types::prelude::*;
///
/// let mut tile = Fragment::<f32, Layout!((2, 3):(3, 1))>::filled(0.0);
/// tile[(1, 0)] = 5.0;
/// assert_eq!((tile.as_slice()[3], tile.view().iter().sum()), (5.0, 5.0));
/// ```
#[derive(Clone, Copy)]
pub struct Fragment<T: Copy, L: Layout> {
    elements: Array<T, <Cosize<L> as Int>::Magnitude>,
    layout: PhantomData<L>,
}

impl<T: Copy, L: Layout> Fragment<T, L> {
    /// A fragment with `value` everywhere. A layout with run-time integers fails the build, and one whose offsets
    /// are negative, repeat or pass its cosize panics.
    #[inline(always)]
    #[track_caller]
    pub fn filled(value: T) -> Self {
        let mut fragment = Self { elements: Storage::filled(value), layout: PhantomData };
        or_panic(ViewMut::new(fragment.as_mut_slice(), L::STATIC));
        fragment
    }

    /// [`filled`](Self::filled), with the type taken from a value of the layout.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// assert_eq!(Fragment::new(layout!((2, 3):(3, 1)), 0_u8).layout().size(), 6);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn new(_: L, value: T) -> Self {
        Self::filled(value)
    }

    /// The layout. See [`new`](Self::new) for an example.
    #[inline(always)]
    pub fn layout(&self) -> L {
        L::STATIC
    }

    /// The elements, in the order of their offsets.
    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        self.elements.as_slice()
    }

    /// The same, for writing.
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.elements.as_mut_slice()
    }

    /// The elements through the layout.
    #[inline(always)]
    pub fn view(&self) -> View<'_, T, L> {
        // `filled`, the only constructor, made a view of this storage with this layout.
        View { origin: self.as_slice().as_ptr(), layout: L::STATIC, borrow: PhantomData }
    }

    /// The same, for writing.
    #[inline(always)]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, L> {
        ViewMut::exclusive(View { origin: self.as_mut_slice().as_mut_ptr(), layout: L::STATIC, borrow: PhantomData })
    }
}

impl<T: Copy + Default, L: Layout> Default for Fragment<T, L> {
    #[inline(always)]
    fn default() -> Self {
        Self::filled(T::default())
    }
}

impl<T: Copy, L: Layout, C: Coord> Index<C> for Fragment<T, L> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, coordinate: C) -> &T {
        check_at_build!(crate::algebra::Indexing::<L, C>::PLAN.accept());
        // SAFETY: the view borrows from `self`, and finds only its own elements.
        unsafe { &*self.view().locate_or_panic(coordinate) }
    }
}

impl<T: Copy, L: Layout, C: Coord> IndexMut<C> for Fragment<T, L> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, coordinate: C) -> &mut T {
        check_at_build!(crate::algebra::Indexing::<L, C>::PLAN.accept());
        // SAFETY: the view borrows from `self` exclusively, and finds only its own elements.
        unsafe { &mut *self.view_mut().view.locate_or_panic(coordinate) }
    }
}

impl<T: Copy + core::fmt::Debug, L: Layout> core::fmt::Debug for Fragment<T, L> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.view().fmt(f)
    }
}
