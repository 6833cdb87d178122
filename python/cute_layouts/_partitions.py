"""Making tensors, and taking their tiles and each thread's part."""

from typing import overload

from cute_layouts._algebra import (
    fragment_layout,
    make_identity_layout,
    make_layout,
    make_layout_like,
    recast_layout,
    zipped_divide,
)
from cute_layouts._elements import Numeric, stored_width
from cute_layouts._layout import (
    AnyLayout,
    ComposedLayout,
    Coord,
    IntTuple,
    Layout,
    Shape,
    Tiler,
    Tree,
    run,
    shifted,
)
from cute_layouts._modes import crd2idx, dice, plain_layout_of, rank
from cute_layouts._notation import call_text, noting_refusal
from cute_layouts._operation import Mapping
from cute_layouts._pointer import BYTE, AddressSpace, Pointer, recast_ptr
from cute_layouts._tensor import Descriptor, Tensor, advanced, without_idle_swizzle
from cute_layouts._tuples import flatten_to_tuple, is_int_tuple, repeat_like

# What the DSL aligns a new tensor of registers to, in bytes.
REGISTER_ALIGNMENT = 32


def as_layout(layout_or_shape: AnyLayout | Shape) -> AnyLayout:
    return layout_or_shape if isinstance(layout_or_shape, Layout | ComposedLayout) else make_layout(layout_or_shape)


