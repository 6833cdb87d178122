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


def coordinate_at(offset: int, shape: list[int], strides: list[int]) -> tuple[int, ...] | None:
    """The coordinate of an array's element at an offset. Unlike `idx2crd`, it takes negative strides and any gaps."""
    if 0 in shape:
        return None
    # Counted from the lowest element, every mode goes upwards.
    rest = offset - sum(min(stride, 0) * (extent - 1) for extent, stride in zip(shape, strides, strict=True))
    coord = [0] * len(shape)
    for mode in sorted(range(len(shape)), key=lambda mode: abs(strides[mode]), reverse=True):
        stride, last = strides[mode], shape[mode] - 1
        steps = min(max(rest, 0) // abs(stride), last) if stride else 0
        rest -= steps * abs(stride)
        coord[mode] = last - steps if stride < 0 else steps
    return None if rest else tuple(coord)


def from_dlpack(
    tensor_dlpack: Any,
    assumed_align: int | None = None,
    use_32bit_stride: bool = False,
    *,
    enable_tvm_ffi: bool = False,
    force_tf32: bool = False,
) -> Tensor:
    """The tensor with an array's layout and type. Reading an element reads the array.

    `force_tf32` gives `Float32` the type `TFloat32`. The other two flags are for compiling, and change nothing.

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
    if force_tf32 and dtype is _elements.Float32:
        dtype = _elements.TFloat32
    layout = make_layout(tuple(outline.shape), stride=tuple(outline.strides))

    def read(offset: int) -> Any:
        coord = coordinate_at(offset, outline.shape, outline.strides)
        if coord is None:
            raise LayoutError(
                f"no element of the array {layout} is found at the offset {offset}\n"
                "help: stay inside the array, and copy it first if its modes interleave"
            )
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
    """A tensor of offsets, for an array that does not exist.

    >>> runtime.make_fake_tensor(Float16, (4, 6), (8, 1))
    tensor<ptr<f16, gmem> o (4,6):(8,1)>
    """
    return make_tensor(make_ptr(dtype, 0, memspace, assumed_align=assumed_align), make_layout(shape, stride=stride))


def make_fake_compact_tensor(
    dtype: type[Numeric],
    shape: Shape,
    *,
    stride_order: IntTuple | None = None,
    memspace: AddressSpace = AddressSpace.gmem,
    assumed_align: int | None = None,
) -> Tensor:
    """`make_fake_tensor`, with compact strides in the order of `make_ordered_layout`.

    >>> runtime.make_fake_compact_tensor(Float16, (4, 6), stride_order=(1, 0))
    tensor<ptr<f16, gmem> o (4,6):(6,1)>
    """
    layout = make_layout(shape) if stride_order is None else make_ordered_layout(shape, stride_order)
    return make_fake_tensor(dtype, shape, layout.stride, memspace=memspace, assumed_align=assumed_align)
