//! Lists, and trees of them. A tree's leaves are integers (a shape) or modes (a layout).

use super::*;

pub(crate) const fn single(item: Term, cx: &mut Context) -> Term {
    cons(item, NIL, cx)
}

pub(crate) const fn pair(first: Term, second: Term, cx: &mut Context) -> Term {
    cons(first, cons(second, NIL, cx), cx)
}

/// The first two items of a list.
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

/// `list` without as many leading items as `others` has: `(a,b,c)` beyond `(x,y)` is `(c)`.
pub(crate) const fn beyond(list: Term, others: Term, cx: &Context) -> Term {
    fold!(cx, others, list, |rest, _| rest.tail(cx))
}

/// `list` without its first `count` items.
pub(crate) const fn skip(list: Term, count: Term, cx: &mut Context) -> Term {
    beyond(list, copies(count, NIL, cx), cx)
}

/// The first `count` items of `list`.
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

/// A tree's leaves as a flat list, from left to right.
pub(crate) const fn leaves(tree: Term, cx: &mut Context) -> Term {
    leaves_before(tree, NIL, cx)
}

/// The leaves of `tree`, followed by the list `rest`.
const fn leaves_before(tree: Term, rest: Term, cx: &mut Context) -> Term {
    if !tree.is_tuple() {
        return cons(tree, rest, cx);
    }
    fold_back!(cx, tree, rest, |after, item| leaves_before(item, after, cx))
}

/// Sorts modes by their static strides. It is CuTe's exchange sort, which is not stable. The order of equal strides
/// shows in an inverse, so a stable sort would give other results than CuTe's.
pub(crate) const fn sort_by_stride(modes: Term, cx: &mut Context) -> Term {
    let (sorted, _) = fold!(cx, modes, (NIL, modes), |(sorted, unsorted), _| {
        let (least, others) = take_least(unsorted, cx);
        (cons(least, sorted, cx), others)
    });
    reverse(sorted, cx)
}

/// One pass of the exchange sort: the mode with the least stride, and the list of the other modes.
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

/// Checks that `tuple`, such as a coordinate or a tiler, has exactly one item for each item of `tree`.
pub(crate) const fn check_same_rank(tuple: Term, tree: Term, cx: &mut Context) {
    if !tree.is_tuple() {
        cx.refuse(&fault::TUPLE_MEETS_LEAF, &[tuple, tree]);
    } else if !beyond(tuple, tree, cx).is_nil() || !beyond(tree, tuple, cx).is_nil() {
        cx.refuse(&fault::RANKS_DIFFER, &[tuple, tree]);
    }
}

/// Checks that `tuple` has no more items than `tree`.
pub(crate) const fn check_rank_fits(tuple: Term, tree: Term, cx: &mut Context) {
    ensure(beyond(tuple, items(tree, cx), cx).is_nil(), &fault::TOO_MANY_MODES, &[tuple, tree], cx);
}
