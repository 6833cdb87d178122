"""The usual MMAs, tiles and layouts of shared memory for Blackwell."""

from cute_layouts._algebra import coalesce, right_inverse, tile_to_shape
from cute_layouts._elements import Integer, Numeric, width_of
from cute_layouts._errors import LayoutError
from cute_layouts._layout import ComposedLayout, Layout, Shape, Tiler, outer_of
from cute_layouts._mma import TiledMma, make_tiled_mma
from cute_layouts._modes import product_each, select, shape, size
from cute_layouts._partitions import as_layout
from cute_layouts._tuples import wrap
from cute_layouts.nvgpu import OperandMajorMode, cpasync, tcgen05
from cute_layouts.utils._epilogue import compute_epilogue_tile_shape, get_smem_store_op, get_tmem_load_op
from cute_layouts.utils._shared import LayoutEnum, common_type, order_of, widest_kind

__all__ = [
    "cluster_shape_to_tma_atom_A",
    "cluster_shape_to_tma_atom_B",
    "cluster_shape_to_tma_atom_SFB",
    "compute_epilogue_tile_shape",
    "get_smem_layout_atom_ab",
    "get_smem_store_op",
    "get_tmem_load_op",
    "make_blockscaled_trivial_tiled_mma",
    "make_smem_layout",
    "make_smem_layout_a",
    "make_smem_layout_b",
    "make_smem_layout_epi",
    "make_trivial_tiled_mma",
]


def get_smem_layout_atom_ab(
    major_mode: OperandMajorMode, element_type: type[Numeric], smem_shape_mn_k: Shape
) -> tcgen05.SmemLayoutAtomKind:
    """The kind of atom with the widest swizzle that divides the contiguous mode.

    >>> utils.sm100.get_smem_layout_atom_ab(nvgpu.OperandMajorMode.K, Float16, (128, 32)).name
    'K_SW64'
    """
    kind = widest_kind(major_mode, element_type, size(smem_shape_mn_k, 1 if major_mode is OperandMajorMode.K else 0))
    is_transposed_tf32 = kind == "MN_SW128" and width_of(element_type) == 32
    return tcgen05.SmemLayoutAtomKind["MN_SW128_32B" if is_transposed_tf32 else kind]


def make_smem_layout(
    leading_mode: OperandMajorMode, smem_tile_shape: Shape, a_dtype: type[Numeric], num_stages: int
) -> ComposedLayout:
    """The layout (rows, columns, stages) of a tile in shared memory, with the widest swizzle that suits it.

    >>> utils.sm100.make_smem_layout(nvgpu.OperandMajorMode.K, (128, 64), Float16, 3)
    S<3,4,3> o 0 o (128,64,3):(64,1,8192)
    """
    atom = tcgen05.make_smem_layout_atom(get_smem_layout_atom_ab(leading_mode, a_dtype, smem_tile_shape), a_dtype)
    whole = tile_to_shape(atom, (*product_each(smem_tile_shape), num_stages), order_of(leading_mode))
    return coalesce(whole, target_profile=(1, 1, 1))


def staged_operand(major: OperandMajorMode, part: Shape, dtype: type[Numeric], stages: int) -> ComposedLayout:
    (rows, depth), row_repeats, depth_repeats = shape(part)
    kind = get_smem_layout_atom_ab(major, dtype, ((rows, row_repeats), (depth, depth_repeats)))
    return tcgen05.tile_to_mma_shape(
        tcgen05.make_smem_layout_atom(kind, dtype), (*shape(part), stages), order_of(major)
    )


def make_smem_layout_a(
    tiled_mma: TiledMma, mma_tiler_mnk: Shape, a_dtype: type[Numeric], num_stages: int
) -> ComposedLayout:
    """The layout (one instruction's tile, repeats along M, repeats along K, stages) of a block's A in shared memory.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> utils.sm100.make_smem_layout_a(mma, (128, 64, 64), Float16, 3)
    S<3,4,3> o 0 o ((128,16),1,4,3):((64,1),0,16,8192)
    """
    part = tiled_mma.partition_shape_A(select(mma_tiler_mnk, [0, 2]))
    return staged_operand(tiled_mma.op.a_major_mode, part, a_dtype, num_stages)


def make_smem_layout_b(
    tiled_mma: TiledMma, mma_tiler_mnk: Shape, b_dtype: type[Numeric], num_stages: int
) -> ComposedLayout:
    """The same for B.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> utils.sm100.make_smem_layout_b(mma, (128, 64, 64), Float16, 3)
    S<3,4,3> o 0 o ((64,16),1,4,3):((64,1),0,16,4096)
    """
    part = tiled_mma.partition_shape_B(select(mma_tiler_mnk, [1, 2]))
    return staged_operand(tiled_mma.op.b_major_mode, part, b_dtype, num_stages)


def make_smem_layout_epi(
    epi_dtype: type[Numeric], epi_layout: LayoutEnum, epi_tile: Tiler, epi_stage: int
) -> ComposedLayout:
    """The layout (M, N, stages) of the epilogue's tile in shared memory.

    >>> utils.sm100.make_smem_layout_epi(Float16, utils.LayoutEnum.ROW_MAJOR, (128, 32), 2)
    S<2,4,3> o 0 o ((8,16),(32,1),(1,2)):((32,256),(1,0),(0,4096))
    """
    tile, major = product_each(shape(epi_tile)), epi_layout.mma_major_mode()
    # A swizzle's line must lie within one run of the tile.
    runs = tuple(size(right_inverse(outer_of(as_layout(mode)))) for mode in wrap(epi_tile))
    atom = tcgen05.make_smem_layout_atom(get_smem_layout_atom_ab(major, epi_dtype, runs), epi_dtype)
    return tile_to_shape(atom, (*tile, epi_stage), order_of(major))


