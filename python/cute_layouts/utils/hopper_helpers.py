"""The usual MMAs and layouts of shared memory for Hopper."""

from cute_layouts._algebra import tile_to_shape
from cute_layouts._copy import CopyAtom, make_copy_atom
from cute_layouts._elements import Integer, Numeric, width_of
from cute_layouts._layout import ComposedLayout, Shape, Tiler
from cute_layouts._mma import TiledMma, make_tiled_mma
from cute_layouts._modes import product_each, select, shape, size
from cute_layouts.nvgpu import CopyUniversalOp, OperandMajorMode, warp, warpgroup
from cute_layouts.utils._shared import LayoutEnum, common_type, order_of, widest_kind

__all__ = [
    "get_smem_layout_atom",
    "get_smem_store_op",
    "make_smem_layout_a",
    "make_smem_layout_b",
    "make_smem_layout_epi",
    "make_trivial_tiled_mma",
    "sm90_get_smem_store_op",
]


def get_smem_layout_atom(
    layout: LayoutEnum, element_type: type[Numeric], major_mode_size: int
) -> warpgroup.SmemLayoutAtomKind:
    """The kind of atom with the widest swizzle that divides the contiguous mode.

    >>> utils.sm90.get_smem_layout_atom(utils.LayoutEnum.ROW_MAJOR, Float16, 32).name
    'K_SW64'
    """
    return warpgroup.SmemLayoutAtomKind[widest_kind(layout.mma_major_mode(), element_type, major_mode_size)]


def staged(layout: LayoutEnum, tile: Shape, dtype: type[Numeric], stages: int) -> ComposedLayout:
    kind = get_smem_layout_atom(layout, dtype, size(tile, 1 if layout is LayoutEnum.ROW_MAJOR else 0))
    atom = warpgroup.make_smem_layout_atom(kind, dtype)
    return tile_to_shape(atom, (*product_each(tile), stages), order_of(layout.mma_major_mode()))


def make_smem_layout_a(
    a_layout: LayoutEnum, mma_tiler_mnk: Shape, a_dtype: type[Numeric], num_stages: int
) -> ComposedLayout:
    """The layout (M, K, stages) of A in shared memory.

    >>> utils.hopper_helpers.make_smem_layout_a(utils.LayoutEnum.ROW_MAJOR, (128, 128, 64), Float16, 3)
    S<3,4,3> o 0 o ((8,16),(64,1),(1,3)):((64,512),(1,0),(0,8192))
    """
    return staged(a_layout, select(mma_tiler_mnk, [0, 2]), a_dtype, num_stages)


def make_smem_layout_b(
    b_layout: LayoutEnum, mma_tiler_mnk: Shape, b_dtype: type[Numeric], num_stages: int
) -> ComposedLayout:
    """The layout (N, K, stages) of B in shared memory.

    >>> utils.sm90.make_smem_layout_b(utils.LayoutEnum.COL_MAJOR, (128, 128, 64), Float16, 3)
    S<3,4,3> o 0 o ((64,2),(8,8),(1,3)):((1,4096),(64,512),(0,8192))
    """
    return staged(b_layout, select(mma_tiler_mnk, [1, 2]), b_dtype, num_stages)


def make_smem_layout_epi(
    epi_dtype: type[Numeric], epi_layout: LayoutEnum, epi_tile: Tiler, epi_stage: int
) -> ComposedLayout:
    """The layout (M, N, stages) of the epilogue's tile in shared memory.

    >>> utils.sm90.make_smem_layout_epi(Float16, utils.LayoutEnum.ROW_MAJOR, (64, 32), 2)
    S<2,4,3> o 0 o ((8,8),(32,1),(1,2)):((32,256),(1,0),(0,2048))
    """
    return staged(epi_layout, shape(epi_tile), epi_dtype, epi_stage)


def make_trivial_tiled_mma(
    a_dtype: type[Numeric],
    b_dtype: type[Numeric],
    a_leading_mode: OperandMajorMode,
    b_leading_mode: OperandMajorMode,
    acc_dtype: type[Numeric],
    atom_layout_mnk: Shape,
    tiler_mn: tuple[int, int],
    a_source: warpgroup.OperandSource = warpgroup.OperandSource.SMEM,
) -> TiledMma:
    """The `wgmma` for these types and this shape, repeated over warpgroups.

    >>> K = nvgpu.OperandMajorMode.K
    >>> mma = utils.sm90.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, (2, 1, 1), (64, 128))
    >>> mma.shape_mnk, mma.size
    ((64, 128, 16), 256)
    """
    sources = (a_source, a_leading_mode, b_leading_mode)
    op: warpgroup.WarpgroupMmaOp
    if width_of(a_dtype) == width_of(b_dtype) == 16:
        op = warpgroup.MmaF16BF16Op(common_type(a_dtype, b_dtype), acc_dtype, (*tiler_mn, 16), *sources)
    else:
        of_bytes = warpgroup.MmaI8Op if issubclass(a_dtype, Integer) else warpgroup.MmaF8Op
        op = of_bytes(a_dtype, b_dtype, acc_dtype, (*tiler_mn, 32), *sources)
    return make_tiled_mma(op, atom_layout_mnk)


def get_smem_store_op(layout_d: LayoutEnum, elem_ty_d: type[Numeric], elem_ty_acc: type[Numeric]) -> CopyAtom:
    """The atom that stores accumulators to shared memory: `stmatrix` for 16-bit results, and otherwise one element.

    >>> utils.sm90.get_smem_store_op(utils.LayoutEnum.ROW_MAJOR, Float16, Float32).op
    StMatrix8x8x16bOp(transpose=False, num_matrices=4)
    """
    if width_of(elem_ty_d) == 16:
        return make_copy_atom(warp.StMatrix8x8x16bOp(layout_d.is_m_major_c(), 4), elem_ty_d)
    return make_copy_atom(CopyUniversalOp(), elem_ty_d)


sm90_get_smem_store_op = get_smem_store_op
