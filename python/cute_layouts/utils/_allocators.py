"""The places of a kernel's tensors in shared memory and in tensor memory."""

from typing import Any

from cute_layouts._elements import Float32, Int8, Numeric
from cute_layouts._errors import LayoutError
from cute_layouts._layout import AnyLayout, Shape, Swizzle
from cute_layouts._modes import cosize, round_up
from cute_layouts._partitions import as_layout, make_tensor
from cute_layouts._pointer import AddressSpace, Pointer, check_alignment, make_ptr, recast_ptr
from cute_layouts._struct import MemRange, alignment_of, size_of, struct
from cute_layouts._tensor import Tensor


class SmemAllocator:
    """Hands out a block's shared memory in order, from the address 0.

    >>> shared = utils.SmemAllocator()
    >>> first, second = (shared.allocate_tensor(Float16, make_layout(100), byte_alignment=128) for _ in range(2))
    >>> first[0], second[0]
    (0, 128)
    """

    def __init__(self) -> None:
        self._end = 0

    def _take(self, size: int, alignment: int) -> Pointer:
        check_alignment(alignment)
        if size < 0:
            raise LayoutError(f"cannot allocate {size} bytes\nhelp: give 0 or more")
        start = round_up(self._end, alignment)
        self._end = start + size
        return make_ptr(Int8, start, AddressSpace.smem, assumed_align=alignment)

    def allocate(self, size_or_type: int | type[Numeric] | struct, byte_alignment: int = 1) -> Any:
        """A pointer to so many bytes or to one element, or a struct's fields."""
        if isinstance(size_or_type, int):
            return self._take(size_or_type, byte_alignment)
        if isinstance(size_or_type, struct):
            return size_or_type(self._take(size_of(size_or_type), max(byte_alignment, alignment_of(size_or_type))))
        return recast_ptr(self._take(size_of(size_or_type), byte_alignment), dtype=size_or_type)

    def allocate_array(self, element_type: type[Numeric], num_elems: int = 1, byte_alignment: int = 1) -> Pointer:
        """A pointer to so many elements."""
        array = MemRange(element_type, num_elems)
        return recast_ptr(self._take(size_of(array), max(byte_alignment, alignment_of(array))), dtype=element_type)

    def allocate_tensor(
        self,
        element_type: type[Numeric],
        layout: AnyLayout | Shape,
        byte_alignment: int = 1,
        swizzle: Swizzle | None = None,
    ) -> Tensor:
        """A tensor of this layout. `swizzle` goes on its pointer."""
        pointer = self.allocate_array(element_type, cosize(as_layout(layout)), byte_alignment)
        return make_tensor(recast_ptr(pointer, swizzle), layout)


class TmemAllocator:
    """Gives the start of tensor memory. Its arguments and its other methods are for running a kernel, and do nothing."""

    def __init__(self, *storage: object, **options: object) -> None: ...

    def allocate(self, num_columns: int) -> None: ...

    def wait_for_alloc(self) -> None: ...

    def relinquish_alloc_permit(self) -> None: ...

    def free(self, tmem_ptr: Pointer, num_columns: int = 0) -> None: ...

    def retrieve_ptr(self, dtype: type[Numeric] = Float32) -> Pointer:
        """The pointer to the first column."""
        return make_ptr(dtype, 0, AddressSpace.tmem, assumed_align=16)
