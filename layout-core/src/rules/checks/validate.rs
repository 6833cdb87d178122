//! What every operand and every result must satisfy, whatever the operation.

use crate::rules::{self, check_swizzle, length, unpair, untriple};
use crate::term::context::{Context, ensure, require};
use crate::term::fault::{self, Fault};
use crate::term::{Kind, ONE, Term, ZERO};
use crate::{MAX_DEPTH, MAX_LEAVES};

/// The kind of operand that a parameter of an operation accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Param {
    Layout,
    /// A layout or a swizzle.
    Function,
    /// A layout, a swizzle or a tensor.
    Applicable,
    Swizzle,
    /// A tensor or a layout.
    Tensor,
    MmaAtom,
    TiledMma,
    /// An MMA atom, tiled or not.
    Mma,
    CopyAtom,
    TiledCopy,
    /// A copy atom, tiled or not.
    Copy,
    /// An MMA atom or a copy atom, tiled or not.
    Atom,
    /// A tiled MMA or a tiled copy.
    Tiling,
    /// A layout, an extent, `_`, or a tuple of tilers.
    Tiler,
    /// The second operand of `composition`: a tiler or a swizzle.
    Inner,
    /// A tree of extents.
    Shape,
    /// A shape or a layout.
    Sized,
    /// The operand of `make_layout`: a shape, or a tuple of layouts.
    Parts,
    Strides,
    /// A tree of integers.
    Coordinate,
    /// A coordinate that may hold `_`.
    Slicer,
    /// A tree of integers, `LayoutLeft` or `LayoutRight`.
    Order,
    Integer,
    /// A known integer, written in angle brackets.
    Constant,
    /// Any number of known integers, written in angle brackets.
    Constants,
    Any,
}

impl Param {
    /// Whether a term of `kind` may be the whole operand (with `top`), or an item nested inside it (without).
    const fn admits(self, kind: Kind, top: bool) -> bool {
        use Param::*;
        let tree = matches!(self, Tiler | Inner | Shape | Sized | Parts | Strides | Coordinate | Slicer | Order);
        match kind {
            Kind::Mode | Kind::Wildcard => matches!(self, Any),
            Kind::Tensor | Kind::MmaAtom | Kind::TiledMma | Kind::CopyAtom | Kind::TiledCopy if !top => false,
            _ if matches!(self, Any) => true,
            Kind::Nil | Kind::List => tree || matches!(self, Constants),
            Kind::Known => tree || matches!(self, Integer | Constant | Constants),
            Kind::RunTime => tree || matches!(self, Integer),
            Kind::Keep => matches!(self, Tiler | Inner | Slicer),
            Kind::Left | Kind::Right => top && matches!(self, Order),
            Kind::Basis => matches!(self, Strides),
            Kind::Layout => {
                matches!(self, Tiler | Inner | Parts)
                    || top && matches!(self, Layout | Function | Applicable | Tensor | Sized)
            }
            Kind::Swizzle => top && matches!(self, Function | Applicable | Swizzle | Inner),
            Kind::Tensor => matches!(self, Applicable | Tensor),
            Kind::MmaAtom => matches!(self, MmaAtom | Mma | Atom),
            Kind::TiledMma => matches!(self, TiledMma | Mma | Atom | Tiling),
            Kind::CopyAtom => matches!(self, CopyAtom | Copy | Atom),
            Kind::TiledCopy => matches!(self, TiledCopy | Copy | Atom | Tiling),
        }
    }

