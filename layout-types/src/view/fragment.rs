//! A static layout that owns its elements.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use layout_core::__private::{Footprint, Node, refuse_types};

use super::{View, ViewMut};
use crate::algebra::functions::results::Cosize;
use crate::algebra::outline::try_outline_of;
use crate::algebra::{Indexing, IndexingWithin};
use crate::type_level::call::{Call, Check};
use crate::type_level::storage::{Array, Storage};
use crate::type_level::{Nat, Term, op};
use crate::values::structure::Strided;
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
///
/// The first element is aligned for `T` and for the type `Alignment`; see [`aligned`](Self::aligned).
#[derive(Copy)]
#[repr(C)]
pub struct Fragment<T: Copy, L: Layout, Alignment: Copy = ()> {
    alignment: [Alignment; 0],
    elements: Elements<T, L>,
    layout: PhantomData<L>,
}

type Capacity<L> = <Cosize<L> as Int>::Magnitude;
type Elements<T, L> = Array<T, Capacity<L>>;

/// Why a layout cannot be a fragment's.
enum Flaw {
    /// The rules refuse the type itself, with this message.
    Invalid(&'static str),
    RunTimeInteger,
    NegativeOffset(i64),
    PastTheEnd(i64),
    Overlap,
}

/// What keeps `L` from being written in its `Elements`, if anything does.
const fn flaw_of<L: Layout>() -> Option<Flaw> {
    if let Some(message) = L::UNLAWFUL {
        return Some(Flaw::Invalid(message));
    }
    if let Some(message) = Indexing::<L>::PLAN.refusal() {
        return Some(Flaw::Invalid(message));
    }
    if let Some(message) = Check::<L>::PLAN.refusal() {
        return Some(Flaw::Invalid(message));
    }
    if L::INTEGERS > 0 {
        return Some(Flaw::RunTimeInteger);
    }
    // A valid static layout lacks an outline only if it is empty.
    let Some(outline) = try_outline_of::<L>(0) else { return None };
    // It lacks a footprint only if a swizzle gives the greatest offset, so that the span's end overflows.
    let Some(Footprint { span, is_provably_injective }) = outline.footprint() else {
        return Some(Flaw::PastTheEnd(i64::MAX));
    };
    if span.start < 0 {
        Some(Flaw::NegativeOffset(span.start))
    } else if span.end as i128 > <Capacity<L> as Nat>::WIDE {
        Some(Flaw::PastTheEnd(span.end - 1))
    } else if !is_provably_injective {
        Some(Flaw::Overlap)
    } else {
        None
    }
}

/// Fails the build unless `L` can be a fragment's layout.
#[track_caller]
pub(crate) const fn check_fragment<L: Layout>() {
    let layout = L::Term::NODE;
    match flaw_of::<L>() {
        None => {}
        Some(Flaw::Invalid(message)) => panic!("{}", message),
        Some(Flaw::RunTimeInteger) => refuse_types(
            "cannot make a fragment of {0}: it has run-time integers\n\
             help: make every extent and stride static, or use a `ViewMut` of a `Vec`",
            &[layout],
        ),
        Some(Flaw::NegativeOffset(offset)) => refuse_types(
            "cannot make a fragment of {0}: it reaches down to the offset {1}\nhelp: use positive strides",
            &[layout, &Node::Known(offset as i128)],
        ),
        Some(Flaw::PastTheEnd(offset)) => refuse_types(
            "cannot make a fragment of {0}: it reaches the offset {1}, but its cosize is {2}\n\
             help: start at the offset 0, and cover whole blocks of the swizzle",
            &[layout, &Node::Known(offset as i128), &Node::Known(<Capacity<L> as Nat>::WIDE)],
        ),
        Some(Flaw::Overlap) => refuse_types(
            "cannot make a fragment of {0}: its modes overlap or interleave\n\
             help: make each stride larger than all that the smaller strides reach, as `make_layout` of its shape does",
            &[layout],
        ),
    }
}

/// Fails the build unless a tensor with the layout `L` has a fragment.
#[track_caller]
pub(crate) const fn check_fragment_like<L: Layout>() {
    if L::Inner::COUNT.is_none() {
        let message = "cannot make a fragment like {0}: it has a run-time extent\n\
                       help: take a static tile first, as in `local_tile(layout!((8, 8)), (i, j))`";
        refuse_types(message, &[L::Term::NODE]);
    }
    Call::<op::make_fragment_like, L, (), (), L::MakeFragmentLike>::PLAN.accept();
    check_fragment::<L::MakeFragmentLike>();
}

macro_rules! alignments {
    ($($name:ident = $bytes:literal, $user:literal;)*) => {$(
        #[doc = concat!("Aligns a [`Fragment`] to ", $bytes, " bytes, as for ", $user, ".")]
        ///
        /// ```
        #[doc = concat!("use layout_types::{", stringify!($name), ", Fragment, layout};")]
        ///
        #[doc = concat!("let tile = Fragment::new(layout!((8, 8):(1, 8)), 0_f32).aligned::<", stringify!($name), ">();")]
        #[doc = concat!("assert_eq!(tile.as_slice().as_ptr().addr() % ", $bytes, ", 0);")]
        /// ```
        #[derive(Clone, Copy, Debug)]
        #[repr(align($bytes))]
        pub struct $name;
    )*};
}

alignments! {
    Align16 = 16, "SSE and NEON";
    Align32 = 32, "AVX";
    Align64 = 64, "AVX-512 and most cache lines";
    Align128 = 128, "the longest cache lines";
}

impl<T: Copy, L: Layout> Fragment<T, L> {
    /// A fragment with `value` everywhere.
    ///
    /// Fails the build if the layout has a run-time integer, or if its offsets are negative, repeat or pass its cosize.
    #[inline(always)]
    #[track_caller]
    pub fn filled(value: T) -> Self {
        check_at_build!(check_fragment::<L>());
        Self::filled_after_check(value)
    }

