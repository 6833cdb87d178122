//! Picking and regrouping modes. None of these changes an extent or a stride.

use super::*;

/// The top-level item of `tree` at `index`. Refuses an index that is out of range.
pub(crate) const fn nth(tree: Term, index: Term, cx: &mut Context) -> Term {
    let list = items(tree, cx);
    let exists = !index.is_below(ZERO) && index.is_below(length(list, cx));
    ensure(exists, &fault::NO_SUCH_MODE, &[index, tree], cx);
    skip(list, index, cx).head(cx)
}

pub(crate) const fn get(operand: Term, path: Term, cx: &mut Context) -> Term {
    let found = fold!(cx, leaves(path, cx), tree_of(operand, cx), |tree, index| nth(tree, index, cx));
    if operand.is_layout() { with_modes(operand, found, cx) } else { found }
}

pub(crate) const fn select(operand: Term, indices: Term, cx: &mut Context) -> Term {
    let selected = map!(cx, leaves(indices, cx), |index| nth(operand.modes(cx), index, cx));
    check_permutation(operand.modes(cx), indices, cx);
    with_modes(operand, selected, cx)
}

/// The modes before `begin`, those from `begin` to `end`, and the rest.
const fn cut_range(operand: Term, begin: Term, end: Term, cx: &mut Context) -> (Term, Term, Term) {
    let modes = items(operand.modes(cx), cx);
    ensure(begin.is_below(end), &fault::EMPTY_RANGE, &[begin, end], cx);
    ensure(!begin.is_below(ZERO), &fault::NO_SUCH_MODE, &[begin, modes], cx);
    ensure(!length(modes, cx).is_below(end), &fault::NO_SUCH_MODE, &[end.sub(ONE, cx), modes], cx);
    (prefix(modes, begin, cx), skip(prefix(modes, end, cx), begin, cx), skip(modes, end, cx))
}

pub(crate) const fn take(operand: Term, begin: Term, end: Term, cx: &mut Context) -> Term {
    let (_, inside, _) = cut_range(operand, begin, end, cx);
    with_modes(operand, inside, cx)
}

pub(crate) const fn group(operand: Term, begin: Term, end: Term, cx: &mut Context) -> Term {
    let (before, inside, after) = cut_range(operand, begin, end, cx);
    with_modes(operand, concat(before, cons(inside, after, cx), cx), cx)
}

pub(crate) const fn replace(operand: Term, new: Term, index: Term, cx: &mut Context) -> Term {
    let (before, _, after) = cut_range(operand, index, index.add(ONE, cx), cx);
    let modes = unswizzled(new, cx);
    with_modes(
        operand,
        if operand.modes(cx).is_tuple() { concat(before, cons(modes, after, cx), cx) } else { modes },
        cx,
    )
}

pub(crate) const fn flatten(operand: Term, cx: &mut Context) -> Term {
    if operand.modes(cx).is_tuple() { with_modes(operand, leaves(operand.modes(cx), cx), cx) } else { operand }
}

/// The copies of `filler` that bring `modes` to `rank`.
pub(crate) const fn filler_modes(modes: Term, filler: Term, rank: Term, cx: &mut Context) -> Term {
    let missing = rank.sub(length(items(modes, cx), cx), cx);
    ensure(missing.is_known() && !missing.is_below(ZERO), &fault::RANK_TOO_HIGH, &[rank, modes], cx);
    copies(missing, filler, cx)
}

/// The modes that `append` and `prepend` add: one `new`, or as many as reach `rank`. `new` defaults to `1:0`.
const fn additions(operand: Term, new: Term, rank: Term, cx: &mut Context) -> Term {
    let filler = if new.is_nil() { mode(ONE, ZERO, cx) } else { unswizzled(new, cx) };
    if rank.is_nil() { single(filler, cx) } else { filler_modes(operand.modes(cx), filler, rank, cx) }
}

pub(crate) const fn append(operand: Term, new: Term, rank: Term, cx: &mut Context) -> Term {
    let added = additions(operand, new, rank, cx);
    if added.is_nil() { operand } else { with_modes(operand, concat(items(operand.modes(cx), cx), added, cx), cx) }
}

pub(crate) const fn prepend(operand: Term, new: Term, rank: Term, cx: &mut Context) -> Term {
    let added = additions(operand, new, rank, cx);
    if added.is_nil() { operand } else { with_modes(operand, concat(added, items(operand.modes(cx), cx), cx), cx) }
}
