"""The places of a kernel's tensors in shared memory and in tensor memory."""

from collections.abc import Sequence
from typing import Any

from cute_layouts._elements import Float32, Int8, Numeric
from cute_layouts._errors import LayoutError
from cute_layouts._layout import AnyLayout, Shape, Swizzle
from cute_layouts._modes import cosize, round_up
from cute_layouts._partitions import as_layout, make_tensor
from cute_layouts._pointer import AddressSpace, Pointer, checked_alignment, make_ptr, recast_ptr
from cute_layouts._struct import MemRange, alignment_of, size_of, struct
from cute_layouts._tensor import Tensor
from cute_layouts.nvgpu.tcgen05 import find_tmem_tensor_col_offset

# The most shared memory that one block can have, in KiB.
SHARED_KIB = {
    "sm_80": 163,
    "sm_86": 99,
    "sm_87": 163,
    "sm_89": 99,
    "sm_90": 227,
    "sm_100": 227,
    "sm_103": 227,
    "sm_120": 99,
    "sm_121": 99,
}
# The bounds of an allocation of tensor memory.
FEWEST_COLUMNS = 32
MOST_COLUMNS = 512


def get_smem_capacity_in_bytes(compute_capability: str) -> int:
    """The most shared memory that one block can have.

    >>> utils.get_smem_capacity_in_bytes("sm_90")
    232448
    """
    if compute_capability not in SHARED_KIB:
        raise LayoutError(f"{compute_capability!r} is not known\nhelp: give one of {', '.join(SHARED_KIB)}")
    return SHARED_KIB[compute_capability] * 1024


def get_num_tmem_alloc_cols(tmem_tensors: Tensor | Sequence[Tensor], rounding: bool = True) -> int:
    """The columns of tensor memory that these tensors take together. `rounding` gives a number that can be allocated.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> accumulators = mma.make_fragment_C(mma.partition_shape_C((128, 192)))
    >>> utils.get_num_tmem_alloc_cols(accumulators), utils.get_num_tmem_alloc_cols(accumulators, rounding=False)
    (256, 192)
    """
    columns = sum(
        map(find_tmem_tensor_col_offset, [tmem_tensors] if isinstance(tmem_tensors, Tensor) else tmem_tensors)
    )
    if columns > MOST_COLUMNS:
        raise LayoutError(f"tensor memory has {MOST_COLUMNS} columns, and not {columns}\nhelp: use fewer stages")
    return 1 << (max(columns, FEWEST_COLUMNS) - 1).bit_length() if rounding else columns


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
        if size < 0:
            raise LayoutError(f"cannot allocate {size} bytes\nhelp: give 0 or more")
        start = round_up(self._end, checked_alignment(alignment))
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
    """Gives the start of tensor memory. Its arguments and its other methods are for running a kernel, and do nothing.

    >>> utils.TmemAllocator().retrieve_ptr(Float32)
    ptr<f32, tmem, align<16>>
    """

    def __init__(self, *storage: object, **options: object) -> None: ...

    def allocate(self, num_columns: int) -> None: ...

    def wait_for_alloc(self) -> None: ...

    def relinquish_alloc_permit(self) -> None: ...

    def free(self, tmem_ptr: Pointer, num_columns: int = 0) -> None: ...

    def retrieve_ptr(self, dtype: type[Numeric] = Float32) -> Pointer:
        """The pointer to the first column."""
        return make_ptr(dtype, 0, AddressSpace.tmem, assumed_align=16)
