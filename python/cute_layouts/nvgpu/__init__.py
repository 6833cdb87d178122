"""The instructions of NVIDIA's GPUs, under the DSL's names."""

from cute_layouts.nvgpu import _common as common
from cute_layouts.nvgpu import cpasync, tcgen05, warp, warpgroup
from cute_layouts.nvgpu._common import (
    CopyG2ROp,
    CopyR2GOp,
    CopyR2SOp,
    CopyS2ROp,
    CopyUniversalOp,
    LoadCacheMode,
    MmaUniversalOp,
    OperandMajorMode,
)
from cute_layouts.nvgpu._tma import make_tiled_tma_atom_A, make_tiled_tma_atom_B

__all__ = [
    "CopyG2ROp",
    "CopyR2GOp",
    "CopyR2SOp",
    "CopyS2ROp",
    "CopyUniversalOp",
    "LoadCacheMode",
    "MmaUniversalOp",
    "OperandMajorMode",
    "common",
    "cpasync",
    "make_tiled_tma_atom_A",
    "make_tiled_tma_atom_B",
    "tcgen05",
    "warp",
    "warpgroup",
]
