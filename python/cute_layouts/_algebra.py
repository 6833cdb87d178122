"""Making layouts, and the algebra. `docs/algebra.md` gives each operation's law."""

from collections.abc import Callable

from cute_layouts import _native
from cute_layouts._errors import LayoutError
from cute_layouts._layout import (
    NO_SWIZZLE,
    AnyLayout,
    ComposedLayout,
    Coord,
    IntTuple,
    Layout,
    Shape,
    Stride,
    Swizzle,
    Tiler,
    Tree,
    run,
    run_to_integer,
    run_to_layout,
)
from cute_layouts._modes import layout_of, plain_layout_of, rank, select, shape, size, slice_
from cute_layouts._operation import Mapping, Same, changed, derived
from cute_layouts._tensor import Tensor
from cute_layouts._tuples import flatten_to_tuple, transform_leaf, unwrap, wrap


def make_layout(shape: Shape | tuple[Layout, ...] | list[Layout], *, stride: Stride | None = None) -> Layout:
    """The layout `shape:stride`. Without `stride` it is compact and column-major. Layouts become the modes of one.

    >>> make_layout((4, (2, 3)))
    (4,(2,3)):(1,(4,8))
    """
    if isinstance(shape, list) and all(isinstance(mode, Layout) for mode in shape):
        shape = tuple(shape)
    return run_to_layout("MakeLayout", shape) if stride is None else run_to_layout("WithStride", shape, stride)


def make_ordered_layout(shape: Shape, order: IntTuple) -> Layout:
    """The compact layout in which a mode that is lower in `order` has the smaller stride.

    >>> make_ordered_layout((4, 6), order=(1, 0))
    (4,6):(6,1)
    """
    return run_to_layout("MakeOrderedLayout", shape, order)


def make_identity_layout(shape: Shape) -> Layout:
    """The layout that gives each coordinate itself.

    >>> make_identity_layout((4, 6))
    (4,6):(1@0,1@1)
    """
    return run_to_layout("MakeIdentityLayout", shape)


def make_layout_like(input: Mapping) -> Layout:
    """The compact layout with the same shape, and the same order of strides.

    >>> make_layout_like(make_layout((4, 6), stride=(64, 2)))
    (4,6):(6,1)
    """
    return run_to_layout("MakeLayoutLike", plain_layout_of(input))


def fragment_layout(model: Layout) -> Layout:
    """The compact layout whose first mode is the fastest, and whose others keep their order."""
    layout = run_to_layout("MakeFragmentLike", model)
    # C++ wraps a lone second mode in a tuple, and the DSL does not.
    return slice_(layout, (None, (None,))) if rank(model) == 2 else layout


def make_swizzle(b: int, m: int, s: int) -> Swizzle:
    """The swizzle of `b` bits, with the base `m` and the shift `s`.

    >>> [make_swizzle(2, 0, 2)(offset) for offset in (0, 4, 8, 12)]
    [0, 5, 10, 15]
    """
    return Swizzle(b, m, s)


def make_composed_layout(inner: Callable[[Tree], Tree], offset: IntTuple, outer: Layout) -> ComposedLayout:
    """The map `inner(offset + outer(coord))`.

    >>> make_composed_layout(make_swizzle(2, 0, 2), 0, make_layout((4, 4), stride=(4, 1)))((1, 0))
    5
    """
    return ComposedLayout(inner, offset, outer)


def get_swizzle_portion(layout: AnyLayout) -> Swizzle:
    """The swizzle. For a plain layout it is `S<0,4,3>`, which changes nothing.

    >>> get_swizzle_portion(make_composed_layout(make_swizzle(3, 3, 3), 0, make_layout((64, 8))))
    S<3,3,3>
    """
    if isinstance(layout, Layout):
        return NO_SWIZZLE
    if not isinstance(layout.inner, Swizzle):
        raise LayoutError(f"{layout} has no swizzle\nhelp: take its `inner`")
    return layout.inner


def get_nonswizzle_portion(layout: AnyLayout) -> Layout:
    """The layout without its swizzle.

    >>> get_nonswizzle_portion(make_composed_layout(make_swizzle(3, 3, 3), 0, make_layout((64, 8))))
    (64,8):(1,64)
    """
    return run_to_layout("GetNonswizzlePortion", layout)


def make_layout_tv(thr_layout: Layout, val_layout: Layout) -> tuple[Tree, Layout]:
    """A tile's shape, and the layout from (thread, value) to its indices, in which each thread holds one block.

    >>> make_layout_tv(make_layout((4, 32), stride=(32, 1)), make_layout((4, 8), stride=(8, 1)))
    ((16, 256), ((32,4),(8,4)):((128,4),(16,1)))
    """
    tile, layout_tv = run("MakeLayoutTv", thr_layout, val_layout)
    return wrap(tile), layout_tv


