"""The functions that only rearrange or search nested tuples."""

import numbers
import operator
from collections.abc import Callable, Iterator, Sequence

from cute_layouts._errors import LayoutError, check_parts
from cute_layouts._layout import Coord, IntTuple, ScaledBasis, Shape, Stride, Tree, leaves_of, pretty_str

# More items than any operand may have, and yet few enough to make.
FAR_TOO_MANY = 1 << 16


def wrap(x: object) -> tuple[Tree, ...]:
    """A tuple as it is, and anything else as a tuple of one item.

    >>> wrap(4), wrap((4, 6))
    ((4,), (4, 6))
    """
    return x if isinstance(x, tuple) else (x,)


def unwrap(x: object) -> Tree:
    """Takes away every tuple of one item round `x`.

    >>> unwrap(((4,),)), unwrap(((4, 6),))
    (4, (4, 6))
    """
    return unwrap(x[0]) if isinstance(x, tuple) and len(x) == 1 else x


def flatten_to_tuple(a: object) -> tuple[Tree, ...]:
    """The leaves, in order.

    >>> flatten_to_tuple((4, (2, 3))), flatten_to_tuple(4)
    ((4, 2, 3), (4,))
    """
    return leaves_of(a)


def paired(first: Tree, second: Tree) -> Iterator[tuple[Tree, Tree]]:
    """The items of two tuples of one rank."""
    if not isinstance(first, tuple) or not isinstance(second, tuple) or len(first) != len(second):
        raise LayoutError(
            f"{pretty_str(first)} and {pretty_str(second)} do not nest alike\nhelp: give each mode an item"
        )
    check_parts(first)
    return zip(first, second, strict=True)


def transform_leaf(f: Callable[..., object], *args: object) -> Tree:
    """Applies `f` to each leaf, or to the matching leaves of several tuples.

    >>> transform_leaf(lambda extent: 2 * extent, (1, (2, 3)))
    (2, (4, 6))
    """
    if not any(isinstance(arg, tuple) for arg in args):
        return f(*args)
    check_parts(args[0])
    for arg in args[1:]:
        paired(args[0], arg)
    return tuple(transform_leaf(f, *items) for items in zip(*map(wrap, args), strict=True))


def unflatten(sequence: Sequence[object], profile: object) -> Tree:
    """The items of `sequence`, nested as `profile` is.

    >>> unflatten([1, 4, 8], (4, (2, 3)))
    (1, (4, 8))
    """
    if len(sequence) != len(flatten_to_tuple(profile)):
        raise LayoutError(f"{len(sequence)} items do not fill {pretty_str(profile)}\nhelp: give one for each leaf")
    items = iter(sequence)
    return transform_leaf(lambda _: next(items), profile)


def repeat_as_tuple(x: object, n: int) -> tuple[Tree, ...]:
    """A tuple of `n` times `x`.

    >>> repeat_as_tuple(8, 1)
    (8,)
    """
    if n < 1:
        raise LayoutError(f"cannot repeat an item {n} times\nhelp: give at least 1")
    # A tuple that is too long is refused before it is made.
    check_parts((x,) * min(n, FAR_TOO_MANY))
    return (x,) * n


def repeat(x: object, n: int) -> Tree:
    """A tuple of `n` times `x`, or `x` itself if `n` is 1.

    >>> repeat(None, 3), repeat(8, 1)
    ((None, None, None), 8)
    """
    return x if n == 1 else repeat_as_tuple(x, n)


def repeat_like(x: object, target: object) -> Tree:
    """`target` with `x` for each leaf.

    >>> repeat_like(0, (4, (2, 3)))
    (0, (0, 0))
    """
    return transform_leaf(lambda _: x, target)


def tuple_cat(*tuples: object) -> tuple[Tree, ...]:
    """The items of all the tuples. Anything else counts as one item.

    >>> tuple_cat((4, 6), ((2, 3),), 5)
    (4, 6, (2, 3), 5)
    """
    return tuple(item for each in tuples for item in wrap(each))


def has_underscore(a: object) -> bool:
    """Whether a coordinate has a `None`.

    >>> has_underscore((1, (None, 2))), has_underscore((1, 2))
    (True, False)
    """
    return any(leaf is None for leaf in flatten_to_tuple(a))


