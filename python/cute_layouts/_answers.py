"""What `show`, `explain`, `owner` and `banks` return."""

import dataclasses
from typing import NamedTuple

from cute_layouts._layout import AnyLayout, Tree


@dataclasses.dataclass(frozen=True, repr=False)
class Answer:
    """An answer, which prints as the command prints it."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclasses.dataclass(frozen=True, repr=False)
class Picture(Answer):
    """What `show` gives. It prints as text, and a notebook draws its `svg`.

    >>> picture = show(make_layout((2, 3)))
    >>> picture.text.splitlines()[0], "<svg" in picture.svg
    ('(2,3):(1,2)', True)
    """

    svg: str

    def _repr_svg_(self) -> str:
        return self.svg


class Step(NamedTuple):
    """One operation, and the lines that work it out."""

    call: str
    working: tuple[str, ...]


class TmaVerdict(NamedTuple):
    """Why TMA cannot move a tile, or else its box: the length of a line along `inner_mode`, and the lines."""

    refusal: str | None
    inner_mode: int | None = None
    box: tuple[int, int] | None = None


class WgmmaVerdict(NamedTuple):
    """Why `wgmma` cannot read a tile, or else its descriptor for the address 0, and that descriptor's two offsets."""

    refusal: str | None
    major: str | None = None
    descriptor: int | None = None
    leading_byte_offset: int | None = None
    stride_byte_offset: int | None = None


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation(Answer):
    """What `explain` gives: the steps from the innermost on, and the message if the last is refused.

    For a tile in shared memory it also has the two verdicts, and a layout that suits both if this one does not.

    >>> explanation = explain(make_layout((64, 64), stride=(64, 1)), dtype=Float16)
    >>> explanation.tma.box, explanation.remedy
    ((64, 64), S<3,3,3> o 0 o (64,64):(64,1))
    """

    steps: tuple[Step, ...]
    refusal: str | None
    tma: TmaVerdict | None = None
    wgmma: WgmmaVerdict | None = None
    remedy: AnyLayout | None = None


class Holder(NamedTuple):
    """A thread, and an index into its part."""

    thread: int
    value: int


@dataclasses.dataclass(frozen=True, repr=False)
class ElementOwners(Answer):
    """Who holds one element. `element` is its offset, or the coordinate that an identity tensor has there.

    >>> answer = owner(make_layout((4, 2), stride=(2, 1)), tensor=(8,), element=5)
    >>> answer.coordinate, answer.holders
    ((5,), (Holder(thread=2, value=1),))
    """

    coordinate: tuple[int, ...]
    element: Tree
    holders: tuple[Holder, ...]


@dataclasses.dataclass(frozen=True, repr=False)
class ThreadValues(Answer):
    """What one thread holds, value by value. A value that lies outside the tensor has `None` in both tuples.

    >>> part = local_partition(make_tensor(0, make_layout((4, 4))), make_layout((2, 2)), 1)
    >>> owner(part).coordinates
    ((1, 0), (3, 0), (1, 2), (3, 2))
    """

    thread: int
    shared_with: tuple[int, ...]
    coordinates: tuple[tuple[int, ...] | None, ...]
    elements: tuple[Tree, ...]


class SharedCounts(NamedTuple):
    """An access's cost in shared memory. `ways` is the most wavefronts that one phase takes."""

    requests: int
    wavefronts: int
    conflicts: int
    ways: int


class GlobalCounts(NamedTuple):
    """An access's cost in global memory. `ideal` is the fewest sectors that could hold its `bytes`."""

    requests: int
    sectors: int
    ideal: int
    bytes: int


class Access(NamedTuple):
    """One access as it was counted. Counts are `None` for a memory that it is not in."""

    instruction: str
    element_bits: int
    bytes: int
    threads: int
    values: int
    assumptions: tuple[str, ...]
    in_shared: SharedCounts | None
    in_global: GlobalCounts | None


@dataclasses.dataclass(frozen=True, repr=False)
class BankReport(Answer):
    """What `banks` gives. `swizzled` and `padded` are the tile without conflicts, if it has some and one is found.

    >>> report = banks(make_layout((32, 32), stride=(32, 1)), dtype=Float32, bytes=4)
    >>> report.conflicts, report.swizzled
    (992, S<5,0,5> o 0 o (32,32):(32,1))
    """

    tile: AnyLayout
    accesses: tuple[Access, ...]
    swizzled: AnyLayout | None
    padded: AnyLayout | None

    @property
    def conflicts(self) -> int:
        """The conflicts of all the accesses."""
        return sum(access.in_shared.conflicts for access in self.accesses if access.in_shared)
