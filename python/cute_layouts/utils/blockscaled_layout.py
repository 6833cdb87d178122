"""The layouts of the scale factors of Blackwell's block-scaled MMAs. They map an element to its scale factor."""

from cute_layouts._algebra import coalesce, composition, make_layout, tile_to_shape, tiled_divide
from cute_layouts._errors import LayoutError
from cute_layouts._layout import Layout, Shape
from cute_layouts._mma import TiledMma
from cute_layouts._modes import append, cosize, rank, round_up, select, shape_div, size
from cute_layouts.nvgpu.tcgen05._memory import LANE_STRIDE, LANES

__all__ = [
    "make_smem_layout_sfa",
    "make_smem_layout_sfb",
    "make_tmem_layout_sfa",
    "make_tmem_layout_sfb",
    "tile_atom_to_shape_SF",
]

# A chunk has 4 factors for each of 128 rows, and fills 4 columns of 32 lanes of tensor memory.
CHUNK_FACTORS = 4
CHUNK_LANES = 32
CHUNK_COLUMNS = LANES // CHUNK_LANES


def chunk(sf_vec_size: int) -> Layout:
    shape = ((CHUNK_LANES, CHUNK_COLUMNS), (sf_vec_size, CHUNK_FACTORS))
    return make_layout(shape, stride=((CHUNK_COLUMNS * CHUNK_FACTORS, CHUNK_FACTORS), (0, 1)))


def tile_atom_to_shape_SF(Shape: Shape, sf_vec_size: int) -> Layout:
    """The scale factors of an operand of the shape (M or N, K, batch) in global memory.

    >>> utils.blockscaled_layout.tile_atom_to_shape_SF((256, 512, 2), 16)
    (((32,4),2),((16,4),8),(1,2)):(((16,4),4096),((0,1),512),(0,8192))
    """
    return tile_to_shape(chunk(sf_vec_size), Shape, (1, 0, 2)[: rank(Shape)])


def staged(tile: tuple[int, int], repeats: tuple[int, int], sf_vec_size: int, stages: int) -> Layout:
    """The factors of a `tile` of (rows, depth) that takes so many instructions along each mode."""
    rows, depth = shape_div(tile, repeats)
    if rows % LANES:
        raise LayoutError(f"an instruction would get {rows} rows of scale factors\nhelp: give it a multiple of {LANES}")
    by_instruction = tiled_divide(tile_to_shape(chunk(sf_vec_size), tile, (1, 0)), (rows, depth))
    by_factor = make_layout((((CHUNK_LANES, CHUNK_COLUMNS), rows // LANES), (sf_vec_size, depth // sf_vec_size)))
    one_stage = composition(by_instruction, (by_factor, None, None))
    return append(one_stage, make_layout(stages, stride=cosize(one_stage)))


def make_smem_layout_sfa(tiled_mma: TiledMma, mma_tiler_mnk: Shape, sf_vec_size: int, num_stages: int) -> Layout:
    """The layout (one instruction's tile, repeats along M, repeats along K, stages) of A's factors in shared memory.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> mma = make_tiled_mma(tcgen05.MmaMXF4Op((128, 128, 64), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM))
    >>> utils.blockscaled_layout.make_smem_layout_sfa(mma, (128, 128, 256), 32, 3)
    ((((32,4),1),(32,2)),1,(2,2),3):((((16,4),0),(0,1)),0,(2,512),1024)
    """
    along_m, _, along_k = shape_div(mma_tiler_mnk, tiled_mma.shape_mnk)
    tile = (size(mma_tiler_mnk, 0) // size(tiled_mma.thr_id), size(mma_tiler_mnk, 2))
    return staged(tile, (along_m, along_k), sf_vec_size, num_stages)


def make_smem_layout_sfb(tiled_mma: TiledMma, mma_tiler_mnk: Shape, sf_vec_size: int, num_stages: int) -> Layout:
    """The same for B, of which each block of a pair has all the factors.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> mma = make_tiled_mma(tcgen05.MmaMXF4Op((128, 128, 64), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM))
    >>> utils.blockscaled_layout.make_smem_layout_sfb(mma, (128, 128, 128), 32, 2)
    ((((32,4),1),(32,2)),1,2,2):((((16,4),0),(0,1)),0,2,512)
    """
    along_n, along_k = shape_div(select(mma_tiler_mnk, [1, 2]), tiled_mma.shape_mnk[1:])
    tile = (round_up(size(mma_tiler_mnk, 1), LANES), size(mma_tiler_mnk, 2))
    return staged(tile, (along_n, along_k), sf_vec_size, num_stages)


def make_tmem_layout_sfa(tiled_mma: TiledMma, mma_tiler_mnk: Shape, sf_vec_size: int, smem_layout: Layout) -> Layout:
    """The layout in tensor memory of one stage of factors. Each of the four warps' lanes have a copy of them.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> mma = make_tiled_mma(tcgen05.MmaMXF4Op((128, 128, 64), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM))
    >>> stages = utils.blockscaled_layout.make_smem_layout_sfa(mma, (128, 128, 256), 32, 3)
    >>> utils.blockscaled_layout.make_tmem_layout_sfa(mma, (128, 128, 256), 32, slice_(stages, (None, None, None, 0)))
    ((((32,4),4),(32,2)),1,(2,2)):((((262144,4),8388608),(0,1)),0,(2,16))
    """
    if (block_rows := size(mma_tiler_mnk, 0) // size(tiled_mma.thr_id)) % LANES:
        raise LayoutError(f"the factors of a block of {block_rows} rows are not laid out\nhelp: give it {LANES}")
    factors = size(smem_layout, [0, 1]) // sf_vec_size
    if factors not in (1, 2, CHUNK_FACTORS):
        raise LayoutError(f"{smem_layout} gives an instruction {factors} factors a row\nhelp: check `sf_vec_size`")
    columns = size(smem_layout, [0, 0]) // CHUNK_LANES
    lane = LANE_STRIDE * CHUNK_FACTORS
    rows = make_layout(((CHUNK_LANES, columns), CHUNK_COLUMNS), stride=((lane, CHUNK_FACTORS), lane * CHUNK_LANES))
    depth = make_layout((sf_vec_size, factors), stride=(0, 1 if factors > 1 else 0))
    # Instructions that take fewer factors than a chunk has share its columns.
    sharing = CHUNK_FACTORS // factors
    chunks, chunk_stride = shape_div(size(smem_layout, 2), sharing), columns * CHUNK_FACTORS
    along_k = make_layout((sharing, chunks), stride=(factors, chunk_stride))
    along_rows = make_layout(size(smem_layout, 1), stride=chunks * chunk_stride)
    return make_layout((make_layout((rows, depth)), coalesce(along_rows), coalesce(along_k)))


make_tmem_layout_sfb = make_tmem_layout_sfa
