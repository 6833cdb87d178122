"""Rare cases of tensor memory, scale factors and epilogues. The texts are those of CuTe's Python DSL 4.9."""

import pytest

import cute_layouts as cute
from cute_layouts.nvgpu import OperandMajorMode, tcgen05
from cute_layouts.utils import LayoutEnum, blackwell_helpers, blockscaled_layout

ONE, TWO = tcgen05.CtaGroup
K, ROW_MAJOR = OperandMajorMode.K, LayoutEnum.ROW_MAJOR


def accumulators(rows, dtype, a_source):
    mma = cute.make_tiled_mma(tcgen05.MmaF16BF16Op(cute.Float16, dtype, (rows, 128, 16), ONE, a_source, K, K))
    return mma.make_fragment_C(cute.append(mma.partition_shape_C((rows, 128)), 2))


def scale_factors(blocks, tile):
    mma = cute.make_tiled_mma(tcgen05.MmaMXF4Op((128, 128, 64), blocks, tcgen05.OperandSource.SMEM))
    shared = blockscaled_layout.make_smem_layout_sfb(mma, tile, 32, 2)
    return shared, blockscaled_layout.make_tmem_layout_sfb(mma, tile, 32, cute.slice_(shared, (None, None, None, 0)))


def test_stages_of_64_rows_interleave_only_with_a_in_shared_memory():
    assert accumulators(64, cute.Float32, tcgen05.OperandSource.SMEM).stride[3] == 16 << 16
    assert accumulators(64, cute.Float32, tcgen05.OperandSource.TMEM).stride[3] == 128


def test_scale_factors_repeat_with_the_instruction():
    shared, in_tensor_memory = scale_factors(ONE, (128, 256, 256))
    assert str(shared) == "((((32,4),1),(32,2)),2,(2,2),2):((((16,4),0),(0,1)),1024,(2,512),2048)"
    assert str(in_tensor_memory) == "((((32,4),4),(32,2)),2,(2,2)):((((262144,4),8388608),(0,1)),32,(2,16))"


@pytest.mark.parametrize("columns", [(16, 2), cute.make_layout((16, 2))])
def test_an_epilogues_swizzle_spans_adjacent_runs(columns):
    layout = blackwell_helpers.make_smem_layout_epi(cute.Float16, ROW_MAJOR, (64, columns), 2)
    assert str(layout) == "S<2,4,3> o 0 o ((8,8),(32,1),(1,2)):((32,256),(1,0),(0,2048))"


def test_an_epilogue_of_six_bits_has_128_columns():
    tile = blackwell_helpers.compute_epilogue_tile_shape((128, 256, 64), False, ROW_MAJOR, cute.Float6E3M2FN)
    assert cute.shape(tile) == (128, 128)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scale_factors(TWO, (128, 128, 256)), "a block of 64 rows"),
        (
            lambda: blackwell_helpers.compute_epilogue_tile_shape((128, 8, 64), False, ROW_MAJOR, cute.Int8),
            "16 columns",
        ),
        (lambda: blackwell_helpers.compute_epilogue_tile_shape((0, 64, 64), False, ROW_MAJOR, cute.Int8), "128 rows"),
        (lambda: blackwell_helpers.cluster_shape_to_tma_atom_B((3, 1), cute.make_layout(2)), "splits a pair"),
        (
            lambda: blackwell_helpers.make_trivial_tiled_mma(
                cute.Float16, cute.BFloat16, K, K, cute.Float32, ONE, (128, 128)
            ),
            "Float16 by BFloat16",
        ),
        # Each of these accumulators has a column of its own, so the load must pack them.
        (
            lambda: tcgen05.make_tmem_copy(
                cute.make_copy_atom(tcgen05.Ld32x32bOp(), cute.Float16),
                accumulators(128, cute.Float16, tcgen05.OperandSource.SMEM),
            ),
            "does not all have",
        ),
    ],
)
def test_a_refusal_names_its_cause(call, message):
    with pytest.raises(cute.LayoutError, match=message):
        call()
