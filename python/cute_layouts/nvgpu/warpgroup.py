"""Hopper's `wgmma`, and its layouts of shared memory."""

import dataclasses
import enum
from typing import ClassVar

from cute_layouts import _native
from cute_layouts._elements import Numeric
from cute_layouts._layout import ComposedLayout
from cute_layouts._mma import MmaOp, Operand
from cute_layouts._pointer import AddressSpace
from cute_layouts.nvgpu._common import OperandMajorMode, checked_atom, shared_atom, summary

__all__ = [
    "Field",
    "MmaF8Op",
    "MmaF16BF16Op",
    "MmaI8Op",
    "OperandMajorMode",
    "OperandSource",
    "SmemLayoutAtomKind",
    "make_smem_layout_atom",
]

Field = enum.Enum("Field", "ACCUMULATE")
OperandSource = enum.Enum("OperandSource", "RMEM SMEM")
SmemLayoutAtomKind = enum.Enum("SmemLayoutAtomKind", "MN_INTER MN_SW32 MN_SW64 MN_SW128 K_INTER K_SW32 K_SW64 K_SW128")


def make_smem_layout_atom(kind: SmemLayoutAtomKind, element_type: type[Numeric]) -> ComposedLayout:
    """The smallest tile of shared memory of this kind. Its swizzle belongs on the pointer, where it acts on bytes.

    >>> nvgpu.warpgroup.make_smem_layout_atom(nvgpu.warpgroup.SmemLayoutAtomKind.K_SW128, Float16)
    S<3,4,3> o 0 o (8,64):(64,1)
    """
    return shared_atom(kind, element_type)


@dataclasses.dataclass(frozen=True)
class WarpgroupMmaOp(MmaOp):
    a_dtype: type[Numeric]
    b_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    instruction_shape: tuple[int, int, int]
    a_src: OperandSource
    a_major_mode: OperandMajorMode
    b_major_mode: OperandMajorMode

    _kind: ClassVar[str]
    _input_bits: ClassVar[int]

    @property
    def shape_mnk(self) -> tuple[int, int, int]:
        return self.instruction_shape

    def _atom(self) -> _native.Value:
        instruction = "wgmma.ss" if OperandSource(self.a_src) == OperandSource.SMEM else "wgmma.rs"
        return checked_atom(self, instruction, self.shape_mnk, (self._input_bits,))

    def _operands(self) -> dict[str, Operand]:
        a = Operand(self.a_dtype, AddressSpace[self.a_src.name.lower()])
        return {"A": a, "B": Operand(self.b_dtype, AddressSpace.smem), "C": Operand(self.acc_dtype)}

    def __str__(self) -> str:
        rows = {
            "A data type": self.a_dtype,
            "B data type": self.b_dtype,
            "Accumulator data type": self.acc_dtype,
            "A source location": self.a_src,
            "A major mode": self.a_major_mode,
            "B major mode": self.b_major_mode,
            "Instruction shape MNK": self.shape_mnk,
        }
        return summary(f"warpgroup {self._kind} MMA Operation", rows)


class MmaF16BF16Op(WarpgroupMmaOp):
    """`wgmma` of 16-bit floats, with a shape (64,N,16)."""

    _kind = "F16/BF16"
    _input_bits = 16

    def __init__(
        self,
        ab_dtype: type[Numeric],
        acc_dtype: type[Numeric],
        instruction_shape: tuple[int, int, int],
        a_src: OperandSource,
        a_major_mode: OperandMajorMode,
        b_major_mode: OperandMajorMode,
    ) -> None:
        super().__init__(ab_dtype, ab_dtype, acc_dtype, instruction_shape, a_src, a_major_mode, b_major_mode)


class MmaF8Op(WarpgroupMmaOp):
    """`wgmma` of 8-bit floats, with a shape (64,N,32)."""

    _kind = "F8"
    _input_bits = 8


class MmaI8Op(WarpgroupMmaOp):
    """`wgmma` of bytes, with a shape (64,N,32)."""

    _kind = "I8"
    _input_bits = 8
