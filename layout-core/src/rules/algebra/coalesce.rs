//! Merging and dropping modes. Only known integers merge or drop anything.

use super::*;

// For `merge`.
pub(crate) const ENDLESS: bool = true;
pub(crate) const FINITE: bool = false;

/// The leaves of `modes` with extents of 1 dropped and neighbours merged where the second goes on from the first.
///
/// With `endless`, a last leaf of extent 1 stays, since indices past the end go on along it.
pub(crate) const fn merge(modes: Term, endless: bool, cx: &mut Context) -> Term {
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

pub(crate) const fn coalesced(modes: Term, cx: &mut Context) -> Term {
    unwrap(merge(modes, FINITE, cx), cx)
}

// For `simplify`.
const FILTER: bool = true;
const COALESCE: bool = false;

/// Coalesces the modes that lie under the leaves of `profile`; with `filtering`, drops their zero strides too.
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
    like(operand, simplify(operand.modes(cx), profile, COALESCE, cx), cx)
}

pub(crate) const fn filter(operand: Term, profile: Term, cx: &mut Context) -> Term {
    like(operand, simplify(operand.modes(cx), profile, FILTER, cx), cx)
}

pub(crate) const fn filter_zeros(operand: Term, cx: &mut Context) -> Term {
    like(operand, shrink_zero_strides(operand.modes(cx), cx), cx)
}

pub(crate) const fn shrink_zero_strides(modes: Term, cx: &mut Context) -> Term {
    if modes.is_tuple() {
        map!(cx, modes, |item| shrink_zero_strides(item, cx))
    } else if modes.stride(cx).is(ZERO) {
        mode(ONE, ZERO, cx)
    } else {
        modes
    }
}
