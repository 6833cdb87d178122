//! Terms, the one kind of value that the rules compute with, and the loops over lists of terms.
//!
//! A term is an integer, a marker such as `_`, or a *cell*: a pair of terms that is stored in the [`Context`]. A tuple
//! is a linked list of cells. A layout is not a shape and a stride, but one tree with both at each leaf: `(4,6):(6,1)`
//! is `Layout(List[Mode(4, 6), Mode(6, 1)], Nil)`.
//!
//! With only one type of value, a rule can run in a `const` and can also be translated to types. See `rules/mod.rs`.

pub(crate) mod arithmetic;
#[macro_use]
pub(crate) mod context;
pub(crate) mod fault;
pub(crate) mod steps;

use crate::term::context::Context;

/// What a term is. The kinds from `List` on are cells: they have two parts, held by the context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// As wide as the payload, so that a term has no padding: const evaluation tracks padding byte by byte.
#[repr(i64)]
pub enum Kind {
    /// The empty list, and an operand that was left out.
    Nil,
    /// A static integer, like CuTe's `Int<N>`. Its value is known when the operation is planned.
    Known,
    /// An integer that is known only at run time.
    RunTime,
    /// `_`, which keeps a mode in a slice and skips one in a tiler.
    Keep,
    /// The `?` of an expected type in a message.
    Wildcard,
    /// `LayoutLeft`.
    Left,
    /// `LayoutRight`.
    Right,
    /// A tuple: its first item, and the list of the other items.
    List,
    /// A leaf of a layout: an extent and a stride.
    Mode,
    /// A stride such as `2@1`, CuTe's `ScaledBasis`: a step, and the axis of the coordinate that it steps along.
    Basis,
    /// A tree of modes, and its swizzling: nil, or the list (swizzle, offset).
    Layout,
    /// The number of bits and the list (base, shift).
    Swizzle,
    /// An origin (the offset or coordinate of the first element) and a layout.
    Tensor,
    /// The list of an MMA atom's components, and nil. `rules/tensors/mma.rs` lists the components.
    MmaAtom,
    /// The list of a tiled MMA's components, and nil.
    TiledMma,
    /// The list of a copy atom's components, and nil. `rules/tensors/transfer.rs` lists the components.
    CopyAtom,
    /// The list of a tiled copy's components, and nil.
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

    /// Whether both terms are static integers, and equal. It is false for a run-time integer, whatever its value.
    pub(crate) const fn is(self, other: Self) -> bool {
        matches!((self.kind, other.kind), (Kind::Known, Kind::Known)) && self.payload == other.payload
    }

    /// Whether both terms are static integers, and `self` is the smaller.
    pub(crate) const fn is_below(self, other: Self) -> bool {
        matches!((self.kind, other.kind), (Kind::Known, Kind::Known)) && self.payload < other.payload
    }

    /// The two parts of a cell. Any other term gives (`_`, nil), so reading past the end of a list yields `_`.
    pub(crate) const fn parts(self, cx: &Context) -> (Self, Self) {
        if self.kind as i64 >= Kind::List as i64 { cx.cells[self.payload as usize] } else { (KEEP, NIL) }
    }
}

/// Declares the methods that read the first and the second part of each kind of cell. As with `parts`, a term that is
/// not a cell gives `_` and nil.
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
    /// The first item of a list, and the list of the others.
    head, tail;
    /// The two numbers of a leaf.
    extent, stride;
    /// The parts of a basis stride: in `2@1`, the step is 2 and the axis is 1.
    step, axis;
    /// A layout's tree of modes, and its swizzling: nil, or the list (swizzle, offset).
    modes, swizzling;
    /// The parts of a swizzle: `B`, and the list (`M`, `S`), in `Sw<B,M,S>`.
    bits, base_and_shift;
    /// A tensor's first offset or coordinate, and its layout.
    origin, layout;
    /// The list of the components of an atom, a tiled MMA or a tiled copy.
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

/// Runs a block for each item of a list. It has no translation to types, so only checks may use it.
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

/// Like `map!`, but also passes the matching item of a second list, or `_` once the second list has ended.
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
