"""Pointers. One holds a place in a memory, and all that the DSL prints of it, but no data."""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from cute_layouts._elements import Boolean, Int8, Numeric, stored_width
from cute_layouts._errors import LayoutError
from cute_layouts._layout import NO_SWIZZLE, ComposedLayout, Swizzle, as_composed, run, run_to_layout

BYTE = 8


class AddressSpace(enum.IntEnum):
    """The kinds of memory.

    >>> make_ptr(Float16, 0, AddressSpace.gmem)
    ptr<f16, gmem>
    """

    generic = 0
    gmem = 1
    smem = 3
    rmem = 5
    tmem = 6

    def __str__(self) -> str:
        return self.name


@dataclasses.dataclass(frozen=True, repr=False)
class Pointer:
    """A typed place in memory, with its known alignment and any swizzle of its bytes. `make_ptr` makes one.

    >>> make_ptr(Float16, 0, AddressSpace.smem, assumed_align=1024) + 8
    ptr<f16, smem, align<16>>
    """

    dtype: type[Numeric]
    memspace: AddressSpace
    _alignment_bits: int
    _swizzle: Swizzle = NO_SWIZZLE
    # Where its memory starts, in bytes.
    _address: int = 0
    # How far into its memory it points.
    _offset_bits: int = 0
    # For an array's memory, gives the element at an offset.
    _read: Callable[[int], Any] | None = None

    @property
    def value_type(self) -> type[Numeric]:
        return self.dtype

    @property
    def alignment(self) -> int:
        """In bytes."""
        return max(self._alignment_bits // BYTE, 1)

    @property
    def max_alignment(self) -> int:
        """The alignment of runs of bytes that the swizzle leaves whole."""
        return min(self.alignment, 1 << self._swizzle.num_base) if self._swizzle.num_bits else self.alignment

    def __add__(self, offset: int) -> Pointer:
        bits = operator.index(offset) * stored_width(self.dtype)
        alignment_bits = math.gcd(self._alignment_bits, bits)
        return dataclasses.replace(self, _offset_bits=self._offset_bits + bits, _alignment_bits=alignment_bits)

    __radd__ = __add__

    def __sub__(self, offset: int) -> Pointer:
        return self + -operator.index(offset)

    def toint(self) -> int:
        """The address in bytes."""
        return self._address + self._offset_bits // BYTE

    def align(self, min_align: int) -> Pointer:
        """The next pointer that is aligned to `min_align` bytes."""
        min_align = checked_alignment(min_align)
        if min_align <= self.alignment:
            return self
        skipped = -(self._address * BYTE + self._offset_bits) % (min_align * BYTE)
        return dataclasses.replace(self, _offset_bits=self._offset_bits + skipped, _alignment_bits=min_align * BYTE)

    @property
    def _type_name(self) -> str:
        return (Int8 if self.dtype is Boolean else self.dtype)._short_name

    def __repr__(self) -> str:
        parts = [self._type_name, str(self.memspace)]
        if self._alignment_bits != stored_width(self.dtype) and self._alignment_bits >= BYTE:
            parts.append(f"align<{self.alignment}>")
        if self._swizzle != NO_SWIZZLE:
            parts.append(str(self._swizzle))
        return f"ptr<{', '.join(parts)}>"

    @property
    def _offset(self) -> int:
        """How many elements into its memory it points, before any swizzle."""
        offset, rest = divmod(self._offset_bits, stored_width(self.dtype))
        if rest:
            raise LayoutError(f"{self} points inside an element\nhelp: recast the pointer before you advance it")
        return offset

    @property
    def _element_swizzle(self) -> Swizzle:
        return swizzle_in_elements(self._swizzle, self.dtype)


@functools.lru_cache
def swizzle_in_elements(swizzle: Swizzle, dtype: type[Numeric]) -> Swizzle:
    """A swizzle of bytes, restated for element offsets."""
    if swizzle_or_none(swizzle) == NO_SWIZZLE:
        return NO_SWIZZLE
    # Only its swizzle matters, and any element divides this many bytes.
    in_bytes = ComposedLayout(swizzle, 0, run_to_layout("MakeLayout", 1 << 16))
    in_elements: Swizzle = as_composed(run("Recast", in_bytes, BYTE, stored_width(dtype))).inner
    return in_elements


def checked_alignment(given: int) -> int:
    alignment = operator.index(given)
    if alignment < 1 or alignment.bit_count() != 1:
        raise LayoutError(f"{alignment} is not an alignment\nhelp: give a power of two, in bytes")
    return alignment


def swizzle_or_none(swizzle: Swizzle | None) -> Swizzle:
    if swizzle is not None and not isinstance(swizzle, Swizzle):
        raise TypeError(f"{swizzle} is not a swizzle\nhelp: give make_swizzle(..), or the `inner` of a composed layout")
    return swizzle or NO_SWIZZLE


def make_ptr(
    dtype: type[Numeric],
    value: int,
    mem_space: AddressSpace | None = None,
    *,
    assumed_align: int | None = None,
    swizzle_: Swizzle | None = None,
) -> Pointer:
    """The pointer to the address `value`. A tensor that is made of it has offsets for its elements.

    >>> make_ptr(Float32, 0, AddressSpace.gmem, assumed_align=16)
    ptr<f32, gmem, align<16>>
    """
    memspace = AddressSpace(mem_space or AddressSpace.generic)
    alignment = max(stored_width(dtype) // BYTE, 1) if assumed_align is None else checked_alignment(assumed_align)
    pointer = Pointer(dtype, memspace, alignment * BYTE, swizzle_or_none(swizzle_))
    address = operator.index(value)
    # Banks and swizzles depend on the address, so offsets count from the start of shared memory.
    if memspace == AddressSpace.smem:
        return dataclasses.replace(pointer, _offset_bits=address * BYTE)
    return dataclasses.replace(pointer, _address=address)


def recast_ptr(ptr: Pointer, swizzle_: Swizzle | None = None, dtype: type[Numeric] | None = None) -> Pointer:
    """The same place with another swizzle, which acts on bytes, or another type. An old swizzle is dropped.

    >>> recast_ptr(make_ptr(Float16, 0, AddressSpace.smem, assumed_align=1024), make_swizzle(3, 4, 3))
    ptr<f16, smem, align<1024>, S<3,4,3>>
    """
    if not isinstance(ptr, Pointer):
        raise TypeError(f"{ptr} is not a pointer")
    dtype = dtype or ptr.dtype
    stored_width(dtype)

    def refuse_to_read(_: int) -> None:
        raise LayoutError(f"an array of {ptr.dtype} is not read as {dtype}\nhelp: view the array as that type")

    read = ptr._read if ptr._read is None or dtype is ptr.dtype else refuse_to_read
    return dataclasses.replace(ptr, dtype=dtype, _swizzle=swizzle_or_none(swizzle_), _read=read)