    const fn fault(self) -> &'static Fault {
        match self {
            Self::Layout | Self::Function | Self::Applicable | Self::Tensor => &fault::NOT_A_LAYOUT,
            Self::MmaAtom | Self::Mma | Self::Atom => &fault::NOT_AN_MMA_ATOM,
            Self::TiledMma | Self::Tiling => &fault::NOT_A_TILED_MMA,
            Self::CopyAtom | Self::Copy => &fault::NOT_A_COPY_ATOM,
            Self::TiledCopy => &fault::NOT_A_TILED_COPY,
            Self::Swizzle => &fault::NOT_A_SWIZZLE,
            Self::Tiler | Self::Inner => &fault::NOT_A_TILER,
            Self::Shape | Self::Sized | Self::Parts | Self::Any => &fault::NOT_A_SHAPE,
            Self::Strides => &fault::NOT_STRIDES,
            Self::Coordinate | Self::Slicer | Self::Integer => &fault::NOT_A_COORDINATE,
            Self::Order => &fault::NOT_AN_ORDER,
            Self::Constant | Self::Constants => &fault::NOT_A_CONSTANT,
        }
    }

    /// Checks an operand's kind, size and depth. The inside of a layout is not checked again: every layout is the
    /// result of an earlier operation, and has passed `check_result`.
    pub(crate) const fn check(self, operand: Term, cx: &mut Context) {
        if self.count_leaves(operand, operand, 0, cx) > MAX_LEAVES {
            cx.refuse(&fault::TOO_MANY_LEAVES, &[]);
        }
    }

    /// Checks `part`, which lies `depth` levels inside `operand`, and returns its number of leaves.
    const fn count_leaves(self, part: Term, operand: Term, depth: usize, cx: &mut Context) -> usize {
        if !self.admits(part.kind, depth == 0) {
            cx.refuse(self.fault(), &[operand]);
        }
        match part.kind {
            Kind::List if depth == MAX_DEPTH => cx.refuse(&fault::TOO_DEEP, &[]),
            Kind::List => {
                return fold!(cx, part, 0, |count, item| count + self.count_leaves(item, operand, depth + 1, cx));
            }
            Kind::Layout if depth > 0 => return count_modes(part.modes(cx), cx),
            Kind::Swizzle => check_swizzle(part, cx),
            Kind::Known | Kind::RunTime
                if matches!(self, Self::Tiler | Self::Inner | Self::Shape | Self::Sized | Self::Parts) =>
            {
                require(ZERO.at_most(part, cx), &fault::NEGATIVE_EXTENT, &[part], cx);
            }
            _ => {}
        }
        1
    }
}

const fn count_modes(modes: Term, cx: &Context) -> usize {
    if modes.is_tuple() { fold!(cx, modes, 0, |count, item| count + count_modes(item, cx)) } else { 1 }
}

/// Running totals over the leaves of a layout.
struct Totals {
    /// Whether only the leaves are counted, because `size` and `reach` cannot overflow.
    counted_only: bool,
    leaves: usize,
    size: Term,
    /// A bound on the magnitude of every offset: `1 + |swizzle's offset| + sum((extent - 1) * |stride|)`.
    reach: Term,
}

/// Checks that each layout in a result is within the limits, and that its size and offsets fit in 64 bits.
///
/// With `rearranged`, the result only regroups leaves of a valid operand, so it cannot overflow. The arithmetic is then
/// skipped, unless the result has a swizzle, whose offset may have grown.
pub(crate) const fn check_result(result: Term, rearranged: bool, cx: &mut Context) {
    if result.is_tuple() {
        return each!(cx, result, |item| check_result(item, rearranged, cx));
    }
    if result.is_tensor() {
        return check_result(result.layout(cx), rearranged, cx);
    }
    if !result.is_layout() {
        return;
    }
    let (modes, swizzling) = result.parts(cx);
    let mut totals = Totals { counted_only: rearranged && swizzling.is_nil(), leaves: 0, size: ONE, reach: ONE };
    if !swizzling.is_nil() {
        let (swizzle, offset) = unpair(swizzling, cx);
        check_swizzle(swizzle, cx);
        rules::check_integer_strides(modes, cx);
        totals.reach = offset.abs(cx).add(ONE, cx);
    }
    add_up(modes, 0, &mut totals, cx);
    ensure(totals.leaves <= MAX_LEAVES, &fault::TOO_MANY_LEAVES, &[], cx);
    // Both totals are always positive. These checks exist so that the plan keeps the steps that compute the totals,
    // because those steps fail on an overflow.
    require(totals.size, &fault::OVERFLOW, &[], cx);
    require(totals.reach, &fault::OVERFLOW, &[], cx);
}

