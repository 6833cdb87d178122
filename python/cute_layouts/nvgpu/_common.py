"""What the instructions of several architectures share."""

import dataclasses
import enum

from cute_layouts import _native
from cute_layouts._algebra import make_layout
from cute_layouts._copy import CopyOp
from cute_layouts._elements import Numeric, width_of
from cute_layouts._errors import LayoutError
from cute_layouts._layout import ComposedLayout, Swizzle, outer_of, pretty_str, wrapped
from cute_layouts._mma import MmaOp, Operand
from cute_layouts._pointer import BYTE

__all__ = [
    "CopyG2ROp",
    "CopyR2GOp",
    "CopyR2SOp",
    "CopyS2ROp",
    "CopyUniversalOp",
    "LoadCacheMode",
    "MmaUniversalOp",
    "OperandMajorMode",
]


class OperandMajorMode(enum.Enum):
    """Which mode of A or B is contiguous in shared memory. It changes no layout of the atom.

    >>> utils.sm100.make_smem_layout(nvgpu.OperandMajorMode.MN, (64, 8), Float16, 1)
    S<3,4,3> o 0 o (64,8,1):(1,64,0)
    """

    MN = enum.auto()
    K = enum.auto()


class LoadCacheMode(enum.Enum):
    """Which caches a load uses. It changes no layout.

    >>> bypass = nvgpu.cpasync.CopyG2SOp(cache_mode=nvgpu.LoadCacheMode.GLOBAL)
    >>> make_copy_atom(bypass, Float16, num_bits_per_copy=128).layout_src_tv
    (1,8):(0,1)
    """

    ALWAYS = enum.auto()
    GLOBAL = enum.auto()
    STREAMING = enum.auto()
    LAST_USE = enum.auto()
    NONE = enum.auto()


def summary(title: str, rows: dict[str, object]) -> str:
    """An instruction as the DSL prints it."""
    width = max(map(len, rows))
    return "\n".join([title, *(f"  {name:{width}} = {value}" for name, value in rows.items())])


def checked_atom(
    op: MmaOp, instruction: str, shape: tuple[int, int, int], input_widths: tuple[int, ...]
) -> _native.Value:
    """The atom of an instruction whose inputs have one of these widths, of which the last is what they take."""
    name, operands = type(op).__name__, op._operands()
    if width_of(operands["C"].dtype) not in (16, 32) and instruction != "fma":
        raise LayoutError(f"{name} does not accumulate in {operands['C'].dtype}\nhelp: give a type of 16 or 32 bits")
    for dtype in [operands["A"].dtype, operands["B"].dtype]:
        if width_of(dtype) not in input_widths:
            raise LayoutError(f"{name} does not multiply {dtype}\nhelp: give a type of {input_widths[-1]} bits")
    # Elements that are packed two to a byte have the atom of bytes, at twice its depth.
    packed = max(BYTE // input_widths[-1], 1)
    atom = _native.mma_atom(instruction, shape, input_widths[-1] * packed)
    m, n, k = _native.apply("ShapeMnk", atom)
    if (own := (m, n, k * packed)) != tuple(shape):
        raise LayoutError(f"no {name} has the shape {pretty_str(shape)}\nhelp: the nearest is {pretty_str(own)}")
    return atom


def shared_atom(kind: enum.Enum, element_type: type[Numeric]) -> ComposedLayout:
    """A layout of shared memory, of a kind such as `K_SW128`. Its swizzle acts on bytes, and its layout on elements."""
    major, _, swizzle = kind.name.partition("_")
    line_bytes = 16 if swizzle == "INTER" else int(swizzle.removeprefix("SW"))
    in_bytes, in_elements = (
        wrapped(_native.shared_atom(major == "K", line_bytes, bits)) for bits in [BYTE, width_of(element_type)]
    )
    inner = in_bytes.inner if isinstance(in_bytes, ComposedLayout) else Swizzle(0, 0, 0)
    return ComposedLayout(inner, 0, outer_of(in_elements))


@dataclasses.dataclass(frozen=True)
class MmaUniversalOp(MmaOp):
    """One thread's multiply-add.

    >>> make_tiled_mma(nvgpu.MmaUniversalOp(Float32), (16, 16, 1)).partition_shape_C((128, 64))
    (1, 8, 4)
    """

    abacc_dtype: type[Numeric]

    def _atom(self) -> _native.Value:
        return checked_atom(self, "fma", (1, 1, 1), (width_of(self.abacc_dtype),))

    def _operands(self) -> dict[str, Operand]:
        return dict.fromkeys("ABC", Operand(self.abacc_dtype))

    def __str__(self) -> str:
        return summary("universal MMA Operation using FMA", {"A/B/Accumulator data type": self.abacc_dtype})


@dataclasses.dataclass(frozen=True)
class CopyUniversalOp(CopyOp):
    """One thread's load and store, of `num_bits_per_copy` or else of one element.

    >>> make_copy_atom(nvgpu.CopyUniversalOp(), Float32, num_bits_per_copy=128).layout_src_tv
    (1,4):(0,1)
    """

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        if bits_per_copy is None:
            one = make_layout((1, 1))
            element: _native.Value = _native.apply("MakeCopyAtom", (make_layout(1), one, one, one))
            return element
        atom: _native.Value = _native.apply("RecastAtom", _native.copy_atom(bits_per_copy), element_bits)
        return atom

    def __str__(self) -> str:
        return "universal Copy Operation"


class CopyBetweenOp(CopyUniversalOp):
    """A load or a store whose name says which memories it is between."""

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        return super()._atom(element_bits, bits_per_copy or element_bits)

    def __str__(self) -> str:
        return f"{type(self).__name__.removeprefix('Copy').removesuffix('Op')} copy operation"


class CopyG2ROp(CopyBetweenOp):
    """A load from global memory.

    >>> make_copy_atom(nvgpu.CopyG2ROp(), Float16, num_bits_per_copy=128).layout_src_tv
    (1,8):(0,1)
    """


class CopyR2GOp(CopyBetweenOp):
    """A store to global memory.

    >>> make_copy_atom(nvgpu.CopyR2GOp(), Float32, num_bits_per_copy=128).layout_dst_tv
    (1,4):(0,1)
    """


class CopyS2ROp(CopyBetweenOp):
    """A load from shared memory.

    >>> make_copy_atom(nvgpu.CopyS2ROp(), Float16, num_bits_per_copy=64).layout_src_tv
    (1,4):(0,1)
    """


class CopyR2SOp(CopyBetweenOp):
    """A store to shared memory.

    >>> make_copy_atom(nvgpu.CopyR2SOp(), Float32, num_bits_per_copy=64).layout_dst_tv
    (1,2):(0,1)
    """
