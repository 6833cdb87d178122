"""Pictures, and `explain`, `owner` and `banks`."""

from xml.etree import ElementTree

import pytest

import cute_layouts as cute
from cute_layouts.nvgpu import warp

SHARED = cute.make_ptr(cute.Float16, 0, cute.AddressSpace.smem, assumed_align=1024)
MMA = cute.make_tiled_mma(warp.MmaF16BF16Op(cute.Float16, cute.Float32, (16, 8, 16)), (2, 2, 1))
LDMATRIX = cute.make_tiled_copy_A(cute.make_copy_atom(warp.LdMatrix8x8x16bOp(False, 4), cute.Float16), MMA)
TILE = cute.make_layout((32, 64), stride=(64, 1))


def labels(svg):
    return [text for node in ElementTree.fromstring(svg).iter() if (text := (node.text or "").strip())]


@pytest.mark.parametrize(
    ("value", "label"),
    [
        (cute.make_layout((2, 3), stride=(700, 1)), "702"),
        (cute.make_composed_layout(cute.make_swizzle(3, 3, 3), 0, TILE), "Sw<3,3,3> o 0 o (32,64):(64,1)"),
        (cute.make_swizzle(2, 0, 2), "Sw<2,0,2>"),
        (cute.zipped_divide(cute.make_layout((8, 24)), (4, 8)), "fall in 6 tiles of 32"),
        (cute.make_identity_tensor((2, 3)), "(1,2)"),
        (cute.make_tensor(SHARED, TILE)[3, None], "255"),
        (cute.local_tile(cute.make_tensor(0, TILE), (4, 4), (1, 1)), "local_tile("),
        (MMA.get_slice(37).partition_C(cute.make_tensor(SHARED, TILE)), "T37"),
        (cute.make_mma_atom(MMA.op), "T31"),
        (MMA, "T127"),
        (LDMATRIX, "source"),
    ],
)
def test_a_value_draws_itself(value, label):
    assert any(label in text for text in labels(value._repr_svg_()))


def test_a_value_without_a_picture_is_printed():
    assert cute.make_composed_layout(abs, 0, TILE)._repr_svg_() is None
    assert cute.make_layout(0)._repr_svg_() is None


def test_show_crops_and_names_its_keywords():
    picture = cute.show(cute.make_layout((100, 4)), rows=range(98, 100))
    assert "399" in labels(picture.svg) and "99 |  99 199 299 399" in picture.text
    assert "rows= and columns= choose others" in str(picture)


def test_explain_gives_each_step_of_a_text():
    steps = cute.explain("coalesce(complement(4:2, 24))").steps
    assert [step.call for step in steps] == ["complement(4:2, 24)", "coalesce((2,3):(1,8))"]
    assert "  Result: (2,3):(1,8)" in steps[0].working


def test_explain_works_a_refusal_out():
    with pytest.raises(cute.LayoutError) as refused:
        cute.composition(cute.make_layout((4, 2), stride=(1, 10)), cute.make_layout((2, 2), stride=(2, 3)))
    explanation = cute.explain(refused.value)
    assert "Index 3 goes wrong" in str(explanation) and explanation.refusal.startswith("cannot compose")


def test_owner_agrees_with_the_partitions():
    tensor = cute.make_tensor(cute.recast_ptr(SHARED + 64, cute.make_swizzle(3, 4, 3)), TILE)
    part = MMA.get_slice(37).partition_A(tensor)
    values = cute.owner(part)
    assert values.elements == tuple(part[index] for index in range(cute.size(part)))
    assert values.elements == tuple(tensor[coordinate] for coordinate in values.coordinates)
    assert (values.thread, values.shared_with) == (37, (101,))
    assert cute.owner(MMA.get_slice(37), tensor=tensor, operand="A") == values
    assert cute.owner(part, offset=part[5]).holders == ((37, 5), (101, 5))
    assert cute.owner(part, element=values.coordinates[5]).element == part[5]


def test_owner_reads_a_layout_of_threads_and_values():
    tile, layout_tv = cute.make_layout_tv(cute.make_layout((2, 4)), cute.make_layout((1, 2)))
    assert cute.owner(layout_tv, tensor=tile, element=(1, 3)).holders == ((3, 1),)


