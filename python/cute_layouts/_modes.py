"""Measuring, choosing and regrouping the modes of a tuple, a layout or a tensor."""

from collections.abc import Sequence
from typing import TypeAlias, overload

from cute_layouts._atom import Tiling
from cute_layouts._elements import Numeric, width_of
from cute_layouts._errors import LayoutError
from cute_layouts._layout import (
    AnyLayout,
    ComposedLayout,
    Coord,
    IntTuple,
    Layout,
    Shape,
    Tiler,
    Tree,
    XTuple,
    outer_of,
    pretty_str,
    run,
    run_to_integer,
    run_to_layout,
)
from cute_layouts._operation import Mapping, Same, changed
from cute_layouts._slices import slice_and_offset
from cute_layouts._tensor import Tensor
from cute_layouts._tuples import flatten_to_tuple, paired, picked, repeat_as_tuple, repeat_like, transform_leaf, wrap

Shaped: TypeAlias = XTuple | ComposedLayout | Tensor
Path: TypeAlias = int | Sequence[int]


def layout_of(subject: Mapping) -> AnyLayout:
    layout: AnyLayout = subject.layout if isinstance(subject, Tensor) else subject
    return layout


def path_of(mode: Path | None) -> tuple[int, ...]:
    return () if mode is None else tuple(mode) if isinstance(mode, Sequence) else (mode,)


def item_of(items: tuple[Tree, ...], index: int) -> Tree:
    if not 0 <= index < len(items):
        raise LayoutError(f"{pretty_str(items)} has no mode {index}\nhelp: modes count from 0")
    return items[index]


@overload
def get(input: Same, mode: Path) -> Same: ...
@overload
def get(input: XTuple, mode: Path) -> Tree: ...
def get(input: Shaped, mode: Path) -> Tree:
    """The mode that a path of indices leads to.

    >>> get(make_layout((4, (2, 3))), mode=[1, 0])
    2:4
    """
    if isinstance(input, Mapping):
        return changed("Get", input, path_of(mode))
    for index in path_of(mode):
        input = item_of(wrap(input), index)
    return input


def shape(input: Shaped, *, mode: Path | None = None) -> Tree:
    """The shape of a layout, of a tensor or of a tiler, or of one mode of it.

    >>> shape(make_layout((4, (2, 3))), mode=1)
    (2, 3)
    """
    whole = transform_leaf(lambda leaf: leaf.shape if isinstance(leaf, Mapping) else leaf, input)
    return get(whole, path_of(mode))


def size(a: Shaped | Tiling, mode: Path = ()) -> int:
    """The number of coordinates, of the whole or of one mode. For a tiled MMA or copy it is the number of threads.

    >>> size(make_layout((4, (2, 3))), mode=[1])
    6
    """
    if isinstance(a, Tiling):
        return size(a._threads, mode)
    return run_to_integer("Size", shape(a, mode=mode))


def rank(a: Shaped, mode: Path = ()) -> int:
    """The number of top-level modes.

    >>> rank((4, (2, 3, 5))), rank((4, (2, 3, 5)), mode=[1])
    (2, 3)
    """
    return len(wrap(shape(a, mode=mode) if isinstance(a, Mapping) else get(a, mode)))


def depth(a: Shaped) -> int:
    """How deep the modes nest. An integer has the depth 0.

    >>> depth(4), depth((4, 6)), depth((4, (2, 3)))
    (0, 1, 2)
    """
    return run_to_integer("Depth", repeat_like(1, a.shape if isinstance(a, Mapping) else a))


def cosize(a: Mapping, mode: Path = ()) -> int:
    """One more than the greatest offset.

    >>> cosize(make_layout((4, 6), stride=(8, 1)))
    30
    """
    return run_to_integer("Cosize", get(layout_of(a), mode))


def size_in_bytes(dtype: type[Numeric], layout: AnyLayout | None) -> int:
    """The memory that a layout of such elements takes.

    >>> size_in_bytes(Float16, make_layout((4, 6), stride=(8, 1)))
    60
    """
    return 0 if layout is None else run_to_integer("SizeInBytes", layout, width_of(dtype))


def product(a: Shape) -> int:
    """The product of all the leaves.

    >>> product((4, (2, 3)))
    24
    """
    return size(a)


def product_each(a: Shape) -> Tree:
    """The size of each top-level mode.

    >>> product_each((4, (2, 3)))
    (4, 6)
    """
    return tuple(map(size, a)) if isinstance(a, tuple) else size(a)


def product_like(a: Shape, target_profile: XTuple) -> Tree:
    """The size of the mode of `a` at each leaf of `target_profile`.

    >>> product_like(((2, 2), (2, 3)), (1, (1, 1)))
    (4, (2, 3))
    """
    if not isinstance(target_profile, tuple):
        return size(a)
    return tuple(product_like(mode, profile) for mode, profile in paired(a, target_profile))


