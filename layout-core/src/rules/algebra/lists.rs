//! Lists, and trees of them. A tree's leaves are integers (a shape) or modes (a layout).

use super::*;

pub(crate) const fn single(item: Term, cx: &mut Context) -> Term {
    cons(item, NIL, cx)
}

pub(crate) const fn pair(first: Term, second: Term, cx: &mut Context) -> Term {
    cons(first, cons(second, NIL, cx), cx)
}

pub(crate) const fn unpair(list: Term, cx: &Context) -> (Term, Term) {
    (list.head(cx), list.tail(cx).head(cx))
}

pub(crate) const fn triple(first: Term, second: Term, third: Term, cx: &mut Context) -> Term {
    cons(first, pair(second, third, cx), cx)
}

pub(crate) const fn untriple(list: Term, cx: &Context) -> (Term, Term, Term) {
    let (second, third) = unpair(list.tail(cx), cx);
    (list.head(cx), second, third)
}

pub(crate) const fn reverse(list: Term, cx: &mut Context) -> Term {
    fold!(cx, list, NIL, |reversed, item| cons(item, reversed, cx))
}

pub(crate) const fn concat(front: Term, back: Term, cx: &mut Context) -> Term {
    fold_back!(cx, front, back, |joined, item| cons(item, joined, cx))
}

pub(crate) const fn length(list: Term, cx: &mut Context) -> Term {
    fold!(cx, list, ZERO, |count, _| count.add(ONE, cx))
}

/// What is left of `list` after as many items as `others` has.
pub(crate) const fn beyond(list: Term, others: Term, cx: &Context) -> Term {
    fold!(cx, others, list, |rest, _| rest.tail(cx))
}

pub(crate) const fn skip(list: Term, count: Term, cx: &mut Context) -> Term {
    beyond(list, copies(count, NIL, cx), cx)
}

pub(crate) const fn prefix(list: Term, count: Term, cx: &mut Context) -> Term {
    zip!(cx, copies(count, NIL, cx), list, |_, item| item)
}

/// The items before the last, and the last.
pub(crate) const fn split_last(list: Term, cx: &mut Context) -> (Term, Term) {
    let (last, others) = reverse(list, cx).parts(cx);
    (reverse(others, cx), last)
}

/// The top-level items of a tree. A leaf is its own only item.
pub(crate) const fn items(tree: Term, cx: &mut Context) -> Term {
    if tree.is_tuple() { tree } else { cons(tree, NIL, cx) }
}

pub(crate) const fn leaves(tree: Term, cx: &mut Context) -> Term {
    leaves_before(tree, NIL, cx)
}

const fn leaves_before(tree: Term, rest: Term, cx: &mut Context) -> Term {
    if !tree.is_tuple() {
        return cons(tree, rest, cx);
    }
    fold_back!(cx, tree, rest, |after, item| leaves_before(item, after, cx))
}

/// Sorts modes by their known strides. Ties end up as CuTe's exchange sort leaves them, which its inverses show.
pub(crate) const fn sort_by_stride(modes: Term, cx: &mut Context) -> Term {
    let (sorted, _) = fold!(cx, modes, (NIL, modes), |(sorted, unsorted), _| {
        let (least, others) = take_least(unsorted, cx);
        (cons(least, sorted, cx), others)
    });
    reverse(sorted, cx)
}

const fn take_least(modes: Term, cx: &mut Context) -> (Term, Term) {
    let (least, others) = fold!(cx, modes.tail(cx), (modes.head(cx), NIL), |(least, others), next| {
        if next.stride(cx).is_below(least.stride(cx)) {
            (next, cons(least, others, cx))
        } else {
            (least, cons(next, others, cx))
        }
    });
    (least, reverse(others, cx))
}

/// Checks that `guide`, a tuple, has one item for each item of `tree`.
pub(crate) const fn check_same_rank(guide: Term, tree: Term, cx: &mut Context) {
    if !tree.is_tuple() {
        cx.refuse(&fault::TUPLE_MEETS_LEAF, &[guide, tree]);
    } else if !beyond(guide, tree, cx).is_nil() || !beyond(tree, guide, cx).is_nil() {
        cx.refuse(&fault::RANKS_DIFFER, &[guide, tree]);
    }
}

/// Checks that `guide`, a tuple, has no more items than `tree`.
pub(crate) const fn check_rank_fits(guide: Term, tree: Term, cx: &mut Context) {
    ensure(beyond(guide, items(tree, cx), cx).is_nil(), &fault::TOO_MANY_MODES, &[guide, tree], cx);
}
