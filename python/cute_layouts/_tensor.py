"""Tensors: an iterator and a layout."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NoReturn

from cute_layouts import _native, _tuples
from cute_layouts._elements import Int32, Numeric
from cute_layouts._errors import LayoutError, no_kernels
from cute_layouts._layout import (
    NO_SWIZZLE,
    AnyLayout,
    ComposedLayout,
    Coord,
    Layout,
    Tree,
    outer_of,
    pretty_str,
    shifted,
)
from cute_layouts._notation import Drawn, call_text
from cute_layouts._pointer import AddressSpace, Pointer
from cute_layouts._slices import slice_and_offset, with_modes


@dataclasses.dataclass(frozen=True, repr=False)
class Descriptor:
    """The iterator of an operand that an MMA reads from shared memory itself. It counts units of 16 bytes."""

    units: int = 0

    def __add__(self, units: int) -> Descriptor:
        return Descriptor(self.units + units)

    def __repr__(self) -> str:
        return "smem_desc"


class Tensor(Drawn):
    """An iterator and a layout. The iterator is a pointer, an integer or a coordinate.

    The elements of a pointer's tensor are their offsets in its memory, unless `from_dlpack` gave it an array.

    >>> matrix = make_tensor(make_ptr(Float32, 0), make_layout((4, 6), stride=(6, 1)))
    >>> matrix[2, 1], matrix[2, None]
    (13, tensor<ptr<f32, generic> o (6):(1)>)
    """

    # For a part of a swizzled tile in a kernel, the layout of its registers. It is sliced with the tensor.
    _fragment: Layout | None = None

    def __init__(self, iterator: Tree, layout: AnyLayout) -> None:
        self.iterator: Tree = iterator
        self.layout: Tree = layout

    @property
    def shape(self) -> Tree:
        return self.layout.shape

    @property
    def stride(self) -> Tree:
        if isinstance(self.layout, ComposedLayout):
            raise LayoutError(f"{self.layout} has no strides\nhelp: take those of its `outer`")
        return self.layout.stride

    @property
    def element_type(self) -> type[Numeric]:
        return self.iterator.dtype if isinstance(self.iterator, Pointer) else Int32

    dtype = element_type

    @property
    def memspace(self) -> AddressSpace:
        return self._pointer.memspace

    @property
    def leading_dim(self) -> Tree:
        """The mode whose stride is 1, as `leading_dim` gives it."""
        return _tuples.leading_dim(self.shape, self.stride)

    def __getitem__(self, crd: Coord) -> Tree:
        """The element at a coordinate, or a slice if the coordinate has a `None`."""
        return self._sliced(crd) if _tuples.has_underscore(crd) else self._element(crd)

    def __iter__(self) -> NoReturn:
        # Indices past the end are allowed, so Python's own iteration would never stop.
        raise TypeError("a tensor is not iterable\nhelp: index it with each of range(size(tensor))")

    def __setitem__(self, crd: Coord, data: object) -> NoReturn:
        raise no_kernels("a store")

    def store(self, data: object) -> NoReturn:
        raise no_kernels("`store`")

    def fill(self, value: object) -> NoReturn:
        raise no_kernels("`fill`")

    def load(self) -> NoReturn:
        raise no_kernels("`load`")

    def mark_layout_dynamic(self, leading_dim: int | None = None) -> Tensor:
        """Changes nothing, since every integer is known here."""
        return self

    def mark_compact_shape_dynamic(
        self, mode: int, stride_order: tuple[int, ...] | None = None, divisibility: int = 1
    ) -> Tensor:
        """Changes nothing, since every integer is known here."""
        return self

    def __str__(self) -> str:
        return f"tensor<{pretty_str(self.iterator)} o {self.layout}>"

    @property
    def _pointer(self) -> Pointer:
        if not isinstance(self.iterator, Pointer):
            raise LayoutError(f"{self} is not in memory\nhelp: make the tensor of a pointer")
        return self.iterator

    def _element(self, coord: Coord) -> Tree:
        pointer = advanced(self.iterator, self.layout(coord))
        if not isinstance(pointer, Pointer):
            return pointer
        offset = pointer._element_swizzle(pointer._offset)
        if pointer._read is not None:
            return pointer._read(offset)
        if pointer._address != 0:
            raise LayoutError(
                f"the memory at {pointer._address:#x} is not read\n"
                "help: use from_dlpack for an array's elements, or the address 0 for their offsets"
            )
        return offset

    def _sliced(self, coord: Coord) -> Tensor:
        layout, step = slice_and_offset(coord, self.layout)
        part = self._moved(step, layout)
        part._expression = call_text("apply", self, coord)
        if self._fragment is not None:
            part._fragment = self._fragment(coord)
        return part

    def _moved(self, step: Tree, layout: AnyLayout) -> Tensor:
        return self._derived(advanced(self.iterator, step), without_idle_swizzle(layout))

    def _derived(self, iterator: Tree, layout: AnyLayout) -> Tensor:
        """A tensor of some of this one's elements."""
        if self.layout._is_of_one_thread:
            layout._is_of_one_thread = True
        return Tensor(iterator, layout)

    def _part(self, take: Callable[[object], Tree]) -> Tensor:
        """The part that a function of `layout-core` takes. `take` is given that library's tensor."""
        outer = outer_of(self.layout)
        step, kept = take(_native.apply("MakeTensor", outer, outer(0)))
        layout, step = with_modes(self.layout, kept, step)
        return self._moved(step, layout)

    def _changed(self, change: Callable[[AnyLayout], Tree]) -> Tree:
        """Applies an operation of the algebra."""
        return self._derived(self.iterator, self.layout._changed(change))

    def _notation(self) -> str:
        match self.iterator:
            case Pointer() as pointer if pointer._swizzle != NO_SWIZZLE:
                if isinstance(self.layout, ComposedLayout):
                    raise LayoutError(f"both the pointer and the layout of {self} have a swizzle\nhelp: drop one")
                return f"0 o {ComposedLayout(pointer._element_swizzle, pointer._offset, self.layout)._notation()}"
            case Pointer(_offset=origin) | Descriptor(units=origin) | origin:
                return str(_native.apply("MakeTensor", self.layout, origin))


def without_idle_swizzle(layout: AnyLayout) -> AnyLayout:
    return layout.outer if isinstance(layout, ComposedLayout) and layout.is_normal else layout


def advanced(iterator: Tree, step: Tree) -> Tree:
    return iterator + step if isinstance(iterator, Pointer | Descriptor) else shifted(iterator, step)
