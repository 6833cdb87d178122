"""What the DSL's own answers cannot show: elements, refusals, printing and tracing."""

import copy
import itertools
import random

import numpy as np
import pytest
from dsl_cases import Programs, names

import cute_layouts as cute
from cute_layouts.nvgpu import warp

SHARED = cute.make_ptr(cute.Float16, 0, cute.AddressSpace.smem, assumed_align=1024)
MMA = warp.MmaF16BF16Op(cute.Float16, cute.Float32, (16, 8, 16))


def row_major(rows, columns):
    return cute.make_layout((rows, columns), stride=(columns, 1))


def swizzled(bits, rows, columns):
    return cute.make_composed_layout(cute.make_swizzle(bits, 3, 3), 0, row_major(rows, columns))


def elements(tensor):
    return [tensor[index] for index in range(cute.size(tensor))]


def test_a_pointers_swizzle_acts_on_bytes_and_keeps_its_offset():
    tile = cute.make_tensor(cute.recast_ptr(SHARED, cute.make_swizzle(3, 4, 3), cute.Float16), row_major(8, 64))
    assert tile[1, 0] == 72
    assert elements(tile) == elements(cute.make_tensor(SHARED, swizzled(3, 8, 64)))
    assert cute.make_tensor(tile[3, None].iterator, cute.make_layout(8))[0] == tile[3, 0] == 216


