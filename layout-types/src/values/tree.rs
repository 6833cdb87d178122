//! Tuples and markers, and the traits that say where each may be used.

use super::structure::Strided;
use crate::type_level::operand::Describe;
use crate::type_level::{NIL, Symbol, cons, tag};
use crate::{Coord, Operand};

/// What a layout is composed with, divided or multiplied by: a layout, an extent, [`Keep`], or a tuple of tilers,
/// which acts by mode. This trait is sealed.
///
/// ```
/// use layout_types::prelude::*;
///
/// let matrix = layout!((8, 24):(1, 8));
/// assert_eq!(matrix.composition(layout!(<4, 8:3>)), layout!((4, 8):(1, 24)));
/// assert_eq!(matrix.composition((4, layout!(8:3))).to_string(), "(4,8):(1,24)");
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not a tiler",
    label = "not a tiler",
    note = "a tiler is a layout, an extent (static, or a `usize`), `Keep`, or a tuple of those, such as `layout!(<128, 64>)`"
)]
pub trait Tiler: Operand {}

/// An integer tree: a shape, a stride, a coordinate or a profile. Its leaves are [`Int`](crate::Int)s or `usize`s,
/// and its tuples are [`Tuple`]s or Rust's. This trait is sealed.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert_eq!(format!("{:#}", make_layout((5, layout!((2, 3))))), "(5,(_2,_3)):(_1,(5,10))");
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not a shape or another tree of integers",
    label = "not a tree of integers",
    note = "write a `usize`, a tuple of those, or for static integers `layout!((4, 6))`"
)]
pub trait Tree: Tiler + Slicer + Order + Coord {}

/// A coordinate in which [`Keep`] stands for a whole mode. This trait is sealed.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert_eq!(layout!((4, 6):(6, 1)).slice((2, Keep)), layout!((6):(1)));
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not a coordinate to slice at",
    label = "not a coordinate",
    note = "write a tuple of `usize` and `Keep`, or `layout!((_, 2))`"
)]
pub trait Slicer: Operand {}

/// An order of modes: [`LayoutLeft`], [`LayoutRight`], or a tree that gives each mode's place. This trait is sealed.
///
/// ```
/// use layout_types::prelude::*;
///
/// assert_eq!(make_ordered_layout(layout!((4, 6)), layout!((1, 0))), layout!((4, 6):(6, 1)));
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not an order of modes",
    label = "not an order",
    note = "write `LayoutLeft`, `LayoutRight`, or each mode's place, as in `layout!((1, 0))`"
)]
pub trait Order: Operand {}

/// Implements marker traits. Errors do not list the impls, which would show typenum's nests.
macro_rules! is {
    ($generics:tt $type:ty: $($marker:ident),*) => { $($crate::values::tree::is!(@one $generics $type: $marker);)* };
    (@one [$($generics:tt)*] $type:ty: $marker:ident) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::$marker for $type {}
    };
}

/// Makes a `Stride` a tree.
macro_rules! integer_leaf {
    ($generics:tt $type:ty) => {
        $crate::values::tree::is!($generics $type: Tree, Tiler, Slicer, Order);
        $crate::values::coord::index!($generics $type, |index| index.value(), true);
    };
}

pub(crate) use {integer_leaf, is};

// Only one primitive is a tree, so that the type of a literal, and with it that of the result, is inferred at once.
is!([] usize: Tree, Tiler, Slicer, Order);

/// A tuple, as its first item and the tuple of the others; the empty one is `()`. [`layout!`](crate::layout!) makes
/// one of `(a, b)` or `<a, b>`.
///
/// ```
/// use layout_types::prelude::*;
///
/// let shape = layout!((4, {6}));
/// assert_eq!((shape.head().notation().to_string(), shape.tail().head()), ("4".into(), Dyn(6)));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tuple<Head, Tail>(pub(crate) Head, pub(crate) Tail);

impl<Head, Tail> Tuple<Head, Tail> {
    /// The first item.
    pub fn head(self) -> Head {
        self.0
    }

    /// The tuple of the other items.
    pub fn tail(self) -> Tail {
        self.1
    }
}

impl<Head: Describe, Tail: Describe> Describe for Tuple<Head, Tail> {
    type Term = cons<Head::Term, Tail::Term>;
    fields!([Self(head, tail)] head: Head, tail: Tail);
    derivations!(Head, Tail);
}