def ceil_div(input: Shape, tiler: Tiler) -> Tree:
    """How many tiles cover each mode. An integer divides the size of the whole.

    >>> ceil_div((10, 7, 3), (4, 2))
    (3, 4, 3)
    """
    if not isinstance(tiler, tuple):
        return run("CeilDiv", size(input), size(tiler))
    modes = wrap(input)
    return (*(ceil_div(*pair) for pair in paired(modes[: len(tiler)], tiler)), *modes[len(tiler) :])


def round_up(a: IntTuple, b: IntTuple) -> Tree:
    """Each integer of `a`, rounded up to a multiple of that of `b`.

    >>> round_up((10, 7), (4, 2))
    (12, 8)
    """
    if not isinstance(a, tuple) and not isinstance(b, tuple):
        return ceil_div(a, b) * size(b)
    count = rank(b)
    leading = a[:count] if isinstance(a, tuple) else a
    return (*(round_up(*pair) for pair in paired(leading, b)), *wrap(a)[count:])


def shape_div(lhs: Shape, rhs: Shape) -> Tree:
    """Divides a shape exactly, from its first leaf on.

    >>> shape_div((4, 6), 8)
    (1, 3)
    """
    return run("ShapeDiv", lhs, rhs)


def is_congruent(a: Shaped, b: Shaped) -> bool:
    """Whether both nest alike.

    >>> is_congruent((4, (2, 3)), (1, (4, 8))), is_congruent((4, 6), (4, (2, 3)))
    (True, False)
    """
    return bool(run("Congruent", repeat_like(1, shape(a)), repeat_like(1, shape(b))))


def is_weakly_congruent(a: Shaped, b: Shaped) -> bool:
    """Whether `b` nests at least wherever `a` does.

    >>> is_weakly_congruent((4, 6), (4, (2, 3))), is_weakly_congruent((4, (2, 3)), (4, 6))
    (True, False)
    """
    return bool(run("WeaklyCongruent", repeat_like(1, shape(a)), repeat_like(1, shape(b))))


def crd2idx(coord: Coord, layout: Shape | AnyLayout) -> Tree:
    """The offset of a coordinate in a layout, or its index in a shape. A `None` counts as 0.

    >>> crd2idx((1, 2), make_layout((4, 6), stride=(6, 1))), crd2idx((1, 2), (4, 6))
    (8, 9)
    """
    first = transform_leaf(lambda part: 0 if part is None else part, coord)
    return layout(first) if isinstance(layout, Layout | ComposedLayout) else run("Crd2idx", first, layout)


def idx2crd(idx: IntTuple, shape: Shape) -> Tree:
    """The coordinate of an index, nested as `shape` is.

    >>> idx2crd(13, (4, (2, 3)))
    (1, (1, 1))
    """
    return run("Idx2crd", idx, shape)


def increment_coord(coord: IntTuple, shape: Shape) -> Tree:
    """The next coordinate, with the first mode fastest.

    >>> increment_coord((3, 0), (4, 6))
    (0, 1)
    """
    return idx2crd(crd2idx(coord, shape) + 1, shape)


def front(input: Shaped) -> Tree:
    """The first leaf of a tuple, or of a layout.

    >>> front(((4, 2), 3))
    4
    """
    if isinstance(input, Mapping):
        return get(changed("Flatten", input), 0)
    return item_of(flatten_to_tuple(input), 0)


@overload
def select(input: Same, mode: Sequence[int]) -> Same: ...
@overload
def select(input: XTuple, mode: Sequence[int]) -> Tree: ...
def select(input: Shaped, mode: Sequence[int]) -> Tree:
    """These top-level modes, in this order.

    >>> select(make_layout((2, 3, 5)), mode=[2, 0])
    (5,2):(6,1)
    """
    if isinstance(input, Mapping):
        return changed("Select", input, path_of(mode))
    return tuple(item_of(wrap(input), index) for index in path_of(mode))


@overload
def flatten(a: Same) -> Same: ...
@overload
def flatten(a: XTuple) -> Tree: ...
def flatten(a: Shaped) -> Tree:
    """The same leaves, without nesting. As in the DSL, a composed layout stays as it is.

    >>> flatten(make_layout((4, (2, 3))))
    (4,2,3):(1,4,8)
    """
    if isinstance(a, Mapping):
        return a if isinstance(layout_of(a), ComposedLayout) else changed("Flatten", a)
    return flatten_to_tuple(a) if isinstance(a, tuple) else a