def test_parts_of_a_swizzled_tensor_have_the_elements_at_their_coordinates():
    draw, scope = Programs(0), names(cute, cute)
    for _ in range(150):
        shape = (draw.pick(8, 16, 24), draw.pick(16, 48, 64))
        tensor = cute.make_tensor(5, eval(draw.swizzled(*shape), scope))
        tile = (draw.pick(1, 2, 8), draw.pick(2, 8, 16))
        place = tuple(draw.randrange(whole // part) for whole, part in zip(shape, tile, strict=True))
        thread = draw.randrange(cute.size(tile))
        for take in [
            lambda whole, tile=tile, place=place: cute.local_tile(whole, tile, place),
            lambda whole, tile=tile, thread=thread: cute.local_partition(whole, cute.make_layout(tile), thread),
            lambda whole, place=place: whole[None, place[1]],
        ]:
            coordinates = elements(take(cute.make_identity_tensor(shape)))
            assert elements(take(tensor)) == [tensor[coordinate] for coordinate in coordinates]


def test_domain_offset_stays_inside_a_swizzle():
    tensor = cute.make_tensor(0, swizzled(3, 8, 64))
    assert cute.domain_offset((1, 8), tensor)[2, 3] == tensor[3, 11]


def test_atoms_along_k_hold_the_same_accumulators():
    layout = cute.make_tiled_mma(MMA, (1, 1, 2)).tv_layout_C_tiled
    assert cute.cosize(layout) == 16 * 8 and layout((37, 3)) == layout((5, 3))


def test_a_composed_layout_may_have_any_function_inside():
    rows = [5, 0, 3, 1]
    gather = cute.make_composed_layout(lambda at: 10 * rows[at[0]] + at[1], (0, 0), cute.make_identity_layout((4, 4)))
    tensor = cute.make_tensor(100, gather)
    assert elements(tensor[2, None]) == [130, 131, 132, 133]
    assert elements(cute.local_tile(tensor, (2, 2), (1, 1))) == [132, 112, 133, 113]
    assert cute.zipped_divide(gather, (2, 2))((0, 1)) == 30
    with pytest.raises(cute.LayoutError, match="has no swizzle"):
        cute.recast_layout(32, 16, gather)


@pytest.mark.parametrize("view", [np.s_[:, :], np.s_[::2, 1:], np.s_[::-1, ::-2], np.s_[1:2, ::3]])
def test_an_arrays_tensor_reads_the_array(view):
    array = np.arange(48).reshape(6, 8)[view]
    tensor = cute.runtime.from_dlpack(array)
    assert tensor.shape == array.shape and tensor.element_type is cute.Int64
    assert elements(tensor) == list(array.T.flat)
    with pytest.raises(cute.LayoutError, match="no element of the array"):
        tensor[99, 0]


def test_the_tensor_of_any_slice_reads_the_array():
    draw = random.Random(0)
    for _ in range(60):
        shape = [draw.randint(2, 5) for _ in range(3)]
        view = tuple(slice(draw.choice([None, 1]), None, draw.choice([1, 2, 3, -1, -2])) for _ in shape)
        array = np.arange(np.prod(shape)).reshape(shape)[view].transpose(draw.sample(range(3), 3))
        assert elements(cute.runtime.from_dlpack(array)) == list(array.T.flat)


def test_the_tensor_of_sliding_windows_reads_the_array():
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(6), 3)
    assert elements(cute.runtime.from_dlpack(windows)) == list(windows.T.flat)


def test_a_list_of_layouts_makes_one():
    assert cute.make_layout([cute.make_layout(4, stride=6), cute.make_layout(6)]) == row_major(4, 6)


def test_a_broadcast_arrays_tensor_reads_the_array():
    array = np.broadcast_to(np.arange(3.0), (2, 3))
    assert elements(cute.runtime.from_dlpack(array)) == [0, 0, 1, 1, 2, 2]


def nested(depth):
    return (nested(depth - 1),) if depth else 2


def doubled(depth):
    return (doubled(depth - 1),) * 8 if depth else 1


TENSOR = cute.make_tensor(SHARED, row_major(16, 16))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cute.composition(row_major(4, 6), cute.make_layout(4, stride=3)), r"cannot compose \(4,6\):\(6,1\)"),
        (lambda: cute.make_layout((4, 2), stride=1), "help: "),
        (lambda: cute.make_layout(2**64), "does not fit in 64 bits"),
        (lambda: cute.make_layout(nested(500)), "nests more than 16 deep"),
        (lambda: cute.make_layout(doubled(15)), "more than 4096 parts"),
        (lambda: cute.zipped_divide(row_major(4, 4), doubled(15)), "more than 4096 parts"),
        (lambda: cute.composition(row_major(4, 4), doubled(15)), "more than 4096 parts"),
        (lambda: cute.size(doubled(15)), "more than 4096 parts"),
        (lambda: cute.depth(nested(500)), "nests more than 16 deep"),
        (lambda: cute.append((1,), 1, up_to_rank=10**12), "more than 4096 parts"),
        (lambda: cute.make_swizzle(3, 1, 2), "overlap"),
        (lambda: cute.select((2, 3), [2]), "has no mode 2"),
        (lambda: cute.local_tile(TENSOR, (4, 4), (4, 0)), "cannot take tile"),
        (lambda: cute.make_tiled_mma(MMA).get_slice(32).partition_C(TENSOR), "thread 32"),
        (lambda: warp.MmaF16BF16Op(cute.Float32, cute.Float32, (16, 8, 16)), "does not multiply Float32"),
        (lambda: warp.MmaF16BF16Op(cute.Float16, cute.Float32, (16, 16, 16)), "no mma.sync has the shape 16x16x16"),
        (lambda: cute.make_tensor(cute.make_ptr(cute.Float32, 4096), 4)[0], "memory at 0x1000 is not read"),
        (lambda: cute.make_tensor(cute.recast_ptr(SHARED + 1, dtype=cute.Float32), 4)[0], "inside an element"),
        (lambda: TENSOR.fill(0), "`fill` is not run"),
        (lambda: cute.copy(None, TENSOR, TENSOR), "`copy` is not run"),
        (lambda: cute.kernel(print)().launch(grid=1, block=1), "write `run_thread`"),
        (lambda: cute.arch.thread_idx(), "no thread outside a kernel"),
        (lambda: cute.assume(12, divby=8), "12 is not divisible by 8"),
        (lambda: cute.Int8(200), "200 does not fit in Int8"),
        (lambda: cute.printf("{} {}", 1), "2 fields for 1 values"),
        (lambda: cute.round_up(5, (4,)), "do not nest alike"),
        (lambda: cute.kernel(print)().run_thread(grid=(1, 1, 1, 2), block=1), "has 4 numbers"),
        (lambda: warp.MmaF16BF16Op(cute.Float16, cute.Float64, (16, 8, 16)), "does not accumulate in Float64"),
        (
            lambda: cute.make_tiled_copy_C_atom(
                cute.make_copy_atom(warp.StMatrix8x8x16bOp(False, 4), cute.Float16), cute.make_tiled_mma(MMA)
            ),
            "copies 8 values of a thread, which holds 4",
        ),
    ],
)
def test_a_refusal_names_its_cause(call, message):
    with pytest.raises(cute.LayoutError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: cute.make_layout((4.0, 2)),
        lambda: cute.make_layout("4:1"),
        lambda: cute.Layout((4, 2)),
        lambda: cute.coalesce((4, 2)),
        lambda: cute.local_tile(row_major(4, 4), (2, 2), (0, 0)),
        lambda: cute.make_rmem_tensor(4, np.float32),
        lambda: cute.recast_ptr(SHARED, cute.Float32),
        lambda: cute.print_tensor((2, 2)),
        lambda: cute.ceil_div([10, 7], [4, 2]),
        lambda: cute.product_each([2, 3]),
        lambda: cute.elem_less([1, 5], [2, 3]),
        lambda: cute.make_identity_tensor([4, 6]),
        lambda: cute.make_tensor(0, row_major(4, 6))[[None, 1]],
        lambda: cute.E(0.0),
        lambda: list(TENSOR),
        lambda: list(row_major(2, 2)),
    ],
)
def test_a_value_of_the_wrong_kind_is_a_type_error(call):
    with pytest.raises(TypeError):
        call()


