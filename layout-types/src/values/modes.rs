//! The three types that every layout without a swizzle is made of.

use layout_core::__private::Node;
use layout_core::Leaf;
use typenum::{B0, U0, U1};

use super::structure::{ModeList, Strided, Structure};
use super::tree::is;
use super::walk::Position;
use crate::type_level::operand::Describe;
use crate::type_level::{NIL, Nat, Term, cons, layout, mode};
use crate::{Dyn, Int, Stride, Tuple};

/// The layout `Extent:Step`, and a leaf of every other.
///
/// ```
/// use layout_types::{Mode, layout, typenum::{U2, U4}};
///
/// let leaf: Mode<U4, U2> = layout!(4:2);
/// assert_eq!(size_of_val(&leaf), 0);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mode<Extent, Step>(pub(crate) Extent, pub(crate) Step);

/// A layout of several modes: the first, and the layout of the others. Shape and stride nest alike by construction.
///
/// ```
/// use layout_types::{Dyn, Mode, Modes, Nil, layout, typenum::{U1, U4}};
///
/// let matrix: Modes<Mode<U4, U1>, Modes<Mode<Dyn, U4>, Nil>> = layout!((4, {6}):(1, 4));
/// assert_eq!(size_of_val(&matrix), 8);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Modes<Head, Tail>(pub(crate) Head, pub(crate) Tail);

/// The layout `():()`, which has one element, and the end of [`Modes`]. See there for an example.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Nil;

impl<Extent: Int, Step: Stride> Describe for Mode<Extent, Step> {
    type Term = layout<<Self as Strided>::Tree, NIL>;
    fields!([Self(extent, step)] extent: Extent, step: Step);
}

impl<Head: Strided, Tail: ModeList> Describe for Modes<Head, Tail> {
    type Term = layout<<Self as Strided>::Tree, NIL>;
    fields!([Self(head, tail)] head: Head, tail: Tail);
}

impl Describe for Nil {
    type Term = layout<NIL, NIL>;
    gate!();
    zeroed!(Self);
}

