"""Tensors with the layouts of the caller's arrays."""

from typing import Any

from cute_layouts import _elements, _native
from cute_layouts._algebra import make_layout, make_ordered_layout
from cute_layouts._elements import Numeric
from cute_layouts._errors import LayoutError
from cute_layouts._frameworks import framework_of
from cute_layouts._layout import IntTuple, Shape, Stride
from cute_layouts._partitions import make_tensor
from cute_layouts._pointer import AddressSpace, Pointer, make_ptr
from cute_layouts._tensor import Tensor

__all__ = ["from_dlpack", "make_fake_compact_tensor", "make_fake_tensor", "make_ptr"]

# The types of each of DLPack's codes.
TYPES: dict[int, list[type[Numeric]]] = {
    0: [_elements.Int8, _elements.Int16, _elements.Int32, _elements.Int64],
    1: [_elements.Uint8, _elements.Uint16, _elements.Uint32, _elements.Uint64],
    2: [_elements.Float16, _elements.Float32, _elements.Float64],
    4: [_elements.BFloat16],
    6: [_elements.Boolean],
    8: [_elements.Float8E4M3],
    10: [_elements.Float8E4M3FN],
    12: [_elements.Float8E5M2],
    14: [_elements.Float8E8M0FNU],
}


class HostTensor(Tensor):
    """An array's tensor, which the DSL prints with its address until a traced function is given it."""

    def __str__(self) -> str:
        return f"Tensor<0x{self.iterator.toint():016x}@{self.memspace} o {self.layout}>"


def from_dlpack(tensor_dlpack: Any, assumed_align: int | None = None, **options: object) -> Tensor:
    """The tensor with an array's layout and type. Reading an element reads the array. `options` are for compiling.

    >>> matrix = runtime.from_dlpack(np.arange(12, dtype=np.float32).reshape(3, 4).T)
    >>> matrix.layout, matrix[1, 2]
    ((4,3):(1,4), 9.0)
    """
    kind: type = type(tensor_dlpack)
    framework = framework_of(kind)
    if framework is None:
        raise TypeError(f"expected an array with a method `__dlpack__`, not a {kind.__name__}")
    outline = _native.Outline(framework.export(tensor_dlpack))
    dtype = next(
        (it for it in TYPES.get(outline.type_code, []) if _elements.stored_width(it) == outline.element_bits), None
    )
    if dtype is None:
        raise TypeError(f"the DSL has no type for the elements of this array, {tensor_dlpack.dtype}")
    layout = make_layout(tuple(outline.shape), stride=tuple(outline.strides))

    def read(offset: int) -> Any:
        try:
            coord = layout.get_hier_coord(offset)
        except LayoutError:
            coord = None
        if coord is None or not all(0 <= at < extent for at, extent in zip(coord, outline.shape, strict=True)):
            raise LayoutError(f"no element of the array {layout} is found at the offset {offset}\nhelp: stay inside it")
        return tensor_dlpack[coord].item()

    memspace = AddressSpace.gmem if outline.is_on_gpu else AddressSpace.generic
    alignment_bits = make_ptr(dtype, 0, assumed_align=assumed_align)._alignment_bits
    return HostTensor(Pointer(dtype, memspace, alignment_bits, _address=outline.address, _read=read), layout)


def make_fake_tensor(
    dtype: type[Numeric],
    shape: Shape,
    stride: Stride,
    *,
    memspace: AddressSpace = AddressSpace.gmem,
    assumed_align: int | None = None,
) -> Tensor:
    """A tensor of offsets, for an array that does not exist."""
    return make_tensor(make_ptr(dtype, 0, memspace, assumed_align=assumed_align), make_layout(shape, stride=stride))


def make_fake_compact_tensor(
    dtype: type[Numeric],
    shape: Shape,
    *,
    stride_order: IntTuple | None = None,
    memspace: AddressSpace = AddressSpace.gmem,
    assumed_align: int | None = None,
) -> Tensor:
    """`make_fake_tensor`, with compact strides in the order of `make_ordered_layout`."""
    layout = make_layout(shape) if stride_order is None else make_ordered_layout(shape, stride_order)
    return make_fake_tensor(dtype, shape, layout.stride, memspace=memspace, assumed_align=assumed_align)