is!([Head: Tree, Tail: Tree] Tuple<Head, Tail>: Tree);
is!([Head: Tree, Tail: Tree] Tuple<Head, Tail>: Order);
is!([Head: Tiler, Tail: Tiler] Tuple<Head, Tail>: Tiler);
is!([Head: Slicer, Tail: Slicer] Tuple<Head, Tail>: Slicer);
notated!([Head: Describe, Tail: Describe] Tuple<Head, Tail>;);

impl Describe for () {
    type Term = NIL;
    gate!();
    zeroed!(());
}

is!([] (): Tree, Tiler, Slicer, Order);

/// Rust's tuples stand for the `Tuple` of the same items.
macro_rules! rust_tuples {
    () => {};
    ($first:ident: $First:ident $(, $item:ident: $Item:ident)*) => {
        rust_tuples!(@impl $first: $First $(, $item: $Item)*);
        rust_tuples!($($item: $Item),*);
    };
    (@list) => { () };
    (@list $first:ident $($rest:ident)*) => { Tuple($first, rust_tuples!(@list $($rest)*)) };
    (@term) => { NIL };
    (@term $First:ident $($Rest:ident)*) => { cons<$First::Term, rust_tuples!(@term $($Rest)*)> };
    (@impl $($item:ident: $Item:ident),*) => {
        rust_tuples!(@coordinate [$($Item),*] ($($Item,)*) = [($($item,)*)] $($item: $Item),*);
        is!([$($Item: Tree),*] ($($Item,)*): Tree, Order);
        is!([$($Item: Tiler),*] ($($Item,)*): Tiler);
        is!([$($Item: Slicer),*] ($($Item,)*): Slicer);
    };
    (@coordinate [$($G:ident),*] $type:ty = [$($parts:tt)*] $($item:ident: $Item:ident),*) => {
        impl<$($G: Describe),*> Describe for $type {
            type Term = rust_tuples!(@term $($Item)*);
            fields!([$($parts)*] $($item: $Item),*);
            derivations!($($Item),*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($G: Coord),*> Coord for $type {
            #[inline(always)]
            fn offset_in<L: Strided>(self, layout: L) -> i64 {
                let $($parts)* = self;
                rust_tuples!(@list $($item)*).offset_in(layout)
            }

            #[inline(always)]
            fn lies_in<L: Strided>(self, layout: L) -> bool {
                let $($parts)* = self;
                rust_tuples!(@list $($item)*).lies_in(layout)
            }

            const PARTS: usize = 0 $(+ $Item::PARTS)*;

            #[inline(always)]
            fn write_parts(self, parts: &mut [i64]) {
                let $($parts)* = self;
                rust_tuples!(@list $($item)*).write_parts(parts);
            }
        }
    };
}

rust_tuples!(a: T0, b: T1, c: T2, d: T3, e: T4, f: T5, g: T6, h: T7);

// Short arrays are coordinates too, since that is what a `CoordTensor` yields.
rust_tuples!(@coordinate [T] [T; 1] = [[a]] a: T);
rust_tuples!(@coordinate [T] [T; 2] = [[a, b]] a: T, b: T);
rust_tuples!(@coordinate [T] [T; 3] = [[a, b, c]] a: T, b: T, c: T);
rust_tuples!(@coordinate [T] [T; 4] = [[a, b, c, d]] a: T, b: T, c: T, d: T);

macro_rules! markers {
    ($($(#[$doc:meta])* $name:ident = $tag:ident: $($marker:ident),*;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name;

        impl Describe for $name {
            type Term = Symbol<tag::$tag>;
            gate!();
            zeroed!(Self);
        }

        is!([] $name: $($marker),*);
        notated!([] $name;);
    )*};
}

markers! {
    /// `_`: keeps a mode in a slice, and leaves one alone in a tiler.
    ///
    /// ```
    /// use layout_types::prelude::*;
    ///
    /// assert_eq!(layout!((4, 6):(6, 1)).slice((Keep, 2)), layout!((4):(6)));
    /// ```
    Keep = Keep: Tiler, Slicer;
    /// The column-major order: the first mode has stride 1.
    ///
    /// ```
    /// use layout_types::prelude::*;
    ///
    /// assert_eq!(make_ordered_layout(layout!((4, 6)), LayoutLeft), layout!((4, 6):(1, 4)));
    /// ```
    LayoutLeft = Left: Order;
    /// The row-major order: the last mode has stride 1.
    ///
    /// ```
    /// use layout_types::prelude::*;
    ///
    /// assert_eq!(make_ordered_layout(layout!((4, 6)), LayoutRight), layout!((4, 6):(6, 1)));
    /// ```
    LayoutRight = Right: Order;
}
