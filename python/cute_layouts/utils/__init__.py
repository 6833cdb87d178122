"""What the DSL's `cutlass.utils` has for layouts."""

from cute_layouts.utils import blackwell_helpers, blockscaled_layout, hopper_helpers
from cute_layouts.utils._allocators import (
    SmemAllocator,
    TmemAllocator,
    get_num_tmem_alloc_cols,
    get_smem_capacity_in_bytes,
)
from cute_layouts.utils._shared import LayoutEnum
from cute_layouts.utils.blackwell_helpers import compute_epilogue_tile_shape

sm90 = hopper_helpers
sm100 = blackwell_helpers

__all__ = [
    "LayoutEnum",
    "SmemAllocator",
    "TmemAllocator",
    "blackwell_helpers",
    "blockscaled_layout",
    "compute_epilogue_tile_shape",
    "get_num_tmem_alloc_cols",
    "get_smem_capacity_in_bytes",
    "hopper_helpers",
    "sm90",
    "sm100",
]
