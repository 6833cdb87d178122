"""Asynchronous copies: `cp.async` and TMA."""

import dataclasses

from cute_layouts import _native
from cute_layouts._errors import LayoutError
from cute_layouts.nvgpu._common import CopyUniversalOp, LoadCacheMode
from cute_layouts.nvgpu._tma import (
    CopyBulkTensorTileG2SMulticastOp,
    CopyBulkTensorTileG2SOp,
    CopyBulkTensorTileS2GOp,
    CopyReduceBulkTensorTileS2GOp,
    TmaCopyOp,
    TmaInfo,
    create_tma_multicast_mask,
    make_tiled_tma_atom,
    tma_partition,
)

__all__ = [
    "CopyBulkTensorTileG2SMulticastOp",
    "CopyBulkTensorTileG2SOp",
    "CopyBulkTensorTileS2GOp",
    "CopyG2SOp",
    "CopyReduceBulkTensorTileS2GOp",
    "LoadCacheMode",
    "TmaCopyOp",
    "TmaInfo",
    "create_tma_multicast_mask",
    "make_tiled_tma_atom",
    "tma_partition",
]


@dataclasses.dataclass(frozen=True)
class CopyG2SOp(CopyUniversalOp):
    """`cp.async`, of `num_bits_per_copy`.

    >>> make_copy_atom(nvgpu.cpasync.CopyG2SOp(), Float16, num_bits_per_copy=128).layout_src_tv
    (1,8):(0,1)
    """

    cache_mode: LoadCacheMode = LoadCacheMode.ALWAYS

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        if bits_per_copy is None:
            raise LayoutError("cp.async needs a width\nhelp: give num_bits_per_copy")
        return super()._atom(element_bits, bits_per_copy)

    def __str__(self) -> str:
        return "cp.async GMEM -> SMEM copy Operation"