def test_the_remedies_of_banks_remove_the_conflicts():
    def report(layout, pointer=SHARED):
        return cute.banks(LDMATRIX.get_slice(0).partition_S(cute.make_tensor(pointer, layout)))

    plain = report(TILE)
    [access] = plain.accesses
    assert (access.instruction, access.element_bits, access.in_shared.ways) == ("ldmatrix.x4", 16, 8)
    assert access.in_global is None and plain.tile == TILE and "8-way conflicts" in str(plain)
    assert report(plain.swizzled).conflicts == report(plain.padded).conflicts == 0
    assert report(TILE, cute.recast_ptr(SHARED, cute.make_swizzle(3, 4, 3))).conflicts == 0
    assert cute.banks(LDMATRIX, tensor=TILE).conflicts == plain.conflicts


def test_banks_takes_several_accesses_to_one_tile():
    rows, columns = cute.make_layout((32, 32), stride=(32, 1)), cute.make_layout((32, 32))
    report = cute.banks(rows, columns, tensor=rows, instruction=["store", "load"], bytes=4, dtype=cute.Float32)
    assert [access.in_shared.ways for access in report.accesses] == [1, 32]
    assert [access.in_global.sectors for access in report.accesses] == [128, 1024]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cute.owner(MMA, element=(0, 0)), "choose one of A, B, C with operand="),
        (lambda: cute.owner(MMA, operand="C"), "no question is asked"),
        (lambda: cute.owner(MMA, operand="C", thread=128), "there is no thread 128"),
        (lambda: cute.owner(MMA, operand="C", thread=1, element=(0, 0)), "'element=.*' cannot be used with 'thread="),
        (lambda: cute.owner(TILE, thread=0), "has no threads"),
        (lambda: cute.banks(LDMATRIX), r"give its layout with tensor=, as in tensor='\(128"),
        (
            lambda: cute.banks(LDMATRIX.get_slice(0).partition_S(cute.make_tensor(SHARED, TILE))[None, None, 0]),
            "slice the tensor before you partition it",
        ),
        (lambda: cute.banks(TILE, bytes=3), "write 1, 2, 4, 8 or 16"),
        (lambda: cute.explain("coalese(4:1)"), "the nearest is `coalesce`"),
        (lambda: cute.explain("-"), "not an expression"),
        (lambda: cute.show(TILE, tensor="-"), "not an expression"),
        (lambda: cute.show("--help"), "help"),
    ],
)
def test_a_question_without_an_answer_is_refused(call, message):
    with pytest.raises(cute.LayoutError, match=message):
        call()


def test_explain_says_whether_tma_and_wgmma_can_use_a_tile():
    tile = cute.make_tensor(
        cute.recast_ptr(SHARED, cute.make_swizzle(3, 4, 3)), cute.make_layout((128, 64), stride=(64, 1))
    )
    legal = cute.explain(tile)
    assert legal.tma == (None, 1, (64, 128)) and legal.wgmma.descriptor == 0x4000_0040_0001_0000
    assert len(legal.steps) == 1 and legal.remedy is None

    padded = cute.explain(cute.make_layout((128, 64), stride=(72, 1)), dtype=cute.Float16)
    assert padded.tma.refusal and padded.wgmma.refusal and padded.tma.box is None
    assert cute.explain(padded.remedy, dtype=cute.Float16).tma == legal.tma
    assert cute.explain(TILE).tma is None


def test_the_callers_text_stays_text_in_a_picture():
    picture = cute.show("coalesce(/* </text><script>&\x01 */ (2,3):(1,2))")
    assert not any(node.tag.endswith("script") for node in ElementTree.fromstring(picture.svg).iter())
    assert "5" in labels(picture.svg)


def test_banks_refuses_the_layout_of_one_threads_part():
    tile = cute.make_tensor(0, cute.make_layout((32, 32)))
    part = cute.local_partition(tile, cute.make_layout((8, 4)), 3)
    for of_one_thread in [part, part[None, 0], cute.flatten(part)]:
        with pytest.raises(cute.LayoutError, match="which thread"):
            cute.banks(of_one_thread.layout)
    for whole in [part, tile.layout, cute.local_tile(tile, (32, 8), (0, 1)).layout]:
        assert cute.banks(whole).accesses[0].threads == 32
