"""The layouts of the scale factors of Blackwell's block-scaled MMAs. They map an element to its scale factor."""

from cute_layouts._algebra import coalesce, composition, make_layout, tile_to_shape, tiled_divide
from cute_layouts._layout import Layout, Shape
from cute_layouts._mma import TiledMma
from cute_layouts._modes import append, cosize, rank, round_up, size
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


def staged(tiled_mma: TiledMma, rows: int, depth: int, sf_vec_size: int, stages: int) -> Layout:
    tile = tile_to_shape(chunk(sf_vec_size), (rows, depth), (1, 0))
    by_instruction = tiled_divide(tile, (rows, tiled_mma.shape_mnk[2]))
    (own_rows, own_depth), *_ = by_instruction.shape
    first_shape = (
        (((CHUNK_LANES, CHUNK_COLUMNS), size(own_rows) // LANES)),
        (sf_vec_size, size(own_depth) // sf_vec_size),
    )
    one_stage = composition(by_instruction, (make_layout(first_shape), None, None))
    return append(one_stage, make_layout(stages, stride=cosize(one_stage)))


def make_smem_layout_sfa(tiled_mma: TiledMma, mma_tiler_mnk: Shape, sf_vec_size: int, num_stages: int) -> Layout:
    """The layout (one instruction's tile, repeats along M, repeats along K, stages) of A's factors in shared memory."""
    rows = size(mma_tiler_mnk, 0) // size(tiled_mma.thr_id)
    return staged(tiled_mma, rows, size(mma_tiler_mnk, 2), sf_vec_size, num_stages)


def make_smem_layout_sfb(tiled_mma: TiledMma, mma_tiler_mnk: Shape, sf_vec_size: int, num_stages: int) -> Layout:
    """The same for B, of which each block of a pair has all the factors."""
    rows = round_up(size(mma_tiler_mnk, 1), LANES)
    return staged(tiled_mma, rows, size(mma_tiler_mnk, 2), sf_vec_size, num_stages)


def make_tmem_layout_sfa(tiled_mma: TiledMma, mma_tiler_mnk: Shape, sf_vec_size: int, smem_layout: Layout) -> Layout:
    """The layout in tensor memory of one stage of factors. Each of the four warps' lanes have a copy of them."""
    factors = size(smem_layout, [0, 1]) // sf_vec_size
    columns = size(smem_layout, [0, 0]) // CHUNK_LANES
    lane = LANE_STRIDE * CHUNK_FACTORS
    rows = make_layout(((CHUNK_LANES, columns), CHUNK_COLUMNS), stride=((lane, CHUNK_FACTORS), lane * CHUNK_LANES))
    depth = make_layout((sf_vec_size, factors), stride=(0, 1 if factors > 1 else 0))
    # Instructions that take fewer factors than a chunk has share its columns.
    sharing = CHUNK_FACTORS // factors
    repeats = make_layout((sharing, size(smem_layout, 2) // sharing), stride=(factors, columns * CHUNK_FACTORS))
    return make_layout((make_layout((rows, depth)), make_layout(1), coalesce(repeats)))


make_tmem_layout_sfb = make_tmem_layout_sfa
