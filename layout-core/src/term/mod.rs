//! The one kind of value that the rules compute with, and the loops over lists of it.
//!
//! A [`Context`] holds the terms of one operation, and records its run-time steps and its first refusal.

pub(crate) mod arithmetic;
#[macro_use]
pub(crate) mod context;
pub(crate) mod fault;
pub(crate) mod steps;

use crate::term::context::Context;

/// What a term is. The kinds from `List` on are cells: they have two parts, held by the context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// As wide as the payload, so that a term has no padding: the compiler's interpreter tracks padding byte by byte.
#[repr(i64)]
pub enum Kind {
    /// The empty list, and an operand that was left out.
    Nil,
    /// An integer that is known when the operation is planned.
    Known,
    /// An integer that is known only at run time.
    RunTime,
    /// `_`.
    Keep,
    /// The `?` of an expected type in a message.
    Wildcard,
    /// `LayoutLeft`.
    Left,
    /// `LayoutRight`.
    Right,
    /// A first item and the list of the others.
    List,
    /// An extent and a stride.
    Mode,
    /// A step, and the axis: the index of the coordinate that it steps along.
    Basis,
    /// A tree of modes, and either nothing or the list (swizzle, offset).
    Layout,
    /// The number of bits and the list (base, shift).
    Swizzle,
    /// An origin and a layout.
    Tensor,
    /// The list of an atom's parts, and nothing. The next three have the same form.
    MmaAtom,
    /// See `rules/tensors/mma.rs`.
    TiledMma,
    /// See `rules/tensors/transfer.rs`.
    CopyAtom,
    /// See there too.
    TiledCopy,
}

/// An integer, a marker or a cell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub(crate) kind: Kind,
    /// An integer's value, the register of a run-time integer while planning, or a cell's index.
    pub(crate) payload: i64,
}

pub(crate) const NIL: Term = Term { kind: Kind::Nil, payload: 0 };
pub(crate) const KEEP: Term = Term { kind: Kind::Keep, payload: 0 };
pub(crate) const ZERO: Term = Term::known(0);
pub(crate) const ONE: Term = Term::known(1);
pub(crate) const TWO: Term = Term::known(2);

macro_rules! predicates {
    ($($name:ident: $kinds:pat,)*) => {$(
        pub(crate) const fn $name(self) -> bool {
            matches!(self.kind, $kinds)
        }
    )*};
}

impl Term {
    pub(crate) const fn known(value: i64) -> Self {
        Self { kind: Kind::Known, payload: value }
    }

    predicates! {
        is_nil: Kind::Nil,
        is_known: Kind::Known,
        is_integer: Kind::Known | Kind::RunTime,
        is_keep: Kind::Keep,
        is_left: Kind::Left,
        is_right: Kind::Right,
        is_tuple: Kind::Nil | Kind::List,
        is_mode: Kind::Mode,
        is_basis: Kind::Basis,
        is_layout: Kind::Layout,
        is_swizzle: Kind::Swizzle,
        is_tensor: Kind::Tensor,
        is_tiled: Kind::TiledMma | Kind::TiledCopy,
    }

    /// Whether both are known, and equal.
    pub(crate) const fn is(self, other: Self) -> bool {
        matches!((self.kind, other.kind), (Kind::Known, Kind::Known)) && self.payload == other.payload
    }

    /// Whether both are known, and `self` is the smaller.
    pub(crate) const fn is_below(self, other: Self) -> bool {
        matches!((self.kind, other.kind), (Kind::Known, Kind::Known)) && self.payload < other.payload
    }

    /// The two parts of a cell. Anything else has the parts `_` and nil, so a list that has run out yields `_`.
    pub(crate) const fn parts(self, cx: &Context) -> (Self, Self) {
        if self.kind as i64 >= Kind::List as i64 { cx.cells[self.payload as usize] } else { (KEEP, NIL) }
    }
}