def test_numpys_integers_are_integers():
    two, layout = np.int64(2), row_major(4, 6)
    assert cute.make_layout((two, np.int32(3)))((1, two)) == 5
    assert cute.size(layout, mode=np.int64(1)) == 6 and cute.round_up(np.int64(5), two) == 6
    assert cute.make_tensor(two, layout)[two, None][0] == 14
    assert str(cute.make_tiled_mma(MMA, (1, 1, 1), (np.int64(32), 8, 16)).permutation_mnk) == "(32:1, 8:1, 16:1)"
    assert cute.E(np.int64(0)) == cute.E(0) and cute.E(1) * two == 2 * cute.E(1)
    assert cute.make_tensor(np.int8(100), 200)[100] == 200
    assert (SHARED + 8 - np.uint8(1)).toint() == 14
    assert cute.make_tensor(100, cute.make_composed_layout(np.int8([100]).take, 0, cute.make_layout(1)))[0] == 200
    assert cute.kernel(cute.arch.lane_idx)().run_thread(np.int64(37), grid=1, block=np.int32(64)) == 5


@pytest.mark.parametrize(
    "call",
    [
        lambda: cute.kernel(print)().run_thread(thread=5, grid=1, block=32),
        lambda: cute.make_tiled_mma(MMA, atom_layout=(2, 2, 1)),
        lambda: cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), cute.Float16, num_bits=128),
        lambda: cute.runtime.from_dlpack(np.zeros(4), assume_align=16),
        lambda: cute.range(8, step=2),
    ],
)
def test_a_misspelt_keyword_is_not_ignored(call):
    with pytest.raises(TypeError, match="unexpected keyword"):
        call()


def test_the_dsls_keywords_for_running_are_taken():
    assert cute.kernel(cute.arch.warp_idx)().run_thread(37, grid=1, block=64, smem=0, stream=None) == 1
    assert cute.range(2, 8, 2, unroll_full=True) == range(2, 8, 2)
    assert cute.make_copy_atom(cute.nvgpu.CopyG2ROp(), cute.Float16, invariant=True).value_type is cute.Float16
    assert cute.runtime.from_dlpack(np.ones(2, np.float32), force_tf32=True).element_type is cute.TFloat32


def test_layouts_are_values():
    assert len({row_major(2, 3), row_major(2, 3), swizzled(1, 8, 8), swizzled(1, 8, 8), cute.E(0), cute.E(0)}) == 3
    assert cute.make_layout(4) != cute.make_layout((4,))
    for value in [row_major(2, 3), swizzled(1, 8, 8), TENSOR, cute.make_tiled_mma(MMA)]:
        assert str(copy.deepcopy(value)) == str(value)


