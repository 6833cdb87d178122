//! How a layout's type is taken apart: the private traits that `Layout` is built on.
//!
//! Their methods recurse over the type and are always inlined, which leaves the arithmetic that one would write by hand.

use core::fmt::{Debug, Display};
use core::hash::Hash;

use layout_core::__private::{Flat, MAX_INTEGERS};
use layout_core::{DynSwizzle, Leaf};
use typenum::Unsigned;

use super::walk::Position;
use crate::type_level::storage::{Array, Storage};
use crate::type_level::{Nat, Term};
use crate::{Tiler, Tree};

/// Every layout is `swizzle o offset o modes`. Whatever has this trait is a `Layout`, which seals that one.
pub trait Structure: Tiler + Default + Display + Debug + Eq + Hash {
    /// The modes under the swizzle.
    type Inner: Strided;
    /// `None` if the type's numbers make no swizzle. Such a type can be named, and a refused `try_` call can have it
    /// as its result, but it has no value.
    const SWIZZLE: Option<DynSwizzle> = Some(DynSwizzle::NONE);

    /// The swizzle of a type that has a value.
    #[inline(always)]
    fn swizzle_numbers() -> DynSwizzle {
        Self::SWIZZLE.expect("a layout's swizzle was checked when the layout was made")
    }

    fn inner_modes(self) -> Self::Inner;

    #[inline(always)]
    fn swizzle_offset(self) -> i64 {
        0
    }
}

/// A layout without a swizzle, which can be a mode of another: a list of modes. A leaf acts as the list of itself.
#[diagnostic::on_unimplemented(
    message = "this is not a plain `shape:stride` layout",
    note = "a layout can have one swizzle, on the outside; `cast` restates a result whose type is opaque"
)]
pub trait Strided: Structure {
    /// The tree of modes, as the rules see it.
    type Tree: Term;
    /// The first mode.
    type Head: Strided;
    /// The list of the others.
    type Tail: Strided;
    /// A coordinate with one integer for each leaf.
    type Counter: Tree;
    /// The rank.
    const MODES: usize;
    /// The number of leaves.
    type Leaves: Nat;
    const LEAVES: usize = <Self::Leaves as Unsigned>::USIZE;
    /// The size, if every extent is static.
    const COUNT: Option<i64>;
    /// The first mode that is one leaf with the static stride 1.
    const UNIT_MODE: Option<usize>;

    fn head_mode(self) -> Self::Head;
    fn other_modes(self) -> Self::Tail;
    /// The size.
    fn count(self) -> i64;
    /// Unsigned division is cheaper, so an index that cannot be negative says so.
    fn offset_of_index<const SIGNED: bool>(self, index: i64) -> i64;
    /// Fills `leaves`, which has `LEAVES` places.
    fn write_leaves(self, leaves: &mut [Leaf]);
    /// Moves `counter` and `position` to the next index, or back to the first. Returns whether there was a next.
    fn advance(self, counter: &mut Self::Counter, position: &mut impl Position) -> bool;
    /// Folds over every counter and its position, counted from `start`, with one loop for each leaf.
    fn fold_walk<B, P: Position>(self, start: P, state: B, step: &mut impl FnMut(B, Self::Counter, P) -> B) -> B;

    /// Writes the size of each mode.
    #[inline(always)]
    fn write_extents(self, extents: &mut [usize]) {
        if let (true, [extent, others @ ..]) = (Self::MODES > 0, extents) {
            *extent = to_usize(self.head_mode().count());
            self.other_modes().write_extents(others);
        }
    }

    /// The offset of the coordinate that has one of `parts` for each mode, if that is within the shape.
    #[inline(always)]
    fn offset_of_parts(self, parts: &[i64]) -> Option<i64> {
        let (true, [index, others @ ..]) = (Self::MODES > 0, parts) else { return Some(0) };
        let head = self.head_mode();
        let offset = ((*index as u64) < head.count() as u64).then(|| head.offset_of_index::<false>(*index))?;
        Some(offset + self.other_modes().offset_of_parts(others)?)
    }
}

/// The tail of `Modes`: more of them, or `Nil`.
pub trait ModeList: Strided {}

/// An array with an item for each leaf of `L`.
pub(crate) type PerLeaf<T, L> = Array<T, <<L as Structure>::Inner as Strided>::Leaves>;

/// The layout's leaves. After inlining, they live in registers.
#[inline(always)]
pub(crate) fn leaves_of<L: Structure>(layout: L) -> PerLeaf<Leaf, L> {
    let mut leaves: PerLeaf<Leaf, L> = Storage::filled(Leaf { extent: 1, stride: 0 });
    layout.inner_modes().write_leaves(leaves.as_mut_slice());
    leaves
}

/// Calls `work` with the layout's values, for the arithmetic that `layout_core` has on those.
#[inline(always)]
pub(crate) fn with_flat<L: Structure, R>(layout: L, work: impl FnOnce(Flat<'_>) -> R) -> R {
    work(Flat { leaves: leaves_of(layout).as_slice(), swizzle: L::swizzle_numbers(), offset: layout.swizzle_offset() })
}

/// Visits the leaves of `modes`, whose first mode has the number `first`.
#[inline(always)]
pub(crate) fn visit_leaves<L: Strided>(modes: L, first: usize, visit: &mut impl FnMut(usize, Leaf)) {
    if const { L::MODES > 0 } {
        leaves_of(modes.head_mode()).as_slice().iter().for_each(|&leaf| visit(first, leaf));
        visit_leaves(modes.other_modes(), first + 1, visit);
    }
}

/// A count as a `usize`, which on 32-bit targets it may not fit.
#[inline(always)]
#[track_caller]
pub(crate) const fn to_usize(count: i64) -> usize {
    assert!(usize::BITS >= 64 || count <= usize::MAX as i64, "the count does not fit in a usize");
    count as usize
}

/// The same layout, put together anew. A cold function that is given the original keeps it in memory on the hot path too.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg_attr(debug_assertions, inline)]
pub(crate) fn detached<L: Structure>(layout: L) -> L {
    let mut integers = [0; MAX_INTEGERS];
    layout.store_integers(&mut integers);
    L::load_integers(&integers).value
}