@overload
def group_modes(input: Same, begin: int, end: int | None = None) -> Same: ...
@overload
def group_modes(input: XTuple, begin: int, end: int | None = None) -> Tree: ...
def group_modes(input: Shaped, begin: int, end: int | None = None) -> Tree:
    """Makes one mode of the modes from `begin` up to `end`. Negative indices count from the end.

    >>> group_modes(make_layout((2, 3, 5)), 0, 2)
    ((2,3),5):((1,2),6)
    """
    count = rank(input)
    begin, end = (index + count if index < 0 else index for index in (begin, count if end is None else end))
    if isinstance(input, Mapping):
        return changed("Group", input, begin, end)
    if not 0 <= begin < end <= count:
        raise LayoutError(f"{pretty_str(input)} has no modes {begin}..{end}\nhelp: it has {count}, which count from 0")
    modes = wrap(input)
    return (*modes[:begin], modes[begin:end], *modes[end:])


@overload
def slice_(src: Same, coord: Coord) -> Same: ...
@overload
def slice_(src: XTuple, coord: Coord) -> Tree: ...
def slice_(src: Shaped, coord: Coord) -> Tree:
    """The modes at which `coord` has a `None`. A tensor moves to the slice's first element, and a layout does not.

    >>> slice_(make_layout((2, 3, 5)), (None, 1, None))
    (2,5):(1,6)
    """
    if isinstance(src, Tensor):
        return src._sliced(coord)
    if isinstance(src, Layout | ComposedLayout):
        return slice_and_offset(coord, src)[0]
    return picked(src, coord, wants_none=True)


@overload
def dice(src: Same, dicer: Coord) -> Same: ...
@overload
def dice(src: XTuple, dicer: Coord) -> Tree: ...
def dice(src: Shaped, dicer: Coord) -> Tree:
    """The modes at which `dicer` has an integer.

    >>> dice((128, 64, 32), (1, None, 1))
    (128, 32)
    """
    if isinstance(src, Mapping):
        return src._changed(lambda layout: run("Dice", dicer, layout))
    return picked(src, dicer, wants_none=False)


def extended(function: str, input: Shaped, elem: XTuple, up_to_rank: int | None) -> Tree:
    count = 1 if up_to_rank is None else up_to_rank - rank(input)
    if count < 0:
        raise LayoutError(f"{pretty_str(input)} has more than {up_to_rank} modes already\nhelp: raise `up_to_rank`")
    if count == 0:
        return input
    if isinstance(input, Mapping):
        return changed(function, input, elem, rank(input) + count)
    added = repeat_as_tuple(1 if elem is None else elem, count)
    return (*wrap(input), *added) if function == "Append" else (*added, *wrap(input))


@overload
def append(input: Same, elem: Layout, up_to_rank: int | None = None) -> Same: ...
@overload
def append(input: XTuple, elem: XTuple, up_to_rank: int | None = None) -> Tree: ...
def append(input: Shaped, elem: XTuple, up_to_rank: int | None = None) -> Tree:
    """Adds a last mode, or as many as it takes to reach `up_to_rank`.

    >>> append(make_layout(4), make_layout(3, stride=8)), append((4, 6), 1, up_to_rank=4)
    ((4,3):(1,8), (4, 6, 1, 1))
    """
    return extended("Append", input, elem, up_to_rank)


@overload
def prepend(input: Same, elem: Layout, up_to_rank: int | None = None) -> Same: ...
@overload
def prepend(input: XTuple, elem: XTuple, up_to_rank: int | None = None) -> Tree: ...
def prepend(input: Shaped, elem: XTuple, up_to_rank: int | None = None) -> Tree:
    """Adds a first mode, or as many as it takes to reach `up_to_rank`.

    >>> prepend(make_layout(4), make_layout(3, stride=8)), prepend((4, 6), 2)
    ((3,4):(8,1), (2, 4, 6))
    """
    return extended("Prepend", input, elem, up_to_rank)


def append_ones(t: Same, up_to_rank: int | None = None) -> Same:
    """`append` of the mode `1:0`.

    >>> append_ones(make_layout(4), up_to_rank=3)
    (4,1,1):(1,0,0)
    """
    return append(t, run_to_layout("MakeLayout", 1), up_to_rank)


def prepend_ones(t: Same, up_to_rank: int | None = None) -> Same:
    """`prepend` of the mode `1:0`.

    >>> prepend_ones(make_layout(4), up_to_rank=3)
    (1,1,4):(0,0,1)
    """
    return prepend(t, run_to_layout("MakeLayout", 1), up_to_rank)


def plain_layout_of(subject: Mapping) -> Layout:
    """The layout of a layout or a tensor, without any swizzle."""
    return outer_of(layout_of(subject))
