"""The DSL's choices for a Blackwell epilogue: its tile, its load from tensor memory and its store to shared memory."""

import math

from cute_layouts._algebra import coalesce, make_layout
from cute_layouts._copy import CopyAtom, TiledCopy, make_copy_atom
from cute_layouts._elements import Numeric, width_of
from cute_layouts._errors import LayoutError
from cute_layouts._layout import Layout, Shape, Tiler
from cute_layouts._modes import product_each, shape, shape_div, size
from cute_layouts.arch import WARP_SIZE
from cute_layouts.nvgpu import CopyUniversalOp, tcgen05, warp
from cute_layouts.nvgpu.tcgen05._memory import COLUMN_BITS, LANES, WARPS, LoadOp
from cute_layouts.utils._shared import LayoutEnum

# A warp gets at least so many columns. Of a row-major result it gets at least a vector, whose elements go by their width.
FEWEST_COLUMNS = 8
VECTOR_ELEMENTS = {1: 128, 4: 32, 6: 128, 8: 16}
# The elements that a tile should have, and twice as many of 4 bits.
TILE_ELEMENTS = 4096
# The most that one load gives a warp, which is 128 registers for each thread.
MOST_LOADED_BITS = 128 * COLUMN_BITS * WARP_SIZE

# The load of 16 lanes after which a thread holds what a store wants together, by the accumulator's and the result's width.
ROW_MAJOR_LOADS: dict[tuple[int, int], type[LoadOp]] = {
    (32, 32): tcgen05.Ld16x128bOp,
    (32, 16): tcgen05.Ld16x256bOp,
    (32, 8): tcgen05.Ld16x32bx2Op,
    (16, 16): tcgen05.Ld16x128bOp,
}
COLUMN_MAJOR_LOADS = ROW_MAJOR_LOADS | {(32, 32): tcgen05.Ld16x256bOp, (32, 8): tcgen05.Ld16x256bOp}


def warps_of(cta_tile_shape: Shape, use_2cta_instrs: bool) -> tuple[int, int]:
    """The warps along M and N. A block of a pair keeps 64 rows as two halves of the columns, one above the other."""
    return (2, 2) if use_2cta_instrs and size(cta_tile_shape, 0) == LANES // 2 else (WARPS, 1)


