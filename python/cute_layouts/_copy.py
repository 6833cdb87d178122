"""Copy atoms, their tilings, and a thread's part of the source and of the destination."""

from __future__ import annotations

from cute_layouts import _native
from cute_layouts._algebra import (
    coalesce,
    composition,
    filter,
    left_inverse,
    make_layout,
    make_layout_tv,
    zipped_divide,
)
from cute_layouts._atom import Atom, Tiling, as_tiles, described
from cute_layouts._elements import Numeric, width_of
from cute_layouts._errors import LayoutError, check_keywords
from cute_layouts._layout import Layout, Tiler, Tree, pretty_str, run, run_to_layout
from cute_layouts._mma import TiledMma
from cute_layouts._modes import product_each, rank, size, slice_
from cute_layouts._operation import changed
from cute_layouts._partitions import part_of, require_tensor
from cute_layouts._tensor import Tensor
from cute_layouts._tuples import wrap

# The DSL's keywords for a copy's caches and memory order.
HINTS = """invariant l1c_evict_priority l2_prefetch_size load_cache_mode memory_order memory_scope shared_space
    store_cache_mode"""


class CopyOp:
    """A copy instruction. `nvgpu` has them."""

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        """The atom, for elements of this width."""
        raise NotImplementedError

    def _repeating_source(self, element_bits: int) -> Layout | None:
        """The source's TV layout, if the instruction writes each element several times.

        `layout-core` has no such atoms, so `_atom` then has the destination's layout on both sides.
        """
        return None


class CopyAtom(Atom):
    """One copy instruction, for one type of elements. `make_copy_atom` makes one.

    >>> make_copy_atom(nvgpu.CopyUniversalOp(), Float16, num_bits_per_copy=128).layout_src_tv
    (1,8):(0,1)
    """

    def __init__(self, op: CopyOp, value: _native.Value, value_type: type[Numeric]) -> None:
        self.op: Tree = op
        self.value_type = value_type
        self._value = value
        # A tiling's `_value` is the tiling, and this stays its atom.
        self._instruction = value

    @property
    def layout_src_tv(self) -> Layout:
        """From (thread, value) of the source to the index of an element that the instruction moves."""
        return self._repeating_source or run_to_layout("CopyAtomLayout(Source)", self)

    @property
    def _repeating_source(self) -> Layout | None:
        source: Layout | None = self.op._repeating_source(self.value_type.width)
        return source

    def _notation(self) -> str:
        if self._repeating_source:
            raise LayoutError("the notation has no atom that repeats its source\nhelp: ask about one of its layouts")
        return super()._notation()

    @property
    def layout_dst_tv(self) -> Layout:
        """The same for the destination."""
        return run_to_layout("CopyAtomLayout(Destination)", self)

    def _sections(self) -> dict[str, dict[str, object]]:
        layouts = {"TV Layout Src": self.layout_src_tv, "TV Layout Dst": self.layout_dst_tv}
        return {"Copy Atom": {"ThrID": self.thr_id, **layouts, "Value type": self.value_type._short_name}}

    def __str__(self) -> str:
        return described(self._sections())


class TiledCopy(CopyAtom, Tiling):
    """A copy atom, repeated over threads and values. `make_tiled_copy_tv` and its kin make one.

    >>> atom = make_copy_atom(nvgpu.CopyUniversalOp(), Float16, num_bits_per_copy=128)
    >>> tiled = make_tiled_copy_tv(atom, make_layout((16, 4), stride=(4, 1)), make_layout((1, 8)))
    >>> tiled.size, tiled.tiler_mn
    (64, (16:1, 32:1))
    """

    def __init__(self, atom: CopyAtom, layout_tv: Layout, tiler_mn: Tiler) -> None:
        if not isinstance(atom, CopyAtom):
            raise TypeError(f"{atom!r} is not a copy atom\nhelp: make one with make_copy_atom")
        super().__init__(atom.op, atom._instruction, atom.value_type)
        self._value = _native.apply("MakeTiledCopyImpl", atom._instruction, layout_tv, tiler_mn)
        self.layout_tv_tiled = layout_tv
        self.tiler_mn: Tree = wrap(as_tiles(tiler_mn))

    @property
    def _threads(self) -> Layout:
        return make_layout(size(self.layout_tv_tiled, 0))

    @property
    def layout_src_tv_tiled(self) -> Layout:
        """From (thread, value) of the source to a column-major index of the tile."""
        layout = run_to_layout("CopyLayoutTv(Source)", self)
        if not self._repeating_source:
            return layout
        repeating = composition(layout, (None, (self._repeating_source[1], None)))
        return coalesce(repeating, target_profile=(1, (1, 1)))

    @property
    def layout_dst_tv_tiled(self) -> Layout:
        return run_to_layout("CopyLayoutTv(Destination)", self)

    def get_slice(self, thr_idx: int) -> ThrCopy:
        """One thread's view."""
        return ThrCopy(self, thr_idx)

    def retile(self, src: Tensor) -> Tensor:
        """An MMA's fragment, with its registers grouped as this copy moves them."""
        return changed("Retile", require_tensor(src), self)

    def _sections(self) -> dict[str, dict[str, object]]:
        own = {"Tiler MN": pretty_str(self.tiler_mn), "TV Layout tiled": self.layout_tv_tiled}
        return {"Tiled Copy": own, **super()._sections()}