def require_tensor(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected a tensor, not {tensor!r}\nhelp: make_tensor(0, layout) is a tensor of offsets")
    return tensor


def make_tensor(iterator: Pointer | IntTuple, layout: AnyLayout | Shape) -> Tensor:
    """The tensor that starts at a pointer, at an offset or at a coordinate.

    >>> make_tensor(100, make_layout((4, 6)))[1, 2]
    109
    """
    if not isinstance(iterator, Pointer | Descriptor) and not is_int_tuple(iterator):
        raise TypeError(f"{iterator!r} is not a pointer, an integer or a coordinate")
    return Tensor(iterator, without_idle_swizzle(as_layout(layout)))


def make_identity_tensor(shape: Shape) -> Tensor:
    """The tensor whose elements are their own coordinates.

    >>> make_identity_tensor((4, 6))[9]
    (1, 2)
    """
    return Tensor(repeat_like(0, shape), make_identity_layout(shape))


def registers(layout: AnyLayout, dtype: type[Numeric], alignment: int = REGISTER_ALIGNMENT) -> Tensor:
    stored_width(dtype)
    return Tensor(Pointer(dtype, AddressSpace.rmem, alignment * BYTE), layout)


def make_rmem_tensor(layout_or_shape: AnyLayout | Shape, dtype: type[Numeric]) -> Tensor:
    """A tensor of one thread's registers. Its elements are the registers' numbers.

    >>> make_rmem_tensor((4, 2), Float32)
    tensor<ptr<f32, rmem, align<32>> o (4,2):(1,4)>
    """
    return registers(as_layout(layout_or_shape), dtype)


make_fragment = make_rmem_tensor


def make_rmem_tensor_like(src: Mapping, dtype: type[Numeric] | None = None) -> Tensor:
    """Compact registers with the shape of `src`, and its order of strides.

    >>> make_rmem_tensor_like(make_layout((4, 2), stride=(64, 8)), Float32).layout
    (4,2):(2,1)
    """
    if isinstance(src, Tensor):
        layout = make_layout_like(src) if isinstance(src.iterator, Pointer) else make_layout(src.shape)
        return registers(layout, dtype or src.element_type)
    if dtype is None:
        raise TypeError("a layout has no type of elements\nhelp: give `dtype`")
    return registers(make_layout_like(src), dtype)


@overload
def make_fragment_like(src: AnyLayout, dtype: None = None) -> Layout: ...
@overload
def make_fragment_like(src: Tensor, dtype: type[Numeric] | None = None) -> Tensor: ...
@overload
def make_fragment_like(src: AnyLayout, dtype: type[Numeric]) -> Tensor: ...
def make_fragment_like(src: Mapping, dtype: type[Numeric] | None = None) -> Layout | Tensor:
    """For a tensor, `make_rmem_tensor_like`. For a layout, the compact one whose first mode is the fastest.

    >>> make_fragment_like(make_layout((4, 2, 3), stride=(64, 8, 1)))
    (4,2,3):(1,12,4)
    """
    if isinstance(src, Tensor):
        return make_rmem_tensor_like(src, dtype)
    layout = fragment_layout(plain_layout_of(src))
    return layout if dtype is None else registers(layout, dtype)


def recast_tensor(src: Tensor, dtype: type[Numeric]) -> Tensor:
    """The same memory, as elements of another type. As in the DSL, a swizzle on the pointer is dropped.

    >>> recast_tensor(make_rmem_tensor((8, 2), Float16), Int32).layout
    (4,2):(1,4)
    """
    pointer = require_tensor(src)._pointer
    layout = recast_layout(stored_width(dtype), stored_width(pointer.dtype), src.layout)
    return Tensor(recast_ptr(pointer, dtype=dtype), layout)


def domain_offset(coord: Coord, tensor: Tensor) -> Tensor:
    """The same layout, from the element at `coord` on.

    >>> domain_offset((1, 2), make_identity_tensor((4, 6)))[1, 1]
    (2, 3)
    """
    layout = require_tensor(tensor).layout
    step = crd2idx(coord, plain_layout_of(tensor))
    if isinstance(layout, ComposedLayout):
        return Tensor(tensor.iterator, ComposedLayout(layout.inner, shifted(layout.offset, step), layout.outer))
    return Tensor(advanced(tensor.iterator, step), layout)


def part_of(tensor: Tensor, function: str, operands: Tree, name: str, written: Tree) -> Tensor:
    """The part that `function(tensor, *operands)` takes. The notation writes that as `name(*written)`."""
    with noting_refusal(name, *written):
        part = require_tensor(tensor)._part(lambda whole: run(function, whole, *operands))
    part._expression = call_text(name, *written)
    if name != "local_tile":
        part.layout._is_of_one_thread = True
    return part


def with_first_mode_unpacked(part: Tensor) -> Tensor:
    """C++ leaves a tuple of one mode in a tile or a partition, where the DSL unpacks it."""
    unpacked = part[((None,), *[None] * (rank(part) - 1))]
    unpacked._expression = part._expression
    return require_tensor(unpacked)


def local_tile(input: Tensor, tiler: Tiler, coord: Coord, proj: Coord = None) -> Tensor:
    """One tile. A `None` in `coord` keeps a mode over the tiles, and one in `proj` drops that item of both.

    >>> local_tile(make_identity_tensor((8, 24)), (4, 8), (1, None))
    tensor<(4,0) o (4,8,3):(1@0,1@1,8@1)>
    """
    function, operands = ("LocalTile", (tiler, coord)) if proj is None else ("LocalTileBy", (tiler, coord, proj))
    tile = part_of(input, function, operands, "local_tile", (input, *operands))
    kept, place = (tiler, coord) if proj is None else (dice(tiler, proj), dice(coord, proj))
    if isinstance(input.layout, ComposedLayout) and all(part is None for part in flatten_to_tuple(place)):
        # Where every tile is kept, CuTe leaves a swizzle as it is.
        tiles = zipped_divide(input, kept)
        whole = tiles[tuple((None,) * len(mode) if isinstance(mode, tuple) else None for mode in tiles.shape)]
        whole._expression = tile._expression
        return require_tensor(whole)
    return with_first_mode_unpacked(tile) if isinstance(kept, tuple) and len(kept) == 1 else tile


def local_partition(target: Tensor, tiler: Layout, index: int, proj: Coord = 1) -> Tensor:
    """One thread's element of every tile, where `tiler` maps a place in a tile to its thread.

    >>> local_partition(make_tensor(0, make_layout((8, 24))), make_layout((2, 4)), 3)
    tensor<9 o (4,6):(2,32)>
    """
    function, operands = ("LocalPartition", (tiler, index)) if proj == 1 else ("LocalPartitionBy", (tiler, index, proj))
    part = part_of(target, function, operands, "local_partition", (target, *operands))
    return with_first_mode_unpacked(part) if rank(target) == 1 else part