def compute_epilogue_tile_shape(
    cta_tile_shape: Shape, use_2cta_instrs: bool, layout_d: LayoutEnum, elem_ty_d: type[Numeric]
) -> tuple[Layout, Layout]:
    """The tile that an epilogue's four warps store at a time, if it reads no C.

    >>> utils.compute_epilogue_tile_shape((64, 256, 64), True, utils.LayoutEnum.ROW_MAJOR, Float16)
    (64:1, (32,2):(1,128))
    """
    bits, (_, halves) = width_of(elem_ty_d), warps_of(cta_tile_shape, use_2cta_instrs)
    rows, block_columns = min(size(cta_tile_shape, 0), LANES), size(cta_tile_shape, 1)
    fewest = halves * (VECTOR_ELEMENTS.get(bits, FEWEST_COLUMNS) if layout_d.is_n_major_c() else FEWEST_COLUMNS)
    if rows not in (LANES // 2, LANES) or block_columns < fewest:
        raise LayoutError(
            f"a block's tile {cta_tile_shape} has no epilogue for {elem_ty_d}\n"
            f"help: give it 64 or 128 rows, and at least {fewest} columns"
        )
    wanted = max(math.gcd(TILE_ELEMENTS * (2 if bits == 4 else 1) // rows, block_columns), fewest)
    columns = block_columns if block_columns % wanted else wanted
    return make_layout(rows), coalesce(make_layout((columns // halves, halves), stride=(1, block_columns // halves)))


def get_tmem_load_op(
    cta_tile_shape: Shape,
    layout_d: LayoutEnum,
    elem_ty_d: type[Numeric],
    elem_ty_acc: type[Numeric],
    epi_tile: Tiler,
    use_2cta_instrs: bool,
) -> CopyAtom:
    """The atom that loads a warp's part of the epilogue's tile from tensor memory, with as few instructions as it can.

    >>> row_major = utils.LayoutEnum.ROW_MAJOR
    >>> atom = utils.sm100.get_tmem_load_op((128, 64, 64), row_major, Float16, Float32, (128, 32), False)
    >>> type(atom.op).__name__, atom.op.repeat.name
    ('Ld32x32bOp', 'x32')
    """
    lanes, columns = shape_div(product_each(shape(epi_tile)), warps_of(cta_tile_shape, use_2cta_instrs))
    widths = accumulator_bits, result_bits = width_of(elem_ty_acc), width_of(elem_ty_d)
    loads = ROW_MAJOR_LOADS if layout_d.is_n_major_c() else COLUMN_MAJOR_LOADS
    is_transposed_by_stmatrix = layout_d.is_m_major_c() and result_bits in (8, 16)
    load: type[LoadOp]
    if lanes == WARP_SIZE and not is_transposed_by_stmatrix and (widths in loads or widths in [(32, 4), (32, 6)]):
        load = tcgen05.Ld32x32bOp
    elif lanes in (WARP_SIZE // 2, WARP_SIZE) and widths in loads:
        load = loads[widths]
    else:
        raise LayoutError(
            f"no load suits {lanes} lanes of {elem_ty_acc} for a result of {elem_ty_d}\n"
            "help: give the tile of compute_epilogue_tile_shape, and a result that is no wider than the accumulator"
        )
    load_lanes, load_bits = load()._lanes_and_bits
    loads_per_lane, rest = divmod(columns * accumulator_bits, load_bits)
    if rest:
        raise LayoutError(f"{columns} columns are no whole loads of {load_bits} bits\nhelp: give a wider tile")
    repeats = math.gcd(loads_per_lane, MOST_LOADED_BITS // (load_lanes * load_bits))
    pack = tcgen05.Pack.NONE if accumulator_bits == COLUMN_BITS else tcgen05.Pack.PACK_16b_IN_32b
    return make_copy_atom(load(tcgen05.Repetition(repeats), pack), elem_ty_acc)


def get_smem_store_op(
    layout_d: LayoutEnum, elem_ty_d: type[Numeric], elem_ty_acc: type[Numeric], tiled_tmem_load: TiledCopy
) -> CopyAtom:
    """The atom that stores the results: `stmatrix` if the load left them in its order, and otherwise one element.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> accumulators = mma.make_fragment_C(mma.partition_shape_C((128, 64)))
    >>> load = nvgpu.tcgen05.make_tmem_copy(make_copy_atom(nvgpu.tcgen05.Ld16x256bOp(), Float32), accumulators)
    >>> utils.sm100.get_smem_store_op(utils.LayoutEnum.ROW_MAJOR, Float16, Float32, load).op
    StMatrix8x8x16bOp(transpose=False, num_matrices=2)
    """
    load, transposes = tiled_tmem_load.op, layout_d.is_m_major_c()
    is_packed = isinstance(load, LoadOp) and load.pack is not tcgen05.Pack.NONE
    match width_of(elem_ty_acc), width_of(elem_ty_d), load, is_packed, transposes:
        case (
            (32, 32, tcgen05.Ld16x128bOp(), False, False)
            | (32, 16, tcgen05.Ld16x256bOp(), False, _)
            | (16, 16, tcgen05.Ld16x128bOp(), True, _)
        ):
            return make_copy_atom(warp.StMatrix8x8x16bOp(transposes, min(2 * load.repeat.value, 4)), elem_ty_d)
        case 32, 8, tcgen05.Ld16x256bOp(), False, True:
            return make_copy_atom(warp.StMatrix16x8x8bOp(transposes, min(load.repeat.value, 4)), elem_ty_d)
    return make_copy_atom(CopyUniversalOp(), elem_ty_d)
