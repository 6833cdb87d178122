"""The thread that a kernel's body is run for. See `kernel`."""

import contextvars
import operator
from typing import NamedTuple, TypeAlias

from cute_layouts._elements import Numeric
from cute_layouts._errors import LayoutError
from cute_layouts._layout import run_to_integer
from cute_layouts._pointer import AddressSpace, Pointer, make_ptr

__all__ = [
    "WARP_SIZE",
    "barrier",
    "block_dim",
    "block_idx",
    "block_idx_in_cluster",
    "grid_dim",
    "lane_idx",
    "make_warp_uniform",
    "retrieve_tmem_ptr",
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
    cluster_dim: Triple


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
    """The thread's place in its block.

    >>> kernel(arch.thread_idx)().run_thread((5, 1), grid=1, block=(32, 4))
    (5, 1, 0)
    """
    return place().thread


def block_idx() -> Triple:
    """The block's place in the grid.

    >>> kernel(arch.block_idx)().run_thread(block_idx=(3, 1), grid=(4, 2), block=128)
    (3, 1, 0)
    """
    return place().block


def block_dim() -> Triple:
    """The extents of a block, in threads.

    >>> kernel(arch.block_dim)().run_thread(grid=(4, 2), block=128)
    (128, 1, 1)
    """
    return place().block_dim


def grid_dim() -> Triple:
    """The extents of the grid, in blocks.

    >>> kernel(arch.grid_dim)().run_thread(grid=(4, 2), block=128)
    (4, 2, 1)
    """
    return place().grid_dim


def block_idx_in_cluster() -> int:
    """The block's number in its cluster, with x fastest.

    >>> kernel(arch.block_idx_in_cluster)().run_thread(block_idx=(2, 1), grid=(4, 2), block=128, cluster=(2, 2))
    2
    """
    cluster = place().cluster_dim
    return run_to_integer("Crd2idx", tuple(map(operator.mod, block_idx(), cluster)), cluster)


def thread_number() -> int:
    return run_to_integer("Crd2idx", thread_idx(), block_dim())


def warp_idx() -> int:
    """The number of the thread's warp in its block.

    >>> kernel(arch.warp_idx)().run_thread(70, grid=1, block=128)
    2
    """
    return thread_number() // WARP_SIZE


def lane_idx() -> int:
    """The thread's number in its warp.

    >>> kernel(arch.lane_idx)().run_thread(70, grid=1, block=128)
    6
    """
    return thread_number() % WARP_SIZE


def make_warp_uniform(value: int) -> int:
    """The value itself, since one thread runs.

    >>> kernel(lambda: arch.make_warp_uniform(arch.warp_idx()))().run_thread(70, grid=1, block=128)
    2
    """
    return value


def sync_threads() -> None:
    """Does nothing, since one thread runs.

    >>> @kernel
    ... def lane():
    ...     arch.sync_threads()
    ...     return arch.lane_idx()
    >>> lane().run_thread(70, grid=1, block=128)
    6
    """


def barrier(*, barrier_id: int | None = None, number_of_threads: int | None = None) -> None:
    """Does nothing, since one thread runs.

    >>> @kernel
    ... def lane():
    ...     arch.barrier(barrier_id=1, number_of_threads=128)
    ...     return arch.lane_idx()
    >>> lane().run_thread(70, grid=1, block=128)
    6
    """


def retrieve_tmem_ptr(element_type: type[Numeric], alignment: int, ptr_to_buffer_holding_addr: Pointer) -> Pointer:
    """The pointer to the first column of tensor memory.

    >>> arch.retrieve_tmem_ptr(Float32, 16, utils.SmemAllocator().allocate(Int32))
    ptr<f32, tmem, align<16>>
    """
    return make_ptr(element_type, 0, AddressSpace.tmem, assumed_align=alignment)