def make_layout_image_mask(lay: Layout, coord: Coord, mode: int) -> int:
    """A bit for each offset that is reached from `coord` along one mode.

    >>> bin(make_layout_image_mask(make_layout((2, 2)), (1, 0), mode=1))
    '0b1010'
    """
    if not 0 <= mode < rank(coord):
        raise LayoutError(f"{lay} has no mode {mode}\nhelp: modes count from 0")
    return _native.multicast_mask(lay, tuple(None if index == mode else at for index, at in enumerate(wrap(coord))))


def coalesce(input: Same, *, target_profile: Coord = None) -> Same:
    """The same map with as few modes as possible. With `target_profile`, each of its leaves is coalesced alone.

    >>> coalesce(make_layout((2, (1, 6)), stride=(1, (6, 2))))
    12:1
    """
    return derived("Coalesce", input, *([] if target_profile is None else [target_profile]))


def filter(input: Same) -> Same:
    """Coalesces, without the modes whose stride is 0.

    >>> filter(make_layout((4, 3, 2), stride=(1, 0, 4)))
    8:1
    """
    return derived("Filter", input)


def filter_zeros(input: Same) -> Same:
    """Gives the extent 1 to each leaf whose stride is 0.

    >>> filter_zeros(make_layout((4, 3, 2), stride=(1, 0, 4)))
    (4,1,2):(1,0,4)
    """
    return derived("FilterZeros", input)


def nullspace(layout: Layout) -> Layout:
    """The indices that the layout maps to 0.

    >>> nullspace(make_layout((4, 3), stride=(1, 0)))
    3:4
    """
    strides = flatten_to_tuple(layout.stride)
    repeated = [leaf for leaf, stride in enumerate(strides) if stride == 0]
    extents = flatten_to_tuple(layout.shape)
    weights = tuple(size(extents[:leaf]) for leaf in range(len(extents)))
    if not repeated:
        return make_layout(1)
    return make_layout(unwrap(select(extents, repeated)), stride=unwrap(select(weights, repeated)))


def composition(lhs: Same, rhs: Tiler) -> Same:
    """Views `lhs` through `rhs`, which picks positions that `lhs` turns into offsets. A tuple acts by mode.

    >>> composition(make_layout((4, 6), stride=(6, 1)), make_layout((2, 3), stride=(2, 4)))
    (2,3):(12,1)
    """
    # The DSL reads the tile 1 as 1:0, where C++ reads 1:1.
    return derived("Composition", lhs, transform_leaf(lambda tile: make_layout(1) if tile == 1 else tile, rhs))


def complement(input: Layout, cotarget: Shape | Layout) -> Layout:
    """The layout that repeats `input` to fill the size of `cotarget`.

    >>> complement(make_layout(4, stride=2), 24)
    (2,3):(1,8)
    """
    return derived("Complement", input, shape(cotarget))


def right_inverse(input: Layout) -> Layout:
    """The longest layout `R` with `input(R(i)) == i`.

    >>> right_inverse(make_layout((4, 6), stride=(6, 1)))
    (6,4):(4,1)
    """
    return derived("RightInverse", input)


def left_inverse(input: Layout) -> Layout:
    """A layout `L` with `L(input(i)) == i`.

    >>> spaced = make_layout(4, stride=2)
    >>> left_inverse(spaced)(spaced(3))
    3
    """
    inverse = derived("LeftInverse", input)
    # If every stride is 0, C++ keeps the size and the DSL does not.
    return make_layout(1) if isinstance(inverse, Layout) and inverse.stride == 0 else inverse


def max_common_layout(a: Mapping, b: Mapping) -> Layout:
    """The indices of the longest run of consecutive offsets that both have.

    >>> max_common_layout(make_layout((4, 6)), make_layout((4, 6), stride=(1, 8)))
    4:1
    """
    return run_to_layout("MaxCommonLayout", layout_of(a), layout_of(b))


def max_common_vector(a: Mapping, b: Mapping) -> int:
    """How many consecutive offsets both have at the same indices.

    >>> max_common_vector(make_layout((4, 6)), make_layout((4, 6), stride=(1, 8)))
    4
    """
    return run_to_integer("MaxCommonVector", layout_of(a), layout_of(b))