def is_integer(a: object) -> bool:
    """Whether this is an integer of Python, of NumPy or of the DSL.

    >>> is_integer(Int32(4)), is_integer((4,))
    (True, False)
    """
    return isinstance(a, numbers.Integral)


def is_int_tuple(a: object) -> bool:
    """Whether every leaf is an integer.

    >>> is_int_tuple((4, (2, 3))), is_int_tuple((4, None))
    (True, False)
    """
    return all(map(is_integer, flatten_to_tuple(a)))


def picked(tree: Tree, coord: Coord, wants_none: bool) -> Tree:
    """The items of `tree` at which `coord` has a `None`, or those at which it has an integer."""
    if not isinstance(coord, tuple):
        return tree if (coord is None) == wants_none else ()
    items: list[Tree] = []
    for item, part in paired(tree, coord):
        if isinstance(part, tuple):
            items += picked(item, part, wants_none)
        elif (part is None) == wants_none:
            items.append(item)
    return tuple(items)


def find_if(t: object, pred_fn: Callable[[Tree, Tree], object], hierarchical: bool = True) -> Tree:
    """The position of the first leaf for which `pred_fn(leaf, position)` holds, or `None`.

    A position is an index, or a tuple of indices for a nested leaf. Unless `hierarchical`, only the first is returned.

    >>> find_if((2, (4, 16)), lambda leaf, position: leaf > 8)
    (1, 1)
    """

    def leaves(tree: object, path: tuple[int, ...]) -> Iterator[tuple[object, tuple[int, ...]]]:
        if isinstance(tree, tuple):
            for index, item in enumerate(tree):
                yield from leaves(item, (*path, index))
        else:
            yield tree, path

    check_parts(t)
    path = next((path for leaf, path in leaves(wrap(t), ()) if pred_fn(leaf, unwrap(path))), None)
    return path and (unwrap(path) if hierarchical else path[0])


def find(t: object, x: object, hierarchical: bool = True) -> Tree:
    """The position of the first leaf that equals `x`, as in `find_if`.

    >>> find((8, (4, 1)), 1)
    (1, 1)
    """
    return find_if(t, lambda leaf, _: leaf == x, hierarchical)


def leading_dim(shape: Shape, stride: Stride) -> Tree:
    """The position of the first leaf whose stride is 1 and whose extent is not, or `None`.

    >>> leading_dim((4, 6), (6, 1))
    1
    """
    return find(transform_leaf(lambda extent, step: extent != 1 and step == 1, shape, stride), True)


def is_major(mode: int, stride: Stride) -> bool:
    """Whether the first stride of a mode is 1.

    >>> is_major(0, (6, 1)), is_major(1, (6, 1))
    (False, True)
    """
    return bool(flatten_to_tuple(wrap(stride)[mode])[0] == 1)


def elem_less(lhs: IntTuple, rhs: IntTuple) -> bool:
    """Whether each leaf of `lhs` is below that of `rhs`, as a coordinate within a shape is.

    >>> elem_less((3, 5), (4, 6)), elem_less((3, 6), (4, 6))
    (True, False)
    """
    return all(
        flatten_to_tuple(transform_leaf(lambda left, right: operator.index(left) < operator.index(right), lhs, rhs))
    )


def E(mode: int | Sequence[int]) -> Tree:
    """The stride that adds 1 to one part of a coordinate.

    >>> make_layout((4, 6), stride=(E(1), 2 * E(0)))
    (4,6):(1@1,2@0)
    """
    basis = ScaledBasis(1, mode)
    return basis if basis.mode else 1


def basis_value(e: int | ScaledBasis) -> int:
    """The step of a stride, without its mode.

    >>> basis_value(8 * E(1))
    8
    """
    return e.value if isinstance(e, ScaledBasis) else e


def basis_get(basis: int | ScaledBasis, t: Tree) -> Tree:
    """The part of `t` that a stride adds to.

    >>> basis_get(E([1, 0]), (4, (2, 3)))
    2
    """
    for index in basis.mode if isinstance(basis, ScaledBasis) else []:
        t = t[index]
    return t
