"""Slices of layouts, with as much of their offset outside any swizzle as CuTe takes out of it."""

from cute_layouts._errors import LayoutError
from cute_layouts._layout import (
    AnyLayout,
    ComposedLayout,
    Coord,
    Layout,
    Tree,
    as_composed,
    outer_of,
    run,
    run_to_layout,
    shifted,
)
from cute_layouts._tuples import flatten_to_tuple, transform_leaf, unflatten


def slice_and_offset(coord: Coord, src: AnyLayout) -> tuple[Tree, Tree]:
    """The slice of a layout, and the offset that its coordinate's integers give.

    >>> slice_and_offset((2, None), make_layout((4, 6), stride=(6, 1)))
    ((6):(1), 12)
    """
    if coord is None:
        return src, 0
    outer = outer_of(src)
    kept, step = run("SliceAndOffset", coord, outer)
    if isinstance(src, ComposedLayout) and all(part is None for part in flatten_to_tuple(coord)):
        return ComposedLayout(src.inner, src.offset, kept), 0
    return with_modes(src, kept, shifted(outer(0), step))


def with_modes(whole: AnyLayout, kept: Layout, step: Tree) -> tuple[AnyLayout, Tree]:
    """The layout and the offset of the part of `whole` that has the modes `kept`, from the offset `step` of its modes."""
    if isinstance(whole, Layout):
        return kept, step
    if not whole._is_swizzled:
        return ComposedLayout(whole.inner, shifted(whole.offset, step), kept), 0
    if whole.is_normal:
        return as_composed(kept), step
    return swizzled_part(whole, kept, step)


def swizzled_part(whole: ComposedLayout, kept: Layout, step: int) -> tuple[ComposedLayout, int]:
    """`with_modes` under a swizzle, which `layout-core` turns into strides where it can.

    Its rule needs powers of two. So it is given a stand-in, without the steps after which the swizzle repeats.
    """
    swizzle = whole.inner
    period = 1 << swizzle.num_base + abs(swizzle.num_shift) + swizzle.num_bits
    leaves = [
        run_to_layout("WithStride", extent, stride)
        for extent, stride in zip(flatten_to_tuple(kept.shape), flatten_to_tuple(kept.stride), strict=True)
    ]
    rounded = [1 << (leaf.shape - 1).bit_length() if leaf.stride % period else 1 for leaf in leaves]
    # One step of the first mode leads to the part.
    stand_in = run_to_layout("WithStride", (2, *rounded), (step % period, *(leaf.stride for leaf in leaves)))
    part, offset = run("SliceAndOffset", (1, *[None] * len(leaves)), ComposedLayout(swizzle, whole.offset, stand_in))
    offset += step - step % period
    if isinstance(part, ComposedLayout):
        return ComposedLayout(swizzle, part.offset, kept), offset
    try:
        modes = [
            run("Composition", part[index], leaf.shape) if extent > 1 else leaf
            for index, (leaf, extent) in enumerate(zip(leaves, rounded, strict=True))
        ]
    except LayoutError:
        # No strides give just these elements, so the swizzle stays.
        return ComposedLayout(swizzle, whole.offset + step, kept), 0
    nested = unflatten(modes, kept.shape)
    shape, stride = transform_leaf(lambda it: it.shape, nested), transform_leaf(lambda it: it.stride, nested)
    return as_composed(run_to_layout("WithStride", shape, stride)), offset
