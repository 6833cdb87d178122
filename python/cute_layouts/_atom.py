"""What MMAs and copies have in common."""

from typing import TypeVar

from cute_layouts import _native
from cute_layouts._layout import Layout, Tree, run_to_layout
from cute_layouts._notation import Drawn
from cute_layouts._tuples import is_integer

SameAtom = TypeVar("SameAtom", bound="Atom")


class Atom(Drawn):
    """One instruction, as layouts from (thread, value) to the elements that it reads and writes.

    >>> atom = make_mma_atom(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    >>> isinstance(atom, Atom), atom.thr_id
    (True, 32:1)
    """

    _value: _native.Value

    @property
    def thr_id(self) -> Layout:
        """The layout of the instruction's threads."""
        return run_to_layout("ThrId", self)

    def set(self, modifier: object, value: object) -> None:
        """Changes nothing, since an instruction's run-time fields change no layout."""

    def with_(self: SameAtom, **fields: object) -> SameAtom:  # noqa: PYI019
        """The same atom, since an instruction's run-time fields change no layout."""
        return self

    def _notation(self) -> str:
        return str(self._value)


class Tiling(Atom):
    """An atom, repeated over more threads and values."""

    @property
    def _threads(self) -> Layout:
        raise NotImplementedError

    @property
    def size(self) -> int:
        """The number of threads."""
        return int(_native.apply("Size", self._threads))


def as_tiles(tiler: Tree) -> Tree:
    """A tiler with each integer as a layout, as the DSL gives it back."""
    if isinstance(tiler, tuple):
        return tuple(map(as_tiles, tiler))
    return run_to_layout("MakeLayout", tiler) if is_integer(tiler) else tiler


def described(sections: dict[str, dict[str, object]]) -> str:
    """Titles, each with its named values, which line up across all sections."""
    width = max(len(name) for rows in sections.values() for name in rows) + 1
    lines = []
    for title, rows in sections.items():
        lines += [title, *(f"  {name + ':':{width}} {value}" for name, value in rows.items())]
    return "\n".join(lines)