const fn add_up(modes: Term, depth: usize, totals: &mut Totals, cx: &mut Context) {
    if modes.is_tuple() {
        ensure(depth < MAX_DEPTH, &fault::TOO_DEEP, &[], cx);
        return each!(cx, modes, |item| add_up(item, depth + 1, totals, cx));
    }
    totals.leaves += 1;
    if totals.counted_only {
        return;
    }
    let (extent, mut stride) = modes.parts(cx);
    let mut levels = 0;
    while let Kind::Basis = stride.kind {
        let axis = stride.axis(cx);
        ensure(axis.is_known() && axis.payload >= 0, &fault::NOT_STRIDES, &[stride], cx);
        ensure(axis.payload < MAX_LEAVES as i64, &fault::TOO_MANY_LEAVES, &[], cx);
        ensure(levels < MAX_DEPTH, &fault::TOO_DEEP, &[], cx);
        (stride, levels) = (stride.step(cx), levels + 1);
    }
    require(ZERO.at_most(extent, cx), &fault::NEGATIVE_EXTENT, &[extent], cx);
    let count = extent.max(ONE, cx);
    totals.size = totals.size.mul(count, cx);
    totals.reach = totals.reach.add(count.sub(ONE, cx).mul(stride.abs(cx), cx), cx);
}

/// If `operand` is an atom or a tiling, checks that its constructor could have made it. This is needed because a user
/// can write the type of an atom with any components.
pub(crate) const fn check_atom(operand: Term, cx: &mut Context) {
    let parts = operand.components(cx);
    match operand.kind {
        Kind::MmaAtom | Kind::CopyAtom => {
            Param::Any.check(parts, cx);
            check_result(parts, false, cx);
            if cx.refusal.is_some() {
                return;
            }
            if let Kind::MmaAtom = operand.kind {
                rules::check_mma_atom(parts, cx);
            } else {
                rules::check_copy_atom(parts, cx);
            }
        }
        Kind::TiledMma => {
            let (atom, grid, tiles) = check_tiling_parts(parts, Param::MmaAtom, &fault::BAD_TILED_MMA, cx);
            let mut complete = is_triple(grid.modes(cx), cx) && is_triple(tiles, cx);
            each!(cx, tiles, |tile| complete &= !tile.is_keep());
            ensure(complete, &fault::BAD_TILED_MMA, &[], cx);
            if cx.refusal.is_none() {
                rules::make_tiled_mma(atom, grid, tiles, cx);
            }
        }
        Kind::TiledCopy => {
            check_tiling_parts(parts, Param::CopyAtom, &fault::BAD_TILED_COPY, cx);
            if cx.refusal.is_none() {
                rules::check_tiled_copy(parts, cx);
            }
        }
        _ => {}
    }
}

const fn is_triple(term: Term, cx: &mut Context) -> bool {
    term.is_tuple() && length(term, cx).payload == 3
}

/// Checks, and returns, the parts that both kinds of tiling have: an atom, a layout and a tuple of tiles.
const fn check_tiling_parts(
    parts: Term,
    atom_kind: Param,
    fault: &'static Fault,
    cx: &mut Context,
) -> (Term, Term, Term) {
    let (atom, layout, tiles) = untriple(parts, cx);
    ensure(is_triple(parts, cx) && layout.is_layout() && tiles.is_tuple(), fault, &[], cx);
    atom_kind.check(atom, cx);
    Param::Tiler.check(tiles, cx);
    check_result(parts, false, cx);
    if cx.refusal.is_none() {
        check_atom(atom, cx);
    }
    (atom, layout, tiles)
}
