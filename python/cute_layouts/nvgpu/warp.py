"""A warp's instructions: `mma.sync`, `ldmatrix` and `stmatrix`."""

import dataclasses
from typing import ClassVar

from cute_layouts import _native
from cute_layouts._copy import CopyOp
from cute_layouts._elements import Float32, Numeric, TFloat32
from cute_layouts._errors import LayoutError
from cute_layouts._mma import MmaOp, Operand
from cute_layouts.nvgpu._common import checked_atom, summary

__all__ = ["LdMatrix8x8x16bOp", "MmaF16BF16Op", "MmaFP8Op", "MmaTF32Op", "StMatrix8x8x16bOp", "StMatrix16x8x8bOp"]


@dataclasses.dataclass(frozen=True)
class WarpMmaOp(MmaOp):
    ab_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    shape_mnk: tuple[int, int, int]

    _title: ClassVar[str]
    _input_bits: ClassVar[int]

    def _atom(self) -> _native.Value:
        return checked_atom(self, "mma.sync", self.shape_mnk, (self._input_bits,))

    def _operands(self) -> dict[str, Operand]:
        return {"A": Operand(self.ab_dtype), "B": Operand(self.ab_dtype), "C": Operand(self.acc_dtype)}

    def __str__(self) -> str:
        types = {"A/B data type": self.ab_dtype, "Accumulator data type": self.acc_dtype}
        return summary(self._title, {**types, "Instruction shape MNK": self.shape_mnk})


class MmaF16BF16Op(WarpMmaOp):
    """`mma.sync` of 16-bit floats, with the shape (16,8,8) or (16,8,16).

    >>> make_mma_atom(nvgpu.warp.MmaF16BF16Op(BFloat16, Float32, (16, 8, 16))).tv_layout_A
    ((4,8),(2,2,2)):((32,1),(16,8,128))
    """

    _title = "warp-level F16/BF16 MMA Operation"
    _input_bits = 16


class MmaFP8Op(WarpMmaOp):
    """`mma.sync` of 8-bit floats, with the shape (16,8,16) or (16,8,32).

    >>> make_mma_atom(nvgpu.warp.MmaFP8Op(Float8E4M3FN, Float32, (16, 8, 32))).tv_layout_A
    ((4,8),(4,2,2)):((64,1),(16,8,256))
    """

    _title = "warp-level FP8 MMA Operation (SM89)"
    _input_bits = 8


class MmaTF32Op(WarpMmaOp):
    """`mma.sync` of tf32, with the shape (16,8,4) or (16,8,8).

    >>> make_mma_atom(nvgpu.warp.MmaTF32Op((16, 8, 8))).tv_layout_A
    ((4,8),(2,2)):((16,1),(8,64))
    """

    _title = "warp-level TF32 MMA Operation"
    _input_bits = 32

    def __init__(self, shape_mnk: tuple[int, int, int]) -> None:
        super().__init__(TFloat32, Float32, shape_mnk)


@dataclasses.dataclass(frozen=True)
class MatrixCopyOp(CopyOp):
    transpose: bool = False
    num_matrices: int = 1

    def __post_init__(self) -> None:
        if self.num_matrices not in (1, 2, 4):
            raise LayoutError(f"{self._name} does not move {self.num_matrices} matrices\nhelp: give 1, 2 or 4")

    @property
    def _name(self) -> str:
        return type(self).__name__.removesuffix("Op")

    def _cpp_name(self) -> str:
        """The name of the atom in C++ CuTe."""
        raise NotImplementedError

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        atom: _native.Value = _native.apply("RecastAtom", _native.parse(self._cpp_name()), element_bits)
        return atom

    def __str__(self) -> str:
        text = summary(f"{self._name} Copy Operation", {"number of matrices": self.num_matrices})
        return f"{text}\n  transposed" if self.transpose else text


class LdMatrix8x8x16bOp(MatrixCopyOp):
    """`ldmatrix` of 1, 2 or 4 matrices.

    >>> make_copy_atom(nvgpu.warp.LdMatrix8x8x16bOp(transpose=True, num_matrices=1), Float16).layout_dst_tv
    ((4,8),(1,2)):((16,1),(1,8))
    """

    def _cpp_name(self) -> str:
        count = self.num_matrices
        return f"SM75_U16x{2 * count}_LDSM_T" if self.transpose else f"SM75_U32x{count}_LDSM_N"


class StMatrix8x8x16bOp(MatrixCopyOp):
    """`stmatrix` of 1, 2 or 4 matrices.

    >>> make_copy_atom(nvgpu.warp.StMatrix8x8x16bOp(num_matrices=4), Float16).layout_src_tv
    (32,(2,4)):(2,(1,64))
    """

    def _cpp_name(self) -> str:
        count = self.num_matrices
        return f"SM90_U16x{2 * count}_STSM_T" if self.transpose else f"SM90_U32x{count}_STSM_N"


class StMatrix16x8x8bOp(MatrixCopyOp):
    """`stmatrix` of 1, 2 or 4 matrices of bytes, which always transposes.

    >>> make_copy_atom(nvgpu.warp.StMatrix16x8x8bOp(transpose=True), Int8).layout_src_tv
    ((4,8),(1,2,2)):((32,1),(1,16,8))
    """

    def _cpp_name(self) -> str:
        if not self.transpose:
            raise LayoutError(f"{self._name} always transposes\nhelp: give transpose=True")
        return f"SM100_U8x{4 * self.num_matrices}_STSM_T"
