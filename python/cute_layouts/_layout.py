"""Layouts, swizzles and scaled bases, each around a value of `layout-core`."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from cute_layouts import _native
from cute_layouts._errors import LayoutError, check_parts
from cute_layouts._notation import Drawn

# A result that is a leaf or nested tuples of leaves. How it nests is known only at run time.
Tree: TypeAlias = Any


def run(function: str, *operands: object) -> Tree:
    """Applies a function of `layout-core`. Its name and its operands are those of `trace::Function`."""
    return wrapped(_native.apply(function, *operands))


def run_to_layout(function: str, *operands: object) -> Layout:
    """`run`, for a function that gives a plain layout."""
    return Layout(_native.apply(function, *operands))


def run_to_integer(function: str, *operands: object) -> int:
    return int(_native.apply(function, *operands))


def wrapped(value: object) -> Tree:
    """A result of the native module, with its layouts, swizzles and bases in their classes."""
    if isinstance(value, tuple):
        return tuple(map(wrapped, value))
    if not isinstance(value, _native.Value):
        return value
    match value.kind, wrapped(value.parts()):
        case "Layout", ():
            return Layout(value)
        case "Layout", (swizzle, offset, outer):
            return ComposedLayout(swizzle, offset, outer)
        case "Swizzle", (bits, base, shift):
            return Swizzle(bits, base, shift)
        case "Basis", (ScaledBasis() as step, axis):
            return ScaledBasis(step.value, [axis, *step.mode])
        case "Basis", (step, axis):
            return ScaledBasis(step, [axis])
        case "Tensor", (origin, layout):
            return origin, layout
    return value


class ScaledBasis:
    """A stride that adds `value` to one part of a coordinate. `mode` leads to that part, from the outermost tuple.

    >>> ScaledBasis(2, [1, 0])
    2@0@1
    """

    def __init__(self, value: int, mode: int | Sequence[int]) -> None:
        self.value = operator.index(value)
        self.mode = list(map(operator.index, mode if isinstance(mode, Sequence) else [mode]))

    @property
    def _value(self) -> _native.Value:
        return _native.Value.basis(self.value, self.mode[::-1])

    def __mul__(self, scale: int) -> ScaledBasis:
        if not isinstance(scale, int | numbers.Integral):
            return NotImplemented
        return ScaledBasis(self.value * int(scale), self.mode)

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScaledBasis) and (self.value, self.mode) == (other.value, other.mode)

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        return str(self._value)


class Swizzle(Drawn):
    """Xors `num_bits` bits from bit `num_base + num_shift` into those from bit `num_base`.

    >>> make_swizzle(3, 3, 3)(64)
    72
    """

    def __init__(self, num_bits: int, num_base: int, num_shift: int) -> None:
        given = (num_bits, num_base, num_shift)
        _native.apply("MakeSwizzle", *given)
        # The DSL has one form for every swizzle that changes nothing.
        self.num_bits, self.num_base, self.num_shift = map(int, given if num_bits else (0, 4, 3))
        self._value: _native.Value = _native.apply("MakeSwizzle", self.num_bits, self.num_base, self.num_shift)

    def __call__(self, offset: int) -> int:
        return run_to_integer("Apply", self, offset)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Swizzle) and self._value == other._value

    def __hash__(self) -> int:
        return hash(self._value)

    def __str__(self) -> str:
        return f"S<{self.num_bits},{self.num_base},{self.num_shift}>"

    def _notation(self) -> str:
        return str(self._value)


NO_SWIZZLE = Swizzle(0, 4, 3)


class Layout(Drawn):
    """A shape and a stride, which map coordinates to offsets. `make_layout` makes one.

    >>> layout = make_layout((4, 6), stride=(6, 1))
    >>> layout((1, 2)), layout[0], layout((None, 2))
    (8, 4:6, (4):(6))
    """

    def __init__(self, value: _native.Value) -> None:
        if not isinstance(value, _native.Value) or value.kind != "Layout" or value.parts():
            raise TypeError(f"{value} is not a plain layout\nhelp: write make_layout(shape, stride=stride)")
        self._value = value

    @property
    def shape(self) -> Tree:
        return run("Shape", self)

    @property
    def stride(self) -> Tree:
        return run("Stride", self)

    @property
    def max_alignment(self) -> int:
        """The most elements that a vector may have, so that vectors are whole and aligned."""
        moving = run("Filter", self)
        by_run = run("LogicalDivide", moving, run("RightInverse", moving))
        return math.gcd(run("Size", by_run[0]), *leaves_of(by_run[1].stride))

    def __call__(self, coord: Coord) -> Tree:
        """The offset at a coordinate, or a slice if the coordinate has a `None`."""
        value = self if coord is None else run("Apply", self, coord)
        if isinstance(value, Layout) or "@" not in str(self):
            return value
        # A coordinate has a part for each axis of the strides.
        return functools.reduce(shifted, [value, *(0 * stride for stride in leaves_of(self.stride))], 0)

    def __getitem__(self, idx: int) -> Layout:
        return run_to_layout("Get", self, (idx,))

    __iter__ = None

    def get_hier_coord(self, idx: int) -> Tree:
        """The coordinate, nested as the shape is, that has the offset `idx`."""
        return run("Idx2crd", idx, self.shape, self.stride)

    def get_flat_coord(self, idx: int) -> Tree:
        """The coordinate, with one integer for each mode, that has the offset `idx`."""
        index = run("Crd2idx", self.get_hier_coord(idx), self.shape)
        return run("Idx2crd", index, run("ProductEach", self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._value == other._value

    def __hash__(self) -> int:
        return hash(self._value)

    def __str__(self) -> str:
        return str(self._value)

    def _notation(self) -> str:
        return str(self._value)

    def _changed(self, change: Callable[[AnyLayout], Tree]) -> Tree:
        """Applies an operation of the algebra."""
        return change(self)


class ComposedLayout(Drawn):
    """The map `inner(offset + outer(coord))`. `inner` is a swizzle, a layout or any function.

    >>> tile = make_composed_layout(make_swizzle(3, 3, 3), 0, make_layout((8, 64), stride=(64, 1)))
    >>> tile, tile((1, 0))
    (S<3,3,3> o 0 o (8,64):(64,1), 72)
    """

    def __init__(self, inner: Callable[[Tree], Tree], offset: IntTuple, outer: Layout) -> None:
        if not callable(inner) or not isinstance(outer, Layout):
            raise TypeError("a composed layout is made of a swizzle or a function, an offset and a plain layout")
        self.inner: Tree = inner
        self.offset: Tree = offset
        self.outer = outer
        if self._is_swizzled:
            _native.apply("Swizzled", inner, offset, outer)

    @property
    def _is_swizzled(self) -> bool:
        return isinstance(self.inner, Swizzle)

    @property
    def _value(self) -> _native.Value:
        if not self._is_swizzled:
            raise LayoutError(f"{self} is not a plain or a swizzled layout\nhelp: give its `outer`")
        value: _native.Value = _native.apply("Swizzled", self.inner, self.offset, self.outer)
        return value

    @property
    def shape(self) -> Tree:
        return self.outer.shape

    @property
    def max_alignment(self) -> int:
        """That of `outer`, within the runs that the swizzle leaves whole."""
        swizzle, offset, outer = wrapped(self._value.parts())
        return math.gcd(1 << swizzle.num_base, offset, outer.max_alignment)

    @property
    def is_normal(self) -> bool:
        """Whether it gives what `outer` gives."""
        return bool(self.inner == NO_SWIZZLE and self.offset == 0)

    def __call__(self, coord: Coord) -> Tree:
        """The value at a coordinate. A `None` in it counts as 0."""
        first = shifted(self.outer(0), run("SliceAndOffset", coord, self.outer)[1])
        return self.inner(shifted(self.offset, first))

    def __getitem__(self, idx: int) -> ComposedLayout:
        return ComposedLayout(self.inner, self.offset, self.outer[idx])

    __iter__ = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ComposedLayout) and self._parts == other._parts

    def __hash__(self) -> int:
        return hash(self._parts)

    @property
    def _parts(self) -> tuple[object, object, Layout]:
        return self.inner, self.offset, self.outer

    def __str__(self) -> str:
        return " o ".join(map(pretty_str, self._parts))

    def _notation(self) -> str:
        return str(self._value)

    def _changed(self, change: Callable[[AnyLayout], Tree]) -> Tree:
        """Applies an operation of the algebra. `layout-core` knows swizzles, and any other `inner` stays as it is."""
        if self._is_swizzled:
            return as_composed(change(self))
        return ComposedLayout(self.inner, self.offset, change(self.outer))


AnyLayout: TypeAlias = Layout | ComposedLayout
IntTuple: TypeAlias = int | tuple["IntTuple", ...]
Shape: TypeAlias = int | tuple["Shape", ...]
Stride: TypeAlias = int | ScaledBasis | tuple["Stride", ...]
Coord: TypeAlias = int | None | tuple["Coord", ...]
Tile: TypeAlias = int | None | Layout | tuple["Tile", ...]
Tiler: TypeAlias = Tile
XTuple: TypeAlias = int | None | Layout | ScaledBasis | tuple["XTuple", ...]


def as_composed(layout: AnyLayout) -> ComposedLayout:
    return layout if isinstance(layout, ComposedLayout) else ComposedLayout(NO_SWIZZLE, 0, layout)


def outer_of(layout: AnyLayout) -> Layout:
    return layout.outer if isinstance(layout, ComposedLayout) else layout


def leaves_of(tree: object) -> tuple[Tree, ...]:
    check_parts(tree)
    return tuple(leaf for item in tree for leaf in leaves_of(item)) if isinstance(tree, tuple) else (tree,)


def as_coordinate(step: Tree) -> Tree:
    """A step along one axis, as the shortest coordinate that has it."""
    if isinstance(step, ScaledBasis):
        return (*[0] * step.mode[0], as_coordinate(ScaledBasis(step.value, step.mode[1:]))) if step.mode else step.value
    return tuple(map(as_coordinate, step)) if isinstance(step, tuple) else step


def shifted(origin: Tree, step: Tree) -> Tree:
    """The sum of two offsets or of two coordinates. 0 stands for a coordinate of zeros."""
    step = as_coordinate(step)
    if origin == 0 or step == 0:
        return step if origin == 0 else origin
    if isinstance(origin, tuple) and isinstance(step, tuple):
        common = min(len(origin), len(step))
        return (*map(shifted, origin, step), *origin[common:], *step[common:])
    if isinstance(origin, tuple) or isinstance(step, tuple):
        raise LayoutError(
            f"cannot add {pretty_str(step)} to {pretty_str(origin)}\nhelp: give a coordinate to a layout of coordinates"
        )
    # NumPy's integers would wrap round.
    return operator.index(origin) + operator.index(step)


def pretty_str(arg: object) -> str:
    """A value as CuTe prints it: tuples have no spaces, and `None` is `_`.

    >>> pretty_str((4, (None, 2)))
    '(4,(_,2))'
    """
    if isinstance(arg, tuple):
        check_parts(arg)
        return f"({','.join(map(pretty_str, arg))})"
    return "_" if arg is None else str(arg)