def unpacked(form: str, operation: str, subject: Same, tiler: Tiler) -> Same:
    """The tiled or flat form of a divide or a product. Unlike C++, the DSL also unpacks a tuple of one mode."""
    expression = derived(form + operation, subject, tiler)._expression
    zipped = changed(f"Zipped{operation}", subject, tiler)
    first, second = ((None,) * len(mode) if isinstance(mode, tuple) else None for mode in zipped.shape)
    result = slice_(zipped, (first if form == "Flat" else None, second))
    result._expression = expression
    return result


def logical_divide(target: Same, tiler: Tiler) -> Same:
    """Splits each mode into (in a tile, which tile).

    >>> logical_divide(make_layout((8, 24)), (4, 8))
    ((4,2),(8,3)):((1,4),(8,64))
    """
    return derived("LogicalDivide", target, tiler)


def zipped_divide(target: Same, tiler: Tiler) -> Same:
    """Two modes: all that is in a tile, and which tile.

    >>> zipped_divide(make_layout((8, 24)), (4, 8))
    ((4,8),(2,3)):((1,8),(4,64))
    """
    return derived("ZippedDivide", target, tiler)


def tiled_divide(target: Same, tiler: Tiler) -> Same:
    """`zipped_divide`, with the second mode unpacked.

    >>> tiled_divide(make_layout((8, 24)), (4, 8))
    ((4,8),2,3):((1,8),4,64)
    """
    return unpacked("Tiled", "Divide", target, tiler)


def flat_divide(target: Same, tiler: Tiler) -> Same:
    """`zipped_divide`, with both modes unpacked.

    >>> flat_divide(make_layout((8, 24)), (4, 8))
    (4,8,2,3):(1,8,4,64)
    """
    return unpacked("Flat", "Divide", target, tiler)


def logical_product(block: Same, tiler: Tiler) -> Same:
    """Repeats `block` as `tiler` says: (in a copy, which copy).

    >>> logical_product(make_layout((2, 5)), make_layout((3, 4)))
    ((2,5),(3,4)):((1,2),(10,30))
    """
    return derived("LogicalProduct", block, tiler)


def zipped_product(block: Same, tiler: Tiler) -> Same:
    """Two modes: all that is in a copy, and which copy.

    >>> zipped_product(make_layout((2, 5)), make_layout((3, 4)))
    ((2,5),(3,4)):((1,2),(10,30))
    """
    return derived("ZippedProduct", block, tiler)


def tiled_product(block: Same, tiler: Tiler) -> Same:
    """`zipped_product`, with the second mode unpacked.

    >>> tiled_product(make_layout((2, 5)), make_layout((3, 4)))
    ((2,5),3,4):((1,2),10,30)
    """
    return unpacked("Tiled", "Product", block, tiler)


def flat_product(block: Same, tiler: Tiler) -> Same:
    """`zipped_product`, with both modes unpacked.

    >>> flat_product(make_layout((2, 5)), make_layout((3, 4)))
    (2,5,3,4):(1,2,10,30)
    """
    return unpacked("Flat", "Product", block, tiler)


def blocked_product(block: Same, tiler: Layout) -> Same:
    """Copies of `block` side by side.

    >>> blocked_product(make_layout((2, 2)), make_layout((3, 4)))
    ((2,3),(2,4)):((1,4),(2,12))
    """
    return derived("BlockedProduct", block, tiler)


def raked_product(block: Same, tiler: Layout) -> Same:
    """Copies of `block` with their elements interleaved. Unlike C++, the DSL coalesces each mode.

    >>> raked_product(make_layout((2, 2)), make_layout((3, 4)))
    ((3,2),(4,2)):((4,1),(12,2))
    """
    raked = derived("RakedProduct", block, tiler)
    result = changed("Coalesce", raked, (1,) * rank(raked))
    result._expression = raked._expression
    return result


def tile_to_shape(atom: Same, trg_shape: Shape, order: IntTuple) -> Same:
    """Repeats `atom` to fill a shape, first along the mode that is lowest in `order`.

    >>> tile_to_shape(make_layout((2, 4), stride=(4, 1)), (8, 8), order=(0, 1))
    ((2,4),(4,2)):((4,8),(1,32))
    """
    return derived("TileToShape", atom, shape(trg_shape), order)


def recast_layout(new_type_bits: int, old_type_bits: int, src_layout: Same) -> Same:
    """The layout of the same memory, for elements of another width.

    >>> recast_layout(32, 16, make_layout((8, 64), stride=(64, 1)))
    (8,32):(32,1)
    """
    if isinstance(src_layout, Tensor):
        raise TypeError("a tensor's pointer must change with its layout\nhelp: use recast_tensor")
    # Only a swizzle is restated with the offsets that it is given.
    get_swizzle_portion(src_layout)
    return changed("Recast", src_layout, old_type_bits, new_type_bits)
