"""The instructions of NVIDIA's GPUs, under the DSL's names."""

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

__all__ = [
    "CopyG2ROp",
    "CopyR2GOp",
    "CopyR2SOp",
    "CopyS2ROp",
    "CopyUniversalOp",
    "LoadCacheMode",
    "MmaUniversalOp",
    "OperandMajorMode",
    "cpasync",
    "tcgen05",
    "warp",
    "warpgroup",
]
