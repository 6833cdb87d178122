"""Asynchronous copies."""

import dataclasses

from cute_layouts import _native
from cute_layouts._errors import LayoutError
from cute_layouts.nvgpu._common import CopyUniversalOp, LoadCacheMode

__all__ = ["CopyG2SOp", "LoadCacheMode"]


@dataclasses.dataclass(frozen=True)
class CopyG2SOp(CopyUniversalOp):
    """`cp.async`, of 32, 64 or 128 bits."""

    cache_mode: LoadCacheMode = LoadCacheMode.ALWAYS

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        if bits_per_copy not in (32, 64, 128):
            raise LayoutError(
                f"cp.async does not copy {bits_per_copy} bits\nhelp: give num_bits_per_copy 32, 64 or 128"
            )
        return super()._atom(element_bits, bits_per_copy)

    def __str__(self) -> str:
        return "cp.async GMEM -> SMEM copy Operation"
