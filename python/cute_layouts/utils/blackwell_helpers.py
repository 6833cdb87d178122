"""The usual MMAs, tiles and layouts of shared memory for Blackwell."""

from cute_layouts._algebra import coalesce, make_layout, tile_to_shape
from cute_layouts._elements import Integer, Numeric, width_of
from cute_layouts._layout import ComposedLayout, Layout, Shape, Tiler
from cute_layouts._mma import TiledMma, make_tiled_mma
from cute_layouts._modes import front, product_each, select, shape, size
from cute_layouts.nvgpu import OperandMajorMode, cpasync, tcgen05
from cute_layouts.nvgpu.tcgen05._memory import LANES
from cute_layouts.utils._shared import LayoutEnum, order_of, widest_kind

__all__ = [
    "cluster_shape_to_tma_atom_A",
    "cluster_shape_to_tma_atom_B",
    "cluster_shape_to_tma_atom_SFB",
    "compute_epilogue_tile_shape",
    "get_smem_layout_atom_ab",
    "make_smem_layout",
    "make_smem_layout_a",
    "make_smem_layout_b",
    "make_smem_layout_epi",
    "make_trivial_tiled_mma",
]

# What a vector store moves, and how many elements an epilogue's tile should have.
VECTOR_BITS = 128
EPILOGUE_ELEMENTS = 4096


def get_smem_layout_atom_ab(
    major_mode: OperandMajorMode, element_type: type[Numeric], smem_shape_mn_k: Shape
) -> tcgen05.SmemLayoutAtomKind:
    """The kind of atom with the widest swizzle that divides the contiguous mode."""
    kind = widest_kind(major_mode, element_type, size(smem_shape_mn_k, 1 if major_mode is OperandMajorMode.K else 0))
    is_transposed_tf32 = kind == "MN_SW128" and width_of(element_type) == 32
    return tcgen05.SmemLayoutAtomKind["MN_SW128_32B" if is_transposed_tf32 else kind]


def make_smem_layout(
    leading_mode: OperandMajorMode, smem_tile_shape: Shape, a_dtype: type[Numeric], num_stages: int
) -> ComposedLayout:
    """The layout (rows, columns, stages) of a tile in shared memory, with the widest swizzle that suits it."""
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
    """The layout (one instruction's tile, repeats along M, repeats along K, stages) of a block's A in shared memory."""
    part = tiled_mma.partition_shape_A(select(mma_tiler_mnk, [0, 2]))
    return staged_operand(tiled_mma.op.a_major_mode, part, a_dtype, num_stages)


def make_smem_layout_b(
    tiled_mma: TiledMma, mma_tiler_mnk: Shape, b_dtype: type[Numeric], num_stages: int
) -> ComposedLayout:
    """The same for B."""
    part = tiled_mma.partition_shape_B(select(mma_tiler_mnk, [1, 2]))
    return staged_operand(tiled_mma.op.b_major_mode, part, b_dtype, num_stages)


def make_smem_layout_epi(
    epi_dtype: type[Numeric], epi_layout: LayoutEnum, epi_tile: Tiler, epi_stage: int
) -> ComposedLayout:
    """The layout (M, N, stages) of the epilogue's tile in shared memory."""
    tile, major = product_each(shape(epi_tile)), epi_layout.mma_major_mode()
    # A swizzle's line must lie within one run of the tile.
    runs = tuple(map(front, shape(epi_tile)))
    atom = tcgen05.make_smem_layout_atom(get_smem_layout_atom_ab(major, epi_dtype, runs), epi_dtype)
    return tile_to_shape(atom, (*tile, epi_stage), order_of(major))


def compute_epilogue_tile_shape(
    cta_tile_shape: Shape, use_2cta_instrs: bool, layout_d: LayoutEnum, elem_ty_d: type[Numeric]
) -> tuple[Layout, Layout]:
    """The tile that an epilogue's four warps store at a time, if it reads no C."""
    block_rows, block_columns = size(cta_tile_shape, 0), size(cta_tile_shape, 1)
    # A pair of blocks keeps 64 rows as two halves of the columns, one above the other.
    halves = 2 if use_2cta_instrs and block_rows == LANES // 2 else 1
    rows = min(block_rows, LANES // halves)
    columns = EPILOGUE_ELEMENTS * (2 if width_of(elem_ty_d) == 4 else 1) // rows
    while block_columns % columns:
        columns //= 2
    fewest = max(VECTOR_BITS // width_of(elem_ty_d), 8) if layout_d is LayoutEnum.ROW_MAJOR else 8
    columns = max(columns, fewest * halves)
    if block_columns % columns:
        columns = block_columns
    across = make_layout((columns // halves, halves), stride=(1, block_columns // halves))
    return make_layout(rows), coalesce(across)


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
    """The `tcgen05.mma` for these types and this shape."""
    sources = (cta_group, a_source, a_leading_mode, b_leading_mode)
    match width_of(a_dtype), width_of(b_dtype):
        case 32, 32:
            return make_tiled_mma(tcgen05.MmaTF32Op((*mma_tiler_mn, 8), *sources))
        case 16, 16:
            return make_tiled_mma(tcgen05.MmaF16BF16Op(a_dtype, acc_dtype, (*mma_tiler_mn, 16), *sources))
        case 8, 8 if issubclass(a_dtype, Integer):
            return make_tiled_mma(tcgen05.MmaI8Op(a_dtype, (*mma_tiler_mn, 32), *sources))
    return make_tiled_mma(tcgen05.MmaF8F6F4Op(a_dtype, b_dtype, acc_dtype, (*mma_tiler_mn, 32), *sources))


def load_for(sharing_blocks: int, atom_thr_id: Layout) -> cpasync.TmaCopyOp:
    load = cpasync.CopyBulkTensorTileG2SMulticastOp if sharing_blocks > 1 else cpasync.CopyBulkTensorTileG2SOp
    return load(tcgen05.CtaGroup(size(atom_thr_id)))


def cluster_shape_to_tma_atom_A(cluster_shape_mnk: Shape, atom_thr_id: Layout) -> cpasync.TmaCopyOp:
    """The instruction that loads A: a multicast if several blocks of the cluster share its tiles."""
    return load_for(size(cluster_shape_mnk, 1), atom_thr_id)


def cluster_shape_to_tma_atom_B(cluster_shape_mnk: Shape, atom_thr_id: Layout) -> cpasync.TmaCopyOp:
    """The same for B, of which each block of a pair has its own half."""
    return load_for(size(cluster_shape_mnk, 0) // size(atom_thr_id), atom_thr_id)


def cluster_shape_to_tma_atom_SFB(cluster_shape_mnk: Shape, atom_thr_id: Layout) -> cpasync.TmaCopyOp:
    """The same for B's scale factors, which both blocks of a pair need."""
    return load_for(size(cluster_shape_mnk, 0), atom_thr_id)