class ThrCopy(TiledCopy):
    """One thread's view of a tiled copy.

    >>> atom = make_copy_atom(nvgpu.CopyUniversalOp(), Float16, num_bits_per_copy=128)
    >>> tiled = make_tiled_copy_tv(atom, make_layout((16, 4), stride=(4, 1)), make_layout((1, 8)))
    >>> tiled.get_slice(5).partition_S(make_identity_tensor((64, 32)))
    tensor<(1,8) o ((8,1),4,1):((1@1,0),16@0,0)>
    """

    def __init__(self, tiling: TiledCopy, thr_idx: int) -> None:
        super().__init__(tiling, tiling.layout_tv_tiled, tiling.tiler_mn)
        self.thr_idx = thr_idx

    def partition_S(self, src: Tensor) -> Tensor:
        """The thread's part of the source: (values of one tile, repeats along each mode, ..)."""
        operands = (self, self.thr_idx)
        if not self._repeating_source:
            return part_of(src, "CopyPartition(Source)", operands, "partition_S", (*operands, src))
        by_thread = composition(zipped_divide(src, self.tiler_mn), (self.layout_src_tv_tiled, None))
        return slice_(by_thread, ((self.thr_idx, None), (None,) * rank(src)))

    def partition_D(self, dst: Tensor) -> Tensor:
        """The thread's part of the destination."""
        operands = (self, self.thr_idx)
        return part_of(dst, "CopyPartition(Destination)", operands, "partition_D", (*operands, dst))


def make_copy_atom(
    op: CopyOp, copy_internal_type: type[Numeric], *, num_bits_per_copy: int | None = None, **hints: object
) -> CopyAtom:
    """The atom of an instruction, for one type. `hints` are for caches and memory orders, and change no layout.

    >>> make_copy_atom(nvgpu.warp.LdMatrix8x8x16bOp(num_matrices=4), Float16).layout_dst_tv
    (32,(2,4)):(2,(1,64))
    """
    check_keywords(hints, HINTS)
    if not isinstance(op, CopyOp):
        raise TypeError(f"{op!r} is not a copy instruction\nhelp: give one such as nvgpu.CopyUniversalOp()")
    return CopyAtom(op, op._atom(width_of(copy_internal_type), num_bits_per_copy or None), copy_internal_type)


def make_tiled_copy(atom: CopyAtom, layout_tv: Layout, tiler_mn: Tiler) -> TiledCopy:
    """The tiling with this layout from (thread, value) to a column-major index of the tile `tiler_mn`.

    >>> atom = make_copy_atom(nvgpu.CopyUniversalOp(), Float32)
    >>> make_tiled_copy(atom, make_layout((32, 4), stride=(4, 1)), (16, 8)).tiler_mn
    (16:1, 8:1)
    """
    return TiledCopy(atom, layout_tv, tiler_mn)


def make_tiled_copy_tv(atom: CopyAtom, thr_layout: Layout, val_layout: Layout) -> TiledCopy:
    """The tiling of `make_layout_tv`, in which each thread copies one block.

    >>> atom = make_copy_atom(nvgpu.CopyUniversalOp(), Float32)
    >>> make_tiled_copy_tv(atom, make_layout((8, 4)), make_layout((2, 1))).layout_tv_tiled
    (32,2):(2,1)
    """
    tile, layout_tv = make_layout_tv(thr_layout, val_layout)
    return TiledCopy(atom, layout_tv, tile)


def make_tiled_copy_A(atom: CopyAtom, tiled_mma: TiledMma) -> TiledCopy:
    """The tiling that gives each thread the elements of A that it multiplies.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    >>> atom = make_copy_atom(nvgpu.warp.LdMatrix8x8x16bOp(num_matrices=4), Float16)
    >>> make_tiled_copy_A(atom, mma).layout_src_tv_tiled
    ((16,2),(8,1)):((1,128),(16,0))
    """
    return TiledCopy(atom, tiled_mma.tv_layout_A_tiled, (tiled_mma.get_tile_size(0), tiled_mma.get_tile_size(2)))