def make_trivial_tiled_mma(
    a_dtype: type[Numeric],
    b_dtype: type[Numeric],
    a_leading_mode: OperandMajorMode,
    b_leading_mode: OperandMajorMode,
    acc_dtype: type[Numeric],
    cta_group: tcgen05.CtaGroup,
    mma_tiler_mn: tuple[int, int],
    a_source: tcgen05.OperandSource = tcgen05.OperandSource.SMEM,
) -> TiledMma:
    """The `tcgen05.mma` for these types and this shape.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> mma.shape_mnk
    (128, 64, 16)
    """
    sources = (cta_group, a_source, a_leading_mode, b_leading_mode)
    match width_of(a_dtype), width_of(b_dtype):
        case 32, 32:
            return make_tiled_mma(tcgen05.MmaTF32Op((*mma_tiler_mn, 8), *sources))
        case 16, 16:
            return make_tiled_mma(
                tcgen05.MmaF16BF16Op(common_type(a_dtype, b_dtype), acc_dtype, (*mma_tiler_mn, 16), *sources)
            )
        case 8, 8 if issubclass(a_dtype, Integer):
            return make_tiled_mma(tcgen05.MmaI8Op(common_type(a_dtype, b_dtype), (*mma_tiler_mn, 32), *sources))
    return make_tiled_mma(tcgen05.MmaF8F6F4Op(a_dtype, b_dtype, acc_dtype, (*mma_tiler_mn, 32), *sources))


def make_blockscaled_trivial_tiled_mma(
    a_dtype: type[Numeric],
    b_dtype: type[Numeric],
    a_leading_mode: OperandMajorMode,
    b_leading_mode: OperandMajorMode,
    sf_dtype: type[Numeric],
    sf_vec_size: int,
    cta_group: tcgen05.CtaGroup,
    mma_tiler_mn: tuple[int, int],
    a_source: tcgen05.OperandSource = tcgen05.OperandSource.SMEM,
) -> TiledMma:
    """The block-scaled `tcgen05.mma` for these types, with a scale factor for each `sf_vec_size` elements along K.

    >>> K = nvgpu.OperandMajorMode.K
    >>> types = (Float4E2M1FN, Float4E2M1FN, K, K, Float8E4M3FN)
    >>> utils.sm100.make_blockscaled_trivial_tiled_mma(*types, 16, nvgpu.tcgen05.CtaGroup.ONE, (128, 128)).shape_mnk
    (128, 128, 64)
    """
    match width_of(a_dtype), width_of(b_dtype), sf_vec_size:
        case 4, 4, 16:
            return make_tiled_mma(tcgen05.MmaMXF4NVF4Op(sf_dtype, (*mma_tiler_mn, 64), cta_group, a_source))
        case 4, 4, 32:
            return make_tiled_mma(tcgen05.MmaMXF4Op((*mma_tiler_mn, 64), cta_group, a_source))
        case _, _, 32:
            sources = (cta_group, a_source, a_leading_mode, b_leading_mode)
            return make_tiled_mma(tcgen05.MmaMXF8F6F4Op(a_dtype, b_dtype, (*mma_tiler_mn, 32), *sources))
    raise LayoutError(
        f"no instruction scales each {sf_vec_size} of {a_dtype} and {b_dtype}\nhelp: give 32, or 16 for 4-bit types"
    )


def load_for(sharing_blocks: int, cluster_shape_mnk: Shape, atom_thr_id: Layout) -> cpasync.TmaCopyOp:
    if size(cluster_shape_mnk, 0) % size(atom_thr_id):
        raise LayoutError(
            f"the cluster {cluster_shape_mnk} splits a pair of blocks\nhelp: give it an even extent along M"
        )
    load = cpasync.CopyBulkTensorTileG2SMulticastOp if sharing_blocks > 1 else cpasync.CopyBulkTensorTileG2SOp
    return load(tcgen05.CtaGroup(size(atom_thr_id)))


def cluster_shape_to_tma_atom_A(cluster_shape_mnk: Shape, atom_thr_id: Layout) -> cpasync.TmaCopyOp:
    """The instruction that loads A: a multicast if several blocks of the cluster share its tiles.

    >>> type(utils.sm100.cluster_shape_to_tma_atom_A((1, 2, 1), make_layout(1))).__name__
    'CopyBulkTensorTileG2SMulticastOp'
    """
    return load_for(size(cluster_shape_mnk, 1), cluster_shape_mnk, atom_thr_id)


def cluster_shape_to_tma_atom_B(cluster_shape_mnk: Shape, atom_thr_id: Layout) -> cpasync.TmaCopyOp:
    """The same for B, of which each block of a pair has its own half.

    >>> type(utils.sm100.cluster_shape_to_tma_atom_B((2, 1, 1), make_layout(2))).__name__
    'CopyBulkTensorTileG2SOp'
    """
    return load_for(size(cluster_shape_mnk, 0) // size(atom_thr_id), cluster_shape_mnk, atom_thr_id)


def cluster_shape_to_tma_atom_SFB(cluster_shape_mnk: Shape, atom_thr_id: Layout) -> cpasync.TmaCopyOp:
    """The same for B's scale factors, which both blocks of a pair need.

    >>> type(utils.sm100.cluster_shape_to_tma_atom_SFB((2, 1, 1), make_layout(2))).__name__
    'CopyBulkTensorTileG2SMulticastOp'
    """
    return load_for(size(cluster_shape_mnk, 0), cluster_shape_mnk, atom_thr_id)