def test_printing_is_the_dsls(capsys):
    array = cute.runtime.from_dlpack(np.arange(8, dtype=np.float32) - 2)
    cute.printf(1, (4,), (row_major(2, 2), 4))
    cute.printf("%5.2f {:04d} {} {} 100%%", 2.5, 3, 1.5, True, end="|\n")
    cute.print_tensor(cute.make_tensor(array.iterator, cute.make_layout((2, 2, 2))))
    cute.print_tensor(cute.make_identity_tensor((2,)))
    cute.print_tensor(cute.make_tensor(0, cute.make_layout(((2, 1), 1))), verbose=True)
    assert capsys.readouterr().out.splitlines() == [
        "1, (4), [(2,2):(2,1);4:1]",
        " 2.50 0003 1.500000 1 100%|",
        f"tensor(raw_ptr(0x{array.iterator.toint():016x}: f32, generic, align<4>) o (2,2,2):(1,2,4), data=",
        "       [[[-2.000000,  0.000000, ],",
        "         [-1.000000,  1.000000, ]],",
        "",
        "        [[ 2.000000,  4.000000, ],",
        "         [ 3.000000,  5.000000, ]]])",
        "tensor((0) o (2):(1@0), data=",
        "       [ (0), ],",
        "       [ (1), ])",
        "tensor(0 o ((2,1),1):((1,0),0), data= (",
        "\t((0,0),0)= 0",
        "\t((1,0),0)= 1",
        ")",
    ]


def test_compiling_prints_and_running_printfs(capsys):
    @cute.jit
    def tiles(matrix: cute.Tensor, rows: cute.Constexpr[int], columns: cute.Int32):
        print(matrix.layout)
        cute.printf("{}", cute.ceil_div(matrix.shape, (rows, columns)))

    compiled = cute.compile(tiles, np.zeros((8, 8)), 4, 2)
    assert capsys.readouterr().out == "(8,8):(8,1)\n"
    compiled(np.zeros((8, 8)), 8)
    assert capsys.readouterr().out == "(2,1)\n"


def test_a_kernels_threads_cover_a_matrix_once():
    @cute.kernel
    def mine(matrix):
        tile = cute.local_tile(matrix, (4, 4), cute.arch.block_idx()[:2])
        return elements(cute.local_partition(tile, row_major(2, 2), cute.arch.lane_idx()))

    call = mine(np.arange(64).reshape(8, 8))
    places = list(itertools.product(range(2), repeat=2))
    held = [call.run_thread(thread, block, grid=(2, 2), block=(2, 2)) for thread in places for block in places]
    assert sorted(itertools.chain(*held)) == list(range(64))


def test_a_kernels_registers_do_not_depend_on_its_thread():
    @cute.kernel
    def fragment():
        mma = cute.make_tiled_mma(MMA, (2, 2, 1))
        part = mma.get_slice(cute.arch.thread_idx()[0]).partition_A(cute.make_tensor(SHARED, swizzled(3, 64, 64)))
        return str(mma.make_fragment_A(part).layout), str(mma.make_fragment_A(part[None, 0, None]).layout)

    for thread in random.Random(0).sample(range(128), 8):
        layouts = fragment().run_thread(thread, grid=1, block=128)
        assert layouts == ("((2,2,2),2,(2,2)):((1,2,4),8,(16,32))", "((2,2,2),(2,2)):((1,2,4),(8,16))")


def test_a_slice_and_its_offset_give_the_layouts_elements():
    layout = cute.tile_to_shape(
        cute.make_composed_layout(cute.make_swizzle(3, 2, 3), 0, row_major(8, 16)), (16, 32), (0, 1)
    )
    for column in range(32):
        part, offset = cute.slice_and_offset((None, column), layout)
        assert [offset + part(row) for row in range(16)] == [layout((row, column)) for row in range(16)]


def test_a_multicast_mask_has_the_blocks_along_a_mode():
    cluster = cute.make_layout((2, 4))
    assert cute.nvgpu.cpasync.create_tma_multicast_mask(cluster, (1, 2), 1) == 0b10101010
    assert cute.make_layout_image_mask(cluster, (1, 2), 0) == 0b110000


def test_tma_refuses_what_the_driver_would():
    matrix = cute.runtime.make_fake_tensor(cute.Float16, (64, 64), (65, 1))
    load = cute.nvgpu.cpasync.CopyBulkTensorTileG2SOp()
    with pytest.raises(cute.LayoutError, match="16"):
        cute.nvgpu.cpasync.make_tiled_tma_atom(load, matrix, row_major(8, 8), (8, 8))


def test_a_swizzled_layout_has_a_left_inverse():
    layout = swizzled(3, 8, 64)
    inverse = cute.left_inverse(layout)
    assert [inverse(layout(index)) for index in range(512)] == list(range(512))
