"""Matrix products and attention for NumPy, PyTorch and any DLPack array, on CPUs and NVIDIA GPUs."""

from cute_layouts._native import Packed, Quantised, __version__, attention, matmul

__all__ = ["Packed", "Quantised", "__version__", "attention", "matmul"]
