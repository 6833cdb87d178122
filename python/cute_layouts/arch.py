"""The thread that a kernel's body is run for. See `kernel`."""

import contextvars
from typing import NamedTuple, TypeAlias

from cute_layouts._errors import LayoutError

__all__ = [
    "WARP_SIZE",
    "barrier",
    "block_dim",
    "block_idx",
    "grid_dim",
    "lane_idx",
    "make_warp_uniform",
    "sync_threads",
    "thread_idx",
    "warp_idx",
]

Triple: TypeAlias = tuple[int, int, int]
WARP_SIZE = 32


class Place(NamedTuple):
    thread: Triple
    block: Triple
    block_dim: Triple
    grid_dim: Triple


PLACE: contextvars.ContextVar[Place | None] = contextvars.ContextVar("place", default=None)


def is_in_kernel() -> bool:
    return PLACE.get() is not None


def place() -> Place:
    if (current := PLACE.get()) is None:
        raise LayoutError(
            "there is no thread outside a kernel\n"
            "help: write the thread's number, or call a `@kernel` with `.run_thread(..)` in place of `.launch(..)`"
        )
    return current


def thread_idx() -> Triple:
    return place().thread


def block_idx() -> Triple:
    return place().block


def block_dim() -> Triple:
    return place().block_dim


def grid_dim() -> Triple:
    return place().grid_dim


def thread_number() -> int:
    (x, y, z), (width, height, _) = thread_idx(), block_dim()
    return x + width * (y + height * z)


def warp_idx() -> int:
    return thread_number() // WARP_SIZE


def lane_idx() -> int:
    return thread_number() % WARP_SIZE


def make_warp_uniform(value: int) -> int:
    return value


def sync_threads() -> None:
    """Does nothing, since one thread runs."""


def barrier(*, barrier_id: int | None = None, number_of_threads: int | None = None) -> None:
    """Does nothing, since one thread runs."""