def make_tiled_copy_B(atom: CopyAtom, tiled_mma: TiledMma) -> TiledCopy:
    """The same for B.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    >>> atom = make_copy_atom(nvgpu.warp.LdMatrix8x8x16bOp(num_matrices=2), Float16)
    >>> make_tiled_copy_B(atom, mma).tiler_mn
    (8:1, 16:1)
    """
    return TiledCopy(atom, tiled_mma.tv_layout_B_tiled, (tiled_mma.get_tile_size(1), tiled_mma.get_tile_size(2)))


def make_tiled_copy_C(atom: CopyAtom, tiled_mma: TiledMma) -> TiledCopy:
    """The same for C.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    >>> make_tiled_copy_C(make_copy_atom(nvgpu.CopyUniversalOp(), Float32), mma).tiler_mn
    (16:1, 8:1)
    """
    return TiledCopy(atom, tiled_mma.tv_layout_C_tiled, (tiled_mma.get_tile_size(0), tiled_mma.get_tile_size(1)))


def make_tiled_copy_S(atom: CopyAtom, tiled_copy: TiledCopy) -> TiledCopy:
    """The tiling that gives each thread the elements of another copy's source.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    >>> load = make_tiled_copy_A(make_copy_atom(nvgpu.warp.LdMatrix8x8x16bOp(num_matrices=4), Float16), mma)
    >>> make_tiled_copy_S(make_copy_atom(nvgpu.CopyUniversalOp(), Float16), load).layout_tv_tiled
    ((16,2),(8,1)):((1,128),(16,0))
    """
    return TiledCopy(atom, tiled_copy.layout_src_tv_tiled, tiled_copy.tiler_mn)


def make_tiled_copy_D(atom: CopyAtom, tiled_copy: TiledCopy) -> TiledCopy:
    """The same for its destination.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    >>> load = make_tiled_copy_A(make_copy_atom(nvgpu.warp.LdMatrix8x8x16bOp(num_matrices=4), Float16), mma)
    >>> make_tiled_copy_D(make_copy_atom(nvgpu.CopyUniversalOp(), Float16), load).layout_tv_tiled
    ((4,8),((2,2,2),1)):((32,1),((16,8,128),0))
    """
    return TiledCopy(atom, tiled_copy.layout_dst_tv_tiled, tiled_copy.tiler_mn)


def make_tiled_copy_C_atom(atom: CopyAtom, mma: TiledMma) -> TiledCopy:
    """The smallest tiling of C in which each thread copies its first accumulators with one instruction.

    >>> mma = make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    >>> pairs = make_copy_atom(nvgpu.CopyUniversalOp(), Float32, num_bits_per_copy=64)
    >>> make_tiled_copy_C_atom(pairs, mma).tiler_mn
    (8:1, (4,2):(2,1))
    """
    moved, owned = size(atom.layout_src_tv, 1), size(mma.tv_layout_C_tiled, 1)
    if moved > owned:
        raise LayoutError(
            f"this atom copies {moved} values of a thread, which holds {owned} of the tile of C\n"
            "help: use a narrower atom, or a larger `permutation_mnk`"
        )
    held = composition(mma.tv_layout_C_tiled, make_layout((mma.size, moved)))
    return covering(atom, held, (mma.get_tile_size(0), mma.get_tile_size(1)))


def make_cotiled_copy(atom: CopyAtom, atom_layout_tv: Layout, data_layout: Layout) -> TiledCopy:
    """The tiling in which `atom_layout_tv` maps (thread, value) to an offset of `data_layout`.

    >>> atom = make_copy_atom(nvgpu.CopyUniversalOp(), Float32)
    >>> offsets = make_layout((32, 4), stride=(4, 1))
    >>> make_cotiled_copy(atom, offsets, make_layout((16, 16), stride=(16, 1))).tiler_mn
    (8:1, (4,4):(4,1))
    """
    indices = run_to_layout("MakeLayout", (left_inverse(data_layout), make_layout(1)))
    held = composition(indices, atom_layout_tv)
    # An inverse gives an index even for an offset that the layout lacks.
    if coalesce(composition(data_layout, held[1])) != coalesce(atom_layout_tv[1]):
        raise LayoutError(
            f"the atom's values are at the offsets {atom_layout_tv[1]}, which {data_layout} does not all have\n"
            "help: use an atom that moves fewer elements, or that has the same gaps"
        )
    return covering(atom, held, wrap(product_each(data_layout.shape)))


def covering(atom: CopyAtom, held: Layout, extents: tuple[int, ...]) -> TiledCopy:
    """The tiling of just those elements of the shape `extents` whose indices `held` gives."""
    modes = range(rank(extents))
    # Each of these gives an index's coordinate along one mode.
    axes = [make_layout(extents, stride=tuple(int(other == mode) for other in modes)) for mode in modes]
    tiler = tuple(filter(composition(axis, held)) for axis in axes)
    tile = run("Composition", make_layout(extents), tiler)
    return TiledCopy(atom, composition(left_inverse(tile), held), tiler)
