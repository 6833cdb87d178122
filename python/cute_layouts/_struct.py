"""`struct`, which lays out the fields of a block's shared memory."""

from __future__ import annotations

import dataclasses
import inspect
import types
from typing import Any, TypeAlias

from cute_layouts._elements import Int8, Numeric, NumericMeta, stored_width
from cute_layouts._errors import LayoutError
from cute_layouts._layout import AnyLayout, Swizzle
from cute_layouts._modes import round_up, size_in_bytes
from cute_layouts._partitions import as_layout, make_tensor
from cute_layouts._pointer import BYTE, Pointer, checked_alignment, recast_ptr
from cute_layouts._tensor import Tensor


@dataclasses.dataclass(frozen=True)
class MemRange:
    """The type of a field that is an array, written `struct.MemRange[Float16, count]`."""

    dtype: type[Numeric]
    size: int

    def __class_getitem__(cls, parameters: tuple[type[Numeric], int]) -> MemRange:
        return cls(*parameters)


@dataclasses.dataclass(frozen=True)
class Align:
    """The type of a field with a greater alignment, written `struct.Align[type, bytes]`."""

    kind: FieldType
    alignment: int

    def __class_getitem__(cls, parameters: tuple[FieldType, int]) -> Align:
        kind, alignment = parameters
        return cls(kind, checked_alignment(alignment))


@dataclasses.dataclass(frozen=True)
class Field:
    """A scalar or an array in an allocated struct."""

    ptr: Pointer

    def data_ptr(self) -> Pointer:
        return self.ptr

    def get_tensor(
        self, layout: AnyLayout, swizzle: Swizzle | None = None, dtype: type[Numeric] | None = None
    ) -> Tensor:
        """The field as a tensor. `swizzle` goes on its pointer."""
        return make_tensor(recast_ptr(self.ptr, swizzle, dtype), layout)


class struct:
    """Makes a class's annotations the fields of a C struct. Calling it with a pointer places it there.

    >>> @struct
    ... class Storage:
    ...     barriers: struct.MemRange[Int64, 3]
    ...     tile: struct.Align[struct.MemRange[Float16, 512], 1024]
    >>> Storage.size_in_bytes(), utils.SmemAllocator().allocate(Storage).tile.data_ptr().toint()
    (2048, 1024)
    """

    # A type checker reads their subscripts as types, which they are not.
    MemRange: Any = MemRange
    Align: Any = Align

    def __init__(self, cls: type) -> None:
        self._fields: dict[str, tuple[FieldType, int]] = {}
        self._alignment = 1
        end = 0
        for name, kind in inspect.get_annotations(cls, eval_str=True).items():
            offset = round_up(end, alignment_of(kind))
            self._fields[name] = kind, offset
            self._alignment = max(self._alignment, alignment_of(kind))
            end = offset + size_of(kind)
        self._size: int = round_up(end, self._alignment)

    def size_in_bytes(self) -> int:
        return self._size

    __sizeof__ = size_in_bytes

    def __alignof__(self) -> int:
        return self._alignment

    def __call__(self, base: Pointer) -> Any:
        start = recast_ptr(base, dtype=Int8)
        fields = {name: placed(kind, start + offset) for name, (kind, offset) in self._fields.items()}
        return types.SimpleNamespace(**fields)


FieldType: TypeAlias = type[Numeric] | MemRange | Align | struct


def size_of(kind: FieldType) -> int:
    match kind:
        case MemRange(dtype, count):
            if count < 0:
                raise LayoutError(f"a field cannot have {count} elements\nhelp: give 0 or more")
            return count and size_in_bytes(Int8 if stored_width(dtype) == BYTE else dtype, as_layout(count))
        case Align():
            return size_of(kind.kind)
        case struct():
            return kind.size_in_bytes()
    return alignment_of(kind)


def alignment_of(kind: FieldType) -> int:
    match kind:
        case MemRange():
            return alignment_of(kind.dtype)
        case Align():
            return max(kind.alignment, alignment_of(kind.kind))
        case struct():
            return kind.__alignof__()
    if not isinstance(kind, NumericMeta):
        raise TypeError(f"{kind!r} is not the type of a field\nhelp: give an element's type, a MemRange or a struct")
    return max(stored_width(kind) // BYTE, 1)


def placed(kind: FieldType, place: Pointer) -> Any:
    match kind:
        case Align():
            return placed(kind.kind, place)
        case struct():
            return kind(place)
        case MemRange(dtype=dtype) | dtype:
            return Field(recast_ptr(place, dtype=dtype))
