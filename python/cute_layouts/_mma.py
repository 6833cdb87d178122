"""MMA atoms, their tilings, and a thread's part of each operand."""

from __future__ import annotations

import dataclasses

from cute_layouts import _native, arch
from cute_layouts._algebra import fragment_layout, make_layout, recast_layout
from cute_layouts._atom import Atom, Tiling, as_tiles, described
from cute_layouts._elements import Int32, Integer, Numeric, TFloat32, stored_width
from cute_layouts._errors import LayoutError
from cute_layouts._layout import ComposedLayout, Layout, Shape, Tiler, Tree, pretty_str, run, run_to_layout
from cute_layouts._modes import plain_layout_of, rank, size
from cute_layouts._partitions import part_of, registers
from cute_layouts._pointer import BYTE, AddressSpace
from cute_layouts._tensor import Descriptor, Tensor

# A descriptor counts in units of this many bits.
DESCRIPTOR_UNIT = 128


@dataclasses.dataclass(frozen=True)
class Operand:
    """What an instruction holds one of A, B and C as, and where."""

    dtype: type[Numeric]
    memspace: AddressSpace = AddressSpace.rmem


class MmaOp:
    """An MMA instruction. `nvgpu` has them."""

    def _atom(self) -> _native.Value:
        raise NotImplementedError

    def _operands(self) -> dict[str, Operand]:
        """By the letters A, B and C."""
        raise NotImplementedError

    def _tensor_memory(self, letter: str, shape: Tree) -> Tensor:
        """The fragment of an operand that is in tensor memory."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        self._atom()


class MmaAtom(Atom):
    """One MMA instruction. `make_mma_atom` makes one.

    >>> make_mma_atom(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16))).tv_layout_C
    ((4,8),(2,2)):((32,1),(16,8))
    """

    def __init__(self, op: MmaOp, value: _native.Value) -> None:
        self.op: Tree = op
        self._value = value

    @property
    def shape_mnk(self) -> tuple[int, int, int]:
        m, n, k = run("ShapeMnk", self)
        return m, n, k

    @property
    def tv_layout_A(self) -> Layout:
        """From (thread, value) to a column-major index of (M,K)."""
        return run_to_layout("MmaAtomLayout(A)", self)

    @property
    def tv_layout_B(self) -> Layout:
        """From (thread, value) to a column-major index of (N,K)."""
        return run_to_layout("MmaAtomLayout(B)", self)

    @property
    def tv_layout_C(self) -> Layout:
        """From (thread, value) to a column-major index of (M,N)."""
        return run_to_layout("MmaAtomLayout(C)", self)

    def make_fragment_A(self, input: Tensor | Shape) -> Tensor:
        """What the instruction takes for a thread's part of A: registers, or descriptors of shared memory."""
        return self._fragment("A", input)

    def make_fragment_B(self, input: Tensor | Shape) -> Tensor:
        """As `make_fragment_A`, for B."""
        return self._fragment("B", input)

    def make_fragment_C(self, input: Tensor | Shape) -> Tensor:
        """The accumulators for a thread's part of C, or for its shape."""
        return self._fragment("C", input)

    def _fragment(self, letter: str, part: Tensor | Shape) -> Tensor:
        operand = self.op._operands()[letter]
        if operand.memspace == AddressSpace.smem:
            return descriptors(letter, part)
        shape = part.shape if isinstance(part, Tensor) else part
        if operand.memspace == AddressSpace.tmem:
            fragment: Tensor = self.op._tensor_memory(letter, shape)
            return fragment
        if letter == "C" or not isinstance(part, Tensor):
            layout = make_layout(shape)
        else:
            layout = fragment_layout(part._fragment or plain_layout_of(part))
        # The DSL aligns the registers for one instruction's values.
        value_bytes = max(size(layout, 0) * stored_width(operand.dtype) // BYTE, 1)
        # It holds tf32 in integers.
        return registers(layout, Int32 if operand.dtype is TFloat32 else operand.dtype, alignment=value_bytes)

    def _sections(self) -> dict[str, dict[str, object]]:
        layouts = {"TV Layout A": self.tv_layout_A, "TV Layout B": self.tv_layout_B, "TV Layout C": self.tv_layout_C}
        return {"MMA Atom": {"ThrID": self.thr_id, "Shape MNK": pretty_str(self.shape_mnk), **layouts}}

    def __str__(self) -> str:
        return described(self._sections())


def descriptors(letter: str, part: Tensor | Shape) -> Tensor:
    """One descriptor for each instruction's tile of an operand in shared memory."""
    if not isinstance(part, Tensor) or part.memspace != AddressSpace.smem or isinstance(part.layout, ComposedLayout):
        raise LayoutError(
            f"this instruction reads {letter} from shared memory, and {pretty_str(part)} is no plain tensor there\n"
            "help: give it make_tensor(recast_ptr(pointer, layout.inner), layout.outer), with a pointer to `smem`"
        )
    units = recast_layout(DESCRIPTOR_UNIT, stored_width(part.element_type), part.layout)
    return Tensor(Descriptor(), run("Replace", units, make_layout(1), 0))


class TiledMma(MmaAtom, Tiling):
    """An MMA atom, repeated over threads and values. `make_tiled_mma` makes one.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)), (2, 2, 1))
    >>> mma.size, mma.partition_shape_C((64, 64))
    (128, ((2, 2), 2, 4))
    """

    def __init__(self, op: MmaOp, value: _native.Value, permutation_mnk: Tree) -> None:
        super().__init__(op, value)
        self.permutation_mnk = permutation_mnk

    @property
    def thr_layout_vmnk(self) -> Layout:
        """From (lane, atom along M, along N, along K) to a thread's number."""
        return run_to_layout("GetThrLayoutVmnk", self)

    @property
    def _threads(self) -> Layout:
        return self.thr_layout_vmnk

    @property
    def tv_layout_A_tiled(self) -> Layout:
        """From (thread, value) to a column-major index of the whole tile of A."""
        return run_to_layout("MmaLayoutTv(A)", self)

    @property
    def tv_layout_B_tiled(self) -> Layout:
        return run_to_layout("MmaLayoutTv(B)", self)

    @property
    def tv_layout_C_tiled(self) -> Layout:
        return run_to_layout("MmaLayoutTv(C)", self)

    def get_tile_size(self, mode_idx: int) -> int:
        """The extent of the whole tile along M, N or K."""
        return size(run("TileShape", self), mode_idx)

    def partition_shape_A(self, shape_mk: Shape) -> Tree:
        """The shape of any thread's part of an A of this shape."""
        return self._partition_shape("A", shape_mk)

    def partition_shape_B(self, shape_nk: Shape) -> Tree:
        return self._partition_shape("B", shape_nk)

    def partition_shape_C(self, shape_mn: Shape) -> Tree:
        return self._partition_shape("C", shape_mn)

    def _partition_shape(self, letter: str, whole: Shape) -> Tree:
        values, along_rows, along_columns, *others = run(f"MmaPartitionShape({letter})", self, whole)
        # The DSL counts the repeats, however a permutation nests them.
        return (values, size(along_rows), size(along_columns), *others)

    def get_slice(self, thr_idx: int) -> ThrMma:
        """One thread's view."""
        return ThrMma(self, thr_idx)

    def _sections(self) -> dict[str, dict[str, object]]:
        own = {"Thr Layout VMNK": self.thr_layout_vmnk, "Permutation MNK": pretty_str(self.permutation_mnk)}
        return {"Tiled MMA": own, **super()._sections()}


class ThrMma(TiledMma):
    """One thread's view of a tiled MMA.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)), (2, 2, 1))
    >>> mma.get_slice(37).partition_C(make_identity_tensor((64, 32)))
    tensor<(17,2) o ((2,2),2,2):((1@1,8@0),32@0,16@1)>
    """

    def __init__(self, tiling: TiledMma, thr_idx: int) -> None:
        super().__init__(tiling.op, tiling._value, tiling.permutation_mnk)
        self.thr_idx = thr_idx

    def partition_A(self, input_mk: Tensor) -> Tensor:
        """The thread's part of A: (values of one instruction, repeats along M, repeats along K, ..)."""
        return self._partition("A", input_mk)

    def partition_B(self, input_nk: Tensor) -> Tensor:
        """The thread's part of B: (values of one instruction, repeats along N, repeats along K, ..)."""
        return self._partition("B", input_nk)

    def partition_C(self, input_mn: Tensor) -> Tensor:
        """The thread's part of C: (values of one instruction, repeats along M, repeats along N, ..)."""
        return self._partition("C", input_mn)

    def _partition(self, letter: str, tensor: Tensor) -> Tensor:
        operands = (self, self.thr_idx)
        part = part_of(tensor, f"MmaPartition({letter})", operands, f"partition_{letter}", (*operands, tensor))
        is_any_thread = arch.is_in_kernel() or isinstance(self.thr_idx, Integer)
        if is_any_thread and isinstance(tensor.layout, ComposedLayout) and tensor.layout._is_swizzled:
            # A kernel's registers cannot depend on its thread, though the strides of this part do.
            part._fragment = run_to_layout(f"MmaFragment({letter})", tensor.layout, *operands)
        return part


def make_mma_atom(op: MmaOp) -> MmaAtom:
    """The atom of an instruction.

    >>> make_mma_atom(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 8))).tv_layout_B
    ((4,8),2):((16,1),8)
    """
    if not isinstance(op, MmaOp):
        raise TypeError(f"{op!r} is not an MMA instruction\nhelp: give one such as nvgpu.warp.MmaF16BF16Op(..)")
    return MmaAtom(op, op._atom())


def make_tiled_mma(
    op_or_atom: MmaOp | MmaAtom,
    atom_layout_mnk: Shape | Layout = (1, 1, 1),
    permutation_mnk: Tiler = None,
) -> TiledMma:
    """Repeats an atom over threads as `atom_layout_mnk` says, and over values to fill the tile `permutation_mnk`.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)), (2, 2, 1), (32, 32, 16))
    >>> mma.thr_layout_vmnk, mma.get_tile_size(1)
    ((32,2,2,1):(1,32,64,0), 32)
    """
    atom = op_or_atom if isinstance(op_or_atom, MmaAtom) else make_mma_atom(op_or_atom)
    tiles = (None, None, None) if permutation_mnk is None else permutation_mnk
    value = _native.apply("MakeTiledMma", atom, atom_layout_mnk, tiles)
    return TiledMma(atom.op, value, (*as_tiles(tiles), *[None] * (3 - rank(tiles))))