/// Declares the methods that take the first and the second part of each kind of cell. As with `parts`, a term that is
/// no cell gives `_` and nil.
macro_rules! accessors {
    ($($(#[$doc:meta])* $first:ident $(, $second:ident)?;)*) => {
        impl Term {$(
            $(#[$doc])*
            pub(crate) const fn $first(self, cx: &Context) -> Self {
                if self.kind as i64 >= Kind::List as i64 { cx.cells[self.payload as usize].0 } else { KEEP }
            }

            $(pub(crate) const fn $second(self, cx: &Context) -> Self {
                if self.kind as i64 >= Kind::List as i64 { cx.cells[self.payload as usize].1 } else { NIL }
            })?
        )*}

        /// For the translation to types: each accessor's name, and which part it takes.
        pub const ACCESSORS: &[(&str, usize)] = &[$((stringify!($first), 0), $((stringify!($second), 1),)?)*];
    };
}

accessors! {
    /// Of a list.
    head, tail;
    /// Of a mode that is a leaf.
    extent, stride;
    /// Of a basis: in `2@1`, the step is 2 and the axis is 1.
    step, axis;
    /// Of a layout. Its swizzling is nil or the list (swizzle, offset).
    modes, swizzling;
    /// Of a swizzle.
    bits, base_and_shift;
    /// Of a tensor.
    origin, layout;
    /// Of an atom or a tiling: the list of what it is made of.
    components;
}

macro_rules! constructors {
    ($($name:ident($first:ident, $second:ident): $kind:ident,)*) => {$(
        pub(crate) const fn $name($first: Term, $second: Term, cx: &mut Context) -> Term {
            cx.cell(Kind::$kind, $first, $second)
        }
    )*};
}

constructors! {
    cons(head, tail): List,
    mode(extent, stride): Mode,
    basis(step, axis): Basis,
    layout(modes, swizzling): Layout,
    swizzle(bits, base_and_shift): Swizzle,
    tensor(origin, operand): Tensor,
    mma_atom(components, nothing): MmaAtom,
    tiled_mma(components, nothing): TiledMma,
    copy_atom(components, nothing): CopyAtom,
    tiled_copy(components, nothing): TiledCopy,
}

/// The list of `count` copies of `item`. It is empty unless `count` is known and positive.
pub(crate) const fn copies(count: Term, item: Term, cx: &mut Context) -> Term {
    let mut list = NIL;
    let mut left = if count.is_known() { count.payload } else { 0 };
    if left > crate::MAX_LEAVES as i64 {
        cx.refuse(&crate::term::fault::TOO_MANY_LEAVES, &[]);
        return NIL;
    }
    while left > 0 {
        list = cons(item, list, cx);
        left -= 1;
    }
    list
}

/// Runs a block for each item of a list.
macro_rules! each {
    ($cx:ident, $list:expr, |$item:pat_param| $body:expr) => {{
        let mut rest = $list;
        while let $crate::term::Kind::List = rest.kind {
            let ($item, tail) = $cx.cells[rest.payload as usize];
            rest = tail;
            $body;
        }
    }};
}

/// Folds a list from its first item.
macro_rules! fold {
    ($cx:ident, $list:expr, $start:expr, |$state:pat_param, $item:pat_param| $body:expr) => {{
        let mut state = $start;
        each!($cx, $list, |$item| {
            let $state = state;
            state = $body;
        });
        state
    }};
}

/// Folds a list from its last item. The rule `reverse` must be in scope.
macro_rules! fold_back {
    ($cx:ident, $list:expr, $start:expr, |$state:pat_param, $item:pat_param| $body:expr) => {
        fold!($cx, reverse($list, $cx), $start, |$state, $item| $body)
    };
}

/// The list of results for each item of a list.
macro_rules! map {
    ($cx:ident, $list:expr, |$item:pat_param| $body:expr) => {{
        let (mut mapped, mut last) = ($crate::term::NIL, $crate::term::NIL);
        each!($cx, $list, |$item| {
            let result = $body;
            let link = $cx.cell($crate::term::Kind::List, result, $crate::term::NIL);
            match last.kind {
                $crate::term::Kind::List => $cx.cells[last.payload as usize].1 = link,
                _ => mapped = link,
            }
            last = link;
        });
        mapped
    }};
}

/// Like `map!`, with the matching item of a second list, or `_` once that has run out.
macro_rules! zip {
    ($cx:ident, $list:expr, $others:expr, |$item:pat_param, $other:pat_param| $body:expr) => {{
        let mut others = $others;
        map!($cx, $list, |$item| {
            let ($other, tail) = others.parts($cx);
            others = tail;
            $body
        })
    }};
}
