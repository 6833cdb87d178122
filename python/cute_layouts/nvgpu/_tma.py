"""TMA: its atoms, the tensors of its coordinates, and the partition of a tile into its boxes."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from cute_layouts import _native
from cute_layouts._algebra import coalesce, make_layout, make_layout_image_mask
from cute_layouts._copy import CopyAtom, CopyOp
from cute_layouts._elements import Numeric, width_of
from cute_layouts._errors import LayoutError
from cute_layouts._layout import AnyLayout, ComposedLayout, Coord, Layout, Shape, Tiler, outer_of, run, wrapped
from cute_layouts._mma import TiledMma
from cute_layouts._modes import rank, select, size
from cute_layouts._partitions import require_tensor
from cute_layouts._pointer import swizzle_in_elements
from cute_layouts._tensor import Tensor
from cute_layouts.nvgpu._common import summary
from cute_layouts.nvgpu.tcgen05 import CtaGroup


class TmaCopyOp(CopyOp):
    """A copy of boxes between global and shared memory. All have the same layouts.

    >>> isinstance(nvgpu.cpasync.CopyBulkTensorTileS2GOp(), nvgpu.cpasync.TmaCopyOp)
    True
    """

    @property
    def _blocks(self) -> int:
        """The blocks that issue it together."""
        return 1

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        raise LayoutError("TMA's atom depends on a tensor and its tile\nhelp: use make_tiled_tma_atom")


@dataclasses.dataclass(frozen=True)
class CopyBulkTensorTileG2SOp(TmaCopyOp):
    """A load by TMA.

    >>> from cute_layouts.nvgpu import cpasync
    >>> matrix = runtime.make_fake_tensor(Float16, (512, 256), (1, 512))
    >>> load = cpasync.CopyBulkTensorTileG2SOp()
    >>> cpasync.make_tiled_tma_atom(load, matrix, make_layout((64, 32)), (64, 32)).atom.layout_src_tv
    (1,2048):(0,1)
    """

    cta_group: CtaGroup = CtaGroup.ONE

    _title = "cp.async GMEM -> SMEM bulk tensor copy Operation"

    @property
    def _blocks(self) -> int:
        return int(self.cta_group.value)

    def __str__(self) -> str:
        return self._title if self._blocks == 1 else summary(self._title, {"CTA group": self._blocks})


class CopyBulkTensorTileG2SMulticastOp(CopyBulkTensorTileG2SOp):
    """A load by TMA into several blocks, each of which issues a part of it.

    >>> from cute_layouts.nvgpu import cpasync
    >>> matrix = runtime.make_fake_tensor(Float16, (512, 256), (1, 512))
    >>> load = cpasync.CopyBulkTensorTileG2SMulticastOp()
    >>> cpasync.make_tiled_tma_atom(load, matrix, make_layout((64, 32)), (64, 32), num_multicast=2).atom.layout_src_tv
    (1,2048):(0,1)
    """

    _title = "cp.async GMEM -> SMEM bulk tensor multicast copy Operation"


@dataclasses.dataclass(frozen=True)
class CopyBulkTensorTileS2GOp(TmaCopyOp):
    """A store by TMA.

    >>> from cute_layouts.nvgpu import cpasync
    >>> matrix = runtime.make_fake_tensor(Float16, (512, 256), (1, 512))
    >>> store = cpasync.CopyBulkTensorTileS2GOp()
    >>> cpasync.make_tiled_tma_atom(store, matrix, make_layout((64, 32)), (64, 32)).atom.layout_dst_tv
    (1,2048):(0,1)
    """

    def __str__(self) -> str:
        return "cp.async SMEM -> GMEM bulk tensor copy Operation"


@dataclasses.dataclass(frozen=True)
class CopyReduceBulkTensorTileS2GOp(TmaCopyOp):
    """A store by TMA that adds to global memory.

    >>> from cute_layouts.nvgpu import cpasync
    >>> matrix = runtime.make_fake_tensor(Float16, (512, 256), (1, 512))
    >>> add = cpasync.CopyReduceBulkTensorTileS2GOp()
    >>> cpasync.make_tiled_tma_atom(add, matrix, make_layout((64, 32)), (64, 32)).atom.layout_dst_tv
    (1,2048):(0,1)
    """

    def __str__(self) -> str:
        return "cp.async SMEM -> GMEM bulk tensor reduction Operation"


@dataclasses.dataclass(frozen=True)
class TmaInfo:
    """An atom, the tensor of TMA's coordinate of each element, and the tile's layout. It unpacks to the first two.

    >>> from cute_layouts.nvgpu import cpasync
    >>> matrix = runtime.make_fake_tensor(Float16, (512, 256), (1, 512))
    >>> load = cpasync.CopyBulkTensorTileG2SOp()
    >>> atom, coordinates = cpasync.make_tiled_tma_atom(load, matrix, make_layout((64, 32)), (64, 32))
    >>> coordinates[64, 32]
    (64, 32)
    """

    atom: CopyAtom
    tma_tensor: Tensor
    smem_layout: AnyLayout

    def __iter__(self) -> Iterator[Any]:
        return iter((self.atom, self.tma_tensor))


def derived(
    op: TmaCopyOp, tensor: Tensor, shared: AnyLayout, tiler: Tiler, multicast: int, internal_type: type[Numeric] | None
) -> tuple[CopyAtom, Tensor]:
    """The atom and the tensor of coordinates, for one stage of shared memory whose swizzle acts on bytes."""
    if not isinstance(op, TmaCopyOp):
        raise TypeError(f"{op!r} is not an instruction of TMA\nhelp: give one such as CopyBulkTensorTileG2SOp()")
    dtype = require_tensor(tensor)._pointer.dtype
    if internal_type is not None and width_of(internal_type) != width_of(dtype):
        raise LayoutError(f"TMA is not told to move {dtype} as {internal_type}\nhelp: recast the tensor and the layout")
    if multicast != 1 and not isinstance(op, CopyBulkTensorTileG2SMulticastOp):
        raise LayoutError(f"this instruction does not reach {multicast} blocks\nhelp: use the multicast one")
    if isinstance(shared, ComposedLayout):
        shared = ComposedLayout(swizzle_in_elements(shared.inner, dtype), shared.offset, shared.outer)
    atom, coordinates = _native.tma_atom(width_of(dtype), tensor.layout, shared, tiler, multicast)
    if op._blocks > 1:
        # Each block of the pair moves a box of its own.
        box = size(run("CopyAtomLayout(Source)", atom))
        both = make_layout((op._blocks, box), stride=(box, 1))
        atom = _native.apply("MakeCopyAtom", (make_layout(op._blocks), both, both, both))
    return CopyAtom(op, atom, internal_type or dtype), Tensor(*wrapped(coordinates))


def one_stage(layout: AnyLayout, modes: int) -> AnyLayout:
    """The layout without a last mode of stages, if it has one after these modes."""
    return select(layout, range(modes)) if rank(layout) == modes + 1 else layout


def make_tiled_tma_atom(
    op: TmaCopyOp,
    gmem_tensor: Tensor,
    smem_layout_: AnyLayout,
    cta_tiler: Tiler,
    num_multicast: int = 1,
    *,
    internal_type: type[Numeric] | None = None,
) -> TmaInfo:
    """The atom that moves the tiles of a tensor to or from this layout, whose swizzle acts on bytes.

    It is refused if the driver would refuse its tensor map.

    >>> matrix = runtime.make_fake_tensor(Float16, (512, 256), (256, 1))
    >>> load = nvgpu.cpasync.CopyBulkTensorTileG2SOp()
    >>> nvgpu.cpasync.make_tiled_tma_atom(load, matrix, make_layout((32, 64), stride=(64, 1)), (32, 64)).tma_tensor
    tensor<(0,0) o (512,256):(1@1,1@0)>
    """
    stage = one_stage(smem_layout_, rank(cta_tiler))
    return TmaInfo(*derived(op, gmem_tensor, stage, cta_tiler, num_multicast, internal_type), smem_layout_)


def for_operand(
    letter: str,
    op: TmaCopyOp,
    tensor: Tensor,
    smem_layout: AnyLayout,
    mma_tiler_mnk: Shape,
    mma: TiledMma,
    cluster_shape_vmnk: Shape | None,
    internal_type: type[Numeric] | None,
) -> TmaInfo:
    if mma.size != size(mma.thr_id) or mma.size > len(CtaGroup):
        raise LayoutError("this tiling is not one atom of tcgen05\nhelp: use make_tiled_tma_atom with a block's tile")
    # A's rows are M, and the blocks along N share its tiles. For B it is the other way round.
    rows_mode, sharing_mode = (0, 2) if letter == "A" else (1, 1)
    (rows, depth), row_repeats, depth_repeats = mma._partition_shape(letter, select(mma_tiler_mnk, [rows_mode, 2]))
    own_rows = make_layout((rows, row_repeats), stride=(1, mma.shape_mnk[rows_mode]))
    tiler = (coalesce(own_rows), depth * depth_repeats)

    def as_matrix(stage: AnyLayout) -> AnyLayout:
        tile, down, across = (outer_of(stage)[mode] for mode in range(3))
        matrix = make_layout((make_layout((tile[0], down)), make_layout((tile[1], across))))
        return ComposedLayout(stage.inner, stage.offset, matrix) if isinstance(stage, ComposedLayout) else matrix

    is_multicast = isinstance(op, CopyBulkTensorTileG2SMulticastOp)
    if is_multicast and cluster_shape_vmnk is None:
        raise LayoutError("a multicast needs the cluster's shape\nhelp: give cluster_shape_vmnk")
    multicast = size(cluster_shape_vmnk, sharing_mode) if is_multicast else 1
    return TmaInfo(*derived(op, tensor, as_matrix(smem_layout), tiler, multicast, internal_type), smem_layout)


def make_tiled_tma_atom_A(
    op: TmaCopyOp,
    gmem_tensor: Tensor,
    smem_layout: AnyLayout,
    mma_tiler_mnk: Shape,
    tiled_mma: TiledMma,
    cluster_shape_vmnk: Shape | None = None,
    *,
    internal_type: type[Numeric] | None = None,
) -> TmaInfo:
    """`make_tiled_tma_atom` for a block's part of the A of a `tcgen05` MMA.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> a = runtime.make_fake_tensor(Float16, (512, 256), (256, 1))
    >>> stage = slice_(utils.sm100.make_smem_layout_a(mma, (128, 64, 64), Float16, 1), (None, None, None, 0))
    >>> load = nvgpu.cpasync.CopyBulkTensorTileG2SOp()
    >>> nvgpu.make_tiled_tma_atom_A(load, a, stage, (128, 64, 64), mma).atom.layout_src_tv
    (1,8192):(0,1)
    """
    return for_operand("A", op, gmem_tensor, smem_layout, mma_tiler_mnk, tiled_mma, cluster_shape_vmnk, internal_type)


def make_tiled_tma_atom_B(
    op: TmaCopyOp,
    gmem_tensor: Tensor,
    smem_layout: AnyLayout,
    mma_tiler_mnk: Shape,
    tiled_mma: TiledMma,
    cluster_shape_vmnk: Shape | None = None,
    *,
    internal_type: type[Numeric] | None = None,
) -> TmaInfo:
    """The same for B.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> b = runtime.make_fake_tensor(Float16, (512, 256), (256, 1))
    >>> stage = slice_(utils.sm100.make_smem_layout_b(mma, (128, 64, 64), Float16, 1), (None, None, None, 0))
    >>> load = nvgpu.cpasync.CopyBulkTensorTileG2SOp()
    >>> nvgpu.make_tiled_tma_atom_B(load, b, stage, (128, 64, 64), mma).atom.layout_src_tv
    (1,4096):(0,1)
    """
    return for_operand("B", op, gmem_tensor, smem_layout, mma_tiler_mnk, tiled_mma, cluster_shape_vmnk, internal_type)


def tma_partition(
    atom: CopyAtom, cta_coord: Coord, cta_layout: Layout, smem_tensor: Tensor, gmem_tensor: Tensor
) -> tuple[Tensor, Tensor]:
    """The shared and the global tensor, each with its first mode as (element of a box, box).

    `cta_layout` maps `cta_coord` to the block's place in a multicast, and both start at its share of the first box.

    >>> from cute_layouts.nvgpu import cpasync
    >>> matrix = runtime.make_fake_tensor(Float16, (512, 256), (1, 512))
    >>> tile = make_layout((64, 32))
    >>> atom, coordinates = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileG2SOp(), matrix, tile, (64, 32))
    >>> shared = group_modes(utils.SmemAllocator().allocate_tensor(Float16, tile), 0, 2)
    >>> tiles = group_modes(local_tile(coordinates, (64, 32), (1, None)), 0, 2)
    >>> cpasync.tma_partition(atom, 0, make_layout(1), shared, tiles)[1]
    tensor<(64,0) o (((64,32),1),8):(((1@0,1@1),0),32@1)>
    """
    box = make_layout((1, size(atom.layout_src_tv, 1)))
    shared = outer_of(require_tensor(smem_tensor).layout)

    def part(tensor: Tensor) -> Tensor:
        return require_tensor(tensor)._part(lambda whole: run("TmaPart", whole, shared, (box, cta_coord, cta_layout)))

    return part(smem_tensor), part(gmem_tensor)


def create_tma_multicast_mask(cta_layout_vmnk: Layout, cta_coord_vmnk: Coord, mcast_mode: int) -> int:
    """A bit for each block of the cluster that differs from this one only along a mode.

    >>> bin(nvgpu.cpasync.create_tma_multicast_mask(make_layout((1, 2, 2, 1)), (0, 1, 0, 0), mcast_mode=2))
    '0b1010'
    """
    return make_layout_image_mask(cta_layout_vmnk, cta_coord_vmnk, mcast_mode)