    /// The one constructor. Its caller runs [`check_fragment`] at build, so the assertion here compiles to nothing.
    #[inline(always)]
    pub(crate) fn filled_after_check(value: T) -> Self {
        assert!(const { flaw_of::<L>().is_none() }, "a fragment's layout was not checked");
        Self { alignment: [], elements: Storage::filled(value), layout: PhantomData }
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
        check_at_build!(check_fragment::<L>());
        Self::filled_after_check(value)
    }
}

impl<T: Copy, L: Layout, Alignment: Copy> Fragment<T, L, Alignment> {
    /// The same fragment, with its first element aligned as the type `To` is: [`Align64`], say, or a vector type.
    ///
    /// ```
    /// use layout_types::Align32;
    /// use layout_types::prelude::*;
    ///
    /// let mut sums = Fragment::new(layout!((8, 6):(1, 8)), 0_f32).aligned::<Align32>();
    /// sums[(7, 5)] = 1.0;
    /// assert_eq!((align_of_val(&sums), size_of_val(&sums)), (32, 192));
    /// ```
    #[inline(always)]
    pub fn aligned<To: Copy>(self) -> Fragment<T, L, To> {
        Fragment { alignment: [], elements: self.elements, layout: PhantomData }
    }

    /// The layout. See [`new`](Self::new) for an example.
    #[inline(always)]
    pub fn layout(&self) -> L {
        // A fragment exists only for a valid layout without run-time integers.
        L::ZEROED.value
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
        // Every fragment comes from `filled_after_check`, which proved that this layout can be written in this storage.
        View { origin: self.as_slice().as_ptr(), layout: self.layout(), borrow: PhantomData }
    }

    /// The same, for writing.
    #[inline(always)]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, L> {
        let layout = self.layout();
        ViewMut::exclusive(View { origin: self.as_mut_slice().as_mut_ptr(), layout, borrow: PhantomData })
    }
}

impl<T: Copy, L: Layout, Alignment: Copy> Clone for Fragment<T, L, Alignment> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Copy + Default, L: Layout> Default for Fragment<T, L> {
    #[inline(always)]
    fn default() -> Self {
        check_at_build!(check_fragment::<L>());
        Self::filled_after_check(T::default())
    }
}

impl<T: Copy, L: Layout, Alignment: Copy, C: Coord> Index<C> for Fragment<T, L, Alignment> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, coordinate: C) -> &T {
        check_at_build!(IndexingWithin::<L, C>::PLAN.accept());
        // SAFETY: the view borrows from `self`, and finds only its own elements.
        unsafe { &*self.view().locate_or_panic(coordinate) }
    }
}

impl<T: Copy, L: Layout, Alignment: Copy, C: Coord> IndexMut<C> for Fragment<T, L, Alignment> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, coordinate: C) -> &mut T {
        check_at_build!(IndexingWithin::<L, C>::PLAN.accept());
        // SAFETY: the view borrows from `self` exclusively, and finds only its own elements.
        unsafe { &mut *self.view_mut().view.locate_or_panic(coordinate) }
    }
}

impl<T: Copy + core::fmt::Debug, L: Layout, Alignment: Copy> core::fmt::Debug for Fragment<T, L, Alignment> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.view().fmt(f)
    }
}
