//! `coalesce` and `filter`. As in CuTe, modes are merged or dropped only where static integers show that they can be.

use super::*;

// Values of `endless` in `coalesced_leaves`.
pub(crate) const ENDLESS: bool = true;
pub(crate) const FINITE: bool = false;

/// The flat list of coalesced leaves. Leaves of extent 1 are dropped, and `a:s` followed by `b:(a*s)` becomes
/// `(a*b):s`.
///
/// With `endless`, a last leaf of extent 1 is kept, because indices past the layout's size continue along it. It gets
/// the extent 2, so that it can merge with the leaf before it.
pub(crate) const fn coalesced_leaves(modes: Term, endless: bool, cx: &mut Context) -> Term {
    fold_back!(cx, leaves(modes, cx), NIL, |merged, leaf| {
        let (extent, stride) = leaf.parts(cx);
        let (next_extent, next_stride) = merged.head(cx).parts(cx);
        if extent.is(ONE) {
            if endless && merged.is_nil() { single(mode(TWO, stride, cx), cx) } else { merged }
        } else if next_extent.is_known() && same_stride(scale(stride, extent, cx), next_stride, cx) {
            cons(mode(extent.mul(next_extent, cx), stride, cx), merged.tail(cx), cx)
        } else {
            cons(leaf, merged, cx)
        }
    })
}

/// A list of modes as a layout's tree: `1:0` for none, and the mode itself for one.
pub(crate) const fn unwrap(modes: Term, cx: &mut Context) -> Term {
    if modes.is_nil() {
        mode(ONE, ZERO, cx)
    } else if modes.tail(cx).is_nil() {
        modes.head(cx)
    } else {
        modes
    }
}

/// `coalesce` for a tree of modes.
pub(crate) const fn coalesced(modes: Term, cx: &mut Context) -> Term {
    unwrap(coalesced_leaves(modes, FINITE, cx), cx)
}

// Values of `filtering` in `simplify`.
const FILTER: bool = true;
const COALESCE: bool = false;

/// Coalesces separately each subtree of `modes` that matches a leaf of `profile`. With `filtering`, also drops the
/// leaves of stride 0.
const fn simplify(modes: Term, profile: Term, filtering: bool, cx: &mut Context) -> Term {
    if profile.is_keep() {
        return modes;
    }
    if profile.is_tuple() && !profile.is_nil() {
        check_rank_fits(profile, modes, cx);
        return zip!(cx, items(modes, cx), profile, |item, part| simplify(item, part, filtering, cx));
    }
    coalesced(if filtering { shrink_zero_strides(modes, cx) } else { modes }, cx)
}

pub(crate) const fn coalesce(operand: Term, profile: Term, cx: &mut Context) -> Term {
    with_modes(operand, simplify(operand.modes(cx), profile, COALESCE, cx), cx)
}

pub(crate) const fn filter(operand: Term, profile: Term, cx: &mut Context) -> Term {
    with_modes(operand, simplify(operand.modes(cx), profile, FILTER, cx), cx)
}

pub(crate) const fn filter_zeros(operand: Term, cx: &mut Context) -> Term {
    with_modes(operand, shrink_zero_strides(operand.modes(cx), cx), cx)
}

/// Replaces each leaf of stride 0 with `1:0`.
pub(crate) const fn shrink_zero_strides(modes: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        map!(cx, modes, |item| shrink_zero_strides(item, cx))
    } else if modes.stride(cx).is(ZERO) {
        mode(ONE, ZERO, cx)
    } else {
        modes
    }
}