macro_rules! unswizzled {
    ($($generics:tt $type:ty;)*) => {$(
        is!($generics $type: Tiler);
        notated!($generics $type;);
        unswizzled!(@structure $generics $type);
    )*};
    (@structure [$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> Structure for $type {
            type Inner = Self;

            #[inline(always)]
            fn inner_modes(self) -> Self {
                self
            }
        }
    };
}

unswizzled! {
    [Extent: Int, Step: Stride] Mode<Extent, Step>;
    [Head: Strided, Tail: ModeList] Modes<Head, Tail>;
    [] Nil;
}

impl<Extent: Int, Step: Stride> Strided for Mode<Extent, Step> {
    type Tree = mode<Extent::Term, Step::Term>;
    type Head = Self;
    type Tail = Nil;
    type Counter = Dyn;
    const MODES: usize = 1;
    type Leaves = U1;
    const COUNT: Option<i64> = Extent::STATIC;
    const UNIT_MODE: Option<usize> = if matches!(Step::Term::NODE, Node::Known(1)) { Some(0) } else { None };

    #[inline(always)]
    fn head_mode(self) -> Self {
        self
    }

    #[inline(always)]
    fn other_modes(self) -> Nil {
        Nil
    }

    #[inline(always)]
    fn count(self) -> i64 {
        self.0.value()
    }

    #[inline(always)]
    fn offset_of_index<const SIGNED: bool>(self, index: i64) -> i64 {
        index * self.1.value()
    }

    #[inline(always)]
    fn write_leaves(self, leaves: &mut [Leaf]) {
        leaves[0] = Leaf { extent: self.0.value(), stride: self.1.value() };
    }

    #[inline(always)]
    fn advance(self, Dyn(counter): &mut Dyn, position: &mut impl Position) -> bool {
        let more = *counter + 1 < self.0.value();
        position.step::<Step>(if more { self.1.value() } else { -*counter * self.1.value() });
        *counter = if more { *counter + 1 } else { 0 };
        more
    }

    #[inline(always)]
    fn fold_walk<B, P: Position>(self, start: P, mut state: B, step: &mut impl FnMut(B, Dyn, P) -> B) -> B {
        for index in 0..self.0.value() {
            let mut position = start;
            position.step::<Step>(index * self.1.value());
            state = step(state, Dyn(index), position);
        }
        state
    }
}

impl<Head: Strided, Tail: ModeList> Strided for Modes<Head, Tail> {
    type Tree = cons<Head::Tree, Tail::Tree>;
    type Head = Head;
    type Tail = Tail;
    type Counter = Tuple<Head::Counter, Tail::Counter>;
    const MODES: usize = 1 + Tail::MODES;
    type Leaves = <Head::Leaves as Nat>::Add<Tail::Leaves, B0>;
    const COUNT: Option<i64> = match (Head::COUNT, Tail::COUNT) {
        (Some(head), Some(tail)) => head.checked_mul(tail),
        _ => None,
    };
    const UNIT_MODE: Option<usize> = match (Head::LEAVES, Head::UNIT_MODE, Tail::UNIT_MODE) {
        (1, Some(_), _) => Some(0),
        (_, _, Some(later)) => Some(later + 1),
        _ => None,
    };

    #[inline(always)]
    fn head_mode(self) -> Head {
        self.0
    }

    #[inline(always)]
    fn other_modes(self) -> Tail {
        self.1
    }

    #[inline(always)]
    fn count(self) -> i64 {
        self.0.count() * self.1.count()
    }

    #[inline(always)]
    fn offset_of_index<const SIGNED: bool>(self, index: i64) -> i64 {
        if Tail::LEAVES == 0 {
            return self.0.offset_of_index::<SIGNED>(index);
        }
        let count = self.0.count();
        let (inner, outer) = if SIGNED {
            (index % count, index / count)
        } else {
            ((index as u64 % count as u64) as i64, (index as u64 / count as u64) as i64)
        };
        self.0.offset_of_index::<SIGNED>(inner) + self.1.offset_of_index::<SIGNED>(outer)
    }

    #[inline(always)]
    fn write_leaves(self, leaves: &mut [Leaf]) {
        let (head, tail) = leaves.split_at_mut(Head::LEAVES);
        self.0.write_leaves(head);
        self.1.write_leaves(tail);
    }

    #[inline(always)]
    fn advance(self, counter: &mut Self::Counter, position: &mut impl Position) -> bool {
        self.0.advance(&mut counter.0, position) || self.1.advance(&mut counter.1, position)
    }

    #[inline(always)]
    fn fold_walk<B, P: Position>(self, start: P, state: B, step: &mut impl FnMut(B, Self::Counter, P) -> B) -> B {
        self.1.fold_walk(start, state, &mut |state, tail, start| {
            self.0.fold_walk(start, state, &mut |state, head, position| step(state, Tuple(head, tail), position))
        })
    }
}

impl Strided for Nil {
    type Tree = NIL;
    type Head = Self;
    type Tail = Self;
    type Counter = ();
    const MODES: usize = 0;
    type Leaves = U0;
    const COUNT: Option<i64> = Some(1);
    const UNIT_MODE: Option<usize> = None;

    #[inline(always)]
    fn head_mode(self) -> Self {
        self
    }

    #[inline(always)]
    fn other_modes(self) -> Self {
        self
    }

    #[inline(always)]
    fn count(self) -> i64 {
        1
    }

    #[inline(always)]
    fn offset_of_index<const SIGNED: bool>(self, _: i64) -> i64 {
        0
    }

    #[inline(always)]
    fn write_leaves(self, _: &mut [Leaf]) {}

    #[inline(always)]
    fn advance(self, (): &mut (), _: &mut impl Position) -> bool {
        false
    }

    #[inline(always)]
    fn fold_walk<B, P: Position>(self, start: P, state: B, step: &mut impl FnMut(B, Self::Counter, P) -> B) -> B {
        step(state, (), start)
    }
}

impl<Head: Strided, Tail: ModeList> ModeList for Modes<Head, Tail> {}
impl ModeList for Nil {}
